#include "run/events.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "run/step.h"

#define CLOCK_DRIFT 2e-4   /* twice what a quartz clock may have */
#define LEAST_OUTAGE_S 0.9 /* a second, less the error of looking only now and then */
#define DOWN_MARGIN_S 0.5

enum { NODE_EVENTS_MAX = 4096 }; /* more than RAILS_MAX devices can fill */

bool node_was_down(const struct node *node, double from_seconds, double to_seconds)
{
	list_for_each(event, node->events)
		if (event->kind == EVENT_DOWN &&
		    event->from_seconds <= to_seconds + DOWN_MARGIN_S &&
		    (event->ongoing || event->to_seconds >= from_seconds - DOWN_MARGIN_S))
			return true;
	return false;
}

static bool is_accounted_for(const struct coordinator *coordinator, const struct event *event)
{
	for (size_t i = 0; event->kind == EVENT_OUTAGE && i < coordinator->count; i++) {
		const struct node *node = &coordinator->nodes[i];

		if ((i == event->node || (*event->peer && !strcmp(node->host.s, event->peer))) &&
		    node_was_down(node, event->from_seconds, event->to_seconds))
			return true;
	}
	return false;
}

static void record(struct coordinator *coordinator, struct node *node, struct event *event)
{
	double ago_s = coordinator_seconds(coordinator, clock_now_ns()) - event->from_seconds;

	string_set(&event->time, system_time_ago_text(ago_s).s);
	string_set(&event->host, *node->host.s ? node->host.s : node->name.s);
	event->node = (uint64_t)(node - coordinator->nodes);
	event->seconds = event->to_seconds - event->from_seconds;
	if (node->events.count < NODE_EVENTS_MAX && !is_accounted_for(coordinator, event)) {
		const struct event *whole = events_add(&node->events, event);

		if (coordinator->on_event && !event->ongoing)
			coordinator->on_event(coordinator->event_context, whole);
	}
}

void node_add_event(struct coordinator *coordinator, struct node *node, enum event_kind kind,
		    const char *device, uint64_t from_ns, uint64_t to_ns)
{
	struct event event;

	record_init(&event_record, &event);
	event.kind = kind;
	string_set(&event.device, device);
	event.from_seconds = coordinator_seconds(coordinator, from_ns);
	event.to_seconds = coordinator_seconds(coordinator, to_ns);
	event.count = 1;
	record(coordinator, node, &event);
	record_clear(&event_record, &event);
}

/*
 * A message may have waited for a link to come back. So the offset between the clocks is taken
 * from the message that was quickest, with room for their drift since.
 */
static void take_clock(struct node *node, double theirs_s, double ours_s)
{
	double drift_s = (ours_s - node->clock_read_at_s) * CLOCK_DRIFT;

	node->clock_offset_s = node->clock_read_at_s > 0
				       ? MIN(node->clock_offset_s + drift_s, ours_s - theirs_s)
				       : ours_s - theirs_s;
	node->clock_read_at_s = ours_s;
}

/* Name the other end. Gives false for a pause that the test itself asks for. */
static bool place_outage(const struct node *node, struct event *event)
{
	size_t flows = node->tests[CLIENT].count + node->tests[SERVER].count;
	enum end end = node->tests[CLIENT].count ? CLIENT : SERVER;
	const struct test *test = flows ? *node->tests[end].each : NULL;

	string_set(&event->peer, flows == 1 ? test->ends[!end]->host.s : NULL);
	return test && event->to_seconds - event->from_seconds >=
			       LEAST_OUTAGE_S + (double)test->allowance_ns / 1e9;
}

uint64_t node_clock_ns(const struct coordinator *coordinator, const struct node *node,
		       uint64_t at_ns)
{
	double seconds = coordinator_seconds(coordinator, at_ns) - node->clock_offset_s;

	return node->clock_read_at_s > 0 && seconds > 0 ? (uint64_t)MIN(seconds * 1e9, 0x1p62) : 0;
}

void node_take_events(struct coordinator *coordinator, struct node *node, const json_t *message)
{
	double now_s = coordinator_seconds(coordinator, node->heard_at_ns);
	struct error ignored;
	struct event event;
	const json_t *json;
	size_t i;

	if (!json_at(message, "clock_ns"))
		return;
	take_clock(node, json_number_at(message, "clock_ns") / 1e9, now_s);
	json_array_foreach(json_at(message, "events"), i, json) {
		bool is_sound = !record_from_json(&event_record, record_init(&event_record, &event),
						  json, &ignored) &&
				event.from_seconds <= event.to_seconds && is_known(event.count);

		event.from_seconds = CLAMP(event.from_seconds + node->clock_offset_s, 0, now_s);
		event.to_seconds = CLAMP(event.to_seconds + node->clock_offset_s, 0, now_s);
		if (is_sound && (event.kind != EVENT_OUTAGE || place_outage(node, &event)))
			record(coordinator, node, &event);
		record_clear(&event_record, &event);
	}
}

static int earliest_first(const void *left, const void *right)
{
	const struct event *a = left, *b = right;

	if (a->from_seconds != b->from_seconds)
		return a->from_seconds < b->from_seconds ? -1 : 1;
	return (a->node > b->node) - (a->node < b->node);
}

void coordinator_list_events(const struct coordinator *coordinator, struct events *events)
{
	events_free(events);
	LIST_OPEN(*events);
	for (size_t i = 0; i < coordinator->count; i++)
		list_for_each(event, coordinator->nodes[i].events)
			if (!is_accounted_for(coordinator, event))
				record_copy(&event_record, LIST_ADD(*events), event);
	qsort(events->each, events->count, sizeof(*events->each), earliest_first);
}
