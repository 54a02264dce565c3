/* A run at both ends. */
#include "run/test.h"

#include <inttypes.h>

#include "base/system.h"
#include "run/events.h"

static unsigned senders(const struct test *test)
{
	return (spec_initiates(test->spec, true) ? AT_CLIENT : 0) |
	       (spec_initiates(test->spec, false) ? AT_SERVER : 0);
}

/* The longest that the test itself keeps the path quiet. */
static uint64_t own_pause_ns(const struct spec *spec, const struct run *run)
{
	double rate = plan_lane_rate(spec, run->size);
	double messages = (double)MAX(run->credit, spec->burst);

	return rate > 0 ? (uint64_t)MIN(messages / rate * 1e9, 0x1p62) : spec->gap_ns;
}

static void describe_stall(const struct test *test, uint64_t size, char *text, size_t capacity)
{
	*text = '\0';
	if (provider_is_local(test->provider))
		text_append(text, capacity,
			    "the control connection works, but the data path over %s has stopped; "
			    "check that both ends get a CPU, or raise --timeout",
			    test->provider);
	else if (size > test->largest_worked)
		text_append(text, capacity,
			    "messages of %s do not get through, and the largest size that worked "
			    "was %s; check that the MTU is the same along the path, and the link",
			    size_text(size).s, size_text(test->largest_worked).s);
	else
		text_append(text, capacity,
			    "the control connection works, but the data path over %s has stopped; "
			    "check the link, its MTU and any firewall, or raise --timeout",
			    test->provider);
}

struct flow_sample test_flow_sample(const struct test *test, enum end end, size_t rail)
{
	const struct sample *sample = &test->samples[end];
	struct flow_sample total = { 0 };

	for (size_t i = 0; senders(test) >> end & 1 && i < sample->readings.count; i++)
		if (rail == ALL_RAILS || rail == i)
			flow_sample_add(&total, &sample->readings.each[i]);
	return total;
}

struct flow_sample test_both_ways(const struct test *test)
{
	struct flow_sample total = test_flow_sample(test, CLIENT, ALL_RAILS);
	const struct flow_sample back = test_flow_sample(test, SERVER, ALL_RAILS);

	flow_sample_add(&total, &back);
	return total;
}

/* Each atomic moves the target's counter on by one. */
static int check_counters(struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		const struct flow_sample sent = test_flow_sample(test, end, ALL_RAILS);
		uint64_t done = sent.uncounted + sent.confirmed;
		uint64_t moved = json_count_at(test_reply(test, !end, "go"), "counter");

		if (moved != done)
			return error_with(&test->error, STATUS_CORRUPT,
					  "data corrupted: %s %s operation%s moved the target's "
					  "counter by %" PRIu64,
					  count_text(done).s, op_names[test->spec->op],
					  plural(done), moved);
	}
	return 0;
}

/* Each end's reply to the stop holds its last sample, which replaces that of the last period. */
static int finish_run(struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		json_t *reply = test_reply(test, end, "go");

		test_take_sample(test, end, json_at(reply, "sample"));
		json_object_del(reply,
				"sample"); /* it is quickest to free while it is in the cache */
	}
	if (test_both_ways(test).confirmed)
		test->largest_worked = MAX(test->largest_worked, test->run.size);
	if (test->run.verify && op_is_atomic(test->spec->op) && check_counters(test))
		return -1;
	return test->after_run(test);
}

static unsigned last_sample_extras(const struct test *test)
{
	if (!test->is_counted)
		return 0;
	return SAMPLE_METER | (test->keeps_paths ? 0 : SAMPLE_PERCENTILES) |
	       (test->spec->interval_ns ? SAMPLE_PERIOD : 0);
}

/* The sample is taken after the stop, so that a receiver's last check has had its say. */
static int stop_run(struct test *test)
{
	struct step *step = test->step;

	if (!step->stop || step->stop_extras != last_sample_extras(test)) {
		json_decref(step->stop);
		step->stop_extras = last_sample_extras(test);
		step->stop = json_pack("{ss so}", "type", "stop", "sample",
				       request_sample(step->stop_extras));
	}
	test->run_stopped_ns = clock_now_ns();
	test_ask(test, AT_BOTH, json_incref(step->stop));
	return test_expect(test, AT_BOTH, "go", finish_run);
}

int test_resume(struct test *test)
{
	return test_expect(test, senders(test), "finished", stop_run);
}

/* The first run after a meeting brings each end what the other heard and granted there. */
static void ask_go(struct test *test, enum end end)
{
	json_t *request = request_go(json_incref(test->step->pass));
	const json_t *met = test_reply(test, !end, "meet");

	test_name_path(test, end, request);
	if (test->step->start_at_ns)
		json_put_count(request, "start_ns",
			       node_clock_ns(test->step->coordinator, test->ends[end],
					     test->step->start_at_ns));
	if (!test->paths[end]->has_run) {
		json_object_set(request, "heard", json_at(met, "heard"));
		json_object_set(request, "access", json_at(met, "access"));
	}
	test->paths[end]->has_run = true;
	test_ask(test, 1U << end, request);
}

/* Messages that got through before the stall show that their size is not the cause. */
static void review_stall(struct test *test)
{
	if (test->next != stop_run ||
	    !(test->ends[CLIENT]->messages || test->ends[SERVER]->messages))
		return;
	test->largest_worked = MAX(test->largest_worked, test->run.size);
	describe_stall(test, test->run.size, test->stall, sizeof(test->stall));
}

/* Tests that make the same run share its numbers, as the flows of one node must. */
static void number_run(struct test *test, struct run run)
{
	struct step *step = test->step;

	run.first = step->run.first;
	if (!step->pass || test->run.first == run.first || !run_equal(&run, &step->run)) {
		system_random(&run.first, sizeof(run.first));
		run.first = run.first % (RUN_FIRST_MAX / 2) + RUN_FIRST_MAX / 4;
		json_decref(step->pass);
		step->pass = run_to_json(&run);
		step->run = run;
	}
	test->run = run;
}

int test_run(struct test *test, struct run run, bool is_counted, stage *next)
{
	number_run(test, run);
	test->is_counted = is_counted;
	test->after_run = next;
	test->review_stall = review_stall;
	test->allowance_ns = own_pause_ns(test->spec, &run);
	describe_stall(test, run.size, test->stall, sizeof(test->stall));
	ask_go(test, SERVER);
	ask_go(test, CLIENT);
	return test_resume(test);
}

/* One that is stopping, or has yet to give its last period's sample, is left alone. */
int test_sample(struct test *test, stage *next)
{
	if (!test->awaited || test->next != stop_run)
		return 0;
	test_ask(test, AT_BOTH, request_sample(SAMPLE_PERIOD));
	return test_expect(test, AT_BOTH, "sample", next);
}
