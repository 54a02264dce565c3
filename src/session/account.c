/* Writing down a pass: what was really used at each end, and what came of it. */
#include "session/trial.h"

#include <stdlib.h>

static void put_flag(json_t *json, const char *key, bool flag)
{
	if (flag)
		json_object_set_new(json, key, json_true());
}

static void put_if_set(json_t *json, const char *key, uint64_t value)
{
	if (value && value != NOT_SET)
		json_put_count(json, key, value);
}

static json_t *describe_settings(const struct trial *trial, const struct pass *pass)
{
	const struct spec *spec = trial->spec;
	const json_t *setup = json_at(session_reply(trial->session, CLIENT, "open"), "setup");
	json_t *json = json_pack("{ss ss sb}", "wait", wait_names[spec->wait], "pages",
				 pages_names[spec->pages], "verify", spec->verify);
	struct pass warmup;

	json_put_count(json, "threads", spec_threads(spec));
	json_put_count(json, "window", pass_in_flight(spec, pass));
	json_object_set(json,
			"receive_depth", /* a shared context may hold fewer than were planned */
			json_at(setup, "receive_depth"));
	if (plan_warmup(spec, pass, &warmup) && warmup.count)
		json_put_count(json, "warmup_iterations", warmup.count);
	else
		json_put_number(json, "warmup_seconds", (double)warmup.duration_ns / 1e9);
	if (spec->op == OP_WRITE)
		json_put_text(
			json, "write_method",
			write_method_names[plan_write_method(spec, provider_of(trial->provider))]);
	put_flag(json, "copied",
		 json_at(setup, "copied_bytes") &&
			 pass->size <= json_count_at(setup, "copied_bytes"));
	put_flag(json, "poll_memory", spec->poll_memory);
	put_flag(json, "shared_receive", spec->shared_receive);
	put_flag(json, "region_per_lane", spec->region_per_lane);
	put_flag(json, "on_demand", spec->on_demand);
	json_put_text(json, "multicast", spec->multicast);
	put_if_set(json, "receiver_rest_ns", pass->rest_ns);
	put_flag(json, "common_tags", trial->layout.takes_common_tags);
	put_if_set(json, "eager_bytes", trial->layout.eager_bytes);
	put_if_set(json, "batch", spec->batch);
	put_if_set(json, "signal_every", spec->signal_every);
	put_if_set(json, "burst", spec->burst);
	put_if_set(json, "footprint_bytes", spec->footprint);
	if (spec->traffic_class != NOT_SET)
		json_put_count(json, "traffic_class", spec->traffic_class);
	if (spec->gap_ns)
		json_put_number(json, "gap_seconds", (double)spec->gap_ns / 1e9);
	if (spec->interval_ns)
		json_put_number(json, "interval_seconds", (double)spec->interval_ns / 1e9);
	if (spec_is_paced(spec))
		json_put_number(json, "paced_messages_per_s",
				plan_lane_rate(spec, pass->size) * (double)spec_total_lanes(spec));
	return json;
}

json_t *account_begin(const struct trial *trial, const struct pass *pass)
{
	const struct session *session = trial->session;
	json_t *result = result_new(trial->spec, trial->provider, trial->endpoint,
				    pass ? pass->size : NOT_SET);

	json_put_text(result, "fabric", *trial->fabric ? trial->fabric : trial->spec->fabric);
	for (enum end end = CLIENT; end < ENDS; end++) {
		const json_t *setup = json_at(session_reply(session, end, "open"), "setup");

		if (json_is_object(setup))
			json_object_set_new(result, end_names[end], json_deep_copy(setup));
	}
	if (json_at(result, "server"))
		json_object_set_new(result, "same_host", json_boolean(session->same_host));
	if (pass && pass->window)
		json_object_set_new(result, "settings", describe_settings(trial, pass));
	return result;
}

static json_t *device_at(const json_t *result, enum end end, size_t rail)
{
	return json_array_get(json_at(json_at(result, end_names[end]), "devices"), rail);
}

static void put_meter(const struct trial *trial, enum end end, json_t *result)
{
	const json_t *sample = session_reply(trial->session, end, "sample");
	json_t *counters;
	size_t rail;

	json_object_set(json_at(result, end_names[end]), "cpu_percent",
			json_at(sample, "cpu_percent"));
	json_array_foreach(json_at(sample, "counters"), rail, counters)
		if (json_object_size(counters))
			json_object_set(device_at(result, end, rail), "counters", counters);
}

static double data_rate(const json_t *device)
{
	return json_number_at(device, json_at(device, "data_bytes_per_s") ? "data_bytes_per_s"
									  : "link_bytes_per_s");
}

/* What the slower port can carry in the test's directions, or 0 if either does not say. */
static double link_capacity(const struct trial *trial, const json_t *result, size_t rail)
{
	double ours = data_rate(device_at(result, CLIENT, rail));
	double theirs = data_rate(device_at(result, SERVER, rail));

	return MIN(ours, theirs) * (trial->spec->bidirectional ? 2 : 1);
}

static void put_figures(const struct trial *trial, uint64_t size, size_t rail, json_t *json)
{
	const struct agent *agent = trial->session->agent;
	const struct reading client = trial_reading(trial, CLIENT, rail);
	const struct reading server = trial_reading(trial, SERVER, rail);
	struct histogram *histogram =
		trial->spec->test == TEST_LAT ? malloc(sizeof(*histogram)) : NULL;

	result_put_traffic(json, trial->spec, size, &client, &server);
	if (!histogram)
		return;
	agent_histogram(agent, rail, histogram);
	result_put_latency(json, trial->spec, histogram, &agent->clock);
	if (rail == ALL_RAILS)
		result_put_ladder(json, trial->spec, histogram, &agent->clock);
	free(histogram);
}

static void put_share(const struct trial *trial, double capacity, json_t *json)
{
	if (trial->spec->test == TEST_BW && capacity > 0 && json_at(json, "bytes_per_s"))
		json_put_number(json, "link_share", json_number_at(json, "bytes_per_s") / capacity);
}

/* Devices finish at different times, so the total is the sum of each one's own rate. */
static void sum_rates(json_t *total, const json_t *devices, const char *direction)
{
	static const char *const keys[] = { "bytes_per_s", "messages_per_s" };
	const json_t *device;
	size_t i;

	for (size_t key = 0; key < COUNT_OF(keys) && json_at(total, keys[key]); key++) {
		double sum = 0;

		json_array_foreach(devices, i, device)
			sum += json_number_at(direction ? json_at(device, direction) : device,
					      keys[key]);
		json_put_number(total, keys[key], sum);
	}
}

static void put_devices(const struct trial *trial, uint64_t size, json_t *result)
{
	for (size_t rail = 0; rail < spec_rails(trial->spec); rail++) {
		json_t *device = json_object();

		json_put_text(device, "domain",
			      json_text_at(device_at(result, CLIENT, rail), "domain"));
		json_put_text(device, "peer_domain",
			      json_text_at(device_at(result, SERVER, rail), "domain"));
		put_figures(trial, size, rail, device);
		put_share(trial, link_capacity(trial, result, rail), device);
		json_append_at(result, "devices", device);
	}
	sum_rates(result, json_at(result, "devices"), NULL);
	sum_rates(json_at(result, "forward"), json_at(result, "devices"), "forward");
	sum_rates(json_at(result, "reverse"), json_at(result, "devices"), "reverse");
}

void account_finish(const struct trial *trial, const struct pass *pass, json_t *result)
{
	enum end sender = trial->spec->reverse ? SERVER : CLIENT;
	size_t rails = spec_rails(trial->spec);
	double capacity = 0;
	bool all_known = true;

	put_figures(trial, pass->size, ALL_RAILS, result);
	if (rails > 1)
		put_devices(trial, pass->size, result);
	for (size_t rail = 0; rail < rails; rail++) {
		capacity += link_capacity(trial, result, rail);
		all_known &= link_capacity(trial, result, rail) > 0;
	}
	put_share(trial, all_known ? capacity : 0, result);
	if (pass->verify && json_at(result, "iterations"))
		json_put_count(result, "corrupt", 0);
	json_object_set(json_at(result, "settings"), "inject",
			json_at(session_reply(trial->session, sender, "run"), "inject"));
	for (enum end end = CLIENT; end < ENDS; end++)
		put_meter(trial, end, result);
}
