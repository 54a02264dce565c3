/* The opening of a control connection: protocol version, identity and token. */
#pragma once

#include "control/channel.h"
#include "control/token.h"

enum { PROTOCOL_VERSION = 1, HELLO_MAX = 16 << 10 };

struct handshake {
	struct channel *channel;
	const struct token *token;
	uint64_t timeout_ns;
	int signals;
	const char *peer; /* as messages name it: "the server node2" */
};

/*
 * The client's side. `extras` (or NULL) go into its hello. It waits its turn at a busy server,
 * and gives the server's hello.
 */
json_t *handshake_greet(const struct handshake *handshake, json_t *extras, struct error *err);

/*
 * The server's side, up to the point where it may serve. Gives the client's hello, and the
 * `welcome` to send when its turn comes. A refusal has been sent already.
 */
json_t *handshake_answer(const struct handshake *handshake, json_t **welcome, struct error *err);

/* Whether the hello came from a process under this kernel. */
bool is_this_host(const json_t *hello);
