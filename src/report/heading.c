/* The few lines above a table: the test, the path, and each end. */
#include "report/table.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "model/result.h"

static void add_fact(struct text *facts, const char *fact)
{
	if (*fact)
		TEXT_APPEND(facts->s, "%s%s", *facts->s ? ", " : "", fact);
}

static struct text facts_of(const json_t *device)
{
	double rate = json_number_at(device, "link_bytes_per_s");
	uint64_t port = json_count_at(device, "port"), mtu = json_count_at(device, "mtu");
	struct text facts = { "" };

	if (port) {
		add_fact(&facts, text_format("port %" PRIu64, port).s);
		add_fact(&facts, json_text_at(device, "link_layer"));
	}
	add_fact(&facts, json_text_at(device, "address"));
	if (rate > 0)
		add_fact(&facts, bit_rate_text(rate).s);
	if (mtu)
		add_fact(&facts, text_format("MTU %" PRIu64, mtu).s);
	return facts;
}

/* Neighbours that are alike share their facts: "a + b (each port 1, EFA)". */
static void add_device(const json_t *devices, size_t index, char *text, size_t capacity)
{
	const json_t *device = json_array_get(devices, index);
	struct text facts = facts_of(device);
	bool is_shared = index && !strcmp(facts.s, facts_of(json_array_get(devices, index - 1)).s);

	text_append(text, capacity, "%s%s", index ? " + " : ", ", json_text_at(device, "domain"));
	if (*facts.s && strcmp(facts.s, facts_of(json_array_get(devices, index + 1)).s) != 0)
		text_append(text, capacity, " (%s%s)", is_shared ? "each " : "", facts.s);
}

static void add_end(const json_t *result, const char *name, char *text, size_t capacity)
{
	const json_t *end = json_at(result, name), *cpus = json_at(end, "cpus"), *item;
	size_t i;

	if (!end)
		return;
	text_append(text, capacity, "%s  %s", name, json_text_at(end, "host"));
	json_array_foreach(json_at(end, "devices"), i, item)
		if (json_at(item, "name")) /* shared memory has no device */
			add_device(json_at(end, "devices"), i, text, capacity);
	text_append(text, capacity, ", CPU%s ", plural(json_array_size(cpus)));
	json_array_foreach(cpus, i, item)
		text_append(text, capacity, "%s%lld", i ? "," : "", json_integer_value(item));
	if (json_at(end, "gpu"))
		text_append(text, capacity, ", memory of %s", json_text_at(end, "gpu"));
	else
		text_append(text, capacity, ", %s pages",
			    size_text(json_count_at(end, "page_bytes")).s);
	text_append(text, capacity, ", libfabric %s\n", json_text_at(end, "libfabric"));
}

static const char *meaning(const json_t *result)
{
	const char *direction = json_text_at(result, "direction");

	if (result_times_completion(result))
		return json_at(result, "settings.write_method")
			       ? "the whole operation, until its delivery is confirmed"
			       : "the whole operation";
	if (!strcmp(json_text_at(result, "test"), "lat"))
		return "half a round trip";
	if (!strcmp(direction, "both"))
		return "both directions at once";
	return strcmp(direction, "reverse") ? "client to server" : "server to client";
}

static void add_traits(const json_t *result, char *text, size_t capacity)
{
	const json_t *settings = json_at(result, "settings");
	uint64_t lanes = json_count_at(result, "lanes"),
		 threads = json_count_at(settings, "threads");

	if (lanes > 1)
		text_append(text, capacity, ", %" PRIu64 " lanes on %" PRIu64 " thread%s", lanes,
			    threads, plural(threads));
	if (json_flag_at(settings, "poll_memory"))
		text_append(text, capacity, ", polling the last byte");
	if (json_at(result, "client.copied_bytes"))
		text_append(text, capacity, ", copied by rxm up to %s",
			    size_text(json_count_at(result, "client.copied_bytes")).s);
	if (!strcmp(json_text_at(settings, "wait"), "block"))
		text_append(text, capacity, ", blocking");
	if (json_at(settings, "paced_messages_per_s"))
		text_append(text, capacity, ", paced");
	if (json_flag_at(settings, "verify"))
		text_append(text, capacity, ", verified (checking takes time)");
	if (json_at(result, "repeats"))
		text_append(text, capacity, ", median of %" PRIu64 " runs",
			    json_count_at(result, "repeats.count"));
	if (json_flag_at(result, "same_host"))
		text_append(text, capacity, ", on one host");
}

void heading_format(const json_t *result, char *text, size_t capacity)
{
	const char *test = strcmp(json_text_at(result, "test"), "lat") ? "Bandwidth" : "Latency";

	*text = '\0';
	if (json_at(result, "source"))
		text_append(text, capacity, "%s: ", json_text_at(result, "source"));
	if (json_at(result, "section"))
		text_append(text, capacity, "[%s] ", json_text_at(result, "section"));
	if (!json_at(result, "endpoint") || !json_at(result, "provider")) { /* none was agreed on */
		text_append(text, capacity, "%s of %s\n", test, json_text_at(result, "op"));
		return;
	}
	text_append(text, capacity, "%s of %s over %s: %s", test, json_text_at(result, "op"),
		    result_path_name(result).s, meaning(result));
	add_traits(result, text, capacity);
	text_append(text, capacity, "\n");
	add_end(result, "client", text, capacity);
	add_end(result, "server", text, capacity);
}
