/* Any host file is refused, or names hosts that a host list could name, each of them once. */
#include <stdlib.h>

#include "spec/hostfile.h"
#include "spec/hostlist.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct strings names = { 0 }, again = { 0 };
	struct text_file file;
	struct error err;

	if (!text_file_decode(&file, "hosts", data, size, &err) &&
	    !hostfile_read(&names, &file, &err)) {
		const char *list = hostlist_compress(&names);

		if (hostlist_expand(&again, list, &err) || again.count != names.count)
			abort();
		string_free(list);
	}
	strings_free(&again);
	strings_free(&names);
	text_file_close(&file);
	return 0;
}
