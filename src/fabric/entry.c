#include "fabric/entry.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(LIBFABRIC(2, 6) == FI_VERSION(2, 6), "the table's versions must be libfabric's");

bool entry_has_fault(const struct fi_info *info, enum fault fault)
{
	return fi_version() < entry_provider(info)->mended_in[fault];
}

struct text entry_device_name(const struct fi_info *info)
{
	const char *domain = info->domain_attr->name ? info->domain_attr->name : "";
	const char *prefix = entry_provider(info)->unit_prefix;

	if (info->nic && info->nic->device_attr && info->nic->device_attr->name)
		return text_format("%s", info->nic->device_attr->name);
	if (!prefix || !strncmp(domain, prefix, strlen(prefix)))
		return text_format("%s", domain);
	/* opx's domain is "ibN" before 2.6. In 1.17 it is "hfi1", whatever the adapter. */
	return text_format("%s%s", prefix, strncmp(domain, "ib", 2) ? "0" : domain + 2);
}

int entry_check_posting(const struct spec *spec, const struct fi_info *info, struct error *err)
{
	const char *provider = info->fabric_attr->prov_name;
	const struct provider *row = entry_provider(info);

	if (spec->batch > 1 && row->ignores_batches)
		return error_unsupported(err, "--batch: %s posts each message by itself", provider);
	if (spec->signal_every > 1 && row->signals_every_send)
		return error_unsupported(err, "--signal-every: %s signals every send", provider);
	return 0;
}

int entry_check(const struct spec *spec, const struct fi_info *info, struct error *err)
{
	const char *provider = info->fabric_attr->prov_name;
	const struct provider *row = entry_provider(info);

	if (spec->traffic_class != NOT_SET && row->ignores_traffic_class)
		return error_unsupported(err, "--traffic-class: %s does not mark its traffic",
					 provider);
	if (spec->on_demand && !row->is_verbs)
		return error_unsupported(err, "--on-demand is for verbs, not %s", provider);
	if (spec->wait == WAIT_BLOCK && row->spins_when_blocked)
		return error_unsupported(err, "--wait block: %s cannot sleep, it only spins",
					 provider);
	if (spec->inject_limit != NOT_SET && spec->inject_limit > info->tx_attr->inject_size)
		return error_unsupported(err, "--inject-limit: %s injects at most %s", provider,
					 size_text(info->tx_attr->inject_size).s);
	if (info->ep_attr->type == FI_EP_DGRAM &&
	    (spec->footprint ||
	     (MAX(spec->batch, spec->signal_every) > 1 && !spec->posting_is_hint)))
		return error_unsupported(err,
					 "%s is not for dgram endpoints, where each message "
					 "needs a buffer of its own for its number",
					 spec->footprint   ? "--footprint"
					 : spec->batch > 1 ? "--batch"
							   : "--signal-every");
	if (spec->signal_every > 1 && spec->op == OP_WRITE && !spec->posting_is_hint &&
	    !entry_orders_writes(info, 1))
		return error_unsupported(err,
					 "--signal-every: %s does not order its writes, so "
					 "only a completion shows that one arrived",
					 provider);
	return spec->posting_is_hint ? 0 : entry_check_posting(spec, info, err);
}

bool entry_orders_writes(const struct fi_info *info, uint64_t size)
{
	return info->tx_attr->msg_order & (FI_ORDER_WAW | FI_ORDER_RMA_WAW) &&
	       info->ep_attr->max_order_waw_size >= size;
}

const char *entry_atomic_fault(const struct fi_info *info)
{
	if (info->ep_attr->type == FI_EP_MSG && entry_has_fault(info, FAULT_ATOMIC_OPERANDS))
		return "before libfabric 2.2, verbs msg endpoints send an atomic operand's address "
		       "in place of its value; use -e rdm, or a newer libfabric";
	return NULL;
}
