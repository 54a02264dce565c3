/* Across runs, nodes match on their host and rails on their device. Ranks mean nothing. */
#include "cluster/history.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/locations.h"
#include "spec/offer.h"

struct past {
	struct pair_matrix matrix;
	float *medians; /* for each rank and test case: sending, then receiving */
};

/* One rail of an earlier run, in this run's terms. */
struct translation {
	const struct fleet *fleet;
	uint64_t rail; /* or NOT_SET */
	uint32_t *ranks;
	size_t *column_of; /* for each test case and way, or NOT_SET */
	bool is_whole;	   /* every test case has its columns */
};

uint32_t *history_ranks(const struct fleet *fleet, const struct coordinator *coordinator)
{
	uint32_t *ranks = allocate(fleet->nodes.count, sizeof(*ranks));
	uint32_t *next =
		allocate(coordinator->count, sizeof(*next)); /* the next rank on that host */
	struct set hosts = { 0 };

	for (size_t rank = coordinator->count; rank--;) {
		struct set_entry *host = set_add(&hosts, coordinator->nodes[rank].host.s);

		next[rank] = host->count > 1 ? (uint32_t)host->value : NOBODY;
		host->value = rank;
	}
	for (size_t i = 0; i < fleet->nodes.count; i++) {
		struct set_entry *host = set_find(&hosts, fleet->nodes.each[i].host);

		ranks[i] = host && *host->text ? (uint32_t)host->value : NOBODY;
		if (ranks[i] != NOBODY)
			host->value = next[ranks[i]];
	}
	set_free(&hosts);
	free(next);
	return ranks;
}

uint64_t history_rail(const struct fleet *fleet, const struct rail *rail)
{
	list_for_each(old, fleet->rails)
		if (!strcmp(provider_core(old->provider).s, provider_core(rail->provider.s).s) &&
		    !strcmp(old->domain, rail->domain.s))
			return (uint64_t)(old - fleet->rails.each);
	return NOT_SET;
}

const struct setup **history_setups(const struct fleet *fleet,
				    const struct coordinator *coordinator, const struct rail *rail)
{
	const struct setup **setups = allocate(coordinator->count, sizeof(const struct setup *));
	uint32_t *ranks = history_ranks(fleet, coordinator);
	uint64_t number = history_rail(fleet, rail);

	for (size_t i = 0; i < fleet->nodes.count; i++)
		if (ranks[i] != NOBODY && fleet_node_rail(fleet, i, number))
			setups[ranks[i]] = &fleet_node_rail(fleet, i, number)->setup;
	free(ranks);
	return setups;
}

/* NULL past the last, and where the earlier run lacks the rail. */
static const struct fleet_column *column_at(const struct translation *old, size_t index)
{
	return old->rail != NOT_SET && index < old->fleet->rails.each[old->rail].columns.count
		       ? &old->fleet->rails.each[old->rail].columns.each[index]
		       : NULL;
}

static size_t find_column(const struct translation *old, struct fleet_column wanted)
{
	const struct fleet_column *column;

	for (size_t i = 0; (column = column_at(old, i)); i++)
		if (!strcmp(column->section, wanted.section) && column->test == wanted.test &&
		    column->op == wanted.op && column->size == wanted.size &&
		    column->lanes == wanted.lanes && column->direction == wanted.direction)
			return i;
	return NOT_SET;
}

static struct translation translation_open(const struct document *document,
					   const struct cluster_run *run, const struct rail *rail)
{
	struct translation old = {
		&document->fleet,
		history_rail(&document->fleet, rail),
		history_ranks(&document->fleet, &run->coordinator),
		allocate(rail->cases.count * WAYS, sizeof(size_t)),
		.is_whole = true,
	};

	for (size_t i = 0; i < rail->cases.count * WAYS; i++) {
		old.column_of[i] =
			find_column(&old, test_case_column(&rail->cases.each[i / WAYS], i % WAYS));
		old.is_whole &= old.column_of[i] != NOT_SET;
	}
	return old;
}

static void translation_close(struct translation *old)
{
	free(old->ranks);
	free(old->column_of);
}

/* False if the pair is of another rail, or of a node that is not in this job. */
static bool translates(const struct translation *old, const struct fleet_pair *pair)
{
	return pair->rail == old->rail && old->ranks[pair->a] != NOBODY &&
	       old->ranks[pair->b] != NOBODY;
}

static void copy_figures(const struct translation *old, const struct fleet_pair *pair,
			 struct pair_matrix *matrix, uint32_t index)
{
	bool is_turned = old->ranks[pair->a] > old->ranks[pair->b];

	for (size_t case_index = 0; case_index < matrix->case_count; case_index++) {
		for (enum way way = FORTH; way <= matrix->cases[case_index].is_directed; way++) {
			size_t column = old->column_of[case_index * WAYS + (way ^ is_turned)];

			matrix_figure(matrix, index, case_index, way)->value =
				(float)known_or(column_value(&pair->values, column), 0);
		}
	}
}

static void copy_medians(const struct translation *old, struct past *past)
{
	size_t each = past->matrix.case_count * WAYS;

	for (size_t i = 0; i < old->fleet->nodes.count; i++)
		for (size_t at = 0; old->ranks[i] != NOBODY && at < each; at++)
			past->medians[old->ranks[i] * each + at] = (float)known_or(
				fleet_node_median(old->fleet, i, old->rail, old->column_of[at]), 0);
}

void history_set_baseline(struct cluster_run *run, struct rail *rail)
{
	struct translation old = translation_open(&run->cluster->baseline, run, rail);
	const struct pair_matrix *like = &rail->matrix;
	struct past *past = rail->baseline = allocate(1, sizeof(struct past));

	past->medians = allocate(like->nodes * like->case_count, WAYS * sizeof(float));
	matrix_open(&past->matrix, like->nodes, like->case_count);
	memcpy(past->matrix.cases, like->cases, like->case_count * sizeof(struct case_stats));
	copy_medians(&old, past);
	list_for_each(pair, old.fleet->pairs)
		if (translates(&old, pair))
			copy_figures(
				&old, pair, &past->matrix,
				matrix_add(&past->matrix, old.ranks[pair->a], old.ranks[pair->b]));
	translation_close(&old);
}

float past_figure(const struct past *past, const struct pair *pair, size_t case_index, enum way way)
{
	if (!past)
		return 0;
	const struct pair_matrix *matrix = &past->matrix;
	uint32_t index = matrix_find(matrix, pair->a, pair->b);
	float own = index == NO_PAIR ? 0 : matrix_figure(matrix, index, case_index, way)->value;
	float at_a = past->medians[(pair->a * matrix->case_count + case_index) * WAYS + way];
	float at_b = past->medians[(pair->b * matrix->case_count + case_index) * WAYS + !way];

	if (own > 0 || at_a <= 0 || at_b <= 0)
		return own;
	return matrix->cases[case_index].metric->bound == BOUND_MAX ? MAX(at_a, at_b)
								    : MIN(at_a, at_b);
}

void past_close(struct past *past)
{
	if (!past)
		return;
	matrix_close(&past->matrix);
	free(past->medians);
	free(past);
}

/* A pair that was good under other options or limits says nothing of these. */
static bool has_same_options(const struct translation *old, const struct rail *rail)
{
	for (size_t i = 0; i < rail->cases.count; i++) {
		const struct variables *then = &column_at(old, old->column_of[i * WAYS])->options;

		if (then->count != rail->cases.each[i].options.count)
			return false;
		list_for_each(option, rail->cases.each[i].options)
			if (strcmp(option->value, variables_get(then, option->name)) != 0)
				return false;
	}
	return true;
}

/* Flags the ranks that were node or group suspects on this rail. A link's pair is bad anyway. */
static void flag_suspects(const struct translation *old, bool *is_suspect)
{
	list_for_each(suspect, old->fleet->suspects) {
		if (suspect->culprit.kind == SUSPECT_LINK ||
		    (suspect->rail != NOT_SET && suspect->rail != old->rail))
			continue;
		list_for_each(index, suspect->nodes)
			if (*index < old->fleet->nodes.count && old->ranks[*index] != NOBODY)
				is_suspect[old->ranks[*index]] = true;
	}
}

static void inherit(const struct translation *old, const bool *is_suspect, struct cluster_run *run,
		    struct rail *rail)
{
	list_for_each(pair, old->fleet->pairs) {
		if (!translates(old, pair))
			continue;
		uint32_t a = old->ranks[pair->a], b = old->ranks[pair->b];
		uint32_t index = cluster_add_pair(run, rail, a, b);

		if (!old->is_whole || !pair_status_is_good(pair->status) || is_suspect[a] ||
		    is_suspect[b])
			continue;
		copy_figures(old, pair, &rail->matrix, index);
		rail->matrix.pairs[index].state = PAIR_MEASURED;
		rail->matrix.pairs[index].is_inherited = true;
	}
}

/* The job may lack a suspect's old partners, or have nodes that are new. */
static void find_partners(const bool *is_suspect, struct cluster_run *run, struct rail *rail)
{
	const struct pair_matrix *matrix = &rail->matrix;
	size_t wanted = MIN(DEFAULT_PARTNERS, matrix->nodes - 1);
	uint64_t random = run->pairing.seed;

	for (uint32_t node = 0; node < matrix->nodes; node++) {
		size_t partners = 0;

		for (uint32_t i = matrix->first[node]; i != NO_PAIR;
		     i = matrix_next(matrix, node, i))
			partners++;
		if (partners && !is_suspect[node])
			continue;
		while (partners < wanted) {
			uint32_t partner = (uint32_t)(random_next(&random) % matrix->nodes);

			if (partner == node || matrix_find(matrix, node, partner) != NO_PAIR)
				continue;
			cluster_add_pair(run, rail, node, partner);
			partners++;
		}
	}
}

static void schedule_the_rest(struct schedule *schedule, const struct pair_matrix *matrix,
			      size_t concurrency)
{
	schedule->matches = allocate(matrix->count, sizeof(struct match));
	for (const struct pair *pair = matrix->pairs; pair < matrix->pairs + matrix->count; pair++)
		if (!pair->is_inherited)
			schedule->matches[schedule->count++] =
				(struct match){ pair->a, pair->b, 0 };
	schedule_pack(schedule, matrix->nodes, concurrency);
}

void history_plan_retest(struct cluster_run *run, struct rail *rail)
{
	struct translation old = translation_open(&run->cluster->earlier, run, rail);
	bool *is_suspect = allocate(rail->matrix.nodes, sizeof(bool));

	/* A few suspects are no fleet, so they are held to the earlier one's median. */
	for (size_t case_index = 0; case_index < rail->cases.count; case_index++) {
		const struct fleet_column *column =
			column_at(&old, old.column_of[case_index * WAYS]);

		rail->matrix.cases[case_index].median = column ? known_or(column->usual, 0) : 0;
		if (column && rail->placement.leaves)
			locations_load_distances(&rail->matrix.cases[case_index], column);
	}
	old.is_whole = old.is_whole && has_same_options(&old, rail);
	rail->has_other_tests = !old.is_whole;
	if (!old.is_whole)
		cluster_warn(run,
			     "the earlier run had other tests or limits over %s, so none of its "
			     "pairs there is carried over",
			     rail_name(rail).s);
	flag_suspects(&old, is_suspect);
	inherit(&old, is_suspect, run, rail);
	find_partners(is_suspect, run, rail);
	schedule_the_rest(&rail->schedule, &rail->matrix, run->pairing.concurrency);
	translation_close(&old);
	free(is_suspect);
}
