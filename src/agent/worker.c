#include "agent/worker.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "fabric/entry.h"

/* The longest time between two looks at a path that waits for its first run. */
#define LONGEST_PAUSE_NS (16 * NS_PER_MS)

static int do_survey(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	struct survey survey;

	(void)worker, (void)err;
	survey_take(&survey, json_text_at(request, "provider"),
		    (unsigned)json_count_at(request, "gpu_kinds"));
	json_object_set_new(reply, "survey", record_to_json(&survey_record, &survey));
	record_clear(&survey_record, &survey);
	return 0;
}

static int do_offers(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	struct address near = address_parse(json_text_at(request, "near"));

	if (cache_begin(worker, request, err))
		return -1;
	struct held_path *held = worker->held;

	held->spec.has_stock_peer = worker->foreign_pattern;
	if (catalog_open(&held->catalog, &held->spec, &near, err))
		return -1;
	json_object_set_new(reply, "list", offer_list_to_json(&held->catalog.offers));
	json_put_count(reply, "pid", (uint64_t)getpid());
	return 0;
}

static int choose_entries(struct held_path *held, const json_t *indexes, struct error *err)
{
	const struct offer_list *offers = &held->catalog.offers;
	const struct offer *first = NULL;

	for (size_t rail = 0; rail < spec_rails(&held->spec); rail++) {
		uint64_t index = (uint64_t)json_integer_value(json_array_get(indexes, rail));

		if (index >= offers->count)
			return error_set(err, "a path was chosen that was not offered");
		first = first ? first : &offers->each[index];
		if (strcmp(first->provider, offers->each[index].provider) != 0 ||
		    first->endpoint != offers->each[index].endpoint)
			return error_set(err, "the devices of one test must share a provider");
		held->path.entries[rail] = held->catalog.entries[index];
	}
	return 0;
}

static void list_unused_ports(const struct held_path *held, json_t *reply)
{
	const struct path *path = &held->path;
	uint32_t exclusions = 0;

	list_for_each(port, held->catalog.ports) {
		uint32_t excluded = match_exclusions(&held->spec, port);
		bool is_unused = port->active && !excluded;

		exclusions |= excluded;
		for (size_t rail = 0; rail < path->rails; rail++)
			is_unused &= !device_is_on(&path->devices[rail], port);
		if (is_unused)
			json_append_at(
				reply, port->is_internal ? "internal_ports" : "unused_ports",
				json_pack("{so sf sb}", "name",
					  json_safe_string(device_port_name(port).s),
					  "link_bytes_per_s", port->bytes_per_s, "is_usable",
					  provider_drives(path->entries[0]->fabric_attr->prov_name,
							  port)));
	}
	json_put_count(reply, "exclusions", exclusions);
}

static void add_setup(const struct worker *worker, json_t *reply)
{
	struct setup setup;

	path_describe(&worker->held->path, &setup);
	string_set(&setup.clock, clock_name(&worker->clock));
	json_object_set_new(reply, "setup", record_to_json(&setup_record, &setup));
	record_clear(&setup_record, &setup);
}

static int describe_path(const struct worker *worker, json_t *reply, struct error *err)
{
	const struct held_path *held = worker->held;
	const struct path *path = &held->path;
	const struct fi_info *info = path->entries[0];
	struct endpoint_name name;
	struct error ignored_hint;

	for (size_t i = 0; i < path->lane_count; i++) {
		if (lane_name(&path->lanes[i], &name, err))
			return -1;
		json_append_at(reply, "names", endpoint_name_to_json(&name));
	}
	add_setup(worker, reply);
	list_unused_ports(held, reply);
	json_put_text(reply, "atomic_fault", entry_atomic_fault(info));
	if (worker->foreign_pattern)
		json_put_text(reply, "stock_fault", entry_stock_fault(info));
	if (entry_check_posting(&held->spec, info, &ignored_hint))
		json_put_text(reply, "ignored_hint", ignored_hint.text);
	return 0;
}

static void read_mapping(struct held_path *held, const json_t *request)
{
	size_t length = sizeof(held->mapped_path) - 1;

	if (!json_read_hex(json_at(request, "mapped_path"), held->mapped_path, &length))
		return;
	held->mapped_path[length] = '\0';
	held->spec.mapped_path = held->mapped_path;
	held->spec.mapped_offset = json_count_at(request, "mapped_offset");
}

static int open_path(struct worker *worker, const json_t *request, struct error *err)
{
	struct cpu_list taken = request_taken_cpus(request);
	struct held_path *held = worker->held;
	struct path *path = &held->path;

	path_close(path);
	path->spec = &held->spec;
	path->is_client = json_flag_at(request, "is_client");
	path->progress = &worker->stats->setup_progress;
	path->cpu_map = worker->cpu_map;
	path->peers = held->is_wanted_again ? KEPT_MEETINGS_MAX : 1;
	if (layout_from_json(&path->layout, json_at(request, "layout"), err) ||
	    choose_entries(held, json_at(request, "offers"), err))
		return -1;
	return path_open(path, &held->catalog.ports, &taken, json_count_at(request, "max_memory"),
			 err);
}

/* The kept paths may hold the locked memory, the huge pages or the GPU's memory that it lacks. */
static int do_open(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	if (!worker->cpu_map && !(worker->cpu_map = cpu_map_open()))
		return error_no_memory(err);
	read_mapping(worker->held, request);
	if (open_path(worker, request, err) &&
	    (!cache_make_room(worker) || open_path(worker, request, err)))
		return -1;
	cache_keep(worker, reply);
	worker->held->stage = STAGE_OPEN;
	return describe_path(worker, reply, err);
}

static const struct request_type {
	const char *name;
	worker_step *step;
	unsigned follows, kept_follows; /* a bit for each stage that it may follow; 0 for none */
} request_types[] = {
	{ "survey", do_survey, .follows = 0 },
	{ "rails", worker_rails, .follows = 0 },
	{ "offers", do_offers, .follows = 0 },
	{ "open", do_open, .follows = 1 << STAGE_OFFERED },
	{ "meet", worker_meet, 1 << STAGE_OPEN, 1 << STAGE_PROBED | 1 << STAGE_PROVED },
	{ "go", worker_go, .follows = 1 << STAGE_PROBED | 1 << STAGE_PROVED },
	{ "farewell", worker_farewell, .follows = 1 << STAGE_PROVED },
};

static bool is_in_turn(const struct held_path *held, const struct request_type *type)
{
	return !type->follows ||
	       (held &&
		(type->follows | (held->is_kept ? type->kept_follows : 0)) >> held->stage & 1);
}

static int dispatch(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	for (const struct request_type *type = request_types;
	     type < request_types + COUNT_OF(request_types); type++) {
		if (!message_is(request, type->name))
			continue;
		if (json_at(request, "place") &&
		    cache_resume(worker, json_count_at(request, "place"), err))
			return -1;
		if (!is_in_turn(worker->held, type))
			return error_set(err, "the request '%s' came out of turn", type->name);
		return type->step(worker, request, reply, err);
	}
	return error_unsupported(err, "this fabperf has no request '%.40s'",
				 json_text_at(request, "type"));
}

static void wake(int number)
{
	(void)number;
}

void worker_main(struct worker *worker)
{
	struct error err;
	json_t *request;

	sigaction(WORKER_WAKE_SIGNAL,
		  &(struct sigaction){ .sa_handler = wake, .sa_flags = SA_RESTART }, NULL);
	prctl(PR_SET_NAME, "fabperf-worker");
	prctl(PR_SET_TIMERSLACK, 1); /* for pacing under --wait block */
	for (uint64_t pause_ns = NS_PER_MS;;) {
		bool is_path_probe = worker->held && worker->held->stage == STAGE_PROBED;
		int rc = channel_await(&worker->channel, -1,
				       is_path_probe ? clock_now_ns() + pause_ns : UINT64_MAX,
				       &request, &err);

		if (rc < 0)
			break;
		pause_ns = rc ? NS_PER_MS : MIN(2 * pause_ns, LONGEST_PAUSE_NS);
		if (!rc) {
			worker_keep_probing(worker);
			continue;
		}
		json_t *reply = message_new(json_text_at(request, "type"));

		if (dispatch(worker, request, reply, &err)) {
			if (worker->held)
				worker->held->stage = STAGE_FAILED;
			json_decref(reply);
			reply = message_from_error(&err);
		}
		json_decref(request);
		if (channel_send(&worker->channel, reply, &err))
			break;
	}
	cache_clear(worker);
}
