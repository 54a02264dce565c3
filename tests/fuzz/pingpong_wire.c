/* The fields of fi_pingpong's control protocol, in whatever order they parse. */
#include <stdlib.h>
#include <string.h>

#include "compat/pingpong.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct wire wire = { .fd = -1, .have = MIN(length, sizeof(wire.bytes)) };
	struct endpoint_name name = { 0 };
	uint64_t count;

	memcpy(wire.bytes, bytes, wire.have);
	for (size_t before = wire.have;
	     wire_take_name(&wire, &name) > 0 || wire_take_count(&wire, &count) > 0 ||
	     wire_take_word(&wire, "q") > 0 || wire_take_word(&wire, "cnt ok") > 0;
	     before = wire.have)
		if (wire.have >= before || name.length > NAME_BYTES_MAX || name.bytes[name.length])
			abort();
	return 0;
}
