/* A row for each period of a run. */
#include "run/test.h"

#include "result/timeline.h"

const struct part *intervals_close(struct intervals *intervals, const struct test *test,
				   struct result *result)
{
	uint64_t now = clock_now_ns();
	struct flow_sample since[ENDS];
	struct part period;
	struct traffic *total = &period.figures.total;

	record_init(&part_record, &period);
	period.from_seconds = (double)(intervals->closed_at_ns - intervals->started_ns) / 1e9;
	period.to_seconds = (double)(now - intervals->started_ns) / 1e9;
	intervals->closed_at_ns = now;
	for (enum end end = CLIENT; end < ENDS; end++) {
		struct flow_sample reading = test_flow_sample(test, end, ALL_RAILS);
		uint64_t sampled_ns = test->samples[end].now_ns;

		/* A period ends with its last confirmation, unless it ended in a stall. */
		if (reading.sent && sampled_ns != NOT_SET &&
		    sampled_ns > reading.last_ns + test->spec->interval_ns / 20)
			reading.last_ns = sampled_ns;
		since[end] = flow_sample_since(&reading, &intervals->readings[end]);
		intervals->readings[end] = reading;
	}
	figures_set_traffic(&period.figures, test->spec, result->size, since);
	if (!is_known(total->messages_per_s)) /* measured, and found to be nothing */
		total->bytes_per_s = total->messages_per_s = 0;
	period.figures.latency_us = test->samples[CLIENT].period_latency;
	return timeline_add(result, &period);
}
