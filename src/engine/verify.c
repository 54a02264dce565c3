/* The checks behind --verify. Messages are reported counting from 1, and bytes from 0. */
#include "engine/flow.h"

#include <inttypes.h>
#include <string.h>

static COLD const char *copy_to_stage(struct loop *loop, const struct lane *lane, const char *cell)
{
	return lane_copy(lane, lane->stage, cell, loop->run.size, &loop->err) ? NULL : lane->stage;
}

/* A cell's payload where the CPU can read it, or NULL on an error. */
static const char *readable(struct loop *loop, const struct lane *lane, const char *cell)
{
	return unlikely(lane->stage) ? copy_to_stage(loop, lane, cell) : cell;
}

/* A read that brought nothing must not pass on what the buffer held before. */
static void unread(uint8_t *to, size_t offset, size_t length, uint64_t number)
{
	(void)offset, (void)number;
	memset(to, 0xa5, length);
}

static int fill(struct loop *loop, const struct lane *lane, char *cell, payload_pattern *pattern,
		uint64_t index)
{
	pattern((uint8_t *)(lane->stage ? lane->stage : cell), 0, loop->run.size,
		loop->run.first + index);
	return lane->stage ? lane_copy(lane, cell, lane->stage, loop->run.size, &loop->err) : 0;
}

int verify_fill_next(struct loop *loop, const struct flow *flow)
{
	const struct lane *lane = flow->lane;

	if (!lane->free || op_is_atomic(loop->op))
		return 0;
	return fill(loop, lane, lane->free->buffer + lane->shape.send_prefix,
		    loop->op == OP_READ ? unread : loop->pattern, flow->sent);
}

int verify_fill_for_reads(struct loop *loop, const struct lane *lane)
{
	for (size_t cell = 0; cell < lane->shape.cells; cell++)
		if (fill(loop, lane, lane->out.base + cell * lane->shape.cell_bytes, loop->pattern,
			 cell))
			return -1;
	return 0;
}

int verify_payload(struct loop *loop, const char *payload, size_t size, uint64_t index)
{
	uint64_t number = loop->run.first + index;
	struct text remark = { "" };
	struct flaw flaw, ignored;

	if (payload_matches(loop->pattern, payload, size, number, &flaw))
		return 0;
	uint64_t claimed = payload_number(payload, size, number);

	if (size > PAYLOAD_HEADER_BYTES && claimed - loop->run.first < RUN_FIRST_MAX &&
	    payload_matches(loop->pattern, payload, size, claimed, &ignored))
		remark = text_format(" (the buffer holds message %s)",
				     count_text(claimed - loop->run.first + 1).s);
	return error_about(&loop->err, STATUS_CORRUPT,
			   index || flaw.at ? ERROR_OTHER : ERROR_FIRST_BYTE, "",
			   "data corrupted: in message %s, byte %zu is 0x%02x, not 0x%02x%s",
			   count_text(index + 1).s, flaw.at, flaw.found, flaw.expected, remark.s);
}

/* Messages may overtake each other within the window, so each says which it is. */
int verify_arrival(struct loop *loop, struct flow *flow, const char *cell)
{
	const char *payload = readable(loop, flow->lane, cell);
	const struct run *run = &loop->run;
	uint64_t index = flow->arrivals.missing;

	if (!payload)
		return -1;
	if (loop->spec->test == TEST_BW) {
		uint64_t claimed = payload_number(payload, run->size, run->first + index);
		uint64_t span = run->count ? MIN(run->window, run->count - index) : run->window;

		if (arrivals_admit(&flow->arrivals, claimed - run->first, span))
			return verify_payload(loop, payload, run->size, claimed - run->first);
	}
	arrivals_admit(&flow->arrivals, index, 1);
	return verify_payload(loop, payload, run->size, index);
}

int verify_write(struct loop *loop, struct flow *flow, uint64_t cell)
{
	const struct lane *lane = flow->lane;
	uint64_t missing = flow->arrivals.missing, window = loop->run.window;
	uint64_t index = missing + (cell + window - missing % window) % window;

	if (cell >= window || !arrivals_admit(&flow->arrivals, index, window))
		return error_with(&loop->err, STATUS_CORRUPT,
				  "data corrupted: near message %s, a write's CQ data is %" PRIu64
				  ", which no write in flight has",
				  count_text(missing + 1).s, cell);
	const char *payload = readable(loop, lane, lane->in.base + cell * lane->shape.cell_bytes);

	return payload ? verify_payload(loop, payload, loop->run.size, index) : -1;
}

static int verify_read(struct loop *loop, const struct flow *flow, const struct slot *slot)
{
	uint64_t cell = slot->sequence % flow->lane->shape.cells;
	const char *payload = readable(loop, flow->lane, slot->buffer);
	struct flaw flaw;

	if (!payload)
		return -1;
	if (payload_matches(loop->pattern, payload, loop->run.size, loop->run.first + cell, &flaw))
		return 0;
	return error_with(&loop->err, STATUS_CORRUPT,
			  "data corrupted: in read %s, byte %zu is 0x%02x, not 0x%02x",
			  count_text(slot->sequence + 1).s, flaw.at, flaw.found, flaw.expected);
}

/* Each atomic moves the counter on by one, so each value must be fetched exactly once. */
int verify_fetch(struct loop *loop, struct flow *flow, const struct slot *slot)
{
	if (loop->op == OP_READ)
		return verify_read(loop, flow, slot);

	uint64_t fetched = ((const struct operands *)slot->scratch)->fetched;
	uint64_t index = fetched - loop->run.first;

	if (index < flow->sent && arrivals_admit(&flow->arrivals, index, ARRIVALS_SPAN))
		return 0;
	return error_with(&loop->err, STATUS_CORRUPT,
			  "data corrupted: atomic %s fetched 0x%" PRIx64 ", not 0x%" PRIx64,
			  count_text(slot->sequence + 1).s, fetched,
			  loop->run.first + flow->arrivals.missing);
}
