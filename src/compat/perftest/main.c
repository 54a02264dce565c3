#include "compat/compat.h"

#include "compat/perftest.h"

/* Scripts take the words "error" and "fail" as the sign of a failure, so every failure has one. */
static int refuse(struct error *err)
{
	perftest_reword(err->text, sizeof(err->text));
	error_prefix(err, "error: ");
	return error_report(err);
}

static int finish(struct perftest *run, int status)
{
	sheet_end_table(run);
	status = status_worse(status, document_exit_status(&run->report.document));
	status = status_worse(status, session_cause(&run->session)->status);
	session_close(&run->session, status, report_reason(&run->report));
	status = status_worse(status, sheet_close(run));
	if (status && status < STATUS_SIGNAL)
		complain("%s failed", run->flags.name);
	json_decref(run->terms);
	return status;
}

int perftest_main(char *const *argv, char *const *arguments, int signals)
{
	struct perftest run = { 0 };
	struct error err;

	if (flags_parse(&run.flags, arguments, &err))
		return refuse(&err);
	if (flag_given(&run.flags, FLAG_HELP) || flag_given(&run.flags, FLAG_VERSION)) {
		if (flag_given(&run.flags, FLAG_HELP))
			flags_help(&run.flags);
		else
			puts("Version: " PACKAGE_VERSION " (fabperf)");
		return report_flush(&err) ? refuse(&err) : STATUS_OK;
	}
	if (perftest_translate(&run.flags, &run.options, &err) ||
	    session_init(&run.session, &run.options.contact, signals, &err))
		return refuse(&err);

	/* Some flags prove wrong only against this host's devices. Then too, no file is touched. */
	int rc = perftest_fit(&run, &err);

	if ((rc && err.status == STATUS_USAGE) || sheet_open(&run, argv, &err)) {
		session_close(&run.session, err.status, NULL);
		return refuse(&err);
	}
	if (!rc)
		rc = (perftest_is_client(&run) ? perftest_client : perftest_server)(&run, &err);
	if (rc)
		sheet_fail(&run, &err);
	return finish(&run, rc ? err.status : STATUS_OK);
}
