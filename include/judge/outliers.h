/* Which figures are bad: beside the fleet's median, a limit or a baseline. Pure. */
#pragma once

#include "judge/pair_matrix.h"

struct standards {
	double least_bandwidth; /* as a share of the median */
	double most_latency;	/* as a multiple of it */
	double tolerance;	/* for drift from a baseline */
};

/* Give a median to each test case that has none yet, and judge every pair. */
void judge_fleet(struct pair_matrix *matrix, const struct standards *standards);

/* Add the marks that one figure earns against the fleet's median and its baseline. */
void judge_mark_figure(const struct case_stats *stats, struct figure *figure,
		       const struct standards *standards);

/* Bring a pair's marks and flaws up to date. MARK_LIMIT is for whoever measures to set. */
void judge_pair(struct pair_matrix *matrix, uint32_t index, const struct standards *standards);

/* Give a pair's result the checks that its figure failed against the fleet or the baseline. */
void judge_add_checks(struct result *result, const struct case_stats *stats,
		      const struct figure *figure, const struct standards *standards);

/*
 * Enter a new figure for a pair that is measured because of the pair `doubt`, or NO_PAIR. It
 * replaces an earlier one if it is what was in doubt, or better. So a retest raises no new alarm
 * merely by running in other conditions than those that gave the median.
 */
void judge_take(struct pair_matrix *matrix, uint32_t index, size_t case_index, enum way way,
		const struct figure *figure, uint32_t doubt);
