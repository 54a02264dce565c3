/*
 * Lanes that share an endpoint. Whichever reads its queue sorts the completions by lane, and each
 * lane takes its own through a queue that stands in for the provider's. So the loops are the same
 * for one peer and for many.
 */
#include "fabric/post.h"

static ssize_t sort_completions(struct fid_cq *queue)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	ssize_t count = fi_cq_read(queue, entries, REAP_MAX);

	for (ssize_t i = 0; i < count; i++) {
		struct slot *slot = entries[i].op_context;

		if (!slot) /* a write with CQ data, which no peer was asked for */
			return -FI_ENOMSG;
		struct lane *lane = slot->lane;

		slot->length = entries[i].len;
		slot->next = NULL;
		*(lane->sorted.first ? &lane->sorted.last->next : &lane->sorted.first) = slot;
		lane->sorted.last = slot;
	}
	return count;
}

static ssize_t read_sorted(struct fid_cq *queue, void *into, size_t room)
{
	struct lane *lane = queue->fid.context;
	struct fi_cq_data_entry *entries = into;
	ssize_t rc = lane->sorted.first ? 0 : sort_completions(lane->provider_queue);
	size_t count = 0;

	if (rc < 0)
		return rc;
	for (struct slot *slot; count < room && (slot = lane->sorted.first);
	     lane->sorted.first = slot->next)
		entries[count++] = (struct fi_cq_data_entry){ slot, .len = slot->length };
	return (ssize_t)count;
}

void lane_share(struct lane *lane)
{
	static const struct fi_ops_cq calls = { sizeof(calls), .read = read_sorted };

	lane->receiver = lane->endpoint = lane->owner->endpoint;
	lane->provider_queue = lane->owner->provider_queue;
	lane->sorted.queue = (struct fid_cq){ .fid.context = lane, .ops = (void *)&calls };
	lane->queue = &lane->sorted.queue;
}
