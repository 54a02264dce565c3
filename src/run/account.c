/* Writing down a pass: what was really used at each end, and what came of it. */
#include "run/test.h"

#include "result/metric.h"

static double if_set(uint64_t value)
{
	return value && value != NOT_SET ? (double)value : ABSENT;
}

static void describe_settings(const struct trial *trial, const struct pass *pass,
			      struct settings *settings)
{
	const struct spec *spec = trial->spec;
	struct pass warmup;

	string_set(&settings->wait, wait_names[spec->wait]);
	string_set(&settings->pages, pages_names[spec->pages]);
	string_set(&settings->multicast, spec->multicast);
	settings->verify = answer_of(spec->verify);
	settings->threads = (double)spec_threads(spec);
	settings->window = (double)pass_in_flight(spec, pass);

	/* A shared context may hold fewer than were planned. */
	settings->receive_depth = trial->setups[CLIENT].receive_depth;
	if (plan_warmup(spec, pass, &warmup) && warmup.count)
		settings->warmup_iterations = (double)warmup.count;
	else
		settings->warmup_seconds = (double)warmup.duration_ns / 1e9;
	if (spec->op == OP_WRITE)
		string_set(
			&settings->write_method,
			write_method_names[plan_write_method(spec, provider_of(trial->provider))]);
	settings->copied = (double)pass->size <= trial->setups[CLIENT].copied_bytes;
	settings->poll_memory = spec->poll_memory;
	settings->shared_receive = spec->shared_receive;
	settings->region_per_lane = spec->region_per_lane;
	settings->on_demand = spec->on_demand;
	settings->receiver_rest_ns = if_set(pass->rest_ns);
	settings->common_tags = trial->layout.takes_common_tags;
	settings->eager_bytes = if_set(trial->layout.eager_bytes);
	settings->batch = if_set(spec->batch);
	settings->signal_every = if_set(spec->signal_every);
	settings->burst = if_set(spec->burst);
	settings->footprint_bytes = if_set(spec->footprint);
	settings->traffic_class = spec->traffic_class ? if_set(spec->traffic_class) : 0;
	settings->gap_seconds = if_set(spec->gap_ns) / 1e9;
	settings->interval_seconds = if_set(spec->interval_ns) / 1e9;
	if (spec_is_paced(spec))
		settings->paced_messages_per_s =
			plan_lane_rate(spec, pass->size) * (double)spec_total_lanes(spec);
}

void account_begin(const struct trial *trial, const struct pass *pass, struct result *result)
{
	result_init(result, trial->spec, trial->provider, trial->endpoint,
		    pass ? pass->size : NOT_SET);
	string_set(&result->fabric, *trial->fabric ? trial->fabric : trial->spec->fabric);
	for (enum end end = CLIENT; end < ENDS; end++)
		record_copy(&setup_record, &result->ends[end], &trial->setups[end]);
	if (*result->ends[SERVER].host)
		result->same_host = answer_of(trial->same_host);
	if (pass && pass->window)
		describe_settings(trial, pass, &result->settings);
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

static double data_rate(struct port port)
{
	return known_or(port.data_bytes_per_s, port.link_bytes_per_s);
}

/* What the slower port can carry in the test's directions. ABSENT if either does not say. */
static double link_capacity(const struct trial *trial, size_t rail)
{
	double ours = data_rate(setup_device(&trial->setups[CLIENT], rail));
	double theirs = data_rate(setup_device(&trial->setups[SERVER], rail));

	if (trial->spec->test == TEST_LAT || !(ours > 0 && theirs > 0))
		return ABSENT;
	return MIN(ours, theirs) * (trial->spec->bidirectional ? 2 : 1);
}

static void put_traffic(const struct trial *trial, uint64_t size, size_t rail,
			struct figures *figures)
{
	const struct reading sent[ENDS] = { trial_reading(trial, CLIENT, rail),
					    trial_reading(trial, SERVER, rail) };

	figures_set_traffic(figures, trial->spec, size, sent);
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

static void put_devices(const struct trial *trial, struct result *result)
{
	const struct sample *timed = &trial->samples[CLIENT];

	for (size_t rail = 0; rail < spec_rails(trial->spec); rail++) {
		struct part *device = RECORD_ADD(result->devices, part);
		struct figures *figures = &device->figures;

		string_set(&device->domain, setup_device(&trial->setups[CLIENT], rail).domain);
		string_set(&device->peer_domain, setup_device(&trial->setups[SERVER], rail).domain);
		put_traffic(trial, result->size, rail, figures);
		if (rail < timed->device_latencies.count)
			figures->latency_us = timed->device_latencies.each[rail];
		figures->link_share = figures->total.bytes_per_s / link_capacity(trial, rail);
	}
	sum_rates(result);
}

void account_finish(const struct trial *trial, const struct pass *pass, struct result *result)
{
	const json_t *run = trial_reply(trial, trial->spec->reverse ? SERVER : CLIENT, "run");
	struct figures *figures = &result->figures;
	double capacity = 0;

	put_traffic(trial, pass->size, ALL_RAILS, figures);
	figures->latency_us = trial->samples[CLIENT].latency;
	list_for_each(percentile, trial->samples[CLIENT].percentiles)
		*LIST_ADD(result->percentiles) = *percentile;
	if (spec_rails(trial->spec) > 1)
		put_devices(trial, result);
	for (size_t rail = 0; rail < spec_rails(trial->spec); rail++)
		capacity += link_capacity(trial, rail);
	figures->link_share = figures->total.bytes_per_s / capacity;
	if (pass->verify && is_known(figures->total.iterations))
		result->corrupt = 0;
	if (run)
		result->settings.inject = answer_of(json_flag_at(run, "inject"));
	for (enum end end = CLIENT; end < ENDS; end++)
		put_meter(&result->ends[end], &trial->samples[end]);
}
