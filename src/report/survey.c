/* The table of the "info" command: devices, providers, and why the others are missing. */
#include "report/formats.h"

static const char *or_dash(const char *text)
{
	return *text ? text : "-";
}

static void write_devices(FILE *file, const struct survey *survey)
{
	static const char layout[] = "%-16s %-11s %-9s %12s %6s  %s\n";

	fprintf(file, layout, "device", "link", "state", "rate", "MTU", "address");
	list_for_each(device, survey->devices) {
		struct text name = text_format("%s", device->name);
		struct text address = text_format("%s", or_dash(device->address));

		if (device->port > 0)
			TEXT_APPEND(name.s, ":%.0f", device->port);
		if (device->port > 0 && *device->interface)
			TEXT_APPEND(address.s, " on %s", device->interface);
		if (*device->members)
			TEXT_APPEND(address.s, ", a bond of %s", device->members);
		if (device->internal)
			TEXT_APPEND(address.s, " (cannot reach another node)");
		fprintf(file, layout, name.s, or_dash(device->link_layer), or_dash(device->state),
			or_dash(unit_text(UNIT_BYTES_PER_S, device->link_bytes_per_s).s),
			or_dash(unit_text(UNIT_COUNT, device->mtu).s), address.s);
	}
}

static void write_gpus(FILE *file, const struct survey *survey)
{
	static const char layout[] = "%-16s %-8s %-13s %-15s %-19s %-12s %-12s %s\n";

	fprintf(file, layout, "device", "memory", "PCI address", "path", "GPU's link", "ACS",
		"IOMMU", "GPU");
	list_for_each(gpu, survey->gpus)
		fprintf(file, layout, or_dash(gpu->device),
			text_format("%s:%.0f", gpu->kind, gpu->number).s, or_dash(gpu->bus_id),
			or_dash(gpu->path), or_dash(gpu->pcie), or_dash(gpu->acs),
			or_dash(gpu->iommu), gpu->name);
}

static void join(const struct strings *words, char *text, size_t capacity)
{
	*text = '\0';
	list_for_each(word, *words)
		text_append(text, capacity, "%s%s", *text ? " " : "", *word);
}

static void write_providers(FILE *file, const struct survey *survey)
{
	static const char layout[] = "%-16s %-6s %12s  %-43s  %s\n";
	char ops[128], domains[512];

	fprintf(file, layout, "provider", "type", "largest", "operations", "domains");
	list_for_each(path, survey->providers) {
		join(&path->ops, ops, sizeof(ops));
		join(&path->domains, domains, sizeof(domains));
		fprintf(file, layout, provider_label(path->provider, path->fabric).s,
			endpoint_text(path->endpoint),
			path->max_size == NOT_SET ? "any" : size_text(path->max_size).s, ops,
			domains);
	}
}

void survey_write(FILE *file, const struct survey *survey)
{
	fprintf(file, "%s: libfabric %s (%s)\n", survey->host, survey->libfabric, survey->library);
	if (is_known(survey->locked_memory_bytes))
		fprintf(file,
			"locked memory is limited to %s, and RDMA may need more (ulimit -l)\n",
			memory_text(nearest_count(survey->locked_memory_bytes)).s);
	fputc('\n', file);
	write_devices(file, survey);
	if (survey->gpus.count) {
		fputc('\n', file);
		write_gpus(file, survey);
	}
	if (survey->providers.count) {
		fputc('\n', file);
		write_providers(file, survey);
	}
	if (survey->missing.count)
		fputc('\n', file);
	list_for_each(missing, survey->missing)
		fprintf(file, "%-6s not available: %s\n", missing->provider, missing->reason);
}
