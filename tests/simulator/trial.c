#include "trial.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulation.h"
#include "spec/text_file.h"

#define TABLE_PATH "table.txt"
#define ERRORS_PATH "errors.txt"

enum { PATIENCE_S = 120 }; /* of CPU time, for a hang that no step's deadline catches */

struct court {
	struct scenario scenario;
	struct outcome *outcomes; /* one for each command */
	struct trial *trial;
};

/* The outcome that was saved in this file, or NULL. */
static const struct outcome *saved_in(const struct court *court, size_t before, const char *path)
{
	for (size_t index = 0; path && index < before; index++)
		if (!strcmp(simulation_output(index).s, path))
			return &court->outcomes[index];
	return NULL;
}

/* The story is the last thing that the command said on standard error. */
static void tell_last_words(struct breaches *breaches, enum breach breach)
{
	struct text_file errors;
	struct error ignored;
	const char *last = "it said nothing";

	text_file_open(&errors, ERRORS_PATH, &ignored);
	for (const char *line; (line = text_file_line(&errors));)
		last = *line ? line : last;
	breaches_add(breaches, breach, "%s", last);
	text_file_close(&errors);
}

static bool is_report(const struct scenario_command *command)
{
	return !strcmp(*command->words.each, "report");
}

/* A run's own file is no bad input, so it is report that is at fault if it refuses one. */
static int run(const struct court *court, size_t index, const char *extra, const char *output,
	       struct outcome *outcome)
{
	const struct scenario_command *command = &court->scenario.commands.each[index];
	struct error err;

	*outcome = (struct outcome){
		command,
		{ .scenario = &court->scenario },
		.earlier = saved_in(court, index, scenario_option(command, "--retest")),
		.baseline = saved_in(court, index, scenario_option(command, "--baseline")),
	};
	unlink(output); /* an earlier trial's */
	if (!freopen(TABLE_PATH, "w", stdout))
		abort();
	outcome->status = simulation_run(&court->scenario, index, extra, output, &outcome->ledger);
	fflush(NULL);
	if (outcome->status == STATUS_USAGE)
		tell_last_words(&court->trial->breaches,
				is_report(command) ? BREACH_REPORT : BREACH_REFUSED);
	else if (outcome_read(outcome, output, TABLE_PATH, &err))
		breaches_add(&court->trial->breaches, BREACH_CRASH, "%s", err.text);
	else
		return 0;
	return -1;
}

/* Under a baseline that the run did not have, the run is made again with that. */
static void hear_report(const struct court *court, size_t index)
{
	const struct scenario_command *command = &court->scenario.commands.each[index];
	const struct outcome *saved =
		saved_in(court, index, command->words.each[command->words.count > 1]);
	const char *baseline = scenario_option(command, "--baseline");
	struct outcome *report = &court->outcomes[index], again = { 0 };

	if (!saved || (baseline && !saved_in(court, index, baseline))) {
		breaches_add(
			&court->trial->breaches, BREACH_REFUSED,
			"report's first word, and its baseline, must be files of earlier commands");
		return;
	}
	if (run(court, index, NULL, simulation_output(index).s, report))
		return;
	if (!baseline || saved->baseline == report->baseline)
		oracle_judge_report(report, saved, &court->trial->breaches);
	else if (!run(court, (size_t)(saved - court->outcomes),
		      text_format("--baseline=%s", baseline).s, "again.json", &again))
		oracle_judge_report(report, &again, &court->trial->breaches);
	outcome_close(&again);
}

static void hear_commands(const struct court *court)
{
	for (size_t index = 0; index < court->scenario.commands.count; index++) {
		struct outcome *outcome = &court->outcomes[index];

		if (is_report(&court->scenario.commands.each[index]))
			hear_report(court, index);
		else if (!run(court, index, NULL, simulation_output(index).s, outcome))
			oracle_judge_cluster(outcome, &court->trial->breaches);
		if (!outcome->document)
			return;
		list_for_each(fault, outcome->ledger.faults)
			court->trial->has_struck |= fault->request && fault->from_ns != NEVER;
	}
}

static _Noreturn void hold_trial(const char *text, struct trial *trial)
{
	struct court court = { .trial = trial };
	struct error err;

	setrlimit(RLIMIT_CPU, &(struct rlimit){ PATIENCE_S, PATIENCE_S + 1 });
	if (!freopen(ERRORS_PATH, "w", stderr))
		abort();
	if (scenario_parse(&court.scenario, text, &err) ||
	    simulation_write_files(&court.scenario, &err)) {
		breaches_add(&trial->breaches, BREACH_REFUSED, "%s", err.text);
	} else {
		court.outcomes = allocate(court.scenario.commands.count, sizeof(*court.outcomes));
		hear_commands(&court);
		for (size_t index = 0; index < court.scenario.commands.count; index++)
			outcome_close(&court.outcomes[index]);
	}
	free(court.outcomes);
	scenario_close(&court.scenario);
	exit(STATUS_OK);
}

struct trial trial_run(const char *text)
{
	struct trial *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = 0;

	fflush(NULL);

	pid_t child = shared == MAP_FAILED ? -1 : fork();

	if (!child)
		hold_trial(text, shared);
	if (child < 0 || waitpid(child, &status, 0) < 0)
		out_of_memory();

	struct trial trial = *shared;

	munmap(shared, sizeof(*shared));
	if (WIFSIGNALED(status))
		breaches_add(&trial.breaches,
			     WTERMSIG(status) == SIGXCPU ? BREACH_HANG : BREACH_CRASH,
			     "it ended with the signal %s", strsignal(WTERMSIG(status)));
	else if (WEXITSTATUS(status))
		tell_last_words(&trial.breaches,
				WEXITSTATUS(status) == STATUS_HUNG ? BREACH_HANG : BREACH_CRASH);
	return trial;
}
