/* The document's "repairs": what became of each suspect of the run that --retest names. */
#include "cluster/findings.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/history.h"

struct review {
	const struct campaign *campaign;
	const json_t *suspect; /* the earlier one */
	const uint32_t *ranks;
};

static uint32_t rank_of(const struct review *review, size_t member)
{
	const json_t *index = json_array_get(json_at(review->suspect, "nodes"), member);
	size_t count = json_array_size(json_at(review->campaign->cluster->earlier, "nodes"));

	return index && (size_t)json_integer_value(index) < count
		       ? review->ranks[json_integer_value(index)]
		       : NOBODY;
}

static enum standing link_standing(const struct review *review, const struct rail *rail)
{
	uint32_t index = logbook_find(&rail->logbook, rank_of(review, 0), rank_of(review, 1));
	enum pair_status status =
		index == NO_PAIR ? STATUS_PAIR_UNTESTED : rail_pair_status(rail, index);

	if (status == STATUS_PAIR_BAD || status == STATUS_PAIR_BROKEN)
		return STANDING_BAD;
	return pair_status_is_good(status) ? STANDING_OK : STANDING_UNTESTED;
}

static bool is_absent_again(const struct review *review, uint32_t rank)
{
	const json_t *document = review->campaign->cluster->document;
	const json_t *number = json_at(json_array_get(json_at(document, "nodes"), rank), "suspect");
	const json_t *suspect =
		json_array_get(json_at(document, "suspects"), (size_t)json_integer_value(number));

	return number && json_flag_at(suspect, "absent") && !json_at(suspect, "rail");
}

static enum standing standing_on(const struct review *review, const struct rail *rail)
{
	enum standing worst = STANDING_OK;

	if (!strcmp(json_text_at(review->suspect, "kind"), "link"))
		return link_standing(review, rail);
	for (size_t i = 0; i < json_array_size(json_at(review->suspect, "nodes")); i++) {
		uint32_t rank = rank_of(review, i);

		if (rank == NOBODY)
			worst = MAX(worst, STANDING_UNTESTED);
		else
			worst = MAX(worst, is_absent_again(review, rank)
						   ? STANDING_BAD
						   : rail_standing(rail, rank));
	}
	return worst;
}

/* A rank that never came has no name to go by, so only a job that is whole again clears it. */
static enum standing nameless_standing(const struct review *review)
{
	const struct roster *roster = &review->campaign->roster;
	size_t earlier = json_array_size(json_at(review->campaign->cluster->earlier, "nodes"));

	return roster->present >= earlier ? STANDING_OK : STANDING_UNTESTED;
}

static enum standing review_suspect(const struct review *review)
{
	const struct campaign *campaign = review->campaign;
	const json_t *number = json_at(review->suspect, "rail");
	enum standing worst = STANDING_OK;
	bool was_run = false;

	if (!json_array_size(json_at(review->suspect, "hosts")))
		return nameless_standing(review);
	for (const struct rail *rail = campaign->rails;
	     rail < campaign->rails + campaign->rail_count; rail++) {
		if (number &&
		    history_rail(campaign->cluster->earlier, rail) != json_integer_value(number))
			continue;
		was_run = true;
		worst = MAX(worst, standing_on(review, rail));
		worst = MAX(worst, rail->has_other_tests ? STANDING_UNTESTED : STANDING_OK);
	}
	return was_run ? worst : STANDING_UNTESTED;
}

/* What was not good, and was nobody's fault, is cleared only by running it. */
static size_t count_pairs_left_out(const json_t *earlier, const uint32_t *ranks)
{
	const json_t *nodes = json_at(earlier, "nodes"), *json;
	struct pair_row row;
	size_t count = 0, i;

	json_array_foreach(ranks ? json_at(earlier, "pairs") : NULL, i, json)
		count += pair_row_read(&row, earlier, json) && !pair_status_is_good(row.status) &&
			 (ranks[row.a] == NOBODY || ranks[row.b] == NOBODY) &&
			 !json_at(json_array_get(nodes, row.a), "suspect") &&
			 !json_at(json_array_get(nodes, row.b), "suspect");
	return count;
}

static bool missed_under_load(const json_t *earlier)
{
	const json_t *result, *check;
	size_t i, j;

	json_array_foreach(json_at(earlier, "results"), i, result)
		json_array_foreach(json_at(result, "checks"), j, check)
			if (!strcmp(json_text_at(check, "name"), "misses-under-load") &&
			    json_number_at(check, "measured") > 0)
				return true;
	return false;
}

static bool has_moved_the_bar(const struct campaign *campaign)
{
	bool has_other_tests = false;

	for (size_t i = 0; i < campaign->rail_count; i++)
		has_other_tests |= campaign->rails[i].has_other_tests;
	return has_other_tests &&
	       !strcmp(json_text_at(campaign->cluster->earlier, "verdict"), "fail");
}

void findings_add_repairs(const struct campaign *campaign)
{
	static const char *const states[] = { "fixed", "not retested", "still bad" };
	static const char *const kept[] = { "kind", "ranks", "hosts", "hostlist", "domains" };
	const struct cluster *cluster = campaign->cluster;
	uint32_t *ranks = history_ranks(cluster->earlier, &campaign->roster);
	size_t left_out = 0, i;
	const json_t *suspect;

	json_array_foreach(json_at(cluster->earlier, "suspects"), i, suspect) {
		enum standing standing =
			ranks ? review_suspect(&(struct review){ campaign, suspect, ranks })
			      : STANDING_UNTESTED;
		json_t *repair = json_pack("{ss}", "state", states[standing]);

		for (size_t key = 0; key < COUNT_OF(kept); key++)
			json_object_set(repair, kept[key], json_at(suspect, kept[key]));
		json_append_at(cluster->document, "repairs", repair);
		left_out += standing == STANDING_UNTESTED;
	}
	if (left_out)
		findings_add_trouble(
			campaign,
			"%zu of the earlier suspects could not be retested; give the job "
			"their hosts, and at least two good ones",
			left_out);
	if (has_moved_the_bar(campaign))
		findings_add_trouble(campaign,
				     "the earlier run failed under other tests or limits, "
				     "which this one cannot clear; give it the same");
	left_out = count_pairs_left_out(cluster->earlier, ranks);
	if (left_out)
		findings_add_trouble(campaign,
				     "%zu pairs that the earlier run left untested or bad have a "
				     "host that this job lacks",
				     left_out);
	if (missed_under_load(cluster->earlier))
		findings_add_trouble(campaign,
				     "the earlier run missed its limits under load, which "
				     "only --pairs bisection can test again");
	free(ranks);
}
