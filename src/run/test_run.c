/* Running one pass at both ends, and the uncounted ones that go before a measurement. */
#include "run/test.h"

#include <inttypes.h>

#include "base/system.h"

#define FIRST_WINDOW_BYTES (64 * KIB)
#define QUICK_WINDOW_NS (25 * NS_PER_MS)

static unsigned senders(const struct trial *trial)
{
	return (spec_initiates(trial->spec, true) ? AT_CLIENT : 0) |
	       (spec_initiates(trial->spec, false) ? AT_SERVER : 0);
}

/* The longest that the test itself keeps the path quiet. */
static uint64_t own_pause_ns(const struct spec *spec, const struct pass *pass)
{
	double rate = plan_lane_rate(spec, pass->size);
	double messages = (double)MAX(pass->credit, spec->burst);

	return rate > 0 ? (uint64_t)MIN(messages / rate * 1e9, 0x1p62) : spec->gap_ns;
}

static void describe_stall(const struct trial *trial, uint64_t size, char *text, size_t capacity)
{
	*text = '\0';
	if (size > trial->largest_worked && !provider_is_local(trial->provider))
		text_append(text, capacity,
			    "messages of %s do not get through, and the largest size that worked "
			    "was %s; check that the MTU is the same along the path, and the link",
			    size_text(size).s, size_text(trial->largest_worked).s);
	else
		text_append(text, capacity,
			    "the control connection works, but the data path over %s has stopped; "
			    "check the link, its MTU and any firewall, or raise --timeout",
			    trial->provider);
}

struct reading trial_reading(const struct trial *trial, enum end end, size_t rail)
{
	const struct sample *sample = &trial->samples[end];
	struct reading total = { 0 };

	for (size_t i = 0; senders(trial) >> end & 1 && i < sample->readings.count; i++)
		if (rail == ALL_RAILS || rail == i)
			reading_add(&total, &sample->readings.each[i]);
	return total;
}

static uint64_t arrived(const struct trial *trial)
{
	return trial_reading(trial, CLIENT, ALL_RAILS).confirmed +
	       trial_reading(trial, SERVER, ALL_RAILS).confirmed;
}

/* Each atomic moves the target's counter on by one. */
static int check_counters(struct trial *trial)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		uint64_t done = trial_reading(trial, end, ALL_RAILS).confirmed;
		uint64_t moved = json_count_at(trial_reply(trial, !end, "run"), "counter");

		if (moved != done)
			return error_with(&trial->error, STATUS_CORRUPT,
					  "data corrupted: %s %s operation%s moved the target's "
					  "counter by %" PRIu64,
					  count_text(done).s, op_names[trial->spec->op],
					  plural(done), moved);
	}
	return 0;
}

static int finish_pass(struct trial *trial)
{
	trial_take_samples(trial);
	if (arrived(trial))
		trial->largest_worked = MAX(trial->largest_worked, trial->pass.size);
	if (trial->pass.verify && op_is_atomic(trial->spec->op) && check_counters(trial))
		return -1;
	return trial->after_pass(trial);
}

static json_t *request_last_sample(const struct trial *trial)
{
	if (!trial->is_counted)
		return request_sample(0);
	return request_sample(SAMPLE_METER | (trial->keeps_paths ? 0 : SAMPLE_PERCENTILES) |
			      (trial->spec->interval_ns ? SAMPLE_PERIOD : 0));
}

/* The first release does not add the sample to its reply, so it is asked by itself. */
static int take_last_samples(struct trial *trial)
{
	for (enum end end = CLIENT; end < ENDS; end++)
		if (json_object_set(trial->ends[end]->replies, "sample",
				    json_at(trial_reply(trial, end, "run"), "sample")))
			trial_ask(trial, 1U << end, request_last_sample(trial));
	return trial_expect(trial, AT_BOTH, "sample", finish_pass);
}

/* The sample is taken after the stop, so that a receiver's last check has had its say. */
static int stop_pass(struct trial *trial)
{
	trial_ask(trial, AT_BOTH,
		  json_pack("{ss so}", "type", "stop", "sample", request_last_sample(trial)));
	return trial_expect(trial, AT_BOTH, "run", take_last_samples);
}

int trial_resume(struct trial *trial)
{
	return trial_expect(trial, senders(trial), "finished", stop_pass);
}

int trial_run(struct trial *trial, struct pass pass, bool is_counted, stage *next)
{
	system_random(&pass.first, sizeof(pass.first));
	pass.first = pass.first % (PASS_FIRST_MAX / 2) + PASS_FIRST_MAX / 4;
	trial->pass = pass;
	trial->is_counted = is_counted;
	trial->after_pass = next;
	trial->pass_started_ns = clock_now_ns();
	trial->allowance_ns = own_pause_ns(trial->spec, &pass);
	describe_stall(trial, pass.size, trial->stall, sizeof(trial->stall));
	trial_ask(trial, AT_BOTH, request_run(&pass));
	return trial_resume(trial);
}

/* One that is stopping, or has yet to give its last period's sample, is left alone. */
int trial_sample(struct trial *trial, stage *next)
{
	if (!trial->awaited || trial->next != stop_pass)
		return 0;
	trial_ask(trial, AT_BOTH, request_sample(SAMPLE_PERIOD));
	return trial_expect(trial, AT_BOTH, "sample", next);
}

static struct pass few(const struct pass *like, uint64_t size, uint64_t count)
{
	return (struct pass){ size, count, .window = count, .credit = MAX(count / 4, 1),
			      .verify = like->verify };
}

int trial_check_one_atomic(struct trial *trial)
{
	return trial_run(trial, few(&(struct pass){ .verify = true }, ATOMIC_BYTES, 1), false,
			 trial_rest);
}

static int warm_up(struct trial *trial)
{
	struct pass warmup;

	return plan_warmup(trial->spec, &trial->measured, &warmup)
		       ? trial_run(trial, warmup, false, trial_rest)
		       : 0;
}

static bool may_be_slow(const struct trial *trial)
{
	return !trial->has_own_peer && !spec_is_paced(trial->spec) && !trial->spec->gap_ns;
}

static stage judge_window;

static int try_window(struct trial *trial, uint64_t window)
{
	if (window >= trial->measured.window)
		return warm_up(trial);
	return trial_run(trial, few(&trial->measured, trial->measured.size, window), false,
			 judge_window);
}

static int judge_window(struct trial *trial)
{
	uint64_t before_ns = trial->tried_window_ns, window = trial->pass.window;

	trial->tried_window_ns = clock_now_ns() - trial->pass_started_ns;

	/* Four times the bytes in about four times as long: the link is full. */
	if (before_ns > QUICK_WINDOW_NS && trial->tried_window_ns > 3 * before_ns) {
		trial->measured.window = window;
		trial->measured.credit = MAX(window / 4, 1);
	}
	return try_window(trial, 4 * window);
}

/*
 * A timed pass ends only when its window has drained, and the default one would take a slow link
 * many seconds. So the window grows from a small one, while that is quick or gains speed.
 */
static int fit_window(struct trial *trial)
{
	const struct spec *spec = trial->spec;

	if (!may_be_slow(trial) || spec->test != TEST_BW || spec->warmup.given || spec->window ||
	    spec->batch || spec->signal_every)
		return warm_up(trial);
	trial->tried_window_ns = 0;
	return try_window(trial, MAX(FIRST_WINDOW_BYTES / MAX(trial->measured.size, 1), 2));
}

/* One message at each size around the usual MTUs, so that a mismatch can be pinned down. */
static int climb_sizes(struct trial *trial)
{
	static const uint64_t sizes[] = { 256, KIB, 1400, 2 * KIB, 4 * KIB, 8 * KIB };

	for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] < trial->measured.size; i++)
		if (sizes[i] > MAX(trial->largest_worked, trial->pass.size))
			return trial_run(trial, few(&trial->measured, sizes[i], 1), false,
					 climb_sizes);
	return fit_window(trial);
}

int trial_prepare(struct trial *trial)
{
	trial->pass.size = 0;
	return may_be_slow(trial) && !trial->keeps_paths ? climb_sizes(trial) : fit_window(trial);
}
