#include "cluster/burn_in.h"

#include <stdlib.h>

#include "base/units.h"
#include "cluster/absences.h"
#include "judge/burn_in.h"
#include "run/events.h"

/* A node's latest bad figure. Its episode goes on until a like figure is good. */
struct spell {
	enum health state;
	uint32_t test;
	enum side side;
	double until_s;
	size_t bad; /* figures in this cycle that are laid to it or to a partner */
};

struct cluster_burn_in {
	struct burn_in_log log;
	struct spell *spells;	   /* for each rank */
	struct strings shortfalls; /* the first cycle's, until another has none */
	size_t short_cycles;	   /* that had any */
	const char *short_reason;  /* the latest */
	uint64_t ends_at_ns;
	double cycle_from_s;
};

void burn_in_open(struct cluster_run *run)
{
	uint64_t planned_ns = run->cluster->options->burn_in_ns;

	if (!planned_ns)
		return;

	struct cluster_burn_in *own = run->burn_in = allocate(1, sizeof(*own));

	burn_in_log_open(&own->log, planned_ns, run->hosts.count);
	for (size_t rank = 0; rank < run->hosts.count; rank++)
		string_set(&own->log.record.nodes.each[rank].host, rank_name(run, rank));
	own->spells = allocate(run->hosts.count, sizeof(*own->spells));
	own->ends_at_ns = clock_now_ns() + planned_ns;
	own->cycle_from_s = cluster_now_s(run);
}

void burn_in_close(struct cluster_run *run)
{
	if (!run->burn_in)
		return;
	burn_in_log_close(&run->burn_in->log);
	strings_free(&run->burn_in->shortfalls);
	string_free(run->burn_in->short_reason);
	free(run->burn_in->spells);
	free(run->burn_in);
}

bool burn_in_is_repeating(const struct cluster_run *run)
{
	return run->burn_in && run->burn_in->log.record.cycles > 0;
}

bool burn_in_is_over(const struct cluster_run *run)
{
	return burn_in_is_repeating(run) && clock_now_ns() >= run->burn_in->ends_at_ns;
}

/* If the first cycle measures nothing, the run is no burn-in. */
static bool has_measured(const struct cluster_run *run)
{
	list_for_each(test, run->tests)
		if (test->cycle.sample.count)
			return true;
	return burn_in_is_repeating(run);
}

bool burn_in_goes_on(const struct cluster_run *run)
{
	size_t reachable = 0;

	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		reachable += run->coordinator.nodes[rank].presence == NODE_PRESENT ||
			     run->coordinator.nodes[rank].channel.fd >= 0;
	return run->burn_in && reachable >= 2 && !run->coordinator.cause.status &&
	       has_measured(run) && clock_now_ns() < run->burn_in->ends_at_ns;
}

/* An outage is also recorded as an event, unless a link-down event already covers that time. */
static void log_episode(struct cluster_run *run, uint32_t rank, struct episode episode)
{
	struct coordinator *coordinator = &run->coordinator;
	uint64_t from_ns = coordinator->started_ns + nearest_count(episode.from_seconds * 1e9);

	burn_in_log_episode(&run->burn_in->log, rank, &episode);
	if (episode.state == HEALTH_DOWN)
		node_add_event(coordinator, &coordinator->nodes[rank], EVENT_OUTAGE, episode.device,
			       from_ns, from_ns + nearest_count(episode.seconds * 1e9));
}

/*
 * A finding goes on covering its nodes' flows after their fault has ended. So a figure counts
 * against an end only if the other end has not had far more bad ones in this cycle.
 */
static bool counts_against(const struct cluster_run *run, const struct observation *observation,
			   uint32_t rank)
{
	const struct spell *spells = run->burn_in->spells;
	const struct counts *rails = &run->judge.log.tests.each[observation->test].rails;
	const struct finding *cause = cause_of(&run->judge, observation);

	if (!cause || !finding_is_fault(cause) || cause->component == COMPONENT_LINK ||
	    2 * spells[rank].bad < spells[partner_in(observation, rank)].bad)
		return false;
	list_for_each(finding, run->judge.findings)
		if ((finding == cause ||
		     (finding_blames_nodes(cause) && finding_blames_nodes(finding))) &&
		    counts_have(&finding->nodes, rank) && rails_overlap(&finding->rails, rails))
			return true;
	return false;
}

static void count_bad_figures(const struct cluster_run *run)
{
	const struct log *log = &run->judge.log;

	for (size_t rank = 0; rank < log->nodes; rank++)
		run->burn_in->spells[rank].bad = 0;
	for (size_t i = log->carried; i < log->observations.count; i++) {
		const struct observation *observation = &log->observations.each[i];
		const struct finding *cause = cause_of(&run->judge, observation);

		for (enum side side = SENDER; side < SIDES; side++)
			run->burn_in->spells[flow_end(observation->flow, side)].bad +=
				cause && finding_blames_nodes(cause);
	}
}

/* Routes and neighbours come back later than a link does, so that time is the link's too. */
static void log_figure(struct cluster_run *run, const struct observation *observation,
		       enum side side)
{
	const struct counts *rails = &run->judge.log.tests.each[observation->test].rails;
	enum health state = observation_has_failed(observation) ? HEALTH_DOWN : HEALTH_SLOW;
	uint32_t rank = flow_end(observation->flow, side);
	struct spell *spell = &run->burn_in->spells[rank];

	burn_in_log_good(&run->burn_in->log, rank, observation->from_s, observation->to_s);
	if (!observation->reading.marks &&
	    (spell->state == HEALTH_DOWN ||
	     (spell->test == observation->test && spell->side == side)))
		spell->state = HEALTH_GOOD;
	if (!counts_against(run, observation, rank) ||
	    node_was_down(&run->coordinator.nodes[rank],
			  observation->from_s - (double)run->coordinator.timeout_ns / 1e9,
			  observation->to_s))
		return;

	double from_s = spell->state == state ? spell->until_s : observation->from_s;

	log_episode(
		run, rank,
		(struct episode){ state, from_s, observation->to_s - from_s,
				  run->rails.each[*rails->each].ports[rank].setup.domain,
				  observation->result ? observation->result->reason : no_string });
	*spell = (struct spell){ state, observation->test, side, observation->to_s, spell->bad };
}

static void log_absence(struct cluster_run *run, uint32_t rank, double now_s)
{
	const struct coordinator *coordinator = &run->coordinator;
	const struct node *node = &coordinator->nodes[rank];
	double from_s = coordinator_seconds(coordinator, node->lost_at_ns);
	double to_s = node->returned_at_ns ? coordinator_seconds(coordinator, node->returned_at_ns)
					   : now_s;

	if (absence_is_its_own(run, rank))
		log_episode(run, rank,
			    (struct episode){ HEALTH_DOWN, from_s, to_s - from_s, no_string,
					      "nothing was heard from its rank" });
	from_s = run->burn_in->cycle_from_s;
	list_for_each(rail, run->rails)
		if (rail->ports[rank].lack)
			burn_in_log_episode(&run->burn_in->log, rank,
					    &(struct episode){ HEALTH_DOWN, from_s, now_s - from_s,
							       rail->domain.s,
							       rail->ports[rank].lack });
}

/* What one cycle could not judge, the next may. It makes the verdict incomplete if none does. */
static void keep_shortfalls(struct cluster_run *run)
{
	struct cluster_burn_in *own = run->burn_in;

	if (!own->log.record.cycles)
		strings_extend(&own->shortfalls, &run->shortfalls);
	else if (!burn_in_goes_on(run) && run->shortfalls.count)
		return; /* the last cycle was cut short */
	if (!run->shortfalls.count) {
		strings_free(&own->shortfalls);
		return;
	}
	own->short_cycles++;
	string_set(&own->short_reason, *run->shortfalls.each);
}

void burn_in_fold(struct cluster_run *run, bool is_shown)
{
	struct cluster_burn_in *own = run->burn_in;
	const struct log *log = &run->judge.log;
	double now_s = cluster_now_s(run);

	if (!own || !has_measured(run))
		return;
	keep_shortfalls(run);
	own->log.record.cycles++;
	if (is_shown)
		own->log.record.shown_cycle = own->log.record.cycles;
	for (uint32_t rank = 0; rank < run->hosts.count; rank++) {
		burn_in_log_links(&own->log, rank, &run->coordinator.nodes[rank].events, now_s);
		log_absence(run, rank, now_s);
	}
	count_bad_figures(run);
	for (size_t i = log->carried; i < log->observations.count; i++)
		for (enum side side = SENDER; side < SIDES; side++)
			log_figure(run, &log->observations.each[i], side);
	list_for_each(result, run->results) {
		struct part period = burn_in_period(result, own->cycle_from_s, now_s);

		if (result_is_whole(result))
			burn_in_log_period(&own->log, result, &period);
		if (result->status != RESULT_INTERRUPTED)
			burn_in_log_result(&own->log, result);
	}
	own->cycle_from_s = now_s;
}

void burn_in_conclude(struct cluster_run *run)
{
	const struct cluster_burn_in *own = run->burn_in;

	if (!burn_in_is_repeating(run))
		return;
	burn_in_log_summarise(&own->log, cluster_now_s(run), &run->cluster->document->burn_in);
	results_free(&run->results);
	run->results = burn_in_log_results(&own->log, &run->cluster->acceptance->sections->spec);
	strings_free(&run->shortfalls);
	strings_extend(&run->shortfalls, &own->shortfalls);
	if (own->short_cycles && !own->shortfalls.count)
		cluster_warn(run, "%zu cycle%s could not judge everything; in the latest, %s",
			     own->short_cycles, plural(own->short_cycles), own->short_reason);
	if (!run->coordinator.cause.status && clock_now_ns() < own->ends_at_ns)
		strings_add(&run->shortfalls,
			    "the burn-in ended early, with fewer than two ranks left");
}

struct text burn_in_progress(const struct cluster_run *run)
{
	uint64_t ends_at_ns = run->burn_in->ends_at_ns;

	return text_format("cycle %.0f, %s left", run->burn_in->log.record.cycles + 1,
			   rough_time_text(ends_at_ns - MIN(clock_now_ns(), ends_at_ns)).s);
}
