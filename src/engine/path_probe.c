#include "engine/path_probe.h"

#include "base/clock.h"
#include "fabric/post.h"

#define REPEAT_NS (50 * NS_PER_MS)
enum { REPEATS_MAX = 100 };

static ssize_t say_last(struct path_probe *probe)
{
	probe->unfinished = probe->lane->free;
	return lane_send_last_control(probe->lane, probe->said, probe->said_length);
}

static int say_if_due(struct path_probe *probe, struct error *err)
{
	uint64_t now = clock_now_ns();

	if (now < probe->due_ns || probe->times_said >= (probe->repeat ? REPEATS_MAX : 1))
		return 0;
	if (!probe->first_tried_ns)
		probe->first_tried_ns = now;

	ssize_t rc = probe->is_last
			     ? say_last(probe)
			     : lane_send_control(probe->lane, probe->said, probe->said_length);

	if (rc && rc != -FI_EAGAIN) {
		lane_describe_post(probe->lane, rc, err);
		return -1;
	}
	/* Each try may start a connection, so a path that refuses them is tried ever less often. */
	probe->due_ns = now + (rc ? (now - probe->first_tried_ns) / 8 : REPEAT_NS);
	probe->times_said += !rc;
	return 0;
}

static int take(struct path_probe *probe, const struct fi_cq_data_entry *entry, struct error *err)
{
	struct lane *lane = probe->lane;
	struct slot *slot = entry->op_context;

	slot_push(slot->receives ? &lane->unposted : &lane->free, slot);
	if (slot == probe->unfinished)
		probe->unfinished = NULL;
	if (!slot->receives || probe->heard_length || entry->len <= lane->shape.prefix)
		return 0;
	probe->heard_length = MIN(entry->len - lane->shape.prefix, sizeof(probe->heard));
	return lane_copy(lane, probe->heard, slot->buffer + lane->shape.prefix, probe->heard_length,
			 err);
}

int probe_step(struct path_probe *probe, struct error *err)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	struct lane *lane = probe->lane;

	if (say_if_due(probe, err))
		return -1;
	ssize_t count = lane_reap(lane, entries, err);

	for (ssize_t i = 0; i < count; i++)
		if (take(probe, &entries[i], err))
			return -1;
	if (count < 0 || lane_replenish(lane, lane->tagged, err))
		return -1;
	return probe->heard_length && probe->times_said && !probe->unfinished;
}
