/*
 * The worker: the only process that calls libfabric. It answers each request with a message of
 * the same type, or with an error. docs/protocol.md lists them.
 */
#pragma once

#include <limits.h>

#include "control/channel.h"
#include "engine/engine.h"
#include "engine/path_probe.h"
#include "fabric/path.h"

/* It only cuts a sleep short. Before the worker listens for it, it is ignored. */
#define WORKER_WAKE_SIGNAL SIGURG

/* Each request needs the stage that the one before it reaches. */
enum stage {
	STAGE_IDLE,
	STAGE_OFFERED,
	STAGE_OPEN,
	STAGE_CONNECTED,
	STAGE_PROBED,
	STAGE_PROVED,
};

enum { CACHED_PATHS_MAX = 4 };

struct worker {
	/* The supervisor fills these in. */
	struct channel channel;
	struct shared_stats *stats;
	struct clock clock;
	payload_pattern *foreign_pattern;

	enum stage stage;
	struct spec spec;
	char mapped_path[PATH_MAX];
	struct catalog catalog;
	struct path path;
	struct path_probe *probes;

	/* For a client that asks to "keep" the path: what it is for, and whom it last led to. */
	json_t *label;
	struct endpoint_name peer;
	struct kept *cache[CACHED_PATHS_MAX];
	struct cpu_map *cpu_map; /* slow to make, so it passes from one kept path to the next */
};

/* Serve requests until the channel closes. */
void worker_main(struct worker *worker);

/* The requests. Each adds to `reply`. */
typedef int worker_step(struct worker *worker, json_t *request, json_t *reply, struct error *err);
worker_step worker_rails, worker_connect, worker_prove, worker_confirm, worker_farewell, worker_run;

/* Close the path and the catalog, or put them in the endpoint cache. */
void cache_store(struct worker *worker);
void cache_clear(struct worker *worker);

/* For an "offers" request: whether the endpoint cache had its catalog, and a path to go with it. */
bool cache_look_up(struct worker *worker, const json_t *request);

/* In place of path_open and of lane_connect, for a path that may be from the endpoint cache. */
int cache_open_path(struct worker *worker, const struct cpu_list *taken, struct error *err);
int cache_connect(struct worker *worker, struct lane *lane, const json_t *json, struct error *err);

/* Keep the path probes moving, for a peer that has not yet heard its own. */
void worker_keep_probing(struct worker *worker);

json_t *endpoint_name_to_json(const struct endpoint_name *name);
bool endpoint_name_from_json(struct endpoint_name *name, const json_t *json);
