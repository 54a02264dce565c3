/* The oracle: it holds what a run said against what was planted, by the rules of docs/simulator.md.
 */
#pragma once

#include "outcome.h"

/* Each is a way to break a rule. The names of the first begin with its number. */
enum breach {
	BREACH_FORGOTTEN,
	BREACH_UNNAMED,
	BREACH_UNEXCUSED,
	BREACH_LOST,
	BREACH_GATHERS,
	BREACH_UNCOUNTED,
	BREACH_FALSE_ALARM,
	BREACH_INNOCENT,
	BREACH_TWICE,
	BREACH_WRONG_CAUSE,
	BREACH_NOT_FIXED,
	BREACH_CORRUPT,
	BREACH_UNALIKE,
	BREACH_REPORT,
	BREACH_UNTESTED,
	BREACH_INEXACT,
	BREACH_TOTAL,
	BREACH_HANG,
	BREACH_CRASH,
	BREACH_REFUSED, /* the scenario itself is at fault */
	BREACHES,
};

/* Indexed by enum breach, and NULL-terminated. */
extern const char *const breach_names[];

/* For each kind of breach, the detail of the first; or "". */
struct breaches {
	char details[BREACHES][256];
};

void breaches_add(struct breaches *breaches, enum breach breach, const char *format, ...) PRINTF(3);

/* A bit for each kind that there is. */
uint32_t breaches_mask(const struct breaches *breaches);

/* Refuses a scenario in which the oracle could not tell a right verdict from a wrong one. */
int oracle_check_scenario(const struct scenario *scenario, struct error *err);

void oracle_judge_cluster(const struct outcome *outcome, struct breaches *breaches);

/* `run` is the one that was saved, or that run again under the report's baseline. */
void oracle_judge_report(const struct outcome *report, const struct outcome *run,
			 struct breaches *breaches);
