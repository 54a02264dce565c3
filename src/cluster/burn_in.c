#include "cluster/burn_in.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/episodes.h"
#include "cluster/findings.h"
#include "cluster/lasting_suspects.h"
#include "cluster/plan.h"
#include "run/events.h"

#define IDLE_CYCLE_NS (500 * NS_PER_MS) /* the least, for one that measured nothing */

static double now_s(const struct cluster_run *run)
{
	return coordinator_seconds(&run->coordinator, clock_now_ns());
}

void burn_in_open(struct cluster_run *run)
{
	uint64_t planned_ns = run->cluster->options->burn_in_ns;

	if (!planned_ns)
		return;
	struct cluster_burn_in *own = run->burn_in = allocate(1, sizeof(*own));

	burn_in_log_open(&own->log, planned_ns, run->coordinator.count);
	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		string_set(&own->log.record.nodes.each[rank].host,
			   run->coordinator.nodes[rank].name.s);
	record_init(&fleet_record, &own->kept);
	LIST_OPEN(own->kept.contention);
	LIST_OPEN(own->kept.intermittent);
	own->ends_at_ns = clock_now_ns() + planned_ns;
	own->cycle_from_s = now_s(run);
}

void burn_in_close(struct cluster_run *run)
{
	if (!run->burn_in)
		return;
	burn_in_log_close(&run->burn_in->log);
	record_clear(&fleet_record, &run->burn_in->kept);
	results_free(&run->burn_in->shortfalls);
	string_free(run->burn_in->short_reason);
	free(run->burn_in);
}

static bool is_summary(const struct result *result)
{
	return result_is_whole(result) && !result->nodes.count;
}

static bool has_summary(const struct document *cycle)
{
	list_for_each(result, cycle->results)
		if (is_summary(result))
			return true;
	return false;
}

/* A test that was planned, and is then unsupported, has lost its device. */
static bool is_error(const struct result *result)
{
	bool was_planned = result->nodes.count || result_is_of_pattern(result);

	return !result_is_whole(result) && (result->status == RESULT_ERROR ||
					    (result->status == RESULT_UNSUPPORTED && was_planned));
}

/* It says what the cycle left unjudged, and is of no test or node. */
static bool is_shortfall(const struct result *result)
{
	return is_error(result) && !*result->provider && result->node == NOT_SET &&
	       !result->nodes.count;
}

/* What one cycle could not judge, the next may. It makes the verdict incomplete if none does. */
static void keep_shortfalls(struct cluster_burn_in *own, const struct document *cycle)
{
	bool is_short = false;

	list_for_each(result, cycle->results) {
		if (!is_shortfall(result))
			continue;
		is_short = true;
		string_set(&own->short_reason, result->reason);
		if (own->log.record.cycles == 1)
			results_add(&own->shortfalls, result);
	}
	own->short_cycles += is_short;
	if (!is_short)
		results_free(&own->shortfalls);
}

/* An outage is an event, and what it kept from being measured is no further fault. */
static void keep_results(struct cluster_burn_in *own, const struct document *cycle, double to_s,
			 bool is_last)
{
	bool had_outage = own->log.last_down_s > own->cycle_from_s;

	if (!had_outage && (!is_last || own->log.record.cycles == 1))
		keep_shortfalls(own, cycle);
	list_for_each(result, cycle->results) {
		struct part period = burn_in_period(result, own->cycle_from_s, to_s);

		if (is_shortfall(result) ||
		    (result->status == RESULT_INTERRUPTED && *result->provider) ||
		    (is_error(result) &&
		     (result->node == NOT_SET ? had_outage || result->nodes.count : !is_last)))
			continue;
		if (is_summary(result))
			burn_in_log_period(&own->log, result, &period);
		burn_in_log_result(&own->log, result);
	}
}

/* The cycle with the most bad pairs is the one to look at, and of those the most complete. */
static bool tells_as_much(const struct fleet *fleet, const struct fleet *as)
{
	const double *own = fleet->cluster.pairs.with_status,
		     *other = as->cluster.pairs.with_status;
	double more_bad = own[STATUS_PAIR_BAD] + own[STATUS_PAIR_BROKEN] - other[STATUS_PAIR_BAD] -
			  other[STATUS_PAIR_BROKEN];

	return !as->nodes.each || more_bad > 0 ||
	       (more_bad == 0 && own[STATUS_PAIR_UNTESTED] <= other[STATUS_PAIR_UNTESTED]);
}

#define SWAP(a, b)                                                                                 \
	do {                                                                                       \
		typeof(a) swapped = (a);                                                           \
		(a) = (b);                                                                         \
		(b) = swapped;                                                                     \
	} while (0)

/* The parts of a document that are of one cycle. The others are of the whole run as they stand. */
static void swap_figures(struct fleet *a, struct fleet *b)
{
	SWAP(a->rails, b->rails);
	SWAP(a->nodes, b->nodes);
	SWAP(a->pairs, b->pairs);
	SWAP(a->replaced_pairs, b->replaced_pairs);
	SWAP(a->cluster.pairs, b->cluster.pairs);
	SWAP(a->cluster.rounds, b->cluster.rounds);
	SWAP(a->cluster.seed, b->cluster.seed);
}

/* Of contention the latest finding is kept, and of each node's being intermittent the first. */
static void keep_recovered(struct fleet *kept, struct fleet *cycle)
{
	if (cycle->contention.count)
		SWAP(kept->contention, cycle->contention);
	list_for_each(found, cycle->intermittent) {
		bool is_new = true;

		list_for_each(known, kept->intermittent)
			is_new &= known->node != found->node;
		if (is_new)
			record_copy(&fleet_intermittent_record, LIST_ADD(kept->intermittent),
				    found);
	}
}

/* Gives whether this cycle's figures are now the ones to show. */
static bool keep_cycle(struct cluster_run *run, struct document *cycle, bool is_last)
{
	struct cluster_burn_in *own = run->burn_in;
	double to_s = now_s(run);

	own->log.record.cycles++;
	episodes_log(run, to_s);
	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		if (cycle->fleet.nodes.each[rank].status != NODE_UNTESTED)
			burn_in_log_good(&own->log, rank, own->cycle_from_s, to_s);
	keep_results(own, cycle, to_s, is_last);
	lasting_suspects_keep(run, &cycle->fleet, is_last);
	keep_recovered(&own->kept, &cycle->fleet);
	own->cycle_from_s = to_s;
	if (!tells_as_much(&cycle->fleet, &own->kept))
		return false;
	own->log.record.shown_cycle = own->log.record.cycles;
	return true;
}

static void write_findings_to(struct cluster_run *run, struct document *document)
{
	const struct cluster *real = run->cluster;
	struct cluster redirected = *real;

	redirected.document = record_init(&document_record, document);
	run->cluster = &redirected;
	findings_write(run);
	run->cluster = real;
}

static bool can_go_on(const struct cluster_run *run)
{
	size_t reachable = 0;

	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		reachable += run->coordinator.nodes[rank].presence == NODE_PRESENT ||
			     run->coordinator.nodes[rank].channel.fd >= 0;
	return reachable >= 2 && !run->coordinator.cause.status &&
	       clock_now_ns() < run->burn_in->ends_at_ns;
}

bool burn_in_next_cycle(struct cluster_run *run)
{
	struct document cycle;

	if (!run->burn_in || !can_go_on(run))
		return false;
	write_findings_to(run, &cycle);

	bool is_idle = !has_summary(&cycle), goes_on = !is_idle || run->burn_in->log.record.cycles;

	if (goes_on && keep_cycle(run, &cycle, false))
		swap_figures(&cycle.fleet, &run->burn_in->kept);
	document_clear(&cycle);
	if (!goes_on)
		return false;
	coordinator_readmit(&run->coordinator);
	cluster_plan_again(run);
	if (is_idle)
		coordinator_pause(&run->coordinator, IDLE_CYCLE_NS);
	return true;
}

static void put_results(const struct cluster_run *run)
{
	const struct cluster_burn_in *own = run->burn_in;
	struct document *document = run->cluster->document;
	struct results results =
		burn_in_log_results(&own->log, &run->cluster->acceptance->sections->spec);

	results_free(&document->results);
	document->origin.verdict = VERDICT_INCOMPLETE;
	list_for_each(result, results)
		document_add(document, result);
	results_free(&results);
	list_for_each(shortfall, own->shortfalls)
		document_add(document, shortfall);
	if (own->short_cycles && !own->shortfalls.count)
		strings_add(&document->fleet.cluster.warnings,
			    "%zu cycle%s could not judge everything; in the latest, %s",
			    own->short_cycles, plural(own->short_cycles), own->short_reason);
	if (run->coordinator.cause.status == STATUS_ERROR)
		cluster_add_error(run, &run->coordinator.cause);
	else if (!run->coordinator.cause.status && clock_now_ns() < own->ends_at_ns)
		cluster_add_shortfall(run,
				      "the burn-in ended early, with fewer than two ranks left");
}

void burn_in_conclude(struct cluster_run *run)
{
	struct document *document = run->cluster->document;
	struct cluster_burn_in *own = run->burn_in;

	if (!own || !(own->log.record.cycles || has_summary(document)))
		return;
	if (!keep_cycle(run, document, true)) {
		for (size_t i = 0; i < own->kept.rails.count; i++) /* which are of all cycles */
			SWAP(document->fleet.rails.each[i].departures,
			     own->kept.rails.each[i].departures);
		swap_figures(&document->fleet, &own->kept);
	}
	SWAP(document->fleet.contention, own->kept.contention);
	SWAP(document->fleet.intermittent, own->kept.intermittent);
	burn_in_log_summarise(&own->log, now_s(run), &document->burn_in);
	lasting_suspects_put(run);
	put_results(run);
}

struct text burn_in_progress(const struct cluster_run *run)
{
	uint64_t ends_at_ns = run->burn_in->ends_at_ns;

	return text_format("cycle %.0f, %s left", run->burn_in->log.record.cycles + 1,
			   rough_time_text(ends_at_ns - MIN(clock_now_ns(), ends_at_ns)).s);
}
