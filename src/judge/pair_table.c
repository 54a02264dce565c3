#include "judge/pair_table.h"

#include <stdlib.h>

bool observation_is_excused(const struct judge *judge, const struct observation *observation)
{
	const struct finding *cause = cause_of(judge, observation);

	return cause ? !finding_is_fault(cause) : observation->reading.marks & MARK_STARVED;
}

static struct pair_row *row_of(struct pair_table *table, struct flow flow)
{
	uint32_t place = flow_map_get(&table->places, flow_pair(flow));

	if (place != NOBODY)
		return &table->rows.each[place];
	flow_map_put(&table->places, flow_pair(flow), (uint32_t)table->rows.count);

	struct pair_row *row = LIST_ADD(table->rows);

	row->pair = flow_pair(flow);
	row->cells = allocate(table->columns.count, sizeof(struct cell));
	return row;
}

/*
 * A good figure gives way only to one that is bad with no excuse, or a screen to the long test.
 * Corruption gives way to none.
 */
static void enter(const struct judge *judge, struct cell *cell,
		  const struct observation *observation)
{
	const struct observation *old = cell->current;
	bool tells_nothing_new = observation->reading.marks
					 ? observation_is_excused(judge, observation)
					 : !old || !old->is_brief || observation->is_brief;

	if (observation->reading.marks && !cell->first_bad)
		cell->first_bad = observation;
	if (!old || (!old->is_corrupt && (old->reading.marks || !tells_nothing_new)))
		cell->current = observation;
}

static enum pair_status status_of(const struct judge *judge, const struct cell *cell)
{
	const struct observation *current = cell->current, *first_bad = cell->first_bad;
	const struct finding *cause = cause_of(judge, current);

	if (current->reading.exceeds_noise || (cause && finding_is_fault(cause)))
		return current->value > 0 ? STATUS_PAIR_BAD : STATUS_PAIR_BROKEN;
	if (current->is_unjudged || (current->reading.marks && !cause))
		return STATUS_PAIR_UNCONFIRMED;
	if (first_bad)
		return first_bad->company > 1 && !observation_has_failed(first_bad) &&
				       (!first_bad->is_brief ||
					observation_is_excused(judge, first_bad))
			       ? STATUS_PAIR_CROWDED
			       : STATUS_PAIR_RECOVERED;
	return current->purpose == PURPOSE_INHERIT ? STATUS_PAIR_INHERITED : STATUS_PAIR_OK;
}

/* What is known to be bad outweighs what is in doubt. */
static int weight_of(enum pair_status status)
{
	return (int)status + (pair_status_is_bad(status) ? PAIR_STATUSES : 0);
}

/* After a failure, a pair sits out the rest of its round. */
static void settle(const struct pair_table *table, struct pair_row *row)
{
	bool has_gap = false, has_failed = false;

	for (const struct cell *cell = row->cells; cell < row->cells + table->columns.count;
	     cell++) {
		has_gap |= !cell->current;
		has_failed |= cell->first_bad && cell->first_bad->value <= 0;
		if (!cell->current)
			continue;

		enum pair_status status = status_of(table->judge, cell);

		if (!row->worst || weight_of(status) > weight_of(row->status)) {
			row->status = status;
			row->worst = cell->current;
		}
	}
	if (has_gap && row->is_planned && !has_failed && !pair_status_is_bad(row->status))
		row->status = STATUS_PAIR_UNTESTED;
}

void pair_table_open(struct pair_table *table, const struct judge *judge,
		     const struct counts *tests, const struct schedule *planned)
{
	size_t column = 0;

	*table = (struct pair_table){ .judge = judge };
	list_for_each(test, *tests)
		for (int way = 0; way <= judge->log.tests.each[*test].is_directed; way++)
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
			*LIST_ADD(table->columns) = &judge->log.tests.each[*test];
	for (const struct match *pair = planned->matches; pair < planned->matches + planned->count;
	     pair++)
		row_of(table, (struct flow){ pair->a, pair->b })->is_planned = true;
	list_for_each(index, *tests) {
		const struct test_log *test = &judge->log.tests.each[*index];

		log_for_each(observation, &judge->log, test) {
			bool is_back =
				test->is_directed && observation->flow.from > observation->flow.to;

			if (observation->purpose < PURPOSE_VARY || observation->reading.marks)
				enter(judge,
				      &row_of(table, observation->flow)->cells[column + is_back],
				      observation);
		}
		column += 1 + test->is_directed;
	}
	list_for_each(row, table->rows) {
		settle(table, row);
		table->with_status[row->status]++;
	}
}

void pair_table_close(struct pair_table *table)
{
	list_for_each(row, table->rows)
		free(row->cells);
	free(table->rows.each);
	free(table->columns.each);
	flow_map_free(&table->places);
}

bool pair_row_spares(const struct judge *judge, const struct pair_row *row, uint32_t node)
{
	if (!row->worst || !row->worst->reading.marks)
		return false;

	const struct finding *cause = cause_of(judge, row->worst);

	if (!cause)
		return row->worst->reading.marks & MARK_STARVED &&
		       !row->worst->waited[row->worst->flow.from == node ? SENDER : RECEIVER];
	return finding_is_fault(cause) && cause->component != COMPONENT_FABRIC &&
	       (cause->component == COMPONENT_LINK || !counts_have(&cause->nodes, node));
}
