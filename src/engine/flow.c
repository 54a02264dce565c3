#include "engine/flow.h"

#include <math.h>
#include <string.h>

/* Bounds how late a sleeping loop sees the stop flag, or lets the provider run its timers. */
#define LONGEST_SLEEP_NS (5 * NS_PER_MS)

void flow_fill(struct run *run, struct flow *flow, uint64_t index)
{
	struct slot *slot = flow->lane->free;

	if (!slot || op_is_atomic(run->op))
		return;
	uint8_t *payload = (uint8_t *)slot->buffer + flow->lane->shape.send_prefix;

	/* A read that brought nothing must not pass on what the buffer held before. */
	if (run->pass.verify && run->op == OP_READ)
		memset(payload, 0xa5, run->pass.size);
	else if (run->pass.verify)
		run->pattern(payload, 0, run->pass.size, run->pass.first + index);
}

static size_t rotate(const struct run *run, const struct lane *lane, size_t *offset)
{
	size_t current = *offset;

	*offset += round_up(MAX(run->length, 1), CACHE_LINE);
	if (*offset + run->length + lane->shape.cell_bytes > lane->shape.area_bytes)
		*offset = 0;
	return current;
}

void flow_rotate_receive(const struct run *run, struct flow *flow, struct slot *slot)
{
	slot->buffer = flow->lane->in.base + rotate(run, flow->lane, &flow->in_offset);
	slot->descriptor = flow->lane->in.descriptor;
}

ssize_t flow_post_fence(struct flow *flow, struct transfer transfer)
{
	struct slot *slot = flow->lane->free;

	if (!slot)
		return -FI_EAGAIN;
	slot->confirms = (uint32_t)(flow->sent + 1 - flow->fenced);

	ssize_t rc = lane_start_flagged(flow->lane, &transfer, slot, flow->lane->fence_flags);

	if (!rc)
		flow->fenced = flow->sent + 1;
	return rc;
}

static struct transfer next_transfer(const struct run *run, const struct flow *flow)
{
	const struct lane *lane = flow->lane;
	struct transfer transfer = { run->op, lane->free->buffer + flow->out_offset,
				     lane->free->descriptor, run->length,
				     .offset = flow->out_offset };

	if (op_is_atomic(run->op)) {
		flow_set_operands(run, flow, run->op, &transfer);
	} else if (run->pass.verify) {
		/* Each one in flight has a cell of its own at the peer. */
		transfer.data = (uint32_t)(flow->sent % (run->op == OP_READ ? lane->shape.cells
									    : run->pass.window));
		transfer.offset = transfer.data * lane->shape.cell_bytes;
	}
	return transfer;
}

static ssize_t post(struct run *run, struct flow *flow, uint64_t flags)
{
	struct lane *lane = flow->lane;
	struct transfer transfer = next_transfer(run, flow);
	bool signalled = !lane->is_selective || (flow->sent + 1) % run->spec->signal_every == 0;

	if (run->op == OP_WRITE && !run->spec->poll_memory && flow_needs_fence(run, flow))
		return flow_post_fence(flow, transfer);
	lane->free->confirms = op_fetches(run->op);
	lane->free->sequence = flow->sent;
	if (run->injects)
		return lane_inject(lane, transfer);
	if (flags || lane->is_selective)
		return lane_start_flagged(lane, &transfer, signalled ? lane->free : NULL, flags);
	return lane_transmit(lane, transfer);
}

ssize_t flow_post_general(struct run *run, struct flow *flow, uint64_t flags)
{
	ssize_t rc = flow->lane->free ? post(run, flow, flags) : -FI_EAGAIN;

	if (!rc && run->spec->footprint)
		rotate(run, flow->lane, &flow->out_offset);
	return rc;
}

/* The peer's next writes are all in place, and wait to be checked. */
static int check_writes(struct run *run, struct flow *flow)
{
	uint64_t end = flow->arrived + run->pass.credit;

	for (end = run->pass.count ? MIN(end, run->pass.count) : end; flow->arrived < end;
	     flow->arrived++)
		if (verify_write(run, flow, flow->arrived % run->pass.window))
			return -1;
	return 0;
}

int flow_take_other(struct run *run, struct flow *flow, size_t length)
{
	if (run->checks_writes && length == CHECK_NOTE_BYTES)
		return check_writes(run, flow);
	if (run->foreign_pattern)
		return error_set(&run->err, "the peer sent %s where %s was due",
				 size_text(length).s, size_text(run->pass.size).s);
	return error_with(&run->err, STATUS_CORRUPT,
			  "data corrupted: message %s arrived with a length of %s, not %s",
			  count_text(flow->arrived + 1).s, size_text(length).s,
			  size_text(run->pass.size).s);
}

void flow_begin(const struct run *run, struct flow *flow, uint64_t now)
{
	flow->start = now;
	flow->deadline = UINT64_MAX;
	TALLY_STORE(flow->tally->start, now);
	if (!run->pass.duration_ns)
		return;
	uint64_t ticks = clock_ticks_in(&run->clock, run->pass.duration_ns);

	flow->deadline = now + ticks;
	if (run->ticks_per_message > 0)
		flow->goal = round_up(
			(uint64_t)CLAMP(round((double)ticks / run->ticks_per_message), 1.0, 0x1p62),
			run->pass.credit);
}

uint64_t flow_due_at(const struct run *run, const struct flow *flow, uint64_t index)
{
	return flow->start + (uint64_t)MIN((double)index * run->ticks_per_message, 0x1p62);
}

uint64_t flow_due_by(const struct run *run, const struct flow *flow, uint64_t now)
{
	uint64_t burst = MAX(run->spec->burst, 1);
	double periods = (double)(now - flow->start) / run->ticks_per_message;

	return ((uint64_t)MIN(periods, 0x1p62) / burst + 1) * burst;
}

void run_record(struct run *run, uint64_t ticks)
{
	if (run->samples && run->histogram->count < SAMPLES_MAX)
		run->samples[run->histogram->count] = clock_ns_in(&run->clock, ticks);
	histogram_record(run->histogram, ticks);
}

void run_idle(const struct run *run, uint64_t wake_at)
{
	if (run->spec->wait != WAIT_BLOCK)
		return;
	uint64_t now = run_now(run), longest = clock_ticks_in(&run->clock, LONGEST_SLEEP_NS);

	if (wake_at > now)
		lanes_sleep(run->lanes, run->count,
			    clock_ns_in(&run->clock, MIN(wake_at - now, longest)));
}
