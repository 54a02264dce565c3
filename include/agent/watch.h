/* A supervisor's watch over the devices that it has been asked about, in a run and between runs. */
#pragma once

#include "host/counters.h"
#include "result/event.h"

/* One link: a device's own, or that of a member of the bond under it. */
struct watched_link {
	struct text member;		    /* empty for the device's own */
	struct counters counters, at_start; /* the second is the meter's, from when its run began */
	bool was_up, is_down;		    /* one that was never up has not gone down */
	uint64_t downs;			    /* that no result has counted yet */
};

struct watched {
	struct device device;
	LIST(struct watched_link) links; /* its own comes first */
	uint64_t looked_at_ns;
};

/* All zeros is a watch over nothing. */
struct watch {
	LIST(struct watched) devices;
	struct events events; /* not yet reported. Their seconds are clock_now_ns's */
	bool has_ports;
	struct devices ports;
};

void watch_close(struct watch *watch);

const struct devices *watch_ports(struct watch *watch);

/* Give a device's place in `devices`, adding it if need be. `port` is 0 for an IP interface. */
size_t watch_add(struct watch *watch, const char *name, unsigned port);

/* The same for a name as --domain takes it. */
void watch_add_named(struct watch *watch, const char *name);

/* Read a device's state and counters, and note what has happened since the last look. */
void watch_look(struct watch *watch, struct watched *watched);

/* An event to report, whose count is 1. */
struct event *watch_note(struct watch *watch, const struct watched *watched, enum event_kind kind,
			 uint64_t from_ns, uint64_t to_ns);

/* Let the events so far ride on a message, with the time on this host's clock. */
void watch_report(struct watch *watch, struct json_t *message);
