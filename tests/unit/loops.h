/* Both ends of a test, with their real loops, over the scripted provider. */
#pragma once

#include <inttypes.h>

#include "base/histogram.h"
#include "result/flow_sample.h"
#include "scripted.h"
#include "unit.h"

/* One end's part of the measured run, summed over its lanes. */
struct end_outcome {
	struct error err;		 /* with a status of 0 if its loops gave no error */
	struct flow_sample reading;	 /* what the loops reported */
	struct scripted_traffic traffic; /* what the provider saw */
	uint64_t counter;		 /* how far the peer's atomics moved it */
};

struct outcome {
	struct end_outcome client, server;
	const struct histogram *round_trips; /* until the next run */
	char title[320];		     /* the command and the seed */
};

/*
 * Run a command such as "bw --window 8 -I 100". It has no warm-up unless it asks for one.
 * The test fails if at any moment a loop counts what has not arrived, has more than its window in
 * flight or breaks a rule of libfabric's, or if it hangs or outlasts the stop flag.
 */
struct outcome loops_run(struct script given, const char *command, ...) PRINTF(2);

/* A provider with any of the habits that a reliable one may have. */
struct script random_script(uint64_t *seed);

static inline uint64_t span_ns(const struct flow_sample *reading)
{
	return reading->last_ns - reading->start_ns;
}

/* As assert_int_equal, but it names the run, which a loop over many would hide. */
#define assert_count(outcome, field, expected)                                                     \
	do {                                                                                       \
		if ((outcome).field != (expected))                                                 \
			fail_msg("%s: %s is %" PRIu64 ", not %" PRIu64, (outcome).title, #field,   \
				 (uint64_t)(outcome).field, (uint64_t)(expected));                 \
	} while (0)

#define assert_no_error(outcome)                                                                   \
	do {                                                                                       \
		if ((outcome).client.err.status || (outcome).server.err.status)                    \
			fail_msg("%s: %s%s", (outcome).title, (outcome).client.err.text,           \
				 (outcome).server.err.text);                                       \
	} while (0)

/* The run ended well, and the client posted, delivered and reported exactly `count`, after any
 * warm-up that the run held. */
#define assert_carried(outcome, count)                                                             \
	do {                                                                                       \
		assert_no_error(outcome);                                                          \
		assert_count(outcome, client.traffic.posted,                                       \
			     (outcome).client.reading.uncounted + (count));                        \
		assert_count(outcome, client.traffic.arrived,                                      \
			     (outcome).client.reading.uncounted + (count));                        \
		assert_count(outcome, client.reading.confirmed, count);                            \
		assert_count(outcome, client.reading.lost, 0);                                     \
	} while (0)
