/* A cluster run's suspects, and the ranking of its nodes. */
#include "report/fleet.h"

#include <stdlib.h>
#include <string.h>

#include "report/html.h"
#include "report/markup.h"

enum { RANKING_SHOWN = 16, RANKING_COLUMNS_MAX = 6 };

const char html_fleet_style[] =
	".suspect{margin:10px 0;padding:8px 14px;border:1px solid var(--rule);"
	"border-left:4px solid var(--fail);border-radius:4px;break-inside:avoid}\n"
	".suspect h3{margin:0;font-size:15px}.suspect p{margin:3px 0}"
	".suspect pre{margin-top:6px;padding:6px 10px}\n"
	".suspect h3+p::first-letter{text-transform:uppercase}\n"
	".heat{display:block;width:100%}.heat text{font-size:10px}.heat .cell{fill:var(--ink)}\n"
	".heat .deep{fill:#fff}.heat .named{fill:var(--fail);font-weight:700}\n"
	".h0{fill:#fafbfc}.h1{fill:#d5eadb}.h2{fill:#f3efb4}.h3{fill:#f5a95b}.h4{fill:#d9482b}"
	".h5{fill:#8c1515}.h6{fill:#1b2430}\n"
	".heat rect{stroke:#fff;stroke-width:.8}.heat .frame{fill:#fafbfc;stroke:#8793a1}\n"
	".heat path{shape-rendering:crispEdges}.key svg{width:11px;height:11px}"
	".key rect{stroke:#8793a1}\n"
	".bar{width:18%}.bar i{display:block;height:7px;border-radius:2px;background:#9fb0c3}"
	"tr.fail .bar i{background:var(--fail)}\n"
	"summary{padding:6px 10px;color:var(--dim);cursor:pointer}\n";

static void write_suspect(FILE *file, const json_t *suspect)
{
	const json_t *each;
	size_t i;

	markup(file, "<div class=suspect><h3>%s</h3><p>%s</p>\n", fleet_suspect_title(suspect).s,
	       json_text_at(suspect, "reason"));
	json_array_foreach(json_at(suspect, "departures"), i, each)
		markup(file, "<p><b>Set-up</b> of %s</p>\n", json_string_value(each));
	json_array_foreach(json_at(suspect, "reproduce"), i, each)
		markup(file, i ? "\n%s$ %s</pre>" : "<pre>%s$ %s", json_text_at(each, "host"),
		       json_text_at(each, "command"));
	markup(file, "</div>\n");
}

static void write_repairs(FILE *file, const json_t *repairs)
{
	const json_t *repair;
	size_t i;

	markup(file, "<section id=repairs><h2>Earlier suspects</h2>\n");
	html_open_table(file, (const char *const[]){ "Suspect", "Now", NULL });
	json_array_foreach(repairs, i, repair) {
		const char *state = json_text_at(repair, "state");

		markup(file, "<tr><td>%s</td><td>", fleet_suspect_title(repair).s);
		html_badge(file,
			   !strcmp(state, "fixed")	 ? "pass"
			   : !strcmp(state, "still bad") ? "fail"
							 : "unmeasured",
			   state);
		markup(file, "</td></tr>\n");
	}
	html_close_table(file);
	markup(file, "</section>\n");
}

void html_suspects(FILE *file, const json_t *document)
{
	const json_t *suspects = json_at(document, "suspects"), *suspect;
	size_t i;

	if (json_array_size(suspects)) {
		markup(file,
		       "<section id=suspects><h2>Suspects <small><code>%s</code></small></h2>\n",
		       json_text_at(document, "cluster.exclude"));
		json_array_foreach(suspects, i, suspect)
			write_suspect(file, suspect);
		markup(file, "</section>\n");
	}
	if (json_array_size(json_at(document, "repairs")))
		write_repairs(file, json_at(document, "repairs"));
}

static void open_ranking(FILE *file, const json_t *columns)
{
	struct text texts[RANKING_COLUMNS_MAX];
	const char *titles[RANKING_COLUMNS_MAX + 5] = { "Node", "Verdict", ">Of the median", "" };

	for (size_t i = 0; i < MIN(json_array_size(columns), RANKING_COLUMNS_MAX); i++) {
		texts[i] = text_format(">%.120s", fleet_column_title(json_array_get(columns, i)).s);
		titles[4 + i] = texts[i].s;
	}
	html_open_table(file, titles);
}

static void write_placing(FILE *file, const json_t *document, const json_t *columns,
			  const struct placing *placing)
{
	const json_t *node = json_array_get(json_at(document, "nodes"), placing->node);
	const char *status = json_text_at(node, "status");
	const char *kind = !strcmp(status, "ok")	 ? "pass"
			   : !strcmp(status, "untested") ? "unmeasured"
							 : "fail";

	markup(file, "<tr class=%s><td>%s</td><td>", kind,
	       fleet_node_name(document, placing->node).s);
	html_badge(file, kind, status);
	if (placing->share > 0)
		markup(file,
		       "</td><td class=n>%.1f%%</td><td class=bar><i style=width:%.0f%%></i></td>",
		       100 * placing->share, 80 * MIN(placing->share, 1.25));
	else
		markup(file, "</td><td class=n>-</td><td></td>");
	for (size_t i = 0; i < MIN(json_array_size(columns), RANKING_COLUMNS_MAX); i++)
		markup(file, "<td class=n>%s</td>",
		       column_text(json_array_get(columns, i),
				   json_number_value(json_array_get(placing->medians, i)))
			       .s);
	markup(file, "</tr>\n");
}

static void write_ranking(FILE *file, const json_t *document, size_t number, const json_t *rail)
{
	size_t count = json_array_size(json_at(document, "nodes"));
	struct placing *ranking = fleet_ranking(document, number);
	const json_t *columns = json_at(rail, "columns");

	markup(file,
	       "<section class=ranking><h2>Nodes, the slowest first <small>%s; each one's median "
	       "over its partners</small></h2>\n",
	       fleet_rail_name(rail).s);
	open_ranking(file, columns);
	for (size_t i = 0; ranking && i < count; i++) {
		if (i == RANKING_SHOWN) {
			html_close_table(file);
			markup(file, "<details><summary>%zu more</summary>\n", count - i);
			open_ranking(file, columns);
		}
		write_placing(file, document, columns, &ranking[i]);
	}
	html_close_table(file);
	markup(file, ranking && count > RANKING_SHOWN ? "</details></section>\n" : "</section>\n");
	free(ranking);
}

void html_ranking(FILE *file, const json_t *document)
{
	const json_t *rail;
	size_t i;

	json_array_foreach(json_at(document, "rails"), i, rail)
		write_ranking(file, document, i, rail);
}
