/* A cluster run as text. It ends with what a script wants: the suspects as a host list. */
#include "report/fleet.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/set.h"
#include "report/patterns.h"
#include "report/verdict.h"

enum { WIDTH = 96, FINDINGS_SHOWN = 50 };

struct extremes {
	double worst, best; /* figures */
	size_t from, to;
	LIST(double) values;
};

static void print_wrapped(FILE *file, const char *lead, const char *text)
{
	text_print_wrapped(file, WIDTH, lead, text);
}

static void print_each(FILE *file, const char *lead, const struct strings *lines)
{
	list_for_each(line, *lines)
		print_wrapped(file, lead, *line);
}

static void widen(struct extremes *extremes, bool is_latency, double value, size_t from, size_t to)
{
	if (!is_known(value))
		return;
	if (!extremes->values.count || (value < extremes->best) == is_latency)
		extremes->best = value;
	if (!extremes->values.count || (value > extremes->worst) == is_latency) {
		extremes->worst = value;
		extremes->from = from;
		extremes->to = to;
	}
	*LIST_ADD(extremes->values) = value;
}

/*
 * The sweep's, or an earlier run's, unless retests have since put every figure on one side of it.
 */
static double median_shown(const struct fleet_column *column, const struct extremes *extremes)
{
	return (column->usual - extremes->best) * (column->usual - extremes->worst) > 0
		       ? median_of(extremes->values.each, extremes->values.count)
		       : column->usual;
}

/* A directed test has two columns, and one row here. */
static void print_test(FILE *file, const struct fleet *fleet, size_t rail, size_t index)
{
	const struct fleet_column *column = &fleet->rails.each[rail].columns.each[index];
	bool is_directed = column->direction == DIRECTION_FORWARD;
	struct extremes extremes = { 0 };

	list_for_each(pair, fleet->pairs) {
		if (pair->rail != rail)
			continue;
		widen(&extremes, column->test == TEST_LAT, column_value(&pair->values, index),
		      pair->a, pair->b);
		if (is_directed)
			widen(&extremes, false, column_value(&pair->values, index + 1), pair->b,
			      pair->a);
	}
	fprintf(file, "  %-28s %14s %14s %14s", column_name(column).s,
		column_text(column, extremes.best).s,
		column_text(column, median_shown(column, &extremes)).s,
		column_text(column, extremes.worst).s);
	if (extremes.values.count)
		fprintf(file, "  %s %s %s", fleet_node_name(fleet, extremes.from).s,
			is_directed ? "to" : "with", fleet_node_name(fleet, extremes.to).s);
	fputc('\n', file);
	free(extremes.values.each);
}

static void print_rail(FILE *file, const struct fleet *fleet, size_t number)
{
	const struct fleet_rail *rail = &fleet->rails.each[number];

	fprintf(file, "\n%-30s %14s %14s %14s\n", fleet_rail_name(rail).s, "best", "median",
		"worst");
	for (size_t i = 0; i < rail->columns.count; i++)
		if (rail->columns.each[i].direction != DIRECTION_REVERSE)
			print_test(file, fleet, number, i);
	list_for_each(column, rail->columns)
		if (is_known(column->total))
			fprintf(file, "  bisection, %s %s: %s in all, over %.0f pairs at once\n",
				column_name(column).s, direction_names[column->direction],
				column_text(column, column->total).s, column->total_of);
}

static void print_suspect_details(FILE *file, const struct fleet_suspect *suspect)
{
	print_each(file, "  set-up of ", &suspect->departures);
	if (suspect->departures.each && !suspect->departures.count)
		fputs("  set-up: like the majority's, as far as the system tells\n", file);
	list_for_each(step, suspect->reproduce)
		fprintf(file, "  %13s on %s: %s\n",
			step == suspect->reproduce.each ? "to reproduce," : "", step->host,
			step->command);
}

static void print_finding(FILE *file, const struct told_finding *finding)
{
	fputc('\n', file);
	for (const char *letter = finding->kind; *letter; letter++)
		fputc(toupper(*letter), file);
	fprintf(file, " %s\n", finding->title);
	print_wrapped(file, "  ", finding->reason);
	if (finding->suspect)
		print_suspect_details(file, finding->suspect);
}

/* A rail's fault is added to `faults`, which are printed just before the verdict. */
static void print_findings(FILE *file, const struct fleet *fleet, struct strings *faults)
{
	struct told_findings findings = fleet_findings(fleet);
	size_t of_kind = 0;

	list_for_each(each, findings) {
		if (!strcmp(each->kind, FAULT_FINDING))
			strings_add(faults, "%s", each->reason);
		else if (++of_kind <= FINDINGS_SHOWN)
			print_finding(file, each);
		if (each + 1 < findings.each + findings.count && !strcmp(each->kind, each[1].kind))
			continue;
		if (of_kind > FINDINGS_SHOWN)
			fprintf(file, "\n%zu more %s are in the JSON and the HTML page\n",
				of_kind - FINDINGS_SHOWN,
				each->suspect ? "suspects" : "such findings");
		of_kind = 0;
	}
	findings_free(&findings);
}

static void print_repairs(FILE *file, const struct fleet *fleet)
{
	if (fleet->repairs.count)
		fputc('\n', file);
	list_for_each(repair, fleet->repairs) {
		const char *title = culprit_title(&repair->culprit);

		fprintf(file, "%s: %s\n", repair_state_names[repair->state], title);
		string_free(title);
	}
}

void fleet_print_topology(FILE *file, const struct topology_summary *topology)
{
	if (!*topology->source)
		return;
	fprintf(file, "topology of %s: switches %.0f, leaves %.0f, ", topology->source,
		topology->switches, topology->leaves);
	if (is_known(topology->cables))
		fprintf(file, "adapters %.0f, cables %.0f\n", topology->adapters, topology->cables);
	else if (is_known(topology->hosts))
		fprintf(file, "hosts %.0f\n", topology->hosts);
	else
		fputs("hosts all\n", file);
}

static void print_heading(FILE *file, const struct document *document)
{
	const struct fleet *fleet = &document->fleet;
	bool is_burn_in = document_is_burn_in(document);
	const struct fleet_run *run = &fleet->cluster;
	size_t rounds = is_burn_in ? nearest_count(document->burn_in.cycles) : run->rounds.count;
	size_t retests = nearest_count(run->retests);

	fprintf(file, "cluster of %zu nodes, ", fleet->nodes.count);
	if (fleet_has_only_patterns(fleet)) {
		fprintf(file, "patterns only, in %s\n",
			rough_time_text(nearest_count(run->seconds * 1e9)).s);
		return;
	}
	if (run->partners != NOT_SET)
		fprintf(file, "%zu random partner%s each (seed %zu)", (size_t)run->partners,
			plural(run->partners), (size_t)run->seed);
	else
		fprintf(file, "%s%s", run->pairing,
			!strcmp(run->pairing, "all") || !strcmp(run->pairing, "given") ? " pairs"
										       : "");
	fprintf(file, ": %zu %s%s and %zu retest%s in %s\n", rounds, is_burn_in ? "cycle" : "round",
		plural(rounds), retests, plural(retests),
		rough_time_text(nearest_count(run->seconds * 1e9)).s);
	fleet_print_topology(file, &run->topology);
}

static void print_warnings(FILE *file, const struct document *document)
{
	struct set seen = { 0 };

	print_each(file, "warning: ", &document->fleet.cluster.warnings);
	list_for_each(result, document->results)
		list_for_each(warning, result->warnings)
			if (set_add(&seen, *warning)->count == 1)
				print_wrapped(file, "warning: ", *warning);
	set_free(&seen);
}

static void print_departures(FILE *file, const struct fleet *fleet)
{
	struct strings lines = fleet_departures(fleet);

	for (size_t i = 0; i < MIN(lines.count, FINDINGS_SHOWN); i++)
		print_wrapped(file, "differs: ", lines.each[i]);
	if (lines.count > FINDINGS_SHOWN)
		fprintf(file, "differs: %zu more are in the JSON\n", lines.count - FINDINGS_SHOWN);
	strings_free(&lines);
}

void fleet_print(FILE *file, const struct document *document)
{
	struct strings faults = fleet_faults(document), notes = fleet_notes(document);
	struct strings events = events_describe(&document->events, EVENTS_SHOWN);
	const struct fleet *fleet = &document->fleet;

	if (fleet->nodes.count)
		print_heading(file, document);
	for (size_t i = 0; i < fleet->rails.count; i++)
		if (fleet->rails.each[i].columns.count)
			print_rail(file, fleet, i);
	patterns_print(file, document);
	print_findings(file, fleet, &faults);
	print_repairs(file, fleet);
	if (fleet->nodes.count)
		fputc('\n', file);
	print_each(file, "event: ", &events);
	print_departures(file, fleet);
	print_warnings(file, document);
	print_each(file, "note: ", &notes);
	print_each(file, "fault: ", &faults);
	fprintf(file, "%s: %s\n", verdict_in_capitals(document), fleet_summary(fleet).s);
	if (*fleet->cluster.exclude)
		fprintf(file, "suspects: %s\n", fleet->cluster.exclude);
	strings_free(&faults);
	strings_free(&notes);
	strings_free(&events);
}
