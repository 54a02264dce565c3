/*
 * The endpoint cache: paths that stay open between tests, for a worker that runs the same few with
 * one peer after another. Opening an endpoint takes tens of milliseconds, and connecting to a new
 * peer only a few.
 */
#include "agent/worker.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/entry.h"

#define KEPT_SIZE_MAX (16 * MIB)

struct kept {
	json_t *label;
	struct catalog catalog;
	struct path path;
	struct endpoint_name peer;
};

/* Only what is small, and only with the providers that are known to let go of a peer. */
static bool is_worth_keeping(const struct worker *worker)
{
	const struct path *path = &worker->path;
	const struct spec *spec = &worker->spec;

	return worker->label && path->lane_count == 1 && path->lanes && worker->peer.length &&
	       path->entries[0]->ep_attr->type == FI_EP_RDM &&
	       entry_provider(path->entries[0])->can_change_peer &&
	       path->layout.max_size <= KEPT_SIZE_MAX && op_is_message(spec->op) &&
	       !spec->footprint && spec->pages != PAGES_HUGE && !spec_is_on_gpu(spec) &&
	       !spec->mapped_path && !spec_has_many_peers(spec);
}

static void discard(struct kept *kept)
{
	if (!kept)
		return;
	path_close(&kept->path);
	catalog_close(&kept->catalog);
	json_decref(kept->label);
	free(kept);
}

/* The newest comes first, and the oldest falls off the end. */
static void insert(struct worker *worker, struct kept *kept)
{
	*kept = (struct kept){ worker->label, worker->catalog, worker->path, worker->peer };
	cpu_unpin(kept->path.cpu_map);
	worker->cpu_map = kept->path.cpu_map;
	kept->path.cpu_map = NULL;
	discard(worker->cache[CACHED_PATHS_MAX - 1]);
	memmove(worker->cache + 1, worker->cache, (CACHED_PATHS_MAX - 1) * sizeof(struct kept *));
	worker->cache[0] = kept;
	worker->path = (struct path){ 0 };
	worker->catalog.offers.count = 0;
	worker->catalog.ports = (struct devices){ 0 };
}

void cache_store(struct worker *worker)
{
	struct kept *kept = is_worth_keeping(worker) ? malloc(sizeof(*kept)) : NULL;

	if (kept)
		insert(worker, kept);
	else
		json_decref(worker->label);
	worker->label = NULL;
	worker->peer.length = 0;
	free(worker->probes);
	worker->probes = NULL;
	path_close(&worker->path);
	catalog_close(&worker->catalog);
}

/* A path that is opened afresh makes a map of its own, and must find the CPU free. */
static void drop_cpu_map(struct worker *worker)
{
	cpu_map_close(worker->cpu_map);
	worker->cpu_map = NULL;
}

void cache_clear(struct worker *worker)
{
	drop_cpu_map(worker);
	for (size_t i = 0; i < CACHED_PATHS_MAX; i++) {
		discard(worker->cache[i]);
		worker->cache[i] = NULL;
	}
}

bool cache_look_up(struct worker *worker, const json_t *request)
{
	size_t at = 0;

	if (!json_at(request, "keep")) {
		cache_clear(worker);
		return false;
	}
	worker->label = json_pack("[OOs]", json_at(request, "keep"), json_at(request, "spec"),
				  json_text_at(request, "near"));
	while (at < CACHED_PATHS_MAX && worker->cache[at] &&
	       !json_equal(worker->cache[at]->label, worker->label))
		at++;
	struct kept *kept = at < CACHED_PATHS_MAX ? worker->cache[at] : NULL;

	if (!kept) {
		drop_cpu_map(worker);
		return false;
	}
	memmove(worker->cache + at, worker->cache + at + 1,
		(CACHED_PATHS_MAX - 1 - at) * sizeof(struct kept *));
	worker->cache[CACHED_PATHS_MAX - 1] = NULL;
	worker->catalog = kept->catalog;
	worker->path = kept->path;
	worker->path.cpu_map = worker->cpu_map;
	worker->cpu_map = NULL;
	worker->peer = kept->peer;
	json_decref(kept->label);
	free(kept);
	return true;
}

int cache_open_path(struct worker *worker, const struct cpu_list *taken, struct error *err)
{
	struct path *path = &worker->path;

	if (!path->cpu_map)
		path->cpu_map = cpu_map_open();
	if (!path->cpu_map)
		return error_no_memory(err);
	if (!worker->spec.cpus.count)
		path->cpus.each[0] = cpu_choose(path->cpu_map, path->devices[0].local_cpus, taken);
	cpu_claim(path->cpu_map, path->cpus.each[0]);
	verbs_follow(&path->tuning);
	return path_enter(path, 0, err);
}

static bool is_same(const struct endpoint_name *a, const struct endpoint_name *b)
{
	return a->length && a->length == b->length && !memcmp(a->bytes, b->bytes, a->length);
}

/* An end that has turned to another since has closed the connection, so both must start afresh. */
static bool is_still_paired(const struct worker *worker, const struct lane *lane,
			    const struct endpoint_name *name, const json_t *its_last)
{
	struct endpoint_name own, last;
	struct error ignored;

	return is_same(&worker->peer, name) && endpoint_name_from_json(&last, its_last) &&
	       !lane_name(lane, &own, &ignored) && is_same(&last, &own);
}

int cache_connect(struct worker *worker, struct lane *lane, const json_t *json, struct error *err)
{
	struct endpoint_name name;

	if (!endpoint_name_from_json(&name, json))
		return error_set(err, "the peer's endpoint name is malformed");
	if (!worker->label || worker->path.lane_count > 1)
		return lane_connect(lane, &name, err);
	if (is_still_paired(worker, lane, &name, json_at(json, "last_peer")))
		return 0;
	bool had_peer = worker->peer.length;

	worker->peer.length = 0;
	if ((had_peer && lane_disconnect(lane, err)) || lane_connect(lane, &name, err))
		return -1;
	worker->peer = name;
	return 0;
}
