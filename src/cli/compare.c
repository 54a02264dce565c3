/* The compare command. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "cli/job.h"
#include "judge/ranking.h"
#include "spec/offer.h"

enum { PATHS_MAX = 128, DEFAULT_ROUNDS = 5 };
#define DEFAULT_DURATION_NS (50 * NS_PER_MS)
#define DEFAULT_WARMUP_NS (10 * NS_PER_MS)

/* One provider, fabric and endpoint type. */
struct entrant {
	char provider[64], fabric[128];
	enum endpoint endpoint;
	uint64_t max_size;
	struct rounds rounds;
	struct error fault; /* with a status once it is out of the contest */
};

struct contest {
	struct job job;
	const struct spec *spec;
	uint64_t rounds;
	size_t count;
	struct entrant entrants[PATHS_MAX];
};

static void enter(struct contest *contest, const char *provider, const char *fabric,
		  enum endpoint endpoint, uint64_t max_size)
{
	for (size_t i = 0; i < contest->count; i++)
		if (!strcmp(contest->entrants[i].provider, provider) &&
		    !strcmp(contest->entrants[i].fabric, fabric) &&
		    contest->entrants[i].endpoint == endpoint)
			return;
	if (contest->count == PATHS_MAX)
		return;
	struct entrant *entrant = &contest->entrants[contest->count++];

	*entrant = (struct entrant){ .endpoint = endpoint, .max_size = max_size };
	TEXT_COPY(entrant->provider, provider);
	TEXT_COPY(entrant->fabric, fabric);
}

static bool can_do(const struct surveyed_path *path, enum op op)
{
	list_for_each(name, path->ops)
		if (!strcmp(*name, op_names[op]))
			return true;
	return false;
}

static bool is_one_host(const struct session *session)
{
	return session->step.count && session->step.each->same_host;
}

/* Enter what both ends have under this name, or under any if it is empty. */
static void enter_shared(struct contest *contest, const char *name,
			 const struct survey surveys[ENDS])
{
	const struct spec *spec = contest->spec;
	bool is_found = false;

	list_for_each(ours, surveys[CLIENT].providers) {
		const struct surveyed_path *theirs =
			survey_find(&surveys[SERVER], ours->provider, ours->fabric, ours->endpoint);

		if (!theirs || !can_do(ours, spec->op) || !can_do(theirs, spec->op) ||
		    (spec->endpoint != ENDPOINT_ANY && spec->endpoint != ours->endpoint) ||
		    (*spec->fabric && strcmp(spec->fabric, ours->fabric) != 0) ||
		    (provider_is_local(ours->provider) && !is_one_host(&contest->job.session)) ||
		    (*name && strcasecmp(name, ours->provider) != 0 &&
		     strcasecmp(name, provider_core(ours->provider).s) != 0))
			continue;
		enter(contest, ours->provider, ours->fabric, ours->endpoint,
		      MIN(ours->max_size, theirs->max_size));
		is_found = true;
	}
	if (!is_found) /* trying it all the same is what finds out why */
		enter(contest, name, spec->fabric, spec->endpoint, UINT64_MAX);
}

static void find_entrants(struct contest *contest)
{
	struct session *session = &contest->job.session;
	struct survey surveys[ENDS];
	struct error err;
	struct text name;

	report_status(&contest->job.report, "listing providers");

	int rc = session_connect(session, &err);

	for (enum end end = CLIENT; end < ENDS; end++)
		rc |= session_survey(session, end, "", &surveys[end], &err);
	for (const char *cursor = contest->spec->provider; text_list_next(&cursor, &name);)
		enter_shared(contest, name.s, surveys);
	if (rc && !session_cause(session)->status)
		document_fall_short(&contest->job.report.document, err.text);
	for (enum end end = CLIENT; end < ENDS; end++)
		record_clear(&survey_record, &surveys[end]);
}

/*
 * A size that the provider cannot carry becomes the largest that it can. If that is every size,
 * they stay, and fail: its latency and message rate would win only by being of a smaller message.
 */
static void fit_sizes(struct size_list *sizes, uint64_t max_size)
{
	bool has_largest = false, any_fits = false;
	size_t kept = 0;

	for (size_t i = 0; i < sizes->count; i++)
		any_fits |= sizes->each[i].bytes <= max_size;
	if (!any_fits)
		max_size = UINT64_MAX;
	for (size_t i = 0; i < sizes->count; i++) {
		uint64_t bytes = MIN(sizes->each[i].bytes, max_size);

		if (bytes < max_size || !has_largest)
			sizes->each[kept++] = (struct size_entry){ bytes, false };
		has_largest |= bytes == max_size;
	}
	sizes->count = kept;
}

static void describe_test(const struct spec *asked, enum test test, struct spec *spec)
{
	*spec = *asked;
	spec->test = test;
	if (!spec->duration_ns)
		spec->duration_ns = DEFAULT_DURATION_NS;
	if (!spec->warmup.given)
		spec->warmup = (struct warmup){ .given = true, .ns = DEFAULT_WARMUP_NS };
	if (!spec->sizes.count)
		spec->sizes =
			(struct size_list){ test == TEST_LAT || op_is_atomic(spec->op) ? 1 : 2,
					    { { 8, false }, { MIB, false } } };
	if (test == TEST_LAT) { /* width is for throughput */
		spec->lanes = 0;
		spec->threads = 0;
	}
}

static void take_turn(struct contest *contest, struct entrant *entrant, uint64_t round)
{
	struct text label =
		text_format("round %" PRIu64 " of %" PRIu64 ", %s, ", round + 1, contest->rounds,
			    provider_label(entrant->provider, entrant->fabric).s);
	struct spec spec;

	for (enum test test = TEST_LAT; test <= TEST_BW && !entrant->fault.status; test++) {
		describe_test(contest->spec, test, &spec);
		TEXT_COPY(spec.provider, entrant->provider);
		TEXT_COPY(spec.fabric, entrant->fabric);
		spec.endpoint = entrant->endpoint;
		fit_sizes(&spec.sizes, entrant->max_size);
		job_run_round(&contest->job, &spec, &entrant->rounds, label.s, &entrant->fault);
	}
}

/* Every other round runs backwards, so that a steady drift favours nobody. */
static void hold_rounds(struct contest *contest)
{
	for (uint64_t round = 0; round < contest->rounds; round++) {
		for (size_t i = 0; i < contest->count; i++) {
			take_turn(contest,
				  &contest->entrants[round % 2 ? contest->count - 1 - i : i],
				  round);
			if (session_cause(&contest->job.session)->status)
				return;
		}
	}
}

static void report_entrant(struct contest *contest, struct entrant *entrant)
{
	const struct session *session = &contest->job.session;
	bool is_out = entrant->fault.status && !session_cause(session)->status;
	struct error ignored;
	struct result merged;

	list_for_each(runs, entrant->rounds) {
		repeats_merge(&merged, runs, contest->rounds,
			      session_cause(session)->status ? session_cause(session)
							     : &entrant->fault);
		merged.optional = !*contest->spec->provider && !session_cause(session)->status;
		if (!is_out || !result_has_repeats(&merged)) /* its failure says it all */
			report_result(&contest->job.report, &merged, &ignored);
		result_clear(&merged);
	}
	rounds_free(&entrant->rounds);
}

static int validate(const struct options *options, struct error *err)
{
	struct text name;
	struct spec spec;

	if (options->repeat == 1)
		return error_usage(err, "--repeat: it takes 2 rounds or more to know the noise");
	for (const char *cursor = options->spec.provider;
	     *options->spec.provider && text_list_next(&cursor, &name);)
		if (!*name.s)
			return error_usage(err, "--provider has an empty name in its list");
	describe_test(&options->spec, TEST_BW, &spec);
	return spec_validate(&spec, err);
}

int run_compare(const struct invocation *invocation)
{
	struct contest contest = { .count = 0 };
	struct options options;
	struct operands operands;
	struct error err;

	options_init(&options, TEST_BW);
	if (cli_parse(invocation, &options, &operands, 1, &err) ||
	    cli_take_host(&options, &operands, 0, &err) || validate(&options, &err) ||
	    job_open(&contest.job, invocation, &options, &err))
		return error_report(&err);
	contest.spec = &options.spec;
	contest.rounds = options.repeat ? options.repeat : DEFAULT_ROUNDS;
	report_defer(&contest.job.report);
	find_entrants(&contest);
	hold_rounds(&contest);
	for (size_t i = 0; i < contest.count; i++)
		report_entrant(&contest, &contest.entrants[i]);
	ranking_put(&contest.job.report.document);
	if (session_cause(&contest.job.session)->status)
		document_fall_short(&contest.job.report.document,
				    session_cause(&contest.job.session)->text);
	return job_close(&contest.job);
}
