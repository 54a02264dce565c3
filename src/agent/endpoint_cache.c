/*
 * The endpoint cache: paths that stay open between tests, for a worker that runs the same few with
 * one peer after another. Opening an endpoint takes tens of milliseconds, and connecting to a new
 * peer only a few. The coordinator is told which are kept, and names them by their places.
 */
#include "agent/worker.h"

#include <stdlib.h>

#include "base/system.h"
#include "spec/options.h"

#define KEPT_BYTES_PER_RAIL (128 * MIB)

enum { KEPT_PART_OF_MEMORY = 8 };

static void discard(struct held_path *held)
{
	if (!held)
		return;
	path_close(&held->path);
	catalog_close(&held->catalog);
	free(held->probes);
	free(held);
}

static void leave(struct worker *worker)
{
	if (worker->held && worker->held->is_kept)
		path_suspend(&worker->held->path);
	else
		discard(worker->held);
	worker->held = NULL;
}

static void evict(struct held_path **place)
{
	discard(*place);
	*place = NULL;
}

bool cache_make_room(struct worker *worker)
{
	bool had_any = false;

	for (struct held_path **place = worker->kept; place < worker->kept + KEPT_PATHS_MAX;
	     place++) {
		had_any |= *place != NULL;
		evict(place);
	}
	return had_any;
}

void cache_clear(struct worker *worker)
{
	leave(worker);
	cache_make_room(worker);
	cpu_map_close(worker->cpu_map);
	worker->cpu_map = NULL;
}

int cache_begin(struct worker *worker, const json_t *request, struct error *err)
{
	leave(worker);
	if (!json_flag_at(request, "keep"))
		cache_clear(worker);
	worker->held = calloc(1, sizeof(*worker->held));
	if (!worker->held)
		return error_no_memory(err);
	worker->held->is_wanted_again = json_flag_at(request, "keep");
	return spec_from_json(&worker->held->spec, json_at(request, "spec"), err);
}

/*
 * A msg endpoint is a connection, and a datagram of the last peer's could pass for the next one's.
 * The files of shm lose their names at the first meeting, so that a crash leaves none behind.
 */
static bool can_change_peer(const struct path *path)
{
	return path->entries[0]->ep_attr->type == FI_EP_RDM &&
	       !provider_is_local(path->entries[0]->fabric_attr->prov_name) &&
	       !spec_has_many_peers(path->spec);
}

/* Closes those that were used longest ago, until one of this size fits. Gives its place. */
static size_t find_place(struct worker *worker, uint64_t spare_bytes)
{
	for (;;) {
		size_t vacant = NOT_SET, oldest = NOT_SET;
		uint64_t bytes = 0;

		for (size_t place = KEPT_PATHS_MAX; place--;) {
			const struct held_path *kept = worker->kept[place];

			if (!kept) {
				vacant = place;
				continue;
			}
			bytes += kept->path.bytes;
			if (oldest == NOT_SET ||
			    kept->used_at_ns < worker->kept[oldest]->used_at_ns)
				oldest = place;
		}
		if (vacant != NOT_SET && bytes <= spare_bytes)
			return vacant;
		evict(&worker->kept[oldest]);
	}
}

/* A short test on one rail must not push out the paths that have them all. */
static uint64_t room_bytes(const struct worker *worker)
{
	size_t rails = worker->held->path.rails;

	for (size_t place = 0; place < KEPT_PATHS_MAX; place++)
		if (worker->kept[place])
			rails = MAX(rails, worker->kept[place]->path.rails);
	return MIN(KEPT_BYTES_PER_RAIL * rails, system_memory_bytes() / KEPT_PART_OF_MEMORY);
}

void cache_keep(struct worker *worker, json_t *reply)
{
	struct held_path *held = worker->held;
	uint64_t most_bytes = room_bytes(worker);
	uint64_t places = 0;

	if (held->is_wanted_again && can_change_peer(&held->path) &&
	    held->path.bytes <= most_bytes) {
		size_t place = find_place(worker, most_bytes - held->path.bytes);

		worker->kept[place] = held;
		held->is_kept = true;
		held->used_at_ns = clock_now_ns();
		json_object_set_new(reply, "place", json_integer((json_int_t)place));
	}
	for (size_t place = 0; place < KEPT_PATHS_MAX; place++)
		places |= (uint64_t)(worker->kept[place] != NULL) << place;
	json_put_count(reply, "kept", places);
}

int cache_resume(struct worker *worker, uint64_t place, struct error *err)
{
	struct held_path *kept = place < KEPT_PATHS_MAX ? worker->kept[place] : NULL;

	if (!kept)
		return error_set(err, "a path was named that is not open");
	kept->used_at_ns = clock_now_ns();
	if (kept == worker->held)
		return 0;
	leave(worker);
	worker->held = kept;
	return path_resume(&kept->path, err);
}
