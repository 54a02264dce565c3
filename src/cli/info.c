#include "cli/cli.h"
#include "report/formats.h"
#include "run/session.h"

int run_info(const struct invocation *invocation)
{
	struct options options;
	struct operands operands;
	struct session session;
	struct survey survey;
	struct error err;

	options_init(&options, TEST_LAT);
	if (cli_parse(invocation, &options, &operands, 1, &err) ||
	    cli_take_host(&options, &operands, 0, &err))
		return error_report(&err);
	if (options.format != FORMAT_TABLE && options.format != FORMAT_JSON) {
		complain("--format: info writes table or json");
		return STATUS_USAGE;
	}
	if (session_init(&session, &options.contact, invocation->signals, &err))
		return error_report(&err);
	int rc = session_survey(&session, options.contact.host ? SERVER : CLIENT,
				options.spec.provider, ALL_GPU_KINDS, &survey, &err);
	int status = survey.providers.count ? STATUS_OK : STATUS_ERROR;

	session_close(&session, rc ? STATUS_ERROR : STATUS_OK, rc ? err.text : NULL);
	if (rc)
		status = status_worse(status, error_report(&err));
	else
		(options.format == FORMAT_JSON ? survey_write_json : survey_write)(stdout, &survey);
	record_clear(&survey_record, &survey);
	return cli_finish(status);
}
