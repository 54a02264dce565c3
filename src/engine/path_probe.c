#include "engine/path_probe.h"

#include "base/clock.h"
#include "fabric/domain.h"
#include "fabric/post.h"

#define REPEAT_NS (50 * NS_PER_MS)
enum { REPEATS_MAX = 100 };

static ssize_t say_last(struct greeting *greeting)
{
	greeting->unfinished = greeting->lane->free;
	return lane_send_last_note(greeting->lane, greeting->said, greeting->said_length);
}

static int say_if_due(struct greeting *greeting, struct error *err)
{
	uint64_t now = clock_now_ns();

	if (now < greeting->due_ns || greeting->times_said >= (greeting->repeat ? REPEATS_MAX : 1))
		return 0;
	if (!greeting->first_tried_ns)
		greeting->first_tried_ns = now;

	ssize_t rc = greeting->is_last ? say_last(greeting)
				       : lane_send_note(greeting->lane, greeting->said,
							greeting->said_length);

	if (rc && rc != -FI_EAGAIN) {
		lane_describe_post(greeting->lane, rc, err);
		return -1;
	}
	/* Each try may start a connection, so a path that refuses them is tried ever less often. */
	greeting->due_ns = now + (rc ? (now - greeting->first_tried_ns) / 8 : REPEAT_NS);
	greeting->times_said += !rc;
	return 0;
}

static void take(struct greeting *greeting, const struct fi_cq_data_entry *entry)
{
	struct lane *lane = greeting->lane;
	struct slot *slot = entry->op_context;

	slot_push(slot->receives ? &lane->unposted : &lane->free, slot);
	if (slot == greeting->unfinished)
		greeting->unfinished = NULL;
	if (slot->receives && !greeting->heard_length && entry->len > lane->shape.prefix) {
		greeting->heard_length =
			MIN(entry->len - lane->shape.prefix, sizeof(greeting->heard));
		memory_read(&lane->domain->memory[REGION_PAYLOAD], greeting->heard,
			    slot->buffer + lane->shape.prefix, greeting->heard_length);
	}
}

int greeting_step(struct greeting *greeting, struct error *err)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	struct lane *lane = greeting->lane;

	if (say_if_due(greeting, err))
		return -1;
	ssize_t count = lane_reap(lane, entries, err);

	for (ssize_t i = 0; i < count; i++)
		take(greeting, &entries[i]);
	if (count < 0 || lane_replenish(lane, lane->tagged, err))
		return -1;
	return greeting->heard_length && greeting->times_said && !greeting->unfinished;
}
