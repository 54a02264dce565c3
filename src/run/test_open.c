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
static struct address near_address(const struct trial *trial, enum end end)
{
	const struct node *own = trial->ends[end], *peer = trial->ends[!end];
	bool is_beside = own->agent || address_is_loopback(&own->address);

	return is_beside ? peer->facing : (struct address){ 0 };
}

/* The size is not in the spec that travels, yet each size needs a path of its own. */
static void ask_offers_at(struct trial *trial, enum end end, const struct spec *spec)
{
	struct address near = near_address(trial, end);
	json_t *request = request_offers(spec, &near);

	if (trial->keeps_paths)
		json_put_count(request, "keep", spec->sizes.each[0].bytes);
	trial_ask(trial, 1U << end, request);
}

static stage choose_path;

static int ask_offers(struct trial *trial)
{
	struct spec for_server;

	spec_for_peer(trial->spec, &for_server);
	ask_offers_at(trial, SERVER, &for_server);
	ask_offers_at(trial, CLIENT, trial->spec);
	TEXT_COPY(trial->stall, "libfabric is stuck listing its providers; try fi_info at each "
				"end, or raise --timeout");
	return trial_expect(trial, AT_BOTH, "offers", choose_path);
}

/* Two ends with different keys would never hear each other. */
static int compare_keys(struct trial *trial, const struct offer *ours, const struct offer *theirs,
			struct error *err)
{
	const struct provider *row = provider_of(ours->provider);

	if (!*ours->key || !strcmp(ours->key, theirs->key))
		return 0;
	if (row->common_key && *theirs->key) {
		trial->limits.keys_differ = true;
		return 0;
	}
	/* An end that names no key finds one elsewhere, which may yet be the same. */
	trial->keys_may_differ =
		!*theirs->key || !strcmp(ours->key, NO_KEY) || !strcmp(theirs->key, NO_KEY);
	if (trial->keys_may_differ)
		return 0;
	return error_unsupported(
		err, "%s cannot talk between %s=%s at the client and %s at the server; %s",
		ours->provider, row->key_variables[0], ours->key, theirs->key,
		row->advice[ADVICE_KEYS]);
}

/* Two ends of one version keep their form of tags, as one of them may not know how to change it. */
static int compare_tags(struct trial *trial, const struct offer_list offers[ENDS],
			const struct offer *ours, const struct offer *theirs, struct error *err)
{
	const struct setting *mend = &provider_of(ours->provider)->common_tags;
	const char *version = offers[SERVER].libfabric;

	if (trial->spec->op != OP_TAGGED || !mend->name ||
	    !strcmp(offers[CLIENT].libfabric, version))
		return 0;
	trial->limits.tags_differ = ours->has_own_tags || theirs->has_own_tags;

	/* fabperf 0.1 says nothing of its tags, but it can be eager only where they are its own. */
	if (theirs->has_own_tags || !theirs->can_be_eager)
		return 0;
	return error_unsupported(
		err,
		"the server's libfabric %s cannot exchange tagged messages with another "
		"version over %s; update its fabperf, or start it with %s=%s",
		version, ours->provider, mend->name, mend->value);
}

static int agree(struct trial *trial, const struct offer_list offers[ENDS], struct error *err)
{
	const struct circumstances circumstances = {
		.own_peer = trial->has_own_peer,
		.same_host = trial->same_host,
		.provider_named = provider_is_named(trial->spec),
	};
	const struct agreement *agreement = &trial->agreement;
	struct path_limits *limits = &trial->limits;

	if (offers_agree(trial->spec, &offers[CLIENT], &offers[SERVER], circumstances,
			 &trial->agreement, err))
		return -1;
	*limits = (struct path_limits){ .max_size = UINT64_MAX,
					.receive_queue = UINT64_MAX,
					.can_be_eager = true };
	*trial->fabric = '\0';
	for (size_t rail = 0; rail < agreement->rails; rail++) {
		const struct offer *ours = &offers[CLIENT].each[agreement->client[rail]];
		const struct offer *theirs = &offers[SERVER].each[agreement->server[rail]];

		TEXT_COPY(trial->provider, ours->provider);
		trial->endpoint = ours->endpoint;
		text_list_add(trial->fabric, sizeof(trial->fabric), ours->fabric);
		if (compare_keys(trial, ours, theirs, err) ||
		    compare_tags(trial, offers, ours, theirs, err))
			return -1;
		limits->lacks_writedata |= ours->lacks_writedata || theirs->lacks_writedata;
		limits->one_at_a_time |= ours->one_at_a_time || theirs->one_at_a_time;
		limits->can_be_eager &= ours->can_be_eager && theirs->can_be_eager;
		limits->max_size = MIN(limits->max_size, MIN(ours->max_size, theirs->max_size));
		limits->receive_queue =
			MIN(limits->receive_queue, MIN(ours->receive_queue, theirs->receive_queue));
	}
	limits->shared_queue = provider_is_local(trial->provider);
	limits->datagrams = trial->endpoint == ENDPOINT_DGRAM;
	limits->polls_scattered =
		trial->spec->poll_memory && provider_of(trial->provider)->scatters_writes;
	TEXT_APPEND(limits->name, "%s %s", provider_label(trial->provider, trial->fabric).s,
		    endpoint_names[trial->endpoint]);
	return plan_layout(trial->spec, limits, &trial->layout, err);
}

static int finish_opening(struct trial *trial)
{
	trial->largest_worked = NONCE_GREETING_BYTES;
	return 0;
}

/* Send each end a request that carries `key` from the other's reply to `earlier`. */
static int cross(struct trial *trial, const char *type, const char *earlier, const char *key,
		 stage *next)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		json_t *request = message_new(type);

		json_object_set(request, key, json_at(trial_reply(trial, !end, earlier), key));
		trial_ask(trial, 1U << end, request);
	}
	return trial_expect(trial, AT_BOTH, type, next);
}

static int confirm_path(struct trial *trial)
{
	return cross(trial, "confirm", "prove", "heard", finish_opening);
}

static int prove_path(struct trial *trial)
{
	return cross(trial, "prove", "connect", "access", confirm_path);
}

static struct text place_of(const struct setup *setup)
{
	const char *address = setup_device(setup, 0).address;

	if (setup->devices.count == 1 && *address)
		return text_format("%s (%s)", setup->domain, address);
	return text_format("%s", setup->domain);
}

/* A variable in which the ends differ, so that they ignore each other in silence; or NULL. */
static const char *clashing_variable(const struct trial *trial)
{
	for (const char *const *name = provider_of(trial->provider)->must_match; *name; name++)
		if (strcmp(variables_get(&trial->setups[CLIENT].environment, *name),
			   variables_get(&trial->setups[SERVER].environment, *name)) != 0)
			return *name;
	return NULL;
}

static void describe_dead_path(struct trial *trial)
{
	const char *clash = clashing_variable(trial);

	*trial->stall = '\0';
	TEXT_APPEND(trial->stall,
		    "the control connection works, but the data path is dead: nothing passes over "
		    "%s from %s to %s; check firewalls and routes on that network, or choose "
		    "another with -d",
		    trial->provider, place_of(&trial->setups[CLIENT]).s,
		    place_of(&trial->setups[SERVER]).s);
	if (clash)
		TEXT_APPEND(trial->stall, "; but first give both ends the same %s", clash);
	if (*trial->spec->multicast)
		TEXT_APPEND(trial->stall, "; the server's route to %s must use that device",
			    trial->spec->multicast);

	/* Some providers register buffers when they connect, and just retry if that fails. */
	for (enum end end = CLIENT; end < ENDS; end++)
		if (is_known(trial->setups[end].locked_memory_bytes))
			TEXT_APPEND(
				trial->stall,
				"; or the %s's locked-memory limit of %s is too low (ulimit -l)",
				end_names[end],
				size_text(nearest_count(trial->setups[end].locked_memory_bytes)).s);
}

void trial_take_setups(struct trial *trial)
{
	struct error ignored; /* an end that did not open has none */

	for (enum end end = CLIENT; end < ENDS; end++) {
		record_clear(&setup_record, &trial->setups[end]);
		record_from_json(&setup_record, &trial->setups[end],
				 json_at(trial_reply(trial, end, "open"), "setup"), &ignored);
	}
}

static int connect_lanes(struct trial *trial)
{
	trial_take_setups(trial);
	if (ports_check_unused(trial))
		return -1;
	describe_dead_path(trial);
	trial->is_paired = true;
	return cross(trial, "connect", "open", "names", prove_path);
}

static void ask_open(struct trial *trial, enum end end)
{
	const struct agreement *agreement = &trial->agreement;
	const size_t *indexes = end == CLIENT ? agreement->client : agreement->server;
	json_t *request = json_pack("{ss so sb}", "type", "open", "layout",
				    layout_to_json(&trial->layout), "is_client", end == CLIENT);

	for (size_t rail = 0; rail < agreement->rails; rail++)
		json_append_at(request, "offers", json_integer((json_int_t)indexes[rail]));
	if (end == CLIENT)
		request_set_mapping(request, trial->spec->mapped_path, trial->spec->mapped_offset);
	if (trial->same_host)
		json_put_count(request, "peer_pid",
			       json_count_at(trial_reply(trial, !end, "offers"), "pid"));
	if (trial->same_host && end == CLIENT)
		json_object_set(request, "taken_cpus",
				json_at(trial_reply(trial, SERVER, "open"), "setup.cpus"));
	for (size_t i = 0; trial->same_host && end == SERVER && i < trial->spec->cpus.count; i++)
		json_append_at(request, "taken_cpus", json_integer(trial->spec->cpus.each[i]));
	trial_ask(trial, 1U << end, request);
}

static int open_client(struct trial *trial)
{
	ask_open(trial, CLIENT);
	return trial_expect(trial, AT_BOTH, "open", connect_lanes);
}

/* On one host the client waits for the server, so that it can keep off its CPUs. */
static int open_server(struct trial *trial)
{
	TEXT_COPY(trial->stall, "libfabric is stuck opening an endpoint; FI_LOG_LEVEL=warn may "
				"show why, or raise --timeout");
	ask_open(trial, SERVER);
	return trial->same_host ? trial_expect(trial, AT_SERVER, "open", open_client)
				: open_client(trial);
}

static int choose_path(struct trial *trial)
{
	struct offer_list *offers = malloc(ENDS * sizeof(*offers));

	if (!offers)
		return error_no_memory(&trial->error);
	for (enum end end = CLIENT; end < ENDS; end++)
		offer_list_from_json(&offers[end],
				     json_at(trial_reply(trial, end, "offers"), "list"));

	int rc = agree(trial, offers, &trial->error);

	free(offers);
	if (rc)
		return -1;
	if (!trial->limits.lacks_writedata || spec_posted_op(trial->spec) != OP_WRITEDATA)
		return open_server(trial);
	const char *advice = provider_of(trial->provider)->advice[ADVICE_WRITEDATA];

	if (trial->spec->op == OP_WRITEDATA)
		return error_unsupported(
			&trial->error, "%s cannot do --op writedata, as it lacks fi_writedata; %s",
			trial->provider, advice ? advice : "use --op write");

	/* Where a write cannot tell the target of its arrival, it is timed to its own completion.
	 */
	trial_fit_spec(trial)->await_delivery = true;
	return ask_offers(trial);
}

int trial_open(struct trial *trial)
{
	trial->allowance_ns = 0;
	return ports_name_all(trial) ? -1 : ask_offers(trial);
}

/* Among several devices, say which carried nothing. */
static void name_unproved(struct trial *trial)
{
	uint64_t unproved = trial->samples[CLIENT].unproved_rails;
	const struct setup *setup = &trial->setups[CLIENT];
	char names[256] = "";

	for (size_t rail = 0; rail < setup->devices.count; rail++)
		if (unproved >> rail & 1)
			text_list_add(names, sizeof(names), setup->devices.each[rail].domain);
	if (*names && (size_t)__builtin_popcountll(unproved) < setup->devices.count)
		error_prefix(&trial->error, "on %s: ", names);
}

void trial_explain_failed_open(struct trial *trial)
{
	trial_take_setups(trial);
	if (trial->error.status != STATUS_ERROR)
		return;
	name_unproved(trial);
	if (trial->keys_may_differ)
		TEXT_APPEND(trial->error.text, "; but note that %s",
			    provider_of(trial->provider)->advice[ADVICE_KEYS]);
}
