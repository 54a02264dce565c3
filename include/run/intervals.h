/* The periods of a run under --interval, counted where the data arrives and by that end's clock. */
#pragma once

#include "run/step.h"

/* What has arrived of one end's traffic. All times are on the clock of the end that counted it. */
struct arrival_sample {
	struct flow_sample counts;
	uint64_t now_ns;  /* NOT_SET once the run has stopped */
	uint64_t at_once; /* how many of a lane's messages are counted at a time */
};

struct intervals {
	uint64_t started_ns, closed_at_ns;
	struct stream_periods {
		struct flow_sample closed; /* the counts at the end of the last period */
		uint64_t arrived_ns;	   /* the latest arrival until then */
		double gap_ns;		   /* between messages, when some last came */
	} of_sender[ENDS];
};

/*
 * End a period at the test's latest samples, which came at `now_ns` on the coordinator's clock,
 * and add it to the result. Gives NULL if it is too short to have a rate: it then goes on.
 */
const struct part *intervals_close(struct intervals *intervals, const struct test *test,
				   uint64_t now_ns, struct result *result);
