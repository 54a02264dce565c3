#include "cli/cli.h"
#include "report/formats.h"
#include "session/measure.h"

int run_info(const struct invocation *invocation)
{
	struct options options;
	struct operands operands;
	struct session session;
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
	json_t *survey = session_survey(&session, options.contact.host ? SERVER : CLIENT,
					options.spec.provider, &err);

	session_close(&session, survey ? STATUS_OK : STATUS_ERROR, survey ? NULL : err.text);
	if (!survey)
		return error_report(&err);
	(options.format == FORMAT_JSON ? json_write : survey_write)(stdout, survey);

	int status = json_array_size(json_at(survey, "providers")) ? STATUS_OK : STATUS_ERROR;

	json_decref(survey);
	return cli_finish(status);
}
