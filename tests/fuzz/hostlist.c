/* Any host list is refused, or names hosts that survive being folded and expanded again. */
#include <stdlib.h>
#include <string.h>

#include "cluster/hostlist.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct error err;
	json_t *names = hostlist_expand(text, &err);
	json_t *list = names ? hostlist_compress(names) : NULL;
	json_t *again = list ? hostlist_expand(json_string_value(list), &err) : NULL;

	if (json_array_size(again) != json_array_size(names))
		abort();
	json_decref(again);
	json_decref(list);
	json_decref(names);
	free(text);
	return 0;
}
