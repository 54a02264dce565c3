/* The events of a run. Each node keeps its own, in a list that is bounded however long the run. */
#pragma once

#include "run/coordinator.h"

/* Record one that the coordinator saw for itself. The times are clock_now_ns's. */
void node_add_event(struct coordinator *coordinator, struct node *node, enum event_kind kind,
		    const char *device, uint64_t from_ns, uint64_t to_ns);

/* Record those that ride on a message from the node's agent. */
void node_take_events(struct coordinator *coordinator, struct node *node, const json_t *message);

/* Whether a link of the node was down at some time between these, in seconds since the start. */
bool node_was_down(const struct node *node, double from_seconds, double to_seconds);

/*
 * Replace `events` by those of every node, in order of time. An outage that a link's going down
 * accounts for is left out, since it would also name the healthy end.
 */
void coordinator_list_events(const struct coordinator *coordinator, struct events *events);

/* A time of clock_now_ns's on the clock of the node's agent. 0 if that is not known yet. */
uint64_t node_clock_ns(const struct coordinator *coordinator, const struct node *node,
		       uint64_t at_ns);

/* A time of clock_now_ns's as an event has it. */
static inline double coordinator_seconds(const struct coordinator *coordinator, uint64_t at_ns)
{
	return (double)(at_ns - MIN(coordinator->started_ns, at_ns)) / 1e9;
}
