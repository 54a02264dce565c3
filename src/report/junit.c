/* JUnit XML: a test case for each result. A missed limit is a failure, and no figure an error. */
#include "report/formats.h"

#include "report/fleet.h"
#include "report/markup.h"
#include "report/patterns.h"
#include "report/verdict.h"

enum case_kind { PASSED, FAILED, BROKEN, SKIPPED, CASE_KINDS };

static const char *const case_tags[CASE_KINDS] = { NULL, "failure", "error", "skipped" };

static enum case_kind kind_of(const struct result *result)
{
	if (result_is_excused(result))
		return SKIPPED;
	if (!result_exit_status(result))
		return PASSED;
	return result->status == RESULT_FAILED ? FAILED : BROKEN;
}

static void open_case(FILE *file, const char *group, const char *name, double seconds,
		      enum case_kind kind, const char *reason)
{
	markup(file, "    <testcase classname=\"fabperf.%s\" name=\"%s\" time=\"%.3f\">\n", group,
	       name, seconds);
	if (kind != PASSED)
		markup(file, "      <%s message=\"%s\">%s</%s>\n", case_tags[kind], reason, reason,
		       case_tags[kind]);
}

static void write_lines(FILE *file, const char *lead, const struct strings *lines)
{
	list_for_each(line, *lines)
		markup(file, "%s: %s\n", lead, *line);
}

static double seconds_of(const struct result *result)
{
	return known_or(result->figures.total.seconds, 0) * fmax(result->repeats.count, 1);
}

/* A cluster has the same test again for each bad pair. */
static struct title case_name(const struct result *result)
{
	struct title name = result_title(result);

	if (result->nodes.count && *result->ends[SERVER].host)
		TEXT_APPEND(name.s, ", %s to %s", result->ends[CLIENT].host,
			    result->ends[SERVER].host);
	return name;
}

static void write_facts(FILE *file, const struct result *result)
{
	struct variables facts = pattern_facts(result);

	list_for_each(fact, facts)
		markup(file, "%s: %s\n", fact->name, fact->value);
	variables_free(&facts);
}

static void write_result(FILE *file, const struct result *result)
{
	const struct metric *headline = result_headline(result);
	struct text figure = unit_text(headline->unit, result_headline_value(result));

	open_case(file, test_names[result->test], case_name(result).s, seconds_of(result),
		  kind_of(result), result->reason);
	markup(file, "      <system-out>");
	if (result_is_of_pattern(result))
		write_facts(file, result);
	else if (*figure.s && is_known(result->pairs))
		markup(file, "%s, the fleet's median: %s\n", headline->name, figure.s);
	else if (*figure.s)
		markup(file, "%s from %s to %s: %s\n", headline->name, result->ends[CLIENT].host,
		       result->ends[SERVER].host, figure.s);
	list_for_each(check, result->checks)
		markup(file, "%s: %s, against %s: %s\n", check_title(check).s,
		       is_known(check->measured) ? unit_text(check->unit, check->measured).s
						 : "no figure",
		       unit_text(check->unit, check->limit).s, check_verdict_names[check->verdict]);
	write_lines(file, "warning", &result->warnings);
	markup(file, "</system-out>\n    </testcase>\n");
}

static enum case_kind kind_of_node(const struct fleet_node *node)
{
	if (node->status == NODE_OK)
		return PASSED;
	if (node->unlisted && node->status == NODE_UNTESTED)
		return SKIPPED;
	return node->status == NODE_SUSPECT || node->status == NODE_FAILED ? FAILED : BROKEN;
}

static void write_node(FILE *file, const struct fleet *fleet, size_t index)
{
	const struct fleet_node *node = &fleet->nodes.each[index];

	open_case(file, "node", fleet_node_name(fleet, index).s, 0, kind_of_node(node),
		  node->reason);
	markup(file, "      <system-out>");
	for (size_t i = 0; i < fleet->rails.count; i++) {
		const struct fleet_rail *rail = &fleet->rails.each[i];

		for (size_t j = 0; j < rail->columns.count; j++)
			markup(file, "%s, %s: %s\n", fleet_rail_name(rail).s,
			       column_title(&rail->columns.each[j]).s,
			       column_text(&rail->columns.each[j],
					   fleet_node_median(fleet, index, i, j))
				       .s);
	}
	markup(file, "</system-out>\n    </testcase>\n");
}

static void write_remarks(FILE *file, const struct document *document)
{
	struct strings events = events_describe(&document->events, EVENTS_SHOWN);
	struct strings departures = fleet_departures(&document->fleet);

	write_lines(file, "event", &events);
	write_lines(file, "differs", &departures);
	strings_free(&events);
	strings_free(&departures);
}

/* Jenkins's schema allows `skipped` on a suite, and not on the root. */
static void write_counts(FILE *file, const struct document *document, bool has_own_case,
			 bool is_root)
{
	size_t counts[CASE_KINDS] = { [BROKEN] = has_own_case };
	double seconds = 0;

	list_for_each(result, document->results) {
		counts[kind_of(result)]++;
		seconds += seconds_of(result);
	}
	list_for_each(node, document->fleet.nodes)
		counts[kind_of_node(node)]++;
	markup(file, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\"",
	       document->results.count + document->fleet.nodes.count + has_own_case, counts[FAILED],
	       counts[BROKEN], seconds);
	if (!is_root)
		markup(file, " skipped=\"%zu\"", counts[SKIPPED]);
}

void junit_write(FILE *file, const struct document *document)
{
	const struct origin *origin = &document->origin;
	struct strings findings = fleet_finding_sentences(&document->fleet);
	struct score score = summary_score(document);

	/* A run that fell short though no result of it failed must not show green. */
	bool has_own_case = *origin->reason || !(score.whole + score.broken + score.corrupt);

	markup(file, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"fabperf\"");
	write_counts(file, document, has_own_case, true);
	markup(file, ">\n  <testsuite name=\"fabperf%s%s\" timestamp=\"%s\"",
	       *origin->acceptance.path ? " " : "", origin->acceptance.path,
	       text_format("%.19s", origin->started).s);
	write_counts(file, document, has_own_case, false);
	markup(file,
	       ">\n    <properties>\n      <property name=\"version\" value=\"%s\"/>\n"
	       "      <property name=\"verdict\" value=\"%s\"/>\n    </properties>\n",
	       origin->version, verdict_names[origin->verdict]);
	list_for_each(result, document->results)
		write_result(file, result);
	for (size_t i = 0; i < document->fleet.nodes.count; i++)
		write_node(file, &document->fleet, i);
	if (has_own_case) {
		open_case(file, "run", "the run as a whole", 0, BROKEN, summary_text(document).s);
		markup(file, "    </testcase>\n");
	}
	markup(file, "    <system-out>");
	write_remarks(file, document);
	write_lines(file, "warning", &document->fleet.cluster.warnings);
	write_lines(file, "note", &document->notes);
	write_lines(file, "finding", &findings);
	strings_free(&findings);
	markup(file, "%s: %s\n</system-out>\n  </testsuite>\n</testsuites>\n",
	       verdict_names[origin->verdict], summary_text(document).s);
}
