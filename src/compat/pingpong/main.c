/* The stock sequence, for each size: sync, round trips, count. Then a farewell on the fabric. */
#include "compat/compat.h"

#include <unistd.h>

#include "compat/pingpong.h"
#include "control/net.h"
#include "control/signals.h"
#include "report/report.h"

#define FAREWELL_NS NS_PER_S

static const struct wording pingpong_wording = {
	(const struct spelling[]){ { "endpoint", "-e" }, { "fabric", "-f" }, { 0 } },
	.remedies = { [ERROR_ENDPOINT_TYPE] = "choose with -e",
		      [ERROR_SHARED_CPU] = "allow more CPUs, with taskset or numactl",
		      [ERROR_SLOWER_PORT] = "choose with -d" },
};

static int expect(struct pingpong *pingpong, const char *word, const char *what, struct error *err)
{
	int taken;

	while ((taken = wire_take_word(&pingpong->wire, word)) <= 0)
		if (pingpong_read_on(pingpong, taken, what, err))
			return -1;
	return 0;
}

static void start(struct pingpong *pingpong, const struct run *run)
{
	snprintf(pingpong->test->stall, sizeof(pingpong->test->stall),
		 "a message of %s did not come: %sthe peer is frozen, or a firewall or the MTU "
		 "blocks the data path",
		 size_text(run->size).s,
		 pingpong->test->endpoint == ENDPOINT_DGRAM
			 ? "a datagram was lost (fabperf lat counts losses), or "
			 : "");
	if (pingpong->test->largest_worked)
		TEXT_APPEND(pingpong->test->stall, " (the largest size that worked was %s)",
			    size_text(pingpong->test->largest_worked).s);
	session_watch_peer(&pingpong->session, pingpong->wire.fd);
	test_ask(pingpong->test, AT_CLIENT, request_go(run_to_json(run)));
}

static int await(struct pingpong *pingpong, const char *type, struct error *err)
{
	if (test_wait(pingpong->test, AT_CLIENT, type, UINT64_MAX, err) > 0)
		return 0;
	if (err->status == STATUS_ERROR)
		TEXT_APPEND(err->text, "; check that both ends have the same options");
	return -1;
}

/*
 * The provider runs until the peer has said that it is done with the size: it may yet have to
 * repeat a lost packet or acknowledgement.
 */
static int stop(struct pingpong *pingpong, struct error *err)
{
	session_watch_peer(&pingpong->session, -1);
	test_ask(pingpong->test, AT_CLIENT, message_new("stop"));
	if (await(pingpong, "go", err))
		return -1;
	test_ask(pingpong->test, AT_CLIENT, request_sample(SAMPLE_METER | SAMPLE_PERCENTILES));
	return await(pingpong, "sample", err);
}

static int play_client(struct pingpong *pingpong, const struct run *run, uint64_t *acknowledged,
		       struct error *err)
{
	wire_put_word(&pingpong->wire, "q");
	if (expect(pingpong, "a", "go-ahead", err))
		return -1;
	start(pingpong, run);
	if (await(pingpong, "finished", err))
		return -1;
	*acknowledged = run->count;
	wire_put_count(&pingpong->wire, *acknowledged);
	return expect(pingpong, "cnt ok", "receipt for the count", err) ? -1 : stop(pingpong, err);
}

static int play_server(struct pingpong *pingpong, const struct run *run, uint64_t *acknowledged,
		       struct error *err)
{
	int taken;

	if (expect(pingpong, "q", "request for the next size", err))
		return -1;
	start(pingpong, run);
	if (await(pingpong, "started", err))
		return -1;
	wire_put_word(&pingpong->wire, "a");
	if (await(pingpong, "finished", err))
		return -1;
	while ((taken = wire_take_count(&pingpong->wire, acknowledged)) <= 0)
		if (pingpong_read_on(pingpong, taken, "count", err))
			return -1;
	if (stop(pingpong, err))
		return -1;
	wire_put_word(&pingpong->wire, "cnt ok");
	return 0;
}

/* Takes over the result. The session calls its only end the client. */
static void record(const struct pingpong *pingpong, struct report *report, struct result *result)
{
	char heading[HEADING_MAX];
	struct error ignored; /* only a streamed table can fail here */

	caveats_add(pingpong->test, result);
	if (!pingpong->is_client) {
		result->ends[SERVER] = result->ends[CLIENT];
		record_init(&setup_record, &result->ends[CLIENT]);
	}
	if (pingpong->flags.is_verbose && result_has_settings(result) &&
	    !report->document.results.count) {
		heading_format(result, heading, sizeof(heading));
		fputs(heading, stderr);
	}
	report_result(report, result, &ignored);
	result_clear(result);
}

static void print_row(const struct pingpong *pingpong, size_t index, uint64_t acknowledged,
		      const struct result *result)
{
	if (!index)
		pingpong_print_titles();
	pingpong_print_row(pingpong->sizes.each[index].bytes,
			   nearest_count(result->figures.total.iterations), acknowledged,
			   result->figures.total.seconds);
	fflush(stdout);
}

static int run_size(struct pingpong *pingpong, size_t index, struct report *report,
		    struct error *err)
{
	const struct spec *spec = pingpong->test->spec;
	const struct run run = {
		pingpong->sizes.each[index].bytes, spec->iterations,	  .window = 1, .credit = 1,
		.first = index * spec->iterations, .verify = spec->verify
	};
	const char *known = json_text_at(test_reply(pingpong->test, CLIENT, "open"), "stock_fault");
	struct result made, *result = &made;
	uint64_t acknowledged = 0;

	account_begin(pingpong->test, &run, result);
	json_object_del(pingpong->test->ends[CLIENT]->replies, "started");

	int rc = (pingpong->is_client ? play_client : play_server)(pingpong, &run, &acknowledged,
								   err);

	if (rc) {
		/* Before the data path breaks, which says less. */
		shutdown(pingpong->wire.fd, SHUT_RDWR);
		test_recover(pingpong->test);
	}
	if (rc && err->code == ERROR_FIRST_BYTE && !index)
		TEXT_APPEND(err->text, "; check that both ends have -c");
	if (rc && *known && err->status < STATUS_SIGNAL)
		TEXT_APPEND(err->text, "; note that %s", known);
	test_take_samples(pingpong->test);
	if (test_reply(pingpong->test, CLIENT, "started"))
		account_finish(pingpong->test, &run, result);
	if (rc)
		result_fail(result, err);
	else
		print_row(pingpong, index, acknowledged, result);
	pingpong->test->largest_worked = run.size;
	record(pingpong, report, result);
	return rc;
}

/*
 * The figures are in by now, so a farewell that fails costs nothing. The worker goes on
 * acknowledging the peer's until the peer hangs up.
 */
static void say_farewell(struct pingpong *pingpong)
{
	uint64_t until_ns = clock_now_ns() + FAREWELL_NS;
	struct error ignored;

	test_ask(pingpong->test, AT_CLIENT,
		 json_pack("{ss ss}", "type", "farewell", "words", "fin"));
	if (test_wait(pingpong->test, AT_CLIENT, "farewell", until_ns, &ignored) <= 0) {
		agent_reset(pingpong->test->ends[CLIENT]->agent);
		return;
	}
	shutdown(pingpong->wire.fd, SHUT_WR);
	signals_wait(pingpong->session.coordinator.signals, pingpong->wire.fd, POLLRDHUP, until_ns,
		     &ignored);
}

static int run_all(struct pingpong *pingpong, struct report *report, struct error *err)
{
	int rc = pingpong_connect(pingpong, err);

	test_take_setups(pingpong->test);
	if (rc) {
		struct result made, *result = &made;

		account_begin(pingpong->test, NULL, result);
		test_recover(pingpong->test);
		if (pingpong->wire.fd >= 0)
			wire_put_word(&pingpong->wire, WIRE_GIVE_UP);
		result_fail(result, err);
		record(pingpong, report, result);
		return -1;
	}
	struct address peer = net_peer_address(pingpong->wire.fd);

	pingpong->test->same_host = address_equal(&peer, &pingpong->near);
	for (size_t i = 0; i < pingpong->sizes.count; i++)
		if (run_size(pingpong, i, report, err))
			return -1;
	say_farewell(pingpong);
	return 0;
}

int pingpong_main(char *const *argv, char *const *arguments, int signals)
{
	struct pingpong pingpong = { .wire = { .fd = -1 } };
	struct options *options = &pingpong.flags.options;
	struct report report;
	struct error err;

	wording = &pingpong_wording;
	if (pingpong_parse(&pingpong.flags, arguments, &err))
		return error_report(&err);
	if (options->help) {
		pingpong_help();
		return report_flush(&err) ? error_report(&err) : STATUS_OK;
	}
	if (report_open(&report, options, argv, &err) ||
	    session_init(&pingpong.session, &options->contact, signals, &err))
		return error_report(&err);
	report.streams = false;
	pingpong.is_client = options->contact.host;
	if (!pingpong.is_client)
		session_node(&pingpong.session, SERVER)->name = text_format("the client");
	pingpong.test = session_begin(&pingpong.session, &options->spec);

	int status = run_all(&pingpong, &report, &err) ? err.status : STATUS_OK;

	if (pingpong.wire.fd >= 0)
		close(pingpong.wire.fd);
	coordinator_list_events(&pingpong.session.coordinator, &report.document.events);
	session_close(&pingpong.session, status, NULL);
	return status_worse(status, report_close(&report));
}
