#include "host.h"

#include <stdlib.h>
#include <string.h>

#define ERRORS_PER_S_AT_FULL_LOSS 1e6

void host_open(struct host *host, struct fabric *fabric, uint32_t number)
{
	*host = (struct host){ fabric, number,
			       .ports = allocate(fabric->blueprint->rails, sizeof(*host->ports)) };
	record_init(&setup_record, &host->setup);
	list_for_each(fault, fabric->faults)
		if (fault->hosts[number] && fault_is_at_hosts(fault))
			/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
			*LIST_ADD(host->faults) = fault;
}

void host_close(struct host *host)
{
	record_clear(&setup_record, &host->setup);
	json_decref(host->events);
	free(host->faults.each);
	free(host->ends.each);
	free(host->ports);
}

static bool takes_port_down(const struct fault *fault)
{
	return fault->component != COMPONENT_BUS &&
	       (fault->effect == EFFECT_DOWN || fault->effect == EFFECT_CUT);
}

bool host_port_is_down(const struct host *host, uint64_t rail)
{
	list_for_each(fault, host->faults)
		if (takes_port_down(*fault) && fault_is_on_rail(*fault, rail) &&
		    fault_is_on(*fault, host->fabric->now_ns))
			return true;
	return false;
}

bool host_is_awake(const struct host *host)
{
	list_for_each(fault, host->faults)
		if (fault_silences(*fault) && fault_is_on(*fault, host->fabric->now_ns))
			return false;
	return true;
}

static void add_device(struct host *host, uint32_t rail, struct setup *setup)
{
	struct port *port = RECORD_ADD(setup->devices, port);

	string_set(&port->name, rail_device(rail).s);
	string_set(&port->domain, port->name);
	string_set(&port->interface, port->name);
	string_set(&port->link_layer, "Ethernet");
	string_set(&port->address, text_format("10.%u.%u.%u", rail, (host->number + 1) / 256,
					       (host->number + 1) % 256)
					   .s);
	port->link_bytes_per_s = host->fabric->blueprint->link;
	port->mtu = 1500;
	*LIST_ADD(setup->cpus) = rail;
	host->ports[rail].is_watched = true;
}

const struct setup *host_setup(struct host *host)
{
	const struct connection *connection = host->ends.each->connection;
	const char *named = connection->test->spec->domain, *domain = *named ? named : "eth0";
	struct setup *setup = &host->setup;

	if (!strcmp(setup->domain, domain))
		return setup;
	record_clear(&setup_record, setup);
	string_set(&setup->host, host_name(host->number).s);
	string_set(&setup->domain, domain);
	string_set(&setup->libfabric, "simulated");
	for (size_t i = 0; i < connection->rail_count; i++)
		add_device(host, connection->rails[i], setup);
	return setup;
}

void host_begin_run(struct host *host)
{
	host_look(host);
	host->checked_at_ns = host->fabric->now_ns;
	for (struct host_port *port = host->ports;
	     port < host->ports + host->fabric->blueprint->rails; port++)
		*port = (struct host_port){ port->is_watched, .downs = port->downs };
}

/* Takes over the event, which needs no device. */
static void note(struct host *host, uint64_t rail, struct event *event, uint64_t from_ns,
		 uint64_t to_ns)
{
	string_set(&event->device, rail_device(rail).s);
	event->from_seconds = (double)from_ns / 1e9;
	event->to_seconds = (double)to_ns / 1e9;
	host->events = host->events ? host->events : json_array();
	json_array_append_new(host->events, record_to_json(&event_record, event));
	record_clear(&event_record, event);
}

/* The fault was on between the two times, and `began` then unless it was on at the last look. */
static void note_span(struct host *host, const struct fault *fault, uint64_t rail, uint64_t from_ns,
		      uint64_t to_ns, bool began)
{
	struct event event;

	record_init(&event_record, &event);
	if (takes_port_down(fault)) {
		event.kind = EVENT_DOWN;
		event.count = began;
		event.ongoing = fault_is_on(fault, to_ns);
		host->ports[rail].downs += event.count;
	} else {
		event.kind = EVENT_ERRORS;
		event.count = ceil(fault->amount * ERRORS_PER_S_AT_FULL_LOSS *
				   (double)(to_ns - from_ns) / 1e9);
		host->ports[rail].errors += event.count;
	}
	if (event.count > 0 || !began)
		note(host, rail, &event, from_ns, to_ns);
}

/* A port that has been down from the start has not gone down. */
static void look_at_fault(struct host *host, const struct fault *fault)
{
	uint64_t now = host->fabric->now_ns;

	for (uint64_t at_ns = host->looked_at_ns, next_ns; at_ns < now; at_ns = next_ns) {
		next_ns = fault_next_change_ns(fault, at_ns);
		if (!fault_is_on(fault, at_ns) ||
		    (takes_port_down(fault) && !fault->from_ns && at_ns < fault->for_ns))
			continue;
		for (uint64_t rail = 0; rail < host->fabric->blueprint->rails; rail++)
			if (fault_is_on_rail(fault, rail) && host->ports[rail].is_watched)
				note_span(host, fault, rail, at_ns, MIN(next_ns, now),
					  !at_ns || !fault_is_on(fault, at_ns - 1));
	}
}

void host_look(struct host *host)
{
	list_for_each(fault, host->faults)
		if (takes_port_down(*fault) ||
		    ((*fault)->effect == EFFECT_LOSSY && (*fault)->component != COMPONENT_BUS))
			look_at_fault(host, *fault);
	host->looked_at_ns = host->fabric->now_ns;
}

/* Of all its flows on the test's `index`th rail, in and out. */
static double messages_on(const struct host *host, size_t index)
{
	double messages = 0;

	list_for_each(end, host->ends)
		list_for_each(flow, end->connection->flows)
			if (flow->rail == end->connection->rails[index])
				messages += flow->messages.actual;
	return messages;
}

/* As in the real agent, a stall is taken to begin and end halfway between two looks. */
bool host_check_for_stalls(struct host *host, bool broke_off)
{
	const struct host_end *first = host->ends.each;
	uint64_t now = host->fabric->now_ns, half_ns = (now - host->checked_at_ns) / 2;
	bool has_moved = false;

	for (size_t i = 0; host->ends.count && i < first->connection->rail_count; i++) {
		struct host_port *port = &host->ports[first->connection->rails[i]];
		double messages = messages_on(host, i);
		bool moved = messages != port->messages;
		struct event event;

		if (port->still_since_ns && (broke_off || (moved && port->messages > 0)) &&
		    connection_flow(first->connection, first->end, i)) {
			record_init(&event_record, &event);
			event.kind = EVENT_OUTAGE;
			event.count = 1;
			note(host, first->connection->rails[i], &event, port->still_since_ns,
			     now - (moved ? half_ns : 0));
		}
		if (moved || !port->still_since_ns)
			port->still_since_ns =
				moved ? 0 : host->checked_at_ns - MIN(half_ns, host->checked_at_ns);
		port->messages = messages;
		has_moved |= moved;
	}
	host->checked_at_ns = now;
	return has_moved;
}

void host_tell_events(struct host *host, json_t *message)
{
	if (!host->events)
		return;
	json_put_count(message, "clock_ns", host->fabric->now_ns);
	json_object_set_new(message, "events", host->events);
	host->events = NULL;
}

void host_add_readings(const struct host_end *end, struct sample *sample)
{
	for (size_t i = 0; i < end->connection->rail_count; i++)
		*LIST_ADD(sample->readings) = connection_reading(end->connection, end->end, i);
}

static void count_traffic(const struct host *host, uint32_t rail, double counts[COUNTER_KINDS])
{
	counts[COUNTER_BYTES_SENT] = counts[COUNTER_BYTES_RECEIVED] = 0;
	list_for_each(end, host->ends) {
		list_for_each(flow, end->connection->flows) {
			double bytes = (double)(flow->confirmed * flow->size) / PAYLOAD_SHARE;

			if (flow->rail == rail && (flow->is_ping || flow->from == host->number))
				counts[COUNTER_BYTES_SENT] += bytes;
			if (flow->rail == rail && (flow->is_ping || flow->to == host->number))
				counts[COUNTER_BYTES_RECEIVED] += bytes;
		}
	}
}

void host_add_meter(struct host *host, struct sample *sample)
{
	const struct connection *connection = host->ends.each->connection;
	bool times_pings = connection->flows.each->is_ping && host->ends.each->end == CLIENT;

	host_look(host);
	for (size_t i = 0; i < connection->rail_count; i++) {
		struct counter_changes *counters = RECORD_ADD(sample->counters, counter_changes);
		struct host_port *port = &host->ports[connection->rails[i]];

		count_traffic(host, connection->rails[i], counters->of_kind);
		counters->of_kind[COUNTER_ERRORS] = port->errors + port->downs;
		port->downs = 0;
		if (times_pings && connection->rail_count > 1)
			*LIST_ADD(sample->device_latencies) = connection_latency(connection, i);
	}
	if (times_pings)
		sample->latency = sample->period_latency = connection_latency(connection, 0);
}
