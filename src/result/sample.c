/* A sample's keys, on the control channel. */
#include "result/sample.h"

static const struct field flow_sample_fields[] = {
	COUNT(flow_sample, start_ns, REQUIRED),	  COUNT(flow_sample, last_ns, REQUIRED),
	COUNT(flow_sample, sent, REQUIRED),	  COUNT(flow_sample, confirmed, REQUIRED),
	COUNT(flow_sample, lost, REQUIRED),	  COUNT(flow_sample, ready_ns, REQUIRED),
	COUNT(flow_sample, arrived_ns, REQUIRED), COUNT(flow_sample, arrived, REQUIRED),
	COUNT(flow_sample, uncounted, REQUIRED),  COUNT(flow_sample, warmup_ns, REQUIRED),
	COUNT(flow_sample, window, REQUIRED),
};
static const struct record flow_sample_record = ROW_OF(flow_sample);

static const struct field sample_fields[] = {
	RECORDS(sample, readings, flow_sample, 0),
	COUNT(sample, now_ns),
	COUNT(sample, unproved_rails),
	NUMBER(sample, cpu_percent),
	RECORDS(sample, counters, counter_row, 0),
	RECORDS(sample, other_devices, port, 0),
	NESTED_AS("latency", sample, latency, latency_row, 0),
	RECORDS(sample, device_latencies, latency_row, 0),
	RECORDS(sample, percentiles, percentile, 0),
	NESTED_AS("period_latency", sample, period_latency, latency_row, 0),
};
const struct record sample_record = RECORD_OF(sample);
