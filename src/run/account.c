/* Writing down a run: what was really used at each end, and what came of it. */
#include "run/test.h"

#include "result/metric.h"

static double if_set(uint64_t value)
{
	return value && value != NOT_SET ? (double)value : ABSENT;
}

/* On verbs, the class is the one that the queue pair has told. */
static void describe_tuning(const struct test *test, struct settings *settings)
{
	const json_t *ours = test_reply(test, CLIENT, "meet"),
		     *theirs = test_reply(test, SERVER, "meet");

	if (!provider_of(test->provider)->is_verbs) {
		settings->traffic_class =
			test->spec->traffic_class ? if_set(test->spec->traffic_class) : 0;
		return;
	}
	if (json_at(ours, "traffic_class"))
		settings->traffic_class = json_number_at(ours, "traffic_class");
	if (json_flag_at(ours, "sets_class"))
		string_set(&settings->traffic_class_variable, test->class_variable);
	settings->relaxed_ordering = answer_of(json_flag_at(ours, "relaxed_ordering") &&
					       json_flag_at(theirs, "relaxed_ordering"));
}

static void describe_settings(const struct test *test, const struct run *run,
			      struct settings *settings)
{
	const struct spec *spec = test->spec;
	struct run warmup;

	string_set(&settings->wait, wait_names[spec->wait]);
	string_set(&settings->pages, pages_names[spec->pages]);
	string_set(&settings->multicast, spec->multicast);
	settings->verify = answer_of(spec->verify);
	settings->threads = (double)spec_threads(spec);
	settings->window = (double)run_in_flight(spec, run);

	/* A shared context may hold fewer than were planned. */
	settings->receive_depth = test->setups[CLIENT].receive_depth;
	if (plan_warmup(spec, run, &warmup) && warmup.count)
		settings->warmup_iterations = (double)warmup.count;
	else
		settings->warmup_seconds = (double)warmup.duration_ns / 1e9;
	if (spec->op == OP_WRITE)
		string_set(
			&settings->write_method,
			write_method_names[plan_write_method(spec, provider_of(test->provider))]);
	settings->copied = (double)run->size <= test->setups[CLIENT].copied_bytes;
	settings->poll_memory = spec->poll_memory;
	settings->shared_receive = spec->shared_receive;
	settings->region_per_lane = spec->region_per_lane;
	settings->on_demand = spec->on_demand;
	settings->receiver_rest_ns = if_set(run->rest_ns);
	settings->common_tags = test->layout.takes_common_tags;
	settings->eager_bytes = if_set(test->layout.eager_bytes);
	settings->batch = if_set(spec->batch);
	settings->signal_every = if_set(spec->signal_every);
	settings->burst = if_set(spec->burst);
	settings->footprint_bytes = if_set(spec->footprint);
	describe_tuning(test, settings);
	settings->gap_seconds = if_set(spec->gap_ns) / 1e9;
	settings->interval_seconds = if_set(spec->interval_ns) / 1e9;
	if (spec_is_paced(spec))
		settings->paced_messages_per_s =
			plan_lane_rate(spec, run->size) * (double)spec_total_lanes(spec);
}

void account_begin(const struct test *test, const struct run *run, struct result *result)
{
	result_init(result, test->spec, test->provider, test->endpoint, run ? run->size : NOT_SET);
	string_set(&result->section, test->spec->section);
	string_set(&result->fabric, *test->fabric ? test->fabric : test->spec->fabric);
	for (enum end end = CLIENT; end < ENDS; end++)
		record_copy(&setup_record, &result->ends[end], &test->setups[end]);
	if (*result->ends[SERVER].host)
		result->same_host = answer_of(test->same_host);
	if (run && run->window)
		describe_settings(test, run, &result->settings);
}

static void put_meter(struct setup *setup, const struct sample *sample)
{
	setup->cpu_percent = sample->cpu_percent;
	for (size_t i = 0; i < MIN(sample->counters.count, setup->devices.count); i++) {
		struct counter_changes *counters = &setup->devices.each[i].counters;

		record_clear(&counter_changes_record, counters);
		record_copy(&counter_changes_record, counters, &sample->counters.each[i]);
	}
}

/* Each lane is one connection, which on a bond takes one member. */
static double data_rate(const struct test *test, enum end end, size_t rail)
{
	struct port port = setup_device(&test->setups[end], rail);
	double lanes = (double)spec_total_lanes(test->spec) / (double)spec_rails(test->spec);

	return fmin(known_or(port.data_bytes_per_s, port.link_bytes_per_s),
		    lanes * port.connection_bytes_per_s);
}

/* What the slower port can carry in the test's directions. ABSENT if either does not say. */
static double link_capacity(const struct test *test, size_t rail)
{
	double ours = data_rate(test, CLIENT, rail);
	double theirs = data_rate(test, SERVER, rail);

	if (test->spec->test == TEST_LAT || !(ours > 0 && theirs > 0))
		return ABSENT;
	return MIN(ours, theirs) * (test->spec->bidirectional ? 2 : 1);
}

static void put_traffic(const struct test *test, uint64_t size, size_t rail,
			struct figures *figures)
{
	const struct flow_sample sent[ENDS] = { test_flow_sample(test, CLIENT, rail),
						test_flow_sample(test, SERVER, rail) };

	figures_set_traffic(figures, test->spec, size, sent);
}

/* Devices finish at different times, so the total is the sum of each one's own rate. */
static void sum_rates(struct result *result)
{
	metric_for_each(metric) {
		double sum = 0;

		if ((metric->unit != UNIT_BYTES_PER_S && metric->unit != UNIT_MESSAGES_PER_S) ||
		    !metric_is_figure(metric) || !is_known(metric_value(metric, result, NULL)))
			continue;
		list_for_each(device, result->devices)
			sum += known_or(metric_value(metric, result, device), 0);
		metric_set(metric, result, NULL, sum);
	}
}

static void put_devices(const struct test *test, struct result *result)
{
	const struct sample *timed = &test->samples[CLIENT];

	for (size_t rail = 0; rail < spec_rails(test->spec); rail++) {
		struct part *device = RECORD_ADD(result->devices, part);
		struct figures *figures = &device->figures;

		string_set(&device->domain, setup_device(&test->setups[CLIENT], rail).domain);
		string_set(&device->peer_domain, setup_device(&test->setups[SERVER], rail).domain);
		put_traffic(test, result->size, rail, figures);
		if (rail < timed->device_latencies.count)
			figures->latency_us = timed->device_latencies.each[rail];
		figures->link_share = figures->total.bytes_per_s / link_capacity(test, rail);
	}
	sum_rates(result);
}

/* The engine fits to the link what the user left open. A usual warm-up is given as planned. */
static void put_fitted(const struct test *test, const struct run *run, struct settings *settings)
{
	const struct flow_sample sent = test_both_ways(test);
	double warmup_seconds = (double)sent.warmup_ns / 1e9 + test->warmup_seconds;
	struct run warmup;

	if (sent.window)
		settings->window = (double)sent.window;
	else if (test->step->counts_overlap)
		settings->window = (double)run_in_flight(test->spec, run);
	plan_warmup(test->spec, run, &warmup);
	if (warmup.stretch.messages ? warmup_seconds > 0
				    : warmup.first_window && warmup.stretch.round_trips &&
					      warmup_seconds > 2 * settings->warmup_seconds)
		settings->warmup_seconds = warmup_seconds;
}

void account_finish(const struct test *test, const struct run *run, struct result *result)
{
	const json_t *reply = test_reply(test, test->spec->reverse ? SERVER : CLIENT, "go");
	struct figures *figures = &result->figures;
	double capacity = 0;

	put_traffic(test, run->size, ALL_RAILS, figures);
	put_fitted(test, run, &result->settings);
	figures->latency_us = test->samples[CLIENT].latency;
	list_for_each(percentile, test->samples[CLIENT].percentiles)
		*LIST_ADD(result->percentiles) = *percentile;
	if (spec_rails(test->spec) > 1)
		put_devices(test, result);
	for (size_t rail = 0; rail < spec_rails(test->spec); rail++)
		capacity += link_capacity(test, rail);
	figures->link_share = figures->total.bytes_per_s / capacity;
	result->stall_seconds = test->stall_seconds;
	if (run->verify && is_known(figures->total.iterations))
		result->corrupt = 0;
	if (reply)
		result->settings.inject = answer_of(json_flag_at(reply, "inject"));
	for (enum end end = CLIENT; end < ENDS; end++) {
		put_meter(&result->ends[end], &test->samples[end]);
		result->ends[end].cpu_wait_percent = if_positive(
			json_number_at(test_reply(test, end, "go"), "cpu_wait_percent"));
	}
}
