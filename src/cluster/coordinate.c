/* A cluster run from start to finish, with its progress and its checkpoints. */
#include "cluster/run.h"

#include <unistd.h>

#include "base/clock.h"
#include "cluster/burn_in.h"
#include "cluster/conclusion.h"
#include "cluster/cycle.h"
#include "cluster/identity.h"
#include "cluster/pace.h"
#include "cluster/plan.h"
#include "cluster/section.h"
#include "judge/leftovers.h"
#include "launch/gather.h"

#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)
#define CANCEL_PATIENCE_NS (10 * NS_PER_S)
#define IDLE_CYCLE_NS (500 * NS_PER_MS) /* the least, for a cycle that measured nothing */

static void tell_progress(const struct cluster_run *run)
{
	const struct watcher *watcher = &run->cluster->watcher;
	struct text line = run->activity;

	if (!*line.s)
		line = text_format("%zu of %zu ranks have arrived", run->coordinator.present,
				   run->coordinator.count);
	else if (run->burn_in)
		TEXT_APPEND(line.s, "; %s", burn_in_progress(run).s);
	else if (run->stepping || run->steps_done)
		TEXT_APPEND(line.s, ", about %s left", rough_time_text(pace_time_left_ns(run)).s);
	watcher->progress(watcher->context, line.s);
}

static void write_up(struct cluster_run *run)
{
	cycle_close(run, true);
	conclusion_write(run);
}

/* In a copy of the process, which winds up as if the run had been interrupted. */
static _Noreturn void save_checkpoint(struct cluster_run *run)
{
	const struct watcher *watcher = &run->cluster->watcher;

	run->coordinator.cause = checkpoint_cause;
	run->coordinator.on_event = NULL;
	write_up(run);
	watcher->checkpoint(watcher->context);
	_exit(STATUS_OK);
}

static void tick(void *context)
{
	struct cluster_run *run = context;
	uint64_t now = clock_now_ns();

	if (now - run->told_at_ns >= PROGRESS_PERIOD_NS) {
		run->told_at_ns = now;
		tell_progress(run);
	}
	if (run->steps_done && run->cluster->options->outputs.count &&
	    checkpoint_fork(&run->checkpoint))
		save_checkpoint(run);
}

/* The judge keeps its findings, and the figures that are left over. The partners are new. */
static void begin_next_cycle(struct cluster_run *run)
{
	cycle_close(run, false);

	bool was_idle = run->judge.log.observations.count == run->judge.log.carried;

	leftovers_carry(&run->judge);
	cluster_forget_cycle(run);
	coordinator_readmit(&run->coordinator);
	cluster_plan_again(run);
	if (was_idle)
		coordinator_pause(&run->coordinator, IDLE_CYCLE_NS);
}

static void test_rails(struct cluster_run *run)
{
	run->cluster->watcher.follow(run->cluster->watcher.context, &run->coordinator);
	run->activity = text_format("listing the nodes' devices");
	identity_settle(run);
	run->pairing = cluster_pairing(run->cluster, run->coordinator.count);
	for (size_t rank = 0; rank < run->coordinator.count; rank++)
		strings_add(&run->hosts, "%s", run->coordinator.nodes[rank].host.s);
	run->judge.standards = run->cluster->standards;
	log_open(&run->judge.log, run->hosts.count);
	if (option_was_given(run->cluster->options, "seed") &&
	    !sections_take_seed(run->cluster->acceptance) && !run->cluster->options->fleet.retest &&
	    run->pairing.kind == PAIRING_ALL)
		cluster_warn(run, "--seed changes nothing: at this size all pairs are tested");
	cluster_plan(run);
	burn_in_open(run);
	for (cycle_run(run); burn_in_goes_on(run); cycle_run(run))
		begin_next_cycle(run);
}

static int assemble(struct coordinator *coordinator, struct cluster_run *run,
		    const struct options *options, int signals, uint64_t until_ns,
		    struct error *err)
{
	struct launch launch;
	int rc = launch_open(&launch, options, signals, err);

	launch.deadline_ns = MIN(launch.deadline_ns, until_ns);
	rc = rc ? rc
		: gather_ranks(coordinator, &launch, options->contact.timeout_ns, signals,
			       run ? tick : NULL, run, err);
	launch_close(&launch);
	return rc;
}

int cluster_coordinate(const struct cluster *cluster, int signals)
{
	const struct options *options = cluster->options;
	uint64_t now = clock_now_ns();
	struct cluster_run run = { cluster, .started_ns = now, .told_at_ns = now,
				   .checkpoint = checkpoint_schedule(options->burn_in_ns) };
	struct error err;
	record_init(&fleet_record, &run.shown);

	bool has_started = !assemble(&run.coordinator, &run, options, signals, UINT64_MAX, &err);

	if (has_started)
		test_rails(&run);
	checkpoint_close(&run.checkpoint);
	gather_dismiss(&run.coordinator);
	if (has_started)
		write_up(&run);
	else
		conclusion_write_failure(&run, &err);
	cluster->watcher.conclude(cluster->watcher.context);

	int status = !has_started && err.status >= STATUS_SIGNAL ? err.status
								 : run.coordinator.cause.status;

	burn_in_close(&run);
	cluster_run_close(&run);
	return status;
}

void cluster_cancel(const struct options *options, int signals)
{
	struct coordinator coordinator = { 0 };
	struct error ignored; /* the bad input is what the user must hear of */

	assemble(&coordinator, NULL, options, signals, clock_now_ns() + CANCEL_PATIENCE_NS,
		 &ignored);
	gather_dismiss(&coordinator);
	coordinator_close(&coordinator);
}
