#include "cluster/cycle.h"

#include <stdlib.h>

#include "cluster/absences.h"
#include "cluster/burn_in.h"
#include "cluster/experiment.h"
#include "cluster/figures.h"
#include "cluster/patterns.h"
#include "cluster/plan.h"
#include "cluster/ports.h"
#include "cluster/summaries.h"
#include "cluster/sweep.h"
#include "judge/leftovers.h"
#include "spec/hostlist.h"

void cycle_run(struct cluster_run *run)
{
	for (size_t i = 0; i < run->rails.count && !run->coordinator.cause.status; i++) {
		struct rail *rail = &run->rails.each[i];

		list_for_each(each, rail->swept)
			cluster_check_rail(run, &run->rails.each[*each]);
		if (rail->steps.count)
			cluster_sweep(run, rail);
		for (size_t step = 0; rail->swept.count > 1 && step < rail->steps.count; step++)
			experiment_inquire(run, rail->steps.each[step]);
		list_for_each(each, rail->swept)
			list_for_each(test, run->rails.each[*each].tests)
				experiment_inquire(run, *test);
	}
	if (!burn_in_is_over(run))
		cluster_patterns(run);
}

static void tell_starved(struct cluster_run *run, const struct rail *rail,
			 const struct pair_table *table, size_t *unexplained)
{
	struct strings hosts = { 0 };
	size_t count = 0;

	list_for_each(row, table->rows) {
		if (row->status != STATUS_PAIR_UNCONFIRMED)
			continue;
		*unexplained += observation_is_bad(row->worst);
		if (!(row->worst->reading.marks & MARK_STARVED))
			continue;
		count++;
		for (enum side side = SENDER; side < SIDES; side++)
			if (row->worst->waited[side])
				strings_add(&hosts, "%s",
					    rank_name(run, flow_end(row->worst->flow, side)));
	}

	const char *list = hostlist_compress(&hosts);

	if (count)
		strings_add(&run->shortfalls,
			    "the measuring thread did not get its CPU on %s, so the fabric is not "
			    "judged by %zu slow pair%s over %s; stop other work there, or choose "
			    "another CPU",
			    list, count, plural(count), rail_name(rail).s);
	string_free(list);
	strings_free(&hosts);
}

static void tell_confined(struct cluster_run *run, const struct rail *rail)
{
	struct strings hosts = { 0 };

	for (uint32_t rank = 0; rank < run->hosts.count && !run->is_one_host; rank++)
		if (rail->ports[rank].met_own_host && !rail->ports[rank].met_other_host)
			strings_add(&hosts, "%s", rank_name(run, rank));

	const char *list = hostlist_compress(&hosts);

	if (hosts.count)
		strings_add(&run->shortfalls,
			    "the traffic of %s over %s never left their own host, so their links "
			    "were not tested",
			    list, rail_name(rail).s);
	string_free(list);
	strings_free(&hosts);
}

static void find_shortfalls(struct cluster_run *run, const struct rail *rail,
			    const struct pair_table *table)
{
	size_t untested = table->with_status[STATUS_PAIR_UNTESTED], unexplained = 0;

	tell_starved(run, rail, table, &unexplained);
	tell_confined(run, rail);
	if (untested)
		strings_add(&run->shortfalls, "%zu of %zu pairs over %s were not tested", untested,
			    table->rows.count, rail_name(rail).s);
	if (unexplained)
		strings_add(&run->shortfalls,
			    "%zu bad pair%s over %s could be neither cleared nor blamed: an end "
			    "was lost, or the retests disagreed or ran out",
			    unexplained, plural(unexplained), rail_name(rail).s);
}

/* The cycle with the most bad pairs is the one to look at, and of those the most complete. */
static bool is_worth_showing(const struct cluster_run *run, const struct pair_table *tables)
{
	const double *shown = run->shown.cluster.pairs.with_status;
	double more_bad = -shown[STATUS_PAIR_BAD] - shown[STATUS_PAIR_BROKEN];
	double more_untested = -shown[STATUS_PAIR_UNTESTED];

	for (const struct pair_table *table = tables; table < tables + run->rails.count; table++) {
		more_bad += (double)(table->with_status[STATUS_PAIR_BAD] +
				     table->with_status[STATUS_PAIR_BROKEN]);
		more_untested += (double)table->with_status[STATUS_PAIR_UNTESTED];
	}
	return !run->shown.nodes.each || more_bad > 0 || (more_bad == 0 && more_untested < 0);
}

void cycle_close(struct cluster_run *run, bool is_last)
{
	struct pair_table *tables = allocate(run->rails.count, sizeof(*tables));

	list_for_each(test, run->tests)
		if (!test->cycle.was_inquired)
			experiment_inquire(run, (size_t)(test - run->tests.each));
	ports_find_trouble(run);
	absences_find(run, is_last);
	leftovers_judge(&run->judge);
	list_for_each(rail, run->rails) {
		struct pair_table *table = &tables[cluster_rail_number(run, rail)];

		pair_table_open(table, &run->judge, &rail->tests, &rail->schedule);
		summaries_add(run, rail, table);
		if (!run->coordinator.cause.status)
			find_shortfalls(run, rail, table);
	}
	list_for_each(test, run->tests)
		list_for_each(result, test->cycle.pattern)
			patterns_judge(run, test, results_add(&run->results, result));

	bool is_shown = is_worth_showing(run, tables);

	if (is_shown)
		figures_show(run, tables);
	burn_in_fold(run, is_shown);
	for (size_t i = 0; i < run->rails.count; i++)
		pair_table_close(&tables[i]);
	free(tables);
}
