#include "cluster/roster.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "cluster/member.h"
#include "session/signals.h"

#define TICK_NS (200 * NS_PER_MS)
#define LEAST_SILENCE_NS (2 * NS_PER_S) /* less says more about a scheduler than about a rank */
#define SIGNAL_SPREAD_NS (200 * NS_PER_MS)
#define OWN_MEMBER_EXIT_PATIENCE_NS NS_PER_S
#define ROSTER_SIGNALS (ROSTER_DOOR - 1)

enum { EVENTS_AT_ONCE = 256 };

void roster_watch(struct roster *roster, int fd, size_t rank)
{
	struct epoll_event event = { EPOLLIN, { .u64 = rank } };

	epoll_ctl(roster->events, EPOLL_CTL_ADD, fd, &event);
}

void roster_seat(struct roster *roster, size_t rank, struct channel channel)
{
	struct node *node = &roster->nodes[rank];

	node->presence = NODE_PRESENT;
	node->channel = channel;
	node->channel.patience_ns = 0; /* orders are small: a full buffer means that nobody reads */
	node->heard_at_ns = clock_now_ns();
	roster->present++;
	roster_watch(roster, channel.fd, rank);
}

int roster_open(struct roster *roster, struct launch *launch, uint64_t timeout_ns, int signals,
		struct error *err)
{
	roster->signals = signals;
	roster->timeout_ns = timeout_ns;
	roster->nodes = calloc(launch->size, sizeof(struct node));
	roster->events = roster->nodes ? epoll_create1(EPOLL_CLOEXEC) : -1;
	if (roster->events < 0)
		return error_no_memory(err);
	roster->ranks = roster->count = launch->size;
	for (size_t rank = 0; rank < roster->ranks; rank++) {
		const char *host = rank < launch->hosts.count ? launch->hosts.each[rank] : "";

		roster->nodes[rank] =
			(struct node){ text_safe(host), .channel = channel_on(-1, 0) };
	}
	int port = member_fork(&roster->own_member, &launch->job_token, timeout_ns, err);

	if (port < 0)
		return -1;
	roster->nodes->host = launch_host_name();
	roster->nodes->address = address_parse("127.0.0.1");
	roster->nodes->port = (unsigned)port;
	roster_seat(roster, 0, channel_on(roster->own_member.fd, 0));
	roster_watch(roster, signals, ROSTER_SIGNALS);
	return 0;
}

PRINTF(3) static void lose(struct roster *roster, struct node *node, const char *fate, ...)
{
	va_list args;

	va_start(args, fate);
	vsnprintf(node->fate, sizeof(node->fate), fate, args);
	va_end(args);
	epoll_ctl(roster->events, EPOLL_CTL_DEL, node->channel.fd, NULL);
	channel_close(&node->channel);
	node->presence = NODE_LOST;
	roster->present--;
	roster->asked -= node->is_asked;
	node->is_asked = false;
}

/* A failure to send shows in the next read, or as silence. */
static void tell(struct node *node, json_t *message)
{
	struct error ignored;

	if (node->presence == NODE_PRESENT)
		channel_send(&node->channel, message, &ignored);
	else
		json_decref(message);
}

static void hear(struct roster *roster, struct node *node)
{
	struct error what_it_did;
	json_t *message;
	int rc = channel_receive(&node->channel, &message, &what_it_did);

	node->heard_at_ns = clock_now_ns();
	if (rc < 0) {
		lose(roster, node, "died during the run: its rank %s; see that node's log",
		     what_it_did.text);
	} else if (message_is(message, "bye")) {
		lose(roster, node, "left during the run: its rank was %.40s",
		     json_text_at(message, "reason"));
		node->was_signalled = true;
	} else if (message_is(message, "done") && node->is_asked) {
		node->reply = json_incref(message);
		node->is_asked = false;
		roster->asked--;
	}
	json_decref(message);
}

/* Rank 0 may have been busy itself, so what waits unread counts as a sign of life. */
static void keep_time(struct roster *roster)
{
	uint64_t now = clock_now_ns(), silence_ns = MAX(roster->timeout_ns, LEAST_SILENCE_NS);

	if (now < roster->beat_at_ns)
		return;
	roster->beat_at_ns = now + link_beat_period_ns(roster->timeout_ns);
	for (struct node *node = roster->nodes; node < roster->nodes + roster->ranks; node++) {
		if (node->presence == NODE_PRESENT && now - node->heard_at_ns > silence_ns &&
		    !signals_wait(-1, node->channel.fd, POLLIN, 0, NULL))
			lose(roster, node,
			     "said nothing for %s: it is frozen, or the network to it is down",
			     time_text(silence_ns).s);
		tell(node, message_new("beat"));
	}
}

bool roster_turn(struct roster *roster, uint64_t until_ns)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	uint64_t wake_ns = MIN(MIN(until_ns, roster->beat_at_ns), clock_now_ns() + TICK_NS);
	int count = epoll_wait(roster->events, events, EVENTS_AT_ONCE, poll_timeout(wake_ns));
	bool has_knock = false;

	for (int i = 0; i < count; i++) {
		if (events[i].data.u64 == ROSTER_DOOR)
			has_knock = true;
		else if (events[i].data.u64 == ROSTER_SIGNALS)
			signals_check(roster->signals, &roster->cause);
		else
			hear(roster, &roster->nodes[events[i].data.u64]);
	}
	keep_time(roster);
	if (roster->tick)
		roster->tick(roster->context);
	return has_knock;
}

void roster_ask(struct roster *roster, size_t rank, json_t *order)
{
	struct node *node = &roster->nodes[rank];

	json_decref(node->reply);
	node->reply = NULL;
	node->is_asked = node->presence == NODE_PRESENT;
	roster->asked += node->is_asked;
	tell(node, order);
}

int roster_await(struct roster *roster)
{
	while (roster->asked && !roster->cause.status)
		roster_turn(roster, UINT64_MAX);
	return roster->cause.status ? -1 : 0;
}

void roster_dismiss(struct roster *roster)
{
	bool any_was_signalled = false;

	for (size_t rank = 0; rank < roster->ranks; rank++) {
		any_was_signalled |= roster->nodes[rank].was_signalled;
		tell(&roster->nodes[rank], message_new("dismiss"));
	}
	/* A launcher signals every rank, and this one need not be the first. */
	if (any_was_signalled && !roster->cause.status)
		signals_wait(roster->signals, -1, 0, clock_now_ns() + SIGNAL_SPREAD_NS,
			     &roster->cause);
}

void roster_close(struct roster *roster)
{
	for (size_t rank = 0; rank < roster->ranks; rank++) {
		channel_close(&roster->nodes[rank].channel);
		json_decref(roster->nodes[rank].reply);
	}
	if (roster->own_member.pid)
		child_end(roster->own_member.pid,
			  roster->cause.status ? 0 : OWN_MEMBER_EXIT_PATIENCE_NS);
	if (roster->ranks)
		close(roster->events);
	free(roster->nodes);
}

struct text roster_name(const struct roster *roster, size_t index)
{
	return *roster->nodes[index].host.s ? roster->nodes[index].host
					    : text_format("rank %zu", index);
}
