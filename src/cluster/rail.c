#include "cluster/rail.h"

#include <stdlib.h>

static void open_figures(struct rail *rail, size_t ranks)
{
	matrix_open(&rail->matrix, ranks, rail->cases.count);
	rail->matrix.placement = &rail->placement;
	rail->matrix.is_closed = rail->pairing.kind == PAIRING_GIVEN;
	for (size_t i = 0; i < rail->cases.count; i++) {
		const struct test_case *test_case = &rail->cases.each[i];

		rail->matrix.cases[i].metric =
			metric_headline(test_case->section->spec.test, test_case->size);
		rail->matrix.cases[i].is_directed = section_ways(test_case->section) > 1;
	}
}

static void close_figures(struct rail *rail)
{
	list_for_each(test_case, rail->cases) {
		results_free(&test_case->sample);
		results_free(&test_case->unjudged);
		set_free(&test_case->warnings);
		*test_case = (struct test_case){ test_case->section, test_case->size,
						 test_case->spec, .options = test_case->options };
	}
	list_for_each(kept, rail->kept)
		result_clear(&kept->result);
	rail->kept.count = rail->observations.count = 0;
	set_free(&rail->kept_index);
	variables_free(&rail->gpu_findings);
	schedule_close(&rail->schedule);
	explanation_close(&rail->explanation);
	matrix_close(&rail->matrix);
}

void rail_open(struct rail *rail, size_t ranks)
{
	rail->ranks = allocate(ranks, sizeof(*rail->ranks));
	rail->streaks = allocate(ranks, sizeof(*rail->streaks));
	for (size_t rank = 0; rank < ranks; rank++)
		record_init(&setup_record, &rail->ranks[rank].setup);
	open_figures(rail, ranks);
}

void rail_restart(struct rail *rail)
{
	size_t ranks = rail->matrix.nodes;

	for (size_t rank = 0; rank < ranks; rank++) {
		rail->ranks[rank].failures = 0;
		rail->ranks[rank].fails_pattern = false;
	}
	close_figures(rail);
	open_figures(rail, ranks);
}

void rail_close(struct rail *rail)
{
	for (size_t rank = 0; rail->ranks && rank < rail->matrix.nodes; rank++) {
		record_clear(&setup_record, &rail->ranks[rank].setup);
		string_free(rail->ranks[rank].lack);
	}
	close_figures(rail);
	list_for_each(test_case, rail->cases) {
		free(test_case->spec);
		variables_free(&test_case->options);
	}
	free(rail->cases.each);
	free(rail->ranks);
	free(rail->streaks);
	free(rail->kept.each);
	free(rail->observations.each);
	placement_close(&rail->placement);
}

static struct text key_of(uint32_t index, size_t case_index, enum way way, bool broke_the_pair)
{
	return broke_the_pair ? text_format("%u", index)
			      : text_format("%u %zu %d", index, case_index, way);
}

void rail_keep_result(struct rail *rail, uint32_t index, size_t case_index, enum way way,
		      const struct result *result, bool broke_the_pair)
{
	size_t place =
		set_add(&rail->kept_index, key_of(index, case_index, way, broke_the_pair).s)->index;
	struct kept_result *kept =
		place < rail->kept.count ? &rail->kept.each[place] : LIST_ADD(rail->kept);

	result_clear(&kept->result);
	kept->case_index = case_index;
	kept->way = way;
	record_copy(&result_record, &kept->result, result);
}

static const struct kept_result *find_kept(const struct rail *rail, struct text key)
{
	const struct set_entry *entry = set_find(&rail->kept_index, key.s);

	return entry ? &rail->kept.each[entry->index] : NULL;
}

const struct kept_result *rail_failure(const struct rail *rail, uint32_t index)
{
	return find_kept(rail, key_of(index, 0, FORTH, true));
}

enum pair_status rail_pair_status(const struct rail *rail, uint32_t index)
{
	const struct pair *pair = &rail->matrix.pairs[index];

	if (pair->state == PAIR_UNTESTED)
		return STATUS_PAIR_UNTESTED;
	if (!pair->flaws && (pair->starved || pair->is_unjudged))
		return STATUS_PAIR_UNCONFIRMED;
	if (!pair->flaws && pair->was_bad)
		return pair->ran_with_others && !pair->was_broken ? STATUS_PAIR_CROWDED
								  : STATUS_PAIR_RECOVERED;
	if (!pair->flaws)
		return pair->is_inherited ? STATUS_PAIR_INHERITED : STATUS_PAIR_OK;
	if (!rail->explanation.is_fleet_wide &&
	    !explanation_of(&rail->explanation, &rail->matrix, index))
		return STATUS_PAIR_UNCONFIRMED;
	return pair->flaws & FLAW_BROKEN ? STATUS_PAIR_BROKEN : STATUS_PAIR_BAD;
}

bool rail_blames_another(const struct rail *rail, uint32_t index, uint32_t rank)
{
	const struct pair *pair = &rail->matrix.pairs[index];

	if (!pair->flaws)
		return pair->starved && !(pair->starved & pair_end_bit(pair, rank));
	return explanation_of(&rail->explanation, &rail->matrix, index) &&
	       rail->explanation.suspect_of[rank] == NOBODY;
}

enum node_status rail_node_status(const struct rail *rail, uint32_t rank)
{
	const struct pair_matrix *matrix = &rail->matrix;
	bool has_good_pair = false, is_in_doubt = false;

	for (uint32_t i = matrix->first[rank]; i != NO_PAIR; i = matrix_next(matrix, rank, i)) {
		enum pair_status status = rail_pair_status(rail, i);

		if (rail_blames_another(rail, i, rank))
			continue;
		if (pair_status_is_bad(status))
			return NODE_FAILED;
		has_good_pair |= pair_status_is_good(status);
		is_in_doubt |= status == STATUS_PAIR_UNCONFIRMED;
	}
	if (rail->ranks[rank].lack || rail->ranks[rank].fails_pattern)
		return NODE_FAILED;
	has_good_pair |= !rail->cases.count && rail->ranks[rank].has_worked;
	return has_good_pair && !is_in_doubt ? NODE_OK : NODE_UNTESTED;
}

/* A directed figure says more than a round trip does, and a worse one more than a better. */
static double weight(const struct case_stats *stats, const struct figure *figure)
{
	return (figure->marks & MARK_OUTLIER ? 4 : 0) + (stats->is_directed ? 2 : 0) -
	       fmin(metric_share(stats->metric, figure->value, figure->usual), 1);
}

struct symptom rail_symptom(const struct rail *rail, uint32_t index)
{
	const struct pair_matrix *matrix = &rail->matrix;
	const struct kept_result *kept = rail_failure(rail, index);
	struct symptom best = { 0 };

	if (matrix->pairs[index].flaws & FLAW_BROKEN)
		return kept ? (struct symptom){ kept->case_index, kept->way, NULL, &kept->result }
			    : best;
	for (size_t i = 0; i < matrix->case_count * WAYS; i++) {
		struct symptom each = { i / WAYS, i % WAYS,
					.figure =
						matrix_figure(matrix, index, i / WAYS, i % WAYS) };

		if (figure_is_bad(each.figure) &&
		    (!best.figure || weight(&matrix->cases[each.case_index], each.figure) >
					     weight(&matrix->cases[best.case_index], best.figure)))
			best = each;
	}
	kept = find_kept(rail, key_of(index, best.case_index, best.way, false));
	best.result = kept && best.figure ? &kept->result : NULL;
	return best;
}

struct fleet_column test_case_column(const struct test_case *test_case, enum way way)
{
	const struct spec *spec = &test_case->section->spec;
	struct fleet_column column;

	record_init(&fleet_column_record, &column);
	column.section = test_case->section->name;
	column.test = spec->test;
	column.op = spec->op;
	column.size = test_case->size;
	column.lanes = (double)MAX(MAX(spec->lanes, spec->threads), 1);
	column.direction = section_ways(test_case->section) == 1 ? DIRECTION_BOTH
			   : way == FORTH			 ? DIRECTION_FORWARD
								 : DIRECTION_REVERSE;
	column.unit = metric_headline(spec->test, test_case->size)->unit;
	return column;
}

size_t rail_steps(const struct rail *rail)
{
	size_t steps = 0;

	list_for_each(test_case, rail->cases)
		steps += section_ways(test_case->section);
	return steps;
}
