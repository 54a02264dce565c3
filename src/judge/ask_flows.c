/*
 * Is it the flow itself? Each one that is still in doubt runs again, side by side with as many
 * others as proves harmless. One that is bad even alone is the fault of the whole fleet, of a
 * group's uplinks, or of its own link.
 */
#include <stdlib.h>

#include "judge/excuses.h"
#include "judge/noise.h"

#define FLEET_WIDE_SHARE 0.9

enum {
	FLEET_RUNS = 3,
	LINK_RUNS = 4,
	ERRATIC_LINK_RUNS = 12, /* enough to tell a link from paths that are bad half the time */
	ERRATIC_END = 3,
	UNDECIDED_RUNS = 12,
	STARVED_RUNS = 3,
	DEAD_ENDS_MAX = 3,
	NARROWING = 4,
	ALL_STEPS_MAX = 320, /* which leaves enough to examine what those steps have found */
	RANDOM_SPARE_STEPS = 32,
	SPARE_STEPS = 4, /* for excused figures, even when the spare time has run out */
};

/* An excuse that names no link may hide a fault, so such figures are retested as time allows. */
static bool is_loosely_excused(const struct inquiry *inquiry, const struct observation *observation)
{
	const struct finding *cause = cause_of(inquiry->judge, observation);

	return cause ? observation->reading.is_loose && !finding_is_fault(cause)
		     : observation->reading.marks & MARK_SHARED;
}

/* Contention may also hide a slow link, so in a small sweep each excused figure is retested. */
static bool is_excused(const struct inquiry *inquiry, const struct observation *observation)
{
	const struct finding *cause = cause_of(inquiry->judge, observation);

	return is_loosely_excused(inquiry, observation) ||
	       (cause && !finding_is_fault(cause) && inquiry->can_retest_all);
}

static bool is_pending(const struct inquiry *inquiry, const struct observation *observation)
{
	struct flow flow = observation->flow;

	return (observation->reading.cause == NOBODY || is_excused(inquiry, observation)) &&
	       inquiry->places[flow.from] != NOBODY && inquiry->places[flow.to] != NOBODY &&
	       MAX(inquiry->starved[flow.from], inquiry->starved[flow.to]) < STARVED_RUNS &&
	       flow_map_get(&inquiry->settled, flow_pair(flow)) == NOBODY;
}

struct ranking {
	const struct inquiry *inquiry;
	float (*best)[SIDES]; /* each node's best share with a far partner, in each role */
	size_t *runs;	      /* each node's figures so far */
};

/*
 * Open figures come first, the worst of them first. Of the excused, those that stand out come
 * first, and then those of the nodes that have never done better, as a steady fault would have it.
 * Where all will be retested, the nodes take turns, so that a passing fault gathers on none by
 * chance.
 */
static double urgency(const struct ranking *ranking, const struct observation *observation)
{
	struct flow flow = observation->flow;
	double share = fmin(observation->reading.share, 1);

	if (!is_excused(ranking->inquiry, observation))
		return share;
	if (observation->reading.stands_out)
		return 2 + share;
	if (ranking->inquiry->can_retest_all)
		return 4 + (double)MAX(ranking->runs[flow.from], ranking->runs[flow.to]);
	return 4 + fminf(ranking->best[flow.from][SENDER], ranking->best[flow.to][RECEIVER]) +
	       share / 10;
}

static int most_urgent_first(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;
	double first = a->reading.urgency, second = b->reading.urgency;

	return first < second || (first == second && a->ordinal < b->ordinal) ? -1 : 1;
}

static void rank(const struct inquiry *inquiry, struct observations *pending)
{
	struct ranking ranking = { inquiry,
				   allocate(inquiry->judge->log.nodes, sizeof(*ranking.best)),
				   allocate(inquiry->judge->log.nodes, sizeof(*ranking.runs)) };

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		struct flow flow = observation->flow;

		for (enum side side = SENDER; side < SIDES; side++) {
			float *best = &ranking.best[flow_end(flow, side)][side];

			ranking.runs[flow_end(flow, side)]++;
			if (labs((long)inquiry->places[flow.from] -
				 (long)inquiry->places[flow.to]) > 1)
				*best = MAX(*best, observation->reading.share);
		}
	}
	list_for_each(each, *pending)
		each->reading.urgency = (float)urgency(&ranking, each);
	if (pending->count)
		qsort(pending->each, pending->count, sizeof(*pending->each), most_urgent_first);
	free(ranking.best);
	free(ranking.runs);
}

static bool is_latest(const struct inquiry *inquiry, const struct flow_map *latest,
		      const struct observation *observation)
{
	return flow_map_get(latest, test_key(inquiry->test, observation->flow)) ==
	       observation - inquiry->judge->log.observations.each;
}

/* Returns the latest observation of each flow that is in doubt. They borrow their results. */
static struct observations list_pending(struct inquiry *inquiry)
{
	const struct log *log = &inquiry->judge->log;
	struct flow_map latest = inquiry_map_latest(inquiry, 0);
	struct observations pending = { 0 };

	inquiry_list_nodes(inquiry);
	log_for_each(observation, log, inquiry->test)
		if (observation->reading.marks && is_pending(inquiry, observation) &&
		    is_latest(inquiry, &latest, observation))
			*LIST_ADD(pending) = *observation;
	rank(inquiry, &pending);
	flow_map_free(&latest);
	return pending;
}

/* What contention excuses has not yet been screened without it, so a screen will do. */
static void run_batch(struct inquiry *inquiry, const struct observations *pending)
{
	if (!inquiry_run_batch(inquiry, pending, is_excused(inquiry, pending->each)).count)
		flow_map_put(&inquiry->settled, flow_pair(pending->each->flow), 0);
}

/* What the test's figures say of one flow that is bad alone. */
struct context {
	size_t elsewhere;	   /* open figures of other pairs */
	size_t at[SIDES];	   /* those of each of its ends that cannot be of contention */
	uint32_t since_experiment; /* the first in which the pair was bad */
};

static struct context context_of(const struct inquiry *inquiry, struct flow flow)
{
	struct context context = { .since_experiment = UINT32_MAX };
	struct flow pair = flow_pair(flow);

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		struct flow own = flow_pair(observation->flow);
		bool is_beyond_contention =
			observation->company == 1 ||
			(observation_has_failed(observation) && !observation->is_tied);

		if (!observation_is_open(observation))
			continue;
		if (own.from == pair.from && own.to == pair.to) {
			context.since_experiment =
				MIN(context.since_experiment, observation->experiment);
			continue;
		}
		context.elsewhere += !observation_is_collateral(observation);
		for (enum side side = SENDER; side < SIDES && is_beyond_contention; side++)
			context.at[side] +=
				own.from == flow_end(flow, side) || own.to == flow_end(flow, side);
	}
	return context;
}

/* Where a few nodes are better than the rest, those are a standard, and the rest are named. */
bool ask_about_fleet(struct inquiry *inquiry)
{
	struct observations pending = list_pending(inquiry);
	size_t open = 0, outliers = 0, good = 0, drifting = 0, unmatched = 0;
	const struct observation *proof = NULL;

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		good += inquiry_is_good(inquiry, observation);
		unmatched += inquiry_is_good(inquiry, observation) && observation->baseline <= 0;
		drifting += observation_is_open(observation) &&
			    observation->reading.marks == MARK_DRIFT;
		open += observation_is_open(observation) && !observation_is_collateral(observation);
		outliers += observation_is_open(observation) &&
			    observation->reading.marks & (MARK_OUTLIER | MARK_FAILED);
	}

	/* A pair that the baseline lacks cannot show that the others have not drifted. */
	bool only_drifts = open && drifting == open;

	good -= only_drifts ? unmatched : 0;

	bool holds = pending.count && (double)open > FLEET_WIDE_SHARE * (double)(open + good) &&
		     (!good || 2 * outliers < open);

	/* Neighbours show if it is only the uplinks, or only some nodes. */
	for (size_t i = 0; holds && inquiry->order.count > 2 && i < FLEET_RUNS; i++) {
		const uint32_t *first =
			&inquiry->order.each[i * (inquiry->order.count - 2) / (FLEET_RUNS - 1)];
		struct flow near = { first[0], first[1] };
		const struct observation *control =
			inquiry_may_run(inquiry, near) ? inquiry_run_alone(inquiry, near) : NULL;

		holds = !control || !inquiry_is_good(inquiry, control) ||
			(only_drifts && control->baseline <= 0);
	}
	for (size_t i = FLEET_RUNS; holds && i--;) {
		proof = inquiry_run_alone(
			inquiry, pending.each[(i + 1) * (pending.count - 1) / FLEET_RUNS].flow);
		holds = inquiry_is_open(proof) ||
			(i && proof && proof->reading.marks & MARK_STARVED);
	}
	if (holds)
		finding_prove(inquiry->judge, COMPONENT_FABRIC, SHOWS_ALWAYS, (struct counts){ 0 },
			      proof);
	free(pending.each);
	return holds;
}

/* Only in a job of two, or of given pairs, may an end have nobody else to be tried with. */
static bool could_meet_another(const struct inquiry *inquiry, struct flow flow, enum side side)
{
	for (uint32_t other = 0; other < inquiry->judge->log.nodes; other++)
		if (other != flow.from && other != flow.to &&
		    inquiry->tester->may_meet(inquiry->tester->context,
					      (struct flow){ flow_end(flow, side), other }))
			return true;
	return false;
}

/* With its other end changed for that one's neighbours, the flow takes nearly the same path. */
static bool end_is_good(struct inquiry *inquiry, struct flow flow, enum side side)
{
	size_t controls = 0;

	for (size_t i = 0; i < 2 * inquiry->order.count && (i < 2 || !controls); i++) {
		int offset = (int)(i / 2 + 1) * (i % 2 ? -1 : 1);
		struct flow beside = flow;

		*(side == SENDER ? &beside.to : &beside.from) =
			inquiry_neighbour(inquiry, flow_end(flow, !side), offset);
		if (!inquiry_may_run(inquiry, beside))
			continue;
		if (!inquiry_is_good(inquiry, inquiry_run_control(inquiry, beside)))
			return false;
		controls++;
	}
	return controls || !could_meet_another(inquiry, flow, side);
}

/* The controls run between the flow's own runs, so a fault that has ended is no link's. */
static bool is_link(struct inquiry *inquiry, struct flow flow, size_t runs)
{
	const struct observation *proof = NULL;

	for (size_t i = 0; i < runs; i++) {
		if (i < SIDES && !end_is_good(inquiry, flow, (enum side)i))
			return false;
		proof = inquiry_run_alone(inquiry, flow);
		if (!inquiry_is_open(proof))
			return false;
	}
	finding_prove(inquiry->judge, COMPONENT_LINK, SHOWS_ALWAYS,
		      (struct counts){ (uint64_t[]){ flow.from, flow.to }, 2 }, proof);
	return true;
}

/* Returns whether there is a new finding. */
static bool examine(struct inquiry *inquiry, struct flow flow)
{
	size_t known = inquiry->judge->findings.count;

	ask_about_nodes(inquiry);
	if (inquiry->judge->findings.count > known)
		return true;

	struct context context = context_of(inquiry, flow);

	if (context.elsewhere > 1 && ask_about_groups(inquiry, context.since_experiment))
		return true;
	/* An end that is bad with others too is behind paths that are bad at random. */
	context = context_of(inquiry, flow);
	return inquiry_may_run(inquiry, flow) &&
	       MAX(context.at[SENDER], context.at[RECEIVER]) < ERRATIC_END &&
	       is_link(inquiry, flow, context.elsewhere > 1 ? ERRATIC_LINK_RUNS : LINK_RUNS);
}

/*
 * Whether the bad figure comes from a retest with no more flows than a batch now has, and which was
 * not meant to contend.
 */
static bool was_bad_in_batch(const struct inquiry *inquiry, const struct observation *observation)
{
	return observation->purpose == PURPOSE_CONFIRM && observation->width == 1 &&
	       (!observation->is_brief || is_excused(inquiry, observation)) &&
	       observation->company <= inquiry->width &&
	       !(inquiry->can_retest_all && observation->reading.was_repeated &&
		 is_excused(inquiry, observation));
}

/* A flow that was bad in a batch runs alone. Returns whether there is a new finding. */
static bool probe(struct inquiry *inquiry, const struct observation *first)
{
	const struct observation *alone =
		first->company == 1 && !first->is_brief && observation_is_open(first)
			? first
			: inquiry_run_alone(inquiry, first->flow);

	if (alone && !alone->reading.marks && first->company > 1)
		inquiry->width = MAX(first->company / NARROWING, 1);
	for (enum side side = SENDER; alone && side < SIDES; side++)
		inquiry->starved[flow_end(alone->flow, side)] +=
			alone->reading.marks & MARK_STARVED && alone->waited[side];
	if (alone && !observation_is_open(alone))
		return false;
	flow_map_put(&inquiry->settled, flow_pair(first->flow), 0);
	if (!alone)
		return false;

	bool is_found = examine(inquiry, first->flow);

	inquiry->dead_ends += !is_found;
	return is_found;
}

/* Where each connection may take another path, it takes many runs to meet a bad one. */
static size_t least_spare_steps(const struct inquiry *inquiry, const struct observation *excused)
{
	const struct finding *cause = cause_of(inquiry->judge, excused);

	return cause && cause->contention.is_random ? RANDOM_SPARE_STEPS : SPARE_STEPS;
}

bool ask_about_flows(struct inquiry *inquiry)
{
	bool is_found = false, is_done = false;

	for (size_t spare_steps = 0; !is_found && !is_done;) {
		excuse_contended(inquiry);

		struct observations pending = list_pending(inquiry);
		const struct observation *first = pending.each;

		is_done = !first || inquiry->is_over || inquiry->dead_ends >= DEAD_ENDS_MAX ||
			  (is_excused(inquiry, first) &&
			   !(inquiry->can_retest_all && inquiry->steps < ALL_STEPS_MAX) &&
			   spare_steps++ >= least_spare_steps(inquiry, first) &&
			   inquiry->spare_steps <= 0);
		if (!is_done && was_bad_in_batch(inquiry, first))
			is_found = probe(inquiry, first);
		else if (!is_done)
			run_batch(inquiry, &pending);
		free(pending.each);
	}
	return is_found;
}

/* Returns the flows whose latest figure is bad with no cause, and is so far no more than noise. */
static struct flows list_undecided(const struct inquiry *inquiry)
{
	struct counts open = noise_list_open(inquiry->judge);
	bool *is_excess = noise_find_excess(inquiry->judge, &open);
	struct flow_map latest = inquiry_map_latest(inquiry, 0);
	struct flows flows = { 0 };

	for (size_t i = 0; i < open.count; i++) {
		const struct observation *bad =
			&inquiry->judge->log.observations.each[open.each[i]];

		if (!is_excess[i] && inquiry_may_run(inquiry, bad->flow) &&
		    is_latest(inquiry, &latest, bad))
			*LIST_ADD(flows) = bad->flow;
	}
	flow_map_free(&latest);
	free(is_excess);
	free(open.each);
	return flows;
}

static void rule_out_noise(const struct inquiry *inquiry, struct flow flow)
{
	struct flow key = test_key(inquiry->test, flow);

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		struct flow own = test_key(inquiry->test, observation->flow);

		if (observation_is_open(observation) && own.from == key.from && own.to == key.to)
			observation->reading.exceeds_noise = true;
	}
}

/*
 * A search that finds no cause for a flow leaves it neither cleared nor blamed. It runs alone
 * until it is good, or has been bad too often to be noise. It runs no more than that, since many
 * bad figures of one pair would make its healthy ends look intermittent. One that is bad in all its
 * runs is no noise, however wide a few uneven good figures make the noise look.
 */
void ask_about_undecided(struct inquiry *inquiry)
{
	bool has_undecided = true;

	for (size_t runs = 0; has_undecided && !inquiry->is_over; runs++) {
		struct flows flows = list_undecided(inquiry);

		has_undecided = flows.count && runs < UNDECIDED_RUNS;
		list_for_each(flow, flows) {
			if (runs < UNDECIDED_RUNS)
				inquiry_run_alone(inquiry, *flow);
			else
				rule_out_noise(inquiry, *flow);
		}
		free(flows.each);
	}
}
