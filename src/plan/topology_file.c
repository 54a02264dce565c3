#include "plan/topology_file.h"

#include <string.h>

#include "plan/ibnetdiscover.h"

static const char *skip_comments(const char *text)
{
	while (*(text += strspn(text, " \n")) == '#')
		text += strcspn(text, "\n");
	return text;
}

int topology_parse(struct topology *topology, struct text_file *file,
		   text_file_opener *open_included, struct error *err)
{
	const char *start = skip_comments(file->text);

	*topology = (struct topology){ "switch", .has_cabling = ibnetdiscover_prints(start) };
	if (*start == '-' || *start == '%') /* a list, the start of a document, or a directive */
		return error_usage(err,
				   "%s: YAML is not read; convert a topology.yaml with: scontrol "
				   "show topology > topology.txt",
				   file->path);
	if (topology->has_cabling ? ibnetdiscover_parse(topology, file, err)
				  : slurm_topology_parse(topology, file, open_included, err))
		return -1;
	if (!topology->vertices.count)
		return error_usage(err, "%s: describes no switch and no host", file->path);
	return 0;
}
