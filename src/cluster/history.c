/* Across runs, nodes match on their host and rails on their device. Ranks mean nothing. */
#include "cluster/history.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/findings.h"
#include "model/offer.h"
#include "model/pairs.h"
#include "model/saved.h"

struct past {
	struct logbook logbook;
	float *medians; /* for each rank and probe: sending, then receiving */
};

/* One rail of an earlier run, in this run's terms. */
struct translation {
	const json_t *document, *columns;
	ssize_t rail;
	uint32_t *ranks;
	ssize_t *column_of; /* for each probe and way, or -1 */
	bool is_whole;	    /* every probe has its columns */
};

int history_read(json_t **document, const char *option, const char *path, struct error *err)
{
	*document = path ? saved_read(path, err) : NULL;
	if (*document && !json_at(*document, "cluster"))
		return error_usage(err, "%s: %s is not a run of fabperf cluster", option, path);
	if (path && !*document)
		error_prefix(err, "%s: ", option);
	return path && !*document ? -1 : 0;
}

uint32_t *history_ranks(const json_t *document, const struct roster *roster)
{
	const json_t *nodes = json_at(document, "nodes"), *node;
	uint32_t *ranks = calloc(json_array_size(nodes) + 1, sizeof(*ranks));
	json_t *free_ranks = json_object();
	size_t i;

	for (size_t rank = 0; rank < roster->ranks; rank++)
		if (*roster->nodes[rank].host.s)
			json_append_at(free_ranks, roster->nodes[rank].host.s,
				       json_integer((json_int_t)rank));
	json_array_foreach(ranks ? nodes : NULL, i, node) {
		json_t *there = json_object_get(free_ranks, json_text_at(node, "host"));
		const json_t *first = json_array_get(there, 0);

		ranks[i] = first ? (uint32_t)json_integer_value(first) : NOBODY;
		json_array_remove(there, 0);
	}
	json_decref(free_ranks);
	return ranks;
}

ssize_t history_rail(const json_t *document, const struct rail *rail)
{
	const json_t *old;
	size_t i;

	json_array_foreach(json_at(document, "rails"), i, old)
		if (!strcmp(provider_core(json_text_at(old, "provider")).s,
			    provider_core(rail->provider.s).s) &&
		    !strcmp(json_text_at(old, "domain"), rail->domain.s))
			return (ssize_t)i;
	return -1;
}

static ssize_t find_column(const json_t *columns, const struct exercise *exercise, enum way way)
{
	json_t *wanted = column_new(exercise, way), *column, *value;
	ssize_t found = -1;
	const char *key;
	size_t i;

	json_array_foreach(columns, i, column) {
		bool is_alike = true;

		json_object_foreach(wanted, key, value)
			is_alike &= json_equal(value, json_object_get(column, key));
		found = is_alike ? (ssize_t)i : found;
	}
	json_decref(wanted);
	return found;
}

static int translation_open(struct translation *old, const json_t *document,
			    const struct campaign *campaign, const struct rail *rail)
{
	*old = (struct translation){
		document,
		.rail = history_rail(document, rail),
		.ranks = history_ranks(document, &campaign->roster),
		.column_of = calloc(rail->exercise_count * WAYS, sizeof(ssize_t)),
		.is_whole = true,
	};
	old->columns =
		json_at(json_array_get(json_at(document, "rails"), (size_t)old->rail), "columns");
	for (size_t i = 0; old->column_of && i < rail->exercise_count * WAYS; i++) {
		const struct exercise *exercise = &rail->exercises[i / WAYS];

		/* What has no direction is the same either way. */
		old->column_of[i] = find_column(old->columns, exercise,
						i % WAYS % section_ways(exercise->section));
		old->is_whole &= old->column_of[i] >= 0;
	}
	return old->ranks && old->column_of ? 0 : -1;
}

static void translation_close(struct translation *old)
{
	free(old->ranks);
	free(old->column_of);
}

/* False if the row is of another rail, or of a node that is not in this job. */
static bool translate_row(const struct translation *old, const json_t *json, struct pair_row *row)
{
	return pair_row_read(row, old->document, json) && (ssize_t)row->rail == old->rail &&
	       old->ranks[row->a] != NOBODY && old->ranks[row->b] != NOBODY;
}

static void copy_figures(const struct translation *old, const struct pair_row *row,
			 struct logbook *logbook, uint32_t index)
{
	bool is_turned = old->ranks[row->a] > old->ranks[row->b];

	for (size_t probe = 0; probe < logbook->probe_count; probe++) {
		for (enum way way = FORTH; way <= logbook->probes[probe].is_directed; way++) {
			ssize_t column = old->column_of[probe * WAYS + (way ^ is_turned)];

			logbook_figure(logbook, index, probe, way)->value =
				column < 0 ? 0 : (float)pair_row_figure(row, (size_t)column);
		}
	}
}

static void copy_medians(const struct translation *old, struct past *past)
{
	size_t each = past->logbook.probe_count * WAYS, i;
	const json_t *node;

	json_array_foreach(json_at(old->document, "nodes"), i, node) {
		const json_t *medians = json_at(
			json_array_get(json_at(node, "rails"), (size_t)old->rail), "medians");

		for (size_t at = 0; old->ranks[i] != NOBODY && at < each; at++)
			past->medians[old->ranks[i] * each + at] = (float)json_number_value(
				json_array_get(medians, (size_t)old->column_of[at]));
	}
}

static int fill_past(struct past *past, const struct translation *old, const struct logbook *like)
{
	struct pair_row row;
	const json_t *json;
	size_t i;

	past->medians = calloc(like->nodes * like->probe_count, WAYS * sizeof(float));
	if (!past->medians || logbook_open(&past->logbook, like->nodes, like->probe_count))
		return -1;
	memcpy(past->logbook.probes, like->probes, like->probe_count * sizeof(struct probe));
	copy_medians(old, past);
	json_array_foreach(json_at(old->document, "pairs"), i, json) {
		if (!translate_row(old, json, &row))
			continue;
		uint32_t index =
			logbook_enter(&past->logbook, old->ranks[row.a], old->ranks[row.b]);

		if (index == NO_PAIR)
			return -1;
		copy_figures(old, &row, &past->logbook, index);
	}
	return 0;
}

int history_set_baseline(struct campaign *campaign, struct rail *rail)
{
	struct translation old;
	int rc = translation_open(&old, campaign->cluster->baseline, campaign, rail);

	rail->baseline = calloc(1, sizeof(struct past));
	rc = rc || !rail->baseline ? -1 : fill_past(rail->baseline, &old, &rail->logbook);
	translation_close(&old);
	return rc;
}

float past_figure(const struct past *past, const struct pair *pair, size_t probe, enum way way)
{
	if (!past)
		return 0;
	const struct logbook *logbook = &past->logbook;
	uint32_t index = logbook_find(logbook, pair->a, pair->b);
	float own = index == NO_PAIR ? 0 : logbook_figure(logbook, index, probe, way)->value;
	float at_a = past->medians[(pair->a * logbook->probe_count + probe) * WAYS + way];
	float at_b = past->medians[(pair->b * logbook->probe_count + probe) * WAYS + !way];

	if (own > 0 || at_a <= 0 || at_b <= 0)
		return own;
	return logbook->probes[probe].is_latency ? MAX(at_a, at_b) : MIN(at_a, at_b);
}

void past_close(struct past *past)
{
	if (!past)
		return;
	logbook_close(&past->logbook);
	free(past->medians);
	free(past);
}

/* A pair that was good under other options or limits says nothing of these. */
static bool has_same_options(const struct translation *old, const struct rail *rail)
{
	for (size_t i = 0; i < rail->exercise_count; i++) {
		const json_t *column =
			json_array_get(old->columns, (size_t)old->column_of[i * WAYS]);

		if (!json_equal(json_at(column, "options"), rail->exercises[i].test))
			return false;
	}
	return true;
}

/* Flags the ranks that were node or group suspects on this rail. A link's pair is bad anyway. */
static void flag_suspects(const struct translation *old, bool *is_suspect)
{
	size_t count = json_array_size(json_at(old->document, "nodes")), i, j;
	const json_t *suspect, *node;

	json_array_foreach(json_at(old->document, "suspects"), i, suspect) {
		if (!strcmp(json_text_at(suspect, "kind"), "link") ||
		    (json_at(suspect, "rail") &&
		     (ssize_t)json_count_at(suspect, "rail") != old->rail))
			continue;
		json_array_foreach(json_at(suspect, "nodes"), j, node) {
			size_t index = (size_t)json_integer_value(node);

			if (index < count && old->ranks[index] != NOBODY)
				is_suspect[old->ranks[index]] = true;
		}
	}
}

static int inherit(const struct translation *old, const bool *is_suspect, struct campaign *campaign,
		   struct rail *rail)
{
	struct pair_row row;
	const json_t *json;
	size_t i;

	json_array_foreach(json_at(old->document, "pairs"), i, json) {
		if (!translate_row(old, json, &row))
			continue;
		uint32_t a = old->ranks[row.a], b = old->ranks[row.b];
		uint32_t index = rail_enter(campaign, rail, a, b);

		if (index == NO_PAIR)
			return -1;
		if (!old->is_whole || !pair_status_is_good(row.status) || is_suspect[a] ||
		    is_suspect[b])
			continue;
		copy_figures(old, &row, &rail->logbook, index);
		rail->logbook.pairs[index].state = PAIR_MEASURED;
		rail->logbook.pairs[index].is_inherited = true;
	}
	return 0;
}

/* The job may lack a suspect's old partners, or have nodes that are new. */
static int find_partners(const bool *is_suspect, struct campaign *campaign, struct rail *rail)
{
	const struct logbook *logbook = &rail->logbook;
	size_t wanted = MIN(DEFAULT_PARTNERS, logbook->nodes - 1);
	uint64_t random = campaign->draw.seed;

	for (uint32_t node = 0; node < logbook->nodes; node++) {
		size_t partners = 0;

		for (uint32_t i = logbook->first[node]; i != NO_PAIR;
		     i = logbook_next(logbook, node, i))
			partners++;
		if (partners && !is_suspect[node])
			continue;
		while (partners < wanted) {
			uint32_t partner = (uint32_t)(random_next(&random) % logbook->nodes);

			if (partner == node || logbook_find(logbook, node, partner) != NO_PAIR)
				continue;
			if (rail_enter(campaign, rail, node, partner) == NO_PAIR)
				return -1;
			partners++;
		}
	}
	return 0;
}

static int schedule_the_rest(struct schedule *schedule, const struct logbook *logbook,
			     size_t concurrency)
{
	schedule->matches = calloc(logbook->count + 1, sizeof(struct match));
	if (!schedule->matches)
		return -1;
	for (const struct pair *pair = logbook->pairs; pair < logbook->pairs + logbook->count;
	     pair++)
		if (!pair->is_inherited)
			schedule->matches[schedule->count++] =
				(struct match){ pair->a, pair->b, 0 };
	return schedule_pack(schedule, logbook->nodes, concurrency);
}

int history_plan_retest(struct campaign *campaign, struct rail *rail)
{
	bool *is_suspect = calloc(rail->logbook.nodes, sizeof(bool));
	struct translation old;
	int rc = translation_open(&old, campaign->cluster->earlier, campaign, rail);

	rc = is_suspect ? rc : -1;
	if (!rc) {
		/* A few suspects are no fleet, so they are held to the earlier one's median. */
		for (size_t probe = 0; probe < rail->exercise_count; probe++)
			rail->logbook.probes[probe].median = json_number_at(
				json_array_get(old.columns, (size_t)old.column_of[probe * WAYS]),
				"usual");
		old.is_whole &= has_same_options(&old, rail);
		rail->has_other_tests = !old.is_whole;
		if (!old.is_whole)
			campaign_warn(campaign,
				      "the earlier run had other tests or limits over %s, so none "
				      "of its pairs there is carried over",
				      rail_name(rail).s);
		flag_suspects(&old, is_suspect);
		rc = inherit(&old, is_suspect, campaign, rail);
	}
	rc = rc ? rc : find_partners(is_suspect, campaign, rail);
	rc = rc ? rc
		: schedule_the_rest(&rail->schedule, &rail->logbook, campaign->draw.concurrency);
	translation_close(&old);
	free(is_suspect);
	return rc;
}
