/* Rules 4 and 8, and the promises beside them: the result is true, whole and in time. */
#include "rules.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_COMMON_SHARE 0.8 /* of their time, for flows whose rates are added up */

static bool is_of(const struct claim *claim, const struct entry *entry)
{
	bool from = claim->hosts[entry->from], to = claim->hosts[entry->to];

	return claim->rails >> entry->rail & 1 &&
	       (strcmp(claim->kind, "link") ? from || to : from && to);
}

/* A flow that broke may have done so either way, and a round trip goes both. */
static bool tries_again(const struct claim *claim, const struct entry *old, const struct entry *now)
{
	bool is_link = !strcmp(claim->kind, "link");
	bool is_same_way = is_link ? now->from == old->from
				   : (claim->hosts[old->from] && claim->hosts[now->from]) ||
					     (claim->hosts[old->to] && claim->hosts[now->to]);

	return now->is_whole && now->rail == old->rail && is_of(claim, now) &&
	       (is_same_way || old->is_ping || !old->is_whole);
}

static bool was_tried_again(const struct review *review, const struct claim *repair,
			    const struct entry *old)
{
	list_for_each(entry, review->ledger->entries)
		if (tries_again(repair, old, entry))
			return true;
	return false;
}

static void check_repair(const struct review *review, const struct claim *repair)
{
	const struct ledger *earlier = &review->outcome->earlier->ledger;

	list_for_each(old, earlier->entries) {
		if (!entry_is_harmed(old) || !is_of(repair, old))
			continue;
		const struct fault *fault = &earlier->faults.each[old->culprit];
		bool is_its_own = (fault->hosts[old->from] && repair->hosts[old->from]) ||
				  (fault->hosts[old->to] && repair->hosts[old->to]);

		if (is_its_own && !was_tried_again(review, repair, old)) {
			breaches_add(
				review->breaches, BREACH_NOT_FIXED,
				"%s is called fixed, and nothing like its bad flow from %s to %s "
				"on %s was measured",
				claim_title(repair).s, host_name(old->from).s, host_name(old->to).s,
				rail_device(old->rail).s);
			return;
		}
	}
}

/* For each rail and each two hosts. */
struct pair_marks {
	size_t nodes;
	bool *each;
};

static struct pair_marks open_marks(const struct blueprint *blueprint)
{
	return (struct pair_marks){ blueprint->nodes,
				    allocate(blueprint->rails * blueprint->nodes * blueprint->nodes,
					     sizeof(bool)) };
}

static bool *mark_of(const struct pair_marks *marks, size_t rail, size_t a, size_t b)
{
	return &marks->each[(rail * marks->nodes + MIN(a, b)) * marks->nodes + MAX(a, b)];
}

static bool has_figure(const json_t *row)
{
	for (size_t i = 4; i < json_array_size(row); i++)
		if (json_is_number(json_array_get(row, i)))
			return true;
	return false;
}

static size_t place_in(const json_t *row, size_t column)
{
	return (size_t)json_integer_value(json_array_get(row, column));
}

/* A row is good only if its pair was measured, and a pair that was measured keeps a figure. */
static void check_rows(const struct review *review, const struct pair_marks *measured,
		       const struct pair_marks *swept)
{
	const struct outcome *outcome = review->outcome;
	const json_t *row;
	size_t i;

	json_array_foreach(json_at(outcome->document, "pairs"), i, row) {
		uint32_t rail = outcome_rail(outcome, place_in(row, 0));
		uint32_t a = outcome_host(outcome, place_in(row, 1));
		uint32_t b = outcome_host(outcome, place_in(row, 2));
		const char *status = json_string_value(json_array_get(row, 3));

		if (!strcmp(status, "ok") && !*mark_of(measured, rail, a, b))
			breaches_add(review->breaches, BREACH_UNTESTED,
				     "%s with %s is called ok, and was not measured",
				     host_name(a).s, host_name(b).s);
		if (!has_figure(row) && strcmp(status, "broken") != 0 &&
		    *mark_of(swept, rail, a, b) && !review_is_of(review, "--burn-in"))
			breaches_add(review->breaches, BREACH_LOST,
				     "%s with %s was measured, and has no figure", host_name(a).s,
				     host_name(b).s);
	}
}

/* A host is entered as a pair with itself. */
static void check_hosts_were_measured(const struct review *review,
				      const struct pair_marks *measured)
{
	const struct outcome *outcome = review->outcome;

	for (size_t place = 0; place < json_array_size(json_at(outcome->document, "rails"));
	     place++)
		for (size_t host = 0; host < measured->nodes; host++)
			if (review->ledger->hosts[host].has_rank &&
			    !*mark_of(measured, outcome_rail(outcome, place), host, host))
				breaches_add(review->breaches, BREACH_UNTESTED,
					     "%s was not measured on %s, and the run passed",
					     host_name(host).s,
					     rail_device(outcome_rail(outcome, place)).s);
}

static bool has_key(const struct scenario_test *test, const char *key)
{
	list_for_each(word, test->words)
		if (!strncmp(*word, key, strlen(key)))
			return true;
	return false;
}

static bool is_pattern(const struct scenario_test *test)
{
	return test && (has_key(test, "pattern=") || has_key(test, "load="));
}

static void check_coverage(const struct review *review)
{
	struct pair_marks measured = open_marks(outcome_blueprint(review->outcome));
	struct pair_marks swept = open_marks(outcome_blueprint(review->outcome));

	list_for_each(entry, review->ledger->entries) {
		*mark_of(&measured, entry->rail, entry->from, entry->to) |= entry->is_whole;
		*mark_of(&measured, entry->rail, entry->from, entry->from) |= entry->is_whole;
		*mark_of(&measured, entry->rail, entry->to, entry->to) |= entry->is_whole;
		*mark_of(&swept, entry->rail, entry->from, entry->to) |=
			entry->is_whole && !entry->is_of_overlap && !is_pattern(entry->test) &&
			!outcome_blames_rails(review->outcome, entry);
	}
	check_rows(review, &measured, &swept);
	if (outcome_is(review->outcome, "pass") && !review->outcome->earlier &&
	    !review_is_of(review, "--pairs-file"))
		check_hosts_were_measured(review, &measured);
	free(measured.each);
	free(swept.each);
}

static void check_baseline_was_used(const struct review *review)
{
	const struct entry *last = NULL;

	list_for_each(entry, review->ledger->entries) {
		if (last && entries_are_alike(entry, last))
			continue;
		last = entry;
		list_for_each(old, review->outcome->baseline->ledger.entries)
			if (entries_are_alike(entry, old))
				return;
	}
	if (last)
		breaches_add(review->breaches, BREACH_UNTESTED,
			     "the baseline has none of the tests, and the run passed");
}

static bool has_total(const struct outcome *outcome)
{
	const json_t *rail, *column;
	size_t i, j;

	json_array_foreach(json_at(outcome->document, "rails"), i, rail)
		json_array_foreach(json_at(rail, "columns"), j, column)
			if (json_at(column, "total"))
				return true;
	return false;
}

/* Rates add up only if their flows ran together. */
static void check_total(const struct review *review)
{
	const struct entry *before = NULL;

	list_for_each(entry, review->ledger->entries) {
		if (entry->is_of_overlap)
			return; /* which gave the total; the rest are retests */
		if (!entry->is_whole || entry->is_ping)
			continue;
		if (before && before->step_ns == entry->step_ns &&
		    (double)(MIN(before->last_ns, entry->last_ns) - entry->step_ns) <
			    LEAST_COMMON_SHARE *
				    (double)(MAX(before->last_ns, entry->last_ns) - entry->step_ns))
			breaches_add(review->breaches, BREACH_TOTAL,
				     "a total is given of flows that did not end together");
		before = entry;
	}
}

static bool has_flows_of(const struct outcome *outcome, const struct scenario_test *test)
{
	const json_t *result;
	size_t i;

	json_array_foreach(json_at(outcome->document, "results"), i, result)
		if (!strcmp(json_text_at(result, "section"), *test->words.each) &&
		    json_count_at(result, "flows"))
			return true;
	return false;
}

/*
 * A rank that goes silent for good is given up within twice the timeout, and so is the step that
 * it was in. The others' patterns are measured, if there are enough of them for any.
 */
static void check_silent_rank(const struct review *review, const struct harm *harm)
{
	const struct ledger *ledger = review->ledger;
	uint64_t from_ns = harm->fault->from_ns, due_ns = from_ns + 2 * ledger->timeout_ns;
	uint64_t waited_ns = MIN(ledger->hosts[harm->host].given_up_ns, ledger->end_ns);

	list_for_each(entry, ledger->entries)
		if (entry->culprit != NOT_SET && entry->step_ns < from_ns + ledger->timeout_ns)
			waited_ns = MAX(waited_ns, entry->end_ns);
	if (waited_ns > due_ns)
		breaches_add(review->breaches, BREACH_HANG,
			     "%s silenced its rank, and the run still waited for that after %s",
			     harm_title(review->outcome, harm).s, time_text(waited_ns - from_ns).s);
	list_for_each(test, ledger->scenario->tests)
		if (is_pattern(test) && ledger->scenario->blueprint.nodes > 5 &&
		    !has_flows_of(review->outcome, test))
			breaches_add(review->breaches, BREACH_LOST,
				     "one rank was lost, and [%s] has no figure of the others",
				     *test->words.each);
}

void check_result(const struct review *review)
{
	const struct outcome *outcome = review->outcome;
	const struct fault *fault = review_sole_fault(review);

	list_for_each(repair, outcome->repairs)
		if (!strcmp(json_text_at(repair->json, "state"), "fixed"))
			check_repair(review, repair);
	check_coverage(review);
	if (outcome->baseline && outcome_is(outcome, "pass"))
		check_baseline_was_used(review);
	if (has_total(outcome) && !review_is_of(review, "--burn-in"))
		check_total(review);
	if (fault && fault_silences(fault) && fault->from_ns && fault->for_ns == NEVER &&
	    review->harms.count == 1)
		check_silent_rank(review, review->harms.each);
}
