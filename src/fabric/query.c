/* The one call of fi_getinfo, with the hints for a spec. */
#include <rdma/fi_endpoint.h>
#include <string.h>

#include "fabric/discover.h"
#include "fabric/entry.h"
#include "fabric/library.h"

/* No more than the operation needs: each extra one hides providers or selects a slower path. */
static uint64_t capabilities(enum op op)
{
	switch (op) {
	case OP_SEND:
		return FI_MSG;
	case OP_TAGGED:
		return FI_TAGGED;
	case OP_WRITE:
	case OP_WRITEDATA:
	case OP_READ:
		return FI_MSG | FI_RMA;
	default:
		return FI_MSG | FI_ATOMIC;
	}
}

struct fi_info *discover_for_spec(const struct spec *spec, enum endpoint endpoint)
{
	static const enum fi_ep_type types[] = { FI_EP_MSG, FI_EP_RDM, FI_EP_DGRAM };
	struct fi_info *hints = fi_allocinfo(), *entries = NULL;
	enum op op = spec_posted_op(spec);

	if (!hints)
		return NULL;
	hints->caps = capabilities(op) | (*spec->multicast ? FI_MULTICAST : 0) |
		      (spec_is_on_gpu(spec) ? FI_HMEM : 0) |
		      (spec_has_many_peers(spec) ? FI_DIRECTED_RECV : 0);
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
	if (endpoint == ENDPOINT_DGRAM)
		hints->mode |= FI_MSG_PREFIX;
	hints->ep_attr->type = types[endpoint];
	if (spec->shared_receive)
		hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	if (spec->traffic_class != NOT_SET)
		hints->tx_attr->tclass = fi_tc_dscp_set((uint8_t)spec->traffic_class);
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_RAW | FI_MR_HMEM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL; /* no threads of the provider's */
	hints->domain_attr->cq_data_size = op == OP_WRITEDATA ? sizeof(uint32_t) : 0;
	if (*spec->provider)
		hints->fabric_attr->prov_name = strdup(spec->provider);
	if (fi_getinfo(library_api(spec_is_on_gpu(spec)), NULL, NULL, 0, hints, &entries))
		entries = NULL;
	fi_freeinfo(hints);
	entries_correct(&entries);
	return entries;
}

struct fi_info *discover_entries(const char *provider, enum endpoint endpoint, enum op op)
{
	struct spec spec;

	spec_init(&spec, TEST_BW);
	TEXT_COPY(spec.provider, provider);
	spec.op = op;
	return endpoint == ENDPOINT_DGRAM && !op_is_message(op)
		       ? NULL
		       : discover_for_spec(&spec, endpoint);
}
