/*
 * One pass in the worker, on a pinned thread for each share of the lanes. It says "started",
 * then "finished" when its own traffic is done, and answers the peer until the stop flag is set.
 */
#include "agent/worker.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct crew {
	struct worker *worker;
	struct hand *hands;
	struct flow *flows;
	struct lane **lanes;
	atomic_size_t starting, driving;
	pthread_mutex_t lock; /* over the channel, and the two below */
	bool failed;
	struct error *err;
};

struct hand {
	_Alignas(CACHE_LINE) struct run run;
	struct crew *crew;
	pthread_t thread;
};

static void announce(struct crew *crew, const char *type)
{
	struct error ignored; /* the supervisor is gone, and this process goes with it */

	pthread_mutex_lock(&crew->lock);
	if (!crew->failed && !crew->worker->board->stop)
		channel_send(&crew->worker->channel, message_new(type), &ignored);
	pthread_mutex_unlock(&crew->lock);
}

static void fail(struct crew *crew, const struct error *err)
{
	pthread_mutex_lock(&crew->lock);
	if (!crew->failed)
		*crew->err = *err;
	crew->failed = true;
	crew->worker->board->stop = true;
	pthread_mutex_unlock(&crew->lock);
}

static int play(struct hand *hand)
{
	struct crew *crew = hand->crew;
	struct run *run = &hand->run;

	if (path_enter(&crew->worker->path, (size_t)(hand - crew->hands), &run->err))
		return -1;
	engine_prepare(run);
	if (!--crew->starting && run->foreign_pattern)
		announce(crew, "started");
	if (engine_drives(run) && engine_drive(run))
		return -1;
	if (!--crew->driving)
		announce(crew, "finished");
	return engine_serve(run);
}

static void *work(void *argument)
{
	struct hand *hand = argument;

	if (play(hand))
		fail(hand->crew, &hand->run.err);
	return NULL;
}

static bool initiates_on(const struct worker *worker, size_t lane)
{
	bool goes_back = worker->spec.reverse || lane >= spec_total_lanes(&worker->spec);

	return worker->path.is_client != goes_back;
}

static void share_out(struct crew *crew, const struct pass *pass)
{
	struct worker *worker = crew->worker;
	struct path *path = &worker->path;
	size_t next = 0;

	for (size_t thread = 0; thread < path->threads; thread++) {
		struct hand *hand = &crew->hands[thread];

		*hand = (struct hand){ .crew = crew };
		hand->run = (struct run){
			.spec = &worker->spec,
			.pass = *pass,
			.clock = worker->clock,
			.stop = &worker->board->stop,
			.histogram = &worker->board->histograms[thread],
			.samples = worker->spec.keeps_samples && !thread ? worker->board->samples
									 : NULL,
			.flows = &crew->flows[next],
			.lanes = &crew->lanes[next],
			.foreign_pattern = worker->foreign_pattern,
		};
		for (size_t i = thread; i < path->lane_count; i += path->threads, next++) {
			crew->flows[next].lane = crew->lanes[next] = &path->lanes[i];
			crew->flows[next].tally = &worker->board->tallies[i];
			crew->flows[next].initiates = initiates_on(worker, i);
			hand->run.count++;
		}
	}
}

static void set_to_work(struct crew *crew)
{
	size_t threads = crew->worker->path.threads, started = 1;

	crew->starting = crew->driving = threads;
	for (; started < threads; started++) {
		struct hand *hand = &crew->hands[started];
		int rc = pthread_create(&hand->thread, NULL, work, hand);

		if (rc) {
			error_describe(&hand->run.err, STATUS_ERROR,
				       "cannot start %zu threads: %s; use fewer", threads,
				       strerror(rc));
			fail(crew, &hand->run.err);
			break;
		}
	}
	work(crew->hands);
	while (--started)
		pthread_join(crew->hands[started].thread, NULL);
}

static void sum_up(const struct crew *crew, json_t *reply)
{
	const struct run *first = &crew->hands->run;
	uint64_t counter = 0;

	json_object_set_new(reply, "inject", json_boolean(first->injects));
	if (!op_is_atomic(first->op))
		return;
	for (size_t i = 0; i < crew->worker->path.lane_count; i++)
		counter += engine_counter(first, &crew->flows[i]);
	json_put_count(reply, "counter", counter);
}

/* The buffers were laid out for the spec, so a pass may not ask for what that did not. */
static int check_pass(const struct spec *spec, const struct pass *pass, struct error *err)
{
	bool is_atomic = op_is_atomic(spec->op);

	if ((pass->verify && !spec->verify && !is_atomic) || (spec->poll_memory && !pass->size) ||
	    (is_atomic && pass->size != ATOMIC_BYTES))
		return error_set(err, "the pass does not fit the lanes that were opened");
	return 0;
}

int worker_run(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	const struct path *path = &worker->path;
	struct pass pass;

	if (pass_from_json(&pass, &path->layout, json_at(request, "pass"), err) ||
	    check_pass(&worker->spec, &pass, err))
		return -1;
	struct crew crew = {
		.worker = worker,
		.hands = aligned_alloc(CACHE_LINE, path->threads * sizeof(struct hand)),
		.flows = calloc(path->lane_count, sizeof(struct flow)),
		.lanes = calloc(path->lane_count, sizeof(struct lane *)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.err = err,
	};
	int rc = crew.hands && crew.flows && crew.lanes ? 0 : error_no_memory(err);

	if (!rc) {
		share_out(&crew, &pass);
		set_to_work(&crew);
		rc = crew.failed ? -1 : 0;
	}
	if (!rc)
		sum_up(&crew, reply);
	free(crew.hands);
	free(crew.flows);
	free(crew.lanes);
	return rc;
}
