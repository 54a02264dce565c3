/*
 * Latency and bandwidth where messages can be lost. Each datagram starts with its number, so a
 * late one is never taken for another. Credits are cumulative. A sender that hears nothing sends
 * a query with its count, and the answer writes off whatever has not come by then: so a slow link
 * is not taken for a lossy one, and a dead one is not flooded.
 */
#include "engine/flow.h"

#include <endian.h>
#include <string.h>

#include "engine/path_probe.h"

#define LEAST_PATIENCE_NS (2 * NS_PER_MS)
#define MOST_PATIENCE_NS (250 * NS_PER_MS)
#define STRAGGLER_NS (20 * NS_PER_MS)

enum control_kind { CONTROL_QUERY, CONTROL_CREDIT };

/* Little-endian. */
struct control {
	uint64_t magic; /* no datagram's number */
	uint64_t run;	/* its first number */
	uint64_t kind;
	uint64_t through; /* all before this one were sent (a query) or are accounted for */
	uint64_t arrived;
};

static int send_control(struct loop *loop, struct flow *flow, enum control_kind kind,
			uint64_t through)
{
	const struct control control = { PROBE_MAGIC, htole64(loop->run.first), htole64(kind),
					 htole64(through), htole64(flow->arrived) };

	return flow_outcome(loop, flow, lane_send_control(flow->lane, &control, sizeof(control)));
}

static int send_data(struct loop *loop, struct flow *flow, uint64_t index)
{
	struct slot *slot = flow->lane->free;

	if (!slot)
		return 0;
	payload_numbered((uint8_t *)slot->buffer + flow->lane->shape.send_prefix, 0,
			 loop->run.verify ? loop->run.size
					  : MIN(loop->run.size, PAYLOAD_HEADER_BYTES),
			 loop->run.first + index);
	return flow_outcome(loop, flow, flow_post_general(loop, flow, 0));
}

static void set_patience(const struct loop *loop, struct flow *flow, uint64_t ticks, uint64_t now)
{
	flow->datagram.patience = CLAMP(ticks, clock_ticks_in(&loop->clock, LEAST_PATIENCE_NS),
					clock_ticks_in(&loop->clock, MOST_PATIENCE_NS));
	flow->datagram.probe_at = now + flow->datagram.patience;
}

static int query_if_due(struct loop *loop, struct flow *flow, uint64_t now)
{
	if (now < flow->datagram.probe_at)
		return 0;
	int sent = send_control(loop, flow, CONTROL_QUERY, flow->sent);

	if (sent > 0)
		set_patience(loop, flow, 2 * flow->datagram.patience, now);
	return sent;
}

static void take_credit(struct loop *loop, struct flow *flow, uint64_t through, uint64_t arrived)
{
	uint64_t now = loop_now(loop);

	if (through > flow->sent || arrived > through)
		return;
	flow->datagram.answered |= through == flow->sent;
	if (!flow->credits++) {
		flow_begin(loop, flow, now);
		flow->datagram.heard_at = now;
	}
	if (loop->spec->test == TEST_LAT)
		return;
	if (through > flow->datagram.through || arrived > flow->confirmed) {
		flow->datagram.through = MAX(flow->datagram.through, through);
		flow->confirmed = MAX(flow->confirmed, arrived);
		counters_publish(flow->counters, MAX(now, flow_due_at(loop, flow, through)),
				 flow->datagram.through, flow->confirmed,
				 flow->datagram.through - flow->confirmed);
	}
	if (flow_is_due_to_end(loop, flow, now) && flow->sent)
		flow->goal = flow->sent;
	flow->limit = MIN(flow->goal, flow->datagram.through + loop->run.window);
	set_patience(loop, flow, 3 * (now - flow->datagram.heard_at), now);
	flow->datagram.heard_at = now;
}

static void take_control(struct loop *loop, struct flow *flow, const char *payload, size_t length)
{
	struct control control;

	if (length != sizeof(control))
		return; /* a repeated path probe */
	memcpy(&control, payload, sizeof(control));
	if (le64toh(control.run) != loop->run.first)
		return;
	if (le64toh(control.kind) == CONTROL_CREDIT) {
		take_credit(loop, flow, le64toh(control.through), le64toh(control.arrived));
	} else {
		flow->datagram.newest = MAX(flow->datagram.newest, le64toh(control.through));
		flow->datagram.owes_answer = true;
		if (!flow->datagram.newest) /* the sender starts on this answer */
			COUNTER_STORE(flow->counters->start, loop_now(loop));
	}
}

/* However late an answer comes, it is timed from its own ping. */
static void take_answer(struct loop *loop, struct flow *flow, uint64_t index)
{
	uint64_t now = loop_now(loop);

	if (index >= flow->sent || flow->sent - index > PINGS_REMEMBERED)
		return;
	uint64_t ticks = now - flow->datagram.ping_started[index % PINGS_REMEMBERED];

	loop_record(loop, ticks);
	flow->confirmed++;
	counters_publish(flow->counters, now, flow->sent, flow->confirmed,
			 flow->sent - flow->confirmed);
	set_patience(loop, flow, 4 * ticks, now);
}

static int take_data(struct loop *loop, struct flow *flow, const char *payload)
{
	uint64_t size = loop->run.size, newest = flow->datagram.newest;
	uint64_t behind = size == 1 ? ONE_BYTE_WINDOW_MAX : WINDOW_MAX;
	uint64_t known = loop->spec->test == TEST_LAT && loop->initiates ? flow->sent : newest;
	uint64_t index =
		payload_number(payload, size, loop->run.first + known - behind) - loop->run.first;
	bool is_plausible = index < known + WINDOW_MAX;

	if (is_plausible && index >= WINDOW_MAX)
		arrivals_forget(&flow->arrivals, index - WINDOW_MAX);
	if (!is_plausible || !arrivals_admit(&flow->arrivals, index, ARRIVALS_SPAN)) {
		/* A network may repeat a datagram, but then it is whole, and one of this run. */
		return loop->run.verify
			       ? verify_payload(loop, payload, size, is_plausible ? index : newest)
			       : 0;
	}
	if (loop->run.verify && verify_payload(loop, payload, size, index))
		return -1;
	flow->arrived++;
	flow->datagram.newest = MAX(newest, index + 1);
	if (loop->spec->test != TEST_LAT)
		return 0;
	if (loop->initiates)
		take_answer(loop, flow, index);
	else if (flow->datagram.pings_owed < PINGS_REMEMBERED)
		flow->datagram.owed[flow->datagram.pings_owed++] = index;
	return 0;
}

/* An answer that the provider has no room for now is tried again, or its ping would seem lost. */
static int answer_pings(struct loop *loop, struct flow *flow)
{
	size_t *count = &flow->datagram.pings_owed;
	int sent = 0;

	while (*count && (sent = send_data(loop, flow, flow->datagram.owed[*count - 1])) > 0)
		--*count;
	return sent < 0 ? -1 : 0;
}

static int take(struct loop *loop, struct flow *flow, const struct fi_cq_data_entry *entry)
{
	struct slot *slot = entry->op_context;
	size_t prefix = flow->lane->shape.prefix, length = entry->len - prefix;
	const char *payload = slot->buffer + prefix;

	slot_push(slot->receives ? &flow->lane->unposted : &flow->lane->free, slot);
	if (!slot->receives || entry->len < prefix)
		return 0;
	if (length >= PAYLOAD_HEADER_BYTES && payload_number(payload, length, 0) == PROBE_MAGIC)
		take_control(loop, flow, payload, length);
	else if (length == loop->run.size)
		return take_data(loop, flow, payload);
	return 0; /* anything else is a straggler from an earlier size */
}

/* Read the queue, and answer what it held. Gives how many that was, or -1. */
static ssize_t reap(struct loop *loop, struct flow *flow)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	ssize_t count = lane_reap(flow->lane, entries, &loop->err);
	uint64_t *newest = &flow->datagram.newest;

	for (ssize_t i = 0; i < count; i++)
		if (take(loop, flow, &entries[i]))
			return -1;
	if (count < 0 || answer_pings(loop, flow) ||
	    lane_replenish(flow->lane, flow->lane->tagged, &loop->err))
		return -1;
	if ((flow->datagram.owes_answer && !flow->datagram.pings_owed) ||
	    (loop->spec->test == TEST_BW &&
	     *newest >= flow->datagram.credited + loop->run.credit)) {
		int sent = send_control(loop, flow, CONTROL_CREDIT, *newest);

		if (sent < 0)
			return -1;
		if (sent) {
			flow->datagram.credited = *newest;
			flow->datagram.owes_answer = false;
		}
	}
	return count;
}

static int poll_once(struct loop *loop, struct flow *flow, uint64_t wake_at)
{
	ssize_t count = reap(loop, flow);

	if (!count)
		loop_idle(loop, wake_at);
	return count < 0 ? -1 : 0;
}

/* Probe until the peer answers: it is ready, or the path is still alive. */
static int hail(struct loop *loop, struct flow *flow)
{
	flow->datagram.answered = false;
	flow->datagram.probe_at = 0;
	while (!flow->datagram.answered && !loop_stopped(loop))
		if (query_if_due(loop, flow, loop_now(loop)) < 0 ||
		    poll_once(loop, flow, flow->datagram.probe_at))
			return -1;
	return 0;
}

static int poll_until(struct loop *loop, struct flow *flow, uint64_t tick)
{
	while (loop_now(loop) < tick && !loop_stopped(loop))
		if (poll_once(loop, flow, tick))
			return -1;
	return 0;
}

static int ping_once(struct loop *loop, struct flow *flow)
{
	uint64_t index = flow->sent, due = flow_due_at(loop, flow, index);
	uint64_t gap = index ? clock_ticks_in(&loop->clock, loop->spec->gap_ns) : 0;
	int sent = 0;

	if (poll_until(loop, flow, gap ? loop_now(loop) + gap : due))
		return -1;
	uint64_t now = loop_now(loop);

	/* As in a reliable ping-pong, a late start counts in full though the trip is halved. */
	flow->datagram.ping_started[index % PINGS_REMEMBERED] =
		loop->ticks_per_message > 0 && now > due ? due - (now - due) : now;
	while (!loop_stopped(loop) && !(sent = send_data(loop, flow, index)))
		if (reap(loop, flow) < 0)
			return -1;
	if (sent <= 0)
		return sent;
	flow->sent++;

	uint64_t give_up_at = now + flow->datagram.patience;

	while (flow->datagram.newest <= index && !loop_stopped(loop)) {
		if (poll_once(loop, flow, give_up_at))
			return -1;
		if (flow->datagram.newest <= index && (now = loop_now(loop)) >= give_up_at) {
			set_patience(loop, flow, 2 * flow->datagram.patience, now);
			counters_publish(flow->counters, now, flow->sent, flow->confirmed,
					 flow->sent - flow->confirmed);
			break;
		}
	}
	return 0;
}

int datagram_ping(struct loop *loop)
{
	uint64_t gap = clock_ticks_in(&loop->clock, loop->spec->gap_ns);
	struct flow *flow = loop->flows;

	if (hail(loop, flow))
		return -1;
	while (flow->sent < flow->goal && !loop_stopped(loop) &&
	       (!flow->sent || loop_now(loop) + gap < flow->deadline))
		if (ping_once(loop, flow))
			return -1;
	/* Answers that are only late come in before this one does. */
	return flow->confirmed < flow->sent ? hail(loop, flow) : 0;
}

/* Loss is final once a second query, a little later, finds no straggler. */
static bool is_finished(struct loop *loop, struct flow *flow, uint64_t now)
{
	if (flow->datagram.through < flow->goal)
		return false;
	if (flow->confirmed < flow->goal && !flow->datagram.recount_at)
		flow->datagram.recount_at = flow->datagram.probe_at =
			now + clock_ticks_in(&loop->clock, STRAGGLER_NS);
	return (flow->confirmed >= flow->goal ||
		flow->datagram.heard_at >= flow->datagram.recount_at) &&
	       now >= flow->counters->last;
}

/* One turn at sending. Gives whether anything went, or -1. */
static int push(struct loop *loop, struct flow *flow, uint64_t now, uint64_t *wake_at)
{
	uint64_t limit = flow->limit, before = flow->sent;
	int went = 1;

	if (loop->ticks_per_message > 0 && flow->sent < limit) {
		limit = MIN(limit, flow_due_by(loop, flow, now));
		*wake_at = MIN(*wake_at, flow_due_at(loop, flow, limit));
	}
	while (flow->sent < limit && (went = send_data(loop, flow, flow->sent)) > 0)
		flow->sent++;
	if (went < 0)
		return -1;
	if (flow->sent < flow->limit)
		return flow->sent > before;
	if (flow->sent == flow->goal && flow->limit && !flow->announced) {
		flow->announced = flow->sent; /* the clock is running, so ask at once */
		flow->datagram.probe_at = 0;
	} else if (flow->sent > before) {
		flow->datagram.probe_at = loop_now(loop) + flow->datagram.patience;
	}
	*wake_at = MIN(*wake_at, flow->datagram.probe_at);
	return query_if_due(loop, flow, now) < 0 ? -1 : flow->sent > before;
}

int datagram_stream(struct loop *loop, bool until_stopped)
{
	bool finished = false;

	while (!finished && !loop_stopped(loop)) {
		uint64_t wake_at = UINT64_MAX;
		bool moved = false;

		finished = !until_stopped;
		for (struct flow *flow = loop->flows; flow < loop->flows + loop->count; flow++) {
			uint64_t now = until_stopped ? 0 : loop_now(loop);
			bool sending = !until_stopped && !is_finished(loop, flow, now);
			int pushed = sending ? push(loop, flow, now, &wake_at) : 0;
			ssize_t reaped = pushed < 0 ? -1 : reap(loop, flow);

			if (reaped < 0)
				return -1;
			if (loop->spec->test == TEST_BW) /* a ping counts once answered */
				flow_hear(loop, flow);
			moved |= pushed || reaped;
			finished &= !sending;
		}
		if (!moved && !finished)
			loop_idle(loop, wake_at);
	}
	return 0;
}
