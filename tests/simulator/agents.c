#include "agents.h"

#include <stdlib.h>
#include <string.h>

#include "result/rail_offer.h"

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
		rank->stage = "";
		rank->given_up_ns = NEVER;
	}
	return 0;
}

void agents_close(struct agents *agents)
{
	list_for_each(rank, agents->ranks) {
		host_close(&rank->host);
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
	rank->stage = "";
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

	(void)request;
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

static void do_open(struct rank *rank, json_t *request)
{
	struct error err;

	if (layout_from_json(&rank->layout, json_at(request, "layout"), &err)) {
		fail(rank, err.status, err.text);
		return;
	}
	json_object_set_new(say(rank, "open"), "setup",
			    record_to_json(&setup_record, host_setup(&rank->host)));
}

static void do_nothing(struct rank *rank, json_t *request)
{
	say(rank, json_text_at(request, "type"));
}

static void do_prove(struct rank *rank, json_t *request)
{
	(void)request;
	rank->is_proving = true;
	list_for_each(end, rank->host.ends)
		end->connection->is_probing[end->end] = true;
}

/* A flow starts once both its ends have been told to run. */
static void do_run(struct rank *rank, json_t *request)
{
	struct error err;
	struct run run;

	if (run_from_json(&run, &rank->layout, json_at(request, "pass"), &err)) {
		fail(rank, err.status, err.text);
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

	json_t *reply = say(rank, "run");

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
	rank->stage = "";
	host_tell_events(&rank->host, say(rank, "reset"));
}

static const struct request_type {
	const char *name;
	void (*handle)(struct rank *rank, json_t *request);
	bool is_for_worker; /* which takes none during a run */
	const char *follows, *or_follows;
} request_types[] = {
	{ "sample", do_sample, .is_for_worker = false },
	{ "stop", do_stop, .is_for_worker = false },
	{ "drain", do_drain, .is_for_worker = false },
	{ "reset", do_reset, .is_for_worker = false },
	{ "rails", do_rails, .is_for_worker = true },
	{ "offers", do_offers, .is_for_worker = true },
	{ "open", do_open, true, .follows = "offers" },
	{ "connect", do_nothing, true, .follows = "open" },
	{ "prove", do_prove, true, .follows = "connect" },
	{ "confirm", do_nothing, true, .follows = "prove" },
	{ "run", do_run, true, "confirm", "run" },
};

static bool is_in_turn(const struct rank *rank, const struct request_type *type)
{
	if (rank->is_running || rank->is_proving)
		return false;
	if (type->handle != do_rails && !rank->host.ends.count)
		return false; /* its step ended while it was silent */
	return !type->follows || !strcmp(rank->stage, type->follows) ||
	       (type->or_follows && !strcmp(rank->stage, type->or_follows));
}

static void handle(struct rank *rank, json_t *request)
{
	const char *name = json_text_at(request, "type");

	for (const struct request_type *type = request_types;
	     type < request_types + COUNT_OF(request_types); type++) {
		if (strcmp(type->name, name) != 0)
			continue;
		if (type->is_for_worker && !is_in_turn(rank, type))
			break;
		rank->stage = type->is_for_worker ? type->name : rank->stage;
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
	bool is_proved = rank->is_proving, is_finished = true, is_corrupt = false;

	list_for_each(end, rank->host.ends) {
		is_proved = is_proved && has_proved(end, rank->host.fabric->now_ns);
		is_finished &= has_finished(end);
		is_corrupt |= has_heard_corruption(end);
	}
	if (is_proved) {
		rank->is_proving = false;
		say(rank, "prove");
	} else if (rank->is_running && is_corrupt) {
		fail(rank, STATUS_CORRUPT, "data corrupted: a message is not as it was sent");
	} else if (rank->is_running && is_finished && !rank->has_said_finished) {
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

	fabric_advance(fabric, fabric->now_ns + agents->unpaid * EXCHANGE_NS);
	agents->unpaid = 0;
	while (!act(agents)) {
		uint64_t change_ns = fabric_next_change_ns(fabric);

		if (fabric->now_ns >= until_ns)
			return false;
		fabric_advance(fabric, MIN(MIN(until_ns, agents->beat_due_ns), change_ns));
	}
	return true;
}
