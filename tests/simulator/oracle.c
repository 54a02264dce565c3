#include "oracle.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "rules.h"
#include "spec/limits.h"

#define QUIET_LATENCY_US 3 /* of a small message across three switches, and some room */

const char *const breach_names[] = { "1-forgotten", "1-unnamed",     "1-unexcused",   "1-lost",
				     "2-gathers",   "2-uncounted",   "3-false-alarm", "3-innocent",
				     "3-twice",	    "3-wrong-cause", "4-not-fixed",   "5-corrupt",
				     "6-unalike",   "7-report",	     "8-untested",    "inexact",
				     "false-total", "hang",	     "crash",	      "refused",
				     NULL };

void breaches_add(struct breaches *breaches, enum breach breach, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!*breaches->details[breach])
		vsnprintf(breaches->details[breach], sizeof(*breaches->details), format, args);
	va_end(args);
}

uint32_t breaches_mask(const struct breaches *breaches)
{
	uint32_t mask = 0;

	for (enum breach breach = 0; breach < BREACHES; breach++)
		mask |= (uint32_t)(*breaches->details[breach] != '\0') << breach;
	return mask;
}

static bool is_limit(const char *word)
{
	word += strspn(word, "-");
	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++)
		if (!strncmp(word, limit_names[kind], strlen(limit_names[kind])))
			return true;
	return false;
}

static int check_limits(const struct blueprint *blueprint, const struct scenario_test *test,
			struct error *err)
{
	static const char *const known[] = { "min-bandwidth", "min-sustained",	 "min-node-total",
					     "max-p50",	      "max-link-errors", NULL };
	double link = PAYLOAD_SHARE * blueprint->link;

	list_for_each(word, test->words) {
		struct text key = text_format("%.*s", (int)strcspn(*word, "="), *word);

		if (is_limit(*word) && text_index(known, key.s) < 0)
			return error_usage(err, "the oracle does not know the limit %s", key.s);
		if (is_limit(*word) && !strcmp(*test->words.each, "defaults"))
			return error_usage(err, "the oracle needs %s in each test's own line",
					   key.s);
	}
	if (test->least_bytes_per_s > link ||
	    test->least_node_bytes_per_s >
		    link * (test->has_rails_together ? (double)blueprint->rails : 1) ||
	    (test->most_us > 0 && test->most_us < QUIET_LATENCY_US))
		return error_usage(err, "a sound fabric cannot meet the limits of [%s]",
				   *test->words.each);
	return 0;
}

int oracle_check_scenario(const struct scenario *scenario, struct error *err)
{
	const struct blueprint *blueprint = &scenario->blueprint;

	if (blueprint->uplink < blueprint->link || blueprint->bus < blueprint->link)
		return error_usage(err,
				   "an uplink or a bus that is narrower than a link is a fault; "
				   "plant it as one");
	list_for_each(command, scenario->commands)
		list_for_each(word, command->words)
			if (is_limit(*word))
				return error_usage(err, "the oracle needs %s in a test's line",
						   *word);
	list_for_each(test, scenario->tests)
		if (check_limits(blueprint, test, err))
			return -1;
	return 0;
}

void oracle_judge_cluster(const struct outcome *outcome, struct breaches *breaches)
{
	const struct review review = { outcome, &outcome->ledger, harms_find(outcome), breaches };

	check_nothing_is_missed(&review);
	check_blame(&review);
	check_result(&review);
	free(review.harms.each);
}

void oracle_judge_report(const struct outcome *report, const struct outcome *run,
			 struct breaches *breaches)
{
	const char *verdict = json_text_at(run->document, "verdict");

	if (!outcome_is(report, verdict) || report->status != run->status)
		breaches_add(breaches, BREACH_REPORT,
			     "the report says %s with status %d, and the run %s with status %d",
			     json_text_at(report->document, "verdict"), report->status, verdict,
			     run->status);
}
