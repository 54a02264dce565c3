/* The oracle's rules for a cluster run, in three families. */
#pragma once

#include "harm.h"
#include "oracle.h"

struct hearing {
	const struct outcome *outcome;
	const struct ledger *ledger;
	struct harms harms;
	struct breaches *breaches;
};

/* rules_misses.c: what went wrong does not pass. */
void check_nothing_is_missed(const struct hearing *hearing);

/* rules_blame.c: what is named is at fault. */
void check_blame(const struct hearing *hearing);

/* rules_result.c: the result is true of what was measured, and came in time. */
void check_result(const struct hearing *hearing);

static inline bool hearing_is_of(const struct hearing *hearing, const char *option)
{
	return scenario_option(hearing->outcome->command, option);
}

/* The run's one fault, or NULL if it had none or several. */
static inline const struct fault *hearing_sole_fault(const struct hearing *hearing)
{
	return hearing->ledger->faults.count == 1 && hearing->harms.count
		       ? hearing->ledger->faults.each
		       : NULL;
}

/* How many hosts have a fault of their own. */
static inline size_t hearing_faulty_hosts(const struct hearing *hearing)
{
	size_t count = 0;

	for (size_t host = 0; host < outcome_blueprint(hearing->outcome)->nodes; host++) {
		bool is_faulty = false;

		list_for_each(fault, hearing->ledger->faults)
			is_faulty |= fault_is_at_hosts(fault) && fault->hosts[host];
		count += is_faulty;
	}
	return count;
}
