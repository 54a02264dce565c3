/*
 * Agents that are started through ssh. An agent's control connection is its standard input and
 * output, so nothing listens, no route back is needed, and it ends when its ssh does.
 */
#pragma once

#include "base/address.h"
#include "control/channel.h"
#include "control/token.h"
#include "spec/options.h"

#define SSH_AGENT_FLAG "--agent"

struct ssh_stream {
	int fd;
	bool is_agents; /* until the agent's mark, it carries banners and a profile's output */
	size_t length;
	char line[256];
};

struct ssh_host {
	const char *name; /* with its user, if it has one */
	enum { SSH_LOGGING_IN, SSH_LOGGED_IN, SSH_PAUSED, SSH_SETTLED } state;
	bool was_unknown;     /* its name did not resolve at first */
	bool has_run_command; /* what it printed before that is a profile's or a forced command's */
	pid_t pid;
	uint64_t first_try_ns,
		try_ns; /* the latter is of its latest try, or in a pause of its next */
	struct ssh_stream out, errors;
	char version[24], last_output[128], last_error[256];

	/* Once it is settled: why it has no agent, or else what the agent told. */
	char failure[512];
	struct address address, facing; /* as sshd sees them: its own, and the client's */
	uint64_t locked_memory_bytes;
};

struct ssh {
	int events; /* readable when ssh_read has something to do */
	char *local_command, *remote_command;
	size_t fanout;
	uint64_t timeout_ns; /* for each host, from its own start */
	const char *timeout_flag;
	bool tries_again;     /* the caller may set it, to wait for hosts that are still starting */
	LIST(size_t) settled; /* those that ssh_next has yet to give */
	size_t oldest, started, count;
	struct ssh_host hosts[];
};

/* Refuses a bad host name, and options that do not go with `names`, which may be empty. */
int ssh_check(const struct contact *contact, const struct strings *names, struct error *err);

/* Nothing is started yet. */
struct ssh *ssh_open(const struct ssh_options *options, const struct strings *names,
		     uint64_t timeout_ns, const char *timeout_flag);

/* Close the agents' channels first, which tells them to exit. */
void ssh_close(struct ssh *ssh);

/* Take what the hosts have printed. An agent's standard error is shown after its host's name. */
void ssh_read(struct ssh *ssh);

/* Start as many as may be, and give one that is newly settled, or NULL. It does not wait. */
struct ssh_host *ssh_next(struct ssh *ssh);

/*
 * Gives the channel to a settled host's agent, after sending it the "card" that this takes over,
 * with the token and the FI_ variables added.
 */
struct channel ssh_connect(struct ssh_host *host, json_t *card, const struct token *token,
			   uint64_t patience_ns);

/* The agent's side: take the standard streams as the channel, and give the card. */
json_t *ssh_answer(struct channel *channel, struct token *token, int signals, struct error *err);
