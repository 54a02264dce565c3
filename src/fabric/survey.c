/* All that this host can measure, and why not the rest. */
#include "fabric/discover.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "fabric/entry.h"
#include "fabric/gpu.h"
#include "fabric/library.h"

static void add_devices(struct survey *survey, const struct devices *devices)
{
	list_for_each(device, *devices) {
		struct address address = address_of_interface(device->interface);
		struct port *port = RECORD_ADD(survey->devices, port);

		port_describe(port, device);
		string_set(&port->address, address_text(&address).s);
	}
}

static struct surveyed_path *path_for(struct survey *survey, const struct fi_info *info,
				      enum endpoint endpoint)
{
	const char *provider = info->fabric_attr->prov_name;
	const char *fabric = entry_provider(info)->fabric ? info->fabric_attr->name : "";
	struct surveyed_path *path = survey_find(survey, provider, fabric, endpoint);

	if (path)
		return path;
	path = RECORD_ADD(survey->providers, surveyed_path);
	string_set(&path->provider, provider);
	string_set(&path->fabric, fabric);
	path->endpoint = endpoint;
	if (info->ep_attr->max_msg_size <= MESSAGE_BYTES_MAX)
		path->max_size = info->ep_attr->max_msg_size;
	path->inject_size = (double)info->tx_attr->inject_size;
	return path;
}

static void add_providers(struct survey *survey, const char *provider)
{
	static const enum endpoint order[] = { ENDPOINT_RDM, ENDPOINT_MSG, ENDPOINT_DGRAM };

	for (size_t i = 0; i < COUNT_OF(order); i++) {
		for (enum op op = OP_SEND; op_names[op]; op++) {
			struct fi_info *entries = discover_entries(provider, order[i], op);

			for (const struct fi_info *info = entries; info; info = info->next) {
				struct surveyed_path *path = path_for(survey, info, order[i]);

				if (op != OP_WRITEDATA ||
				    !entry_has_fault(info, FAULT_NO_WRITEDATA))
					strings_add_once(&path->ops, op_names[op]);
				strings_add_once(&path->domains, info->domain_attr->name);
			}
			fi_freeinfo(entries);
		}
	}
}

/* verbs with datagrams alone lacks something that the user will want to know of. */
static bool is_listed(const struct survey *survey, const char *provider)
{
	list_for_each(path, survey->providers)
		if (!strcasecmp(provider_core(path->provider).s, provider) &&
		    (!provider_of(provider)->needs_ip || path->endpoint == ENDPOINT_MSG))
			return true;
	return false;
}

static void add_missing(struct survey *survey, const char *provider, const struct devices *ports)
{
	char why[512];

	explain_provider(provider, ports, why, sizeof(why));
	*LIST_ADD(survey->missing) =
		(struct missing_provider){ string_new(provider), string_new(why) };
}

void survey_take(struct survey *survey, const char *provider, unsigned gpu_kinds)
{
	uint64_t locked_limit = system_locked_memory_limit();
	struct devices ports = devices_read_ports(), interfaces = devices_read_interfaces();

	record_init(&survey_record, survey);
	string_set(&survey->host, system_host_name().s);
	string_set(&survey->libfabric, library_version().s);
	string_set(&survey->library, library_path());
	if (locked_limit != UINT64_MAX)
		survey->locked_memory_bytes = (double)locked_limit;
	add_devices(survey, &ports);
	add_devices(survey, &interfaces);
	gpu_survey(survey, gpu_kinds, &ports);
	add_providers(survey, provider);
	if (*provider && !survey->providers.count)
		add_missing(survey, provider, &ports);
	for (const struct provider *known = provider_table; !*provider && known->name; known++)
		if (known->is_expected && !is_listed(survey, known->name))
			add_missing(survey, known->name, &ports);
	free(ports.each);
	free(interfaces.each);
}
