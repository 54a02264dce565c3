#include "cluster/run.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cluster_forget_cycle(struct cluster_run *run)
{
	list_for_each(test, run->tests) {
		results_free(&test->cycle.sample);
		results_free(&test->cycle.unjudged);
		results_free(&test->cycle.pattern);
		set_free(&test->cycle.warnings);
		test->cycle = (struct test_cycle){ 0 };
	}
	list_for_each(rail, run->rails)
		schedule_close(&rail->schedule);
	run->rounds.count = 0;
	results_free(&run->results);
	strings_free(&run->shortfalls);
}

static void close_rail(struct rail *rail, size_t ranks)
{
	for (struct rail_port *port = rail->ports; port && port < rail->ports + ranks; port++) {
		record_clear(&setup_record, &port->setup);
		string_free(port->lack);
		string_free(port->astray);
		list_for_each(counter, port->counters)
			string_free(counter->name);
		free(port->counters.each);
	}
	free(rail->ports);
	free(rail->tests.each);
	free(rail->swept.each);
	free(rail->steps.each);
	past_close(&rail->baseline);
	past_close(&rail->earlier);
	placement_close(&rail->placement);
}

void cluster_run_close(struct cluster_run *run)
{
	set_free(&run->ranks);
	cluster_forget_cycle(run);
	list_for_each(rail, run->rails)
		close_rail(rail, run->hosts.count);
	list_for_each(test, run->tests) {
		free(test->spec);
		variables_free(&test->options);
	}
	free(run->rails.each);
	free(run->tests.each);
	free(run->rounds.each);
	judge_close(&run->judge);
	coordinator_close(&run->coordinator);
	record_clear(&fleet_record, &run->shown);
	results_free(&run->bad_pairs);
	results_free(&run->refusals);
	results_free(&run->corruption);
	strings_free(&run->hosts);
	strings_free(&run->missing_hosts);
	schedule_close(&run->given);
	flow_map_free(&run->given_pairs);
	topology_close(&run->addresses);
	set_free(&run->warnings);
}

void cluster_warn(struct cluster_run *run, const char *format, ...)
{
	va_list args;
	const char *text = no_string;

	va_start(args, format);
	string_vappend(&text, format, args);
	va_end(args);
	set_add(&run->warnings, text);
	string_free(text);
}

struct result *cluster_add_error(const struct cluster_run *run, int status, const char *format, ...)
{
	struct result result, *added;
	va_list args;

	result_init(&result, &run->cluster->acceptance->sections->spec, "", ENDPOINT_ANY, NOT_SET);
	result_fail(&result, &(struct error){ .status = status });
	string_set(&result.reason, NULL);
	va_start(args, format);
	string_vappend(&result.reason, format, args);
	va_end(args);
	added = document_add(run->cluster->document, &result);
	result_clear(&result);
	return added;
}

bool cluster_is_out(const struct cluster_run *run, const struct counts *rails, uint32_t rank)
{
	list_for_each(rail, *rails)
		if (run->rails.each[*rail].ports[rank].lack)
			return true;
	return run->coordinator.nodes[rank].presence != NODE_PRESENT;
}

struct fleet_column test_case_column(const struct test_case *test, enum way way)
{
	const struct spec *spec = test->spec;
	struct fleet_column column;

	record_init(&fleet_column_record, &column);
	column.section = test->section->name;
	column.test = spec->test;
	column.op = spec->op;
	column.size = spec->sizes.each->bytes;
	column.lanes = (double)MAX(MAX(spec->lanes, spec->threads), 1);
	column.direction = section_ways(test->section) == 1 ? DIRECTION_BOTH
			   : way == FORTH		    ? DIRECTION_FORWARD
							    : DIRECTION_REVERSE;
	column.unit = metric_headline(spec->test, column.size)->unit;
	return column;
}

void test_case_label(const struct test_case *test, struct flow flow, struct result *result)
{
	string_set(&result->section, test->section->name);
	string_set(&result->domain, test->spec->domain);
	for (enum end end = CLIENT; end < ENDS; end++)
		*LIST_ADD(result->nodes) = flow_rank_at(test->spec, flow, end);
}
