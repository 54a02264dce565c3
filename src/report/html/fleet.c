/* A cluster run's suspects, and the ranking of its nodes. */
#include "report/fleet.h"

#include <stdlib.h>

#include "report/markup.h"

enum { RANKING_SHOWN = 16, RANKING_COLUMNS_MAX = 6 };

const char html_fleet_style[] =
	".suspect{margin:10px 0;padding:8px 14px;border:1px solid var(--rule);"
	"border-left:4px solid var(--fail);border-radius:4px;break-inside:avoid}\n"
	".suspect h3{margin:0;font-size:15px}.suspect p{margin:3px 0}"
	".suspect pre{margin-top:6px;padding:6px 10px}\n"
	"#findings .suspect{border-left-color:#d9892b}\n"
	"#findings h3::first-letter,.suspect h3+p::first-letter,.finding::first-letter"
	"{text-transform:uppercase}\n"
	".heat{display:block;width:100%}.heat text{font-size:10px}.heat .cell{fill:var(--ink)}\n"
	".heat .deep{fill:#fff}.heat .named{fill:var(--fail);font-weight:700}\n"
	".h0{fill:#fafbfc}.h1{fill:#d5eadb}.h2{fill:#f3efb4}.h3{fill:#f5a95b}.h4{fill:#d9482b}"
	".h5{fill:#8c1515}.h6{fill:#1b2430}\n"
	".heat rect{stroke:#fff;stroke-width:.8}.heat .frame{fill:#fafbfc;stroke:#8793a1}\n"
	".heat .leaf{stroke:var(--ink);stroke-width:.8}"
	".heat path{shape-rendering:crispEdges}.key svg{width:11px;height:11px}"
	".key rect{stroke:#8793a1}\n"
	".bar{width:18%}.bar i{display:block;height:7px;border-radius:2px;background:#9fb0c3}"
	"tr.fail .bar i{background:var(--fail)}\n"
	"summary{padding:6px 10px;color:var(--dim);cursor:pointer}\n";

static void write_suspect_details(FILE *file, const struct fleet_suspect *suspect)
{
	list_for_each(departure, suspect->departures)
		markup(file, "<p><b>Set-up</b> of %s</p>\n", *departure);
	list_for_each(step, suspect->reproduce)
		markup(file, step == suspect->reproduce.each ? "<pre>%s$ %s" : "\n%s$ %s</pre>",
		       step->host, step->command);
}

static void write_repairs(FILE *file, const struct fleet *fleet)
{
	static const char *const kinds[] = { [REPAIR_FIXED] = "pass",
					     [REPAIR_NOT_RETESTED] = "unmeasured",
					     [REPAIR_STILL_BAD] = "fail" };

	markup(file, "<section id=repairs><h2>Earlier suspects</h2>\n");
	html_open_table(file, (const char *const[]){ "Suspect", "Now", NULL });
	list_for_each(repair, fleet->repairs) {
		const char *title = culprit_title(&repair->culprit);

		markup(file, "<tr><td>%s</td><td>", title);
		string_free(title);
		html_badge(file, kinds[repair->state], repair_state_names[repair->state]);
		markup(file, "</td></tr>\n");
	}
	html_close_table(file);
	markup(file, "</section>\n");
}

/* The suspects have a section of their own, whose heading gives their kind. */
void html_findings(FILE *file, const struct document *document)
{
	const struct fleet *fleet = &document->fleet;
	struct told_findings findings = fleet_findings(fleet);

	for (size_t i = 0; i < findings.count; i++) {
		const struct told_finding *each = &findings.each[i];

		if (i == fleet->suspects.count)
			markup(file, "<section id=findings><h2>Findings with no suspect</h2>\n");
		else if (!i)
			markup(file,
			       "<section id=suspects><h2>Suspects "
			       "<small><code>%s</code></small></h2>\n",
			       fleet->cluster.exclude);
		markup(file, "<div class=suspect><h3>%s%s%s</h3><p>%s</p>\n",
		       each->suspect ? "" : each->kind, each->suspect ? "" : " ", each->title,
		       each->reason);
		if (each->suspect)
			write_suspect_details(file, each->suspect);
		markup(file, "</div>\n");
		if (i + 1 == fleet->suspects.count || i + 1 == findings.count)
			markup(file, "</section>\n");
	}
	findings_free(&findings);
	if (fleet->repairs.count)
		write_repairs(file, fleet);
}

static void open_ranking(FILE *file, const struct fleet_rail *rail)
{
	struct text texts[RANKING_COLUMNS_MAX];
	const char *titles[RANKING_COLUMNS_MAX + 5] = { "Node", "Verdict", ">Of the median", "" };

	for (size_t i = 0; i < MIN(rail->columns.count, RANKING_COLUMNS_MAX); i++) {
		texts[i] = text_format(">%s", column_title(&rail->columns.each[i]).s);
		titles[4 + i] = texts[i].s;
	}
	html_open_table(file, titles);
}

static void write_placing(FILE *file, const struct fleet *fleet, size_t number,
			  const struct placing *placing)
{
	const struct fleet_rail *rail = &fleet->rails.each[number];
	enum node_status status = fleet->nodes.each[placing->node].status;
	const char *kind = status == NODE_OK	     ? "pass"
			   : status == NODE_UNTESTED ? "unmeasured"
						     : "fail";

	markup(file, "<tr class=%s><td>%s</td><td>", kind, fleet_node_name(fleet, placing->node).s);
	html_badge(file, kind, node_status_names[status]);
	if (placing->share > 0)
		markup(file,
		       "</td><td class=n>%.1f%%</td><td class=bar><i style=width:%.0f%%></i></td>",
		       100 * placing->share, 80 * MIN(placing->share, 1.25));
	else
		markup(file, "</td><td class=n>-</td><td></td>");
	for (size_t i = 0; i < MIN(rail->columns.count, RANKING_COLUMNS_MAX); i++)
		markup(file, "<td class=n>%s</td>",
		       column_text(&rail->columns.each[i],
				   fleet_node_median(fleet, placing->node, number, i))
			       .s);
	markup(file, "</tr>\n");
}

static void write_ranking(FILE *file, const struct fleet *fleet, size_t number)
{
	const struct fleet_rail *rail = &fleet->rails.each[number];
	struct placing *ranking = fleet_ranking(fleet, number);
	size_t count = fleet->nodes.count;

	markup(file,
	       "<section class=ranking><h2>Nodes, the slowest first <small>%s; each one's median "
	       "over its partners</small></h2>\n",
	       fleet_rail_name(rail).s);
	open_ranking(file, rail);
	for (size_t i = 0; i < count; i++) {
		if (i == RANKING_SHOWN) {
			html_close_table(file);
			markup(file, "<details><summary>%zu more</summary>\n", count - i);
			open_ranking(file, rail);
		}
		write_placing(file, fleet, number, &ranking[i]);
	}
	html_close_table(file);
	markup(file, count > RANKING_SHOWN ? "</details></section>\n" : "</section>\n");
	free(ranking);
}

void html_ranking(FILE *file, const struct document *document)
{
	for (size_t i = 0; i < document->fleet.rails.count; i++)
		if (document->fleet.rails.each[i].columns.count)
			write_ranking(file, &document->fleet, i);
}
