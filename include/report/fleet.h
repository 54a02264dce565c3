/* A cluster run, in words and orders that every format shares. */
#pragma once

#include "model/pairs.h"
#include "model/summary.h"
#include "report/formats.h"

/* "1 suspect; covered 8 of 8 nodes, 1 rail and 28 of 28 pairs" */
struct title fleet_summary(const json_t *document);

/* New arrays of sentences: what is wrong besides the suspects, and what else a reader must know. */
json_t *fleet_faults(const json_t *document);
json_t *fleet_notes(const json_t *document);

/* Its host, or "rank 5". */
struct text fleet_node_name(const json_t *document, size_t index);

/* "verbs on mlx5_0" */
struct text fleet_rail_name(const json_t *rail);

/* "node n3 on mlx5_0", "link n1 - n5", "group n[5-8]". A repair has a title too. */
struct title fleet_suspect_title(const json_t *suspect);

/* "[bandwidth] 1 MiB sent", for a column of a node's medians. */
struct text fleet_column_title(const json_t *column);

struct placing {
	size_t node;
	double share; /* its worst median over what is usual; 0 if it has none */
	const json_t *medians;
};

/* Every node on a rail, the worst first. Free it. NULL when out of memory. */
struct placing *fleet_ranking(const json_t *document, size_t rail);

format_writer fleet_print, html_suspects, html_heat_maps, html_ranking;
extern const char html_fleet_style[];
