#include "agent/server.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/system.h"
#include "control/listener.h"
#include "control/net.h"
#include "control/signals.h"

#define CLIENT_EXIT_PATIENCE_NS NS_PER_S

enum { CONNECTIONS_MAX = UNIDENTIFIED_MAX + WAITING_MAX + CLIENTS_MAX };

/* A client's process sends one byte to ask for its turn, and gets one of these. */
enum { GO = 'g', FULL = 'f' };

enum state { UNIDENTIFIED, WAITING, SERVED, REFUSED };

struct server {
	const struct service *service;
	struct listener listener;
	int signals;
	bool is_done;
	int status;
	size_t count;
	struct client {
		struct child child;
		enum state state;
	} clients[CONNECTIONS_MAX]; /* oldest first */
};

static int wait_for_turn(struct relay *relay, int parent, struct error *err)
{
	char word = GO;

	if (write(parent, &word, 1) != 1)
		return error_set(err, "the server is stopping");
	for (;;) {
		int rc = signals_wait(
			relay->signals, parent, POLLIN,
			clock_now_ns() + relay->heartbeat.period_ns + relay->timeout_ns / 8, err);

		if (rc < 0)
			return -1;
		if (rc)
			break;
		if (channel_send(&relay->channel, message_new("busy"), err))
			return error_set(err, "the client left while it waited for its turn");
	}
	if (read(parent, &word, 1) == 1 && word == GO)
		return 0;
	struct error ignored;

	error_describe(err, STATUS_ERROR,
		       "%d clients are waiting already, which is the limit; try again later",
		       WAITING_MAX);
	channel_send(&relay->channel, message_from_error(err), &ignored);
	return -1;
}

static void log_client(const struct relay *relay, const struct address *from, const char *outcome)
{
	struct text who = *relay->host.s
				  ? text_format("%s (%s)", address_text(from).s, relay->host.s)
				  : address_text(from);
	struct text what = { "" };

	if (relay->results)
		what = text_format("%" PRIu64 " result%s%s%s in %.1f s: ", relay->results,
				   plural(relay->results), *relay->provider.s ? " over " : "",
				   relay->provider.s,
				   (double)(clock_now_ns() - relay->started_ns) / 1e9);
	complain("%s %s: %s%s", system_time_text().s, who.s, what.s, outcome);
}

static void log_timeout(const struct address *from, const struct error *why)
{
	log_client(&(struct relay){ 0 }, from, why->text);
}

/* In the client's own process. Gives its exit status. */
static int serve_client(const struct server *server, int fd, int parent)
{
	const struct address from = net_peer_address(fd);
	struct relay relay = { server->service, channel_on(fd, server->service->timeout_ns),
			       signals_open(), .near = net_local_address(fd) };
	struct error err;
	int rc = relay_answer(&relay, &err);

	rc = rc ? rc : wait_for_turn(&relay, parent, &err);
	if (!rc)
		relay.agent = agent_open(&err);
	rc = relay.agent ? relay_serve(&relay, &err) : -1;
	channel_close(&relay.channel);
	agent_close(relay.agent);
	log_client(&relay, &from, rc ? err.text : "ok");
	fflush(NULL);
	return rc ? status_worse(err.status, STATUS_OK) : STATUS_OK;
}

static size_t count_in_state(const struct server *server, enum state state)
{
	size_t count = 0;

	for (size_t i = 0; i < server->count; i++)
		count += server->clients[i].state == state;
	return count;
}

static void reap(struct server *server, size_t index, uint64_t patience_ns)
{
	struct client client = server->clients[index];
	int status = child_end(client.child.pid, patience_ns);

	close(client.child.fd);
	memmove(&server->clients[index], &server->clients[index + 1],
		(--server->count - index) * sizeof(client));
	if (client.state != SERVED)
		return;
	if (WIFSIGNALED(status))
		complain("%s the process that served a client died (%s)", system_time_text().s,
			 strsignal(WTERMSIG(status)));
	if (server->service->policy.once && !server->is_done) {
		server->is_done = true;
		server->status = WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_ERROR;
	}
}

/* Unfinished handshakes must not keep real clients out, so the oldest makes room. */
static void make_room(struct server *server)
{
	bool is_crowded = count_in_state(server, UNIDENTIFIED) + count_in_state(server, REFUSED) >=
			  UNIDENTIFIED_MAX;

	for (size_t i = 0; is_crowded && i < server->count; i++) {
		if (server->clients[i].state == UNIDENTIFIED ||
		    server->clients[i].state == REFUSED) {
			reap(server, i, 0);
			return;
		}
	}
}

static void admit(struct server *server)
{
	int fd = listener_next(&server->listener);
	struct child child;
	struct error err;

	if (fd < 0)
		return;
	make_room(server);
	if (child_start(&child, SIGTERM, fd, &err))
		complain("%s", err.text);
	else if (!child.pid)
		_exit(serve_client(server, fd, child.fd));
	else
		server->clients[server->count++] = (struct client){ child, UNIDENTIFIED };
	close(fd);
}

static void tell(struct client *client, char word, enum state state)
{
	send(client->child.fd, &word, 1, MSG_NOSIGNAL); /* if it has gone, that shows next */
	client->state = state;
}

static void hear(struct server *server, size_t index)
{
	struct client *client = &server->clients[index];
	char word;

	if (read(client->child.fd, &word, 1) != 1)
		reap(server, index, CLIENT_EXIT_PATIENCE_NS);
	else if (count_in_state(server, WAITING) < WAITING_MAX)
		client->state = WAITING;
	else
		tell(client, FULL, REFUSED);
}

static void give_turns(struct server *server)
{
	const struct policy *policy = &server->service->policy;
	size_t served = count_in_state(server, SERVED);

	for (size_t i = 0; i < server->count && served < (policy->once ? 1 : policy->max_clients);
	     i++) {
		if (server->clients[i].state == WAITING) {
			tell(&server->clients[i], GO, SERVED);
			served++;
		}
	}
}

static void turn(struct server *server)
{
	struct pollfd waits[CONNECTIONS_MAX + 2];
	size_t count = server->count;
	struct error interruption;

	give_turns(server);
	for (size_t i = 0; i < count; i++)
		waits[i] = (struct pollfd){ server->clients[i].child.fd, POLLIN, 0 };
	waits[count] = (struct pollfd){ server->listener.events, POLLIN, 0 };
	waits[count + 1] = (struct pollfd){ server->signals, POLLIN, 0 };
	poll(waits, count + 2, -1);
	if (signals_check(server->signals, &interruption)) {
		server->is_done = true;
		server->status = interruption.status;
	}
	for (size_t i = count; i--;)
		if (waits[i].revents)
			hear(server, i);
	if (waits[count].revents && !server->is_done)
		admit(server);
}

int server_run(const struct service *service, int listener, int signals)
{
	struct server server = { service, .signals = signals };
	struct error err;

	if (listener_open(&server.listener, listener, service->timeout_ns, &err))
		return error_report(&err);
	server.listener.on_timeout = log_timeout;
	while (!server.is_done)
		turn(&server);
	listener_close(&server.listener);
	for (size_t i = 0; i < server.count; i++)
		kill(server.clients[i].child.pid,
		     server.clients[i].state == UNIDENTIFIED ? SIGKILL : SIGTERM);
	while (server.count)
		reap(&server, 0, CLIENT_EXIT_PATIENCE_NS);
	return server.status;
}
