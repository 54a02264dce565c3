/*
 * The shared stats: memory that a worker shares with its supervisor. The loops write their counts
 * here, so what was measured can be read at any moment, and outlives the worker.
 */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "base/histogram.h"
#include "result/flow_sample.h"

/* Of a lane that has traffic of its own. It begins once the peer is ready. */
enum lane_phase { LANE_WAITING, LANE_SENDING, LANE_FINISHED };

/* One lane in one run. Times are clock ticks. A lane that receives starts when it is ready. */
struct lane_counters {
	_Alignas(CACHE_LINE) _Atomic uint64_t version; /* odd while the next five change */
	_Atomic uint64_t start, last;
	_Atomic uint64_t sent, confirmed, lost;
	_Atomic uint64_t heard, heard_at; /* the peer's messages, and when a stream's latest came */
	_Atomic uint64_t uncounted; /* how many of `confirmed` were the warm-up's; in it, NOT_SET */
	_Atomic uint64_t warmup_ticks;
	_Atomic uint64_t window; /* the widest so far, where it is fitted to the link */
	_Atomic enum lane_phase phase;
};

enum { SAMPLES_MAX = 1 << 24 };

struct shared_stats {
	_Alignas(CACHE_LINE) atomic_bool stop;
	atomic_bool drain; /* streams end as at their deadline: what is in flight still arrives */
	_Alignas(CACHE_LINE) _Atomic uint64_t setup_progress;
	_Atomic uint32_t unproved_rails; /* a bit for each whose proof has begun, and not ended */
	_Atomic size_t warm_lanes[RAILS_MAX];
	struct lane_counters lane_counters[LANES_MAX];
	struct histogram histograms[THREADS_MAX]; /* round trips, in ticks */
	uint64_t samples[SAMPLES_MAX]; /* in nanoseconds; untouched unless the spec keeps them */
};

struct shared_stats *stats_open(void);
void stats_close(struct shared_stats *stats);

/* Make ready for a run. The worker must be idle. */
void stats_clear(struct shared_stats *stats, size_t lanes, size_t histograms);

/* A number that changes whenever anything moves. */
uint64_t stats_progress(const struct shared_stats *stats, size_t lanes);

struct flow_sample stats_read(const struct shared_stats *stats, size_t lane,
			      const struct clock *clock);

#define COUNTER_STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

/* `confirmed` messages are known to have arrived by `last`. */
ALWAYS_INLINE void counters_publish(struct lane_counters *counters, uint64_t last, uint64_t sent,
				    uint64_t confirmed, uint64_t lost)
{
	uint64_t version = atomic_load_explicit(&counters->version, memory_order_relaxed);

	COUNTER_STORE(counters->version, version + 1);
	atomic_thread_fence(memory_order_release);
	COUNTER_STORE(counters->last, last);
	COUNTER_STORE(counters->sent, sent);
	COUNTER_STORE(counters->confirmed, confirmed);
	COUNTER_STORE(counters->lost, lost);
	atomic_store_explicit(&counters->version, version + 2, memory_order_release);
}

/* The same where none can be lost. A reader may see it half done, which costs it one message. */
ALWAYS_INLINE void counters_advance(struct lane_counters *counters, uint64_t last,
				    uint64_t confirmed)
{
	COUNTER_STORE(counters->last, last);
	COUNTER_STORE(counters->sent, confirmed);
	COUNTER_STORE(counters->confirmed, confirmed);
}

/* `count` of the peer's messages had arrived at `now`. */
ALWAYS_INLINE void counters_hear(struct lane_counters *counters, uint64_t now, uint64_t count)
{
	COUNTER_STORE(counters->heard_at, now);
	atomic_store_explicit(&counters->heard, count, memory_order_release);
}
