#include "agent/watch.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"

void watch_close(struct watch *watch)
{
	list_for_each(watched, watch->devices)
		free(watched->links.each);
	free(watch->devices.each);
	free(watch->ports.each);
	events_free(&watch->events);
}

const struct devices *watch_ports(struct watch *watch)
{
	if (!watch->has_ports)
		watch->ports = devices_read_ports();
	watch->has_ports = true;
	return &watch->ports;
}

size_t watch_add(struct watch *watch, const char *name, unsigned port)
{
	list_for_each(watched, watch->devices)
		if (watched->device.port == port && !strcmp(watched->device.name, name))
			return (size_t)(watched - watch->devices.each);
	struct watched *added = LIST_ADD(watch->devices);
	struct text member;

	if (!port)
		added->device = device_of_interface(name);
	TEXT_COPY(added->device.name, name);
	added->device.port = port;
	for (size_t i = 0; port && i < watch_ports(watch)->count; i++)
		if (device_is_on(&added->device, &watch->ports.each[i]))
			added->device = watch->ports.each[i];
	LIST_ADD(added->links)->member = (struct text){ "" }; /* the device's own link */
	for (const char *members = added->device.links.names;
	     added->device.links.count > 1 && text_list_next(&members, &member);)
		LIST_ADD(added->links)->member = member;
	watch_look(watch, added);
	return watch->devices.count - 1;
}

void watch_add_named(struct watch *watch, const char *name)
{
	const struct devices *ports = watch_ports(watch);

	list_for_each(port, *ports) {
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
static void note_downs(struct watch *watch, const struct watched *watched,
		       struct watched_link *link, uint64_t counted, uint64_t now)
{
	uint64_t halfway = (watched->looked_at_ns + now) / 2;
	bool was_down = link->is_down, is_down = link->was_up && !link->counters.is_up;
	uint64_t downs = was_down ? counted - MIN(counted, 1) : MAX(counted, is_down);

	link->was_up |= link->counters.is_up;
	link->is_down = is_down;
	link->downs += downs;
	if (!downs && !was_down)
		return;
	struct event *event =
		watch_note(watch, watched, EVENT_DOWN, was_down ? watched->looked_at_ns : halfway,
			   is_down ? now : halfway);

	string_set(&event->member, link->member.s);
	event->count = (double)downs;
	event->ongoing = is_down;
}

/* Returns the time of the look. */
static uint64_t look_at_link(struct watch *watch, const struct watched *watched,
			     struct watched_link *link)
{
	const struct counters before = link->counters;
	uint64_t downs = 0;

	if (*link->member.s)
		counters_update_member(&link->counters, link->member.s);
	else
		counters_update(&link->counters, &watched->device);

	uint64_t now = clock_now_ns();

	for (size_t i = 0; i < before.count; i++) {
		const struct counter_type *type = before.each[i].type;
		uint64_t change = counter_change(&link->counters, &before, i);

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

		string_set(&event->member, link->member.s);
		event->count = (double)change;
		string_set(&event->counter, type->name);
	}
	note_downs(watch, watched, link, downs, now);
	return now;
}

void watch_look(struct watch *watch, struct watched *watched)
{
	uint64_t now = 0;

	list_for_each(link, watched->links)
		now = look_at_link(watch, watched, link);
	watched->looked_at_ns = now;
}

void watch_report(struct watch *watch, json_t *message)
{
	json_put_count(message, "clock_ns", clock_now_ns());
	list_for_each(event, watch->events)
		json_append_at(message, "events", record_to_json(&event_record, event));
	events_free(&watch->events);
}
