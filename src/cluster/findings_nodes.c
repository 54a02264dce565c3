/* The document's "nodes": each one's set-up, its figures, and how its set-up stands out. */
#include "cluster/findings.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/history.h"
#include "cluster/hostlist.h"
#include "cluster/votes.h"

/* Whether a bad pair is the fault of someone other than this end. */
static bool is_anothers_fault(const struct rail *rail, uint32_t index, uint32_t rank)
{
	const struct explanation *explanation = &rail->explanation;
	const struct pair *pair = &rail->logbook.pairs[index];
	const struct suspect *suspect =
		pair->flaws ? explanation_of(explanation, &rail->logbook, index) : NULL;

	return suspect && explanation->suspect_of[rank] == NOBODY;
}

enum standing rail_standing(const struct rail *rail, uint32_t rank)
{
	const struct logbook *logbook = &rail->logbook;
	bool has_good_pair = false, is_in_doubt = false;

	for (uint32_t i = logbook->first[rank]; i != NO_PAIR; i = logbook_next(logbook, rank, i)) {
		enum pair_status status = rail_pair_status(rail, i);

		if (is_anothers_fault(rail, i, rank))
			continue;
		if (status == STATUS_PAIR_BAD || status == STATUS_PAIR_BROKEN)
			return STANDING_BAD;
		has_good_pair |= pair_status_is_good(status);
		is_in_doubt |= status == STATUS_PAIR_UNCONFIRMED;
	}
	if (rail->berths[rank].lack)
		return STANDING_BAD;
	return has_good_pair && !is_in_doubt ? STANDING_OK : STANDING_UNTESTED;
}

/* FORTH is what the node sends. `values` has room for all its pairs. */
static double node_median(const struct rail *rail, uint32_t rank, size_t probe, enum way way,
			  float *values)
{
	const struct logbook *logbook = &rail->logbook;
	size_t count = 0;

	for (uint32_t i = logbook->first[rank]; i != NO_PAIR; i = logbook_next(logbook, rank, i)) {
		enum way own = way ^ pair_way_from(&logbook->pairs[i], rank);
		float value = logbook_figure(logbook, i, probe,
					     logbook->probes[probe].is_directed ? own : FORTH)
				      ->value;

		if (value > 0 && !logbook->pairs[i].is_local && !is_anothers_fault(rail, i, rank))
			values[count++] = value;
	}
	return median_of(values, count);
}

/* A retest may not have run this node at all. */
static json_t *setup_in(const json_t *document, const uint32_t *ranks, const struct rail *rail,
			uint32_t rank)
{
	const json_t *node;
	size_t i;

	json_array_foreach(ranks ? json_at(document, "nodes") : NULL, i, node)
		if (ranks[i] == rank)
			return json_at(json_array_get(json_at(node, "rails"),
						      (size_t)history_rail(document, rail)),
				       "setup");
	return NULL;
}

/* What belongs to one test, and not to the node, is left out. */
static json_t *lasting_setup(const json_t *setup)
{
	json_t *copy = json_deep_copy(setup);

	json_object_del(copy, "cpu_percent");
	json_object_del(json_array_get(json_at(copy, "devices"), 0), "counters");
	return copy;
}

static json_t *describe_berth(const struct rail *rail, uint32_t rank, float *values)
{
	json_t *json = json_pack("{s[]}", "medians");

	for (size_t probe = 0; probe < rail->exercise_count; probe++) {
		for (enum way way = FORTH; way <= rail->logbook.probes[probe].is_directed; way++) {
			double median = values ? node_median(rail, rank, probe, way, values) : 0;

			json_append_at(json, "medians",
				       median > 0 ? json_real(median) : json_null());
		}
	}
	json_object_set_new(json, "setup", lasting_setup(rail->berths[rank].setup));
	return json;
}

static void put_standing(const struct campaign *campaign, uint32_t rank, json_t *json)
{
	static const char *const words[][2] = {
		[STANDING_OK] = { "ok", NULL },
		[STANDING_UNTESTED] = { "untested", "not enough was measured to judge it" },
		[STANDING_BAD] = { "failed", "it fails as nearly the whole fleet does" },
	};
	enum standing worst = campaign->rail_count ? STANDING_OK : STANDING_UNTESTED;

	for (size_t i = 0; i < campaign->rail_count; i++)
		worst = MAX(worst, rail_standing(&campaign->rails[i], rank));
	json_put_text(json, "status", words[worst][0]);
	json_put_text(json, "reason", words[worst][1]);
}

static void recall_setups(const struct campaign *campaign)
{
	const json_t *earlier = campaign->cluster->earlier;
	uint32_t *ranks = history_ranks(earlier, &campaign->roster);

	for (struct rail *rail = campaign->rails; rail < campaign->rails + campaign->rail_count;
	     rail++)
		for (uint32_t rank = 0; earlier && rank < rail->logbook.nodes; rank++)
			if (!rail->berths[rank].setup)
				rail->berths[rank].setup =
					json_incref(setup_in(earlier, ranks, rail, rank));
	free(ranks);
}

/* A suspect's status is put over these afterwards. */
void findings_add_nodes(const struct campaign *campaign)
{
	const struct roster *roster = &campaign->roster;
	float *values = calloc(roster->ranks, sizeof(*values));

	recall_setups(campaign);
	for (uint32_t index = 0; index < roster->count; index++) {
		json_t *json = json_object();

		json_put_text(json, "host", roster->nodes[index].host.s);
		if (index < roster->ranks) {
			json_put_count(json, "rank", index);
			put_standing(campaign, index, json);
		}
		for (size_t i = 0; index < roster->ranks && i < campaign->rail_count; i++)
			json_append_at(json, "rails",
				       describe_berth(&campaign->rails[i], index, values));
		json_append_at(campaign->cluster->document, "nodes", json);
	}
	free(values);
}

static const struct trait {
	const char *name, *key;
	bool is_the_hosts; /* and not its device's */
} traits[] = {
	{ "link rate", "link_bytes_per_s", false },
	{ "MTU", "mtu", false },
	{ "firmware", "firmware", false },
	{ "PCIe link", "pcie", false },
	{ "driver", "driver", false },
	{ "libfabric", "libfabric", true },
	{ "kernel", "kernel", true },
};

static struct text trait_of(const json_t *setup, const struct trait *trait)
{
	const json_t *value =
		json_at(trait->is_the_hosts ? setup : json_array_get(json_at(setup, "devices"), 0),
			trait->key);

	if (json_is_real(value))
		return bit_rate_text(json_real_value(value));
	if (json_is_integer(value))
		return text_format("%lld", json_integer_value(value));
	return text_format("%s", json_is_string(value) ? json_string_value(value) : "");
}

/* Empty unless more than half of the nodes agree. */
static struct text majority_trait(const struct rail *rail, const struct trait *trait)
{
	json_t *votes = json_object();
	size_t voters = 0;

	for (size_t rank = 0; rank < rail->logbook.nodes; rank++) {
		voters += rail->berths[rank].setup != NULL;
		votes_add(votes, trait_of(rail->berths[rank].setup, trait).s);
	}
	const char *winner = votes_winner(votes);
	struct text text = text_format("%s", 2 * votes_for(votes, winner) > voters ? winner : "");

	json_decref(votes);
	return text;
}

/* `found` collects the hosts under each way of differing. */
static void note_difference(json_t *found, const char *host, const struct trait *trait,
			    struct text own, struct text other, const char *whose)
{
	if (!*own.s || !*other.s || !strcmp(own.s, other.s))
		return;
	json_t *words = json_sprintf("%s %s, where %s %s", trait->name, own.s, whose, other.s);

	if (words)
		json_append_at(found, json_string_value(words), json_string(host));
	json_decref(words);
}

json_t *rail_departures(const struct campaign *campaign, const struct rail *rail,
			const json_t *ranks)
{
	const json_t *baseline = campaign->cluster->baseline, *each;
	uint32_t *old_ranks = history_ranks(baseline, &campaign->roster);
	json_t *found = json_object(), *departures = json_array(), *hosts;
	const char *words;
	size_t i;

	for (const struct trait *trait = traits; trait < traits + COUNT_OF(traits); trait++) {
		struct text usual = majority_trait(rail, trait);

		json_array_foreach(ranks, i, each) {
			uint32_t rank = (uint32_t)json_integer_value(each);
			struct text own = trait_of(rail->berths[rank].setup, trait);
			const char *host = campaign->roster.nodes[rank].host.s;

			note_difference(found, host, trait, own, usual, "most have");
			note_difference(found, host, trait, own,
					trait_of(setup_in(baseline, old_ranks, rail, rank), trait),
					"the baseline had");
		}
	}
	json_object_foreach(found, words, hosts) {
		json_t *list = hostlist_compress(hosts);

		json_array_append_new(departures,
				      json_sprintf("%s: %s", json_string_value(list), words));
		json_decref(list);
	}
	json_decref(found);
	free(old_ranks);
	return departures;
}
