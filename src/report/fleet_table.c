/* A cluster run as text. It ends with what a script wants: the suspects as a host list. */
#include "report/fleet.h"

#include <stdlib.h>
#include <string.h>

#include "model/result.h"
#include "report/verdict.h"

enum { WIDTH = 96, SUSPECTS_SHOWN = 50 };

struct extremes {
	double worst, best; /* figures */
	size_t count, from, to;
};

/* Break at spaces, with `lead` before the first line and as much indent before the others. */
static void print_wrapped(FILE *file, const char *lead, const char *text)
{
	size_t indent = strlen(lead), room = WIDTH - indent;

	for (const char *start = lead; *text; start = "") {
		size_t length = strlen(text);

		if (length > room) {
			for (length = room; length && text[length] != ' ';)
				length--;
			length = length ? length : strcspn(text, " ");
		}
		fprintf(file, "%*s%.*s\n", (int)indent, start, (int)length, text);
		text += length + strspn(text + length, " ");
	}
}

static void print_each(FILE *file, const char *lead, const json_t *lines)
{
	const json_t *line;
	size_t i;

	json_array_foreach(lines, i, line)
		if (json_is_string(line))
			print_wrapped(file, lead, json_string_value(line));
}

static void widen(struct extremes *extremes, bool is_latency, double value, size_t from, size_t to)
{
	if (value <= 0)
		return;
	if (!extremes->count || (value < extremes->best) == is_latency)
		extremes->best = value;
	if (!extremes->count++ || (value > extremes->worst) == is_latency) {
		extremes->worst = value;
		extremes->from = from;
		extremes->to = to;
	}
}

/* A directed test has two columns, and one row here. */
static void print_test(FILE *file, const json_t *document, size_t rail, size_t index,
		       const json_t *column)
{
	bool is_directed = !strcmp(json_text_at(column, "direction"), "forward");
	bool is_latency = !strcmp(json_text_at(column, "test"), "lat");
	struct extremes extremes = { 0 };
	struct pair_row row;
	const json_t *json;
	size_t i;

	json_array_foreach(json_at(document, "pairs"), i, json) {
		if (!pair_row_read(&row, document, json) || row.rail != rail)
			continue;
		widen(&extremes, is_latency, pair_row_figure(&row, index), row.a, row.b);
		if (is_directed)
			widen(&extremes, false, pair_row_figure(&row, index + 1), row.b, row.a);
	}
	fprintf(file, "  %-28s %14s %14s %14s", column_name(column).s,
		column_text(column, extremes.best).s,
		column_text(column, json_number_at(column, "usual")).s,
		column_text(column, extremes.worst).s);
	if (extremes.count)
		fprintf(file, "  %s %s %s", fleet_node_name(document, extremes.from).s,
			is_directed ? "to" : "with", fleet_node_name(document, extremes.to).s);
	fputc('\n', file);
}

static void print_rail(FILE *file, const json_t *document, size_t number, const json_t *rail)
{
	const json_t *column;
	size_t i;

	fprintf(file, "\n%-30s %14s %14s %14s\n", fleet_rail_name(rail).s, "best", "median",
		"worst");
	json_array_foreach(json_at(rail, "columns"), i, column)
		if (strcmp(json_text_at(column, "direction"), "reverse") != 0)
			print_test(file, document, number, i, column);
	json_array_foreach(json_at(rail, "columns"), i, column)
		if (json_at(column, "total"))
			fprintf(file, "  bisection, %s %s: %s in all, over %zu pairs at once\n",
				column_name(column).s, json_text_at(column, "direction"),
				column_text(column, json_number_at(column, "total")).s,
				(size_t)json_count_at(column, "total_of"));
}

static void print_suspect(FILE *file, const json_t *suspect)
{
	const json_t *step;
	size_t i;

	fprintf(file, "\nSUSPECT %s\n", fleet_suspect_title(suspect).s);
	print_wrapped(file, "  ", json_text_at(suspect, "reason"));
	print_each(file, "  set-up of ", json_at(suspect, "departures"));
	if (json_is_array(json_at(suspect, "departures")) &&
	    !json_array_size(json_at(suspect, "departures")))
		fputs("  set-up: like the majority's, as far as the system tells\n", file);
	json_array_foreach(json_at(suspect, "reproduce"), i, step)
		fprintf(file, "  %s on %s: %s\n", i ? "             " : "to reproduce,",
			json_text_at(step, "host"), json_text_at(step, "command"));
}

static void print_suspects(FILE *file, const json_t *document)
{
	size_t count = json_array_size(json_at(document, "suspects")), i;
	const json_t *repair;

	for (i = 0; i < MIN(count, SUSPECTS_SHOWN); i++)
		print_suspect(file, json_array_get(json_at(document, "suspects"), i));
	if (count > SUSPECTS_SHOWN)
		fprintf(file, "\n%zu more suspects are in the JSON and the HTML page\n",
			count - SUSPECTS_SHOWN);
	json_array_foreach(json_at(document, "repairs"), i, repair)
		fprintf(file, "%s%s: %s\n", i ? "" : "\n", json_text_at(repair, "state"),
			fleet_suspect_title(repair).s);
}

static void print_heading(FILE *file, const json_t *document)
{
	const json_t *cluster = json_at(document, "cluster");
	const char *pairing = json_text_at(cluster, "pairing");
	size_t rounds = json_array_size(json_at(cluster, "rounds"));
	size_t retests = json_count_at(cluster, "retests");

	fprintf(file, "cluster of %zu nodes, ", json_array_size(json_at(document, "nodes")));
	if (json_at(cluster, "partners"))
		fprintf(file, "%zu random partners each (seed %zu)",
			(size_t)json_count_at(cluster, "partners"),
			(size_t)json_count_at(cluster, "seed"));
	else
		fputs(!strcmp(pairing, "all") ? "all pairs" : pairing, file);
	fprintf(file, ": %zu round%s and %zu retest%s in %s\n", rounds, plural(rounds), retests,
		plural(retests),
		rough_time_text(
			(uint64_t)CLAMP(json_number_at(cluster, "seconds") * 1e9, 0, 0x1p62))
			.s);
}

static void print_warnings(FILE *file, const json_t *document)
{
	json_t *seen = json_object(), *result, *warning;
	size_t i, j;

	print_each(file, "warning: ", json_at(document, "cluster.warnings"));
	json_array_foreach(json_at(document, "results"), i, result) {
		json_array_foreach(json_at(result, "warnings"), j, warning) {
			if (!json_object_get(seen, json_string_value(warning)))
				print_wrapped(file, "warning: ", json_string_value(warning));
			json_object_set_new(seen, json_string_value(warning), json_null());
		}
	}
	json_decref(seen);
}

void fleet_print(FILE *file, const json_t *document)
{
	json_t *faults = fleet_faults(document), *notes = fleet_notes(document), *rail;
	size_t i;

	if (json_array_size(json_at(document, "nodes")))
		print_heading(file, document);
	json_array_foreach(json_at(document, "rails"), i, rail)
		print_rail(file, document, i, rail);
	print_suspects(file, document);
	if (json_array_size(json_at(document, "nodes")))
		fputc('\n', file);
	print_warnings(file, document);
	print_each(file, "note: ", notes);
	print_each(file, "fault: ", faults);
	fprintf(file, "%s: %s\n", verdict_in_capitals(document), fleet_summary(document).s);
	if (*json_text_at(document, "cluster.exclude"))
		fprintf(file, "suspects: %s\n", json_text_at(document, "cluster.exclude"));
	json_decref(faults);
	json_decref(notes);
}
