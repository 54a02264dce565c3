/* A campaign: rank 0's conduct of a whole cluster run, and what it knows so far. */
#pragma once

#include "cluster/blame.h"
#include "cluster/cluster.h"
#include "cluster/roster.h"

/* A section of the file at one size, on one rail: what a probe of the logbook measures. */
struct exercise {
	const struct section *section;
	uint64_t size;
	json_t *test; /* as members are sent it */

	json_t *sample;	  /* the first result that ran to its end */
	json_t *warnings; /* as keys */
	uint64_t iterations;
	double seconds;
	bool spans_hosts;

	/* Of the round in which half ran against half. */
	double totals[WAYS];
	size_t crossings[WAYS], misses;
};

/* One provider on one device of every node. It is tested and blamed on its own. */
struct rail {
	struct text provider, domain; /* no domain: the device of the control connection */
	size_t exercise_count;
	struct exercise *exercises;

	struct schedule schedule;
	struct logbook logbook;
	struct explanation explanation;
	bool was_called;      /* every node has said whether it has this rail */
	bool has_other_tests; /* than the run that --retest names, so it clears nothing there */

	/* For each rank. */
	struct berth {
		json_t *setup;
		json_t *lack;	  /* why it does not have this rail */
		unsigned strikes; /* see sweep.c */
		bool has_worked;
	} * berths;

	json_t *evidence; /* results of bad pairs: see rail_evidence */
	struct past *baseline;
};

struct campaign {
	const struct cluster *cluster;
	struct roster roster;
	struct draw draw;
	bool is_one_host;

	size_t rail_count;
	struct rail *rails;
	json_t *refusals; /* a result for each test that could not even be planned */
	json_t *warnings; /* as keys */
	size_t compared;  /* figures that the baseline has too */
	json_t *rounds;	  /* how long each took */

	/* For progress. A step is one exercise in one direction, in one round. */
	struct text activity;
	size_t steps, steps_done, retests, retests_left;
	uint64_t started_ns, stepping_ns, told_at_ns, saved_at_ns;
	struct child saver;
};

void campaign_warn(struct campaign *campaign, const char *format, ...) PRINTF(2);

/* A result that has nothing to show but why. */
json_t *trouble_new(const struct section *section, const struct error *err);

/* "verbs on mlx5_0" */
struct text rail_name(const struct rail *rail);

/* agenda.c: fix the provider and the rails, with the members' help, and plan the pairs. */
int campaign_plan(struct campaign *campaign, struct error *err);
void campaign_call_roll(struct campaign *campaign, struct rail *rail);
void rail_close(struct rail *rail);

/* NO_PAIR means out of memory. */
uint32_t rail_enter(const struct campaign *campaign, struct rail *rail, uint32_t a, uint32_t b);

/* sweep.c: run a rail's schedule, then its retests. Either stops short after a signal. */
int campaign_sweep(struct campaign *campaign, struct rail *rail, struct error *err);
int campaign_inquire(struct campaign *campaign, struct rail *rail, struct error *err);

/* The result of a figure's latest retest, or NULL. */
json_t *rail_evidence(const struct rail *rail, uint32_t index, size_t probe, enum way way);

/* The "result" that broke a pair, with its "probe" and "way". */
json_t *rail_breakage(const struct rail *rail, uint32_t index);

/* The keys of a latency's statistics that a figure keeps as its details. */
extern const char *const detail_keys[DETAILS];

static inline size_t section_ways(const struct section *section)
{
	return section->spec.test == TEST_BW && !section->spec.bidirectional ? WAYS : 1;
}

static inline size_t rail_steps(const struct rail *rail)
{
	size_t steps = 0;

	for (size_t i = 0; i < rail->exercise_count; i++)
		steps += section_ways(rail->exercises[i].section);
	return steps;
}

/* The end that plays the client for data to flow this way. */
static inline uint32_t exercise_client(const struct exercise *exercise, const struct pair *pair,
				       enum way way)
{
	return (way == FORTH) != (exercise->section->spec.op == OP_READ) ? pair->a : pair->b;
}
