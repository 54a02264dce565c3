#include "spec/acceptance.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spec/parsed_file.h"
#include "spec/unicode.h"
#include "spec/value.h"

enum { SHOWN_LINE_MAX = 1000 };

struct builder {
	struct parsed_file parsed;
	struct layer command_line;
	unsigned tests; /* the FOR_ bits of those that the file has */
	unsigned line;	/* of the fault, or 0 if it is the whole file's */
	struct error *err;
};

int section_from_options(struct section *section, const struct options *options, struct error *err)
{
	*section =
		(struct section){ NULL, options->spec, options->limits,
				  .repeat = MAX(options->repeat, 1), .pattern = options->pattern };
	memcpy(section->given, options->given, sizeof(section->given));
	if (section->spec.forever && options->repeat)
		return error_usage(err, "give only one of --repeat and --forever");
	if (option_was_given(options, "memory") && option_was_given(options, "cuda"))
		return error_usage(err, "give only one of --memory and --cuda");
	if (option_was_given(options, "peer-memory") && option_was_given(options, "peer-cuda"))
		return error_usage(err, "give only one of --peer-memory and --peer-cuda");
	if (spec_validate(&section->spec, err))
		return -1;
	return limits_bind(&section->limits, &section->spec, err);
}

static unsigned test_bit(enum test_kind test)
{
	return test == TEST_LAT ? FOR_LAT : FOR_BW;
}

/* As `reverse = no` and `gap = 0` are. */
static bool is_switched_off(const struct option_def *option, const char *value)
{
	struct error ignored; /* it is reported when the value is applied */
	uint64_t time_ns;
	bool flag;

	if (option->kind == &value_flag)
		return !value_flag.parse(option, value, &flag, &ignored) && !flag;
	return option->kind == &value_time &&
	       !value_time.parse(option, value, &time_ns, &ignored) && !time_ns;
}

/* Each pair says one thing in two ways. A layer that chooses either overrules both beneath it. */
static void clear_rival(struct entry *entries, const struct option_def *option, const char *value)
{
	static const char *const rivals[] = { "iterations", "duration", "bidirectional",
					      "reverse",    "gap",	"rate",
					      "memory",	    "cuda",	"peer-memory",
					      "peer-cuda",  NULL };
	int index = text_index(rivals, option->name);

	if (index >= 0 && !is_switched_off(option, value))
		entries[option_find(rivals[index ^ 1]) - option_table].value = NULL;
}

static bool applies(const struct option_def *option, const char *value, unsigned tests)
{
	return value && ((option->commands | option->sections) & tests ||
			 (option->value_for_any && !strcasecmp(value, option->value_for_any)));
}

static void lay_over(struct entry *entries, const struct layer *layer, enum test_kind test)
{
	for (size_t i = 0; option_table[i].name; i++)
		if (applies(&option_table[i], layer->entries[i].value, test_bit(test)))
			clear_rival(entries, &option_table[i], layer->entries[i].value);
	for (size_t i = 0; option_table[i].name; i++)
		if (applies(&option_table[i], layer->entries[i].value, test_bit(test)))
			entries[i] = layer->entries[i];
}

/* Nothing is skipped in silence: each key must mean something to one of `tests`. */
static int check_use(struct builder *builder, const struct layer *layer, unsigned tests)
{
	for (size_t i = 0; option_table[i].name; i++) {
		const struct option_def *option = &option_table[i];

		if (!layer->entries[i].value || !option_shapes_a_test(option) ||
		    applies(option, layer->entries[i].value, tests))
			continue;
		builder->line = layer->entries[i].line;
		return error_usage(
			builder->err, "%s%s is for test = %s, so it applies to nothing here",
			builder->line ? "" : "--", option->name, tests & FOR_LAT ? "bw" : "lat");
	}
	return 0;
}

static int apply_layers(struct builder *builder, const struct layer *layer, struct options *options)
{
	struct entry entries[OPTIONS_MAX] = { 0 };

	lay_over(entries, &builder->parsed.defaults, options->spec.test);
	lay_over(entries, layer, options->spec.test);
	lay_over(entries, &builder->command_line, options->spec.test);
	for (size_t i = 0; option_table[i].name; i++) {
		options->given[i] = entries[i].value;
		if (entries[i].value && option_shapes_a_test(&option_table[i]) &&
		    option_set(options, &option_table[i], entries[i].value, builder->err))
			return -1;
	}
	return 0;
}

static int refuse_testless(const struct layer *layer, struct error *err)
{
	struct suggestion suggestion = { .typed = layer->name };

	suggestion_consider(&suggestion, "defaults");
	return error_usage(err, "add test = lat or test = bw%s",
			   suggestion.best ? ", or did you mean [defaults]?" : "");
}

static int build_section(struct builder *builder, const struct layer *layer,
			 struct section *section)
{
	const char *test =
		layer->test.value ? layer->test.value : builder->parsed.defaults.test.value;
	struct options options;

	builder->line = layer->line;
	if (!test)
		return refuse_testless(layer, builder->err);
	options_init(&options, (enum test_kind)text_index(test_names, test));
	builder->tests |= test_bit(options.spec.test);
	if (check_use(builder, layer, test_bit(options.spec.test)) ||
	    apply_layers(builder, layer, &options))
		return -1;
	if (options.spec.forever)
		return error_usage(builder->err, "forever reaches no verdict; give a duration");
	if (limits_any(&options.limits) && !options.spec.sizes.count &&
	    !op_is_atomic(options.spec.op))
		return error_usage(builder->err, "a limit needs its sizes; add size = %s",
				   options.spec.test == TEST_LAT ? "8" : "1MiB");
	if (section_from_options(section, &options, builder->err))
		return -1;
	section->name = section->spec.section = layer->name;
	return 0;
}

static int take_run_settings(struct builder *builder, struct options *options)
{
	for (size_t i = 0; option_table[i].name; i++) {
		const char *value = builder->parsed.defaults.entries[i].value;

		if (!value || option_shapes_a_test(&option_table[i]) || options->given[i])
			continue;
		if (option_set(options, &option_table[i], value, builder->err))
			return -1;
		options->given[i] = value;
	}
	return 0;
}

static int build(struct builder *builder, struct acceptance *acceptance, struct options *options)
{
	const struct parsed_file *parsed = &builder->parsed;

	if (!parsed->count)
		return error_usage(builder->err, "has no test; add a section such as [latency], "
						 "with test = lat");
	acceptance->sections = allocate(parsed->count, sizeof(struct section));
	acceptance->count = parsed->count;
	for (size_t i = 0; option_table[i].name; i++)
		builder->command_line.entries[i].value = options->given[i];
	for (size_t i = 0; i < parsed->count; i++) {
		if (build_section(builder, &parsed->sections[i], &acceptance->sections[i])) {
			error_prefix(builder->err, "[%s]: ", parsed->sections[i].name);
			return -1;
		}
	}
	if (check_use(builder, &parsed->defaults, builder->tests) ||
	    check_use(builder, &builder->command_line, builder->tests))
		return -1;
	return take_run_settings(builder, options);
}

static void keep_lines(struct strings *lines, const char *text)
{
	for (size_t length; *text; text += length + (text[length] == '\n')) {
		length = strcspn(text, "\n");
		strings_add(lines, "%.*s%s", (int)MIN(length, SHOWN_LINE_MAX), text,
			    length > SHOWN_LINE_MAX ? "..." : "");
	}
}

int acceptance_parse(struct acceptance *acceptance, const char *path, const void *bytes,
		     size_t length, struct options *options, unsigned command, struct error *err)
{
	struct builder builder = { .err = err };

	*acceptance = (struct acceptance){ .path = path };
	if (length > ACCEPTANCE_BYTES_MAX)
		return error_usage(err, "%s: an acceptance file has at most %s", path,
				   size_text(ACCEPTANCE_BYTES_MAX).s);
	acceptance->text = unicode_decode_plain(bytes, length, err);
	if (acceptance->text)
		keep_lines(&acceptance->lines, acceptance->text);

	bool failed =
		!acceptance->text ||
		parsed_file_read(&builder.parsed, acceptance->text, command, &builder.line, err) ||
		build(&builder, acceptance, options);

	free(builder.parsed.sections);
	if (!failed)
		return 0;
	error_prefix(err, "%s%s: ", path, builder.line ? text_format(":%u", builder.line).s : "");
	acceptance_close(acceptance);
	return -1;
}

int acceptance_read(struct acceptance *acceptance, const char *path, struct options *options,
		    unsigned command, struct error *err)
{
	char *bytes = allocate(ACCEPTANCE_BYTES_MAX + 1, 1);
	FILE *file = fopen(path, "re");
	size_t length = file ? fread(bytes, 1, ACCEPTANCE_BYTES_MAX + 1, file) : 0;

	*acceptance = (struct acceptance){ 0 };

	int rc = !file || ferror(file)
			 ? error_usage(err, "cannot read %s: %s", path, strerror(errno))
			 : acceptance_parse(acceptance, path, bytes, length, options, command, err);

	if (file)
		fclose(file);
	free(bytes);
	return rc;
}

void acceptance_close(struct acceptance *acceptance)
{
	free(acceptance->sections);
	free(acceptance->text);
	strings_free(&acceptance->lines);
	*acceptance = (struct acceptance){ 0 };
}
