/* Any bytes, as a file of pairs: it is refused with its place, or no round has a host twice. */
#include "plan/pairs_file.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void schedule_all(const struct pairs_file *pairs)
{
	uint32_t *free_from = allocate(pairs->hosts.count, sizeof(*free_from));
	struct schedule schedule;

	schedule_make(&schedule, &(struct pairing){ PAIRING_GIVEN, pairs->hosts.count,
						    .given = &pairs->pairs });
	for (size_t i = 0; i < pairs->pairs.count; i++) {
		struct match match = schedule.matches[i];

		if (match.a == match.b || MAX(free_from[match.a], free_from[match.b]) > match.round)
			abort();
		free_from[match.a] = free_from[match.b] = match.round + 1;
	}
	schedule_close(&schedule);
	free(free_from);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct pairs_file pairs = { 0 };
	struct text_file file;
	struct error err;

	if (!text_file_decode(&file, "fuzz", bytes, length, &err) &&
	    !pairs_file_parse(&pairs, &file, &err))
		schedule_all(&pairs);
	else if (err.status != STATUS_USAGE || strncmp(err.text, "fuzz:", 5) != 0)
		abort();
	pairs_file_close(&pairs);
	text_file_close(&file);
	return 0;
}
