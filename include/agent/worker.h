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
	STAGE_GREETED,
	STAGE_PROVED,
};

enum { SHELF_MAX = 4 };

struct worker {
	/* The supervisor fills these in. */
	struct channel channel;
	struct board *board;
	struct clock clock;
	payload_pattern *foreign_pattern;

	enum stage stage;
	struct spec spec;
	char mapped_path[PATH_MAX];
	struct catalog catalog;
	struct path path;
	struct greeting *greetings;

	/* For a client that asks to "keep" the path: what it is for, and whom it last led to. */
	json_t *label;
	struct endpoint_name peer;
	struct kept *shelf[SHELF_MAX];
	struct cpu_map *cpu_map; /* slow to make, so it passes from one kept path to the next */
};

/* Serve requests until the channel closes. */
void worker_main(struct worker *worker);

/* The requests. Each adds to `reply`. */
typedef int worker_step(struct worker *worker, json_t *request, json_t *reply, struct error *err);
worker_step worker_rails, worker_connect, worker_prove, worker_confirm, worker_farewell, worker_run;

/* Close the path and the catalog, or put them on the shelf. */
void worker_put_away(struct worker *worker);
void worker_clear_shelf(struct worker *worker);

/* For an "offers" request: whether the shelf had its catalog, and a path to go with it. */
bool worker_take_down(struct worker *worker, const json_t *request);

/* In place of path_open and of lane_connect, for a path that may be from the shelf. */
int worker_resume(struct worker *worker, const struct cpu_list *taken, struct error *err);
int worker_turn_to(struct worker *worker, struct lane *lane, const json_t *json, struct error *err);

/* Keep the greetings moving, for a peer that has not yet heard its own. */
void worker_keep_greeting(struct worker *worker);

json_t *endpoint_name_to_json(const struct endpoint_name *name);
bool endpoint_name_from_json(struct endpoint_name *name, const json_t *json);
