/* A cluster run from start to finish, with its progress and its checkpoints. */
#include "cluster/run.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hostlist.h"
#include "cluster/findings.h"
#include "cluster/history.h"
#include "cluster/plan.h"
#include "cluster/sweep.h"
#include "launch/gather.h"

#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)
#define CHECKPOINT_PERIOD_NS (30 * NS_PER_S)
#define CALL_OFF_PATIENCE_NS (10 * NS_PER_S)

/* From the pace so far, or at first from the plan. Retests that are not yet due are not in it. */
static uint64_t time_left_ns(const struct campaign *campaign)
{
	size_t each = rail_steps(campaign->rails.each);
	size_t left = campaign->steps - campaign->steps_done +
		      each * (MAX(campaign->retests_left, 1) - 1);

	if (campaign->steps_done < each)
		return cluster_round_ns(campaign->cluster->acceptance) / each * left;
	return campaign->stepping_ns / campaign->steps_done * left;
}

static void tell_progress(const struct campaign *campaign)
{
	const struct audience *audience = &campaign->cluster->audience;
	struct text line = campaign->activity;

	if (!*line.s)
		line = text_format("%zu of %zu ranks have arrived", campaign->coordinator.present,
				   campaign->coordinator.count);
	else if (campaign->steps)
		TEXT_APPEND(line.s, ", about %s left", rough_time_text(time_left_ns(campaign)).s);
	audience->progress(audience->context, line.s);
}

/* Rails that the run did not reach, or finish, are judged on what they have. */
static void write_up(struct campaign *campaign, struct error *failure)
{
	for (size_t i = 0; !failure->status && i < campaign->rails.count; i++)
		if (!campaign->rails.each[i].explanation.suspects)
			campaign_inquire(campaign, &campaign->rails.each[i], failure);
	if (failure->status)
		findings_write_failure(campaign, failure);
	else
		findings_write(campaign);
}

/* A scheduler may kill without warning. A copy of this process winds up as if it had. */
static void save_checkpoint(struct campaign *campaign)
{
	const struct audience *audience = &campaign->cluster->audience;
	struct error failure = { 0 };

	if (campaign->saver.pid)
		child_end(campaign->saver.pid, 0);
	campaign->saver.pid = 0;
	if (child_start(&campaign->saver, SIGKILL, -1, &failure))
		return; /* the run itself can still end well */
	close(campaign->saver.fd);
	if (campaign->saver.pid)
		return;
	error_describe(&campaign->coordinator.cause, STATUS_SIGNAL,
		       "this is a checkpoint: the run was still going, or was killed");
	for (size_t i = 0; i < campaign->rails.count; i++)
		explanation_close(&campaign->rails.each[i].explanation);
	write_up(campaign, &failure);
	audience->checkpoint(audience->context);
	_exit(STATUS_OK);
}

static void tick(void *context)
{
	struct campaign *campaign = context;
	uint64_t now = clock_now_ns();

	if (now - campaign->told_at_ns >= PROGRESS_PERIOD_NS) {
		campaign->told_at_ns = now;
		tell_progress(campaign);
	}
	if (campaign->steps_done && campaign->cluster->options->outputs.count &&
	    now - campaign->saved_at_ns >= CHECKPOINT_PERIOD_NS) {
		campaign->saved_at_ns = now;
		save_checkpoint(campaign);
	}
}

static void check_host_names(struct campaign *campaign)
{
	const struct coordinator *coordinator = &campaign->coordinator;
	struct strings shared = { 0 };
	struct set hosts = { 0 };

	for (size_t rank = 0; rank < coordinator->count; rank++)
		if (*coordinator->nodes[rank].host.s &&
		    set_add(&hosts, coordinator->nodes[rank].host.s)->count == 2)
			strings_add(&shared, "%s", coordinator->nodes[rank].host.s);

	const char *list = hostlist_compress(&shared);

	campaign->is_one_host = hosts.count == 1;
	if (shared.count)
		campaign_warn(campaign,
			      "several ranks have the host name %.200s, so %s; start one rank on "
			      "each node (--ntasks-per-node=1)",
			      list,
			      campaign->is_one_host ? "no cable may have been tested"
						    : "the speed between them is not judged");
	string_free(list);
	strings_free(&shared);
	set_free(&hosts);
}

static int test_rails(struct campaign *campaign, struct error *err)
{
	campaign->activity = text_format("listing the nodes' devices");
	campaign->draw = cluster_draw(campaign->cluster->options, campaign->coordinator.count);
	campaign->missing_hosts =
		gather_find_missing(&campaign->coordinator, &campaign->cluster->expected_hosts);
	check_host_names(campaign);
	if (option_was_given(campaign->cluster->options, "seed") &&
	    !campaign->cluster->options->fleet.retest && campaign->draw.pairing == PAIRING_ALL)
		campaign_warn(campaign,
			      "--seed changes nothing: at this size all pairs are tested");
	if (campaign_plan(campaign, err))
		return -1;
	for (size_t i = 0; i < campaign->rails.count && !campaign->coordinator.cause.status; i++) {
		struct rail *rail = &campaign->rails.each[i];

		campaign_call_roll(campaign, rail);
		campaign_sweep(campaign, rail);
		if (campaign_inquire(campaign, rail, err))
			return -1;
	}
	return 0;
}

static int assemble(struct coordinator *coordinator, struct campaign *campaign,
		    const struct options *options, int signals, uint64_t until_ns,
		    struct error *err)
{
	struct launch launch;
	int rc = launch_open(&launch, options, signals, err);

	launch.deadline_ns = MIN(launch.deadline_ns, until_ns);
	rc = rc ? rc
		: gather_ranks(coordinator, &launch, options->contact.timeout_ns, signals,
			       campaign ? tick : NULL, campaign, err);
	launch_close(&launch);
	return rc;
}

int cluster_conduct(const struct cluster *cluster, int signals)
{
	const struct options *options = cluster->options;
	uint64_t now = clock_now_ns();
	struct campaign campaign = { cluster, .started_ns = now, .told_at_ns = now,
				     .saved_at_ns = now };
	struct error failure = { 0 }, err;

	if (assemble(&campaign.coordinator, &campaign, options, signals, UINT64_MAX, &err) ||
	    test_rails(&campaign, &err))
		failure = err;
	if (campaign.saver.pid)
		child_end(campaign.saver.pid, NS_PER_S);
	gather_dismiss(&campaign.coordinator);
	write_up(&campaign, &failure);
	cluster->audience.conclude(cluster->audience.context);

	int status = failure.status >= STATUS_SIGNAL ? failure.status
						     : campaign.coordinator.cause.status;

	coordinator_close(&campaign.coordinator);
	list_for_each(rail, campaign.rails) {
		past_close(rail->baseline);
		rail_close(rail);
	}
	free(campaign.rails.each);
	free(campaign.rounds.each);
	results_free(&campaign.refusals);
	strings_free(&campaign.missing_hosts);
	set_free(&campaign.warnings);
	return status;
}

void cluster_call_off(const struct options *options, int signals)
{
	struct coordinator coordinator = { 0 };
	struct error ignored; /* the bad input is what the user must hear of */

	assemble(&coordinator, NULL, options, signals, clock_now_ns() + CALL_OFF_PATIENCE_NS,
		 &ignored);
	gather_dismiss(&coordinator);
	coordinator_close(&coordinator);
}
