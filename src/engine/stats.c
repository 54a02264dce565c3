#include "engine/stats.h"

#include <string.h>
#include <sys/mman.h>

struct shared_stats *stats_open(void)
{
	void *stats = mmap(NULL, sizeof(struct shared_stats), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return stats == MAP_FAILED ? NULL : stats;
}

void stats_close(struct shared_stats *stats)
{
	if (stats)
		munmap(stats, sizeof(*stats));
}

void stats_clear(struct shared_stats *stats, size_t lanes, size_t histograms)
{
	memset(stats->lane_counters, 0, lanes * sizeof(*stats->lane_counters));
	memset(stats->histograms, 0, histograms * sizeof(*stats->histograms));
	memset(stats->warm_lanes, 0, sizeof(stats->warm_lanes));
	stats->unproved_rails = 0;
	stats->stop = stats->drain = false;
}

uint64_t stats_progress(const struct shared_stats *stats, size_t lanes)
{
	uint64_t progress = stats->setup_progress;

	for (size_t i = 0; i < lanes; i++)
		progress += stats->lane_counters[i].confirmed + stats->lane_counters[i].heard;
	return progress;
}

struct flow_sample stats_read(const struct shared_stats *stats, size_t lane,
			      const struct clock *clock)
{
	const struct lane_counters *counters = &stats->lane_counters[lane];
	struct flow_sample reading;

	/* Bounded, since the worker may have died halfway through a change. */
	for (int tries = 1000; tries; tries--) {
		uint64_t version = counters->version, heard = counters->heard;
		uint64_t uncounted = counters->uncounted;

		reading = (struct flow_sample){
			.start_ns = clock_ns_in(clock, counters->start),
			.last_ns = clock_ns_in(clock, counters->last),
			.sent = counters->sent,
			.confirmed = counters->confirmed,
			.lost = counters->lost,
			.ready_ns = clock_ns_in(clock, counters->start),
			.arrived_ns = clock_ns_in(clock, counters->heard_at),
			.arrived = counters->heard_at ? heard : 0,
			.warmup_ns = clock_ns_in(clock, counters->warmup_ticks),
			.window = counters->window,
		};
		reading.uncounted = MIN(uncounted, reading.confirmed);
		reading.sent = uncounted == NOT_SET ? 0 : reading.sent - reading.uncounted;
		reading.confirmed -= reading.uncounted;
		if (version % 2 == 0 && version == counters->version && heard == counters->heard)
			break;
	}
	return reading;
}
