#include "spec/options.h"

#include <string.h>

#include "spec/value.h"

void options_init(struct options *options, enum test_kind test)
{
	memset(options, 0, sizeof(*options));
	spec_init(&options->spec, test);
	options->pattern.rails = RAILS_DEFAULT;
	options->contact.port = DEFAULT_PORT;
	options->contact.timeout_ns = DEFAULT_TIMEOUT_NS;
	options->policy.max_duration_ns = NS_PER_S * 86400 * 7;
	options->policy.max_clients = 1;
}

const struct option_def *option_find(const char *name)
{
	for (const struct option_def *option = option_table; option->name; option++)
		if (!strcmp(option->name, name))
			return option;
	return NULL;
}

static const struct option_def *find_letter(char letter)
{
	for (const struct option_def *option = option_table; option->name; option++)
		if (option->letter == letter)
			return option;
	return NULL;
}

/* What an unknown option most likely stood for, or nothing. `name` has no dashes in front. */
static struct text suggest(const char *name, unsigned commands)
{
	const char *bw = strstr(name, "-bw"); /* as the command abbreviates it */
	struct text in_full = bw ? text_format("%.*s-bandwidth", (int)(bw - name), name)
				 : text_format("%s", name);
	struct suggestion suggestion = { .typed = in_full.s };

	for (const struct option_def *option = option_table; option->name; option++) {
		if (!(option->commands & commands))
			continue;
		if (option->letter && *name && !name[1] && (*name ^ option->letter) == ('a' ^ 'A'))
			return text_format("-%c", option->letter);
		if (option->kind == &value_choice && text_index(option->choices, name) >= 0)
			return text_format("--%s %s", option->name, name);
		if (strlen(name) > 1)
			suggestion_consider(&suggestion, option->name);
	}
	return suggestion.best ? text_format("--%s", suggestion.best) : text_format("%s", "");
}

int option_set(struct options *options, const struct option_def *option, const char *value,
	       struct error *err)
{
	return option->kind->parse(option, value, (char *)options + option->offset, err);
}

struct parser {
	struct options *options;
	unsigned command;
	const char *command_name;
	char *const *next;
	struct error *err;
};

/* `typed` is the option as the user spelled it, and `attached` any value in the same word. */
static int apply(struct parser *parser, const struct option_def *option, const char *typed,
		 const char *attached)
{
	const char *value = attached, **given = &parser->options->given[option - option_table];

	if (!(option->commands & parser->command))
		return error_usage(parser->err, "%s does not apply to %s%s", typed,
				   parser->command_name,
				   parser->command == FOR_SERVE && option->commands & FOR_TESTS
					   ? ": give it to the client, which sends the test"
					   : "");
	if (!value && !option->argument)
		value = "yes";
	if (!value && (!*parser->next || !strncmp(*parser->next, "--", 2)))
		return error_usage(parser->err, "%s needs a value: %s", typed, option->help);
	if (!value)
		value = *parser->next++;
	if (*given && strcmp(*given, value) != 0 &&
	    (option->kind == &value_names || option->kind == &value_devices ||
	     option->kind == &value_address))
		complain("warning: %s is given twice, and only the last counts", typed);
	*given = value;
	if (!option_set(parser->options, option, value, parser->err))
		return 0;
	error_prefix(parser->err, "%s '%.80s': ", typed, value);
	return -1;
}

static int refuse_unknown(struct parser *parser, const char *typed, const char *name)
{
	struct text guess = suggest(name, parser->command);

	if (*guess.s)
		return error_usage(parser->err, "unknown option %s; did you mean %s?", typed,
				   guess.s);
	return error_usage(parser->err, "unknown option %s; see fabperf %s --help", typed,
			   parser->command_name);
}

static int parse_long(struct parser *parser, const char *word)
{
	const char *equals = strchr(word, '=');
	struct text typed = text_format("%.*s", (int)strcspn(word, "="), word);
	const struct option_def *option = option_find(typed.s + 2);

	if (!option || !option->commands)
		return refuse_unknown(parser, typed.s, typed.s + 2);
	return apply(parser, option, typed.s, equals ? equals + 1 : NULL);
}

static int parse_short(struct parser *parser, const char *word)
{
	if (option_find(word + 1)) /* a long option with one dash */
		return refuse_unknown(parser, word, word + 1);
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option_def *option = find_letter(*letter);
		struct text typed = text_format("-%c", *letter);

		if (!option)
			return refuse_unknown(parser, typed.s, typed.s + 1);
		if (option->argument)
			return apply(parser, option, typed.s, letter[1] ? letter + 1 : NULL);
		if (apply(parser, option, typed.s, NULL))
			return -1;
	}
	return 0;
}

int options_parse(struct options *options, unsigned command, char *const *argv,
		  struct operands *operands, struct error *err)
{
	struct parser parser = { options, command, argv[0], argv + 1, err };
	bool only_operands = false;

	operands->count = 0;
	while (*parser.next) {
		const char *word = *parser.next++;

		if (only_operands || word[0] != '-' || !word[1]) {
			if (operands->count == OPERANDS_MAX)
				return error_usage(err, "more than %d arguments", OPERANDS_MAX);
			operands->each[operands->count++] = word;
		} else if (!strcmp(word, "--")) {
			only_operands = true;
		} else if (word[1] == '-' ? parse_long(&parser, word)
					  : parse_short(&parser, word)) {
			return -1;
		}
	}
	return 0;
}

static json_t *format_field(const struct option_def *option, const struct spec *spec)
{
	size_t offset = option->offset - offsetof(struct options, spec);

	return option->kind->format(option, (const char *)spec + offset);
}

json_t *spec_to_json(const struct spec *spec)
{
	json_t *json = json_pack("{ss}", "test", test_names[spec->test]);
	struct spec defaults;

	spec_init(&defaults, spec->test);
	for (const struct option_def *option = option_table; option->name; option++) {
		if (!option->on_wire)
			continue;
		json_t *value = format_field(option, spec),
		       *usual = format_field(option, &defaults);

		if (!json_equal(value, usual))
			json_object_set(json, option->name, value);
		json_decref(value);
		json_decref(usual);
	}
	return json;
}

int spec_from_json(struct spec *spec, json_t *json, struct error *err)
{
	const char *test = json_string_value(json_object_get(json, "test")), *name;
	int index = test ? text_index(test_names, test) : -1;
	struct options options;
	json_t *value;

	if (index < 0)
		return error_unsupported(err, "this fabperf has no test '%s'", test ? test : "");
	options_init(&options, (enum test_kind)index);
	json_object_foreach(json, name, value) {
		const struct option_def *option = option_find(name);

		if (!strcmp(name, "test"))
			continue;
		if (!option || !option->on_wire || !json_is_string(value))
			return error_unsupported(err, "this fabperf has no --%s", name);
		if (option_set(&options, option, json_string_value(value), err))
			return error_unsupported(err, "this fabperf cannot do --%s %.80s: %s", name,
						 json_string_value(value), err->text);
	}
	*spec = options.spec;
	return spec_validate(spec, err);
}
