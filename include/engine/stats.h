/*
 * The board: memory that a worker shares with its supervisor. The loops write their counts
 * here, so what was measured can be read at any moment, and outlives the worker.
 */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "base/histogram.h"
#include "result/flow_sample.h"

/* One lane's own traffic in one pass. Times are clock ticks. */
struct tally {
	_Alignas(CACHE_LINE) _Atomic uint64_t version; /* odd while the next five change */
	_Atomic uint64_t start, last;
	_Atomic uint64_t sent, confirmed, lost;
	_Atomic uint64_t heard; /* the peer's messages, which count only as progress */
};

enum { SAMPLES_MAX = 1 << 24 };

struct board {
	_Alignas(CACHE_LINE) atomic_bool stop;
	_Alignas(CACHE_LINE) _Atomic uint64_t setup_progress;
	_Atomic uint32_t unproved_rails; /* a bit for each whose proof has begun, and not ended */
	struct tally tallies[LANES_MAX];
	struct histogram histograms[THREADS_MAX]; /* round trips, in ticks */
	uint64_t samples[SAMPLES_MAX]; /* in nanoseconds; untouched unless the spec keeps them */
};

struct board *board_open(void);
void board_close(struct board *board);

/* Make ready for a pass. The worker must be idle. */
void board_clear(struct board *board, size_t lanes, size_t histograms);

/* A number that changes whenever anything moves. */
uint64_t board_progress(const struct board *board, size_t lanes);

struct reading board_read(const struct board *board, size_t lane, const struct clock *clock);

#define TALLY_STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

/* `confirmed` messages are known to have arrived by `last`. */
ALWAYS_INLINE void tally_publish(struct tally *tally, uint64_t last, uint64_t sent,
				 uint64_t confirmed, uint64_t lost)
{
	uint64_t version = atomic_load_explicit(&tally->version, memory_order_relaxed);

	TALLY_STORE(tally->version, version + 1);
	atomic_thread_fence(memory_order_release);
	TALLY_STORE(tally->last, last);
	TALLY_STORE(tally->sent, sent);
	TALLY_STORE(tally->confirmed, confirmed);
	TALLY_STORE(tally->lost, lost);
	atomic_store_explicit(&tally->version, version + 2, memory_order_release);
}

/* The same where none can be lost. A reader may see it half done, which costs it one message. */
ALWAYS_INLINE void tally_advance(struct tally *tally, uint64_t last, uint64_t confirmed)
{
	TALLY_STORE(tally->last, last);
	TALLY_STORE(tally->sent, confirmed);
	TALLY_STORE(tally->confirmed, confirmed);
}
