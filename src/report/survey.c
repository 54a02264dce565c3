/* The table of the "info" command: devices, providers, and why the others are missing. */
#include "report/formats.h"

#include <inttypes.h>
#include <string.h>

#include "model/json.h"
#include "model/provider.h"

static const char *or_dash(const char *text)
{
	return *text ? text : "-";
}

static void write_devices(FILE *file, const json_t *devices)
{
	static const char layout[] = "%-16s %-11s %-9s %12s %6s  %s\n";
	const json_t *device;
	size_t i;

	fprintf(file, layout, "device", "link", "state", "rate", "MTU", "address");
	json_array_foreach(devices, i, device) {
		uint64_t port = json_count_at(device, "port"), mtu = json_count_at(device, "mtu");
		double rate = json_number_at(device, "link_bytes_per_s");
		struct text name = text_format("%s", json_text_at(device, "name"));
		struct text address = text_format("%s", or_dash(json_text_at(device, "address")));

		if (port)
			TEXT_APPEND(name.s, ":%" PRIu64, port);
		if (port && json_at(device, "interface"))
			TEXT_APPEND(address.s, " on %s", json_text_at(device, "interface"));
		fprintf(file, layout, name.s, or_dash(json_text_at(device, "link_layer")),
			or_dash(json_text_at(device, "state")),
			rate > 0 ? bit_rate_text(rate).s : "-",
			mtu ? text_format("%" PRIu64, mtu).s : "-", address.s);
	}
}

static void join(const json_t *words, char *text, size_t capacity)
{
	const json_t *word;
	size_t i;

	*text = '\0';
	json_array_foreach(words, i, word)
		if (json_is_string(word))
			text_append(text, capacity, "%s%s", i ? " " : "", json_string_value(word));
}

static void write_providers(FILE *file, const json_t *providers)
{
	static const char layout[] = "%-16s %-6s %8s  %-43s  %s\n";
	char ops[128], domains[512];
	const json_t *row;
	size_t i;

	fprintf(file, layout, "provider", "type", "largest", "operations", "domains");
	json_array_foreach(providers, i, row) {
		join(json_at(row, "ops"), ops, sizeof(ops));
		join(json_at(row, "domains"), domains, sizeof(domains));
		fprintf(file, layout,
			provider_label(json_text_at(row, "provider"), json_text_at(row, "fabric"))
				.s,
			json_text_at(row, "endpoint"),
			json_at(row, "max_size") ? size_text(json_count_at(row, "max_size")).s
						 : "any",
			ops, domains);
	}
}

void survey_write(FILE *file, const json_t *survey)
{
	const json_t *row;
	size_t i;

	fprintf(file, "%s: libfabric %s (%s)\n", json_text_at(survey, "host"),
		json_text_at(survey, "libfabric"), json_text_at(survey, "library"));
	if (json_at(survey, "locked_memory_bytes"))
		fprintf(file,
			"locked memory is limited to %s, and RDMA may need more (ulimit -l)\n",
			memory_text(json_count_at(survey, "locked_memory_bytes")).s);
	fputc('\n', file);
	write_devices(file, json_at(survey, "devices"));
	if (json_array_size(json_at(survey, "providers"))) {
		fputc('\n', file);
		write_providers(file, json_at(survey, "providers"));
	}
	json_array_foreach(json_at(survey, "missing"), i, row)
		fprintf(file, "%s%-6s not available: %s\n", i ? "" : "\n",
			json_text_at(row, "provider"), json_text_at(row, "reason"));
}
