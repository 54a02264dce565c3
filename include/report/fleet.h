/* A cluster run, in words and orders that every format shares. */
#pragma once

#include "report/formats.h"
#include "result/summary.h"

/* "1 suspect; covered 8 of 8 nodes, 1 rail and 28 of 28 pairs" */
struct title fleet_summary(const struct fleet *fleet);

/* Sentences to free: what is wrong besides the findings, and what else a reader must know. */
struct strings fleet_faults(const struct document *document);
struct strings fleet_notes(const struct document *document);

/* The same for the nodes whose set-up or counters stand out. */
struct strings fleet_departures(const struct fleet *fleet);

#define FAULT_FINDING "fault" /* of a rail, and laid to no component */

/* One thing that a cluster run found. As a sentence it is "KIND TITLE: REASON". */
struct told_finding {
	const char *kind; /* "suspect", "contention", "intermittent" or FAULT_FINDING */
	const char *reason, *hostlist;
	uint64_t rail;			     /* may be NOT_SET */
	const char *title;		     /* which the finding owns */
	const struct fleet_suspect *suspect; /* NULL for the other kinds */
};

struct told_findings {
	struct told_finding *each;
	size_t count;
};

/*
 * Every format shows this list. It is grouped by kind, the suspects first, and points into `fleet`.
 */
struct told_findings fleet_findings(const struct fleet *fleet);
void findings_free(struct told_findings *findings);

/* The same as sentences, to free. */
struct strings fleet_finding_sentences(const struct fleet *fleet);

/* "verbs on mlx5_0", or "efa-direct on rdmap79s0" if all its tests chose that fabric. */
struct text fleet_rail_name(const struct fleet_rail *rail);

/* "node n3 on mlx5_0", "link n1 - n5", "group n[5-8]". For string_free. */
const char *culprit_title(const struct culprit *culprit);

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

format_writer fleet_print, html_findings, html_heat_maps, html_ranking;
extern const char html_fleet_style[];
