/* Findings: what is at fault, how that shows, and the observations that prove it. Pure. */
#pragma once

#include "judge/log.h"
#include "judge/standards.h"

enum component {
	COMPONENT_NODE,	  /* its ports on the finding's rails, or with no rail the whole host */
	COMPONENT_LINK,	  /* the path between two nodes */
	COMPONENT_GROUP,  /* what lies between some nodes and the rest */
	COMPONENT_SWITCH, /* a leaf, all of whose nodes are bad */
	COMPONENT_FABRIC, /* a rail as a whole, or a part of it that the evidence does not tell */
};

enum symptom {
	SYMPTOM_SLOW,
	SYMPTOM_BROKEN,
	SYMPTOM_CORRUPT,

	/* These need no figures. A port or a rank tells of them. */
	SYMPTOM_DOWN,
	SYMPTOM_ERRORS, /* more than max-link-errors */
	SYMPTOM_ABSENT,
};

/* Of a bad observation. */
static inline enum symptom observation_symptom(const struct observation *observation)
{
	if (observation->is_corrupt)
		return SYMPTOM_CORRUPT;
	return observation_has_failed(observation) ? SYMPTOM_BROKEN : SYMPTOM_SLOW;
}

enum shows { SHOWS_ALWAYS, SHOWS_TOGETHER, SHOWS_SOMETIMES };

/* A finding is known by its first five members. */
struct finding {
	enum component component;
	enum symptom symptom;
	enum shows shows;
	struct counts nodes, rails; /* in ascending order */

	struct observations proofs; /* copies, of which the first shows it best */
	const char *detail;	    /* what is known of it that no observation holds */
	bool is_absorbed;	    /* another finding tells it */

	/* The planned figures of its nodes: how many, and how many it explains in each way. */
	size_t figures, bad, bad_at[SIDES];
	uint32_t latest; /* the last experiment of which it explains a figure */

	/* Of contention: the mean of the flows that were slow. */
	struct contention {
		size_t test, flows;
		double alone, loaded;
		double least_share; /* of the slowest flow */
		bool group_sends;
		bool is_random; /* the same flows fare differently from run to run, as on hashed
				   paths */
		bool is_uneven; /* one flow may get much less than all the others */
	} contention;

	/* What the first proof's flow gave with a condition taken away. */
	struct observations in_host_memory, on_each_rail;
	bool is_one_way; /* it was good the other way */
};

/* All that a run knows. */
struct judge {
	struct standards standards;
	struct log log;
	LIST(struct finding) findings; /* which keep their places */
	size_t left_over;	       /* bad figures that were as rare as noise */
};

void judge_close(struct judge *judge);

/* Returns the finding that is known by the same as `key`, which is added if it is new. */
struct finding *finding_add(struct judge *judge, struct finding key);

/* The same for a fault of these nodes that `proof` shows. The finding takes all it explains. */
struct finding *finding_prove(struct judge *judge, enum component component, enum shows shows,
			      struct counts nodes, const struct observation *proof);
void finding_add_proof(struct finding *finding, const struct observation *proof);
const struct observation *finding_worst_proof(const struct finding *finding);

/* Give a cause to each bad observation from this place in the log on, if a finding explains it. */
void findings_explain(struct judge *judge, size_t first);

/* At the end of a cycle: count each finding's figures. */
void findings_count_figures(struct judge *judge);

bool counts_have(const struct counts *ascending, uint64_t value);
void counts_insert(struct counts *ascending, uint64_t value);

/* An empty list of rails stands for all. */
bool rails_overlap(const struct counts *rails, const struct counts *others);

/* NULL if no finding explains the observation. */
static inline struct finding *cause_of(const struct judge *judge,
				       const struct observation *observation)
{
	uint32_t cause = observation->reading.cause;

	return cause == NOBODY ? NULL : &judge->findings.each[cause];
}

/* Many fabrics are tapered by design, so contention fails no run by itself. */
static inline bool finding_is_fault(const struct finding *finding)
{
	return finding->shows != SHOWS_TOGETHER;
}

static inline bool finding_is_contention_in(const struct finding *finding, size_t test)
{
	return !finding_is_fault(finding) && finding->contention.test == test;
}

/* Whether it is a fault that stops flows. */
static inline bool finding_breaks(const struct finding *finding)
{
	return finding->symptom >= SYMPTOM_BROKEN && finding->symptom <= SYMPTOM_DOWN;
}

/* Whether each of its nodes is at fault, and so says nothing of a partner. */
static inline bool finding_blames_nodes(const struct finding *finding)
{
	return finding->symptom != SYMPTOM_ABSENT &&
	       (finding->component == COMPONENT_NODE || finding->component == COMPONENT_SWITCH ||
		(finding->component == COMPONENT_GROUP && finding->shows == SHOWS_SOMETIMES));
}

/* Returns a flag for each node that such a finding blames on one of these rails. Free it. */
bool *findings_flag_nodes(const struct judge *judge, const struct counts *rails);
