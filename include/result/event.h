/* Events: what happened to a link, and when. Neighbours are merged, and none is ever erased. */
#pragma once

#include "result/record.h"

enum event_kind {
	EVENT_DOWN,
	EVENT_RETRAINED,
	EVENT_ERRORS,
	EVENT_OUTAGE, /* a test's data did not move */
	EVENT_SLOW,
};

/* Indexed by enum event_kind, and NULL-terminated. */
extern const char *const event_kind_names[];

/* The most that a list holds of one node, device and kind. */
enum { LIKE_EVENTS_MAX = 16 };

struct event {
	enum event_kind kind;
	const char *time; /* when it began, on the coordinator's clock */
	const char *host, *device;
	const char *member;  /* of the bond under that device, if it was only that one's */
	const char *peer;    /* the other end of an outage */
	const char *counter; /* the one that counted the errors, if only one did */
	uint64_t node;

	/* Since the run began. `seconds` is less than this span where several were merged. */
	double from_seconds, to_seconds, seconds;
	double count; /* how often it happened, or how many errors there were */
	bool ongoing; /* it had not ended at `to_seconds` */
	struct json_t *unknown;
};

struct events {
	struct event *each;
	size_t count;
};

extern const struct record event_record;

/*
 * Add a copy to a list that is in order of time. It is merged with a like event within a second of
 * it, and past LIKE_EVENTS_MAX the two nearest are. Gives the event that it is now part of.
 */
const struct event *events_add(struct events *events, const struct event *event);
void events_free(struct events *events);

struct event_text {
	char s[512];
};

/* "n3 eth0 was down for 2.0 s" */
struct event_text event_text(const struct event *event);

/* A line for each event, with its time, up to `most`. Free them. */
struct strings events_describe(const struct events *events, size_t most);
