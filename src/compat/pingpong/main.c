/* The stock sequence, for each size: sync, round trips, count. Then a farewell on the fabric. */
#include "compat/compat.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compat/pingpong.h"
#include "report/report.h"

#define FAREWELL_NS NS_PER_S

static int expect(struct pingpong *run, const char *word, const char *what, struct error *err)
{
	int taken;

	while ((taken = wire_take_word(&run->wire, word)) <= 0)
		if (pingpong_read_on(run, taken, what, err))
			return -1;
	return 0;
}

static void start(struct pingpong *run, const struct pass *pass)
{
	*run->trial->stall = '\0';
	TEXT_APPEND(run->trial->stall, "a message of %s did not come: ", size_text(pass->size).s);
	if (run->trial->endpoint == ENDPOINT_DGRAM)
		TEXT_APPEND(run->trial->stall,
			    "a datagram was lost (fabperf lat counts losses), or ");
	TEXT_APPEND(run->trial->stall,
		    "the peer is frozen, or the data path is blocked; check that both "
		    "ends have the same options, then firewalls and the MTU");
	if (run->trial->largest_worked)
		TEXT_APPEND(run->trial->stall, " (the largest size that worked was %s)",
			    size_text(run->trial->largest_worked).s);
	trial_ask(run->trial, AT_CLIENT, request_run(pass));
}

static int await(struct pingpong *run, const char *type, struct error *err)
{
	if (trial_wait(run->trial, AT_CLIENT, type, UINT64_MAX, err) > 0)
		return 0;
	if (err->status == STATUS_ERROR && !strstr(err->text, "same"))
		TEXT_APPEND(err->text, "; also check that both ends have the same options");
	return -1;
}

/* The peer's next message on the fabric follows our next word, so the loop must end first. */
static int stop(struct pingpong *run, struct error *err)
{
	trial_ask(run->trial, AT_CLIENT, message_new("stop"));
	if (await(run, "run", err))
		return -1;
	return trial_call(run->trial, AT_CLIENT, request_sample(SAMPLE_METER | SAMPLE_PERCENTILES),
			  err);
}

static int play_client(struct pingpong *run, const struct pass *pass, uint64_t *acknowledged,
		       struct error *err)
{
	wire_put_word(&run->wire, "q");
	if (expect(run, "a", "go-ahead", err))
		return -1;
	start(run, pass);
	if (await(run, "finished", err) || stop(run, err))
		return -1;
	*acknowledged = pass->count;
	wire_put_count(&run->wire, *acknowledged);
	return expect(run, "cnt ok", "receipt for the count", err);
}

static int play_server(struct pingpong *run, const struct pass *pass, uint64_t *acknowledged,
		       struct error *err)
{
	int taken;

	if (expect(run, "q", "request for the next size", err))
		return -1;
	start(run, pass);
	if (await(run, "started", err))
		return -1;
	wire_put_word(&run->wire, "a");
	if (await(run, "finished", err))
		return -1;
	while ((taken = wire_take_count(&run->wire, acknowledged)) <= 0)
		if (pingpong_read_on(run, taken, "count", err))
			return -1;
	if (stop(run, err))
		return -1;
	wire_put_word(&run->wire, "cnt ok");
	return 0;
}

/* Takes over the result. The session calls its only end the client. */
static void record(const struct pingpong *run, struct report *report, struct result *result)
{
	char heading[HEADING_MAX];
	struct error ignored; /* only a streamed table can fail here */

	caveats_add(run->trial, result);
	if (!run->is_client) {
		result->ends[SERVER] = result->ends[CLIENT];
		record_init(&setup_record, &result->ends[CLIENT]);
	}
	if (run->flags.is_verbose && result_has_settings(result) &&
	    !report->document.results.count) {
		heading_format(result, heading, sizeof(heading));
		fputs(heading, stderr);
	}
	report_result(report, result, &ignored);
	result_clear(result);
}

static void print_row(const struct pingpong *run, size_t index, uint64_t acknowledged,
		      const struct result *result)
{
	if (!index)
		pingpong_print_titles();
	pingpong_print_row(run->sizes.each[index].bytes,
			   nearest_count(result->figures.total.iterations), acknowledged,
			   result->figures.total.seconds);
	fflush(stdout);
}

static int run_size(struct pingpong *run, size_t index, struct report *report, struct error *err)
{
	const struct spec *spec = run->trial->spec;
	const struct pass pass = {
		run->sizes.each[index].bytes,	   spec->iterations,	  .window = 1, .credit = 1,
		.first = index * spec->iterations, .verify = spec->verify
	};
	const char *known = json_text_at(trial_reply(run->trial, CLIENT, "open"), "stock_fault");
	struct result made, *result = &made;
	uint64_t acknowledged = 0;

	account_begin(run->trial, &pass, result);
	json_object_del(run->trial->ends[CLIENT]->replies, "started");

	int rc = (run->is_client ? play_client : play_server)(run, &pass, &acknowledged, err);

	if (rc) {
		shutdown(run->wire.fd,
			 SHUT_RDWR); /* before the data path breaks, which says less */
		trial_recover(run->trial);
	}
	if (rc && err->status == STATUS_CORRUPT && !index && strstr(err->text, "message 1, byte 0"))
		TEXT_APPEND(err->text, "; check that both ends have -c");
	if (rc && *known && err->status < STATUS_SIGNAL)
		TEXT_APPEND(err->text, "; note that %s", known);
	trial_take_samples(run->trial);
	if (trial_reply(run->trial, CLIENT, "started"))
		account_finish(run->trial, &pass, result);
	if (rc)
		result_fail(result, err);
	else
		print_row(run, index, acknowledged, result);
	run->trial->largest_worked = pass.size;
	record(run, report, result);
	return rc;
}

/* The figures are in by now, so a farewell that fails costs nothing. */
static void say_farewell(struct pingpong *run)
{
	struct error ignored;

	session_watch_peer(&run->session, -1);
	trial_ask(run->trial, AT_CLIENT, json_pack("{ss ss}", "type", "farewell", "words", "fin"));
	if (trial_wait(run->trial, AT_CLIENT, "farewell", clock_now_ns() + FAREWELL_NS, &ignored) <=
	    0)
		agent_reset(run->trial->ends[CLIENT]->agent);
}

static int run_all(struct pingpong *run, struct report *report, struct error *err)
{
	int rc = pingpong_meet(run, err);

	trial_take_setups(run->trial);
	if (rc) {
		struct result made, *result = &made;

		account_begin(run->trial, NULL, result);
		trial_recover(run->trial);
		if (run->wire.fd >= 0)
			wire_put_word(&run->wire, WIRE_GIVE_UP);
		result_fail(result, err);
		record(run, report, result);
		return -1;
	}
	for (size_t i = 0; i < run->sizes.count; i++)
		if (run_size(run, i, report, err))
			return -1;
	say_farewell(run);
	return 0;
}

int pingpong_main(char *const *argv, char *const *arguments, int signals)
{
	struct pingpong run = { .wire = { .fd = -1 } };
	struct options *options = &run.flags.options;
	struct report report;
	struct error err;

	if (pingpong_parse(&run.flags, arguments, &err))
		return error_report(&err);
	if (options->help) {
		pingpong_help();
		return report_flush(&err) ? error_report(&err) : STATUS_OK;
	}
	if (report_open(&report, options, argv, &err) ||
	    session_init(&run.session, &options->contact, signals, &err))
		return error_report(&err);
	report.streams = false;
	run.is_client = options->contact.host;
	if (!run.is_client)
		session_node(&run.session, SERVER)->name = text_format("the client");
	run.trial = session_begin(&run.session, &options->spec);

	int status = run_all(&run, &report, &err) ? err.status : STATUS_OK;

	if (run.wire.fd >= 0)
		close(run.wire.fd);
	session_close(&run.session, status, NULL);
	return status_worse(status, report_close(&report));
}
