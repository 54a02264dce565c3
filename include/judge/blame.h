/* From bad pairs to the shortest explanation, and the retests that must bear it out. Pure. */
#pragma once

#include "judge/outliers.h"
#include "result/fleet.h"

#define NOBODY UINT32_MAX

enum { SENDING = 1 << 0, RECEIVING = 1 << 1 };

struct suspect {
	enum suspect_kind kind;
	uint32_t node;	      /* a node, or a group's first */
	uint32_t witness;     /* a link, or the pair that shows the fault best */
	unsigned directions;  /* of a node or group, or of a link's `a` */
	size_t bad, measured; /* its pairs with nodes that are not suspects */
	bool is_confirmed;    /* only then may it be named */
};

/* Measure `a` with `b` while nothing else runs, because of the bad pair `doubt`. */
struct retest {
	uint32_t a, b, doubt;
};

struct explanation {
	struct suspect *suspects; /* nodes and groups, then links, the worst first */
	size_t count;
	uint32_t *suspect_of;  /* for each node, the node or group suspect that it is, or NOBODY */
	uint32_t *next_member; /* for each node of a group, the next one, or NOBODY */

	/* Hardly any pair is good, even alone. Then only those that stand out are suspects. */
	bool is_fleet_wide;

	struct retest *retests; /* those that are still needed, the most telling first */
	size_t retest_count;
};

/* Explain a pair matrix that has been judged. */
void blame(const struct pair_matrix *matrix, struct explanation *explanation);
void explanation_close(struct explanation *explanation);

/* The suspect that accounts for a bad pair, or NULL. */
const struct suspect *explanation_of(const struct explanation *explanation,
				     const struct pair_matrix *matrix, uint32_t index);

/* Whether a node is, or is in, a suspect that the retests bore out. */
static inline bool explanation_names(const struct explanation *explanation, uint32_t node)
{
	return explanation->suspect_of[node] != NOBODY &&
	       explanation->suspects[explanation->suspect_of[node]].is_confirmed;
}

/* One stream of several that run at once. Its rate is ABSENT if it could not be measured. */
struct stream {
	uint32_t from, to;
	double bytes_per_s, cpu_wait;
};

/* Whoever measures for the judge. A function that gives -1 ends the measuring. */
struct tester {
	/* Enters the pair's figures with judge_take, and sets its state. */
	int (*retest)(void *context, uint32_t index, uint32_t doubt, size_t retests_left);
	int (*run_together)(void *context, size_t case_index, struct stream *streams, size_t count);
	void *context;
	size_t concurrency; /* the most streams at once, or 0 for any number */
};

/*
 * Judge, blame and retest by turns, until nothing is in doubt or the retests are used up. Then
 * look for contention, which goes into the matrix.
 */
void blame_with_retests(struct pair_matrix *matrix, const struct standards *standards,
			const struct tester *tester, struct explanation *explanation);

/* How many retests a rail of this many nodes may have. */
size_t retest_budget(size_t nodes);
