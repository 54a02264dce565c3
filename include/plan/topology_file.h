/* Reading a topology from Slurm's formats, or from the output of ibnetdiscover. */
#pragma once

#include "plan/slurm_topology.h"

/* The first line that is no comment tells the format. Closing is safe whatever this gives. */
int topology_parse(struct topology *topology, struct text_file *file,
		   text_file_opener *open_included, struct error *err);
