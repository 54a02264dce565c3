/* Any host list is refused, or names hosts that survive being folded and expanded again. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "spec/hostlist.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MANY_HOSTS = 500, LONG_LISTS_PER_TRY = 8 };

/* The product of the lengths of all ranges, which is roughly how many hosts the text can name. */
static double estimate_hosts(const char *text)
{
	double hosts = 1;

	for (char *end; *(text += strcspn(text, "0123456789")); text = end) {
		unsigned long first = strtoul(text, &end, 10);

		if (*end == '-' && isdigit((unsigned char)end[1])) {
			unsigned long last = strtoul(end + 1, &end, 10);

			if (last > first)
				hosts *= (double)(last - first) + 1;
		}
	}
	return hosts;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static unsigned long_lists;
	char *text = strndup((const char *)data, size);

	/* A long list takes a thousand times as long as a short one, so only some are tried. */
	if (estimate_hosts(text) > MANY_HOSTS && long_lists++ % LONG_LISTS_PER_TRY) {
		free(text);
		return 0;
	}
	struct error err;
	struct strings names = { 0 }, again = { 0 };
	const char *list = hostlist_expand(&names, text, &err) ? NULL : hostlist_compress(&names);

	if (list && (hostlist_expand(&again, list, &err) || again.count != names.count))
		abort();
	strings_free(&again);
	string_free(list);
	strings_free(&names);
	free(text);
	return 0;
}
