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

struct script {
	struct scenario scenario;
	struct outcome *outcomes; /* one for each command */
	struct trial *trial;
};

/* The outcome that was saved in this file, or NULL. */
static const struct outcome *saved_in(const struct script *script, size_t before, const char *path)
{
	for (size_t index = 0; path && index < before; index++)
		if (!strcmp(simulation_output(index).s, path))
			return &script->outcomes[index];
	return NULL;
}

/* Add a breach whose detail is the last line that the command wrote to standard error. */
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
static int run(const struct script *script, size_t index, const char *extra, const char *output,
	       struct outcome *outcome)
{
	const struct scenario_command *command = &script->scenario.commands.each[index];
	struct error err;

	*outcome = (struct outcome){
		command,
		{ .scenario = &script->scenario },
		.earlier = saved_in(script, index, scenario_option(command, "--retest")),
		.baseline = saved_in(script, index, scenario_option(command, "--baseline")),
	};
	unlink(output); /* an earlier trial's */
	if (!freopen(TABLE_PATH, "w", stdout))
		abort();
	outcome->status = simulation_run(&script->scenario, index, extra, output, &outcome->ledger);
	fflush(NULL);
	if (outcome->status == STATUS_USAGE)
		tell_last_words(&script->trial->breaches,
				is_report(command) ? BREACH_REPORT : BREACH_REFUSED);
	else if (outcome_read(outcome, output, TABLE_PATH, &err))
		breaches_add(&script->trial->breaches, BREACH_CRASH, "%s", err.text);
	else
		return 0;
	return -1;
}

/* Under another baseline the retests are others, and would meet other times of a passing fault. */
static bool has_only_steady_faults(const struct outcome *run)
{
	list_for_each(fault, run->ledger.faults)
		if (!fault_is_steady(fault))
			return false;
	return true;
}

/* Under a baseline that the run did not have, the run is made again with that. */
static void try_report(const struct script *script, size_t index)
{
	const struct scenario_command *command = &script->scenario.commands.each[index];
	const struct outcome *saved =
		saved_in(script, index, command->words.each[command->words.count > 1]);
	const char *baseline = scenario_option(command, "--baseline");
	struct outcome *report = &script->outcomes[index], again = { 0 };

	if (!saved || (baseline && !saved_in(script, index, baseline))) {
		breaches_add(
			&script->trial->breaches, BREACH_REFUSED,
			"report's first word, and its baseline, must be files of earlier commands");
		return;
	}
	if (run(script, index, NULL, simulation_output(index).s, report))
		return;
	if (!baseline || saved->baseline == report->baseline)
		oracle_judge_report(report, saved, &script->trial->breaches);
	else if (has_only_steady_faults(saved) &&
		 !run(script, (size_t)(saved - script->outcomes),
		      text_format("--baseline=%s", baseline).s, "again.json", &again))
		oracle_judge_report(report, &again, &script->trial->breaches);
	outcome_close(&again);
}

static void try_commands(const struct script *script)
{
	for (size_t index = 0; index < script->scenario.commands.count; index++) {
		struct outcome *outcome = &script->outcomes[index];

		if (is_report(&script->scenario.commands.each[index]))
			try_report(script, index);
		else if (!run(script, index, NULL, simulation_output(index).s, outcome))
			oracle_judge_cluster(outcome, &script->trial->breaches);
		if (!outcome->document)
			return;
		list_for_each(fault, outcome->ledger.faults)
			if (fault->from_ns != NEVER)
				script->trial->struck_at_request =
					MAX(script->trial->struck_at_request, fault->request);
	}
}

static _Noreturn void hold_trial(const char *text, struct trial *trial)
{
	struct script script = { .trial = trial };
	struct error err;

	setrlimit(RLIMIT_CPU, &(struct rlimit){ PATIENCE_S, PATIENCE_S + 1 });
	if (!freopen(ERRORS_PATH, "w", stderr))
		abort();
	if (scenario_parse(&script.scenario, text, &err) ||
	    oracle_check_scenario(&script.scenario, &err) ||
	    simulation_write_files(&script.scenario, &err)) {
		breaches_add(&trial->breaches, BREACH_REFUSED, "%s", err.text);
	} else {
		script.outcomes =
			allocate(script.scenario.commands.count, sizeof(*script.outcomes));
		try_commands(&script);
		for (size_t index = 0; index < script.scenario.commands.count; index++)
			outcome_close(&script.outcomes[index]);
	}
	free(script.outcomes);
	scenario_close(&script.scenario);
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
