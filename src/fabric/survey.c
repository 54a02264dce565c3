/* All that this host can measure, and why not the rest. */
#include "fabric/discover.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "fabric/entry.h"
#include "fabric/library.h"

json_t *device_to_json(const struct device *device)
{
	json_t *json = json_object();

	json_put_text(json, "name", device->name);
	if (device->port)
		json_put_count(json, "port", device->port);
	json_put_text(json, "interface", device->interface);
	json_put_text(json, "link_layer", device->link_layer);
	json_put_text(json, "state", device->state);
	if (device->bytes_per_s > 0)
		json_put_number(json, "link_bytes_per_s", device->bytes_per_s);
	if (device->data_bytes_per_s > 0)
		json_put_number(json, "data_bytes_per_s", device->data_bytes_per_s);
	if (device->mtu)
		json_put_count(json, "mtu", device->mtu);
	json_put_text(json, "driver", device->driver);
	json_put_text(json, "firmware", device->firmware);
	json_put_text(json, "guid", device->guid);
	json_put_text(json, "pcie", device->pcie);
	return json;
}

static void add_devices(json_t *json, const struct device *devices, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct address address = address_of_interface(devices[i].interface);
		json_t *device = device_to_json(&devices[i]);

		json_put_text(device, "address", address_text(&address).s);
		json_append_at(json, "devices", device);
	}
}

static void add_once(json_t *object, const char *key, const char *word)
{
	json_t *string = json_safe_string(word), *item;
	size_t i;

	json_array_foreach(json_object_get(object, key), i, item) {
		if (json_equal(item, string)) {
			json_decref(string);
			return;
		}
	}
	json_append_at(object, key, string);
}

static json_t *row_for(json_t *rows, const struct fi_info *info, enum endpoint endpoint)
{
	const char *provider = info->fabric_attr->prov_name;
	const char *fabric = entry_provider(info)->fabric ? info->fabric_attr->name : "";
	json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		if (!strcmp(json_text_at(row, "provider"), provider) &&
		    !strcmp(json_text_at(row, "fabric"), fabric) &&
		    !strcmp(json_text_at(row, "endpoint"), endpoint_names[endpoint]))
			return row;
	row = json_pack("{ss ss}", "provider", provider, "endpoint", endpoint_names[endpoint]);
	json_put_text(row, "fabric", fabric);
	if (info->ep_attr->max_msg_size <= MESSAGE_BYTES_MAX)
		json_put_count(row, "max_size", info->ep_attr->max_msg_size);
	json_put_count(row, "inject_size", info->tx_attr->inject_size);
	json_array_append_new(rows, row);
	return row;
}

static void add_providers(json_t *rows, const char *provider)
{
	static const enum endpoint order[] = { ENDPOINT_RDM, ENDPOINT_MSG, ENDPOINT_DGRAM };

	for (size_t i = 0; i < COUNT_OF(order); i++) {
		for (enum op op = OP_SEND; op_names[op]; op++) {
			struct fi_info *entries = discover_entries(provider, order[i], op);

			for (const struct fi_info *info = entries; info; info = info->next) {
				json_t *row = row_for(rows, info, order[i]);

				if (op != OP_WRITEDATA ||
				    !entry_has_fault(info, FAULT_NO_WRITEDATA))
					add_once(row, "ops", op_names[op]);
				add_once(row, "domains", info->domain_attr->name);
			}
			fi_freeinfo(entries);
		}
	}
}

static bool is_listed(const json_t *rows, const char *provider)
{
	const json_t *row;
	size_t i;

	/* verbs with datagrams alone lacks something that the user will want to know of. */
	json_array_foreach(rows, i, row)
		if (!strcasecmp(provider_core(json_text_at(row, "provider")).s, provider) &&
		    (!provider_of(provider)->needs_ip ||
		     !strcmp(json_text_at(row, "endpoint"), "msg")))
			return true;
	return false;
}

static void add_missing(json_t *json, const char *provider, const struct rdma_ports *ports)
{
	json_t *row = json_object();
	char why[512];

	explain_provider(provider, ports, why, sizeof(why));
	json_put_text(row, "provider", provider);
	json_put_text(row, "reason", why);
	json_append_at(json, "missing", row);
}

static void add_all_missing(json_t *json, const char *asked, const struct rdma_ports *ports)
{
	const json_t *rows = json_object_get(json, "providers");

	if (*asked && !json_array_size(rows))
		add_missing(json, asked, ports);
	for (const struct provider *known = provider_table; !*asked && known->name; known++)
		if (known->is_expected && !is_listed(rows, known->name))
			add_missing(json, known->name, ports);
}

json_t *survey(const char *provider)
{
	json_t *json = json_pack("{s[] s[] s[]}", "devices", "providers", "missing");
	uint64_t locked_limit = system_locked_memory_limit();
	struct device interfaces[DEVICES_MAX];
	struct rdma_ports ports;

	rdma_ports_read(&ports);
	json_put_text(json, "host", system_host_name().s);
	json_put_text(json, "libfabric", library_version().s);
	json_put_text(json, "library", library_path());
	if (locked_limit != UINT64_MAX)
		json_put_count(json, "locked_memory_bytes", locked_limit);
	add_devices(json, ports.each, ports.count);
	add_devices(json, interfaces, device_list_interfaces(interfaces, DEVICES_MAX));
	add_providers(json_object_get(json, "providers"), provider);
	add_all_missing(json, provider, &ports);
	return json;
}
