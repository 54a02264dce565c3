/*
 * The worker: the only process that calls libfabric. It answers each request with a message of
 * the same type, or with an error. docs/protocol.md lists them.
 */
#pragma once

#include <limits.h>

#include "engine/engine.h"
#include "engine/greeting.h"
#include "fabric/path.h"
#include "session/channel.h"

/* Each request needs the stage that the one before it reaches. */
enum stage {
	STAGE_IDLE,
	STAGE_OFFERED,
	STAGE_OPEN,
	STAGE_CONNECTED,
	STAGE_GREETED,
	STAGE_PROVED,
};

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
};

/* Serve requests until the channel closes. */
void worker_main(struct worker *worker);

/* The requests. Each adds to `reply`. */
typedef int worker_step(struct worker *worker, json_t *request, json_t *reply, struct error *err);
worker_step worker_connect, worker_prove, worker_confirm, worker_farewell, worker_run;

/* Keep the greetings moving, for a peer that has not yet heard its own. */
void worker_keep_greeting(struct worker *worker);

json_t *endpoint_name_to_json(const struct endpoint_name *name);
bool endpoint_name_from_json(struct endpoint_name *name, const json_t *json);
