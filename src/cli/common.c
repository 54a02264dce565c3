/* What the commands share. */
#include <stdlib.h>

#include "cli/cli.h"
#include "report/report.h"

int cli_finish(int status)
{
	struct error err;

	return report_flush(&err) ? status_worse(status, error_report(&err)) : status;
}

int cli_parse(const struct invocation *invocation, struct options *options,
	      struct operands *operands, size_t most, struct error *err)
{
	const struct command *command = invocation->command;

	if (options_parse(options, command->options | command->of_tests, invocation->arguments,
			  operands, err))
		return -1;
	if (options->help || options->help_all) {
		help_command(command, options->help_all);
		exit(cli_finish(STATUS_OK));
	}
	if (options->dry_run && options->format != FORMAT_TABLE)
		return error_usage(err, "--dry-run prints a plan, which has no --format");
	if (operands->count > most)
		return error_usage(err,
				   "unexpected argument '%s'; the form is fabperf %s [options] %s",
				   operands->each[most], command->name, command->operands);
	return 0;
}

int cli_take_host(struct options *options, const struct operands *operands, size_t index,
		  struct error *err)
{
	options->contact.host = index < operands->count ? operands->each[index] : NULL;
	if (options->contact.host && !*options->contact.host)
		return error_usage(err, "the HOST is empty; leave it out to measure this machine");
	if (!options->contact.host && options->contact.port != DEFAULT_PORT)
		return error_usage(err, "--port is a server's, so it needs a HOST");
	return 0;
}

void cli_show_burn_in(const struct options *options, double cycle_ns, bool has_counts)
{
	double cycles = ceil((double)options->burn_in_ns / fmax(cycle_ns, NS_PER_MS));

	if (!options->burn_in_ns)
		return;
	printf("A burn-in of %s would ", time_text(options->burn_in_ns).s);
	if (cycles > 1)
		printf("repeat that %s %s times.\n", has_counts ? "at most" : "about",
		       count_text(nearest_count(cycles)).s);
	else
		printf("run that once and overrun, since the first cycle is always finished.\n");
}

sigset_t cli_admit_signals(void)
{
	sigset_t none, held;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, &held);
	return held;
}

void cli_hold_signals(const sigset_t *held)
{
	sigprocmask(SIG_SETMASK, held, NULL);
}

int cli_read_acceptance(const struct invocation *invocation, struct options *options,
			const struct operands *operands, struct acceptance *acceptance,
			struct error *err)
{
	const struct command *command = invocation->command;

	if (!operands->count)
		return error_usage(err, "%s needs an acceptance file; see man fabperf-check",
				   command->name);

	sigset_t held = cli_admit_signals(); /* it may be a pipe */
	int rc = acceptance_read(acceptance, operands->each[0], options,
				 command->options | command->of_tests, err);

	cli_hold_signals(&held);
	return rc;
}
