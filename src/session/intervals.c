/* A row for each period of a pass. The peak and the worst cover all; only the latest are kept. */
#include "session/trial.h"

enum { ROWS_KEPT = 1000 };

/* Higher is better. A period in which nothing arrived is the worst of all. */
static double merit(const json_t *row)
{
	double mean = json_number_at(row, "latency_us.mean");

	return mean > 0 ? 1 / mean : json_number_at(row, "messages_per_s");
}

static void keep(json_t *result, json_t *row)
{
	const json_t *peak = json_at(result, "peak_interval");
	const json_t *worst = json_at(result, "worst_interval");

	if (!peak || merit(row) > merit(peak))
		json_object_set(result, "peak_interval", row);
	if (!worst || merit(row) < merit(worst))
		json_object_set(result, "worst_interval", row);
	json_put_count(result, "interval_count", json_count_at(result, "interval_count") + 1);
	json_append_at(result, "intervals", row);
	if (json_array_size(json_at(result, "intervals")) > ROWS_KEPT)
		json_array_remove(json_at(result, "intervals"), 0);
}

json_t *intervals_close(struct intervals *intervals, const struct trial *trial, json_t *result)
{
	const struct spec *spec = trial->spec;
	uint64_t now = clock_now_ns();
	struct reading since[ENDS];
	json_t *row = json_object();

	json_put_number(row, "from_seconds",
			(double)(intervals->closed_at_ns - intervals->started_ns) / 1e9);
	json_put_number(row, "to_seconds", (double)(now - intervals->started_ns) / 1e9);
	intervals->closed_at_ns = now;
	for (enum end end = CLIENT; end < ENDS; end++) {
		struct reading reading = trial_reading(trial, end, ALL_RAILS);
		uint64_t sampled_ns =
			json_count_at(session_reply(trial->session, end, "sample"), "now_ns");

		/* A period ends with its last confirmation, unless it ended in a stall. */
		if (sampled_ns > reading.last_ns + spec->interval_ns / 20)
			reading.last_ns = sampled_ns;
		since[end] = reading_since(&reading, &intervals->readings[end]);
		intervals->readings[end] = reading;
	}
	result_put_traffic(row, spec, json_count_at(result, "size"), &since[CLIENT],
			   &since[SERVER]);
	if (!json_at(row, "messages_per_s")) { /* measured, and found to be nothing */
		json_put_number(row, "bytes_per_s", 0);
		json_put_number(row, "messages_per_s", 0);
	}
	if (spec->test == TEST_LAT) {
		agent_histogram(trial->session->agent, ALL_RAILS, &intervals->period);
		histogram_subtract(&intervals->period, &intervals->seen);
		histogram_merge(&intervals->seen, &intervals->period);
		result_put_latency(row, spec, &intervals->period, &trial->session->agent->clock);
	}
	keep(result, row);
	return row;
}
