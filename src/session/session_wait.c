/* Requests and replies, heartbeats, and the deadline that no wait of a client escapes. */
#include "session/session.h"

#include <poll.h>

#include "session/signals.h"

/* When one end fails, the other may be about to say why. */
#define HINDSIGHT_NS (100 * NS_PER_MS)
#define RECOVERY_NS (500 * NS_PER_MS)

static bool has_server(const struct session *session)
{
	return session->channel.fd >= 0 && !session->is_lost;
}

static void lose(struct session *session, const struct error *why)
{
	session->is_lost = true;
	if (!session_is_over(session))
		session->cause = *why;
}

static void lose_connection(struct session *session, const char *what_it_did)
{
	const json_t *last_words = session_reply(session, SERVER, "bye");
	struct error why;

	if (last_words)
		error_describe(&why, STATUS_ERROR, "%s ended the test: %s", session->peer.s,
			       json_text_at(last_words, "reason"));
	else
		error_describe(&why, STATUS_ERROR,
			       "%s %s; check whether it was killed or failed, and what it printed",
			       session->peer.s, what_it_did);
	lose(session, &why);
}

static void take(struct session *session, enum end end, json_t *message)
{
	if (!message)
		return;
	if (!message_is(message, "beat")) {
		if (!message_is(message, "sample")) /* which the supervisor gives, come what may */
			session->moved_at_ns = clock_now_ns();
		json_object_set_new(session->replies[end], json_text_at(message, "type"), message);
		return;
	}
	if (json_count_at(message, "progress") != json_count_at(session->beats[end], "progress"))
		session->moved_at_ns = clock_now_ns();
	json_decref(session->beats[end]);
	session->beats[end] = message;
}

static void read_server(struct session *session)
{
	struct error what_it_did;
	json_t *message;
	int rc = channel_receive(&session->channel, &message, &what_it_did);

	if (rc < 0)
		lose_connection(session, what_it_did.text);
	if (rc > 0)
		session->heard_at_ns = clock_now_ns();
	take(session, SERVER, message);
}

void session_ask(struct session *session, unsigned ends, json_t *request)
{
	static const char *const periodic[] = { "beat", "sample", "interval", NULL };
	const char *type = json_text_at(request, "type");
	struct error ignored; /* reading tells more */

	for (enum end end = CLIENT; end < ENDS; end++)
		if (ends >> end & 1)
			json_object_del(session->replies[end], type);
	if (message_is(request, "run"))
		for (enum end end = CLIENT; end < ENDS; end++) {
			json_object_del(session->replies[end], "started");
			json_object_del(session->replies[end], "finished");
		}
	if (text_index(periodic, type) < 0) /* a new step gets a whole timeout */
		session->moved_at_ns = clock_now_ns();
	if (ends & AT_SERVER && has_server(session))
		channel_send(&session->channel, json_incref(request), &ignored);
	if (ends & AT_CLIENT)
		take(session, CLIENT, agent_ask(session->agent, json_incref(request)));
	json_decref(request);
}

/* Sleep until something happens or a heartbeat is due, and take what came. */
static void turn(struct session *session, uint64_t until_ns)
{
	struct pollfd waits[] = {
		{ session->signals, POLLIN, 0 },
		{ session->agent->channel.fd, POLLIN, 0 },
		{ has_server(session) ? session->channel.fd : -1, POLLIN, 0 },
		{ session->is_lost ? -1 : session->foreign_fd, POLLRDHUP, 0 },
	};
	struct error interruption;

	poll(waits, COUNT_OF(waits), poll_timeout(MIN(until_ns, session->beat_at_ns)));
	if (waits[0].revents && signals_check(session->signals, &interruption))
		session->cause = interruption;
	if (waits[1].revents)
		take(session, CLIENT, agent_hear(session->agent));
	if (waits[2].revents)
		read_server(session);
	if (waits[3].revents)
		lose_connection(session,
				"closed the control connection (are its options the same?)");
	if (clock_now_ns() < session->beat_at_ns)
		return;
	session->beat_at_ns = clock_now_ns() + session->beat_period_ns;
	take(session, CLIENT, agent_beat(session->agent));
	session_ask(session, AT_SERVER, message_new("beat"));
}

json_t *session_reply(const struct session *session, enum end end, const char *type)
{
	return json_object_get(session->replies[end], type);
}

static bool all_replied(const struct session *session, unsigned ends, const char *type)
{
	for (enum end end = CLIENT; end < ENDS; end++)
		if (ends >> end & 1 && !session_reply(session, end, type))
			return false;
	return true;
}

/* A death or corruption is a cause. Other errors may be only its effects. */
static int weight(const json_t *error)
{
	if (json_count_at(error, "status") == STATUS_CORRUPT)
		return 3;
	return json_flag_at(error, "died") ? 2 : error != NULL;
}

static enum end most_telling(const struct session *session)
{
	return weight(session_reply(session, SERVER, "error")) >
			       weight(session_reply(session, CLIENT, "error"))
		       ? SERVER
		       : CLIENT;
}

static int report_error(struct session *session, struct error *err)
{
	uint64_t until_ns = clock_now_ns() + HINDSIGHT_NS;

	while (session->is_paired && !session_is_over(session) && clock_now_ns() < until_ns &&
	       weight(session_reply(session, most_telling(session), "error")) < 2)
		turn(session, until_ns);
	enum end end = most_telling(session);

	message_to_error(session_reply(session, end, "error"), err);
	if (session_is_over(session) && err->status != STATUS_CORRUPT)
		*err = session->cause;
	else if (end == SERVER && !session->own_peer)
		error_prefix(err, "at %s: ", session->peer.s);
	else if (session->is_paired && !session->own_peer)
		error_prefix(err, "at this end, with %s: ", session->peer.s);
	return -1;
}

static int report_stall(struct session *session, struct error *err)
{
	uint64_t timeout_ns = session->contact.timeout_ns;
	struct text timeout = time_text(timeout_ns);

	if (has_server(session) && clock_now_ns() - session->heard_at_ns > timeout_ns / 2) {
		error_describe(err, STATUS_ERROR,
			       "%s has not answered for %s: it is frozen, or the network to it is "
			       "down; check that it runs, and the link (or raise --timeout)",
			       session->peer.s, timeout.s);
		lose(session, err);
		return -1;
	}
	for (enum end end = CLIENT; end < ENDS; end++)
		if (json_flag_at(session->beats[end], "frozen"))
			return error_set(err,
					 "no progress for %s: the worker process at %s is frozen "
					 "by a signal; check what stopped it, and run again",
					 timeout.s, end == SERVER ? session->peer.s : "this end");
	return error_set(err, "no progress with %s for %s: %s", session->peer.s, timeout.s,
			 session->stall);
}

int session_await(struct session *session, unsigned ends, const char *type, uint64_t until_ns,
		  struct error *err)
{
	uint64_t patience_ns = session->contact.timeout_ns + session->allowance_ns;

	for (;;) {
		if (session_reply(session, CLIENT, "error") ||
		    session_reply(session, SERVER, "error"))
			return report_error(session, err);
		if (session_is_over(session)) {
			*err = session->cause;
			return -1;
		}
		if (all_replied(session, ends, type))
			return 1;
		if (clock_now_ns() >= until_ns)
			return 0;
		turn(session, MIN(until_ns, session->moved_at_ns + patience_ns));
		if (clock_now_ns() >= session->moved_at_ns + patience_ns &&
		    !session_is_over(session))
			return report_stall(session, err);
	}
}

int session_call(struct session *session, unsigned ends, json_t *request, struct error *err)
{
	struct text type = text_format("%s", json_text_at(request, "type"));

	session_ask(session, ends, request);
	return session_await(session, ends, type.s, UINT64_MAX, err) < 0 ? -1 : 0;
}

void session_recover(struct session *session)
{
	bool is_leaving = session_is_over(session);
	uint64_t until_ns =
		clock_now_ns() + (is_leaving ? RECOVERY_NS : session->contact.timeout_ns);
	struct error silence;

	if (!session->agent)
		return;
	session_ask(session, AT_BOTH, request_last_sample());
	session_ask(session, AT_BOTH, message_new("reset"));
	while (has_server(session) && !session_reply(session, SERVER, "reset") &&
	       session_is_over(session) == is_leaving && clock_now_ns() < until_ns)
		turn(session, until_ns);
	if (has_server(session) && !session_reply(session, SERVER, "reset")) {
		error_describe(&silence, STATUS_ERROR, "%s stopped answering; check that it runs",
			       session->peer.s);
		lose(session, &silence);
	}
	for (enum end end = CLIENT; end < ENDS; end++)
		json_object_del(session->replies[end], "error");
	session->is_paired = false;
}
