#include "cluster/patterns.h"

#include <stdlib.h>
#include <string.h>

#include "judge/limits.h"
#include "result/summary.h"

/* Under --rails together, a section's cases on its other rails gain this one. */
static bool join_rail(struct cluster_run *run, const struct section *section,
		      const struct rail *rail, const struct spec *spec)
{
	bool has_joined = false;

	list_for_each(own, run->patterns) {
		if (own->section != section || strcmp(own->spec->provider, spec->provider) != 0 ||
		    own->spec->sizes.each->bytes != spec->sizes.each->bytes)
			continue;
		TEXT_APPEND(own->spec->domain, ",%s", spec->domain);
		*LIST_ADD(own->rails) = cluster_rail_number(run, rail);
		has_joined = true;
	}
	return has_joined;
}

void patterns_plan(struct cluster_run *run, const struct section *section, const struct rail *rail,
		   struct spec *spec)
{
	bool has_joined =
		section->pattern.rails == RAILS_TOGETHER && join_rail(run, section, rail, spec);

	for (enum way way = FORTH; !has_joined && way < section_pattern_ways(section); way++) {
		struct pattern_case *own = LIST_ADD(run->patterns);

		own->section = section;
		own->way = way;
		own->spec = memcpy(allocate(1, sizeof(*spec)), spec, sizeof(*spec));
		*LIST_ADD(own->rails) = cluster_rail_number(run, rail);
		record_init(&result_record, &own->result);
		run->steps += section_pattern_steps(section, &run->pairing);
	}
	free(spec);
}

static bool takes_part(const struct cluster_run *run, const struct pattern_case *own, uint32_t rank)
{
	list_for_each(number, own->rails) {
		const struct rail *rail = &run->rails.each[*number];

		if (rail->matrix.is_out[rank] ||
		    (rail->ranks[rank].failures && !rail->ranks[rank].has_worked))
			return false;
	}
	list_for_each(suspect, own->suspects)
		if (suspect->rank == rank)
			return false;
	return run->coordinator.nodes[rank].presence == NODE_PRESENT;
}

/* Gives how many there are. */
static size_t list_nodes(const struct cluster_run *run, const struct pattern_case *own,
			 uint32_t *order)
{
	const uint32_t *by_leaf = run->rails.each[*own->rails.each].pairing.order;
	size_t count = 0;

	for (uint32_t place = 0; place < run->coordinator.count; place++) {
		order[count] = by_leaf ? by_leaf[place] : place;
		count += takes_part(run, own, order[count]);
	}
	return count;
}

static void begin_result(const struct pattern_run *pattern_run)
{
	struct pattern_case *own = pattern_run->own;
	const struct pattern *pattern = &pattern_run->pattern;
	struct result *result = &own->result;

	result_clear(result);
	result_init(result, own->spec, own->spec->provider, own->spec->endpoint,
		    own->spec->sizes.each->bytes);
	string_set(&result->section, own->section->name);
	string_set(&result->domain, own->spec->domain);
	string_set(own->spec->test == TEST_LAT ? &result->load : &result->pattern,
		   pattern_names[pattern->kind]);
	if (own->way == BACK)
		result->direction = DIRECTION_REVERSE;
	if (own->spec->test == TEST_BW && pattern->count && pattern_is_sampled(pattern))
		result->partners = (double)pattern_partners(pattern);
}

/* Gives -1 if a flow failed. */
static int measure(const struct pattern_run *pattern_run)
{
	struct pattern_case *own = pattern_run->own;
	struct error why;

	begin_result(pattern_run);
	if (!section_check_nodes(own->section, pattern_run->pattern.count, &why) &&
	    (own->spec->test == TEST_LAT ? load_measure : totals_measure)(pattern_run))
		return -1;
	if (!is_known(own->result.steps)) {
		error_describe(&why, STATUS_ERROR, "only %zu of the nodes could take part",
			       pattern_run->pattern.count);
		result_fail(&own->result, &why);
	} else if (own->spec->test == TEST_BW) {
		pattern_find_slow(pattern_run);
	}
	return 0;
}

static void compare_with_baseline(struct cluster_run *run, struct result *result)
{
	const struct metric *metric = &metrics[result->test == TEST_BW ? METRIC_TOTAL : METRIC_P50];

	list_for_each(old, run->cluster->baseline.results) {
		if (strcmp(result_title(old).s, result_title(result).s) != 0 ||
		    old->flows != result->flows || !result_is_whole(old))
			continue;
		double was = metric_value(metric, old, NULL);
		struct check check =
			check_of("baseline", metric,
				 limit_within(metric, was, run->cluster->standards.tolerance),
				 metric_value(metric, result, NULL));

		check.baseline = was;
		checks_add(result, check);
		run->compared++;
		return;
	}
	if (document_is_cluster(&run->cluster->baseline))
		cluster_warn(run, "the baseline lacks %s with as many nodes",
			     result_title(result).s);
}

static void judge(struct cluster_run *run, struct pattern_case *own)
{
	static const struct metric count = { .unit = UNIT_COUNT, .bound = BOUND_MAX };
	struct limits limits = limits_of_all(&own->section->limits);
	struct result *result = &own->result;
	size_t slow = 0;

	list_for_each(suspect, own->suspects) {
		slow += !suspect->is_broken;
		list_for_each(number, own->rails) {
			struct rank_rail *known = &run->rails.each[*number].ranks[suspect->rank];

			known->fails_pattern = true;
			known->failures += suspect->is_broken;
		}
	}
	if (result->status != RESULT_OK)
		return;
	if (is_known(result->partners))
		result->seed = run->pairing.seed;
	if (result->test == TEST_BW)
		checks_add(result, check_of(BAD_NODES_CHECK, &count, 0, (double)slow));
	compare_with_baseline(run, result);
	limits_judge(&limits, result);
}

/* After a failure it is run once more, if the nodes at fault can be left out. */
static void run_case(struct cluster_run *run, struct pattern_case *own, uint32_t *order)
{
	struct pattern_run pattern_run = { run,
					   own,
					   { section_pattern(own->section), order,
					     list_nodes(run, own, order),
					     run->rails.each[*own->rails.each].pairing } };

	pattern_run.pattern.pairing.seed = run->pairing.seed;
	if (measure(&pattern_run) && own->result.status == RESULT_ERROR &&
	    own->result.traffic != TRAFFIC_ELSEWHERE && !run->coordinator.cause.status) {
		size_t before = pattern_run.pattern.count;

		pattern_run.pattern.count = list_nodes(run, own, order);
		if (pattern_run.pattern.count == before)
			pattern_find_broken(&pattern_run);
		pattern_run.pattern.count = list_nodes(run, own, order);
		if (pattern_run.pattern.count < before)
			measure(&pattern_run);
	}
	judge(run, own);
	own->has_run = true;
}

void cluster_patterns(struct cluster_run *run)
{
	uint32_t *order = allocate(run->coordinator.count, sizeof(*order));

	patterns_clear(run);
	list_for_each(own, run->patterns)
		if (!run->coordinator.cause.status)
			run_case(run, own, order);
	free(order);
}

/* A retest has the patterns run again whole, and only that can clear what they missed. */
static void check_earlier_misses(const struct cluster_run *run)
{
	list_for_each(old, run->cluster->earlier.results) {
		bool is_repeated = false;

		list_for_each(own, run->patterns)
			is_repeated |= !strcmp(result_title(old).s, result_title(&own->result).s) &&
				       own->result.shares.count >= old->shares.count &&
				       own->result.checks.count >= old->checks.count;
		if (result_is_of_pattern(old) && old->status == RESULT_FAILED && !is_repeated)
			cluster_add_shortfall(run,
					      "the earlier run failed [%s], which only the same "
					      "test and limits on as many nodes can clear",
					      old->section);
	}
}

void patterns_add_results(struct cluster_run *run)
{
	list_for_each(own, run->patterns) {
		if (!own->has_run)
			continue;
		document_add(run->cluster->document, &own->result);
		list_for_each(suspect, own->suspects)
			if (suspect->is_broken)
				cluster_add_shortfall(run, "%s was left out of [%s]",
						      run->coordinator.nodes[suspect->rank].name.s,
						      own->section->name)
					->node = suspect->rank;
	}
	check_earlier_misses(run);
}

void patterns_clear(struct cluster_run *run)
{
	list_for_each(own, run->patterns) {
		list_for_each(suspect, own->suspects)
			string_free(suspect->reason);
		own->suspects.count = 0;
		own->has_run = false;
		result_clear(&own->result);
	}
}

void patterns_close(struct cluster_run *run)
{
	patterns_clear(run);
	list_for_each(own, run->patterns) {
		free(own->spec);
		free(own->rails.each);
		free(own->suspects.each);
	}
	free(run->patterns.each);
}
