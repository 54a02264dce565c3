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
};

/* Lanes that ran side by side span from the first start to the last confirmation. */
void flow_sample_add(struct flow_sample *total, const struct flow_sample *lane);

/* What was sent after `earlier`, a reading of the same lanes. */
struct flow_sample flow_sample_since(const struct flow_sample *reading,
				     const struct flow_sample *earlier);

/* Counts and rates, from what each end sent. With both sending, also each direction's. */
void figures_set_traffic(struct figures *figures, const struct spec *spec, uint64_t size,
			 const struct flow_sample sent[ENDS]);

/* From round trips in ticks, which are halved unless a whole operation is timed. */
struct latency latency_of(const struct spec *spec, const struct histogram *histogram,
			  const struct clock *clock);
void percentiles_of(struct percentiles *percentiles, const struct spec *spec,
		    const struct histogram *histogram, const struct clock *clock);
