/*
 * Stand-ins for ranks 1 to N of a cluster whose rank 0 listens on loopback. Each has its own
 * connection, and answers at once with what a real rank answered. cluster_overhead.py records that.
 *
 * It prints the share of the runs that were asked for before their time to start.
 *
 * Usage: agents PORT N VERSION <replies
 * A line of the replies is the test, the end and the request, and then the reply:
 *   lat client stop {"type":"go",...}
 * The end may also be "any". The latency test's path is kept at place 0, and the other's at 1.
 * Among several rails, a test on one alone is "lat1" or "bw1", and its path is not kept.
 */
#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "control/handshake.h"

enum { REPLIES_MAX = 64, BYTES_MAX = 32 << 10, EVENTS_AT_ONCE = 256 };

struct bytes {
	size_t count;
	char each[BYTES_MAX];
};

struct reply {
	char test[8], end[8], request[16];
	char *text;
};

struct agent {
	int fd;
	const char *test, *end;
	uint64_t runs, punctual;
	struct bytes unread;
};

static void add_message(struct bytes *out, const char *text)
{
	size_t length = strlen(text);
	uint32_t header = htonl((uint32_t)length);

	if (out->count + sizeof(header) + length > BYTES_MAX)
		errx(1, "a reply is too long");
	memcpy(mempcpy(out->each + out->count, &header, sizeof(header)), text, length);
	out->count += sizeof(header) + length;
}

static void flush(const struct agent *agent, struct bytes *out)
{
	if (out->count && send(agent->fd, out->each, out->count, MSG_NOSIGNAL) < 0)
		err(1, "send");
	out->count = 0;
}

static bool is(const char *request, const char *type)
{
	const char *own = request + strlen("{\"type\":\"");
	size_t length = strlen(type);

	return !strncmp(own, type, length) && own[length] == '"';
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void add_beat(struct bytes *out)
{
	char beat[64];

	snprintf(beat, sizeof(beat), "{\"type\":\"beat\",\"clock_ns\":%" PRIu64 "}", now_ns());
	add_message(out, beat);
}

/* A run that is told to go in time would start with the rest of its step. */
static void count_start(struct agent *agent, const char *request)
{
	const char *start = strstr(request, "\"start_ns\":");

	agent->runs++;
	agent->punctual += start && now_ns() <= strtoull(strchr(start, ':') + 1, NULL, 10);
}

static void answer(struct agent *agent, const char *request, const struct reply *replies,
		   struct bytes *out)
{
	if (is(request, "hello") || is(request, "beat"))
		add_beat(out);
	if (is(request, "hello") || is(request, "beat") || is(request, "bye"))
		return;
	if (is(request, "go"))
		count_start(agent, request);
	if (is(request, "offers")) {
		const char *domain = strstr(request, "\"domain\":");
		bool is_alone = domain && domain[strcspn(domain, ",}") - 1] == '"';

		agent->test = strstr(request, "\"test\":\"lat\"") ? (is_alone ? "lat1" : "lat")
								  : (is_alone ? "bw1" : "bw");
	}
	if (strstr(request, "\"place\":"))
		agent->test = strstr(request, "\"place\":0") ? "lat" : "bw";
	if (is(request, "open") || strstr(request, "\"place\":"))
		agent->end = strstr(request, "\"is_client\":true") ? "client" : "server";
	if (is(request, "go") && !strcmp(agent->end, "server"))
		return; /* it has no traffic of its own to finish */
	for (const struct reply *reply = replies; reply->text; reply++) {
		if (is(request, reply->request) &&
		    (!strcmp(reply->test, agent->test) || is(request, "rails")) &&
		    (!strcmp(reply->end, agent->end) || !strcmp(reply->end, "any"))) {
			add_message(out, reply->text);
			return;
		}
	}
	errx(1, "no reply was recorded for %s", request);
}

/* Gives false once rank 0 has closed the connection. */
static bool serve(struct agent *agent, const struct reply *replies, struct bytes *out)
{
	struct bytes *in = &agent->unread;
	ssize_t got = read(agent->fd, in->each + in->count, BYTES_MAX - 1 - in->count);
	uint32_t header;

	if (got <= 0)
		return false;
	for (in->count += (size_t)got; in->count >= sizeof(header);) {
		memcpy(&header, in->each, sizeof(header));

		size_t end = sizeof(header) + ntohl(header);

		if (end > in->count)
			break;
		char next = in->each[end];

		in->each[end] = '\0';
		answer(agent, in->each + sizeof(header), replies, out);
		in->each[end] = next;
		in->count -= end;
		memmove(in->each, in->each + end, in->count);
	}
	flush(agent, out);
	return true;
}

/* Each has a boot id of its own, as on a host of its own. */
static void join(struct agent *agent, long rank, char **argv, struct bytes *out)
{
	struct sockaddr_in to = { AF_INET, htons((uint16_t)strtol(argv[1], NULL, 10)),
				  .sin_addr = { htonl(INADDR_LOOPBACK) } };
	char hello[256];
	int on = 1;

	agent->fd = socket(AF_INET, SOCK_STREAM, 0);
	agent->test = "lat";
	agent->end = "client";
	if (agent->fd < 0 || connect(agent->fd, (struct sockaddr *)&to, sizeof(to)))
		err(1, "rank %ld cannot reach rank 0", rank);
	setsockopt(agent->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	snprintf(hello, sizeof(hello),
		 "{\"type\":\"hello\",\"protocol\":%d,\"version\":\"%s\",\"rank\":%ld,\"size\":%ld,"
		 "\"node\":\"n%ld\",\"boot\":\"%ld\"}",
		 PROTOCOL_VERSION, argv[3], rank, strtol(argv[2], NULL, 10) + 1, rank, rank);
	add_message(out, hello);
	flush(agent, out);
}

int main(int argc, char **argv)
{
	long count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	struct agent *agents = count > 0 ? calloc((size_t)count, sizeof(*agents)) : NULL;
	struct reply replies[REPLIES_MAX + 1] = { 0 };
	struct epoll_event events[EVENTS_AT_ONCE];
	struct bytes out = { 0 };
	int epoll = epoll_create1(0);

	if (!agents)
		errx(2, "usage: agents PORT N VERSION <replies");
	for (struct reply *each = replies; each < replies + REPLIES_MAX; each++)
		if (scanf("%7s %7s %15s %m[^\n]", each->test, each->end, each->request,
			  &each->text) != 4)
			break;
	for (long i = 0; i < count; i++) {
		join(&agents[i], i + 1, argv, &out);
		epoll_ctl(epoll, EPOLL_CTL_ADD, agents[i].fd,
			  &(struct epoll_event){ EPOLLIN, { &agents[i] } });
	}
	for (long left = count; left;) {
		int ready = epoll_wait(epoll, events, EVENTS_AT_ONCE, -1);

		for (int i = 0; i < ready; i++) {
			struct agent *agent = events[i].data.ptr;

			if (!serve(agent, replies, &out)) {
				close(agent->fd);
				left--;
			}
		}
	}
	for (long i = 1; i < count; i++) {
		agents->runs += agents[i].runs;
		agents->punctual += agents[i].punctual;
	}
	printf("%f\n", (double)agents->punctual / (double)agents->runs);
	free(agents);
	return 0;
}
