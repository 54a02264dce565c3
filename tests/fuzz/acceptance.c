/* Any bytes, as an acceptance file: it is refused by name, or every section can be run. */
#include "spec/acceptance.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct acceptance acceptance;
	struct options options;
	struct error err;

	options_init(&options, TEST_LAT);
	if (acceptance_parse(&acceptance, "fuzz.ini", bytes, length, &options,
			     FOR_CHECK | FOR_TESTS, &err)) {
		if (err.status != STATUS_USAGE || strncmp(err.text, "fuzz.ini:", 9) != 0)
			abort();
		return 0;
	}
	if (!acceptance.count)
		abort();
	for (size_t i = 0; i < acceptance.count; i++)
		if (!*acceptance.sections[i].name ||
		    spec_validate(&acceptance.sections[i].spec, &err))
			abort();
	acceptance_close(&acceptance);
	return 0;
}
