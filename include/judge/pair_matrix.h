/* The pair matrix: all that was measured between the nodes of one rail. */
#pragma once

#include "plan/placement.h"
#include "result/metric.h"

#define NO_PAIR UINT32_MAX

/* FORTH is from a pair's `a` to its `b`. A test case that has no direction keeps its figure there.
 */
enum way { FORTH, BACK, WAYS };

/* One test at one size. */
struct case_stats {
	const struct metric *metric;
	bool is_directed;	       /* it is measured each way in turn */
	double median;		       /* the fleet's, or 0 */
	double by_distance[DISTANCES]; /* with a topology, the medians of a latency; or 0 */
	double scatter; /* the standard deviation of healthy figures, as a share of the median */

	bool needs_oversubscription; /* there is a limit on it */
	double oversubscription;     /* the highest that was measured, or 0 */
};

/* The reasons for which a figure is bad. With MARK_STARVED, they say nothing of the fabric. */
enum { MARK_OUTLIER = 1 << 0, MARK_LIMIT = 1 << 1, MARK_DRIFT = 1 << 2, MARK_STARVED = 1 << 3 };

/* A pair's ends, as bits. */
enum { END_A = 1 << 0, END_B = 1 << 1 };

struct figure {
	float value;	/* the headline figure, or 0 if it was not measured */
	float baseline; /* or 0 */
	float usual;	/* the median that the judge held it against, or 0 */
	float latency[METRIC_MAX - METRIC_MIN + 1];
	float cpu_wait; /* the share of the run in which an end was waiting for its CPU */
	uint8_t marks;
	uint8_t waiters;  /* the ends that had a fair part of that wait */
	bool is_unjudged; /* a limit could not be applied to it */

	/* Its first bad value, which no retest replaces; or else its first starved one. */
	struct first_bad {
		float value;
		uint8_t marks;
		bool was_alone;
	} first_bad;
};

static inline bool marks_are_bad(unsigned marks)
{
	return marks && !(marks & MARK_STARVED);
}

static inline bool figure_is_bad(const struct figure *figure)
{
	return marks_are_bad(figure->marks);
}

/* The ways in which a pair is bad. */
enum {
	FLAW_FORTH = 1 << FORTH,
	FLAW_BACK = 1 << BACK,
	FLAW_UNDIRECTED = 1 << 2,
	FLAW_BROKEN = 1 << 3,
};

enum pair_state { PAIR_UNTESTED, PAIR_MEASURED, PAIR_BROKEN };

struct pair {
	uint32_t a, b;
	uint32_t next[2]; /* in a's list of pairs, and in b's */
	enum pair_state state;
	uint32_t round;	      /* of the sweep, from 1; or 0 */
	double measured_at_s; /* when its latest measurement began, on a steady clock */
	uint8_t retests;      /* each made while nothing else ran */
	bool ran_with_others; /* others ran beside its first measurement */
	bool is_inherited;    /* from an earlier run */
	bool is_local;	      /* its ends share a host, so its speed says nothing of the fabric */
	bool is_corrupt;      /* which no retest makes good */

	/* The judge's. */
	uint8_t flaws, own_flaws; /* the latter leaves out limits and baselines */
	bool was_bad, was_broken;
	bool was_retested_broken; /* its latest retest followed a failure */
	bool is_unjudged;
	bool is_contended; /* never retested, but contention explains its bad figures */
	uint8_t starved;   /* the ends whose lack of a CPU spoiled a figure */
	float share;	   /* its worst bad figure over the median */
	double first_bad_at_s;
};

/* Pairs between a group of nodes and the rest are good alone, and slow when they run at once. */
struct contention {
	size_t case_index;
	bool *is_member; /* for each node */
	bool group_sends;
	size_t pairs;	      /* that ran at once */
	double alone, loaded; /* the mean of those pairs */
};

struct pair_matrix {
	size_t nodes, case_count;
	struct case_stats *cases;
	bool *is_out;			   /* for each node: it is gone, or lacks this rail */
	const struct placement *placement; /* the caller's; at first, that of no topology */
	bool is_closed;			   /* only the pairs that are in it may be measured */

	size_t count, capacity;
	struct pair *pairs;
	struct figure *figures;
	uint32_t *first; /* for each node, the head of its list of pairs */
	uint32_t *slots; /* a hash table of pairs, twice `capacity` long */

	LIST(struct contention) contentions;
};

/* The caller fills in the test cases. */
void matrix_open(struct pair_matrix *matrix, size_t nodes, size_t case_count);
void matrix_close(struct pair_matrix *matrix);

/* The index of the pair, whichever end comes first, or NO_PAIR. */
uint32_t matrix_find(const struct pair_matrix *matrix, uint32_t a, uint32_t b);

/* The same, adding an untested one if need be. Pairs may move. */
uint32_t matrix_add(struct pair_matrix *matrix, uint32_t a, uint32_t b);

static inline struct figure *matrix_figure(const struct pair_matrix *matrix, size_t pair,
					   size_t case_index, enum way way)
{
	return &matrix->figures[(pair * matrix->case_count + case_index) * WAYS + way];
}

static inline uint32_t pair_partner(const struct pair *pair, uint32_t node)
{
	return pair->a == node ? pair->b : pair->a;
}

static inline uint8_t pair_end_bit(const struct pair *pair, uint32_t node)
{
	return pair->a == node ? END_A : END_B;
}

static inline bool contention_parts(const struct contention *contention, const struct pair *pair)
{
	return contention->is_member[pair->a] != contention->is_member[pair->b];
}

/* The way from the end that comes first by leaf, so that a leaf's nodes all send at once. */
static inline enum way matrix_first_way(const struct pair_matrix *matrix, const struct pair *pair)
{
	return placement_place(matrix->placement, pair->a) <
			       placement_place(matrix->placement, pair->b)
		       ? FORTH
		       : BACK;
}

/* The way in which `node` sends. */
static inline enum way pair_way_from(const struct pair *pair, uint32_t node)
{
	return pair->a == node ? FORTH : BACK;
}

/* The pair after `index` in a node's list, or NO_PAIR. */
static inline uint32_t matrix_next(const struct pair_matrix *matrix, uint32_t node, uint32_t index)
{
	return matrix->pairs[index].next[matrix->pairs[index].a != node];
}
