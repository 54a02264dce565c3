#include "fabric/entry.h"

#include <stdlib.h>
#include <string.h>

#include "spec/offer.h"

_Static_assert(LIBFABRIC(2, 6) == FI_VERSION(2, 6), "the table's versions must be libfabric's");

bool variable_is_on(const char *variable)
{
	static const char *const yes[] = { "1", "true", "yes", "on", NULL };
	const char *value = variable ? getenv(variable) : NULL;

	return value && text_index(yes, value) >= 0;
}

bool entry_has_fault(const struct fi_info *info, enum provider_fault fault)
{
	const struct provider *row = entry_provider(info);

	if (fault == FAULT_NO_WRITEDATA && fi_version() >= FI_VERSION(2, 5) &&
	    variable_is_on(row->writedata_variable))
		return false;
	return fi_version() < row->mended_in[fault];
}

struct text entry_device_name(const struct fi_info *info)
{
	const char *domain = info->domain_attr->name ? info->domain_attr->name : "";
	const char *prefix = entry_provider(info)->unit_prefix;

	if (info->nic && info->nic->device_attr && info->nic->device_attr->name)
		return text_format("%s", info->nic->device_attr->name);
	if (!prefix || !strncmp(domain, prefix, strlen(prefix)))
		return text_format("%s", domain);
	/* opx's domain is "ibN" before 2.6. In 1.17 it is "hfi1", which we keep for the first. */
	return text_format("%s%s", prefix, strncmp(domain, "ib", 2) ? "0" : domain + 2);
}

struct text entry_key(const struct fi_info *info)
{
	const char *const *names = entry_provider(info)->key_variables;

	for (const char *const *name = names; *name; name++) {
		const char *list = getenv(*name);

		if (list && *list)
			return text_format("%.*s", (int)strcspn(list, ","), list);
	}
	return text_format("%s", *names ? NO_KEY : "");
}

static struct text unit_of(const struct fi_info *info)
{
	struct text name = entry_device_name(info);

	return text_format("%s",
			   name.s + MIN(strlen(name.s), strlen(entry_provider(info)->unit_prefix)));
}

bool entry_is_deselected(const struct fi_info *info)
{
	const char *variable = entry_provider(info)->unit_variable;
	const char *unit = variable ? getenv(variable) : NULL;

	return unit && *unit && !unit[strspn(unit, "0123456789")] &&
	       strcmp(unit, unit_of(info).s) != 0;
}

bool entry_has_own_tags(const struct fi_info *info)
{
	return entry_has_fault(info, FAULT_OWN_TAGS) &&
	       !getenv(entry_provider(info)->common_tags.name);
}

void entry_select(const struct fi_info *info, bool takes_common_key)
{
	const struct provider *row = entry_provider(info);

	if (row->unit_variable)
		setenv(row->unit_variable, unit_of(info).s, true);
	if (takes_common_key && row->common_key)
		setenv(row->key_variables[0], row->common_key, true);
}

/* opx 1.17 lists one entry for all adapters. The variable chooses, so a domain's name is free. */
static void add_other_units(struct fi_info *info)
{
	const char *prefix = entry_provider(info)->unit_prefix;
	struct devices ports = devices_read_ports();

	for (size_t i = ports.count; i--;) {
		const struct device *port = &ports.each[i];
		bool is_other = !strncmp(port->name, prefix, strlen(prefix)) && port->port == 1 &&
				strcmp(port->name, entry_device_name(info).s) != 0;
		struct fi_info *twin = is_other ? fi_dupinfo(info) : NULL;

		if (!twin)
			continue;
		free(twin->domain_attr->name);
		twin->domain_attr->name = strdup(port->name);
		twin->next = info->next;
		info->next = twin;
	}
	free(ports.each);
}

/* A layer such as rxm takes the provider at its word, and offers rdm over a type that it lacks. */
static bool is_of_missing_type(const struct fi_info *info)
{
	return entry_has_fault(info, FAULT_ANY_TYPE) &&
	       (info->ep_attr->type != FI_EP_RDM || strchr(info->fabric_attr->prov_name, ';'));
}

/* From libfabric 1.21, whose name for it older headers lack. */
#define PROGRESS_CONTROL_UNIFIED ((enum fi_progress)3)

bool entry_unifies_progress(const struct fi_info *info)
{
	return entry_provider(info)->unifies_progress && fi_version() >= FI_VERSION(1, 21);
}

void entries_correct(struct fi_info **entries)
{
	for (struct fi_info *info; (info = *entries);) {
		const struct provider *row = entry_provider(info);

		if (is_of_missing_type(info)) {
			*entries = info->next;
			info->next = NULL;
			fi_freeinfo(info);
			continue;
		}
		if (info->caps & (FI_RMA | FI_ATOMIC) && entry_has_fault(info, FAULT_NO_COMPLETION))
			info->tx_attr->op_flags |= FI_COMPLETION;
		if (entry_unifies_progress(info))
			info->domain_attr->control_progress = PROGRESS_CONTROL_UNIFIED;
		if (row->unit_variable && !strcmp(info->domain_attr->name, row->driver))
			add_other_units(info);
		entries = &info->next;
	}
}

bool entry_cannot_inject(const struct spec *spec, const struct fi_info *info)
{
	return spec_posted_op(spec) == OP_WRITEDATA &&
	       entry_has_fault(info, FAULT_NO_INJECT_WRITEDATA);
}

int entry_check_posting(const struct spec *spec, const struct fi_info *info, struct error *err)
{
	const char *provider = info->fabric_attr->prov_name;
	const struct provider *row = entry_provider(info);

	if (spec->batch > 1 && row->ignores_batches)
		return error_unfit(err, "batch", "%s posts each message by itself", provider);
	if (spec->signal_every > 1 && row->signals_every_send)
		return error_unfit(err, "signal-every", "%s signals every send", provider);
	return 0;
}

static bool names_an_address(const char *devices)
{
	for (struct text item; text_list_next(&devices, &item);)
		if (address_parse(item.s).family && !strchr(item.s, '/'))
			return true;
	return false;
}

int entry_check(const struct spec *spec, const struct fi_info *info, struct error *err)
{
	const char *provider = info->fabric_attr->prov_name;
	const struct provider *row = entry_provider(info);
	const char *universe = getenv("FI_UNIVERSE_SIZE");

	if (spec->traffic_class != NOT_SET && row->ignores_traffic_class)
		return error_unfit(err, "traffic-class", "%s does not mark its traffic", provider);
	if (spec->traffic_class && spec->traffic_class != NOT_SET && row->is_verbs &&
	    !entry_connects_by_cm(info))
		return error_unfit(err, "traffic-class", "verbs does not mark its datagrams");
	if (spec->relaxed_ordering == RELAXED_YES && !row->is_verbs)
		return error_unfit(err, "relaxed-ordering", "it is for verbs, not %s", provider);
	if (row->ignores_source && (*spec->source || names_an_address(spec->domain)))
		return error_unfit(err, *spec->source ? "source" : "domain",
				   "%s does not send from a chosen address", provider);
	if (row->is_verbs && universe &&
	    MAX(spec->flows_out, spec->flows_in) > MAX(strtoull(universe, NULL, 10), 1))
		return error_unsupported(err,
					 "%s has queues for %.20s peers; raise FI_UNIVERSE_SIZE",
					 provider, universe);
	if (spec->on_demand && !row->is_verbs)
		return error_unfit(err, "on-demand", "it is for verbs, not %s", provider);
	if (spec->wait == WAIT_BLOCK && row->spins_when_blocked)
		return error_unfit(err, "wait", "%s cannot sleep, it only spins", provider);
	if (spec->inject_limit != NOT_SET && spec->inject_limit > info->tx_attr->inject_size)
		return error_unfit(err, "inject-limit", "%s injects at most %s", provider,
				   size_text(info->tx_attr->inject_size).s);
	if (spec->inject_limit != NOT_SET && spec->inject_limit && entry_cannot_inject(spec, info))
		return error_unfit(err, "inject-limit", "%s cannot inject a write with CQ data",
				   provider);
	if (MAX(spec->batch, spec->signal_every) > 1 && spec->op == OP_WRITEDATA &&
	    entry_has_fault(info, FAULT_NO_WRITEMSG_DATA))
		return error_unfit(err, spec->batch > 1 ? "batch" : "signal-every",
				   "%s takes no flags on a write with CQ data", provider);
	if (info->ep_attr->type == FI_EP_DGRAM &&
	    (spec->footprint ||
	     (MAX(spec->batch, spec->signal_every) > 1 && !spec->posting_is_hint)))
		return error_unfit(err,
				   spec->footprint   ? "footprint"
				   : spec->batch > 1 ? "batch"
						     : "signal-every",
				   "it is not for dgram endpoints, where each message "
				   "needs a buffer of its own for its number");
	if (spec->signal_every > 1 && spec->op == OP_WRITE && !spec->posting_is_hint &&
	    !entry_orders_writes(info, 1))
		return error_unfit(err, "signal-every",
				   "%s does not order its writes, so "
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
		       "in place of its value; use --endpoint rdm, or a newer libfabric";
	return NULL;
}

/* We offer FI_MSG_PREFIX for datagrams alone, but the stock tool always does. */
const char *entry_stock_fault(const struct fi_info *info)
{
	const struct provider *row = entry_provider(info);

	if (row->sends_prefix_since && fi_version() >= row->sends_prefix_since &&
	    info->ep_attr->type == FI_EP_RDM && !strcmp(info->fabric_attr->name, row->fabric))
		return "on this fabric, this libfabric sends the stock tool's message prefix "
		       "(FI_MSG_PREFIX) as data; run fabperf at both ends, or leave out -f and -m";
	return NULL;
}
