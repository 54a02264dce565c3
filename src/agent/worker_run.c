/*
 * One run in the worker, on a pinned thread for each share of the lanes. If it has traffic of
 * its own, it says "finished" when that is done. It answers the peer until the stop flag is set.
 */
#include "agent/worker.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

struct threads {
	struct worker *worker;
	struct thread *each;
	struct flow *flows;
	struct lane **lanes;
	atomic_size_t starting, driving;
	atomic_bool has_driven;
	pthread_mutex_t lock; /* over the channel, and the two below */
	bool failed;
	struct error *err;
};

struct thread {
	_Alignas(CACHE_LINE) struct loop loop;
	struct threads *threads;
	pthread_t id;
	double cpu_wait; /* the share of the run in which it was ready, and had no CPU */
};

static void announce(struct threads *threads, const char *type)
{
	struct error ignored; /* the supervisor is gone, and this process goes with it */

	pthread_mutex_lock(&threads->lock);
	if (!threads->failed && !threads->worker->stats->stop)
		channel_send(&threads->worker->channel, message_new(type), &ignored);
	pthread_mutex_unlock(&threads->lock);
}

static void fail(struct threads *threads, const struct error *err)
{
	pthread_mutex_lock(&threads->lock);
	if (!threads->failed)
		*threads->err = *err;
	threads->failed = true;
	threads->worker->stats->stop = true;
	pthread_mutex_unlock(&threads->lock);
}

static int run_thread(struct thread *thread)
{
	struct threads *threads = thread->threads;
	struct loop *loop = &thread->loop;

	if (path_enter(&threads->worker->held->path, (size_t)(thread - threads->each), &loop->err))
		return -1;
	if (engine_prepare(loop))
		return -1;
	if (!--threads->starting && loop->foreign_pattern)
		announce(threads, "started");
	if (engine_drives(loop) && engine_drive(loop))
		return -1;
	for (struct flow *flow = loop->flows; flow < loop->flows + loop->count; flow++)
		if (flow->initiates && !threads->worker->stats->stop)
			flow->counters->phase = LANE_FINISHED;
	threads->has_driven |= engine_drives(loop) || loop->foreign_pattern;
	if (!--threads->driving && threads->has_driven)
		announce(threads, "finished");
	return engine_serve(loop);
}

/* How long this thread has been on a run queue in all. 0 if the kernel does not count it. */
static uint64_t cpu_wait_ns(void)
{
	struct text counts = system_read("/proc/thread-self/schedstat");

	return strtoull(counts.s + strcspn(counts.s, " "), NULL, 10);
}

static void *work(void *argument)
{
	struct thread *thread = argument;
	uint64_t start_ns = clock_now_ns(), waited_ns = cpu_wait_ns();

	if (run_thread(thread))
		fail(thread->threads, &thread->loop.err);
	thread->cpu_wait = fmax((double)cpu_wait_ns() - (double)waited_ns, 0) /
			   (double)(clock_now_ns() - start_ns);
	return NULL;
}

static bool initiates_on(const struct worker *worker, size_t lane)
{
	bool goes_back =
		worker->held->spec.reverse || lane >= spec_total_lanes(&worker->held->spec);

	if (spec_has_many_peers(&worker->held->spec))
		return lane / worker->held->path.rails < worker->held->spec.flows_out;
	return worker->held->path.is_client != goes_back;
}

static void assign_lanes(struct threads *threads, const struct run *run)
{
	struct worker *worker = threads->worker;
	struct path *path = &worker->held->path;
	size_t next = 0;

	for (size_t index = 0; index < path->threads; index++) {
		struct thread *thread = &threads->each[index];

		*thread = (struct thread){ .threads = threads };
		thread->loop = (struct loop){
			.spec = &worker->held->spec,
			.run = *run,
			.clock = worker->clock,
			.stop = &worker->stats->stop,
			.drain = &worker->stats->drain,
			.histogram = &worker->stats->histograms[index],
			.samples = worker->held->spec.keeps_samples && !index
					   ? worker->stats->samples
					   : NULL,
			.flows = &threads->flows[next],
			.lanes = &threads->lanes[next],
			.foreign_pattern = worker->foreign_pattern,
		};
		for (size_t i = index; i < path->lane_count; i += path->threads, next++) {
			threads->flows[next].lane = threads->lanes[next] = &path->lanes[i];
			threads->flows[next].counters = &worker->stats->lane_counters[i];
			threads->flows[next].initiates = initiates_on(worker, i);
			threads->flows[next].warm_lanes =
				&worker->stats->warm_lanes[i % path->rails];
			thread->loop.count++;
		}
	}
}

static void run_threads(struct threads *threads)
{
	size_t thread_count = threads->worker->held->path.threads, started = 1;

	threads->starting = threads->driving = thread_count;
	for (; started < thread_count; started++) {
		struct thread *thread = &threads->each[started];
		int rc = pthread_create(&thread->id, NULL, work, thread);

		if (rc) {
			error_describe(&thread->loop.err, STATUS_ERROR,
				       "cannot start %zu threads: %s; use fewer", thread_count,
				       strerror(rc));
			fail(threads, &thread->loop.err);
			break;
		}
	}
	work(threads->each);
	while (--started)
		pthread_join(threads->each[started].id, NULL);
}

static void sum_up(const struct threads *threads, json_t *reply)
{
	const struct loop *first = &threads->each->loop;
	uint64_t counter = 0;
	double cpu_wait = 0;

	for (size_t i = 0; i < threads->worker->held->path.threads; i++)
		cpu_wait = fmax(cpu_wait, threads->each[i].cpu_wait);
	json_put_number(reply, "cpu_wait_percent", 100 * cpu_wait);
	json_object_set_new(reply, "inject", json_boolean(first->injects));
	if (!op_is_atomic(first->op))
		return;
	for (size_t i = 0; i < threads->worker->held->path.lane_count; i++)
		counter += engine_counter(first, &threads->flows[i]);
	json_put_count(reply, "counter", counter);
}

/* The buffers were laid out for the spec, so a run may not ask for what that did not. */
static int check_run(const struct spec *spec, const struct run *run, struct error *err)
{
	bool is_atomic = op_is_atomic(spec->op);

	if ((run->verify && !spec->verify && !is_atomic) || (spec->poll_memory && !run->size) ||
	    (is_atomic && run->size != ATOMIC_BYTES))
		return error_set(
			err,
			"the run asks for checks or a size that the lanes were not opened for");
	return 0;
}

/* A worker that polls keeps its CPU busy, so that the run does not begin with waking it. */
static void await_start(const struct worker *worker, uint64_t start_ns)
{
	start_ns = MIN(start_ns, clock_now_ns() + START_LEAD_MAX_NS);
	for (uint64_t now; (now = clock_now_ns()) < start_ns && !worker->stats->stop;)
		if (worker->held->spec.wait == WAIT_BLOCK)
			clock_sleep(start_ns - now);
}

int worker_go(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	struct path *path = &worker->held->path;
	struct run run;

	if (worker->held->is_kept) /* so the ends can change roles without another meeting */
		path->is_client = json_flag_at(request, "is_client");
	if (worker_confirm(worker, request, err) ||
	    run_from_json(&run, &path->layout, json_at(request, "pass"), err) ||
	    check_run(&worker->held->spec, &run, err))
		return -1;
	struct threads threads = {
		.worker = worker,
		.each = aligned_alloc(CACHE_LINE, path->threads * sizeof(struct thread)),
		.flows = calloc(path->lane_count, sizeof(struct flow)),
		.lanes = calloc(path->lane_count, sizeof(struct lane *)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.err = err,
	};
	int rc = threads.each && threads.flows && threads.lanes ? 0 : error_no_memory(err);

	if (!rc) {
		assign_lanes(&threads, &run);
		await_start(worker, json_count_at(request, "start_ns"));
		run_threads(&threads);
		rc = threads.failed ? -1 : 0;
	}
	if (!rc)
		sum_up(&threads, reply);
	free(threads.each);
	free(threads.flows);
	free(threads.lanes);
	return rc;
}
