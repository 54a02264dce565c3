/* What a simulated host knows of itself: its set-up, its ports' counters, and their events. */
#pragma once

#include "connection.h"

#define RECEIVE_QUEUE 16384

/* A host's end of one of its connections. */
struct host_end {
	struct connection *connection;
	enum end end;
};

struct host_port {
	bool is_watched;      /* it has been offered as a rail, or used */
	double errors, downs; /* since the run began, and since the last result */

	/* At the last look for a stall. */
	double messages;
	uint64_t still_since_ns;
};

struct host {
	struct fabric *fabric;
	uint32_t number;
	LIST(struct fault *) faults; /* those in its own ports, or in its rank */
	LIST(struct host_end) ends;  /* in the step in progress; the flows out come first */

	struct setup setup; /* on the devices of its latest test */
	struct host_port *ports;
	uint64_t looked_at_ns, checked_at_ns; /* at its ports, and for a stall */
	json_t *events;			      /* that it has yet to tell, or NULL */
};

void host_open(struct host *host, struct fabric *fabric, uint32_t number);
void host_close(struct host *host);

bool host_port_is_down(const struct host *host, uint64_t rail);

/* Whether its rank can hear and answer at this moment. */
bool host_is_awake(const struct host *host);

/* Of the first of its ends. It is valid until the next call. */
const struct setup *host_setup(struct host *host);

void host_begin_run(struct host *host);

/* Turn what has happened to its ports since the last look into counts and events. */
void host_look(struct host *host);

/*
 * During a run: gives whether any of its data has moved since the last call. A stall becomes an
 * event once it is over, or once the run `broke_off`.
 */
bool host_check_for_stalls(struct host *host, bool broke_off);

/* Put its events, if it has any, into a message for the coordinator. */
void host_tell_events(struct host *host, json_t *message);

/* Add one end's readings to a sample. */
void host_add_readings(const struct host_end *end, struct sample *sample);

/* Add what a run's last sample has: the ports' counters, and the latency. */
void host_add_meter(struct host *host, struct sample *sample);
