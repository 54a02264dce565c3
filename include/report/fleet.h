/* A cluster run, in words and orders that every format shares. */
#pragma once

#include "report/formats.h"
#include "result/summary.h"

/* "1 suspect; covered 8 of 8 nodes, 1 rail and 28 of 28 pairs" */
struct title fleet_summary(const struct fleet *fleet);

/* Sentences to free: what is wrong besides the suspects, and what else a reader must know. */
struct strings fleet_faults(const struct document *document);
struct strings fleet_notes(const struct document *document);

/* The same for the nodes whose set-up or counters stand out. */
struct strings fleet_departures(const struct fleet *fleet);

/* Contention and intermittent nodes, but for those that are suspects. */
struct fleet_finding {
	const char *kind; /* "contention" or "intermittent" */
	struct title title;
	const char *reason;
};

/* False past the last. */
bool fleet_finding(const struct fleet *fleet, size_t index, struct fleet_finding *finding);

/* The same as sentences, to free. */
struct strings fleet_findings(const struct fleet *fleet);

/* "verbs on mlx5_0", or "efa-direct on rdmap79s0" if all its tests chose that fabric. */
struct text fleet_rail_name(const struct fleet_rail *rail);

/* "node n3 on mlx5_0", "link n1 - n5", "group n[5-8]" */
struct title culprit_title(const struct culprit *culprit);

/* "[bandwidth] 1 MiB", and for a column of a node's medians "[bandwidth] 1 MiB sent". */
struct text column_name(const struct fleet_column *column);
struct text column_title(const struct fleet_column *column);

/* A figure in the column's unit, or "-". */
struct text column_text(const struct fleet_column *column, double value);

/* The same as a share of what is usual there: under 1 is worse. */
double column_share(const struct fleet_column *column, double value);

struct placing {
	size_t node;
	double share; /* its worst median over what is usual; 0 if it has none */
};

/* Every node on a rail, the worst first. Free it. */
struct placing *fleet_ranking(const struct fleet *fleet, size_t rail);

/* A line with its source and size, or nothing if there was none. */
void fleet_print_topology(FILE *file, const struct topology_summary *topology);

format_writer fleet_print, html_suspects, html_heat_maps, html_ranking;
extern const char html_fleet_style[];
