/* A session: the coordinator of a two-host command, with this host's agent and one server's. */
#pragma once

#include "control/token.h"
#include "result/survey.h"
#include "run/events.h"
#include "run/measure.h"
#include "spec/options.h"

struct session {
	struct coordinator coordinator; /* its nodes are CLIENT and SERVER */
	struct step step;		/* of its one test */
	struct contact contact;
	struct token token;
	json_t *introduction; /* members to add to the hello, which the caller may set */
	pid_t own_peer;
	uint8_t garbled[4]; /* how a server that is no fabperf began, or zeros */
};

/* Reads the token. Nothing is contacted yet. It can be closed even after a failure. */
int session_init(struct session *session, const struct contact *contact, int signals,
		 struct error *err);

/* Reach the server, or start a peer here. Does nothing if that was done, or has failed. */
int session_connect(struct session *session, struct error *err);

/* Returns a bare connection to the HOST, or -1. A `source_port` of 0 takes any. */
int session_dial(const struct session *session, unsigned source_port, struct error *err);

/* If the server was lost or never reached, forget that, so that the next test tries again. */
void session_retry(struct session *session);

/* Instead: run only this end, against a peer with a protocol of its own. */
int session_start_alone(struct session *session, payload_pattern *pattern, struct error *err);

/* That peer is lost when this connection closes. -1 stops watching. */
void session_watch_peer(struct session *session, int fd);

/* Tell the server how it went, and stop everything. `reason` may be NULL. */
void session_close(struct session *session, int status, const char *reason);

static inline struct node *session_node(const struct session *session, enum end end)
{
	return &session->coordinator.nodes[end];
}

/* Why no further test can run: the server is lost, or a signal came. Else its status is 0. */
static inline const struct error *session_cause(const struct session *session)
{
	return &session->coordinator.cause;
}

/* A new test between the two ends, in place of the last. */
struct test *session_begin(struct session *session, const struct spec *spec);

/* Connects if need be. The test keeps its lanes open afterwards. */
void session_measure(struct session *session, const struct spec *spec, struct observer observer);

/* What that end's host can measure. The survey is new, and needs clearing even after a failure. */
int session_survey(struct session *session, enum end end, const char *provider, unsigned gpu_kinds,
		   struct survey *survey, struct error *err);
