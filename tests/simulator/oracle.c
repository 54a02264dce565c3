#include "oracle.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "rules.h"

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
	if (!*breaches->stories[breach])
		vsnprintf(breaches->stories[breach], sizeof(*breaches->stories), format, args);
	va_end(args);
}

uint32_t breaches_mask(const struct breaches *breaches)
{
	uint32_t mask = 0;

	for (enum breach breach = 0; breach < BREACHES; breach++)
		mask |= (uint32_t)(*breaches->stories[breach] != '\0') << breach;
	return mask;
}

void oracle_judge_cluster(const struct outcome *outcome, struct breaches *breaches)
{
	const struct hearing hearing = { outcome, &outcome->ledger, harms_find(outcome), breaches };

	check_nothing_is_missed(&hearing);
	check_blame(&hearing);
	check_result(&hearing);
	free(hearing.harms.each);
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
