#include "cluster/summaries.h"

#include <stdlib.h>
#include <string.h>

#include "judge/limits.h"
#include "spec/offer.h"

enum { BAD_PAIRS_MAX = 256 }; /* for each rail; the document's pairs have the figures of all */

struct pair_census {
	size_t measured, bad, compared;
};

static struct pair_census count_pairs(const struct rail *rail, size_t probe)
{
	struct pair_census census = { 0 };

	for (uint32_t i = 0; i < rail->logbook.count; i++) {
		const struct figure *forth = logbook_figure(&rail->logbook, i, probe, FORTH);
		const struct figure *back = logbook_figure(&rail->logbook, i, probe, BACK);
		enum pair_status status = rail_pair_status(rail, i);

		census.measured += forth->value > 0 && status != STATUS_PAIR_INHERITED;
		census.compared += forth->baseline > 0;
		census.bad += (status == STATUS_PAIR_BAD && (forth->marks || back->marks)) ||
			      status == STATUS_PAIR_BROKEN;
	}
	return census;
}

/* The median over the fleet of a latency's statistic, or else of the headline figure. */
static double fleet_figure(const struct logbook *logbook, size_t probe, enum metric_id id)
{
	double *values = allocate(logbook->count * WAYS, sizeof(*values));
	size_t count = 0;

	for (size_t i = 0; i < logbook->count * WAYS; i++) {
		const struct figure *figure = logbook_figure(logbook, i / WAYS, probe, i % WAYS);
		const struct pair *pair = &logbook->pairs[i / WAYS];

		if (figure->value > 0 && !pair->is_local && !pair->is_inherited)
			values[count++] = metrics[id].unit == UNIT_US
						  ? figure->latency[id - METRIC_MIN]
						  : figure->value;
	}
	double median = median_of(values, count);

	free(values);
	return median;
}

static void put_medians(const struct logbook *logbook, size_t probe, struct result *summary)
{
	struct traffic *total = &summary->figures.total;

	if (summary->test == TEST_BW) {
		total->messages_per_s =
			fleet_figure(logbook, probe, METRIC_RATE) / (double)MAX(summary->size, 1);
		total->bytes_per_s = total->messages_per_s * (double)summary->size;
		return;
	}
	for (enum metric_id id = METRIC_MIN; id <= METRIC_MAX; id++)
		metric_set(&metrics[id], summary, NULL, fleet_figure(logbook, probe, id));
}

/* Only the limits on a figure that has a median. Each pair was held to all of them. */
static void judge_medians(const struct exercise *exercise, struct result *summary)
{
	struct limits limits = exercise->section->limits;

	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
		if (kind == LIMIT_SUSTAINED || kind >= LIMIT_LOSS ||
		    limits.each[kind].unit == UNIT_SHARE)
			limits.each[kind].unit = UNIT_NONE;
	limits_judge(&limits, summary);
}

static void demand_none(struct result *summary, const char *name, size_t count)
{
	static const struct metric misses = { .unit = UNIT_COUNT, .bound = BOUND_MAX };

	checks_add(summary, check_of(name, &misses, 0, (double)count));
}

static void summarise(const struct rail *rail, size_t probe, struct result *summary)
{
	const struct exercise *exercise = &rail->exercises.each[probe];
	const struct result *sample = exercise->sample.each;

	result_init(summary, &exercise->section->spec, sample->provider, sample->endpoint,
		    sample->size);
	string_set(&summary->fabric, sample->fabric);
	summary->direction = sample->direction;
	summary->lanes = sample->lanes;
	record_copy(&settings_record, &summary->settings, &sample->settings);
	string_set(&summary->section, exercise->section->name);
	string_set(&summary->domain, rail->domain.s);
	summary->figures.total.iterations = exercise->iterations;
	summary->figures.total.seconds = exercise->seconds;
	summary->same_host = answer_of(!exercise->spans_hosts);
	set_for_each(warning, exercise->warnings)
		strings_add(&summary->warnings, "%s", warning->text);
	put_medians(&rail->logbook, probe, summary);
	judge_medians(exercise, summary);
}

static void add_summary(struct campaign *campaign, const struct rail *rail, size_t probe)
{
	const struct exercise *exercise = &rail->exercises.each[probe];
	struct pair_census census = count_pairs(rail, probe);
	struct result summary;

	summarise(rail, probe, &summary);
	summary.pairs = (double)census.measured;
	demand_none(&summary, BAD_PAIRS_CHECK, census.bad);
	if (campaign->draw.pairing == PAIRING_BISECTION && limits_any(&exercise->section->limits))
		demand_none(&summary, UNDER_LOAD_CHECK, exercise->misses);
	checks_settle(&summary);
	document_add(campaign->cluster->document, &summary);
	result_clear(&summary);
	if (rail->baseline && census.compared < census.measured)
		campaign_warn(
			campaign, "the baseline lacks %zu of the %zu pairs of [%s] %s over %s",
			census.measured - census.compared, census.measured, exercise->section->name,
			size_text(exercise->size).s, rail_name(rail).s);
	campaign->compared += census.compared;
}

/* A retest may find nothing left to run on a rail. */
static void add_inherited_summaries(const struct campaign *campaign, const struct rail *rail)
{
	list_for_each(old, campaign->cluster->earlier.results)
		if (is_known(old->pairs) && !result_exit_status(old) &&
		    !strcmp(old->domain, rail->domain.s) &&
		    !strcmp(provider_core(old->provider).s, provider_core(rail->provider.s).s))
			document_add(campaign->cluster->document, old);
}

void summaries_add(struct campaign *campaign, const struct rail *rail)
{
	if (!rail->schedule.count)
		add_inherited_summaries(campaign, rail);
	for (size_t probe = 0; probe < rail->exercises.count; probe++)
		if (rail->exercises.each[probe].sample.count)
			add_summary(campaign, rail, probe);
}

static void add_bad_pair(const struct campaign *campaign, const struct rail *rail, uint32_t index,
			 const struct symptom *symptom)
{
	const struct exercise *exercise = &rail->exercises.each[symptom->probe];
	const struct pair *pair = &rail->logbook.pairs[index];
	uint32_t client = exercise_client(exercise, pair, symptom->way);
	struct result result;

	record_copy(&result_record, &result, symptom->result);
	if (symptom->figure)
		judge_add_checks(&result, &rail->logbook.probes[symptom->probe], symptom->figure,
				 &campaign->cluster->standards);
	string_set(&result.section, exercise->section->name);
	string_set(&result.domain, rail->domain.s);
	*LIST_ADD(result.nodes) = client;
	*LIST_ADD(result.nodes) = pair_partner(pair, client);
	document_add(campaign->cluster->document, &result);
	result_clear(&result);
}

void summaries_add_bad_pairs(const struct campaign *campaign, const struct rail *rail)
{
	size_t added = 0;

	for (uint32_t i = 0; i < rail->logbook.count; i++) {
		const struct pair *pair = &rail->logbook.pairs[i];
		bool is_shown = pair->retests && added < BAD_PAIRS_MAX &&
				pair_status_is_bad(rail_pair_status(rail, i));

		if (!is_shown && !pair->is_corrupt)
			continue;
		struct symptom symptom = rail_symptom(rail, i);

		if (symptom.result) {
			add_bad_pair(campaign, rail, i, &symptom);
			added++;
		}
	}
}
