#include "compat/compat.h"

#include "compat/perftest.h"

/* Scripts take the words "error" and "fail" as the sign of a failure, so every failure has one. */
static int refuse(struct error *err)
{
	perftest_reword(err->text, sizeof(err->text));
	error_prefix(err, "error: ");
	return error_report(err);
}

static int finish(struct perftest *perftest, int status)
{
	perftest_output_end_table(perftest);
	status = status_worse(status, document_exit_status(&perftest->report.document));
	status = status_worse(status, session_cause(&perftest->session)->status);
	session_close(&perftest->session, status, report_reason(&perftest->report));
	status = status_worse(status, perftest_output_close(perftest));
	if (status && status < STATUS_SIGNAL)
		complain("%s failed", perftest->flags.name);
	json_decref(perftest->peer_flags);
	return status;
}

int perftest_main(char *const *argv, char *const *arguments, int signals)
{
	struct perftest perftest = { 0 };
	struct error err;

	if (flags_parse(&perftest.flags, arguments, &err))
		return refuse(&err);
	if (flag_given(&perftest.flags, FLAG_HELP) || flag_given(&perftest.flags, FLAG_VERSION)) {
		if (flag_given(&perftest.flags, FLAG_HELP))
			flags_help(&perftest.flags);
		else
			puts("Version: " PACKAGE_VERSION " (fabperf)");
		return report_flush(&err) ? refuse(&err) : STATUS_OK;
	}
	if (perftest_translate(&perftest.flags, &perftest.options, &err) ||
	    session_init(&perftest.session, &perftest.options.contact, signals, &err))
		return refuse(&err);

	/* Some flags prove wrong only against this host's devices. Then too, no file is touched. */
	int rc = perftest_fit(&perftest, &err);

	if ((rc && err.status == STATUS_USAGE) || perftest_output_open(&perftest, argv, &err)) {
		session_close(&perftest.session, err.status, NULL);
		return refuse(&err);
	}
	if (!rc)
		rc = (perftest_is_client(&perftest) ? perftest_client : perftest_server)(&perftest,
											 &err);
	if (rc)
		perftest_output_fail(&perftest, &err);
	return finish(&perftest, rc ? err.status : STATUS_OK);
}
