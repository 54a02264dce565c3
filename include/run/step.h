/*
 * A step: tests that run at the same time, each between two agents. A test moves through stages.
 * Each stage reads the replies that it waited for, sends the next requests, and names the stage
 * that follows, so that no test waits for another. Every wait has a deadline, which only the
 * progress of an end that is awaited can renew.
 */
#pragma once

#include "result/sample.h"
#include "run/coordinator.h"
#include "spec/offer.h"

enum { AT_CLIENT = 1 << CLIENT, AT_SERVER = 1 << SERVER, AT_BOTH = AT_CLIENT | AT_SERVER };

/* Gives -1 with the test's `error` set. */
typedef int stage(struct test *test);

struct test {
	struct step *step;
	struct node *ends[ENDS];
	unsigned parts; /* the ends that have an agent */
	const struct spec *spec;
	struct spec *fitted; /* where `spec` points, once -d all or the path has changed it */
	struct error error;  /* its status is 0 while all is well */

	/* The caller may set these. */
	bool has_own_peer; /* no HOST was given */
	bool keeps_paths;  /* one of many like tests, which is run again if it fails */

	/* Known once the ends have agreed. */
	bool same_host, takes_all_ports, keys_may_differ;
	char provider[64], fabric[RAILS_MAX * 64];
	enum endpoint endpoint;
	struct path_limits limits;
	struct layout layout;
	const char *class_variable; /* the one that gave the layout its usual class, or NULL */
	struct agreement agreement;
	struct address near_socket; /* the server's, if sockets share the control connection's */
	struct known_path *paths[ENDS]; /* or NULL */
	struct setup setups[ENDS];	/* borrowed from those */
	struct strings warnings;	/* for every result */
	bool is_paired;			/* the lanes know each other */
	uint64_t largest_worked;	/* the largest size that is known to get through */

	/* The run in progress, and the search for a window that the link can fill. */
	struct run run, measured;
	bool is_counted;
	stage *after_run;
	uint64_t run_stopped_ns;
	double warmup_seconds;	/* of a warm-up that was a run of its own, or 0 */
	uint64_t warmup_window; /* the widest that it reached, if that was fitted to the link */
	struct sample samples[ENDS]; /* the latest */
	double stall_seconds;	     /* in the last overlap */

	struct measurement *measurement; /* measure.c's */

	/* Where nodes are in several tests: this one's part of each end's messages. */
	json_t *requests[ENDS], *replies[ENDS];

	/* The wait in progress. */
	const char *awaited;   /* a reply's type, or NULL */
	unsigned awaited_ends; /* those that have yet to send it */
	stage *next;
	bool is_recovering;
	uint64_t moved_at_ns, sampled_at_ns, failed_at_ns;
	uint64_t allowance_ns; /* for pauses that the test itself asks for */
	char stall[512];       /* what it means if nothing moves now, though both ends live */
	void (*review_stall)(struct test *test); /* may reword that before it is told; or NULL */
};

struct step {
	struct coordinator *coordinator;
	struct test *each;
	size_t count;
	size_t waiting;
	size_t most_flows;    /* the most tests that one node is in */
	struct error cause;   /* where that is several: the first failure, which ends them all */
	uint64_t check_at_ns; /* no deadline is earlier */
	uint64_t start_at_ns; /* of the runs that are being asked for, or 0 for at once */

	/* Most tests have the spec of the one before. This is that one, and each end's form of it.
	 */
	struct spec *encoded;
	json_t *encodings[ENDS];

	/* The same holds for their runs, and for the request that stops one. */
	struct run run;
	json_t *pass, *stop;
	unsigned stop_extras;

	/* The caller may set these, for bandwidth. See overlap.h. */
	bool counts_overlap;
	void (*meanwhile)(
		void *context); /* runs within the overlap, and may take steps of its own */
	void *context;
};

/* It has room for `capacity` tests. */
void step_open(struct step *step, struct coordinator *coordinator, size_t capacity);
void step_close(struct step *step);

/* A `server` that is NULL or absent leaves the test with one end. See flows.h for a node in two. */
struct test *step_add(struct step *step, struct node *client, struct node *server,
		      const struct spec *spec);

/* Let each test that has not failed take this stage. */
void step_begin(struct step *step, stage *first);

/* Gives true once no test waits for anything, and false at `until_ns`. */
bool step_await(struct step *step, uint64_t until_ns);

/* Takes over `request`. */
void test_ask(struct test *test, unsigned ends, json_t *request);

/*
 * Go on to `next` once each of `ends` has sent a message of this type. A test that fails is
 * recovered: it takes a last sample, and has its workers replaced. Gives 0.
 */
int test_expect(struct test *test, unsigned ends, const char *type, stage *next);

/* The stage after the last. */
stage test_done;

/* The latest message of each type from that end. */
static inline json_t *test_replies(const struct test *test, enum end end)
{
	return test->step->most_flows > 1 ? test->replies[end] : test->ends[end]->replies;
}

/* Valid until that end is asked the same again. NULL if none came. */
json_t *test_reply(const struct test *test, enum end end, const char *type);

/* Read one end's sample, or those that both were last asked for. */
void test_take_sample(struct test *test, enum end end, const json_t *sample);
void test_take_samples(struct test *test);

/*
 * For a caller that takes a step's only test through its stages by hand, and recovers it when it
 * sees fit. Waiting gives 1, or 0 at `until_ns`. Calling is asking, and waiting for the replies.
 */
int test_wait(struct test *test, unsigned ends, const char *type, uint64_t until_ns,
	      struct error *err);
int test_call(struct test *test, unsigned ends, json_t *request, struct error *err);
void test_recover(struct test *test);
