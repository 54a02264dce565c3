#include "run/step.h"

#include <stdlib.h>
#include <string.h>

/* When one end fails, the other may be about to say why. */
#define HINDSIGHT_NS (100 * NS_PER_MS)
#define HASTY_RECOVERY_NS (500 * NS_PER_MS)

void step_open(struct step *step, struct coordinator *coordinator, size_t capacity)
{
	*step = (struct step){ coordinator, .each = allocate(capacity, sizeof(struct trial)) };
}

void step_close(struct step *step)
{
	list_for_each(trial, *step) {
		for (enum end end = CLIENT; end < ENDS; end++) {
			trial->ends[end]->trial = NULL;
			record_clear(&setup_record, &trial->setups[end]);
			record_clear(&sample_record, &trial->samples[end]);
		}
		strings_free(&trial->warnings);
		free(trial->fitted);
	}
	free(step->each);
	*step = (struct step){ 0 };
}

struct trial *step_add(struct step *step, struct node *client, struct node *server,
		       const struct spec *spec)
{
	struct trial *trial = &step->each[step->count++];

	trial->step = step;
	trial->ends[CLIENT] = client;
	trial->ends[SERVER] = server ? server : client;
	trial->parts = server && server->presence != NODE_ABSENT ? AT_BOTH : AT_CLIENT;
	trial->spec = spec;
	trial->same_host = server && *client->boot.s && !strcmp(client->boot.s, server->boot.s);
	trial->endpoint = spec->endpoint;
	TEXT_COPY(trial->provider, spec->provider);
	for (enum end end = CLIENT; end < ENDS; end++) {
		trial->ends[end]->trial = trial;
		json_object_clear(trial->ends[end]->replies);
		record_init(&setup_record, &trial->setups[end]);
		record_init(&sample_record, &trial->samples[end]);
	}
	return trial;
}

json_t *trial_reply(const struct trial *trial, enum end end, const char *type)
{
	return trial->parts >> end & 1 ? json_object_get(trial->ends[end]->replies, type) : NULL;
}

void trial_take_samples(struct trial *trial)
{
	struct error ignored; /* an end that gave none has counted nothing */

	for (enum end end = CLIENT; end < ENDS; end++) {
		record_clear(&sample_record, &trial->samples[end]);
		record_from_json(&sample_record, &trial->samples[end],
				 trial_reply(trial, end, "sample"), &ignored);
	}
}

/* The server goes first, since an agent in this process may take a while. */
void trial_ask(struct trial *trial, unsigned ends, json_t *request)
{
	if (!message_is(request, "sample") && !message_is(request, "interval"))
		trial->moved_at_ns = clock_now_ns(); /* a new stage gets a whole timeout */
	for (size_t end = ENDS; end--;)
		if ((ends & trial->parts) >> end & 1)
			coordinator_ask(trial->step->coordinator, trial->ends[end],
					json_incref(request));
	json_decref(request);
}

static uint64_t deadline_ns(const struct trial *trial)
{
	const struct coordinator *coordinator = trial->step->coordinator;
	uint64_t moved_at_ns = MAX(trial->moved_at_ns, MAX(trial->ends[CLIENT]->moved_at_ns,
							   trial->ends[SERVER]->moved_at_ns));

	if (trial->is_recovering && coordinator->cause.status)
		return trial->moved_at_ns + HASTY_RECOVERY_NS;
	if (trial->is_recovering)
		return trial->moved_at_ns +
		       MAX(coordinator->timeout_ns, coordinator->least_silence_ns);
	if (trial->failed_at_ns)
		return trial->failed_at_ns + HINDSIGHT_NS;
	return moved_at_ns + coordinator->timeout_ns + trial->allowance_ns;
}

static void note_deadline(struct trial *trial)
{
	trial->step->check_at_ns = MIN(trial->step->check_at_ns, deadline_ns(trial));
}

int trial_expect(struct trial *trial, unsigned ends, const char *type, stage *next)
{
	trial->step->waiting += !trial->awaited;
	trial->awaited = type;
	trial->awaited_ends = ends & trial->parts;
	trial->next = next;
	note_deadline(trial);
	return 0;
}

int trial_rest(struct trial *trial)
{
	(void)trial;
	return 0;
}

static void stop_waiting(struct trial *trial)
{
	trial->step->waiting -= trial->awaited != NULL;
	trial->awaited = NULL;
	trial->failed_at_ns = 0;
}

static void start_recovery(struct trial *trial)
{
	trial->is_recovering = true;
	trial_ask(trial, AT_BOTH, request_sample(SAMPLE_METER | SAMPLE_PERCENTILES));
	trial_ask(trial, AT_BOTH, message_new("reset"));
	trial_expect(trial, AT_BOTH, "reset", NULL);
}

/* The test's `error` says why. */
static void fail(struct trial *trial)
{
	stop_waiting(trial);
	if (trial->next)
		start_recovery(trial);
}

static bool awaits(const struct trial *trial, enum end end)
{
	return trial->awaited_ends >> end & 1 && !trial_reply(trial, end, trial->awaited);
}

/* An end that does not even answer a reset is lost, unless the run is being cut short. */
static void finish_recovery(struct trial *trial)
{
	struct coordinator *coordinator = trial->step->coordinator;
	uint64_t waited_ns = MAX(coordinator->timeout_ns, coordinator->least_silence_ns);

	for (enum end end = CLIENT; end < ENDS; end++) {
		struct node *node = trial->ends[end];

		if (awaits(trial, end) && node->presence == NODE_PRESENT &&
		    !coordinator->cause.status)
			coordinator_lose(coordinator, node, LOSS_SILENT, time_text(waited_ns).s);
		json_object_del(node->replies, "error");
	}
	stop_waiting(trial);
	trial->is_recovering = trial->is_paired = false;
	trial_take_samples(trial);
}

/* A death or corruption is a cause. Other errors may be only its effects. */
static int weight(const json_t *error)
{
	if (json_count_at(error, "status") == STATUS_CORRUPT)
		return 3;
	return json_flag_at(error, "died") ? 2 : error != NULL;
}

static enum end most_telling(const struct trial *trial)
{
	return weight(trial_reply(trial, SERVER, "error")) >
			       weight(trial_reply(trial, CLIENT, "error"))
		       ? SERVER
		       : CLIENT;
}

/* Whether the test cannot go on, whatever its agents say. If so, this gives it the reason. */
static bool is_cut_off(struct trial *trial)
{
	if (trial->step->coordinator->cause.status) {
		trial->error = trial->step->coordinator->cause;
		return true;
	}
	for (enum end end = CLIENT; end < ENDS; end++) {
		if (trial->ends[end]->presence == NODE_LOST) {
			node_describe_loss(trial->ends[end], &trial->error);
			return true;
		}
	}
	return false;
}

static void take_error(struct trial *trial)
{
	enum end end = most_telling(trial);
	const json_t *error = trial_reply(trial, end, "error");
	const char *here = trial->ends[CLIENT]->name.s, *there = trial->ends[SERVER]->name.s;

	if (json_count_at(error, "status") != STATUS_CORRUPT && is_cut_off(trial))
		return;
	message_to_error(error, &trial->error);
	if (trial->has_own_peer)
		return;
	if (end == SERVER)
		error_prefix(&trial->error, "at %s: ", there);
	else if (trial->is_paired)
		error_prefix(&trial->error, "at %s, with %s: ", here, there);
}

/* Gives whether it has moved on, and so may do so again. */
static bool advance_once(struct trial *trial)
{
	int gravity = weight(trial_reply(trial, most_telling(trial), "error"));
	bool is_waiting = false;

	if (trial->is_recovering) {
		for (enum end end = CLIENT; end < ENDS; end++)
			is_waiting |=
				awaits(trial, end) && trial->ends[end]->presence == NODE_PRESENT;
		if (!is_waiting)
			finish_recovery(trial);
		return false;
	}
	if (gravity == 1 && trial->is_paired && !is_cut_off(trial)) {
		trial->failed_at_ns = trial->failed_at_ns ? trial->failed_at_ns : clock_now_ns();
		note_deadline(trial);
		return false;
	}
	if (gravity)
		take_error(trial);
	if (gravity || is_cut_off(trial)) {
		fail(trial);
		return true;
	}
	if (awaits(trial, CLIENT) || awaits(trial, SERVER))
		return false;
	stop_waiting(trial);
	if (trial->next && trial->next(trial))
		fail(trial);
	return true;
}

static void advance(struct trial *trial)
{
	while (trial && trial->awaited && advance_once(trial))
		continue;
}

static void describe_stall(struct trial *trial)
{
	struct coordinator *coordinator = trial->step->coordinator;
	uint64_t silence_ns = MAX(coordinator->timeout_ns / 2, coordinator->least_silence_ns);
	struct text timeout = time_text(coordinator->timeout_ns);

	for (enum end end = CLIENT; end < ENDS; end++) {
		struct node *node = trial->ends[end];

		if (node->presence == NODE_PRESENT && !node->agent &&
		    clock_now_ns() - node->heard_at_ns > silence_ns)
			coordinator_lose(coordinator, node, LOSS_SILENT, timeout.s);
	}
	if (is_cut_off(trial))
		return;
	error_describe(&trial->error, STATUS_ERROR, "no progress with %s for %s: %s",
		       trial->ends[SERVER]->name.s, timeout.s, trial->stall);
	for (size_t end = ENDS; end--;)
		if (trial->ends[end]->is_frozen)
			error_describe(
				&trial->error, STATUS_ERROR,
				"no progress for %s: the worker process at %s is frozen by a "
				"signal; check what stopped it, and run again",
				timeout.s, trial->ends[end]->name.s);
}

static void time_out(struct trial *trial)
{
	if (trial->is_recovering) {
		finish_recovery(trial);
		return;
	}
	if (trial->failed_at_ns)
		take_error(trial);
	else
		describe_stall(trial);
	fail(trial);
	advance(trial);
}

static void check_deadlines(struct step *step)
{
	step->check_at_ns = UINT64_MAX;
	list_for_each(trial, *step) {
		advance(trial);
		if (trial->awaited && clock_now_ns() >= deadline_ns(trial))
			time_out(trial);
		if (trial->awaited)
			note_deadline(trial);
	}
}

static void take_news(struct coordinator *coordinator)
{
	while (coordinator->news.count) {
		struct node *node =
			&coordinator->nodes[coordinator->news.each[--coordinator->news.count]];

		node->has_news = false;
		advance(node->trial);
	}
}

void step_begin(struct step *step, stage *first)
{
	list_for_each(trial, *step) {
		if (trial->error.status)
			continue;
		if (!is_cut_off(trial) && !first(trial))
			continue;
		stop_waiting(trial);
		start_recovery(trial);
	}
}

bool step_await(struct step *step, uint64_t until_ns)
{
	struct coordinator *coordinator = step->coordinator;

	list_for_each(trial, *step)
		advance(trial);
	while (step->waiting && clock_now_ns() < until_ns) {
		int cause = coordinator->cause.status;

		coordinator_turn(coordinator, MIN(until_ns, step->check_at_ns));
		take_news(coordinator);
		if (clock_now_ns() >= step->check_at_ns || coordinator->cause.status != cause)
			check_deadlines(step);
	}
	return !step->waiting;
}

int trial_wait(struct trial *trial, unsigned ends, const char *type, uint64_t until_ns,
	       struct error *err)
{
	trial->error.status = STATUS_OK;
	trial_expect(trial, ends, type, NULL);

	bool has_ended = step_await(trial->step, until_ns);

	stop_waiting(trial);
	if (!trial->error.status)
		return has_ended;
	*err = trial->error;
	return -1;
}

int trial_call(struct trial *trial, unsigned ends, json_t *request, struct error *err)
{
	struct text type = text_format("%s", json_text_at(request, "type"));

	trial_ask(trial, ends, request);
	return trial_wait(trial, ends, type.s, UINT64_MAX, err) < 0 ? -1 : 0;
}

void trial_recover(struct trial *trial)
{
	start_recovery(trial);
	step_await(trial->step, UINT64_MAX);
}
