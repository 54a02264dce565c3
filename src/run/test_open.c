/*
 * From a spec to lanes that are known to work: offers, open, meet. An end that has kept its path
 * goes straight to the meeting. Each stage stands above the one that leads to it.
 */
#include "run/test.h"

#include <stdlib.h>
#include <string.h>

#include "engine/path_probe.h"
#include "spec/options.h"

/*
 * A remote agent knows its own address on the control connection. One beside the coordinator may
 * not, so it takes the address at which its peer reaches the coordinator.
 */
static struct address near_address(const struct test *test, enum end end)
{
	const struct node *own = test->ends[end], *peer = test->ends[!end];
	bool is_beside = own->agent || address_is_loopback(&own->address);

	if (!is_beside || own->near.family)
		return own->near;
	return peer->agent ? own->facing : peer->facing;
}

static json_t *encode_spec(const struct test *test, enum end end)
{
	struct step *step = test->step;
	struct spec for_server;

	/* Equal specs may differ in their padding, and are then merely encoded again. */
	/* NOLINTNEXTLINE(*-memory-comparison,cert-exp42-c,cert-flp37-c) */
	if (step->encoded && !memcmp(step->encoded, test->spec, sizeof(*test->spec)))
		return step->encodings[end];
	if (!step->encoded)
		step->encoded = allocate(1, sizeof(*step->encoded));
	memcpy(step->encoded, test->spec, sizeof(*test->spec));
	spec_for_peer(test->spec, &for_server);
	for (enum end each = CLIENT; each < ENDS; each++) {
		json_decref(step->encodings[each]);
		step->encodings[each] = spec_to_json(each == CLIENT ? test->spec : &for_server);
	}
	return step->encodings[end];
}

static struct path_label label_at(const struct test *test, enum end end)
{
	return (struct path_label){ encode_spec(test, end), test->spec->sizes.each[0].bytes,
				    near_address(test, end) };
}

static bool keeps_paths(const struct test *test)
{
	return test->keeps_paths && test->step->most_flows == 1;
}

static void let_go(struct test *test, enum end end)
{
	paths_release(&test->paths[end]);
	record_init(&setup_record, &test->setups[end]);
}

/* The agent closes a kept path when it needs the room. */
static void give_up(struct test *test, enum end end)
{
	paths_release(&test->ends[end]->kept.each[test->paths[end]->place]);
	let_go(test, end);
}

static stage choose_path;

/* Asks the ends that have no path. */
static int ask_offers(struct test *test)
{
	unsigned asked = 0;

	for (size_t end = ENDS; end--;) {
		if (test->paths[end])
			continue;
		struct path_label label = label_at(test, (enum end)end);
		json_t *request = request_offers(json_incref(label.spec), &label.near);

		json_put_flag(request, "keep", keeps_paths(test));
		test->paths[end] = paths_new(&label);
		test_ask(test, 1U << end, request);
		asked |= 1U << end;
	}
	TEXT_COPY(test->stall, "libfabric is stuck listing its providers; try fi_info at each "
			       "end, or raise --timeout");
	return test_expect(test, asked, "offers", choose_path);
}

static bool are_still_paired(const struct test *test)
{
	const struct known_path *ours = test->paths[CLIENT], *theirs = test->paths[SERVER];

	return ours && theirs && ours->met && theirs->met && ours->meeting == theirs->meeting;
}

/*
 * A peer that has turned to another since has closed its connection. The end that it left behind
 * could not tell that from the new one, so it starts afresh.
 */
static void give_up_stale(struct test *test)
{
	bool is_paired = are_still_paired(test);

	for (enum end end = CLIENT; end < ENDS && !is_paired; end++) {
		const struct known_path *path = test->paths[end];

		if (path &&
		    (path->partner == test->ends[!end] || path->meetings >= KEPT_MEETINGS_MAX))
			give_up(test, end);
	}
}

static int find_paths(struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		struct path_label label = label_at(test, end);

		let_go(test, end);
		if (keeps_paths(test))
			test->paths[end] = paths_find(&test->ends[end]->kept, &label);
	}
	give_up_stale(test);
	return ask_offers(test);
}

/* Two ends with different keys would never hear each other. */
static int compare_keys(struct test *test, const struct offer *ours, const struct offer *theirs,
			struct error *err)
{
	const struct provider *row = provider_of(ours->provider);

	if (!*ours->key || !strcmp(ours->key, theirs->key))
		return 0;
	if (row->common_key && *theirs->key) {
		test->limits.keys_differ = true;
		return 0;
	}
	/* An end that names no key finds one elsewhere, which may yet be the same. */
	test->keys_may_differ =
		!*theirs->key || !strcmp(ours->key, NO_KEY) || !strcmp(theirs->key, NO_KEY);
	if (test->keys_may_differ)
		return 0;
	return error_unsupported(
		err, "%s cannot talk between %s=%s at the client and %s at the server; %s",
		ours->provider, row->key_variables[0], ours->key, theirs->key,
		row->advice[ADVICE_KEYS]);
}

/* Two ends with the same libfabric keep its own form of tags, which is what applications get. */
static bool tags_differ(const struct spec *spec, const struct offer_list *const offers[ENDS],
			const struct offer *ours, const struct offer *theirs)
{
	return spec->op == OP_TAGGED && (ours->has_own_tags || theirs->has_own_tags) &&
	       strcmp(offers[CLIENT]->libfabric, offers[SERVER]->libfabric) != 0;
}

/* A site that keeps RoCE lossless in one class gives that class to its jobs by these variables. */
static int take_usual_class(struct test *test, struct error *err)
{
	static const char *const variables[] = { "NCCL_IB_TC", "UCX_IB_TRAFFIC_CLASS", NULL };
	static const char *const defaults[] = { "", "-1", "auto", NULL };

	if (test->spec->traffic_class != NOT_SET || test->spec->has_stock_peer ||
	    !provider_of(test->provider)->needs_ip || test->endpoint == ENDPOINT_DGRAM)
		return 0;
	for (const char *const *name = variables; *name; name++) {
		const char *value = getenv(*name);
		char *end;

		if (!value || text_index(defaults, value) >= 0)
			continue;
		test->class_variable = *name;
		test->layout.has_usual_class = true;
		test->layout.usual_class = strtoull(value, &end, 0);
		if (!*end && test->layout.usual_class <= UINT8_MAX)
			return 0;
		return error_unsupported(err, "%s=%.40s is not a traffic class from 0 to 255",
					 *name, value);
	}
	return 0;
}

static int agree(struct test *test, struct error *err)
{
	const struct offer_list *const offers[ENDS] = { test->paths[CLIENT]->offers,
							test->paths[SERVER]->offers };
	const struct circumstances circumstances = {
		.own_peer = test->has_own_peer,
		.same_host = test->same_host,
		.provider_named = provider_is_named(test->spec),
	};
	const struct agreement *agreement = &test->agreement;
	struct path_limits *limits = &test->limits;

	if (offers_agree(test->spec, offers[CLIENT], offers[SERVER], circumstances,
			 &test->agreement, err))
		return -1;
	*limits = (struct path_limits){ .max_size = UINT64_MAX,
					.receive_queue = UINT64_MAX,
					.can_be_eager = true };
	*test->fabric = '\0';
	test->near_socket = (struct address){ 0 };
	for (size_t rail = 0; rail < agreement->rails; rail++) {
		const struct offer *ours = &offers[CLIENT]->each[agreement->client[rail]];
		const struct offer *theirs = &offers[SERVER]->each[agreement->server[rail]];

		TEXT_COPY(test->provider, ours->provider);
		test->endpoint = ours->endpoint;
		if (theirs->is_near && provider_of(ours->provider)->medium == MEDIUM_SOCKETS)
			test->near_socket = theirs->address;
		text_list_add(test->fabric, sizeof(test->fabric), ours->fabric);
		if (compare_keys(test, ours, theirs, err))
			return -1;
		limits->tags_differ |= tags_differ(test->spec, offers, ours, theirs);
		limits->lacks_writedata |= ours->lacks_writedata || theirs->lacks_writedata;
		limits->one_at_a_time |= ours->one_at_a_time || theirs->one_at_a_time;
		limits->can_be_eager &= ours->can_be_eager && theirs->can_be_eager;
		limits->max_size = MIN(limits->max_size, MIN(ours->max_size, theirs->max_size));
		limits->receive_queue =
			MIN(limits->receive_queue, MIN(ours->receive_queue, theirs->receive_queue));
	}
	limits->receive_queue /= test->step->most_flows;
	limits->other_flows = test->step->most_flows - 1;
	limits->shared_queue = provider_is_local(test->provider) && test->step->most_flows == 1;
	limits->datagrams = test->endpoint == ENDPOINT_DGRAM;
	limits->polls_scattered =
		test->spec->poll_memory && provider_of(test->provider)->scatters_writes;
	TEXT_APPEND(limits->name, "%s %s", provider_label(test->provider, test->fabric).s,
		    endpoint_names[test->endpoint]);
	if (plan_layout(test->spec, limits, &test->layout, err))
		return -1;
	return take_usual_class(test, err);
}

/* On one host, a kept path may have moved to keep off its new peer's CPUs. */
static void take_cpus(struct setup *setup, const json_t *cpus)
{
	for (size_t i = 0; i < MIN(setup->cpus.count, json_array_size(cpus)); i++)
		setup->cpus.each[i] = (uint64_t)json_integer_value(json_array_get(cpus, i));
}

static int finish_meeting(struct test *test)
{
	uint64_t meeting = ++test->step->coordinator->meetings;

	/* Over sockets, each lane may hold a file open for each peer that it has met. */
	size_t weight = provider_of(test->provider)->medium == MEDIUM_SOCKETS
				? spec_endpoints(test->spec)
				: 1;

	for (enum end end = CLIENT; end < ENDS; end++) {
		struct known_path *path = test->paths[end];

		json_decref(path->met);
		path->met = json_incref(test_reply(test, end, "meet"));
		path->partner = test->ends[!end];
		path->meeting = meeting;
		path->meetings += weight;
		path->has_run = false;
		take_cpus(&path->setup, json_at(path->met, "cpus"));
	}
	test->largest_worked = NONCE_PROBE_BYTES;
	return 0;
}

void test_take_setups(struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		if (!test->paths[end])
			test->paths[end] = paths_new(&(struct path_label){ 0 });

		struct known_path *path = test->paths[end];
		bool may_be_kept = keeps_paths(test) && !test->error.status;

		paths_take_opened(path, test_reply(test, end, "open"),
				  may_be_kept ? &test->ends[end]->kept : NULL);
		if (path->opened)
			json_object_set(test_replies(test, end), "open", path->opened);
		test->setups[end] = path->setup;
	}
}

void test_name_path(const struct test *test, enum end end, json_t *request)
{
	if (test->paths[end]->place == NOT_SET)
		return;
	json_object_set_new(request, "place", json_integer((json_int_t)test->paths[end]->place));
	json_put_flag(request, "is_client", end == CLIENT);
}

static void add_taken_cpus(const struct test *test, json_t *request)
{
	list_for_each(cpu, test->setups[SERVER].cpus)
		json_append_at(request, "taken_cpus", json_integer((json_int_t)*cpu));
}

static void ask_meet(struct test *test, enum end end)
{
	json_t *request = message_new("meet");

	json_object_set(request, "names", json_at(test_reply(test, !end, "open"), "names"));
	test_name_path(test, end, request);
	if (test->same_host && end == CLIENT && test->paths[end]->place != NOT_SET)
		add_taken_cpus(test, request);
	test_ask(test, 1U << end, request);
}

static int meet(struct test *test)
{
	test_take_setups(test);
	if (ports_check_unused(test))
		return -1;
	test->is_paired = true;
	if (are_still_paired(test)) {
		for (enum end end = CLIENT; end < ENDS; end++)
			json_object_set(test_replies(test, end), "meet", test->paths[end]->met);
		test->largest_worked = NONCE_PROBE_BYTES;
		return 0;
	}
	test_describe_dead_path(test);
	ask_meet(test, SERVER);
	ask_meet(test, CLIENT);
	return test_expect(test, AT_BOTH, "meet", finish_meeting);
}

static const size_t *choices_at(const struct test *test, enum end end)
{
	return end == CLIENT ? test->agreement.client : test->agreement.server;
}

/* Gives the end's bit, unless its path is open already. */
static unsigned ask_open(struct test *test, enum end end)
{
	struct known_path *path = test->paths[end];

	if (path->opened)
		return 0;
	json_t *request = json_pack("{ss so sb}", "type", "open", "layout",
				    layout_to_json(&test->layout), "is_client", end == CLIENT);

	path->layout = test->layout;
	for (size_t rail = 0; rail < test->agreement.rails; rail++) {
		path->choices[rail] = choices_at(test, end)[rail];
		json_append_at(request, "offers", json_integer((json_int_t)path->choices[rail]));
	}
	if (end == CLIENT)
		request_set_mapping(request, test->spec->mapped_path, test->spec->mapped_offset);
	if (test->same_host)
		json_put_count(request, "peer_pid", test->paths[!end]->pid);
	if (test->same_host && end == CLIENT)
		add_taken_cpus(test, request);
	for (size_t i = 0; test->same_host && end == SERVER && i < test->spec->cpus.count; i++)
		json_append_at(request, "taken_cpus", json_integer(test->spec->cpus.each[i]));
	TEXT_COPY(test->stall, "libfabric is stuck opening an endpoint; FI_LOG_LEVEL=warn may "
			       "show why, or raise --timeout");
	test_ask(test, 1U << end, request);
	return 1U << end;
}

static int open_client(struct test *test)
{
	test_take_setups(test);
	return test_expect(test, ask_open(test, CLIENT), "open", meet);
}

/* On one host the client waits for the server, so that it can keep off its CPUs. */
static int open_ends(struct test *test)
{
	unsigned asked = ask_open(test, SERVER);

	if (test->same_host && test->step->most_flows == 1)
		return test_expect(test, asked, "open", open_client);
	return test_expect(test, asked | ask_open(test, CLIENT), "open", meet);
}

/* A kept path is of use only if this peer has led to the same choices as its first. */
static bool is_unfit(const struct test *test, enum end end)
{
	const struct known_path *path = test->paths[end];

	return path->opened && (!layout_equal(&path->layout, &test->layout) ||
				memcmp(path->choices, choices_at(test, end),
				       test->agreement.rails * sizeof(*path->choices)) != 0);
}

static int choose_path(struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++)
		if (!test->paths[end]->offers)
			paths_take_offers(test->paths[end], test_reply(test, end, "offers"));
	if (agree(test, &test->error))
		return -1;
	for (enum end end = CLIENT; end < ENDS; end++) {
		if (is_unfit(test, end)) {
			give_up(test, end);
			give_up_stale(test);
			return ask_offers(test);
		}
	}
	if (!test->limits.lacks_writedata || spec_posted_op(test->spec) != OP_WRITEDATA)
		return open_ends(test);
	const char *advice = provider_of(test->provider)->advice[ADVICE_WRITEDATA];

	if (test->spec->op == OP_WRITEDATA)
		return error_about(&test->error, STATUS_UNSUPPORTED, ERROR_NO_WRITEDATA, "",
				   "%s cannot do writedata, as it lacks fi_writedata%s",
				   test->provider, advice ? advice : "");

	/* A write that cannot tell the target of its arrival is timed to its completion. */
	test_fit_spec(test)->await_delivery = true;
	strings_add(&test->warnings,
		    "latency is of the whole write and not half a round trip, as %s lacks "
		    "fi_writedata",
		    test->provider);
	return find_paths(test);
}

int test_open(struct test *test)
{
	test->allowance_ns = 0;
	for (enum end end = CLIENT; end < ENDS; end++)
		json_object_del(test_replies(test, end), "open");
	return ports_name_all(test) ? -1 : find_paths(test);
}
