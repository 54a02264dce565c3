/*
 * The worker: the only process that calls libfabric. It answers each request with a message of
 * the same type, or with an error. docs/protocol.md lists them.
 */
#pragma once

#include <limits.h>

#include "agent/kept.h"
#include "control/channel.h"
#include "engine/engine.h"
#include "engine/path_probe.h"
#include "fabric/path.h"

/* It only cuts a sleep short. Before the worker listens for it, it is ignored. */
#define WORKER_WAKE_SIGNAL SIGURG

/* Each request needs the stage that the one before it reaches. */
enum stage { STAGE_OFFERED, STAGE_OPEN, STAGE_PROBED, STAGE_PROVED, STAGE_FAILED };

/* A path, from its offers on. */
struct held_path {
	enum stage stage;
	struct spec spec;
	char mapped_path[PATH_MAX];
	struct catalog catalog;
	struct path path;
	struct path_probe *probes;
	bool is_wanted_again, is_kept;
	uint64_t used_at_ns;
};

struct worker {
	/* The supervisor fills these in. */
	struct channel channel;
	struct shared_stats *stats;
	struct clock clock;
	payload_pattern *foreign_pattern;

	struct held_path *held; /* the one in use, or NULL */
	struct held_path *kept[KEPT_PATHS_MAX];
	struct cpu_map *cpu_map; /* with the claims of all those */
};

/* Serve requests until the channel closes. */
void worker_main(struct worker *worker);

/* The requests. Each adds to `reply`. */
typedef int worker_step(struct worker *worker, json_t *request, json_t *reply, struct error *err);
worker_step worker_rails, worker_meet, worker_farewell, worker_go;

/* The first "go" after a meeting brings the peer's reply to that. */
int worker_confirm(struct worker *worker, const json_t *request, struct error *err);

/* Put a new path in use, with the request's spec. Unless it says "keep", all others are closed. */
int cache_begin(struct worker *worker, const json_t *request, struct error *err);

/* Once it is open: keep it if it can take another peer, and tell in `reply` what is kept. */
void cache_keep(struct worker *worker, json_t *reply);

/* Put in use the kept path at this place. */
int cache_resume(struct worker *worker, uint64_t place, struct error *err);

/* Close the kept paths that are not in use. Gives whether there were any. */
bool cache_make_room(struct worker *worker);
void cache_clear(struct worker *worker);

/* The CPUs that a request says its peer uses on this host. */
struct cpu_list request_taken_cpus(const json_t *request);

/* Keep the path probes moving, for a peer that has not yet heard its own. */
void worker_keep_probing(struct worker *worker);

json_t *endpoint_name_to_json(const struct endpoint_name *name);
bool endpoint_name_from_json(struct endpoint_name *name, const json_t *json);
