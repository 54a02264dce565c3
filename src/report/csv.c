/* One row for each result, then one for each of its devices and periods. RFC 4180. */
#include "report/formats.h"

#include <string.h>

#include "report/fleet.h"
#include "report/verdict.h"

struct row {
	FILE *file;
	const struct result *result;
	const struct part *part; /* a device or a period, or NULL */
	struct strings
		findings;      /* of a cluster: on the row of each summary, or else on the first */
	struct strings events; /* of the whole run, on the row of each result */
	bool is_titles, has_cell;
	bool has_metric[METRICS_NAMED];
};

/* Several texts share a cell, with " | " between them. */
static void put_texts(struct row *row, const char *title, const struct strings *texts)
{
	const struct strings cell = row->is_titles ? (struct strings){ &title, 1 } : *texts;
	const char *first = cell.count ? *cell.each + strspn(*cell.each, " ") : "";
	const char *quote = "";

	list_for_each(text, cell)
		if (strpbrk(*text, ",\";\r\n"))
			quote = "\"";
	fprintf(row->file, "%s%s", row->has_cell ? "," : "", quote);
	row->has_cell = true;
	if (*first && strchr("=+-@\t\r", *first))
		fputc('\'', row->file); /* a spreadsheet would run it as a formula */
	list_for_each(text, cell) {
		fputs(text == cell.each ? "" : " | ", row->file);
		for (const char *letter = *text; *letter; letter++) {
			if (*letter == '"')
				fputc('"', row->file);
			fputc(*letter, row->file);
		}
	}
	fputs(quote, row->file);
}

static void put_text(struct row *row, const char *title, const char *text)
{
	put_texts(row, title, &(struct strings){ &text, 1 });
}

static void put_number(struct row *row, const char *title, bool is_whole, double value)
{
	put_text(row, title,
		 is_known(value) ? text_format(is_whole ? "%.0f" : "%.9g", value).s : "");
}

static void put_metric(struct row *row, const struct metric *metric)
{
	const struct part *part = metric == &metrics[METRIC_WINDOW] ? NULL : row->part;

	put_number(row, metric->csv, metric->unit == UNIT_COUNT,
		   metric_value(metric, row->result, part));
}

static void put_named(struct row *row, enum metric_id id)
{
	put_metric(row, &metrics[id]);
	row->has_metric[id] = true;
}

static void put_identity(struct row *row, const struct result *result)
{
	put_text(row, "section", result->section);
	put_text(row, "test", test_names[result->test]);
	put_text(row, "provider", result->provider);
	put_text(row, "endpoint", endpoint_text(result->endpoint));
	put_text(row, "op", op_names[result->op]);
	put_number(row, "size", true, result->size == NOT_SET ? ABSENT : (double)result->size);
	put_text(row, "direction", direction_text(result->direction));
	put_number(row, "lanes", true, result->lanes);
	put_text(row, "status", result_status_names[result->status]);
	put_text(row, "device", row->part ? row->part->domain : result->domain);
	put_number(row, "from_seconds", false, row->part ? row->part->from_seconds : ABSENT);
}

/* Scripts rely on the order, so each released column is placed here. Other metrics follow them. */
static void write_row(struct row row)
{
	static const enum metric_id figures[] = {
		METRIC_ITERATIONS, METRIC_SECONDS, METRIC_BANDWIDTH,  METRIC_RATE,
		METRIC_FORWARD,	   METRIC_REVERSE, METRIC_LINK_SHARE, METRIC_LOST,
		METRIC_MIN,	   METRIC_MEAN,	   METRIC_STDEV,      METRIC_P50,
		METRIC_P99,	   METRIC_P99_9,   METRIC_MAX,	      METRIC_WINDOW,
	};
	static const enum metric_id of_patterns[] = {
		METRIC_TOTAL,	    METRIC_NODE_TOTAL, METRIC_IMPACT,
		METRIC_MEAN_IMPACT, METRIC_QUIET_MEAN, METRIC_QUIET_P50,
		METRIC_QUIET_P99,   METRIC_LOAD,       METRIC_SLOWEST_FLOW,
	};
	const struct result *result = row.result;

	put_identity(&row, result);
	for (size_t i = 0; i < COUNT_OF(figures); i++)
		put_named(&row, figures[i]);
	for (enum end end = CLIENT; end < ENDS; end++) {
		put_text(&row, end == CLIENT ? "client_host" : "server_host",
			 result->ends[end].host);
		put_text(&row, end == CLIENT ? "client_domain" : "server_domain",
			 result->ends[end].domain);
		put_named(&row, end == CLIENT ? METRIC_CLIENT_CPU : METRIC_SERVER_CPU);
	}
	put_text(&row, "reason", result->reason);
	put_texts(&row, "warnings", &result->warnings);
	put_named(&row, METRIC_REPEATS);
	put_named(&row, METRIC_SPREAD);
	put_text(&row, "source", result->source);
	put_text(&row, "fabric", result->fabric);
	put_text(&row, "write_method", result->settings.write_method);
	put_text(&row, "copied", result->settings.copied ? "true" : "");
	put_texts(&row, "findings", &row.findings);
	put_text(&row, "pattern", result->pattern);
	put_text(&row, "load", result->load);
	for (size_t i = 0; i < COUNT_OF(of_patterns); i++)
		put_named(&row, of_patterns[i]);
	put_text(&row, "traffic",
		 result->traffic == TRAFFIC_UNCHECKED ? "" : traffic_path_names[result->traffic]);
	put_texts(&row, "events", &row.events);
	metric_for_each(metric)
		if (metric->csv &&
		    (metric - metrics >= METRICS_NAMED || !row.has_metric[metric - metrics]))
			put_metric(&row, metric);
	fputc('\n', row.file);
}

static bool is_summary(const struct result *result)
{
	return is_known(result->pairs) || result->timeline.count;
}

void csv_write(FILE *file, const struct document *document)
{
	struct strings findings = fleet_finding_sentences(&document->fleet), none = { 0 };
	struct strings events = events_describe(&document->events, EVENTS_SHOWN);
	bool has_summary = false;
	struct result blank;

	list_for_each(result, document->results)
		has_summary |= is_summary(result);
	if (document_is_burn_in(document))
		burn_in_add_notes(&document->burn_in, &findings);
	write_row((struct row){ file, record_init(&result_record, &blank), .is_titles = true });
	list_for_each(result, document->results) {
		bool has_findings =
			has_summary ? is_summary(result) : result == document->results.each;

		write_row((struct row){ file, result, .findings = has_findings ? findings : none,
					.events = events });
		list_for_each(device, result->devices)
			write_row((struct row){ file, result, .part = device });
		list_for_each(period, result->intervals)
			write_row((struct row){ file, result, .part = period });
	}
	strings_free(&findings);
	strings_free(&events);
}
