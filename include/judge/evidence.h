/* What blame.c, which forms suspicions, shares with confirm.c, which tests them. */
#pragma once

#include "judge/blame.h"

struct evidence {
	const struct pair_matrix *matrix;
	struct explanation *explanation;
	bool *has_good_pair; /* for each node */
};

/* Whether a pair counts at all. */
static inline bool evidence_admits(const struct evidence *evidence, const struct pair *pair)
{
	const bool *is_out = evidence->matrix->is_out;

	return pair->state != PAIR_UNTESTED && !is_out[pair->a] && !is_out[pair->b] &&
	       (pair->flaws || !(pair->is_local || pair->starved));
}

static inline unsigned evidence_flaws(const struct evidence *evidence, const struct pair *pair)
{
	if (!evidence_admits(evidence, pair))
		return 0;
	return evidence->explanation->is_fleet_wide ? pair->own_flaws : pair->flaws;
}

static inline bool evidence_is_good(const struct evidence *evidence, const struct pair *pair)
{
	return evidence_admits(evidence, pair) && !evidence_flaws(evidence, pair);
}

static inline bool evidence_suspects(const struct evidence *evidence, uint32_t node)
{
	return evidence->explanation->suspect_of[node] != NOBODY;
}

/* Decide `is_fleet_wide`, or ask for the retests that will. */
void confirm_fleet(struct evidence *evidence);

/* Confirm each suspect, or ask for the retests that will settle it. */
void confirm_suspects(struct evidence *evidence);

/* Ask again for pairs that lacked a CPU, once nothing else is in doubt. */
void confirm_starved(struct evidence *evidence);

/* The most retests that one suspect asks for at a time. */
enum { RETESTS_EACH = 4 };
