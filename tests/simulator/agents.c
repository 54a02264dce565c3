#include "agents.h"

#include <stdlib.h>
#include <string.h>

#include "result/rail_offer.h"
#include "spec/options.h"

int agents_open(struct agents *agents, struct fabric *fabric, const struct strings *hosts,
		struct error *err)
{
	*agents = (struct agents){ fabric, .beat_due_ns = NEVER };
	list_for_each(name, *hosts) {
		uint64_t number = blueprint_host(fabric->blueprint, *name);

		if (number == NOT_SET)
			return error_usage(err, "the fabric has no host %s", *name);
		struct rank *rank = LIST_ADD(agents->ranks);

		host_open(&rank->host, fabric, (uint32_t)number);
		rank->inbox = json_array();
		rank->outbox = json_array();
		rank->given_up_ns = NEVER;
	}
	return 0;
}

static void close_path(struct stand_in_path *path)
{
	json_decref(path->spec);
	*path = (struct stand_in_path){ 0 };
}

static void close_paths(struct rank *rank)
{
	close_path(&rank->loose);
	for (size_t place = 0; place < KEPT_PATHS_MAX; place++)
		close_path(&rank->kept[place]);
	rank->path = NULL;
}

void agents_close(struct agents *agents)
{
	list_for_each(rank, agents->ranks) {
		host_close(&rank->host);
		close_paths(rank);
		json_decref(rank->inbox);
		json_decref(rank->outbox);
		json_decref(rank->beat);
	}
	free(agents->ranks.each);
}

bool rank_is_dead(const struct rank *rank)
{
	list_for_each(fault, rank->host.faults)
		if ((*fault)->effect == EFFECT_KILLED &&
		    fault_is_on(*fault, rank->host.fabric->now_ns))
			return true;
	return false;
}

bool rank_has_news(const struct rank *rank)
{
	return rank->is_connected && (json_array_size(rank->outbox) || rank_is_dead(rank));
}

/* Gives the message, for the caller to fill in. */
static json_t *say(struct rank *rank, const char *type)
{
	json_t *message = message_new(type);

	json_array_append_new(rank->outbox, message);
	return message;
}

static void end_run(struct rank *rank)
{
	list_for_each(end, rank->host.ends) {
		end->connection->is_running[end->end] = false;
		list_for_each(flow, end->connection->flows)
			fabric_stop(rank->host.fabric, flow);
	}
	rank->is_running = rank->is_proving = false;
}

static void fail(struct rank *rank, int status, const char *reason)
{
	struct error err;

	error_describe(&err, status, "%s", reason);
	json_array_append_new(rank->outbox, message_from_error(&err));
	end_run(rank);
	close_paths(rank);
}

/* Why the host cannot use a device that the spec names. It is empty if it can use them all. */
static struct text find_lack(const struct host *host, const struct spec *spec)
{
	struct text name;

	for (const char *names = spec->domain; text_list_next(&names, &name);) {
		uint64_t rail = blueprint_rail(host->fabric->blueprint, name.s);

		if (rail == NOT_SET && *name.s && !spec_takes_all_ports(spec))
			return text_format("there is no device %.40s", name.s);
		if (rail != NOT_SET && host_port_is_down(host, rail))
			return text_format("the link of %.40s is down", name.s);
	}
	return text_format("%s", "");
}

/* Over sockets the rail is the control connection's network, unless devices were named. */
static void list_rails(struct host *host, const struct spec *spec, struct rail_offer *offer)
{
	bool is_named = *spec->domain && !spec_takes_all_ports(spec);
	bool has_adapter = provider_has_adapter(offer->provider);

	for (uint64_t rail = 0; rail < host->fabric->blueprint->rails; rail++) {
		if (host_port_is_down(host, rail))
			continue;
		if (has_adapter)
			strings_add(&offer->ports, "%s", rail_device(rail).s);
		if (is_named ? !strcmp(spec->domain, rail_device(rail).s)
			     : has_adapter || *spec->domain) {
			strings_add(&offer->rails, "%s", rail_device(rail).s);
			host->ports[rail].is_watched = true;
		}
	}
}

static void do_rails(struct rank *rank, json_t *request)
{
	struct rail_offer offer;
	struct spec spec;
	struct error err;

	close_paths(rank);
	if (spec_from_json(&spec, json_at(request, "spec"), &err)) {
		fail(rank, err.status, err.text);
		return;
	}
	record_init(&rail_offer_record, &offer);
	string_set(&offer.reason, find_lack(&rank->host, &spec).s);
	if (!*offer.reason) {
		string_set(&offer.provider, agents_provider(&spec));
		offer.max_size = GIB;
		list_rails(&rank->host, &spec, &offer);
	}
	json_object_set_new(say(rank, "rails"), "offer",
			    record_to_json(&rail_offer_record, &offer));
	record_clear(&rail_offer_record, &offer);
}

/* The one offer serves every device of the test. */
static void do_offers(struct rank *rank, json_t *request)
{
	const struct spec *spec = rank->host.ends.each->connection->test->spec;
	struct text lack = find_lack(&rank->host, spec);
	enum endpoint endpoint = spec->endpoint == ENDPOINT_ANY ? ENDPOINT_RDM : spec->endpoint;

	rank->wants_keeping = json_flag_at(request, "keep") && endpoint == ENDPOINT_RDM;
	if (!json_flag_at(request, "keep"))
		close_paths(rank);
	close_path(&rank->loose);
	rank->loose =
		(struct stand_in_path){ "offers", .spec = json_incref(json_at(request, "spec")) };
	rank->path = &rank->loose;
	if (op_is_atomic(spec->op))
		lack = text_format("the simulated fabric has no atomics");
	if (*lack.s) {
		fail(rank, STATUS_UNSUPPORTED, lack.s);
		return;
	}
	json_object_set_new(say(rank, "offers"), "list",
			    json_pack("{s[{ss ss sI sI si}]}", "offers", "provider",
				      agents_provider(spec), "endpoint", endpoint_names[endpoint],
				      "rails", (json_int_t)UINT32_MAX, "max_size", (json_int_t)GIB,
				      "receive_queue", RECEIVE_QUEUE));
}

/* The path that was opened longest ago makes room. */
static void keep_path(struct rank *rank, json_t *reply)
{
	size_t place = rank->opened++ % KEPT_PATHS_MAX;
	uint64_t places = 0;

	rank->path = &rank->kept[place];
	close_path(rank->path);
	*rank->path = rank->loose;
	rank->loose = (struct stand_in_path){ 0 };
	for (size_t i = 0; i < KEPT_PATHS_MAX; i++)
		places |= (uint64_t)(rank->kept[i].stage != NULL) << i;
	json_object_set_new(reply, "place", json_integer((json_int_t)place));
	json_put_count(reply, "kept", places);
}

static void do_open(struct rank *rank, json_t *request)
{
	struct error err;

	if (layout_from_json(&rank->path->layout, json_at(request, "layout"), &err)) {
		fail(rank, err.status, err.text);
		return;
	}
	json_t *reply = say(rank, "open");

	json_object_set_new(reply, "setup", record_to_json(&setup_record, host_setup(&rank->host)));
	if (rank->wants_keeping)
		keep_path(rank, reply);
}

static const struct node *partner_of(const struct rank *rank)
{
	const struct host_end *end = rank->host.ends.each;

	return end->connection->test->ends[!end->end];
}

static void do_meet(struct rank *rank, json_t *request)
{
	(void)request;
	rank->is_proving = true;
	rank->path->partner = partner_of(rank);
	list_for_each(end, rank->host.ends)
		end->connection->is_probing[end->end] = true;
}

/* A flow starts once both its ends have been told to run. */
static void do_go(struct rank *rank, json_t *request)
{
	struct error err;
	struct run run;

	if (run_from_json(&run, &rank->path->layout, json_at(request, "pass"), &err)) {
		fail(rank, err.status, err.text);
		return;
	}
	if (rank->path->partner != partner_of(rank)) {
		fail(rank, STATUS_ERROR, "it was told to run with a peer that it has not met");
		return;
	}
	rank->is_running = true;
	rank->has_said_finished = false;
	host_begin_run(&rank->host);
	list_for_each(end, rank->host.ends) {
		end->connection->is_running[end->end] = true;
		list_for_each(flow, end->connection->flows) {
			flow->has_finished = false;
			flow->confirmed = 0;
			if (end->connection->is_running[!end->end])
				fabric_start(rank->host.fabric, flow, &run);
		}
	}
}

static json_t *take_sample(struct rank *rank, const json_t *request)
{
	struct sample sample;

	record_init(&sample_record, &sample);
	list_for_each(end, rank->host.ends)
		host_add_readings(end, &sample);
	if (rank->is_running)
		sample.now_ns = rank->host.fabric->now_ns;
	if (rank->host.ends.count && json_flag_at(request, "meter"))
		host_add_meter(&rank->host, &sample);

	json_t *json = record_to_json(&sample_record, &sample);

	json_put_text(json, "type", "sample");
	record_clear(&sample_record, &sample);
	return json;
}

static void do_sample(struct rank *rank, json_t *request)
{
	json_array_append_new(rank->outbox, take_sample(rank, request));
}

static void do_drain(struct rank *rank, json_t *request)
{
	(void)request;
	list_for_each(end, rank->host.ends)
		for (size_t i = 0; i < end->connection->rail_count; i++)
			if (connection_flow(end->connection, end->end, i))
				fabric_drain(rank->host.fabric,
					     connection_flow(end->connection, end->end, i));
}

static void do_stop(struct rank *rank, json_t *request)
{
	double cpu_wait = 0;

	if (!rank->is_running)
		return;
	host_check_for_stalls(&rank->host, false);
	end_run(rank);
	list_for_each(end, rank->host.ends)
		cpu_wait = fmax(cpu_wait, connection_cpu_wait(end->connection, end->end));

	json_t *reply = say(rank, "go");

	json_object_set_new(reply, "sample", take_sample(rank, json_at(request, "sample")));
	json_put_number(reply, "cpu_wait_percent", 100 * cpu_wait);
	host_tell_events(&rank->host, reply);
}

static void do_reset(struct rank *rank, json_t *request)
{
	(void)request;
	if (rank->is_running)
		host_check_for_stalls(&rank->host, true);
	end_run(rank);
	close_paths(rank);
	host_tell_events(&rank->host, say(rank, "reset"));
}

static const struct request_type {
	const char *name;
	void (*handle)(struct rank *rank, json_t *request);
	bool is_for_worker; /* which takes none during a run */
	const char *follows[4];
} request_types[] = {
	{ "sample", do_sample, .is_for_worker = false },
	{ "stop", do_stop, .is_for_worker = false },
	{ "drain", do_drain, .is_for_worker = false },
	{ "reset", do_reset, .is_for_worker = false },
	{ "rails", do_rails, .is_for_worker = true },
	{ "offers", do_offers, .is_for_worker = true },
	{ "open", do_open, true, { "offers" } },
	{ "meet", do_meet, true, { "open", "meet", "go" } },
	{ "go", do_go, true, { "meet", "go" } },
};

/* A kept path serves only the spec that it was opened for. */
static bool take_place(struct rank *rank, const json_t *request)
{
	const struct host_end *end = rank->host.ends.each;
	struct spec spec = *end->connection->test->spec;

	if (end->end == SERVER)
		spec_for_peer(end->connection->test->spec, &spec);

	json_t *wanted = spec_to_json(&spec);

	rank->path = &rank->kept[json_count_at(request, "place") % KEPT_PATHS_MAX];

	bool fits = json_equal(rank->path->spec, wanted) &&
		    json_flag_at(request, "is_client") == (end->end == CLIENT);

	json_decref(wanted);
	return fits;
}

static bool take_turn(struct rank *rank, const struct request_type *type, const json_t *request)
{
	if (rank->is_running || rank->is_proving)
		return false;
	if (type->handle != do_rails && !rank->host.ends.count)
		return false; /* its step ended while it was silent */
	if (!*type->follows)
		return true;
	if (json_at(request, "place") && !take_place(rank, request))
		return false;
	if (!rank->path || !rank->path->stage || text_index(type->follows, rank->path->stage) < 0)
		return false;
	if (type->handle == do_meet && rank->path == &rank->loose && rank->path->partner)
		return false; /* only a kept path takes another peer */
	rank->path->stage = type->name;
	return true;
}

static void handle(struct rank *rank, json_t *request)
{
	const char *name = json_text_at(request, "type");

	for (const struct request_type *type = request_types;
	     type < request_types + COUNT_OF(request_types); type++) {
		if (strcmp(type->name, name) != 0)
			continue;
		if (type->is_for_worker && !take_turn(rank, type, request))
			break;
		type->handle(rank, request);
		return;
	}
	if (!message_is(request, "bye"))
		fail(rank, STATUS_ERROR, text_format("the request '%s' came out of turn", name).s);
}

void agents_connect(struct agents *agents, struct rank *rank, const json_t *welcome)
{
	rank->is_connected = true;
	agents->beat_ns = json_count_at(welcome, "beat_ns");
	agents->beat_due_ns = agents->fabric->now_ns + agents->beat_ns;
	json_put_count(say(rank, "beat"), "clock_ns", agents->fabric->now_ns);
}

static void note_giving_up(struct rank *rank)
{
	if (!host_is_awake(&rank->host))
		rank->given_up_ns = MIN(rank->given_up_ns, rank->host.fabric->now_ns);
}

void rank_disconnect(struct rank *rank)
{
	note_giving_up(rank);
	rank->is_connected = false;
}

void agents_post(struct agents *agents, struct rank *rank, json_t *message)
{
	if (message_is(message, "beat")) {
		json_decref(message);
		return;
	}
	if (message_is(message, "reset"))
		note_giving_up(rank);
	rank->requests++;
	list_for_each(fault, rank->host.faults) {
		if ((*fault)->request == rank->requests && (*fault)->from_ns == NEVER) {
			(*fault)->from_ns = agents->fabric->now_ns;
			agents->fabric->is_stale = true;
		}
	}
	agents->unpaid++;
	json_array_append_new(rank->inbox, message);
}

static bool has_proved(const struct host_end *end, uint64_t now_ns)
{
	list_for_each(flow, end->connection->flows)
		if (!flow_passes_probe(flow, now_ns))
			return false;
	return end->connection->is_probing[!end->end];
}

static bool has_finished(const struct host_end *end)
{
	for (size_t i = 0; i < end->connection->rail_count; i++)
		if (connection_flow(end->connection, end->end, i) &&
		    !connection_flow(end->connection, end->end, i)->has_finished)
			return false;
	return true;
}

static bool has_heard_corruption(const struct host_end *end)
{
	list_for_each(flow, end->connection->flows)
		if (flow->is_corrupt && flow->to == end->connection->hosts[end->end])
			return true;
	return false;
}

/* What its worker has to say of its own accord. */
static void work(struct rank *rank)
{
	bool is_proved = rank->is_proving, is_finished = true, is_corrupt = false, sends = false;

	list_for_each(end, rank->host.ends) {
		is_proved = is_proved && has_proved(end, rank->host.fabric->now_ns);
		is_finished &= has_finished(end);
		sends |= connection_flow(end->connection, end->end, 0) != NULL;
		is_corrupt |= has_heard_corruption(end);
	}
	if (is_proved) {
		rank->is_proving = false;
		say(rank, "meet");
	} else if (rank->is_running && is_corrupt) {
		fail(rank, STATUS_CORRUPT, "data corrupted: a message is not as it was sent");
	} else if (rank->is_running && sends && is_finished && !rank->has_said_finished) {
		rank->has_said_finished = true;
		say(rank, "finished");
	}
}

static void beat(struct rank *rank)
{
	bool has_moved = rank->is_running && host_check_for_stalls(&rank->host, false);

	if (has_moved || !rank->beat) {
		json_decref(rank->beat);
		rank->beat = message_new("beat");
		json_put_count(rank->beat, "progress", rank->progress += has_moved);
	}
	host_look(&rank->host);

	json_t *beat = rank->host.events ? json_copy(rank->beat) : json_incref(rank->beat);

	host_tell_events(&rank->host, beat);
	json_array_append_new(rank->outbox, beat);
}

/* Gives whether any rank has news. */
static bool act(struct agents *agents)
{
	bool beats = agents->fabric->now_ns >= agents->beat_due_ns, has_news = false;
	json_t *request;
	size_t i;

	list_for_each(rank, agents->ranks) {
		if (!json_array_size(rank->inbox) || !host_is_awake(&rank->host))
			continue;
		json_array_foreach(rank->inbox, i, request)
			handle(rank, request);
		json_array_clear(rank->inbox);
	}
	fabric_next_change_ns(
		agents->fabric); /* so that the flows meet the faults of this moment */
	list_for_each(rank, agents->ranks) {
		if (rank->is_connected && host_is_awake(&rank->host)) {
			if (rank->is_proving || rank->is_running)
				work(rank);
			if (beats)
				beat(rank);
		}
		has_news |= rank_has_news(rank);
	}
	if (beats)
		agents->beat_due_ns = agents->fabric->now_ns + agents->beat_ns;
	return has_news;
}

bool agents_await(struct agents *agents, uint64_t until_ns)
{
	struct fabric *fabric = agents->fabric;

	fabric_advance(fabric,
		       fabric->now_ns + agents->unpaid * exchange_ns(fabric->blueprint->rails));
	agents->unpaid = 0;
	while (!act(agents)) {
		uint64_t change_ns = fabric_next_change_ns(fabric);

		if (fabric->now_ns >= until_ns)
			return false;
		fabric_advance(fabric, MIN(MIN(until_ns, agents->beat_due_ns), change_ns));
	}
	return true;
}
