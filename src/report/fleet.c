#include "report/fleet.h"

#include <stdlib.h>
#include <string.h>

#include "model/result.h"

enum { EXAMPLES_MAX = 4 };

static size_t count_pairs(const json_t *document, enum pair_status status)
{
	return json_count_at(json_at(document, "cluster.pairs"), pair_status_names[status]);
}

struct title fleet_summary(const json_t *document)
{
	size_t suspects = json_array_size(json_at(document, "suspects"));
	size_t rails = json_array_size(json_at(document, "rails"));
	size_t inherited = count_pairs(document, STATUS_PAIR_INHERITED);
	size_t planned = json_array_size(json_at(document, "pairs")) - inherited;
	struct title text = { "" };

	TEXT_APPEND(text.s, "%s suspect%s; covered %zu of %zu nodes, %zu rail%s and %s of %s pairs",
		    suspects ? count_text(suspects).s : "no", plural(MAX(suspects, 1)),
		    (size_t)json_count_at(document, "cluster.nodes_tested"),
		    json_array_size(json_at(document, "nodes")), rails, plural(rails),
		    count_text(planned - count_pairs(document, STATUS_PAIR_UNTESTED)).s,
		    count_text(planned).s);
	if (inherited)
		TEXT_APPEND(text.s, ", besides %s that were good before", count_text(inherited).s);
	if (json_flag_at(document, "cluster.relative"))
		TEXT_APPEND(text.s, "; only relative to the fleet's median, as no limit was given");
	return text;
}

struct text fleet_node_name(const json_t *document, size_t index)
{
	const char *host = json_text_at(json_array_get(json_at(document, "nodes"), index), "host");

	return *host ? text_format("%s", host) : text_format("rank %zu", index);
}

struct text fleet_rail_name(const json_t *rail)
{
	return text_format("%.40s%s%.64s", json_text_at(rail, "provider"),
			   json_at(rail, "domain") ? " on " : "", json_text_at(rail, "domain"));
}

static const char *word_at(const json_t *object, const char *key, size_t index)
{
	const char *word = json_string_value(json_array_get(json_at(object, key), index));

	return word ? word : "";
}

struct title fleet_suspect_title(const json_t *suspect)
{
	const char *kind = json_text_at(suspect, "kind");
	struct title title = { "" };

	if (!strcmp(kind, "link"))
		TEXT_APPEND(title.s, "link %s - %s", word_at(suspect, "hosts", 0),
			    word_at(suspect, "hosts", 1));
	else if (json_array_size(json_at(suspect, "hosts")))
		TEXT_APPEND(title.s, "%s %.800s", kind, json_text_at(suspect, "hostlist"));
	else
		TEXT_APPEND(title.s, "rank %lld",
			    json_integer_value(json_array_get(json_at(suspect, "ranks"), 0)));
	for (size_t i = 0; i < json_array_size(json_at(suspect, "domains")); i++)
		TEXT_APPEND(title.s, "%s%s", i ? ", " : " on ", word_at(suspect, "domains", i));
	return title;
}

struct text fleet_column_title(const json_t *column)
{
	const char *direction = json_text_at(column, "direction");

	return text_format("%.100s%s", column_name(column).s,
			   !strcmp(direction, "forward")   ? " sent"
			   : !strcmp(direction, "reverse") ? " received"
							   : "");
}

/* The count of bad pairs says nothing that the suspects do not. */
static void add_summary_faults(json_t *faults, const json_t *summary)
{
	const json_t *check;
	size_t i;

	json_array_foreach(json_at(summary, "checks"), i, check) {
		const char *name = json_text_at(check, "name");
		struct text test = text_format("%.80s over %.40s", column_name(summary).s,
					       fleet_rail_name(summary).s);

		if (strcmp(json_text_at(check, "verdict"), "fail") != 0 ||
		    !strcmp(name, "bad-pairs"))
			continue;
		json_array_append_new(
			faults,
			strcmp(name, "misses-under-load")
				? json_sprintf("the fleet's median misses %s in %s: %s against %s",
					       name, test.s, check_text(check, "measured").s,
					       check_text(check, "limit").s)
				: json_sprintf(
					  "with half against half, %s figures of %s miss a limit",
					  check_text(check, "measured").s, test.s));
	}
}

json_t *fleet_faults(const json_t *document)
{
	json_t *faults = json_array(), *each;
	size_t i;

	json_array_foreach(json_at(document, "results"), i, each) {
		if (json_at(each, "pairs"))
			add_summary_faults(faults, each);
		else if (!json_at(each, "node") && !json_at(each, "nodes"))
			json_array_append_new(faults, json_string(json_text_at(each, "reason")));
	}
	json_array_foreach(json_at(document, "rails"), i, each)
		if (*json_text_at(each, "reason"))
			json_array_append(faults, json_at(each, "reason"));
	return faults;
}

static void note_pairs(json_t *notes, const json_t *document, enum pair_status status,
		       const char *what)
{
	char examples[TITLE_MAX] = "";
	size_t count = 0, i;
	struct pair_row row;
	const json_t *json;

	json_array_foreach(json_at(document, "pairs"), i, json)
		if (pair_row_read(&row, document, json) && row.status == status &&
		    count++ < EXAMPLES_MAX)
			TEXT_APPEND(examples, "%s%s - %s", count > 1 ? ", " : "",
				    fleet_node_name(document, row.a).s,
				    fleet_node_name(document, row.b).s);
	if (count)
		json_array_append_new(notes,
				      json_sprintf("%s pair%s %s: %s%s", count_text(count).s,
						   count > 1 ? "s were" : " was", what, examples,
						   count > EXAMPLES_MAX ? " ..." : ""));
}

json_t *fleet_notes(const json_t *document)
{
	json_t *notes = json_array();

	note_pairs(notes, document, STATUS_PAIR_CROWDED,
		   "slow only while others ran, and good alone");
	note_pairs(notes, document, STATUS_PAIR_RECOVERED, "bad once, and good when run again");
	note_pairs(notes, document, STATUS_PAIR_UNCONFIRMED, "bad, with no retest to say why");
	json_array_extend(notes, json_at(document, "notes"));
	return notes;
}

static int worst_first(const void *left, const void *right)
{
	const struct placing *a = left, *b = right;

	if (a->share != b->share)
		return a->share < b->share ? -1 : 1;
	return a->node < b->node ? -1 : 1;
}

/* Latency varies far more than bandwidth does, so it decides only where it is an outlier. */
static double worst_share(const json_t *document, const json_t *columns, const json_t *medians)
{
	double bandwidth = 0, latency = 0;
	const json_t *column;
	size_t i;

	json_array_foreach(columns, i, column) {
		double share = column_share(column, json_number_value(json_array_get(medians, i)));
		double *worst = strcmp(json_text_at(column, "test"), "lat") ? &bandwidth : &latency;

		if (share > 0 && (*worst <= 0 || share < *worst))
			*worst = share;
	}
	bool is_outlier = latency * json_number_at(document, "cluster.outlier_latency") < 1;

	return bandwidth <= 0 || (latency > 0 && is_outlier && latency < bandwidth) ? latency
										    : bandwidth;
}

struct placing *fleet_ranking(const json_t *document, size_t rail)
{
	const json_t *columns =
		json_at(json_array_get(json_at(document, "rails"), rail), "columns");
	const json_t *nodes = json_at(document, "nodes"), *node;
	struct placing *ranking = calloc(json_array_size(nodes) + 1, sizeof(*ranking));
	size_t i;

	if (!ranking)
		return NULL;
	json_array_foreach(nodes, i, node) {
		const json_t *medians =
			json_at(json_array_get(json_at(node, "rails"), rail), "medians");

		ranking[i] =
			(struct placing){ i, worst_share(document, columns, medians), medians };
	}
	qsort(ranking, json_array_size(nodes), sizeof(*ranking), worst_first);
	return ranking;
}
