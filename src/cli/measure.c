/* The lat and bw commands. */
#include "cli/job.h"

static int measure(const struct invocation *invocation, enum test_kind test)
{
	struct options options;
	struct operands operands;
	struct section section;
	struct error err;
	struct job job;

	options_init(&options, test);
	if (cli_parse(invocation, &options, &operands, 1, &err) ||
	    cli_take_host(&options, &operands, 0, &err) ||
	    section_from_options(&section, &options, &err) ||
	    job_open(&job, invocation, &options, &err))
		return error_report(&err);
	job_run_section(&job, &section);
	return job_close(&job);
}

int run_lat(const struct invocation *invocation)
{
	return measure(invocation, TEST_LAT);
}

int run_bw(const struct invocation *invocation)
{
	return measure(invocation, TEST_BW);
}
