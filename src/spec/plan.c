#include "spec/plan.h"

#include <inttypes.h>

#include "base/json.h"

#define DEFAULT_DURATION_NS (500 * NS_PER_MS)
#define DEFAULT_WARMUP_NS (50 * NS_PER_MS)

/* A screen's times on a fast link, and the long test's, which it never passes. */
static const struct screen {
	uint64_t warmup_ns, duration_ns, most_ns;
} screens[] = {
	[TEST_LAT] = { NS_PER_MS, 2 * NS_PER_MS, 100 * NS_PER_MS },
	[TEST_BW] = { 3 * NS_PER_MS, 6 * NS_PER_MS, 250 * NS_PER_MS },
};

/* What is safe to send before anything is known of the link's rate. */
#define FIRST_WINDOW_BYTES (64 * KIB)

/*
 * A shaper's burst looks like a fast link, and any pause refills it. So each part of a screen
 * carries this much, or lasts at least as long as in the long test. At 100 Gbit/s that adds no
 * time.
 */
#define SCREEN_BYTES (32 * MIB)

/* Far more than any cable holds, yet little enough to drain quickly from a slow one. */
#define BYTES_IN_FLIGHT (8 * MIB)

/* Under --verify, every posted receive has a buffer of its own for the largest size. */
#define VERIFIED_BYTES_IN_FLIGHT (32 * MIB)

/* A receive is always posted first, so asking for one only costs time. Past this it stops showing.
 */
#define EAGER_BYTES (2 * MIB)

/* A receiver that polls a shared queue without a pause keeps taking it from the sender's cache. */
#define REST_NS 1500
#define REST_NS_MAX (100 * NS_PER_US)

enum {
	DEFAULT_WINDOW = 128,
	SMALLEST_DEFAULT_WINDOW = 4,
	DATAGRAM_WINDOW = 64,	 /* what a default UDP socket buffer holds without loss */
	DATAGRAM_PING_DEPTH = 8, /* late replies and repeated path probes need receives too */

	WARMUP_ROUND_TRIPS = 12, /* in which our window opens, and so does TCP's */
	SCREEN_ROUND_TRIPS = 50, /* of which one goes to filling the pipe */
	SCREEN_WARMUP_PINGS = 16,
	SCREEN_PINGS = 64,
};

void plan_sizes(const struct spec *spec, struct size_list *sizes)
{
	static const struct size_list usual = {
		5,
		{ { 8, true }, { 256, true }, { 4 * KIB, true }, { 64 * KIB, true }, { MIB, true } }
	};
	static const struct size_list atomic = { 1, { { ATOMIC_BYTES, false } } };

	*sizes = spec->sizes.count ? spec->sizes : op_is_atomic(spec->op) ? atomic : usual;
}

int plan_check_size(const struct path_limits *limits, uint64_t size, struct error *err)
{
	if (size > limits->max_size)
		return error_unsupported(err, "%s carries at most %s in a message", limits->name,
					 size_text(limits->max_size).s);
	if (size > CACHE_LINE && limits->polls_scattered)
		return error_unfit(err, "poll-memory",
				   "past %d B, %s may place a write's last "
				   "byte before the rest",
				   CACHE_LINE, limits->name);
	if (!size && limits->datagrams)
		return error_unsupported(err, "an empty datagram has no room for its number, "
					      "which is what tells a lost one from a late one");
	return 0;
}

static uint64_t default_window(const struct spec *spec, const struct path_limits *limits,
			       uint64_t size)
{
	uint64_t window = CLAMP(BYTES_IN_FLIGHT / (1 + limits->other_flows) / MAX(size, 1),
				SMALLEST_DEFAULT_WINDOW,
				limits->datagrams ? DATAGRAM_WINDOW : DEFAULT_WINDOW);

	return MAX(window, 2 * MAX(spec->batch, spec->signal_every));
}

uint64_t plan_verified_window(uint64_t size, uint64_t flows)
{
	return MAX(VERIFIED_BYTES_IN_FLIGHT / flows / MAX(size, 1), LEAST_SLOTS);
}

static int plan_stream(const struct spec *spec, const struct path_limits *limits, uint64_t smallest,
		       struct layout *layout, struct error *err)
{
	uint64_t each = op_is_seen(spec->op); /* receives for a message in flight */
	uint64_t room = spec->receive_depth ? spec->receive_depth : limits->receive_queue;
	uint64_t fits = each ? MAX(room, SPARE_RECEIVES) - SPARE_RECEIVES : WINDOW_MAX;
	uint64_t needed = MAX(MAX(spec->window, 1), MAX(spec->batch, spec->signal_every));

	if (needed > fits)
		return error_unsupported(
			err, "a window of %" PRIu64 " needs %" PRIu64 " receives, and %s %" PRIu64,
			needed, needed * each + SPARE_RECEIVES,
			spec->receive_depth ? "the receive depth is"
					    : text_format("%s has room for", limits->name).s,
			room);
	layout->window = spec->window;
	if (!layout->window)
		layout->window = MIN(default_window(spec, limits, smallest), MIN(fits, WINDOW_MAX));
	if (!spec->window && spec->verify)
		layout->window = MIN(layout->window,
				     MAX(needed, plan_verified_window(layout->max_size,
								      1 + limits->other_flows)));
	if (limits->one_at_a_time && spec->window > 1)
		return error_unfit(err, "window",
				   "in this libfabric, %s crashes with two %s "
				   "operations in flight",
				   limits->name, op_names[spec->op]);
	/* Each checked swap depends on the one before. */
	if (limits->one_at_a_time || (spec->verify && spec->op == OP_CSWAP))
		layout->window = 1;
	layout->receive_depth = layout->window * each + SPARE_RECEIVES;

	if ((limits->datagrams || spec->verify) && smallest == 1 &&
	    layout->window > ONE_BYTE_WINDOW_MAX)
		return error_unsupported(err,
					 "1-byte messages cannot be told apart in a window of "
					 "more than %d",
					 ONE_BYTE_WINDOW_MAX);
	return 0;
}

void layout_drop_spares(struct layout *layout)
{
	layout->drops_spares = true;
	layout->receive_depth = MIN(layout->receive_depth, MAX(layout->window, LEAST_SLOTS));
}

int plan_layout(const struct spec *spec, const struct path_limits *limits, struct layout *layout,
		struct error *err)
{
	uint64_t smallest = UINT64_MAX;
	struct size_list sizes;

	*layout = (struct layout){ .window = 1,
				   .receive_depth = SPARE_RECEIVES,
				   .takes_common_key = limits->keys_differ,
				   .takes_common_tags = limits->tags_differ };
	plan_sizes(spec, &sizes);
	for (size_t i = 0; i < sizes.count; i++) {
		if (!plan_check_size(limits, sizes.each[i].bytes, err)) {
			layout->max_size = MAX(layout->max_size, sizes.each[i].bytes);
			smallest = MIN(smallest, sizes.each[i].bytes);
		}
	}
	if (smallest == UINT64_MAX)
		return -1;
	if (spec->receive_depth > limits->receive_queue)
		return error_unfit(err, "receive-depth", "%s has room for %" PRIu64, limits->name,
				   limits->receive_queue);
	if (spec->test == TEST_BW && plan_stream(spec, limits, smallest, layout, err))
		return -1;
	if (spec->test == TEST_LAT && limits->datagrams)
		layout->receive_depth = MIN(DATAGRAM_PING_DEPTH, limits->receive_queue);
	if (spec->verify && layout->max_size >= VERIFIED_BYTES_IN_FLIGHT / LEAST_SLOTS)
		layout_drop_spares(layout);
	if (spec->receive_depth)
		layout->receive_depth = spec->receive_depth;
	if (limits->can_be_eager && op_is_message(spec->op))
		layout->eager_bytes = EAGER_BYTES;
	return 0;
}

bool layout_equal(const struct layout *a, const struct layout *b)
{
	return a->max_size == b->max_size && a->window == b->window &&
	       a->receive_depth == b->receive_depth && a->eager_bytes == b->eager_bytes &&
	       a->usual_class == b->usual_class && a->has_usual_class == b->has_usual_class &&
	       a->takes_common_key == b->takes_common_key &&
	       a->takes_common_tags == b->takes_common_tags && a->drops_spares == b->drops_spares;
}

double plan_lane_rate(const struct spec *spec, uint64_t size)
{
	double total = spec->rate.messages_per_s + spec->rate.bytes_per_s / (double)MAX(size, 1);

	return total / (double)spec_total_lanes(spec);
}

static uint64_t long_duration_ns(const struct spec *spec)
{
	if (spec->duration_ns || spec->iterations || spec->forever)
		return spec->duration_ns;
	return spec->is_screen ? screens[spec->test].most_ns : DEFAULT_DURATION_NS;
}

static bool is_at_full_speed(const struct spec *spec)
{
	return !spec_is_paced(spec) && !spec->gap_ns;
}

/* A short figure is sound only of traffic at full speed, which a warm-up has led up to. */
static bool is_brief(const struct spec *spec)
{
	const struct screen *screen = &screens[spec->test];

	return spec->is_screen && long_duration_ns(spec) > screen->duration_ns &&
	       !spec->interval_ns && !spec->bidirectional && is_at_full_speed(spec) &&
	       (!spec->warmup.given || spec->warmup.ns >= screen->warmup_ns);
}

struct run plan_rough_run(const struct spec *spec)
{
	return (struct run){ .count = spec->iterations,
			     .duration_ns = is_brief(spec) ? screens[spec->test].duration_ns
							   : long_duration_ns(spec),
			     .verify = spec->verify };
}

static bool fits_window(const struct spec *spec, const struct run *run)
{
	return spec->test == TEST_BW && run->duration_ns && !spec->window && !spec->batch &&
	       !spec->signal_every && !spec_is_paced(spec);
}

static uint64_t first_window(const struct spec *spec, const struct run *run)
{
	return fits_window(spec, run)
		       ? CLAMP(FIRST_WINDOW_BYTES / MAX(run->size, 1), 1, run->window)
		       : 0;
}

/* A count may take far less time than a warm-up, and the first size has woken the CPUs already. */
static bool warms_up_briefly(const struct spec *spec, const struct run *measured)
{
	struct size_list sizes;

	if (!spec->iterations)
		return measured->duration_ns < long_duration_ns(spec);
	plan_sizes(spec, &sizes);
	return is_at_full_speed(spec) && measured->size != sizes.each->bytes;
}

/* Small messages count as pages, since their rate is bound by the CPU and not by the link. */
static uint64_t screen_messages(const struct run *run)
{
	return MAX(SCREEN_BYTES / MAX(run->size, 4 * KIB), run->window);
}

static struct run_warmup warmup_for(const struct spec *spec, const struct run *measured)
{
	struct run_warmup warmup = { spec->warmup.count, spec->warmup.ns, { 0 } };
	uint64_t long_ns = long_duration_ns(spec);

	if (spec->warmup.given)
		return warmup;
	if (!warmup.duration_ns)
		warmup.duration_ns = MIN(DEFAULT_WARMUP_NS, long_ns ? long_ns / 2 : UINT64_MAX);
	warmup.stretch.round_trips = WARMUP_ROUND_TRIPS;
	warmup.stretch.most_ns = spec->is_screen ? long_ns : DEFAULT_DURATION_NS;
	if (!warms_up_briefly(spec, measured))
		return warmup;

	if (spec->test == TEST_LAT)
		warmup.stretch.messages = SCREEN_WARMUP_PINGS;
	else
		warmup.stretch.messages =
			spec->iterations ? measured->window : screen_messages(measured);

	/* A new connection spends part of its warm-up on opening its window. */
	warmup.stretch.slow_ns =
		warmup.duration_ns * (spec->is_screen && spec->test == TEST_BW ? 2 : 1);
	warmup.duration_ns = MIN(warmup.duration_ns, screens[spec->test].warmup_ns);
	return warmup;
}

static struct stretch screen_stretch(const struct spec *spec, const struct run *run)
{
	uint64_t long_ns = long_duration_ns(spec);

	return (struct stretch){ spec->test == TEST_BW ? screen_messages(run) : SCREEN_PINGS,
				 long_ns, SCREEN_ROUND_TRIPS, long_ns };
}

/* Both ways at once, one would wait for its last credit behind the other, with its link idle. */
static bool holds_warmup(const struct spec *spec, const struct path_limits *limits)
{
	return !limits->datagrams && !spec->interval_ns && !spec->bidirectional &&
	       (spec->test == TEST_LAT || (!spec->iterations && !spec->warmup.count));
}

struct run plan_run(const struct spec *spec, const struct path_limits *limits,
		    const struct layout *layout, uint64_t size)
{
	struct run run = plan_rough_run(spec);

	run.size = size;
	run.period_ns = spec->interval_ns;
	run.window = layout->window;
	if (!spec->window)
		run.window = MIN(run.window, default_window(spec, limits, size));
	run.credit = run_checks_writes(spec, &run) ? run.window : MAX(run.window / 4, 1);
	if (limits->shared_queue && run.window >= DEFAULT_WINDOW && spec_endpoints(spec) == 1)
		run.rest_ns = REST_NS;

	/* A timed run ends on a whole credit, which must not take long at a low rate. */
	if (spec_is_paced(spec))
		run.credit =
			(uint64_t)CLAMP(plan_lane_rate(spec, size) / 1000, 1.0, (double)run.credit);
	if (!limits->datagrams)
		run.first_window = first_window(spec, &run);

	/* A shaper's bucket fills up between two runs, and a short one would measure the bucket. */
	if (!holds_warmup(spec, limits)) {
		run.duration_ns = long_duration_ns(spec);
		return run;
	}
	if (is_brief(spec))
		run.stretch = screen_stretch(spec, &run);
	run.warmup = warmup_for(spec, &run);
	return run;
}

const char *const write_method_names[] = { "cq_data", "poll_memory", "delivery", "transmit" };

enum write_method plan_write_method(const struct spec *spec, const struct provider *provider)
{
	if (spec_posted_op(spec) == OP_WRITEDATA)
		return WRITE_CQ_DATA;
	if (spec->poll_memory)
		return WRITE_POLL_MEMORY;
	/* A stream needs the data to be in the target's memory only if that is to be checked. */
	if (spec->test == TEST_BW && !spec->verify && provider->delivery_is_slow)
		return WRITE_TRANSMIT;
	return WRITE_DELIVERY;
}

bool run_checks_writes(const struct spec *spec, const struct run *run)
{
	return spec_posted_op(spec) == OP_WRITE && !spec->poll_memory && run->verify;
}

uint64_t run_in_flight(const struct spec *spec, const struct run *run)
{
	return run_checks_writes(spec, run) ? run->credit : run->window;
}

bool plan_warmup(const struct spec *spec, const struct run *measured, struct run *warmup)
{
	const struct run_warmup planned = warmup_for(spec, measured);

	*warmup = *measured;
	warmup->count = planned.count;
	warmup->duration_ns = planned.duration_ns;
	warmup->stretch = planned.stretch;
	warmup->first_window = first_window(spec, warmup);
	warmup->warmup = (struct run_warmup){ 0 };
	return warmup->count || warmup->duration_ns;
}

json_t *layout_to_json(const struct layout *layout)
{
	json_t *json = json_object();

	json_put_count(json, "max_size", layout->max_size);
	json_put_count(json, "window", layout->window);
	json_put_count(json, "receive_depth", layout->receive_depth);
	json_put_count(json, "eager_bytes", layout->eager_bytes);
	json_put_count(json, "usual_class", layout->usual_class);
	json_put_flag(json, "has_usual_class", layout->has_usual_class);
	json_put_flag(json, "common_key", layout->takes_common_key);
	json_put_flag(json, "common_tags", layout->takes_common_tags);
	json_put_flag(json, "drops_spares", layout->drops_spares);
	return json;
}

int layout_from_json(struct layout *layout, const json_t *json, struct error *err)
{
	*layout = (struct layout){ json_count_at(json, "max_size"),
				   json_count_at(json, "window"),
				   json_count_at(json, "receive_depth"),
				   MIN(json_count_at(json, "eager_bytes"), GIB),
				   MIN(json_count_at(json, "usual_class"), UINT8_MAX),
				   .has_usual_class = json_flag_at(json, "has_usual_class"),
				   .takes_common_key = json_flag_at(json, "common_key"),
				   .takes_common_tags = json_flag_at(json, "common_tags"),
				   .drops_spares = json_flag_at(json, "drops_spares") };
	if (layout->max_size > MESSAGE_BYTES_MAX || !layout->window ||
	    layout->window > WINDOW_MAX || !layout->receive_depth ||
	    layout->receive_depth > 4 * (uint64_t)WINDOW_MAX)
		return error_set(err, "the size, window or receive depth is out of range");
	return 0;
}

#define RUN_COUNT(member)                                                                          \
	{                                                                                          \
#member, offsetof(struct run, member)                                              \
	}

static const struct run_count {
	const char *key;
	size_t offset;
} run_counts[] = {
	RUN_COUNT(size),
	RUN_COUNT(count),
	RUN_COUNT(duration_ns),
	RUN_COUNT(window),
	RUN_COUNT(credit),
	RUN_COUNT(first),
	RUN_COUNT(rest_ns),
	RUN_COUNT(period_ns),
	RUN_COUNT(first_window),
	{ "messages", offsetof(struct run, stretch.messages) },
	{ "slow_ns", offsetof(struct run, stretch.slow_ns) },
	{ "round_trips", offsetof(struct run, stretch.round_trips) },
	{ "most_ns", offsetof(struct run, stretch.most_ns) },
	{ "warmup_count", offsetof(struct run, warmup.count) },
	{ "warmup_ns", offsetof(struct run, warmup.duration_ns) },
	{ "warmup_messages", offsetof(struct run, warmup.stretch.messages) },
	{ "warmup_slow_ns", offsetof(struct run, warmup.stretch.slow_ns) },
	{ "warmup_round_trips", offsetof(struct run, warmup.stretch.round_trips) },
	{ "warmup_most_ns", offsetof(struct run, warmup.stretch.most_ns) },
};

static uint64_t run_count(const struct run *run, size_t index)
{
	return *(const uint64_t *)((const char *)run + run_counts[index].offset);
}

bool run_equal(const struct run *a, const struct run *b)
{
	for (size_t i = 0; i < COUNT_OF(run_counts); i++)
		if (run_count(a, i) != run_count(b, i))
			return false;
	return a->verify == b->verify;
}

json_t *run_to_json(const struct run *run)
{
	json_t *json = json_object();

	json_put_flag(json, "verify", run->verify);
	for (size_t i = 0; i < COUNT_OF(run_counts); i++)
		if (run_count(run, i))
			json_put_count(json, run_counts[i].key, run_count(run, i));
	return json;
}

int run_from_json(struct run *run, const struct layout *layout, const json_t *json,
		  struct error *err)
{
	*run = (struct run){ .verify = json_flag_at(json, "verify") };
	for (size_t i = 0; i < COUNT_OF(run_counts); i++)
		*(uint64_t *)((char *)run + run_counts[i].offset) =
			json_count_at(json, run_counts[i].key);
	run->rest_ns = MIN(run->rest_ns, REST_NS_MAX);
	if (run->size > layout->max_size || run->window > layout->window || !run->credit ||
	    run->credit > run->window || run->first > RUN_FIRST_MAX)
		return error_set(
			err,
			"the run asks for a size or a window that the lanes were not opened for");
	return 0;
}
