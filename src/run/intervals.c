/*
 * A period runs from one arrival to another, so that it holds whole messages. Only if the stream
 * has stalled does it end at the sample. One that holds too few messages is lengthened.
 */
#include "run/intervals.h"

#include "result/timeline.h"
#include "run/events.h"
#include "run/test.h"

/* At a period's end, each lane but one has a message under way. These keep that small. */
enum { MESSAGES_FOR_FIRST_LANE = 16, MESSAGES_FOR_OTHER_LANES = 64 };

/*
 * A stall is a silence longer than both half a period and this many gaps between messages. A
 * shorter one counts in the next period, with whatever was queued meanwhile.
 */
enum { STALL_GAPS = 4 };

static struct flow_sample received(const struct test *test, enum end receiver, uint64_t lost)
{
	double rate = plan_lane_rate(test->spec, test->run.size);
	struct flow_sample all = { 0 };

	list_for_each(reading, test->samples[receiver].readings)
		flow_sample_add(&all, reading);

	/* The first paced message leaves at once, and has its share of the time like the others. */
	if (rate > 0)
		all.ready_ns -= (uint64_t)MIN((double)MAX(test->spec->burst, 1) / rate * 1e9,
					      (double)all.ready_ns);
	return (struct flow_sample){ all.ready_ns, all.arrived_ns, all.arrived + lost, all.arrived,
				     .lost = lost };
}

/*
 * As of the test's latest samples. The receiver counts what it sees. The initiator counts pings
 * and one-sided operations.
 */
static struct arrival_sample test_arrivals(const struct test *test, enum end sender)
{
	const struct spec *spec = test->spec;
	struct arrival_sample seen = { test_flow_sample(test, sender, ALL_RAILS),
				       test->samples[sender].now_ns, MAX(spec->burst, 1) };

	if (spec->test == TEST_LAT || op_fetches(spec->op) ||
	    !spec_initiates(spec, sender == CLIENT))
		return seen;
	if (op_is_seen(spec->op)) {
		seen.counts = received(test, !sender, seen.counts.lost);
		seen.now_ns = test->samples[!sender].now_ns;
	} else if (run_checks_writes(spec, &test->run)) {
		seen.at_once = MAX(seen.at_once, test->run.credit);
	}
	return seen;
}

/* One direction of the period that is about to end. */
struct direction_sample {
	struct arrival_sample seen;
	struct flow_sample end; /* the same counts, up to the period's end */
	uint64_t needed;
	bool has_finished, has_stalled, is_short;
};

static uint64_t messages_needed(const struct spec *spec, const struct arrival_sample *seen)
{
	uint64_t other_lanes = spec_total_lanes(spec) - 1;

	if (spec->test == TEST_LAT)
		return 1;
	return seen->at_once * (MESSAGES_FOR_FIRST_LANE + MESSAGES_FOR_OTHER_LANES * other_lanes);
}

static bool has_stalled(const struct test *test, const struct arrival_sample *seen, double gap_ns)
{
	double lane_gap_ns = gap_ns * (double)(seen->at_once * spec_total_lanes(test->spec));
	double silence_ns = (double)seen->now_ns - (double)seen->counts.last_ns;

	return seen->counts.confirmed && seen->now_ns != NOT_SET &&
	       silence_ns > STALL_GAPS * lane_gap_ns &&
	       silence_ns > (double)test->spec->interval_ns / 2 + 2 * (double)test->allowance_ns;
}

static struct direction_sample look_at(struct stream_periods *stream, const struct test *test,
				       enum end sender)
{
	struct direction_sample way = { .seen = test_arrivals(test, sender) };
	const struct flow_sample *counts = &way.seen.counts;
	uint64_t fresh = counts->confirmed - stream->closed.confirmed;
	uint64_t before_ns = MAX(stream->arrived_ns, counts->start_ns);

	if (fresh)
		stream->gap_ns = ((double)counts->last_ns - (double)before_ns) / (double)fresh;
	way.needed = messages_needed(test->spec, &way.seen);
	if (test->spec->test == TEST_LAT) /* a ping that was lost is a measurement too */
		fresh = counts->sent - stream->closed.sent;
	way.is_short = fresh < way.needed;
	way.has_finished = test_reply(test, sender, "finished");
	way.has_stalled = !way.has_finished && has_stalled(test, &way.seen, stream->gap_ns);
	way.end = *counts;
	way.end.last_ns =
		MAX(way.has_stalled ? way.seen.now_ns : counts->last_ns, stream->closed.last_ns);
	return way;
}

/* Past its duration a run only drains, and its lanes run dry one after another. */
static bool is_draining(const struct intervals *intervals, const struct test *test)
{
	return spec_endpoints(test->spec) > 1 && test->run.duration_ns &&
	       intervals->closed_at_ns - intervals->started_ns + test->spec->interval_ns / 2 >=
		       test->run.duration_ns;
}

/* Not where the run has mostly been fast enough: there a stall or a dip left the period short. */
static void warn_of_length(const struct test *test, const struct direction_sample *way,
			   uint64_t run_ns, struct result *result)
{
	uint64_t needed = way->needed;
	struct text warning = text_format(
		"%s is too short to hold %s message%s of %s, so periods were lengthened",
		time_text(test->spec->interval_ns).s, count_text(needed).s, plural(needed),
		size_text(test->run.size).s);

	if (!test->spec->wants_only_peak &&
	    way->seen.counts.confirmed / needed < run_ns / test->spec->interval_ns)
		strings_add_once(&result->warnings, warning.s);
}

static bool may_close(const struct intervals *intervals, const struct test *test,
		      const struct direction_sample ways[ENDS], uint64_t now_ns,
		      struct result *result)
{
	bool is_last = test->samples[CLIENT].now_ns == NOT_SET;

	if (ways[CLIENT].has_stalled || ways[SERVER].has_stalled)
		return true;
	if (is_last && !result->intervals.count)
		return true;
	if (result->intervals.count && is_draining(intervals, test))
		return false;
	for (const struct direction_sample *way = ways; way < ways + ENDS; way++)
		if (way->is_short && !way->has_finished && way->seen.counts.confirmed)
			warn_of_length(test, way, now_ns - intervals->started_ns, result);
	if (is_last && now_ns - intervals->closed_at_ns < test->spec->interval_ns / 2)
		return false;
	return !ways[CLIENT].is_short && !ways[SERVER].is_short;
}

const struct part *intervals_close(struct intervals *intervals, const struct test *test,
				   uint64_t now_ns, struct result *result)
{
	struct direction_sample ways[ENDS] = { 0 };
	struct flow_sample since[ENDS];
	struct part period;
	struct traffic *total = &period.figures.total;

	for (enum end end = CLIENT; end < ENDS; end++)
		if (spec_initiates(test->spec, end == CLIENT))
			ways[end] = look_at(&intervals->of_sender[end], test, end);
	if (!may_close(intervals, test, ways, now_ns, result))
		return NULL;
	for (enum end end = CLIENT; end < ENDS; end++) {
		struct stream_periods *stream = &intervals->of_sender[end];

		since[end] = flow_sample_since(&ways[end].end, &stream->closed);
		stream->closed = ways[end].end;
		stream->arrived_ns = ways[end].seen.counts.last_ns;
	}
	record_init(&part_record, &period);
	period.from_seconds = (double)(intervals->closed_at_ns - intervals->started_ns) / 1e9;
	period.to_seconds = (double)(now_ns - intervals->started_ns) / 1e9;
	intervals->closed_at_ns = now_ns;
	result->started_seconds =
		coordinator_seconds(test->step->coordinator, intervals->started_ns);
	figures_set_traffic(&period.figures, test->spec, result->size, since);
	if (!is_known(total->messages_per_s)) /* measured, and found to be nothing */
		total->bytes_per_s = total->messages_per_s = 0;
	period.figures.latency_us = test->samples[CLIENT].period_latency;
	return timeline_add(result, &period);
}
