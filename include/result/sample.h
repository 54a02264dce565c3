/* A sample: what one end's loops and devices have counted in a run, at one moment. */
#pragma once

#include "result/flow_sample.h"

struct sample {
	LIST(struct flow_sample) readings; /* for each device */
	uint64_t now_ns;		   /* on the readings' clock, during the run */
	uint64_t unproved_rails;	   /* a bit for each whose proof has begun, and not ended */

	/* The last sample of a run has these. */
	double cpu_percent;
	LIST(struct counter_changes) counters; /* for each device */
	LIST(struct port) other_devices;       /* the traffic of those that the run does not name */
	struct latency latency;
	LIST(struct latency) device_latencies; /* where there are several */
	struct percentiles percentiles;

	struct latency period_latency; /* since the last sample that asked for it */
};

extern const struct record sample_record, counter_row_record, latency_row_record;
