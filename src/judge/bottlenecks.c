/*
 * The flows out of a group that shares a link add up to that link's capacity whenever they are
 * slow, and never to more. The same holds for the flows into it. So a guess at a group is scored by
 * the slow figures that it explains in this way.
 */
#include "judge/bottlenecks.h"

#include <stdlib.h>

#include "judge/excuses.h"
#include "judge/leftovers.h"

#define SPLIT_SHARE 0.75

enum {
	LEAST_SPLIT = 6, /* members, of a guess that may be two groups */
	GUESSES_MAX = 12,
	MISSES_MAX = 3,
	GUESSED_NODES_MAX = 64,
	SEEDS = 3,
	LOADED_RUNS = 2,
	GOOD_WEIGHT = 2, /* a good flow through a full link counts more against a guess */
	LEAST_SCORE = 4,
	LEAST_PLANNED = 4, /* one round of pairs does not tell which ends share the link */
};

/* The flows of one experiment that leave a group, or that enter it. */
struct crossing {
	double sum;
	int flows, score;
};

/* One end of a flow. */
struct incidence {
	uint32_t partner, crossing; /* the latter is its experiment's first */
	enum side side;
	float value;
	int score; /* for a guess through whose full link it goes */
};

struct guess {
	struct counts members;
	double capacity;
	int score;
	bool group_sends;
};

struct search {
	struct inquiry *inquiry;
	LIST(struct incidence) * at; /* for each node */
	bool *is_taken;		     /* it was in an earlier guess */

	size_t planned;	     /* experiments */
	size_t most_members; /* of the guesses that are being made */
	size_t largest;	     /* that a group can be */
	size_t known_size;   /* of the largest group that is known, or 0 */
	size_t other_side;   /* the size of the rest, if one group is known */

	/* The group that is being scored, and the best so far. */
	LIST(struct crossing) crossings;
	LIST(uint32_t) members;
	bool *is_member;
	struct guess best;
};

/* A flow that a fault has slowed takes its part of a link, and says nothing of it. */
static int score_of(const struct judge *judge, const struct observation *observation)
{
	const struct finding *cause = cause_of(judge, observation);

	if (cause && finding_is_fault(cause))
		return 0;
	return observation_is_bad(observation) ? 1 : -GOOD_WEIGHT;
}

static void enter_flows(struct search *search)
{
	const struct inquiry *inquiry = search->inquiry;
	uint32_t experiment = 0;

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		if (!observation_is_figure(observation) || observation->company < 2)
			continue;
		search->planned += observation->experiment != experiment &&
				   observation->purpose == PURPOSE_SCREEN;
		for (int i = 0; observation->experiment != experiment && i < SIDES; i++)
			LIST_ADD(search->crossings)->flows = 0;
		experiment = observation->experiment;
		for (enum side side = SENDER; side < SIDES; side++)
			*LIST_ADD(search->at[flow_end(observation->flow, side)]) =
				(struct incidence){
					flow_end(observation->flow, !side),
					(uint32_t)search->crossings.count - SIDES,
					side,
					observation->value,
					score_of(inquiry->judge, observation),
				};
	}
}

/* Take the node into the group, or with a `sign` of -1 out of it. */
static void move(struct search *search, uint32_t node, int sign)
{
	list_for_each(end, search->at[node]) {
		bool is_inside = search->is_member[end->partner];
		struct crossing *crossing =
			&search->crossings
				 .each[end->crossing + (is_inside ? !end->side : end->side)];
		int change = is_inside ? -sign : sign;

		crossing->sum += change * (double)end->value;
		crossing->flows += change;
		crossing->score += change * end->score;
	}
	search->is_member[node] = sign > 0;
	if (sign > 0)
		*LIST_ADD(search->members) = node;
	else
		search->members.count--;
}

static void empty_group(struct search *search)
{
	while (search->members.count)
		move(search, search->members.each[search->members.count - 1], -1);
}

/* Returns the group's score, and keeps the group if it is the best. */
static int consider(struct search *search)
{
	int scores[SIDES] = { 0 };
	double capacity = 0;

	list_for_each(crossing, search->crossings)
		capacity = MAX(capacity, crossing->sum);
	list_for_each(crossing, search->crossings)
		if (crossing->flows > 1 && crossing->sum >= FULL_SHARE * capacity)
			scores[(crossing - search->crossings.each) % SIDES] += crossing->score;

	int score = scores[SENDER] + scores[RECEIVER];

	if (search->members.count < 2 || search->members.count == search->other_side ||
	    score < search->best.score ||
	    (score == search->best.score && search->members.count >= search->best.members.count))
		return score;
	search->best.members.count = 0;
	list_for_each(node, search->members)
		counts_insert(&search->best.members, *node);
	search->best = (struct guess){ search->best.members, capacity, score,
				       scores[SENDER] >= scores[RECEIVER] };
	return score;
}

/* The branches of a topology, at each level, are the nodes that are within some distance. */
static void guess_branches(struct search *search)
{
	const struct placement *placement = search->inquiry->test->placement;
	bool is_new = true;

	for (unsigned reach = 1; placement->leaves > 1 && reach < DISTANCE_NO_PATH; reach += 2) {
		for (size_t place = 0; place < placement->nodes; place++) {
			uint32_t node = placement->order[place];
			unsigned onward = place + 1 < placement->nodes
						  ? placement_distance(placement, node,
								       placement->order[place + 1])
						  : DISTANCE_UNKNOWN;

			move(search, node, 1);
			is_new &= !search->is_taken[node];
			if (onward <= reach && onward != DISTANCE_UNKNOWN)
				continue;
			if (is_new && 2 * search->members.count <= placement->nodes + 1)
				consider(search);
			empty_group(search);
			is_new = true;
		}
	}
}

/* As a rule, the hosts of a switch have ranks that follow each other. */
static void guess_ranges(struct search *search)
{
	size_t nodes = search->inquiry->judge->log.nodes;

	for (uint32_t first = 0; first < nodes; first++) {
		for (uint32_t node = first;
		     node < MIN(nodes, first + search->most_members) && !search->is_taken[node];
		     node++) {
			move(search, node, 1);
			consider(search);
		}
		empty_group(search);
	}
}

static int most_often_slow_first(const void *left, const void *right, void *context)
{
	const struct search *search = context;
	const uint32_t nodes[] = { *(const uint32_t *)left, *(const uint32_t *)right };
	int more = 0;

	for (size_t i = 0; i < COUNT_OF(nodes); i++)
		list_for_each(end, search->at[nodes[i]])
			more += (i ? 1 : -1) * (end->score > 0);
	return more ? more : (int)nodes[0] - (int)nodes[1];
}

/* Returns the candidate that adds the most to the group's score. */
static uint32_t best_addition(struct search *search, const uint32_t *candidates, size_t count)
{
	uint32_t best = NOBODY;
	int most = INT32_MIN;

	for (const uint32_t *node = candidates; node < candidates + count; node++) {
		if (search->is_member[*node])
			continue;
		move(search, *node, 1);

		int score = consider(search);

		best = score > most ? *node : best;
		most = MAX(most, score);
		move(search, *node, -1);
	}
	return best;
}

/* For ranks in any order: the nodes that are slow most often, and groups grown from those. */
static void guess_by_growing(struct search *search)
{
	LIST(uint32_t) candidates = { 0 };

	LIST_OPEN(candidates);
	list_for_each(node, search->inquiry->order)
		if (!search->is_taken[*node])
			*LIST_ADD(candidates) = *node;
	qsort_r(candidates.each, candidates.count, sizeof(uint32_t), most_often_slow_first, search);
	candidates.count = MIN(candidates.count, GUESSED_NODES_MAX);
	for (size_t seed = 0; seed <= SEEDS && seed < candidates.count; seed++) {
		for (size_t size = 0; size < MIN(search->most_members, candidates.count); size++) {
			move(search,
			     seed == SEEDS ? candidates.each[size]
			     : size ? best_addition(search, candidates.each, candidates.count)
				    : candidates.each[seed],
			     1);
			consider(search);
		}
		empty_group(search);
	}
	free(candidates.each);
}

static bool is_in_known_group(const struct inquiry *inquiry, uint32_t node)
{
	list_for_each(finding, inquiry->judge->findings)
		if (finding_is_contention_in(finding, inquiry_test_index(inquiry)) &&
		    counts_have(&finding->nodes, node))
			return true;
	return false;
}

/*
 * Flows into a known group are slow whoever sends them. So a guess is tried with the nodes outside
 * those, unless it is itself all that is left.
 */
static struct counts list_partners(const struct inquiry *inquiry, const struct counts *members,
				   bool is_guess)
{
	struct counts others = { 0 }, outside = { 0 };

	list_for_each(node, inquiry->order) {
		if (counts_have(members, *node))
			continue;
		*LIST_ADD(others) = *node;
		if (!is_in_known_group(inquiry, *node))
			*LIST_ADD(outside) = *node;
	}

	bool uses_all = !is_guess || !outside.count;

	free(uses_all ? outside.each : others.each);
	return uses_all ? others : outside;
}

/* The partners are spread over the rest, so that they fill no link of their own. */
static struct flows list_flows(const struct inquiry *inquiry, const struct counts *members,
			       bool group_sends, bool is_guess, size_t shift)
{
	struct counts others = list_partners(inquiry, members, is_guess);
	struct flows flows = { 0 };
	size_t most = MIN(members->count, others.count);

	list_for_each(member, *members) {
		if (flows.count == most)
			break;

		size_t place = (flows.count * others.count / most + shift) % others.count;
		struct flow flow = { (uint32_t)*member, (uint32_t)others.each[place] };

		if (inquiry_may_run(inquiry, flow))
			*LIST_ADD(flows) = group_sends ? flow : flow_turned(flow);
	}
	if (is_guess && flows.count == others.count && others.count + 1 < members->count)
		flows.count = 0; /* the members that had no partner would not be borne out */
	free(others.each);
	return flows;
}

/* With a capacity to meet, the members must all be slow, so that none is of another switch. */
static bool run_loaded(struct inquiry *inquiry, struct flows flows, double capacity,
		       struct contention *contention)
{
	struct observations outcomes = inquiry_run_together(inquiry, flows);
	const struct observation *laggard = find_laggard(inquiry->judge, outcomes);
	double sum = 0, slow_sum = 0;

	contention->flows = 0;
	list_for_each(outcome, outcomes) {
		sum += outcome->value;
		outcome->reading.was_repeated = outcome != laggard; /* it was meant to be slow */
		if (outcome->value <= 0 || outcome->value >= CONTENDED_SHARE * contention->alone)
			continue;
		contention->flows++;
		slow_sum += outcome->value;
		if (outcome != laggard)
			contention->least_share =
				fmin(contention->least_share, outcome->reading.share);
	}
	contention->loaded += slow_sum / (double)contention->flows / LOADED_RUNS;
	if (capacity > 0)
		return contention->flows > 1 &&
		       fmin(sum, capacity) >= FULL_SHARE * fmax(sum, capacity) &&
		       (contention->flows == flows.count);
	return contention->flows > 1 && 2 * contention->flows > flows.count;
}

bool bottlenecks_try(struct inquiry *inquiry, const struct counts *members, bool group_sends,
		     double capacity)
{
	struct contention contention = { inquiry_test_index(inquiry), .least_share = 1,
					 .group_sends = group_sends };
	bool holds = true;

	for (size_t run = 0; holds && run < LOADED_RUNS; run++) {
		struct flows flows = list_flows(inquiry, members, group_sends, capacity > 0, run);
		const struct observation *alone = NULL;

		if (flows.count > 1 && flows.count <= (inquiry->tester->concurrency ?: SIZE_MAX))
			alone = inquiry_run_control(inquiry,
						    run ? flow_turned(*flows.each) : *flows.each);
		holds = alone && inquiry_is_good(inquiry, alone);
		contention.alone = holds ? fmax(contention.alone, alone->value) : 0;
		holds = holds && run_loaded(inquiry, flows, capacity, &contention);
		free(flows.each);
	}
	if (holds)
		finding_add(inquiry->judge,
			    (struct finding){ COMPONENT_GROUP, SYMPTOM_SLOW, SHOWS_TOGETHER,
					      *members, inquiry->test->rails,
					      .contention = contention });
	return holds;
}

/* Half of the nodes behind one link can still fill it. Half of those behind two links cannot. */
static bool has_several_links(struct inquiry *inquiry, const struct guess *guess)
{
	const struct counts half = { guess->members.each, guess->members.count / 2 };
	struct flows flows = list_flows(inquiry, &guess->members, guess->group_sends, true, 0);
	size_t kept = 0, slow = 0;
	double sum = 0;

	list_for_each(flow, flows)
		if (counts_have(&half, guess->group_sends ? flow->from : flow->to))
			flows.each[kept++] = *flow;
	flows.count = kept;

	struct observations outcomes = inquiry_run_together(inquiry, flows);

	list_for_each(outcome, outcomes) {
		outcome->reading.was_repeated = true; /* it was meant to be slow */
		slow += outcome->reading.marks != 0;
		sum += outcome->value;
	}
	free(flows.each);
	return slow > 1 && 2 * slow > kept && sum < SPLIT_SHARE * guess->capacity;
}

static size_t take_known_groups(struct search *search)
{
	size_t test = inquiry_test_index(search->inquiry), count = 0;

	list_for_each(finding, search->inquiry->judge->findings) {
		if (!finding_is_contention_in(finding, test) || !finding->nodes.count)
			continue;
		count++;
		search->known_size = MAX(search->known_size, finding->nodes.count);
		search->other_side =
			count == 1 ? search->inquiry->judge->log.nodes - finding->nodes.count : 0;
		list_for_each(node, finding->nodes)
			search->is_taken[*node] = true;
	}
	return count;
}

static bool has_open_figures(struct inquiry *inquiry)
{
	excuse_contended(inquiry);
	log_for_each(observation, &inquiry->judge->log, inquiry->test)
		if (observation_is_open(observation) && observation->reading.was_repeated)
			return true;
	return leftovers_exceed_noise(inquiry->judge, inquiry_test_index(inquiry));
}

/* A range of ranks wins over a grown set, unless that is much better. */
static void guess_up_to(struct search *search, size_t most_members)
{
	search->most_members = MIN(most_members, GUESSED_NODES_MAX);
	search->best.score = LEAST_SCORE - 1;
	guess_ranges(search);
	search->best.score += search->best.members.count ? search->best.score / 2 : 0;
	guess_by_growing(search);
}

/*
 * A branch of the topology is the likeliest guess. Next is a group no larger than a known one,
 * since leaves are alike, and two of them together explain more than either.
 */
static bool guess_and_try(struct search *search, size_t *misses)
{
	/* The second side of one link is no group of its own. */
	if (take_known_groups(search) == 1 && !has_open_figures(search->inquiry))
		return false;
	search->best = (struct guess){ search->best.members, .score = LEAST_SCORE / 2 - 1 };
	search->best.members.count = 0;
	guess_branches(search);

	bool is_branch = search->best.members.count;

	if (!is_branch && search->planned >= LEAST_PLANNED && !search->inquiry->test->is_pattern) {
		guess_up_to(search, search->known_size);
		if (!search->best.members.count)
			guess_up_to(search, search->largest);
	}
	if (!search->best.members.count)
		return false;
	if (!is_branch && search->best.members.count >= LEAST_SPLIT &&
	    search->best.members.count > search->known_size &&
	    has_several_links(search->inquiry, &search->best)) {
		search->largest = 2 * search->best.members.count / 3;
		return true;
	}
	*misses +=
		!bottlenecks_try(search->inquiry, &search->best.members, search->best.group_sends,
				 is_branch ? 0 : search->best.capacity);
	list_for_each(node, search->best.members)
		search->is_taken[*node] = true;
	return true;
}

bool bottlenecks_find(struct inquiry *inquiry)
{
	size_t nodes = inquiry->judge->log.nodes, misses = 0;
	struct search search = { inquiry, allocate(nodes, sizeof(*search.at)),
				 allocate(nodes, sizeof(bool)), .largest = (nodes + 1) / 2,
				 .is_member = allocate(nodes, sizeof(bool)) };

	LIST_OPEN(search.crossings);
	enter_flows(&search);
	for (size_t guesses = take_known_groups(&search);
	     guesses < GUESSES_MAX && misses < MISSES_MAX; guesses++)
		if (inquiry->is_over || !guess_and_try(&search, &misses))
			break;

	bool has_groups = take_known_groups(&search);

	for (size_t node = 0; node < nodes; node++)
		free(search.at[node].each);
	free(search.at);
	free(search.is_taken);
	free(search.is_member);
	free(search.crossings.each);
	free(search.members.each);
	free(search.best.members.each);
	return has_groups;
}
