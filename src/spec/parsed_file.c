#include "spec/parsed_file.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/list.h"
#include "spec/ini.h"
#include "spec/value.h"

static const char DIGITS[] = "0123456789";

struct reader {
	struct parsed_file *parsed;
	struct ini ini;
	unsigned command;
	struct layer *layer; /* the one being read */
	bool has_keys;
	struct error *err;
};

static int end_layer(struct reader *reader)
{
	if (!reader->layer || reader->has_keys)
		return 0;
	reader->ini.line = reader->layer->line;
	return error_usage(reader->err, "[%s] is empty; give it keys, or remove it",
			   reader->layer->name);
}

/* Where a section of this name has begun already, or 0. */
static unsigned line_of(const struct parsed_file *parsed, const char *name)
{
	if (!strcasecmp(name, "defaults"))
		return parsed->defaults.line;
	for (size_t i = 0; i < parsed->count; i++)
		if (!strcasecmp(parsed->sections[i].name, name))
			return parsed->sections[i].line;
	return 0;
}

static int begin_layer(struct reader *reader, const char *name)
{
	struct parsed_file *parsed = reader->parsed;
	bool is_test = strcasecmp(name, "defaults") != 0;
	unsigned earlier = line_of(parsed, name);

	if (end_layer(reader))
		return -1;
	if (strlen(name) > SECTION_NAME_MAX)
		return error_usage(reader->err, "a section's name has at most %d bytes",
				   SECTION_NAME_MAX);
	if (earlier)
		return error_usage(reader->err, "[%s] is already on line %u; rename or merge them",
				   name, earlier);
	if (is_test && parsed->count == SECTIONS_MAX)
		return error_usage(reader->err, "a file has at most %d tests", SECTIONS_MAX);
	reader->layer = is_test ? &parsed->sections[parsed->count++] : &parsed->defaults;
	*reader->layer = (struct layer){ .name = name, .line = reader->ini.line };
	reader->has_keys = false;
	return 0;
}

/* "--Max_P99_9" is "max-p99.9". */
static char *normal_key(char *key)
{
	key += strspn(key, "-");
	text_lower(key);
	for (char *c = key; *c; c++)
		if (*c == '_' || *c == ' ')
			*c = c > key && isdigit((unsigned char)c[-1]) ? '.' : '-';
	return key;
}

static int refuse_unknown(const struct reader *reader, const char *key)
{
	struct suggestion suggestion = { .typed = key };

	suggestion_consider(&suggestion, "test");
	for (const struct option_def *option = option_table; option->name; option++)
		if (option->commands & reader->command)
			suggestion_consider(&suggestion, option->name);
	if (suggestion.best)
		return error_usage(reader->err, "unknown key '%.60s'; did you mean %s?", key,
				   suggestion.best);
	return error_usage(reader->err,
			   "unknown key '%.60s'; the keys are test and the long options of lat "
			   "and bw, such as size, min-bandwidth and max-p99",
			   key);
}

static int check_place(const struct reader *reader, const struct option_def *option)
{
	/* A file may come from a vendor, so it names no command to run. */
	static const char *const for_the_caller[] = { "format", "output",      "dry-run",
						      "help",	"ssh-command", "remote-program",
						      NULL };

	if (text_index(for_the_caller, option->name) >= 0)
		return error_usage(reader->err, "%s belongs on the command line, as --%s",
				   option->name, option->name);
	if (!option_shapes_a_test(option) && reader->layer != &reader->parsed->defaults)
		return error_usage(reader->err, "%s is for the whole run; move it to [defaults]",
				   option->name);
	return 0;
}

/* Half of Europe writes twelve and a half thousand as 12.500, and as a floor 12.5 would pass. */
static int check_thousands(const char *value, struct error *err)
{
	int whole = (int)strspn(value, DIGITS);

	if (!whole || whole > 3 || *value == '0' || value[whole] != '.' ||
	    strspn(value + whole + 1, DIGITS) != 3)
		return 0;
	return error_usage(err, "is ambiguous: write %.*s%.3s, or %.*s0 for the fraction", whole,
			   value, value + whole + 1, whole + 4, value);
}

static int check_value(const struct option_def *option, char *value, struct error *err)
{
	const struct value_kind *kind = option->kind;
	struct options scratch;

	if (kind != &value_name && kind != &value_names && kind != &value_devices &&
	    kind != &value_path)
		value[strcspn(value, "#;")] = '\0';
	if (!strcmp(option->name, "provider"))
		text_lower(value);
	if (!*value)
		return error_usage(err, "%s needs a value: %s", option->name, option->help);

	bool counts = kind == &value_count || kind == &value_warmup || kind == &value_rate ||
		      kind == &limit_bandwidth || kind == &limit_message_rate ||
		      kind == &limit_count || kind == &limit_total;

	options_init(&scratch, TEST_LAT);
	if (!(counts && check_thousands(value, err)) && !option_set(&scratch, option, value, err))
		return 0;
	error_prefix(err, "%s '%.80s': ", option->name, value);
	return -1;
}

static int check_test(char *value, struct error *err)
{
	value[strcspn(value, "#;")] = '\0';
	if (text_index(test_names, value) < 0)
		return error_usage(err, "test '%.80s': expected lat or bw", value);
	return 0;
}

static int take_key(struct reader *reader, const char *key, char *value)
{
	const struct option_def *option = option_find(key);
	struct error *err = reader->err;

	if (!reader->layer)
		return error_usage(err, "%.60s stands before any section; put [defaults] above it",
				   key);
	if (option && option->commands == FOR_CLUSTER && !(reader->command & FOR_CLUSTER))
		return error_usage(err, "%s is for fabperf cluster, and not for two hosts", key);
	if (option ? !(option->commands & reader->command) : strcmp(key, "test") != 0)
		return refuse_unknown(reader, key);

	struct entry *entry =
		option ? &reader->layer->entries[option - option_table] : &reader->layer->test;

	if (entry->value)
		return error_usage(err, "%s is already set on line %u; remove one of them", key,
				   entry->line);
	if (option ? check_place(reader, option) || check_value(option, value, err)
		   : check_test(value, err))
		return -1;
	*entry = (struct entry){ value, reader->ini.line };
	reader->has_keys = true;
	return 0;
}

static int read_lines(struct reader *reader)
{
	struct ini *ini = &reader->ini;
	int rc;

	while ((rc = ini_next(ini, reader->err)) > 0)
		if (ini->section ? begin_layer(reader, ini->section)
				 : take_key(reader, normal_key(ini->key), ini->value))
			return -1;
	return rc ? rc : end_layer(reader);
}

int parsed_file_read(struct parsed_file *parsed, char *text, unsigned command, unsigned *line,
		     struct error *err)
{
	struct reader reader = { parsed, { .rest = text }, command, .err = err };

	*parsed = (struct parsed_file){ .sections = allocate(SECTIONS_MAX, sizeof(struct layer)) };
	if (!read_lines(&reader))
		return 0;
	*line = reader.ini.line;
	return -1;
}
