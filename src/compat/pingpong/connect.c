/*
 * Finding the peer and trading names. No options cross the wire, so each end chooses its endpoint
 * alone: the provider as the stock tool would, and the device that faces the peer.
 */
#include "compat/pingpong.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/worker.h"
#include "control/net.h"
#include "control/signals.h"

#define SAME_OPTIONS "check that both ends have the same -p, -e and -d"

/* For a client with the same timeout to say that it gives up, which ends the server too. */
#define GIVE_UP_GRACE_NS NS_PER_S

enum { CALLERS_MAX = 16 };

static int ask_offers(struct pingpong *run, enum endpoint endpoint, struct error *err)
{
	run->flags.options.spec.endpoint = endpoint;
	TEXT_COPY(run->trial->stall, "libfabric is stuck; try fi_info");
	if (!trial_call(run->trial, AT_CLIENT, request_offers(run->trial->spec, &run->near), err))
		return 0;
	json_object_del(run->trial->ends[CLIENT]->replies, "error");
	return -1;
}

static int find_offers(struct pingpong *run, struct error *err)
{
	/* The last finds nothing that the others did not, but explains it best. */
	static const enum endpoint order[] = { ENDPOINT_DGRAM, ENDPOINT_RDM, ENDPOINT_MSG,
					       ENDPOINT_ANY };
	const struct spec *spec = run->trial->spec;

	if (spec->endpoint != ENDPOINT_ANY)
		return ask_offers(run, spec->endpoint, err);
	for (size_t i = 0; ask_offers(run, order[i], err); i++)
		if (i + 1 == COUNT_OF(order) || err->status != STATUS_UNSUPPORTED)
			return -1;
	if (spec->endpoint != ENDPOINT_DGRAM)
		complain("%s has no dgram endpoint for this test, so it uses -e %s",
			 *spec->provider ? spec->provider : "libfabric",
			 endpoint_names[MAX(spec->endpoint, 0)]);
	return 0;
}

/* Higher is better, and -1 cannot work. `peer` is NULL at the server, which chooses first. */
static int merit(const struct offer *offer, const struct endpoint_name *peer)
{
	bool is_ip = peer && (peer->format == FI_SOCKADDR_IN || peer->format == FI_SOCKADDR_IN6);
	struct address there = address_from_socket(is_ip ? peer->bytes : NULL);

	if (peer && peer->format != offer->address_format)
		return -1;
	return address_equal(&there, &offer->address) << 3 |
	       address_in_subnet(&there, &offer->address) << 2 | offer->is_near << 1 |
	       !address_is_loopback(&offer->address);
}

static struct text offer_label(const struct offer *offer)
{
	return provider_label(offer->provider, offer->fabric);
}

static int choose(struct pingpong *run, const struct offer_list *list,
		  const struct endpoint_name *peer, size_t *index, struct error *err)
{
	struct trial *trial = run->trial;
	int best = -1;

	for (size_t i = 0; i < list->count; i++) {
		if (!strcmp(offer_label(&list->each[i]).s, offer_label(list->each).s) &&
		    merit(&list->each[i], peer) > best) {
			best = merit(&list->each[i], peer);
			*index = i;
		}
	}
	if (best < 0)
		return error_set(err, "the server's address is not one of %s's; " SAME_OPTIONS,
				 list->each[0].provider);
	TEXT_COPY(trial->provider, list->each[*index].provider);
	TEXT_COPY(trial->fabric, list->each[*index].fabric);
	trial->endpoint = list->each[*index].endpoint;
	trial->limits = (struct path_limits){ .max_size = list->each[*index].max_size };
	TEXT_APPEND(trial->limits.name, "%s %s", offer_label(list->each).s,
		    endpoint_names[trial->endpoint]);
	return 0;
}

static int fit_sizes(struct pingpong *run, struct error *err)
{
	const struct size_list *asked = &run->trial->spec->sizes;

	run->sizes.count = 0;
	for (size_t i = 0; i < asked->count; i++)
		if (!plan_check_size(&run->trial->limits, asked->each[i].bytes, err))
			run->sizes.each[run->sizes.count++] = asked->each[i];
	if (!run->sizes.count)
		return -1;
	run->trial->layout = (struct layout){ run->sizes.each[run->sizes.count - 1].bytes, 1,
					      .receive_depth = SPARE_RECEIVES };
	return 0;
}

/* Choose among the offers for the session's `near` address. */
static int choose_offer(struct pingpong *run, const struct endpoint_name *peer, size_t *index,
			struct error *err)
{
	struct offer_list *list = malloc(sizeof(*list));
	int rc = list ? find_offers(run, err) : error_no_memory(err);

	if (!rc) {
		offer_list_from_json(list,
				     json_at(trial_reply(run->trial, CLIENT, "offers"), "list"));
		rc = choose(run, list, peer, index, err);
	}
	free(list);
	return rc ? rc : fit_sizes(run, err);
}

static int open_lane(struct pingpong *run, const struct endpoint_name *peer,
		     struct endpoint_name *own, struct error *err)
{
	size_t index = 0;

	if (choose_offer(run, peer, &index, err) ||
	    trial_call(run->trial, AT_CLIENT,
		       json_pack("{ss so sb s[I]}", "type", "open", "layout",
				 layout_to_json(&run->trial->layout), "is_client", run->is_client,
				 "offers", (json_int_t)index),
		       err))
		return -1;
	endpoint_name_from_json(
		own, json_array_get(json_at(trial_reply(run->trial, CLIENT, "open"), "names"), 0));
	return 0;
}

static void ask_connect(struct pingpong *run, const struct endpoint_name *peer)
{
	const char *scheme_end = strstr((const char *)peer->bytes, "://");

	if (provider_is_local(run->trial->provider) && scheme_end)
		run->trial->ends[CLIENT]->agent->peer_pid = (pid_t)strtol(scheme_end + 3, NULL, 10);
	trial_ask(run->trial, AT_CLIENT,
		  json_pack("{ss s[o]}", "type", "connect", "names", endpoint_name_to_json(peer)));
}

static int await_connect(struct pingpong *run, struct error *err)
{
	session_watch_peer(&run->session, run->wire.fd);
	run->trial->moved_at_ns = clock_now_ns();
	TEXT_COPY(run->trial->stall,
		  "the endpoints do not connect; " SAME_OPTIONS ", and firewalls");
	run->trial->is_paired = trial_wait(run->trial, AT_CLIENT, "connect", UINT64_MAX, err) > 0;
	if (run->trial->is_paired)
		return 0;
	if (trial_reply(run->trial, CLIENT, "error"))
		TEXT_APPEND(err->text, "; " SAME_OPTIONS);
	return -1;
}

int pingpong_read_on(struct pingpong *run, int taken, const char *what, struct error *err)
{
	static const char advice[] = "check that fi_pingpong runs there, with the same options";
	const struct session *session = &run->session;
	uint64_t timeout_ns = session->contact.timeout_ns;

	if (taken < 0)
		return error_set(err, "%s did not send a valid %s; %s",
				 run->trial->ends[SERVER]->name.s, what, advice);

	int rc = signals_wait(session->coordinator.signals, run->wire.fd, POLLIN,
			      clock_now_ns() + timeout_ns, err);

	if (!rc)
		return error_set(err,
				 "%s sent no %s for %s: it is frozen, cut off or at another "
				 "step; %s",
				 run->trial->ends[SERVER]->name.s, what, time_text(timeout_ns).s,
				 advice);
	if (rc > 0 && wire_fill(&run->wire))
		return error_set(err, "%s closed the control connection; %s, and what it printed",
				 run->trial->ends[SERVER]->name.s, advice);
	return rc < 0 ? -1 : 0;
}

static int meet_server(struct pingpong *run, struct error *err)
{
	const struct contact *contact = &run->session.contact;
	const struct dialling dialling = { contact->host,	(unsigned)contact->port,
					   contact->family,	(unsigned)run->flags.own_port,
					   contact->timeout_ns, run->session.coordinator.signals,
					   "fi_pingpong" };
	struct endpoint_name peer, own;
	int taken;

	run->wire.fd = net_connect(&dialling, err);
	if (run->wire.fd < 0)
		return -1;
	run->near = net_local_address(run->wire.fd);
	while ((taken = wire_take_name(&run->wire, &peer)) <= 0)
		if (pingpong_read_on(run, taken, "endpoint name", err))
			return -1;
	if (open_lane(run, &peer, &own, err))
		return -1;
	if (run->trial->endpoint != ENDPOINT_MSG)
		wire_put_name(&run->wire, &own);
	ask_connect(run, &peer);
	return await_connect(run, err);
}

/* The server speaks first, so a stray connection looks like a client until it answers. */
struct lobby {
	int listener;
	struct endpoint_name own;
	bool is_open;
	size_t count;
	struct wire callers[CALLERS_MAX]; /* oldest first */
};

static struct wire leave(struct lobby *lobby, size_t index)
{
	struct wire caller = lobby->callers[index];

	memmove(&lobby->callers[index], &lobby->callers[index + 1],
		(--lobby->count - index) * sizeof(caller));
	return caller;
}

static int greet(struct pingpong *run, struct lobby *lobby, struct error *err)
{
	int fd = net_accept(lobby->listener);
	struct address near = net_local_address(fd);

	if (fd < 0)
		return 0;
	bool is_elsewhere = lobby->is_open && !address_equal(&near, &run->near);

	while (lobby->count == CALLERS_MAX || (is_elsewhere && lobby->count))
		close(leave(lobby, 0).fd);
	lobby->callers[lobby->count++] = (struct wire){ .fd = fd };
	if (is_elsewhere)
		trial_recover(run->trial);
	if (is_elsewhere || !lobby->is_open) {
		run->near = near;
		if (open_lane(run, NULL, &lobby->own, err))
			return -1;
		if (run->trial->endpoint == ENDPOINT_MSG)
			ask_connect(run, &lobby->own); /* it listens, and needs no name */
		lobby->is_open = true;
	}
	wire_put_name(&lobby->callers[lobby->count - 1], &lobby->own);
	lobby->callers[lobby->count - 1].greeted_ns = clock_now_ns();
	return 0;
}

/* Gives 1 if this caller is the client, 0 if it is not or not yet, and -1 if it gave up. */
static int hear(struct pingpong *run, struct lobby *lobby, size_t index, struct error *err)
{
	struct wire *caller = &lobby->callers[index];
	struct address from = net_peer_address(caller->fd);
	bool has_ended = wire_fill(caller), is_msg = run->trial->endpoint == ENDPOINT_MSG;
	struct wire rest = *caller;
	struct endpoint_name peer;
	int taken = is_msg ? wire_take_word(&rest, "q") : wire_take_name(&rest, &peer);

	run->trial->ends[SERVER]->name = text_format("the client %s", address_text(&from).s);
	if (taken > 0) {
		run->wire = is_msg ? *caller : rest; /* "q" belongs to the first size */
		leave(lobby, index);
		if (!is_msg)
			ask_connect(run, &peer);
		return 1;
	}
	if (memmem(caller->bytes, caller->have, WIRE_GIVE_UP, sizeof(WIRE_GIVE_UP)) ||
	    (is_msg && wire_take_name(&rest, &peer) > 0) ||
	    (!is_msg && wire_take_word(&rest, "q") > 0))
		return error_set(err, "%s cannot pair with this endpoint; " SAME_OPTIONS,
				 run->trial->ends[SERVER]->name.s);
	if (has_ended || (taken < 0 && wire_take_name(&rest, &peer) < 0)) {
		complain(
			"%s connected, but sent no valid endpoint name; still waiting (if that was "
			"fi_pingpong, " SAME_OPTIONS ")",
			address_text(&from).s);
		close(leave(lobby, index).fd);
	}
	return 0;
}

/* Gives the time at which the next caller's patience runs out. */
static uint64_t dismiss_silent(struct pingpong *run, struct lobby *lobby)
{
	uint64_t timeout_ns = run->session.contact.timeout_ns + GIVE_UP_GRACE_NS;

	while (lobby->count && clock_now_ns() >= lobby->callers->greeted_ns + timeout_ns) {
		struct address from = net_peer_address(lobby->callers->fd);

		complain("%s connected, but did not answer for %s; still waiting (if that was "
			 "fi_pingpong, " SAME_OPTIONS ")",
			 address_text(&from).s, time_text(timeout_ns).s);
		close(leave(lobby, 0).fd);
		if (!lobby->count) { /* a stock client may be stuck on the endpoint until it closes
				      */
			trial_recover(run->trial);
			lobby->is_open = false;
		}
	}
	return lobby->count ? lobby->callers->greeted_ns + timeout_ns : UINT64_MAX;
}

static int await_client(struct pingpong *run, struct lobby *lobby, struct error *err)
{
	struct pollfd waits[CALLERS_MAX + 2];
	int rc = 0;

	while (!rc) {
		uint64_t until_ns = dismiss_silent(run, lobby);
		size_t count = lobby->count;

		for (size_t i = 0; i < count; i++)
			waits[i] = (struct pollfd){ lobby->callers[i].fd, POLLIN, 0 };
		waits[count] = (struct pollfd){ lobby->listener, POLLIN, 0 };
		waits[count + 1] = (struct pollfd){ run->session.coordinator.signals, POLLIN, 0 };
		poll(waits, count + 2, poll_timeout(until_ns));
		rc = signals_check(run->session.coordinator.signals, err);
		for (size_t i = count; !rc && i--;)
			rc = waits[i].revents ? hear(run, lobby, i, err) : 0;
		if (!rc && waits[count].revents)
			rc = greet(run, lobby, err);
	}
	return rc < 0 ? -1 : 0;
}

static int meet_client(struct pingpong *run, struct error *err)
{
	uint64_t port = run->flags.own_port ? run->flags.own_port : PINGPONG_PORT;
	struct lobby lobby = { .listener = net_listen(NULL, run->session.contact.family,
						      (unsigned)port, err) };
	size_t unused;

	if (lobby.listener < 0)
		return -1;
	if (run->session.contact.port != PINGPONG_PORT && run->session.contact.port != port)
		complain("-P is the client's; this server listens on port %u, which -B sets",
			 (unsigned)port);

	/* What can never work is refused now, not when a client comes. */
	int rc = choose_offer(run, NULL, &unused, err) ? -1 : await_client(run, &lobby, err);

	close(lobby.listener);
	while (lobby.count)
		close(leave(&lobby, 0).fd);
	return rc ? rc : await_connect(run, err);
}

int pingpong_meet(struct pingpong *run, struct error *err)
{
	size_t unused;

	if (session_start_alone(&run->session, pingpong_pattern, err))
		return -1;
	if (!run->is_client)
		return meet_client(run, err);
	return choose_offer(run, NULL, &unused, err) ? -1 : meet_server(run, err);
}
