/* The oracle's rules for a cluster run, in three families. */
#pragma once

#include "harm.h"
#include "oracle.h"

struct review {
	const struct outcome *outcome;
	const struct ledger *ledger;
	struct harms harms;
	struct breaches *breaches;
};

/* rules_misses.c: what went wrong does not pass. */
void check_nothing_is_missed(const struct review *review);

/* rules_blame.c: what is named is at fault. */
void check_blame(const struct review *review);

/* rules_result.c: the result is true of what was measured, and came in time. */
void check_result(const struct review *review);

static inline bool review_is_of(const struct review *review, const char *option)
{
	return scenario_option(review->outcome->command, option);
}

/* The run's one fault, or NULL if it had none or several. */
static inline const struct fault *review_sole_fault(const struct review *review)
{
	return review->ledger->faults.count == 1 && review->harms.count
		       ? review->ledger->faults.each
		       : NULL;
}

/* How many hosts have a fault of their own. */
static inline size_t review_faulty_hosts(const struct review *review)
{
	size_t count = 0;

	for (size_t host = 0; host < outcome_blueprint(review->outcome)->nodes; host++) {
		bool is_faulty = false;

		list_for_each(fault, review->ledger->faults)
			is_faulty |= fault_is_at_hosts(fault) && fault->hosts[host];
		count += is_faulty;
	}
	return count;
}
