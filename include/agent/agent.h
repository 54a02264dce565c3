/*
 * The agent: a supervisor's hold on its worker. It starts and replaces the worker, passes
 * requests on, and itself answers those that must work when the worker is stuck or dead.
 */
#pragma once

#include "agent/kept.h"
#include "agent/meter.h"
#include "control/channel.h"
#include "engine/payload.h"
#include "engine/stats.h"
#include "host/shortage.h"

/* What the supervisor needs to know of a path that its worker keeps. */
struct kept_path {
	struct spec spec;
	struct setup setup;
};

struct agent {
	payload_pattern *foreign_pattern; /* set it before the first request */
	pid_t peer_pid;			  /* the other end's worker, if it is on this host */

	struct shared_stats *stats;
	struct clock clock;
	pid_t pid; /* 0 if there is no worker */
	struct channel channel;
	struct spec spec;  /* of the path in use */
	json_t *spec_json; /* that the worker was started for */
	struct kept_path *kept[KEPT_PATHS_MAX];
	const struct kept_path *in_use; /* or NULL */
	size_t lanes, rails, histograms;
	struct histogram gathered, earlier_periods;
	bool is_running, is_client;
	json_t *last_sample; /* the request for one that goes with the end of the run, or NULL */
	struct meter meter;
	uint64_t completions, trickles;
	struct shortage lacks_files, lacks_shm; /* when a worker ended, until a reset tells */
};

struct agent *agent_open(struct error *err);
void agent_close(struct agent *agent);

/* Takes over `request`. Gives the reply if there is one already, else NULL. */
json_t *agent_ask(struct agent *agent, json_t *request);

/* Takes over `spec`. `near` is this end's address on the control connection, or "none". */
json_t *request_offers(json_t *spec, const struct address *near);

/* Takes over `pass`, which is a run. */
json_t *request_go(json_t *pass);

/* What a sample has besides the counts: CPU use, counters and latency; and two more of the last. */
enum { SAMPLE_METER = 1 << 0, SAMPLE_PERCENTILES = 1 << 1, SAMPLE_PERIOD = 1 << 2 };
json_t *request_sample(unsigned extras);

/* Say in an "open" request which file holds this end's buffers. A NULL path says none. */
void request_set_mapping(json_t *request, const char *path, uint64_t offset);

/* When `agent->channel.fd` is readable: the worker's next message, if it is whole. */
json_t *agent_hear(struct agent *agent);

/* A heartbeat. Its "progress" changes whenever anything moves. */
json_t *agent_beat(struct agent *agent);

#define ALL_RAILS SIZE_MAX

/* Kill the worker, and clear up after it. What is in the shared stats stays. */
void agent_reset(struct agent *agent);
