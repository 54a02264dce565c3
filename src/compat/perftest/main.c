#include "compat/compat.h"

#include "compat/perftest.h"

static const struct spelling spellings[] = {
	{ "batch", "-l" },
	{ "signal-every", "-Q" },
	{ "window", "-t" },
	{ "receive-depth", "-r" },
	{ "inject-limit", "-I" },
	{ "lanes", "-q" },
	{ "wait", "-e" },
	{ "multicast", "-g" },
	{ "shared-receive", "--use-srq" },
	{ "traffic-class", "-T or --tclass" },
	{ "rate", "--rate_limit" },
	{ "pages", "--use_hugepages" },
	{ "verify", "--data_validation" },
	{ "on-demand", "--odp" },
	{ "cuda", "--use_cuda or --use_rocm" },
	{ "needs-dmabuf", "--use_cuda_dmabuf or --use_rocm_dmabuf" },
	{ "domain", "-d" },
	{ "endpoint", "--endpoint" },
	{ 0 },
};

static const struct wording perftest_wording = {
	spellings,
	.remedies = { [ERROR_ENDPOINT_TYPE] = "choose with -c or --endpoint",
		      [ERROR_NO_WRITEDATA] = "leave out --write_with_imm",
		      [ERROR_SHARED_CPU] = "allow more CPUs, with taskset or numactl",
		      [ERROR_SLOWER_PORT] = "choose with -d" },
};

/* Scripts take the words "error" and "fail" as the sign of a failure, so every failure has one. */
static int refuse(struct error *err)
{
	error_prefix(err, "error: ");
	return error_report(err);
}

static int finish(struct perftest *perftest, int status)
{
	perftest_output_end_table(perftest);
	status = status_worse(status, document_exit_status(&perftest->report.document));
	status = status_worse(status, session_cause(&perftest->session)->status);
	coordinator_list_events(&perftest->session.coordinator, &perftest->report.document.events);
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

	wording = &perftest_wording;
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
	    perftest_confine(&perftest.flags, &err) ||
	    session_init(&perftest.session, &perftest.options.contact, signals, &err))
		return refuse(&err);

	/* Some flags prove wrong only against this host's devices. Then too, no file is touched. */
	int rc = perftest_fit(&perftest, &err);

	if ((rc && err.status == STATUS_USAGE) || perftest_output_open(&perftest, argv, &err)) {
		session_close(&perftest.session, err.status, NULL);
		return refuse(&err);
	}
	if (*perftest.flags.ignored) /* before the table, where scripts do not look */
		complain("note: ignoring %s; see man fabperf-perftest", perftest.flags.ignored);
	if (!rc)
		rc = (perftest_is_client(&perftest) ? perftest_client : perftest_server)(&perftest,
											 &err);
	if (rc)
		perftest_output_fail(&perftest, &err);
	return finish(&perftest, rc ? err.status : STATUS_OK);
}
