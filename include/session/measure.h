/* Measuring a spec: the one entry point through which every command runs a test. */
#pragma once

#include "result/survey.h"
#include "session/session.h"

/* Whoever wants the results as they come. A callback that gives -1 ends the test. */
struct observer {
	/* It borrows the result, and may add to it: the server is sent what it leaves. */
	int (*result)(void *context, struct result *result, struct error *err);

	/* These may be NULL. `result` has no figures yet. `done` runs to 1, or is negative. */
	int (*interval)(void *context, const struct result *result, const struct part *period,
			struct error *err);
	void (*progress)(void *context, const struct result *result, double done);
	void *context;
};

/*
 * Gives the observer a result for each size, up to and including the first that fails; what
 * cannot even start gives one failed result. The session can run another spec afterwards,
 * unless session_is_over.
 */
void session_measure(struct session *session, const struct spec *spec,
		     const struct observer *observer);

/* What the host can measure: the server's if there is one, else this one's. */
int session_survey(struct session *session, enum end end, const char *provider,
		   struct survey *survey, struct error *err);
