#include "launch/gather.h"

#include <sys/resource.h>

#include "base/system.h"
#include "control/handshake.h"
#include "control/listener.h"
#include "control/signals.h"
#include "launch/member.h"
#include "spec/hostlist.h"

#define HELLO_PATIENCE_NS (2 * NS_PER_S)
#define SIGNAL_SPREAD_NS (200 * NS_PER_MS)
#define BEAT_NS_FOR_EACH_RANK (500 * NS_PER_US) /* which bounds the coordinator's share of them */

static void name_node(struct node *node, size_t rank, const char *host)
{
	node->host = text_format("%s", host);
	node->name = *host ? node->host : text_format("rank %zu", rank);
}

static int check_caller(const struct coordinator *coordinator, const json_t *hello,
			struct error *err)
{
	uint64_t rank = json_count_at(hello, "rank"), size = json_count_at(hello, "size");

	if (!size)
		return error_set(err, "this is a cluster's rendezvous, and not fabperf serve");
	if (size != coordinator->count || rank >= size)
		return error_set(err, "its job has %zu ranks, and this one's %zu",
				 coordinator->count, (size_t)size);
	if (coordinator->nodes[rank].presence != NODE_ABSENT)
		return error_set(err, "%s is rank %zu already; give each process its own rank",
				 coordinator->nodes[rank].name.s, (size_t)rank);
	return 0;
}

/* One of another version is welcomed first: if refused, it would try again until its deadline. */
static void attach_rank(struct coordinator *coordinator, const json_t *hello, json_t *welcome,
			struct channel channel)
{
	size_t rank = json_count_at(hello, "rank");
	struct node *node = &coordinator->nodes[rank];
	struct error err;

	name_node(node, rank, json_text_at(hello, "node"));
	json_put_count(welcome, "patience_ns", coordinator->timeout_ns);
	json_put_count(welcome, "beat_ns", coordinator->heartbeat.period_ns);
	channel_send(&channel, json_incref(welcome), &err); /* the next read tells of a failure */
	node->earlier = json_array();
	coordinator_attach(coordinator, node, channel, hello);
	if (member_check_version(hello, "rank 0", node->name.s, &err))
		coordinator_lose(coordinator, node, LOSS_REFUSED, err.text);
}

static void admit(struct coordinator *coordinator, const struct launch *launch, int fd)
{
	struct channel channel = channel_on(fd, HELLO_PATIENCE_NS);
	const struct handshake handshake = { &channel, &launch->token, HELLO_PATIENCE_NS, -1,
					     "a caller" };
	struct error err;
	json_t *welcome, *hello = handshake_answer(&handshake, &welcome, &err);

	if (hello && !check_caller(coordinator, hello, &err)) {
		attach_rank(coordinator, hello, welcome, channel);
	} else {
		if (hello)
			channel_send(&channel, message_from_error(&err), &err);
		channel_close(&channel);
	}
	json_decref(welcome);
	json_decref(hello);
}

static void admit_all(struct coordinator *coordinator, const struct launch *launch,
		      struct listener *listener)
{
	size_t awaited = 1; /* no rank before this one is absent */

	coordinator->watched = (struct pollfd){ listener->events, POLLIN, 0 };
	while (awaited < coordinator->count && !coordinator->cause.status &&
	       clock_now_ns() < launch->deadline_ns) {
		coordinator_turn(coordinator, launch->deadline_ns);

		int fd = listener_next(listener);

		if (fd >= 0)
			admit(coordinator, launch, fd);
		while (awaited < coordinator->count &&
		       coordinator->nodes[awaited].presence != NODE_ABSENT)
			awaited++;
	}
	coordinator->watched.fd = -1;
}

int gather_ranks(struct coordinator *coordinator, struct launch *launch, uint64_t timeout_ns,
		 int signals, void (*on_turn)(void *context), void *context, struct error *err)
{
	struct heartbeat *heartbeat = &coordinator->heartbeat;
	int socket = launch->listener;
	struct listener listener;

	system_lift_limit(RLIMIT_NOFILE); /* each rank takes one, and 1,024 are usual */
	if (coordinator_open(coordinator, launch->size, timeout_ns, signals, err) ||
	    coordinator_start_own(coordinator, coordinator->nodes, err))
		return -1;
	coordinator->on_turn = on_turn;
	coordinator->context = context;
	coordinator->least_silence_ns = LEAST_SILENCE_NS;
	heartbeat->period_ns = MAX(heartbeat->period_ns,
				   MIN(launch->size * BEAT_NS_FOR_EACH_RANK, timeout_ns / 4));
	for (size_t rank = 1; rank < launch->size; rank++)
		name_node(&coordinator->nodes[rank], rank,
			  rank < launch->hosts.count ? launch->hosts.each[rank] : "");
	name_node(coordinator->nodes, 0, launch_host_name().s);
	coordinator->nodes->address = address_parse("127.0.0.1");
	launch->listener = -1;
	if (listener_open(&listener, socket, MAX(timeout_ns, LEAST_SILENCE_NS), err))
		return -1;
	admit_all(coordinator, launch, &listener);
	listener_close(&listener);
	return 0;
}

static bool has_host(const struct coordinator *coordinator, const char *host)
{
	for (size_t rank = 0; rank < coordinator->count; rank++)
		if (*coordinator->nodes[rank].host.s &&
		    host_is(coordinator->nodes[rank].host.s, host))
			return true;
	return false;
}

struct strings gather_find_missing(struct coordinator *coordinator, const struct strings *expected)
{
	struct strings missing = { 0 };
	size_t nameless = 0;

	list_for_each(host, *expected)
		if (!has_host(coordinator, *host))
			strings_add(&missing, "%s", *host);
	for (size_t rank = 0; rank < coordinator->count; rank++)
		nameless += !*coordinator->nodes[rank].host.s;

	/* Where as many ranks lack a host as hosts lack a rank, they are the same. */
	if (nameless != missing.count)
		return missing;
	for (size_t rank = 0, next = 0; rank < coordinator->count && next < missing.count; rank++)
		if (!*coordinator->nodes[rank].host.s)
			name_node(&coordinator->nodes[rank], rank, missing.each[next++]);
	strings_free(&missing);
	return missing;
}

void gather_dismiss(struct coordinator *coordinator)
{
	bool any_was_signalled = false;

	for (size_t rank = 0; rank < coordinator->count; rank++)
		any_was_signalled |= coordinator->nodes[rank].was_signalled;
	coordinator->on_turn = NULL;
	coordinator_dismiss(coordinator, STATUS_OK, NULL);

	/* A launcher signals every rank, and this one need not be the first. */
	if (any_was_signalled && !coordinator->cause.status)
		signals_wait(coordinator->signals, -1, 0, clock_now_ns() + SIGNAL_SPREAD_NS,
			     &coordinator->cause);
}
