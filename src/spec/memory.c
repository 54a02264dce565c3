#include "spec/memory.h"

#include <string.h>

#include "spec/value.h"

enum { GPU_NUMBER_MAX = 1023 };

const char *const memory_names[] = { "host", "cuda", "rocm", "ze", NULL };

static int parse_number(const char *text, struct memory_choice *choice, struct error *err)
{
	uint64_t number;

	if (parse_count(text, &number, err))
		return -1;
	if (number > GPU_NUMBER_MAX)
		return error_usage(err, "must be at most %d", GPU_NUMBER_MAX);
	choice->has_number = true;
	choice->number = (unsigned)number;
	return 0;
}

static int parse_memory(const struct option_def *option, const char *text, void *field,
			struct error *err)
{
	size_t length = strcspn(text, ":");
	int kind = text_index(option->choices, text_format("%.*s", (int)length, text).s);
	struct memory_choice *choice = field;

	if (kind < 0)
		return error_usage(err, "expected host, cuda, rocm or ze");
	*choice = (struct memory_choice){ (enum memory_kind)kind, .is_given = true };
	if (!text[length])
		return 0;
	if (kind == MEMORY_HOST)
		return error_usage(err, "host memory has no number");
	choice->bus_id = bus_id_parse(text + length + 1);
	if (!*choice->bus_id.s && parse_number(text + length + 1, choice, err))
		return error_usage(err,
				   "expected a GPU's number or PCI address, as in %s:3 or "
				   "%s:0000:3b:00.0",
				   memory_names[kind], memory_names[kind]);
	return 0;
}

static int parse_cuda(const struct option_def *option, const char *text, void *field,
		      struct error *err)
{
	struct memory_choice *choice = field;

	(void)option;
	*choice = (struct memory_choice){ MEMORY_CUDA, .is_given = true, .is_for_one_end = true };
	return parse_number(text, choice, err);
}

static json_t *format_memory(const struct option_def *option, const void *field)
{
	const struct memory_choice *choice = field;
	const char *name = option->choices[choice->kind];

	if (choice->has_number)
		return json_sprintf("%s:%u", name, choice->number);
	return json_sprintf("%s%s%s", name, *choice->bus_id.s ? ":" : "", choice->bus_id.s);
}

/* The first choice, in the host's place, is "none". */
static int parse_gpu_kinds(const struct option_def *option, const char *text, void *field,
			   struct error *err)
{
	unsigned *kinds = field;
	struct text item;

	while (text_list_next(&text, &item)) {
		int kind = text_index(option->choices, item.s);

		if (kind < 0)
			return error_usage(err, "expected none, or a list of cuda, rocm and ze");
		*kinds = kind ? *kinds | 1U << kind : 0;
	}
	return 0;
}

const struct value_kind value_memory = { parse_memory, format_memory };
const struct value_kind value_cuda = { parse_cuda, NULL };
const struct value_kind value_gpu_kinds = { parse_gpu_kinds, NULL };
