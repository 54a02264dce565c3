/* Slurm's topologies: topology.conf, `scontrol show topology` and SLURM_TOPOLOGY_ADDR. */
#pragma once

#include "plan/topology.h"
#include "spec/text_file.h"

/* Such as text_file_open. */
typedef int text_file_opener(struct text_file *file, const char *path, struct error *err);

int slurm_topology_parse(struct topology *topology, struct text_file *file,
			 text_file_opener *open_included, struct error *err);

/* Add a host from the values of the two variables, unless they name no switch or another host. */
void slurm_topology_add_address(struct topology *topology, const char *host, const char *address,
				const char *pattern);
