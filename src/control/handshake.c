#include "control/handshake.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/system.h"
#include "base/units.h"
#include "control/net.h"

bool is_this_host(const json_t *hello)
{
	struct text boot = system_boot_id();

	return *boot.s && !strcmp(boot.s, json_text_at(hello, "boot"));
}

static json_t *hello_new(const struct handshake *handshake)
{
	json_t *hello = message_new("hello");

	json_put_count(hello, "protocol", PROTOCOL_VERSION);
	json_put_text(hello, "version", PACKAGE_VERSION);
	json_put_text(hello, "host", system_host_name().s);
	json_put_text(hello, "boot", system_boot_id().s);
	json_put_text(hello, "network", system_network_id().s);
	json_put_count(hello, "timeout_ns", handshake->timeout_ns);
	return hello;
}

int handshake_check_protocol(const json_t *hello, const char *peer, struct error *err)
{
	if (json_count_at(hello, "protocol") == PROTOCOL_VERSION)
		return 0;
	return error_unsupported(err,
				 "%s speaks protocol version %" PRIu64 " (fabperf %.20s), and its "
				 "peer version %d (fabperf " PACKAGE_VERSION
				 "); upgrade the older one",
				 peer, json_count_at(hello, "protocol"),
				 json_text_at(hello, "version"), PROTOCOL_VERSION);
}

static int check_is_hello(const json_t *message, const char *peer, struct error *err)
{
	return message_is(message, "hello")
		       ? 0
		       : error_set(err, "%s does not speak fabperf's protocol", peer);
}

/* The next message, within the timeout. `advice` is for when none comes. */
static json_t *hear(const struct handshake *handshake, const char *advice, struct error *err)
{
	json_t *message;
	int rc = channel_await(handshake->channel, handshake->signals,
			       clock_now_ns() + handshake->timeout_ns, &message, err);

	if (!rc)
		error_describe(err, STATUS_ERROR, "said nothing for %s",
			       time_text(handshake->timeout_ns).s);
	if (rc <= 0 && err->status < STATUS_SIGNAL)
		error_describe(err, STATUS_ERROR, "%s %s%s", handshake->peer, err->text, advice);
	return message;
}

/* A failure to send shows in the next read, along with anything that the peer said first. */
static void say(const struct handshake *handshake, json_t *message)
{
	struct error ignored;

	channel_send(handshake->channel, message, &ignored);
}

struct opening {
	const struct handshake *handshake;
	json_t *nonce, *challenge;
	bool was_busy;
};

static int take_challenge(struct opening *opening, json_t *challenge, struct error *err)
{
	const struct handshake *handshake = opening->handshake;

	if (!handshake->token->length)
		return error_set(err, "%s needs a token; give --token-file with the same secret",
				 handshake->peer);
	json_t *answer = message_new("answer");

	opening->challenge = json_incref(challenge);
	json_object_set_new(answer, "proof",
			    token_proof(handshake->token, "client",
					json_string_value(opening->nonce),
					json_text_at(challenge, "nonce")));
	say(handshake, answer);
	return 0;
}

/* Gives 1 for a hello that can be trusted, 0 to hear more, or -1. */
static int take_reply(struct opening *opening, json_t *reply, struct error *err)
{
	const struct handshake *handshake = opening->handshake;

	if (message_is(reply, "challenge") && !opening->challenge)
		return take_challenge(opening, reply, err);
	if (message_is(reply, "busy")) {
		if (!opening->was_busy)
			complain("%s is busy with another client; waiting for a turn",
				 handshake->peer);
		opening->was_busy = true;
		return 0;
	}
	if (message_is(reply, "error"))
		return error_set(err, "%s refused: %s", handshake->peer,
				 json_text_at(reply, "reason"));
	if (check_is_hello(reply, handshake->peer, err) ||
	    handshake_check_protocol(reply, handshake->peer, err))
		return -1;
	if (handshake->token->length &&
	    !token_accepts(handshake->token, "server", json_string_value(opening->nonce),
			   json_text_at(opening->challenge, "nonce"), json_text_at(reply, "proof")))
		return error_set(err,
				 "%s does not have the token; start it with the same --token-file",
				 handshake->peer);
	return 1;
}

json_t *handshake_greet(const struct handshake *handshake, json_t *extras, struct error *err)
{
	struct opening opening = { handshake, .nonce = token_nonce() };
	json_t *hello = hello_new(handshake), *reply = NULL;
	int rc = opening.nonce ? 0 : error_no_memory(err);

	json_object_set(hello, "nonce", opening.nonce);
	json_object_update(hello, extras);
	say(handshake, hello);
	while (!rc) {
		json_decref(reply);
		reply = hear(
			handshake,
			"; check that fabperf, and not another program, is running on that port",
			err);
		rc = reply ? take_reply(&opening, reply, err) : -1;
	}
	json_decref(opening.nonce);
	json_decref(opening.challenge);
	if (rc > 0)
		return reply;
	json_decref(reply);
	return NULL;
}

static int challenge(const struct handshake *handshake, const json_t *hello, json_t *welcome,
		     struct error *err)
{
	json_t *question = json_pack("{ss so}", "type", "challenge", "nonce", token_nonce());
	struct text ours = text_format("%s", json_text_at(question, "nonce"));
	const char *theirs = json_text_at(hello, "nonce");

	say(handshake, question);
	json_t *answer = hear(handshake, " when asked for the token", err);

	if (!answer)
		return -1;
	bool accepted = token_accepts(handshake->token, "client", theirs, ours.s,
				      json_text_at(answer, "proof"));

	json_decref(answer);
	if (!accepted)
		return error_set(err, "the token is wrong; give both ends the same --token-file");
	json_object_set_new(welcome, "proof",
			    token_proof(handshake->token, "server", theirs, ours.s));
	return 0;
}

static json_t *answer_hello(const struct handshake *handshake, bool takes_any_protocol,
			    json_t **welcome, struct error *err)
{
	handshake->channel->limit = HELLO_MAX;
	struct address caller = net_peer_address(handshake->channel->fd);
	json_t *hello = hear(handshake, "", err);

	*welcome = hello_new(handshake);
	if (caller.family)
		json_put_text(*welcome, "caller", address_text(&caller).s);
	if (hello && !check_is_hello(hello, handshake->peer, err) &&
	    (takes_any_protocol || !handshake_check_protocol(hello, handshake->peer, err)) &&
	    (!handshake->token->length || !challenge(handshake, hello, *welcome, err))) {
		handshake->channel->limit = MESSAGE_MAX;
		return hello;
	}
	say(handshake, message_from_error(err));
	json_decref(hello);
	json_decref(*welcome);
	*welcome = NULL;
	return NULL;
}

json_t *handshake_answer(const struct handshake *handshake, json_t **welcome, struct error *err)
{
	return answer_hello(handshake, false, welcome, err);
}

json_t *handshake_answer_any(const struct handshake *handshake, json_t **welcome, struct error *err)
{
	return answer_hello(handshake, true, welcome, err);
}
