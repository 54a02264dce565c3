/* One self-contained page. It has no script, and its policy forbids every request. */
#include "report/html.h"

#include <string.h>

#include "model/result.h"
#include "model/summary.h"
#include "report/fleet.h"
#include "report/markup.h"

enum { FINDINGS_MAX = 12 };

void html_badge(FILE *file, const char *kind, const char *word)
{
	markup(file, "<span class=\"badge %s\">%s</span>", kind, word);
}

void html_open_table(FILE *file, const char *const *titles)
{
	markup(file, "<div class=wide><table><thead><tr>");
	for (; *titles; titles++)
		markup(file, **titles == '>' ? "<th class=n>%s</th>" : "<th>%s</th>",
		       *titles + (**titles == '>'));
	markup(file, "</tr></thead><tbody>\n");
}

void html_close_table(FILE *file)
{
	markup(file, "</tbody></table></div>\n");
}

/* "node1 to node2", if all the results agree on that. */
static struct title hosts_of(const json_t *document)
{
	struct title hosts = { "" };
	const json_t *result;
	size_t i;

	if (json_at(document, "cluster")) {
		TEXT_APPEND(hosts.s, "%zu nodes", json_array_size(json_at(document, "nodes")));
		return hosts;
	}
	json_array_foreach(json_at(document, "results"), i, result) {
		const char *client = json_text_at(result, "client.host");
		const char *server = json_text_at(result, "server.host");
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
		TEXT_COPY(hosts.s, json_text_at(document, "target"));
	return hosts;
}

static const char *subject_of(const json_t *document)
{
	if (json_at(document, "comparison"))
		return "Provider comparison";
	if (json_at(document, "cluster"))
		return "Cluster acceptance test";
	return json_at(document, "acceptance") ? "Fabric acceptance test" : "Fabric performance";
}

static struct text date_of(const json_t *json)
{
	const char *started = json_text_at(json, "started");

	return strlen(started) == 20 ? text_format("%.10s %.8s UTC", started, started + 11)
				     : text_format("%s", started);
}

/* A run without limits has passed nothing, and must not look as if it had. */
static const char *verdict_word(const json_t *document)
{
	const char *verdict = json_text_at(document, "verdict");

	if (strcmp(verdict, "pass") != 0)
		return strcmp(verdict, "fail") ? "Incomplete" : "Fail";
	return summary_score(document).passed ? "Pass" : "Measured";
}

static void write_findings(FILE *file, const json_t *document)
{
	size_t count = 0, i;
	const json_t *each;

	json_array_foreach(json_at(document, "results"), i, each)
		if (result_exit_status(each) && !result_is_excused(each) && count++ < FINDINGS_MAX)
			markup(file, "<li><b>%s</b>: %s</li>\n", result_path_title(each).s,
			       json_text_at(each, "reason"));
	if (count > FINDINGS_MAX)
		markup(file, "<li>%zu more are in the tables.</li>\n", count - FINDINGS_MAX);
	json_array_foreach(json_at(document, "notes"), i, each)
		markup(file, "<li class=note>%s</li>\n", json_string_value(each));
}

static void write_verdict(FILE *file, const json_t *document)
{
	markup(file, "<section id=verdict class=%s><div><strong>%s</strong><p>%s</p></div>\n<ul>",
	       verdict_word(document), verdict_word(document), summary_text(document).s);
	write_findings(file, document);
	markup(file, "</ul></section>\n");
}

static void write_items(FILE *file, json_t *items)
{
	for (size_t i = 0; i < MIN(json_array_size(items), FINDINGS_MAX); i++)
		markup(file, "<li class=note>%s</li>\n",
		       json_string_value(json_array_get(items, i)));
	json_decref(items);
}

static void write_cluster_verdict(FILE *file, const json_t *document)
{
	const json_t *suspects = json_at(document, "suspects");

	markup(file, "<section id=verdict class=%s><div><strong>%s</strong><p>%s</p></div>\n<ul>",
	       verdict_word(document), verdict_word(document), fleet_summary(document).s);
	for (size_t i = 0; i < MIN(json_array_size(suspects), FINDINGS_MAX); i++)
		markup(file, "<li>Suspect: <b>%s</b></li>\n",
		       fleet_suspect_title(json_array_get(suspects, i)).s);
	write_items(file, fleet_faults(document));
	write_items(file, json_incref(json_at(document, "cluster.warnings")));
	write_items(file, fleet_notes(document));
	markup(file, "</ul></section>\n");
}

static void write_warnings(FILE *file, const json_t *document)
{
	json_t *warnings = json_object(), *result, *each;
	const char *text;
	size_t i, j;

	json_array_foreach(json_at(document, "results"), i, result)
		json_array_foreach(json_at(result, "warnings"), j, each)
			json_append_at(warnings, json_string_value(each), json_incref(result));
	if (json_object_size(warnings))
		markup(file, "<section id=warnings><h2>Warnings</h2><ul>\n");
	json_object_foreach(warnings, text, each) {
		markup(file, "<li>%s <span class=dim>(%s", text,
		       result_title(json_array_get(each, 0)).s);
		if (json_array_size(each) > 1)
			markup(file, ", and %zu more", json_array_size(each) - 1);
		markup(file, ")</span></li>\n");
	}
	if (json_object_size(warnings))
		markup(file, "</ul></section>\n");
	json_decref(warnings);
}

static void write_file(FILE *file, const json_t *acceptance)
{
	const json_t *line;
	size_t i;

	markup(file,
	       "<section class=acceptance><h2>Acceptance file <small>%s</small></h2>\n<pre>\n",
	       json_text_at(acceptance, "path"));
	json_array_foreach(json_at(acceptance, "lines"), i, line)
		markup(file, "%s\n", json_string_value(line));
	markup(file, "</pre></section>\n");
}

static void write_acceptance(FILE *file, const json_t *document)
{
	const json_t *shown = json_at(document, "acceptance"), *source;
	size_t i;

	if (shown)
		write_file(file, shown);
	json_array_foreach(json_at(document, "sources"), i, source) {
		if (json_at(source, "acceptance") &&
		    !json_equal(json_at(source, "acceptance"), shown)) {
			shown = json_at(source, "acceptance");
			write_file(file, shown);
		}
	}
}

static void write_origin(FILE *file, const json_t *run)
{
	const json_t *word;
	size_t i;

	markup(file, "<p>%s%sMeasured %s by fabperf %s: <code>", json_text_at(run, "name"),
	       json_at(run, "name") ? ". " : "", date_of(run).s, json_text_at(run, "version"));
	json_array_foreach(json_at(run, "command"), i, word)
		markup(file, "%s%s", i ? " " : "", json_string_value(word));
	markup(file, "</code></p>\n");
}

static void write_footer(FILE *file, const json_t *document)
{
	const json_t *baseline = json_at(document, "baseline"), *source;
	size_t i;

	markup(file, "<footer>\n");
	if (!json_at(document, "sources"))
		write_origin(file, document);
	json_array_foreach(json_at(document, "sources"), i, source)
		write_origin(file, source);
	if (baseline)
		markup(file, "<p>The baseline is %s of %s, with a tolerance of %g%%.</p>\n",
		       json_text_at(baseline, "path"), date_of(baseline).s,
		       100 * json_number_at(baseline, "tolerance"));
	markup(file, "<p>Latency is half a round trip, or the whole of a read, an atomic or a "
		     "write that awaits its delivery. Bandwidth "
		     "is payload that the receiver confirmed. Sizes are binary, and rates decimal."
		     "</p></footer>\n");
}

void html_write(FILE *file, const json_t *document)
{
	static format_writer *const parts[] = {
		write_verdict, html_comparison, html_checks,	  html_charts,	write_warnings,
		html_figures,  html_setup,	write_acceptance, write_footer, NULL,
	};
	static format_writer *const cluster_parts[] = {
		write_cluster_verdict, html_suspects,	 html_heat_maps, html_ranking, html_checks,
		write_warnings,	       write_acceptance, write_footer,	 NULL,
	};
	bool is_cluster = json_at(document, "cluster");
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
	       subject_of(document), hosts.s, *hosts.s ? ", " : "", date_of(document).s);
	for (format_writer *const *part = is_cluster ? cluster_parts : parts; *part; part++)
		(*part)(file, document);
	markup(file, "</body></html>\n");
}
