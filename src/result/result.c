#include "result/result.h"

#include <string.h>

#include "spec/plan.h"

void result_init(struct result *result, const struct spec *spec, const char *provider,
		 enum endpoint endpoint, uint64_t size)
{
	record_init(&result_record, result);
	result->test = spec->test;
	string_set(&result->provider, provider);
	result->endpoint = endpoint;
	result->op = spec->op;
	result->size = size;
	result->direction = (enum direction)text_index(direction_names, spec_direction(spec));
	result->lanes = (double)spec_total_lanes(spec);
}

void result_clear(struct result *result)
{
	record_clear(&result_record, result);
}

struct result *results_add(struct results *results, const struct result *result)
{
	return record_copy(&result_record, LIST_ADD(*results), result);
}

void results_free(struct results *results)
{
	records_free(&result_record, results);
}

void result_fail(struct result *result, const struct error *err)
{
	if (err->status >= STATUS_SIGNAL)
		result->status = RESULT_INTERRUPTED;
	else if (err->status == STATUS_UNSUPPORTED)
		result->status = RESULT_UNSUPPORTED;
	else if (err->status == STATUS_CORRUPT || err->status == STATUS_MISSED)
		result->status = RESULT_FAILED;
	else
		result->status = RESULT_ERROR;
	string_set(&result->reason, err->text);
	if (err->status == STATUS_CORRUPT)
		result->corrupt = 1; /* a run ends at the first */
}

bool result_is_whole(const struct result *result)
{
	return result->whole || result->status == RESULT_OK;
}

bool result_is_excused(const struct result *result)
{
	return result->optional && !result_is_whole(result) && !(result->corrupt > 0);
}

int result_exit_status(const struct result *result)
{
	if (result->status == RESULT_OK)
		return STATUS_OK;
	if (result->corrupt > 0)
		return STATUS_CORRUPT;
	return result->status != RESULT_FAILED || result_count_checks(result, CHECK_UNMEASURED)
		       ? STATUS_ERROR
		       : STATUS_MISSED;
}

size_t result_count_checks(const struct result *result, enum check_verdict verdict)
{
	size_t count = 0;

	list_for_each(check, result->checks)
		count += check->verdict == verdict;
	return count;
}

struct text path_name(const char *provider, const char *fabric, enum endpoint endpoint)
{
	return text_format("%s %s", provider_label(provider, fabric).s, endpoint_text(endpoint));
}

bool result_times_completion(const struct result *result)
{
	return result->test == TEST_LAT &&
	       (op_fetches(result->op) ||
		!strcmp(result->settings.write_method, write_method_names[WRITE_DELIVERY]));
}

struct text settings_class_text(const struct settings *settings)
{
	double dscp = settings->traffic_class;

	if (is_known(dscp) && *settings->traffic_class_variable)
		return text_format("DSCP %.0f (from %s)", dscp, settings->traffic_class_variable);
	return dscp > 0 ? text_format("DSCP %.0f", dscp) : (struct text){ "" };
}

void port_describe(struct port *port, const struct device *device)
{
	string_set(&port->name, device->name);
	string_set(&port->interface, device->interface);
	string_set(&port->link_layer, device->link_layer);
	string_set(&port->state, device->state);
	string_set(&port->driver, device->driver);
	string_set(&port->firmware, device->firmware);
	string_set(&port->guid, device->guid);
	string_set(&port->pcie, device->pcie);
	string_set(&port->pcie_switch, device->pcie_switch);
	port->numa_node = if_positive(device->numa_node) - 1;
	port->port = if_positive(device->port);
	port->link_bytes_per_s = if_positive(device->bytes_per_s);
	port->data_bytes_per_s = if_positive(device->data_bytes_per_s);
	port->mtu = if_positive(device->mtu);
	port->internal = device->is_internal;
	if (device->links.count > 1) {
		string_set(&port->members, device->links.names);
		string_set(&port->down_members, device->links.down);
		port->connection_bytes_per_s = if_positive(device->links.connection_bytes_per_s);
	}
}

void port_list_flaws(const struct port *port, struct strings *flaws)
{
	if (*port->down_members)
		strings_add(flaws,
			    "is on a bond with a member down (%s); check that cable, and LACP at "
			    "its switch",
			    port->down_members);
	if (*port->near_cpus)
		strings_add(flaws,
			    "was polled from a far CPU, which can lower its figures; the near "
			    "ones are %s, so check --cpu, --threads, and that the launcher "
			    "grants the whole node",
			    port->near_cpus);
}

struct text gpu_title(const struct gpu_facts *gpu)
{
	return text_format("GPU %.0f (%s%s%s)", gpu->number, gpu->bus_id, *gpu->path ? ", " : "",
			   gpu->path);
}

struct port setup_device(const struct setup *setup, size_t index)
{
	struct port unknown;

	if (index < setup->devices.count)
		return setup->devices.each[index];
	record_init(&port_record, &unknown);
	return unknown;
}

const char *variables_get(const struct variables *variables, const char *name)
{
	list_for_each(variable, *variables)
		if (!strcmp(variable->name, name))
			return variable->value;
	return "";
}

void variables_set(struct variables *variables, const char *name, const char *value)
{
	list_for_each(old, *variables) {
		if (strcmp(old->name, name) != 0)
			continue;
		record_clear(&variable_record, old);
		*old = variables->each[--variables->count];
		break;
	}
	if (value && *value)
		*LIST_ADD(*variables) = (struct variable){ string_new(name), string_new(value) };
}

void variables_free(struct variables *variables)
{
	records_free(&variable_record, variables);
}

const char *endpoint_text(enum endpoint endpoint)
{
	return endpoint == ENDPOINT_ANY ? "" : endpoint_names[endpoint];
}

const char *direction_text(enum direction direction)
{
	return direction == DIRECTION_UNKNOWN ? "" : direction_names[direction];
}
