#include "report/patterns.h"

#include <stdlib.h>
#include <string.h>

#include "report/check_rows.h"
#include "report/markup.h"

static void add_total(struct variables *facts, const struct result *result)
{
	const struct flow_rate *slowest = &result->slowest_flow;
	struct title total = { "" }, flows = { "" };

	TEXT_APPEND(total.s, "%s in %.0f flow%s at once",
		    bit_rate_text(result->total_bytes_per_s).s, result->flows,
		    plural(nearest_count(result->flows)));
	if (result->steps > 1)
		TEXT_APPEND(total.s, ", the lowest of %.0f steps", result->steps);
	TEXT_APPEND(flows.s, "median %s, slowest %s (%s to %s)",
		    bit_rate_text(result->figures.total.bytes_per_s).s,
		    bit_rate_text(slowest->bytes_per_s).s, slowest->from, slowest->to);
	variables_set(facts, "total", total.s);
	variables_set(facts, "flows", flows.s);
}

static double sent(const struct node_share *share)
{
	return share->sent_bytes_per_s;
}

static double received(const struct node_share *share)
{
	return share->received_bytes_per_s;
}

static void add_shares(struct variables *facts, const char *name, const struct result *result,
		       double (*rate_of)(const struct node_share *))
{
	double *rates = allocate(result->shares.count, sizeof(*rates)), most = 0;
	const struct node_share *least = NULL;
	struct title text = { "" };

	list_for_each(share, result->shares) {
		rates[share - result->shares.each] = rate_of(share);
		most = fmax(most, rate_of(share));
		if (is_known(rate_of(share)) && (!least || rate_of(share) < rate_of(least)))
			least = share;
	}
	if (least)
		TEXT_APPEND(text.s, "median %s, least %s (%s), most %s",
			    bit_rate_text(median_of(rates, result->shares.count)).s,
			    bit_rate_text(rate_of(least)).s, least->host, bit_rate_text(most).s);
	variables_set(facts, name, text.s);
	free(rates);
}

static struct text latency_text(const struct latency *latency)
{
	return text_format("mean %s, p50 %s, p99 %s", unit_text(UNIT_US, latency->mean).s,
			   unit_text(UNIT_US, latency->p50).s, unit_text(UNIT_US, latency->p99).s);
}

static double impact_on(const struct node_share *share)
{
	return share->loaded_p99_us / share->quiet_p99_us;
}

static void add_impact(struct variables *facts, const struct result *result)
{
	const struct node_share *worst = result->shares.each;
	struct title impact = { "" }, load = { "" };

	list_for_each(share, result->shares)
		worst = impact_on(share) > impact_on(worst) ? share : worst;
	TEXT_APPEND(impact.s, "%s times at the mean and %s at p99",
		    unit_text(UNIT_COUNT, result->impact.mean).s,
		    unit_text(UNIT_COUNT, result->impact.p99).s);
	if (result->shares.count)
		TEXT_APPEND(impact.s, "; most on %s, %s at p99", worst->host,
			    unit_text(UNIT_COUNT, impact_on(worst)).s);
	TEXT_APPEND(load.s, "%s in all, the lowest of %.0f turns",
		    bit_rate_text(result->load_bytes_per_s).s, result->steps);
	variables_set(facts, "quiet", latency_text(&result->quiet_latency_us).s);
	variables_set(facts, "loaded", latency_text(&result->figures.latency_us).s);
	variables_set(facts, "impact", impact.s);
	variables_set(facts, "load", load.s);
}

struct variables pattern_facts(const struct result *result)
{
	struct variables facts = { 0 };

	if (!result_is_whole(result))
		return facts;
	if (is_known(result->total_bytes_per_s))
		add_total(&facts, result);
	add_shares(&facts, "nodes sent", result, sent);
	add_shares(&facts, "nodes received", result, received);
	if (is_known(result->impact.p99))
		add_impact(&facts, result);
	if (is_known(result->partners))
		variables_set(&facts, "sample",
			      text_format("%.0f random partners for each node (seed %zu)",
					  result->partners, (size_t)result->seed)
				      .s);
	return facts;
}

static void print_check(FILE *file, const struct check *check)
{
	static const char *const words[] = { "pass", "FAIL", "NOT MEASURED" };

	fprintf(file, "  %-15s %s: %s against %s%s%s\n", check->name, words[check->verdict],
		is_known(check->measured) ? unit_text(check->unit, check->measured).s : "no figure",
		unit_text(check->unit, check->limit).s, *check->where ? ", on " : "", check->where);
}

/* A port that passes is shown at the first size alone. Other limits of 0 are not shown. */
static bool is_shown(const struct check *check, bool is_later_size)
{
	if (check_is_of_port(check))
		return !is_later_size || check->verdict != CHECK_PASS;
	return check->limit > 0;
}

void patterns_print(FILE *file, const struct document *document)
{
	struct title last = { "" };

	list_for_each(result, document->results) {
		if (!result_is_of_pattern(result))
			continue;
		struct variables facts = pattern_facts(result);
		struct title path = result_path_title(result);

		fprintf(file, "\n%s, %s%s\n", path.s, result_size_text(result).s,
			result_is_whole(result) ? "" : ": not measured");
		list_for_each(fact, facts)
			fprintf(file, "  %-15s %s\n", fact->name, fact->value);
		list_for_each(check, result->checks)
			if (result_is_whole(result) && is_shown(check, !strcmp(path.s, last.s)))
				print_check(file, check);
		last = path;
		variables_free(&facts);
	}
}

static void write_shares(FILE *file, const struct result *result)
{
	static const char *const titles[TEST_KINDS][4] = {
		[TEST_LAT] = { "Node", ">Quiet p99", ">Loaded p99" },
		[TEST_BW] = { "Node", ">Sent", ">Received" },
	};
	bool is_latency = result->test == TEST_LAT;
	enum unit unit = is_latency ? UNIT_US : UNIT_BYTES_PER_S;

	markup(file, "<details><summary>Each node</summary>\n");
	html_open_table(file, titles[result->test]);
	list_for_each(share, result->shares)
		markup(file, "<tr><td>%s</td><td class=n>%s</td><td class=n>%s</td></tr>\n",
		       share->host,
		       unit_text(unit, is_latency ? share->quiet_p99_us : sent(share)).s,
		       unit_text(unit, is_latency ? share->loaded_p99_us : received(share)).s);
	html_close_table(file);
	markup(file, "</details>\n");
}

/* All the bars have one scale. */
static void write_load_bars(FILE *file, const struct latency *quiet, const struct latency *loaded)
{
	const struct {
		const char *name;
		double us[2];
	} rows[] = { { "p50", { quiet->p50, loaded->p50 } },
		     { "mean", { quiet->mean, loaded->mean } },
		     { "p99", { quiet->p99, loaded->p99 } } };
	double longest = fmax(fmax(quiet->p99, loaded->p99), fmax(quiet->mean, loaded->mean));

	markup(file, "<figure class=load>\n");
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		markup(file, "<b>%s</b>", rows[i].name);
		for (int is_loaded = 0; is_loaded <= 1; is_loaded++) {
			const char *word = is_loaded ? "loaded" : "quiet";
			double us = rows[i].us[is_loaded];

			markup(file,
			       "<span>%s</span><span class=%s><i "
			       "style=width:%.1f%%></i>%s</span>\n",
			       word, word, 80 * known_or(us / longest, 0),
			       unit_text(UNIT_US, us).s);
		}
	}
	markup(file, "</figure>\n");
}

void html_patterns(FILE *file, const struct document *document)
{
	list_for_each(result, document->results) {
		if (!result_is_of_pattern(result) || !result_is_whole(result))
			continue;
		struct variables facts = pattern_facts(result);

		markup(file, "<section class=pattern><h2>%s <small>%s, %s</small></h2>\n",
		       result->test == TEST_LAT ? "Latency under load" : "All at once",
		       result_path_title(result).s, result_size_text(result).s);
		if (is_known(result->impact.p99))
			write_load_bars(file, &result->quiet_latency_us,
					&result->figures.latency_us);
		html_open_table(file, (const char *const[]){ "Figure", "Measured", NULL });
		list_for_each(fact, facts)
			markup(file, "<tr><td>%s</td><td>%s</td></tr>\n", fact->name, fact->value);
		html_close_table(file);
		write_shares(file, result);
		markup(file, "</section>\n");
		variables_free(&facts);
	}
}
