#include "cluster/together.h"

#include <string.h>

#include "judge/cpu_wait.h"
#include "run/measure.h"

#define LEAST_DURATION_NS (400 * NS_PER_MS) /* for the streams to settle to their shares */

struct together {
	struct cluster_run *run;
	const struct test_case *test_case;
	struct stream *streams;
};

static int take_result(void *context, size_t index, struct result *result, struct error *err)
{
	const struct together *together = context;
	struct cluster_run *run = together->run;
	struct stream *stream = &together->streams[index];
	const struct node *from = &run->coordinator.nodes[stream->from];
	const struct node *to = &run->coordinator.nodes[stream->to];
	char reason[1024] = "";

	(void)err;
	stream->cpu_wait = cpu_wait_of(result);
	if (result_is_whole(result) && (run->is_one_host || strcmp(from->host.s, to->host.s) != 0))
		stream->bytes_per_s = result->figures.total.bytes_per_s;
	if (result_is_whole(result) || run->coordinator.cause.status)
		return 0;
	TEXT_APPEND(reason, "in the test for contention, [%s] from %s to %s failed: %s",
		    together->test_case->section->name, from->name.s, to->name.s, result->reason);
	string_set(&results_add(&run->refusals, result)->reason, reason);
	return 0;
}

int together_run(struct cluster_run *run, const struct rail *rail, size_t case_index,
		 struct stream *streams, size_t count)
{
	struct together together = { run, &rail->cases.each[case_index], streams };
	struct coordinator *coordinator = &run->coordinator;
	struct spec spec = *together.test_case->spec;
	size_t failures = run->refusals.count;
	struct step step;

	if (coordinator->cause.status)
		return -1;
	spec.iterations = spec.interval_ns = 0;
	spec.duration_ns = MAX(spec.duration_ns, LEAST_DURATION_NS);
	run->activity = text_format("%s: testing for contention", rail_name(rail).s);
	step_open(&step, coordinator, count);
	step.counts_overlap = count > 1;
	for (struct stream *stream = streams; stream < streams + count; stream++) {
		struct node *from = &coordinator->nodes[stream->from];
		struct node *to = &coordinator->nodes[stream->to];

		stream->bytes_per_s = ABSENT;
		step_add(&step, spec.op == OP_READ ? to : from, spec.op == OP_READ ? from : to,
			 &spec);
	}
	step_measure(&step, &(struct observer){ take_result, .context = &together });
	step_close(&step);
	return coordinator->cause.status || run->refusals.count > failures ? -1 : 0;
}
