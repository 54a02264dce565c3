/* The ends are coroutines, which take turns at each read of a completion queue. */
#include "loops.h"

#include <stdio.h>
#include <ucontext.h>

#include "engine/engine.h"
#include "fabric/domain.h"
#include "spec/options.h"

enum {
	END_LANES_MAX = 8,
	CLOCK_READ_NS = 10,
	READS_AFTER_STOP_MAX = 100,
	STACK_BYTES = 64 * KIB, /* ASan clears its shadow at every switch, so keep it small */
};

#define HANG_NS (2 * NS_PER_S)

static struct host {
	struct domain domain;
	struct lane lanes[END_LANES_MAX], *lane_list[END_LANES_MAX];
	struct flow flows[END_LANES_MAX];
	struct shared_stats *stats;
	struct loop loop;
	bool is_driving, has_returned;
	unsigned reads_after_stop;
	ucontext_t context;
	char stack[STACK_BYTES];
} hosts[ENDS], *current;

static struct options options;
static const struct spec *const spec = &options.spec;
static struct script script;
static size_t lane_count;
static atomic_bool stop;
static const char *breach;
static ucontext_t scheduler;

#pragma GCC diagnostic ignored "-Wunused-parameter" /* libc sets the signatures */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): ld --wrap */
int __wrap_clock_gettime(clockid_t source, struct timespec *now)
{
	*now = clock_timespec(scripted_now_ns += CLOCK_READ_NS);
	return 0;
}

int __wrap_nanosleep(const struct timespec *span, struct timespec *left)
{
	scripted_now_ns += (uint64_t)span->tv_sec * NS_PER_S + (uint64_t)span->tv_nsec;
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void scripted_stop(void)
{
	stop = true;
}

void scripted_breach(const char *what)
{
	breach = what;
	setcontext(&scheduler);
	__builtin_trap();
}

static const struct scripted_traffic *traffic_of(enum end end, size_t lane)
{
	return scripted_traffic(hosts[end].lanes[lane].endpoint);
}

static void check_lane(enum end end, size_t lane)
{
	const struct scripted_traffic *own = traffic_of(end, lane);
	const struct lane_counters *counters = hosts[end].flows[lane].counters;
	bool is_answered = spec->test == TEST_LAT && !op_fetches(spec->op);
	bool writes_off_late_ones = script.datagrams && (script.reorders_transfers || is_answered);

	if (counters->confirmed > traffic_of(is_answered ? !end : end, lane)->arrived)
		scripted_breach("it counted what had not arrived");
	if (counters->sent > own->posted || counters->confirmed + counters->lost != counters->sent)
		scripted_breach("its counts did not add up");
	if (own->most_in_flight > hosts[end].loop.run.window && !writes_off_late_ones)
		scripted_breach("it exceeded the window");
	if (own->unexpected && !script.busy_receive_percent && !script.datagrams)
		scripted_breach("it sent more than the peer had posted receives for");
}

static void check_lanes(void)
{
	for (size_t lane = 0; lane < lane_count; lane++)
		check_lane(current == &hosts[CLIENT] ? CLIENT : SERVER, lane);
}

void scripted_yield(void)
{
	check_lanes();
	if (stop && ++current->reads_after_stop > READS_AFTER_STOP_MAX)
		scripted_breach("it went on after the stop flag was set");
	swapcontext(&current->context, &scheduler);
}

/* What a worker's thread does. */
static void work(void)
{
	struct loop *loop = &current->loop;

	engine_prepare(loop);

	int rc = engine_drives(loop) ? engine_drive(loop) : 0;

	current->is_driving = false;
	if (rc || engine_serve(loop)) {
		if (!loop->err.status)
			scripted_breach("it failed without saying why");
		stop = true;
	}
	check_lanes();
	current->has_returned = true;
}

static void prepare_run(enum end end, const struct run *run)
{
	struct host *host = &hosts[end];

	stats_clear(host->stats, lane_count, 1);
	host->loop = (struct loop){
		.spec = spec,
		.run = *run,
		.clock = { script.real_time, UINT64_C(1) << 32 },
		.stop = &stop,
		.histogram = host->stats->histograms,
		.flows = host->flows,
		.lanes = host->lane_list,
		.count = lane_count,
	};
	for (size_t i = 0; i < lane_count; i++) {
		bool goes_back = spec->reverse || i >= spec_total_lanes(spec);

		host->flows[i] = (struct flow){ .lane = host->lane_list[i] = &host->lanes[i],
						.counters = &host->stats->lane_counters[i],
						.initiates = (end == CLIENT) != goes_back,
						.warm_lanes = host->stats->warm_lanes };
	}
	host->is_driving = true;
	host->has_returned = false;
	host->reads_after_stop = 0;
	getcontext(&host->context);
	host->context.uc_stack = (stack_t){ .ss_sp = host->stack, .ss_size = STACK_BYTES };
	host->context.uc_link = &scheduler;
	makecontext(&host->context, work, 0);
}

static void simulate_run(const struct run *run)
{
	/* A stalled run is stopped, as a supervisor would. Only the datagram loops have timers. */
	uint64_t stall_ns = (script.datagrams ? 20 : 1) * NS_PER_MS;
	uint64_t started_ns = scripted_now_ns;

	stop = false;
	prepare_run(CLIENT, run);
	prepare_run(SERVER, run);
	while (!breach && !(hosts[CLIENT].has_returned && hosts[SERVER].has_returned)) {
		for (current = hosts; !breach && current < hosts + ENDS; current++)
			if (!current->has_returned)
				swapcontext(&scheduler, &current->context);
		if ((!hosts[CLIENT].is_driving && !hosts[SERVER].is_driving) ||
		    (script.fault == FAULT_STALL && scripted_now_ns - started_ns > stall_ns))
			stop = true;
		if (scripted_now_ns - started_ns > HANG_NS)
			breach = "it hung";
	}
}

static void succeed(int rc, const struct error *err)
{
	if (rc)
		fail_msg("%s", err->text);
}

static void parse(char *command)
{
	static struct operands operands;
	char *argv[64], **word = argv;
	struct error err;

	for (*word = strtok(command, " "); *word; *word = strtok(NULL, " "))
		word++;
	options_init(&options, strcmp(command, "lat") ? TEST_BW : TEST_LAT);
	succeed(options_parse(&options, FOR_TESTS, argv, &operands, &err), &err);
	succeed(spec_validate(spec, &err), &err);
	options.spec.is_screen = script.is_screen;
	options.spec.warmup.given |= !script.is_screen && !script.has_default_warmup;
	lane_count = spec_endpoints(spec);
	assert_in_range(lane_count, 1, END_LANES_MAX);
}

static void open_host(struct host *host, struct fi_info *info, const struct layout *layout)
{
	static struct memory_source source = { .pages = PAGES_SMALL };
	_Atomic uint64_t progress = 0;
	struct error err;

	if (!host->stats)
		host->stats = stats_open();
	assert_non_null(host->stats);
	host->domain = (struct domain){ .spec = spec,
					.info = info,
					.shape = lane_shape(spec, layout, info),
					.source = &source,
					.lanes = lane_count,
					.is_client = host == &hosts[CLIENT] };
	succeed(domain_open(&host->domain, &progress, &err), &err);
	for (struct lane *lane = host->lanes; lane < host->lanes + lane_count; lane++)
		succeed(lane_open(lane, &host->domain, &err) || lane_start(lane, info, &err), &err);
}

static void connect_lane(struct lane *lane, const struct lane *peer)
{
	struct lane_access access;
	struct error err;

	scripted_connect(lane->endpoint, peer->endpoint, lane->domain->is_client,
			 (struct iovec){ lane->out.base, lane->out.bytes });
	if (!op_is_message(spec->op))
		succeed(lane_grant_access(peer, &access, &err) ||
				lane_adopt_access(lane, &access, &err),
			&err);
}

static struct end_outcome close_host(enum end end)
{
	struct host *host = &hosts[end];
	struct end_outcome outcome = { .err = host->loop.err };
	struct scripted_traffic *sum = &outcome.traffic;

	for (size_t i = 0; i < lane_count; i++) {
		const struct flow_sample reading = stats_read(host->stats, i, &host->loop.clock);
		const struct scripted_traffic *traffic = traffic_of(end, i);

		flow_sample_add(&outcome.reading, &reading);
		sum->posted += traffic->posted;
		sum->arrived += traffic->arrived;
		sum->lost += traffic->lost;
		sum->injected += traffic->injected;
		sum->signalled += traffic->signalled;
		sum->delivery_complete += traffic->delivery_complete;
		sum->with_more += traffic->with_more;
		sum->control_messages += traffic->control_messages;
		sum->unexpected += traffic->unexpected;
		sum->most_in_flight = MAX(sum->most_in_flight, traffic->most_in_flight);
		sum->last_arrival_ns = MAX(sum->last_arrival_ns, traffic->last_arrival_ns);
		if (op_is_atomic(spec->op))
			outcome.counter += engine_counter(&host->loop, &host->flows[i]);
		lane_close(&host->lanes[i]);
	}
	domain_close(&host->domain);
	return outcome;
}

static void run_passes(struct fi_info *info)
{
	const struct path_limits limits = { .name = "scripted",
					    .datagrams = script.datagrams,
					    .max_size = info->ep_attr->max_msg_size,
					    .receive_queue = info->rx_attr->size };
	struct run run, warmup;
	struct layout layout;
	struct error err;

	succeed(plan_layout(spec, &limits, &layout, &err), &err);
	if (script.drops_spares)
		layout_drop_spares(&layout);
	for (enum end end = CLIENT; end < ENDS; end++)
		open_host(&hosts[end], info, &layout);
	for (enum end end = CLIENT; end < ENDS; end++)
		for (size_t i = 0; i < lane_count; i++)
			connect_lane(&hosts[end].lanes[i], &hosts[!end].lanes[i]);
	run = plan_run(spec, &limits, &layout, layout.max_size);
	run.first = 0x12345678;
	if (run.first_window && script.first_window)
		run.first_window = script.first_window;
	if (!run_warms_up(&run) && plan_warmup(spec, &run, &warmup)) {
		simulate_run(&warmup);
		if (breach || hosts[CLIENT].loop.err.status || hosts[SERVER].loop.err.status)
			return;
		scripted_end_run();
	}
	run.first += 0x9abcdef0;
	simulate_run(&run);
}

struct outcome loops_run(struct script given, const char *command, ...)
{
	char text[256], words[256];
	va_list args;

	va_start(args, command);
	vsnprintf(text, sizeof(text), command, args);
	va_end(args);
	script = given;
	parse(memcpy(words, text, sizeof(words)));
	breach = NULL;
	run_passes(scripted_open(&script));

	struct outcome outcome = { close_host(CLIENT), close_host(SERVER),
				   hosts[CLIENT].stats->histograms, "" };

	TEXT_APPEND(outcome.title, "%s, with seed %#" PRIx64, text, script.seed);
	if (breach)
		fail_msg("%s: %s", outcome.title, breach);
	return outcome;
}

struct script random_script(uint64_t *seed)
{
	uint64_t bits = random_next(seed);

	return (struct script){
		.seed = bits,
		.writes_take_receives = bits & 1,
		.reorders_transfers = bits & 2,
		.reorders_completions = bits & 4,
		.completes_late = bits & 8,
		.short_reads = bits & 16,
		.busy_percent = bits & 32 ? 40 : 0,
		.busy_receive_percent = bits & 64 ? 40 : 0,
	};
}
