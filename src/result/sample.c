/* A sample's keys, on the control channel. */
#include "result/sample.h"

static const struct field reading_fields[] = {
	COUNT(reading, start_ns, REQUIRED), COUNT(reading, last_ns, REQUIRED),
	COUNT(reading, sent, REQUIRED),	    COUNT(reading, confirmed, REQUIRED),
	COUNT(reading, lost, REQUIRED),
};
static const struct record reading_record = RECORD_OF(reading);

static const struct field latency_fields[] = {
	NUMBER(latency, min), NUMBER(latency, mean),  NUMBER(latency, stdev), NUMBER(latency, p50),
	NUMBER(latency, p99), NUMBER(latency, p99_9), NUMBER(latency, max),
};
const struct record latency_record = RECORD_OF(latency);

static const struct field sample_fields[] = {
	RECORDS(sample, readings, reading, 0),
	COUNT(sample, now_ns),
	COUNT(sample, unproved_rails),
	NUMBER(sample, cpu_percent),
	RECORDS(sample, counters, counter_changes, 0),
	NESTED(sample, latency, latency, 0),
	RECORDS(sample, device_latencies, latency, 0),
	RECORDS(sample, percentiles, percentile, 0),
	NESTED(sample, period_latency, latency, 0),
};
const struct record sample_record = RECORD_OF(sample);
