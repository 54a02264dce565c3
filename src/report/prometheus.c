/* Prometheus text, for node_exporter's textfile collector. Every metric is a gauge. */
#include "report/formats.h"

#include <string.h>
#include <time.h>

#include "model/result.h"
#include "report/fleet.h"

enum { LABELS_MAX = 4096, VALUE_MAX = 256 };

struct labels {
	char s[LABELS_MAX];
};

/* The family that samples are being written for. Its heading comes before the first. */
struct family {
	FILE *file;
	const char *name, *help;
	bool is_open;
};

static const struct figure {
	const char *name, *help, *key, *statistic;
	double scale;
} figures[] = {
	{ "latency_seconds", "Half a round trip, or a whole read or atomic.", "latency_us.min",
	  "min", 1e-6 },
	{ NULL, NULL, "latency_us.mean", "mean", 1e-6 },
	{ NULL, NULL, "latency_us.p50", "p50", 1e-6 },
	{ NULL, NULL, "latency_us.p99", "p99", 1e-6 },
	{ NULL, NULL, "latency_us.p99_9", "p99.9", 1e-6 },
	{ NULL, NULL, "latency_us.max", "max", 1e-6 },
	{ "bandwidth_bytes_per_second", "Payload that arrived.", "bytes_per_s", NULL, 1 },
	{ "messages_per_second", "Messages that arrived.", "messages_per_s", NULL, 1 },
	{ "link_share_ratio", "Bandwidth over the link's rate.", "link_share", NULL, 1 },
	{ "lost_messages", "Datagrams that did not arrive.", "lost", NULL, 1 },
	{ "spread_ratio", "The range of repeated runs over their median.", "repeats.spread", NULL,
	  1 },
};

static void add_label(struct labels *labels, const char *name, const char *value)
{
	char cut[VALUE_MAX], escaped[2 * VALUE_MAX], *to = escaped;

	for (value = text_escape(cut, sizeof(cut), value); *value; *to++ = *value++)
		if (*value == '"' || *value == '\\')
			*to++ = '\\';
	*to = '\0';
	if (*escaped && strlen(labels->s) + sizeof(escaped) + VALUE_MAX < LABELS_MAX)
		TEXT_APPEND(labels->s, "%s%s=\"%s\"", *labels->s ? "," : "", name, escaped);
}

static void put_sample(struct family *family, const struct labels *labels, double value)
{
	if (!family->is_open)
		fprintf(family->file, "# HELP fabperf_%s %s\n# TYPE fabperf_%s gauge\n",
			family->name, family->help, family->name);
	family->is_open = true;
	fprintf(family->file, "fabperf_%s{%s} %.10g\n", family->name, labels->s, value);
}

/* The collector merges its folder's files, so even these say which run they are of. */
static void write_run(FILE *file, const json_t *document)
{
	static const char *const verdicts[] = { "pass", "fail", "incomplete" };
	struct family started = { file, "run_timestamp_seconds", "When the run began.", false };
	struct family verdict = { file, "verdict", "1 for the run's verdict, else 0.", false };
	struct labels labels = { "" };
	struct tm utc = { 0 };

	add_label(&labels, "command",
		  json_string_value(json_array_get(json_at(document, "command"), 1)));
	add_label(&labels, "file", basename(json_text_at(document, "acceptance.path")));
	add_label(&labels, "target", json_text_at(document, "target"));
	if (strptime(json_text_at(document, "started"), "%Y-%m-%dT%H:%M:%SZ", &utc))
		put_sample(&started, &labels, (double)timegm(&utc));
	for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
		struct labels own = labels;

		add_label(&own, "verdict", verdicts[i]);
		put_sample(&verdict, &own, !strcmp(json_text_at(document, "verdict"), verdicts[i]));
	}
}

static struct labels identify(const json_t *result)
{
	static const char *const texts[][2] = {
		{ "section", "section" },
		{ "test", "test" },
		{ "provider", "provider" },
		{ "endpoint_type", "endpoint" },
		{ "op", "op" },
		{ "direction", "direction" },
		{ "client", "client.host" },
		{ "server", "server.host" },
		{ "domain", "client.domain" },
		{ "rail", "domain" },
		{ "source", "source" },
	};
	static const char *const counts[] = { "size", "lanes" };
	struct labels labels;

	*labels.s = '\0';
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		add_label(&labels, texts[i][0], json_text_at(result, texts[i][1]));
	for (size_t i = 0; i < COUNT_OF(counts); i++)
		if (json_at(result, counts[i]))
			add_label(
				&labels, counts[i],
				text_format("%lld", json_integer_value(json_at(result, counts[i])))
					.s);
	return labels;
}

/* Each result's labels. One series twice would void the file, so twins are numbered. */
static json_t *identify_all(const json_t *results)
{
	json_t *identities = json_array(), *seen = json_object(), *result;
	size_t i;

	json_array_foreach(results, i, result) {
		struct labels labels = identify(result);
		json_int_t copy = json_integer_value(json_object_get(seen, labels.s)) + 1;

		json_object_set_new(seen, labels.s, json_integer(copy));
		if (copy > 1)
			TEXT_APPEND(labels.s, ",copy=\"%lld\"", copy);
		json_array_append_new(identities, json_string(labels.s));
	}
	json_decref(seen);
	return identities;
}

static void recall(struct labels *labels, const json_t *identities, size_t index)
{
	TEXT_COPY(labels->s, json_string_value(json_array_get(identities, index)));
}

static void write_figure(struct family *family, const struct figure *figure, const json_t *results,
			 const json_t *identities)
{
	const json_t *result;
	struct labels labels;
	size_t i;

	json_array_foreach(results, i, result) {
		if (!result_is_whole(result) || !json_at(result, figure->key))
			continue;
		recall(&labels, identities, i);
		add_label(&labels, "statistic", figure->statistic);
		put_sample(family, &labels, json_number_at(result, figure->key) * figure->scale);
	}
}

static void write_checks(struct family *family, bool as_margins, const json_t *results,
			 const json_t *identities)
{
	const json_t *result, *check;
	struct labels labels;
	size_t i, j;

	json_array_foreach(results, i, result) {
		json_array_foreach(json_at(result, "checks"), j, check) {
			recall(&labels, identities, i);
			add_label(&labels, "check", json_text_at(check, "name"));
			add_label(&labels, "where", json_text_at(check, "where"));
			if (!as_margins)
				put_sample(family, &labels,
					   !strcmp(json_text_at(check, "verdict"), "pass"));
			else if (json_at(check, "margin"))
				put_sample(family, &labels, json_number_at(check, "margin"));
		}
	}
}

/* The rank keeps apart two nodes with one name. */
static struct labels identify_node(const json_t *document, size_t index)
{
	struct labels labels;

	*labels.s = '\0';
	add_label(&labels, "node", fleet_node_name(document, index).s);
	if (json_at(json_array_get(json_at(document, "nodes"), index), "rank"))
		add_label(&labels, "rank", text_format("%zu", index).s);
	return labels;
}

static void write_node_medians(struct family *family, const char *unit, double scale,
			       const json_t *document)
{
	const json_t *node, *rail, *column;
	size_t i, j, k;

	json_array_foreach(json_at(document, "nodes"), i, node) {
		json_array_foreach(json_at(document, "rails"), j, rail) {
			const json_t *medians =
				json_at(json_array_get(json_at(node, "rails"), j), "medians");

			json_array_foreach(json_at(rail, "columns"), k, column) {
				const char *direction = json_text_at(column, "direction");
				double median = json_number_value(json_array_get(medians, k));
				struct labels labels = identify_node(document, i);

				add_label(&labels, "provider", json_text_at(rail, "provider"));
				add_label(&labels, "rail", json_text_at(rail, "domain"));
				add_label(&labels, "section", json_text_at(column, "section"));
				add_label(&labels, "size",
					  text_format("%.0f", json_number_at(column, "size")).s);
				add_label(&labels, "direction",
					  !strcmp(direction, "forward")	  ? "sending"
					  : !strcmp(direction, "reverse") ? "receiving"
									  : direction);
				if (median > 0 && !strcmp(json_text_at(column, "unit"), unit))
					put_sample(family, &labels, median * scale);
			}
		}
	}
}

static void write_nodes(FILE *file, const json_t *document)
{
	struct family family = { file, "node_ok", "1 if it was tested and is no suspect.", false };
	const json_t *node;
	size_t i;

	json_array_foreach(json_at(document, "nodes"), i, node) {
		struct labels labels = identify_node(document, i);

		put_sample(&family, &labels, !strcmp(json_text_at(node, "status"), "ok"));
	}
	family = (struct family){ file, "node_bandwidth_bytes_per_second",
				  "The median over a node's partners.", false };
	write_node_medians(&family, "bytes_per_s", 1, document);
	family = (struct family){ file, "node_latency_seconds",
				  "The median, over a node's partners, of p50.", false };
	write_node_medians(&family, "us", 1e-6, document);
}

void prometheus_write(FILE *file, const json_t *document)
{
	const json_t *results = json_at(document, "results"), *result;
	struct family family = { file, "test_ok", "1 if it was measured and met its limits.",
				 false };
	json_t *identities = identify_all(results);
	struct labels labels;
	size_t i;

	write_run(file, document);
	json_array_foreach(results, i, result) {
		recall(&labels, identities, i);
		put_sample(&family, &labels, !result_exit_status(result));
	}
	for (i = 0; i < COUNT_OF(figures); i++) {
		if (figures[i].name)
			family = (struct family){ file, figures[i].name, figures[i].help, false };
		write_figure(&family, &figures[i], results, identities);
	}
	family = (struct family){ file, "check_ok", "1 if the limit was met.", false };
	write_checks(&family, false, results, identities);
	family = (struct family){ file, "check_margin_ratio",
				  "Room to the limit, over the limit. Negative if missed.", false };
	write_checks(&family, true, results, identities);
	write_nodes(file, document);
	json_decref(identities);
}
