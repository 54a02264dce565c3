/*
 * From a spec to lanes that are known to work: offers, open, connect, prove, confirm. Each stage
 * stands above the one that leads to it.
 */
#include "run/test.h"

#include <stdlib.h>
#include <string.h>

#include "engine/path_probe.h"
#include "spec/offer.h"

/*
 * A remote agent knows its own address on the control connection. One beside the coordinator may
 * not, so it takes the address at which its peer reaches the coordinator.
 */
static struct address near_address(const struct test *test, enum end end)
{
	const struct node *own = test->ends[end], *peer = test->ends[!end];
	bool is_beside = own->agent || address_is_loopback(&own->address);

	return is_beside && !own->near.family ? peer->facing : own->near;
}

/* The size is not in the spec that travels, yet each size needs a path of its own. */
static void ask_offers_at(struct test *test, enum end end, const struct spec *spec)
{
	struct address near = near_address(test, end);
	json_t *request = request_offers(spec, &near);

	if (test->keeps_paths)
		json_put_count(request, "keep", spec->sizes.each[0].bytes);
	test_ask(test, 1U << end, request);
}

static stage choose_path;

static int ask_offers(struct test *test)
{
	struct spec for_server;

	spec_for_peer(test->spec, &for_server);
	ask_offers_at(test, SERVER, &for_server);
	ask_offers_at(test, CLIENT, test->spec);
	TEXT_COPY(test->stall, "libfabric is stuck listing its providers; try fi_info at each "
			       "end, or raise --timeout");
	return test_expect(test, AT_BOTH, "offers", choose_path);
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
static bool tags_differ(const struct spec *spec, const struct offer_list offers[ENDS],
			const struct offer *ours, const struct offer *theirs)
{
	return spec->op == OP_TAGGED && (ours->has_own_tags || theirs->has_own_tags) &&
	       strcmp(offers[CLIENT].libfabric, offers[SERVER].libfabric) != 0;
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

static int agree(struct test *test, const struct offer_list offers[ENDS], struct error *err)
{
	const struct circumstances circumstances = {
		.own_peer = test->has_own_peer,
		.same_host = test->same_host,
		.provider_named = provider_is_named(test->spec),
	};
	const struct agreement *agreement = &test->agreement;
	struct path_limits *limits = &test->limits;

	if (offers_agree(test->spec, &offers[CLIENT], &offers[SERVER], circumstances,
			 &test->agreement, err))
		return -1;
	*limits = (struct path_limits){ .max_size = UINT64_MAX,
					.receive_queue = UINT64_MAX,
					.can_be_eager = true };
	*test->fabric = '\0';
	test->near_socket = (struct address){ 0 };
	for (size_t rail = 0; rail < agreement->rails; rail++) {
		const struct offer *ours = &offers[CLIENT].each[agreement->client[rail]];
		const struct offer *theirs = &offers[SERVER].each[agreement->server[rail]];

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

static int finish_opening(struct test *test)
{
	test->largest_worked = NONCE_PROBE_BYTES;
	return 0;
}

/* Send each end a request that carries `key` from the other's reply to `earlier`. */
static int cross(struct test *test, const char *type, const char *earlier, const char *key,
		 stage *next)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		json_t *request = message_new(type);

		json_object_set(request, key, json_at(test_reply(test, !end, earlier), key));
		test_ask(test, 1U << end, request);
	}
	return test_expect(test, AT_BOTH, type, next);
}

static int confirm_path(struct test *test)
{
	return cross(test, "confirm", "prove", "heard", finish_opening);
}

static int prove_path(struct test *test)
{
	return cross(test, "prove", "connect", "access", confirm_path);
}

static struct text place_of(const struct setup *setup)
{
	const char *address = setup_device(setup, 0).address;

	if (setup->devices.count == 1 && *address)
		return text_format("%s (%s)", setup->domain, address);
	return text_format("%s", setup->domain);
}

bool test_may_use_shm(const struct test *test, enum end end)
{
	const struct provider *row = provider_of(test->provider);

	if (!row->shm_variable || test->endpoint != ENDPOINT_RDM ||
	    strcmp(test->fabric, row->fabric) != 0)
		return false;
	const char *value = variables_get(&test->setups[end].environment, row->shm_variable);

	return !*value || strtol(value, NULL, 0); /* as libfabric reads it */
}

/* A variable in which the ends differ, so that they ignore each other in silence; or NULL. */
static const char *clashing_variable(const struct test *test)
{
	const struct provider *row = provider_of(test->provider);

	if (test->same_host && test_may_use_shm(test, CLIENT) != test_may_use_shm(test, SERVER))
		return row->shm_variable;
	for (const char *const *name = row->must_match; *name; name++)
		if (strcmp(variables_get(&test->setups[CLIENT].environment, *name),
			   variables_get(&test->setups[SERVER].environment, *name)) != 0)
			return *name;
	return NULL;
}

/*
 * Endpoints are named by their hosts' own addresses, which NAT hides. Only a msg client needs no
 * name. Where NAT explains a dead path, this words the test's `stall` and gives true.
 */
static bool describe_nat(struct test *test)
{
	const struct node *server = test->ends[SERVER];
	struct address caller = server->caller;

	*test->stall = '\0';
	if (!test->ends[CLIENT]->agent || !caller.family || !test->near_socket.family)
		return false;
	if (!address_equal(&test->near_socket, &server->address))
		TEXT_APPEND(test->stall,
			    "the data path is dead, and the server is behind NAT or a proxy: it "
			    "was reached at %s, but its endpoints are at %s; swap the ends and "
			    "give --endpoint msg, or let the client reach that address",
			    address_text(&server->address).s, address_text(&test->near_socket).s);
	else if (test->endpoint != ENDPOINT_MSG && !*address_interface(&caller).s)
		TEXT_APPEND(test->stall,
			    "the data path is dead, and the client is behind NAT or a proxy: the "
			    "server sees it as %s, but %s endpoints must reach its own address; "
			    "give --provider tcp --endpoint msg, where only the client connects",
			    address_text(&caller).s, endpoint_names[test->endpoint]);
	return *test->stall;
}

static void describe_dead_path(struct test *test)
{
	const char *clash = clashing_variable(test);

	*test->stall = '\0';
	if (provider_is_local(test->provider)) {
		TEXT_APPEND(
			test->stall,
			"the two ends cannot share memory over %s; run them as one user, with "
			"the same /dev/shm (between containers, --ipc), or choose another provider",
			test->provider);
		return;
	}
	if (!describe_nat(test))
		TEXT_APPEND(test->stall,
			    "the control connection works, but the data path is dead: nothing "
			    "passes over %s from %s to %s; check firewalls and routes on that "
			    "network, or choose another with -d",
			    test->provider, place_of(&test->setups[CLIENT]).s,
			    place_of(&test->setups[SERVER]).s);
	if (clash)
		TEXT_APPEND(test->stall, "; but first give both ends the same %s", clash);
	if (*test->spec->multicast)
		TEXT_APPEND(test->stall, "; the server's route to %s must use that device",
			    test->spec->multicast);

	/* Some providers register buffers when they connect, and just retry if that fails. */
	for (enum end end = CLIENT; end < ENDS; end++)
		if (is_known(test->setups[end].locked_memory_bytes))
			TEXT_APPEND(
				test->stall,
				"; or the %s's locked-memory limit of %s is too low (ulimit -l)",
				end_names[end],
				size_text(nearest_count(test->setups[end].locked_memory_bytes)).s);
}

void test_take_setups(struct test *test)
{
	struct error ignored; /* an end that did not open has none */

	for (enum end end = CLIENT; end < ENDS; end++) {
		record_clear(&setup_record, &test->setups[end]);
		record_from_json(&setup_record, &test->setups[end],
				 json_at(test_reply(test, end, "open"), "setup"), &ignored);
	}
}

static int connect_lanes(struct test *test)
{
	test_take_setups(test);
	if (ports_check_unused(test))
		return -1;
	describe_dead_path(test);
	test->is_paired = true;
	return cross(test, "connect", "open", "names", prove_path);
}

static void ask_open(struct test *test, enum end end)
{
	const struct agreement *agreement = &test->agreement;
	const size_t *indexes = end == CLIENT ? agreement->client : agreement->server;
	json_t *request = json_pack("{ss so sb}", "type", "open", "layout",
				    layout_to_json(&test->layout), "is_client", end == CLIENT);

	for (size_t rail = 0; rail < agreement->rails; rail++)
		json_append_at(request, "offers", json_integer((json_int_t)indexes[rail]));
	if (end == CLIENT)
		request_set_mapping(request, test->spec->mapped_path, test->spec->mapped_offset);
	if (test->same_host)
		json_put_count(request, "peer_pid",
			       json_count_at(test_reply(test, !end, "offers"), "pid"));
	if (test->same_host && end == CLIENT)
		json_object_set(request, "taken_cpus",
				json_at(test_reply(test, SERVER, "open"), "setup.cpus"));
	for (size_t i = 0; test->same_host && end == SERVER && i < test->spec->cpus.count; i++)
		json_append_at(request, "taken_cpus", json_integer(test->spec->cpus.each[i]));
	test_ask(test, 1U << end, request);
}

static int open_client(struct test *test)
{
	ask_open(test, CLIENT);
	return test_expect(test, AT_BOTH, "open", connect_lanes);
}

/* On one host the client waits for the server, so that it can keep off its CPUs. */
static int open_server(struct test *test)
{
	TEXT_COPY(test->stall, "libfabric is stuck opening an endpoint; FI_LOG_LEVEL=warn may "
			       "show why, or raise --timeout");
	ask_open(test, SERVER);
	return test->same_host && test->step->most_flows == 1
		       ? test_expect(test, AT_SERVER, "open", open_client)
		       : open_client(test);
}

static int choose_path(struct test *test)
{
	struct offer_list *offers = malloc(ENDS * sizeof(*offers));

	if (!offers)
		return error_no_memory(&test->error);
	for (enum end end = CLIENT; end < ENDS; end++)
		offer_list_from_json(&offers[end],
				     json_at(test_reply(test, end, "offers"), "list"));

	int rc = agree(test, offers, &test->error);

	free(offers);
	if (rc)
		return -1;
	if (!test->limits.lacks_writedata || spec_posted_op(test->spec) != OP_WRITEDATA)
		return open_server(test);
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
	return ask_offers(test);
}

int test_open(struct test *test)
{
	test->allowance_ns = 0;
	return ports_name_all(test) ? -1 : ask_offers(test);
}

/* Among several devices, say which carried nothing. */
static void name_unproved(struct test *test)
{
	uint64_t unproved = test->samples[CLIENT].unproved_rails;
	const struct setup *setup = &test->setups[CLIENT];
	char names[256] = "";

	for (size_t rail = 0; rail < setup->devices.count; rail++)
		if (unproved >> rail & 1)
			text_list_add(names, sizeof(names), setup->devices.each[rail].domain);
	if (*names && (size_t)__builtin_popcountll(unproved) < setup->devices.count)
		error_prefix(&test->error, "on %s: ", names);
}

void test_explain_failed_open(struct test *test)
{
	test_take_setups(test);
	if (test->error.status != STATUS_ERROR)
		return;
	if (test->error.code == ERROR_DEAD_PATH && describe_nat(test))
		error_describe(&test->error, STATUS_ERROR, "%s", test->stall);
	name_unproved(test);
	if (test->keys_may_differ)
		TEXT_APPEND(test->error.text, "; but note that %s",
			    provider_of(test->provider)->advice[ADVICE_KEYS]);
}
