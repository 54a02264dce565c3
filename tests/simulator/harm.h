/* What each planted fault did to a run. The oracle demands only what that shows. */
#pragma once

#include "outcome.h"

enum { TELLING = 3 }; /* so many figures are more than chance */

/* A fault at hosts has one of these for each of its hosts. Any other fault has one. */
struct harm {
	const struct fault *fault;
	uint64_t host; /* or NOT_SET */

	/* Counts of flows. */
	size_t breaks;	  /* failed, or stalled for a second */
	size_t misses;	  /* missed a limit or the baseline */
	size_t outliers;  /* were 15% slow or worse, in a test in which others were good */
	size_t bad_alone; /* of those two kinds, and would have been as bad with no other flow */

	/* The first partners with which its host broke or missed a limit, with no contention. */
	uint32_t partners[TELLING];
	size_t partner_count;
	bool shows_at_host; /* its port or its rank told of it, whatever the flows did */

	/* The first flow that it touched, and whether all others were between the same hosts. */
	const struct entry *first;
	bool is_of_one_pair;
};

struct harms {
	struct harm *each;
	size_t count;
};

/* Of the faults that were on at some time in the run. Free `each`. */
struct harms harms_find(const struct outcome *outcome);

static inline bool harm_is_evident(const struct harm *harm)
{
	return harm->breaks || harm->shows_at_host || harm->misses >= TELLING ||
	       harm->outliers >= TELLING;
}

/* "the fault at n3" or "fault 2" */
struct text harm_title(const struct outcome *outcome, const struct harm *harm);

/* Clearly, so that no difference in how it is counted can matter. */
bool entry_misses_limit(const struct entry *entry);

/* Whether a fault broke the flow, or slowed it by more than noise does. */
bool entry_is_harmed(const struct entry *entry);

/* Whether the two are of one test, at one size and on one rail. */
bool entries_are_alike(const struct entry *a, const struct entry *b);
