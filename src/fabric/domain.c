#include "fabric/domain.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>

#include "fabric/entry.h"
#include "fabric/gpu.h"
#include "fabric/library.h"

/* The peer may reach the payload buffers, and only in the way that the test needs. */
static uint64_t access_rights(enum op op, enum region_kind kind)
{
	if (kind == REGION_CONTROL)
		return FI_SEND | FI_RECV | (op_is_atomic(op) ? FI_READ | FI_WRITE : 0);
	if (op_is_message(op))
		return FI_SEND | FI_RECV;
	if (op_is_atomic(op))
		return FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
	return op == OP_READ ? FI_READ | FI_REMOTE_READ : FI_WRITE | FI_REMOTE_WRITE;
}

int domain_register(struct domain *domain, enum region_kind kind, void *base, size_t bytes,
		    struct fid_ep *endpoint, struct fid_mr **region, struct error *err)
{
	struct fi_mr_attr attributes = {
		.mr_iov = &(struct iovec){ base, bytes },
		.iov_count = 1,
		.access = access_rights(domain->spec->op, kind),
		.requested_key = ++domain->next_key,
	};
	bool is_target = attributes.access & (FI_REMOTE_READ | FI_REMOTE_WRITE);
	bool is_gpu = memory_is_gpu(&domain->memory[kind]);

	if (!is_target && !is_gpu && !domain->spec->region_per_lane &&
	    !domain_demands(domain, FI_MR_LOCAL))
		return 0;
	if (is_gpu && gpu_register(domain, attributes, region, err))
		return -1;
	size_t pinned_before = domain->spec->on_demand ? host_pinned_bytes() : 0;
	int rc = is_gpu ? 0 : fi_mr_regattr(domain->handle, &attributes, 0, region);

	if (!rc && domain_demands(domain, FI_MR_ENDPOINT)) {
		rc = fi_mr_bind(*region, &endpoint->fid, 0);
		rc = rc ? rc : fi_mr_enable(*region);
	}
	if (rc)
		return library_fail(err, domain->info,
				    text_format("register %s", memory_text(bytes).s).s, rc);

	/* Where the device cannot page on demand, verbs pins the memory without a word. */
	if (domain->spec->on_demand && host_pinned_bytes() >= pinned_before + bytes)
		return error_unfit(err, "on-demand", "%s cannot page on demand",
				   domain->info->domain_attr->name);
	return 0;
}

static int open_memory(struct domain *domain, _Atomic uint64_t *progress, struct error *err)
{
	struct memory_source plain = { .pages = PAGES_SMALL };

	if (memory_open(&domain->memory[REGION_PAYLOAD],
			domain->shape.lead_bytes + domain->lanes * 2 * domain->shape.area_stride,
			domain->source, progress, err) ||
	    memory_open(&domain->memory[REGION_CONTROL],
			domain->lanes * domain->shape.control_bytes, &plain, progress, err))
		return -1;
	if (domain->spec->verify && spec_is_on_gpu(domain->spec))
		domain->stage = allocate(1, domain->shape.cell_bytes);
	if (domain->spec->region_per_lane || domain_demands(domain, FI_MR_ENDPOINT))
		return 0;
	for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
		if (domain_register(domain, kind, domain->memory[kind].base,
				    domain->memory[kind].bytes, NULL, &domain->regions[kind], err))
			return -1;
	return 0;
}

static int open_events(struct domain *domain, struct error *err)
{
	struct fi_eq_attr attributes = { .wait_obj = FI_WAIT_UNSPEC };
	int rc = fi_eq_open(domain->fabric, &attributes, &domain->events, NULL);

	if (!rc && domain_is_connected(domain) && !domain->is_client) {
		rc = fi_passive_ep(domain->fabric, domain->info, &domain->listener, NULL);
		rc = rc ? rc : fi_pep_bind(domain->listener, &domain->events->fid, 0);
		rc = rc ? rc : fi_listen(domain->listener);
	}
	return rc ? library_fail(err, domain->info, "prepare for connections", rc) : 0;
}

static int open_shared_receiver(struct domain *domain, struct error *err)
{
	struct fi_rx_attr *attributes = domain->info->rx_attr;
	int rc = fi_srx_context(domain->handle, attributes, &domain->shared_receiver, NULL);

	if (rc)
		return library_fail(err, domain->info, "share a receive context", rc);
	if (attributes->size < 2 * domain->lanes)
		return error_unfit(err, "shared-receive",
				   "a context holds %zu receives, "
				   "too few for %zu lanes; use fewer on each thread",
				   attributes->size, domain->lanes);
	domain->shape.receive_slots =
		MIN(domain->shape.receive_slots, attributes->size / domain->lanes);
	return 0;
}

int domain_open(struct domain *domain, _Atomic uint64_t *progress, struct error *err)
{
	int rc = fi_fabric(domain->info->fabric_attr, &domain->fabric, NULL);

	rc = rc ? rc : fi_domain(domain->fabric, domain->info, &domain->handle, NULL);
	if (rc)
		return library_advise(err, domain->info,
				      text_format("open %s", domain->info->domain_attr->name).s, rc,
				      ADVICE_OPEN);
	if (spec_has_many_peers(domain->spec) &&
	    domain->lanes * domain->shape.receive_slots > domain->info->rx_attr->size)
		return error_unsupported(
			err,
			"%zu flows need more than an endpoint's %zu receives; use a smaller window",
			domain->lanes, domain->info->rx_attr->size);
	domain->inject_limit = entry_inject_limit(domain->spec, domain->info);
	if ((domain_is_connected(domain) || domain_joins_group(domain)) && open_events(domain, err))
		return -1;
	if (domain->spec->shared_receive && open_shared_receiver(domain, err))
		return -1;
	return open_memory(domain, progress, err);
}

void domain_close(struct domain *domain)
{
	CLOSE_OBJECT(domain->shared_receiver);
	for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
		CLOSE_OBJECT(domain->regions[kind]);
	CLOSE_OBJECT(domain->listener);
	CLOSE_OBJECT(domain->handle);
	CLOSE_OBJECT(domain->events);
	CLOSE_OBJECT(domain->fabric);
	for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
		memory_close(&domain->memory[kind]);
	free(domain->stage);
	domain->stage = NULL;
}
