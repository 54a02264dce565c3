/*
 * A member: one rank's part in a cluster run. It does as rank 0 orders, and serves any other
 * member that calls.
 */
#pragma once

#include <pthread.h>

#include "cluster/launch.h"
#include "model/acceptance.h"
#include "session/agent.h"

struct member {
	struct channel link; /* to rank 0 */
	struct token token;
	int signals, listener;
	uint64_t timeout_ns;
	struct address near, rank_zero; /* the link's two ends */

	struct agent *agent;
	pthread_mutex_t lock; /* over sending on the link */
	int stop_beating;
	struct error cause; /* the signal that came; else its status is 0 */
};

/* Reach rank 0, and take its orders until it has no more. Closes the launch. */
int member_join(struct launch *launch, int signals, struct error *err);

/* Start rank 0's own member in a child process. Gives the port on which it serves, or -1. */
int member_fork(struct child *child, const struct token *token, uint64_t timeout_ns,
		struct error *err);

/* How often the two ends of a link show that they live. */
static inline uint64_t link_beat_period_ns(uint64_t timeout_ns)
{
	return timeout_ns / 4;
}

/* A test travels as its options, as they were typed. Sizes and devices are put in later. */
json_t *test_to_json(const struct variables *options);

/* The orders that use the fabric. Each adds to `reply`. */
void member_offer(struct member *member, const json_t *order, json_t *reply);
void member_measure(struct member *member, const json_t *order, json_t *reply);
