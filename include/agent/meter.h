/* What a supervisor can see of a run from outside: the devices' counters, and CPU time. */
#pragma once

#include <sys/types.h>

#include "host/device.h"
#include "result/sample.h"
#include "spec/plan.h"

struct meter {
	size_t rails;
	struct device devices[RAILS_MAX];
	struct counters at_start[RAILS_MAX];
	pid_t worker;
	uint64_t started_ns, cpu_at_start_ns;

	/* For telling a slow link from a dead one. */
	double in_flight_bytes, unexplained_bytes;
	uint64_t received, looked_at_ns;
};

/* `setup` is the worker's description of its path, or NULL for none. */
void meter_attach(struct meter *meter, pid_t worker, const struct setup *setup);
void meter_start(struct meter *meter, const struct run *run, size_t lanes);

/* Add the CPU's use, and how far each device's counters have moved since the start. */
void meter_report(const struct meter *meter, struct sample *sample);

/*
 * Call this now and then, saying whether any message has completed since the last call. It tells
 * whether the bytes of one are arriving all the same. Traffic beyond what the messages in flight
 * can explain is somebody else's, so a busy device cannot put a deadline off for ever.
 */
bool meter_sees_trickle(struct meter *meter, bool completed);
