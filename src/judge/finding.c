#include "judge/finding.h"

#include <stdlib.h>
#include <string.h>

enum { PROOFS_MAX = 32 };

static void free_observations(struct observations *observations)
{
	list_for_each(observation, *observations)
		observation_clear(observation);
	free(observations->each);
}

void judge_close(struct judge *judge)
{
	list_for_each(finding, judge->findings) {
		free(finding->nodes.each);
		free(finding->rails.each);
		free_observations(&finding->proofs);
		free_observations(&finding->in_host_memory);
		free_observations(&finding->on_each_rail);
		string_free(finding->detail);
	}
	free(judge->findings.each);
	log_close(&judge->log);
}

static int ascending_order(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

bool counts_have(const struct counts *ascending, uint64_t value)
{
	return ascending->count &&
	       bsearch(&value, ascending->each, ascending->count, sizeof(value), ascending_order);
}

void counts_insert(struct counts *ascending, uint64_t value)
{
	if (counts_have(ascending, value))
		return;

	uint64_t *place = LIST_ADD(*ascending);

	for (; place > ascending->each && place[-1] > value; place--)
		place[0] = place[-1];
	*place = value;
}

static bool counts_are_same(const struct counts *ascending, const struct counts *others)
{
	bool are_same = ascending->count == others->count;

	for (size_t i = 0; are_same && i < others->count; i++)
		are_same = counts_have(ascending, others->each[i]);
	return are_same;
}

bool rails_overlap(const struct counts *rails, const struct counts *others)
{
	list_for_each(rail, *rails)
		if (counts_have(others, *rail))
			return true;
	return !rails->count || !others->count;
}

struct finding *finding_add(struct judge *judge, struct finding key)
{
	list_for_each(known, judge->findings)
		if (known->component == key.component && known->symptom == key.symptom &&
		    known->shows == key.shows && known->contention.test == key.contention.test &&
		    counts_are_same(&known->nodes, &key.nodes) &&
		    counts_are_same(&known->rails, &key.rails))
			return known;

	struct finding *added = LIST_ADD(judge->findings);

	*added = (struct finding){ key.component, key.symptom, key.shows, .detail = no_string,
				   .contention = key.contention };
	list_for_each(node, key.nodes)
		counts_insert(&added->nodes, *node);
	list_for_each(rail, key.rails)
		counts_insert(&added->rails, *rail);
	return added;
}

void finding_add_proof(struct finding *finding, const struct observation *proof)
{
	if (finding->proofs.count < PROOFS_MAX)
		*LIST_ADD(finding->proofs) = observation_copy(proof);
}

const struct observation *finding_worst_proof(const struct finding *finding)
{
	const struct observation *worst = finding->proofs.each;

	list_for_each(proof, finding->proofs)
		if (observation_loss(proof) > observation_loss(worst))
			worst = proof;
	return worst;
}

/* A fleet that is bad as a whole does not explain what stands out from it. */
static bool covers(const struct finding *finding, const struct observation *observation)
{
	size_t ends = counts_have(&finding->nodes, observation->flow.from) +
		      counts_have(&finding->nodes, observation->flow.to);

	if (finding_blames_nodes(finding))
		return ends > 0;
	if (finding->shows != SHOWS_ALWAYS || finding->symptom == SYMPTOM_ABSENT)
		return false;
	if (finding->component != COMPONENT_FABRIC)
		return ends == (finding->component == COMPONENT_LINK ? 2 : 1);
	list_for_each(proof, finding->proofs)
		if (proof->test == observation->test &&
		    !(observation->reading.marks & ~proof->reading.marks &
		      (MARK_OUTLIER | MARK_FAILED)))
			return true;
	return false;
}

/* A fault takes over from an excuse. It also explains the flows that its failure ended. */
static void explain(struct judge *judge, struct finding *finding, struct observation *observation)
{
	const struct finding *cause = cause_of(judge, observation);
	struct observations taken = { observation, 1 };

	if ((cause && finding_is_fault(cause)) || !covers(finding, observation) ||
	    !rails_overlap(&finding->rails, &judge->log.tests.each[observation->test].rails))
		return;
	if (observation_is_collateral(observation) && !finding_breaks(finding))
		return;
	if (observation_is_collateral(observation))
		taken = log_experiment(&judge->log, observation);
	list_for_each(each, taken)
		if (each == observation || observation_is_collateral(each))
			each->reading.cause = (uint32_t)(finding - judge->findings.each);
	finding->latest = MAX(finding->latest, observation->experiment);
}

void findings_explain(struct judge *judge, size_t first)
{
	for (size_t i = first; i < judge->log.observations.count; i++) {
		struct observation *observation = &judge->log.observations.each[i];

		if (observation->reading.marks && observation->reading.cause == NOBODY)
			list_for_each(finding, judge->findings)
				explain(judge, finding, observation);
	}
}

struct finding *finding_prove(struct judge *judge, enum component component, enum shows shows,
			      struct counts nodes, const struct observation *proof)
{
	struct finding *finding = finding_add(
		judge, (struct finding){ component, observation_symptom(proof), shows, nodes,
					 .rails = judge->log.tests.each[proof->test].rails });

	finding_add_proof(finding, proof);
	list_for_each(observation, judge->log.observations)
		if (observation->reading.marks)
			explain(judge, finding, observation);
	return finding;
}

bool *findings_flag_nodes(const struct judge *judge, const struct counts *rails)
{
	bool *is_blamed = allocate(judge->log.nodes, sizeof(bool));

	list_for_each(finding, judge->findings)
		if (finding_blames_nodes(finding) && rails_overlap(&finding->rails, rails))
			list_for_each(node, finding->nodes)
				is_blamed[*node] = true;
	return is_blamed;
}

/* A link's direction is as seen from its first node. */
static void count_figure(struct finding *finding, const struct observation *observation,
			 bool is_directed)
{
	bool sends = finding->component == COMPONENT_LINK
			     ? observation->flow.from == *finding->nodes.each
			     : counts_have(&finding->nodes, observation->flow.from);

	finding->bad++;
	finding->bad_at[sends ? SENDER : RECEIVER] += is_directed && observation->value > 0;
}

/* A figure between two blamed nodes tells the direction of neither's fault. */
static void count_test(struct judge *judge, const struct test_log *test)
{
	bool *is_blamed = findings_flag_nodes(judge, &test->rails);
	size_t *figures_at = allocate(judge->log.nodes, sizeof(*figures_at));

	log_for_each(observation, &judge->log, test) {
		struct flow flow = observation->flow;

		if (observation->purpose != PURPOSE_SCREEN ||
		    (is_blamed[flow.from] && is_blamed[flow.to]))
			continue;
		figures_at[flow.from]++;
		figures_at[flow.to]++;
		if (cause_of(judge, observation) && !observation_is_collateral(observation))
			count_figure(cause_of(judge, observation), observation, test->is_directed);
	}
	list_for_each(finding, judge->findings)
		if (finding->symptom < SYMPTOM_DOWN && rails_overlap(&finding->rails, &test->rails))
			list_for_each(node, finding->nodes)
				finding->figures += figures_at[*node];
	free(figures_at);
	free(is_blamed);
}

void findings_count_figures(struct judge *judge)
{
	list_for_each(test, judge->log.tests)
		if (judge->findings.count)
			count_test(judge, test);
}
