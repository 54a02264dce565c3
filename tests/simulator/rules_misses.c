/* Rules 1, 2, 5 and 6: what went wrong does not pass. */
#include "rules.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_TO_TELL_APART = 4 }; /* hosts, for one to be told from its partners */

static void check_fault_fails(const struct review *review, const struct harm *harm)
{
	struct text title = harm_title(review->outcome, harm);

	if (harm->shows_at_host)
		breaches_add(review->breaches, BREACH_FORGOTTEN,
			     "%s showed in a port or a silent rank, and the run passed", title.s);
	else if (harm->breaks)
		breaches_add(review->breaches, BREACH_FORGOTTEN,
			     "%s stalled or broke %zu flow%s, and the run passed", title.s,
			     harm->breaks, plural(harm->breaks));
	else if (harm->misses >= TELLING)
		breaches_add(review->breaches,
			     fault_is_steady(harm->fault) ? BREACH_FORGOTTEN : BREACH_GATHERS,
			     "%s made %zu figures miss a limit or the baseline, and the run passed",
			     title.s, harm->misses);
	else
		breaches_add(review->breaches, BREACH_UNALIKE,
			     "%s slowed %zu figures beside good ones, and the run passed", title.s,
			     harm->outliers);
}

static bool is_suspected(const struct outcome *outcome, uint64_t host)
{
	list_for_each(suspect, outcome->suspects)
		if (suspect->hosts[host])
			return true;
	return false;
}

/*
 * Where most hosts are sound, one that is not can be told from them. If its fault ends, no retest
 * can tell, so it must be the only one, and have shown with several partners.
 */
static void check_host_is_named(const struct review *review, const struct harm *harm)
{
	size_t nodes = json_array_size(json_at(review->outcome->document, "nodes"));

	if (harm->host == NOT_SET || is_suspected(review->outcome, harm->host) ||
	    (!harm->shows_at_host &&
	     (harm->breaks + harm->misses < TELLING || harm->is_of_one_pair)))
		return;
	if (!harm->shows_at_host && harm->fault->for_ns != NEVER &&
	    (review->harms.count > 1 || harm->partner_count < TELLING))
		return;
	if (nodes >= LEAST_TO_TELL_APART && 2 * review_faulty_hosts(review) < nodes)
		breaches_add(review->breaches, BREACH_UNNAMED,
			     "%s is plain to see, and in no suspect",
			     harm_title(review->outcome, harm).s);
}

/* The number before "figure" in the verdict's line, or 0. */
static size_t count_in_verdict(const char *line)
{
	regmatch_t match;
	regex_t pattern;
	size_t count = 0;

	regcomp(&pattern, "[0-9][0-9,]* ([a-z]+ )?figure", REG_EXTENDED);
	if (!regexec(&pattern, line, 1, &match, 0))
		for (line += match.rm_so; *line != ' '; line++)
			count = *line == ',' ? count : 10 * count + (size_t)(*line - '0');
	regfree(&pattern);
	return count;
}

/* Of a pass. A figure that missed a limit has contention or a CPU to excuse it, or is counted. */
static void check_misses_are_accounted_for(const struct review *review)
{
	size_t contended = 0, left_over = 0;

	list_for_each(entry, review->ledger->entries) {
		if (!entry_misses_limit(entry) || entry->is_starved || !entry->is_only_flow ||
		    outcome_blames_contention(review->outcome, entry) ||
		    outcome_blames_rails(review->outcome, entry))
			continue;
		contended += entry->is_contended;
		left_over += !entry->is_contended && !entry->is_of_overlap;
	}
	if (contended >= TELLING)
		breaches_add(review->breaches, BREACH_UNEXCUSED,
			     "%zu figures missed a limit by contention that no finding shows, and "
			     "the run passed",
			     contended);
	if (left_over && count_in_verdict(review->outcome->verdict_line) < left_over)
		breaches_add(review->breaches, BREACH_UNCOUNTED,
			     "%zu figure%s missed a limit, which the verdict does not count: %s",
			     left_over, plural(left_over), review->outcome->verdict_line);
}

static void check_corruption(const struct review *review)
{
	bool was_corrupt = false;

	list_for_each(entry, review->ledger->entries)
		was_corrupt |= entry->is_corrupt;
	if (was_corrupt != (review->outcome->status == STATUS_CORRUPT))
		breaches_add(review->breaches, BREACH_CORRUPT,
			     "%s arrived corrupted, and the status is %d",
			     was_corrupt ? "data" : "nothing", review->outcome->status);
}

void check_nothing_is_missed(const struct review *review)
{
	bool passed = outcome_is(review->outcome, "pass") || !review->outcome->status;

	list_for_each(harm, review->harms)
		if (harm_is_evident(harm))
			(passed ? check_fault_fails : check_host_is_named)(review, harm);
	if (passed)
		check_misses_are_accounted_for(review);
	check_corruption(review);
}
