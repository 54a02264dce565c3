/* Setting a pass up, and choosing its loop. */
#include "engine/flow.h"

#include "fabric/entry.h"

static bool uses_datagram_loops(const struct run *run)
{
	return run->flows->lane->info->ep_attr->type == FI_EP_DGRAM && !run->foreign_pattern;
}

static bool is_plain(const struct run *run)
{
	const struct spec *spec = run->spec;

	return !run->pass.verify && !run->samples && !spec->poll_memory && !spec_is_paced(spec) &&
	       !spec->gap_ns && spec->wait == WAIT_POLL && !spec->footprint && spec->batch <= 1 &&
	       spec->signal_every <= 1;
}

/* What the peer will read or change must be in place before this end says that it is ready. */
static void prepare_memory(const struct run *run, const struct flow *flow)
{
	const struct lane *lane = flow->lane;

	if (op_is_atomic(run->op))
		*(uint64_t *)lane->in.base = run->pass.first;
	if (run->spec->poll_memory)
		lane->in.base[run->pass.size - 1] = 0;
	if (run->op != OP_READ || !run->pass.verify || flow->initiates)
		return;
	for (size_t cell = 0; cell < lane->shape.cells; cell++)
		run->pattern((uint8_t *)lane->out.base + cell * lane->shape.cell_bytes, 0,
			     run->pass.size, run->pass.first + cell);
}

static bool fences_every_write(const struct run *run)
{
	return run->op == OP_WRITE && !run->spec->poll_memory && run->fence_every == 1;
}

void engine_prepare(struct run *run)
{
	const struct spec *spec = run->spec;
	const struct lane *lane = run->flows->lane;
	double rate = plan_lane_rate(spec, run->pass.size);

	run->op = spec_posted_op(spec);
	run->is_plain = is_plain(run);
	run->length = lane->shape.send_prefix + run->pass.size;
	run->arrival_length = lane->shape.prefix + run->pass.size;
	run->pattern = run->foreign_pattern ? run->foreign_pattern : payload_numbered;
	run->note_bytes = run->foreign_pattern ? SIZE_MAX / 2 : run->pass.size == 1 ? 2 : 1;
	if (rate > 0)
		run->ticks_per_message = (double)clock_ticks_in(&run->clock, NS_PER_S) / rate;
	run->rest_ticks = clock_ticks_in(&run->clock, run->pass.rest_ns);
	run->checks_writes = pass_checks_writes(spec, &run->pass);
	run->pass.window = pass_in_flight(spec, &run->pass);
	run->fence_every = lane->fence_flags == FI_DELIVERY_COMPLETE &&
					   entry_orders_writes(lane->info, run->pass.size)
				   ? run->pass.credit
				   : 1;
	run->injects = lane_can_inject(lane, run->op, run->length) && spec->batch <= 1 &&
		       !lane->is_selective && !fences_every_write(run);

	for (struct flow *flow = run->flows; flow < run->flows + run->count; flow++) {
		run->initiates |= flow->initiates;
		if (flow->initiates)
			flow->goal = run->pass.count ? run->pass.count : UINT64_MAX;
		if (!uses_datagram_loops(run))
			flow->credited = -run->pass.credit; /* it owes the one that says "ready" */
		prepare_memory(run, flow);
	}
}

bool engine_drives(const struct run *run)
{
	return run->initiates || run->foreign_pattern;
}

int engine_drive(struct run *run)
{
	if (!run->initiates)
		return pingpong_pong(run, run->pass.count);
	if (uses_datagram_loops(run))
		return run->spec->test == TEST_LAT ? datagram_ping(run)
						   : datagram_stream(run, false);
	return run->spec->test == TEST_LAT ? pingpong_ping(run) : stream_run(run, false);
}

int engine_serve(struct run *run)
{
	if (uses_datagram_loops(run))
		return datagram_stream(run, true);
	if (run->spec->test == TEST_BW || (run->spec->await_delivery && !run->initiates))
		return stream_run(run, true);
	if (!engine_drives(run))
		return pingpong_pong(run, UINT64_MAX);
	while (!run_stopped(run)) { /* its last message may still need the provider */
		lane_progress(run->flows->lane);
		run_idle(run, UINT64_MAX);
	}
	return 0;
}

uint64_t engine_counter(const struct run *run, const struct flow *flow)
{
	return __atomic_load_n((const uint64_t *)flow->lane->in.base, __ATOMIC_ACQUIRE) -
	       run->pass.first;
}
