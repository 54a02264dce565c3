/* Opening and closing a session. session_wait.c has what happens in between. */
#include "session/session.h"

#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "session/handshake.h"
#include "session/net.h"
#include "session/relay.h"

#define OWN_PEER_EXIT_PATIENCE_NS NS_PER_S
#define BYE_PATIENCE_NS (100 * NS_PER_MS)

int session_init(struct session *session, const struct contact *contact, int signals,
		 struct error *err)
{
	*session = (struct session){
		.contact = *contact,
		.signals = signals,
		.channel = channel_on(-1, 0),
		.foreign_fd = -1,
		.peer = contact->host ? text_format("the server %s", contact->host)
				      : text_format("the local peer"),
		.replies = { json_object(), json_object() },
		.beat_period_ns = beat_period_ns(contact->timeout_ns),
	};
	return token_read(&session->token, contact->token_file, err);
}

static int ensure_agent(struct session *session, struct error *err)
{
	if (!session->agent) {
		session->agent = agent_open(err);
		session->owns_agent = true;
	}
	return session->agent ? 0 : -1;
}

/* A process apart, so that whichever of the two is killed, the other clears up. */
static int be_own_peer(const struct session *session, int fd)
{
	struct service service = { .policy = { .allowed = ALLOW_CUDA },
				   .token = &session->token,
				   .timeout_ns = session->contact.timeout_ns };
	struct relay relay = { &service, channel_on(fd, service.timeout_ns), .signals = -1,
			       .near = session->near };
	struct error err;

	relay.agent = agent_open(&err);
	if (relay.agent && !relay_answer(&relay, &err))
		relay_serve(&relay, &err);
	agent_close(relay.agent);
	return STATUS_OK;
}

static int start_own_peer(struct session *session, struct error *err)
{
	struct child child;

	session->near = address_parse("127.0.0.1");
	if (child_start(&child, 0, -1, err))
		return -1;
	if (!child.pid)
		_exit(be_own_peer(session, child.fd));
	session->own_peer = child.pid;
	return child.fd;
}

static int dial_server(struct session *session, struct error *err)
{
	const struct contact *contact = &session->contact;
	const struct dialling dialling = {
		.host = contact->host,
		.port = (unsigned)contact->port,
		.family = contact->family,
		.timeout_ns = contact->timeout_ns,
		.signals = session->signals,
		.server_command =
			contact->server_command ? contact->server_command : "fabperf serve",
	};
	int fd = net_connect(&dialling, err);

	if (fd >= 0)
		session->near = net_local_address(fd);
	return fd;
}

static int meet_server(struct session *session, struct error *err)
{
	int fd = session->contact.host ? dial_server(session, err) : start_own_peer(session, err);

	if (fd < 0)
		return -1;
	session->channel = channel_on(fd, session->contact.timeout_ns);
	if (ensure_agent(session, err))
		return -1;
	const struct handshake handshake = { &session->channel, &session->token,
					     session->contact.timeout_ns, session->signals,
					     session->peer.s };
	json_t *hello = handshake_greet(&handshake, session->introduction, err);

	if (!hello)
		return -1;
	session->same_host = session->own_peer || is_this_host(hello);
	session->beat_period_ns =
		MIN(session->beat_period_ns, beat_period_ns(json_count_at(hello, "timeout_ns")));
	session->heard_at_ns = clock_now_ns();
	json_decref(hello);
	return 0;
}

int session_connect(struct session *session, struct error *err)
{
	if (session_is_over(session)) {
		*err = session->cause;
		return -1;
	}
	if (session->channel.fd >= 0 || !meet_server(session, err))
		return 0;
	session->is_lost = true;
	session->cause = *err;
	return -1;
}

int session_start_alone(struct session *session, payload_pattern *pattern, struct error *err)
{
	if (ensure_agent(session, err))
		return -1;
	session->agent->foreign_pattern = pattern;
	return 0;
}

void session_close(struct session *session, int status, const char *reason)
{
	struct error ignored;

	if (session->channel.fd >= 0 && session->heard_at_ns) {
		json_t *bye = message_new("bye");

		json_put_count(bye, "status", (uint64_t)status);
		json_put_text(bye, "reason", reason);
		session->channel.patience_ns = BYE_PATIENCE_NS;
		channel_send(&session->channel, bye, &ignored);
	}
	channel_close(&session->channel);
	if (session->owns_agent)
		agent_close(session->agent);
	if (session->own_peer)
		child_end(session->own_peer, OWN_PEER_EXIT_PATIENCE_NS);
	for (enum end end = CLIENT; end < ENDS; end++) {
		json_decref(session->replies[end]);
		json_decref(session->beats[end]);
	}
	memset(session, 0, sizeof(*session));
}
