/* From what the loops counted to a result's figures. */
#pragma once

#include "base/clock.h"
#include "base/histogram.h"
#include "result/result.h"

/* What one or more lanes of one end have sent. Times are on that end's clock. */
struct reading {
	uint64_t start_ns, last_ns;
	uint64_t sent, confirmed, lost;
};

/* Lanes that ran side by side span from the first start to the last confirmation. */
void reading_add(struct reading *total, const struct reading *lane);

/* What happened after `earlier`, a reading of the same lanes. */
struct reading reading_since(const struct reading *reading, const struct reading *earlier);

/* Counts and rates, from what each end sent. With both sending, also each direction's. */
void figures_set_traffic(struct figures *figures, const struct spec *spec, uint64_t size,
			 const struct reading sent[ENDS]);

/* From round trips in ticks, which are halved unless a whole operation is timed. */
struct latency latency_of(const struct spec *spec, const struct histogram *histogram,
			  const struct clock *clock);
void percentiles_of(struct percentiles *percentiles, const struct spec *spec,
		    const struct histogram *histogram, const struct clock *clock);
