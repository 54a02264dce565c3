#include "cluster/pattern_case.h"

#include "judge/checks.h"

enum { WARNINGS_MAX = 8 };

static void add_warnings(struct result *summary, const struct result *flow)
{
	list_for_each(warning, flow->warnings)
		if (summary->warnings.count < WARNINGS_MAX)
			strings_add_once(&summary->warnings, *warning);
}

int pattern_run_flows(const struct pattern_run *pattern_run, struct flows flows,
		      enum purpose purpose, struct staging *staging)
{
	struct cluster_run *run = pattern_run->run;
	struct result *summary = pattern_run->result;
	const struct result *failed = NULL;

	experiment_run(run,
		       &(struct experiment){ (size_t)(pattern_run->test - run->tests.each), purpose,
					     .flows = flows },
		       staging);
	list_for_each(result, staging->results)
		if ((!result_is_whole(result) || result->traffic == TRAFFIC_ELSEWHERE) &&
		    (!failed || (result->corrupt > 0 && !(failed->corrupt > 0))))
			failed = result;
	if (!failed || summary->status != RESULT_OK)
		return summary->status == RESULT_OK ? 0 : -1;

	struct flow flow = flows.each[failed - staging->results.each];

	string_append(&summary->reason, "from %s to %s: %s", rank_name(run, flow.from),
		      rank_name(run, flow.to),
		      result_is_whole(failed) ? "the traffic took another device" : failed->reason);
	add_warnings(summary, failed);
	summary->status = result_is_whole(failed) ? RESULT_ERROR : failed->status;
	summary->traffic = failed->traffic;
	summary->corrupt = failed->corrupt;
	summary->whole = false;
	return -1;
}

struct flows pattern_list_flows(const struct pattern_run *pattern_run, const struct match *first,
				const struct match *end)
{
	struct flows flows = { 0 };

	for (const struct match *match = first; match < end && match->round == first->round;
	     match++) {
		struct flow flow = { match->a, match->b };

		*LIST_ADD(flows) = pattern_run->way == FORTH ? flow : flow_turned(flow);
	}
	return flows;
}

static void describe_path(struct result *summary, const struct result *flow)
{
	string_set(&summary->provider, flow->provider);
	string_set(&summary->fabric, flow->fabric);
	summary->endpoint = flow->endpoint;
	summary->corrupt = flow->corrupt;
	summary->same_host = YES;
	summary->figures.total.iterations = summary->figures.total.seconds = 0;
	record_copy(&settings_record, &summary->settings, &flow->settings);
}

void pattern_add_flow(const struct pattern_run *pattern_run, struct flow flow,
		      const struct result *result)
{
	struct result *summary = pattern_run->result;

	if (!result_has_settings(summary))
		describe_path(summary, result);
	list_for_each(check, result->checks) {
		struct check placed = *check;

		placed.where = no_string;
		string_append(&placed.where, "%s to %s%s%s", rank_name(pattern_run->run, flow.from),
			      rank_name(pattern_run->run, flow.to), *check->where ? ", " : "",
			      check->where);
		checks_keep_worst(summary, &placed);
		string_free(placed.where);
	}
	summary->figures.total.iterations += result->figures.total.iterations;
	summary->figures.total.seconds += result->figures.total.seconds;
	if (result->same_host != YES)
		summary->same_host = NO;
	summary->traffic = MAX(summary->traffic, result->traffic);
	add_warnings(summary, result);
}

struct node_share *pattern_add_share(const struct pattern_run *pattern_run, uint32_t rank)
{
	struct node_share *share = RECORD_ADD(pattern_run->result->shares, node_share);

	share->node = rank;
	string_set(&share->host, rank_name(pattern_run->run, rank));
	return share;
}

void pattern_begin_step(const struct pattern_run *pattern_run, size_t step, size_t steps)
{
	pattern_run->run->activity =
		text_format("[%s] %s: step %zu of %zu", pattern_run->test->section->name,
			    pattern_names[pattern_run->pattern.kind], step + 1, steps);
	pace_begin_step(pattern_run->run, pattern_run->test);
}
