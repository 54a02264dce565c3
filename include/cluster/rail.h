/* A rail of a cluster run: one provider on one device of every node, and all that it has given. */
#pragma once

#include "base/set.h"
#include "judge/blame.h"
#include "judge/streaks.h"
#include "plan/placement.h"
#include "plan/schedule.h"
#include "spec/acceptance.h"

/* A section of the file at one size, on one rail. The pair matrix has a figure for each. */
struct test_case {
	const struct section *section;
	uint64_t size;
	struct spec *spec;	  /* the section's, on this rail and at this size */
	struct variables options; /* as a user would type them */

	struct results sample;	 /* the first result that ran to its end */
	struct results unjudged; /* the first to which a limit could not be applied */
	struct set warnings;
	double iterations, seconds;
	bool spans_hosts;

	/* Of the round in which half ran against half. */
	double totals[WAYS];
	size_t crossings[WAYS], misses;
};

struct rank_rail {
	struct setup setup;
	const char *lack;  /* why it does not have this rail, or NULL */
	unsigned failures; /* see sweep.c */
	bool has_worked;
	bool fails_pattern;

	/* In a burn-in: see episodes.c. */
	unsigned failed_tries;
	uint64_t down_since_ns, next_try_ns;
};

struct kept_result {
	size_t case_index;
	enum way way;
	struct result result;
};

struct rail {
	struct text provider, domain; /* no domain: the device of the control connection */
	LIST(struct test_case) cases;
	const struct section *first_section; /* it may have only patterns, and so no test case */

	struct placement placement;
	struct pairing pairing; /* the run's, with the placement's order */
	struct schedule schedule;
	struct pair_matrix matrix;
	struct rank_rail *ranks; /* for each rank */
	struct explanation explanation;
	bool has_other_tests; /* than the run that --retest names, so it clears nothing there */

	struct set kept_index;
	LIST(struct kept_result) kept;
	struct variables gpu_findings; /* by the index of a suspect's pair */
	struct past *baseline;

	/* In a burn-in: this cycle's runs of pairs, and each rank's streak of bad ones. */
	LIST(struct observation) observations;
	struct streak *streaks;
};

/* Make room for the figures of this many ranks, once the test cases are known. */
void rail_open(struct rail *rail, size_t ranks);
void rail_close(struct rail *rail);

/* Forget the schedule and all that was measured, but not what is known of the ranks. */
void rail_restart(struct rail *rail);

static inline struct text rail_name(const struct rail *rail)
{
	return rail_title(rail->provider.s, rail->domain.s);
}

/* Keep a retest's result for the report. One that is not whole stands for the whole pair. */
void rail_keep_result(struct rail *rail, uint32_t index, size_t case_index, enum way way,
		      const struct result *result, bool broke_the_pair);

/* The latest that broke the pair, or NULL if none did. */
const struct kept_result *rail_failure(const struct rail *rail, uint32_t index);

enum pair_status rail_pair_status(const struct rail *rail, uint32_t index);

/* Whether a bad pair is the fault of someone other than this end. */
bool rail_blames_another(const struct rail *rail, uint32_t index, uint32_t rank);

/* How a node came out on this rail: NODE_OK, NODE_UNTESTED or NODE_FAILED. */
enum node_status rail_node_status(const struct rail *rail, uint32_t rank);

/* The figure that shows best what is wrong with a pair. */
struct symptom {
	size_t case_index;
	enum way way;
	const struct figure *figure; /* NULL if the pair is broken */
	const struct result *result; /* its latest, or NULL */
};

struct symptom rail_symptom(const struct rail *rail, uint32_t index);

/* What identifies a column of figures, in this run and in any other. It borrows the name. */
struct fleet_column test_case_column(const struct test_case *test_case, enum way way);

static inline size_t section_ways(const struct section *section)
{
	return section->spec.test == TEST_BW && !section->spec.bidirectional ? WAYS : 1;
}

/* How many steps a round has: one for each test case and direction. */
size_t rail_steps(const struct rail *rail);

/* The end that plays the client for data to flow this way. */
static inline uint32_t test_case_client(const struct test_case *test_case, const struct pair *pair,
					enum way way)
{
	return (way == FORTH) != (test_case->section->spec.op == OP_READ) ? pair->a : pair->b;
}
