/* A member's life: joining, showing that it lives, and waiting for orders and callers. */
#include "cluster/member.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "session/handshake.h"
#include "session/net.h"
#include "session/relay.h"
#include "session/signals.h"

#define KNOCK_NS (2 * NS_PER_S)
#define KNOCK_PAUSE_NS (100 * NS_PER_MS)
#define REPORT_PATIENCE_NS (60 * NS_PER_S)

enum {
	GREETINGS_MAX = 3,
	RANK_ZERO_TIMEOUTS = 3, /* of silence. All is lost without it, so it gets more than one */
};

static void say(struct member *member, json_t *message)
{
	struct error ignored; /* the next read tells */

	pthread_mutex_lock(&member->lock);
	channel_send(&member->link, message, &ignored);
	pthread_mutex_unlock(&member->lock);
}

/* This goes on through a test. It allocates nothing, so a worker can be forked at any time. */
static void *beat(void *argument)
{
	static const char frame[] = "\0\0\0\x0f{\"type\":\"beat\"}";
	struct member *member = argument;

	while (!signals_wait(-1, member->stop_beating, POLLIN,
			     clock_now_ns() + link_beat_period_ns(member->timeout_ns), NULL)) {
		pthread_mutex_lock(&member->lock);
		net_write(member->link.fd, frame, sizeof(frame) - 1,
			  clock_now_ns() + member->timeout_ns);
		pthread_mutex_unlock(&member->lock);
	}
	return NULL;
}

/* Whatever goes wrong here, the caller reports it. */
static void serve_caller(struct member *member)
{
	const struct service service = { .policy = { .allowed = ALLOW_CUDA },
					 .token = &member->token,
					 .timeout_ns = member->timeout_ns,
					 .keeps_paths = true };
	int fd = net_accept(member->listener);
	struct relay relay = { &service, channel_on(fd, member->timeout_ns), member->signals,
			       net_local_address(fd), .agent = member->agent };
	struct error err;

	if (fd >= 0 && (relay_answer(&relay, &err) || relay_serve(&relay, &err)) &&
	    err.status >= STATUS_SIGNAL)
		member->cause = err;
	channel_close(&relay.channel);
}

/* Any other order is answered at once, which shows that the member is idle. */
static void obey(struct member *member, const json_t *order)
{
	json_t *reply = message_new("done");

	if (message_is(order, "offer"))
		member_offer(member, order, reply);
	else if (message_is(order, "measure"))
		member_measure(member, order, reply);
	if (member->cause.status)
		json_decref(reply);
	else
		say(member, reply);
}

/* Gives 1 after an order, 0 if none has come, and -1 at the end, with a status unless dismissed. */
static int take_order(struct member *member, struct error *err)
{
	json_t *order;
	int rc = channel_receive(&member->link, &order, err);

	if (rc < 0)
		return error_set(err, "rank 0 %s: it was killed, or gave up on this rank",
				 err->text);
	if (message_is(order, "dismiss")) {
		*err = (struct error){ STATUS_OK, "" };
		rc = -1;
	} else if (rc && !message_is(order, "beat")) {
		obey(member, order);
	}
	json_decref(order);
	return rc;
}

static void follow(struct member *member, struct error *err)
{
	uint64_t patience_ns = RANK_ZERO_TIMEOUTS * MAX(member->timeout_ns, KNOCK_NS);
	uint64_t until_ns = clock_now_ns() + patience_ns;
	int rc = 0;

	while (rc >= 0 && !member->cause.status) {
		struct pollfd waits[] = { { member->signals, POLLIN, 0 },
					  { member->link.fd, POLLIN, 0 },
					  { member->listener, POLLIN, 0 } };

		poll(waits, COUNT_OF(waits), poll_timeout(until_ns));
		if (waits[0].revents)
			signals_check(member->signals, &member->cause);
		else if (waits[1].revents && (rc = take_order(member, err)) > 0)
			until_ns = clock_now_ns() + patience_ns;
		else if (rc >= 0 && clock_now_ns() >= until_ns)
			rc = error_set(err,
				       "rank 0 has said nothing for %s: it is frozen, or the "
				       "network to it is down",
				       time_text(patience_ns).s);
		else if (rc >= 0 && waits[2].revents)
			serve_caller(member);
	}
	if (!member->cause.status)
		return;
	*err = member->cause;
	say(member, json_pack("{ss ss}", "type", "bye", "reason", err->text));
}

static int work(struct member *member, struct error *err)
{
	pthread_t heart;

	member->stop_beating = eventfd(0, EFD_CLOEXEC);
	member->agent = agent_open(err);
	if (member->agent &&
	    (member->stop_beating < 0 || pthread_create(&heart, NULL, beat, member))) {
		error_describe(err, STATUS_ERROR, "cannot start a thread; check ulimit -u and -n");
	} else if (member->agent) {
		follow(member, err);
		eventfd_write(member->stop_beating, 1);
		pthread_join(heart, NULL);
	}
	agent_close(member->agent);
	close(member->stop_beating);

	/* A launcher may end the job soon after its first rank has left, so rank 0 leaves first. */
	if (!err->status || err->status >= STATUS_SIGNAL)
		signals_wait(-1, member->link.fd, POLLRDHUP,
			     clock_now_ns() + (err->status ? NS_PER_S : REPORT_PATIENCE_NS), NULL);
	return err->status ? -1 : 0;
}

static int greet(struct member *member, const struct launch *launch, struct error *err)
{
	const struct handshake handshake = { &member->link, &member->token,
					     MAX(launch->deadline_ns, clock_now_ns() + KNOCK_NS) -
						     clock_now_ns(),
					     member->signals, "rank 0" };
	json_t *self = json_pack("{sI sI ss si}", "rank", (json_int_t)launch->rank, "size",
				 (json_int_t)launch->size, "node", launch_host_name().s, "port",
				 net_local_port(member->listener));
	json_t *welcome = handshake_greet(&handshake, self, err);

	json_decref(self);
	if (!welcome)
		return -1;
	token_adopt(&member->token, json_at(welcome, "token"));
	member->timeout_ns = member->link.patience_ns =
		CLAMP(json_count_at(welcome, "patience_ns"), NS_PER_MS, 3600 * NS_PER_S);
	member->near = net_local_address(member->link.fd);
	member->rank_zero = net_peer_address(member->link.fd);
	json_decref(welcome);
	return 0;
}

/* Rank 0 may not be up yet, nor its name known, so every way in is tried until the deadline. */
static int reach_rank_zero(struct member *member, const struct launch *launch, struct error *err)
{
	size_t ways = launch->ways_in.count, greetings = 0;
	struct dialling dialling = { .port = launch->port,
				     .timeout_ns = KNOCK_NS,
				     .signals = member->signals,
				     .server_command = "rank 0" };
	struct error first = { STATUS_ERROR, "the launcher gave no address" };

	for (size_t tries = 0; ways && greetings < GREETINGS_MAX * ways; tries++) {
		dialling.host = launch->ways_in.each[tries % ways];
		member->link = channel_on(net_connect(&dialling, err), KNOCK_NS);
		greetings += member->link.fd >= 0;
		if (member->link.fd >= 0 && !greet(member, launch, err))
			return 0;
		if (tries % ways == 0 || member->link.fd >= 0)
			first = *err;
		channel_close(&member->link);
		if (err->status >= STATUS_SIGNAL ||
		    signals_wait(member->signals, -1, 0, clock_now_ns() + KNOCK_PAUSE_NS, err))
			return -1;
		if (clock_now_ns() >= launch->deadline_ns)
			break;
	}
	return error_set(err, "rank %zu cannot join the job: %s", launch->rank, first.text);
}

int member_join(struct launch *launch, int signals, struct error *err)
{
	struct member member = { channel_on(-1, 0), launch->token, signals,
				 net_listen(NULL, AF_UNSPEC, 0, err),
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	int rc = member.listener < 0 ? -1 : reach_rank_zero(&member, launch, err);

	launch_close(launch);
	rc = rc ? rc : work(&member, err);
	channel_close(&member.link);
	close(member.listener);
	return rc;
}

int member_fork(struct child *child, const struct token *token, uint64_t timeout_ns,
		struct error *err)
{
	int listener = net_listen(NULL, AF_UNSPEC, 0, err);
	int port = listener < 0 || child_start(child, SIGTERM, listener, err)
			   ? -1
			   : net_local_port(listener);

	if (port < 0 || child->pid) {
		close(listener);
		return port;
	}
	const struct address here = address_parse("127.0.0.1");
	struct member member = { channel_on(child->fd, timeout_ns),
				 *token,
				 signals_open(),
				 listener,
				 timeout_ns,
				 here,
				 here,
				 .lock = PTHREAD_MUTEX_INITIALIZER };

	_exit(work(&member, err) ? STATUS_ERROR : STATUS_OK);
}
