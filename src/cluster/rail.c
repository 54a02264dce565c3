#include "cluster/rail.h"

#include <stdlib.h>

int rail_open(struct rail *rail, size_t ranks)
{
	if (logbook_open(&rail->logbook, ranks, rail->exercises.count))
		return -1;
	rail->berths = allocate(ranks, sizeof(*rail->berths));
	for (size_t rank = 0; rank < ranks; rank++)
		record_init(&setup_record, &rail->berths[rank].setup);
	for (size_t i = 0; i < rail->exercises.count; i++) {
		const struct exercise *exercise = &rail->exercises.each[i];

		rail->logbook.probes[i].metric =
			metric_headline(exercise->section->spec.test, exercise->size);
		rail->logbook.probes[i].is_directed = section_ways(exercise->section) > 1;
	}
	return 0;
}

void rail_close(struct rail *rail)
{
	list_for_each(exercise, rail->exercises) {
		free(exercise->spec);
		variables_free(&exercise->options);
		results_free(&exercise->sample);
		set_free(&exercise->warnings);
	}
	for (size_t rank = 0; rail->berths && rank < rail->logbook.nodes; rank++) {
		record_clear(&setup_record, &rail->berths[rank].setup);
		string_free(rail->berths[rank].lack);
	}
	list_for_each(kept, rail->kept)
		result_clear(&kept->result);
	free(rail->exercises.each);
	free(rail->berths);
	free(rail->kept.each);
	set_free(&rail->kept_index);
	schedule_close(&rail->schedule);
	explanation_close(&rail->explanation);
	logbook_close(&rail->logbook);
}

static struct text key_of(uint32_t index, size_t probe, enum way way, bool broke_the_pair)
{
	return broke_the_pair ? text_format("%u", index)
			      : text_format("%u %zu %d", index, probe, way);
}

void rail_keep_result(struct rail *rail, uint32_t index, size_t probe, enum way way,
		      const struct result *result, bool broke_the_pair)
{
	size_t place =
		set_add(&rail->kept_index, key_of(index, probe, way, broke_the_pair).s)->index;
	struct kept_result *kept =
		place < rail->kept.count ? &rail->kept.each[place] : LIST_ADD(rail->kept);

	result_clear(&kept->result);
	kept->probe = probe;
	kept->way = way;
	record_copy(&result_record, &kept->result, result);
}

static const struct kept_result *find_kept(const struct rail *rail, struct text key)
{
	const struct set_entry *entry = set_find(&rail->kept_index, key.s);

	return entry ? &rail->kept.each[entry->index] : NULL;
}

enum pair_status rail_pair_status(const struct rail *rail, uint32_t index)
{
	const struct pair *pair = &rail->logbook.pairs[index];

	if (pair->state == PAIR_UNTESTED)
		return STATUS_PAIR_UNTESTED;
	if (!pair->flaws && pair->was_bad)
		return pair->had_company && !pair->was_broken ? STATUS_PAIR_CROWDED
							      : STATUS_PAIR_RECOVERED;
	if (!pair->flaws)
		return pair->is_inherited ? STATUS_PAIR_INHERITED : STATUS_PAIR_OK;
	if (!rail->explanation.is_fleet_wide &&
	    !explanation_of(&rail->explanation, &rail->logbook, index))
		return STATUS_PAIR_UNCONFIRMED;
	return pair->flaws & FLAW_BROKEN ? STATUS_PAIR_BROKEN : STATUS_PAIR_BAD;
}

bool rail_blames_another(const struct rail *rail, uint32_t index, uint32_t rank)
{
	return rail->logbook.pairs[index].flaws &&
	       explanation_of(&rail->explanation, &rail->logbook, index) &&
	       rail->explanation.suspect_of[rank] == NOBODY;
}

enum node_status rail_node_status(const struct rail *rail, uint32_t rank)
{
	const struct logbook *logbook = &rail->logbook;
	bool has_good_pair = false, is_in_doubt = false;

	for (uint32_t i = logbook->first[rank]; i != NO_PAIR; i = logbook_next(logbook, rank, i)) {
		enum pair_status status = rail_pair_status(rail, i);

		if (rail_blames_another(rail, i, rank))
			continue;
		if (pair_status_is_bad(status))
			return NODE_FAILED;
		has_good_pair |= pair_status_is_good(status);
		is_in_doubt |= status == STATUS_PAIR_UNCONFIRMED;
	}
	if (rail->berths[rank].lack)
		return NODE_FAILED;
	return has_good_pair && !is_in_doubt ? NODE_OK : NODE_UNTESTED;
}

/* A directed figure says more than a round trip does, and a worse one more than a better. */
static double weight(const struct probe *probe, const struct figure *figure)
{
	return (figure->marks & MARK_OUTLIER ? 4 : 0) + (probe->is_directed ? 2 : 0) -
	       fmin(metric_share(probe->metric, figure->value, probe->median), 1);
}

struct symptom rail_symptom(const struct rail *rail, uint32_t index)
{
	const struct logbook *logbook = &rail->logbook;
	const struct kept_result *kept = find_kept(rail, key_of(index, 0, FORTH, true));
	struct symptom best = { 0 };

	if (logbook->pairs[index].flaws & FLAW_BROKEN)
		return kept ? (struct symptom){ kept->probe, kept->way, NULL, &kept->result }
			    : best;
	for (size_t i = 0; i < logbook->probe_count * WAYS; i++) {
		struct symptom each = { i / WAYS, i % WAYS,
					.figure = logbook_figure(logbook, index, i / WAYS,
								 i % WAYS) };

		if (each.figure->marks &&
		    (!best.figure || weight(&logbook->probes[each.probe], each.figure) >
					     weight(&logbook->probes[best.probe], best.figure)))
			best = each;
	}
	kept = find_kept(rail, key_of(index, best.probe, best.way, false));
	best.result = kept && best.figure ? &kept->result : NULL;
	return best;
}

struct fleet_column exercise_column(const struct exercise *exercise, enum way way)
{
	const struct spec *spec = &exercise->section->spec;
	struct fleet_column column;

	record_init(&fleet_column_record, &column);
	column.section = exercise->section->name;
	column.test = spec->test;
	column.op = spec->op;
	column.size = exercise->size;
	column.lanes = (double)MAX(MAX(spec->lanes, spec->threads), 1);
	column.direction = section_ways(exercise->section) == 1 ? DIRECTION_BOTH
			   : way == FORTH			? DIRECTION_FORWARD
								: DIRECTION_REVERSE;
	column.unit = metric_headline(spec->test, exercise->size)->unit;
	return column;
}

size_t rail_steps(const struct rail *rail)
{
	size_t steps = 0;

	list_for_each(exercise, rail->exercises)
		steps += section_ways(exercise->section);
	return steps;
}
