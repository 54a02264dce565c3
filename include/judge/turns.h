/*
 * A pair runs all its rails at once, unless they slow each other at one of its ends. Then they take
 * turns. This finds that out as the sweep goes, and measures nothing itself.
 */
#pragma once

#include "judge/inquiry.h"

/* What is known of one node's rails in a joint test, as a sender or as a receiver. */
struct turn_record {
	float proved; /* the share of a rail's speed alone that it is known to reach at once */
	unsigned slow_steps; /* in a row, in which several of its rails were slow */
	unsigned relapses;   /* such runs of steps */
	uint8_t turns;	     /* that its rails needed, or 0 */
	bool is_certain;     /* this node needed them, and not its partner */
	uint32_t partner;    /* with which they were needed */

	/* What showed that they needed turns: one rail's figure beside the others, and alone. */
	float together, alone; /* the first is 0 if the joint test failed */
	bool lacked_cpus;
};

/*
 * Run one step of a joint test's plan. `planned->parts` says which rails each flow needs, and keeps
 * those that ran to their end. The rails in a flow's `doubtful` each run by themselves.
 */
void turns_run(struct judge *judge, const struct tester *tester, const struct experiment *planned,
	       const uint32_t *doubtful);

/* Returns the node's record with the most turns, or NULL if its rails all ran at once. */
const struct turn_record *turns_of_node(const struct test_log *joint, uint32_t node);
