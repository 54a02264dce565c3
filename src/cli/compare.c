/* The compare command. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "cli/job.h"
#include "judge/ranking.h"

enum { PATHS_MAX = 128, DEFAULT_ROUNDS = 5 };
#define DEFAULT_DURATION_NS (50 * NS_PER_MS)
#define DEFAULT_WARMUP_NS (10 * NS_PER_MS)

/* One provider, fabric and endpoint type. */
struct candidate {
	char provider[64], fabric[128];
	enum endpoint endpoint;
	uint64_t max_size;
	struct rounds rounds;
	struct error fault; /* with a status once it is out of the comparison */
};

struct comparison {
	struct job job;
	const struct spec *spec;
	uint64_t rounds;
	size_t count;
	struct candidate candidates[PATHS_MAX];
};

static void enter(struct comparison *comparison, const char *provider, const char *fabric,
		  enum endpoint endpoint, uint64_t max_size)
{
	for (size_t i = 0; i < comparison->count; i++)
		if (!strcmp(comparison->candidates[i].provider, provider) &&
		    !strcmp(comparison->candidates[i].fabric, fabric) &&
		    comparison->candidates[i].endpoint == endpoint)
			return;
	if (comparison->count == PATHS_MAX)
		return;
	struct candidate *candidate = &comparison->candidates[comparison->count++];

	*candidate = (struct candidate){ .endpoint = endpoint, .max_size = max_size };
	TEXT_COPY(candidate->provider, provider);
	TEXT_COPY(candidate->fabric, fabric);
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
static void enter_shared(struct comparison *comparison, const char *name,
			 const struct survey surveys[ENDS])
{
	const struct spec *spec = comparison->spec;
	const char *unlisted = spec->fabric; /* such as a subnet, which no survey names */
	bool is_found = false;

	list_for_each(ours, surveys[CLIENT].providers)
		unlisted = strcmp(ours->fabric, unlisted) ? unlisted : "";
	list_for_each(ours, surveys[CLIENT].providers) {
		const char *fabric = *ours->fabric ? ours->fabric : unlisted;
		const struct surveyed_path *theirs =
			survey_find(&surveys[SERVER], ours->provider, ours->fabric, ours->endpoint);

		if (!theirs || !can_do(ours, spec->op) || !can_do(theirs, spec->op) ||
		    (spec->endpoint != ENDPOINT_ANY && spec->endpoint != ours->endpoint) ||
		    (*spec->fabric && strcmp(spec->fabric, fabric) != 0) ||
		    (provider_is_local(ours->provider) && !is_one_host(&comparison->job.session)) ||
		    (*name && strcasecmp(name, ours->provider) != 0 &&
		     strcasecmp(name, provider_core(ours->provider).s) != 0))
			continue;
		enter(comparison, ours->provider, fabric, ours->endpoint,
		      MIN(ours->max_size, theirs->max_size));
		is_found = true;
	}
	if (!is_found) /* trying it all the same is what finds out why */
		enter(comparison, name, spec->fabric, spec->endpoint, UINT64_MAX);
}

static void find_candidates(struct comparison *comparison)
{
	struct session *session = &comparison->job.session;
	struct survey surveys[ENDS];
	struct error err;
	struct text name;

	report_status(&comparison->job.report, "listing providers");

	int rc = session_connect(session, &err);

	for (enum end end = CLIENT; end < ENDS; end++)
		rc |= session_survey(session, end, "", 0, &surveys[end], &err);
	for (const char *cursor = comparison->spec->provider; text_list_next(&cursor, &name);)
		enter_shared(comparison, name.s, surveys);
	if (rc && !session_cause(session)->status)
		document_fall_short(&comparison->job.report.document, err.text);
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

static void describe_test(const struct spec *asked, enum test_kind test, struct spec *spec)
{
	*spec = *asked;
	spec->test = test;
	if (!spec->duration_ns)
		spec->duration_ns = DEFAULT_DURATION_NS;
	if (!spec->warmup.given)
		spec->warmup.ns = DEFAULT_WARMUP_NS;
	if (!spec->sizes.count)
		spec->sizes =
			(struct size_list){ test == TEST_LAT || op_is_atomic(spec->op) ? 1 : 2,
					    { { 8, false }, { MIB, false } } };
	if (test == TEST_LAT) { /* width is for throughput */
		spec->lanes = 0;
		spec->threads = 0;
	}
}

static void run_candidate(struct comparison *comparison, struct candidate *candidate,
			  uint64_t round)
{
	struct text label =
		text_format("round %" PRIu64 " of %" PRIu64 ", %s, ", round + 1, comparison->rounds,
			    provider_label(candidate->provider, candidate->fabric).s);
	struct spec spec;

	for (enum test_kind test = TEST_LAT; test <= TEST_BW && !candidate->fault.status; test++) {
		describe_test(comparison->spec, test, &spec);
		TEXT_COPY(spec.provider, candidate->provider);
		TEXT_COPY(spec.fabric, candidate->fabric);
		spec.endpoint = candidate->endpoint;
		fit_sizes(&spec.sizes, candidate->max_size);
		job_run_round(&comparison->job, &spec, &candidate->rounds, label.s,
			      &candidate->fault);
	}
}

/* Every other round runs backwards, so that a steady drift favours nobody. */
static void run_rounds(struct comparison *comparison)
{
	for (uint64_t round = 0; round < comparison->rounds; round++) {
		for (size_t i = 0; i < comparison->count; i++) {
			run_candidate(
				comparison,
				&comparison->candidates[round % 2 ? comparison->count - 1 - i : i],
				round);
			if (session_cause(&comparison->job.session)->status)
				return;
		}
	}
}

static void report_candidate(struct comparison *comparison, struct candidate *candidate)
{
	const struct session *session = &comparison->job.session;
	bool is_out = candidate->fault.status && !session_cause(session)->status;
	struct error ignored;
	struct result merged;

	list_for_each(runs, candidate->rounds) {
		struct results last = { &runs->each[runs->count - 1], 1 };

		repeats_merge(&merged, is_out ? &last : runs, comparison->rounds,
			      session_cause(session)->status ? session_cause(session)
							     : &candidate->fault);
		merged.optional = !*comparison->spec->provider && !session_cause(session)->status;
		if (!is_out || !result_has_repeats(&merged)) /* its failure says it all */
			report_result(&comparison->job.report, &merged, &ignored);
		result_clear(&merged);
	}
	rounds_free(&candidate->rounds);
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
	struct comparison comparison = { .count = 0 };
	struct options options;
	struct operands operands;
	struct error err;

	options_init(&options, TEST_BW);
	if (cli_parse(invocation, &options, &operands, 1, &err) ||
	    cli_take_host(&options, &operands, 0, &err) || validate(&options, &err) ||
	    job_open(&comparison.job, invocation, &options, &err))
		return error_report(&err);
	comparison.spec = &options.spec;
	comparison.rounds = options.repeat ? options.repeat : DEFAULT_ROUNDS;
	report_defer(&comparison.job.report);
	find_candidates(&comparison);
	run_rounds(&comparison);
	for (size_t i = 0; i < comparison.count; i++)
		report_candidate(&comparison, &comparison.candidates[i]);
	ranking_put(&comparison.job.report.document);
	if (session_cause(&comparison.job.session)->status)
		document_fall_short(&comparison.job.report.document,
				    session_cause(&comparison.job.session)->text);
	return job_close(&comparison.job);
}
