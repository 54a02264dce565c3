#include "cli/burn_in.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "judge/burn_in.h"
#include "report/formats.h"
#include "run/checkpoint.h"
#include "run/events.h"

#define RETRY_PAUSE_NS (250 * NS_PER_MS)

/* What is known of one section. */
struct section_state {
	struct text path;	/* the provider and the devices of its first whole result */
	struct results failure; /* its latest, if it has never run to its end */
	bool has_finished;
};

struct check_burn_in {
	struct job *job;
	struct coordinator *coordinator;
	const struct acceptance *acceptance;
	struct burn_in_log log; /* of one node, which stands for the two hosts */
	struct checkpoint checkpoint;
	struct section_state *states;
	size_t section;		/* in progress */
	struct results running; /* its result so far, once it has a period */
	uint64_t from_ns;	/* when the run in progress began */
	uint64_t down_since_ns; /* or 0 */
	struct error outage;
	bool has_measured, has_broken_off;
};

static double seconds_at(const struct check_burn_in *own, uint64_t at_ns)
{
	return coordinator_seconds(own->coordinator, at_ns);
}

static uint64_t last_progress_ns(const struct check_burn_in *own)
{
	return MAX(own->coordinator->nodes[CLIENT].progressed_at_ns,
		   own->coordinator->nodes[SERVER].progressed_at_ns);
}

static void log_episode(struct check_burn_in *own, enum health state, uint64_t from_ns,
			uint64_t to_ns, const char *reason)
{
	burn_in_log_episode(&own->log, 0,
			    &(struct episode){ state, seconds_at(own, from_ns),
					       (double)(to_ns - from_ns) / 1e9, no_string,
					       reason });
}

static void end_outage(struct check_burn_in *own, uint64_t to_ns)
{
	if (!own->down_since_ns)
		return;
	log_episode(own, HEALTH_DOWN, own->down_since_ns, to_ns, own->outage.text);
	node_add_event(own->coordinator, &own->coordinator->nodes[CLIENT], EVENT_OUTAGE, "",
		       own->down_since_ns, to_ns);
	own->down_since_ns = 0;
}

static void begin_outage(struct check_burn_in *own, const char *reason)
{
	if (own->down_since_ns)
		return;
	own->down_since_ns = MAX(last_progress_ns(own), own->from_ns);
	error_describe(&own->outage, STATUS_ERROR, "%s", reason);
}

static bool has_periods(const struct check_burn_in *own)
{
	const struct section *section = &own->acceptance->sections[own->section];

	return section->spec.interval_ns && section->repeat == 1;
}

static int take_period(void *context, const struct result *result, const struct part *period,
		       struct error *err)
{
	struct check_burn_in *own = context;
	double now_s = seconds_at(own, clock_now_ns());
	struct part moved = *period;

	(void)err;
	if (!has_periods(own))
		return 0;
	results_free(&own->running);
	results_add(&own->running, result);
	own->has_measured |= period->figures.total.iterations > 0;
	moved.from_seconds = MAX(now_s - (period->to_seconds - period->from_seconds), 0);
	moved.to_seconds = now_s;
	burn_in_log_period(&own->log, result, &moved);
	return 0;
}

/* With its device down, a test that names none would go on over the next best. */
static void check_path(struct section_state *state, struct result *result)
{
	struct text path = text_format("%.40s from %.36s to %.36s", result->provider,
				       result->ends[CLIENT].domain, result->ends[SERVER].domain);
	struct error why;

	if (!*state->path.s)
		state->path = path;
	if (!strcmp(path.s, state->path.s))
		return;
	error_describe(&why, STATUS_ERROR, "it took %s, in place of %s", path.s, state->path.s);
	result->whole = false;
	result_fail(result, &why);
}

static void take_whole(struct check_burn_in *own, struct result *result)
{
	uint64_t now = clock_now_ns();
	struct part period =
		burn_in_period(result, seconds_at(own, own->from_ns), seconds_at(own, now));

	end_outage(own, own->from_ns);
	baseline_judge(&own->job->report.baseline, result);
	burn_in_log_result(&own->log, result);
	burn_in_log_good(&own->log, 0, period.from_seconds, period.to_seconds);
	if (result->status == RESULT_FAILED)
		log_episode(own, HEALTH_SLOW, own->from_ns, now, result->reason);
	if (!has_periods(own))
		burn_in_log_period(&own->log, result, &period);
}

static void take_failure(struct check_burn_in *own, const struct result *result)
{
	struct section_state *state = &own->states[own->section];

	/* What worked before is not unsupported: its device is gone. */
	if (result->status != RESULT_ERROR &&
	    !(result->status == RESULT_UNSUPPORTED && state->has_finished &&
	      !result_has_settings(result))) {
		burn_in_log_result(&own->log, result);
		return;
	}
	own->has_broken_off = true;
	results_free(&state->failure);
	if (!state->has_finished)
		results_add(&state->failure, result);
	if (own->has_measured)
		begin_outage(own, result->reason);
}

static int take_result(void *context, struct result *result, struct error *err)
{
	struct check_burn_in *own = context;

	(void)err;
	results_free(&own->running);
	own->has_measured |= result->figures.total.iterations > 0;
	if (result_is_whole(result))
		check_path(&own->states[own->section], result);
	if (result_is_whole(result))
		take_whole(own, result);
	else
		take_failure(own, result);
	own->from_ns = clock_now_ns();
	return 0;
}

static void name_hosts(struct check_burn_in *own)
{
	const char *server = own->job->session.contact.host;

	string_set(&own->log.record.nodes.each->host,
		   server ? text_format("the link to %.100s", server).s : "the local peer");
}

static void log_links(struct check_burn_in *own)
{
	for (enum end end = CLIENT; end < ENDS; end++)
		burn_in_log_links(&own->log, 0, &own->coordinator->nodes[end].events,
				  seconds_at(own, clock_now_ns()));
}

/* The caller frees the results. */
static struct results conclude(struct check_burn_in *own, const struct error *cause)
{
	struct document *document = &own->job->report.document;

	end_outage(own, clock_now_ns());
	log_links(own);
	for (size_t i = 0; i < own->acceptance->count; i++)
		list_for_each(failure, own->states[i].failure)
			burn_in_log_result(&own->log, failure);
	if (own->has_measured)
		burn_in_log_summarise(&own->log, seconds_at(own, clock_now_ns()),
				      &document->burn_in);
	if (cause->status >= STATUS_SIGNAL)
		document_fall_short(document, cause->text);
	return burn_in_log_results(&own->log, &own->acceptance->sections->spec);
}

static _Noreturn void save_checkpoint(struct check_burn_in *own)
{
	struct report *report = &own->job->report;

	list_for_each(running, own->running) {
		result_fail(running, &checkpoint_cause);
		burn_in_log_result(&own->log, running);
	}
	own->coordinator->on_event = NULL;

	struct results results = conclude(own, &checkpoint_cause);

	list_for_each(result, results)
		document_add(&report->document, result);
	coordinator_list_events(own->coordinator, &report->document.events);
	file_save_checkpoint(report->outputs, &report->document);
	_exit(STATUS_OK);
}

static void tick(void *context)
{
	struct check_burn_in *own = context;

	if (own->down_since_ns && last_progress_ns(own) > own->from_ns)
		end_outage(own, last_progress_ns(own));
	if (own->job->report.outputs->count && checkpoint_fork(&own->checkpoint))
		save_checkpoint(own);
}

/* Gives whether the burn-in can go on. */
static bool run_section(struct check_burn_in *own)
{
	struct session *session = &own->job->session;
	struct section_state *state = &own->states[own->section];

	own->has_broken_off = false;
	own->from_ns = clock_now_ns();
	job_run_section(own->job, &own->acceptance->sections[own->section]);
	log_links(own);
	if (!own->has_broken_off) {
		state->has_finished |= *state->path.s != '\0';
		results_free(&state->failure);
	}
	if (session_cause(session)->status >= STATUS_SIGNAL || own->job->report.has_lost_output)
		return false;
	if (!own->has_measured)
		return true;
	session_retry(session);
	if (own->has_broken_off)
		coordinator_pause(own->coordinator, RETRY_PAUSE_NS);
	return session_cause(session)->status < STATUS_SIGNAL;
}

/* The first cycle is always finished, and no test is cut short. */
static void run_cycles(struct check_burn_in *own, uint64_t ends_at_ns)
{
	double *cycles = &own->log.record.cycles;

	while (!*cycles || (own->has_measured && clock_now_ns() < ends_at_ns)) {
		++*cycles;
		for (own->section = 0; own->section < own->acceptance->count &&
				       (*cycles == 1 || clock_now_ns() < ends_at_ns);
		     own->section++)
			if (!run_section(own))
				return;
	}
}

void job_burn_in(struct job *job, const struct acceptance *acceptance, uint64_t planned_ns)
{
	struct check_burn_in own = { job, &job->session.coordinator, acceptance,
				     .checkpoint = checkpoint_schedule(true),
				     .states = allocate(acceptance->count, sizeof(*own.states)) };
	struct error ignored; /* the report remembers a failure to print */

	burn_in_log_open(&own.log, planned_ns, 1);
	name_hosts(&own);
	job->sink = (struct sink){ take_result, take_period, &own };
	job->report.has_checkpoints = true;
	own.coordinator->on_test = report_run;
	own.coordinator->on_turn = tick;
	own.coordinator->context = &own;
	run_cycles(&own, clock_now_ns() + planned_ns);
	own.coordinator->on_turn = NULL;
	checkpoint_close(&own.checkpoint);

	struct results results = conclude(&own, session_cause(&job->session));

	list_for_each(result, results)
		report_result(&job->report, result, &ignored);
	results_free(&results);
	for (size_t i = 0; i < acceptance->count; i++)
		results_free(&own.states[i].failure);
	free(own.states);
	burn_in_log_close(&own.log);
}
