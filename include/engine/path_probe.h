/* One short message each way on a lane, outside any run: the proof that a path works. */
#pragma once

#include "fabric/lane.h"

/* A path probe starts with this, so that a datagram loop knows a repeated one from data. */
#define PROBE_MAGIC UINT64_MAX

enum { NONCE_PROBE_BYTES = 24 }; /* the magic, then random bytes */

struct path_probe {
	/* The caller fills these in; the rest is zero. */
	struct lane *lane;
	uint8_t said[SCRATCH_BYTES];
	size_t said_length;
	bool repeat;  /* it may be lost: say it again, a bounded number of times */
	bool is_last; /* the peer will close, so wait until it has really gone */

	uint8_t heard[SCRATCH_BYTES];
	size_t heard_length;
	unsigned times_said;
	uint64_t first_tried_ns, due_ns;
	struct slot *unfinished;
};

/* Does what can be done now. Gives 1 once both messages have passed, 0 before, or -1. */
int probe_step(struct path_probe *probe, struct error *err);
