#include "cluster/figures.h"

#include <stdlib.h>

#include "cluster/locations.h"
#include "judge/outliers.h"

enum {
	BAD_PAIRS_MAX = 256
}; /* results for each rail; the document's pairs have the figures of all */

/* What one node's pairs on one rail amount to. */
struct node_tally {
	struct column_values *figures; /* for each column: all that it sent, or received */
	bool has_good_pair, is_in_doubt, fails_with_fleet;
};

static void add_rail(const struct cluster_run *run, const struct rail *rail, struct fleet *fleet)
{
	struct fleet_rail *added = RECORD_ADD(fleet->rails, fleet_rail);

	string_set(&added->provider, rail->provider.s);
	string_set(&added->domain, rail->domain.s);
	list_for_each(index, rail->tests) {
		const struct test_case *test = &run->tests.each[*index];

		for (enum way way = FORTH; way < section_ways(test->section); way++) {
			struct fleet_column column = test_case_column(test, way);

			column.options = test->options;
			column.screened = test_log_of(run, test)->screens;
			column.usual = if_positive(test_log_of(run, test)->usual);
			column.total = if_positive(test->cycle.totals[way]);
			column.total_of = if_positive((double)test->cycle.crossings[way]);
			locations_save_distances(test_log_of(run, test),
						 record_copy(&fleet_column_record,
							     LIST_ADD(added->columns), &column));
		}
	}
}

/* With `as_first_bad`, a figure that was bad is given as it was then. */
static struct fleet_pair pair_of(const struct pair_table *table, const struct pair_row *row,
				 size_t rail, bool as_first_bad)
{
	struct fleet_pair pair = { (uint32_t)rail, row->pair.from, row->pair.to,
				   .status = row->status };

	for (const struct cell *cell = row->cells; cell < row->cells + table->columns.count;
	     cell++) {
		const struct observation *shown =
			as_first_bad && cell->first_bad ? cell->first_bad : cell->current;

		*LIST_ADD(pair.values) = shown ? if_positive(shown->value) : ABSENT;
	}
	return pair;
}

static void add_pairs(const struct pair_table *table, size_t rail, struct fleet *fleet)
{
	list_for_each(row, table->rows) {
		bool was_replaced = false, is_contended = false;

		for (const struct cell *cell = row->cells; cell < row->cells + table->columns.count;
		     cell++) {
			was_replaced |= cell->first_bad && !cell->current->reading.marks;
			is_contended |= cell->first_bad && cause_of(table->judge, cell->current);
		}
		if (is_contended && pair_status_is_good(row->status))
			fleet->cluster.only_contended =
				known_or(fleet->cluster.only_contended, 0) + 1;
		*LIST_ADD(fleet->pairs) = pair_of(table, row, rail, false);
		if (was_replaced && pair_status_is_good(row->status))
			*LIST_ADD(fleet->replaced_pairs) = pair_of(table, row, rail, true);
		fleet->cluster.pairs.with_status[row->status]++;
	}
}

/* A burn-in goes on through what breaks, so there a pair that broke is no shortfall. */
static void add_bad_results(struct cluster_run *run, const struct pair_table *table)
{
	size_t most = run->bad_pairs.count + BAD_PAIRS_MAX;

	list_for_each(row, table->rows) {
		for (size_t i = 0; i < table->columns.count && run->bad_pairs.count < most; i++) {
			const struct observation *bad = row->cells[i].current;
			const struct finding *cause = bad ? cause_of(&run->judge, bad) : NULL;

			if (!cause || cause->shows != SHOWS_ALWAYS ||
			    cause->symptom >= SYMPTOM_DOWN || !bad->result || bad->is_corrupt ||
			    !observation_is_bad(bad) ||
			    (bad->value > 0 ? bad->has_stalled : run->burn_in != NULL))
				continue;

			struct result *result = results_add(&run->bad_pairs, bad->result);

			outliers_add_checks(&run->judge, bad, result);
			test_case_label(&run->tests.each[bad->test], bad->flow, result);
			break;
		}
	}
}

/* A node's first column of a test is of what it sent, so the second end has them the other way. */
static void tally_row(const struct pair_table *table, const struct pair_row *row, enum side side,
		      struct node_tally *tally)
{
	const struct finding *cause = row->worst ? cause_of(table->judge, row->worst) : NULL;

	tally->has_good_pair |= pair_status_is_good(row->status);
	tally->is_in_doubt |= row->status == STATUS_PAIR_UNCONFIRMED;
	tally->fails_with_fleet |=
		cause && cause->component == COMPONENT_FABRIC && cause->shows == SHOWS_ALWAYS;
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct observation *figure = row->cells[i].current;
		bool is_back = i && table->columns.each[i - 1] == table->columns.each[i];
		size_t column = side == SENDER || !table->columns.each[i]->is_directed ? i
				: is_back					       ? i - 1
										       : i + 1;

		if (figure && observation_is_figure(figure) &&
		    !observation_is_excused(table->judge, figure))
			*LIST_ADD(tally->figures[column]) = figure->value;
	}
}

/*
 * What belongs to one test, and not to the node, is left out. A retest may not have run the node.
 */
static void add_setup(const struct rail *rail, uint32_t rank, struct setup *added)
{
	const struct setup *earlier = past_setup(&rail->earlier, rank);

	record_copy(&setup_record, added,
		    earlier && !*rail->ports[rank].setup.host ? earlier : &rail->ports[rank].setup);
	added->cpu_percent = added->cpu_wait_percent = ABSENT;
	list_for_each(device, added->devices)
		record_clear(&counter_changes_record, &device->counters);
}

static void add_node_rail(const struct rail *rail, const struct pair_table *table, uint32_t rank,
			  struct node_tally *tally, struct fleet_node *node)
{
	struct node_rail *added = RECORD_ADD(node->rails, node_rail);
	bool is_good = rail->tests.count ? tally->has_good_pair : rail->ports[rank].has_worked;

	for (size_t i = 0; i < table->columns.count; i++) {
		*LIST_ADD(added->medians) =
			median_of(tally->figures[i].each, tally->figures[i].count);
		free(tally->figures[i].each);
	}
	free(tally->figures);
	add_setup(rail, rank, &added->setup);
	node->status = MAX(node->status, tally->fails_with_fleet	  ? NODE_FAILED
					 : is_good && !tally->is_in_doubt ? NODE_OK
									  : NODE_UNTESTED);
}

static void add_node_rails(const struct cluster_run *run, const struct rail *rail,
			   const struct pair_table *table, struct fleet *fleet)
{
	struct node_tally *tallies = allocate(run->hosts.count, sizeof(*tallies));

	for (size_t rank = 0; rank < run->hosts.count; rank++)
		tallies[rank].figures =
			allocate(table->columns.count, sizeof(struct column_values));
	list_for_each(row, table->rows) {
		for (enum side side = SENDER; side < SIDES; side++) {
			uint32_t rank = flow_end(row->pair, side);

			fleet->nodes.each[rank].unlisted = false;
			if (!pair_row_spares(&run->judge, row, rank))
				tally_row(table, row, side, &tallies[rank]);
		}
	}
	for (uint32_t rank = 0; rank < run->hosts.count; rank++)
		add_node_rail(rail, table, rank, &tallies[rank], &fleet->nodes.each[rank]);
	free(tallies);
}

/* A suspect's status is put over these at the end. */
void figures_show(struct cluster_run *run, const struct pair_table *tables)
{
	static const char *const reasons[] = {
		[NODE_UNTESTED] = "not enough was measured to judge it",
		[NODE_FAILED] = "it fails as nearly the whole fleet does",
	};
	struct fleet *fleet = &run->shown;

	results_free(&run->bad_pairs);
	record_clear(&fleet_record, fleet);
	fleet->cluster.pairs = (struct pair_counts){ 0 };
	fleet->cluster.seed = run->pairing.seed;
	list_for_each(round, run->rounds)
		*LIST_ADD(fleet->cluster.rounds) = *round;
	for (uint32_t rank = 0; rank < run->hosts.count; rank++) {
		struct fleet_node *node = RECORD_ADD(fleet->nodes, fleet_node);

		string_set(&node->host, run->hosts.each[rank]);
		node->status = run->rails.count ? NODE_OK : NODE_UNTESTED;
		node->rank = rank;
		node->unlisted = run->pairing.kind == PAIRING_GIVEN && run->rails.count;
	}
	for (size_t i = 0; i < run->rails.count; i++) {
		add_rail(run, &run->rails.each[i], fleet);
		add_pairs(&tables[i], i, fleet);
		add_bad_results(run, &tables[i]);
		add_node_rails(run, &run->rails.each[i], &tables[i], fleet);
	}
	list_for_each(node, fleet->nodes)
		string_set(&node->reason, node->unlisted ? "--pairs-file gives it no partner"
							 : reasons[node->status]);
	list_for_each(host, run->missing_hosts)
		string_set(&RECORD_ADD(fleet->nodes, fleet_node)->host, *host);
}
