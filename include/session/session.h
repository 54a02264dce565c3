/*
 * The client's supervisor. It conducts a test by sending the same requests to its own agent and,
 * through the control channel, to the server's, and it holds every wait to a deadline.
 */
#pragma once

#include "model/options.h"
#include "session/agent.h"
#include "session/token.h"

enum { AT_CLIENT = 1 << CLIENT, AT_SERVER = 1 << SERVER, AT_BOTH = AT_CLIENT | AT_SERVER };

struct session {
	/* The caller may set these after session_init. */
	json_t *introduction; /* members to add to the hello */
	struct agent *agent;  /* one to borrow, which keeps its worker between sessions */

	/*
	 * This is one of many like tests, and will be run again if it fails. So the workers keep
	 * their paths open for the next, and no time goes on finding the size at which it fails.
	 */
	bool is_brisk;

	struct contact contact;
	struct token token;
	int signals;
	bool owns_agent;

	struct channel channel;
	pid_t own_peer;
	int foreign_fd; /* in place of the channel: another protocol's, watched for its end */
	struct text peer;
	struct address near;
	bool same_host;

	json_t *replies[ENDS]; /* the latest of each type */
	json_t *beats[ENDS];
	uint64_t beat_period_ns, beat_at_ns, moved_at_ns, heard_at_ns;
	uint64_t allowance_ns; /* for pauses that the test itself asks for */
	char stall[512];       /* what it means if nothing moves now, though both ends live */
	bool is_paired;	       /* the lanes know each other */

	bool is_lost;	    /* the server is out of reach for good */
	struct error cause; /* why, or the signal that came; else its status is 0 */
};

/* Reads the token. Nothing is contacted yet. The signals come from signals_open. */
int session_init(struct session *session, const struct contact *contact, int signals,
		 struct error *err);

/* Reach the server, or start a peer here. Does nothing if that was done, or has failed. */
int session_connect(struct session *session, struct error *err);

/* Instead: run only this end, against a peer with a protocol of its own. */
int session_start_alone(struct session *session, payload_pattern *pattern, struct error *err);

/* Tell the server how it went, and stop everything. `reason` may be NULL. */
void session_close(struct session *session, int status, const char *reason);

/* Whether no further test can run: the server is lost, or a signal came. */
static inline bool session_is_over(const struct session *session)
{
	return session->cause.status;
}

/* Takes over `request`. A failure to send shows in the next wait. */
void session_ask(struct session *session, unsigned ends, json_t *request);

/* Wait for a message of this type from each of `ends` (1), or until `until_ns` (0). */
int session_await(struct session *session, unsigned ends, const char *type, uint64_t until_ns,
		  struct error *err);

/* Ask, and wait for the replies. */
int session_call(struct session *session, unsigned ends, json_t *request, struct error *err);

/* Valid until that end is asked the same again. NULL if none came. */
json_t *session_reply(const struct session *session, enum end end, const char *type);

/* After a failure: get the last "sample" from each end that can give one, and replace the workers.
 */
void session_recover(struct session *session);
