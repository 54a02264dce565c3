/* One self-contained page. It has no script, and its policy forbids every request. */
#include "report/html.h"

#include <string.h>

#include "base/set.h"
#include "report/check_rows.h"
#include "report/fleet.h"
#include "report/markup.h"
#include "report/patterns.h"

enum { FINDINGS_MAX = 12 };

/* "node1 to node2", if all the results agree on that. */
static struct title hosts_of(const struct document *document)
{
	struct title hosts = { "" };

	if (document_is_cluster(document)) {
		TEXT_APPEND(hosts.s, "%zu nodes", document->fleet.nodes.count);
		return hosts;
	}
	list_for_each(result, document->results) {
		const char *client = result->ends[CLIENT].host, *server = result->ends[SERVER].host;
		struct title own = { "" };

		if (!*client || !*server)
			continue;
		TEXT_APPEND(own.s, "%s", client);
		if (strcmp(client, server) != 0)
			TEXT_APPEND(own.s, " to %s", server);
		if (*hosts.s && strcmp(hosts.s, own.s) != 0)
			return (struct title){ "several hosts" };
		hosts = own;
	}
	if (!*hosts.s)
		TEXT_COPY(hosts.s, document->target);
	return hosts;
}

static const char *subject_of(const struct document *document)
{
	if (document->comparison.each)
		return "Provider comparison";
	if (document_is_cluster(document))
		return "Cluster acceptance test";
	return *document->origin.acceptance.path ? "Fabric acceptance test" : "Fabric performance";
}

static struct text date_of(const char *started)
{
	return strlen(started) == 20 ? text_format("%.10s %.8s UTC", started, started + 11)
				     : text_format("%s", started);
}

/* A run without limits has passed nothing, and must not look as if it had. */
static const char *verdict_word(const struct document *document)
{
	if (document->origin.verdict != VERDICT_PASS)
		return document->origin.verdict == VERDICT_FAIL ? "Fail" : "Incomplete";
	return summary_score(document).passed ? "Pass" : "Measured";
}

static void open_verdict(FILE *file, const struct document *document, const char *summary)
{
	markup(file, "<section id=verdict class=%s><div><strong>%s</strong><p>%s</p></div>\n<ul>",
	       verdict_word(document), verdict_word(document), summary);
}

static void write_notes(FILE *file, const struct strings *notes, size_t most)
{
	for (size_t i = 0; i < MIN(notes->count, most); i++)
		markup(file, "<li class=note>%s</li>\n", notes->each[i]);
	if (notes->count > most)
		markup(file, "<li class=note>And %zu more, which the JSON has.</li>\n",
		       notes->count - most);
}

static void write_verdict(FILE *file, const struct document *document)
{
	struct strings notes = { 0 };
	size_t count = 0;

	open_verdict(file, document, summary_text(document).s);
	list_for_each(result, document->results)
		if (result_exit_status(result) && !result_is_excused(result) &&
		    count++ < FINDINGS_MAX)
			markup(file, "<li><b>%s</b>: %s</li>\n", result_path_title(result).s,
			       result->reason);
	if (count > FINDINGS_MAX)
		markup(file, "<li>%zu more are in the tables.</li>\n", count - FINDINGS_MAX);
	check_rows_note_verified(&notes, document);
	strings_extend(&notes, &document->notes);
	write_notes(file, &notes, SIZE_MAX);
	markup(file, "</ul></section>\n");
	strings_free(&notes);
}

static void write_cluster_verdict(FILE *file, const struct document *document)
{
	struct strings faults = fleet_faults(document), notes = fleet_notes(document);
	const struct fleet *fleet = &document->fleet;
	struct told_findings findings = fleet_findings(fleet);

	open_verdict(file, document, fleet_summary(fleet).s);
	for (size_t i = 0; i < MIN(findings.count, FINDINGS_MAX); i++)
		markup(file, "<li class=finding>%s: <b>%s</b></li>\n", findings.each[i].kind,
		       findings.each[i].title);
	if (findings.count > FINDINGS_MAX)
		markup(file, "<li>%zu more are below.</li>\n", findings.count - FINDINGS_MAX);
	findings_free(&findings);
	write_notes(file, &faults, FINDINGS_MAX);
	write_notes(file, &fleet->cluster.warnings, FINDINGS_MAX);
	write_notes(file, &notes, FINDINGS_MAX);
	markup(file, "</ul></section>\n");
	strings_free(&faults);
	strings_free(&notes);
}

static void write_warnings(FILE *file, const struct document *document)
{
	const struct result *results = document->results.each;
	struct set warnings = { 0 };

	list_for_each(result, document->results) {
		list_for_each(warning, result->warnings) {
			struct set_entry *entry = set_add(&warnings, *warning);

			if (entry->count == 1)
				entry->value = (size_t)(result - results);
		}
	}
	if (warnings.count)
		markup(file, "<section id=warnings><h2>Warnings</h2><ul>\n");
	set_for_each(warning, warnings) {
		markup(file, "<li>%s <span class=dim>(%s", warning->text,
		       result_title(&results[warning->value]).s);
		if (warning->count > 1)
			markup(file, ", and %zu more", warning->count - 1);
		markup(file, ")</span></li>\n");
	}
	if (warnings.count)
		markup(file, "</ul></section>\n");
	set_free(&warnings);
}

static bool is_same_file(const struct file_copy *a, const struct file_copy *b)
{
	bool is_same = !strcmp(a->path, b->path) && a->lines.count == b->lines.count;

	for (size_t i = 0; is_same && i < a->lines.count; i++)
		is_same = !strcmp(a->lines.each[i], b->lines.each[i]);
	return is_same;
}

static void write_file(FILE *file, const struct file_copy *acceptance)
{
	markup(file,
	       "<section class=acceptance><h2>Acceptance file <small>%s</small></h2>\n<pre>\n",
	       acceptance->path);
	list_for_each(line, acceptance->lines)
		markup(file, "%s\n", *line);
	markup(file, "</pre></section>\n");
}

static void write_acceptance(FILE *file, const struct document *document)
{
	const struct file_copy *shown = &document->origin.acceptance;

	if (*shown->path)
		write_file(file, shown);
	list_for_each(source, document->sources) {
		if (*source->acceptance.path && !is_same_file(&source->acceptance, shown)) {
			shown = &source->acceptance;
			write_file(file, shown);
		}
	}
}

static void write_origin(FILE *file, const struct origin *origin)
{
	markup(file, "<p>%s%sMeasured %s by fabperf %s: <code>", origin->name,
	       *origin->name ? ". " : "", date_of(origin->started).s, origin->version);
	list_for_each(word, origin->command)
		markup(file, "%s%s", word == origin->command.each ? "" : " ", *word);
	markup(file, "</code></p>\n");
}

static void write_footer(FILE *file, const struct document *document)
{
	const struct baseline_summary *baseline = &document->baseline;

	markup(file, "<footer>\n");
	if (!document->sources.count)
		write_origin(file, &document->origin);
	list_for_each(source, document->sources)
		write_origin(file, source);
	if (*baseline->path)
		markup(file, "<p>The baseline is %s of %s, with a tolerance of %g%%.</p>\n",
		       baseline->path, date_of(baseline->started).s, 100 * baseline->tolerance);
	markup(file, "<p>Latency is half a round trip, or the whole of a read, an atomic or a "
		     "write that awaits its delivery. Bandwidth "
		     "is payload that the receiver confirmed. Sizes are binary, and rates decimal."
		     "</p></footer>\n");
}

void html_write(FILE *file, const struct document *document)
{
	static format_writer *const parts[] = {
		write_verdict, html_over_time,	 html_events,	 html_comparison,
		html_checks,   html_charts,	 write_warnings, html_figures,
		html_setup,    write_acceptance, write_footer,	 NULL,
	};
	static format_writer *const cluster_parts[] = {
		write_cluster_verdict, html_findings,  html_over_time, html_events, html_departures,
		html_patterns,	       html_heat_maps, html_ranking,   html_checks, write_warnings,
		write_acceptance,      write_footer,   NULL,
	};
	bool is_cluster = document_is_cluster(document);
	struct title hosts = hosts_of(document);

	markup(file,
	       "<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
	       "<meta http-equiv=Content-Security-Policy "
	       "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n"
	       "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
	       "<link rel=icon href=\"data:,\">\n<title>%s: %s %s</title>\n<style>\n",
	       verdict_word(document), subject_of(document), hosts.s);
	fputs(html_style, file);
	fputs(is_cluster ? html_fleet_style : "", file);
	markup(file, "</style></head><body>\n<header><h1>%s</h1><p>%s%s%s</p></header>\n",
	       subject_of(document), hosts.s, *hosts.s ? ", " : "",
	       date_of(document->origin.started).s);
	for (format_writer *const *part = is_cluster ? cluster_parts : parts; *part; part++)
		(*part)(file, document);
	markup(file, "</body></html>\n");
}
