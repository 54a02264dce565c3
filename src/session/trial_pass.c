/* Running one pass at both ends, and the uncounted ones that go before a measurement. */
#include "session/trial.h"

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

void trial_start(struct trial *trial, struct pass *pass)
{
	struct session *session = trial->session;

	system_random(&pass->first, sizeof(pass->first));
	pass->first = pass->first % (PASS_FIRST_MAX / 2) + PASS_FIRST_MAX / 4;
	session->allowance_ns = own_pause_ns(trial->spec, pass);
	describe_stall(trial, pass->size, session->stall, sizeof(session->stall));
	session_ask(session, AT_BOTH, request_run(pass));
}

int trial_await(struct trial *trial, uint64_t until_ns, struct error *err)
{
	return session_await(trial->session, senders(trial), "finished", until_ns, err);
}

void trial_take_samples(struct trial *trial)
{
	struct error ignored; /* an end that gave none has counted nothing */

	for (enum end end = CLIENT; end < ENDS; end++) {
		record_clear(&sample_record, &trial->samples[end]);
		record_from_json(&sample_record, &trial->samples[end],
				 session_reply(trial->session, end, "sample"), &ignored);
	}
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
static int check_counters(const struct trial *trial, struct error *err)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		uint64_t done = trial_reading(trial, end, ALL_RAILS).confirmed;
		uint64_t moved =
			json_count_at(session_reply(trial->session, !end, "run"), "counter");

		if (moved != done)
			return error_with(err, STATUS_CORRUPT,
					  "data corrupted: %s %s operation%s moved the target's "
					  "counter by %" PRIu64,
					  count_text(done).s, op_names[trial->spec->op],
					  plural(done), moved);
	}
	return 0;
}

int trial_finish(struct trial *trial, const struct pass *pass, struct error *err)
{
	struct session *session = trial->session;

	/* Sampled after the stop, so that a receiver's last check has had its say. */
	session_ask(session, AT_BOTH, message_new("stop"));
	if (session_await(session, AT_BOTH, "run", UINT64_MAX, err) < 0 ||
	    session_call(session, AT_BOTH, request_last_sample(), err))
		return -1;
	trial_take_samples(trial);
	if (arrived(trial))
		trial->largest_worked = MAX(trial->largest_worked, pass->size);
	return pass->verify && op_is_atomic(trial->spec->op) ? check_counters(trial, err) : 0;
}

static int run_uncounted(struct trial *trial, struct pass pass, struct error *err)
{
	trial_start(trial, &pass);
	return trial_await(trial, UINT64_MAX, err) < 0 ? -1 : trial_finish(trial, &pass, err);
}

static struct pass few(const struct pass *like, uint64_t size, uint64_t count)
{
	return (struct pass){ size, count, .window = count, .credit = MAX(count / 4, 1),
			      .verify = like->verify };
}

/* Atomics can complete with the wrong data, so one is always checked. */
static int check_one_atomic(struct trial *trial, const struct pass *measured, struct error *err)
{
	struct pass pass = few(measured, ATOMIC_BYTES, 1);

	pass.verify = true;
	if (!run_uncounted(trial, pass, err))
		return 0;
	if (err->status != STATUS_CORRUPT)
		return -1;
	const char *known =
		json_text_at(session_reply(trial->session, CLIENT, "open"), "atomic_fault");

	if (!*known)
		known = json_text_at(session_reply(trial->session, SERVER, "open"), "atomic_fault");
	error_describe(err, STATUS_CORRUPT, "atomics give wrong results here (%s): %s", err->text,
		       *known ? known : "the provider or the adapter is at fault");
	if (measured->verify)
		return -1;
	strings_add_once(&trial->warnings, err->text);
	if (session_reply(trial->session, CLIENT, "run") &&
	    session_reply(trial->session, SERVER, "run"))
		return 0;
	session_recover(trial->session); /* an end stopped at the wrong value */
	return trial_open(trial, err);
}

/* One message at each size around the usual MTUs, so that a mismatch can be pinned down. */
static int climb_sizes(struct trial *trial, const struct pass *measured, struct error *err)
{
	static const uint64_t rungs[] = { 256, KIB, 1400, 2 * KIB, 4 * KIB, 8 * KIB };

	for (size_t i = 0; i < COUNT_OF(rungs) && rungs[i] < measured->size; i++)
		if (rungs[i] > trial->largest_worked &&
		    run_uncounted(trial, few(measured, rungs[i], 1), err))
			return -1;
	return 0;
}

/*
 * A timed pass ends only when its window has drained, and the default one would take a slow link
 * many seconds. So the window grows from a small one, while that is quick or gains speed.
 */
static int fit_window(struct trial *trial, struct pass *pass, struct error *err)
{
	uint64_t window = MAX(FIRST_WINDOW_BYTES / MAX(pass->size, 1), 2), before_ns = 0;

	for (; window < pass->window; window *= 4) {
		uint64_t start_ns = clock_now_ns();

		if (run_uncounted(trial, few(pass, pass->size, window), err))
			return -1;
		uint64_t took_ns = clock_now_ns() - start_ns;

		/* Four times the bytes in about four times as long: the link is full. */
		if (before_ns > QUICK_WINDOW_NS && took_ns > 3 * before_ns) {
			pass->window = window;
			pass->credit = MAX(window / 4, 1);
			break;
		}
		before_ns = took_ns;
	}
	return 0;
}

int trial_prepare(struct trial *trial, struct pass *pass, struct error *err)
{
	const struct spec *spec = trial->spec;
	bool may_be_slow = !trial->session->own_peer && !spec_is_paced(spec) && !spec->gap_ns;
	struct pass warmup;

	if (op_is_atomic(spec->op) && check_one_atomic(trial, pass, err))
		return -1;
	if (may_be_slow && !trial->session->is_brisk && climb_sizes(trial, pass, err))
		return -1;
	if (may_be_slow && spec->test == TEST_BW && !spec->warmup.given && !spec->window &&
	    !spec->batch && !spec->signal_every && fit_window(trial, pass, err))
		return -1;
	return plan_warmup(spec, pass, &warmup) ? run_uncounted(trial, warmup, err) : 0;
}
