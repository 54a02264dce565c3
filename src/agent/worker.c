#include "agent/worker.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "fabric/entry.h"
#include "spec/options.h"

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

	cache_store(worker);
	if (spec_from_json(&worker->spec, json_at(request, "spec"), err))
		return -1;
	worker->spec.has_stock_peer = worker->foreign_pattern;
	if (!cache_look_up(worker, request) &&
	    catalog_open(&worker->catalog, &worker->spec, &near, err))
		return -1;
	json_object_set_new(reply, "list", offer_list_to_json(&worker->catalog.offers));
	json_put_count(reply, "pid", (uint64_t)getpid());
	return 0;
}

static int choose_entries(struct worker *worker, const json_t *indexes, struct error *err)
{
	const struct offer_list *offers = &worker->catalog.offers;
	const struct offer *first = NULL;

	for (size_t rail = 0; rail < spec_rails(&worker->spec); rail++) {
		uint64_t index = (uint64_t)json_integer_value(json_array_get(indexes, rail));

		if (index >= offers->count)
			return error_set(err, "a path was chosen that was not offered");
		first = first ? first : &offers->each[index];
		if (strcmp(first->provider, offers->each[index].provider) != 0 ||
		    first->endpoint != offers->each[index].endpoint)
			return error_set(err, "the devices of one test must share a provider");
		worker->path.entries[rail] = worker->catalog.entries[index];
	}
	return 0;
}

static struct cpu_list read_cpus(const json_t *array)
{
	struct cpu_list list = { .count = MIN(json_array_size(array), CPU_LIST_MAX) };

	for (size_t i = 0; i < list.count; i++)
		list.each[i] = (unsigned)json_integer_value(json_array_get(array, i));
	return list;
}

static void list_unused_ports(const struct worker *worker, json_t *reply)
{
	const struct path *path = &worker->path;
	uint32_t exclusions = 0;

	list_for_each(port, worker->catalog.ports) {
		uint32_t excluded = match_exclusions(&worker->spec, port);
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

	path_describe(&worker->path, &setup);
	string_set(&setup.clock, clock_name(&worker->clock));
	json_object_set_new(reply, "setup", record_to_json(&setup_record, &setup));
	record_clear(&setup_record, &setup);
}

static int describe_path(const struct worker *worker, json_t *reply, struct error *err)
{
	const struct path *path = &worker->path;
	const struct fi_info *info = path->entries[0];
	struct endpoint_name name;
	struct error ignored_hint;

	for (size_t i = 0; i < path->lane_count; i++) {
		if (lane_name(&path->lanes[i], &name, err))
			return -1;
		json_t *json = endpoint_name_to_json(&name);

		if (worker->peer.length)
			json_object_set_new(json, "last_peer",
					    endpoint_name_to_json(&worker->peer));
		json_append_at(reply, "names", json);
	}
	add_setup(worker, reply);
	list_unused_ports(worker, reply);
	json_put_text(reply, "atomic_fault", entry_atomic_fault(info));
	if (worker->foreign_pattern)
		json_put_text(reply, "stock_fault", entry_stock_fault(info));
	if (entry_check_posting(&worker->spec, info, &ignored_hint))
		json_put_text(reply, "ignored_hint", ignored_hint.text);
	return 0;
}

static void read_mapping(struct worker *worker, const json_t *request)
{
	size_t length = sizeof(worker->mapped_path) - 1;

	if (!json_read_hex(json_at(request, "mapped_path"), worker->mapped_path, &length))
		return;
	worker->mapped_path[length] = '\0';
	worker->spec.mapped_path = worker->mapped_path;
	worker->spec.mapped_offset = json_count_at(request, "mapped_offset");
}

/* A path from the endpoint cache is of use only if this peer has led to the same choices as the
 * last. */
static bool can_resume(const struct worker *worker, const struct layout *layout,
		       const json_t *request)
{
	const struct path *path = &worker->path;
	size_t index = (size_t)json_integer_value(json_array_get(json_at(request, "offers"), 0));

	return path->lanes && layout_equal(&path->layout, layout) &&
	       index < worker->catalog.offers.count &&
	       path->entries[0] == worker->catalog.entries[index];
}

static int open_afresh(struct worker *worker, const struct layout *layout, const json_t *request,
		       const struct cpu_list *taken, struct error *err)
{
	struct path *path = &worker->path;

	path_close(path);
	worker->peer.length = 0;
	read_mapping(worker, request);
	path->spec = &worker->spec;
	path->layout = *layout;
	path->is_client = json_flag_at(request, "is_client");
	path->progress = &worker->stats->setup_progress;
	if (choose_entries(worker, json_at(request, "offers"), err))
		return -1;
	return path_open(path, &worker->catalog.ports, taken, json_count_at(request, "max_memory"),
			 err);
}

static int do_open(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	struct cpu_list taken = read_cpus(json_at(request, "taken_cpus"));
	struct layout layout;

	if (layout_from_json(&layout, json_at(request, "layout"), err))
		return -1;
	worker->path.is_client = json_flag_at(request, "is_client");
	if (can_resume(worker, &layout, request)
		    ? cache_open_path(worker, &taken, err)
		    : open_afresh(worker, &layout, request, &taken, err))
		return -1;
	return describe_path(worker, reply, err);
}

static const struct {
	const char *type;
	worker_step *step;
	int needs; /* a stage, or -1 for any */
	enum stage reaches;
} requests[] = {
	{ "survey", do_survey, -1, STAGE_IDLE },
	{ "rails", worker_rails, -1, STAGE_IDLE },
	{ "offers", do_offers, -1, STAGE_OFFERED },
	{ "open", do_open, STAGE_OFFERED, STAGE_OPEN },
	{ "connect", worker_connect, STAGE_OPEN, STAGE_CONNECTED },
	{ "prove", worker_prove, STAGE_CONNECTED, STAGE_PROBED },
	{ "confirm", worker_confirm, STAGE_PROBED, STAGE_PROVED },
	{ "run", worker_run, STAGE_PROVED, STAGE_PROVED },
	{ "farewell", worker_farewell, STAGE_PROVED, STAGE_PROBED },
};

static int dispatch(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		if (!message_is(request, requests[i].type))
			continue;
		if (requests[i].needs >= 0 && requests[i].needs != (int)worker->stage)
			return error_set(err, "the request '%s' came out of turn",
					 requests[i].type);
		worker->stage = requests[i].reaches;
		return requests[i].step(worker, request, reply, err);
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
	for (;;) {
		bool is_path_probe = worker->stage == STAGE_PROBED;
		int rc = channel_await(&worker->channel, -1,
				       is_path_probe ? clock_now_ns() + NS_PER_MS : UINT64_MAX,
				       &request, &err);

		if (rc < 0)
			break;
		if (!rc) {
			worker_keep_probing(worker);
			continue;
		}
		json_t *reply = message_new(json_text_at(request, "type"));

		if (dispatch(worker, request, reply, &err)) {
			worker->stage = STAGE_IDLE;
			worker->peer.length = 0; /* so that the path is not kept */
			json_decref(reply);
			reply = message_from_error(&err);
		}
		json_decref(request);
		if (channel_send(&worker->channel, reply, &err))
			break;
	}
	cache_store(worker);
	cache_clear(worker);
}
