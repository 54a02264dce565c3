/* The log of a cluster run: every flow that was measured, in the order of time. */
#pragma once

#include "judge/flow_map.h"
#include "plan/placement.h"
#include "result/metric.h"

enum side { SENDER, RECEIVER, SIDES };

static inline uint32_t flow_end(struct flow flow, enum side side)
{
	return side == SENDER ? flow.from : flow.to;
}

enum purpose {
	PURPOSE_INHERIT,   /* it was measured by the run that this one retests */
	PURPOSE_SCREEN,	   /* it is part of the plan */
	PURPOSE_PROBE,	   /* it shows whether a pair's rails slow each other */
	PURPOSE_CONFIRM,   /* the judge asked for it */
	PURPOSE_VARY,	   /* it runs under other conditions, so only a failure of it is judged */
	PURPOSE_SET_ASIDE, /* its rails were shown to slow each other, and it was run again */
};

/* Flows of one test that run at the same time. */
struct experiment {
	size_t test;
	enum purpose purpose;
	struct flows flows;
	bool is_retest; /* the judge asked for it */
	bool is_brief;	/* a screen will do, if the test can have one */

	/*
	 * For each flow, a bit for each member of a joint test that it runs; any other test is its
	 * own only member. The bits of those that break off are cleared. Only the latter may have
	 * NULL.
	 */
	uint32_t *parts;

	/* The conditions that may differ from the test's. */
	const uint64_t *only_rail;
	bool in_host_memory;
	bool needs_total; /* its rates are to be added up */
};

/* Why a figure is bad, and what excuses it without a finding. */
enum {
	MARK_OUTLIER = 1 << 0,
	MARK_LIMIT = 1 << 1,
	MARK_DRIFT = 1 << 2,
	MARK_FAILED = 1 << 3,  /* the flow broke off, or stalled */
	MARK_STARVED = 1 << 4, /* a wait for the CPU explains the figure */
	MARK_SHARED = 1 << 5,  /* its ends were full, and other flows had the larger part */
};

/* One flow's outcome in one experiment. */
struct observation {
	struct flow flow;
	uint32_t test, experiment; /* experiments are numbered from 1 */
	uint32_t company;	   /* how many flows the experiment had */
	enum purpose purpose;
	bool is_brief;	       /* it is a screen, and not the long test */
	uint8_t rails_at_once; /* that its pair ran in a joint test, or else at most 1 */
	float from_s, to_s;    /* since the run began */

	float value;   /* the headline figure, or 0 if the flow broke off */
	float seconds; /* that it was counted over */
	float latency[METRIC_MAX - METRIC_MIN + 1];
	float baseline;	    /* or 0 */
	float margin;	    /* the least that it had at a limit on its speed, or ABSENT */
	float cpu_wait;	    /* the share of the run that a wait for the CPU can have cost */
	float thread_wait;  /* the part of that which its own threads reported */
	bool waited[SIDES]; /* the ends that had a fair part of that wait */
	bool has_stalled, is_corrupt, misses_limit;
	bool misses_despite_wait; /* the wait is too short to explain that miss */
	bool was_prolonged;	  /* it had no duration, or ran well past it */
	bool is_unjudged;	  /* a limit could not be applied to it */
	bool is_local;		  /* its ends share a host, so its speed is not the fabric's */
	struct result *result;	  /* all that it gave, if a report may need that; or NULL */

	/* These follow from the rest of the log. */
	uint8_t width;	     /* the most flows that one of its ends sent, or received */
	bool is_tied;	     /* a node was in several flows, so one failure ended them all */
	float totals[SIDES]; /* of each end that had several flows its way, or 0 */

	/* How many flows came before, and at each end. A flow's rails at once count as one. */
	uint64_t ordinal, ordinal_at[SIDES];

	/* Only this part is ever changed: what the judge makes of it. */
	struct reading {
		uint8_t marks;
		uint8_t replays;    /* of its experiment */
		bool was_repeated;  /* it was bad again in one of those */
		bool exceeds_noise; /* with others like it */
		bool is_steady;	    /* in a saved run, nearly all figures of one end drifted */
		bool is_loose;	    /* its excuse is not that a known link was full */
		bool stands_out;    /* excused, yet a laggard, or with both ends in one group */
		bool may_contend;   /* another flow was about as slow, and nothing rules contention
				       out */
		float usual, share; /* the fleet's figure, and its own over that */
		float room;	    /* by how much it met the nearest of its bounds, as a share */
		float urgency;	    /* the lowest is retested first */
		float chance;	    /* that noise alone gives a figure as bad */
		float cautious_chance; /* the same, were the noise wider than it seems */
		uint32_t cause;	       /* the finding that explains it, or NOBODY */
	} reading;
};

struct observations {
	struct observation *each;
	size_t count;
};

/* What the judge knows of a test: a section at one size, on one rail or on several together. */
struct test_log {
	const struct metric *metric;
	struct counts rails;
	const struct placement *placement;
	bool is_directed; /* a flow's figure is of one direction */
	bool is_pattern, uses_gpus;
	double least_total; /* min-node-total, or 0 */
	bool needs_oversubscription;
	bool screens; /* its planned figures are brief, and only retests are long */

	/*
	 * A joint test runs its members, one for each rail, at once. They get its figures, and it
	 * keeps only the failures that no one rail is known to have caused.
	 */
	struct counts members;
	struct turn_record *turns; /* for each node and side, or NULL: see turns.h */
	bool has_turns;		   /* the rails of some node have needed them */
	double alone;		   /* what a member gave with no other rail running, or 0 */

	/* What is usual, or 0 while that is unknown. It lasts through a burn-in. */
	double usual, usual_total;     /* for a flow, and for a node with several */
	double by_distance[DISTANCES]; /* with a topology, the medians of a latency */
	bool keeps_usual;	       /* it is an earlier run's */
	size_t earlier_figures;	       /* in the cycles before this one */

	/* The noise in its long figures and in its screens, and what it was worked out from. */
	struct scatter {
		double scale, usual;
		size_t figures;
	} scatters[2];

	bool is_uncontended;	     /* replays of its slow experiments were good */
	bool is_cut_short;	     /* so its open figures were not retested */
	double oversubscription;     /* the highest that was measured, or 0 */
	LIST(uint32_t) observations; /* this cycle's, as places in the log */
};

struct log {
	size_t nodes;
	LIST(struct test_log) tests;
	struct observations observations; /* what is left over from earlier cycles comes first */
	size_t carried;			  /* how many those are */
	uint32_t experiments;
	uint64_t figures, *figures_at; /* of all cycles: in all, and at each node */
};

void log_open(struct log *log, size_t nodes);
void log_close(struct log *log);

/* Append one step's observations, and take over their results. Each test's are an experiment. */
void log_append(struct log *log, struct observations step);

/* End a cycle. Only the observations that `is_kept` picks stay, and they belong to no test. */
void log_trim(struct log *log, const bool *is_kept);

/* Returns the observations of the experiment that this one is in. */
struct observations log_experiment(const struct log *log, const struct observation *member);

/* A copy has a result of its own. */
struct observation observation_copy(const struct observation *observation);
void observation_clear(struct observation *observation);

/* Appending to the log within this loop is an error. */
#define log_for_each(item, log, test)                                                              \
	for (size_t item##_at = 0; item##_at < (test)->observations.count; item##_at++)            \
		for (struct observation * (item) =                                                 \
			     &(log)->observations.each[(test)->observations.each[item##_at]];      \
		     (item); (item) = NULL)

static inline uint32_t partner_in(const struct observation *observation, uint32_t node)
{
	return observation->flow.from == node ? observation->flow.to : observation->flow.from;
}

static inline bool observation_has_failed(const struct observation *observation)
{
	return observation->value <= 0 || observation->has_stalled;
}

/* The share of the usual speed that it lacked. */
static inline double observation_loss(const struct observation *observation)
{
	return observation_has_failed(observation) ? 1 : 1 - observation->reading.share;
}

/* Whether its figure is one that the fleet's standards apply to. */
static inline bool observation_is_figure(const struct observation *observation)
{
	return observation->value > 0 && !observation->is_local &&
	       observation->purpose < PURPOSE_VARY;
}

/* Bad, and with no excuse in itself. A finding may explain it. */
static inline bool observation_is_bad(const struct observation *observation)
{
	return observation->reading.marks &&
	       !(observation->reading.marks & (MARK_STARVED | MARK_SHARED));
}

static inline bool observation_is_open(const struct observation *observation)
{
	return observation_is_bad(observation) && observation->reading.cause == NOBODY;
}

/* Whether it may have failed only because another flow did. */
static inline bool observation_is_collateral(const struct observation *observation)
{
	return observation->is_tied && observation_has_failed(observation);
}

/* A test with no direction has one figure for the two flows of a pair. */
static inline struct flow test_key(const struct test_log *test, struct flow flow)
{
	return test->is_directed ? flow : flow_pair(flow);
}
