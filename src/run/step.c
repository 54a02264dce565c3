#include "run/step.h"

#include <stdlib.h>
#include <string.h>

#include "run/flows.h"

/* When one end fails, the other may be about to say why. */
#define HINDSIGHT_NS (100 * NS_PER_MS)
#define HASTY_RECOVERY_NS (500 * NS_PER_MS)

void step_open(struct step *step, struct coordinator *coordinator, size_t capacity)
{
	*step = (struct step){ coordinator, .each = allocate(capacity, sizeof(struct test)) };
}

void step_close(struct step *step)
{
	list_for_each(test, *step) {
		for (enum end end = CLIENT; end < ENDS; end++) {
			flows_leave(test, end);
			paths_release(&test->paths[end]);
			record_clear(&sample_record, &test->samples[end]);
		}
		strings_free(&test->warnings);
		free(test->fitted);
	}
	json_decref(step->encodings[CLIENT]);
	json_decref(step->encodings[SERVER]);
	json_decref(step->pass);
	json_decref(step->stop);
	free(step->encoded);
	free(step->each);
	*step = (struct step){ 0 };
}

struct test *step_add(struct step *step, struct node *client, struct node *server,
		      const struct spec *spec)
{
	struct test *test = &step->each[step->count++];

	test->step = step;
	test->ends[CLIENT] = client;
	test->ends[SERVER] = server ? server : client;
	test->parts = server && server->presence != NODE_ABSENT ? AT_BOTH : AT_CLIENT;
	test->spec = spec;
	test->same_host = server && *client->boot.s && !strcmp(client->boot.s, server->boot.s);
	test->endpoint = spec->endpoint;
	TEXT_COPY(test->provider, spec->provider);
	for (enum end end = CLIENT; end < ENDS; end++) {
		if (end == CLIENT || server)
			flows_join(test, end);
		json_object_clear(test->ends[end]->replies);
		record_init(&setup_record, &test->setups[end]);
		record_init(&sample_record, &test->samples[end]);
	}
	return test;
}

json_t *test_reply(const struct test *test, enum end end, const char *type)
{
	return test->parts >> end & 1 ? json_object_get(test_replies(test, end), type) : NULL;
}

void test_take_sample(struct test *test, enum end end, const json_t *sample)
{
	struct error ignored; /* an end that gave none has counted nothing */

	record_clear(&sample_record, &test->samples[end]);
	record_from_json(&sample_record, &test->samples[end], sample, &ignored);
}

void test_take_samples(struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++)
		test_take_sample(test, end, test_reply(test, end, "sample"));
}

/* The server goes first, since an agent in this process may take a while. */
void test_ask(struct test *test, unsigned ends, json_t *request)
{
	if (message_is(request, "sample"))
		test->sampled_at_ns = clock_now_ns();
	else if (!message_is(request, "interval"))
		test->moved_at_ns = clock_now_ns(); /* a new stage gets a whole timeout */
	for (size_t end = ENDS; end--;)
		if ((ends & test->parts) >> end & 1)
			flows_ask(test, (enum end)end, json_incref(request));
	json_decref(request);
}

/*
 * Only an end that is awaited can renew a wait. The end of a run is the work of both, since a
 * sender's data may show only where it arrives.
 */
static uint64_t renewed_at_ns(const struct test *test)
{
	unsigned ends = strcmp(test->awaited, "finished") ? test->awaited_ends : AT_BOTH;
	uint64_t at_ns = strcmp(test->awaited, "sample") ? test->moved_at_ns : test->sampled_at_ns;

	for (enum end end = CLIENT; end < ENDS; end++)
		if (ends >> end & 1)
			at_ns = MAX(at_ns, test->ends[end]->moved_at_ns);
	return at_ns;
}

/* A pause of the coordinator's own starts a wait afresh, unless it may have spoiled a run. */
static uint64_t waited_since_ns(const struct test *test)
{
	bool is_in_run = !strcmp(test->awaited, "finished") || !strcmp(test->awaited, "sample");

	return MAX(renewed_at_ns(test),
		   is_in_run ? 0 : test->step->coordinator->listening_since_ns);
}

static uint64_t deadline_ns(const struct test *test)
{
	const struct coordinator *coordinator = test->step->coordinator;

	if (test->is_recovering && coordinator->cause.status)
		return test->moved_at_ns + HASTY_RECOVERY_NS;
	if (test->is_recovering)
		return MAX(test->moved_at_ns, coordinator->listening_since_ns) +
		       coordinator_silence_limit_ns(coordinator);
	if (test->failed_at_ns)
		return test->failed_at_ns + HINDSIGHT_NS;
	return waited_since_ns(test) + coordinator->timeout_ns + test->allowance_ns;
}

static void note_deadline(struct test *test)
{
	test->step->check_at_ns = MIN(test->step->check_at_ns, deadline_ns(test));
}

int test_expect(struct test *test, unsigned ends, const char *type, stage *next)
{
	test->step->waiting += !test->awaited;
	test->awaited = type;
	test->awaited_ends = ends & test->parts;
	test->next = next;
	note_deadline(test);
	return 0;
}

int test_done(struct test *test)
{
	(void)test;
	return 0;
}

static void stop_waiting(struct test *test)
{
	test->step->waiting -= test->awaited != NULL;
	test->awaited = NULL;
	test->failed_at_ns = 0;
}

static void start_recovery(struct test *test)
{
	flows_fail(test);
	test->is_recovering = true;
	test_ask(test, AT_BOTH, request_sample(SAMPLE_METER | SAMPLE_PERCENTILES));
	test_ask(test, AT_BOTH, message_new("reset"));
	test_expect(test, AT_BOTH, "reset", NULL);
}

/* The test's `error` says why. */
static void fail(struct test *test)
{
	stop_waiting(test);
	if (test->next)
		start_recovery(test);
}

static bool awaits(const struct test *test, enum end end)
{
	return test->awaited_ends >> end & 1 && !test_reply(test, end, test->awaited);
}

/* An end that has answered is awaited no longer, so it renews the wait one last time. */
static void strike_off_answers(struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		if (!(test->awaited_ends >> end & 1) || awaits(test, end))
			continue;
		test->awaited_ends &= ~(1U << end);
		test->moved_at_ns = MAX(test->moved_at_ns, test->ends[end]->moved_at_ns);
	}
}

/* A shortage shows as almost any failure, whose own advice would then mislead. */
static bool blame_shortage(struct test *test, enum end end)
{
	const json_t *reply = test_reply(test, end, "reset");
	const char *lack = json_text_at(reply, "lacks_files"), *symptom = test->error.text;

	if (!*lack && provider_is_local(test->provider))
		lack = json_text_at(reply, "lacks_shm");
	if (!*lack || test->error.status != STATUS_ERROR)
		return false;
	const char *advice = strstr(symptom, "; ");

	error_describe(&test->error, STATUS_ERROR, "%s (it showed as: %.*s)", lack,
		       advice ? (int)(advice - symptom) : (int)strlen(symptom), symptom);
	if (!test->has_own_peer)
		error_prefix(&test->error, "at %s: ", test->ends[end]->name.s);
	return true;
}

/* An end that does not even answer a reset is lost, unless the run is being cut short. */
static void finish_recovery(struct test *test)
{
	struct coordinator *coordinator = test->step->coordinator;
	uint64_t waited_ns = coordinator_silence_limit_ns(coordinator);

	for (enum end end = CLIENT; end < ENDS; end++) {
		struct node *node = test->ends[end];

		if (awaits(test, end) && node->presence == NODE_PRESENT &&
		    !coordinator->cause.status)
			coordinator_lose(coordinator, node, LOSS_SILENT, time_text(waited_ns).s);
		json_object_del(test_replies(test, end), "error");
	}
	if (!blame_shortage(test, CLIENT))
		blame_shortage(test, SERVER);
	stop_waiting(test);
	test->is_recovering = test->is_paired = false;
	test_take_samples(test);
}

/* A death or corruption is a cause. Other errors may be only its effects. */
static int weight(const json_t *error)
{
	if (json_count_at(error, "status") == STATUS_CORRUPT)
		return 3;
	return json_flag_at(error, "died") ? 2 : error != NULL;
}

static enum end most_telling(const struct test *test)
{
	return weight(test_reply(test, SERVER, "error")) > weight(test_reply(test, CLIENT, "error"))
		       ? SERVER
		       : CLIENT;
}

/* Whether the test cannot go on, whatever its agents say. If so, this gives it the reason. */
static bool is_cut_off(struct test *test)
{
	if (test->step->coordinator->cause.status) {
		test->error = test->step->coordinator->cause;
		return true;
	}
	for (enum end end = CLIENT; end < ENDS; end++) {
		if (test->ends[end]->presence == NODE_LOST) {
			node_describe_loss(test->ends[end], &test->error);
			return true;
		}
	}
	if (test->step->cause.status)
		test->error = test->step->cause;
	return test->step->cause.status;
}

static void take_error(struct test *test)
{
	enum end end = most_telling(test);
	const json_t *error = test_reply(test, end, "error");
	const char *here = test->ends[CLIENT]->name.s, *there = test->ends[SERVER]->name.s;

	if (json_count_at(error, "status") != STATUS_CORRUPT && is_cut_off(test))
		return;
	message_to_error(error, &test->error);
	if (test->has_own_peer)
		return;
	if (end == SERVER)
		error_prefix(&test->error, "at %s: ", there);
	else if (test->is_paired || test->step->most_flows > 1)
		error_prefix(&test->error, "at %s, with %s: ", here, there);
}

/* A stage that succeeds may have described a failure on its way, and then got round it. */
static int take_stage(struct test *test, stage *next)
{
	if (next(test))
		return -1;
	test->error.status = STATUS_OK;
	return 0;
}

/* Gives whether it has moved on, and so may do so again. */
static bool advance_once(struct test *test)
{
	int gravity = weight(test_reply(test, most_telling(test), "error"));
	bool is_waiting = false;

	if (test->is_recovering) {
		for (enum end end = CLIENT; end < ENDS; end++)
			is_waiting |=
				awaits(test, end) && test->ends[end]->presence == NODE_PRESENT;
		if (!is_waiting)
			finish_recovery(test);
		return false;
	}
	if (gravity == 1 && test->is_paired && !is_cut_off(test)) {
		test->failed_at_ns = test->failed_at_ns ? test->failed_at_ns : clock_now_ns();
		note_deadline(test);
		return false;
	}
	if (gravity)
		take_error(test);
	if (gravity || is_cut_off(test)) {
		fail(test);
		return true;
	}
	strike_off_answers(test);
	if (test->awaited_ends)
		return false;
	stop_waiting(test);
	if (test->next && take_stage(test, test->next))
		fail(test);
	return true;
}

static void advance(struct test *test)
{
	while (test && test->awaited && advance_once(test))
		continue;
}

static void describe_stall(struct test *test)
{
	struct coordinator *coordinator = test->step->coordinator;
	uint64_t silence_ns = MAX(coordinator->timeout_ns / 2, coordinator->least_silence_ns);
	struct text timeout = time_text(coordinator->timeout_ns);

	for (enum end end = CLIENT; end < ENDS; end++) {
		struct node *node = test->ends[end];

		if (node->presence == NODE_PRESENT && !node->agent &&
		    clock_now_ns() - node_silent_since_ns(coordinator, node) > silence_ns)
			coordinator_lose(coordinator, node, LOSS_SILENT, timeout.s);
	}
	if (is_cut_off(test))
		return;
	if (coordinator->listening_since_ns > waited_since_ns(test) + coordinator->timeout_ns / 2) {
		error_describe(&test->error, STATUS_ERROR,
			       "no progress for %s, in which this process was itself frozen; check "
			       "what suspended it, and run again",
			       timeout.s);
		return;
	}
	if (test->review_stall)
		test->review_stall(test);
	error_describe(&test->error, STATUS_ERROR, "no progress with %s for %s: %s",
		       test->ends[SERVER]->name.s, timeout.s, test->stall);
	if (test->step->most_flows > 1) /* a node answers for all its flows at once */
		error_prefix(&test->error, "on this flow or one beside it, ");
	for (size_t end = ENDS; end--;)
		if (test->ends[end]->is_frozen)
			error_describe(
				&test->error, STATUS_ERROR,
				"no progress for %s: the worker process at %s is frozen by a "
				"signal; check what stopped it, and run again",
				timeout.s, test->ends[end]->name.s);
}

static void time_out(struct test *test)
{
	if (test->is_recovering) {
		finish_recovery(test);
		return;
	}
	if (test->failed_at_ns)
		take_error(test);
	else
		describe_stall(test);
	fail(test);
	advance(test);
}

static void check_deadlines(struct step *step)
{
	step->check_at_ns = UINT64_MAX;
	list_for_each(test, *step) {
		advance(test);
		if (test->awaited && clock_now_ns() >= deadline_ns(test))
			time_out(test);
		if (test->awaited)
			note_deadline(test);
	}
}

static void take_news(struct coordinator *coordinator)
{
	while (coordinator->news.count) {
		struct node *node =
			&coordinator->nodes[coordinator->news.each[--coordinator->news.count]];

		node->has_news = false;
		flows_deliver(node);
		for (enum end end = CLIENT; end < ENDS; end++)
			list_for_each(test, node->tests[end])
				advance(*test);
	}
}

void step_begin(struct step *step, stage *first)
{
	list_for_each(test, *step) {
		if (test->error.status)
			continue;
		if (!is_cut_off(test) && !take_stage(test, first))
			continue;
		stop_waiting(test);
		start_recovery(test);
	}
}

bool step_await(struct step *step, uint64_t until_ns)
{
	struct coordinator *coordinator = step->coordinator;

	list_for_each(test, *step)
		advance(test);
	take_news(coordinator);
	while (step->waiting && clock_now_ns() < until_ns) {
		int cause = coordinator->cause.status;

		coordinator_turn(coordinator, MIN(until_ns, step->check_at_ns));
		take_news(coordinator);
		if (clock_now_ns() >= step->check_at_ns || coordinator->cause.status != cause)
			check_deadlines(step);
	}
	return !step->waiting;
}

int test_wait(struct test *test, unsigned ends, const char *type, uint64_t until_ns,
	      struct error *err)
{
	test->error.status = STATUS_OK;
	test_expect(test, ends, type, NULL);

	bool has_ended = step_await(test->step, until_ns);

	stop_waiting(test);
	if (!test->error.status)
		return has_ended;
	*err = test->error;
	return -1;
}

int test_call(struct test *test, unsigned ends, json_t *request, struct error *err)
{
	struct text type = text_format("%s", json_text_at(request, "type"));

	test_ask(test, ends, request);
	return test_wait(test, ends, type.s, UINT64_MAX, err) < 0 ? -1 : 0;
}

void test_recover(struct test *test)
{
	start_recovery(test);
	step_await(test->step, UINT64_MAX);
}
