/* What a supervisor can see of a run from outside: the devices' counters, stalls, and CPU time. */
#pragma once

#include <sys/types.h>

#include "agent/watch.h"
#include "result/sample.h"
#include "spec/plan.h"

/* One device's part in the run. */
struct metered {
	size_t watched; /* its place in the watch */

	/* At the last look for a stall. */
	uint64_t progress, looked_at_ns, between_looks_ns;
	double bytes;
	uint64_t still_from_ns, still_to_ns; /* since the last completion */
};

struct meter {
	struct watch watch;
	size_t rails;
	struct metered devices[RAILS_MAX];
	struct device_traffics traffic; /* of all the host's devices, at the start or the report */
	bool traffic_is_of_ports;
	uint64_t reported_ns; /* when the last run was reported on, or 0 */
	pid_t worker;
	uint64_t started_ns, cpu_at_start_ns;

	/* For telling a slow link from a dead one. */
	double in_flight_bytes, unexplained_bytes;
	uint64_t received, looked_at_ns;
};

void meter_close(struct meter *meter);

/* `setup` is the worker's description of its path, or NULL for none. */
void meter_attach(struct meter *meter, pid_t worker, const struct setup *setup);
void meter_start(struct meter *meter, const struct run *run, size_t lanes);

/* Add the CPU's use, and how far each device's counters have moved since the start. */
void meter_report(struct meter *meter, struct sample *sample);

/*
 * After the watch has looked: say how far that rail's traffic has come, which is 0 until the peer
 * is ready, and whether it has finished. A stall becomes an event once the rail moves again.
 */
void meter_look_for_stall(struct meter *meter, size_t rail, uint64_t progress, bool has_finished);

/* The run is over. If it broke off, the stalls in progress become events. */
void meter_stop(struct meter *meter, bool broke_off);

/*
 * Call this now and then, after the watch has looked, saying whether any message has completed
 * since the last call. It tells whether the bytes of one are arriving all the same. Traffic beyond
 * what the messages in flight can explain is somebody else's, so a busy device cannot put a
 * deadline off for ever.
 */
bool meter_sees_trickle(struct meter *meter, bool completed);
