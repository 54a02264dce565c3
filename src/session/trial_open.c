/* From a spec to lanes that are known to work: offers, open, connect, prove, confirm. */
#include "session/trial.h"

#include <stdlib.h>
#include <string.h>

#include "engine/greeting.h"
#include "model/offer.h"

struct talks {
	struct offer_list offers[ENDS];
	struct agreement agreement;
};

/* The size is not in the spec that travels, yet each size needs a path of its own. */
static json_t *offers_request(const struct session *session, const struct spec *spec)
{
	json_t *request = request_offers(spec, &session->near);

	if (session->is_brisk)
		json_put_count(request, "keep", spec->sizes.each[0].bytes);
	return request;
}

static int gather_offers(struct trial *trial, struct talks *talks, struct error *err)
{
	struct session *session = trial->session;
	struct spec for_server;

	spec_for_peer(trial->spec, &for_server);
	session_ask(session, AT_SERVER, offers_request(session, &for_server));
	session_ask(session, AT_CLIENT, offers_request(session, trial->spec));
	TEXT_COPY(session->stall, "libfabric is stuck listing its providers; try fi_info at each "
				  "end, or raise --timeout");
	if (session_await(session, AT_BOTH, "offers", UINT64_MAX, err) < 0)
		return -1;
	for (enum end end = CLIENT; end < ENDS; end++)
		offer_list_from_json(&talks->offers[end],
				     json_at(session_reply(session, end, "offers"), "list"));
	return 0;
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
static int compare_tags(struct trial *trial, const struct talks *talks, const struct offer *ours,
			const struct offer *theirs, struct error *err)
{
	const struct setting *mend = &provider_of(ours->provider)->common_tags;
	const char *version = talks->offers[SERVER].libfabric;

	if (trial->spec->op != OP_TAGGED || !mend->name ||
	    !strcmp(talks->offers[CLIENT].libfabric, version))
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

static int agree(struct trial *trial, struct talks *talks, struct error *err)
{
	const struct circumstances circumstances = {
		.own_peer = trial->session->own_peer,
		.same_host = trial->session->same_host,
		.provider_named = provider_is_named(trial->spec),
	};
	const struct agreement *agreement = &talks->agreement;
	struct path_limits *limits = &trial->limits;

	if (offers_agree(trial->spec, &talks->offers[CLIENT], &talks->offers[SERVER], circumstances,
			 &talks->agreement, err))
		return -1;
	*limits = (struct path_limits){ .max_size = UINT64_MAX,
					.receive_queue = UINT64_MAX,
					.can_be_eager = true };
	*trial->fabric = '\0';
	for (size_t rail = 0; rail < agreement->rails; rail++) {
		const struct offer *ours = &talks->offers[CLIENT].each[agreement->client[rail]];
		const struct offer *theirs = &talks->offers[SERVER].each[agreement->server[rail]];

		TEXT_COPY(trial->provider, ours->provider);
		trial->endpoint = ours->endpoint;
		text_list_add(trial->fabric, sizeof(trial->fabric), ours->fabric);
		if (compare_keys(trial, ours, theirs, err) ||
		    compare_tags(trial, talks, ours, theirs, err))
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

/* Where a write cannot tell the target of its arrival, it is timed to its own completion. */
static int choose_path(struct trial *trial, struct talks *talks, struct error *err)
{
	if (gather_offers(trial, talks, err) || agree(trial, talks, err))
		return -1;
	if (!trial->limits.lacks_writedata || spec_posted_op(trial->spec) != OP_WRITEDATA)
		return 0;
	const char *advice = provider_of(trial->provider)->advice[ADVICE_WRITEDATA];

	if (trial->spec->op == OP_WRITEDATA)
		return error_unsupported(
			err, "%s cannot do --op writedata, as it lacks fi_writedata; %s",
			trial->provider, advice ? advice : "use --op write");
	trial->fitted = *trial->spec;
	trial->fitted.await_delivery = true;
	trial->spec = &trial->fitted;
	return gather_offers(trial, talks, err) ? -1 : agree(trial, talks, err);
}

static json_t *open_request(const struct trial *trial, const struct agreement *agreement,
			    enum end end)
{
	const struct session *session = trial->session;
	const size_t *indexes = end == CLIENT ? agreement->client : agreement->server;
	json_t *request = json_pack("{ss so sb}", "type", "open", "layout",
				    layout_to_json(&trial->layout), "is_client", end == CLIENT);

	for (size_t rail = 0; rail < agreement->rails; rail++)
		json_append_at(request, "offers", json_integer((json_int_t)indexes[rail]));
	if (end == CLIENT)
		request_set_mapping(request, trial->spec->mapped_path, trial->spec->mapped_offset);
	if (!session->same_host)
		return request;
	json_put_count(request, "peer_pid",
		       json_count_at(session_reply(session, !end, "offers"), "pid"));
	if (end == CLIENT)
		json_object_set(request, "taken_cpus",
				json_at(session_reply(session, SERVER, "open"), "setup.cpus"));
	for (size_t i = 0; end == SERVER && i < trial->spec->cpus.count; i++)
		json_append_at(request, "taken_cpus", json_integer(trial->spec->cpus.each[i]));
	return request;
}

/* On one host the server goes first, so that the client can keep off its CPUs. */
static int open_lanes(struct trial *trial, const struct agreement *agreement, struct error *err)
{
	struct session *session = trial->session;

	TEXT_COPY(session->stall, "libfabric is stuck opening an endpoint; FI_LOG_LEVEL=warn may "
				  "show why, or raise --timeout");
	session_ask(session, AT_SERVER, open_request(trial, agreement, SERVER));
	if (session->same_host && session_await(session, AT_SERVER, "open", UINT64_MAX, err) < 0)
		return -1;
	session_ask(session, AT_CLIENT, open_request(trial, agreement, CLIENT));
	return session_await(session, AT_BOTH, "open", UINT64_MAX, err) < 0 ? -1 : 0;
}

/* Send each end a request that carries `key` from the other's reply to `earlier`. */
static int cross(struct session *session, const char *type, const char *earlier, const char *key,
		 struct error *err)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		json_t *request = message_new(type);

		json_object_set(request, key, json_at(session_reply(session, !end, earlier), key));
		session_ask(session, 1U << end, request);
	}
	return session_await(session, AT_BOTH, type, UINT64_MAX, err) < 0 ? -1 : 0;
}

static struct text place_of(const struct session *session, enum end end)
{
	const json_t *setup = json_at(session_reply(session, end, "open"), "setup");
	const json_t *devices = json_at(setup, "devices");
	const char *address = json_text_at(json_array_get(devices, 0), "address");

	if (json_array_size(devices) == 1 && *address)
		return text_format("%s (%s)", json_text_at(setup, "domain"), address);
	return text_format("%s", json_text_at(setup, "domain"));
}

/* A variable in which the ends differ, so that they ignore each other in silence; or NULL. */
static const char *clashing_variable(const struct trial *trial)
{
	const json_t *ours =
		json_at(session_reply(trial->session, CLIENT, "open"), "setup.environment");
	const json_t *theirs =
		json_at(session_reply(trial->session, SERVER, "open"), "setup.environment");

	for (const char *const *name = provider_of(trial->provider)->must_match; *name; name++)
		if (strcmp(json_text_at(ours, *name), json_text_at(theirs, *name)) != 0)
			return *name;
	return NULL;
}

/* Among several devices, say which carried nothing. */
static int name_unproved(const struct session *session, struct error *err)
{
	const json_t *devices = json_at(session_reply(session, CLIENT, "open"), "setup.devices");
	uint32_t unproved = session->agent->board->unproved_rails;
	char names[256] = "";

	for (size_t rail = 0; rail < json_array_size(devices); rail++)
		if (unproved >> rail & 1)
			text_list_add(names, sizeof(names),
				      json_text_at(json_array_get(devices, rail), "domain"));
	if (unproved && (size_t)__builtin_popcount(unproved) < json_array_size(devices) &&
	    err->status == STATUS_ERROR)
		error_prefix(err, "on %s: ", names);
	return -1;
}

static int prove_path(struct trial *trial, struct error *err)
{
	struct session *session = trial->session;
	const char *locked = "setup.locked_memory_bytes", *clash = clashing_variable(trial);

	*session->stall = '\0';
	TEXT_APPEND(session->stall,
		    "the control connection works, but the data path is dead: nothing passes over "
		    "%s from %s to %s; check firewalls and routes on that network, or choose "
		    "another with -d",
		    trial->provider, place_of(session, CLIENT).s, place_of(session, SERVER).s);

	if (clash)
		TEXT_APPEND(session->stall, "; but first give both ends the same %s", clash);
	if (*trial->spec->multicast)
		TEXT_APPEND(session->stall, "; the server's route to %s must use that device",
			    trial->spec->multicast);

	/* Some providers register buffers when they connect, and just retry if that fails. */
	for (enum end end = CLIENT; end < ENDS; end++)
		if (json_at(session_reply(session, end, "open"), locked))
			TEXT_APPEND(
				session->stall,
				"; or the %s's locked-memory limit of %s is too low (ulimit -l)",
				end_names[end],
				size_text(
					json_count_at(session_reply(session, end, "open"), locked))
					.s);
	session->is_paired = true;
	if (cross(session, "connect", "open", "names", err) ||
	    cross(session, "prove", "connect", "access", err) ||
	    cross(session, "confirm", "prove", "heard", err))
		return name_unproved(session, err);
	trial->largest_worked = NONCE_GREETING_BYTES;
	return 0;
}

void trial_init(struct trial *trial, struct session *session, const struct spec *spec)
{
	*trial = (struct trial){ session, spec, .endpoint = spec->endpoint };
	TEXT_COPY(trial->provider, spec->provider);
	for (enum end end = CLIENT; end < ENDS; end++) {
		record_init(&setup_record, &trial->setups[end]);
		record_init(&sample_record, &trial->samples[end]);
	}
}

void trial_close(struct trial *trial)
{
	strings_free(&trial->warnings);
	for (enum end end = CLIENT; end < ENDS; end++) {
		record_clear(&setup_record, &trial->setups[end]);
		record_clear(&sample_record, &trial->samples[end]);
	}
}

void trial_take_setups(struct trial *trial)
{
	struct error ignored; /* an end that did not open has none */

	for (enum end end = CLIENT; end < ENDS; end++) {
		record_clear(&setup_record, &trial->setups[end]);
		record_from_json(&setup_record, &trial->setups[end],
				 json_at(session_reply(trial->session, end, "open"), "setup"),
				 &ignored);
	}
}

int trial_open(struct trial *trial, struct error *err)
{
	struct session *session = trial->session;

	for (enum end end = CLIENT; end < ENDS; end++)
		json_object_del(session->replies[end], "open");
	session->is_paired = false;
	session->allowance_ns = 0;
	if (session_connect(session, err) || ports_name_all(trial, err))
		return -1;
	struct talks *talks = calloc(1, sizeof(*talks));
	int rc = talks ? choose_path(trial, talks, err) : error_no_memory(err);

	rc = rc ? rc : open_lanes(trial, &talks->agreement, err);
	trial_take_setups(trial);
	free(talks);
	rc = rc ? rc : ports_check_unused(trial, err);
	if (rc || !prove_path(trial, err))
		return rc;
	if (trial->keys_may_differ && err->status == STATUS_ERROR)
		TEXT_APPEND(err->text, "; but note that %s",
			    provider_of(trial->provider)->advice[ADVICE_KEYS]);
	return -1;
}
