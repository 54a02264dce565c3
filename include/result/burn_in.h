/* What a burn-in adds to a document: how each node fared over the whole time. */
#pragma once

#include "base/units.h"
#include "result/record.h"

/* From the best to the worst. */
enum health { HEALTH_UNKNOWN, HEALTH_GOOD, HEALTH_SLOW, HEALTH_DOWN };

/* Indexed by enum health: its names, NULL-terminated, and its characters in a map. */
extern const char *const health_names[];
#define HEALTH_MARKS ".osX"

enum { MAP_CELLS_MAX = 128, EPISODES_MAX = 8 };

/* A time for which a node was slow or down without a break. Seconds count from the run's start. */
struct episode {
	enum health state;
	double from_seconds, seconds;
	const char *device, *reason;
};

/* All of a node's episodes in one state, listed or not. */
struct episode_totals {
	double count, seconds;
};

struct node_history {
	const char *host;
	const char *map; /* a mark for each cell of time: the worst that the node was in it */
	struct episode_totals slow, down;
	LIST(struct episode) episodes; /* the longest and the latest, in the order of time */
	struct json_t *unknown;
};

/* How one test's figure moved from the first quarter of the time to the last. */
struct drift {
	const char *test;
	enum unit unit;
	double first, last;
	enum answer drifted;
};

/* Its lists are open exactly in a burn-in's document. */
struct burn_in {
	double planned_seconds, seconds, cycles, cell_seconds;
	double shown_cycle;		 /* of a cluster: the one that its pairs are from */
	LIST(struct node_history) nodes; /* the fleet's, or one for the two hosts of a check */
	LIST(struct drift) drift;
	struct json_t *unknown;
};

extern const struct record burn_in_record, node_history_record, episode_record, drift_record;

/* "was down for 6 s, from 0:00:10.2". It is empty for a node that was always good. */
void node_history_describe(const struct node_history *node, char *text, size_t capacity);

/* Its length, the nodes that were slow or down, and the drift, as sentences. */
void burn_in_add_notes(const struct burn_in *burn_in, struct strings *notes);
