#include "fabric/quirks.h"

#include <string.h>

#include "model/offer.h"

static const struct quirks known[] = {
	{ "verbs", .locks_memory = true, .ignores_batches = true, .signals_every_send = true,
	  .ignores_traffic_class = true },
	{ "tcp", .ignores_batches = true, .ignores_traffic_class = true },
	{ "net", .ignores_batches = true, .ignores_traffic_class = true },
	{ "udp", .ignores_batches = true, .signals_every_send = true,
	  .ignores_traffic_class = true },
	{ "sockets", .ignores_batches = true, .ignores_traffic_class = true },
	{ "shm", .ignores_batches = true, .ignores_traffic_class = true,
	  .spins_when_blocked = true },
	{ "sm2", .ignores_batches = true, .ignores_traffic_class = true,
	  .spins_when_blocked = true },
};

const struct quirks *quirks_of(const char *provider)
{
	static const struct quirks hardware = { "", .locks_memory = true };
	struct text core = provider_core(provider);

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (!strcmp(known[i].core, core.s))
			return &known[i];
	return &hardware;
}

int quirks_check_posting(const struct spec *spec, const char *provider, struct error *err)
{
	const struct quirks *quirks = quirks_of(provider);

	if (spec->batch > 1 && quirks->ignores_batches)
		return error_unsupported(err, "--batch: %s posts each message by itself", provider);
	if (spec->signal_every > 1 && quirks->signals_every_send)
		return error_unsupported(err, "--signal-every: %s signals every send", provider);
	return 0;
}

int quirks_check(const struct spec *spec, const struct fi_info *info, struct error *err)
{
	const char *provider = info->fabric_attr->prov_name;
	const struct quirks *quirks = quirks_of(provider);

	if (spec->traffic_class != NOT_SET && quirks->ignores_traffic_class)
		return error_unsupported(err, "--traffic-class: %s does not mark its traffic",
					 provider);
	if (spec->on_demand && strcmp(quirks->core, "verbs") != 0)
		return error_unsupported(err, "--on-demand is for verbs, not %s", provider);
	if (spec->wait == WAIT_BLOCK && quirks->spins_when_blocked)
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
	    !quirks_writes_are_ordered(info, 1))
		return error_unsupported(err,
					 "--signal-every: %s does not order its writes, so "
					 "only a completion shows that one arrived",
					 provider);
	return spec->posting_is_hint ? 0 : quirks_check_posting(spec, provider, err);
}

bool quirks_writes_are_ordered(const struct fi_info *info, uint64_t size)
{
	return info->tx_attr->msg_order & (FI_ORDER_WAW | FI_ORDER_RMA_WAW) &&
	       info->ep_attr->max_order_waw_size >= size;
}

bool quirks_one_at_a_time(const struct fi_info *info, enum op op)
{
	return op_is_atomic(op) && strstr(info->fabric_attr->prov_name, "ofi_rxd") &&
	       fi_version() < FI_VERSION(2, 5);
}

const char *quirks_atomic_fault(const struct fi_info *info)
{
	if (!strcmp(info->fabric_attr->prov_name, "verbs") && info->ep_attr->type == FI_EP_MSG &&
	    fi_version() < FI_VERSION(2, 2))
		return "before libfabric 2.2, verbs msg endpoints send an atomic operand's address "
		       "in place of its value; use -e rdm, or a newer libfabric";
	return NULL;
}
