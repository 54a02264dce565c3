/* The things that spoil a figure without failing a test. Each becomes a warning in the result. */
#include "session/trial.h"

#include <string.h>

#include "model/offer.h"

#define RATE_TOLERANCE 0.01
#define STARVED_PERCENT 75.0
#define STARVED_AFTER_S 0.2
#define OUTAGE_S 0.25
#define OUTAGE_S_PER_LOSS 0.02
#define LEAST_OVERLAP 0.8

static bool shares_a_cpu(const json_t *a, const json_t *b, json_int_t *cpu)
{
	for (size_t i = 0; i < json_array_size(a); i++) {
		*cpu = json_integer_value(json_array_get(a, i));
		for (size_t j = a == b ? i + 1 : 0; j < json_array_size(b); j++)
			if (*cpu == json_integer_value(json_array_get(b, j)))
				return true;
	}
	return false;
}

/* Gives whether there was a warning. */
static bool check_placement(json_t *result)
{
	const json_t *client = json_at(result, "client.cpus"),
		     *server = json_at(result, "server.cpus");
	json_int_t cpu;

	if (json_flag_at(result, "same_host") && shares_a_cpu(client, server, &cpu))
		result_warn(result,
			    "both ends share CPU %lld, so the figures are the scheduler's; allow "
			    "more CPUs, or choose them with --cpu and --peer-cpu",
			    cpu);
	else if (shares_a_cpu(client, client, &cpu) || shares_a_cpu(server, server, &cpu))
		result_warn(result, "several polling threads share CPU %lld; use fewer threads",
			    cpu);
	else
		return false;
	return true;
}

static void check_cpu_time(const struct trial *trial, const char *name, bool is_crowded,
			   json_t *result)
{
	const json_t *end = json_at(result, name);
	double threads = (double)spec_threads(trial->spec),
	       quota = json_number_at(end, "cpu_quota");
	double percent = json_number_at(end, "cpu_percent") / threads;

	if (quota > 0 && quota < threads * (trial->session->own_peer ? 2 : 1))
		result_warn(result,
			    "the %s runs under a CPU quota of %g, which throttles its polling; "
			    "lift the quota",
			    name, quota);
	else if (!is_crowded && percent > 0 && percent < STARVED_PERCENT &&
		 json_number_at(result, "seconds") >= STARVED_AFTER_S &&
		 !result_exit_status(result))
		result_warn(result,
			    "the %s did not have its CPU to itself; stop other work there, or "
			    "choose another CPU",
			    name);
}

static void check_environment(const char *name, json_t *result)
{
	static const char *const chatty[] = { "trace", "info", "debug", NULL };
	const json_t *variables = json_at(json_at(result, name), "environment");

	if (*json_text_at(variables, "FI_HOOK"))
		result_warn(result, "the %s has FI_HOOK=%.60s, which slows every call; unset it",
			    name, json_text_at(variables, "FI_HOOK"));
	if (text_index(chatty, json_text_at(variables, "FI_LOG_LEVEL")) >= 0)
		result_warn(result,
			    "the %s has FI_LOG_LEVEL=%s, which can slow libfabric; unset it", name,
			    json_text_at(variables, "FI_LOG_LEVEL"));
}

static void check_link_errors(const char *name, json_t *result)
{
	const json_t *device;
	size_t i;

	json_array_foreach(json_at(json_at(result, name), "devices"), i, device)
		if (json_count_at(device, "counters.errors"))
			result_warn(result,
				    "%s at the %s counted link errors during the test; check the "
				    "cable and the port",
				    json_text_at(device, "name"), name);
}

static void check_pace(const struct trial *trial, json_t *result)
{
	double asked = json_number_at(result, "settings.paced_messages_per_s");
	double seconds = json_number_at(result, "seconds");
	double started =
		(double)json_count_at(result, "iterations") / (trial->spec->bidirectional ? 2 : 1);

	if (asked <= 0 || seconds <= 0)
		return;
	bool reached = started / seconds >= asked * (1 - RATE_TOLERANCE);

	json_object_set_new(result, "rate_reached", json_boolean(reached));
	if (!reached)
		result_warn(result, "--rate was not reached at %s: %s of %s msg/s",
			    size_text(json_count_at(result, "size")).s,
			    decimal_text(started / seconds).s, decimal_text(asked).s);
}

/* Pings slow down while none is answered, so an outage costs few of them. */
static void check_outage(json_t *result)
{
	double lost = json_number_at(result, "lost"), seconds = json_number_at(result, "seconds");
	double answered = json_number_at(result, "iterations") - lost;
	double waited = seconds - 2 * answered * json_number_at(result, "latency_us.mean") / 1e6;

	if (lost > 0 && waited > OUTAGE_S_PER_LOSS * lost + OUTAGE_S)
		result_warn(
			result,
			"no ping was answered for about %.1f s of the %.1f, which the share that "
			"was lost understates; check the link",
			waited, seconds);
}

/* Rates that are added up should have been reached at the same time. */
static void check_overlap(json_t *result)
{
	double longest = json_number_at(result, "seconds"), shortest = longest;
	const json_t *device;
	size_t i;

	json_array_foreach(json_at(result, "devices"), i, device)
		shortest = MIN(shortest, json_number_at(device, "seconds"));
	if (json_at(result, "forward"))
		shortest = MIN(shortest, MIN(json_number_at(result, "forward.seconds"),
					     json_number_at(result, "reverse.seconds")));
	if (shortest < LEAST_OVERLAP * longest)
		result_warn(result,
			    "one direction or device finished well before another, so their "
			    "sum may overstate what they carry together; use a duration");
}

static void check_same_host(const struct trial *trial, json_t *result)
{
	const char *variable = provider_of(trial->provider)->shm_variable;

	if (!variable)
		result_warn(result,
			    "both ends are on one host, where %s may take a short cut through "
			    "memory or the adapter; no cable was tested",
			    trial->provider);
	else if (strcmp(json_text_at(json_at(result, "client.environment"), variable), "0") != 0)
		result_warn(result,
			    "both ends are on one host, where %s goes through shared memory and "
			    "not the adapter; set %s=0 at both ends",
			    trial->provider, variable);
	else
		result_warn(result, "both ends are on one host, so the adapter may turn the "
				    "traffic round; no cable was tested");
}

static void check_path(const struct trial *trial, json_t *result)
{
	const char *hint =
		json_text_at(session_reply(trial->session, CLIENT, "open"), "ignored_hint");

	if (json_flag_at(result, "same_host") && provider_has_adapter(trial->provider))
		check_same_host(trial, result);
	if (*hint)
		result_warn(result, "%s, so that setting changes nothing", hint);
}

void caveats_add(const struct trial *trial, json_t *result)
{
	bool polls = trial->spec->wait == WAIT_POLL;
	bool is_crowded = polls && check_placement(result);
	json_t *warning;
	size_t i;

	json_array_foreach(trial->warnings, i, warning)
		json_append_at(result, "warnings", json_incref(warning));
	for (enum end end = CLIENT; end < ENDS; end++) {
		if (polls)
			check_cpu_time(trial, end_names[end], is_crowded, result);
		check_environment(end_names[end], result);
		check_link_errors(end_names[end], result);
	}
	check_pace(trial, result);
	if (trial->spec->test == TEST_LAT && !spec_is_paced(trial->spec) && !trial->spec->gap_ns)
		check_outage(result);
	if (trial->spec->iterations && !result_exit_status(result))
		check_overlap(result);
	check_path(trial, result);
}
