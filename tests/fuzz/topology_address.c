/* Any lines of a host, an address and a pattern, as ranks send them: each host can be placed. */
#include <stdlib.h>
#include <string.h>

#include "plan/placement.h"
#include "plan/slurm_topology.h"

enum { RANKS = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	char *text = strndup((const char *)bytes, length), *rest = text;
	struct topology topology = { 0 };
	struct placement placement;
	uint32_t cables[RANKS];
	size_t ranks = 0;

	for (char *line; ranks < RANKS && (line = strsep(&rest, "\n"));) {
		const char *host = strsep(&line, " "), *address = strsep(&line, " ");

		slurm_topology_add_address(&topology, host, address ?: "", line ?: "");
		cables[ranks++] = topology_find_host(&topology, host);
	}
	if (topology.vertices.count) {
		placement_open(&placement, &topology, cables, ranks);
		for (uint32_t rank = 0; rank < ranks; rank++)
			if (placement_distance(&placement, rank, rank) !=
			    (cables[rank] != NO_CABLE))
				abort();
		placement_close(&placement);
	}
	topology_close(&topology);
	free(text);
	return 0;
}
