/* Limits: what a result must reach in order to pass. */
#pragma once

#include "spec/spec.h"

enum limit_kind {
	LIMIT_BANDWIDTH, /* a rate, or a share of the link's */
	LIMIT_SUSTAINED, /* the same, in the worst interval */
	LIMIT_RATE,
	LIMIT_MEAN,
	LIMIT_P50,
	LIMIT_P99,
	LIMIT_P99_9,
	LIMIT_LOSS,
	LIMIT_OVERSUBSCRIPTION, /* which only a cluster's sweep as a whole can be held to */
	LIMIT_TOTAL,		/* these three are about all that runs at once */
	LIMIT_NODE_TOTAL,
	LIMIT_IMPACT,
	LIMIT_LINK_ERRORS, /* from here on, they are about each end's ports */
	LIMIT_LINK_RATE,
	LIMIT_MTU,
	LIMIT_KINDS,
};

/* The options that set them. */
extern const char *const limit_names[LIMIT_KINDS];

/* All zeros is no limit at all. */
struct limits {
	struct limit {
		enum unit unit; /* UNIT_NONE: not set */
		double value;
	} each[LIMIT_KINDS];
};

bool limits_any(const struct limits *limits);

/* Those that are about all the flows of a step, and the others. */
struct limits limits_of_all(const struct limits *limits);
struct limits limits_of_each(const struct limits *limits);

/*
 * Refuses limits that this spec could not be held to. Under a limit a sweep may leave out no
 * size, so this also makes every size of the spec one that gets a result.
 */
int limits_bind(const struct limits *limits, struct spec *spec, struct error *err);

/* "max-p50 2 us, max-p99 5 us" */
void limits_describe(const struct limits *limits, char *text, size_t capacity);
