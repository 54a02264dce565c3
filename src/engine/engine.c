/* Setting a run up, and choosing its loop. */
#include "engine/flow.h"

#include "fabric/entry.h"

enum { FENCES_IN_PERIOD = 64, FIRST_FENCE_BYTES = 16 * KIB };

static bool uses_datagram_loops(const struct loop *loop)
{
	return loop->flows->lane->info->ep_attr->type == FI_EP_DGRAM && !loop->foreign_pattern;
}

static bool is_plain(const struct loop *loop)
{
	const struct spec *spec = loop->spec;

	return !loop->run.verify && !loop->samples && !spec->poll_memory && !spec_is_paced(spec) &&
	       !spec->gap_ns && spec->wait == WAIT_POLL && !spec->footprint && spec->batch <= 1 &&
	       spec->signal_every <= 1;
}

/* What the peer will read or change must be in place before this end says that it is ready. */
static int prepare_memory(struct loop *loop, const struct flow *flow)
{
	const struct lane *lane = flow->lane;

	if (op_is_atomic(loop->op))
		*(uint64_t *)lane->in.base = loop->run.first;
	if (loop->spec->poll_memory)
		lane->in.base[loop->run.size - 1] = 0;
	if (loop->op != OP_READ || !loop->run.verify || flow->initiates)
		return 0;
	return verify_fill_for_reads(loop, lane);
}

static bool fences_every_write(const struct loop *loop)
{
	return loop->op == OP_WRITE && !loop->spec->poll_memory && loop->fence_every == 1;
}

static void prepare_flow(const struct loop *loop, struct flow *flow)
{
	flow->fence_every = loop->fence_every;
	if (loop->fence_ticks) /* the link may be slow, until a confirmation shows otherwise */
		flow->fence_every =
			CLAMP(FIRST_FENCE_BYTES / MAX(loop->run.size, 1), 1, loop->fence_every);
	flow->credit_due = loop_credit_boundary(loop, 1);
	if (!flow->initiates) {
		COUNTER_STORE(flow->counters->start, loop_now(loop));
		return;
	}
	flow->goal = loop->run.count ? loop->run.count : UINT64_MAX;
	flow->is_warming_up = run_warms_up(&loop->run);
	if (flow->is_warming_up)
		COUNTER_STORE(flow->counters->uncounted, NOT_SET);
}

int engine_prepare(struct loop *loop)
{
	const struct spec *spec = loop->spec;
	const struct lane *lane = loop->flows->lane;
	double rate = plan_lane_rate(spec, loop->run.size);

	loop->op = spec_posted_op(spec);
	loop->is_plain = is_plain(loop);
	loop->length = lane->shape.send_prefix + loop->run.size;
	loop->arrival_length = lane->shape.prefix + loop->run.size;
	loop->pattern = loop->foreign_pattern ? loop->foreign_pattern : payload_numbered;
	loop->control_bytes = loop->foreign_pattern ? SIZE_MAX / 2 : loop->run.size == 1 ? 2 : 1;
	if (rate > 0)
		loop->ticks_per_message = (double)clock_ticks_in(&loop->clock, NS_PER_S) / rate;
	loop->rest_ticks = clock_ticks_in(&loop->clock, loop->run.rest_ns);
	loop->checks_writes = run_checks_writes(spec, &loop->run);
	loop->run.window = run_in_flight(spec, &loop->run);
	loop->fence_every = lane->fence_flags == FI_DELIVERY_COMPLETE &&
					    entry_orders_writes(lane->info, loop->run.size)
				    ? loop->run.credit
				    : 1;
	if (spec->test == TEST_BW && !loop->checks_writes)
		loop->fence_ticks =
			clock_ticks_in(&loop->clock, loop->run.period_ns / FENCES_IN_PERIOD);
	loop->injects = lane_can_inject(lane, loop->op, loop->length) && spec->batch <= 1 &&
			!lane->is_selective && !fences_every_write(loop);

	for (struct flow *flow = loop->flows; flow < loop->flows + loop->count; flow++) {
		loop->initiates |= flow->initiates;
		if (prepare_memory(loop, flow))
			return -1;
		prepare_flow(loop, flow);
	}
	return 0;
}

bool engine_drives(const struct loop *loop)
{
	return loop->initiates || loop->foreign_pattern;
}

int engine_drive(struct loop *loop)
{
	if (!loop->initiates)
		return pingpong_pong(loop, loop->run.count);
	if (uses_datagram_loops(loop))
		return loop->spec->test == TEST_LAT ? datagram_ping(loop)
						    : datagram_stream(loop, false);
	return loop->spec->test == TEST_LAT ? pingpong_ping(loop) : stream_run(loop, false);
}

int engine_serve(struct loop *loop)
{
	if (uses_datagram_loops(loop))
		return datagram_stream(loop, true);
	if (loop->spec->test == TEST_BW || (loop->spec->await_delivery && !loop->initiates))
		return stream_run(loop, true);
	if (!engine_drives(loop))
		return pingpong_pong(loop, UINT64_MAX);
	while (!loop_stopped(loop)) { /* its last message may still need the provider */
		lane_progress(loop->flows->lane);
		loop_idle(loop, UINT64_MAX);
	}
	return 0;
}

uint64_t engine_counter(const struct loop *loop, const struct flow *flow)
{
	return __atomic_load_n((const uint64_t *)flow->lane->in.base, __ATOMIC_ACQUIRE) -
	       loop->run.first;
}
