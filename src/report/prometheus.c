/* Prometheus text, for node_exporter's textfile collector. Every metric is a gauge. */
#include "report/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/set.h"
#include "report/fleet.h"

/* One with an empty value is left out. */
struct label {
	const char *name, *value;
};

#define LABELS(...) ((const struct label[]){ __VA_ARGS__, { 0 } })

/* The family that samples are being written for. Its heading comes before the first. */
struct family {
	FILE *file;
	const char *name, *help;
	bool is_open;
};

/* `identity` is labels that are already text, or empty. `more` may be NULL. */
static void print_labels(FILE *file, const char *identity, const struct label *more)
{
	fputs(identity, file);
	for (const char *comma = *identity ? "," : ""; more && more->name; more++) {
		if (!more->value || !*more->value)
			continue;
		fprintf(file, "%s%s=\"", comma, more->name);
		for (const char *letter = more->value; *letter; letter++) {
			if (*letter == '"' || *letter == '\\')
				fputc('\\', file);
			fputc(*letter, file);
		}
		fputc('"', file);
		comma = ",";
	}
}

/* The labels as text, to free. */
static char *identity_of(const char *base, const struct label *more)
{
	char *text;
	size_t length;
	FILE *file = open_memstream(&text, &length);

	if (!file)
		out_of_memory();
	print_labels(file, base, more);
	if (fclose(file) || !text)
		out_of_memory();
	return text;
}

/* One series twice would void the file, so twins are numbered. */
static void add_identity(struct strings *identities, struct set *seen, const char *base,
			 const struct label *more)
{
	char *text = identity_of(base, more);
	size_t copy = set_add(seen, text)->count;

	strings_add(identities, "%s%s", text, copy > 1 ? text_format(",copy=\"%zu\"", copy).s : "");
	free(text);
}

static struct text whole_text(uint64_t value)
{
	return value == NOT_SET ? (struct text){ "" } : text_format("%" PRIu64, value);
}

static void put_sample(struct family *family, const char *identity, const struct label *more,
		       double value)
{
	if (!family->is_open)
		fprintf(family->file, "# HELP fabperf_%s %s\n# TYPE fabperf_%s gauge\n",
			family->name, family->help, family->name);
	family->is_open = true;
	fprintf(family->file, "fabperf_%s{", family->name);
	print_labels(family->file, identity, more);
	fprintf(family->file, "} %.10g\n", value);
}

/* A sum for each host, device and kind. */
static void write_event_sums(struct family family, bool as_seconds, const char *run,
			     const struct document *document)
{
	double *sums = allocate(document->events.count, sizeof(*sums));
	struct set series = { 0 };

	list_for_each(event, document->events) {
		char *own = identity_of(run,
					LABELS({ "node", event->host }, { "device", event->device },
					       { "kind", event_kind_names[event->kind] }));

		sums[set_add(&series, own)->index] +=
			known_or(as_seconds ? event->seconds : event->count, 0);
		free(own);
	}
	set_for_each(each, series)
		put_sample(&family, each->text, NULL, sums[each->index]);
	set_free(&series);
	free(sums);
}

static void write_events(FILE *file, const char *run, const struct document *document)
{
	write_event_sums((struct family){ file, "events",
					  "How often it happened, or how many errors there were.",
					  false },
			 false, run, document);
	write_event_sums(
		(struct family){ file, "event_seconds", "How long it lasted, in all.", false },
		true, run, document);
}

static void write_run(FILE *file, const char *run, const struct document *document, bool is_running)
{
	static const enum verdict verdicts[] = { VERDICT_PASS, VERDICT_FAIL, VERDICT_INCOMPLETE };
	struct family started = { file, "run_timestamp_seconds", "When the run began.", false };
	struct family verdict = { file, "verdict", "1 for the run's verdict, else 0.", false };
	struct family running = { file, "running", "1 until the run has ended.", false };
	const struct origin *origin = &document->origin;
	bool is_undecided = is_running && origin->verdict != VERDICT_FAIL && !*origin->reason;
	enum verdict so_far = is_undecided ? VERDICT_INCOMPLETE : origin->verdict;
	struct tm utc = { 0 };

	if (strptime(origin->started, "%Y-%m-%dT%H:%M:%SZ", &utc))
		put_sample(&started, run, NULL, (double)timegm(&utc));
	put_sample(&running, run, NULL, is_running);
	for (size_t i = 0; i < COUNT_OF(verdicts); i++)
		if (!is_undecided || verdicts[i] != VERDICT_PASS) /* whose 0 would raise alerts */
			put_sample(&verdict, run, LABELS({ "verdict", verdict_names[verdicts[i]] }),
				   so_far == verdicts[i]);
	write_events(file, run, document);
}

/* Each result's labels. */
static struct strings identify_all(const struct results *results, const char *run)
{
	struct strings identities = { 0 };
	struct set seen = { 0 };

	list_for_each(result, *results) {
		const char *fabric = provider_of(result->provider)->fabric ? result->fabric : "";

		add_identity(&identities, &seen, run,
			     LABELS({ "section", result->section },
				    { "test", test_names[result->test] },
				    { "provider", result->provider }, { "fabric", fabric },
				    { "endpoint_type", endpoint_text(result->endpoint) },
				    { "op", op_names[result->op] },
				    { "direction", direction_text(result->direction) },
				    { "client", result->ends[CLIENT].host },
				    { "server", result->ends[SERVER].host },
				    { "domain", result->ends[CLIENT].domain },
				    { "rail", result->domain }, { "pattern", result->pattern },
				    { "load", result->load }, { "source", result->source },
				    { "size", whole_text(result->size).s },
				    { "lanes", unit_text(UNIT_COUNT, result->lanes).s }));
	}
	set_free(&seen);
	return identities;
}

static void write_metric(struct family *family, const struct metric *metric,
			 const struct results *results, const struct strings *identities)
{
	for (size_t i = 0; i < identities->count; i++) {
		double value = metric_value(metric, &results->each[i], NULL);

		if (result_is_whole(&results->each[i]) && is_known(value))
			put_sample(family, identities->each[i],
				   LABELS({ "statistic", metric->prometheus.statistic }),
				   metric->unit == UNIT_US ? value * 1e-6 : value);
	}
}

static void write_checks(struct family family, bool as_margins, const struct results *results,
			 const struct strings *identities)
{
	for (size_t i = 0; i < identities->count; i++) {
		list_for_each(check, results->each[i].checks) {
			double value = as_margins ? check->margin : check->verdict == CHECK_PASS;

			if (is_known(value))
				put_sample(
					&family, identities->each[i],
					LABELS({ "check", check->name }, { "where", check->where }),
					value);
		}
	}
}

static void write_shares(struct family family, const struct results *results,
			 const struct strings *identities)
{
	for (size_t i = 0; i < identities->count; i++) {
		list_for_each(share, results->each[i].shares) {
			const double rates[] = { share->sent_bytes_per_s,
						 share->received_bytes_per_s };

			for (size_t way = 0; way < COUNT_OF(rates); way++)
				if (result_is_whole(&results->each[i]) && is_known(rates[way]))
					put_sample(&family, identities->each[i],
						   LABELS({ "node", share->host },
							  { "rank", whole_text(share->node).s },
							  { "traffic", way ? "received" : "sent" }),
						   rates[way]);
		}
	}
}

/* Each node's labels. The rank keeps apart two nodes with one name. */
static struct strings identify_nodes(const struct fleet *fleet, const char *run)
{
	struct strings identities = { 0 };
	struct set seen = { 0 };

	for (size_t i = 0; i < fleet->nodes.count; i++) {
		size_t rank = fleet->nodes.each[i].rank == NOT_SET ? NOT_SET : i;

		add_identity(&identities, &seen, run,
			     LABELS({ "node", fleet_node_name(fleet, i).s },
				    { "rank", whole_text(rank).s }));
	}
	set_free(&seen);
	return identities;
}

/* An index that is no rail's gives empty names. */
static struct fleet_rail rail_at(const struct fleet *fleet, uint64_t index)
{
	return index < fleet->rails.count ? fleet->rails.each[index]
					  : (struct fleet_rail){ .provider = "", .domain = "" };
}

static void write_rail_medians(struct family *family, enum unit unit, const struct fleet *fleet,
			       const struct strings *nodes, size_t node, size_t number)
{
	static const char *const directions[] = { "sending", "receiving", "both" };
	const struct fleet_rail *rail = &fleet->rails.each[number];

	for (size_t i = 0; i < rail->columns.count; i++) {
		const struct fleet_column *column = &rail->columns.each[i];
		double median = fleet_node_median(fleet, node, number, i);

		if (is_known(median) && column->unit == unit)
			put_sample(family, nodes->each[node],
				   LABELS({ "provider", rail->provider }, { "rail", rail->domain },
					  { "section", column->section },
					  { "size", whole_text(column->size).s },
					  { "direction", directions[column->direction] }),
				   unit == UNIT_US ? median * 1e-6 : median);
	}
}

static void write_node_medians(struct family family, enum unit unit, const struct fleet *fleet,
			       const struct strings *nodes)
{
	for (size_t node = 0; node < nodes->count; node++)
		for (size_t rail = 0; rail < fleet->rails.count; rail++)
			write_rail_medians(&family, unit, fleet, nodes, node, rail);
}

static void write_nodes(FILE *file, const struct fleet *fleet, const struct strings *nodes)
{
	struct family family = { file, "node_ok", "1 if it was tested and is no suspect.", false };

	for (size_t i = 0; i < nodes->count; i++)
		put_sample(&family, nodes->each[i], NULL, fleet->nodes.each[i].status == NODE_OK);
	write_node_medians((struct family){ file, "node_bandwidth_bytes_per_second",
					    "The median over a node's partners.", false },
			   UNIT_BYTES_PER_S, fleet, nodes);
	write_node_medians((struct family){ file, "node_latency_seconds",
					    "The median, over a node's partners, of p50.", false },
			   UNIT_US, fleet, nodes);
}

static void write_recovered(FILE *file, const char *run, const struct fleet *fleet,
			    const struct strings *nodes)
{
	struct family ratio = { file, "contention_ratio",
				"Bandwidth of pairs alone, over that of the same pairs at once.",
				false };
	struct family partners = { file, "node_intermittent_pairs",
				   "A node's pairs that were bad, and good when retested.", false };

	list_for_each(each, fleet->contention)
		put_sample(&ratio, run,
			   LABELS({ "group", each->hostlist },
				  { "provider", rail_at(fleet, each->rail).provider },
				  { "rail", rail_at(fleet, each->rail).domain },
				  { "section", each->section },
				  { "size", whole_text(each->size).s }),
			   each->oversubscription);
	list_for_each(each, fleet->intermittent)
		put_sample(&partners, each->node < nodes->count ? nodes->each[each->node] : run,
			   LABELS({ "provider", rail_at(fleet, each->rail).provider },
				  { "rail", rail_at(fleet, each->rail).domain }),
			   (double)each->times.count);
}

static void write_findings(FILE *file, const char *run, const struct document *document)
{
	struct family family = { file, "finding", "1 for each thing that the run found.", false };
	const struct fleet *fleet = &document->fleet;
	struct told_findings findings = fleet_findings(fleet);
	struct strings identities = { 0 };
	struct set seen = { 0 };

	list_for_each(each, findings)
		add_identity(&identities, &seen, run,
			     LABELS({ "kind", each->kind }, { "title", each->title },
				    { "hosts", each->hostlist },
				    { "provider", rail_at(fleet, each->rail).provider },
				    { "rail", rail_at(fleet, each->rail).domain }));
	list_for_each(identity, identities)
		put_sample(&family, *identity, NULL, 1);
	set_free(&seen);
	strings_free(&identities);
	findings_free(&findings);
}

static void write_episodes(struct family family, enum health state, const char *run,
			   const struct burn_in *burn_in, const struct strings *nodes)
{
	for (size_t i = 0; i < burn_in->nodes.count; i++) {
		const struct node_history *node = &burn_in->nodes.each[i];
		double seconds =
			known_or((state == HEALTH_DOWN ? node->down : node->slow).seconds, 0);

		if (i < nodes->count)
			put_sample(&family, nodes->each[i], NULL, seconds);
		else
			put_sample(&family, run, LABELS({ "node", node->host }), seconds);
	}
}

static void write_burn_in(FILE *file, const char *run, const struct document *document,
			  const struct strings *nodes)
{
	struct family length = { file, "burn_in_seconds", "How long the burn-in has run.", false };
	struct family drift = { file, "drift_ratio",
				"A figure in the last quarter of the time, over that in the first.",
				false };

	if (is_known(document->burn_in.seconds))
		put_sample(&length, run, NULL, document->burn_in.seconds);
	write_episodes((struct family){ file, "node_down_seconds", "In all of a burn-in.", false },
		       HEALTH_DOWN, run, &document->burn_in, nodes);
	write_episodes((struct family){ file, "node_slow_seconds", "In all of a burn-in.", false },
		       HEALTH_SLOW, run, &document->burn_in, nodes);
	list_for_each(each, document->burn_in.drift)
		if (is_known(each->last / each->first))
			put_sample(&drift, run, LABELS({ "title", each->test }),
				   each->last / each->first);
}

static void write_fleet(FILE *file, const char *run, const struct document *document)
{
	struct strings nodes = identify_nodes(&document->fleet, run);

	write_nodes(file, &document->fleet, &nodes);
	write_recovered(file, run, &document->fleet, &nodes);
	write_findings(file, run, document);
	write_burn_in(file, run, document, &nodes);
	strings_free(&nodes);
}

/* The results past the first `finished` are still being measured. */
static void write_tests(FILE *file, const char *run, const struct results *results, size_t finished)
{
	struct family family = { file, "test_ok", "1 if it was measured and met its limits.",
				 false };
	struct strings identities = identify_all(results, run);

	for (size_t i = 0; i < MIN(finished, identities.count); i++)
		put_sample(&family, identities.each[i], NULL,
			   !result_exit_status(&results->each[i]));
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

/* A hash of the hosts and the tests. It leaves out a cluster's bad pairs, which come and go. */
static struct text digest_of(const struct document *document)
{
	struct strings parts = identify_all(&document->results, "");
	uint32_t hash = 2166136261; /* FNV-1a */

	list_for_each(node, document->fleet.nodes)
		strings_add(&parts, "%s,", node->host);
	for (size_t i = 0; i < parts.count; i++) {
		if (i < document->results.count && document_is_cluster(document) &&
		    *document->results.each[i].ends[SERVER].host)
			continue;
		for (const char *letter = parts.each[i]; *letter; letter++)
			hash = (hash ^ (unsigned char)*letter) * 16777619;
	}
	strings_free(&parts);
	return text_format("%08" PRIx32, hash);
}

/*
 * The collector merges its folder's files, so every series has these labels. A file's name is
 * what no other file there has, and what a rerun keeps whatever it finds. Free them.
 */
static char *identify_run(const struct document *document, const char *path)
{
	const struct origin *origin = &document->origin;
	const char *output = string_new(path ? basename(path) : digest_of(document).s);
	char *run = identity_of(
		"", LABELS({ "command", origin->command.count > 1 ? origin->command.each[1] : "" },
			   { "file", basename(origin->acceptance.path) },
			   { "target", document->target }, { "output", output }));

	string_free(output);
	return run;
}

void prometheus_write_file(FILE *file, const char *path, const struct document *document,
			   bool is_unfinished, const struct result *running)
{
	char *run = identify_run(document, path);
	struct results borrowed = { 0 };

	list_for_each(result, document->results)
		*LIST_ADD(borrowed) = *result;
	if (running && running->intervals.count) {
		struct result *latest = LIST_ADD(borrowed);

		*latest = *running;
		latest->figures = running->intervals.each[running->intervals.count - 1].figures;
	}
	write_run(file, run, document, is_unfinished);
	write_tests(file, run, &borrowed, document->results.count);
	write_fleet(file, run, document);
	free(borrowed.each);
	free(run);
}

void prometheus_write(FILE *file, const struct document *document)
{
	prometheus_write_file(file, NULL, document, false, NULL);
}
