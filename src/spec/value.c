#include "spec/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"

static int parse_flag(const struct option_def *option, const char *text, void *field,
		      struct error *err)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off",
					     "on", "0",	  "1",	   NULL };
	int index = text_index(words, text);

	(void)option;
	if (index < 0)
		return error_usage(err, "expected yes or no");
	*(bool *)field = index % 2;
	return 0;
}

static json_t *format_flag(const struct option_def *option, const void *field)
{
	(void)option;
	return json_string(*(const bool *)field ? "yes" : "no");
}

static int refuse_choice(const char *const *choices, const char *lead, struct error *err)
{
	char list[256] = "";

	for (size_t i = 0; choices[i]; i++)
		TEXT_APPEND(list, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
	return error_usage(err, "%s %s", lead, list);
}

static int parse_choice(const struct option_def *option, const char *text, void *field,
			struct error *err)
{
	int index = text_index(option->choices, text);

	if (index < 0)
		return refuse_choice(option->choices, "expected", err);
	*(int *)field = index;
	return 0;
}

static json_t *format_choice(const struct option_def *option, const void *field)
{
	int index = *(const int *)field;

	return json_string(index < 0 ? "" : option->choices[index]);
}

static int store_within(const struct option_def *option, uint64_t value,
			struct text (*show)(uint64_t), void *field, struct error *err)
{
	if (value < option->min)
		return error_usage(err, "must be at least %s", show(option->min).s);
	if (option->max && value > option->max)
		return error_usage(err, "must be at most %s", show(option->max).s);
	*(uint64_t *)field = value;
	return 0;
}

static struct text plain_text(uint64_t value)
{
	return text_format("%" PRIu64, value);
}

static int parse_count_value(const struct option_def *option, const char *text, void *field,
			     struct error *err)
{
	uint64_t value;

	return parse_count(text, &value, err) ? -1
					      : store_within(option, value, plain_text, field, err);
}

static int parse_size_value(const struct option_def *option, const char *text, void *field,
			    struct error *err)
{
	uint64_t value;

	return parse_size(text, &value, err) ? -1
					     : store_within(option, value, size_text, field, err);
}

static json_t *format_number(const struct option_def *option, const void *field)
{
	(void)option;
	return json_string(plain_text(*(const uint64_t *)field).s);
}

static int parse_time_value(const struct option_def *option, const char *text, void *field,
			    struct error *err)
{
	uint64_t ns;

	return parse_time(text, false, &ns, err) ? -1
						 : store_within(option, ns, time_text, field, err);
}

static json_t *format_time(const struct option_def *option, const void *field)
{
	(void)option;
	return json_sprintf("%" PRIu64 "ns", *(const uint64_t *)field);
}

static int parse_name(const struct option_def *option, const char *text, void *field,
		      struct error *err)
{
	if (!*text)
		return error_usage(err, "must not be empty");
	if (strlen(text) >= option->max)
		return error_usage(err, "is longer than %" PRIu64 " characters", option->max - 1);
	for (const char *c = text; *c; c++)
		if (*c < ' ' || *c > '~')
			return error_usage(err, "must be printable ASCII");
	text_copy(field, option->max, text);
	return 0;
}

static json_t *format_name(const struct option_def *option, const void *field)
{
	(void)option;
	return json_string(field);
}

static int parse_names(const struct option_def *option, const char *text, void *field,
		       struct error *err)
{
	struct text item, later;

	for (const char *cursor = text; *text && text_list_next(&cursor, &item);) {
		if (!*item.s)
			return error_usage(err, "has an empty name in its list");
		for (const char *rest = cursor; text_list_next(&rest, &later);)
			if (!strcmp(item.s, later.s))
				return error_usage(err, "names %s twice", item.s);
	}
	return parse_name(option, text, field, err);
}

/* "all,^a,^b" becomes "all", and the excluded "a, b". */
static int parse_devices(const struct option_def *option, const char *text, void *field,
			 struct error *err)
{
	struct spec *spec = (struct spec *)((char *)field - offsetof(struct spec, domain));
	size_t names = 0, exclusions = 0;
	bool has_all = false;
	struct text item;

	if (parse_names(option, text, field, err))
		return -1;
	*spec->excluded = '\0';
	for (const char *cursor = text; text_list_next(&cursor, &item); names++) {
		has_all |= !strcmp(item.s, "all");
		exclusions += *item.s == '^' && item.s[1];
		if (*item.s == '^')
			text_list_add(spec->excluded, sizeof(spec->excluded), item.s + 1);
	}
	if (!strchr(text, '^'))
		return 0;
	if (!has_all || exclusions != names - 1 || exclusions > RAILS_MAX)
		return error_usage(err,
				   "^ leaves up to %d ports out of all, as in all,^mlx5_1,^mlx5_2",
				   RAILS_MAX);
	TEXT_COPY(spec->domain, "all");
	return 0;
}

static int parse_address(const struct option_def *option, const char *text, void *field,
			 struct error *err)
{
	if (!address_parse(text).family || strchr(text, '/'))
		return error_usage(err, "expected an IP address, such as 10.0.0.1 or fd00::1");
	return parse_name(option, text, field, err);
}

static int parse_path(const struct option_def *option, const char *text, void *field,
		      struct error *err)
{
	(void)option;
	if (!*text)
		return error_usage(err, "must not be empty");
	*(const char **)field = text;
	return 0;
}

/* "8,256" is a list, but whoever writes "65,536" means the power of two. */
static uint64_t grouped_power_of_two(const char *text)
{
	char *comma, *end;
	uint64_t thousands = strtoull(text, &comma, 10);

	if (*comma != ',' || comma[1] == ' ')
		return 0;
	uint64_t joined = 1000 * thousands + strtoull(comma + 1, &end, 10);

	return thousands && end - comma == 4 && !*end && !(joined & (joined - 1)) ? joined : 0;
}

static int parse_sizes(const struct option_def *option, const char *text, void *field,
		       struct error *err)
{
	(void)option;
	if (grouped_power_of_two(text))
		return error_usage(err, "commas separate sizes: write %" PRIu64 ", or add a space",
				   grouped_power_of_two(text));
	return size_list_parse(text, field, err);
}

static int parse_cpus(const struct option_def *option, const char *text, void *field,
		      struct error *err)
{
	(void)option;
	return cpu_list_parse(text, field, err);
}

static json_t *format_cpus(const struct option_def *option, const void *field)
{
	const struct cpu_list *list = field;
	char text[CPU_LIST_MAX * 6] = "";

	(void)option;
	for (size_t i = 0; i < list->count; i++)
		TEXT_APPEND(text, "%s%u", i ? "," : "", list->each[i]);
	return json_string(text);
}

static int parse_rate_value(const struct option_def *option, const char *text, void *field,
			    struct error *err)
{
	(void)option;
	return parse_rate(text, field, err);
}

static json_t *format_rate(const struct option_def *option, const void *field)
{
	const struct rate *rate = field;

	(void)option;
	if (rate->bytes_per_s > 0)
		return json_sprintf("%.17gB/s", rate->bytes_per_s);
	return json_sprintf("%.17gmsg/s", rate->messages_per_s);
}

static int parse_warmup(const struct option_def *option, const char *text, void *field,
			struct error *err)
{
	struct warmup warmup = { .given = true };
	const char *last = text + MAX(strlen(text), 1) - 1;

	(void)option;
	/* "1m" is a minute, as in --duration, and "1M" is a million. */
	if ((*last == 'm' || parse_count(text, &warmup.count, err)) &&
	    parse_time(text, true, &warmup.ns, err))
		return error_usage(err, "expected a count or a time, such as 1000 or 200ms");
	*(struct warmup *)field = warmup;
	return 0;
}

static int parse_output(const struct option_def *option, const char *text, void *field,
			struct error *err)
{
	struct output_list *list = field;
	const char *dot = strrchr(text, '.');
	int format = dot ? text_index(option->choices, dot + 1) : -1;

	if (format < 0)
		return refuse_choice(option->choices, "the name's extension must be", err);
	if (list->count == OUTPUTS_MAX)
		return error_usage(err, "at most %d files can be written", OUTPUTS_MAX);
	list->each[list->count++] = (struct output_file){ text, (enum format)format };
	return 0;
}

const struct value_kind value_flag = { parse_flag, format_flag };
const struct value_kind value_choice = { parse_choice, format_choice };
const struct value_kind value_count = { parse_count_value, format_number };
const struct value_kind value_size = { parse_size_value, format_number };
const struct value_kind value_time = { parse_time_value, format_time };
const struct value_kind value_name = { parse_name, format_name };
const struct value_kind value_names = { parse_names, format_name };
const struct value_kind value_devices = { parse_devices, format_name };
const struct value_kind value_address = { parse_address, format_name };
const struct value_kind value_path = { parse_path, NULL };
const struct value_kind value_sizes = { parse_sizes, NULL };
const struct value_kind value_cpus = { parse_cpus, format_cpus };
const struct value_kind value_rate = { parse_rate_value, format_rate };
const struct value_kind value_warmup = { parse_warmup, NULL };
const struct value_kind value_output = { parse_output, NULL };
