#include "cluster/summaries.h"

#include <stdlib.h>
#include <string.h>

#include "judge/checks.h"
#include "judge/cpu_wait.h"
#include "judge/limits.h"

/* One test's part of a pair table. */
struct census {
	size_t measured, bad, compared; /* pairs */
	bool has_unjudged;
	LIST(const struct observation *) figures; /* that stand for the fabric */
};

static struct census take_census(const struct pair_table *table, const struct test_log *test)
{
	struct census census = { 0 };

	list_for_each(row, table->rows) {
		bool is_measured = false, is_bad = row->status == STATUS_PAIR_BROKEN,
		     is_compared = false;

		for (size_t i = 0; i < table->columns.count; i++) {
			const struct observation *figure = row->cells[i].current;

			if (table->columns.each[i] != test || !figure || figure->value <= 0)
				continue;
			is_measured |= figure->purpose != PURPOSE_INHERIT;
			is_compared |= figure->baseline > 0;
			census.has_unjudged |= figure->is_unjudged;
			is_bad |= row->status == STATUS_PAIR_BAD && observation_is_bad(figure);
			if (observation_is_figure(figure) &&
			    !observation_is_excused(table->judge, figure))
				/* NOLINTNEXTLINE(bugprone-sizeof-expression): of a pointer */
				*LIST_ADD(census.figures) = figure;
		}
		census.measured += is_measured;
		census.bad += is_bad;
		census.compared += is_compared;
	}
	return census;
}

/* The median over the fleet of a latency's statistic, or else of the headline figure. */
static double fleet_figure(const struct census *census, enum metric_id id)
{
	double *values = allocate(census->figures.count, sizeof(*values));

	for (size_t i = 0; i < census->figures.count; i++)
		values[i] = if_positive(metrics[id].unit == UNIT_US && id != METRIC_P50
						? census->figures.each[i]->latency[id - METRIC_MIN]
						: census->figures.each[i]->value);

	double median = median_of(values, census->figures.count);

	free(values);
	return median;
}

static void put_medians(const struct census *census, struct result *summary)
{
	struct traffic *total = &summary->figures.total;

	if (summary->test == TEST_BW) {
		total->messages_per_s =
			fleet_figure(census, METRIC_RATE) / (double)MAX(summary->size, 1);
		total->bytes_per_s = total->messages_per_s * (double)summary->size;
		return;
	}
	for (enum metric_id id = METRIC_MIN; id <= METRIC_MAX; id++)
		metric_set(&metrics[id], summary, NULL, fleet_figure(census, id));
}

/* Only the limits on a figure that has a median. Each pair was held to all of them. */
static void judge_medians(const struct test_case *test, struct result *summary)
{
	struct limits limits = test->section->limits;

	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
		if (kind == LIMIT_SUSTAINED || kind >= LIMIT_LOSS ||
		    limits.each[kind].unit == UNIT_SHARE)
			limits.each[kind].unit = UNIT_NONE;
	limits_judge(&limits, summary);
	list_for_each(check, summary->checks)
		if (!is_known(result_headline_value(summary)))
			string_set(&check->reason, "no pair gave a figure of the fabric");
}

/* A limit that could not be applied to some pair has not passed, whatever the median is. */
static void add_unjudged(const struct test_case *test, struct result *summary)
{
	list_for_each(result, test->cycle.unjudged) {
		list_for_each(check, result->checks)
			if (check->verdict == CHECK_UNMEASURED)
				checks_drop(summary, check->name);
		list_for_each(check, result->checks)
			if (check->verdict == CHECK_UNMEASURED)
				checks_add(summary, *check);
	}
}

static void describe(const struct rail *rail, const struct test_case *test, struct result *summary)
{
	const struct result *sample = test->cycle.sample.each;

	result_init(summary, &test->section->spec, sample->provider, sample->endpoint,
		    sample->size);
	string_set(&summary->fabric, sample->fabric);
	summary->direction = sample->direction;
	summary->lanes = sample->lanes;
	record_copy(&settings_record, &summary->settings, &sample->settings);
	string_set(&summary->section, test->section->name);
	string_set(&summary->domain, rail->domain.s);
	summary->figures.total.iterations = test->cycle.iterations;
	summary->figures.total.seconds = test->cycle.seconds;
	summary->same_host = answer_of(!test->cycle.spans_hosts);
	set_for_each(warning, test->cycle.warnings)
		strings_add(&summary->warnings, "%s", warning->text);
}

static void judge_oversubscription(const struct cluster_run *run, const struct test_case *test,
				   struct result *summary)
{
	static const struct metric ratio = { .unit = UNIT_COUNT, .bound = BOUND_MAX };
	const struct limit *limit = &test->section->limits.each[LIMIT_OVERSUBSCRIPTION];
	struct check check = check_of(limit_names[LIMIT_OVERSUBSCRIPTION], &ratio, limit->value,
				      if_positive(test_log_of(run, test)->oversubscription));

	check.reason =
		"it takes two pairs that run at once, on four good hosts with their CPUs free";
	if (limit->unit)
		checks_add(summary, check);
}

/* Under --pairs bisection, contention excuses no miss. A lone one that is noise is left over. */
static void judge_under_load(const struct cluster_run *run, const struct test_case *test,
			     struct result *summary)
{
	size_t misses = 0, starved = 0;
	bool is_noise = true;

	log_for_each(observation, &run->judge.log, test_log_of(run, test)) {
		if (observation->purpose != PURPOSE_SCREEN ||
		    !(observation->reading.marks & MARK_LIMIT))
			continue;
		++*(observation_is_bad(observation) ? &misses : &starved);
		is_noise &=
			observation->reading.cause == NOBODY && !observation->reading.exceeds_noise;
	}

	struct check *check =
		checks_demand_none(summary, UNDER_LOAD_CHECK, misses > 1 || !is_noise ? misses : 0);

	if (starved && check->verdict == CHECK_PASS)
		check_withdraw(check, LACKED_CPUS);
}

/* A retest measures mostly the suspects, so its median is not the fleet's. */
static void add_summary(struct cluster_run *run, const struct rail *rail,
			const struct pair_table *table, const struct test_case *test)
{
	struct census census = take_census(table, test_log_of(run, test));
	struct result *summary = LIST_ADD(run->results);

	describe(rail, test, summary);
	put_medians(&census, summary);
	if (!test_log_of(run, test)->keeps_usual || rail->has_other_tests)
		judge_medians(test, summary);
	if (census.has_unjudged)
		add_unjudged(test, summary);
	summary->pairs = (double)census.measured;
	checks_demand_none(summary, BAD_PAIRS_CHECK, census.bad);
	if (run->pairing.kind == PAIRING_BISECTION && limits_any(&test->section->limits))
		judge_under_load(run, test, summary);
	judge_oversubscription(run, test, summary);
	checks_settle(summary);
	if (document_is_cluster(&run->cluster->baseline) && census.compared < census.measured)
		cluster_warn(run, "the baseline lacks %zu of the %zu pairs of [%s] %s over %s",
			     census.measured - census.compared, census.measured,
			     test->section->name, size_text(summary->size).s, rail_name(rail).s);
	run->compared += census.compared;
	free(census.figures.each);
}

/* A retest may find nothing left to run on a rail. */
static void add_inherited_summaries(struct cluster_run *run, const struct rail *rail)
{
	list_for_each(old, run->cluster->earlier.results)
		if (is_known(old->pairs) && !result_exit_status(old) &&
		    !strcmp(old->domain, rail->domain.s) &&
		    !strcmp(provider_core(old->provider).s, provider_core(rail->provider.s).s))
			results_add(&run->results, old);
}

void summaries_add(struct cluster_run *run, const struct rail *rail, const struct pair_table *table)
{
	if (!rail->schedule.count && rail->tests.count)
		add_inherited_summaries(run, rail);
	list_for_each(test, rail->tests)
		if (run->tests.each[*test].cycle.sample.count)
			add_summary(run, rail, table, &run->tests.each[*test]);
}
