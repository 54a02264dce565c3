/* How far a figure may be from what is usual, and from its baseline. */
#pragma once

struct standards {
	double least_bandwidth; /* as a share of the median */
	double most_latency;	/* as a multiple of it */
	double tolerance;	/* for drift from a baseline */
};
