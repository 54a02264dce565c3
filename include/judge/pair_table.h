/* How each pair of a rail stands at the end of a cycle: an index on the log. Pure. */
#pragma once

#include "judge/finding.h"
#include "plan/schedule.h"
#include "result/fleet.h"

/* One test, in one direction, of one pair. Either observation may be NULL. */
struct cell {
	const struct observation *current;   /* the one that stands for it */
	const struct observation *first_bad; /* with or without an excuse */
};

struct pair_row {
	struct flow pair;
	enum pair_status status;
	const struct observation *worst; /* the current one that gave it that status */
	struct cell *cells;		 /* one for each column */
	bool is_planned;
};

/* It is valid until the log changes. A test that has a direction has two columns. */
struct pair_table {
	const struct judge *judge;
	LIST(const struct test_log *) columns;
	LIST(struct pair_row) rows;
	struct flow_map places;
	size_t with_status[PAIR_STATUSES];
};

void pair_table_open(struct pair_table *table, const struct judge *judge,
		     const struct counts *tests, const struct schedule *planned);
void pair_table_close(struct pair_table *table);

/* Whether the figure is low only for want of a CPU, or by contention. */
bool observation_is_excused(const struct judge *judge, const struct observation *observation);

/* Whether the row's figures say nothing of this end, since another is at fault. */
bool pair_row_spares(const struct judge *judge, const struct pair_row *row, uint32_t node);
