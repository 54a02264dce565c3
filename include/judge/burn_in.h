/*
 * The log of a burn-in: what is kept of any number of cycles, in memory that does not grow with
 * the time. Times are seconds since the run's start. Pure.
 */
#pragma once

#include "base/set.h"
#include "result/document.h"

struct burn_in_log {
	struct burn_in record; /* the caller names its nodes, and counts its cycles */
	struct logged_node {
		uint8_t cells[MAP_CELLS_MAX];
		double links_until_s; /* how far its events have been read */
	} * nodes;
	double last_down_s; /* when the latest episode of being down ended */

	struct set index; /* from a test's identity to its place in the list */
	LIST(struct logged_test {
		struct results worst;  /* none or one */
		struct result periods; /* holds nothing else */
	})
	tests;
	int worst_status;
};

void burn_in_log_open(struct burn_in_log *log, uint64_t planned_ns, size_t nodes);
void burn_in_log_close(struct burn_in_log *log);

/* The node was measured in this time. */
void burn_in_log_good(struct burn_in_log *log, size_t node, double from_s, double to_s);

/* It is joined with the node's episodes of that state that it touches. Its texts are borrowed. */
void burn_in_log_episode(struct burn_in_log *log, size_t index, const struct episode *episode);

/* Make episodes of the times at which its links were down, as far as those are new. */
void burn_in_log_links(struct burn_in_log *log, size_t node, const struct events *events,
		       double now_s);

/* Keep the result if it is its test's worst, and each of its checks that is the worst yet. */
void burn_in_log_result(struct burn_in_log *log, const struct result *result);

/* Add a period to the timeline of the result's test. */
void burn_in_log_period(struct burn_in_log *log, const struct result *result,
			const struct part *period);

/* The whole of a result, as one period. A pattern's has its total. */
struct part burn_in_period(const struct result *result, double from_s, double to_s);

/* Fill in a record that owns nothing. */
void burn_in_log_summarise(const struct burn_in_log *log, double now_s, struct burn_in *record);

/* Each test's worst result with its timeline, and a failure for each node that was down. */
struct results burn_in_log_results(const struct burn_in_log *log, const struct spec *spec);
