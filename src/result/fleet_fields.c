/* A cluster run's keys. */
#include "result/fleet.h"

#include "base/json.h"

const char *const pair_status_names[] = { "ok",	    "inherited",   "crowded",  "recovered", "bad",
					  "broken", "unconfirmed", "untested", NULL };
const char *const node_status_names[] = { "ok", "untested", "failed", "suspect", "absent", NULL };
const char *const suspect_kind_names[] = { "node", "link", "group", NULL };
const char *const repair_state_names[] = { "fixed", "not retested", "still bad", NULL };

/* The key is a word of C. */
#define SWITCH_NAME(owner)                                                                         \
	{                                                                                          \
		"switch", offsetof(struct owner, switch_name), .type = FIELD_TEXT                  \
	}

static const struct field distance_usual_fields[] = {
	COUNT(distance_usual, switches),
	NUMBER(distance_usual, usual),
};
static const struct record distance_usual_record = RECORD_OF(distance_usual);

static const struct field fleet_column_fields[] = {
	TEXT(fleet_column, section),
	WORD(fleet_column, test, enum test_kind, test_names, REQUIRED),
	WORD(fleet_column, op, enum op, op_names, REQUIRED),
	COUNT(fleet_column, size, REQUIRED),
	WHOLE(fleet_column, lanes),
	WORD(fleet_column, direction, enum direction, direction_names, REQUIRED),
	WORD(fleet_column, unit, enum unit, unit_names, REQUIRED),
	RECORDS(fleet_column, options, variable, AS_MAP),
	NUMBER(fleet_column, usual),
	RECORDS(fleet_column, distances, distance_usual, 0),
	NUMBER(fleet_column, total),
	WHOLE(fleet_column, total_of),
	FLAG(fleet_column, screened),
	UNKNOWN_MEMBERS(fleet_column),
};
const struct record fleet_column_record = RECORD_OF(fleet_column);

static const struct field fleet_rail_fields[] = {
	TEXT(fleet_rail, provider),
	TEXT(fleet_rail, domain),
	TEXT(fleet_rail, reason),
	RECORDS(fleet_rail, columns, fleet_column, REQUIRED),
	TEXT(fleet_rail, interface),
	WORD(fleet_rail, traffic, enum traffic_path, traffic_path_names, 0),
	TEXTS(fleet_rail, departures, 0),
	UNKNOWN_MEMBERS(fleet_rail),
};
const struct record fleet_rail_record = RECORD_OF(fleet_rail);

static const struct field node_rail_fields[] = {
	FIELD(node_rail, medians, struct column_values, FIELD_NUMBER, AS_LIST),
	SWITCH_NAME(node_rail),
	COUNT(node_rail, port),
	COUNT(node_rail, place),
	NESTED(node_rail, setup, setup, 0),
	UNKNOWN_MEMBERS(node_rail),
};
const struct record node_rail_record = RECORD_OF(node_rail);

static const struct field fleet_node_fields[] = {
	TEXT(fleet_node, host),
	COUNT(fleet_node, rank),
	WORD(fleet_node, status, enum node_status, node_status_names, REQUIRED),
	TEXT(fleet_node, reason),
	COUNT(fleet_node, suspect),
	FLAG(fleet_node, unlisted),
	WHOLE(fleet_node, rail_turns),
	RECORDS(fleet_node, rails, node_rail, 0),
	UNKNOWN_MEMBERS(fleet_node),
};
const struct record fleet_node_record = RECORD_OF(fleet_node);

/* There can be half a million pairs, so each is a bare row: [rail, a, b, status, figure...]. */
enum { RAIL, A, B, STATUS, FIRST_VALUE };

static json_t *pair_to_json(const void *value)
{
	const struct fleet_pair *pair = value;
	json_t *row =
		json_pack("[iiis]", pair->rail, pair->a, pair->b, pair_status_names[pair->status]);

	list_for_each(figure, pair->values)
		json_array_append_new(row, is_known(*figure) ? json_real(*figure) : json_null());
	return row;
}

static uint32_t index_at(const json_t *row, size_t place)
{
	const json_t *index = json_array_get(row, place);

	return json_is_whole(index) ? (uint32_t)MIN(json_number_value(index), UINT32_MAX)
				    : UINT32_MAX;
}

static int pair_from_json(void *value, json_t *row, struct error *err)
{
	const char *word = json_string_value(json_array_get(row, STATUS));
	int status = word ? text_index(pair_status_names, word) : -1;
	struct fleet_pair *pair = value;

	(void)err;
	if (status < 0) { /* as a pair of no rail, it is then left out */
		*pair = (struct fleet_pair){ .rail = UINT32_MAX };
		return 0;
	}
	*pair = (struct fleet_pair){ index_at(row, RAIL), index_at(row, A), index_at(row, B),
				     .status = (enum pair_status)status };
	for (size_t i = FIRST_VALUE; i < json_array_size(row); i++) {
		const json_t *figure = json_array_get(row, i);

		*LIST_ADD(pair->values) =
			json_is_number(figure) ? json_number_value(figure) : ABSENT;
	}
	return 0;
}

static const struct field pair_values[] = {
	FIELD(fleet_pair, values, struct column_values, FIELD_NUMBER, AS_LIST),
};
const struct record fleet_pair_record = { sizeof(struct fleet_pair), 1, pair_values,
					  .to_json = pair_to_json, .from_json = pair_from_json };

static const struct field culprit_fields[] = {
	WORD(culprit, kind, enum suspect_kind, suspect_kind_names, REQUIRED),
	FIELD(culprit, ranks, struct counts, FIELD_COUNT, AS_LIST | REQUIRED),
	TEXTS(culprit, hosts, REQUIRED),
	TEXT(culprit, hostlist),
	TEXTS(culprit, domains, REQUIRED),
	SWITCH_NAME(culprit),
	COUNT(culprit, port),
};
const struct record culprit_record = RECORD_OF(culprit);

static const struct field host_command_fields[] = {
	TEXT(host_command, host),
	TEXT(host_command, command),
};
static const struct record host_command_record = RECORD_OF(host_command);

static const struct field fleet_suspect_fields[] = {
	NESTED_AS(NULL, fleet_suspect, culprit, culprit, 0),
	COUNTS(fleet_suspect, nodes),
	COUNT(fleet_suspect, rail),
	FLAG(fleet_suspect, absent),
	FLAG(fleet_suspect, intermittent),
	TEXT(fleet_suspect, direction),
	TEXT(fleet_suspect, reason),
	TEXTS(fleet_suspect, departures, 0),
	RECORDS(fleet_suspect, reproduce, host_command, 0),
	UNKNOWN_MEMBERS(fleet_suspect),
};
const struct record fleet_suspect_record = RECORD_OF(fleet_suspect);

/* A group is a bare list of hosts. */
static json_t *group_to_json(const void *value)
{
	const struct host_group *group = value;
	json_t *hosts = json_array();

	list_for_each(host, group->hosts)
		json_array_append_new(hosts, json_string(*host));
	return hosts;
}

static int group_from_json(void *value, json_t *hosts, struct error *err)
{
	struct host_group *group = value;

	(void)err;
	for (size_t i = 0; i < json_array_size(hosts); i++)
		if (json_is_string(json_array_get(hosts, i)))
			strings_add(&group->hosts, "%s",
				    json_string_value(json_array_get(hosts, i)));
	return 0;
}

static const struct field group_hosts[] = { TEXTS(host_group, hosts, 0) };
static const struct record host_group_record = { sizeof(struct host_group), 1, group_hosts,
						 .to_json = group_to_json,
						 .from_json = group_from_json };

static const struct field fleet_contention_fields[] = {
	RECORDS(fleet_contention, groups, host_group, 0),
	TEXT(fleet_contention, hostlist),
	SWITCH_NAME(fleet_contention),
	COUNT(fleet_contention, rail),
	TEXT(fleet_contention, section),
	COUNT(fleet_contention, size),
	WHOLE(fleet_contention, pairs),
	NUMBER(fleet_contention, alone_bytes_per_s),
	NUMBER(fleet_contention, loaded_bytes_per_s),
	NUMBER(fleet_contention, oversubscription, REQUIRED),
	TEXT(fleet_contention, reason),
	UNKNOWN_MEMBERS(fleet_contention),
};
const struct record fleet_contention_record = RECORD_OF(fleet_contention);

static const struct field fleet_intermittent_fields[] = {
	TEXT(fleet_intermittent, host),		COUNT(fleet_intermittent, node),
	COUNT(fleet_intermittent, rail),	TEXT(fleet_intermittent, domain),
	TEXTS(fleet_intermittent, times, 0),	TEXTS(fleet_intermittent, partners, 0),
	FLAG(fleet_intermittent, missed_limit), TEXT(fleet_intermittent, reason),
	UNKNOWN_MEMBERS(fleet_intermittent),
};
const struct record fleet_intermittent_record = RECORD_OF(fleet_intermittent);

static const struct field repair_fields[] = {
	WORD(repair, state, enum repair_state, repair_state_names, REQUIRED),
	NESTED_AS(NULL, repair, culprit, culprit, 0),
	UNKNOWN_MEMBERS(repair),
};
const struct record repair_record = RECORD_OF(repair);

static const struct field round_time_fields[] = {
	WHOLE(round_time, pairs),
	NUMBER(round_time, seconds),
	NUMBER(round_time, measuring_seconds),
};
static const struct record round_time_record = RECORD_OF(round_time);

#define WITH_STATUS(text, status)                                                                  \
	{                                                                                          \
		text, offsetof(struct pair_counts, with_status[status]), .type = FIELD_WHOLE       \
	}

static const struct field pair_counts_fields[] = {
	WITH_STATUS("ok", STATUS_PAIR_OK),
	WITH_STATUS("inherited", STATUS_PAIR_INHERITED),
	WITH_STATUS("crowded", STATUS_PAIR_CROWDED),
	WITH_STATUS("recovered", STATUS_PAIR_RECOVERED),
	WITH_STATUS("bad", STATUS_PAIR_BAD),
	WITH_STATUS("broken", STATUS_PAIR_BROKEN),
	WITH_STATUS("unconfirmed", STATUS_PAIR_UNCONFIRMED),
	WITH_STATUS("untested", STATUS_PAIR_UNTESTED),
};
static const struct record pair_counts_record = RECORD_OF(pair_counts);

static const struct field topology_summary_fields[] = {
	TEXT(topology_summary, source),	     WHOLE(topology_summary, switches),
	WHOLE(topology_summary, leaves),     WHOLE(topology_summary, hosts),
	WHOLE(topology_summary, adapters),   WHOLE(topology_summary, cables),
	TEXTS(topology_summary, cabling, 0),
};
const struct record topology_summary_record = RECORD_OF(topology_summary);

static const struct field fleet_run_fields[] = {
	TEXT(fleet_run, pairing),
	COUNT(fleet_run, partners),
	COUNT(fleet_run, seed),
	WHOLE(fleet_run, nodes_tested),
	NESTED(fleet_run, pairs, pair_counts, 0),
	WHOLE(fleet_run, retests),
	WHOLE(fleet_run, rails_at_once),
	WHOLE(fleet_run, left_over),
	WHOLE(fleet_run, only_contended),
	NUMBER(fleet_run, seconds),
	RECORDS(fleet_run, rounds, round_time, 0),
	ANSWER(fleet_run, relative),
	NUMBER(fleet_run, outlier_bandwidth),
	NUMBER(fleet_run, outlier_latency),
	TEXT(fleet_run, baseline_started),
	NUMBER(fleet_run, tolerance),
	WHOLE(fleet_run, expected_devices),
	NESTED(fleet_run, topology, topology_summary, 0),
	TEXT(fleet_run, exclude),
	TEXTS(fleet_run, warnings, 0),
	UNKNOWN_MEMBERS(fleet_run),
};
static const struct record fleet_run_record = RECORD_OF(fleet_run);

static const struct field fleet_fields[] = {
	NESTED(fleet, cluster, fleet_run, CHECKED),
	RECORDS(fleet, suspects, fleet_suspect, CHECKED),
	RECORDS(fleet, contention, fleet_contention, CHECKED),
	RECORDS(fleet, intermittent, fleet_intermittent, CHECKED),
	RECORDS(fleet, repairs, repair, CHECKED),
	RECORDS(fleet, rails, fleet_rail, CHECKED),
	RECORDS(fleet, nodes, fleet_node, CHECKED),
	RECORDS(fleet, pairs, fleet_pair, CHECKED),
	RECORDS(fleet, replaced_pairs, fleet_pair, 0),
};
const struct record fleet_record = RECORD_OF(fleet);
