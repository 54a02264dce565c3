#include "cluster/ports.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/departures.h"
#include "cluster/suspects.h"
#include "run/test.h"

/* A count stands out at this many times the fleet's median, unless it is small for the traffic. */
#define STANDS_OUT 4
#define LEAST_COUNT 8
#define LEAST_COUNT_PER_BYTE (1e-4 / 4096)
#define LEAST_MORE_DOWNS 2

/* A node that drops what it receives counts nothing itself. */
#define RETRANSMITS_TO_IT "retransmits by its partners"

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
		*LIST_ADD(run->port_totals) = (struct port_totals){ .link_downs_since_boot = ABSENT,
								    .traffic = TRAFFIC_UNCHECKED };
}

void ports_close(struct cluster_run *run)
{
	list_for_each(totals, run->port_totals) {
		set_free(&totals->counts);
		string_free(totals->astray);
	}
	free(run->port_totals.each);
	set_free(&run->port_rails);
}

static void add_counts(struct port_totals *own, struct port_totals *partner,
		       const struct port *port)
{
	const struct counter_changes *counters = &port->counters;

	own->link_downs_since_boot =
		fmax(own->link_downs_since_boot, counters->link_downs_since_boot);
	list_for_each(count, counters->by_name)
		if (strcmp(count->name, "link_downed") != 0) /* which has its events */
			set_add(&own->counts, count->name)->value += nearest_count(count->value);
	if (counters->of_kind[COUNTER_RETRANSMITS] > 0)
		set_add(&partner->counts, RETRANSMITS_TO_IT)->value +=
			nearest_count(counters->of_kind[COUNTER_RETRANSMITS]);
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

/* Ranks of one host have been warned of. They fail a rail only if it was named, and has no others.
 */
bool ports_take_result(struct cluster_run *run, const struct rail *rail, uint32_t client,
		       uint32_t server, const struct result *result)
{
	const struct node *nodes = run->coordinator.nodes;
	const uint32_t ranks[ENDS] = { client, server };

	if (!strcmp(nodes[client].host.s, nodes[server].host.s) &&
	    !(run->is_one_host && *rail->domain.s))
		return true;
	open_totals(run, rail);
	for (enum end end = CLIENT; end < ENDS; end++) {
		struct port_totals *all = totals_of(run, rail), *own = &all[ranks[end]];
		struct port port = setup_device(&result->ends[end], 0);

		own->bytes += known_or(result->figures.total.iterations, 0) * (double)result->size;
		add_counts(own, &all[ranks[!end]], &port);
		note_astray(own, &port);
		if (own->traffic != TRAFFIC_CONFIRMED && result->traffic != TRAFFIC_UNCHECKED)
			own->traffic = result->traffic;
	}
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

/* `name` is a counter's, or NULL for the link losses since boot. */
static double count_of(const struct port_totals *own, const char *name)
{
	if (!name)
		return own->link_downs_since_boot;
	const struct set_entry *entry = set_find(&own->counts, name);

	return own->bytes > 0 ? (double)(entry ? entry->value : 0) : ABSENT;
}

/* A node may have been in more tests than another, so the rate must stand out too. */
static void add_outstanding(const struct cluster_run *run, const struct port_totals *all,
			    const char *name, struct strings *lines)
{
	size_t ranks = run->coordinator.count;
	double *counts = allocate(2 * ranks, sizeof(*counts)), *rates = counts + ranks;

	for (size_t rank = 0; rank < ranks; rank++) {
		counts[rank] = count_of(&all[rank], name);
		rates[rank] = counts[rank] / all[rank].bytes;
	}
	double usual = median_of(counts, ranks), usual_rate = median_of(rates, ranks);

	for (size_t rank = 0; rank < ranks; rank++) {
		double count = count_of(&all[rank], name), bytes = all[rank].bytes;

		if (name ? count >= MAX(LEAST_COUNT, LEAST_COUNT_PER_BYTE * bytes) &&
				    count > STANDS_OUT * MAX(usual, usual_rate * bytes)
			 : count >= usual + MAX(usual, LEAST_MORE_DOWNS))
			strings_add(lines, "%s: %s %s, where the median is %s",
				    run->coordinator.nodes[rank].name.s,
				    count_text(nearest_count(count)).s,
				    name ? name : "link losses since boot",
				    count_text(nearest_count(usual)).s);
	}
	free(counts);
}

static void add_counters(const struct cluster_run *run, const struct port_totals *all,
			 struct strings *lines)
{
	struct set names = { 0 };

	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		set_for_each(count, all[rank].counts)
			set_add(&names, count->text);
	set_for_each(name, names)
		add_outstanding(run, all, name->text, lines);
	add_outstanding(run, all, NULL, lines);
	set_free(&names);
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
	add_counters(run, all, &described->departures);
	add_astray(run, rail, all);
	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		described->traffic = MAX(described->traffic,
					 all[rank].astray ? TRAFFIC_ELSEWHERE : all[rank].traffic);
}
