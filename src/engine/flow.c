#include "engine/flow.h"

#include <math.h>

/* Bounds how late a sleeping loop sees the stop flag, or lets the provider run its timers. */
#define LONGEST_SLEEP_NS (5 * NS_PER_MS)

static size_t rotate(const struct loop *loop, const struct lane *lane, size_t *offset)
{
	size_t current = *offset;

	*offset += round_up(MAX(loop->length, 1), CACHE_LINE);
	if (*offset + loop->length + lane->shape.cell_bytes > lane->shape.area_bytes)
		*offset = 0;
	return current;
}

void flow_rotate_receive(const struct loop *loop, struct flow *flow, struct slot *slot)
{
	slot->buffer = flow->lane->in.base + rotate(loop, flow->lane, &flow->in_offset);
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

static struct transfer next_transfer(const struct loop *loop, const struct flow *flow)
{
	const struct lane *lane = flow->lane;
	struct transfer transfer = { loop->op, lane->free->buffer + flow->out_offset,
				     lane->free->descriptor, loop->length,
				     .offset = flow->out_offset };

	if (op_is_atomic(loop->op)) {
		flow_set_operands(loop, flow, loop->op, &transfer);
	} else if (loop->run.verify) {
		/* Each one in flight has a cell of its own at the peer. */
		transfer.data = (uint32_t)(flow->sent % (loop->op == OP_READ ? lane->shape.cells
									     : loop->run.window));
		transfer.offset = transfer.data * lane->shape.cell_bytes;
	}
	return transfer;
}

static ssize_t post(struct loop *loop, struct flow *flow, uint64_t flags)
{
	struct lane *lane = flow->lane;
	struct transfer transfer = next_transfer(loop, flow);
	bool signalled = !lane->is_selective || (flow->sent + 1) % loop->spec->signal_every == 0;

	if (loop->op == OP_WRITE && !loop->spec->poll_memory && flow_needs_fence(flow))
		return flow_post_fence(flow, transfer);
	lane->free->confirms = op_fetches(loop->op);
	lane->free->sequence = flow->sent;
	if (loop->injects)
		return lane_inject(lane, transfer);
	if (flags || lane->is_selective)
		return lane_start_flagged(lane, &transfer, signalled ? lane->free : NULL, flags);
	return lane_transmit(lane, transfer);
}

ssize_t flow_post_general(struct loop *loop, struct flow *flow, uint64_t flags)
{
	ssize_t rc = flow->lane->free ? post(loop, flow, flags) : -FI_EAGAIN;

	if (!rc && loop->spec->footprint)
		rotate(loop, flow->lane, &flow->out_offset);
	return rc;
}

/* The peer's next writes are all in place, and wait to be checked. */
static int check_writes(struct loop *loop, struct flow *flow)
{
	for (uint64_t end = loop_credit_boundary(loop, flow->arrived + 1); flow->arrived < end;
	     flow->arrived++)
		if (verify_write(loop, flow, flow->arrived % loop->run.window))
			return -1;
	return 0;
}

int flow_take_other(struct loop *loop, struct flow *flow, size_t length)
{
	if (loop->checks_writes && length == CHECK_NOTE_BYTES)
		return check_writes(loop, flow);
	if (loop->foreign_pattern)
		return error_set(&loop->err, "the peer sent %s where %s was due",
				 size_text(length).s, size_text(loop->run.size).s);
	return error_with(&loop->err, STATUS_CORRUPT,
			  "data corrupted: message %s arrived with a length of %s, not %s",
			  count_text(flow->arrived + 1).s, size_text(length).s,
			  size_text(loop->run.size).s);
}

static void set_deadline(const struct loop *loop, struct flow *flow, uint64_t duration_ns,
			 const struct stretch *stretch)
{
	uint64_t ticks = MAX(clock_ticks_in(&loop->clock, duration_ns),
			     MIN(flow->round_trip * stretch->round_trips,
				 clock_ticks_in(&loop->clock, stretch->most_ns)));

	flow->enough = flow->sent + stretch->messages;
	flow->earliest = flow->start + ticks;
	flow->latest = flow->start + MAX(ticks, clock_ticks_in(&loop->clock, stretch->slow_ns));
	flow->deadline = flow->latest;
	if (loop->ticks_per_message > 0)
		flow->goal = loop_credit_boundary(
			loop,
			flow->sent + (uint64_t)CLAMP(round((double)ticks / loop->ticks_per_message),
						     1.0, 0x1p62));
}

void flow_begin(const struct loop *loop, struct flow *flow, uint64_t now)
{
	const struct run *run = &loop->run;
	uint64_t duration_ns = flow->is_warming_up ? run->warmup.duration_ns : run->duration_ns;

	if (!flow->first_start)
		flow->first_start = now;
	flow->start = now;
	flow->deadline = flow->earliest = flow->latest = UINT64_MAX;
	flow->enough = 0;
	COUNTER_STORE(flow->counters->start, now);
	COUNTER_STORE(flow->counters->phase, LANE_SENDING);
	if (run_warms_up(run) && !flow->is_warming_up) {
		flow->uncounted = flow->sent;
		COUNTER_STORE(flow->counters->window, 0);
		COUNTER_STORE(flow->counters->warmup_ticks, now - flow->first_start);
		flow->counters->uncounted = flow->sent; /* last, so that a reader sees the rest */
	}
	if (duration_ns)
		set_deadline(loop, flow, duration_ns,
			     flow->is_warming_up ? &run->warmup.stretch : &run->stretch);
}

uint64_t flow_due_at(const struct loop *loop, const struct flow *flow, uint64_t index)
{
	return flow->start +
	       (uint64_t)MIN((double)(index - flow->uncounted) * loop->ticks_per_message, 0x1p62);
}

uint64_t flow_due_by(const struct loop *loop, const struct flow *flow, uint64_t now)
{
	uint64_t burst = MAX(loop->spec->burst, 1);
	double periods = (double)(now - flow->start) / loop->ticks_per_message;

	return flow->uncounted + ((uint64_t)MIN(periods, 0x1p62) / burst + 1) * burst;
}

void loop_record(struct loop *loop, uint64_t ticks)
{
	if (loop->samples && loop->histogram->count < SAMPLES_MAX)
		loop->samples[loop->histogram->count] = clock_ns_in(&loop->clock, ticks);
	histogram_record(loop->histogram, ticks);
}

void loop_idle(const struct loop *loop, uint64_t wake_at)
{
	if (loop->spec->wait != WAIT_BLOCK)
		return;
	uint64_t now = loop_now(loop), longest = clock_ticks_in(&loop->clock, LONGEST_SLEEP_NS);

	if (wake_at > now)
		lanes_sleep(loop->lanes, loop->count,
			    clock_ns_in(&loop->clock, MIN(wake_at - now, longest)));
}
