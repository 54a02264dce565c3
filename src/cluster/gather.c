/* Start-up at rank 0: admitting the ranks, and naming those that do not come. */
#include "cluster/roster.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system.h"
#include "cluster/hostlist.h"
#include "session/handshake.h"
#include "session/net.h"

#define GREETING_PATIENCE_NS (2 * NS_PER_S)

enum { CALLERS_MAX = 256 };

/* Connections that have said nothing yet. The oldest makes room, so silence holds nobody up. */
struct door {
	struct pollfd callers[CALLERS_MAX];
	size_t next;
};

static int check_caller(const struct roster *roster, const json_t *hello, struct error *err)
{
	uint64_t rank = json_count_at(hello, "rank"), size = json_count_at(hello, "size");

	if (!size)
		return error_set(err, "this is a cluster's rendezvous, and not fabperf serve");
	if (size != roster->ranks || rank >= size)
		return error_set(err, "its job has %zu ranks, and this one's %zu", roster->ranks,
				 (size_t)size);
	if (roster->nodes[rank].presence != NODE_ABSENT)
		return error_set(err, "%s is rank %zu already; give each process its own rank",
				 roster->nodes[rank].host.s, (size_t)rank);
	return 0;
}

static void welcome_member(struct roster *roster, const struct launch *launch, const json_t *hello,
			   json_t *welcome, struct channel *channel)
{
	size_t rank = json_count_at(hello, "rank");
	struct node *node = &roster->nodes[rank];
	struct error ignored; /* the next read tells */

	json_put_count(welcome, "patience_ns", roster->timeout_ns);
	if (!launch->token.length)
		json_object_set_new(welcome, "token", token_to_json(&launch->job_token));
	channel_send(channel, welcome, &ignored);
	node->host = text_format("%s", json_text_at(hello, "node"));
	node->address = net_peer_address(channel->fd);
	node->port = (unsigned)json_count_at(hello, "port");
	roster_seat(roster, rank, *channel);
}

static void admit(struct roster *roster, const struct launch *launch, int fd)
{
	struct channel channel = channel_on(fd, GREETING_PATIENCE_NS);
	const struct handshake handshake = { &channel, &launch->token, GREETING_PATIENCE_NS, -1,
					     "a caller" };
	struct error err;
	json_t *welcome, *hello = handshake_answer(&handshake, &welcome, &err);

	epoll_ctl(roster->events, EPOLL_CTL_DEL, fd, NULL);
	if (hello && !check_caller(roster, hello, &err)) {
		welcome_member(roster, launch, hello, welcome, &channel);
	} else {
		if (hello)
			channel_send(&channel, message_from_error(&err), &err);
		json_decref(welcome);
		channel_close(&channel);
	}
	json_decref(hello);
}

static void answer_door(struct roster *roster, const struct launch *launch, struct door *door)
{
	poll(door->callers, CALLERS_MAX, 0);
	for (struct pollfd *caller = door->callers; caller < door->callers + CALLERS_MAX;
	     caller++) {
		if (caller->revents) {
			admit(roster, launch, caller->fd);
			caller->fd = -1;
		}
	}
	struct pollfd *oldest = &door->callers[door->next % CALLERS_MAX];
	int fd = net_accept(launch->listener);

	if (fd < 0)
		return;
	if (oldest->fd >= 0)
		close(oldest->fd);
	oldest->fd = fd;
	door->next++;
	roster_watch(roster, fd, ROSTER_DOOR);
}

static bool awaits_anyone(const struct roster *roster)
{
	for (size_t rank = roster->ranks; rank--;)
		if (roster->nodes[rank].presence == NODE_ABSENT)
			return true;
	return false;
}

void roster_gather(struct roster *roster, const struct launch *launch)
{
	struct door door = { 0 };

	for (size_t i = 0; i < CALLERS_MAX; i++)
		door.callers[i] = (struct pollfd){ -1, POLLIN, 0 };
	system_lift_limit(RLIMIT_NOFILE); /* each rank takes one, and 1,024 are usual */
	roster_watch(roster, launch->listener, ROSTER_DOOR);
	while (awaits_anyone(roster) && !roster->cause.status &&
	       clock_now_ns() < launch->deadline_ns)
		if (roster_turn(roster, launch->deadline_ns))
			answer_door(roster, launch, &door);
	epoll_ctl(roster->events, EPOLL_CTL_DEL, launch->listener, NULL);
	for (size_t i = 0; i < CALLERS_MAX; i++)
		if (door.callers[i].fd >= 0)
			close(door.callers[i].fd);
	for (size_t rank = 0; rank < roster->ranks; rank++)
		if (roster->nodes[rank].presence == NODE_ABSENT)
			TEXT_APPEND(
				roster->nodes[rank].fate,
				"never arrived: rank %zu did not reach rank 0 %s; check that it "
				"started, and the route",
				rank,
				roster->cause.status ? "before the interruption"
						     : "within --startup-timeout");
}

static bool has_host(const struct roster *roster, const char *host)
{
	for (size_t rank = 0; rank < roster->ranks; rank++)
		if (*roster->nodes[rank].host.s && host_is(roster->nodes[rank].host.s, host))
			return true;
	return false;
}

/* Where as many ranks lack a host as hosts lack a rank, they are the same. */
static void name_the_nameless(struct roster *roster)
{
	size_t nameless = 0, next = roster->ranks;

	for (size_t rank = 0; rank < roster->ranks; rank++)
		nameless += !*roster->nodes[rank].host.s;
	if (nameless != roster->count - roster->ranks)
		return;
	for (size_t rank = 0; rank < roster->ranks; rank++)
		if (!*roster->nodes[rank].host.s)
			roster->nodes[rank].host = roster->nodes[next++].host;
	roster->count = roster->ranks;
}

int roster_expect(struct roster *roster, const struct strings *hosts, struct error *err)
{
	struct node *nodes =
		reallocarray(roster->nodes, roster->ranks + hosts->count, sizeof(*nodes));

	if (!nodes)
		return error_no_memory(err);
	roster->nodes = nodes;
	list_for_each(host, *hosts)
		if (!has_host(roster, *host))
			nodes[roster->count++] = (struct node){
				text_safe(*host),
				.fate = "is in --expect-hosts, but no rank of this job runs there"
			};
	name_the_nameless(roster);
	return 0;
}
