/* The lat and bw commands. */
#include "session/measure.h"
#include "cli/cli.h"
#include "model/result.h"
#include "report/report.h"

static int measure(const struct invocation *invocation, enum test test)
{
	struct options options;
	struct operands operands;
	struct session session;
	struct report report;
	struct error err;

	options_init(&options, test);
	if (cli_parse(invocation, &options, &operands, 1, &err) ||
	    cli_take_host(&options, &operands, 0, &err) || spec_validate(&options.spec, &err) ||
	    report_open(&report, &options, invocation->argv, &err) ||
	    session_init(&session, &options.contact, invocation->signals, &err))
		return error_report(&err);

	const struct observer observer = { report_result, report_interval,
					   report.shows_progress ? report_progress : NULL,
					   &report };

	session_measure(&session, &options.spec, &observer);

	int status = status_worse(document_exit_status(report.document), session.cause.status);

	session_close(&session, status, report_reason(&report));
	return status_worse(status, report_close(&report));
}

int run_lat(const struct invocation *invocation)
{
	return measure(invocation, TEST_LAT);
}

int run_bw(const struct invocation *invocation)
{
	return measure(invocation, TEST_BW);
}
