/*
 * What the coordinator calls to reach the outside: the clock, ssh and the ranks' channels. The
 * linker's --wrap puts these in their place, and files.am lists them.
 */
#include "simulation.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "control/handshake.h"
#include "run/checkpoint.h"

#define FIRST_DAY_S 1800000000 /* in January 2027 */
#define UPTIME_S 1000
#define DAY_S 86400

/* No real descriptor is this high. Each rank's channel has one of those that follow. */
enum { EVENTS_FD = 1 << 24, FIRST_RANK_FD };

static struct rank *rank_on(const struct channel *channel)
{
	return &simulation->agents.ranks.each[channel->fd - FIRST_RANK_FD];
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these are the linker's names */
typeof(clock_gettime) __wrap_clock_gettime;
typeof(time) __wrap_time;
typeof(poll) __wrap_poll;
typeof(epoll_create1) __wrap_epoll_create1;
typeof(epoll_wait) __wrap_epoll_wait;
typeof(fsync) __wrap_fsync;
typeof(checkpoint_fork) __wrap_checkpoint_fork;
typeof(ssh_open) __wrap_ssh_open;
typeof(ssh_close) __wrap_ssh_close;
typeof(ssh_next) __wrap_ssh_next;
typeof(ssh_connect) __wrap_ssh_connect;
typeof(handshake_answer_any) __wrap_handshake_answer_any;
typeof(channel_close) __wrap_channel_close;
typeof(channel_send) __wrap_channel_send;
typeof(channel_queue) __wrap_channel_queue;
typeof(channel_flush) __wrap_channel_flush;
typeof(channel_receive) __wrap_channel_receive;

int __wrap_clock_gettime(clockid_t source, struct timespec *now)
{
	*now = clock_timespec(simulation->fabric.now_ns);
	now->tv_sec +=
		source == CLOCK_REALTIME ? FIRST_DAY_S + (time_t)simulation->day * DAY_S : UPTIME_S;
	return 0;
}

time_t __wrap_time(time_t *copy)
{
	time_t now = (time_t)(clock_read_ns(CLOCK_REALTIME) / NS_PER_S);

	if (copy)
		*copy = now;
	return now;
}

/* This is where virtual time passes. */
int __wrap_poll(struct pollfd *waits, nfds_t count, int timeout_ms)
{
	uint64_t now = simulation->fabric.now_ns;

	if (now > simulation->deadline_ns) {
		complain("the run hangs: a step is still going at %s", time_text(now).s);
		fflush(stderr);
		_exit(STATUS_HUNG);
	}
	bool has_news = agents_await(&simulation->agents, now + (uint64_t)timeout_ms * NS_PER_MS);

	for (size_t i = 0; i < count; i++)
		waits[i].revents = has_news && waits[i].fd == EVENTS_FD ? POLLIN : 0;
	return has_news;
}

int __wrap_epoll_create1(int flags)
{
	(void)flags;
	return EVENTS_FD;
}

/* As in the kernel, those that do not fit come first the next time. */
int __wrap_epoll_wait(int fd, struct epoll_event *events, int most, int timeout_ms)
{
	struct agents *agents = &simulation->agents;
	int count = 0;

	(void)fd, (void)timeout_ms;
	for (size_t i = 0; i < agents->ranks.count && count < most; i++) {
		size_t rank = simulation->next_heard++ % agents->ranks.count;

		if (rank_has_news(&agents->ranks.each[rank]))
			events[count++] = (struct epoll_event){ EPOLLIN, { .u64 = rank } };
	}
	return count;
}

/* No result needs to outlast the machine, and none is saved before the end. */
int __wrap_fsync(int fd)
{
	(void)fd;
	return 0;
}

bool __wrap_checkpoint_fork(struct checkpoint *checkpoint)
{
	(void)checkpoint;
	return false;
}

struct ssh *__wrap_ssh_open(const struct ssh_options *options, const struct strings *names,
			    uint64_t timeout_ns, const char *timeout_flag)
{
	struct ssh *ssh = allocate(1, sizeof(*ssh) + names->count * sizeof(*ssh->hosts));
	struct error err;

	(void)options, (void)timeout_ns, (void)timeout_flag;
	if (agents_open(&simulation->agents, &simulation->fabric, names, &err))
		exit(error_report(&err));
	ssh->events = -1;
	ssh->count = names->count;
	return ssh;
}

void __wrap_ssh_close(struct ssh *ssh)
{
	free(ssh);
}

struct ssh_host *__wrap_ssh_next(struct ssh *ssh)
{
	if (ssh->started == ssh->count)
		return NULL;
	struct ssh_host *host = &ssh->hosts[ssh->started];

	host->locked_memory_bytes = UINT64_MAX;
	if (!host_is_awake(&simulation->agents.ranks.each[ssh->started++].host))
		TEXT_COPY(host->failure, "it does not answer");
	return host;
}

struct channel __wrap_ssh_connect(struct ssh_host *host, json_t *card, const struct token *token,
				  uint64_t patience_ns)
{
	int fd = FIRST_RANK_FD + (int)json_count_at(card, "rank");

	(void)host, (void)token;
	json_decref(card);
	return channel_on(fd, patience_ns);
}

json_t *__wrap_handshake_answer_any(const struct handshake *handshake, json_t **welcome,
				    struct error *err)
{
	struct rank *rank = rank_on(handshake->channel);
	struct text name = host_name(rank->host.number);
	struct text boot =
		host_name(rank->host.number / simulation->fabric.blueprint->machine_nodes);

	(void)err;
	*welcome = message_new("hello");
	return json_pack("{ss si ss ss ss ss si sI}", "type", "hello", "protocol", PROTOCOL_VERSION,
			 "version", PACKAGE_VERSION, "host", name.s, "boot", boot.s, "node", name.s,
			 "rank", handshake->channel->fd - FIRST_RANK_FD, "size",
			 (json_int_t)simulation->agents.ranks.count);
}

/* The coordinator sends only its welcome this way. */
int __wrap_channel_send(struct channel *channel, json_t *message, struct error *err)
{
	(void)err;
	agents_connect(&simulation->agents, rank_on(channel), message);
	json_decref(message);
	return 0;
}

void __wrap_channel_close(struct channel *channel)
{
	if (channel->fd >= FIRST_RANK_FD)
		rank_disconnect(rank_on(channel));
	*channel = channel_on(-1, 0);
}

int __wrap_channel_queue(struct channel *channel, json_t *message, struct error *err)
{
	(void)err;
	agents_post(&simulation->agents, rank_on(channel), message);
	return 0;
}

bool __wrap_channel_flush(struct channel *channel)
{
	(void)channel;
	return true;
}

int __wrap_channel_receive(struct channel *channel, json_t **message, struct error *err)
{
	json_t *outbox = rank_on(channel)->outbox;

	*message = json_incref(json_array_get(outbox, 0));
	if (!json_array_remove(outbox, 0))
		return 1;
	return rank_is_dead(rank_on(channel)) ? error_set(err, "closed the control connection") : 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */
