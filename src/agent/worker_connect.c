/* The worker's steps that tie its lanes to the peer's, and prove that each one works. */
#include "agent/worker.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"

#define PROBE_PAUSE_NS (100 * NS_PER_US)

/* Keys use all 64 bits, which JSON's integers do not have: so they travel as signed ones. */
static json_t *access_to_json(const struct lane_access *access)
{
	return json_pack("{sI sI sI sI so}", "out", (json_int_t)access->out, "in",
			 (json_int_t)access->in, "key", (json_int_t)access->key, "raw_base",
			 (json_int_t)access->raw_base, "raw",
			 json_hex(access->raw, access->raw_length));
}

static bool access_from_json(struct lane_access *access, const json_t *json)
{
	*access = (struct lane_access){
		.out = (uint64_t)json_integer_value(json_at(json, "out")),
		.in = (uint64_t)json_integer_value(json_at(json, "in")),
		.key = (uint64_t)json_integer_value(json_at(json, "key")),
		.raw_base = (uint64_t)json_integer_value(json_at(json, "raw_base")),
		.raw_length = KEY_BYTES_MAX,
	};
	return json_read_hex(json_at(json, "raw"), access->raw, &access->raw_length);
}

/* On a shared endpoint, only its source tells one flow from another. */
static bool names_a_peer_twice(const json_t *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < i; j++)
			if (json_equal(json_array_get(names, i), json_array_get(names, j)))
				return true;
	return false;
}

int worker_connect(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	struct path *path = &worker->path;
	struct lane_access access;

	if (spec_has_many_peers(&worker->spec) &&
	    names_a_peer_twice(json_at(request, "names"), path->lane_count))
		return error_set(err, "two flows lead to the same endpoint");
	for (size_t i = 0; i < path->lane_count; i++, ++*path->progress) {
		if (cache_connect(worker, &path->lanes[i],
				  json_array_get(json_at(request, "names"), i), err))
			return -1;
		if (op_is_message(worker->spec.op))
			continue;
		if (lane_grant_access(&path->lanes[i], &access, err))
			return -1;
		json_append_at(reply, "access", access_to_json(&access));
	}
	if (worker->foreign_pattern)
		worker->stage = STAGE_PROVED; /* its protocol has no room for a proof */
	return 0;
}

/* Gives how many lanes have finished, or -1. */
static ssize_t step_probes(struct worker *worker, struct error *err)
{
	ssize_t finished = 0;
	uint32_t unproved = 0;

	for (size_t i = 0; i < worker->path.lane_count; i++) {
		/* A lane's first use can be slow: efa then fills pools of 100 MiB. */
		*worker->path.progress += !worker->probes[i].first_tried_ns;

		int rc = probe_step(&worker->probes[i], err);

		if (rc < 0)
			return -1;
		finished += rc;
		unproved |= (uint32_t)!rc << i % worker->path.rails;
	}
	worker->stats->unproved_rails = unproved;
	return finished;
}

/* The supervisor's deadline bounds this. */
static int exchange_probes(struct worker *worker, struct error *err)
{
	for (ssize_t before = 0;; clock_sleep(PROBE_PAUSE_NS)) {
		ssize_t finished = step_probes(worker, err);

		if (finished < 0 || (size_t)finished == worker->path.lane_count)
			return finished < 0 ? -1 : 0;
		*worker->path.progress += finished > before;
		before = finished;
	}
}

void worker_keep_probing(struct worker *worker)
{
	struct error ignored; /* the peer, which is still waiting, reports it */

	step_probes(worker, &ignored);
}

static int prepare_probes(struct worker *worker, struct error *err)
{
	free(worker->probes);
	worker->probes = calloc(worker->path.lane_count, sizeof(*worker->probes));
	if (!worker->probes)
		return error_no_memory(err);
	for (size_t i = 0; i < worker->path.lane_count; i++)
		worker->probes[i].lane = &worker->path.lanes[i];
	return 0;
}

static int adopt_access(struct worker *worker, const json_t *list, struct error *err)
{
	struct lane_access access;

	for (size_t i = 0; i < worker->path.lane_count; i++) {
		if (!access_from_json(&access, json_array_get(list, i)))
			return error_set(err, "the peer's memory key is malformed");
		if (lane_adopt_access(&worker->path.lanes[i], &access, err))
			return -1;
	}
	return 0;
}

static void add_tuning(const struct verbs_tuning *tuning, json_t *reply)
{
	json_put_flag(reply, "sets_class", tuning->sets_class);
	json_put_flag(reply, "relaxed_ordering", tuning->has_relaxed);
	if (tuning->class_is_told)
		json_object_set_new(reply, "traffic_class", json_integer(tuning->told_dscp));
}

int worker_prove(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	const uint64_t magic = PROBE_MAGIC;

	if (!op_is_message(worker->spec.op) &&
	    adopt_access(worker, json_at(request, "access"), err))
		return -1;
	if (prepare_probes(worker, err))
		return -1;
	for (size_t i = 0; i < worker->path.lane_count; i++) {
		struct path_probe *probe = &worker->probes[i];

		probe->said_length = NONCE_PROBE_BYTES;
		system_random(probe->said, NONCE_PROBE_BYTES);
		memcpy(probe->said, &magic, sizeof(magic));
		probe->repeat = probe->lane->info->ep_attr->type == FI_EP_DGRAM;
	}
	if (exchange_probes(worker, err) || path_check_tuning(&worker->path, err))
		return -1;
	add_tuning(&worker->path.tuning, reply);
	for (size_t i = 0; i < worker->path.lane_count; i++)
		json_append_at(reply, "heard",
			       json_hex(worker->probes[i].heard, worker->probes[i].heard_length));
	return 0;
}

int worker_confirm(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	(void)reply;
	for (size_t i = 0; i < worker->path.lane_count; i++) {
		uint8_t echo[SCRATCH_BYTES];
		size_t length = sizeof(echo);

		if (!json_read_hex(json_array_get(json_at(request, "heard"), i), echo, &length) ||
		    length != NONCE_PROBE_BYTES ||
		    memcmp(echo, worker->probes[i].said, length) != 0)
			return error_set(err,
					 "the peer did not echo the nonce that was sent over the "
					 "fabric: either the data path changes data, or it leads "
					 "somewhere else; check the addresses in fabperf info");
	}
	return 0;
}

int worker_farewell(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	(void)reply;
	if (!worker->foreign_pattern)
		return error_set(err, "the request 'farewell' came out of turn");
	if (prepare_probes(worker, err))
		return -1;
	struct path_probe *probe = worker->probes;

	text_copy((char *)probe->said, sizeof(probe->said), json_text_at(request, "words"));
	probe->said_length = strlen((char *)probe->said) + 1;
	probe->is_last = true;
	return exchange_probes(worker, err);
}
