/* Any host list is refused, or names hosts that survive being folded and expanded again. */
#include <stdlib.h>
#include <string.h>

#include "spec/hostlist.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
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
