#include "judge/burn_in.h"

#include <stdlib.h>
#include <string.h>

#include "judge/baseline.h"
#include "judge/checks.h"
#include "judge/drift.h"
#include "result/summary.h"
#include "result/timeline.h"

#define FINEST_CELL_S 0.5
#define TOUCHING_S 1e-3

enum {
	PLANNED_CELLS = 96, /* which leaves room for a last cycle that overruns */
	FAULTS_MAX = 256,   /* results that have no timeline */
};

void burn_in_log_open(struct burn_in_log *log, uint64_t planned_ns, size_t nodes)
{
	struct burn_in *record = &log->record;

	*log = (struct burn_in_log){ .nodes = allocate(nodes, sizeof(*log->nodes)) };
	record_init(&burn_in_record, record);
	record->planned_seconds = (double)planned_ns / 1e9;
	record->cycles = 0;
	record->cell_seconds = record->planned_seconds / PLANNED_CELLS;
	while (record->cell_seconds > FINEST_CELL_S)
		record->cell_seconds /= 2;
	while (record->nodes.count < nodes) {
		struct node_history *node = RECORD_ADD(record->nodes, node_history);

		node->slow = node->down = (struct episode_totals){ 0 };
	}
}

void burn_in_log_close(struct burn_in_log *log)
{
	list_for_each(test, log->tests) {
		results_free(&test->worst);
		result_clear(&test->periods);
	}
	free(log->tests.each);
	free(log->nodes);
	set_free(&log->index);
	record_clear(&burn_in_record, &log->record);
}

static void widen_cells(struct burn_in_log *log)
{
	for (size_t node = 0; node < log->record.nodes.count; node++) {
		uint8_t *cells = log->nodes[node].cells;

		for (size_t i = 0; i < MAP_CELLS_MAX / 2; i++)
			cells[i] = MAX(cells[2 * i], cells[2 * i + 1]);
		memset(cells + MAP_CELLS_MAX / 2, HEALTH_UNKNOWN, MAP_CELLS_MAX / 2);
	}
	log->record.cell_seconds *= 2;
}

static void mark(struct burn_in_log *log, size_t node, enum health health, double from_s,
		 double to_s)
{
	while (to_s / log->record.cell_seconds >= MAP_CELLS_MAX)
		widen_cells(log);
	for (size_t i = (size_t)(from_s / log->record.cell_seconds);
	     i <= (size_t)(to_s / log->record.cell_seconds); i++)
		log->nodes[node].cells[i] = MAX(log->nodes[node].cells[i], health);
}

void burn_in_log_good(struct burn_in_log *log, size_t node, double from_s, double to_s)
{
	mark(log, node, HEALTH_GOOD, from_s, to_s);
}

static double end_of(const struct episode *episode)
{
	return episode->from_seconds + episode->seconds;
}

/* The caller gets what it owns. */
static struct episode take_out(struct node_history *node, size_t index)
{
	struct episode *place = &node->episodes.each[index], taken = *place;

	memmove(place, place + 1, (--node->episodes.count - index) * sizeof(*place));
	return taken;
}

static void drop_shortest(struct node_history *node)
{
	size_t shortest = 0;

	for (size_t i = 1; i < node->episodes.count; i++)
		if (node->episodes.each[i].seconds < node->episodes.each[shortest].seconds)
			shortest = i;

	struct episode dropped = take_out(node, shortest);

	record_clear(&episode_record, &dropped);
}

/* The earlier of the two gives the device and the reason. */
static void join(struct episode *episode, struct episode other)
{
	double to_s = MAX(end_of(episode), end_of(&other));
	struct episode later = other.from_seconds <= episode->from_seconds ? *episode : other;

	if (other.from_seconds <= episode->from_seconds)
		*episode = other;
	episode->seconds = to_s - episode->from_seconds;
	record_clear(&episode_record, &later);
}

static int earliest_first(const void *left, const void *right)
{
	const struct episode *a = left, *b = right;

	return (a->from_seconds > b->from_seconds) - (a->from_seconds < b->from_seconds);
}

void burn_in_log_episode(struct burn_in_log *log, size_t index, const struct episode *episode)
{
	struct node_history *node = &log->record.nodes.each[index];
	struct episode_totals *totals = episode->state == HEALTH_DOWN ? &node->down : &node->slow;
	struct episode joined;

	mark(log, index, episode->state, episode->from_seconds, end_of(episode));
	if (episode->state == HEALTH_DOWN)
		log->last_down_s = MAX(log->last_down_s, end_of(episode));
	record_copy(&episode_record, &joined, episode);
	for (size_t i = node->episodes.count; i--;) {
		const struct episode *old = &node->episodes.each[i];

		if (old->state != joined.state ||
		    old->from_seconds > end_of(&joined) + TOUCHING_S ||
		    joined.from_seconds > end_of(old) + TOUCHING_S)
			continue;
		totals->count--;
		totals->seconds = MAX(totals->seconds - old->seconds, 0);
		join(&joined, take_out(node, i));
	}
	totals->count++;
	totals->seconds += joined.seconds;
	if (node->episodes.count == EPISODES_MAX)
		drop_shortest(node);
	*LIST_ADD(node->episodes) = joined;
	qsort(node->episodes.each, node->episodes.count, sizeof(joined), earliest_first);
}

/* Of an event that stands for several, only the length and the end are known. */
void burn_in_log_links(struct burn_in_log *log, size_t node, const struct events *events,
		       double now_s)
{
	double *until_s = &log->nodes[node].links_until_s, read_s = *until_s;

	list_for_each(event, *events) {
		double to_s = event->ongoing ? now_s : event->to_seconds;
		double from_s = MAX(event->to_seconds - event->seconds, read_s);

		if (event->kind != EVENT_DOWN || to_s <= read_s)
			continue;
		burn_in_log_episode(log, node,
				    &(struct episode){ HEALTH_DOWN, from_s, to_s - from_s,
						       event->device, "its link was down" });
		*until_s = MAX(*until_s, to_s);
	}
}

/* One that is of no test is known by its node, or else by its reason. */
static struct title identify(const struct result *result)
{
	struct title key = result_identity(result);

	TEXT_APPEND(key.s, "|%s %d %zu", result->provider, result_is_whole(result),
		    (size_t)result->node);
	if (!*result->provider)
		TEXT_APPEND(key.s, " %d %s", result->status,
			    result->node == NOT_SET ? result->reason : "");
	return key;
}

static struct logged_test *test_of(struct burn_in_log *log, const struct result *result)
{
	size_t place = set_add(&log->index, identify(result).s)->index;

	if (place == log->tests.count)
		record_init(&result_record, &LIST_ADD(log->tests)->periods);
	return &log->tests.each[place];
}

static void keep_worst_checks(struct result *kept, const struct result *other)
{
	list_for_each(check, other->checks) {
		checks_keep_worst(kept, check);
		kept->whole = other->whole;
	}
	if (kept->checks.count)
		checks_settle(kept);
}

static bool is_worse(const struct result *result, const struct result *than)
{
	if (!result_is_whole(result))
		return !(than->corrupt > 0);
	if (is_known(result->total_bytes_per_s))
		return result->total_bytes_per_s < than->total_bytes_per_s;
	return metric_share(result_headline(result), result_headline_value(result),
			    result_headline_value(than)) < 1;
}

/* Past the most that are listed, a fault is kept only if the exit status needs it. */
static bool has_room(const struct burn_in_log *log, const struct result *result)
{
	size_t faults = 0;

	if (!result_exit_status(result) || set_find(&log->index, identify(result).s) ||
	    status_worse(log->worst_status, result_exit_status(result)) != log->worst_status)
		return true;
	list_for_each(test, log->tests)
		faults += !test->periods.timeline.count;
	return faults < FAULTS_MAX;
}

void burn_in_log_result(struct burn_in_log *log, const struct result *result)
{
	if (!has_room(log, result))
		return;
	struct results *worst = &test_of(log, result)->worst, earlier = *worst;

	log->worst_status = status_worse(log->worst_status, result_exit_status(result));
	if (worst->count && !is_worse(result, worst->each)) {
		keep_worst_checks(worst->each, result);
		return;
	}
	*worst = (struct results){ 0 };
	results_add(worst, result);
	if (earlier.count && result_is_whole(result))
		keep_worst_checks(worst->each, earlier.each);
	results_free(&earlier);
}

void burn_in_log_period(struct burn_in_log *log, const struct result *result,
			const struct part *period)
{
	timeline_add(&test_of(log, result)->periods, period);
}

struct part burn_in_period(const struct result *result, double from_s, double to_s)
{
	struct part period;

	record_init(&part_record, &period);
	period.from_seconds = from_s;
	period.to_seconds = to_s;
	period.figures = result->figures;
	if (result_is_of_pattern(result) && is_known(result->total_bytes_per_s)) {
		period.figures.total.bytes_per_s = result->total_bytes_per_s;
		period.figures.total.messages_per_s =
			result->total_bytes_per_s / (double)result->size;
	}
	return period;
}

void burn_in_log_summarise(const struct burn_in_log *log, double now_s, struct burn_in *record)
{
	size_t cells = MIN((size_t)(now_s / log->record.cell_seconds) + 1, MAP_CELLS_MAX);

	record_copy(&burn_in_record, record, &log->record);
	record->seconds = now_s;
	for (size_t node = 0; node < record->nodes.count; node++) {
		char map[MAP_CELLS_MAX + 1] = "";

		for (size_t i = 0; i < cells; i++)
			map[i] = HEALTH_MARKS[log->nodes[node].cells[i]];
		string_set(&record->nodes.each[node].map, map);
	}
	LIST_OPEN(record->drift);
	list_for_each(test, log->tests)
		if (test->worst.count && test->periods.timeline.count)
			drift_judge(RECORD_ADD(record->drift, drift), test->worst.each,
				    &test->periods);
}

/* One that broke off has the provider that was asked for, which may not be the one that ran. */
static bool has_run_whole(const struct burn_in_log *log, const struct result *broken)
{
	list_for_each(test, log->tests)
		list_for_each(result, test->worst)
			if (result_is_whole(result) && !strcmp(result->section, broken->section) &&
			    !strcmp(result->domain, broken->domain) &&
			    result->size == broken->size && result->direction == broken->direction)
				return true;
	return false;
}

static void add_test(struct results *results, const struct burn_in_log *log,
		     const struct logged_test *test)
{
	const struct result *periods = &test->periods;
	struct result whole = *test->worst.each; /* it borrows */

	if (periods->timeline.count) {
		whole.timeline = periods->timeline;
		whole.intervals = periods->intervals;
		whole.interval_count = periods->interval_count;
		whole.peak_interval = periods->peak_interval;
		whole.worst_interval = periods->worst_interval;
	}
	if (result_is_of_pattern(&whole) && !result_is_whole(&whole) && has_run_whole(log, &whole))
		whole.status = RESULT_FAILED;
	results_add(results, &whole);
}

static struct result *add_outages(struct results *results, const struct node_history *node,
				  const struct spec *spec)
{
	struct result *result = LIST_ADD(*results);
	char history[TITLE_MAX];
	struct error why;

	node_history_describe(node, history, sizeof(history));
	error_describe(&why, STATUS_MISSED, "%s %s", node->host, history);
	result_init(result, spec, "", ENDPOINT_ANY, NOT_SET);
	result_fail(result, &why);
	return result;
}

struct results burn_in_log_results(const struct burn_in_log *log, const struct spec *spec)
{
	const struct burn_in *record = &log->record;
	struct results results = { 0 };

	list_for_each(test, log->tests)
		if (test->worst.count)
			add_test(&results, log, test);
	for (size_t i = 0; i < record->nodes.count; i++)
		if (record->nodes.each[i].down.count > 0)
			add_outages(&results, &record->nodes.each[i], spec)->node =
				is_known(record->shown_cycle) ? i : NOT_SET;
	return results;
}
