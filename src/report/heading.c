/* The few lines above a table: the test, the path, and each end. */
#include "report/table.h"

#include <inttypes.h>
#include <string.h>

#include "result/summary.h"

static void add_fact(struct text *facts, const char *fact)
{
	if (*fact)
		TEXT_APPEND(facts->s, "%s%s", *facts->s ? ", " : "", fact);
}

static struct text facts_of(const struct setup *end, size_t index)
{
	struct port device = setup_device(end, index);
	struct text facts = { "" };

	if (device.port > 0) {
		add_fact(&facts, text_format("port %.0f", device.port).s);
		add_fact(&facts, device.link_layer);
	}
	add_fact(&facts, device.address);
	if (*device.members)
		add_fact(&facts, text_format("bond of %s", device.members).s);
	if (device.link_bytes_per_s > 0)
		add_fact(&facts, bit_rate_text(device.link_bytes_per_s).s);
	if (device.mtu > 0)
		add_fact(&facts, text_format("MTU %.0f", device.mtu).s);
	return facts;
}

/* Neighbours that are alike share their facts: "a + b (each port 1, EFA)". */
static void add_device(const struct setup *end, size_t index, char *text, size_t capacity)
{
	struct text facts = facts_of(end, index);
	bool is_shared = index && !strcmp(facts.s, facts_of(end, index - 1).s);

	text_append(text, capacity, "%s%s", index ? " + " : ", ", end->devices.each[index].domain);
	if (*facts.s && strcmp(facts.s, facts_of(end, index + 1).s) != 0)
		text_append(text, capacity, " (%s%s)", is_shared ? "each " : "", facts.s);
}

static void add_gpus(const struct setup *end, char *text, size_t capacity)
{
	text_append(text, capacity, ", memory of %s", end->gpu);
	list_for_each(device, end->devices)
		if (*device->gpu.kind)
			text_append(text, capacity, "%s%s",
				    device == end->devices.each ? ": " : " + ",
				    gpu_title(&device->gpu).s);
}

static void add_end(const struct setup *end, const char *name, char *text, size_t capacity)
{
	if (!*end->host)
		return;
	text_append(text, capacity, "%s  %s", name, end->host);
	for (size_t i = 0; i < end->devices.count; i++)
		if (*end->devices.each[i].name) /* shared memory has no device */
			add_device(end, i, text, capacity);
	text_append(text, capacity, ", CPU%s ", plural(end->cpus.count));
	list_for_each(cpu, end->cpus)
		text_append(text, capacity, "%s%" PRIu64, cpu == end->cpus.each ? "" : ",", *cpu);
	if (*end->gpu)
		add_gpus(end, text, capacity);
	else if (is_known(end->page_bytes))
		text_append(text, capacity, ", %s pages",
			    size_text(nearest_count(end->page_bytes)).s);
	text_append(text, capacity, ", libfabric %s\n", end->libfabric);
}

static const char *meaning(const struct result *result)
{
	if (result_times_completion(result))
		return op_fetches(result->op)
			       ? "the whole operation"
			       : "the whole operation, until its delivery is confirmed";
	if (result->test == TEST_LAT)
		return "half a round trip";
	if (result->direction == DIRECTION_BOTH)
		return "both directions at once";
	return result->direction == DIRECTION_REVERSE ? "server to client" : "client to server";
}

static void add_traits(const struct result *result, char *text, size_t capacity)
{
	const struct settings *settings = &result->settings;
	uint64_t threads = nearest_count(settings->threads);

	if (result->lanes > 1)
		text_append(text, capacity, ", %.0f lanes", result->lanes);
	if (result->lanes > 1 && threads)
		text_append(text, capacity, " on %" PRIu64 " thread%s", threads, plural(threads));
	if (settings->poll_memory)
		text_append(text, capacity, ", polling the last byte");
	if (is_known(result->ends[CLIENT].copied_bytes))
		text_append(text, capacity, ", copied by rxm up to %s",
			    size_text(nearest_count(result->ends[CLIENT].copied_bytes)).s);
	if (settings->relaxed_ordering == YES)
		text_append(text, capacity, ", relaxed ordering");
	if (*settings_class_text(settings).s)
		text_append(text, capacity, ", %s", settings_class_text(settings).s);
	if (!strcmp(settings->wait, wait_names[WAIT_BLOCK]))
		text_append(text, capacity, ", blocking");
	if (is_known(settings->paced_messages_per_s))
		text_append(text, capacity, ", paced");
	if (settings->verify == YES)
		text_append(text, capacity, ", verified (checking takes time)");
	if (result_has_repeats(result))
		text_append(text, capacity, ", median of %.0f run%s", result->repeats.count,
			    plural(nearest_count(result->repeats.count)));
	if (result->same_host == YES)
		text_append(text, capacity, ", on one host");
}

void heading_format(const struct result *result, char *text, size_t capacity)
{
	*text = '\0';
	if (*result->source)
		text_append(text, capacity, "%s: ", result->source);
	if (*result->section)
		text_append(text, capacity, "[%s] ", result->section);
	text_append(text, capacity, "%s of %s", test_title(result->test), op_names[result->op]);
	if (result->endpoint == ENDPOINT_ANY || !*result->provider) { /* none was agreed on */
		text_append(text, capacity, "\n");
		return;
	}
	text_append(text, capacity, " over %s: %s", result_path_name(result).s, meaning(result));
	add_traits(result, text, capacity);
	text_append(text, capacity, "\n");
	for (enum end end = CLIENT; end < ENDS; end++)
		add_end(&result->ends[end], end_names[end], text, capacity);
}
