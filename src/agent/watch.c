#include "agent/watch.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"

void watch_close(struct watch *watch)
{
	free(watch->devices.each);
	events_free(&watch->events);
}

const struct rdma_ports *watch_ports(struct watch *watch)
{
	if (!watch->has_ports)
		rdma_ports_read(&watch->ports);
	watch->has_ports = true;
	return &watch->ports;
}

size_t watch_add(struct watch *watch, const char *name, unsigned port)
{
	list_for_each(watched, watch->devices)
		if (watched->device.port == port && !strcmp(watched->device.name, name))
			return (size_t)(watched - watch->devices.each);
	struct watched *added = LIST_ADD(watch->devices);

	TEXT_COPY(added->device.name, name);
	added->device.port = port;
	for (size_t i = 0; port && i < watch_ports(watch)->count; i++)
		if (device_is_on(&added->device, &watch->ports.each[i]))
			added->device = watch->ports.each[i];
	watch_look(watch, added);
	return watch->devices.count - 1;
}

void watch_add_named(struct watch *watch, const char *name)
{
	const struct rdma_ports *ports = watch_ports(watch);

	for (const struct device *port = ports->each; port < ports->each + ports->count; port++) {
		if (!strcmp(device_port_name(port).s, name)) {
			watch_add(watch, port->name, port->port);
			return;
		}
	}
	watch_add(watch, name, 0);
}

struct event *watch_note(struct watch *watch, const struct watched *watched, enum event_kind kind,
			 uint64_t from_ns, uint64_t to_ns)
{
	struct event *event = RECORD_ADD(watch->events, event);

	event->kind = kind;
	string_set(&event->device, device_port_name(&watched->device).s);
	event->from_seconds = (double)from_ns / 1e9;
	event->to_seconds = (double)to_ns / 1e9;
	event->count = 1;
	return event;
}

/*
 * The state shows how long a link is down, and a counter shows those that came back between two
 * looks. A change is taken to have come halfway between them.
 */
static void note_downs(struct watch *watch, struct watched *watched, uint64_t counted, uint64_t now)
{
	uint64_t halfway = (watched->looked_at_ns + now) / 2;
	bool was_down = watched->is_down, is_down = watched->was_up && !watched->counters.is_up;
	uint64_t downs = was_down ? counted - MIN(counted, 1) : MAX(counted, is_down);

	watched->was_up |= watched->counters.is_up;
	watched->is_down = is_down;
	watched->downs += downs;
	if (!downs && !was_down)
		return;
	struct event *event =
		watch_note(watch, watched, EVENT_DOWN, was_down ? watched->looked_at_ns : halfway,
			   is_down ? now : halfway);

	event->count = (double)downs;
	event->ongoing = is_down;
}

void watch_look(struct watch *watch, struct watched *watched)
{
	const struct counters before = watched->counters;
	uint64_t downs = 0;

	counters_update(&watched->counters, &watched->device);

	uint64_t now = clock_now_ns();

	for (size_t i = 0; i < before.count; i++) {
		const struct counter_type *type = before.each[i].type;
		uint64_t change = counter_change(&watched->counters, &before, i);

		if (!change || type->kind != COUNTER_ERRORS || type->cause == CAUSE_PATH)
			continue;
		if (type->cause == CAUSE_LINK_DOWN) {
			downs = MAX(downs, change);
			continue;
		}
		struct event *event =
			watch_note(watch, watched,
				   type->cause == CAUSE_RETRAINING ? EVENT_RETRAINED : EVENT_ERRORS,
				   watched->looked_at_ns, now);

		event->count = (double)change;
		string_set(&event->counter, type->name);
	}
	note_downs(watch, watched, downs, now);
	watched->looked_at_ns = now;
}

void watch_report(struct watch *watch, json_t *message)
{
	json_put_count(message, "clock_ns", clock_now_ns());
	list_for_each(event, watch->events)
		json_append_at(message, "events", record_to_json(&event_record, event));
	events_free(&watch->events);
}
