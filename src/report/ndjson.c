#include "report/ndjson.h"

#include "base/json.h"
#include "base/system.h"
#include "report/fleet.h"

/* What a line of figures says of its test, under the keys that a result has. */
static const struct field place_fields[] = { TEXT(setup, host), TEXT(setup, domain) };
static const struct record place_record = { sizeof(struct setup), COUNT_OF(place_fields),
					    .fields = place_fields };

static const struct field identity_fields[] = {
	TEXT(result, section),
	WORD(result, test, enum test_kind, test_names, 0),
	TEXT(result, provider),
	TEXT(result, fabric),
	WORD(result, endpoint, enum endpoint, endpoint_names, 0),
	WORD(result, op, enum op, op_names, 0),
	COUNT(result, size),
	WORD(result, direction, enum direction, direction_names, 0),
	WHOLE(result, lanes),
	TEXT(result, source),
	NESTED_AS("client", result, ends[CLIENT], place, 0),
	NESTED_AS("server", result, ends[SERVER], place, 0),
};
static const struct record identity_record = { sizeof(struct result), COUNT_OF(identity_fields),
					       .fields = identity_fields };

static void add_members(json_t *line, json_t *members)
{
	json_object_update_missing(line, members);
	json_decref(members);
}

static json_t *line_of(const char *type, const struct record *record, const void *value)
{
	json_t *line = json_pack("{ss}", "type", type);

	add_members(line, record_to_json(record, value));
	return line;
}

/* Takes over `line`. */
static void put_line(const struct ndjson *ndjson, json_t *line)
{
	json_dumpf(line, ndjson->file, JSON_COMPACT | JSON_REAL_PRECISION(10));
	fputc('\n', ndjson->file);
	json_decref(line);
}

static json_t *period_line(const struct result *result, const struct part *period)
{
	json_t *line = line_of("period", &identity_record, result);

	add_members(line, record_to_json(&part_record, period));
	return line;
}

static json_t *run_line(const struct result *result)
{
	json_t *line = line_of("run", &identity_record, result);

	json_put_text(line, "status", result_status_names[result->status]);
	json_put_text(line, "reason", result->reason);
	add_members(line, record_to_json(&figures_record, &result->figures));
	return line;
}

void ndjson_add(struct ndjson *ndjson, const struct result *result, const struct part *period)
{
	json_t *line = period ? period_line(result, period) : run_line(result);

	json_put_text(line, "time", system_time_text().s);
	put_line(ndjson, line);
	ndjson->has_periods |= period != NULL;
}

void ndjson_add_event(struct ndjson *ndjson, const struct event *event)
{
	put_line(ndjson, line_of("event", &event_record, event));
	ndjson->has_events = true;
}

/* A file that is made from a finished document has only the periods that the result kept. */
static void put_result(const struct ndjson *ndjson, const struct result *result)
{
	struct result rest = *result;

	list_for_each(period, result->intervals)
		if (!ndjson->has_periods)
			put_line(ndjson, period_line(result, period));
	rest.intervals.each = NULL;
	put_line(ndjson, line_of("result", &result_record, &rest));
}

void ndjson_follow(struct ndjson *ndjson, const struct document *document)
{
	if (!ndjson->has_start) {
		json_t *line = line_of("start", &origin_record, &document->origin);

		json_put_count(line, "format", document->format);
		json_object_del(line, "verdict");
		json_object_del(line, "reason");
		put_line(ndjson, line);
		ndjson->has_start = true;
	}
	while (ndjson->results < document->results.count)
		put_result(ndjson, &document->results.each[ndjson->results++]);
}

static void put_findings(const struct ndjson *ndjson, const struct fleet *fleet)
{
	static const struct field fields[] = { TEXT(told_finding, kind), TEXT(told_finding, title),
					       TEXT(told_finding, reason),
					       TEXT(told_finding, hostlist),
					       COUNT(told_finding, rail) };
	static const struct record record = { sizeof(struct told_finding), COUNT_OF(fields),
					      .fields = fields };
	struct told_findings findings = fleet_findings(fleet);

	list_for_each(finding, findings)
		put_line(ndjson, line_of("finding", &record, finding));
	findings_free(&findings);
}

void ndjson_end(struct ndjson *ndjson, const struct document *document)
{
	struct document rest = *document;

	ndjson_follow(ndjson, document);
	list_for_each(event, document->events)
		if (!ndjson->has_events || event->ongoing)
			put_line(ndjson, line_of("event", &event_record, event));
	put_findings(ndjson, &document->fleet);
	rest.results = (struct results){ 0 };
	rest.fleet.pairs.each = NULL;

	json_t *line = line_of("verdict", &document_record, &rest);

	json_object_del(line, "results");
	put_line(ndjson, line);
}

void ndjson_write(FILE *file, const struct document *document)
{
	ndjson_end(&(struct ndjson){ .file = file }, document);
}
