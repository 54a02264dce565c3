/* The document's account of the run as a whole: its rails, its pairs and what it covered. */
#include "cluster/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "model/result.h"

enum unit exercise_unit(const struct exercise *exercise)
{
	if (exercise->section->spec.test == TEST_LAT)
		return UNIT_US;
	return exercise->size ? UNIT_BYTES_PER_S : UNIT_MESSAGES_PER_S;
}

json_t *column_new(const struct exercise *exercise, enum way way)
{
	const struct spec *spec = &exercise->section->spec;
	json_t *column = json_object();

	json_put_text(column, "section", exercise->section->name);
	json_put_text(column, "test", test_names[spec->test]);
	json_put_text(column, "op", op_names[spec->op]);
	json_put_count(column, "size", exercise->size);
	json_put_count(column, "lanes", MAX(MAX(spec->lanes, spec->threads), 1));
	json_put_text(column, "direction",
		      section_ways(exercise->section) == 1 ? "both"
		      : way == FORTH			   ? "forward"
							   : "reverse");
	json_put_text(column, "unit", unit_names[exercise_unit(exercise)]);
	return column;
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

static json_t *add_trouble(const struct cluster *cluster, const struct error *why)
{
	json_t *result = trouble_new(cluster->acceptance->sections, why);

	json_object_del(result, "section");
	document_add(cluster->document, result);
	json_decref(result);
	return result;
}

json_t *findings_add_trouble(const struct campaign *campaign, const char *format, ...)
{
	struct error why = { STATUS_ERROR, "" };
	va_list args;

	va_start(args, format);
	vsnprintf(why.text, sizeof(why.text), format, args);
	va_end(args);
	return add_trouble(campaign->cluster, &why);
}

/* What stands in for suspects when nearly every pair is bad. */
static json_t *tell_fleet_wide(const struct campaign *campaign, const struct rail *rail)
{
	char text[REASON_MAX] = "";

	for (uint32_t i = 0; rail->explanation.is_fleet_wide && i < rail->logbook.count; i++) {
		if (rail->logbook.pairs[i].flaws && rail->logbook.pairs[i].retests) {
			TEXT_APPEND(text, "the fleet as a whole is bad over %s", rail_name(rail).s);
			tell_witness(campaign, rail, i, text);
			return json_safe_string(text);
		}
	}
	return NULL;
}

static json_t *describe_rail(const struct campaign *campaign, const struct rail *rail)
{
	json_t *json = json_pack("{s[]}", "columns");

	json_put_text(json, "provider", rail->provider.s);
	json_put_text(json, "domain", rail->domain.s);
	json_object_set_new(json, "reason", tell_fleet_wide(campaign, rail));
	for (size_t probe = 0; probe < rail->exercise_count; probe++) {
		const struct exercise *exercise = &rail->exercises[probe];

		for (enum way way = FORTH; way < section_ways(exercise->section); way++) {
			json_t *column = column_new(exercise, way);

			json_object_set(column, "options", exercise->test);
			if (rail->logbook.probes[probe].median > 0)
				json_put_number(column, "usual",
						rail->logbook.probes[probe].median);
			if (exercise->crossings[way]) {
				json_put_number(column, "total", exercise->totals[way]);
				json_put_count(column, "total_of", exercise->crossings[way]);
			}
			json_append_at(json, "columns", column);
		}
	}
	return json;
}

static json_t *describe_pair(const struct rail *rail, const struct pair_row *row, uint32_t index)
{
	json_t *json = pair_row_new(row);

	for (size_t probe = 0; probe < rail->exercise_count; probe++) {
		for (enum way way = FORTH; way <= rail->logbook.probes[probe].is_directed; way++) {
			float value = logbook_figure(&rail->logbook, index, probe, way)->value;

			json_array_append_new(json, value > 0 ? json_real(value) : json_null());
		}
	}
	return json;
}

/* Adds the rail's pairs to `totals`, by status. */
static void add_pairs(const struct campaign *campaign, size_t number, size_t *totals)
{
	const struct rail *rail = &campaign->rails[number];
	size_t counts[PAIR_STATUSES] = { 0 };

	for (uint32_t i = 0; i < rail->logbook.count; i++) {
		const struct pair_row row = { number, rail->logbook.pairs[i].a,
					      rail->logbook.pairs[i].b,
					      .status = rail_pair_status(rail, i) };

		counts[row.status]++;
		totals[row.status]++;
		json_append_at(campaign->cluster->document, "pairs", describe_pair(rail, &row, i));
	}
	if (campaign->roster.cause.status)
		return;
	if (counts[STATUS_PAIR_UNTESTED])
		findings_add_trouble(campaign, "%zu of %zu pairs over %s were not tested",
				     counts[STATUS_PAIR_UNTESTED], rail->logbook.count,
				     rail_name(rail).s);
	if (counts[STATUS_PAIR_UNCONFIRMED])
		findings_add_trouble(campaign, "%zu bad pairs over %s are not explained: %s",
				     counts[STATUS_PAIR_UNCONFIRMED], rail_name(rail).s,
				     rail->explanation.retest_count
					     ? "the retests ran out; if the fabric is "
					       "oversubscribed, lower --concurrency"
					     : "an end was lost, or had no good partner to try");
}

static bool has_limits(const struct acceptance *acceptance)
{
	for (size_t i = 0; i < acceptance->count; i++)
		if (limits_any(&acceptance->sections[i].limits))
			return true;
	return false;
}

static size_t count_tested_nodes(const struct campaign *campaign)
{
	size_t count = 0;

	for (size_t rank = 0; rank < campaign->roster.ranks; rank++) {
		bool was_tested = false;

		for (size_t i = 0; i < campaign->rail_count; i++) {
			const struct berth *berth = &campaign->rails[i].berths[rank];

			was_tested |= berth->has_worked || berth->strikes;
		}
		count += was_tested;
	}
	return count;
}

static void describe_run(const struct campaign *campaign, const size_t *totals, json_t *json)
{
	static const char *const pairings[] = { NULL, "all", "random", "bisection" };
	const struct cluster *cluster = campaign->cluster;
	json_t *pairs = json_object(), *ignored;
	const char *warning;

	json_put_text(json, "pairing",
		      cluster->earlier ? "retest" : pairings[campaign->draw.pairing]);
	if (campaign->draw.pairing == PAIRING_RANDOM && !cluster->earlier) {
		json_put_count(json, "partners", campaign->draw.partners);
		json_put_count(json, "seed", campaign->draw.seed);
	}
	json_put_count(json, "nodes_tested", count_tested_nodes(campaign));
	for (enum pair_status status = 0; status < PAIR_STATUSES; status++)
		json_put_count(pairs, pair_status_names[status], totals[status]);
	json_object_set_new(json, "pairs", pairs);
	json_put_count(json, "retests", campaign->retests);
	json_put_number(json, "seconds", (double)(clock_now_ns() - campaign->started_ns) / 1e9);
	json_object_set(json, "rounds", campaign->rounds);
	json_object_set_new(json, "relative",
			    json_boolean(!has_limits(cluster->acceptance) && !cluster->baseline));
	json_put_number(json, "outlier_bandwidth", cluster->standards.least_bandwidth);
	json_put_number(json, "outlier_latency", cluster->standards.most_latency);
	json_put_text(json, "baseline_started", json_text_at(cluster->baseline, "started"));
	if (cluster->baseline)
		json_put_number(json, "tolerance", cluster->standards.tolerance);
	if (cluster->options->fleet.expected_devices)
		json_put_count(json, "expected_devices", cluster->options->fleet.expected_devices);
	json_object_foreach(campaign->warnings, warning, ignored)
		json_append_at(json, "warnings", json_string(warning));
}

static void open_document(json_t *document)
{
	json_object_set_new(document, "cluster", json_object());
	json_object_set_new(document, "suspects", json_array());
	json_object_set_new(document, "rails", json_array());
	json_object_set_new(document, "nodes", json_array());
	json_object_set_new(document, "pairs", json_array());
}

void findings_write_failure(const struct cluster *cluster, const struct error *why)
{
	open_document(cluster->document);
	add_trouble(cluster, why);
}

void findings_write(struct campaign *campaign)
{
	json_t *document = campaign->cluster->document, *refusal;
	size_t totals[PAIR_STATUSES] = { 0 }, i;

	open_document(document);
	for (i = 0; i < campaign->rail_count; i++) {
		json_append_at(document, "rails", describe_rail(campaign, &campaign->rails[i]));
		findings_add_summaries(campaign, &campaign->rails[i]);
	}
	if (campaign->cluster->baseline && json_array_size(campaign->rounds) && !campaign->compared)
		findings_add_trouble(campaign, "the baseline has none of these hosts, devices and "
					       "tests, so nothing was compared with it");
	json_array_foreach(campaign->refusals, i, refusal)
		document_add(document, refusal);
	if (campaign->roster.cause.status)
		add_trouble(campaign->cluster, &campaign->roster.cause);
	findings_add_nodes(campaign);
	findings_add_suspects(campaign);
	for (i = 0; i < campaign->rail_count; i++) {
		add_pairs(campaign, i, totals);
		findings_add_bad_pairs(campaign, &campaign->rails[i]);
	}
	findings_add_repairs(campaign);
	describe_run(campaign, totals, json_at(document, "cluster"));
}
