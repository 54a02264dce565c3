/* A result's keys. Those that a verdict or a figure rests on are CHECKED. */
#include "result/result.h"
#include "result/sample.h"

const char *const end_names[] = { "client", "server", NULL };
const char *const direction_names[] = { "forward", "reverse", "both", NULL };
const char *const result_status_names[] = { "ok",	   "failed",	  "error",
					    "unsupported", "interrupted", NULL };
const char *const check_verdict_names[] = { "pass", "fail", "unmeasured", NULL };
const char *const traffic_path_names[] = { "confirmed", "not confirmed", "elsewhere", NULL };
static const char *const bound_names[] = { "min", "max", "equal", NULL };

static const struct field part_fields[] = {
	TEXT(part, domain),
	TEXT(part, peer_domain),
	NUMBER(part, from_seconds),
	NUMBER(part, to_seconds),
	NESTED_AS(NULL, part, figures, figures, 0),
	UNKNOWN_MEMBERS(part),
};
const struct record part_record = RECORD_OF(part);

static const struct field timeline_row_fields[] = {
	WHOLE(timeline_row, periods),
	NUMBER(timeline_row, mean_latency_us),
	NESTED(timeline_row, worst, part, 0),
	NESTED(timeline_row, best, part, 0),
	NESTED_AS(NULL, timeline_row, whole, part, 0), /* last, since it takes what is left */
};
static const struct record timeline_row_record = RECORD_OF(timeline_row);

static const struct field percentile_fields[] = {
	NUMBER(percentile, percent),
	NUMBER(percentile, latency_us),
};
const struct record percentile_record = RECORD_OF(percentile);

static const struct field variable_fields[] = { TEXT(variable, name), TEXT(variable, value) };
const struct record variable_record = RECORD_OF(variable);

static const struct field named_count_fields[] = {
	TEXT(named_count, name),
	WHOLE(named_count, value),
};
static const struct record named_count_record = RECORD_OF(named_count);

#define COUNTER(text, kind)                                                                        \
	{                                                                                          \
		text, offsetof(struct counter_changes, of_kind[kind]), .type = FIELD_WHOLE         \
	}

static const struct field counter_changes_fields[] = {
	COUNTER("bytes_sent", COUNTER_BYTES_SENT),
	COUNTER("bytes_received", COUNTER_BYTES_RECEIVED),
	COUNTER("packets_sent", COUNTER_PACKETS_SENT),
	COUNTER("packets_received", COUNTER_PACKETS_RECEIVED),
	COUNTER("errors", COUNTER_ERRORS),
	COUNTER("retransmits", COUNTER_RETRANSMITS),
	COUNTER("congestion", COUNTER_CONGESTION),
	RECORDS(counter_changes, by_name, named_count, AS_MAP),
	TEXT(counter_changes, uncounted),
	RECORDS(counter_changes, since_boot, named_count, AS_MAP),
	UNKNOWN_MEMBERS(counter_changes),
};
const struct record counter_changes_record = RECORD_OF(counter_changes);
const struct record counter_row_record = ROW_OF(counter_changes);

static const struct field gpu_facts_fields[] = {
	TEXT(gpu_facts, device),       TEXT(gpu_facts, kind),	       WHOLE(gpu_facts, number),
	TEXT(gpu_facts, name),	       TEXT(gpu_facts, bus_id),	       TEXT(gpu_facts, path),
	TEXT(gpu_facts, pcie),	       TEXT(gpu_facts, acs),	       TEXT(gpu_facts, iommu),
	TEXT(gpu_facts, registration), WHOLE(gpu_facts, buffer_bytes), UNKNOWN_MEMBERS(gpu_facts),
};
const struct record gpu_facts_record = RECORD_OF(gpu_facts);

static const struct field port_fields[] = {
	TEXT(port, name),
	WHOLE(port, port),
	TEXT(port, interface),
	TEXT(port, link_layer),
	TEXT(port, state),
	NUMBER(port, link_bytes_per_s),
	NUMBER(port, data_bytes_per_s),
	WHOLE(port, mtu),
	TEXT(port, driver),
	TEXT(port, firmware),
	TEXT(port, guid),
	TEXT(port, pcie),
	TEXT(port, pcie_switch),
	WHOLE(port, numa_node),
	TEXT(port, domain),
	TEXT(port, address),
	TEXT(port, subnet),
	TEXT(port, gid),
	TEXT(port, members),
	TEXT(port, down_members),
	NUMBER(port, connection_bytes_per_s),
	TEXT(port, near_cpus),
	FLAG(port, internal),
	NESTED(port, counters, counter_changes, 0),
	TEXT(port, carried_by),
	NESTED(port, gpu, gpu_facts, 0),
	UNKNOWN_MEMBERS(port),
};
const struct record port_record = RECORD_OF(port);

static const struct field setup_fields[] = {
	TEXT(setup, host),
	TEXT(setup, domain),
	COUNTS(setup, cpus),
	TEXT(setup, libfabric),
	TEXT(setup, library),
	TEXT(setup, kernel),
	TEXT(setup, memory),
	TEXT(setup, gpu),
	WHOLE(setup, page_bytes),
	FLAG(setup, unified_progress),
	WHOLE(setup, send_offset_bytes),
	WHOLE(setup, receive_offset_bytes),
	WHOLE(setup, inject_bytes),
	WHOLE(setup, copied_bytes),
	WHOLE(setup, staged_bytes),
	WHOLE(setup, receive_depth),
	NUMBER(setup, cpu_quota),
	WHOLE(setup, locked_memory_bytes),
	RECORDS(setup, environment, variable, AS_MAP),
	RECORDS(setup, devices, port, 0),
	TEXT(setup, clock),
	NUMBER(setup, cpu_percent),
	NUMBER(setup, cpu_wait_percent),
	UNKNOWN_MEMBERS(setup),
};
const struct record setup_record = RECORD_OF(setup);

static const struct field settings_fields[] = {
	TEXT(settings, wait),
	TEXT(settings, pages),
	ANSWER(settings, verify),
	WHOLE(settings, threads),
	WHOLE(settings, window),
	WHOLE(settings, receive_depth),
	WHOLE(settings, warmup_iterations),
	NUMBER(settings, warmup_seconds),
	TEXT(settings, write_method),
	FLAG(settings, copied),
	FLAG(settings, poll_memory),
	FLAG(settings, shared_receive),
	FLAG(settings, region_per_lane),
	FLAG(settings, on_demand),
	TEXT(settings, multicast),
	WHOLE(settings, receiver_rest_ns),
	FLAG(settings, common_tags),
	WHOLE(settings, eager_bytes),
	WHOLE(settings, batch),
	WHOLE(settings, signal_every),
	WHOLE(settings, burst),
	WHOLE(settings, footprint_bytes),
	WHOLE(settings, traffic_class),
	TEXT(settings, traffic_class_variable),
	ANSWER(settings, relaxed_ordering),
	NUMBER(settings, gap_seconds),
	NUMBER(settings, interval_seconds),
	NUMBER(settings, paced_messages_per_s),
	ANSWER(settings, inject),
	UNKNOWN_MEMBERS(settings),
};
const struct record settings_record = RECORD_OF(settings);

static const struct field check_fields[] = {
	TEXT(check, name, REQUIRED),
	TEXT(check, where),
	WORD(check, unit, enum unit, unit_names, REQUIRED),
	WORD(check, bound, enum bound, bound_names, REQUIRED),
	NUMBER(check, limit, REQUIRED),
	NUMBER(check, measured, CHECKED),
	FIELD(check, margin, double, FIELD_SIGNED),
	WORD(check, verdict, enum check_verdict, check_verdict_names, REQUIRED),
	TEXT(check, reason),
	NUMBER(check, baseline, CHECKED),
	UNKNOWN_MEMBERS(check),
};
const struct record check_record = RECORD_OF(check);

static const struct field repeats_fields[] = {
	WHOLE(repeats, count),
	TEXT(repeats, figure),
	{ "values", offsetof(struct repeats, values), FIELD_NUMBER, .traits = AS_LIST },
	NUMBER(repeats, min),
	NUMBER(repeats, max),
	NUMBER(repeats, spread),
};
static const struct record repeats_record = RECORD_OF(repeats);

static const struct field latency_fields[] = {
	NUMBER(latency, min), NUMBER(latency, mean),  NUMBER(latency, stdev), NUMBER(latency, p50),
	NUMBER(latency, p99), NUMBER(latency, p99_9), NUMBER(latency, max),
};
const struct record latency_record = RECORD_OF(latency);
const struct record latency_row_record = ROW_OF(latency);

static const struct field node_share_fields[] = {
	TEXT(node_share, host),
	COUNT(node_share, node),
	NUMBER(node_share, sent_bytes_per_s),
	NUMBER(node_share, received_bytes_per_s),
	NUMBER(node_share, quiet_p99_us),
	NUMBER(node_share, loaded_p99_us),
	UNKNOWN_MEMBERS(node_share),
};
const struct record node_share_record = RECORD_OF(node_share);

static const struct field flow_rate_fields[] = {
	TEXT(flow_rate, from),
	TEXT(flow_rate, to),
	NUMBER(flow_rate, bytes_per_s),
};
static const struct record flow_rate_record = RECORD_OF(flow_rate);

static const struct field impact_fields[] = { NUMBER(impact, mean), NUMBER(impact, p99) };
static const struct record impact_record = RECORD_OF(impact);

static const struct field result_fields[] = {
	TEXT(result, section, CHECKED),
	WORD(result, test, enum test_kind, test_names, REQUIRED),
	TEXT(result, provider, CHECKED),
	TEXT(result, fabric, CHECKED),
	WORD(result, endpoint, enum endpoint, endpoint_names, CHECKED),
	WORD(result, op, enum op, op_names, REQUIRED),
	COUNT(result, size, CHECKED),
	WORD(result, direction, enum direction, direction_names, 0),
	WHOLE(result, lanes, CHECKED),
	WORD(result, status, enum result_status, result_status_names, REQUIRED),
	TEXT(result, reason, CHECKED),
	TEXT(result, source),
	TEXT(result, domain),
	WHOLE(result, pairs),
	COUNTS(result, nodes),
	COUNT(result, node),
	NESTED_AS("client", result, ends[CLIENT], setup, CHECKED),
	NESTED_AS("server", result, ends[SERVER], setup, CHECKED),
	ANSWER(result, same_host, CHECKED),
	WORD(result, traffic, enum traffic_path, traffic_path_names, CHECKED),
	FLAG(result, looped),
	NESTED(result, settings, settings, 0),
	NESTED_AS(NULL, result, figures, figures, 0),
	TEXT(result, pattern),
	TEXT(result, load),
	WHOLE(result, steps),
	WHOLE(result, flows),
	WHOLE(result, partners),
	COUNT(result, seed),
	NUMBER(result, total_bytes_per_s, CHECKED),
	NUMBER(result, least_node_bytes_per_s, CHECKED),
	NESTED(result, slowest_flow, flow_rate, 0),
	NUMBER(result, load_bytes_per_s),
	NESTED(result, quiet_latency_us, latency, 0),
	NESTED(result, impact, impact, 0),
	RECORDS(result, shares, node_share, 0),
	RECORDS(result, percentiles, percentile, 0),
	RECORDS(result, devices, part, CHECKED),
	NESTED(result, peak_interval, part, 0),
	NESTED(result, worst_interval, part, 0),
	WHOLE(result, interval_count),
	RECORDS(result, intervals, part, 0),
	RECORDS(result, timeline, timeline_row, 0),
	NUMBER(result, started_seconds),
	NESTED(result, repeats, repeats, 0),
	WHOLE(result, corrupt, CHECKED),
	ANSWER(result, rate_reached),
	COUNTS(result, left_out),
	TEXTS(result, warnings, CHECKED),
	FLAG(result, optional),
	FLAG(result, whole),
	RECORDS(result, checks, check, CHECKED),
	UNKNOWN_MEMBERS(result),
};
const struct record result_record = RECORD_OF(result);
