#include "cluster/ports.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/departures.h"
#include "cluster/suspects.h"
#include "run/test.h"

enum { EVENTS_TOLD = 3 };

/* They are kept by the rail's name, as they outlast the rails of a plan that is repeated. */
static struct port_totals *totals_of(const struct cluster_run *run, const struct rail *rail)
{
	const struct set_entry *entry = set_find(&run->port_rails, rail_name(rail).s);

	return entry ? &run->port_totals.each[entry->index * run->coordinator.count] : NULL;
}

static void open_totals(struct cluster_run *run, const struct rail *rail)
{
	if (set_add(&run->port_rails, rail_name(rail).s)->count > 1)
		return;
	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		LIST_ADD(run->port_totals)->traffic = TRAFFIC_UNCHECKED;
}

void ports_close(struct cluster_run *run)
{
	list_for_each(totals, run->port_totals) {
		list_for_each(counter, totals->counters)
			string_free(counter->name);
		free(totals->counters.each);
		string_free(totals->astray);
	}
	free(run->port_totals.each);
	set_free(&run->port_rails);
}

static struct counter_total *total_named(struct port_totals *totals, const char *name)
{
	list_for_each(total, totals->counters)
		if (!strcmp(total->name, name))
			return total;
	struct counter_total *added = LIST_ADD(totals->counters);

	added->name = string_new(name);
	return added;
}

static void add_count(struct port_totals *totals, const char *name, double count, double bytes)
{
	if (!(count > 0))
		return;
	struct counter_total *total = total_named(totals, name);

	total->in_run += count;
	total->bytes += bytes;
}

/* A node that drops what it receives counts nothing itself, so it gets its partner's count. */
static void add_counts(struct port_totals *own, struct port_totals *partner,
		       const struct counter_changes *counters, double bytes)
{
	own->bytes += bytes;
	list_for_each(count, counters->by_name)
		add_count(own, count->name, count->value, bytes);
	add_count(partner, "retransmits by its partners", counters->of_kind[COUNTER_RETRANSMITS],
		  bytes);
}

static void note_astray(struct port_totals *own, const struct port *port)
{
	char text[REASON_MAX] = "";

	if (!*port->carried_by || own->astray)
		return;
	TEXT_APPEND(text, "%s did not carry the traffic, %s did: %s", port->name, port->carried_by,
		    traffic_likely_cause(port));
	own->astray = string_new(text);
}

/* Ranks of one host have been warned of. They count only on a named rail that has no others. */
static bool counts_for_rail(const struct cluster_run *run, const struct rail *rail,
			    const uint32_t ranks[ENDS])
{
	const struct node *nodes = run->coordinator.nodes;

	return strcmp(nodes[ranks[CLIENT]].host.s, nodes[ranks[SERVER]].host.s) != 0 ||
	       (run->is_one_host && *rail->domain.s);
}

void ports_take_flow(struct cluster_run *run, const struct rail *rail, const uint32_t ranks[ENDS],
		     const struct result *result, size_t device)
{
	open_totals(run, rail);
	for (enum end end = CLIENT; end < ENDS && counts_for_rail(run, rail, ranks); end++) {
		struct port_totals *own = &totals_of(run, rail)[ranks[end]];
		struct port port = setup_device(&result->ends[end], device);

		note_astray(own, &port);
		if (own->traffic != TRAFFIC_CONFIRMED)
			own->traffic = result->traffic == TRAFFIC_CONFIRMED
					       ? TRAFFIC_CONFIRMED
					       : MAX(own->traffic,
						     MIN(result->traffic, TRAFFIC_UNCONFIRMED));
		own->has_counters |= *port.name && result_is_whole(result);
		list_for_each(count, port.counters.since_boot)
			total_named(own, count->name)->since_boot = count->value;
	}
}

/* Link errors have their events, and what they cost the partner says nothing of it. */
bool ports_take_pair(struct cluster_run *run, const struct rail *rail, const uint32_t ranks[ENDS],
		     const struct result *result)
{
	const struct port ports[ENDS] = { setup_device(&result->ends[CLIENT], 0),
					  setup_device(&result->ends[SERVER], 0) };
	double bytes = result->figures.total.iterations * (double)MAX(result->size, 1);
	bool has_errors = ports[CLIENT].counters.of_kind[COUNTER_ERRORS] > 0 ||
			  ports[SERVER].counters.of_kind[COUNTER_ERRORS] > 0;

	if (!counts_for_rail(run, rail, ranks))
		return true;
	ports_take_flow(run, rail, ranks, result, 0);
	for (enum end end = CLIENT; end < ENDS && bytes > 0 && !has_errors; end++)
		add_counts(&totals_of(run, rail)[ranks[end]], &totals_of(run, rail)[ranks[!end]],
			   &ports[end].counters, bytes);
	return result->traffic != TRAFFIC_ELSEWHERE;
}

static bool is_on_rail(const struct event *event, const struct rail *rail, uint32_t rank)
{
	struct port port = setup_device(&rail->ranks[rank].setup, 0);

	return !strcmp(event->device, rail->domain.s) || !strcmp(event->device, port.name) ||
	       !strcmp(event->device, text_format("%s:%.0f", port.name, port.port).s);
}

/* The lowest of the rail's tests. ABSENT if none has one. */
static double most_link_errors(const struct rail *rail)
{
	double most = ABSENT;

	list_for_each(test_case, rail->cases) {
		const struct limit *limit = &test_case->section->limits.each[LIMIT_LINK_ERRORS];

		most = fmin(most, limit->unit ? limit->value : ABSENT);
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

bool ports_have_trouble(const struct cluster_run *run, const struct rail *rail, uint32_t rank)
{
	return count_events(run, rail, rank, EVENT_DOWN) > 0 ||
	       count_events(run, rail, rank, EVENT_ERRORS) > most_link_errors(rail);
}

void ports_tell_trouble(const struct cluster_run *run, const struct rail *rail, uint32_t rank,
			char *text)
{
	size_t told = 0;

	if (count_events(run, rail, rank, EVENT_DOWN) > 0)
		text_append(text, REASON_MAX, "its link went down");
	else
		text_append(text, REASON_MAX,
			    "its link errors miss max-link-errors, with %.0f against %.0f",
			    count_events(run, rail, rank, EVENT_ERRORS), most_link_errors(rail));
	list_for_each(event, run->coordinator.nodes[rank].events)
		if (event->kind <= EVENT_ERRORS && is_on_rail(event, rail, rank) &&
		    told++ < EVENTS_TOLD)
			text_append(text, REASON_MAX, "; at %s, %s", event->time,
				    event_text(event).s);
	text_append(text, REASON_MAX, "%s; check the cable and both ports",
		    told > EVENTS_TOLD ? " ..." : "");
}

static void add_astray(const struct cluster_run *run, const struct rail *rail,
		       const struct port_totals *all)
{
	struct host_groups groups = { 0 };
	struct strings lines = { 0 };

	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		if (all[rank].astray)
			host_groups_add(&groups, run->coordinator.nodes[rank].name.s,
					all[rank].astray);
	host_groups_close(&groups, &lines);
	list_for_each(line, lines)
		cluster_add_shortfall(run, "%s was not measured at %s", rail_name(rail).s, *line);
	strings_free(&lines);
}

/* Without -d, sockets take the control connection's network. */
static void name_interfaces(const struct rail *rail, struct fleet_rail *described)
{
	char names[64] = "";

	for (size_t rank = 0; !*rail->domain.s && rank < rail->matrix.nodes; rank++)
		if (*setup_device(&rail->ranks[rank].setup, 0).name)
			text_list_add(names, sizeof(names),
				      setup_device(&rail->ranks[rank].setup, 0).name);
	string_set(&described->interface, names);
}

void ports_describe_rail(const struct cluster_run *run, const struct rail *rail,
			 struct fleet_rail *described)
{
	const struct port_totals *all = totals_of(run, rail);

	name_interfaces(rail, described);
	departures_of_rail(run, rail, &described->departures);
	if (!all)
		return;
	departures_of_counters(run, all, &described->departures);
	add_astray(run, rail, all);
	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		described->traffic = MAX(described->traffic,
					 all[rank].astray ? TRAFFIC_ELSEWHERE : all[rank].traffic);
}
