/*
 * Latency and bandwidth where messages can be lost. Each datagram starts with its number, so a
 * late one is never taken for another. Credits are cumulative. A sender that hears nothing sends
 * a probe with its count, and the answer writes off whatever has not come by then: so a slow link
 * is not taken for a lossy one, and a dead one is not flooded.
 */
#include "engine/flow.h"

#include <endian.h>
#include <string.h>

#include "engine/path_probe.h"

#define LEAST_PATIENCE_NS (2 * NS_PER_MS)
#define MOST_PATIENCE_NS (250 * NS_PER_MS)
#define STRAGGLER_NS (20 * NS_PER_MS)

enum note_kind { NOTE_PROBE, NOTE_CREDIT };

/* Little-endian. */
struct note {
	uint64_t magic; /* no datagram's number */
	uint64_t pass;	/* its first number */
	uint64_t kind;
	uint64_t through; /* all before this one were sent (a probe) or are accounted for */
	uint64_t arrived;
};

static int send_note(struct run *run, struct flow *flow, enum note_kind kind, uint64_t through)
{
	const struct note note = { GREETING_MAGIC, htole64(run->pass.first), htole64(kind),
				   htole64(through), htole64(flow->arrived) };

	return flow_outcome(run, flow, lane_send_note(flow->lane, &note, sizeof(note)));
}

static int send_data(struct run *run, struct flow *flow, uint64_t index)
{
	struct slot *slot = flow->lane->free;

	if (!slot)
		return 0;
	payload_numbered((uint8_t *)slot->buffer + flow->lane->shape.send_prefix, 0,
			 run->pass.verify ? run->pass.size
					  : MIN(run->pass.size, PAYLOAD_HEADER_BYTES),
			 run->pass.first + index);
	return flow_outcome(run, flow, flow_post_general(run, flow, 0));
}

static void set_patience(const struct run *run, struct flow *flow, uint64_t ticks, uint64_t now)
{
	flow->datagram.patience = CLAMP(ticks, clock_ticks_in(&run->clock, LEAST_PATIENCE_NS),
					clock_ticks_in(&run->clock, MOST_PATIENCE_NS));
	flow->datagram.probe_at = now + flow->datagram.patience;
}

static int probe_if_due(struct run *run, struct flow *flow, uint64_t now)
{
	if (now < flow->datagram.probe_at)
		return 0;
	int sent = send_note(run, flow, NOTE_PROBE, flow->sent);

	if (sent > 0)
		set_patience(run, flow, 2 * flow->datagram.patience, now);
	return sent;
}

static void take_credit(struct run *run, struct flow *flow, uint64_t through, uint64_t arrived)
{
	uint64_t now = run_now(run);

	if (through > flow->sent || arrived > through)
		return;
	flow->datagram.answered |= through == flow->sent;
	if (!flow->credits++) {
		flow_begin(run, flow, now);
		flow->datagram.heard_at = now;
	}
	if (run->spec->test == TEST_LAT)
		return;
	if (through > flow->datagram.through || arrived > flow->confirmed) {
		flow->datagram.through = MAX(flow->datagram.through, through);
		flow->confirmed = MAX(flow->confirmed, arrived);
		tally_publish(flow->tally, MAX(now, flow_due_at(run, flow, through)),
			      flow->datagram.through, flow->confirmed,
			      flow->datagram.through - flow->confirmed);
	}
	if (now >= flow->deadline && flow->sent)
		flow->goal = flow->sent;
	flow->limit = MIN(flow->goal, flow->datagram.through + run->pass.window);
	set_patience(run, flow, 3 * (now - flow->datagram.heard_at), now);
	flow->datagram.heard_at = now;
}

static void take_note(struct run *run, struct flow *flow, const char *payload, size_t length)
{
	struct note note;

	if (length != sizeof(note))
		return; /* a repeated greeting */
	memcpy(&note, payload, sizeof(note));
	if (le64toh(note.pass) != run->pass.first)
		return;
	if (le64toh(note.kind) == NOTE_CREDIT) {
		take_credit(run, flow, le64toh(note.through), le64toh(note.arrived));
	} else {
		flow->datagram.newest = MAX(flow->datagram.newest, le64toh(note.through));
		flow->datagram.owes_answer = true;
	}
}

/* However late an answer comes, it is timed from its own ping. */
static void take_answer(struct run *run, struct flow *flow, uint64_t index)
{
	uint64_t now = run_now(run);

	if (index >= flow->sent || flow->sent - index > PINGS_REMEMBERED)
		return;
	uint64_t ticks = now - flow->datagram.ping_started[index % PINGS_REMEMBERED];

	run_record(run, ticks);
	flow->confirmed++;
	tally_publish(flow->tally, now, flow->sent, flow->confirmed, flow->sent - flow->confirmed);
	set_patience(run, flow, 4 * ticks, now);
}

static int take_data(struct run *run, struct flow *flow, const char *payload)
{
	uint64_t size = run->pass.size, newest = flow->datagram.newest;
	uint64_t behind = size == 1 ? ONE_BYTE_WINDOW_MAX : WINDOW_MAX;
	uint64_t known = run->spec->test == TEST_LAT && run->initiates ? flow->sent : newest;
	uint64_t index =
		payload_number(payload, size, run->pass.first + known - behind) - run->pass.first;
	bool is_plausible = index < known + WINDOW_MAX;

	if (is_plausible && index >= WINDOW_MAX)
		ledger_forget(&flow->ledger, index - WINDOW_MAX);
	if (!is_plausible || !ledger_admit(&flow->ledger, index, LEDGER_SPAN)) {
		/* A network may repeat a datagram, but then it is whole, and one of this pass. */
		return run->pass.verify
			       ? verify_payload(run, payload, size, is_plausible ? index : newest)
			       : 0;
	}
	if (run->pass.verify && verify_payload(run, payload, size, index))
		return -1;
	flow->arrived++;
	flow->datagram.newest = MAX(newest, index + 1);
	if (run->spec->test != TEST_LAT)
		return 0;
	if (run->initiates)
		take_answer(run, flow, index);
	else if (flow->datagram.pings_owed < PINGS_REMEMBERED)
		flow->datagram.owed[flow->datagram.pings_owed++] = index;
	return 0;
}

/* An answer that the provider has no room for now is tried again, or its ping would seem lost. */
static int answer_pings(struct run *run, struct flow *flow)
{
	size_t *count = &flow->datagram.pings_owed;
	int sent = 0;

	while (*count && (sent = send_data(run, flow, flow->datagram.owed[*count - 1])) > 0)
		--*count;
	return sent < 0 ? -1 : 0;
}

static int take(struct run *run, struct flow *flow, const struct fi_cq_data_entry *entry)
{
	struct slot *slot = entry->op_context;
	size_t prefix = flow->lane->shape.prefix, length = entry->len - prefix;
	const char *payload = slot->buffer + prefix;

	slot_push(slot->receives ? &flow->lane->unposted : &flow->lane->free, slot);
	if (!slot->receives || entry->len < prefix)
		return 0;
	if (length >= PAYLOAD_HEADER_BYTES && payload_number(payload, length, 0) == GREETING_MAGIC)
		take_note(run, flow, payload, length);
	else if (length == run->pass.size)
		return take_data(run, flow, payload);
	return 0; /* anything else is a straggler from an earlier size */
}

/* Read the queue, and answer what it held. Gives how many that was, or -1. */
static ssize_t reap(struct run *run, struct flow *flow)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	ssize_t count = lane_reap(flow->lane, entries, &run->err);
	uint64_t *newest = &flow->datagram.newest;

	for (ssize_t i = 0; i < count; i++)
		if (take(run, flow, &entries[i]))
			return -1;
	if (count < 0 || answer_pings(run, flow) ||
	    lane_replenish(flow->lane, flow->lane->tagged, &run->err))
		return -1;
	if ((flow->datagram.owes_answer && !flow->datagram.pings_owed) ||
	    (run->spec->test == TEST_BW && *newest >= flow->credited + run->pass.credit)) {
		int sent = send_note(run, flow, NOTE_CREDIT, *newest);

		if (sent < 0)
			return -1;
		if (sent) {
			flow->credited = *newest;
			flow->datagram.owes_answer = false;
		}
	}
	return count;
}

static int poll_once(struct run *run, struct flow *flow, uint64_t wake_at)
{
	ssize_t count = reap(run, flow);

	if (!count)
		run_idle(run, wake_at);
	return count < 0 ? -1 : 0;
}

/* Probe until the peer answers: it is ready, or the path is still alive. */
static int hail(struct run *run, struct flow *flow)
{
	flow->datagram.answered = false;
	flow->datagram.probe_at = 0;
	while (!flow->datagram.answered && !run_stopped(run))
		if (probe_if_due(run, flow, run_now(run)) < 0 ||
		    poll_once(run, flow, flow->datagram.probe_at))
			return -1;
	return 0;
}

static int poll_until(struct run *run, struct flow *flow, uint64_t tick)
{
	while (run_now(run) < tick && !run_stopped(run))
		if (poll_once(run, flow, tick))
			return -1;
	return 0;
}

static int ping_once(struct run *run, struct flow *flow)
{
	uint64_t index = flow->sent, due = flow_due_at(run, flow, index);
	uint64_t gap = index ? clock_ticks_in(&run->clock, run->spec->gap_ns) : 0;
	int sent = 0;

	if (poll_until(run, flow, gap ? run_now(run) + gap : due))
		return -1;
	uint64_t now = run_now(run);

	/* As in a reliable ping-pong, a late start counts in full though the trip is halved. */
	flow->datagram.ping_started[index % PINGS_REMEMBERED] =
		run->ticks_per_message > 0 && now > due ? due - (now - due) : now;
	while (!run_stopped(run) && !(sent = send_data(run, flow, index)))
		if (reap(run, flow) < 0)
			return -1;
	if (sent <= 0)
		return sent;
	flow->sent++;

	uint64_t give_up_at = now + flow->datagram.patience;

	while (flow->datagram.newest <= index && !run_stopped(run)) {
		if (poll_once(run, flow, give_up_at))
			return -1;
		if (flow->datagram.newest <= index && (now = run_now(run)) >= give_up_at) {
			set_patience(run, flow, 2 * flow->datagram.patience, now);
			tally_publish(flow->tally, now, flow->sent, flow->confirmed,
				      flow->sent - flow->confirmed);
			break;
		}
	}
	return 0;
}

int datagram_ping(struct run *run)
{
	uint64_t gap = clock_ticks_in(&run->clock, run->spec->gap_ns);
	struct flow *flow = run->flows;

	if (hail(run, flow))
		return -1;
	while (flow->sent < flow->goal && !run_stopped(run) &&
	       (!flow->sent || run_now(run) + gap < flow->deadline))
		if (ping_once(run, flow))
			return -1;
	/* Answers that are only late come in before this one does. */
	return flow->confirmed < flow->sent ? hail(run, flow) : 0;
}

/* Loss is final once a second probe, a little later, finds no straggler. */
static bool is_finished(struct run *run, struct flow *flow, uint64_t now)
{
	if (flow->datagram.through < flow->goal)
		return false;
	if (flow->confirmed < flow->goal && !flow->datagram.recount_at)
		flow->datagram.recount_at = flow->datagram.probe_at =
			now + clock_ticks_in(&run->clock, STRAGGLER_NS);
	return (flow->confirmed >= flow->goal ||
		flow->datagram.heard_at >= flow->datagram.recount_at) &&
	       now >= flow->tally->last;
}

/* One turn at sending. Gives whether anything went, or -1. */
static int push(struct run *run, struct flow *flow, uint64_t now, uint64_t *wake_at)
{
	uint64_t limit = flow->limit, before = flow->sent;
	int went = 1;

	if (run->ticks_per_message > 0 && flow->sent < limit) {
		limit = MIN(limit, flow_due_by(run, flow, now));
		*wake_at = MIN(*wake_at, flow_due_at(run, flow, limit));
	}
	while (flow->sent < limit && (went = send_data(run, flow, flow->sent)) > 0)
		flow->sent++;
	if (went < 0)
		return -1;
	if (flow->sent < flow->limit)
		return flow->sent > before;
	if (flow->sent == flow->goal && flow->limit && !flow->announced) {
		flow->announced = flow->sent; /* the clock is running, so ask at once */
		flow->datagram.probe_at = 0;
	} else if (flow->sent > before) {
		flow->datagram.probe_at = run_now(run) + flow->datagram.patience;
	}
	*wake_at = MIN(*wake_at, flow->datagram.probe_at);
	return probe_if_due(run, flow, now) < 0 ? -1 : flow->sent > before;
}

int datagram_stream(struct run *run, bool until_stopped)
{
	bool finished = false;

	while (!finished && !run_stopped(run)) {
		uint64_t wake_at = UINT64_MAX;
		bool moved = false;

		finished = !until_stopped;
		for (struct flow *flow = run->flows; flow < run->flows + run->count; flow++) {
			uint64_t now = until_stopped ? 0 : run_now(run);
			bool sending = !until_stopped && !is_finished(run, flow, now);
			int pushed = sending ? push(run, flow, now, &wake_at) : 0;
			ssize_t reaped = pushed < 0 ? -1 : reap(run, flow);

			if (reaped < 0)
				return -1;
			if (reaped && run->spec->test == TEST_BW) /* a ping counts once answered */
				TALLY_STORE(flow->tally->heard, flow->arrived);
			moved |= pushed || reaped;
			finished &= !sending;
		}
		if (!moved && !finished)
			run_idle(run, wake_at);
	}
	return 0;
}
