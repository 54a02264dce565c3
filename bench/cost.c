/*
 * The engine's loops over a provider that does nothing, for callgrind to count. The functions
 * named null_ are that provider; all other instructions are the tool's own cost.
 * Usage: cost lat|send|receive MESSAGES
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/engine.h"
#include "fabric/post.h"

enum { BYTES = 8, SLOTS = 1024 };
enum role { PING, SEND, RECEIVE };

struct null_provider {
	struct fid_ep endpoint;
	struct fid_cq queue;
	enum role role;
	struct run run;
	uint64_t injected, completed;
	size_t posted;
	void *receives[SLOTS];
	atomic_bool stop;
};

static ssize_t null_inject(struct fid_ep *endpoint, const void *buffer, size_t length, fi_addr_t to)
{
	(void)buffer, (void)length, (void)to;
	((struct null_provider *)endpoint)->injected++;
	return 0;
}

static ssize_t null_receive(struct fid_ep *endpoint, void *buffer, size_t length, void *descriptor,
			    fi_addr_t from, void *context)
{
	struct null_provider *null = (struct null_provider *)endpoint;

	(void)buffer, (void)length, (void)descriptor, (void)from;
	null->receives[null->posted++] = context;
	return 0;
}

/* The peer answers at once: first that it is ready, then with echoes, credits or a stream. */
static ssize_t null_read(struct fid_cq *queue, void *into, size_t room)
{
	struct null_provider *null = queue->fid.context;
	struct fi_cq_data_entry *entries = into;
	uint64_t due =
		null->role == RECEIVE ? null->run.count : 1 + null->injected / null->run.credit;
	size_t count = 0;

	for (; count < room && null->posted && null->completed < due; null->completed++) {
		bool is_note = null->role == SEND || (null->role == PING && !null->completed);

		entries[count++] = (struct fi_cq_data_entry){ null->receives[--null->posted],
							      .len = is_note ? 1 : BYTES };
	}
	null->stop = null->role == RECEIVE && null->completed == due;
	return count ? (ssize_t)count : -FI_EAGAIN;
}

int main(int argc, char **argv)
{
	static const char *const roles[] = { "lat", "send", "receive", NULL };
	static struct fi_ops_msg calls = { .recv = null_receive, .inject = null_inject };
	static struct fi_ops_cq queue_calls = { .read = null_read };
	static struct null_provider null = {
		.endpoint.msg = &calls, .queue = { .fid.context = &null, .ops = &queue_calls }
	};
	static struct slot slots[SLOTS];
	static char scratch[SCRATCH_BYTES];
	static struct spec spec;
	static struct flow flow;
	const struct path_limits limits = { .max_size = BYTES, .receive_queue = SLOTS - 1 };
	const struct fi_info info = { .tx_attr = &(struct fi_tx_attr){ 0 },
				      .ep_attr = &(struct fi_ep_attr){ .type = FI_EP_RDM } };
	struct lane lane = { &null.endpoint, &null.endpoint, &null.queue, .inject_below = BYTES + 1,
			     .info = &info };
	struct shared_stats *stats = stats_open();
	int role = argc == 3 ? text_index(roles, argv[1]) : -1;
	struct layout layout;
	struct error err;

	spec_init(&spec, role == PING ? TEST_LAT : TEST_BW);
	if (role < 0 || !stats || parse_count(argv[2], &spec.iterations, &err) ||
	    plan_layout(&spec, &limits, &layout, &err))
		return fputs("usage: cost lat|send|receive MESSAGES\n", stderr), 2;
	spec.warmup.given = true;
	null.role = (enum role)role;
	null.run = plan_run(&spec, &limits, &layout, BYTES);
	for (size_t i = 0; i <= layout.receive_depth; i++) {
		slots[i] = (struct slot){ .receives = i > 0, .scratch = scratch };
		slot_push(i ? &lane.unposted : &lane.free, &slots[i]);
	}
	flow = (struct flow){ &lane, stats->lane_counters, .initiates = role != RECEIVE };

	struct loop loop = {
		&spec,		null.run,  .stop = &null.stop, .histogram = stats->histograms,
		.flows = &flow, .count = 1
	};

	clock_init(&loop.clock);
	engine_prepare(&loop);
	if (role == RECEIVE ? engine_serve(&loop) : engine_drive(&loop))
		return error_report(&loop.err);
	return (role == RECEIVE ? flow.arrived : flow.sent) != spec.iterations;
}
