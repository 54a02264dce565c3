/* The check command. */
#include <inttypes.h>

#include "cli/burn_in.h"
#include "spec/plan.h"

/* Prints the section's plan, and gives the time that it asks for. */
static double show_section(const struct section *section)
{
	const struct spec *spec = &section->spec;
	char sizes[SIZES_MAX * 12] = "", limits[512], name[4 * SECTION_NAME_MAX + 1];
	struct size_list list;

	plan_sizes(spec, &list);
	for (size_t i = 0; i < list.count; i++)
		TEXT_APPEND(sizes, "%s%s", i ? ", " : "", size_text(list.each[i].bytes).s);
	limits_describe(&section->limits, limits, sizeof(limits));
	printf("[%s]\n  test    %s of %s, %s, over %s",
	       text_escape(name, sizeof(name), section->name), test_names[spec->test],
	       op_names[spec->op], spec_direction(spec),
	       *spec->provider ? spec->provider : "the best shared provider");
	if (spec->endpoint != ENDPOINT_ANY)
		printf(" %s", endpoint_names[spec->endpoint]);
	printf("%s%s\n  sizes   %s\n", *spec->domain ? " on " : "", spec->domain, sizes);

	struct run run = plan_rough_run(spec);

	printf("  each    %s%s", run.count ? count_text(run.count).s : time_text(run.duration_ns).s,
	       run.count ? " iterations" : "");
	if (section->repeat > 1)
		printf(", %" PRIu64 " times", section->repeat);
	printf("\n  limits  %s\n\n", *limits ? limits : "none");
	return (double)run.duration_ns * (double)list.count * (double)section->repeat;
}

static int show_plan(const struct acceptance *acceptance, const struct options *options)
{
	bool has_counts = false;
	double total_ns = 0;

	for (size_t i = 0; i < acceptance->count; i++) {
		total_ns += show_section(&acceptance->sections[i]);
		has_counts |= acceptance->sections[i].spec.iterations > 0;
	}
	printf("The file is valid. It would measure %s%s for %s%s. Nothing was run.\n",
	       options->contact.host ? "against " : "on this host",
	       text_safe(options->contact.host).s, time_text((uint64_t)MIN(total_ns, 0x1p63)).s,
	       has_counts ? ", and then the counted iterations" : "");
	cli_show_burn_in(options, total_ns, has_counts);
	return cli_finish(STATUS_OK);
}

static int run_file(const struct invocation *invocation, const struct acceptance *acceptance,
		    const struct options *options)
{
	struct error err;
	struct job job;

	if (job_open(&job, invocation, options, &err))
		return error_report(&err);
	if (options->dry_run) { /* by now the baseline, the token and the outputs are known good */
		session_close(&job.session, STATUS_OK, NULL);
		report_abandon(&job.report);
		return show_plan(acceptance, options);
	}
	report_set_acceptance(&job.report, acceptance);
	if (options->burn_in_ns)
		job_burn_in(&job, acceptance, options->burn_in_ns);
	else
		for (size_t i = 0; i < acceptance->count; i++)
			job_run_section(&job, &acceptance->sections[i]);
	return job_close(&job);
}

int run_check(const struct invocation *invocation)
{
	struct acceptance acceptance;
	struct options options;
	struct operands operands;
	struct error err;

	options_init(&options, TEST_LAT);
	if (cli_parse(invocation, &options, &operands, 2, &err) ||
	    cli_take_host(&options, &operands, 1, &err) ||
	    cli_read_acceptance(invocation, &options, &operands, &acceptance, &err))
		return error_report(&err);

	int status = run_file(invocation, &acceptance, &options);

	acceptance_close(&acceptance);
	return status;
}
