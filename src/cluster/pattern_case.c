#include "cluster/pattern_case.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/ports.h"
#include "judge/limits.h"
#include "judge/repeats.h"
#include "run/measure.h"

enum { WARNINGS_MAX = 8 };

static int keep_result(void *context, size_t index, struct result *result, struct error *err)
{
	struct results *results = context;

	(void)err;
	results->each[index] = *result;
	record_init(&result_record, result);
	return 0;
}

/* A read's data flows to its client. */
static uint32_t rank_at(const struct spec *spec, const struct match *flow, enum end end)
{
	return (end == CLIENT) != (spec->test == TEST_BW && spec->op == OP_READ) ? flow->a
										 : flow->b;
}

struct results flow_set_measure(const struct pattern_run *pattern_run, struct flow_set set)
{
	struct coordinator *coordinator = &pattern_run->run->coordinator;
	struct results results = { allocate(set.count, sizeof(struct result)), set.count };
	struct step step;

	step_open(&step, coordinator, set.count);
	step.counts_overlap = set.spec->test == TEST_BW;
	step.meanwhile = set.meanwhile;
	step.context = set.context;
	for (const struct match *flow = set.flows; flow < set.flows + set.count; flow++)
		step_add(&step, &coordinator->nodes[rank_at(set.spec, flow, CLIENT)],
			 &coordinator->nodes[rank_at(set.spec, flow, SERVER)], set.spec)
			->keeps_paths = true;
	step_measure(&step, &(struct observer){ keep_result, .context = &results });
	step_close(&step);
	return results;
}

double flows_total(const struct results *results)
{
	double total = 0;

	list_for_each(result, *results)
		total += result_is_whole(result) ? result->figures.total.bytes_per_s : ABSENT;
	return total;
}

struct results flow_set_repeat(const struct pattern_run *pattern_run, struct flow_set set,
			       double *total)
{
	struct results *runs = allocate(set.count, sizeof(*runs)), latest = { 0 };
	double totals[REPEAT_MAX];
	size_t count = 0;

	do {
		results_free(&latest);
		latest = flow_set_measure(pattern_run, set);
		totals[count++] = flows_total(&latest);
		for (size_t i = 0; i < set.count && pattern_run->own->section->repeat > 1; i++)
			results_add(&runs[i], &latest.each[i]);
	} while (count < pattern_run->own->section->repeat && is_known(totals[count - 1]));
	for (size_t i = 0; i < set.count && runs[i].count; i++) {
		result_clear(&latest.each[i]);
		repeats_merge(&latest.each[i], &runs[i], 0, NULL);
		results_free(&runs[i]);
	}
	free(runs);
	*total = median_of(totals, count);
	return latest;
}

static struct text flow_name(const struct pattern_run *pattern_run, const struct match *flow)
{
	return text_format("%.60s to %.60s", pattern_node_name(pattern_run, flow->a),
			   pattern_node_name(pattern_run, flow->b));
}

static void add_warnings(struct result *summary, const struct result *flow)
{
	list_for_each(warning, flow->warnings)
		if (summary->warnings.count < WARNINGS_MAX)
			strings_add_once(&summary->warnings, *warning);
}

int pattern_check_flows(const struct pattern_run *pattern_run, const struct match *flows,
			const struct results *results)
{
	struct result *summary = &pattern_run->own->result;
	const struct result *failed = NULL;
	struct error why;

	list_for_each(result, *results)
		if ((!result_is_whole(result) || result->traffic == TRAFFIC_ELSEWHERE) &&
		    (!failed || (result->corrupt > 0 && !(failed->corrupt > 0))))
			failed = result;
	if (!failed)
		return 0;
	error_describe(&why, STATUS_ERROR, "from %s: %s",
		       flow_name(pattern_run, &flows[failed - results->each]).s,
		       result_is_whole(failed) ? "the traffic took another device"
					       : failed->reason);
	if (summary->status != RESULT_OK)
		return -1;
	string_set(&summary->reason, why.text);
	add_warnings(summary, failed);
	summary->status = result_is_whole(failed) ? RESULT_ERROR : failed->status;
	summary->traffic = failed->traffic;
	summary->corrupt = failed->corrupt;
	summary->whole = false;
	return -1;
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

/* The sweep may not have run on these rails. Each gets the set-up with its own device alone. */
static void note_rank(const struct pattern_run *pattern_run, uint32_t rank, const struct setup *end)
{
	const struct counts *rails = &pattern_run->own->rails;

	for (size_t i = 0; i < MIN(rails->count, end->devices.count); i++) {
		struct rank_rail *known = &pattern_run->run->rails.each[rails->each[i]].ranks[rank];
		struct setup one = *end;

		one.devices.each += i;
		one.devices.count = 1;
		one.domain = one.devices.each->domain;
		if (!*known->setup.host)
			record_copy(&setup_record, &known->setup, &one);
	}
	list_for_each(rail, *rails)
		pattern_run->run->rails.each[*rail].ranks[rank].has_worked = true;
}

static void judge_flow(const struct pattern_run *pattern_run, const struct match *flow,
		       struct result *result)
{
	struct limits limits = limits_of_each(&pattern_run->own->section->limits);

	limits_judge(&limits, result);
	list_for_each(check, result->checks) {
		struct text where = flow_name(pattern_run, flow);
		struct check placed = *check;

		if (*check->where)
			TEXT_APPEND(where.s, ", %s", check->where);
		placed.where = where.s;
		checks_keep_worst(&pattern_run->own->result, &placed);
	}
}

static void note_ports(const struct pattern_run *pattern_run, const struct match *flow,
		       const struct result *result)
{
	struct pattern_case *own = pattern_run->own;
	const uint32_t ranks[ENDS] = { rank_at(own->spec, flow, CLIENT),
				       rank_at(own->spec, flow, SERVER) };

	for (size_t i = 0; i < own->rails.count; i++)
		ports_take_flow(pattern_run->run, &pattern_run->run->rails.each[own->rails.each[i]],
				ranks, result, i);
}

void pattern_add_flow(const struct pattern_run *pattern_run, const struct match *flow,
		      struct result *result)
{
	struct result *summary = &pattern_run->own->result;

	if (!result_has_settings(summary))
		describe_path(summary, result);
	judge_flow(pattern_run, flow, result);
	note_ports(pattern_run, flow, result);
	summary->figures.total.iterations += result->figures.total.iterations;
	summary->figures.total.seconds += result->figures.total.seconds;
	if (result->same_host != YES)
		summary->same_host = NO;
	summary->traffic = MAX(summary->traffic, result->traffic);
	add_warnings(summary, result);
	for (enum end end = CLIENT; end < ENDS; end++)
		note_rank(pattern_run, rank_at(pattern_run->own->spec, flow, end),
			  &result->ends[end]);
}

void pattern_add_suspect(struct pattern_case *own, struct pattern_suspect suspect)
{
	list_for_each(known, own->suspects) {
		if (known->rank == suspect.rank) {
			known->directions |= suspect.directions;
			return;
		}
	}
	suspect.reason = string_new(suspect.reason);
	*LIST_ADD(own->suspects) = suspect;
}

struct node_share *pattern_add_share(const struct pattern_run *pattern_run, uint32_t rank)
{
	struct node_share *share = RECORD_ADD(pattern_run->own->result.shares, node_share);

	share->node = rank;
	string_set(&share->host, pattern_node_name(pattern_run, rank));
	return share;
}

uint64_t pattern_begin_step(const struct pattern_run *pattern_run, size_t step, size_t steps)
{
	pattern_run->run->activity =
		text_format("[%.30s] %s: step %zu of %zu", pattern_run->own->section->name,
			    pattern_names[pattern_run->pattern.kind], step + 1, steps);
	return clock_now_ns();
}

void pattern_end_step(const struct pattern_run *pattern_run, uint64_t start_ns)
{
	struct cluster_run *run = pattern_run->run;

	run->steps_done++;
	run->steps = MAX(run->steps, run->steps_done); /* a case may be run again */
	run->stepping_ns += clock_now_ns() - start_ns;
}
