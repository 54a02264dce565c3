#include "engine/stats.h"

#include <string.h>
#include <sys/mman.h>

struct board *board_open(void)
{
	void *board = mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return board == MAP_FAILED ? NULL : board;
}

void board_close(struct board *board)
{
	if (board)
		munmap(board, sizeof(*board));
}

void board_clear(struct board *board, size_t lanes, size_t histograms)
{
	memset(board->tallies, 0, lanes * sizeof(*board->tallies));
	memset(board->histograms, 0, histograms * sizeof(*board->histograms));
	board->unproved_rails = 0;
	board->stop = false;
}

uint64_t board_progress(const struct board *board, size_t lanes)
{
	uint64_t progress = board->setup_progress;

	for (size_t i = 0; i < lanes; i++)
		progress += board->tallies[i].confirmed + board->tallies[i].heard;
	return progress;
}

struct reading board_read(const struct board *board, size_t lane, const struct clock *clock)
{
	const struct tally *tally = &board->tallies[lane];
	struct reading reading;

	/* Bounded, since the worker may have died halfway through a change. */
	for (int tries = 1000; tries; tries--) {
		uint64_t version = tally->version;

		reading = (struct reading){
			.start_ns = clock_ns_in(clock, tally->start),
			.last_ns = clock_ns_in(clock, tally->last),
			.sent = tally->sent,
			.confirmed = tally->confirmed,
			.lost = tally->lost,
		};
		if (version % 2 == 0 && version == tally->version)
			break;
	}
	return reading;
}
