/* Prometheus text, for node_exporter's textfile collector. Every metric is a gauge. */
#include "report/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/set.h"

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

/* The collector merges its folder's files, so each series says which run it is of. */
static void identify_run(struct labels *labels, const struct document *document)
{
	const struct origin *origin = &document->origin;

	add_label(labels, "command", origin->command.count > 1 ? origin->command.each[1] : "");
	add_label(labels, "file", basename(origin->acceptance.path));
	add_label(labels, "target", document->target);
}

/* A sum for each host, device and kind. */
static void write_event_sums(struct family family, bool as_seconds, const struct document *document)
{
	double *sums = allocate(document->events.count, sizeof(*sums));
	struct set series = { 0 };
	struct labels labels;

	list_for_each(event, document->events) {
		*labels.s = '\0';
		identify_run(&labels, document);
		add_label(&labels, "node", event->host);
		add_label(&labels, "device", event->device);
		add_label(&labels, "kind", event_kind_names[event->kind]);
		sums[set_add(&series, labels.s)->index] +=
			known_or(as_seconds ? event->seconds : event->count, 0);
	}
	set_for_each(each, series) {
		TEXT_COPY(labels.s, each->text);
		put_sample(&family, &labels, sums[each->index]);
	}
	set_free(&series);
	free(sums);
}

static void write_events(FILE *file, const struct document *document)
{
	write_event_sums((struct family){ file, "events",
					  "How often it happened, or how many errors there were.",
					  false },
			 false, document);
	write_event_sums(
		(struct family){ file, "event_seconds", "How long it lasted, in all.", false },
		true, document);
}

static void write_run(FILE *file, const struct document *document, bool is_running)
{
	static const enum verdict verdicts[] = { VERDICT_PASS, VERDICT_FAIL, VERDICT_INCOMPLETE };
	struct family started = { file, "run_timestamp_seconds", "When the run began.", false };
	struct family verdict = { file, "verdict", "1 for the run's verdict, else 0.", false };
	struct family running = { file, "running", "1 until the run has ended.", false };
	const struct origin *origin = &document->origin;
	bool is_undecided = is_running && origin->verdict != VERDICT_FAIL && !*origin->reason;
	enum verdict so_far = is_undecided ? VERDICT_INCOMPLETE : origin->verdict;
	struct labels labels = { "" };
	struct tm utc = { 0 };

	identify_run(&labels, document);
	if (strptime(origin->started, "%Y-%m-%dT%H:%M:%SZ", &utc))
		put_sample(&started, &labels, (double)timegm(&utc));
	put_sample(&running, &labels, is_running);
	for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
		struct labels own = labels;

		add_label(&own, "verdict", verdict_names[verdicts[i]]);
		if (!is_undecided || verdicts[i] != VERDICT_PASS) /* whose 0 would raise alerts */
			put_sample(&verdict, &own, so_far == verdicts[i]);
	}
	write_events(file, document);
}

static void identify(struct labels *labels, const struct result *result)
{
	*labels->s = '\0';
	add_label(labels, "section", result->section);
	add_label(labels, "test", test_names[result->test]);
	add_label(labels, "provider", result->provider);
	if (provider_of(result->provider)->fabric)
		add_label(labels, "fabric", result->fabric);
	add_label(labels, "endpoint_type", endpoint_text(result->endpoint));
	add_label(labels, "op", op_names[result->op]);
	add_label(labels, "direction", direction_text(result->direction));
	add_label(labels, "client", result->ends[CLIENT].host);
	add_label(labels, "server", result->ends[SERVER].host);
	add_label(labels, "domain", result->ends[CLIENT].domain);
	add_label(labels, "rail", result->domain);
	add_label(labels, "pattern", result->pattern);
	add_label(labels, "load", result->load);
	add_label(labels, "source", result->source);
	if (result->size != NOT_SET)
		add_label(labels, "size", text_format("%" PRIu64, result->size).s);
	add_label(labels, "lanes", unit_text(UNIT_COUNT, result->lanes).s);
}

/* Each result's labels. One series twice would void the file, so twins are numbered. */
static struct strings identify_all(const struct results *results)
{
	struct strings identities = { 0 };
	struct set seen = { 0 };
	struct labels labels;

	list_for_each(result, *results) {
		identify(&labels, result);

		size_t copy = set_add(&seen, labels.s)->count;

		if (copy > 1)
			TEXT_APPEND(labels.s, ",copy=\"%zu\"", copy);
		strings_add(&identities, "%s", labels.s);
	}
	set_free(&seen);
	return identities;
}

static void write_metric(struct family *family, const struct metric *metric,
			 const struct results *results, const struct strings *identities)
{
	struct labels labels;

	for (size_t i = 0; i < identities->count; i++) {
		double value = metric_value(metric, &results->each[i], NULL);

		if (!result_is_whole(&results->each[i]) || !is_known(value))
			continue;
		TEXT_COPY(labels.s, identities->each[i]);
		add_label(&labels, "statistic", metric->prometheus.statistic);
		put_sample(family, &labels, metric->unit == UNIT_US ? value * 1e-6 : value);
	}
}

static void write_checks(struct family family, bool as_margins, const struct results *results,
			 const struct strings *identities)
{
	struct labels labels;

	for (size_t i = 0; i < identities->count; i++) {
		list_for_each(check, results->each[i].checks) {
			TEXT_COPY(labels.s, identities->each[i]);
			add_label(&labels, "check", check->name);
			add_label(&labels, "where", check->where);
			if (!as_margins)
				put_sample(&family, &labels, check->verdict == CHECK_PASS);
			else if (is_known(check->margin))
				put_sample(&family, &labels, check->margin);
		}
	}
}

static void write_shares(struct family family, const struct results *results,
			 const struct strings *identities)
{
	struct labels labels;

	for (size_t i = 0; i < identities->count; i++) {
		list_for_each(share, results->each[i].shares) {
			const double rates[] = { share->sent_bytes_per_s,
						 share->received_bytes_per_s };

			for (size_t way = 0; way < COUNT_OF(rates); way++) {
				TEXT_COPY(labels.s, identities->each[i]);
				add_label(&labels, "node", share->host);
				add_label(&labels, "rank", text_format("%" PRIu64, share->node).s);
				add_label(&labels, "traffic", way ? "received" : "sent");
				if (result_is_whole(&results->each[i]) && is_known(rates[way]))
					put_sample(&family, &labels, rates[way]);
			}
		}
	}
}

/* The rank keeps apart two nodes with one name. */
static void identify_node(struct labels *labels, const struct fleet *fleet, size_t node)
{
	*labels->s = '\0';
	add_label(labels, "node", fleet_node_name(fleet, node).s);
	if (fleet->nodes.each[node].rank != NOT_SET)
		add_label(labels, "rank", text_format("%zu", node).s);
}

static void add_rail_labels(struct labels *labels, const struct fleet *fleet, uint64_t rail)
{
	add_label(labels, "provider",
		  rail < fleet->rails.count ? fleet->rails.each[rail].provider : "");
	add_label(labels, "rail", rail < fleet->rails.count ? fleet->rails.each[rail].domain : "");
}

static void write_rail_medians(struct family *family, enum unit unit, const struct fleet *fleet,
			       size_t node, size_t number)
{
	static const char *const directions[] = { "sending", "receiving", "both" };
	const struct fleet_rail *rail = &fleet->rails.each[number];
	struct labels labels;

	for (size_t i = 0; i < rail->columns.count; i++) {
		const struct fleet_column *column = &rail->columns.each[i];
		double median = fleet_node_median(fleet, node, number, i);

		if (!is_known(median) || column->unit != unit)
			continue;
		identify_node(&labels, fleet, node);
		add_rail_labels(&labels, fleet, number);
		add_label(&labels, "section", column->section);
		add_label(&labels, "size", text_format("%" PRIu64, column->size).s);
		add_label(&labels, "direction", directions[column->direction]);
		put_sample(family, &labels, unit == UNIT_US ? median * 1e-6 : median);
	}
}

static void write_node_medians(struct family family, enum unit unit, const struct fleet *fleet)
{
	for (size_t node = 0; node < fleet->nodes.count; node++)
		for (size_t rail = 0; rail < fleet->rails.count; rail++)
			write_rail_medians(&family, unit, fleet, node, rail);
}

static void write_nodes(FILE *file, const struct fleet *fleet)
{
	struct family family = { file, "node_ok", "1 if it was tested and is no suspect.", false };
	struct labels labels;

	for (size_t node = 0; node < fleet->nodes.count; node++) {
		identify_node(&labels, fleet, node);
		put_sample(&family, &labels, fleet->nodes.each[node].status == NODE_OK);
	}
	write_node_medians((struct family){ file, "node_bandwidth_bytes_per_second",
					    "The median over a node's partners.", false },
			   UNIT_BYTES_PER_S, fleet);
	write_node_medians((struct family){ file, "node_latency_seconds",
					    "The median, over a node's partners, of p50.", false },
			   UNIT_US, fleet);
}

static void write_findings(FILE *file, const struct fleet *fleet)
{
	struct family ratio = { file, "contention_ratio",
				"Bandwidth of pairs alone, over that of the same pairs at once.",
				false };
	struct family partners = { file, "node_intermittent_pairs",
				   "A node's pairs that were bad, and good when retested.", false };

	list_for_each(contention, fleet->contention) {
		struct labels labels = { "" };

		add_label(&labels, "group", contention->hostlist);
		add_rail_labels(&labels, fleet, contention->rail);
		add_label(&labels, "section", contention->section);
		add_label(&labels, "size", text_format("%" PRIu64, contention->size).s);
		put_sample(&ratio, &labels, contention->oversubscription);
	}
	list_for_each(found, fleet->intermittent) {
		struct labels labels = { "" };

		if (found->node < fleet->nodes.count)
			identify_node(&labels, fleet, found->node);
		add_rail_labels(&labels, fleet, found->rail);
		put_sample(&partners, &labels, (double)found->times.count);
	}
}

static void write_episodes(struct family family, enum health state, const struct document *document)
{
	for (size_t i = 0; i < document->burn_in.nodes.count; i++) {
		const struct node_history *node = &document->burn_in.nodes.each[i];
		struct labels labels = { "" };

		if (i < document->fleet.nodes.count)
			identify_node(&labels, &document->fleet, i);
		else
			add_label(&labels, "node", node->host);
		put_sample(&family, &labels,
			   known_or((state == HEALTH_DOWN ? node->down : node->slow).seconds, 0));
	}
}

static void write_burn_in(FILE *file, const struct document *document)
{
	struct family length = { file, "burn_in_seconds", "How long the burn-in has run.", false };
	struct family drift = { file, "drift_ratio",
				"A figure in the last quarter of the time, over that in the first.",
				false };
	struct labels labels = { "" };

	add_label(&labels, "file", basename(document->origin.acceptance.path));
	add_label(&labels, "target", document->target);
	if (is_known(document->burn_in.seconds))
		put_sample(&length, &labels, document->burn_in.seconds);
	write_episodes((struct family){ file, "node_down_seconds", "In all of a burn-in.", false },
		       HEALTH_DOWN, document);
	write_episodes((struct family){ file, "node_slow_seconds", "In all of a burn-in.", false },
		       HEALTH_SLOW, document);
	list_for_each(each, document->burn_in.drift) {
		struct labels own = labels;

		add_label(&own, "title", each->test);
		if (is_known(each->last / each->first))
			put_sample(&drift, &own, each->last / each->first);
	}
}

/* The results past the first `finished` are still being measured. */
static void write_tests(FILE *file, const struct results *results, size_t finished)
{
	struct family family = { file, "test_ok", "1 if it was measured and met its limits.",
				 false };
	struct strings identities = identify_all(results);
	struct labels labels;

	for (size_t i = 0; i < MIN(finished, identities.count); i++) {
		TEXT_COPY(labels.s, identities.each[i]);
		put_sample(&family, &labels, !result_exit_status(&results->each[i]));
	}
	metric_for_each(metric) {
		if (!metric->prometheus.name)
			continue;
		if (strcmp(metric->prometheus.name, family.name) != 0)
			family = (struct family){ file, metric->prometheus.name,
						  metric->prometheus.help, false };
		write_metric(&family, metric, results, &identities);
	}
	write_checks((struct family){ file, "check_ok", "1 if the limit was met.", false }, false,
		     results, &identities);
	write_checks((struct family){ file, "check_margin_ratio",
				      "Room to the limit, over the limit. Negative if missed.",
				      false },
		     true, results, &identities);
	write_shares((struct family){ file, "node_total_bytes_per_second",
				      "What a node moved in a pattern, with all its partners.",
				      false },
		     results, &identities);
	strings_free(&identities);
}

void prometheus_write(FILE *file, const struct document *document)
{
	write_run(file, document, false);
	write_tests(file, &document->results, document->results.count);
	write_nodes(file, &document->fleet);
	write_findings(file, &document->fleet);
	write_burn_in(file, document);
}

void prometheus_write_unfinished(FILE *file, const struct document *document,
				 const struct result *running)
{
	struct results borrowed = { 0 };

	list_for_each(result, document->results)
		*LIST_ADD(borrowed) = *result;
	if (running && running->intervals.count) {
		struct result *latest = LIST_ADD(borrowed);

		*latest = *running;
		latest->figures = running->intervals.each[running->intervals.count - 1].figures;
	}
	write_run(file, document, true);
	write_tests(file, &borrowed, document->results.count);
	write_nodes(file, &document->fleet);
	write_findings(file, &document->fleet);
	write_burn_in(file, document);
	free(borrowed.each);
}
