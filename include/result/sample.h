/* A sample: what one end's loops and devices have counted in a pass, at one moment. */
#pragma once

#include "result/flow_sample.h"

struct sample {
	LIST(struct reading) readings; /* for each device */
	uint64_t now_ns;	       /* on the readings' clock, while the pass runs */
	uint64_t unproved_rails;       /* a bit for each whose proof has begun, and not ended */

	/* The last sample of a pass has these. */
	double cpu_percent;
	LIST(struct counter_changes) counters; /* for each device */
	struct latency latency;
	LIST(struct latency) device_latencies; /* where there are several */
	struct percentiles percentiles;

	struct latency period_latency; /* since the last sample that asked for it */
};

extern const struct record sample_record, latency_record;
