/* Memory regions and raw keys, and the check of every local and remote access against them. */
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../gpu/stand_in.h"
#include "strict.h"

struct region {
	struct fid_mr fid;
	LIST_ENTRY(region) link;
	uint8_t *base;
	size_t bytes;
	uint64_t access;
	uint64_t secret;      /* names the region on the wire; its address is the descriptor */
	uint64_t endpoint_id; /* not a pointer, as either of the two may be closed first */
	bool enabled;
};

struct raw_key {
	uint64_t secret;
	uint64_t check; /* shows a key that was cut short, or parted from its base address */
};

_Static_assert(sizeof(struct raw_key) == RAW_KEY_BYTES, "mr_key_size describes struct raw_key");

struct mapped_key {
	LIST_ENTRY(mapped_key) link;
	uint64_t key;
	uint64_t secret;
};

static void region_check(const struct region *region, const struct endpoint *endpoint,
			 const char *what, uint64_t offset, size_t bytes, uint64_t access)
{
	if (!region->enabled)
		breach("%s in a region that is not enabled", what);
	if (mode.mr_mode & FI_MR_ENDPOINT && region->endpoint_id != endpoint->id)
		breach("%s in a region that is bound to another endpoint", what);
	if (offset > region->bytes || bytes > region->bytes - offset)
		breach("%s of %zu bytes at offset %#" PRIx64 " is outside its region of %zu bytes",
		       what, bytes, offset, region->bytes);
	access &= ~region->access;
	if (access)
		breach("%s in a region that lacks the access right %s", what,
		       fi_tostr(&access, FI_TYPE_CAPS));
}

static void buffer_check(const struct endpoint *endpoint, const char *name, const char *role,
			 const struct buffer *buffer, uint64_t access)
{
	struct region *region;
	char what[64];

	if (!buffer->bytes || !(mode.mr_mode & FI_MR_LOCAL))
		return;
	snprintf(what, sizeof(what), "%s's %s buffer", name, role);
	LIST_FOREACH(region, &endpoint->domain->regions, link)
		if (buffer->desc == &region->secret)
			break;
	if (!region)
		breach("%s lacks the descriptor of an open region", what);
	region_check(region, endpoint, what, (uintptr_t)buffer->base - (uintptr_t)region->base,
		     buffer->bytes, access);
}

bool mr_is_any_bound(const struct endpoint *endpoint)
{
	struct region *region;

	LIST_FOREACH(region, &endpoint->domain->regions, link)
		if (region->endpoint_id == endpoint->id)
			return true;
	return false;
}

static struct region *region_find(const struct domain *domain, uint64_t secret)
{
	struct region *region;

	LIST_FOREACH(region, &domain->regions, link)
		if (region->secret == secret)
			break;
	return region;
}

/* Called at the post and again at each use of a buffer: its region may be closed in between. */
void mr_check_local(const struct endpoint *endpoint, const struct request *request)
{
	const struct kind_rules *rules = &kind_rules[request->kind];
	uint64_t outward = rules->caps & (FI_SEND | FI_WRITE);
	uint64_t inward = rules->caps & (FI_RECV | FI_READ);

	if (!(request->flags & FI_INJECT)) {
		buffer_check(endpoint, rules->name, "source", &request->source, outward);
		buffer_check(endpoint, rules->name, "compare", &request->compare, outward);
	}
	buffer_check(endpoint, rules->name, "result", &request->sink, inward);
}

/* Returns the memory that a peer's operation names. */
void *mr_check_remote(const struct endpoint *endpoint, const struct header *header)
{
	const struct kind_rules *rules = &kind_rules[header->kind];
	struct region *region = region_find(endpoint->domain, header->remote_key);
	uint64_t offset = header->remote_addr;
	char what[64];

	snprintf(what, sizeof(what), "remote %s", rules->name);
	if (!region)
		breach("%s with a key that names no open region", what);
	if (mode.mr_mode & FI_MR_VIRT_ADDR)
		offset -= (uintptr_t)region->base;
	region_check(region, endpoint, what, offset, header->remote_bytes,
		     rules->target_caps & (FI_REMOTE_READ | FI_REMOTE_WRITE));
	return region->base + offset;
}

static struct mapped_key *key_find(const struct domain *domain, uint64_t key)
{
	struct mapped_key *mapped;

	LIST_FOREACH(mapped, &domain->keys, link)
		if (mapped->key == key)
			return mapped;
	breach("key %#" PRIx64 " is not mapped by fi_mr_map_raw", key);
}

uint64_t mr_resolve_key(const struct domain *domain, uint64_t key)
{
	return mode.mr_mode & FI_MR_RAW ? key_find(domain, key)->secret : key;
}

static void key_map(struct domain *domain, const struct fi_mr_map_raw *map)
{
	struct mapped_key *mapped;
	struct raw_key raw;

	if (map->key_size != sizeof(raw))
		breach("fi_mr_map_raw with a key of %zu bytes, not %zu", map->key_size,
		       sizeof(raw));
	memcpy(&raw, map->raw_key, sizeof(raw));
	if (raw.check != ~(raw.secret ^ map->base_addr))
		breach("fi_mr_map_raw with a key or base address that fi_mr_raw_attr did not give");
	mapped = allocate(sizeof(*mapped));
	mapped->key = random_id();
	mapped->secret = raw.secret;
	LIST_INSERT_HEAD(&domain->keys, mapped, link);
	*map->key = mapped->key;
}

int mr_key_control(struct fid *fid, int command, void *arg)
{
	struct domain *domain = (struct domain *)fid;
	struct mapped_key *mapped;

	switch (command) {
	case FI_MAP_RAW_MR:
		key_map(domain, arg);
		return 0;
	case FI_UNMAP_KEY:
		mapped = key_find(domain, *(uint64_t *)arg);
		LIST_REMOVE(mapped, link);
		free(mapped);
		return 0;
	default:
		return -FI_ENOSYS;
	}
}

static int region_export_key(const struct region *region, const struct fi_mr_raw_attr *attr)
{
	struct raw_key raw = { region->secret, ~(region->secret ^ (uintptr_t)region->base) };
	size_t room = *attr->key_size;

	*attr->key_size = sizeof(raw);
	if (room < sizeof(raw))
		return -FI_ETOOSMALL;
	if (!region->enabled)
		breach("key read from a region that is not enabled");
	memcpy(attr->raw_key, &raw, sizeof(raw));
	*attr->base_addr = (uintptr_t)region->base;
	return 0;
}

static void region_enable(struct region *region)
{
	region->enabled = true;
	if (!(mode.mr_mode & FI_MR_RAW))
		region->fid.key = region->secret;
}

static int region_control(struct fid *fid, int command, void *arg)
{
	struct region *region = (struct region *)fid;

	switch (command) {
	case FI_ENABLE:
		if (!region->endpoint_id)
			breach("region enabled before it was bound to an endpoint");
		region_enable(region);
		return 0;
	case FI_GET_RAW_MR:
		return region_export_key(region, arg);
	default:
		return -FI_ENOSYS;
	}
}

static int region_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct region *region = (struct region *)fid;

	if (!(mode.mr_mode & FI_MR_ENDPOINT))
		return -FI_ENOSYS;
	if (other->fclass != FI_CLASS_EP || flags)
		breach("fi_mr_bind takes an endpoint and no flags");
	if (region->endpoint_id)
		breach("region bound twice");
	if (mode.regions_hold_endpoint && !((struct endpoint *)other)->enabled)
		return -FI_EINVAL;
	region->endpoint_id = ((struct endpoint *)other)->id;
	return 0;
}

static int region_close(struct fid *fid)
{
	struct region *region = (struct region *)fid;

	LIST_REMOVE(region, link);
	free(region);
	return 0;
}

static struct fi_ops region_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = region_close,
	.bind = region_bind,
	.control = region_control,
};

/* An asynchronous msync does nothing, but fails if the range has a hole. */
static bool is_mapped(uint8_t *base, size_t bytes)
{
	size_t lead = (uintptr_t)base % (size_t)sysconf(_SC_PAGESIZE);

	return !msync(base - lead, lead + bytes, MS_ASYNC);
}

/* libfabric's FI_MR_DMABUF and struct fi_mr_dmabuf, from 1.20. */
#define MR_DMABUF (UINT64_C(1) << 40)

struct dmabuf {
	int fd;
	uint64_t offset;
	size_t len;
	char *base_addr;
};

static struct iovec dmabuf_range(const struct dmabuf *dmabuf)
{
	char *base;

	if (fi_version() < FI_VERSION(1, 20))
		breach("FI_MR_DMABUF before libfabric 1.20");
	if (pread(dmabuf->fd, &base, sizeof(base), 0) != sizeof(base) || base != dmabuf->base_addr)
		breach("a dma-buf that is not of the memory at its base address");
	return (struct iovec){ base + dmabuf->offset, dmabuf->len };
}

/* The codes are those of verbs. */
static int check_gpu_way(uint64_t flags)
{
	const char *ways = getenv("FI_STRICT_GPU");

	if (!ways || strstr(ways, flags & MR_DMABUF ? "dma-buf" : "address"))
		return 0;
	return strcmp(ways, "unbuilt") ? -EFAULT : -FI_ENOSYS;
}

static int mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
		      struct fid_mr **out)
{
	struct domain *domain = (struct domain *)fid;
	uint64_t secret = mode.mr_mode & FI_MR_PROV_KEY ? random_id() : attr->requested_key;
	struct iovec range =
		flags & MR_DMABUF ? dmabuf_range((const void *)attr->mr_iov) : *attr->mr_iov;
	struct stand_in_owner owner = owner_of(range.iov_base);
	struct region *region;

	if (attr->iov_count != 1 || attr->offset)
		breach("a registration takes one buffer and an offset of 0");
	if (attr->iface != owner.iface || attr->device.cuda != owner.gpu)
		breach("a region's iface or device is not that of its memory");
	if (owner.iface && check_gpu_way(flags))
		return check_gpu_way(flags);
	if (!is_mapped(range.iov_base, range.iov_len))
		breach("registration of memory that is not allocated");
	if (region_find(domain, secret))
		breach("two regions with the key %#" PRIx64, secret);
	region = allocate(sizeof(*region));
	region->fid.fid = (struct fid){ FI_CLASS_MR, attr->context, &region_fid_ops };
	region->fid.mem_desc = &region->secret;
	region->fid.key = FI_KEY_NOTAVAIL;
	region->base = range.iov_base;
	region->bytes = range.iov_len;
	region->access = attr->access;
	region->secret = secret;
	if (!(mode.mr_mode & FI_MR_ENDPOINT))
		region_enable(region);
	LIST_INSERT_HEAD(&domain->regions, region, link);
	*out = &region->fid;
	return 0;
}

static int mr_reg(struct fid *fid, const void *buf, size_t len, uint64_t access, uint64_t offset,
		  uint64_t requested_key, uint64_t flags, struct fid_mr **out, void *context)
{
	struct fi_mr_attr attr = {
		.mr_iov = &(struct iovec){ (void *)buf, len },
		.iov_count = 1,
		.access = access,
		.offset = offset,
		.context = context,
	};

	if (flags & MR_DMABUF)
		breach("FI_MR_DMABUF is for fi_mr_regattr");
	return mr_regattr(fid, &attr, flags, out);
}

struct fi_ops_mr mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = mr_reg,
	.regattr = mr_regattr,
};
