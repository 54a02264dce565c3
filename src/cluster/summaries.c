#include "cluster/summaries.h"

#include <stdlib.h>
#include <string.h>

#include "judge/intermittent.h"
#include "judge/limits.h"
#include "spec/offer.h"

enum { BAD_PAIRS_MAX = 256 }; /* for each rail; the document's pairs have the figures of all */

struct pair_census {
	size_t measured, bad, compared;
};

static struct pair_census count_pairs(const struct rail *rail, size_t case_index)
{
	struct pair_census census = { 0 };

	for (uint32_t i = 0; i < rail->matrix.count; i++) {
		const struct figure *forth = matrix_figure(&rail->matrix, i, case_index, FORTH);
		const struct figure *back = matrix_figure(&rail->matrix, i, case_index, BACK);
		enum pair_status status = rail_pair_status(rail, i);

		census.measured += forth->value > 0 && status != STATUS_PAIR_INHERITED;
		census.compared += forth->baseline > 0;
		census.bad += (status == STATUS_PAIR_BAD &&
			       (figure_is_bad(forth) || figure_is_bad(back))) ||
			      status == STATUS_PAIR_BROKEN;
	}
	return census;
}

/* The median over the fleet of a latency's statistic, or else of the headline figure. */
static double fleet_figure(const struct pair_matrix *matrix, size_t case_index, enum metric_id id)
{
	double *values = allocate(matrix->count * WAYS, sizeof(*values));
	size_t count = 0;

	for (size_t i = 0; i < matrix->count * WAYS; i++) {
		const struct figure *figure = matrix_figure(matrix, i / WAYS, case_index, i % WAYS);
		const struct pair *pair = &matrix->pairs[i / WAYS];

		if (figure->value > 0 && !pair->is_local && !pair->is_inherited &&
		    !(figure->marks & MARK_STARVED))
			values[count++] = metrics[id].unit == UNIT_US
						  ? figure->latency[id - METRIC_MIN]
						  : figure->value;
	}
	double median = median_of(values, count);

	free(values);
	return median;
}

static void put_medians(const struct pair_matrix *matrix, size_t case_index, struct result *summary)
{
	struct traffic *total = &summary->figures.total;

	if (summary->test == TEST_BW) {
		total->messages_per_s = fleet_figure(matrix, case_index, METRIC_RATE) /
					(double)MAX(summary->size, 1);
		total->bytes_per_s = total->messages_per_s * (double)summary->size;
		return;
	}
	for (enum metric_id id = METRIC_MIN; id <= METRIC_MAX; id++)
		metric_set(&metrics[id], summary, NULL, fleet_figure(matrix, case_index, id));
}

/* Only the limits on a figure that has a median. Each pair was held to all of them. */
static void judge_medians(const struct test_case *test_case, struct result *summary)
{
	struct limits limits = test_case->section->limits;

	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
		if (kind == LIMIT_SUSTAINED || kind >= LIMIT_LOSS ||
		    limits.each[kind].unit == UNIT_SHARE)
			limits.each[kind].unit = UNIT_NONE;
	limits_judge(&limits, summary);
	list_for_each(check, summary->checks)
		if (!is_known(result_headline_value(summary)))
			string_set(&check->reason, "no pair gave a figure of the fabric");
}

static void demand_none(struct result *summary, const char *name, size_t count)
{
	static const struct metric misses = { .unit = UNIT_COUNT, .bound = BOUND_MAX };

	checks_add(summary, check_of(name, &misses, 0, (double)count));
}

/* A limit that could not be applied to some pair has not passed, whatever the median is. */
static void add_unjudged(const struct test_case *test_case, struct result *summary)
{
	list_for_each(result, test_case->unjudged) {
		list_for_each(check, result->checks)
			if (check->verdict == CHECK_UNMEASURED)
				checks_drop(summary, check->name);
		list_for_each(check, result->checks)
			if (check->verdict == CHECK_UNMEASURED)
				checks_add(summary, *check);
	}
}

static void summarise(const struct rail *rail, size_t case_index, struct result *summary)
{
	const struct test_case *test_case = &rail->cases.each[case_index];
	const struct result *sample = test_case->sample.each;

	result_init(summary, &test_case->section->spec, sample->provider, sample->endpoint,
		    sample->size);
	string_set(&summary->fabric, sample->fabric);
	summary->direction = sample->direction;
	summary->lanes = sample->lanes;
	record_copy(&settings_record, &summary->settings, &sample->settings);
	string_set(&summary->section, test_case->section->name);
	string_set(&summary->domain, rail->domain.s);
	summary->figures.total.iterations = test_case->iterations;
	summary->figures.total.seconds = test_case->seconds;
	summary->same_host = answer_of(!test_case->spans_hosts);
	set_for_each(warning, test_case->warnings)
		strings_add(&summary->warnings, "%s", warning->text);
	put_medians(&rail->matrix, case_index, summary);
	judge_medians(test_case, summary);
	add_unjudged(test_case, summary);
}

static void demand_steady_nodes(const struct rail *rail, size_t case_index, struct result *summary)
{
	struct intermittents all = intermittents_find(&rail->matrix, &rail->explanation);
	size_t count = 0;

	list_for_each(found, all)
		count += intermittent_missed_in(found, &rail->matrix, case_index);
	if (count)
		demand_none(summary, INTERMITTENT_CHECK, count);
	intermittents_free(&all);
}

static void judge_oversubscription(const struct rail *rail, size_t case_index,
				   struct result *summary)
{
	static const struct metric ratio = { .unit = UNIT_COUNT, .bound = BOUND_MAX };
	const struct limit *limit =
		&rail->cases.each[case_index].section->limits.each[LIMIT_OVERSUBSCRIPTION];
	struct check check = check_of(limit_names[LIMIT_OVERSUBSCRIPTION], &ratio, limit->value,
				      if_positive(rail->matrix.cases[case_index].oversubscription));

	check.reason =
		"it takes two pairs that run at once, on four good hosts with their CPUs free";
	if (limit->unit)
		checks_add(summary, check);
}

static void add_summary(struct cluster_run *run, const struct rail *rail, size_t case_index)
{
	const struct test_case *test_case = &rail->cases.each[case_index];
	struct pair_census census = count_pairs(rail, case_index);
	struct result summary;

	summarise(rail, case_index, &summary);
	summary.pairs = (double)census.measured;
	demand_none(&summary, BAD_PAIRS_CHECK, census.bad);
	if (run->pairing.kind == PAIRING_BISECTION && limits_any(&test_case->section->limits))
		demand_none(&summary, UNDER_LOAD_CHECK, test_case->misses);
	demand_steady_nodes(rail, case_index, &summary);
	judge_oversubscription(rail, case_index, &summary);
	checks_settle(&summary);
	document_add(run->cluster->document, &summary);
	result_clear(&summary);
	if (rail->baseline && census.compared < census.measured)
		cluster_warn(run, "the baseline lacks %zu of the %zu pairs of [%s] %s over %s",
			     census.measured - census.compared, census.measured,
			     test_case->section->name, size_text(test_case->size).s,
			     rail_name(rail).s);
	run->compared += census.compared;
}

/* A retest may find nothing left to run on a rail. */
static void add_inherited_summaries(const struct cluster_run *run, const struct rail *rail)
{
	list_for_each(old, run->cluster->earlier.results)
		if (is_known(old->pairs) && !result_exit_status(old) &&
		    !strcmp(old->domain, rail->domain.s) &&
		    !strcmp(provider_core(old->provider).s, provider_core(rail->provider.s).s))
			document_add(run->cluster->document, old);
}

void summaries_add(struct cluster_run *run, const struct rail *rail)
{
	if (!rail->schedule.count && rail->cases.count)
		add_inherited_summaries(run, rail);
	for (size_t case_index = 0; case_index < rail->cases.count; case_index++)
		if (rail->cases.each[case_index].sample.count)
			add_summary(run, rail, case_index);
}

static void add_bad_pair(const struct cluster_run *run, const struct rail *rail, uint32_t index,
			 const struct symptom *symptom)
{
	const struct test_case *test_case = &rail->cases.each[symptom->case_index];
	const struct pair *pair = &rail->matrix.pairs[index];
	uint32_t client = test_case_client(test_case, pair, symptom->way);
	struct result result;

	record_copy(&result_record, &result, symptom->result);
	if (symptom->figure)
		judge_add_checks(&result, &rail->matrix.cases[symptom->case_index], symptom->figure,
				 &run->cluster->standards);
	string_set(&result.section, test_case->section->name);
	string_set(&result.domain, rail->domain.s);
	*LIST_ADD(result.nodes) = client;
	*LIST_ADD(result.nodes) = pair_partner(pair, client);
	document_add(run->cluster->document, &result);
	result_clear(&result);
}

void summaries_add_bad_pairs(const struct cluster_run *run, const struct rail *rail)
{
	size_t added = 0;

	for (uint32_t i = 0; i < rail->matrix.count; i++) {
		const struct pair *pair = &rail->matrix.pairs[i];
		bool is_shown = pair->retests && added < BAD_PAIRS_MAX &&
				pair_status_is_bad(rail_pair_status(rail, i));

		if (!is_shown && !pair->is_corrupt)
			continue;
		struct symptom symptom = rail_symptom(rail, i);

		if (symptom.result) {
			add_bad_pair(run, rail, i, &symptom);
			added++;
		}
	}
}
