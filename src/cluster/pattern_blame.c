/*
 * Which node is at fault in a pattern. Flows that share a bottleneck share it unevenly, and one
 * that fails ends those beside it. So a node is named only for what it does with nothing else
 * running.
 */
#include "cluster/pattern_case.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/suspects.h"
#include "judge/cpu_wait.h"

enum { TRIES = 3, CLEARED_MAX = 32 };

/* The nodes' totals in one direction. Nodes are known here by their place in the order. */
struct inquiry {
	const struct pattern_run *pattern_run;
	unsigned direction;
	double usual, bound;
};

struct low_total {
	size_t place;
	double bytes_per_s;
};

/* What a node moved with nothing else running. */
struct lone_total {
	double bytes_per_s; /* ABSENT if a flow failed */
	double cpu_wait;
	size_t first; /* its partners are those from this place on */
};

static double total_at(const struct pattern_run *pattern_run, size_t place, unsigned direction)
{
	const struct node_share *share = &pattern_run->own->result.shares.each[place];

	return direction == SENDING ? share->sent_bytes_per_s : share->received_bytes_per_s;
}

/* It has as many partners as in the pattern. */
static struct lone_total measure_alone(const struct inquiry *inquiry, const struct spec *spec,
				       size_t place, size_t first)
{
	const struct pattern *pattern = &inquiry->pattern_run->pattern;
	struct match flows[PATTERN_PARTNERS_MAX];
	uint32_t node = pattern->order[place];
	size_t count = 0;

	for (size_t at = first; count < pattern_partners(pattern); at++) {
		uint32_t partner = pattern->order[at % pattern->count];

		if (partner != node)
			flows[count++] = inquiry->direction == SENDING
						 ? (struct match){ node, partner, 0 }
						 : (struct match){ partner, node, 0 };
	}
	struct results results = flow_set_measure(inquiry->pattern_run,
						  (struct flow_set){ flows, count, .spec = spec });
	struct lone_total alone = { known_or(results.each->figures.forward.bytes_per_s,
					     flows_total(&results)),
				    .first = first };

	list_for_each(result, results)
		alone.cpu_wait = fmax(alone.cpu_wait, cpu_wait_of(result));
	if (pattern_check_flows(inquiry->pattern_run, flows, &results))
		alone.bytes_per_s = ABSENT;
	results_free(&results);
	return alone;
}

static size_t best_partner(const struct inquiry *inquiry, size_t place)
{
	const struct pattern_run *pattern_run = inquiry->pattern_run;
	size_t half = pattern_run->pattern.count / 2,
	       best = place < half ? place + half : place - half;
	unsigned opposite = inquiry->direction ^ (SENDING | RECEIVING);

	for (size_t i = 0; i < pattern_run->pattern.count; i++)
		if (i != place && total_at(pattern_run, i, opposite) >
					  known_or(total_at(pattern_run, best, opposite), 0))
			best = i;
	return best;
}

/* The best of its tries. Its neighbours on one side, at least, are behind no uplink. */
static struct lone_total retest(const struct inquiry *inquiry, size_t place)
{
	const struct pattern *pattern = &inquiry->pattern_run->pattern;
	const size_t firsts[TRIES] = { place + 1,
				       place + pattern->count - pattern_partners(pattern),
				       best_partner(inquiry, place) };
	struct lone_total best = { 0 };

	for (size_t i = 0; i < TRIES && best.bytes_per_s < inquiry->bound; i++) {
		struct lone_total alone =
			measure_alone(inquiry, inquiry->pattern_run->own->spec, place, firsts[i]);

		if (!is_known(alone.bytes_per_s) || alone.bytes_per_s > best.bytes_per_s)
			best = alone;
	}
	return best;
}

static struct text switch_of(struct port port)
{
	return text_format("%s%s", *port.pcie_switch ? "the PCIe switch " : "", port.pcie_switch);
}

static struct text numa_node_of(struct port port)
{
	return is_known(port.numa_node) ? text_format("NUMA node %.0f", port.numa_node)
					: text_format("%s", "");
}

static struct port port_on(const struct pattern_run *pattern_run, size_t rail, uint32_t rank)
{
	const struct rail *rails = pattern_run->run->rails.each;

	return setup_device(&rails[pattern_run->own->rails.each[rail]].ranks[rank].setup, 0);
}

/* Gives whether any two of the node's rails have the same of this part. */
static bool tell_shared(const struct pattern_run *pattern_run, uint32_t rank,
			struct text (*part_of)(struct port), char *text)
{
	size_t rails = pattern_run->own->rails.count, length = strlen(text);
	struct set parts = { 0 };

	for (size_t i = 0; i < rails; i++)
		set_add(&parts, part_of(port_on(pattern_run, i, rank)).s);
	set_for_each(part, parts) {
		char names[REASON_MAX] = "";

		for (size_t i = 0; i < rails; i++)
			if (!strcmp(part->text, part_of(port_on(pattern_run, i, rank)).s))
				text_list_add(names, sizeof(names),
					      port_on(pattern_run, i, rank).domain);
		if (*part->text && part->count > 1)
			text_append(text, REASON_MAX, "; %s share %s", names, part->text);
	}
	set_free(&parts);
	return strlen(text) > length;
}

static void tell_rails_apart(const struct inquiry *inquiry, size_t place, size_t first, char *text)
{
	const struct pattern_run *pattern_run = inquiry->pattern_run;
	const struct pattern_case *own = pattern_run->own;
	uint32_t rank = pattern_run->pattern.order[place];
	char figures[REASON_MAX] = "";
	struct spec spec = *own->spec;
	double sum = 0;

	for (size_t i = 0; i < own->rails.count; i++) {
		TEXT_COPY(spec.domain, pattern_run->run->rails.each[own->rails.each[i]].domain.s);

		double total = measure_alone(inquiry, &spec, place, first).bytes_per_s;

		if (!is_known(total))
			return;
		sum += total;
		TEXT_APPEND(figures, "%s%s %s", i ? ", " : "", port_on(pattern_run, i, rank).domain,
			    bit_rate_text(total).s);
	}
	if (sum < inquiry->bound) {
		text_append(text, REASON_MAX, "; one rail at a time it gave %s", figures);
		return;
	}
	text_append(text, REASON_MAX, "; its rails are good apart (%s) and slow together", figures);
	if (!tell_shared(pattern_run, rank, switch_of, text) &&
	    !tell_shared(pattern_run, rank, numa_node_of, text))
		text_append(text, REASON_MAX,
			    "; the system names no PCIe switch or NUMA node that they share");
}

/* Gives whether the node is to blame. */
static bool examine(const struct inquiry *inquiry, const struct low_total *low)
{
	const struct pattern_run *pattern_run = inquiry->pattern_run;
	struct pattern_case *own = pattern_run->own;
	uint32_t rank = pattern_run->pattern.order[low->place];
	char reason[REASON_MAX] = "";

	pattern_run->run->activity = text_format("[%.30s]: retesting %.30s", own->section->name,
						 pattern_node_name(pattern_run, rank));
	pattern_run->run->retests++;

	const struct lone_total best = retest(inquiry, low->place);
	double alone = best.bytes_per_s;

	if (!(alone < inquiry->bound))
		return false;
	if (cpu_wait_explains(best.cpu_wait, alone / inquiry->bound)) {
		strings_add(
			&own->result.warnings,
			"%s was slow in [%s] while a measuring thread waited for its CPU, so the "
			"fabric is not blamed; stop other work there and on its partners",
			pattern_node_name(pattern_run, rank), own->section->name);
		return false;
	}
	TEXT_APPEND(reason,
		    "slow %s in [%s] at %s: %s in all, and at best %s with nothing else running, "
		    "which is %.0f%% of the fleet's %s",
		    inquiry->direction == SENDING ? "sending" : "receiving", own->section->name,
		    size_text(own->result.size).s, bit_rate_text(low->bytes_per_s).s,
		    bit_rate_text(alone).s, 100 * alone / inquiry->usual,
		    bit_rate_text(inquiry->usual).s);
	if (own->rails.count > 1)
		tell_rails_apart(inquiry, low->place, best.first, reason);
	pattern_add_suspect(own,
			    (struct pattern_suspect){ rank, inquiry->direction, .reason = reason });
	return true;
}

static int lowest_first(const void *left, const void *right)
{
	const struct low_total *a = left, *b = right;

	return (a->bytes_per_s > b->bytes_per_s) - (a->bytes_per_s < b->bytes_per_s);
}

/* A limit that the usual node misses too is the fleet's fault, and no node's. */
static void set_bound(struct inquiry *inquiry, double usual)
{
	const struct pattern_run *pattern_run = inquiry->pattern_run;
	double limit = pattern_run->own->section->limits.each[LIMIT_NODE_TOTAL].value;

	inquiry->usual = usual;
	inquiry->bound = MAX(usual * pattern_run->run->cluster->standards.least_bandwidth,
			     limit <= usual ? limit : 0);
}

static void find_slow(const struct pattern_run *pattern_run, unsigned direction)
{
	struct low_total *totals = allocate(pattern_run->pattern.count, sizeof(*totals));
	struct result *summary = &pattern_run->own->result;
	struct inquiry inquiry = { pattern_run, .direction = direction };
	size_t count = 0, cleared = 0;

	for (size_t i = 0; i < pattern_run->pattern.count; i++)
		if (is_known(total_at(pattern_run, i, direction)))
			totals[count++] =
				(struct low_total){ i, total_at(pattern_run, i, direction) };
	qsort(totals, count, sizeof(*totals), lowest_first);
	set_bound(&inquiry, totals[count / 2].bytes_per_s);
	for (const struct low_total *low = totals;
	     low->bytes_per_s < inquiry.bound && summary->status == RESULT_OK; low++) {
		if (cleared == CLEARED_MAX) {
			strings_add_once(&summary->warnings,
					 "many nodes have low totals and are good alone, so the "
					 "rest were not retested; test pairs to find a slow node");
			break;
		}
		cleared += !examine(&inquiry, low);
	}
	free(totals);
}

/* Of two nodes, either could be the slow one. */
void pattern_find_slow(const struct pattern_run *pattern_run)
{
	if (pattern_run->pattern.count < 3)
		return;
	find_slow(pattern_run, SENDING);
	find_slow(pattern_run, RECEIVING);
}

enum fitness { FITNESS_DOUBTFUL, FITNESS_GOOD, FITNESS_BROKEN };

/* Finding the nodes that fail: in pairs, with as little traffic as will do. */
struct search {
	const struct pattern_run *pattern_run;
	struct spec spec;
	enum fitness *fitness; /* for each rank */
	struct match *pairs;
};

static void name_broken(const struct pattern_run *pattern_run, const struct match *pair,
			const struct result *result)
{
	char reason[REASON_MAX] = "";

	TEXT_APPEND(reason, "cannot be measured in [%s], even with %s, which works with others: %s",
		    pattern_run->own->section->name, pattern_node_name(pattern_run, pair->b),
		    result->reason);
	pattern_add_suspect(pattern_run->own,
			    (struct pattern_suspect){ pair->a, SENDING | RECEIVING, true, reason });
}

/* Gives whether any pair worked. */
static bool try_pairs(struct search *search, size_t count)
{
	const struct pattern_run *pattern_run = search->pattern_run;
	const struct coordinator *coordinator = &pattern_run->run->coordinator;
	struct results results = flow_set_measure(
		pattern_run, (struct flow_set){ search->pairs, count, .spec = &search->spec });
	bool has_worked = false;

	for (size_t i = 0; i < count; i++) {
		const struct match *pair = &search->pairs[i];

		if (result_is_whole(&results.each[i])) {
			search->fitness[pair->a] = search->fitness[pair->b] = FITNESS_GOOD;
			has_worked = true;
		} else if (search->fitness[pair->b] == FITNESS_GOOD) {
			search->fitness[pair->a] = FITNESS_BROKEN;
			if (!coordinator->cause.status &&
			    coordinator->nodes[pair->a].presence == NODE_PRESENT &&
			    coordinator->nodes[pair->b].presence == NODE_PRESENT)
				name_broken(pattern_run, pair, &results.each[i]);
		}
	}
	results_free(&results);
	return has_worked;
}

static bool find_good_nodes(struct search *search)
{
	const struct pattern *pattern = &search->pattern_run->pattern;

	for (size_t shift = 0; shift < TRIES && pattern->count > 2; shift++) {
		for (size_t i = 0; i < pattern->count / 2; i++)
			search->pairs[i] = (struct match){
				pattern->order[(2 * i + shift) % pattern->count],
				pattern->order[(2 * i + shift + 1) % pattern->count], 0
			};
		if (try_pairs(search, pattern->count / 2))
			return true;
	}
	return false;
}

/* Gives how many pairs of a doubtful node and a good one there are. */
static size_t pair_with_good_nodes(struct search *search)
{
	const struct pattern *pattern = &search->pattern_run->pattern;
	const uint32_t *end = pattern->order + pattern->count, *good = pattern->order;
	size_t count = 0;

	for (const uint32_t *rank = pattern->order; rank < end; rank++) {
		if (search->fitness[*rank] != FITNESS_DOUBTFUL)
			continue;
		while (good < end && search->fitness[*good] != FITNESS_GOOD)
			good++;
		if (good < end)
			search->pairs[count++] = (struct match){ *rank, *good++, 0 };
	}
	return count;
}

void pattern_find_broken(const struct pattern_run *pattern_run)
{
	size_t ranks = pattern_run->run->coordinator.count;
	struct search search = { pattern_run, *pattern_run->own->spec,
				 allocate(ranks, sizeof(enum fitness)),
				 allocate(ranks, sizeof(struct match)) };

	pattern_run->run->activity = text_format("[%.30s]: looking for the node that failed",
						 pattern_run->own->section->name);
	search.spec.duration_ns = 0;
	search.spec.iterations = 1;
	search.spec.warmup = (struct warmup){ .given = true };
	if (find_good_nodes(&search))
		for (size_t count; (count = pair_with_good_nodes(&search));)
			try_pairs(&search, count);
	free(search.fitness);
	free(search.pairs);
}
