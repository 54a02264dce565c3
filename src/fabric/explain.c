/* libfabric says only "No data available". This finds out why, one demand at a time. */
#include "fabric/discover.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/entry.h"
#include "fabric/gpu.h"
#include "fabric/library.h"
#include "host/shortage.h"

enum { LIST_MAX = 256 };

/* An emulation does not count unless it was named. */
static bool counts(const struct fi_info *info, const char *provider)
{
	return !entry_provider(info)->is_emulation || strstr(provider, "ofi_");
}

static bool has_entries(const char *provider, enum endpoint endpoint, enum op op)
{
	struct fi_info *entries = discover_entries(provider, endpoint, op);
	bool found = false;

	for (const struct fi_info *info = entries; info; info = info->next)
		found |= counts(info, provider);
	fi_freeinfo(entries);
	return found;
}

static void list_endpoints(const char *provider, enum op op, char list[LIST_MAX])
{
	*list = '\0';
	for (enum endpoint type = ENDPOINT_MSG; type <= ENDPOINT_DGRAM; type++)
		if (has_entries(provider, type, op))
			text_list_add(list, LIST_MAX, endpoint_names[type]);
}

static void list_providers(char list[LIST_MAX])
{
	*list = '\0';
	for (enum endpoint type = ENDPOINT_MSG; type <= ENDPOINT_DGRAM; type++) {
		struct fi_info *entries = discover_entries("", type, OP_SEND);

		for (const struct fi_info *info = entries; info; info = info->next)
			text_list_add(list, LIST_MAX,
				      provider_core(info->fabric_attr->prov_name).s);
		fi_freeinfo(entries);
	}
}

static bool is_built_in(const char *provider)
{
	struct fi_info *entries = NULL;
	bool found = false;

	if (fi_getinfo(library_api(false), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &entries))
		return false;
	for (const struct fi_info *info = entries; info; info = info->next)
		found |= !strcasecmp(info->fabric_attr->prov_name, provider);
	fi_freeinfo(entries);
	return found;
}

/* What stops this device from carrying traffic. Adds nothing, and is false, if it looks ready. */
static bool describe_trouble(const struct device *device, char *why, size_t capacity)
{
	struct text name = device->port ? text_format("%s port %u", device->name, device->port)
					: text_format("%s", device->name);
	bool needs_address = !device->port || device_is_roce(device);

	if (!device->active && !strcmp(device->state, "init"))
		text_append(why, capacity, "%s is not active: start a subnet manager", name.s);
	else if (!device->active)
		text_append(why, capacity,
			    "%s is %s: check the cable, the switch port and that %s is up", name.s,
			    device->state, *device->interface ? device->interface : "the link");
	else if (needs_address && !address_of_interface(device->interface).family)
		text_append(why, capacity,
			    "%s has no IP address, which connections need: give %s one", name.s,
			    *device->interface ? device->interface : "its interface");
	else
		return false;
	return true;
}

/* What is wrong with each port that the provider drives. False if there is none, or one is ready.
 */
static bool explain_ports(const char *provider, const struct devices *ports, char *why,
			  size_t capacity)
{
	*why = '\0';
	for (size_t i = 0; i < ports->count; i++) {
		if (!provider_drives(provider, &ports->each[i]))
			continue;
		text_append(why, capacity, "%s", *why ? "; " : "");
		if (!describe_trouble(&ports->each[i], why, capacity)) {
			*why = '\0';
			break;
		}
	}
	return *why;
}

static void explain_verbs(const char *provider, const struct devices *ports, char *why,
			  size_t capacity)
{
	bool drives_any = false;

	for (size_t i = 0; i < ports->count; i++)
		drives_any |= provider_drives(provider, &ports->each[i]);
	if (drives_any)
		text_copy(why, capacity,
			  "an RDMA port is ready, but libfabric cannot use it; check the device's "
			  "user-space driver (ibv_devinfo), access to /dev/infiniband, the "
			  "locked-memory limit (ulimit -l), and that libfabric has verbs built in");
	else if (ports->count)
		text_append(why, capacity, "this host's adapters are for the %s provider",
			    provider_for_port(ports->each)->name);
	else
		text_copy(why, capacity,
			  "this host has no RDMA device; check that the adapter's driver is loaded "
			  "(rdma link)");
}

/* "info" lists efa's fabrics as it does providers, so one is easily given to -p. */
static bool describe_as_fabric(const char *name, char *why, size_t capacity)
{
	struct fi_info *entries = discover_entries("", ENDPOINT_RDM, OP_SEND);
	struct text flag = wording_flag("fabric");

	for (const struct fi_info *info = entries; info && *flag.s && !*why; info = info->next)
		if (entry_provider(info)->fabric && !strcmp(info->fabric_attr->name, name))
			text_append(why, capacity, "it is a fabric: use -p %s %s %s",
				    info->fabric_attr->prov_name, flag.s, name);
	fi_freeinfo(entries);
	return *why;
}

void explain_provider(const char *provider, const struct devices *ports, char *why, size_t capacity)
{
	const struct provider *row = provider_of(provider);
	struct text core = provider_core(provider);
	const char *filter = getenv("FI_PROVIDER");

	*why = '\0';
	if (filter && *filter && (*filter == '^') == !!strstr(filter, core.s))
		text_append(why, capacity, "FI_PROVIDER=%s hides it", filter);
	else if ((row->is_verbs || row->driver) && explain_ports(provider, ports, why, capacity))
		return;
	else if (row->is_verbs)
		explain_verbs(provider, ports, why, capacity);
	else if (row->medium == MEDIUM_MEMORY && *shortage_of_shm_to_start().s)
		text_copy(why, capacity, shortage_of_shm_to_start().s);
	else if (is_built_in(core.s))
		text_append(why, capacity, "it found no device that it can use");
	else if (row->name || !describe_as_fabric(provider, why, capacity))
		/* Some providers register only when they find a device. */
		text_append(why, capacity,
			    "libfabric %s here has no provider of that name, or no device for it",
			    library_version().s);
}

static bool describe_named_trouble(const char *item, const struct devices *devices, char *why,
				   size_t capacity)
{
	const struct address none = { 0 };

	list_for_each(device, *devices)
		if (match_rails(item, "", device, &none) && describe_trouble(device, why, capacity))
			return true;
	return false;
}

/* The devices of a provider's entries. Each set has a bit for each item of --domain. */
struct listed {
	char names[LIST_MAX];
	uint32_t usable, lacking_ipoib;
};

static struct listed list_devices(const struct spec *spec, enum endpoint endpoint,
				  const struct devices *ports)
{
	struct fi_info *entries = discover_entries(spec->provider, endpoint, spec->op);
	struct listed listed = { 0 };

	for (const struct fi_info *info = entries; info; info = info->next) {
		struct address address;
		struct device device = match_device(info, ports, &address);
		const char *domain = info->domain_attr->name;
		uint32_t rails = match_rails(spec->domain, domain, &device, &address);

		if (device.active && match_lacks_ipoib(info, &device))
			listed.lacking_ipoib |= rails;
		if (!counts(info, spec->provider) || !match_is_usable(spec, info, &device))
			continue;
		listed.usable |= rails;
		text_list_add(listed.names, LIST_MAX, *device.name ? device.name : domain);
	}
	fi_freeinfo(entries);
	return listed;
}

static int explain_name(const char *name, const char *provider, const char *usable,
			const struct devices *ports, struct error *err)
{
	struct devices interfaces = devices_read_interfaces();
	char why[LIST_MAX] = "";
	bool has_trouble = describe_named_trouble(name, ports, why, sizeof(why)) ||
			   describe_named_trouble(name, &interfaces, why, sizeof(why));

	free(interfaces.each);
	if (has_trouble)
		return error_unsupported(err, "%s", why);
	return error_unsupported(err, "%s has no usable device '%s'; it has %s", provider, name,
				 *usable ? usable : "none");
}

static int explain_device(const struct spec *spec, enum endpoint endpoint, const char *provider,
			  const struct devices *ports, struct error *err)
{
	struct listed listed = list_devices(spec, endpoint, ports);
	const char *cursor = spec->domain;
	struct text item;

	for (uint32_t rail = 1; text_list_next(&cursor, &item); rail <<= 1) {
		if (listed.usable & rail)
			continue;
		if (!(listed.lacking_ipoib & rail))
			return explain_name(item.s, provider, listed.names, ports, err);
		return error_unsupported(
			err,
			"%s has no IP address, which rdm endpoints need before libfabric 2.3, and "
			"this is %s; set up IPoIB, use a newer libfabric, or choose a test that "
			"msg endpoints can run",
			*item.s ? item.s : "InfiniBand", library_version().s);
	}
	return 0;
}

static int explain_endpoint(const struct spec *spec, enum endpoint endpoint, const char *provider,
			    const struct devices *ports, struct error *err)
{
	char list[LIST_MAX], why[2 * LIST_MAX] = "";

	if (has_entries(spec->provider, endpoint, spec->op))
		return 0;
	if (has_entries(spec->provider, endpoint, OP_SEND)) {
		list_endpoints(spec->provider, spec->op, list);
		return error_unsupported(
			err, "%s cannot do %s on %s endpoints%s", provider, op_names[spec->op],
			endpoint_names[endpoint],
			*list ? text_format("; it can with %s %s", wording_flag("endpoint").s, list)
					.s
			      : "");
	}
	list_endpoints(spec->provider, OP_SEND, list);
	if (*list && provider_of(provider)->needs_ip &&
	    explain_ports(provider, ports, why, sizeof(why)))
		return error_unsupported(err, "%s", why);
	if (*list)
		return error_about(err, STATUS_UNSUPPORTED, ERROR_ENDPOINT_TYPE, "",
				   "%s has no %s endpoint; it has %s", provider,
				   endpoint_names[endpoint], list);
	if (!*spec->provider)
		return error_unsupported(err, "libfabric lists no provider; check FI_PROVIDER, and "
					      "that a network interface is up");
	explain_provider(provider, ports, why, sizeof(why));
	list_providers(list);
	return error_unsupported(err, "provider %s is not available: %s (available: %s)", provider,
				 why, *list ? list : "none");
}

/* Lists the fabrics that can do the operation, and gives whether the spec's is among them. */
static bool list_fabrics(const struct spec *spec, enum endpoint endpoint, enum op op,
			 char list[LIST_MAX])
{
	struct fi_info *entries = discover_entries(spec->provider, endpoint, op);
	bool found = false;

	*list = '\0';
	for (const struct fi_info *info = entries; info; info = info->next) {
		found |= !strcmp(info->fabric_attr->name, spec->fabric);
		text_list_add(list, LIST_MAX, info->fabric_attr->name);
	}
	fi_freeinfo(entries);
	return found;
}

static int explain_fabric(const struct spec *spec, enum endpoint endpoint, const char *provider,
			  struct error *err)
{
	char able[LIST_MAX], all[LIST_MAX];

	if (!*spec->fabric || list_fabrics(spec, endpoint, spec->op, able))
		return 0;
	if (list_fabrics(spec, endpoint, OP_SEND, all))
		return error_unsupported(err,
					 "libfabric's %s fabric cannot do %s on this host; %s can",
					 spec->fabric, op_names[spec->op], able);
	return error_unsupported(err, "%s has no fabric '%s' for %s endpoints; it has %s", provider,
				 spec->fabric, endpoint_names[endpoint], all);
}

static int explain_unit(const struct spec *spec, enum endpoint endpoint, struct error *err)
{
	const char *variable = provider_of(spec->provider)->unit_variable;

	if (!variable || *spec->domain)
		return 0;
	struct fi_info *entries = discover_entries(spec->provider, endpoint, spec->op);
	bool is_found = !entries;

	for (const struct fi_info *info = entries; info; info = info->next)
		is_found |= !entry_is_deselected(info);
	fi_freeinfo(entries);
	return is_found ? 0
			: error_unsupported(err,
					    "%s=%s names no adapter that %s has; see fabperf info",
					    variable, getenv(variable), spec->provider);
}

/* GPU memory is the cause if the same spec has entries for host memory. */
static int explain_gpu(const struct spec *spec, enum endpoint endpoint, const struct devices *ports,
		       struct error *err)
{
	struct spec in_host = *spec;
	struct text provider = text_format("%s", spec->provider); /* or else the device's own */
	char devices[LIST_MAX] = "";

	in_host.memory.kind = MEMORY_HOST;

	struct fi_info *entries = discover_for_spec(&in_host, endpoint);

	if (!entries)
		return 0;
	for (const struct fi_info *info = entries; info; info = info->next) {
		struct address address;
		struct device device = match_device(info, ports, &address);

		if (!device.port ||
		    !match_rails(spec->domain, info->domain_attr->name, &device, &address))
			continue;
		text_list_add(devices, sizeof(devices), device.name);
		if (!*provider.s && entry_provider(info) == provider_for_port(&device))
			provider = provider_core(info->fabric_attr->prov_name);
	}
	fi_freeinfo(entries);
	return gpu_explain_no_offer(spec->memory.kind, provider.s, endpoint_names[endpoint],
				    devices, err);
}

static int explain_demand(const struct spec *spec, const char *provider, const char *endpoint,
			  struct error *err)
{
	const struct {
		bool is_made;
		const char *option, *what;
	} demands[] = {
		{ *spec->multicast, "multicast", "multicast over IPv4" },
		{ spec_has_many_peers(spec), "", "flows to many peers (FI_DIRECTED_RECV)" },
		{ spec->xrc, "", "XRC" },
		{ spec->shared_receive, "shared-receive", "shared receive contexts" },
		{ spec->traffic_class != NOT_SET, "traffic-class", "traffic classes" },
		{ true, "", "writes with remote CQ data" },
	}, *demand = demands;

	while (!demand->is_made)
		demand++;
	return error_unfit(err, demand->option, "%s cannot do %s on %s endpoints", provider,
			   demand->what, endpoint);
}

void explain_no_offer(const struct spec *spec, const struct devices *ports, struct error *err)
{
	const char *provider = *spec->provider ? spec->provider : "libfabric";
	enum endpoint usual = *spec->multicast ? ENDPOINT_DGRAM : ENDPOINT_RDM;
	enum endpoint endpoint = spec->endpoint == ENDPOINT_ANY ? usual : spec->endpoint;

	if (explain_endpoint(spec, endpoint, provider, ports, err) ||
	    explain_fabric(spec, endpoint, provider, err) ||
	    explain_device(spec, endpoint, provider, ports, err) ||
	    explain_unit(spec, endpoint, err))
		return;
	if (*spec->source)
		error_describe(err, STATUS_UNSUPPORTED,
			       "%s has no device%s%s with the address %s; see fabperf info",
			       provider, *spec->domain ? " " : "", spec->domain, spec->source);
	else if (*spec->fabric && *spec->domain)
		error_describe(err, STATUS_UNSUPPORTED, "%s is not on the fabric %s", spec->domain,
			       spec->fabric);
	else if (!spec_is_on_gpu(spec) || !explain_gpu(spec, endpoint, ports, err))
		explain_demand(spec, provider, endpoint_names[endpoint], err);
}
