#include "judge/leftovers.h"

#include <stdlib.h>

#include "judge/cpu_wait.h"
#include "judge/noise.h"

#define TELLING_CHANCE 0.02 /* a figure that noise gives more often proves nothing of a node */
#define TELLING_SCREEN_CHANCE 0.05
#define PEER_SHARE 0.75 /* of each other, that flows through one full link have */
#define LIKE_SHARE 0.9	/* of each other, that the figures of one fault have */
#define MILD_LOSS 0.15
#define NEVER_GOOD_SHARE 0.9
#define OFTEN_GOOD_SHARE 0.6

enum {
	WITNESSES = 3,
	FIGURES_FOR_EACH_STRAY = 8,
	GOOD_SCREENS_FOR_EACH_HICCUP = 6,
	CARRIED_MAX = 1024, /* of the figures that are more than noise, and of the others */
};

/* The figures that are more than noise, at one node, less those that are laid to another. */
struct record_of_node {
	uint32_t node;
	LIST(const struct observation *) figures;
	uint32_t first, last; /* their experiments */
	size_t doubtful;      /* its other such figures, which contention may have caused */
	bool is_named;

	/* Its figures in each role, in this cycle's experiments that had more than noise. */
	size_t good[SIDES], bad[SIDES];
};

struct review {
	struct judge *judge;
	struct record_of_node *records;
	LIST(const struct observation *) excess;
	size_t *shared; /* for each node: its figures with the one that is being examined */
};

bool leftovers_exceed_noise(struct judge *judge, size_t test)
{
	struct counts open = noise_list_open(judge);
	bool *is_excess = noise_find_hints(judge, &open), exceeds = false;

	for (size_t i = 0; i < open.count; i++)
		exceeds |= is_excess[i] && open.each[i] >= judge->log.carried &&
			   judge->log.observations.each[open.each[i]].test == test;
	free(is_excess);
	free(open.each);
	return exceeds;
}

static bool is_free(const struct review *review, const struct observation *observation)
{
	return !review->records[observation->flow.from].is_named &&
	       !review->records[observation->flow.to].is_named;
}

static size_t count_free(const struct review *review, const struct record_of_node *record)
{
	size_t count = 0;

	list_for_each(figure, record->figures)
		count += is_free(review, *figure);
	return count;
}

/* A flow's figures on its rails at once follow each other, and tell of one moment. */
static bool is_echo(const struct record_of_node *record, const struct observation *const *figure)
{
	return figure > record->figures.each && figure[-1]->ordinal == (*figure)->ordinal;
}

static bool is_as_bad(const struct observation *a, const struct observation *b, double ratio)
{
	return fmin(1 - observation_loss(a), 1 - observation_loss(b)) >=
	       ratio * fmax(1 - observation_loss(a), 1 - observation_loss(b));
}

/* Counts the figures of other nodes that were about as bad in the time that this one was. */
static size_t count_beside(const struct review *review, const struct record_of_node *record)
{
	size_t count = 0;
	double loss = 0;

	list_for_each(figure, record->figures)
		loss += observation_loss(*figure) / (double)record->figures.count;
	list_for_each(figure, review->excess)
		count += (*figure)->experiment >= record->first &&
			 (*figure)->experiment <= record->last &&
			 (*figure)->flow.from != record->node &&
			 (*figure)->flow.to != record->node && is_free(review, *figure) &&
			 2 * observation_loss(*figure) >= loss;
	return count;
}

/* During another node's fault, the hiccups in a sound node's screens exceed the noise too. */
static bool has_only_hiccups(const struct record_of_node *record)
{
	size_t good = record->good[SENDER] + record->good[RECEIVER];

	list_for_each(figure, record->figures)
		if (!(*figure)->is_brief || observation_has_failed(*figure))
			return false;
	return GOOD_SCREENS_FOR_EACH_HICCUP * record->figures.count < good;
}

/* Retests dwell on a few nodes, so those meet a passing fault of the fabric far more often. */
static bool has_only_slow_retests(const struct record_of_node *record)
{
	list_for_each(figure, record->figures)
		if ((*figure)->purpose != PURPOSE_CONFIRM || observation_has_failed(*figure))
			return false;
	return true;
}

/*
 * A bad figure counts against the end that has far more others. A node must have such figures with
 * several partners, and with more if other nodes were bad at the same time, or if only its
 * retests were slow.
 */
static bool is_at_fault(const struct review *review, const struct record_of_node *record)
{
	size_t own = count_free(review, record), partners = 0, against = 0, failures = 0, most = 0;
	size_t moments = 0;

	if (own < 2 || has_only_hiccups(record))
		return false;

	bool is_alone = !count_beside(review, record);

	list_for_each(figure, record->figures)
		review->shared[partner_in(*figure, record->node)] += is_free(review, *figure);
	list_for_each(figure, record->figures) {
		uint32_t partner = partner_in(*figure, record->node);
		size_t shared = review->shared[partner];

		failures += noise_cannot_explain(*figure) && !is_echo(record, figure);
		moments += !is_echo(record, figure);
		if (!shared)
			continue;

		size_t others =
			count_free(review, &review->records[partner]) - shared +
			(observation_has_failed(*figure) ? 0 : review->records[partner].doubtful);

		if (own - shared >= (is_alone ? 2 : 3) * others) {
			partners++;
			against += shared;
		}
		most = MAX(most, shared);
		review->shared[partner] = 0;
	}
	return partners >= (is_alone && !has_only_slow_retests(record) ? 2 : 3) &&
	       2 * against > own && 5 * most <= 4 * own &&
	       (MIN(against, moments) >= 3 || failures >= 2);
}

static double bad_share(const struct record_of_node *record, enum side side)
{
	return (double)record->bad[side] / (double)(record->bad[side] + record->good[side]);
}

/*
 * Where many nodes are bad at once, their partners have as many bad figures. But a partner is good
 * with others meanwhile, and a node at fault is good with none.
 */
static bool is_never_good(const struct review *review, const struct record_of_node *record)
{
	struct counts witnesses = { 0 };

	list_for_each(figure, record->figures) {
		enum side side = (*figure)->flow.from == record->node ? SENDER : RECEIVER;
		uint32_t partner = flow_end((*figure)->flow, !side);

		if (is_free(review, *figure) && bad_share(record, side) >= NEVER_GOOD_SHARE &&
		    bad_share(&review->records[partner], !side) <= OFTEN_GOOD_SHARE)
			counts_insert(&witnesses, partner);
	}
	free(witnesses.each);
	return witnesses.count >= WITNESSES;
}

static void count_figures(struct review *review)
{
	const struct log *log = &review->judge->log;
	uint32_t experiment = 0;

	list_for_each(figure, review->excess) {
		if (*figure < log->observations.each + log->carried ||
		    (*figure)->experiment == experiment)
			continue;
		experiment = (*figure)->experiment;

		struct observations all = log_experiment(log, *figure);

		list_for_each(each, all) {
			for (enum side side = SENDER; side < SIDES && each->width == 1; side++) {
				struct record_of_node *record =
					&review->records[flow_end(each->flow, side)];

				record->good[side] += !each->reading.marks;
				record->bad[side] += each->reading.exceeds_noise;
			}
		}
	}
}

static int most_first(const void *left, const void *right, void *records)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct record_of_node *all = records;
	int more = (int)all[b].figures.count - (int)all[a].figures.count;

	return more ? more : (int)a - (int)b;
}

/*
 * Whether the figure shows that the node's fault is on its rails. A failure of all rails at once
 * does not, where the node was also bad on one. Nor does a lone, mild figure beside another rail's.
 */
static bool shows_rail(const struct log *log, const struct record_of_node *record,
		       const struct observation *figure)
{
	const struct test_log *test = &log->tests.each[figure->test];
	size_t own = 0, others = 0;
	double others_loss = 0;

	list_for_each(other, record->figures) {
		const struct test_log *its = &log->tests.each[(*other)->test];

		if (its->members.count)
			continue;
		if (!rails_overlap(&its->rails, &test->rails)) {
			others++;
			others_loss += observation_loss(*other);
		} else if (++own > 1) {
			break;
		}
	}
	if (test->members.count)
		return !own;
	return own > 1 || noise_cannot_explain(figure) ||
	       observation_loss(figure) * (double)others >= PEER_SHARE * others_loss;
}

/* A figure that does not show the fault's rail is no evidence against the node either. */
static bool is_at_fault_on_rails(const struct review *review, const struct record_of_node *record)
{
	if (!is_at_fault(review, record))
		return false;

	struct record_of_node clear = *record;

	clear.figures.each = NULL;
	clear.figures.count = 0;
	list_for_each(figure, record->figures)
		if (noise_cannot_explain(*figure) ||
		    shows_rail(&review->judge->log, record, *figure))
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
			*LIST_ADD(clear.figures) = *figure;

	bool holds = is_at_fault(review, &clear);

	free(clear.figures.each);
	return holds;
}

/* The figures that are dropped are left over as noise, unless noise cannot explain them. */
static void keep_rails_at_fault(const struct log *log, struct record_of_node *record)
{
	bool *shows = allocate(record->figures.count, sizeof(bool));
	size_t kept = 0;

	for (size_t i = 0; i < record->figures.count; i++)
		shows[i] = shows_rail(log, record, record->figures.each[i]);
	for (size_t i = 0; i < record->figures.count; i++) {
		const struct observation *figure = record->figures.each[i];

		if (shows[i])
			record->figures.each[kept++] = figure;
		else if (!noise_cannot_explain(figure))
			log->observations.each[figure - log->observations.each]
				.reading.exceeds_noise = false;
	}
	record->figures.count = kept;
	free(shows);
}

static void add_evidence(const struct review *review, struct finding *finding,
			 const struct record_of_node *record)
{
	const struct log *log = &review->judge->log;

	counts_insert(&finding->nodes, record->node);
	list_for_each(figure, record->figures) {
		const struct counts *rails = &log->tests.each[(*figure)->test].rails;

		if (finding->proofs.count &&
		    review->records[partner_in(*figure, record->node)].is_named)
			continue; /* it may be the partner's, on a rail where this node is sound */
		finding_add_proof(finding, *figure);
		finding->symptom = MAX(finding->symptom, observation_symptom(*figure));
		list_for_each(rail, *rails)
			counts_insert(&finding->rails, *rail);
	}
	finding->latest = MAX(finding->latest, record->last);
}

/* Nodes that were bad at the same time are likely to share a cause, so they are one group. */
static void name(const struct review *review, const struct record_of_node *record)
{
	struct judge *judge = review->judge;
	const struct counts *rails = &judge->log.tests.each[(*record->figures.each)->test].rails;

	list_for_each(known, judge->findings) {
		if (known->shows == SHOWS_SOMETIMES && known->component != COMPONENT_FABRIC &&
		    known->latest >= record->first &&
		    known->proofs.each->experiment <= record->last &&
		    rails_overlap(&known->rails, rails)) {
			known->component = COMPONENT_GROUP;
			add_evidence(review, known, record);
			return;
		}
	}
	add_evidence(review,
		     finding_add(judge, (struct finding){ COMPONENT_NODE,
							  SYMPTOM_SLOW,
							  SHOWS_SOMETIMES,
							  { &(uint64_t){ record->node }, 1 },
							  .rails = *rails }),
		     record);
}

/*
 * Whether figures just like this node's worst remain that no named node explains. Then the fault is
 * more likely on a path that some connections take, and the node was only unlucky. Those of
 * earlier cycles count only from the node's first on, since a long run has many faults.
 */
static bool has_strays(const struct review *review, const struct record_of_node *record)
{
	const struct log *log = &review->judge->log;
	const struct observation *worst = *record->figures.each;
	const struct observation *first_of_cycle = log->observations.each + log->carried;
	size_t strays = 0;

	list_for_each(figure, record->figures)
		worst = observation_loss(*figure) > observation_loss(worst) ? *figure : worst;
	list_for_each(figure, review->excess)
		strays += (*figure >= first_of_cycle || (*figure)->experiment >= record->first) &&
			  is_free(review, *figure) && is_as_bad(*figure, worst, LIKE_SHARE) &&
			  rails_overlap(&log->tests.each[(*figure)->test].rails,
					&log->tests.each[worst->test].rails);
	return FIGURES_FOR_EACH_STRAY * strays >= record->figures.count;
}

static double mean_loss(const struct review *review)
{
	double sum = 0;

	list_for_each(figure, review->excess)
		sum += observation_loss(*figure);
	return sum / (double)review->excess.count;
}

/* Noise that came at the time of a fault exceeds the usual only together with that fault. */
static bool is_mild_beside(const struct observation *observation, double loss)
{
	return !(observation->reading.marks & MARK_LIMIT) &&
	       observation_loss(observation) < fmin(MILD_LOSS, loss / 3);
}

static void name_nodes(struct review *review)
{
	size_t nodes = review->judge->log.nodes;
	uint32_t *order = allocate(nodes, sizeof(*order));
	double usual_loss = mean_loss(review);

	list_for_each(figure, review->excess) {
		for (enum side side = SENDER; side < SIDES; side++) {
			struct record_of_node *record =
				&review->records[flow_end((*figure)->flow, side)];

			record->doubtful += (*figure)->reading.may_contend;
			if ((*figure)->reading.may_contend || is_mild_beside(*figure, usual_loss))
				continue;
			record->first = record->first ?: (*figure)->experiment;
			record->last = (*figure)->experiment;
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
			*LIST_ADD(record->figures) = *figure;
		}
	}
	for (uint32_t node = 0; node < nodes; node++)
		review->records[node].node = order[node] = node;
	qsort_r(order, nodes, sizeof(*order), most_first, review->records);

	/* A named node explains its partners' figures, so every node is looked at twice. */
	for (size_t i = 0; i < 2 * nodes; i++) {
		struct record_of_node *record = &review->records[order[i % nodes]];

		record->is_named |=
			is_at_fault_on_rails(review, record) || is_never_good(review, record);
	}

	/* The figures of a node that is cleared become strays, which may clear other nodes. */
	for (size_t i = 0; i < 2 * nodes; i++) {
		struct record_of_node *record = &review->records[order[i % nodes]];

		record->is_named = record->is_named && !has_strays(review, record);
	}
	for (size_t i = 0; i < nodes; i++) {
		struct record_of_node *record = &review->records[order[i]];

		if (!record->is_named)
			continue;
		keep_rails_at_fault(&review->judge->log, record);
		name(review, record);
	}
	for (size_t node = 0; node < nodes; node++)
		free(review->records[node].figures.each);
	free(order);
}

/* The rails of a fleet are built alike, so contention on one is likely on the others. */
static bool is_like_known_contention(const struct judge *judge,
				     const struct observation *observation)
{
	list_for_each(finding, judge->findings)
		if (!finding_is_fault(finding) && observation->company > 1 &&
		    observation->reading.share >= PEER_SHARE * finding->contention.least_share)
			return true;
	return false;
}

static bool may_contend(const struct judge *judge, const struct observation *observation)
{
	const struct log *log = &judge->log;
	const struct test_log *test = &log->tests.each[observation->test];

	if (test->is_uncontended || test->metric->bound == BOUND_MAX ||
	    observation_has_failed(observation))
		return false;

	struct observations experiment = log_experiment(log, observation);

	list_for_each(other, experiment)
		if (other != observation && other->reading.marks &&
		    other->flow.from != observation->flow.from &&
		    other->flow.to != observation->flow.to &&
		    is_as_bad(other, observation, PEER_SHARE))
			return true;
	return is_like_known_contention(judge, observation);
}

/* Whether the figure can count against a node. A probe only repeats one that does. */
static bool is_telling(const struct observation *observation)
{
	return !observation_is_collateral(observation) && observation->purpose != PURPOSE_PROBE &&
	       (observation->reading.is_steady ||
		observation->reading.chance <=
			(observation->is_brief ? TELLING_SCREEN_CHANCE : TELLING_CHANCE)) &&
	       !cpu_wait_explains(observation->cpu_wait, 1 - observation_loss(observation));
}

void leftovers_judge(struct judge *judge)
{
	findings_explain(judge, 0);

	struct counts open = noise_list_open(judge);
	struct review review = { judge, allocate(judge->log.nodes, sizeof(*review.records)),
				 .shared = allocate(judge->log.nodes, sizeof(*review.shared)) };

	if (open.count && open.each[open.count - 1] >= judge->log.carried) {
		bool *is_excess = noise_find_excess(judge, &open);

		for (size_t i = 0; i < open.count; i++) {
			struct observation *observation =
				&judge->log.observations.each[open.each[i]];

			observation->reading.exceeds_noise = is_excess[i];
			if (is_excess[i] && open.each[i] >= judge->log.carried)
				observation->reading.may_contend = may_contend(judge, observation);
			if (is_excess[i] && is_telling(observation))
				/* NOLINTNEXTLINE(bugprone-sizeof-expression): it holds pointers */
				*LIST_ADD(review.excess) = observation;
		}
		free(is_excess);
	}
	if (review.excess.count) {
		count_figures(&review);
		name_nodes(&review);
		findings_explain(judge, 0);
	}
	findings_count_figures(judge);
	free(review.excess.each);
	free(review.records);
	free(review.shared);
	free(open.each);
}

void leftovers_carry(struct judge *judge)
{
	const struct observations *all = &judge->log.observations;
	bool *is_kept = allocate(all->count, sizeof(bool));
	size_t kept[2] = { 0 };

	for (size_t i = all->count; i--;) {
		bool is_excess = all->each[i].reading.exceeds_noise;

		if (!observation_is_open(&all->each[i]))
			continue;
		is_kept[i] = kept[is_excess]++ < CARRIED_MAX;
		judge->left_over += !is_kept[i] && !is_excess;
	}
	log_trim(&judge->log, is_kept);
	free(is_kept);
}

void leftovers_conclude(struct judge *judge)
{
	struct counts open = noise_list_open(judge);

	list_for_each(place, open) {
		const struct observation *observation = &judge->log.observations.each[*place];

		if (!observation->reading.exceeds_noise) {
			judge->left_over++;
			continue;
		}

		struct finding *finding = finding_add(
			judge,
			(struct finding){
				COMPONENT_FABRIC, observation_symptom(observation), SHOWS_SOMETIMES,
				.rails = judge->log.tests.each[observation->test].rails });

		finding_add_proof(finding, observation);
		finding->bad++;
	}
	free(open.each);
}
