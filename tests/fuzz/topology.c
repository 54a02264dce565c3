/* Any bytes, as a topology: it is refused with its place, or any of its nodes can be placed. */
#include <stdlib.h>
#include <string.h>

#include "judge/locate.h"
#include "plan/cabling.h"
#include "plan/topology_file.h"

enum { NODES = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* No input reaches the file system: an included file holds its own name. */
static int open_name(struct text_file *file, const char *path, struct error *err)
{
	return text_file_decode(file, "fuzz", path, strlen(path), err);
}

static void use(const struct topology *topology)
{
	enum membership memberships[NODES];
	struct strings faults = { 0 };
	struct placement placement;
	struct branch branch;
	uint32_t cables[NODES];

	for (uint32_t node = 0; node < NODES; node++) {
		cables[node] = node < topology->cables.count ? node : NO_CABLE;
		memberships[node] = node < NODES / 4 ? IN_GROUP : OUTSIDE_GROUP;
	}
	placement_open(&placement, topology, cables, NODES);
	for (uint32_t node = 0; node < NODES; node++)
		if (placement_distance(&placement, 0, node) !=
		    placement_distance(&placement, node, 0))
			abort();
	locate_group(&placement, memberships, &branch);
	cabling_find_faults(topology, &faults);
	strings_free(&faults);
	branch_close(&branch);
	placement_close(&placement);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct topology topology = { 0 };
	struct text_file file;
	struct error err;

	if (!text_file_decode(&file, "fuzz", bytes, length, &err) &&
	    !topology_parse(&topology, &file, open_name, &err))
		use(&topology);
	else if (err.status != STATUS_USAGE || strncmp(err.text, "fuzz:", 5) != 0)
		abort();
	topology_close(&topology);
	text_file_close(&file);
	return 0;
}
