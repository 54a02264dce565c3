/* The opening of a control connection: protocol version, identity and token. */
#pragma once

#include "control/channel.h"
#include "control/token.h"

/* A release that changes any message raises the version. Peers must have the same one. */
enum { PROTOCOL_VERSION = 3, HELLO_MAX = 16 << 10 };

struct handshake {
	struct channel *channel;
	const struct token *token;
	uint64_t timeout_ns;
	int signals;
	const char *peer; /* as messages name it: "the server node2" */
};

/*
 * The client's side. `extras` (or NULL) are written over its hello. It waits its turn at a busy
 * server, and gives the server's hello.
 */
json_t *handshake_greet(const struct handshake *handshake, json_t *extras, struct error *err);

/*
 * The server's side, up to the point where it may serve. Gives the client's hello, and the
 * `welcome` to send when its turn comes. A refusal has been sent already.
 */
json_t *handshake_answer(const struct handshake *handshake, json_t **welcome, struct error *err);

/* The same for a hello of any protocol, which the caller must check once it knows whose it is. */
json_t *handshake_answer_any(const struct handshake *handshake, json_t **welcome,
			     struct error *err);

/* Fails with STATUS_UNSUPPORTED, both versions and the cure, if the hello has another protocol. */
int handshake_check_protocol(const json_t *hello, const char *peer, struct error *err);

/* Whether the hello came from a process under this kernel. */
bool is_this_host(const json_t *hello);
