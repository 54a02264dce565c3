/* The entry point that libfabric loads, and what fi_getinfo offers for which hints. */
#include <rdma/providers/fi_prov.h>

#include "strict.h"

#define FABRIC_NAME "strict"
#define DOMAIN_NAME "strict0"

#define MESSAGE_DIRECTIONS (FI_SEND | FI_RECV)
#define MEMORY_DIRECTIONS (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define PRIMARY_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC)
#define MODES (FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA)

static const int mr_modes = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
			    FI_MR_ENDPOINT | FI_MR_RAW | FI_MR_HMEM;

static const struct offer {
	enum fi_ep_type type;
	uint64_t caps;
	uint64_t mode;
	size_t max_bytes;
	size_t prefix_bytes;
} offers[] = {
	{ FI_EP_RDM,
	  PRIMARY_CAPS | MESSAGE_DIRECTIONS | MEMORY_DIRECTIONS | FI_LOCAL_COMM | FI_HMEM, MODES,
	  RDM_MAX_BYTES, 0 },
	{ FI_EP_DGRAM, FI_MSG | MESSAGE_DIRECTIONS | FI_LOCAL_COMM, MODES | FI_MSG_PREFIX,
	  DGRAM_MAX_BYTES, PREFIX_BYTES },
};

static bool name_fits(const char *wanted, const char *name)
{
	return !wanted || !strcmp(wanted, name);
}

static bool tx_fits(const struct fi_tx_attr *tx)
{
	return !tx || (tx->size <= TX_DEPTH && tx->inject_size <= INJECT_BYTES &&
		       tx->iov_limit <= 1 && !tx->msg_order && !tx->comp_order);
}

static bool rx_fits(const struct fi_rx_attr *rx)
{
	return !rx ||
	       (rx->size <= RX_DEPTH && rx->iov_limit <= 1 && !rx->msg_order && !rx->comp_order);
}

static bool endpoint_fits(const struct fi_ep_attr *ep, const struct offer *offer)
{
	return !ep || ((ep->type == FI_EP_UNSPEC || ep->type == offer->type) &&
		       ep->protocol == FI_PROTO_UNSPEC && ep->max_msg_size <= offer->max_bytes);
}

static bool domain_fits(const struct fi_domain_attr *domain)
{
	return domain && (domain->mr_mode & mr_modes) == mr_modes &&
	       name_fits(domain->name, DOMAIN_NAME) && domain->cq_data_size <= CQ_DATA_BYTES &&
	       domain->data_progress != FI_PROGRESS_AUTO &&
	       (domain->threading == FI_THREAD_UNSPEC || domain->threading == FI_THREAD_DOMAIN);
}

static bool hints_fit(const struct fi_info *hints, const struct offer *offer)
{
	return !(hints->caps & ~offer->caps) && (hints->mode & offer->mode) == offer->mode &&
	       hints->addr_format == FI_FORMAT_UNSPEC && tx_fits(hints->tx_attr) &&
	       rx_fits(hints->rx_attr) && endpoint_fits(hints->ep_attr, offer) &&
	       domain_fits(hints->domain_attr) &&
	       (!hints->fabric_attr || name_fits(hints->fabric_attr->name, FABRIC_NAME));
}

/* No more than was asked for, so that using more shows. Naming no direction means all of them. */
static uint64_t granted_caps(uint64_t caps, const struct offer *offer)
{
	if (!(caps & PRIMARY_CAPS))
		return offer->caps;
	if ((caps & (FI_MSG | FI_TAGGED)) && !(caps & MESSAGE_DIRECTIONS))
		caps |= MESSAGE_DIRECTIONS;
	if ((caps & (FI_RMA | FI_ATOMIC)) && !(caps & MEMORY_DIRECTIONS))
		caps |= MEMORY_DIRECTIONS;
	return caps | FI_LOCAL_COMM;
}

static struct fi_domain_attr describe_domain(const struct fi_domain_attr *wanted)
{
	return (struct fi_domain_attr){
		.name = DOMAIN_NAME,
		.threading = FI_THREAD_DOMAIN,
		.control_progress = FI_PROGRESS_AUTO,
		.data_progress = FI_PROGRESS_MANUAL,
		.resource_mgmt = FI_RM_ENABLED,
		.av_type = wanted ? wanted->av_type : FI_AV_UNSPEC,
		.mr_mode = mr_modes,
		.mr_key_size = RAW_KEY_BYTES,
		.cq_data_size = CQ_DATA_BYTES,
		.max_ep_tx_ctx = 1,
		.max_ep_rx_ctx = 1,
		.mr_iov_limit = 1,
		.caps = FI_LOCAL_COMM,
	};
}

static struct fi_info *describe(const struct offer *offer, const struct fi_info *hints)
{
	uint64_t caps = granted_caps(hints->caps, offer);
	struct fi_tx_attr tx = {
		.caps = caps & (PRIMARY_CAPS | FI_SEND | FI_READ | FI_WRITE),
		.mode = offer->mode,
		.op_flags = hints->tx_attr ? hints->tx_attr->op_flags : 0,
		.inject_size = INJECT_BYTES,
		.size = TX_DEPTH,
		.iov_limit = 1,
		.rma_iov_limit = 1,
	};
	struct fi_rx_attr rx = {
		.caps = caps & (PRIMARY_CAPS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE),
		.mode = offer->mode,
		.op_flags = hints->rx_attr ? hints->rx_attr->op_flags : 0,
		.size = RX_DEPTH,
		.iov_limit = 1,
	};
	struct fi_ep_attr ep = {
		.type = offer->type,
		.max_msg_size = offer->max_bytes,
		.msg_prefix_size = offer->prefix_bytes,
		.mem_tag_format = caps & FI_TAGGED ? UINT64_MAX : 0,
		.tx_ctx_cnt = 1,
		.rx_ctx_cnt = 1,
	};
	struct fi_domain_attr domain = describe_domain(hints->domain_attr);
	struct fi_fabric_attr fabric = { .name = FABRIC_NAME };

	/* The copy has the running library's layout, which may be larger than these headers'. */
	return fi_dupinfo(&(struct fi_info){
		.caps = caps,
		.mode = offer->mode,
		.tx_attr = &tx,
		.rx_attr = &rx,
		.ep_attr = &ep,
		.domain_attr = &domain,
		.fabric_attr = &fabric,
	});
}

static int provider_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
			    const struct fi_info *hints, struct fi_info **list)
{
	static const struct fi_info no_hints;
	struct fi_info **tail = list;

	*list = NULL;
	for (size_t i = 0; i < sizeof(offers) / sizeof(offers[0]); i++) {
		if (hints && !hints_fit(hints, &offers[i]))
			continue;
		*tail = describe(&offers[i], hints ? hints : &no_hints);
		if (!*tail) {
			fi_freeinfo(*list);
			return -FI_ENOMEM;
		}
		tail = &(*tail)->next;
	}
	return *list ? 0 : -FI_ENODATA;
}

struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	static struct fi_provider provider = {
		.version = FI_VERSION(1, 0),
		.name = "strict",
		.getinfo = provider_getinfo,
		.fabric = fabric_open,
	};

	/* libfabric skips a provider that is older than the API version asked for. */
	provider.fi_version = fi_version();
	return &provider;
}
