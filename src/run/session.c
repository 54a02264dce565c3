#include "run/session.h"

#include <string.h>
#include <unistd.h>

#include "agent/relay.h"
#include "base/child.h"
#include "control/handshake.h"
#include "control/net.h"

#define OWN_PEER_EXIT_PATIENCE_NS NS_PER_S

/* The HOST, if ssh is to start the peer there. */
static struct strings ssh_hosts(struct contact *contact)
{
	return (struct strings){ &contact->host, contact->host && contact->ssh.is_wanted };
}

int session_init(struct session *session, const struct contact *contact, int signals,
		 struct error *err)
{
	*session = (struct session){ .contact = *contact };

	const struct strings hosts = ssh_hosts(&session->contact);

	if (ssh_check(contact, &hosts, err) ||
	    token_read(&session->token, contact->token_file, err) ||
	    coordinator_open(&session->coordinator, ENDS, contact->timeout_ns, signals, err))
		return -1;
	session->coordinator.needs_every_node = true;
	session_node(session, CLIENT)->name = text_format("this end");
	session_node(session, SERVER)->name = contact->host
						      ? text_format("the server %s", contact->host)
						      : text_format("the local peer");
	return 0;
}

/* A process apart, so that whichever of the two is killed, the other clears up. */
static int be_own_peer(const struct session *session, int fd)
{
	struct service service = { .policy = { .gpu_kinds = ALL_GPU_KINDS },
				   .token = &session->token,
				   .timeout_ns = session->contact.timeout_ns };
	struct relay relay = { &service, channel_on(fd, service.timeout_ns), .signals = -1,
			       .near = address_parse("127.0.0.1") };
	struct error err;

	relay_serve_alone(&relay, &err);
	return STATUS_OK;
}

static int start_own_peer(struct session *session, struct error *err)
{
	struct child child;

	if (child_start(&child, 0, -1, err))
		return -1;
	if (!child.pid)
		_exit(be_own_peer(session, child.fd));
	session->own_peer = child.pid;
	return child.fd;
}

int session_dial(const struct session *session, unsigned source_port, struct error *err)
{
	const struct contact *contact = &session->contact;
	const struct dialling dialling = {
		.host = contact->host,
		.port = (unsigned)contact->port,
		.family = contact->family,
		.source_port = source_port,
		.timeout_ns = contact->timeout_ns,
		.signals = session->coordinator.signals,
		.server_command =
			contact->server_command ? contact->server_command : "fabperf serve",
	};

	return net_connect(&dialling, err);
}

static int start_through_ssh(struct session *session, struct channel *channel, struct error *err)
{
	struct coordinator *coordinator = &session->coordinator;
	const struct strings hosts = ssh_hosts(&session->contact);
	struct ssh_host *host;

	coordinator->ssh =
		ssh_open(&session->contact.ssh, &hosts, coordinator->timeout_ns, "--timeout");
	while (!(host = ssh_next(coordinator->ssh)) && !coordinator->cause.status)
		coordinator_turn(coordinator, UINT64_MAX);
	if (!host) {
		*err = coordinator->cause;
		return -1;
	}
	if (*host->failure)
		return error_set(err, "%s could not be started: %s", host->name, host->failure);
	if (!session->token.length)
		token_invent(&session->token);
	*channel = ssh_connect(host, json_object(), &session->token, coordinator->timeout_ns);
	return 0;
}

static int open_channel(struct session *session, struct channel *channel, struct error *err)
{
	if (session->contact.ssh.is_wanted)
		return start_through_ssh(session, channel, err);
	*channel = channel_on(session->contact.host ? session_dial(session, 0, err)
						    : start_own_peer(session, err),
			      session->coordinator.timeout_ns);
	return channel->fd < 0 ? -1 : 0;
}

static int connect_server(struct session *session, struct error *err)
{
	struct coordinator *coordinator = &session->coordinator;
	struct node *client = session_node(session, CLIENT),
		    *server = session_node(session, SERVER);
	struct channel channel = channel_on(-1, 0);
	const struct handshake handshake = { &channel, &session->token, coordinator->timeout_ns,
					     coordinator->signals, server->name.s };
	json_t *hello = open_channel(session, &channel, err) ||
					coordinator_start_own(coordinator, client, err)
				? NULL
				: handshake_greet(&handshake, session->introduction, err);

	if (!hello) {
		if (channel.is_garbled)
			memcpy(session->garbled, channel.header, sizeof(session->garbled));
		channel_close(&channel);
		return -1;
	}
	coordinator_attach(coordinator, server, channel, hello);
	if (coordinator->ssh)
		node_take_addresses(server, coordinator->ssh->hosts);
	if (session->own_peer)
		server->facing = address_parse("127.0.0.1");
	coordinator->heartbeat.period_ns =
		MIN(coordinator->heartbeat.period_ns,
		    heartbeat_period_ns(json_count_at(hello, "timeout_ns")));
	json_decref(hello);
	return 0;
}

int session_connect(struct session *session, struct error *err)
{
	struct error *cause = &session->coordinator.cause;

	if (!cause->status && session_node(session, SERVER)->presence == NODE_ABSENT &&
	    connect_server(session, err))
		*cause = *err;
	if (!cause->status)
		return 0;
	*err = *cause;
	return -1;
}

void session_retry(struct session *session)
{
	struct coordinator *coordinator = &session->coordinator;
	struct node *server = session_node(session, SERVER);

	if (server->presence == NODE_PRESENT)
		return;
	if (session->own_peer)
		child_end(session->own_peer, 0);
	ssh_close(coordinator->ssh);
	session->own_peer = 0;
	coordinator->ssh = NULL;
	coordinator->cause.status = STATUS_OK;
	server->presence = NODE_ABSENT;
	server->progress = 0;
	server->clock_read_at_s = 0;
}

int session_start_alone(struct session *session, payload_pattern *pattern, struct error *err)
{
	struct node *own = session_node(session, CLIENT);

	if (coordinator_start_own(&session->coordinator, own, err))
		return -1;
	own->agent->foreign_pattern = pattern;
	return 0;
}

static void lose_peer(void *context)
{
	struct session *session = context;

	session->coordinator.watched.fd = -1;
	coordinator_lose(&session->coordinator, session_node(session, SERVER), LOSS_CLOSED,
			 "closed the control connection");
}

void session_watch_peer(struct session *session, int fd)
{
	session->coordinator.watched = (struct pollfd){ fd, POLLRDHUP, 0 };
	session->coordinator.on_watched = lose_peer;
	session->coordinator.context = session;
}

void session_close(struct session *session, int status, const char *reason)
{
	step_close(&session->step);
	coordinator_dismiss(&session->coordinator, status, reason);
	coordinator_close(&session->coordinator);
	if (session->own_peer)
		child_end(session->own_peer, OWN_PEER_EXIT_PATIENCE_NS);
	memset(session, 0, sizeof(*session));
}

struct test *session_begin(struct session *session, const struct spec *spec)
{
	step_close(&session->step);
	step_open(&session->step, &session->coordinator, 1);

	struct test *test = step_add(&session->step, session_node(session, CLIENT),
				     session_node(session, SERVER), spec);

	test->has_own_peer = session->own_peer;
	test->same_host |= test->has_own_peer;
	return test;
}

void session_measure(struct session *session, const struct spec *spec, struct observer observer)
{
	struct error ignored; /* it becomes the test's */

	session_connect(session, &ignored);
	session_begin(session, spec);
	observer.tells_server = true;
	step_measure(&session->step, &observer);
}

int session_survey(struct session *session, enum end end, const char *provider, unsigned gpu_kinds,
		   struct survey *survey, struct error *err)
{
	static const struct spec no_spec = { .endpoint = ENDPOINT_ANY };
	bool is_alone = end == CLIENT && !session->contact.host;

	record_init(&survey_record, survey);
	if (is_alone ? session_start_alone(session, NULL, err) : session_connect(session, err))
		return -1;
	struct test *test = session_begin(session, &no_spec);

	TEXT_COPY(test->stall, "libfabric is stuck listing its providers; try fi_info");
	if (!test_call(test, 1U << end,
		       json_pack("{ss ss si}", "type", "survey", "provider", provider, "gpu_kinds",
				 (int)gpu_kinds),
		       err))
		return record_from_json(&survey_record, survey,
					json_at(test_reply(test, end, "survey"), "survey"), err);
	test_recover(test);
	return -1;
}
