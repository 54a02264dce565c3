/* The document's "results": a summary of each test over the fleet, and the pairs that are bad. */
#include "cluster/findings.h"

#include <stdlib.h>
#include <string.h>

#include "model/offer.h"
#include "model/result.h"

enum { BAD_PAIRS_MAX = 256 }; /* for each rail; "pairs" has the figures of all */

struct census {
	size_t measured, bad, compared;
	float *values;
};

/* The median over the fleet of a figure's value, or of one of its details. */
static double fleet_figure(const struct logbook *logbook, size_t probe, ssize_t detail,
			   float *values)
{
	size_t count = 0;

	for (size_t i = 0; i < logbook->count * WAYS; i++) {
		const struct figure *figure = logbook_figure(logbook, i / WAYS, probe, i % WAYS);
		const struct pair *pair = &logbook->pairs[i / WAYS];

		if (figure->value > 0 && !pair->is_local && !pair->is_inherited)
			values[count++] = detail < 0 ? figure->value : figure->details[detail];
	}
	return median_of(values, count);
}

static void take_census(const struct rail *rail, size_t probe, struct census *census)
{
	for (uint32_t i = 0; i < rail->logbook.count; i++) {
		const struct figure *forth = logbook_figure(&rail->logbook, i, probe, FORTH);
		const struct figure *back = logbook_figure(&rail->logbook, i, probe, BACK);
		enum pair_status status = rail_pair_status(rail, i);

		census->measured += forth->value > 0 && status != STATUS_PAIR_INHERITED;
		census->compared += forth->baseline > 0;
		census->bad += (status == STATUS_PAIR_BAD && (forth->marks || back->marks)) ||
			       status == STATUS_PAIR_BROKEN;
	}
}

static void put_medians(const struct rail *rail, size_t probe, float *values, json_t *summary)
{
	const struct exercise *exercise = &rail->exercises[probe];
	double median = fleet_figure(&rail->logbook, probe, -1, values);

	if (exercise_unit(exercise) != UNIT_US) {
		json_put_number(summary, "bytes_per_s", exercise->size ? median : 0);
		json_put_number(summary, "messages_per_s", median / (double)MAX(exercise->size, 1));
		return;
	}
	json_t *latency = json_pack("{sf}", "p50", median);

	for (ssize_t i = 0; i < DETAILS; i++)
		json_put_number(latency, detail_keys[i],
				fleet_figure(&rail->logbook, probe, i, values));
	json_object_set_new(summary, "latency_us", latency);
}

/* Only the limits on a figure that has a median. Each pair was held to all of them. */
static void judge_medians(const struct exercise *exercise, json_t *summary)
{
	struct limits limits = exercise->section->limits;

	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
		if (kind == LIMIT_SUSTAINED || kind >= LIMIT_LOSS ||
		    limits.each[kind].unit == UNIT_SHARE)
			limits.each[kind].unit = UNIT_NONE;
	limits_judge(&limits, summary);
}

static void demand_none(json_t *summary, const char *name, size_t count)
{
	checks_add(summary, &(struct check){ name, .unit = UNIT_COUNT, .bound = BOUND_MAX,
					     .measured = (double)count });
}

static json_t *summary_new(const struct rail *rail, size_t probe, const struct census *census)
{
	static const char *const inherited[] = { "section",   "test",	 "provider", "fabric",
						 "endpoint",  "op",	 "size",     "lanes",
						 "direction", "settings" };
	const struct exercise *exercise = &rail->exercises[probe];
	json_t *summary = json_pack("{ss}", "status", "ok"), *ignored;
	const char *warning;

	for (size_t i = 0; i < COUNT_OF(inherited); i++)
		json_object_set(summary, inherited[i], json_at(exercise->sample, inherited[i]));
	json_put_text(summary, "section", exercise->section->name);
	json_put_text(summary, "domain", rail->domain.s);
	json_put_count(summary, "pairs", census->measured);
	json_put_count(summary, "iterations", exercise->iterations);
	json_put_number(summary, "seconds", exercise->seconds);
	json_object_set_new(summary, "same_host", json_boolean(!exercise->spans_hosts));
	json_object_foreach(exercise->warnings, warning, ignored)
		json_append_at(summary, "warnings", json_string(warning));
	put_medians(rail, probe, census->values, summary);
	judge_medians(exercise, summary);
	return summary;
}

static void add_summary(struct campaign *campaign, const struct rail *rail, size_t probe,
			struct census census)
{
	const struct exercise *exercise = &rail->exercises[probe];

	take_census(rail, probe, &census);
	if (!exercise->sample)
		return;
	json_t *summary = summary_new(rail, probe, &census);

	demand_none(summary, "bad-pairs", census.bad);
	if (campaign->draw.pairing == PAIRING_BISECTION && limits_any(&exercise->section->limits))
		demand_none(summary, "misses-under-load", exercise->misses);
	checks_settle(summary);
	document_add(campaign->cluster->document, summary);
	json_decref(summary);
	if (rail->baseline && census.compared < census.measured)
		campaign_warn(
			campaign, "the baseline lacks %zu of the %zu pairs of [%s] %s over %s",
			census.measured - census.compared, census.measured, exercise->section->name,
			size_text(exercise->size).s, rail_name(rail).s);
	campaign->compared += census.compared;
}

/* A retest may find nothing left to run on a rail. */
static void add_inherited_summary(const struct campaign *campaign, const struct rail *rail)
{
	const json_t *old;
	size_t i;

	json_array_foreach(json_at(campaign->cluster->earlier, "results"), i, old)
		if (json_at(old, "pairs") && !result_exit_status(old) &&
		    !strcmp(json_text_at(old, "domain"), rail->domain.s) &&
		    !strcmp(provider_core(json_text_at(old, "provider")).s,
			    provider_core(rail->provider.s).s))
			document_add(campaign->cluster->document, (json_t *)old);
}

void findings_add_summaries(struct campaign *campaign, const struct rail *rail)
{
	struct census census = { .values = calloc(rail->logbook.count * WAYS + 1, sizeof(float)) };

	if (!census.values)
		findings_add_trouble(campaign, "out of memory");
	if (!rail->schedule.count)
		add_inherited_summary(campaign, rail);
	for (size_t probe = 0; census.values && probe < rail->exercise_count; probe++)
		add_summary(campaign, rail, probe, census);
	free(census.values);
}

/* A directed figure says more than a round trip does, and a worse one more than a better. */
static double telling(const struct probe *probe, const struct figure *figure)
{
	return (figure->marks & MARK_OUTLIER ? 4 : 0) + (probe->is_directed ? 2 : 0) -
	       MIN(probe_share(probe, figure->value, probe->median), 1);
}

struct symptom rail_symptom(const struct rail *rail, uint32_t index)
{
	const struct logbook *logbook = &rail->logbook;
	json_t *breakage = rail_breakage(rail, index);
	struct symptom best = { 0 };

	if (logbook->pairs[index].flaws & FLAW_BROKEN)
		return (struct symptom){ json_count_at(breakage, "probe"),
					 (enum way)json_count_at(breakage, "way"),
					 .result = json_at(breakage, "result") };
	for (size_t i = 0; i < logbook->probe_count * WAYS; i++) {
		struct symptom each = { i / WAYS, i % WAYS,
					logbook_figure(logbook, index, i / WAYS, i % WAYS),
					rail_evidence(rail, index, i / WAYS, i % WAYS) };

		if (each.figure->marks &&
		    (!best.figure || telling(&logbook->probes[each.probe], each.figure) >
					     telling(&logbook->probes[best.probe], best.figure)))
			best = each;
	}
	return best;
}

/* The member has applied the limits. These checks need the fleet, or the baseline. */
static void add_relative_checks(const struct standards *standards, const struct probe *probe,
				const struct symptom *symptom)
{
	struct headline headline = headline_of(symptom->result);
	struct check check = { probe->is_latency ? "outlier-latency" : "outlier-bandwidth",
			       .unit = headline.unit, .bound = headline.bound,
			       .measured = symptom->figure->value };

	check.limit = probe->median *
		      (probe->is_latency ? standards->most_latency : standards->least_bandwidth);
	if (symptom->figure->marks & MARK_OUTLIER)
		checks_add(symptom->result, &check);
	check.name = "baseline";
	check.limit = symptom->figure->baseline *
		      (1 + (probe->is_latency ? standards->tolerance : -standards->tolerance));
	if (symptom->figure->marks & MARK_DRIFT)
		json_put_number(checks_add(symptom->result, &check), "baseline",
				symptom->figure->baseline);
	checks_settle(symptom->result);
}

static bool add_bad_pair(const struct campaign *campaign, const struct rail *rail, uint32_t index)
{
	const struct pair *pair = &rail->logbook.pairs[index];
	struct symptom symptom = rail_symptom(rail, index);
	const struct exercise *exercise = &rail->exercises[symptom.probe];
	uint32_t client = exercise_client(exercise, pair, symptom.way);

	if (!symptom.result)
		return false;
	if (symptom.figure)
		add_relative_checks(&campaign->cluster->standards,
				    &rail->logbook.probes[symptom.probe], &symptom);
	json_put_text(symptom.result, "section", exercise->section->name);
	json_put_text(symptom.result, "domain", rail->domain.s);
	json_object_set_new(symptom.result, "nodes",
			    json_pack("[ii]", client, pair_partner(pair, client)));
	document_add(campaign->cluster->document, symptom.result);
	return true;
}

/* Those that were retested, and all that carried corrupt data. */
void findings_add_bad_pairs(const struct campaign *campaign, const struct rail *rail)
{
	size_t added = 0;

	for (uint32_t i = 0; i < rail->logbook.count; i++) {
		const struct pair *pair = &rail->logbook.pairs[i];
		enum pair_status status = rail_pair_status(rail, i);
		bool is_shown = (status == STATUS_PAIR_BAD || status == STATUS_PAIR_BROKEN) &&
				pair->retests && added < BAD_PAIRS_MAX;

		if (is_shown || pair->is_corrupt)
			added += add_bad_pair(campaign, rail, i);
	}
}
