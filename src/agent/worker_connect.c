/* The worker's steps that tie its lanes to the peer's, and prove that each one works. */
#include "agent/worker.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "fabric/post.h"

#define LEAST_PAUSE_NS (100 * NS_PER_US)
#define LONGEST_PAUSE_NS NS_PER_MS /* not every step of a connection wakes a queue */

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

static int connect_lanes(struct path *path, const json_t *names, json_t *reply, struct error *err)
{
	struct endpoint_name name;
	struct lane_access access;

	if (spec_has_many_peers(path->spec) && names_a_peer_twice(names, path->lane_count))
		return error_set(err, "two flows lead to the same endpoint");
	for (size_t i = 0; i < path->lane_count; i++, ++*path->progress) {
		if (!endpoint_name_from_json(&name, json_array_get(names, i)))
			return error_set(err, "the peer's endpoint name is malformed");
		if (lane_connect(&path->lanes[i], &name, err))
			return -1;
		if (op_is_message(path->spec->op))
			continue;
		if (lane_grant_access(&path->lanes[i], &access, err))
			return -1;
		json_append_at(reply, "access", access_to_json(&access));
	}
	return 0;
}

/* Gives how many lanes have finished, or -1. */
static ssize_t step_probes(struct worker *worker, struct error *err)
{
	struct path *path = &worker->held->path;
	ssize_t finished = 0;
	uint32_t unproved = 0;

	for (size_t i = 0; i < path->lane_count; i++) {
		struct path_probe *probe = &worker->held->probes[i];

		/* A lane's first use can be slow: efa then fills pools of 100 MiB. */
		*path->progress += !probe->first_tried_ns;

		int rc = probe_step(probe, err);

		if (rc < 0)
			return -1;
		finished += rc;
		unproved |= (uint32_t)!rc << i % path->rails;
	}
	worker->stats->unproved_rails = unproved;
	return finished;
}

/* A queue that can wake the worker need not be looked at often, once its probe has been said. */
static void await_lanes(struct held_path *held, uint64_t pause_ns)
{
	struct lane *lanes[LANES_MAX];
	size_t count = 0;

	for (size_t i = 0;
	     held->spec.wait == WAIT_BLOCK && i < MIN(held->path.lane_count, LANES_MAX); i++)
		if (held->probes[i].times_said)
			lanes[count++] = held->probes[i].lane;
	if (count == held->path.lane_count)
		lanes_sleep(lanes, count, LONGEST_PAUSE_NS);
	else
		clock_sleep(CLAMP(pause_ns, LEAST_PAUSE_NS, LONGEST_PAUSE_NS));
}

/* The supervisor's deadline bounds this. A peer that takes long is looked for less often. */
static int exchange_probes(struct worker *worker, struct error *err)
{
	const struct path *path = &worker->held->path;
	uint64_t start_ns = clock_now_ns();

	for (ssize_t before = 0;;) {
		ssize_t finished = step_probes(worker, err);

		if (finished < 0 || (size_t)finished == path->lane_count)
			return finished < 0 ? -1 : 0;
		*path->progress += finished > before;
		before = finished;
		await_lanes(worker->held, (clock_now_ns() - start_ns) / 4);
	}
}

/* The peer's run may have begun, and only a run of datagrams can do without its first message. */
void worker_keep_probing(struct worker *worker)
{
	struct path *path = &worker->held->path;
	struct error ignored; /* the peer, which is still waiting, reports it */

	if (worker->held->probes->repeat)
		step_probes(worker, &ignored);
	else
		for (size_t i = 0; i < path->lane_count; i++)
			lane_progress(&path->lanes[i]);
}

static int prepare_probes(struct held_path *held, struct error *err)
{
	free(held->probes);
	held->probes = calloc(held->path.lane_count, sizeof(*held->probes));
	if (!held->probes)
		return error_no_memory(err);
	for (size_t i = 0; i < held->path.lane_count; i++)
		held->probes[i].lane = &held->path.lanes[i];
	return 0;
}

static int adopt_access(struct path *path, const json_t *list, struct error *err)
{
	struct lane_access access;

	for (size_t i = 0; i < path->lane_count; i++) {
		if (!access_from_json(&access, json_array_get(list, i)))
			return error_set(err, "the peer's memory key is malformed");
		if (lane_adopt_access(&path->lanes[i], &access, err))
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

/* Both ends speak at once, since rxm looks for a caller only every 10 ms unless it is calling. */
static int prove_lanes(struct worker *worker, json_t *reply, struct error *err)
{
	struct held_path *held = worker->held;
	const uint64_t magic = PROBE_MAGIC;

	if (prepare_probes(held, err))
		return -1;
	for (size_t i = 0; i < held->path.lane_count; i++) {
		struct path_probe *probe = &held->probes[i];

		probe->said_length = NONCE_PROBE_BYTES;
		system_random(probe->said, NONCE_PROBE_BYTES);
		memcpy(probe->said, &magic, sizeof(magic));
		probe->repeat = probe->lane->info->ep_attr->type == FI_EP_DGRAM;
	}
	if (exchange_probes(worker, err) || path_check_tuning(&held->path, err))
		return -1;
	add_tuning(&held->path.tuning, reply);
	for (size_t i = 0; i < held->path.lane_count; i++)
		json_append_at(reply, "heard",
			       json_hex(held->probes[i].heard, held->probes[i].heard_length));
	return 0;
}

struct cpu_list request_taken_cpus(const json_t *request)
{
	const json_t *array = json_at(request, "taken_cpus");
	struct cpu_list list = { .count = MIN(json_array_size(array), CPU_LIST_MAX) };

	for (size_t i = 0; i < list.count; i++)
		list.each[i] = (unsigned)json_integer_value(json_array_get(array, i));
	return list;
}

int worker_meet(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	struct cpu_list taken = request_taken_cpus(request);
	struct held_path *held = worker->held;

	path_keep_off(&held->path, &taken);
	for (size_t i = 0; taken.count && i < held->path.cpus.count; i++)
		json_append_at(reply, "cpus", json_integer(held->path.cpus.each[i]));
	if (connect_lanes(&held->path, json_at(request, "names"), reply, err))
		return -1;
	if (worker->foreign_pattern) {
		held->stage = STAGE_PROVED; /* its protocol has no room for a proof */
		return 0;
	}
	held->stage = STAGE_PROBED;
	return prove_lanes(worker, reply, err);
}

/* Nothing is run towards an address until whoever named it has shown that it hears there. */
int worker_confirm(struct worker *worker, const json_t *request, struct error *err)
{
	struct held_path *held = worker->held;

	if (held->stage == STAGE_PROVED)
		return 0;
	for (size_t i = 0; i < held->path.lane_count; i++) {
		uint8_t echo[SCRATCH_BYTES];
		size_t length = sizeof(echo);

		if (!json_read_hex(json_array_get(json_at(request, "heard"), i), echo, &length) ||
		    length != NONCE_PROBE_BYTES || memcmp(echo, held->probes[i].said, length) != 0)
			return error_set(err,
					 "the peer did not echo the nonce that was sent over the "
					 "fabric: either the data path changes data, or it leads "
					 "somewhere else; check the addresses in fabperf info");
	}
	held->stage = STAGE_PROVED;
	return op_is_message(held->spec.op)
		       ? 0
		       : adopt_access(&held->path, json_at(request, "access"), err);
}

int worker_farewell(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	(void)reply;
	if (!worker->foreign_pattern)
		return error_set(err, "the request 'farewell' came out of turn");
	if (prepare_probes(worker->held, err))
		return -1;
	worker->held->stage = STAGE_PROBED;
	struct path_probe *probe = worker->held->probes;

	text_copy((char *)probe->said, sizeof(probe->said), json_text_at(request, "words"));
	probe->said_length = strlen((char *)probe->said) + 1;
	probe->is_last = true;
	return exchange_probes(worker, err);
}
