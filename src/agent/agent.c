#include "agent/agent.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/worker.h"
#include "base/child.h"
#include "base/system.h"
#include "fabric/library.h"
#include "result/rail_offer.h"
#include "spec/options.h"

#define WORKER_READ_PATIENCE_NS (2 * NS_PER_S)
#define WORKER_EXIT_PATIENCE_NS (500 * NS_PER_MS)
#define PEER_EXIT_PATIENCE_NS (200 * NS_PER_MS)

struct agent *agent_open(struct error *err)
{
	struct agent *agent = calloc(1, sizeof(*agent));
	struct shared_stats *stats = stats_open();

	if (!agent || !stats) {
		free(agent);
		stats_close(stats);
		error_describe(err, STATUS_ERROR, "out of memory");
		return NULL;
	}
	agent->stats = stats;
	agent->channel = channel_on(-1, 0);
	clock_init(&agent->clock);
	return agent;
}

/* Count, or remove, the files that shm keeps for a process's endpoints. */
static size_t sweep_shm(pid_t pid, bool remove)
{
	struct text prefix = text_format("%d:%u:", pid, getuid());
	DIR *files = opendir("/dev/shm");
	size_t count = 0;

	if (!files)
		return 0;
	for (const struct dirent *entry; (entry = readdir(files));) {
		if (strncmp(entry->d_name, prefix.s, strlen(prefix.s)) != 0)
			continue;
		count++;
		if (remove)
			unlinkat(dirfd(files), entry->d_name, 0);
	}
	closedir(files);
	return count;
}

static bool is_dead(pid_t pid)
{
	struct text stat = system_read("/proc/%d/stat", pid);

	return !*stat.s || strstr(stat.s, ") Z ");
}

/* A peer that was killed while its endpoints were still named could not remove them. */
static void sweep_after_peer(struct agent *agent)
{
	uint64_t deadline = clock_now_ns() + PEER_EXIT_PATIENCE_NS;

	while (agent->peer_pid > 0 && sweep_shm(agent->peer_pid, is_dead(agent->peer_pid)) &&
	       clock_now_ns() < deadline)
		clock_sleep(5 * NS_PER_MS);
	agent->peer_pid = 0;
}

/* Gives the worker's wait status. */
static int end_worker(struct agent *agent, uint64_t patience_ns)
{
	int status = 0;

	if (agent->pid) {
		agent->lacks_files = shortage_of_files(agent->pid);
		agent->lacks_shm = shortage_of_shm(0);
	}
	channel_close(&agent->channel); /* which an idle worker takes as its cue */
	if (agent->pid) {
		status = child_end(agent->pid, patience_ns);
		sweep_shm(agent->pid, true);
	}
	agent->pid = 0;
	agent->is_running = false;
	return status;
}

void agent_reset(struct agent *agent)
{
	end_worker(agent, 0);
	sweep_after_peer(agent);
}

static void forget_kept(struct kept_path **kept)
{
	if (*kept)
		record_clear(&setup_record, &(*kept)->setup);
	free(*kept);
	*kept = NULL;
}

void agent_close(struct agent *agent)
{
	if (!agent)
		return;
	end_worker(agent, agent->is_running ? 0 : WORKER_EXIT_PATIENCE_NS);
	sweep_after_peer(agent);
	stats_close(agent->stats);
	meter_close(&agent->meter);
	for (size_t place = 0; place < KEPT_PATHS_MAX; place++)
		forget_kept(&agent->kept[place]);
	json_decref(agent->spec_json);
	json_decref(agent->last_sample);
	free(agent);
}

static int start_worker(struct agent *agent, struct error *err)
{
	struct child child;

	if (child_start(&child, SIGKILL, -1, err))
		return -1;
	if (child.pid) {
		agent->pid = child.pid;
		agent->channel = channel_on(child.fd, WORKER_READ_PATIENCE_NS);
		return 0;
	}
	struct worker *worker = calloc(1, sizeof(*worker));

	if (worker) {
		worker->channel = channel_on(child.fd, UINT64_MAX / 2);
		worker->stats = agent->stats;
		worker->clock = agent->clock;
		worker->foreign_pattern = agent->foreign_pattern;
		worker_main(worker);
	}
	_exit(worker ? STATUS_OK : STATUS_ERROR);
}

static json_t *report_death(struct agent *agent)
{
	int status = end_worker(agent, WORKER_EXIT_PATIENCE_NS);
	struct error err;

	/* shm touched a page that it could not have, and removed its files as it died. */
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS)
		agent->lacks_shm = shortage_of_shm(2 * agent->lanes);
	if (!WIFSIGNALED(status))
		error_describe(&err, STATUS_ERROR,
			       "the worker process exited with status %d inside libfabric; "
			       "FI_LOG_LEVEL=warn shows the provider's account",
			       WEXITSTATUS(status));
	else if (WTERMSIG(status) == SIGKILL)
		error_describe(&err, STATUS_ERROR,
			       "the worker process was killed; if nobody did that, check for the "
			       "out-of-memory killer (dmesg)");
	else
		error_describe(&err, STATUS_ERROR,
			       "the worker process crashed (%s); FI_LOG_LEVEL=warn may show why, "
			       "or try another provider or libfabric",
			       strsignal(WTERMSIG(status)));
	json_t *message = message_from_error(&err);

	json_object_set_new(message, "died", json_true());
	return message;
}

/* Every round trip of the current or last run, on one device or on ALL_RAILS. */
static const struct histogram *gather_round_trips(struct agent *agent, size_t rail)
{
	/* Each histogram is one lane's, and counts only once that lane has warmed up. */
	const struct lane_counters *lanes = agent->stats->lane_counters;

	if (agent->histograms == 1 && lanes->uncounted != NOT_SET)
		return agent->stats->histograms;
	memset(&agent->gathered, 0, sizeof(agent->gathered));
	for (size_t i = 0; i < agent->histograms; i++)
		if ((rail == ALL_RAILS || rail == i % agent->rails) &&
		    lanes[i].uncounted != NOT_SET)
			histogram_merge(&agent->gathered, &agent->stats->histograms[i]);
	return &agent->gathered;
}

static void sample_latency(struct agent *agent, bool with_percentiles, struct sample *sample)
{
	const struct histogram *all = gather_round_trips(agent, ALL_RAILS);

	sample->latency = latency_of(&agent->spec, all, &agent->clock);
	if (with_percentiles)
		percentiles_of(&sample->percentiles, &agent->spec, all, &agent->clock);
	for (size_t rail = 0; agent->rails > 1 && rail < agent->rails; rail++)
		*LIST_ADD(sample->device_latencies) =
			latency_of(&agent->spec, gather_round_trips(agent, rail), &agent->clock);
}

static void sample_period(struct agent *agent, struct sample *sample)
{
	struct histogram *period = &agent->gathered;

	memmove(period, gather_round_trips(agent, ALL_RAILS), sizeof(*period));
	histogram_subtract(period, &agent->earlier_periods);
	histogram_merge(&agent->earlier_periods, period);
	sample->period_latency = latency_of(&agent->spec, period, &agent->clock);
}

static json_t *take_sample(struct agent *agent, const json_t *request)
{
	size_t readings = spec_has_many_peers(&agent->spec) ? agent->lanes : agent->rails;
	struct sample sample;

	record_init(&sample_record, &sample);
	for (size_t first = 0; first < readings; first++) {
		struct flow_sample *total = LIST_ADD(sample.readings);

		for (size_t lane = first; lane < agent->lanes; lane += readings) {
			struct flow_sample reading = stats_read(agent->stats, lane, &agent->clock);

			flow_sample_add(total, &reading);
		}
	}
	if (agent->is_running)
		sample.now_ns = clock_ns_in(&agent->clock, clock_ticks(&agent->clock));
	if (agent->stats->unproved_rails)
		sample.unproved_rails = agent->stats->unproved_rails;
	if (json_flag_at(request, "meter") && agent->histograms)
		sample_latency(agent, json_flag_at(request, "percentiles"), &sample);
	if (json_flag_at(request, "period") && agent->histograms)
		sample_period(agent, &sample);
	if (json_flag_at(request, "meter")) /* last, as it may wait while the worker runs on */
		meter_report(&agent->meter, &sample);

	json_t *reply = record_to_json(&sample_record, &sample);

	json_put_text(reply, "type", "sample");
	record_clear(&sample_record, &sample);
	return reply;
}

static void take_spec(struct agent *agent, const struct spec *spec)
{
	agent->spec = *spec;
	agent->lanes = spec_endpoints(spec);
	agent->rails = spec_rails(spec);
	agent->histograms = spec->test == TEST_LAT ? spec_threads(spec) : 0;
	stats_clear(agent->stats, agent->lanes, agent->histograms);
}

/* What the last run counted must not pass for the next peer's. The worker refuses a bad place. */
static void take_kept(struct agent *agent, const json_t *request)
{
	uint64_t place = json_count_at(request, "place");
	const struct kept_path *kept = place < KEPT_PATHS_MAX ? agent->kept[place] : NULL;

	if (!kept || (kept == agent->in_use && !message_is(request, "meet")))
		return;
	agent->in_use = kept;
	take_spec(agent, &kept->spec);
	meter_attach(&agent->meter, agent->pid, &kept->setup);
}

static int prepare_offers(struct agent *agent, const json_t *request, struct error *err)
{
	json_t *json = json_at(request, "spec");
	struct spec spec;

	if (spec_from_json(&spec, json, err))
		return -1;
	if (!library_can_keep_settings(agent->spec_json, json))
		end_worker(agent, WORKER_EXIT_PATIENCE_NS);
	if (!agent->pid) {
		json_decref(agent->spec_json);
		agent->spec_json = json_incref(json);
	}
	agent->in_use = NULL;
	take_spec(agent, &spec);
	meter_attach(&agent->meter, 0, NULL);
	return 0;
}

static void prepare_run(struct agent *agent, const json_t *request)
{
	const struct run run = { json_count_at(request, "pass.size"),
				 .window = json_count_at(request, "pass.window") };

	agent->stats->setup_progress = stats_progress(agent->stats, agent->lanes) + 1;
	stats_clear(agent->stats, agent->lanes, agent->histograms);
	if (agent->earlier_periods.count)
		memset(&agent->earlier_periods, 0, sizeof(agent->earlier_periods));
	meter_start(&agent->meter, &run, agent->lanes);
	agent->is_running = true;
}

static int pass_on(struct agent *agent, json_t *request, struct error *err)
{
	if (agent->is_running)
		return error_set(err, "a request came during a run");
	if ((message_is(request, "offers") || message_is(request, "rails")) &&
	    prepare_offers(agent, request, err))
		return -1;
	if (message_is(request, "open"))
		agent->peer_pid = (pid_t)MIN(json_count_at(request, "peer_pid"), INT32_MAX);
	if (message_is(request, "open") || json_at(request, "place"))
		agent->is_client = json_flag_at(request, "is_client");
	if (!agent->pid && start_worker(agent, err))
		return -1;
	if (json_at(request, "place"))
		take_kept(agent, request);

	/* The peer has mapped shm's files by the first run, so they can lose their names. */
	if (json_at(request, "heard") && !agent->in_use)
		sweep_shm(agent->pid, true);
	if (message_is(request, "go"))
		prepare_run(agent, request);
	channel_send(&agent->channel, json_incref(request), err); /* a failure shows as silence */
	return 0;
}

/* A worker that sleeps between messages would see the flag only at the end of its nap. */
static void stop_run(struct agent *agent, const json_t *request)
{
	json_decref(agent->last_sample);
	agent->last_sample = json_incref(json_at(request, "sample"));
	agent->stats->stop = true;
	if (agent->is_running && agent->spec.wait == WAIT_BLOCK)
		kill(agent->pid, WORKER_WAKE_SIGNAL);
}

json_t *agent_ask(struct agent *agent, json_t *request)
{
	json_t *reply = NULL;
	struct error err;

	if (message_is(request, "sample")) {
		reply = take_sample(agent, request);
	} else if (message_is(request, "stop")) {
		stop_run(agent, request);
	} else if (message_is(request, "drain")) {
		agent->stats->drain = true;
	} else if (message_is(request, "reset")) {
		meter_stop(&agent->meter, true);
		agent_reset(agent);
		reply = message_new("reset");
		json_put_text(reply, "lacks_files", agent->lacks_files.s);
		json_put_text(reply, "lacks_shm", agent->lacks_shm.s);
		*agent->lacks_files.s = *agent->lacks_shm.s = '\0';
		watch_report(&agent->meter.watch, reply);
	} else if (pass_on(agent, request, &err)) {
		reply = message_from_error(&err);
	}
	json_decref(request);
	return reply;
}

json_t *request_offers(json_t *spec, const struct address *near)
{
	return json_pack("{ss so ss}", "type", "offers", "spec", spec, "near",
			 address_text(near).s);
}

json_t *request_go(json_t *pass)
{
	return json_pack("{ss so}", "type", "go", "pass", pass);
}

json_t *request_sample(unsigned extras)
{
	static const char *const keys[] = { "meter", "percentiles", "period" };
	json_t *request = message_new("sample");

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_put_flag(request, keys[i], extras >> i & 1);
	return request;
}

void request_set_mapping(json_t *request, const char *path, uint64_t offset)
{
	json_object_del(request, "mapped_path");
	if (path)
		json_object_set_new(request, "mapped_path", json_hex(path, strlen(path)));
	json_put_count(request, "mapped_offset", offset);
}

static void watch_devices(struct agent *agent, const json_t *reply)
{
	struct kept_path *opened = allocate(1, sizeof(*opened));
	uint64_t place = json_count_at(reply, "place");
	struct error ignored;

	opened->spec = agent->spec;
	record_from_json(&setup_record, record_init(&setup_record, &opened->setup),
			 json_at(reply, "setup"), &ignored);
	meter_attach(&agent->meter, agent->pid, &opened->setup);
	if (!json_at(reply, "place") || place >= KEPT_PATHS_MAX) {
		forget_kept(&opened);
		return;
	}
	forget_kept(&agent->kept[place]);
	agent->in_use = agent->kept[place] = opened;
}

/* A cluster's rails are watched from the start, and not only once their turn has come. */
static void watch_rails(struct agent *agent, const json_t *json)
{
	struct rail_offer offer;
	struct error ignored;

	record_from_json(&rail_offer_record, record_init(&rail_offer_record, &offer), json,
			 &ignored);
	list_for_each(name, offer.rails)
		watch_add_named(&agent->meter.watch, *name);
	record_clear(&rail_offer_record, &offer);
}

/* Only the end that starts transfers knows whether any are due. */
static void look_for_stalls(struct agent *agent)
{
	if (!spec_has_many_peers(&agent->spec) ? !spec_initiates(&agent->spec, agent->is_client)
					       : !agent->spec.flows_out)
		return;
	for (size_t rail = 0; rail < agent->meter.rails; rail++) {
		uint64_t progress = 0;
		unsigned phases = 0;

		for (size_t lane = rail; lane < agent->lanes; lane += agent->rails) {
			const struct lane_counters *counters = &agent->stats->lane_counters[lane];

			progress += counters->confirmed + counters->phase;
			phases |= 1U << counters->phase;
		}
		meter_look_for_stall(&agent->meter, rail, progress,
				     phases >> LANE_FINISHED & 1 && !(phases >> LANE_SENDING & 1));
	}
}

static void finish_run(struct agent *agent, json_t *reply)
{
	if (agent->last_sample)
		json_object_set_new(reply, "sample", take_sample(agent, agent->last_sample));
	look_for_stalls(agent);
	meter_stop(&agent->meter, false);
	watch_report(&agent->meter.watch, reply);
}

json_t *agent_hear(struct agent *agent)
{
	struct error err;
	json_t *message;

	if (!agent->pid)
		return NULL;
	if (channel_receive(&agent->channel, &message, &err) < 0)
		return report_death(agent);
	if (message_is(message, "open"))
		watch_devices(agent, message);
	if (message_is(message, "go") || message_is(message, "error"))
		agent->is_running = false;
	if (message_is(message, "go"))
		finish_run(agent, message);
	if (message_is(message, "rails"))
		watch_rails(agent, json_at(message, "offer"));

	/* A stock peer gives no proof, so only a finished run shows that it has mapped shm. */
	if (agent->foreign_pattern && message_is(message, "finished"))
		sweep_shm(agent->pid, true);
	return message;
}

json_t *agent_beat(struct agent *agent)
{
	uint64_t completions = stats_progress(agent->stats, agent->lanes);
	struct watch *watch = &agent->meter.watch;
	json_t *beat = message_new("beat");

	list_for_each(watched, watch->devices)
		watch_look(watch, watched);
	if (agent->is_running)
		look_for_stalls(agent);
	watch_report(watch, beat);
	if (agent->is_running)
		agent->trickles +=
			meter_sees_trickle(&agent->meter, completions != agent->completions);
	agent->completions = completions;
	json_put_count(beat, "progress", (completions + agent->trickles) & INT64_MAX);
	if (agent->is_running) {
		uint64_t sent = stats_read(agent->stats, 0, &agent->clock).sent;

		json_put_count(beat, "messages", MAX(sent, agent->stats->lane_counters->heard));
	}
	json_put_flag(beat, "frozen", agent->pid && child_is_frozen(agent->pid));
	return beat;
}
