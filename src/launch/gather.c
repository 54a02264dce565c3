#include "launch/gather.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "base/system.h"
#include "control/handshake.h"
#include "control/listener.h"
#include "control/signals.h"
#include "launch/member.h"
#include "result/metric.h"
#include "spec/hostlist.h"

#define HELLO_PATIENCE_NS (2 * NS_PER_S)
#define LONG_PATIENCE_NS (300 * NS_PER_S) /* of which a rank waits three, about as long as TCP */
#define SIGNAL_SPREAD_NS (200 * NS_PER_MS)
#define SMALL_LOCKED_MEMORY_BYTES (64 * MIB)
#define BEAT_NS_FOR_EACH_RANK (500 * NS_PER_US) /* which bounds the coordinator's share of them */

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

/* A rank of another protocol is welcomed before it is dropped, or it would try again. */
static void attach_rank(struct coordinator *coordinator, const json_t *hello, json_t *welcome,
			struct channel channel)
{
	size_t rank = json_count_at(hello, "rank");
	struct node *node = &coordinator->nodes[rank];
	struct error err;

	node->own_name = text_format("%s", json_text_at(hello, "node"));
	if (!coordinator->ssh) /* else it keeps the name by which the user listed it */
		node_name_rank(node, rank, json_text_at(hello, "node"));
	json_put_count(
		welcome, "patience_ns",
		MAX(coordinator->timeout_ns, coordinator->keeps_silent ? LONG_PATIENCE_NS : 0));
	json_put_count(welcome, "beat_ns", coordinator->heartbeat.period_ns);
	if (json_count_at(hello, "protocol") == FIRST_PROTOCOL)
		json_put_count(welcome, "protocol", FIRST_PROTOCOL);
	channel_send(&channel, json_incref(welcome), &err); /* the next read tells of a failure */
	coordinator_attach(coordinator, node, channel, hello);
	if (handshake_check_protocol(hello, node->name.s, &err))
		coordinator_lose(coordinator, node, LOSS_REFUSED, err.text);
}

/* Takes over the channel. */
static int admit(struct coordinator *coordinator, const struct launch *launch,
		 struct channel channel, const char *peer, struct error *err)
{
	const struct handshake handshake = { &channel, &launch->token, channel.patience_ns,
					     coordinator->signals, peer };
	json_t *welcome, *hello = handshake_answer_any(&handshake, &welcome, err);
	int rc = hello ? check_caller(coordinator, hello, err) : -1;
	struct error ignored;

	if (!rc) {
		attach_rank(coordinator, hello, welcome, channel);
	} else {
		if (hello)
			channel_send(&channel, message_from_error(err), &ignored);
		channel_close(&channel);
	}
	if (rc && err->status >= STATUS_SIGNAL)
		coordinator->cause = *err;
	json_decref(welcome);
	json_decref(hello);
	return rc;
}

static void admit_caller(struct coordinator *coordinator, const struct launch *launch,
			 struct listener *listener)
{
	int fd = listener_next(listener);
	struct error ignored; /* it has been told */

	if (fd >= 0)
		admit(coordinator, launch, channel_on(fd, HELLO_PATIENCE_NS), "a caller", &ignored);
}

/* Gives whether another may be ready. */
static bool admit_started(struct coordinator *coordinator, const struct launch *launch)
{
	struct ssh_host *host = ssh_next(coordinator->ssh);
	struct error err;

	if (!host)
		return false;

	json_int_t rank = host - coordinator->ssh->hosts;
	struct node *node = &coordinator->nodes[rank];

	if (*host->failure) {
		coordinator_lose(coordinator, node, LOSS_UNSTARTED, host->failure);
		return true;
	}
	json_t *card = json_pack("{sI sI}", "rank", rank, "size", (json_int_t)launch->size);
	struct channel channel = ssh_connect(host, card, &launch->token,
					     MAX(coordinator->timeout_ns, HELLO_PATIENCE_NS));

	if (admit(coordinator, launch, channel, "its agent", &err) && !coordinator->cause.status)
		coordinator_lose(coordinator, node, LOSS_UNSTARTED, err.text);
	node_take_addresses(node, host);
	return true;
}

/* The ranks call the listener or, without one, are started through ssh. */
static void admit_all(struct coordinator *coordinator, const struct launch *launch,
		      struct listener *listener)
{
	size_t awaited = 0; /* no rank before this one is absent */
	bool has_more = false;

	coordinator->watched = (struct pollfd){ listener ? listener->events : -1, POLLIN, 0 };
	while (awaited < coordinator->count && !coordinator->cause.status &&
	       clock_now_ns() < launch->deadline_ns) {
		coordinator_turn(coordinator, has_more ? 0 : launch->deadline_ns);
		if (listener)
			admit_caller(coordinator, launch, listener);
		else
			has_more = admit_started(coordinator, launch);
		while (awaited < coordinator->count &&
		       coordinator->nodes[awaited].presence != NODE_ABSENT)
			awaited++;
	}
	coordinator->watched.fd = -1;
}

static int gather_callers(struct coordinator *coordinator, struct launch *launch, struct error *err)
{
	int socket = launch->listener;
	struct listener listener;

	if (coordinator_start_own(coordinator, coordinator->nodes, err))
		return -1;
	node_name_rank(coordinator->nodes, 0, launch_host_name().s);
	coordinator->nodes->address = address_parse("127.0.0.1");
	launch->listener = -1;
	if (listener_open(&listener, socket, MAX(coordinator->timeout_ns, LEAST_SILENCE_NS), err))
		return -1;
	admit_all(coordinator, launch, &listener);
	listener_close(&listener);
	return 0;
}

/*
 * A login through sshd often misses the limits that the site has set. Where most hosts have the
 * same small one, it may be all that their provider needs; if not, the provider's failure names it.
 */
static void refuse_small_limits(struct coordinator *coordinator)
{
	double *limits = allocate(coordinator->count, sizeof(*limits));
	const struct ssh_host *hosts = coordinator->ssh->hosts;
	struct error why;

	for (size_t rank = 0; rank < coordinator->count; rank++)
		limits[rank] = coordinator->nodes[rank].presence == NODE_PRESENT
				       ? (double)hosts[rank].locked_memory_bytes
				       : ABSENT;

	double enough = fmin(median_of(limits, coordinator->count), SMALL_LOCKED_MEMORY_BYTES);

	for (size_t rank = 0; rank < coordinator->count; rank++) {
		if (coordinator->nodes[rank].presence != NODE_PRESENT ||
		    (double)hosts[rank].locked_memory_bytes >= enough)
			continue;
		error_describe(&why, STATUS_ERROR,
			       "its locked-memory limit under sshd is %s, less than the others'; "
			       "raise it (memlock in limits.conf with UsePAM, or LimitMEMLOCK for "
			       "sshd under systemd)",
			       size_text(hosts[rank].locked_memory_bytes).s);
		coordinator_lose(coordinator, &coordinator->nodes[rank], LOSS_REFUSED, why.text);
	}
	free(limits);
}

static int gather_through_ssh(struct coordinator *coordinator, const struct launch *launch)
{
	coordinator->ssh =
		ssh_open(launch->ssh, &launch->hosts, launch->timeout_ns, "--startup-timeout");
	coordinator->ssh->tries_again = true;
	admit_all(coordinator, launch, NULL);
	refuse_small_limits(coordinator);

	/* Only an interruption leaves a host unsettled, which is no fault of its own. */
	for (size_t rank = 0; rank < coordinator->count; rank++)
		coordinator->nodes[rank].is_excused |=
			coordinator->nodes[rank].presence == NODE_ABSENT;
	return 0;
}

int gather_ranks(struct coordinator *coordinator, struct launch *launch, uint64_t timeout_ns,
		 int signals, void (*on_turn)(void *context), void *context, struct error *err)
{
	struct heartbeat *heartbeat = &coordinator->heartbeat;

	system_lift_limit(RLIMIT_NOFILE); /* each rank takes one or two, and 1,024 are usual */
	if (coordinator_open(coordinator, launch->size, timeout_ns, signals, err))
		return -1;
	coordinator->on_turn = on_turn;
	coordinator->context = context;
	coordinator->loses_silent = true;
	coordinator->keeps_silent = launch->keeps_silent;
	coordinator->least_silence_ns = LEAST_SILENCE_NS;
	heartbeat->period_ns = MAX(heartbeat->period_ns,
				   MIN(launch->size * BEAT_NS_FOR_EACH_RANK, timeout_ns / 4));
	for (size_t rank = 0; rank < launch->size; rank++)
		node_name_rank(&coordinator->nodes[rank], rank,
			       rank < launch->hosts.count ? host_of_login(launch->hosts.each[rank])
							  : "");
	return launch->ssh ? gather_through_ssh(coordinator, launch)
			   : gather_callers(coordinator, launch, err);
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
