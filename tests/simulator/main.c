/* The simulator's commands. */
#include <errno.h>
#include <ftw.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"
#include "generator.h"
#include "known.h"
#include "shrink.h"
#include "simulation.h"
#include "spec/text_file.h"
#include "trial.h"

static const char usage[] =
	"Usage: simulator judge [--known FILE [--forget]] [--tally] CASE...\n"
	"       simulator run SEED|FILE\n"
	"       simulator show SEED\n"
	"\n"
	"judge  holds each case to the rules, and prints a small scenario for each breach.\n"
	"       A CASE is a seed, a range of seeds such as 1-1000, or a scenario's file.\n"
	"         --known FILE  the breaches that are expected, and that must be there\n"
	"         --forget      take those that are gone out of that file\n"
	"         --tally       only list the breaches, and count the cases of each\n"
	"run    runs a scenario's commands here, with their output and their files.\n"
	"show   prints the scenario that a seed stands for.\n";

enum { SHRUNK_MAX = 5 }; /* scenarios, since each takes some hundred trials */

struct test_case {
	const char *name;
	char *text; /* or NULL for a seed */
	uint64_t seed;
};

struct batch {
	LIST(struct test_case) cases;
	struct set known;
	char *known_path;
	bool forgets, only_tallies;

	size_t failed, shrunk, trials;
	size_t of_breach[BREACHES], of_rule[10];
};

static bool is_seeds(const char *word)
{
	return *word && !word[strspn(word, "0123456789-")];
}

/* The caller frees the text. */
static char *read_text(const char *path, struct error *err)
{
	struct text_file file;

	return text_file_open(&file, path, err) ? NULL : file.text;
}

static int add_cases(struct batch *batch, const char *word, struct error *err)
{
	char *end;

	if (!is_seeds(word)) {
		struct test_case *added = LIST_ADD(batch->cases);
		const char *name = basename(word);
		const char *extension = strstr(name, ".scenario");
		int length = (int)(extension ? (size_t)(extension - name) : strlen(name));

		added->name = string_new(text_format("%.*s", length, name).s);
		added->text = read_text(word, err);
		return added->text ? 0 : -1;
	}
	uint64_t first = strtoull(word, &end, 10);
	uint64_t last = *end == '-' && end[1] != '-' ? strtoull(end + 1, &end, 10) : first;

	if (*end || *word == '-' || last < first || last - first >= 10000000)
		return error_usage(err, "%s: expected a seed, or up to ten million, as in 1-1000",
				   word);
	for (uint64_t seed = first; seed - first <= last - first; seed++)
		*LIST_ADD(batch->cases) = (struct test_case){
			string_new(text_format("%llu", (unsigned long long)seed).s), .seed = seed
		};
	return 0;
}

static char *text_of(const struct test_case *test_case)
{
	return test_case->text ? strdup(test_case->text) : generator_draw(test_case->seed);
}

/* What this prints, from its line of comment on, is a scenario's file. */
static void print_scenario(struct batch *batch, const char *text, enum breach breach)
{
	bool shrinks = breach < BREACH_CRASH && batch->shrunk++ < SHRUNK_MAX;
	char *small = shrinks ? shrink(text, breach) : strdup(text);

	printf("\n# %s: %s\n%s\n", breach_names[breach], trial_run(small).breaches.details[breach],
	       small);
	free(small);
}

static void tally(struct batch *batch, const struct case_result *result)
{
	bool breaks_rule[COUNT_OF(batch->of_rule)] = { 0 };

	batch->trials += result->trials;
	for (enum breach breach = 0; breach < BREACHES; breach++) {
		batch->of_breach[breach] += result->scenarios[breach] != NULL;
		breaks_rule[strtoul(breach_names[breach], NULL, 10)] |= !!result->scenarios[breach];
	}
	for (size_t rule = 0; rule < COUNT_OF(breaks_rule); rule++)
		batch->of_rule[rule] += breaks_rule[rule];
}

static void judge_case(struct batch *batch, const struct test_case *test_case)
{
	struct set_entry *known = set_find(&batch->known, test_case->name);
	struct case_result result = { 0 };
	char *text = text_of(test_case);
	bool has_failed = false;

	case_try(text, &result);
	tally(batch, &result);
	for (enum breach breach = 0; breach < BREACHES; breach++) {
		bool is_known = known && known->value >> breach & 1;

		if (result.scenarios[breach] && breach == BREACH_REFUSED) {
			printf("%s is refused: %s\n", test_case->name,
			       result.breaches.details[breach]);
			has_failed = true;
		} else if (result.scenarios[breach] && !is_known) {
			printf("%s breaks %s: %s\n", test_case->name, breach_names[breach],
			       result.breaches.details[breach]);
			if (!batch->only_tallies)
				print_scenario(batch, result.scenarios[breach], breach);
			has_failed = true;
		} else if (is_known && !result.scenarios[breach]) {
			printf("%s no longer breaks %s%s\n", test_case->name, breach_names[breach],
			       batch->forgets ? "" : "; --forget takes it off the list");
			known->value &= ~(1U << breach);
			has_failed |= !batch->forgets;
		}
	}
	batch->failed += has_failed;
	case_result_close(&result);
	free(text);
}

static void print_tally(const struct batch *batch)
{
	printf("\n%zu case%s, in %zu trial%s\n", batch->cases.count, plural(batch->cases.count),
	       batch->trials, plural(batch->trials));
	for (size_t rule = 1; rule < COUNT_OF(batch->of_rule); rule++)
		if (batch->of_rule[rule])
			printf("%7zu break rule %zu\n", batch->of_rule[rule], rule);
	for (enum breach breach = 0; breach < BREACHES; breach++)
		if (batch->of_breach[breach])
			printf("%7zu %s\n", batch->of_breach[breach], breach_names[breach]);
	printf(batch->known_path ? "%zu as the list has them, %zu not\n"
				 : "%zu kept every rule, %zu did not\n",
	       batch->cases.count - batch->failed, batch->failed);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

/* The commands' files go into a folder of their own, in memory, since a disk would set the pace. */
static int judge_cases(struct batch *batch, struct error *err)
{
	char folder[] = "/dev/shm/fabperf-simulator-XXXXXX";

	if (!mkdtemp(folder) || chdir(folder))
		return error_set(err, "cannot make a folder in /dev/shm: %s", strerror(errno));
	list_for_each(test_case, batch->cases)
		judge_case(batch, test_case);
	nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
	print_tally(batch);
	return batch->forgets ? known_write(&batch->known, batch->known_path, err) : 0;
}

static int read_arguments(struct batch *batch, int argc, char **argv, struct error *err)
{
	static const struct option options[] = { { "known", required_argument, NULL, 'k' },
						 { "forget", no_argument, NULL, 'f' },
						 { "tally", no_argument, NULL, 't' },
						 { 0 } };

	for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (letter == '?')
			return error_usage(err, "see simulator --help");
		if (letter == 'k' && known_read(&batch->known, optarg, err))
			return -1;
		if (letter == 'k' && !batch->known_path)
			batch->known_path = realpath(optarg, NULL);
		batch->forgets |= letter == 'f';
		batch->only_tallies |= letter == 't';
	}
	if (optind == argc || (batch->forgets && !batch->known_path))
		return error_usage(err, "judge needs a case, and --forget needs --known");
	for (int i = optind; i < argc; i++)
		if (add_cases(batch, argv[i], err))
			return -1;
	return 0;
}

static void close_batch(struct batch *batch)
{
	list_for_each(test_case, batch->cases) {
		string_free(test_case->name);
		free(test_case->text);
	}
	free(batch->cases.each);
	free(batch->known_path);
	set_free(&batch->known);
}

static int judge(int argc, char **argv)
{
	struct batch batch = { 0 };
	struct error err;
	int rc = read_arguments(&batch, argc, argv, &err) ?: judge_cases(&batch, &err);

	close_batch(&batch);
	return rc ? error_report(&err) : batch.failed ? STATUS_MISSED : STATUS_OK;
}

/* Gives the status of the last command. */
static int run_commands(const char *text)
{
	struct scenario scenario;
	struct error err;
	int rc = scenario_parse(&scenario, text, &err) ?: simulation_write_files(&scenario, &err);
	int status = rc ? error_report(&err) : STATUS_OK;

	for (size_t i = 0; status != STATUS_USAGE && !rc && i < scenario.commands.count; i++)
		status = simulation_run(&scenario, i, NULL, simulation_output(i).s, NULL);
	scenario_close(&scenario);
	return status;
}

static int run_or_show(const char *word, bool runs)
{
	struct batch batch = { 0 };
	struct error err;
	int status = add_cases(&batch, word, &err) ? error_report(&err) : STATUS_OK;

	for (size_t i = 0; i < batch.cases.count && status != STATUS_USAGE; i++) {
		char *text = text_of(&batch.cases.each[i]);

		if (runs)
			status = run_commands(text);
		else
			printf("%s%s", i ? "\n" : "", text);
		free(text);
	}
	close_batch(&batch);
	return status;
}

int main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "";
	bool asks_for_help = !strcmp(argv[argc - 1], "--help");

	if (!asks_for_help && !strcmp(command, "judge"))
		return judge(argc - 1, argv + 1);
	if (!asks_for_help && argc == 3 && (!strcmp(command, "run") || !strcmp(command, "show")))
		return run_or_show(argv[2], !strcmp(command, "run"));
	fputs(usage, asks_for_help ? stdout : stderr);
	return asks_for_help ? STATUS_OK : STATUS_USAGE;
}
