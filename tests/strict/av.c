/* Address vectors: from an fi_addr_t to the id that names the peer's socket. */
#include <inttypes.h>

#include "strict.h"

/* A map's handles are opaque. They start far from 0 to catch code that takes them for indexes. */
#define FIRST_MAP_HANDLE UINT64_C(0x5717c700000000)

uint64_t av_resolve(const struct av *av, fi_addr_t addr)
{
	if (addr - av->first >= av->count || !av->ids[addr - av->first])
		breach("address %#" PRIx64 " is not in the address vector", addr);
	return av->ids[addr - av->first];
}

static fi_addr_t av_append(struct av *av, uint64_t id)
{
	uint64_t *ids = allocate((av->count + 1) * sizeof(*ids));

	if (av->count)
		memcpy(ids, av->ids, av->count * sizeof(*ids));
	ids[av->count] = id;
	free(av->ids);
	av->ids = ids;
	return av->first + av->count++;
}

static int av_insert(struct fid_av *fid, const void *addrs, size_t count, fi_addr_t *handles,
		     uint64_t flags, void *context)
{
	struct av *av = (struct av *)fid;

	if (!handles && av->first)
		breach("fi_av_insert into a map has nowhere to return the handles");
	for (size_t i = 0; i < count; i++) {
		struct address address;
		fi_addr_t handle;

		memcpy(&address, (const char *)addrs + i * sizeof(address), sizeof(address));
		if (memcmp(address.magic, ADDRESS_MAGIC, sizeof(ADDRESS_MAGIC)) != 0)
			breach("fi_av_insert of an address that fi_getname did not give");
		handle = av_append(av, address.id);
		if (handles)
			handles[i] = handle;
	}
	return (int)count;
}

static int av_remove(struct fid_av *fid, fi_addr_t *handles, size_t count, uint64_t flags)
{
	struct av *av = (struct av *)fid;

	for (size_t i = 0; i < count; i++) {
		av_resolve(av, handles[i]);
		av->ids[handles[i] - av->first] = 0;
	}
	return 0;
}

static const char *av_straddr(struct fid_av *fid, const void *addr, char *text, size_t *size)
{
	struct address address;

	memcpy(&address, addr, sizeof(address));
	*size = (size_t)snprintf(text, *size, "strict://%016" PRIx64, address.id) + 1;
	return text;
}

static int av_close(struct fid *fid)
{
	struct av *av = (struct av *)fid;

	if (av->bindings)
		breach("address vector closed before its endpoints");
	av->domain->queues_and_vectors--;
	free(av->ids);
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = av_close,
};

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = av_insert,
	.remove = av_remove,
	.straddr = av_straddr,
};

int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **out, void *context)
{
	struct av *av = allocate(sizeof(*av));

	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_MAP;
	av->fid.fid = (struct fid){ FI_CLASS_AV, context, &av_fid_ops };
	av->fid.ops = &av_ops;
	av->first = attr->type == FI_AV_MAP ? FIRST_MAP_HANDLE : 0;
	av->domain = (struct domain *)fid;
	av->domain->queues_and_vectors++;
	*out = &av->fid;
	return 0;
}
