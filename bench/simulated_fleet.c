/*
 * Linked into a copy of fabperf with ld's --wrap, in place of the agents and the clock. All else of
 * a cluster run is real, and a step takes no time. Figures have 1% of noise. Every hour another
 * node is slow for five minutes, and every two and a half hours another is down for as long.
 */
#include "launch/gather.h"
#include "plan/schedule.h"
#include "result/rail_offer.h"
#include "run/measure.h"

#define HOUR_NS (3600 * NS_PER_S)
#define FAULT_NS (300 * NS_PER_S)

static uint64_t skipped_ns, seed;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
typeof(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;
typeof(gather_ranks) __wrap_gather_ranks;
typeof(coordinator_ask) __wrap_coordinator_ask;
typeof(step_measure) __wrap_step_measure;

int __wrap_clock_gettime(clockid_t source, struct timespec *now)
{
	int rc = __real_clock_gettime(source, now);

	now->tv_sec += (time_t)(skipped_ns / NS_PER_S);
	return rc;
}

int __wrap_gather_ranks(struct coordinator *coordinator, struct launch *launch, uint64_t timeout_ns,
			int signals, void (*on_turn)(void *context), void *context,
			struct error *err)
{
	(void)on_turn, (void)context;
	if (coordinator_open(coordinator, launch->size, timeout_ns, signals, err))
		return -1;
	for (size_t rank = 0; rank < launch->size; rank++) {
		struct node *node = &coordinator->nodes[rank];

		node->name = node->host = node->own_name = text_format("n%04zu", rank);
		node->presence = NODE_PRESENT;
	}
	coordinator->present = launch->size;
	return 0;
}

void __wrap_coordinator_ask(struct coordinator *coordinator, struct node *node, json_t *request)
{
	struct rail_offer offer;

	(void)coordinator;
	record_init(&rail_offer_record, &offer);
	offer.provider = "verbs";
	offer.max_size = GIB;
	json_object_set_new(node->replies, json_text_at(request, "type"),
			    json_pack("{so}", "offer", record_to_json(&rail_offer_record, &offer)));
	json_decref(request);
}

/* Whether an end of the test is the one that has a fault, in a cycle of faults of this length. */
static bool has_fault(const struct test *test, uint64_t every_ns)
{
	const struct coordinator *coordinator = test->step->coordinator;
	uint64_t turn = skipped_ns / every_ns + every_ns;
	const struct node *faulty = &coordinator->nodes[random_next(&turn) % coordinator->count];

	return skipped_ns % every_ns >= every_ns - FAULT_NS &&
	       (test->ends[CLIENT] == faulty || test->ends[SERVER] == faulty);
}

static void simulate(const struct test *test, struct result *result)
{
	const struct spec *spec = test->spec;
	double speed = (has_fault(test, HOUR_NS) ? 0.5 : 1) *
		       (0.99 + 0.02 * (double)(random_next(&seed) >> 11) * 0x1p-53);
	struct traffic *total = &result->figures.total;

	result_init(result, spec, "verbs", ENDPOINT_RDM, spec->sizes.each[0].bytes);
	total->seconds = (double)spec->duration_ns / 1e9;
	total->messages_per_s = speed * (spec->test == TEST_BW ? 24e9 / (double)result->size : 3e5);
	total->bytes_per_s = total->messages_per_s * (double)result->size;
	total->iterations = round(total->messages_per_s * total->seconds);
	if (spec->test == TEST_LAT)
		result->figures.latency_us =
			(struct latency){ 1.5, 1.6 / speed, 0.1, 1.6 / speed, 4, 5, 6 };
	if (has_fault(test, 5 * HOUR_NS / 2))
		result_fail(result, &(struct error){ STATUS_ERROR, .text = "no progress" });
}

void __wrap_step_measure(struct step *step, const struct observer *observer)
{
	struct result result;
	struct error err;

	for (size_t i = 0; i < step->count; i++) {
		simulate(&step->each[i], &result);
		observer->result(observer->context, i, &result, &err);
		result_clear(&result);
	}
	skipped_ns += step->count ? step->each->spec->duration_ns : 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
