/* What a cluster run adds to a document: rails, nodes, pairs and suspects. */
#pragma once

#include "result/metric.h"

enum pair_status {
	STATUS_PAIR_OK,
	STATUS_PAIR_INHERITED,	 /* good in the run that this one retests */
	STATUS_PAIR_CROWDED,	 /* bad only while others ran */
	STATUS_PAIR_RECOVERED,	 /* it failed once, or was bad once though it ran alone */
	STATUS_PAIR_BAD,	 /* and accounted for */
	STATUS_PAIR_BROKEN,	 /* the same, but it could not be measured */
	STATUS_PAIR_UNCONFIRMED, /* neither cleared nor blamed */
	STATUS_PAIR_UNTESTED,
	PAIR_STATUSES,
};

enum node_status { NODE_OK, NODE_UNTESTED, NODE_FAILED, NODE_SUSPECT, NODE_MISSING };
enum suspect_kind { SUSPECT_NODE, SUSPECT_LINK, SUSPECT_GROUP };
enum repair_state { REPAIR_FIXED, REPAIR_NOT_RETESTED, REPAIR_STILL_BAD };

/* Indexed by the enums above, and NULL-terminated. */
extern const char *const pair_status_names[], *const node_status_names[];
extern const char *const suspect_kind_names[], *const repair_state_names[];

/* The checks that a summary of the fleet has besides the limits. */
#define BAD_PAIRS_CHECK "bad-pairs"
#define UNDER_LOAD_CHECK "misses-under-load"
#define BAD_NODES_CHECK "bad-nodes"		/* a pattern's */
#define INTERMITTENT_CHECK "intermittent-nodes" /* only in files of release 0.2 */

static inline bool pair_status_is_good(enum pair_status status)
{
	return status < STATUS_PAIR_BAD;
}

static inline bool pair_status_is_bad(enum pair_status status)
{
	return status == STATUS_PAIR_BAD || status == STATUS_PAIR_BROKEN;
}

/* One figure for each of a rail's columns. */
struct column_values {
	double *each;
	size_t count;
};

/* ABSENT past the last. */
double column_value(const struct column_values *values, size_t column);

/* The median latency of the pairs that have so many switches between them. */
struct distance_usual {
	uint64_t switches; /* NOT_SET where the topology has no path */
	double usual;
};

/* One test at one size, in one direction. */
struct fleet_column {
	const char *section;
	enum test_kind test;
	enum op op;
	uint64_t size;
	double lanes;
	enum direction direction;
	enum unit unit;
	struct variables options;
	double usual, total, total_of;
	bool screened; /* its figures are brief ones, but for those that were retested */
	LIST(struct distance_usual) distances;
	struct json_t *unknown;
};

struct fleet_rail {
	const char *provider, *domain;
	const char *reason;    /* a fault that is laid to no component, and fails the run */
	const char *interface; /* those that were used, where there is no domain */
	enum traffic_path traffic;
	struct strings departures;
	LIST(struct fleet_column) columns;
	struct json_t *unknown;
};

struct node_rail {
	struct column_values medians;
	const char *switch_name;
	uint64_t port, place; /* the switch's port, and the node's place in the order by leaf */
	struct setup setup;
	struct json_t *unknown;
};

struct fleet_node {
	const char *host, *reason;
	uint64_t rank, suspect;
	enum node_status status;
	bool unlisted;	   /* --pairs-file has no pair of it */
	double rail_turns; /* the most that its rails took, if they slowed each other */
	LIST(struct node_rail) rails;
	struct json_t *unknown;
};

/* `rail`, `a` and `b` are places in the fleet's rails and nodes. */
struct fleet_pair {
	uint32_t rail, a, b;
	enum pair_status status;
	struct column_values values;
};

/* Who a suspect is. */
struct culprit {
	enum suspect_kind kind;
	struct counts ranks;
	struct strings hosts, domains;
	const char *hostlist;
	const char *switch_name; /* where a node is cabled, or what a group is behind */
	uint64_t port;
};

struct host_command {
	const char *host, *command;
};

struct fleet_suspect {
	struct culprit culprit;
	struct counts nodes;
	uint64_t rail;
	bool absent, intermittent;
	const char *direction, *reason;
	struct strings departures;
	LIST(struct host_command) reproduce;
	struct json_t *unknown;
};

struct host_group {
	struct strings hosts;
};

/*
 * Pairs between its two groups are slow only together. The rates are the mean of those pairs. Where
 * the nodes that share the link are not known, the first group is empty and the second has all.
 */
struct fleet_contention {
	LIST(struct host_group) groups;
	const char *hostlist, *switch_name; /* of the first group */
	const char *section, *reason;
	uint64_t rail, size;
	double pairs, alone_bytes_per_s, loaded_bytes_per_s, oversubscription;
	struct json_t *unknown;
};

/*
 * A node that was bad with several partners, at these times, and good when it was retested. It is
 * a suspect too, except in a file of release 0.2 if it missed no limit.
 */
struct fleet_intermittent {
	const char *host, *domain, *reason;
	uint64_t node, rail;
	struct strings times, partners;
	bool missed_limit;
	struct json_t *unknown;
};

struct repair {
	enum repair_state state;
	struct culprit culprit;
	struct json_t *unknown;
};

struct round_time {
	double pairs, seconds, measuring_seconds;
};

struct pair_counts {
	double with_status[PAIR_STATUSES];
};

#define SLURM_ADDRESS_SOURCE "SLURM_TOPOLOGY_ADDR"

/* Its source is empty if there was none. Slurm's have hosts, and no adapters or cables. */
struct topology_summary {
	const char *source;
	double switches, leaves, hosts, adapters, cables;
	struct strings cabling; /* what is odd in it */
};

/* How the run was held. */
struct fleet_run {
	const char *pairing, *baseline_started, *exclude;
	uint64_t partners, seed;
	double rails_at_once; /* the most that a pair was to run so, if that is several */
	double nodes_tested, retests, seconds, expected_devices;
	double only_contended; /* pairs that have a figure only from under contention */
	double left_over; /* bad figures that were laid to nothing, and were as rare as noise */
	double outlier_bandwidth, outlier_latency, tolerance;
	struct pair_counts pairs;
	LIST(struct round_time) rounds;
	enum answer relative;
	struct topology_summary topology;
	struct strings warnings;
	struct json_t *unknown;
};

/* Only a cluster's document has these lists. It always has its nodes. */
struct fleet {
	struct fleet_run cluster;
	LIST(struct fleet_suspect) suspects;
	LIST(struct fleet_contention) contention;
	LIST(struct fleet_intermittent) intermittent;
	LIST(struct repair) repairs;
	LIST(struct fleet_rail) rails;
	LIST(struct fleet_node) nodes;
	LIST(struct fleet_pair) pairs;
	LIST(struct fleet_pair) replaced_pairs; /* as they were before a retest cleared them */
};

extern const struct record fleet_record, fleet_suspect_record, repair_record, fleet_rail_record;
extern const struct record fleet_node_record, node_rail_record, fleet_column_record, culprit_record;
extern const struct record fleet_pair_record, topology_summary_record;
extern const struct record fleet_contention_record, fleet_intermittent_record;

static inline bool fleet_has_only_patterns(const struct fleet *fleet)
{
	return fleet->rails.count && !fleet->rails.each->columns.count && !fleet->pairs.count;
}

/* NULL if there is no such rail or node. */
const struct node_rail *fleet_node_rail(const struct fleet *fleet, size_t node, size_t rail);

/* What the node gave with its partners, or ABSENT. */
double fleet_node_median(const struct fleet *fleet, size_t node, size_t rail, size_t column);

/* Its host, or "rank 5". */
struct text fleet_node_name(const struct fleet *fleet, size_t node);

/* "verbs on mlx5_0" */
struct text rail_title(const char *provider, const char *domain);

/* Make the list of hosts to exclude, from the suspects. */
void fleet_list_excluded(struct fleet *fleet);
