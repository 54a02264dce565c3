#include "cluster/episodes.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/pattern_case.h"
#include "judge/intermittent.h"
#include "run/events.h"

/*
 * A try at a node that is down keeps all others waiting for a timeout. So after a few it is left
 * out for a quarter of the time that it has been down, up to this many timeouts.
 */
enum { TRIES_BEFORE_PAUSE = 3, LONGEST_PAUSE_TIMEOUTS = 10 };

static void plan_next_try(const struct cluster_run *run, struct rank_rail *rank, bool is_down,
			  uint64_t start_ns)
{
	uint64_t now = clock_now_ns();

	rank->failed_tries = is_down ? rank->failed_tries + 1 : 0;
	if (rank->failed_tries == 1)
		rank->down_since_ns = start_ns;
	if (rank->failed_tries >= TRIES_BEFORE_PAUSE)
		rank->next_try_ns = now + MIN((now - rank->down_since_ns) / 4,
					      LONGEST_PAUSE_TIMEOUTS * run->coordinator.timeout_ns);
}

void episodes_observe(const struct cluster_run *run, struct rail *rail, uint32_t index,
		      uint64_t start_ns)
{
	const struct pair *pair = &rail->matrix.pairs[index];
	const struct node *nodes = run->coordinator.nodes;
	bool is_down = pair->state == PAIR_BROKEN;

	if (!run->burn_in || pair->is_corrupt)
		return;
	if (is_down)
		start_ns = MAX(start_ns, MAX(nodes[pair->a].progressed_at_ns,
					     nodes[pair->b].progressed_at_ns));
	*LIST_ADD(rail->observations) = (struct observation){
		.ends = { pair->a, pair->b },
		.from_s = coordinator_seconds(&run->coordinator, start_ns),
		.to_s = coordinator_seconds(&run->coordinator, clock_now_ns()),
		.health = is_down ? HEALTH_DOWN : HEALTH_UNKNOWN,
	};
	plan_next_try(run, &rail->ranks[pair->a], is_down, start_ns);
	plan_next_try(run, &rail->ranks[pair->b], is_down, start_ns);
}

static uint32_t pair_of(const struct rail *rail, const struct observation *observation)
{
	return matrix_find(&rail->matrix, observation->ends[0], observation->ends[1]);
}

void episodes_judge(const struct cluster_run *run, struct rail *rail)
{
	if (rail->observations.count)
		judge_fleet(&rail->matrix, &run->cluster->standards);
	list_for_each(observation, rail->observations) {
		const struct pair *pair = &rail->matrix.pairs[pair_of(rail, observation)];

		if (observation->health == HEALTH_UNKNOWN && !pair->starved)
			observation->health = pair->flaws ? HEALTH_SLOW : HEALTH_GOOD;
	}
}

/* Routes and neighbours come back later than the link does. */
static bool link_was_down(const struct cluster_run *run, const struct observation *observation,
			  int end)
{
	return node_was_down(&run->coordinator.nodes[observation->ends[end]],
			     observation->from_s - (double)run->coordinator.timeout_ns / 1e9,
			     observation->to_s);
}

static void add_evidence(const struct cluster_run *run, const struct rail *rail,
			 const bool *is_intermittent, struct observation *observation)
{
	unsigned down = 0, named = 0;

	for (int end = 0; end < 2; end++) {
		uint32_t rank = observation->ends[end];

		down |= (unsigned)link_was_down(run, observation, end) << end;
		named |= (unsigned)(is_intermittent[rank] ||
				    explanation_names(&rail->explanation, rank))
			 << end;
	}
	observation->suspected = down ? down : named;
	observation->is_confirmed =
		pair_status_is_bad(rail_pair_status(rail, pair_of(rail, observation)));
}

static void attribute(const struct cluster_run *run, struct rail *rail)
{
	struct intermittents found = intermittents_find(&rail->matrix, &rail->explanation);
	bool *is_intermittent = allocate(rail->matrix.nodes, sizeof(bool));

	list_for_each(intermittent, found)
		is_intermittent[intermittent->node] = true;
	list_for_each(observation, rail->observations)
		if (observation->health > HEALTH_GOOD)
			add_evidence(run, rail, is_intermittent, observation);
	streaks_attribute(rail->observations.each, rail->observations.count, rail->streaks,
			  rail->matrix.nodes);
	intermittents_free(&found);
	free(is_intermittent);
}

/* One of being down is an event too, unless a link's going down accounts for it. */
static void log_episode(struct cluster_run *run, uint32_t rank, struct episode episode)
{
	struct coordinator *coordinator = &run->coordinator;
	uint64_t from_ns = coordinator->started_ns + nearest_count(episode.from_seconds * 1e9);

	burn_in_log_episode(&run->burn_in->log, rank, &episode);
	if (episode.state == HEALTH_DOWN)
		node_add_event(coordinator, &coordinator->nodes[rank], EVENT_OUTAGE, episode.device,
			       from_ns, from_ns + nearest_count(episode.seconds * 1e9));
}

static void log_fault(struct cluster_run *run, const struct rail *rail,
		      const struct observation *observation, int end)
{
	uint32_t rank = observation->ends[end];
	const struct result *failure = rail_symptom(rail, pair_of(rail, observation)).result;
	double from_s = observation->since_s[end];

	log_episode(run, rank,
		    (struct episode){ observation->health, from_s, observation->to_s - from_s,
				      rail->ranks[rank].setup.domain,
				      failure ? failure->reason : no_string });
}

static void log_observation(struct cluster_run *run, const struct rail *rail,
			    const struct observation *observation)
{
	bool is_slow_link = observation->health == HEALTH_SLOW && !observation->suspected &&
			    observation->at_fault == (AT_A | AT_B);

	for (int end = 0; end < 2 && !is_slow_link; end++)
		if (observation->at_fault >> end & 1 && !link_was_down(run, observation, end))
			log_fault(run, rail, observation, end);
}

/* While the coordinator's own link is down, it hears nobody. */
static void log_silence(struct cluster_run *run, uint32_t rank, double now_s)
{
	const struct coordinator *coordinator = &run->coordinator;
	const struct node *node = &coordinator->nodes[rank];
	double from_s = coordinator_seconds(coordinator, node->lost_at_ns);
	double to_s = node->returned_at_ns ? coordinator_seconds(coordinator, node->returned_at_ns)
					   : now_s;

	if ((coordinator->cause.status && (node->was_signalled || node->is_excused)) ||
	    (coordinator->own && node->loss == LOSS_SILENT &&
	     node_was_down(coordinator->own, from_s, from_s)))
		return;
	log_episode(run, rank,
		    (struct episode){ HEALTH_DOWN, from_s, to_s - from_s, no_string,
				      "nothing was heard from its rank" });
}

static void log_lacks(struct cluster_run *run, const struct rail *rail, double now_s)
{
	double from_s = run->burn_in->cycle_from_s;

	for (uint32_t rank = 0; rank < rail->matrix.nodes; rank++)
		if (rail->ranks[rank].lack)
			burn_in_log_episode(&run->burn_in->log, rank,
					    &(struct episode){ HEALTH_DOWN, from_s, now_s - from_s,
							       rail->domain.s,
							       rail->ranks[rank].lack });
}

/* Of when a node failed a pattern, little more is known than the cycle. */
static void log_pattern_suspect(struct cluster_run *run, const struct pattern_suspect *suspect,
				double now_s)
{
	const struct node *node = &run->coordinator.nodes[suspect->rank];
	double from_s = run->burn_in->cycle_from_s;

	if (node_was_down(node, from_s, now_s))
		return;
	if (suspect->is_broken)
		from_s =
			MAX(from_s, coordinator_seconds(&run->coordinator, node->progressed_at_ns));
	log_episode(run, suspect->rank,
		    (struct episode){ suspect->is_broken ? HEALTH_DOWN : HEALTH_SLOW, from_s,
				      now_s - from_s, no_string, suspect->reason });
}

void episodes_log(struct cluster_run *run, double now_s)
{
	for (uint32_t rank = 0; rank < run->coordinator.count; rank++) {
		burn_in_log_links(&run->burn_in->log, rank, &run->coordinator.nodes[rank].events,
				  now_s);
		if (run->coordinator.nodes[rank].presence != NODE_PRESENT)
			log_silence(run, rank, now_s);
	}
	list_for_each(rail, run->rails) {
		log_lacks(run, rail, now_s);
		attribute(run, rail);
		list_for_each(observation, rail->observations)
			log_observation(run, rail, observation);
	}
	list_for_each(own, run->patterns)
		list_for_each(suspect, own->suspects)
			log_pattern_suspect(run, suspect, now_s);
}
