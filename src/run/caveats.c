/* The things that spoil a figure without failing a test. Each becomes a warning in the result. */
#include "run/test.h"

#include <inttypes.h>
#include <string.h>

#include "host/shortage.h"

#define RATE_TOLERANCE 0.01
#define STARVED_PERCENT 75.0
#define STARVED_AFTER_S 0.2
#define OUTAGE_S 0.25
#define OUTAGE_S_PER_LOSS 0.02

/* A CPU that both lists have, or that one list has twice. NOT_SET if there is none. */
static uint64_t shared_cpu(const struct counts *a, const struct counts *b)
{
	for (size_t i = 0; i < a->count; i++)
		for (size_t j = a == b ? i + 1 : 0; j < b->count; j++)
			if (a->each[i] == b->each[j])
				return a->each[i];
	return NOT_SET;
}

/* Gives whether there was a warning. */
static bool check_placement(struct result *result)
{
	const struct counts *client = &result->ends[CLIENT].cpus,
			    *server = &result->ends[SERVER].cpus;
	uint64_t between = result->same_host == YES ? shared_cpu(client, server) : NOT_SET;
	uint64_t within = MIN(shared_cpu(client, client), shared_cpu(server, server));

	if (between != NOT_SET)
		strings_add(&result->warnings,
			    "both ends share CPU %" PRIu64
			    ", so the figures are the scheduler's; %s",
			    between, wording->remedies[ERROR_SHARED_CPU]);
	else if (within != NOT_SET)
		strings_add(&result->warnings,
			    "several polling threads share CPU %" PRIu64 "; use fewer threads",
			    within);
	return between != NOT_SET || within != NOT_SET;
}

static void check_cpu_time(const struct test *test, enum end end, bool is_crowded,
			   struct result *result)
{
	double threads = (double)spec_threads(test->spec), quota = result->ends[end].cpu_quota;
	double percent = result->ends[end].cpu_percent / threads;

	if (quota > 0 && quota < threads * (test->has_own_peer ? 2 : 1))
		strings_add(&result->warnings,
			    "the %s runs under a CPU quota of %g, which throttles its polling; "
			    "lift the quota",
			    end_names[end], quota);
	else if (!is_crowded && percent > 0 && percent < STARVED_PERCENT &&
		 result->figures.total.seconds >= STARVED_AFTER_S && !result_exit_status(result))
		strings_add(&result->warnings,
			    "the %s did not have its CPU to itself; stop other work there, or "
			    "choose another CPU",
			    end_names[end]);
}

static void check_environment(enum end end, struct result *result)
{
	static const char *const chatty[] = { "trace", "info", "debug", NULL };
	const char *hook = variables_get(&result->ends[end].environment, "FI_HOOK");
	const char *level = variables_get(&result->ends[end].environment, "FI_LOG_LEVEL");

	if (*hook)
		strings_add(&result->warnings,
			    "the %s has FI_HOOK=%.60s, which slows every call; unset it",
			    end_names[end], hook);
	if (text_index(chatty, level) >= 0)
		strings_add(&result->warnings,
			    "the %s has FI_LOG_LEVEL=%s, which can slow libfabric; unset it",
			    end_names[end], level);
}

static void check_link_errors(enum end end, struct result *result)
{
	list_for_each(device, result->ends[end].devices) {
		if (device->counters.of_kind[COUNTER_ERRORS] > 0)
			strings_add(&result->warnings,
				    "%s at the %s counted link errors during the test; check the "
				    "cable and the port",
				    device->name, end_names[end]);
		if (*device->counters.uncounted &&
		    strcmp(device->counters.uncounted, LINK_IS_HIDDEN) != 0)
			strings_add(&result->warnings, "link errors of %s were not measured: %s",
				    device->name, device->counters.uncounted);
	}
}

static void check_ports(enum end end, struct result *result)
{
	list_for_each(device, result->ends[end].devices) {
		struct strings flaws = { 0 };

		port_list_flaws(device, &flaws);
		list_for_each(flaw, flaws)
			strings_add(&result->warnings, "%s at the %s %s", device->name,
				    end_names[end], *flaw);
		strings_free(&flaws);
	}
}

static void warn_of_staging(struct result *result, uint64_t most_bytes)
{
	char text[256] = "";

	TEXT_APPEND(text, "%s may pass GPU data through host memory", result_path_name(result).s);
	if (most_bytes < MESSAGE_BYTES_MAX)
		TEXT_APPEND(text, " at sizes up to %s", size_text(most_bytes).s);
	TEXT_APPEND(text, ", so the figures do not show the direct path");
	strings_add_once(&result->warnings, text);
}

static void check_gpus(enum end end, struct result *result)
{
	const struct setup *setup = &result->ends[end];

	if ((double)result->size <= setup->staged_bytes && result->size)
		warn_of_staging(result, nearest_count(setup->staged_bytes));
	list_for_each(device, setup->devices)
		if (!strcmp(device->gpu.path, pcie_path_names[PCIE_ACROSS_SOCKETS]))
			strings_add(&result->warnings,
				    "%s at the %s has its GPU on another socket, which limits the "
				    "figures; see fabperf info",
				    device->name, end_names[end]);
}

static void check_pace(struct result *result)
{
	const struct traffic *total = &result->figures.total;
	double asked = result->settings.paced_messages_per_s;
	double pace =
		total->iterations / total->seconds / (result->direction == DIRECTION_BOTH ? 2 : 1);

	if (!is_known(asked) || !is_known(pace))
		return;
	result->rate_reached = answer_of(pace >= asked * (1 - RATE_TOLERANCE));
	if (result->rate_reached == NO)
		strings_add(&result->warnings, "%s was not reached at %s: %s of %s msg/s",
			    wording_flag("rate").s, size_text(result->size).s, decimal_text(pace).s,
			    decimal_text(asked).s);
}

/* Pings slow down while none is answered, so an outage costs few of them. */
static void check_outage(struct result *result)
{
	const struct traffic *total = &result->figures.total;
	double answered_us =
		2 * (total->iterations - total->lost) * result->figures.latency_us.mean;
	double waited = total->seconds - known_or(answered_us, 0) / 1e6;

	if (total->lost > 0 && waited > OUTAGE_S_PER_LOSS * total->lost + OUTAGE_S)
		strings_add(
			&result->warnings,
			"no ping was answered for about %.1f s of the %.1f, which the share that "
			"was lost understates; check the link",
			waited, total->seconds);
}

/* Rates that are added up should have been reached at the same time. */
static void check_overlap(struct result *result)
{
	const struct figures *figures = &result->figures;
	double shortest = fmin(figures->forward.seconds, figures->reverse.seconds);

	list_for_each(device, result->devices)
		shortest = fmin(shortest, device->figures.total.seconds);
	if (shortest < LEAST_OVERLAP * figures->total.seconds)
		strings_add(&result->warnings,
			    "one direction or device finished well before another, so their "
			    "sum may overstate what they carry together; use a duration");
}

static void check_same_host(const struct test *test, struct result *result)
{
	const struct provider *row = provider_of(test->provider);
	bool is_one_adapter = !strcmp(result->ends[CLIENT].domain, result->ends[SERVER].domain);

	if (test_may_use_shm(test, CLIENT) && test_may_use_shm(test, SERVER))
		strings_add(&result->warnings,
			    "both ends are on one host, where %s goes through shared memory and "
			    "not the adapter; set %s=0 at both ends",
			    test->provider, row->shm_variable);
	else if (row->loops_by_shm && is_one_adapter)
		strings_add(&result->warnings,
			    "both ends are on one host, where %s goes through shared memory and "
			    "not the adapter; only another host can test that",
			    test->provider);
	else if (row->shm_variable)
		strings_add(&result->warnings,
			    "both ends are on one host, so the adapter may turn the "
			    "traffic round; no cable was tested");
	else
		strings_add(&result->warnings,
			    "both ends are on one host, where %s may take a short cut through "
			    "memory or the adapter; no cable was tested",
			    test->provider);
}

static void check_path(const struct test *test, struct result *result)
{
	const char *hint = json_text_at(test_reply(test, CLIENT, "open"), "ignored_hint");

	if (test->same_host && *result->ends[CLIENT].host && provider_has_adapter(test->provider))
		check_same_host(test, result);
	if (json_flag_at(test_reply(test, CLIENT, "meet"), "sets_class") &&
	    !is_known(result->settings.traffic_class))
		strings_add(
			&result->warnings,
			"the traffic class was set, but the adapter's driver does not confirm it");
	if (*hint)
		strings_add(&result->warnings, "%s, so that setting changes nothing", hint);
}

static void check_passed_over(const struct test *test, struct result *result)
{
	const struct spec *spec = test->spec;
	bool is_open = !provider_is_named(spec) && !*spec->domain && !*spec->source &&
		       (spec->endpoint == ENDPOINT_ANY || spec->endpoint == ENDPOINT_RDM);

	if (test->has_own_peer && is_open && *test->provider &&
	    !provider_is_local(test->provider) && *shortage_of_shm_to_start().s)
		strings_add(&result->warnings, "shm was passed over: %s",
			    shortage_of_shm_to_start().s);
}

void caveats_add(const struct test *test, struct result *result)
{
	bool polls = test->spec->wait == WAIT_POLL;
	bool is_crowded = polls && check_placement(result);

	strings_extend(&result->warnings, &test->warnings);
	for (enum end end = CLIENT; end < ENDS; end++) {
		if (polls)
			check_cpu_time(test, end, is_crowded, result);
		check_environment(end, result);
		check_gpus(end, result);
		check_link_errors(end, result);
		check_ports(end, result);
	}
	check_pace(result);
	if (test->spec->test == TEST_LAT && !spec_is_paced(test->spec) && !test->spec->gap_ns)
		check_outage(result);
	if (test->spec->iterations && !result_exit_status(result))
		check_overlap(result);
	check_path(test, result);
	check_passed_over(test, result);
	traffic_check(test, result);
}
