/*
 * A result: one test at one size. docs/result.schema.json says what each member holds, and
 * record.h how each type is absent.
 */
#pragma once

#include "host/counters.h"
#include "result/record.h"
#include "spec/provider.h"

enum end { CLIENT, SERVER, ENDS };
enum direction { DIRECTION_UNKNOWN = -1, DIRECTION_FORWARD, DIRECTION_REVERSE, DIRECTION_BOTH };
enum result_status {
	RESULT_OK,
	RESULT_FAILED,
	RESULT_ERROR,
	RESULT_UNSUPPORTED,
	RESULT_INTERRUPTED
};
enum bound { BOUND_MIN, BOUND_MAX, BOUND_EQUAL };
enum check_verdict { CHECK_PASS, CHECK_FAIL, CHECK_UNMEASURED };

/* What the counters say of the devices that a result names, from better to worse. */
enum traffic_path {
	TRAFFIC_UNCHECKED = -1,
	TRAFFIC_CONFIRMED,
	TRAFFIC_UNCONFIRMED,
	TRAFFIC_ELSEWHERE
};

/* Indexed by the enums above, and NULL-terminated. */
extern const char *const end_names[], *const direction_names[], *const result_status_names[];
extern const char *const check_verdict_names[], *const traffic_path_names[];

/* Rates may be added up if the shortest of their runs lasted this share of the longest. */
#define LEAST_OVERLAP 0.8

/* Past this share, the link did not carry all the traffic, or it reports a wrong rate. */
#define LINK_SHARE_MAX 1.01

struct traffic {
	double iterations, seconds, bytes_per_s, messages_per_s, lost;
};

struct latency {
	double min, mean, stdev, p50, p99, p99_9, max;
};

/* Each of these has a row in the table of metrics. */
struct figures {
	struct traffic total;
	struct traffic forward, reverse; /* when both ends send */
	double link_share;
	struct latency latency_us;
};

/* One device's part of a result, or one period's. */
struct part {
	const char *domain, *peer_domain;
	double from_seconds, to_seconds;
	struct figures figures;
	struct json_t *unknown;
};

/* Periods that follow each other. Where they are several, `whole` has no latency. */
struct timeline_row {
	struct part whole, worst, best;
	double periods, mean_latency_us;
};

struct percentiles {
	struct percentile {
		double percent, latency_us;
	} * each;
	size_t count;
};

/* Environment variables, or options as they were typed. */
struct variables {
	struct variable {
		const char *name, *value;
	} * each;
	size_t count;
};

struct named_counts {
	struct named_count {
		const char *name;
		double value;
	} * each;
	size_t count;
};

/* How far a device's counters moved in a run. */
struct counter_changes {
	double of_kind[COUNTER_KINDS];
	struct named_counts by_name;	/* those that tell of trouble */
	const char *uncounted;		/* why there may have been more errors */
	struct named_counts since_boot; /* not changes: those of trouble that are above 0 */
	struct json_t *unknown;
};

/* A GPU, and the way to it from an adapter. Its kind is empty if there is none. */
struct gpu_facts {
	const char *kind, *name, *bus_id, *path, *pcie, *acs, *iommu;
	const char *registration; /* in a result */
	const char *device;	  /* in a survey */
	double number, buffer_bytes;
	struct json_t *unknown;
};

struct port {
	const char *domain, *name, *interface, *link_layer, *state, *address, *subnet, *gid;
	const char *driver, *firmware, *guid, *pcie, *pcie_switch;
	double port, link_bytes_per_s, data_bytes_per_s, mtu, numa_node;
	double connection_bytes_per_s;	    /* the most that one connection can take of a bond */
	const char *members, *down_members; /* of the bond under it */
	const char *near_cpus;		    /* only if it was polled from another */
	bool internal;			    /* it cannot reach another node */
	struct counter_changes counters;
	struct gpu_facts gpu;
	const char *carried_by; /* what carried the traffic in its place */
	struct json_t *unknown;
};

/* What one end really used. Its host is empty if it never got that far. */
struct setup {
	const char *host, *domain, *libfabric, *library, *kernel, *clock, *memory, *gpu;
	struct counts cpus;
	double page_bytes, send_offset_bytes, receive_offset_bytes, inject_bytes, receive_depth;
	double copied_bytes, staged_bytes, locked_memory_bytes;
	double cpu_percent, cpu_wait_percent, cpu_quota;
	bool unified_progress;
	struct variables environment;
	LIST(struct port) devices;
	struct json_t *unknown;
};

struct settings {
	const char *wait, *pages, *multicast, *write_method;
	const char *traffic_class_variable; /* the one that gave the class, if no option did */
	enum answer verify, inject, relaxed_ordering;
	bool copied, common_tags, poll_memory, shared_receive, region_per_lane, on_demand;
	double threads, window, receive_depth, warmup_iterations, batch, signal_every, burst;
	double receiver_rest_ns, eager_bytes, footprint_bytes, traffic_class;
	double warmup_seconds, gap_seconds, interval_seconds, paced_messages_per_s;
	struct json_t *unknown;
};

/* One figure held against one bound. */
struct check {
	const char *name;  /* the option that asked for it */
	const char *where; /* the device, if it is about one */
	enum unit unit;
	enum bound bound;
	double limit, measured, baseline, margin;
	enum check_verdict verdict;
	const char *reason; /* why it could not be measured */
	struct json_t *unknown;
};

struct repeats {
	double count;
	const char *figure;
	LIST(double) values;
	double min, max, spread;
};

/* A node's part in a pattern, or in latency under load. */
struct node_share {
	const char *host;
	uint64_t node;
	double sent_bytes_per_s, received_bytes_per_s;
	double quiet_p99_us, loaded_p99_us;
	struct json_t *unknown;
};

struct flow_rate {
	const char *from, *to;
	double bytes_per_s;
};

/* Loaded latency over quiet latency. */
struct impact {
	double mean, p99;
};

struct result {
	struct figures figures; /* first, so that a metric has the same offset in a part's */

	const char *section, *source, *provider, *fabric;
	enum test_kind test;
	enum endpoint endpoint;
	enum op op;
	uint64_t size;
	enum direction direction;
	double lanes;

	enum result_status status;
	const char *reason;
	struct strings warnings;
	LIST(struct check) checks;
	bool whole;    /* it ran to its end, so its checks give its status */
	bool optional; /* compare tried it unasked */
	double corrupt;
	double stall_seconds; /* the longest that a flow of an overlap stood still; not saved */
	enum answer rate_reached;
	struct counts left_out;

	struct setup ends[ENDS];
	enum answer same_host;
	enum traffic_path traffic;
	bool looped; /* an RDMA port sent to itself */
	struct settings settings;

	struct percentiles percentiles;
	LIST(struct part) devices, intervals;
	double interval_count;
	struct part peak_interval, worst_interval;
	LIST(struct timeline_row) timeline;
	double started_seconds; /* when its first period began, on the events' clock */
	struct repeats repeats;

	/* In a cluster. */
	const char *domain;
	double pairs;
	struct counts nodes;
	uint64_t node;

	/* Of a pattern, and of latency under a load. */
	const char *pattern, *load;
	double steps, flows, partners;
	uint64_t seed;
	double total_bytes_per_s, least_node_bytes_per_s, load_bytes_per_s;
	struct flow_rate slowest_flow;
	struct latency quiet_latency_us;
	struct impact impact;
	LIST(struct node_share) shares;

	struct json_t *unknown;
};

struct results {
	struct result *each;
	size_t count;
};

extern const struct record result_record, part_record, setup_record, port_record, settings_record;
extern const struct record check_record, counter_changes_record, variable_record;
extern const struct record gpu_facts_record, percentile_record, figures_record;
extern const struct record latency_record, node_share_record;

/* A result with its identity, and the status "ok". `size` may be NOT_SET. */
void result_init(struct result *result, const struct spec *spec, const char *provider,
		 enum endpoint endpoint, uint64_t size);
void result_clear(struct result *result);

/* Adds a copy, and gives it. */
struct result *results_add(struct results *results, const struct result *result);
void results_free(struct results *results);

/* Give it the status that fits the error, and the reason. */
void result_fail(struct result *result, const struct error *err);

/* Whether it ran to its end, whatever its checks then made of the figures. */
bool result_is_whole(const struct result *result);

/* Whether it ran to its end with every payload checked. */
static inline bool result_is_verified(const struct result *result)
{
	return result->settings.verify == YES && result_is_whole(result);
}

/* A path that "compare" tried unasked, and that did not work, counts against no verdict. */
bool result_is_excused(const struct result *result);

/* The exit status that a result calls for. An interruption's is the caller's to know. */
int result_exit_status(const struct result *result);

size_t result_count_checks(const struct result *result, enum check_verdict verdict);

/* "tcp;ofi_rxm rdm", "efa-direct rdm" */
struct text path_name(const char *provider, const char *fabric, enum endpoint endpoint);

static inline struct text result_path_name(const struct result *result)
{
	return path_name(result->provider, result->fabric, result->endpoint);
}

/* Whether its latency is of a whole operation, and not half of a round trip. */
bool result_times_completion(const struct result *result);

/* Whether the lanes were open and a run was planned. */
static inline bool result_has_settings(const struct result *result)
{
	return is_known(result->settings.window);
}

/* Whether it stands for all the flows of a pattern, or for all the pairs under a load. */
static inline bool result_is_of_pattern(const struct result *result)
{
	return *result->pattern || *result->load;
}

static inline bool result_has_repeats(const struct result *result)
{
	return is_known(result->repeats.count);
}

/* "DSCP 26", or "DSCP 26 (from NCCL_IB_TC)". Empty if it is unknown, or a plain 0. */
struct text settings_class_text(const struct settings *settings);

/* Record what the system tells of a device. */
void port_describe(struct port *port, const struct device *device);

/* Add what is amiss with a port's set-up, each in words that can follow its name. */
void port_list_flaws(const struct port *port, struct strings *flaws);

/* "GPU 3 (0000:4f:00.0, same switch)" */
struct text gpu_title(const struct gpu_facts *gpu);

/* An end's device, whose texts are borrowed. Past the last comes one of which nothing is known. */
struct port setup_device(const struct setup *setup, size_t index);

/* Empty if there is none of that name. */
const char *variables_get(const struct variables *variables, const char *name);

/* NULL or an empty value removes it. */
void variables_set(struct variables *variables, const char *name, const char *value);
void variables_free(struct variables *variables);

/* Empty for one that is absent. */
const char *endpoint_text(enum endpoint endpoint);
const char *direction_text(enum direction direction);
