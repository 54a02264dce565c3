/* A line for each word of a perftest command line. What is accepted must agree with itself. */
#include <stdlib.h>
#include <string.h>

#include "compat/perftest.h"

enum { WORDS_MAX = 64 };

static void check(char *const *words)
{
	struct flags client, server;
	struct options options;
	struct error err;

	if (flags_parse(&client, words, &err) || perftest_translate(&client, &options, &err)) {
		if (err.status != STATUS_USAGE)
			abort();
		return;
	}
	json_t *peer_flags = flags_to_json(&client);

	server = client;
	if (flags_check_peer(&server, peer_flags, &err))
		abort();
	json_decref(peer_flags);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static char tools[][16] = { "ib_send_bw", "ib_write_bw", "ib_read_lat", "ib_atomic_lat" };
	char *text = strndup((const char *)data, size), *rest = text;
	char *words[WORDS_MAX + 1] = { tools[size % COUNT_OF(tools)] };

	for (size_t i = 1; rest && i < WORDS_MAX; i++)
		words[i] = strsep(&rest, "\n");
	check(words);
	free(text);
	return 0;
}
