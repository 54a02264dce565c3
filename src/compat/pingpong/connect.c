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
#include "spec/options.h"

#define SAME_OPTIONS "check that both ends have the same -p, -e and -d"

/* For a client with the same timeout to say that it gives up, which ends the server too. */
#define GIVE_UP_GRACE_NS NS_PER_S

enum { CONNECTIONS_MAX = 16 };

static int ask_offers(struct pingpong *pingpong, enum endpoint endpoint, struct error *err)
{
	pingpong->flags.options.spec.endpoint = endpoint;
	TEXT_COPY(pingpong->test->stall, "libfabric is stuck; try fi_info");
	if (!test_call(pingpong->test, AT_CLIENT,
		       request_offers(spec_to_json(pingpong->test->spec), &pingpong->near), err))
		return 0;
	json_object_del(pingpong->test->ends[CLIENT]->replies, "error");
	return -1;
}

static int find_offers(struct pingpong *pingpong, struct error *err)
{
	/* The last finds nothing that the others did not, but explains it best. */
	static const enum endpoint order[] = { ENDPOINT_DGRAM, ENDPOINT_RDM, ENDPOINT_MSG,
					       ENDPOINT_ANY };
	const struct spec *spec = pingpong->test->spec;

	if (spec->endpoint != ENDPOINT_ANY)
		return ask_offers(pingpong, spec->endpoint, err);
	for (size_t i = 0; ask_offers(pingpong, order[i], err); i++)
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

static int choose(struct pingpong *pingpong, const struct offer_list *list,
		  const struct endpoint_name *peer, size_t *index, struct error *err)
{
	struct test *test = pingpong->test;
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
	TEXT_COPY(test->provider, list->each[*index].provider);
	TEXT_COPY(test->fabric, list->each[*index].fabric);
	test->endpoint = list->each[*index].endpoint;
	test->limits = (struct path_limits){ .max_size = list->each[*index].max_size };
	TEXT_APPEND(test->limits.name, "%s %s", offer_label(list->each).s,
		    endpoint_names[test->endpoint]);
	return 0;
}

static int fit_sizes(struct pingpong *pingpong, struct error *err)
{
	const struct size_list *asked = &pingpong->test->spec->sizes;

	pingpong->sizes.count = 0;
	for (size_t i = 0; i < asked->count; i++)
		if (!plan_check_size(&pingpong->test->limits, asked->each[i].bytes, err))
			pingpong->sizes.each[pingpong->sizes.count++] = asked->each[i];
	if (!pingpong->sizes.count)
		return -1;
	pingpong->test->layout =
		(struct layout){ pingpong->sizes.each[pingpong->sizes.count - 1].bytes, 1,
				 .receive_depth = SPARE_RECEIVES };
	return 0;
}

/* Choose among the offers for the session's `near` address. */
static int choose_offer(struct pingpong *pingpong, const struct endpoint_name *peer, size_t *index,
			struct error *err)
{
	struct offer_list *list = malloc(sizeof(*list));
	int rc = list ? find_offers(pingpong, err) : error_no_memory(err);

	if (!rc) {
		offer_list_from_json(list,
				     json_at(test_reply(pingpong->test, CLIENT, "offers"), "list"));
		rc = choose(pingpong, list, peer, index, err);
	}
	free(list);
	return rc ? rc : fit_sizes(pingpong, err);
}

static int open_lane(struct pingpong *pingpong, const struct endpoint_name *peer,
		     struct endpoint_name *own, struct error *err)
{
	size_t index = 0;

	if (choose_offer(pingpong, peer, &index, err) ||
	    test_call(pingpong->test, AT_CLIENT,
		      json_pack("{ss so sb s[I]}", "type", "open", "layout",
				layout_to_json(&pingpong->test->layout), "is_client",
				pingpong->is_client, "offers", (json_int_t)index),
		      err))
		return -1;
	endpoint_name_from_json(
		own,
		json_array_get(json_at(test_reply(pingpong->test, CLIENT, "open"), "names"), 0));
	return 0;
}

static void ask_connect(struct pingpong *pingpong, const struct endpoint_name *peer)
{
	const char *scheme_end = strstr((const char *)peer->bytes, "://");

	if (provider_is_local(pingpong->test->provider) && scheme_end)
		pingpong->test->ends[CLIENT]->agent->peer_pid =
			(pid_t)strtol(scheme_end + 3, NULL, 10);
	test_ask(pingpong->test, AT_CLIENT,
		 json_pack("{ss s[o]}", "type", "meet", "names", endpoint_name_to_json(peer)));
}

static int await_connect(struct pingpong *pingpong, struct error *err)
{
	session_watch_peer(&pingpong->session, pingpong->wire.fd);
	pingpong->test->moved_at_ns = clock_now_ns();
	TEXT_COPY(pingpong->test->stall,
		  "the endpoints do not connect, perhaps because of a firewall");
	pingpong->test->is_paired =
		test_wait(pingpong->test, AT_CLIENT, "meet", UINT64_MAX, err) > 0;
	if (pingpong->test->is_paired)
		return 0;
	if (err->status < STATUS_SIGNAL)
		TEXT_APPEND(err->text, "; " SAME_OPTIONS);
	return -1;
}

int pingpong_read_on(struct pingpong *pingpong, int taken, const char *what, struct error *err)
{
	static const char advice[] = "check that fi_pingpong runs there, with the same options";
	const struct session *session = &pingpong->session;
	uint64_t timeout_ns = session->contact.timeout_ns;

	if (taken < 0)
		return error_set(err, "%s did not send a valid %s; %s",
				 pingpong->test->ends[SERVER]->name.s, what, advice);

	int rc = signals_wait(session->coordinator.signals, pingpong->wire.fd, POLLIN,
			      clock_now_ns() + timeout_ns, err);

	if (!rc)
		return error_set(err,
				 "%s sent no %s for %s: it is frozen, cut off or at another "
				 "step; %s",
				 pingpong->test->ends[SERVER]->name.s, what,
				 time_text(timeout_ns).s, advice);
	if (rc > 0 && wire_fill(&pingpong->wire))
		return error_set(err, "%s closed the control connection; %s, and what it printed",
				 pingpong->test->ends[SERVER]->name.s, advice);
	return rc < 0 ? -1 : 0;
}

static int connect_server(struct pingpong *pingpong, struct error *err)
{
	struct endpoint_name peer, own;
	int taken;

	pingpong->wire.fd =
		session_dial(&pingpong->session, (unsigned)pingpong->flags.own_port, err);
	if (pingpong->wire.fd < 0)
		return -1;
	pingpong->near = net_local_address(pingpong->wire.fd);
	while ((taken = wire_take_name(&pingpong->wire, &peer)) <= 0)
		if (pingpong_read_on(pingpong, taken, "endpoint name", err))
			return -1;
	if (open_lane(pingpong, &peer, &own, err))
		return -1;
	if (pingpong->test->endpoint != ENDPOINT_MSG)
		wire_put_name(&pingpong->wire, &own);
	ask_connect(pingpong, &peer);
	return await_connect(pingpong, err);
}

/* The server speaks first, so a stray connection looks like a client until it answers. */
struct pending {
	int listener;
	struct endpoint_name own;
	bool is_open;
	size_t count;
	struct wire connections[CONNECTIONS_MAX]; /* oldest first */
};

static struct wire take_out(struct pending *pending, size_t index)
{
	struct wire connection = pending->connections[index];

	memmove(&pending->connections[index], &pending->connections[index + 1],
		(--pending->count - index) * sizeof(connection));
	return connection;
}

static int say_hello(struct pingpong *pingpong, struct pending *pending, struct error *err)
{
	int fd = net_accept(pending->listener);
	struct address near = net_local_address(fd);

	if (fd < 0)
		return 0;
	bool is_elsewhere = pending->is_open && !address_equal(&near, &pingpong->near);

	while (pending->count == CONNECTIONS_MAX || (is_elsewhere && pending->count))
		close(take_out(pending, 0).fd);
	pending->connections[pending->count++] = (struct wire){ .fd = fd };
	if (is_elsewhere)
		test_recover(pingpong->test);
	if (is_elsewhere || !pending->is_open) {
		pingpong->near = near;
		if (open_lane(pingpong, NULL, &pending->own, err))
			return -1;
		if (pingpong->test->endpoint == ENDPOINT_MSG)
			ask_connect(pingpong, &pending->own); /* it listens, and needs no name */
		pending->is_open = true;
	}
	wire_put_name(&pending->connections[pending->count - 1], &pending->own);
	pending->connections[pending->count - 1].hello_at_ns = clock_now_ns();
	return 0;
}

/* Gives 1 if this connection is the client, 0 if it is not or not yet, and -1 if it gave up. */
static int hear(struct pingpong *pingpong, struct pending *pending, size_t index, struct error *err)
{
	struct wire *connection = &pending->connections[index];
	struct address from = net_peer_address(connection->fd);
	bool has_ended = wire_fill(connection), is_msg = pingpong->test->endpoint == ENDPOINT_MSG;
	struct wire rest = *connection;
	struct endpoint_name peer;
	int taken = is_msg ? wire_take_word(&rest, "q") : wire_take_name(&rest, &peer);

	pingpong->test->ends[SERVER]->name = text_format("the client %s", address_text(&from).s);
	if (taken > 0) {
		pingpong->wire = is_msg ? *connection : rest; /* "q" belongs to the first size */
		take_out(pending, index);
		if (!is_msg)
			ask_connect(pingpong, &peer);
		return 1;
	}
	if (memmem(connection->bytes, connection->have, WIRE_GIVE_UP, sizeof(WIRE_GIVE_UP)) ||
	    (is_msg && wire_take_name(&rest, &peer) > 0) ||
	    (!is_msg && wire_take_word(&rest, "q") > 0))
		return error_set(err, "%s cannot pair with this endpoint; " SAME_OPTIONS,
				 pingpong->test->ends[SERVER]->name.s);
	if (has_ended || (taken < 0 && wire_take_name(&rest, &peer) < 0)) {
		complain(
			"%s connected, but sent no valid endpoint name; still waiting (if that was "
			"fi_pingpong, " SAME_OPTIONS ")",
			address_text(&from).s);
		close(take_out(pending, index).fd);
	}
	return 0;
}

/* Gives the time at which the next connection's patience runs out. */
static uint64_t dismiss_silent(struct pingpong *pingpong, struct pending *pending)
{
	uint64_t timeout_ns = pingpong->session.contact.timeout_ns + GIVE_UP_GRACE_NS;

	while (pending->count && clock_now_ns() >= pending->connections->hello_at_ns + timeout_ns) {
		struct address from = net_peer_address(pending->connections->fd);

		complain("%s connected, but did not answer for %s; still waiting (if that was "
			 "fi_pingpong, " SAME_OPTIONS ")",
			 address_text(&from).s, time_text(timeout_ns).s);
		close(take_out(pending, 0).fd);
		if (!pending->count) { /* a stock client may be stuck until the endpoint closes */
			test_recover(pingpong->test);
			pending->is_open = false;
		}
	}
	return pending->count ? pending->connections->hello_at_ns + timeout_ns : UINT64_MAX;
}

static int await_client(struct pingpong *pingpong, struct pending *pending, struct error *err)
{
	struct pollfd waits[CONNECTIONS_MAX + 2];
	int rc = 0;

	while (!rc) {
		uint64_t until_ns = dismiss_silent(pingpong, pending);
		size_t count = pending->count;

		for (size_t i = 0; i < count; i++)
			waits[i] = (struct pollfd){ pending->connections[i].fd, POLLIN, 0 };
		waits[count] = (struct pollfd){ pending->listener, POLLIN, 0 };
		waits[count + 1] =
			(struct pollfd){ pingpong->session.coordinator.signals, POLLIN, 0 };
		poll(waits, count + 2, poll_timeout(until_ns));
		rc = signals_check(pingpong->session.coordinator.signals, err);
		for (size_t i = count; !rc && i--;)
			rc = waits[i].revents ? hear(pingpong, pending, i, err) : 0;
		if (!rc && waits[count].revents)
			rc = say_hello(pingpong, pending, err);
	}
	return rc < 0 ? -1 : 0;
}

static int connect_client(struct pingpong *pingpong, struct error *err)
{
	uint64_t port = pingpong->flags.own_port ? pingpong->flags.own_port : PINGPONG_PORT;
	struct pending pending = { .listener = net_listen(NULL, pingpong->session.contact.family,
							  (unsigned)port, err) };
	size_t unused;

	if (pending.listener < 0)
		return -1;
	if (pingpong->session.contact.port != PINGPONG_PORT &&
	    pingpong->session.contact.port != port)
		complain("-P is the client's; this server listens on port %u, which -B sets",
			 (unsigned)port);

	/* What can never work is refused now, not when a client comes. */
	int rc = choose_offer(pingpong, NULL, &unused, err) ? -1
							    : await_client(pingpong, &pending, err);

	close(pending.listener);
	while (pending.count)
		close(take_out(&pending, 0).fd);
	return rc ? rc : await_connect(pingpong, err);
}

int pingpong_connect(struct pingpong *pingpong, struct error *err)
{
	size_t unused;

	if (session_start_alone(&pingpong->session, pingpong_pattern, err))
		return -1;
	if (!pingpong->is_client)
		return connect_client(pingpong, err);
	return choose_offer(pingpong, NULL, &unused, err) ? -1 : connect_server(pingpong, err);
}
