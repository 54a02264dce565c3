/* The entry point that libfabric loads, and what fi_getinfo offers for which hints. */
#include <rdma/providers/fi_prov.h>

#include "strict.h"

struct offer {
	enum fi_ep_type type;
	uint64_t caps;
	uint64_t mode;
	size_t max_bytes;
	size_t prefix_bytes;
	enum fi_progress progress;
	struct adapter *adapter;
};

static bool name_fits(const char *wanted, const char *name)
{
	return !wanted || !strcmp(wanted, name);
}

static bool tx_fits(const struct fi_tx_attr *tx)
{
	return !tx || (tx->size <= mode.tx_depth && tx->inject_size <= mode.inject_bytes &&
		       tx->iov_limit <= 1 && !(tx->msg_order & ~mode.orders) && !tx->comp_order);
}

static bool rx_fits(const struct fi_rx_attr *rx)
{
	return !rx || (rx->size <= mode.rx_depth && rx->iov_limit <= 1 &&
		       !(rx->msg_order & ~mode.orders) && !rx->comp_order);
}

static bool endpoint_fits(const struct fi_ep_attr *ep, const struct offer *offer)
{
	return !ep || ((ep->type == FI_EP_UNSPEC || ep->type == offer->type) &&
		       ep->protocol == FI_PROTO_UNSPEC && ep->max_msg_size <= offer->max_bytes);
}

static bool domain_fits(const struct fi_domain_attr *domain, const struct offer *offer)
{
	return domain && (domain->mr_mode & mode.mr_mode) == mode.mr_mode &&
	       name_fits(domain->name, offer->adapter->domain) &&
	       domain->cq_data_size <= mode.cq_data_bytes &&
	       domain->data_progress != FI_PROGRESS_AUTO &&
	       (domain->threading == FI_THREAD_UNSPEC || domain->threading == FI_THREAD_DOMAIN);
}

static bool hints_fit(const struct fi_info *hints, const struct offer *offer)
{
	if (hints->caps & ~offer->caps)
		return false;
	if (mode.ignores_hints)
		return true;
	return (hints->mode & offer->mode) == offer->mode &&
	       hints->addr_format == FI_FORMAT_UNSPEC && tx_fits(hints->tx_attr) &&
	       rx_fits(hints->rx_attr) && endpoint_fits(hints->ep_attr, offer) &&
	       domain_fits(hints->domain_attr, offer) &&
	       (!hints->fabric_attr || name_fits(hints->fabric_attr->name, mode.fabric));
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
	return caps | (offer->caps & (FI_LOCAL_COMM | FI_REMOTE_COMM));
}

static struct fi_domain_attr describe_domain(const struct offer *offer,
					     const struct fi_domain_attr *wanted)
{
	return (struct fi_domain_attr){
		.name = offer->adapter->domain,
		.threading = FI_THREAD_DOMAIN,
		.control_progress = FI_PROGRESS_AUTO,
		.data_progress = offer->progress,
		.resource_mgmt = FI_RM_ENABLED,
		.av_type = wanted ? wanted->av_type : FI_AV_UNSPEC,
		.mr_mode = mode.mr_mode,
		.mr_key_size = mode.mr_mode & FI_MR_RAW ? RAW_KEY_BYTES : sizeof(uint64_t),
		.cq_data_size = mode.cq_data_bytes,
		.max_ep_tx_ctx = 1,
		.max_ep_rx_ctx = 1,
		.mr_iov_limit = 1,
		.caps = mode.caps & (FI_LOCAL_COMM | FI_REMOTE_COMM),
	};
}

static struct fi_info *describe(const struct offer *offer, const struct fi_info *hints)
{
	uint64_t caps = granted_caps(hints->caps, offer);
	struct fi_tx_attr tx = {
		.caps = caps & (PRIMARY_CAPS | FI_SEND | FI_READ | FI_WRITE),
		.mode = offer->mode,
		.op_flags = hints->tx_attr ? hints->tx_attr->op_flags : 0,
		.msg_order = hints->tx_attr ? hints->tx_attr->msg_order & mode.orders : 0,
		.inject_size = mode.inject_bytes,
		.size = mode.tx_depth,
		.iov_limit = 1,
		.rma_iov_limit = 1,
	};
	struct fi_rx_attr rx = {
		.caps = caps & (PRIMARY_CAPS | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE),
		.mode = offer->mode,
		.op_flags = hints->rx_attr ? hints->rx_attr->op_flags : 0,
		.size = mode.rx_depth,
		.iov_limit = 1,
	};
	struct fi_ep_attr ep = {
		.type = offer->type,
		.protocol = mode.protocol,
		.max_msg_size = offer->max_bytes,
		.max_order_waw_size = mode.orders ? SIZE_MAX : 0,
		.msg_prefix_size = offer->prefix_bytes,
		.mem_tag_format = caps & FI_TAGGED ? UINT64_MAX : 0,
		.tx_ctx_cnt = 1,
		.rx_ctx_cnt = 1,
	};
	struct fi_domain_attr domain = describe_domain(offer, hints->domain_attr);
	struct fi_fabric_attr fabric = { .name = (char *)mode.fabric };

	/* The copy has the running library's layout, which may be larger than these headers'. */
	return fi_dupinfo(&(struct fi_info){
		.caps = caps,
		.mode = offer->mode,
		.addr_format = mode.address_format,
		.tx_attr = &tx,
		.rx_attr = &rx,
		.ep_attr = &ep,
		.domain_attr = &domain,
		.fabric_attr = &fabric,
		.nic = mode.nic == NIC_NONE ? NULL : &offer->adapter->nic,
	});
}

static void append(struct fi_info ***tail, const struct offer *offer, const struct fi_info *hints)
{
	static const struct fi_info no_hints;

	if (hints && !hints_fit(hints, offer))
		return;
	**tail = describe(offer, hints ? hints : &no_hints);
	if (!**tail)
		breach("no memory for an fi_info");
	*tail = &(**tail)->next;
}

static void append_domain(struct fi_info ***tail, struct adapter *adapter,
			  const struct fi_info *hints)
{
	struct offer offer = { FI_EP_RDM,
			       mode.caps,
			       mode.mode_bits,
			       mode.max_bytes,
			       .progress = FI_PROGRESS_MANUAL,
			       .adapter = adapter };

	if (mode.ignores_hints && hints && hints->ep_attr)
		offer.type = hints->ep_attr->type;
	append(tail, &offer, hints);
	if (mode.lists_auto_progress) {
		offer.progress = FI_PROGRESS_AUTO;
		append(tail, &offer, hints);
	}
	if (mode.has_datagrams) {
		offer.type = FI_EP_DGRAM;
		offer.caps = FI_MSG | MESSAGE_DIRECTIONS | FI_LOCAL_COMM;
		offer.mode |= FI_MSG_PREFIX;
		offer.max_bytes = DGRAM_MAX_BYTES;
		offer.prefix_bytes = PREFIX_BYTES;
		append(tail, &offer, hints);
	}
}

static int provider_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
			    const struct fi_info *hints, struct fi_info **list)
{
	struct fi_info **tail = list;

	*list = NULL;
	for (size_t i = 0; adapter_at(i); i++)
		if (!i || strcmp(adapter_at(i)->domain, adapter_at(0)->domain) != 0)
			append_domain(&tail, adapter_at(i), hints);
	return *list ? 0 : -FI_ENODATA;
}

struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	static struct fi_provider provider = {
		.getinfo = provider_getinfo,
		.fabric = fabric_open,
	};

	mode_choose();
	adapters_read();
	provider.name = mode.name;
	provider.version = mode.version;
	/* libfabric skips a provider that is older than the API version asked for. */
	provider.fi_version = fi_version();
	return &provider;
}
