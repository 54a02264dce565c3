#include "report/fleet.h"

#include <stdlib.h>
#include <string.h>

#include "report/check_rows.h"
#include "spec/limits.h"

enum { EXAMPLES_MAX = 4, CABLING_SHOWN = 16, SECTION_SHOWN = 96 };

struct text fleet_rail_name(const struct fleet_rail *rail)
{
	const char *fabric = "";

	list_for_each(column, rail->columns) {
		const char *own = variables_get(&column->options, "fabric");

		fabric = column == rail->columns.each || !strcmp(own, fabric) ? own : "";
	}
	return rail_title(provider_label(rail->provider, fabric).s,
			  *rail->domain ? rail->domain : rail->interface);
}

static const char *contention_title(const struct fleet *fleet,
				    const struct fleet_contention *contention)
{
	const char *title = no_string;

	if (*contention->hostlist)
		string_append(&title, "between %s and the rest", contention->hostlist);
	else
		string_append(&title, "among the fleet's pairs");
	if (*contention->switch_name)
		string_append(&title, ", at %s", contention->switch_name);
	if (contention->rail < fleet->rails.count)
		string_append(&title, " over %s",
			      fleet_rail_name(&fleet->rails.each[contention->rail]).s);
	return title;
}

/* Release 0.2 made a suspect only of an intermittent node that missed a limit. */
static bool is_suspect(const struct fleet *fleet, const struct fleet_intermittent *found)
{
	list_for_each(suspect, fleet->suspects)
		list_for_each(node, suspect->nodes)
			if (*node == found->node && suspect->rail == found->rail &&
			    (suspect->intermittent || suspect->culprit.kind == SUSPECT_NODE))
				return true;
	return false;
}

static struct told_finding *add_finding(struct told_findings *all, const char *kind,
					const char *reason, const char *hostlist, uint64_t rail)
{
	struct told_finding *added = LIST_ADD(*all);

	*added = (struct told_finding){ kind, reason, hostlist, rail, .title = no_string };
	return added;
}

struct told_findings fleet_findings(const struct fleet *fleet)
{
	struct told_findings all = { 0 };
	struct told_finding *added;

	list_for_each(each, fleet->suspects) {
		added = add_finding(&all, "suspect", each->reason, each->culprit.hostlist,
				    each->rail);
		added->title = culprit_title(&each->culprit);
		added->suspect = each;
	}
	list_for_each(each, fleet->contention) {
		added = add_finding(&all, "contention", each->reason, each->hostlist, each->rail);
		added->title = contention_title(fleet, each);
	}
	list_for_each(each, fleet->intermittent) {
		if (is_suspect(fleet, each))
			continue;
		added = add_finding(&all, "intermittent", each->reason, each->host, each->rail);
		string_append(&added->title, "node %s", rail_title(each->host, each->domain).s);
	}
	list_for_each(rail, fleet->rails) {
		if (!*rail->reason)
			continue;
		added = add_finding(&all, FAULT_FINDING, rail->reason, no_string,
				    (uint64_t)(rail - fleet->rails.each));
		string_append(&added->title, "over %s", fleet_rail_name(rail).s);
	}
	return all;
}

void findings_free(struct told_findings *findings)
{
	list_for_each(finding, *findings)
		string_free(finding->title);
	free(findings->each);
}

struct strings fleet_finding_sentences(const struct fleet *fleet)
{
	struct told_findings findings = fleet_findings(fleet);
	struct strings sentences = { 0 };

	list_for_each(each, findings)
		strings_add(&sentences, "%s %s: %s", each->kind, each->title, each->reason);
	findings_free(&findings);
	return sentences;
}

static void summarise_findings(const struct fleet *fleet, struct title *text)
{
	size_t left_over = nearest_count(known_or(fleet->cluster.left_over, 0)), faults = 0;
	size_t contended = nearest_count(known_or(fleet->cluster.only_contended, 0));
	double worst = ABSENT;

	list_for_each(contention, fleet->contention)
		worst = fmax(worst, contention->oversubscription);
	if (is_known(worst))
		TEXT_APPEND(text->s, "; contention of %.1f to 1", worst);
	if (contended)
		TEXT_APPEND(text->s, ", with %s pair%s measured only under it",
			    count_text(contended).s, plural(contended));
	if (fleet->intermittent.count)
		TEXT_APPEND(text->s, "; %s intermittent node%s",
			    count_text(fleet->intermittent.count).s,
			    plural(fleet->intermittent.count));
	list_for_each(rail, fleet->rails)
		faults += *rail->reason != '\0';
	if (faults)
		TEXT_APPEND(text->s, "; a fault on %zu rail%s is not located", faults,
			    plural(faults));
	if (left_over)
		TEXT_APPEND(text->s, "; %s bad figure%s left over, as rare as noise",
			    count_text(left_over).s, plural(left_over));
}

struct title fleet_summary(const struct fleet *fleet)
{
	const double *pairs = fleet->cluster.pairs.with_status;
	size_t suspects = fleet->suspects.count, rails = fleet->rails.count;
	size_t inherited = nearest_count(pairs[STATUS_PAIR_INHERITED]);
	size_t planned = fleet->pairs.count - inherited;
	struct title text = { "" };

	TEXT_APPEND(text.s, "%s suspect%s", suspects ? count_text(suspects).s : "no",
		    plural(MAX(suspects, 1)));
	summarise_findings(fleet, &text);
	TEXT_APPEND(text.s, "; covered %.0f of %zu nodes%s %zu rail%s",
		    known_or(fleet->cluster.nodes_tested, 0), fleet->nodes.count,
		    fleet_has_only_patterns(fleet) ? " and" : ",", rails, plural(rails));
	if (!fleet_has_only_patterns(fleet))
		TEXT_APPEND(text.s, " and %s of %s pairs",
			    count_text(planned - nearest_count(pairs[STATUS_PAIR_UNTESTED])).s,
			    count_text(planned).s);
	if (inherited)
		TEXT_APPEND(text.s, ", besides %s that were good before", count_text(inherited).s);
	if (fleet->cluster.relative == YES)
		TEXT_APPEND(text.s, "; only relative to the fleet's median, as no limit was given");
	return text;
}

const char *culprit_title(const struct culprit *culprit)
{
	const char *title = no_string;

	if (culprit->kind == SUSPECT_LINK && culprit->hosts.count == 2)
		string_append(&title, "link %s - %s", culprit->hosts.each[0],
			      culprit->hosts.each[1]);
	else if (culprit->hosts.count || !culprit->ranks.count)
		string_append(&title, "%s %s", suspect_kind_names[culprit->kind],
			      culprit->hostlist);
	else
		string_append(&title, "rank %zu", (size_t)culprit->ranks.each[0]);
	list_for_each(domain, culprit->domains)
		string_append(&title, "%s%s", domain == culprit->domains.each ? " on " : ", ",
			      *domain);
	if (*culprit->switch_name)
		string_append(&title, ", at %s", culprit->switch_name);
	if (culprit->port != NOT_SET)
		string_append(&title, " port %zu", (size_t)culprit->port);
	return title;
}

static struct text test_name(const char *section, uint64_t size)
{
	return text_format("[%s] %s", text_shortened(section, SECTION_SHOWN).s, size_text(size).s);
}

struct text column_name(const struct fleet_column *column)
{
	return test_name(column->section, column->size);
}

struct text column_title(const struct fleet_column *column)
{
	static const char *const directions[] = { " sent", " received", "" };

	return text_format("%s%s", column_name(column).s, directions[column->direction]);
}

struct text column_text(const struct fleet_column *column, double value)
{
	return value > 0 ? unit_text(column->unit, value) : text_format("-");
}

double column_share(const struct fleet_column *column, double value)
{
	return metric_share(metric_headline(column->test, column->size), value, column->usual);
}

/* A count of bad pairs or nodes says nothing that the suspects do not. */
static void add_summary_faults(struct strings *faults, const struct result *summary)
{
	struct title test = { "" };

	TEXT_APPEND(test.s, "%s over %s", test_name(summary->section, summary->size).s,
		    rail_title(summary->provider, summary->domain).s);
	list_for_each(check, summary->checks) {
		struct text measured = unit_text(check->unit, check->measured);

		if (check->verdict == CHECK_PASS || !strcmp(check->name, BAD_PAIRS_CHECK) ||
		    !strcmp(check->name, INTERMITTENT_CHECK))
			continue;
		if (check->verdict == CHECK_UNMEASURED)
			strings_add(faults, "%s was not measured in %s: %s", check->name, test.s,
				    check->reason);
		else if (!strcmp(check->name, UNDER_LOAD_CHECK))
			strings_add(faults, "with half against half, %s figures of %s miss a limit",
				    measured.s, test.s);
		else if (!strcmp(check->name, limit_names[LIMIT_OVERSUBSCRIPTION]))
			strings_add(faults, "pairs that run at once miss %s in %s: %s against %s",
				    check->name, test.s, measured.s,
				    unit_text(check->unit, check->limit).s);
		else
			strings_add(faults, "the fleet's median misses %s in %s: %s against %s",
				    check->name, test.s, measured.s,
				    unit_text(check->unit, check->limit).s);
	}
}

/* Nor does the count of bad nodes. */
static void add_pattern_fault(struct strings *faults, const struct result *result)
{
	size_t others = !result_is_whole(result);

	list_for_each(check, result->checks)
		others += check->verdict != CHECK_PASS && strcmp(check->name, BAD_NODES_CHECK) != 0;
	if (others)
		strings_add(faults, "%s: %s", result_path_title(result).s, result->reason);
}

struct strings fleet_faults(const struct document *document)
{
	struct strings faults = { 0 };

	list_for_each(result, document->results) {
		if (is_known(result->pairs))
			add_summary_faults(&faults, result);
		else if (result_is_of_pattern(result))
			add_pattern_fault(&faults, result);
		else if (result->node == NOT_SET && !result->nodes.count)
			strings_add(&faults, "%s", result->reason);
		else if (result->corrupt > 0)
			strings_add_once(&faults, result->reason);
	}
	if (*document->origin.reason)
		strings_add_once(&faults, document->origin.reason);
	return faults;
}

static void note_pairs(struct strings *notes, const struct fleet *fleet, enum pair_status status,
		       const char *what)
{
	char examples[TITLE_MAX] = "";
	size_t count = 0;

	list_for_each(pair, fleet->pairs) {
		if (pair->status != status || count++ >= EXAMPLES_MAX)
			continue;
		TEXT_APPEND(examples, "%s%s - %s", count > 1 ? ", " : "",
			    fleet_node_name(fleet, pair->a).s, fleet_node_name(fleet, pair->b).s);
		if (fleet->rails.count > 1 && pair->rail < fleet->rails.count &&
		    *fleet->rails.each[pair->rail].domain)
			TEXT_APPEND(examples, " on %.40s", fleet->rails.each[pair->rail].domain);
	}
	if (count)
		strings_add(notes, "%s pair%s %s: %s%s", count_text(count).s,
			    count > 1 ? "s were" : " was", what, examples,
			    count > EXAMPLES_MAX ? " ..." : "");
}

static void note_distances(struct strings *notes, const struct fleet_rail *rail,
			   const struct fleet_column *column)
{
	char medians[TITLE_MAX] = "";

	list_for_each(each, column->distances)
		TEXT_APPEND(medians, "%s%s %s", *medians ? ", " : "",
			    column_text(column, each->usual).s,
			    each->switches == NOT_SET
				    ? "with no known path"
				    : text_format("through %zu switch%s", (size_t)each->switches,
						  each->switches == 1 ? "" : "es")
					      .s);
	if (column->distances.count > 1)
		strings_add(
			notes,
			"each pair of %s over %s is held against the median at its distance: %s",
			column_name(column).s, fleet_rail_name(rail).s, medians);
}

static void note_cabling(struct strings *notes, const struct strings *cabling)
{
	for (size_t i = 0; i < MIN(cabling->count, CABLING_SHOWN); i++)
		strings_add(notes, "%s", cabling->each[i]);
	if (cabling->count > CABLING_SHOWN)
		strings_add(
			notes,
			"%zu more such cables and leaves are in the JSON, and --dry-run lists them",
			cabling->count - CABLING_SHOWN);
}

struct strings fleet_notes(const struct document *document)
{
	const struct fleet *fleet = &document->fleet;
	struct strings notes = { 0 };

	note_pairs(&notes, fleet, STATUS_PAIR_CROWDED,
		   known_or(fleet->cluster.only_contended, 0) > 0
			   ? "slow while others ran"
			   : "slow only while others ran, and good alone");
	note_pairs(&notes, fleet, STATUS_PAIR_RECOVERED, "bad once, and good when run again");
	note_pairs(&notes, fleet, STATUS_PAIR_UNCONFIRMED, "neither cleared nor blamed");
	list_for_each(rail, fleet->rails)
		list_for_each(column, rail->columns)
			note_distances(&notes, rail, column);
	note_cabling(&notes, &fleet->cluster.topology.cabling);
	list_for_each(rail, fleet->rails)
		if (rail->traffic == TRAFFIC_UNCONFIRMED)
			strings_add(
				&notes,
				"the way of the traffic over %s is not confirmed at every node: "
				"counters are missing, or too coarse for so short a run",
				fleet_rail_name(rail).s);
	check_rows_note_verified(&notes, document);
	strings_extend(&notes, &document->notes);
	return notes;
}

struct strings fleet_departures(const struct fleet *fleet)
{
	struct strings lines = { 0 };

	list_for_each(rail, fleet->rails)
		list_for_each(line, rail->departures)
			strings_add(&lines, "%s%s%s", *line,
				    fleet->rails.count > 1 ? ", over " : "",
				    fleet->rails.count > 1 ? fleet_rail_name(rail).s : "");
	return lines;
}

static int worst_first(const void *left, const void *right)
{
	const struct placing *a = left, *b = right;

	if (a->share != b->share)
		return a->share < b->share ? -1 : 1;
	return a->node < b->node ? -1 : 1;
}

/* Latency varies far more than bandwidth does, so it decides only where it is an outlier. */
static double worst_share(const struct fleet *fleet, size_t node, size_t rail)
{
	double worst[TEST_KINDS] = { ABSENT, ABSENT };

	for (size_t i = 0; i < fleet->rails.each[rail].columns.count; i++) {
		const struct fleet_column *column = &fleet->rails.each[rail].columns.each[i];

		worst[column->test] =
			fmin(worst[column->test],
			     column_share(column, fleet_node_median(fleet, node, rail, i)));
	}
	if (!is_known(worst[TEST_BW]) || worst[TEST_LAT] * fleet->cluster.outlier_latency < 1)
		return known_or(fmin(worst[TEST_LAT], worst[TEST_BW]), 0);
	return worst[TEST_BW];
}

struct placing *fleet_ranking(const struct fleet *fleet, size_t rail)
{
	struct placing *ranking = allocate(fleet->nodes.count, sizeof(*ranking));

	for (size_t node = 0; node < fleet->nodes.count; node++)
		ranking[node] = (struct placing){ node, worst_share(fleet, node, rail) };
	qsort(ranking, fleet->nodes.count, sizeof(*ranking), worst_first);
	return ranking;
}
