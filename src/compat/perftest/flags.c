/* Reading the command line as getopt_long does, but with an answer for every stock flag. */
#include "compat/perftest_flags.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *name, const char *prefix)
{
	return name && *prefix && !strncmp(name, prefix, strlen(prefix));
}

void flags_init(struct flags *flags, const char *name)
{
	static const char *const names[] = { "ib_send_bw",   "ib_write_bw",  "ib_read_bw",
					     "ib_atomic_bw", "ib_send_lat",  "ib_write_lat",
					     "ib_read_lat",  "ib_atomic_lat" };
	size_t index = 0;

	while (index < COUNT_OF(names) - 1 && !starts_with(name, names[index]))
		index++;

	unsigned tool = 1U << index;

	*flags = (struct flags){ .name = names[index], .tool = tool };
	flags->each[FLAG_SIZE].number = tool & ATOMIC_TOOLS ? ATOMIC_BYTES
					: tool & BW_TOOLS   ? 65536
							    : 2;
	flags->each[FLAG_ITERS].number = tool == WRITE_BW ? 5000 : 1000;
	flags->each[FLAG_TX_DEPTH].number = tool & BW_TOOLS ? 128 : 1;
	flags->each[FLAG_PORT].number = PERFTEST_PORT;
	flags->each[FLAG_MARGIN].number = flags->each[FLAG_ENDPOINT].number = -1;
	flags->each[FLAG_IB_PORT].number = flags->each[FLAG_QPS].number = 1;
	flags->each[FLAG_POST_LIST].number = flags->each[FLAG_RECV_POST_LIST].number = 1;
	flags->each[FLAG_CQ_MOD].number = 1;
}

struct text flag_name(enum flag flag)
{
	const struct flag_def *def = &flag_table[flag];

	return def->letter ? text_format("-%c", def->letter) : text_format("--%s", def->name);
}

static int read_choice(const struct flag_def *def, const char *text, double *number,
		       struct error *err)
{
	char words[128] = "";

	*number = text_index(def->choices, text);
	for (const char *const *word = def->choices; *word; word++)
		text_list_add(words, sizeof(words), *word);
	return *number < 0 ? error_usage(err, "expected one of %s", words) : 0;
}

static int read_number(const struct flag_def *def, const char *text, double *number,
		       struct error *err)
{
	uint64_t bytes;
	char *end;

	*number = def->kind == KIND_DECIMAL ? strtod(text, &end) : (double)strtoull(text, &end, 0);
	if (*end && def->kind == KIND_SIZE && !strpbrk(text, " \t\n\v\f\r")) {
		if (parse_size(text, &bytes, err))
			return -1;
		*number = (double)bytes;
	} else if (*end || !(isdigit((unsigned char)*text) || *text == '.')) {
		return error_usage(err, "expected a %s number",
				   def->kind == KIND_DECIMAL ? "positive" : "whole");
	}
	if (*number < def->min || *number > def->max)
		return error_usage(err, "must be from %.16g to %.16g", def->min, def->max);
	return 0;
}

int flags_set(struct flags *flags, enum flag flag, const char *text, struct error *err)
{
	const struct flag_def *def = &flag_table[flag];
	struct flag_value *value = &flags->each[flag];

	*value = (struct flag_value){ text, 1 };
	switch (def->kind) {
	case KIND_SWITCH:
		return 0;
	case KIND_TEXT:
		return *text ? 0 : error_usage(err, "the value is empty");
	case KIND_CHOICE:
		return read_choice(def, text, &value->number, err);
	default:
		return read_number(def, text, &value->number, err);
	}
}

struct parser {
	struct flags *flags;
	char *const *next;
	struct error *err;
};

/* `typed` names the flag as the user did, and `value` is what shared its word, or NULL. */
static int apply(struct parser *parser, const struct flag_def *def, const char *typed,
		 const char *value)
{
	struct flags *flags = parser->flags;
	struct error *err = parser->err;

	if (value && !def->argument)
		return error_usage(err, "%s takes no value", typed);
	if (!value)
		value = !def->argument ? "" : *parser->next ? *parser->next++ : NULL;
	if (!(def->tools & flags->tool)) {
		if (value && def->in_force && !strcmp(value, def->in_force))
			return 0;
		if (def->ignored_by & flags->tool && !value)
			return error_usage(err, "%s needs a value", typed);
		if (def->ignored_by & flags->tool) {
			text_list_add(flags->ignored, sizeof(flags->ignored), typed);
			return 0;
		}
		if (def->tools)
			return error_usage(err, "%s is refused: it does not apply to %s", typed,
					   flags->name);
		return error_usage(err, "%s is refused: %s", typed, def->text);
	}
	if (!value || !strncmp(value, "--", 2))
		return error_usage(err, "%s needs a value: %s", typed, def->text);
	if (def == &flag_table[FLAG_DEVICE] && flag_given(flags, FLAG_DEVICE) &&
	    strcmp(flags->each[FLAG_DEVICE].text, value) != 0)
		complain("warning: %s is given twice, and only the last counts", typed);
	if (!flags_set(flags, (enum flag)(def - flag_table), value, err))
		return 0;
	error_prefix(err, "%s '%.80s': ", typed, value);
	return -1;
}

static const struct flag_def *find_long(const char *name, struct error *err)
{
	struct suggestion suggestion = { .typed = name };
	const struct flag_def *found[2] = { NULL }; /* among the old flags, and the later ones */
	char matches[2][256] = { "", "" };

	for (const struct flag_def *def = flag_table; def->name; def++) {
		if (!strcmp(def->name, name))
			return def;
		if (def->tools)
			suggestion_consider(&suggestion, def->name);
		if (!starts_with(def->name, name) && !starts_with(def->alias, name))
			continue;
		found[def->is_later] = def;
		text_list_add(matches[def->is_later], sizeof(*matches), def->name);
	}
	bool later = !found[0];

	if (strchr(matches[later], ','))
		error_describe(err, STATUS_USAGE, "--%s could mean %s", name, matches[later]);
	else if (found[later])
		return found[later];
	else if (suggestion.best)
		error_describe(err, STATUS_USAGE, "unknown option --%s; did you mean --%s?", name,
			       suggestion.best);
	else
		error_describe(err, STATUS_USAGE, "unknown option --%s; see --help", name);
	return NULL;
}

static int take_long(struct parser *parser, const char *word)
{
	size_t length = strcspn(word, "=");
	const struct flag_def *def =
		find_long(text_format("%.*s", (int)length, word).s, parser->err);

	if (!def)
		return -1;
	return apply(parser, def, text_format("--%s", def->name).s,
		     word[length] ? word + length + 1 : NULL);
}

static int take_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		const struct flag_def *def = flag_table;
		struct text typed = text_format("-%c", *letters);

		if (*letters == 'j') /* which only stock's parser knows */
			def += FLAG_SOURCE;
		while (*letters != 'j' && def->name && def->letter != *letters)
			def++;
		if (!def->name)
			return error_usage(parser->err, "unknown option %s; see --help", typed.s);
		if (def->argument)
			return apply(parser, def, typed.s, letters[1] ? letters + 1 : NULL);
		if (apply(parser, def, typed.s, NULL))
			return -1;
	}
	return 0;
}

static int take_host(struct flags *flags, const char *word, struct error *err)
{
	if (flags->host || !*word)
		return error_usage(err, "unexpected argument '%s'; give one host", word);
	flags->host = word;
	return 0;
}

int flags_parse(struct flags *flags, char *const *arguments, struct error *err)
{
	struct parser parser = { flags, arguments + 1, err };
	bool only_host = false;
	int rc = 0;

	flags_init(flags, basename(*arguments));
	while (!rc && *parser.next) {
		const char *word = *parser.next++;

		if (only_host || word[0] != '-' || !word[1])
			rc = take_host(flags, word, err);
		else if (!strcmp(word, "--"))
			only_host = true;
		else if (word[1] == '-')
			rc = take_long(&parser, word + 2);
		else
			rc = take_letters(&parser, word + 1);
	}
	return rc;
}

static void ignore(struct flags *flags, enum flag flag, const char *relation, enum flag other)
{
	struct flags defaults;

	flags_init(&defaults, flags->name);
	flags->each[flag] = defaults.each[flag];
	text_list_add(flags->ignored, sizeof(flags->ignored),
		      text_format("%s %s %s", flag_name(flag).s, relation, flag_name(other).s).s);
}

int flags_check_pairs(struct flags *flags, struct error *err)
{
	static const struct {
		enum flag flag;
		enum { EXCLUDES, NEEDS, IGNORED_WITH, IGNORED_WITHOUT } relation;
		enum flag other;
	} pairs[] = {
		{ FLAG_ALL, IGNORED_WITH, FLAG_INFINITELY },
		{ FLAG_ITERS, IGNORED_WITH, FLAG_INFINITELY },
		{ FLAG_MARGIN, IGNORED_WITH, FLAG_INFINITELY },
		{ FLAG_LIMIT_BW, IGNORED_WITH, FLAG_INFINITELY },
		{ FLAG_LIMIT_RATE, IGNORED_WITH, FLAG_INFINITELY },
		{ FLAG_SIZE, IGNORED_WITH, FLAG_ALL },
		{ FLAG_ITERS, IGNORED_WITH, FLAG_DURATION },
		{ FLAG_MARGIN, IGNORED_WITHOUT, FLAG_DURATION },
		{ FLAG_CQ_MOD, IGNORED_WITH, FLAG_VALIDATION },
		{ FLAG_PIN_CORES, EXCLUDES, FLAG_NUMA_NODE },
		{ FLAG_INFINITELY, EXCLUDES, FLAG_PER_PORT },
		{ FLAG_INFINITELY, EXCLUDES, FLAG_CPU_UTIL },
		{ FLAG_RATE_UNITS, IGNORED_WITHOUT, FLAG_RATE },
		{ FLAG_RATE_TYPE, NEEDS, FLAG_RATE },
		{ FLAG_BURST, NEEDS, FLAG_RATE },
		{ FLAG_BOTH, IGNORED_WITHOUT, FLAG_BIDIRECTIONAL },
		{ FLAG_PER_PORT, NEEDS, FLAG_DUAL_PORT },
		{ FLAG_OUTPUT, EXCLUDES, FLAG_BOTH },
		{ FLAG_OUTPUT, EXCLUDES, FLAG_PER_PORT },
		{ FLAG_MULTICAST, EXCLUDES, FLAG_BIDIRECTIONAL },
		{ FLAG_SOURCE, EXCLUDES, FLAG_BIND_SOURCE },
		{ FLAG_DUAL_PORT, EXCLUDES, FLAG_SOURCE },
		{ FLAG_DUAL_PORT, EXCLUDES, FLAG_BIND_SOURCE },
		{ FLAG_MMAP_OFFSET, IGNORED_WITHOUT, FLAG_MMAP },
		{ FLAG_CUDA, EXCLUDES, FLAG_CUDA_BUS_ID },
		{ FLAG_ROCM, EXCLUDES, FLAG_CUDA },
		{ FLAG_ROCM, EXCLUDES, FLAG_CUDA_BUS_ID },
		{ FLAG_ROCM_DMABUF, NEEDS, FLAG_ROCM },
		{ FLAG_CUDA_PCIE, NEEDS, FLAG_CUDA_DMABUF },
	};

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		enum flag flag = pairs[i].flag, other = pairs[i].other;
		bool needs = pairs[i].relation == NEEDS || pairs[i].relation == IGNORED_WITHOUT;

		if (!flag_given(flags, flag) || flag_given(flags, other) == needs)
			continue;
		if (pairs[i].relation < IGNORED_WITH)
			return error_usage(err, "%s %s %s", flag_name(flag).s,
					   needs ? "needs" : "cannot be combined with",
					   flag_name(other).s);
		ignore(flags, flag, needs ? "without" : "with", other);
	}
	return 0;
}

/* Scripts look for a flag here before they use it, so the refused ones must not appear. */
void flags_help(const struct flags *flags)
{
	const char *heading = NULL;

	printf("Usage:\n"
	       "  %s [options]         the server, for one client\n"
	       "  %s [options] HOST    the client\n"
	       "\n"
	       "This is fabperf, which must be at both ends. Give both the same options.\n"
	       "The manual page fabperf-perftest(1) says why any other stock flag is refused.\n",
	       flags->name, flags->name);
	for (const struct flag_def *def = flag_table; def < flag_table + FLAGS; def++) {
		heading = def->heading ? def->heading : heading;
		if (!(def->tools & flags->tool))
			continue;
		if (heading)
			printf("\n%s:\n", heading);
		heading = NULL;
		struct text form = text_format("--%s%s%s", def->name, def->argument ? "=" : "",
					       def->argument ? def->argument : "");

		text_print_option(def->letter, form.s, def->text);
	}
}
