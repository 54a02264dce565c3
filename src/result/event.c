#include "result/event.h"

#include <string.h>

#include "base/units.h"

#define NEIGHBOUR_S 1.0

const char *const event_kind_names[] = { "down", "retrained", "errors", "outage", "slow", NULL };

static const struct field event_fields[] = {
	WORD(event, kind, enum event_kind, event_kind_names, REQUIRED),
	TEXT(event, time),
	TEXT(event, host),
	TEXT(event, device),
	TEXT(event, member),
	NUMBER(event, seconds),
	WHOLE(event, count),
	NUMBER(event, from_seconds),
	NUMBER(event, to_seconds),
	FLAG(event, ongoing),
	TEXT(event, peer),
	TEXT(event, counter),
	COUNT(event, node),
	UNKNOWN_MEMBERS(event),
};
const struct record event_record = RECORD_OF(event);

static bool is_like(const struct event *a, const struct event *b)
{
	return a->node == b->node && a->kind == b->kind && !strcmp(a->device, b->device) &&
	       !strcmp(a->member, b->member);
}

static void keep_if_common(const char **text, const char *other)
{
	if (strcmp(*text, other) != 0)
		string_set(text, NULL);
}

static void merge(struct events *events, struct event *earlier, struct event *later)
{
	bool continues =
		earlier->kind >= EVENT_OUTAGE && later->from_seconds <= earlier->to_seconds + 1e-3;

	if (later->to_seconds >= earlier->to_seconds) {
		earlier->to_seconds = later->to_seconds;
		earlier->ongoing = later->ongoing;
	}
	earlier->seconds =
		MIN(earlier->seconds + later->seconds, earlier->to_seconds - earlier->from_seconds);
	earlier->count += later->count - continues;
	keep_if_common(&earlier->peer, later->peer);
	keep_if_common(&earlier->counter, later->counter);
	record_clear(&event_record, later);
	memmove(later, later + 1,
		(size_t)(events->each + --events->count - later) * sizeof(*later));
}

/* Gives whether two of the events that are like this one had to be merged. */
static bool merge_nearest(struct events *events, const struct event *like)
{
	struct event *previous = NULL, *earlier = NULL, *later = NULL;
	double least_gap = INFINITY;
	size_t count = 0;

	list_for_each(event, *events) {
		if (!is_like(event, like))
			continue;
		count++;
		if (previous) {
			double gap =
				previous->ongoing ? 0 : event->from_seconds - previous->to_seconds;

			if (gap < least_gap) {
				least_gap = gap;
				earlier = previous;
				later = event;
			}
		}
		previous = event;
	}
	if (!earlier || (least_gap > NEIGHBOUR_S && count <= LIKE_EVENTS_MAX))
		return false;
	merge(events, earlier, later);
	return true;
}

const struct event *events_add(struct events *events, const struct event *event)
{
	struct event *place = LIST_ADD(*events);
	const struct event *whole = NULL;

	for (; place > events->each && place[-1].from_seconds > event->from_seconds; place--)
		place[0] = place[-1];
	record_copy(&event_record, place, event);
	while (merge_nearest(events, event))
		continue;
	list_for_each(each, *events)
		if (is_like(each, event) && each->from_seconds <= event->from_seconds)
			whole = each;
	return whole;
}

void events_free(struct events *events)
{
	records_free(&event_record, events);
}

static struct text length_text(double seconds)
{
	if (seconds < 0.05)
		return text_format("a moment");
	return seconds < 120 ? text_format("%.1f s", seconds)
			     : rough_time_text(nearest_count(seconds * 1e9));
}

struct event_text event_text(const struct event *event)
{
	static const char *const verbs[] = { [EVENT_DOWN] = "was down",
					     [EVENT_RETRAINED] = "retrained",
					     [EVENT_OUTAGE] = "moved no data",
					     [EVENT_SLOW] = "was slow" };
	double span = event->to_seconds - event->from_seconds;
	uint64_t count = nearest_count(event->count);
	struct event_text text = { "" };

	TEXT_APPEND(text.s, "%s%s%s ", event->host, *event->device ? " " : "", event->device);
	if (*event->member)
		TEXT_APPEND(text.s, "member %s ", event->member);
	if (event->kind == EVENT_ERRORS)
		TEXT_APPEND(text.s, "counted %s error%s", count_text(count).s, plural(count));
	else
		TEXT_APPEND(text.s, "%s", verbs[event->kind]);
	if (*event->counter)
		TEXT_APPEND(text.s, " (%s)", event->counter);
	if (*event->peer)
		TEXT_APPEND(text.s, " with %s", event->peer);
	if (count > 1 && event->kind != EVENT_ERRORS)
		TEXT_APPEND(text.s, " %s times", count_text(count).s);
	if (count > 1 && span >= NEIGHBOUR_S)
		TEXT_APPEND(text.s, " in %s", length_text(span).s);
	if (event->kind != EVENT_ERRORS && event->kind != EVENT_RETRAINED)
		TEXT_APPEND(text.s, count > 1 ? ", for %s in all" : " for %s",
			    length_text(known_or(event->seconds, 0)).s);
	if (event->ongoing)
		TEXT_APPEND(text.s, ", until the end");
	return text;
}

struct strings events_describe(const struct events *events, size_t most)
{
	struct strings lines = { 0 };

	for (size_t i = 0; i < MIN(events->count, most); i++)
		strings_add(&lines, "%s %s", events->each[i].time, event_text(&events->each[i]).s);
	if (events->count > most)
		strings_add(&lines, "%zu more are in the JSON", events->count - most);
	return lines;
}
