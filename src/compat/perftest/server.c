/* The server: it serves one client through the ordinary relay, and prints what passes by. */
#include "compat/perftest.h"

#include <string.h>

#include "agent/relay.h"
#include "control/listener.h"
#include "control/net.h"
#include "control/signals.h"

/* The options that each end chooses for itself. */
static void impose_own_options(const struct spec *own, json_t *theirs)
{
	static const char *const keys[] = {
		"domain",
		"source",
		"traffic-class",
		"inject-limit",
		"wait",
		"pages",
		"shared-receive",
		"region-per-lane",
		"on-demand",
		"memory",
		"needs-dmabuf",
		"ecn",
		"relaxed-ordering",
	};
	json_t *ours = spec_to_json(own);

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (json_object_set(theirs, keys[i], json_object_get(ours, keys[i])))
			json_object_del(theirs, keys[i]);
	json_object_del(theirs, "wants-mapped");
	if (own->mapped_path)
		json_put_text(theirs, "wants-mapped", "yes");
	json_decref(ours);
}

/* Not at the hello: a client that is turned away there would leave the server waiting. */
static int take_spec(struct perftest *perftest, json_t *theirs, struct error *err)
{
	const struct spec *own = &perftest->options.spec;
	const char *provider = json_text_at(theirs, "provider");

	if (flags_check_peer(&perftest->flags, perftest->peer_flags, err))
		return -1;
	if (strcmp(provider, own->provider) != 0)
		return error_set(
			err,
			"the client's provider is %.40s, and the server's %s; give both the "
			"same --provider",
			provider, own->provider);
	impose_own_options(own, theirs);
	return 0;
}

static int refuse_result(struct error *err)
{
	return error_set(err, "the client sent a result that the server did not expect");
}

static int take_interval(struct perftest *perftest, json_t *message, struct error *err)
{
	const json_t *begun = json_at(message, "begun"), *row = json_at(message, "row");
	struct part period;
	int rc = 0;

	if (begun && !result_has_settings(&perftest->begun)) {
		result_clear(&perftest->begun);
		if (record_from_json(&result_record, &perftest->begun, begun, err))
			return refuse_result(err);
		perftest_output_begin(perftest, &perftest->begun);
	}
	record_init(&part_record, &period);
	if (row && result_has_settings(&perftest->begun))
		rc = record_from_json(&part_record, &period, row, err)
			     ? refuse_result(err)
			     : perftest_output_period(perftest, &perftest->begun, &period, err);
	record_clear(&part_record, &period);
	return rc;
}

static int take_result(struct perftest *perftest, const json_t *json, struct error *err)
{
	struct result result;
	int rc = record_from_json(&result_record, record_init(&result_record, &result), json, err);

	rc = rc || perftest->results.count >= SIZES_MAX
		     ? refuse_result(err)
		     : perftest_output_result(perftest, &result, err);
	result_clear(&result);
	return rc;
}

static int inspect(void *context, json_t *message, struct error *err)
{
	struct perftest *perftest = context;

	if (message_is(message, "hello") && !perftest->peer_flags) {
		perftest->peer_flags = json_incref(json_at(message, "perftest"));
		if (!perftest->peer_flags)
			return error_set(err, "this server is %s; use that, or start fabperf serve",
					 perftest->flags.name);
	}
	if (message_is(message, "offers"))
		return take_spec(perftest, json_at(message, "spec"), err);
	if (message_is(message, "interval"))
		return take_interval(perftest, message, err);
	if (message_is(message, "result"))
		return take_result(perftest, json_at(message, "result"), err);
	return 0;
}

static void log_refusal(const struct address *from, const struct error *why)
{
	complain("turned away %s, and still waiting: %s", address_text(from).s, why->text);
}

/*
 * Gives 1 for a client, 0 for a connection that was turned away, and -1 to stop waiting. The wait
 * ends at a client that is the stock tool or has another protocol, since no other will follow it.
 */
static int answer(struct relay *relay, int fd, const struct address *from, struct error *err)
{
	relay->channel = channel_on(fd, relay->service->timeout_ns);
	relay->near = net_local_address(fd);
	if (!relay_answer(relay, err))
		return 1;
	bool is_stock = relay->channel.is_garbled && perftest_is_stock(relay->channel.header);

	channel_close(&relay->channel);
	if (is_stock)
		perftest_describe_stock(text_format("the client %s", address_text(from).s).s, err);
	if (is_stock || err->status == STATUS_UNSUPPORTED || err->status >= STATUS_SIGNAL)
		return -1;
	log_refusal(from, err);
	return 0;
}

/* Takes over the socket, so that the port is free for the next server once a client is in. */
static int await_client(struct relay *relay, int socket, struct address *from, struct error *err)
{
	struct listener listener;
	int rc = listener_open(&listener, socket, relay->service->timeout_ns, err);

	listener.on_timeout = log_refusal;
	while (!rc && signals_wait(relay->signals, listener.events, POLLIN, UINT64_MAX, err) > 0) {
		int fd = listener_next(&listener);

		*from = net_peer_address(fd);
		rc = fd < 0 ? 0 : answer(relay, fd, from, err);
	}
	listener_close(&listener);
	return rc > 0 ? 0 : -1;
}

static int serve(struct perftest *perftest, int listener, struct error *err)
{
	const struct spec *spec = &perftest->options.spec;
	const struct service service = {
		.policy = { .gpu_kinds = 1U << spec->memory.kind,
			    .mapped_path = spec->mapped_path,
			    .mapped_offset = spec->mapped_offset },
		.token = &perftest->session.token,
		.timeout_ns = perftest->options.contact.timeout_ns,
		.inspect = inspect,
		.context = perftest,
	};
	struct relay relay = { .service = &service,
			       .signals = perftest->session.coordinator.signals,
			       .agent = session_node(&perftest->session, CLIENT)->agent };
	struct address from;

	if (await_client(&relay, listener, &from, err))
		return -1;
	int rc = relay_serve(&relay, err);

	channel_close(&relay.channel);
	if (rc && err->status < STATUS_SIGNAL && !relay.is_done)
		error_prefix(err, "with %s: ", address_text(&from).s);
	if (!rc && !relay.results)
		return error_set(err, "the client %s left without a test", address_text(&from).s);
	list_for_each(result, perftest->results)
		if (relay.is_done && result_exit_status(result))
			return 0; /* the result has told of it */
	return rc;
}

int perftest_server(struct perftest *perftest, struct error *err)
{
	const struct flag_value *each = perftest->flags.each;
	const struct contact *contact = &perftest->options.contact;
	int listener = net_listen(each[FLAG_SOURCE].text ? each[FLAG_SOURCE].text
							 : each[FLAG_BIND_SOURCE].text,
				  contact->family, (unsigned)contact->port, err);

	record_init(&result_record, &perftest->begun);
	if (listener < 0)
		return -1;
	if (!flag_given(&perftest->flags, FLAG_OUTPUT))
		puts("\n************************************\n"
		     "* Waiting for client to connect... *\n"
		     "************************************");
	int rc = report_flush(err) ? -1 : serve(perftest, listener, err);

	result_clear(&perftest->begun);
	return rc;
}
