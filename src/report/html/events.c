/* What happened to the links, and what differs among the nodes. */
#include "report/html.h"

#include "report/fleet.h"
#include "report/markup.h"

enum { ROWS_MAX = 200 };

static void close_section(FILE *file, size_t count)
{
	if (count > ROWS_MAX)
		markup(file, "<p class=dim>%zu more are in the JSON.</p>\n", count - ROWS_MAX);
	markup(file, "</section>\n");
}

void html_events(FILE *file, const struct document *document)
{
	const struct events *events = &document->events;

	if (!events->count)
		return;
	markup(file, "<section id=events><h2>Events</h2>\n");
	html_open_table(file, (const char *const[]){ "Time", "Kind", "What happened", NULL });
	for (size_t i = 0; i < MIN(events->count, ROWS_MAX); i++)
		markup(file, "<tr><td>%s</td><td>%s</td><td>%s</td></tr>\n", events->each[i].time,
		       event_kind_names[events->each[i].kind], event_text(&events->each[i]).s);
	html_close_table(file);
	close_section(file, events->count);
}

void html_departures(FILE *file, const struct document *document)
{
	struct strings lines = fleet_departures(&document->fleet);

	if (!lines.count)
		return;
	markup(file, "<section id=departures><h2>What differs <small>this alone fails "
		     "nothing</small></h2><ul>\n");
	for (size_t i = 0; i < MIN(lines.count, ROWS_MAX); i++)
		markup(file, "<li>%s</li>\n", lines.each[i]);
	markup(file, "</ul>\n");
	close_section(file, lines.count);
	strings_free(&lines);
}
