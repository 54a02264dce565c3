#include "run/coordinator.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/system.h"
#include "control/net.h"
#include "control/signals.h"
#include "run/events.h"

#define LEAST_PAUSE_NS (900 * NS_PER_MS)
#define TURN_NS (200 * NS_PER_MS)
#define BYE_PATIENCE_NS (100 * NS_PER_MS)

enum { EVENTS_AT_ONCE = 256, MANY_NODES = 128, REPLY_TYPES_MAX = 32 };

int coordinator_open(struct coordinator *coordinator, size_t count, uint64_t timeout_ns,
		     int signals, struct error *err)
{
	*coordinator = (struct coordinator){
		.nodes = allocate(count, sizeof(struct node)),
		.count = count,
		.signals = signals,
		.events = epoll_create1(EPOLL_CLOEXEC),
		.timeout_ns = timeout_ns,
		.heartbeat = { .period_ns = heartbeat_period_ns(timeout_ns) },
		.started_ns = clock_now_ns(),
		.awake_at_ns = clock_now_ns(),
		.watched = { .fd = -1 },
	};

	/* Merging the freed pieces of many messages in bulk is slow, as they have left the cache.
	 */
	if (count >= MANY_NODES)
		mallopt(M_MXFAST, 0);
	for (size_t i = 0; i < count; i++) {
		coordinator->nodes[i].channel = channel_on(-1, 0);
		coordinator->nodes[i].replies = json_object();
	}
	if (coordinator->events < 0)
		return error_set(err, "cannot wait for agents: %s", error_cause(errno).s);
	return 0;
}

static void close_node(struct node *node)
{
	channel_close(&node->channel);
	json_decref(node->replies);
	paths_keep_only(&node->kept, 0);
	events_free(&node->events);
}

void coordinator_close(struct coordinator *coordinator)
{
	if (!coordinator->nodes)
		return;
	for (size_t i = 0; i < coordinator->count; i++)
		close_node(&coordinator->nodes[i]);
	if (coordinator->own)
		agent_close(coordinator->own->agent);
	ssh_close(coordinator->ssh);
	close(coordinator->events);
	free(coordinator->nodes);
	free(coordinator->news.each);
	encoding_clear(&coordinator->encoding);
	*coordinator = (struct coordinator){ 0 };
}

static void make_present(struct coordinator *coordinator, struct node *node)
{
	node->presence = NODE_PRESENT;
	node->heard_at_ns = clock_now_ns();
	coordinator->present++;
}

int coordinator_start_own(struct coordinator *coordinator, struct node *node, struct error *err)
{
	if (node->agent)
		return 0;
	node->agent = agent_open(err);
	if (!node->agent)
		return -1;
	node->host = system_host_name();
	node->boot = system_boot_id();
	node->network = system_network_id();
	coordinator->own = node;
	make_present(coordinator, node);
	return 0;
}

static void watch(const struct coordinator *coordinator, const struct node *node, int operation)
{
	struct epoll_event event = { node->has_backlog ? EPOLLIN | EPOLLOUT : EPOLLIN,
				     { .u64 = (uint64_t)(node - coordinator->nodes) } };

	epoll_ctl(coordinator->events, operation, node->channel.fd, &event);
}

void coordinator_attach(struct coordinator *coordinator, struct node *node, struct channel channel,
			const json_t *hello)
{
	node->channel = channel;
	node->channel.shared = &coordinator->encoding;
	if (!*node->host.s)
		node->host = text_format("%s", json_text_at(hello, "host"));
	node->boot = text_format("%s", json_text_at(hello, "boot"));
	node->network = text_format("%s", json_text_at(hello, "network"));
	node->address = net_peer_address(channel.fd);
	node->facing = net_local_address(channel.fd);
	node->caller = address_parse(json_text_at(hello, "caller"));
	make_present(coordinator, node);
	watch(coordinator, node, EPOLL_CTL_ADD);
}

void coordinator_drop_repeats(struct coordinator *coordinator)
{
	struct node *nodes = coordinator->nodes;
	size_t count = coordinator->count;

	coordinator->count = coordinator->news.count = 0;
	for (size_t i = 0; i < count; i++) {
		nodes[i].has_news = false;
		if (nodes[i].machine == i) {
			nodes[coordinator->count] = nodes[i];
			watch(coordinator, &nodes[coordinator->count++], EPOLL_CTL_MOD);
		} else {
			watch(coordinator, &nodes[i], EPOLL_CTL_DEL);
			close_node(&nodes[i]);
			coordinator->present--;
		}
	}
}

static void add_news(struct coordinator *coordinator, struct node *node)
{
	if (!node->has_news)
		*LIST_ADD(coordinator->news) = (size_t)(node - coordinator->nodes);
	node->has_news = true;
}

void node_describe_loss(const struct node *node, struct error *err)
{
	if (node->loss == LOSS_CLOSED)
		error_describe(err, STATUS_ERROR,
			       "%s %s; check whether it was killed or failed, and what it printed",
			       node->name.s, node->loss_detail);
	else if (node->loss == LOSS_SILENT)
		error_describe(err, STATUS_ERROR,
			       "%s has not answered for %s: it is frozen, or the network to it is "
			       "down; check that it runs, and the link (or raise --timeout)",
			       node->name.s, node->loss_detail);
	else
		error_describe(err, STATUS_ERROR, "%s ended the test: %s", node->name.s,
			       node->loss_detail);
}

static void note_awake(struct coordinator *coordinator)
{
	uint64_t now = clock_now_ns(), limit_ns = coordinator_silence_limit_ns(coordinator);

	if (now - coordinator->awake_at_ns > LEAST_PAUSE_NS)
		coordinator->paused_at_ns = coordinator->awake_at_ns;
	if (now - coordinator->awake_at_ns > limit_ns / 2)
		coordinator->listening_since_ns = now;
	if (now - coordinator->awake_at_ns > 2 * limit_ns) {
		coordinator->frozen_ns = now - coordinator->awake_at_ns;
		coordinator->resumed_at_ns = now;
	}
	coordinator->awake_at_ns = now;
}

/* Agents leave a coordinator that has been silent, which is no fault of theirs. */
static bool has_just_resumed(struct coordinator *coordinator)
{
	note_awake(coordinator);
	return coordinator->frozen_ns && clock_now_ns() - coordinator->resumed_at_ns <
						 coordinator_silence_limit_ns(coordinator);
}

void coordinator_lose(struct coordinator *coordinator, struct node *node, enum loss loss,
		      const char *detail)
{
	if (node->channel.fd >= 0 && !(loss == LOSS_SILENT && coordinator->keeps_silent)) {
		watch(coordinator, node, EPOLL_CTL_DEL);
		channel_close(&node->channel);
	}
	node->returned_at_ns = 0;
	if (node->presence == NODE_PRESENT) {
		node->lost_at_ns = node->heard_at_ns;
		coordinator->present--;
		node->is_excused = has_just_resumed(coordinator);
	}
	node->presence = NODE_LOST;
	node->loss = loss;
	TEXT_COPY(node->loss_detail, detail);
	add_news(coordinator, node);
	if (coordinator->cause.status)
		return;
	if (coordinator->needs_every_node)
		node_describe_loss(node, &coordinator->cause);
	else if (node->is_excused)
		error_describe(&coordinator->cause, STATUS_ERROR,
			       "%s was frozen for %s, so other ranks gave up on it; check what "
			       "stopped it, and run again",
			       coordinator->ssh ? "the head node" : "rank 0",
			       rough_time_text(coordinator->frozen_ns).s);
}

void coordinator_readmit(struct coordinator *coordinator)
{
	for (size_t i = 0; i < coordinator->count; i++) {
		if (coordinator->nodes[i].returned_at_ns)
			make_present(coordinator, &coordinator->nodes[i]);
		coordinator->nodes[i].returned_at_ns = 0;
	}
}

static void take_beat(struct node *node, const json_t *beat)
{
	if (json_count_at(beat, "progress") > node->progress)
		node->progressed_at_ns = node->heard_at_ns;
	if (json_count_at(beat, "progress") != node->progress)
		node->moved_at_ns = node->heard_at_ns;
	node->progress = json_count_at(beat, "progress");
	node->messages = json_count_at(beat, "messages");
	node->is_frozen = json_flag_at(beat, "frozen");
}

/* Takes over the message, which may be NULL. */
static void take(struct coordinator *coordinator, struct node *node, json_t *message)
{
	if (!message)
		return;
	node->heard_at_ns = clock_now_ns();
	node_take_events(coordinator, node, message);
	if (message_is(message, "open") || message_is(message, "error"))
		paths_keep_only(&node->kept, json_count_at(message, "kept"));
	if (message_is(message, "beat")) {
		take_beat(node, message);
	} else if (message_is(message, "bye")) {
		node->was_signalled = json_count_at(message, "status") >= STATUS_SIGNAL;
		coordinator_lose(coordinator, node, LOSS_LEFT, json_text_at(message, "reason"));
	} else if (node->presence == NODE_LOST) {
		if (message_is(message, "reset")) /* so it has dropped the test that it was in */
			node->returned_at_ns = node->heard_at_ns;
	} else if (json_object_size(node->replies) >= REPLY_TYPES_MAX) {
		coordinator_lose(coordinator, node, LOSS_CLOSED,
				 "sends messages that nothing asked for");
	} else {
		if (!message_is(message, "sample")) /* which the supervisor gives, come what may */
			node->moved_at_ns = node->heard_at_ns;
		json_object_set(node->replies, json_text_at(message, "type"), message);
		add_news(coordinator, node);
	}
	json_decref(message);
}

/* What a peer does not take at once waits in the channel, so no request is ever dropped. */
static void flush(const struct coordinator *coordinator, struct node *node)
{
	bool had_backlog = node->has_backlog;

	node->has_backlog = !channel_flush(&node->channel);
	if (node->has_backlog != had_backlog)
		watch(coordinator, node, EPOLL_CTL_MOD);
}

/* One that may return is asked only what keeps it waiting, or ready to start afresh. */
static bool takes(const struct node *node, const json_t *request)
{
	return node->presence == NODE_PRESENT ||
	       (node->channel.fd >= 0 &&
		(message_is(request, "beat") || message_is(request, "reset") ||
		 message_is(request, "bye")));
}

void coordinator_ask(struct coordinator *coordinator, struct node *node, json_t *request)
{
	const char *type = json_text_at(request, "type");
	struct error what_it_did;

	json_object_del(node->replies, type);
	if (!strcmp(type, "reset") || !strcmp(type, "rails"))
		paths_keep_only(&node->kept, 0);
	if (!strcmp(type, "go")) {
		json_object_del(node->replies, "started");
		json_object_del(node->replies, "finished");
		node->messages = 0;
	}
	if (!takes(node, request))
		json_decref(request);
	else if (node->agent)
		take(coordinator, node, agent_ask(node->agent, request));
	else if (channel_queue(&node->channel, request, &what_it_did))
		coordinator_lose(coordinator, node, LOSS_CLOSED, what_it_did.text);
	else
		flush(coordinator, node);
}

static void hear(struct coordinator *coordinator, struct node *node, uint32_t events)
{
	struct error what_it_did;
	json_t *message;

	if (events & EPOLLOUT)
		flush(coordinator, node);
	if (channel_receive(&node->channel, &message, &what_it_did) < 0)
		coordinator_lose(coordinator, node, LOSS_CLOSED, what_it_did.text);
	take(coordinator, node, message);
}

/* Each node that has sent anything is heard, so that none is taken for silent because we were. */
static void hear_all(struct coordinator *coordinator)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = EVENTS_AT_ONCE;

	for (size_t heard = 0; count == EVENTS_AT_ONCE && heard < coordinator->count;
	     heard += EVENTS_AT_ONCE) {
		count = epoll_wait(coordinator->events, events, EVENTS_AT_ONCE, 0);
		for (int i = 0; i < count; i++)
			hear(coordinator, &coordinator->nodes[events[i].data.u64],
			     events[i].events);
	}
}

static void beat(struct coordinator *coordinator)
{
	json_t *beat = message_new("beat");

	for (struct node *node = coordinator->nodes; node < coordinator->nodes + coordinator->count;
	     node++) {
		if (node->agent)
			take(coordinator, node, agent_beat(node->agent));
		else if (!node->has_backlog)
			coordinator_ask(coordinator, node, json_incref(beat));
	}
	json_decref(beat);
}

/* Only a node's own messages put off its loss. */
static void lose_silent(struct coordinator *coordinator, uint64_t heard_all_at_ns)
{
	uint64_t limit_ns = coordinator_silence_limit_ns(coordinator);

	coordinator->silence_due_ns = heard_all_at_ns + limit_ns;
	for (struct node *node = coordinator->nodes; node < coordinator->nodes + coordinator->count;
	     node++) {
		uint64_t due_ns = node_silent_since_ns(coordinator, node) + limit_ns;

		if (node->presence != NODE_PRESENT || node->agent)
			continue;
		if (due_ns > heard_all_at_ns) {
			coordinator->silence_due_ns = MIN(coordinator->silence_due_ns, due_ns);
			continue;
		}
		coordinator_lose(coordinator, node, LOSS_SILENT, time_text(limit_ns).s);
		coordinator_ask(coordinator, node, message_new("reset")); /* in case it returns */
	}
}

void coordinator_turn(struct coordinator *coordinator, uint64_t until_ns)
{
	struct node *own = coordinator->own;
	struct pollfd waits[] = {
		{ coordinator->signals, POLLIN, 0 },
		{ own ? own->agent->channel.fd : -1, POLLIN, 0 },
		{ coordinator->events, POLLIN, 0 },
		coordinator->watched,
		{ coordinator->ssh ? coordinator->ssh->events : -1, POLLIN, 0 },
	};

	until_ns = MIN(MIN(until_ns, coordinator->heartbeat.due_ns), clock_now_ns() + TURN_NS);
	if (coordinator->loses_silent)
		until_ns = MIN(until_ns, coordinator->silence_due_ns);
	poll(waits, COUNT_OF(waits), poll_timeout(until_ns));
	note_awake(coordinator);

	uint64_t woke_at_ns = coordinator->awake_at_ns;

	if (waits[0].revents)
		signals_check(coordinator->signals, &coordinator->cause);
	if (own && waits[1].revents)
		take(coordinator, own, agent_hear(own->agent));
	if (waits[2].revents)
		hear_all(coordinator);
	if (waits[3].revents && coordinator->on_watched)
		coordinator->on_watched(coordinator->context);
	if (waits[4].revents)
		ssh_read(coordinator->ssh);
	if (coordinator->loses_silent && woke_at_ns >= coordinator->silence_due_ns)
		lose_silent(coordinator, woke_at_ns);
	if (heartbeat_take(&coordinator->heartbeat))
		beat(coordinator);
	if (coordinator->on_turn)
		coordinator->on_turn(coordinator->context);
}

void coordinator_pause(struct coordinator *coordinator, uint64_t pause_ns)
{
	uint64_t until_ns = clock_now_ns() + pause_ns;

	while (clock_now_ns() < until_ns && !coordinator->cause.status)
		coordinator_turn(coordinator, until_ns);
}

static bool has_backlog(const struct coordinator *coordinator)
{
	for (size_t i = 0; i < coordinator->count; i++)
		if (coordinator->nodes[i].presence == NODE_PRESENT &&
		    coordinator->nodes[i].has_backlog)
			return true;
	return false;
}

void coordinator_dismiss(struct coordinator *coordinator, int status, const char *reason)
{
	uint64_t until_ns = clock_now_ns() +
			    (coordinator->cause.status ? BYE_PATIENCE_NS : coordinator->timeout_ns);
	bool had_cause = coordinator->cause.status;
	json_t *bye = message_new("bye");

	json_put_count(bye, "status", (uint64_t)status);
	json_put_text(bye, "reason", reason);
	for (size_t i = 0; i < coordinator->count; i++)
		if (!coordinator->nodes[i].agent)
			coordinator_ask(coordinator, &coordinator->nodes[i], json_incref(bye));
	json_decref(bye);
	while (has_backlog(coordinator) && clock_now_ns() < until_ns &&
	       had_cause == !!coordinator->cause.status)
		coordinator_turn(coordinator, until_ns);
}
