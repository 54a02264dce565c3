/* Letting an adapter reach GPU memory, and what to do where it cannot. */
#include "fabric/gpu.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/domain.h"
#include "fabric/entry.h"
#include "fabric/library.h"

/* FI_MR_DMABUF and struct fi_mr_dmabuf, of libfabric 1.20, which older headers lack. */
#define REGISTER_DMABUF (UINT64_C(1) << 40)

struct dmabuf_range {
	int fd;
	uint64_t offset;
	size_t bytes;
	void *base; /* the address that offset 0 stands for */
};

#ifdef FI_MR_DMABUF
_Static_assert(REGISTER_DMABUF == FI_MR_DMABUF &&
		       sizeof(struct dmabuf_range) == sizeof(struct fi_mr_dmabuf) &&
		       offsetof(struct dmabuf_range, base) ==
			       offsetof(struct fi_mr_dmabuf, base_addr),
	       "they must be libfabric's");
#endif

static int by_dmabuf(struct domain *domain, struct fi_mr_attr attributes, struct fid_mr **region,
		     struct error *err)
{
	struct memory *memory = &domain->memory[REGION_PAYLOAD];
	const char *provider = domain->info->fabric_attr->prov_name;

	if (fi_version() < FI_VERSION(1, 20))
		return error_set(err, "that needs libfabric 1.20, and this is %s",
				 library_version().s);
	if (!provider_has_adapter(provider) || entry_has_fault(domain->info, FAULT_NO_DMABUF))
		return error_set(err, "it does not take one in libfabric %s", library_version().s);
	if (memory_export(memory, err))
		return -1;
	char *base = memory->base - memory->dmabuf.offset;
	const struct dmabuf_range range = { memory->dmabuf.fd,
					    (uint64_t)((char *)attributes.mr_iov->iov_base - base),
					    attributes.mr_iov->iov_len, base };

	attributes.mr_iov = (const void *)&range; /* newer headers have a union here */

	int rc = fi_mr_regattr(domain->handle, &attributes, REGISTER_DMABUF, region);

	if (rc)
		return error_set(err, "%s", fi_strerror(-rc));
	domain->registration = "dma-buf";
	return 0;
}

static int by_address(struct domain *domain, struct fi_mr_attr attributes, struct fid_mr **region)
{
	int rc = fi_mr_regattr(domain->handle, &attributes, 0, region);

	if (!rc)
		domain->registration = "address";
	return rc;
}

/* libfabric does not tell whether it lacks a kind, or was unable to start it. */
static int blame_library(const struct memory_ops *ops, const char *symptom, struct error *err)
{
	const char *filter = getenv("FI_HMEM");

	return error_unsupported(err,
				 "%s: libfabric %s (%s) was built without %s, as Debian's and "
				 "conda-forge's are, or could not start it; use one that was "
				 "configured %s%s",
				 symptom, library_version().s, library_path(), ops->title,
				 ops->build_remedy, filter && *filter ? ", or unset FI_HMEM" : "");
}

/* rxm takes a dma-buf for an address when it maps memory, and its copies are then slow. */
static bool prefers_address(const struct domain *domain)
{
	const struct spec *spec = domain->spec;

	return entry_copied_bytes(spec, domain->info) ||
	       (entry_provider(domain->info)->gdrcopy_needs_address && op_is_message(spec->op) &&
		spec->memory.kind == MEMORY_CUDA);
}

int gpu_register(struct domain *domain, struct fi_mr_attr attributes, struct fid_mr **region,
		 struct error *err)
{
	const struct memory *memory = &domain->memory[REGION_PAYLOAD];
	const struct spec *spec = domain->spec;
	struct text symptom = text_format("%s cannot register %s of GPU memory",
					  domain->info->fabric_attr->prov_name,
					  memory_text(attributes.mr_iov->iov_len).s);
	struct error why;

	attributes.iface = memory->ops->iface;
	attributes.device.cuda = memory->device; /* every kind's is an int */

	if (prefers_address(domain) && !spec->needs_dmabuf &&
	    !by_address(domain, attributes, region))
		return 0;
	if (!by_dmabuf(domain, attributes, region, &why))
		return 0;

	int rc = by_address(domain, attributes, region);

	if (rc == -FI_ENOSYS)
		return blame_library(memory->ops, symptom.s, err);
	if (spec->needs_dmabuf)
		return error_unfit(err, "needs-dmabuf", "%s as a dma-buf (%s)", symptom.s,
				   why.text);
	if (rc == -FI_ENOMEM)
		return error_set(
			err,
			"%s: %s; use smaller sizes, and check the size of the GPU's BAR and "
			"the locked-memory limit (ulimit -l)",
			symptom.s, fi_strerror(-rc));
	if (rc)
		return error_set(err, "%s as a dma-buf (%s) or through peer memory (%s); %s",
				 symptom.s, why.text, fi_strerror(-rc), memory->ops->direct_remedy);
	return 0;
}

/* verbs goes by a device's name, and by what /proc/kallsyms holds. */
static int explain_verbs(const struct memory_ops *ops, const char *symptom, const char *devices,
			 struct error *err)
{
	bool knows_broadcom = fi_version() >= FI_VERSION(2, 3);
	struct text name;

	while (text_list_next(&devices, &name))
		if (!strstr(name.s, "mlx") && !(knows_broadcom && strstr(name.s, "bnxt_re")))
			return error_unsupported(
				err,
				"%s: it offers that only on devices whose name holds mlx%s, and %s "
				"does not; if udev has renamed such an adapter, give it its name "
				"back with rdma dev set %s name mlx5_N",
				symptom, knows_broadcom ? " or bnxt_re" : "", name.s, name.s);
	return error_unsupported(err,
				 "%s: it finds neither peer memory nor dma-buf for RDMA in "
				 "/proc/kallsyms, which a container may hide; with Linux 5.12 or "
				 "later, %s",
				 symptom, ops->direct_remedy);
}

int gpu_explain_no_offer(enum memory_kind kind, const char *provider, const char *endpoint,
			 const char *devices, struct error *err)
{
	const struct memory_ops *ops = memory_ops_of(kind);
	struct text symptom = text_format("%s cannot do GPU memory (FI_HMEM) on %s endpoints",
					  *provider ? provider : "libfabric", endpoint);

	if (!*provider || !provider_has_adapter(provider))
		return error_unsupported(err, "%s; choose an RDMA adapter's provider", symptom.s);
	if (variable_is_on("FI_HMEM_DISABLE_P2P"))
		return error_unsupported(err, "%s; unset FI_HMEM_DISABLE_P2P", symptom.s);
	if (provider_of(provider)->is_verbs)
		return explain_verbs(ops, symptom.s, devices, err);
	return blame_library(ops, symptom.s, err);
}
