/* A command line, one argument on each line of the input. This covers the unit parsers too. */
#include <stdlib.h>
#include <string.h>

#include "compat/pingpong.h"

enum { ARGUMENTS_MAX = 32 };

static void parse_native(char *const *arguments, enum test_kind test)
{
	static struct operands operands;
	static struct options options;
	struct error err;
	struct spec again;

	options_init(&options, test);
	if (options_parse(&options, test == TEST_LAT ? FOR_LAT : FOR_BW, arguments, &operands,
			  &err) ||
	    spec_validate(&options.spec, &err))
		return;
	json_t *json = spec_to_json(&options.spec);

	if (spec_from_json(&again, json, &err)) /* what a client accepts, a server must */
		abort();
	json_decref(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	static struct pingpong_flags flags;
	static char name[] = "fuzz";
	char *text = strndup((const char *)bytes, length), *rest = text;
	char *arguments[ARGUMENTS_MAX + 1] = { name };
	struct error err;

	for (size_t i = 1; i < ARGUMENTS_MAX && rest; i++)
		arguments[i] = strsep(&rest, "\n");
	parse_native(arguments, TEST_LAT);
	parse_native(arguments, TEST_BW);
	pingpong_parse(&flags, arguments, &err);
	free(text);
	return 0;
}
