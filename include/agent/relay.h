/* An agent's side of a control connection: it checks each request, and hands it on. */
#pragma once

#include "agent/agent.h"
#include "control/heartbeat.h"
#include "control/token.h"
#include "spec/options.h"

/* What is the same for every client. */
struct service {
	struct policy policy; /* a limit of 0 is the host's own */
	const struct token *token;
	uint64_t timeout_ns;
	bool is_rank; /* so the coordinator chooses its role and its peer, and has it keep paths
			 open */

	/* A front end sees each message from the hello on, and may change or refuse it. */
	int (*inspect)(void *context, json_t *message, struct error *err);
	void *context;
};

struct relay {
	/* The caller fills these in, and closes the channel and the agent. */
	const struct service *service;
	struct channel channel;
	int signals;
	struct address near;
	struct agent *agent; /* needed from relay_serve on */

	json_t *welcome;
	struct text host; /* as the client names itself */
	bool same_host;
	uint64_t timeout_ns, started_ns, heard_at_ns, progress;
	struct heartbeat heartbeat;
	uint64_t reaching_since_ns; /* while the worker tries an address that is not yet proved */
	uint64_t results;
	struct text provider; /* of the last result */
	bool is_done;
};

/* The handshake, up to the server's hello, which relay_serve sends. */
int relay_answer(struct relay *relay, struct error *err);

/* Serve until the client leaves. Gives -1, with the client's status, if it did not end well. */
int relay_serve(struct relay *relay, struct error *err);

/* Both of those, with an agent of its own, for the client that has started this process. */
int relay_serve_alone(struct relay *relay, struct error *err);
