/* From what the loops counted to a result's figures. */
#pragma once

#include "base/clock.h"
#include "base/histogram.h"
#include "result/result.h"

/* What one or more lanes of one end have sent and received. Times are on that end's clock. */
struct flow_sample {
	uint64_t start_ns, last_ns;
	uint64_t sent, confirmed, lost;
	uint64_t ready_ns, arrived_ns, arrived; /* of the peer's stream */
	uint64_t uncounted, warmup_ns; /* the warm-up within the run, which the rest leaves out */
	uint64_t window;	       /* a lane's widest, if it was fitted to the link */
};

/* Lanes that ran side by side span from the first start to the last confirmation. */
void flow_sample_add(struct flow_sample *total, const struct flow_sample *lane);

/* From the start to the last confirmation. */
double flow_sample_seconds(const struct flow_sample *reading);

/* What was sent after `earlier`, a reading of the same lanes. */
struct flow_sample flow_sample_since(const struct flow_sample *reading,
				     const struct flow_sample *earlier);

/* Finds the longest time without a confirmation, in readings of one rail and direction. */
struct stall_watch {
	/* The caller sets these, and zeroes the rest. A sound flow may be quiet for their sum. */
	double bunch;	      /* the time of this many messages, which may be confirmed together */
	double pause_seconds; /* the longest pause that the test itself asks for */

	uint64_t confirmed, since_ns; /* the count, and when it last moved */
	double quiet_seconds, longest_seconds, seconds_per_message;
};

#define STALL_SECONDS 1.0 /* a flow that is overdue by this much has surely stalled */

/*
 * No reading tells just when a stall ended. It is taken to have ended as late as it can have, but
 * at most this long after the last reading within it.
 */
#define STALL_DOUBT_SECONDS 0.2

/* `now_ns` is the time of the reading on its end's clock, or NOT_SET once the run has ended. */
void stall_watch_add(struct stall_watch *watch, const struct flow_sample *reading, uint64_t now_ns);

/* How much longer than is normal the flow was quiet: at the latest reading, and at worst. */
double stall_watch_overdue_seconds(const struct stall_watch *watch);
double stall_watch_longest_seconds(const struct stall_watch *watch);

/* Counts and rates, from what each end sent. With both sending, also each direction's. */
void figures_set_traffic(struct figures *figures, const struct spec *spec, uint64_t size,
			 const struct flow_sample sent[ENDS]);

/* From round trips in ticks, which are halved unless a whole operation is timed. */
struct latency latency_of(const struct spec *spec, const struct histogram *histogram,
			  const struct clock *clock);
void percentiles_of(struct percentiles *percentiles, const struct spec *spec,
		    const struct histogram *histogram, const struct clock *clock);
