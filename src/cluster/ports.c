#include "cluster/ports.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/departures.h"
#include "run/test.h"

enum { EVENTS_TOLD = 3 };

static struct counter_total *total_named(struct rail_port *totals, const char *name)
{
	list_for_each(total, totals->counters)
		if (!strcmp(total->name, name))
			return total;
	struct counter_total *added = LIST_ADD(totals->counters);

	added->name = string_new(name);
	return added;
}

static void add_count(struct rail_port *totals, const char *name, double count, double bytes)
{
	if (!(count > 0))
		return;
	struct counter_total *total = total_named(totals, name);

	total->in_run += count;
	total->bytes += bytes;
}

/* A node that drops what it receives counts nothing itself, so it gets its partner's count. */
static void add_counts(struct rail_port *own, struct rail_port *partner,
		       const struct counter_changes *counters, double bytes)
{
	own->bytes += bytes;
	list_for_each(count, counters->by_name)
		add_count(own, count->name, count->value, bytes);
	add_count(partner, "retransmits by its partners", counters->of_kind[COUNTER_RETRANSMITS],
		  bytes);
}

static void note_astray(struct rail_port *own, const struct result *result, enum end end,
			size_t device)
{
	struct port port = setup_device(&result->ends[end], device);

	if (!*port.carried_by || own->astray)
		return;
	own->astray = no_string;
	string_append(&own->astray, "%s did not carry the traffic, %s did: %s", port.name,
		      port.carried_by, traffic_likely_cause(result, end, device));
}

/* Of a flow on several rails, each gets the set-up with its own device alone. */
static void take_setup(struct rail_port *own, struct setup setup, size_t device, size_t devices)
{
	if (*own->setup.host || !*setup.host || (devices > 1 && device >= setup.devices.count))
		return;
	if (devices > 1) {
		setup.devices.each += device;
		setup.devices.count = 1;
		setup.domain = setup.devices.each->domain;
	}
	record_copy(&setup_record, &own->setup, &setup);
}

static void take_traffic(struct rail_port *own, const struct port *port,
			 const struct result *result)
{
	if (own->traffic != TRAFFIC_CONFIRMED)
		own->traffic =
			result->traffic == TRAFFIC_CONFIRMED
				? TRAFFIC_CONFIRMED
				: MAX(own->traffic, MIN(result->traffic, TRAFFIC_UNCONFIRMED));
	own->has_counters |= *port->name && result_is_whole(result);
	list_for_each(count, port->counters.since_boot)
		total_named(own, count->name)->since_boot = count->value;
}

/* Link errors have their events, and what they cost the partner says nothing of it. */
static void take_counters(struct rail_port *const own[ENDS], const struct result *result)
{
	const struct port ports[ENDS] = { setup_device(&result->ends[CLIENT], 0),
					  setup_device(&result->ends[SERVER], 0) };
	double bytes = result->figures.total.iterations * (double)MAX(result->size, 1);
	bool has_errors = ports[CLIENT].counters.of_kind[COUNTER_ERRORS] > 0 ||
			  ports[SERVER].counters.of_kind[COUNTER_ERRORS] > 0;

	for (enum end end = CLIENT; end < ENDS && bytes > 0 && !has_errors; end++)
		add_counts(own[end], own[!end], &ports[end].counters, bytes);
}

/* Ranks of one host have been warned of. They count only on a named rail that has no others. */
bool ports_take_flow(struct cluster_run *run, const struct counts *rails, const struct spec *spec,
		     struct flow flow, const struct result *result, bool is_pair)
{
	bool counts = !cluster_shares_host(run, flow) || (run->is_one_host && *spec->domain);

	for (size_t device = 0; device < rails->count; device++) {
		struct rail_port *all = run->rails.each[rails->each[device]].ports;
		struct rail_port *const own[ENDS] = { &all[flow_rank_at(spec, flow, CLIENT)],
						      &all[flow_rank_at(spec, flow, SERVER)] };

		for (enum end end = CLIENT; end < ENDS; end++) {
			struct port port = setup_device(&result->ends[end], device);

			take_setup(own[end], result->ends[end], device, rails->count);
			own[end]->was_tried |=
				run->coordinator.nodes[flow_rank_at(spec, flow, end)].presence ==
				NODE_PRESENT;
			own[end]->has_worked |= !is_pair && result_is_whole(result);
			own[end]->met_own_host |= cluster_shares_host(run, flow);
			own[end]->met_other_host |= !cluster_shares_host(run, flow);
			if (!counts)
				continue;
			note_astray(own[end], result, end, device);
			take_traffic(own[end], &port, result);
		}
		if (counts && is_pair)
			take_counters(own, result);
	}
	return !counts || result->traffic != TRAFFIC_ELSEWHERE;
}

static bool is_on_rail(const struct event *event, const struct rail *rail, uint32_t rank)
{
	struct port port = setup_device(&rail->ports[rank].setup, 0);

	return !strcmp(event->device, rail->domain.s) || !strcmp(event->device, port.name) ||
	       !strcmp(event->device, text_format("%s:%.0f", port.name, port.port).s);
}

bool ports_had_outage(const struct cluster_run *run, const struct rail *rail, uint32_t rank,
		      double since_s)
{
	list_for_each(event, run->coordinator.nodes[rank].events)
		if (event->kind == EVENT_OUTAGE && event->to_seconds > since_s &&
		    (!rail || is_on_rail(event, rail, rank)))
			return true;
	return false;
}

/* The lowest limit of the rail's tests, be they of pairs or of patterns. ABSENT if none has one. */
static double most_link_errors(const struct cluster_run *run, const struct rail *rail)
{
	double most = ABSENT;

	list_for_each(test, run->tests) {
		const struct limit *limit = &test->section->limits.each[LIMIT_LINK_ERRORS];

		if (limit->unit &&
		    counts_have(&test_log_of(run, test)->rails, cluster_rail_number(run, rail)))
			most = fmin(most, limit->value);
	}
	return most;
}

/* Of the kinds up to `last`: a link that went down or retrained has had an error too. */
static double count_events(const struct cluster_run *run, const struct rail *rail, uint32_t rank,
			   enum event_kind last)
{
	double count = 0;

	list_for_each(event, run->coordinator.nodes[rank].events)
		if (event->kind <= last && is_on_rail(event, rail, rank))
			count += event->count;
	return count;
}

/* Rails of several providers may be on one device, which then has one finding. */
static void add_trouble(struct cluster_run *run, const struct rail *rail, uint64_t rank,
			enum symptom symptom)
{
	struct finding key = { COMPONENT_NODE, symptom, SHOWS_ALWAYS, .nodes = { &rank, 1 } };

	list_for_each(other, run->rails)
		if (!strcmp(other->domain.s, rail->domain.s))
			*LIST_ADD(key.rails) = cluster_rail_number(run, other);
	finding_add(&run->judge, key);
	free(key.rails.each);
}

void ports_find_trouble(struct cluster_run *run)
{
	for (uint32_t rank = 0; rank < run->hosts.count; rank++) {
		list_for_each(rail, run->rails) {
			double errors = count_events(run, rail, rank, EVENT_ERRORS);

			if (count_events(run, rail, rank, EVENT_DOWN) > 0)
				add_trouble(run, rail, rank, SYMPTOM_DOWN);
			else if (errors > 0 && errors > most_link_errors(run, rail))
				add_trouble(run, rail, rank, SYMPTOM_ERRORS);
		}
	}
}

void ports_tell_trouble(const struct cluster_run *run, const struct finding *finding,
			const char **text)
{
	const struct rail *rail = &run->rails.each[*finding->rails.each];
	uint32_t rank = (uint32_t)*finding->nodes.each;
	double most = ABSENT;
	size_t told = 0;

	list_for_each(each, finding->rails)
		most = fmin(most, most_link_errors(run, &run->rails.each[*each]));
	if (finding->symptom == SYMPTOM_DOWN)
		string_append(text, "its link went down");
	else
		string_append(text, "its link errors miss max-link-errors, with %.0f against %.0f",
			      count_events(run, rail, rank, EVENT_ERRORS), most);
	list_for_each(event, run->coordinator.nodes[rank].events)
		if (event->kind <= EVENT_ERRORS && is_on_rail(event, rail, rank) &&
		    told++ < EVENTS_TOLD)
			string_append(text, "; at %s, %s", event->time, event_text(event).s);
	string_append(text, "%s; check the cable and both ports", told > EVENTS_TOLD ? " ..." : "");
}

static void add_astray(const struct cluster_run *run, const struct rail *rail,
		       const struct rail_port *all)
{
	struct host_groups groups = { 0 };
	struct strings lines = { 0 };

	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		if (all[rank].astray)
			host_groups_add(&groups, run->coordinator.nodes[rank].name.s,
					all[rank].astray);
	host_groups_close(&groups, &lines);
	list_for_each(line, lines)
		cluster_add_error(run, STATUS_ERROR, "%s was not measured at %s", rail_name(rail).s,
				  *line);
	strings_free(&lines);
}

/* Without -d, sockets take the control connection's network. */
static void name_interfaces(const struct cluster_run *run, const struct rail *rail,
			    struct fleet_rail *described)
{
	char names[64] = "";

	for (size_t rank = 0; !*rail->domain.s && rank < run->hosts.count; rank++)
		if (*setup_device(&rail->ports[rank].setup, 0).name)
			text_list_add(names, sizeof(names),
				      setup_device(&rail->ports[rank].setup, 0).name);
	string_set(&described->interface, names);
}

void ports_describe_rail(const struct cluster_run *run, const struct rail *rail,
			 struct fleet_rail *described)
{
	const struct rail_port *all = rail->ports;

	name_interfaces(run, rail, described);
	departures_of_rail(run, rail, &described->departures);
	departures_of_counters(run, all, &described->departures);
	add_astray(run, rail, all);
	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		described->traffic = MAX(described->traffic,
					 all[rank].astray ? TRAFFIC_ELSEWHERE : all[rank].traffic);
}
