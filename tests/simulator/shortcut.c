#include "shortcut.h"

#include <string.h>

#include "run/events.h"
#include "run/overlap.h"

/* With each rank. An overlap adds samples. */
enum { OPENING_EXCHANGES = 2, MEETING_EXCHANGES = 1, RUN_EXCHANGES = 2, OVERLAP_EXCHANGES = 5 };

struct shortcut {
	struct agents *agents;
	struct fabric *fabric;
	struct step *step;
	LIST(struct connection) connections;
	uint64_t start_ns;
};

/* Since the step began. */
static bool is_disrupted(const struct shortcut *shortcut)
{
	list_for_each(connection, shortcut->connections)
		list_for_each(flow, connection->flows)
			if (flow_disruption(flow, shortcut->start_ns, shortcut->fabric->now_ns))
				return true;
	return false;
}

/* A rank counts its requests, falls silent or returns whether or not it is in the step. */
static bool has_rank_to_hear(const struct shortcut *shortcut)
{
	const struct node *node = shortcut->step->coordinator->nodes;

	list_for_each(rank, shortcut->agents->ranks) {
		bool is_present = node++->presence == NODE_PRESENT;

		if (!is_present && rank->is_connected && host_is_awake(&rank->host) &&
		    (json_array_size(rank->inbox) || json_array_size(rank->outbox)))
			return true;
		list_for_each(fault, rank->host.faults)
			if ((*fault)->request ||
			    (is_present && fault_silences(*fault) &&
			     fault_overlaps(*fault, shortcut->start_ns, shortcut->fabric->now_ns)))
				return true;
	}
	return false;
}

static bool is_plain(const struct step *step)
{
	const struct spec *spec = step->each->spec;

	list_for_each(test, *step)
		if (test->ends[CLIENT]->presence != NODE_PRESENT ||
		    test->ends[SERVER]->presence != NODE_PRESENT)
			return false;
	return !step->coordinator->cause.status && !step->meanwhile && !spec->interval_ns &&
	       !op_is_atomic(spec->op);
}

/* Fill in what the ends would have agreed. */
static int plan(struct test *test)
{
	const struct spec *spec = test->spec;
	size_t flows = test->step->most_flows;

	TEXT_COPY(test->provider, agents_provider(spec));
	test->endpoint = spec->endpoint == ENDPOINT_ANY ? ENDPOINT_RDM : spec->endpoint;
	test->limits = (struct path_limits){ .max_size = GIB,
					     .receive_queue = RECEIVE_QUEUE / flows,
					     .other_flows = flows - 1 };
	if (plan_layout(spec, &test->limits, &test->layout, &(struct error){ 0 }))
		return -1;
	test->measured = plan_run(spec, &test->limits, &test->layout, spec->sizes.each->bytes);
	test->run = test->step->counts_overlap ? overlap_run(spec, test->measured) : test->measured;
	return 0;
}

static void let_pass(const struct shortcut *shortcut, uint64_t span_ns)
{
	fabric_advance(shortcut->fabric, shortcut->fabric->now_ns + span_ns);
}

static uint64_t label_of(const struct spec *spec)
{
	uint64_t label = spec->sizes.each->bytes << 8 | spec->op << 2 | spec->test << 1 | 1;

	for (const char *letter = spec->domain; *letter; letter++)
		label = 33 * label + (uint8_t)*letter;
	return label;
}

/* Adds the coordinator's exchanges with this end. Returns how long the end takes to get ready. */
static uint64_t charge_end(const struct shortcut *shortcut, const struct test *test, enum end end,
			   uint64_t *exchanges)
{
	const struct blueprint *blueprint = shortcut->fabric->blueprint;
	struct charged_path *paths =
		agents_rank(shortcut->agents, test->step, test->ends[end])->charged;
	struct charged_path wanted = { label_of(test->spec), test->ends[!end] };
	bool is_kept = test->keeps_paths && test->step->most_flows == 1;
	size_t at = 0;

	if (!is_kept)
		memset(paths, 0, KEPT_PATHS_MAX * sizeof(*paths));
	while (at < KEPT_PATHS_MAX - 1 && paths[at].label != wanted.label)
		at++;
	bool opens = paths[at].label != wanted.label;
	bool meets = opens || paths[at].partner != wanted.partner;

	memmove(paths + 1, paths, at * sizeof(*paths));
	*paths = is_kept ? wanted : (struct charged_path){ 0 };
	*exchanges += opens * OPENING_EXCHANGES + meets * MEETING_EXCHANGES;
	return spec_rails(test->spec) *
	       (opens * blueprint->opening_ns + meets * blueprint->meeting_ns);
}

/* The ranks get ready side by side, but nothing is taken to overlap the coordinator's work. */
static uint64_t preparation_ns(const struct shortcut *shortcut)
{
	const struct step *step = shortcut->step;
	struct run warmup;
	bool warms_up = plan_warmup(step->each->spec, &step->each->measured, &warmup);
	bool has_own_run =
		warms_up && (step->counts_overlap || !run_warms_up(&step->each->measured));
	uint64_t exchanges = 0, ready_ns = 0,
		 ranks = MIN(2 * step->count, step->coordinator->present);

	list_for_each(test, *step) {
		for (enum end end = CLIENT; end < ENDS; end++) {
			uint64_t own_ns = charge_end(shortcut, test, end, &exchanges);

			ready_ns = MAX(ready_ns, own_ns);
		}
	}
	exchanges = exchanges * ranks / (2 * step->count) + /* a rank answers for all its flows */
		    ranks * (RUN_EXCHANGES * (1 + has_own_run) +
			     OVERLAP_EXCHANGES * step->counts_overlap);
	return ready_ns + shortcut->fabric->blueprint->metering_ns + warmup.duration_ns +
	       exchanges * exchange_ns(spec_rails(step->each->spec));
}

static bool each_has_confirmed(const struct fabric *fabric, uint64_t messages)
{
	list_for_each(flow, fabric->running)
		if ((*flow)->confirmed < messages)
			return false;
	return true;
}

/* A deadline may pass between two confirmations, and only the protocol has deadlines. */
static bool has_slow_credit(const struct shortcut *shortcut)
{
	double most_ns = (double)shortcut->step->coordinator->timeout_ns / 4;

	list_for_each(connection, shortcut->connections)
		list_for_each(flow, connection->flows)
			if ((double)((flow->last_ns - flow->start_ns) * flow->run.credit) >
			    most_ns * (double)flow->confirmed)
				return true;
	return false;
}

/* An overlap ends for all flows at once, when each has carried enough. */
static bool run_flows(const struct shortcut *shortcut)
{
	const struct run *measured = &shortcut->step->each->measured;
	struct fabric *fabric = shortcut->fabric;

	list_for_each(connection, shortcut->connections)
		list_for_each(flow, connection->flows)
			fabric_start(fabric, flow, &connection->test->run);

	uint64_t start_ns = fabric->now_ns;

	let_pass(shortcut, measured->duration_ns);
	while (fabric->running.count && !is_disrupted(shortcut)) {
		if (!shortcut->step->counts_overlap)
			fabric_advance(fabric, fabric_next_change_ns(fabric));
		else if (!each_has_confirmed(fabric, MAX(measured->count, 1)))
			let_pass(shortcut, MAX((fabric->now_ns - start_ns) / 4, NS_PER_MS));
		else
			fabric_stop_all(fabric);
	}
	fabric_stop_all(fabric);
	return !is_disrupted(shortcut) && !has_rank_to_hear(shortcut) && !has_slow_credit(shortcut);
}

/* All the while, the coordinator was awake and each rank sent its heartbeats. */
static void catch_up(const struct shortcut *shortcut)
{
	struct coordinator *coordinator = shortcut->step->coordinator;
	struct node *node = coordinator->nodes;

	coordinator->awake_at_ns = clock_now_ns();
	for (; node < coordinator->nodes + coordinator->count; node++) {
		struct host *host = agents_host(shortcut->agents, shortcut->step, node);

		if (node->presence != NODE_PRESENT)
			continue;
		node->heard_at_ns = coordinator->awake_at_ns;
		if (host->ends.count)
			node->progressed_at_ns = node->heard_at_ns;
		host_look(host);
		if (!host->events)
			continue;
		json_t *beat = message_new("beat");

		host_tell_events(host, beat);
		node_take_events(coordinator, node, beat);
		json_decref(beat);
	}
}

static void take_samples(const struct shortcut *shortcut, struct connection *connection)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		struct sample *sample = &connection->test->samples[end];

		host_add_readings(&(struct host_end){ connection, end }, sample);
		host_add_meter(
			agents_host(shortcut->agents, shortcut->step, connection->test->ends[end]),
			sample);
	}
}

/* The test borrows its hosts' set-ups, since most of a result's cost is in copying them. */
static void deliver(const struct shortcut *shortcut, const struct connection *connection,
		    const struct observer *observer)
{
	struct coordinator *coordinator = shortcut->step->coordinator;
	struct test *test = connection->test;
	struct result result;
	struct error err;

	for (enum end end = CLIENT; end < ENDS; end++)
		test->setups[end] =
			*host_setup(agents_host(shortcut->agents, shortcut->step, test->ends[end]));
	account_begin(test, &test->measured, &result);
	account_finish(test, &test->measured, &result);
	for (enum end end = CLIENT; end < ENDS; end++)
		result.ends[end].cpu_wait_percent =
			if_positive(100 * connection_cpu_wait(connection, end));
	caveats_add(test, &result);
	if (coordinator->on_test(coordinator->event_context, &result, &err) ||
	    observer->result(observer->context, (size_t)(test - shortcut->step->each), &result,
			     &err))
		coordinator->cause = err;
	result_clear(&result);
	for (enum end end = CLIENT; end < ENDS; end++)
		record_init(&setup_record, &test->setups[end]);
}

/* The hosts count errors from here on. They may not look before the step is known to work. */
static void begin_runs(const struct shortcut *shortcut, uint64_t at_ns)
{
	uint64_t now = shortcut->fabric->now_ns;

	shortcut->fabric->now_ns = at_ns;
	list_for_each(test, *shortcut->step)
		for (enum end end = CLIENT; end < ENDS; end++)
			host_begin_run(
				agents_host(shortcut->agents, shortcut->step, test->ends[end]));
	shortcut->fabric->now_ns = now;
}

bool shortcut_measure(struct agents *agents, struct step *step, struct connection *connections,
		      const struct observer *observer)
{
	const struct shortcut shortcut = {
		agents, agents->fabric, step, { connections, step->count }, agents->fabric->now_ns
	};

	if (!is_plain(step) || is_disrupted(&shortcut) || has_rank_to_hear(&shortcut))
		return false;
	list_for_each(test, *step)
		if (plan(test))
			return false;
	let_pass(&shortcut, preparation_ns(&shortcut));
	if (!run_flows(&shortcut)) {
		agents->fabric->now_ns = shortcut.start_ns;
		list_for_each(test, *step)
			test->run = test->measured = (struct run){ 0 };
		return false;
	}
	begin_runs(&shortcut, connections->flows.each->start_ns);
	catch_up(&shortcut);
	list_for_each(connection, shortcut.connections)
		take_samples(&shortcut, connection);
	list_for_each(connection, shortcut.connections)
		deliver(&shortcut, connection, observer);
	return true;
}
