/* JUnit XML: a test case for each result. A missed limit is a failure, and no figure an error. */
#include "report/formats.h"

#include <string.h>

#include "model/checks.h"
#include "model/result.h"
#include "report/fleet.h"
#include "report/markup.h"
#include "report/verdict.h"

enum outcome { PASSED, FAILED, BROKEN, SKIPPED, OUTCOMES };

static const char *const outcome_tags[OUTCOMES] = { NULL, "failure", "error", "skipped" };

static enum outcome outcome_of(const json_t *result)
{
	if (result_is_excused(result))
		return SKIPPED;
	if (!result_exit_status(result))
		return PASSED;
	return strcmp(json_text_at(result, "status"), "failed") ? BROKEN : FAILED;
}

static void open_case(FILE *file, const char *group, const char *name, double seconds,
		      enum outcome outcome, const char *reason)
{
	markup(file, "    <testcase classname=\"fabperf.%s\" name=\"%s\" time=\"%.3f\">\n", group,
	       name, seconds);
	if (outcome != PASSED)
		markup(file, "      <%s message=\"%s\">%s</%s>\n", outcome_tags[outcome], reason,
		       reason, outcome_tags[outcome]);
}

static void write_lines(FILE *file, const char *lead, const json_t *lines)
{
	const json_t *line;
	size_t i;

	json_array_foreach(lines, i, line)
		markup(file, "%s: %s\n", lead, json_string_value(line));
}

static double seconds_of(const json_t *result)
{
	return json_number_at(result, "seconds") * MAX(json_number_at(result, "repeats.count"), 1);
}

/* A cluster has the same test again for each bad pair. */
static struct title case_name(const json_t *result)
{
	struct title name = result_title(result);

	if (json_at(result, "nodes") && json_at(result, "server"))
		TEXT_APPEND(name.s, ", %s to %s", json_text_at(result, "client.host"),
			    json_text_at(result, "server.host"));
	return name;
}

static void write_result(FILE *file, const json_t *result)
{
	struct headline headline = headline_of(result);
	const json_t *check;
	size_t i;

	open_case(file, json_text_at(result, "test"), case_name(result).s, seconds_of(result),
		  outcome_of(result), json_text_at(result, "reason"));
	markup(file, "      <system-out>");
	if (json_at(result, headline.key) && json_at(result, "pairs"))
		markup(file, "%s, the fleet's median: %s\n", headline.name,
		       unit_text(headline.unit, json_number_at(result, headline.key)).s);
	else if (json_at(result, headline.key))
		markup(file, "%s from %s to %s: %s\n", headline.name,
		       json_text_at(result, "client.host"), json_text_at(result, "server.host"),
		       unit_text(headline.unit, json_number_at(result, headline.key)).s);
	json_array_foreach(json_at(result, "checks"), i, check)
		markup(file, "%s: %s, against %s: %s\n", verdict_check_name(check).s,
		       json_at(check, "measured") ? check_text(check, "measured").s : "no figure",
		       check_text(check, "limit").s, json_text_at(check, "verdict"));
	write_lines(file, "warning", json_at(result, "warnings"));
	markup(file, "</system-out>\n    </testcase>\n");
}

static enum outcome node_outcome(const json_t *node)
{
	const char *status = json_text_at(node, "status");

	if (!strcmp(status, "ok"))
		return PASSED;
	return !strcmp(status, "suspect") || !strcmp(status, "failed") ? FAILED : BROKEN;
}

static void write_node(FILE *file, const json_t *document, size_t index, const json_t *node)
{
	const json_t *rail, *column;
	size_t i, j;

	open_case(file, "node", fleet_node_name(document, index).s, 0, node_outcome(node),
		  json_text_at(node, "reason"));
	markup(file, "      <system-out>");
	json_array_foreach(json_at(document, "rails"), i, rail) {
		const json_t *medians =
			json_at(json_array_get(json_at(node, "rails"), i), "medians");

		json_array_foreach(json_at(rail, "columns"), j, column)
			markup(file, "%s, %s: %s\n", fleet_rail_name(rail).s,
			       fleet_column_title(column).s,
			       column_text(column, json_number_value(json_array_get(medians, j)))
				       .s);
	}
	markup(file, "</system-out>\n    </testcase>\n");
}

static void write_counts(FILE *file, const json_t *document, bool has_own_case)
{
	const json_t *results = json_at(document, "results"), *result;
	const json_t *nodes = json_at(document, "nodes");
	size_t counts[OUTCOMES] = { [BROKEN] = has_own_case }, i;
	double seconds = 0;

	json_array_foreach(results, i, result) {
		counts[outcome_of(result)]++;
		seconds += seconds_of(result);
	}
	json_array_foreach(nodes, i, result)
		counts[node_outcome(result)]++;
	markup(file, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" time=\"%.3f\"",
	       json_array_size(results) + json_array_size(nodes) + has_own_case, counts[FAILED],
	       counts[BROKEN], counts[SKIPPED], seconds);
}

void junit_write(FILE *file, const json_t *document)
{
	const json_t *results = json_at(document, "results"), *result;
	struct score score = summary_score(document);
	size_t i;

	/* A run that fell short though no result of it failed must not show green. */
	bool has_own_case =
		json_at(document, "reason") || !(score.whole + score.broken + score.corrupt);

	markup(file, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"fabperf\"");
	write_counts(file, document, has_own_case);
	markup(file, ">\n  <testsuite name=\"fabperf%s%s\" timestamp=\"%s\"",
	       json_at(document, "acceptance") ? " " : "",
	       json_text_at(document, "acceptance.path"),
	       text_format("%.19s", json_text_at(document, "started")).s);
	write_counts(file, document, has_own_case);
	markup(file,
	       ">\n    <properties>\n      <property name=\"version\" value=\"%s\"/>\n"
	       "      <property name=\"verdict\" value=\"%s\"/>\n    </properties>\n",
	       json_text_at(document, "version"), json_text_at(document, "verdict"));
	json_array_foreach(results, i, result)
		write_result(file, result);
	json_array_foreach(json_at(document, "nodes"), i, result)
		write_node(file, document, i, result);
	if (has_own_case) {
		open_case(file, "run", "the run as a whole", 0, BROKEN, summary_text(document).s);
		markup(file, "    </testcase>\n");
	}
	markup(file, "    <system-out>");
	write_lines(file, "note", json_at(document, "notes"));
	markup(file, "%s: %s\n</system-out>\n  </testsuite>\n</testsuites>\n",
	       json_text_at(document, "verdict"), summary_text(document).s);
}
