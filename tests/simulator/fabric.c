#include "fabric.h"

#include <stdlib.h>

#include "plan/schedule.h"

#define OUTSET_NS (10 * NS_PER_MS) /* an overlap takes two samples before its count begins */
#define HOST_LATENCY_S 1.2e-6	   /* of both ends together */
#define SWITCH_LATENCY_S 0.3e-6
#define MOST_MESSAGES_PER_S 1e7
#define LATENCY_NOISE 4			   /* how much more than bandwidth it varies */
#define STEADY_STREAM_NS (100 * NS_PER_MS) /* a shorter run is noisier */
#define STEADY_PING_NS (50 * NS_PER_MS)
#define LOSS_COST 100	  /* losing 1% of the packets halves the rate */
#define TICK_NS NS_PER_MS /* flows that finish within one are seen to at its end */
#define SAME_LEVEL 1.000001

/* One direction. The other is its neighbour in the array: see way_back. */
struct link {
	double healthy, capacity, spare; /* bytes of payload a second */
	double queued_bytes;
	unsigned users, waiting; /* flows in all, and those that have no share yet */
	uint64_t sharing;	 /* the one that these are of */
	bool is_inward;
};

static struct link *open_links(size_t count, double bytes_per_s)
{
	struct link *links = allocate(2 * count, sizeof(*links));

	for (size_t i = 0; i < 2 * count; i++)
		links[i] = (struct link){ PAYLOAD_SHARE * bytes_per_s, .is_inward = i % 2 };
	return links;
}

static struct link *way_back(struct link *link)
{
	return link->is_inward ? link - 1 : link + 1;
}

void fabric_open(struct fabric *fabric, const struct blueprint *blueprint,
		 const struct fault *faults, size_t count, uint64_t seed)
{
	size_t uplinks = blueprint_leaves(blueprint) * blueprint->spines;

	*fabric = (struct fabric){
		blueprint,
		.random = seed,
		.buses = open_links(blueprint->nodes, blueprint->bus),
		.ports = open_links(blueprint->nodes * blueprint->rails, blueprint->link),
		.uplinks = open_links(uplinks * blueprint->rails, blueprint->uplink),
		.cpus = blueprint->cpus > 0 ? open_links(1, blueprint->cpus) : NULL,
		.is_stale = true,
	};
	for (size_t i = 0; i < count; i++)
		*LIST_ADD(fabric->faults) = faults[i];
}

void fabric_close(struct fabric *fabric)
{
	free(fabric->faults.each);
	free(fabric->running.each);
	free(fabric->buses);
	free(fabric->ports);
	free(fabric->uplinks);
	free(fabric->cpus);
}

static struct link *uplink_of(const struct fabric *fabric, const struct flow *flow, uint32_t host)
{
	const struct blueprint *blueprint = fabric->blueprint;
	size_t leaf = blueprint_leaf(blueprint, host) * blueprint->rails + flow->rail;

	return &fabric->uplinks[2 * (leaf * blueprint->spines + flow->spine)];
}

/* Acknowledgements and replies go the other way, so they meet a fault in either. */
static unsigned hops_of(const struct fault *fault, const struct flow *flow)
{
	unsigned ways = flow->is_ping || fault_blocks(fault) ? WAY_BOTH : fault->ways;
	unsigned out = fault->hosts[flow->from] && ways & WAY_OUT;
	unsigned in = fault->hosts[flow->to] && ways & WAY_IN;

	if (!fault_is_on_rail(fault, flow->rail) || (fault->needs_gpu && !flow->is_on_gpu) ||
	    (fault->size != NOT_SET && fault->size != flow->size))
		return 0;
	if (fault->component == COMPONENT_BUS)
		return out << HOP_BUS_OUT | in << HOP_BUS_IN;
	if (fault_is_at_hosts(fault))
		return out << HOP_PORT_OUT | in << HOP_PORT_IN;
	if (fault->component == COMPONENT_PAIR)
		return (unsigned)(fault->hosts[flow->from] && fault->hosts[flow->to] &&
				  ways & (flow->from < flow->to ? WAY_OUT : WAY_IN))
		       << HOP_PORT_OUT;
	if (!flow->links[HOP_UP] || (fault->spine != NOT_SET && fault->spine != flow->spine))
		return 0;
	return out << HOP_UP | in << HOP_DOWN;
}

void fabric_connect(struct fabric *fabric, struct flow *flow)
{
	const struct blueprint *blueprint = fabric->blueprint;

	flow->spine = (uint32_t)(random_next(&fabric->random) % blueprint->spines);
	flow->links[HOP_BUS_OUT] = &fabric->buses[2 * flow->from];
	flow->links[HOP_BUS_IN] = &fabric->buses[2 * flow->to + 1];
	flow->links[HOP_PORT_OUT] =
		&fabric->ports[2 * (flow->from * blueprint->rails + flow->rail)];
	flow->links[HOP_PORT_IN] =
		&fabric->ports[2 * (flow->to * blueprint->rails + flow->rail) + 1];
	flow->links[HOP_CPUS] = fabric->cpus;
	if (blueprint_leaf(blueprint, flow->from) != blueprint_leaf(blueprint, flow->to)) {
		flow->links[HOP_UP] = uplink_of(fabric, flow, flow->from);
		flow->links[HOP_DOWN] = way_back(uplink_of(fabric, flow, flow->to));
	}
	list_for_each(fault, fabric->faults)
		if (hops_of(fault, flow))
			*LIST_ADD(flow->obstacles) =
				(struct obstacle){ fault, hops_of(fault, flow) };
}

static void forget_stopped(struct fabric *fabric)
{
	size_t kept = 0;

	list_for_each(flow, fabric->running)
		if ((*flow)->is_running)
			fabric->running.each[kept++] = *flow;
	fabric->running.count = kept;
}

void fabric_disconnect(struct fabric *fabric, struct flow *flow)
{
	fabric_stop(fabric, flow);
	free(flow->obstacles.each);
}

/*
 * Pareto's distribution with a shape of 2: a loss of 9 times the noise comes once in 100 runs. A
 * short run averages less of the noise away.
 */
static double draw_luck(struct fabric *fabric, const struct flow *flow)
{
	double uniform = (double)((random_next(&fabric->random) >> 11) + 1) * 0x1p-53;
	double steady_ns = flow->is_ping ? STEADY_PING_NS : STEADY_STREAM_NS;
	double brevity = flow->run.duration_ns ? steady_ns / (double)flow->run.duration_ns : 1;
	double loss = fabric->blueprint->noise * sqrt(MAX(brevity, 1)) * (1 / sqrt(uniform) - 1);

	return 1 / (1 + loss * (flow->is_ping ? LATENCY_NOISE : 1));
}

void fabric_start(struct fabric *fabric, struct flow *flow, const struct run *run)
{
	flow->run = *run;
	flow->is_running = fabric->is_stale = true;
	flow->has_finished = flow->is_corrupt = false;
	flow->start_ns = flow->last_ns = fabric->now_ns;
	flow->until_ns = run->duration_ns ? fabric->now_ns + run->duration_ns : NEVER;
	flow->goal = run->count ? run->count : NEVER;
	flow->confirmed = flow->stall_ns = flow->stalled_ns = flow->shared_hops = 0;
	flow->longest_stall_ns = flow->delay_ns = 0;
	flow->luck = draw_luck(fabric, flow);
	flow->messages = (struct what_if){ 0 };
	flow->waited_ns[0] = flow->waited_ns[1] = 0;
	flow->culprit = NULL;
	/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
	*LIST_ADD(fabric->running) = flow;
}

void fabric_drain(struct fabric *fabric, struct flow *flow)
{
	flow->goal = MIN(flow->goal, flow->confirmed + 1);
	flow->until_ns = NEVER;
	fabric->is_stale = true;
}

void fabric_stop(struct fabric *fabric, struct flow *flow)
{
	if (!flow->is_running)
		return;
	flow->is_running = false;
	fabric->is_stale = true;
	forget_stopped(fabric);
}

void fabric_stop_all(struct fabric *fabric)
{
	list_for_each(flow, fabric->running)
		(*flow)->is_running = false;
	fabric->running.count = 0;
	fabric->is_stale = true;
}

const struct fault *flow_disruption(const struct flow *flow, uint64_t from_ns, uint64_t to_ns)
{
	list_for_each(obstacle, flow->obstacles)
		if ((fault_blocks(obstacle->fault) ||
		     (fault_disrupts(obstacle->fault) && flow->run.verify)) &&
		    fault_overlaps(obstacle->fault, from_ns, to_ns))
			return obstacle->fault;
	return NULL;
}

bool flow_passes_probe(const struct flow *flow, uint64_t at_ns)
{
	list_for_each(obstacle, flow->obstacles)
		if (fault_blocks(obstacle->fault) && obstacle->fault->size == NOT_SET &&
		    fault_is_on(obstacle->fault, at_ns))
			return false;
	return true;
}

#define hop_for_each(link, flow)                                                                   \
	for (struct link *const *(link) = (flow)->links; (link) < (flow)->links + HOPS; (link)++)  \
		if (*(link))

static double bytes_in_message(const struct flow *flow)
{
	return (double)MAX(flow->size, 1);
}

static double ideal_bytes_per_s(const struct flow *flow)
{
	double most = bytes_in_message(flow) *
		      (flow->paced_per_s > 0 ? flow->paced_per_s : MOST_MESSAGES_PER_S);

	hop_for_each(link, flow)
		most = MIN(most, (*link)->healthy);
	return most;
}

/* Gives what the fault lets through of this flow. A narrow link is also narrow for the others. */
static double narrow(const struct flow *flow, const struct obstacle *obstacle)
{
	const struct fault *fault = obstacle->fault;
	bool is_of_link =
		fault->component != COMPONENT_PAIR && fault->size == NOT_SET && !fault->needs_gpu;
	double most = INFINITY;

	for (enum hop hop = 0; hop < HOPS; hop++) {
		struct link *link = flow->links[hop];

		if (!(obstacle->hops >> hop & 1))
			continue;
		most = MIN(most, fault->amount * link->healthy);
		if (is_of_link)
			link->capacity = MIN(link->capacity, fault->amount * link->healthy);
	}
	return most;
}

/* Gives the share of its speed that the fault would leave the flow, or INFINITY for no effect. */
static double meet(struct flow *flow, const struct obstacle *obstacle)
{
	const struct fault *fault = obstacle->fault;
	double ideal = ideal_bytes_per_s(flow), share = INFINITY;

	if (fault_blocks(fault)) {
		share = 0;
	} else if (fault->effect == EFFECT_BUSY) {
		share = fault->amount;
		flow->cpu_wait[0] = fault->hosts[flow->from] ? 1 - share : flow->cpu_wait[0];
		flow->cpu_wait[1] = fault->hosts[flow->to] ? 1 - share : flow->cpu_wait[1];
	} else if (flow->is_ping) {
		share = fault->effect == EFFECT_LATE ? 1 / fault->amount : INFINITY;
	} else if (fault->effect == EFFECT_SLOW) {
		share = narrow(flow, obstacle) / ideal;
	} else if (fault->effect == EFFECT_LOSSY) {
		share = 1 / (1 + LOSS_COST * fault->amount);
	}
	if (flow->is_ping)
		flow->lateness = MAX(flow->lateness, share > 0 ? 1 / share : INFINITY);
	else
		flow->most_bytes_per_s = MIN(flow->most_bytes_per_s, share * ideal);
	return share;
}

static void meet_faults(const struct fabric *fabric, struct flow *flow)
{
	bool corrupts = false, is_blocked = false;

	list_for_each(obstacle, flow->obstacles) {
		if (!fault_is_on(obstacle->fault, fabric->now_ns))
			continue;
		double share = meet(flow, obstacle);

		if (is_known(share) && (!flow->culprit || share < flow->culprit_share)) {
			flow->culprit = obstacle->fault;
			flow->culprit_share = share;
		}
		corrupts |= obstacle->fault->effect == EFFECT_CORRUPT;
		is_blocked |= fault_blocks(obstacle->fault);
	}
	flow->is_corrupt |= corrupts && flow->run.verify && !is_blocked;
}

static void clear_link(const struct fabric *fabric, struct link *link)
{
	if (link->sharing != fabric->sharings)
		*link = (struct link){ link->healthy, link->healthy, .sharing = fabric->sharings,
				       .is_inward = link->is_inward };
}

static void enter_flow(const struct fabric *fabric, struct flow *flow)
{
	flow->most_bytes_per_s = ideal_bytes_per_s(flow);
	flow->lateness = 1;
	flow->cpu_wait[0] = flow->cpu_wait[1] = 0;
	flow->has_share = flow->is_ping;
	hop_for_each(link, flow) {
		clear_link(fabric, *link);
		clear_link(fabric, way_back(*link));
		(*link)->users += !flow->is_ping;
	}
}

/* The rate that the flow can have, if all that have no share yet get as much. */
static double fair_share(const struct flow *flow)
{
	double most = flow->most_bytes_per_s;

	hop_for_each(link, flow)
		most = MIN(most, (*link)->spare / (*link)->waiting);
	return most;
}

/* A flow's window queues at the link that holds it back. */
static void grant(struct flow *flow, double bytes_per_s, bool is_actual)
{
	bool is_held_back = bytes_per_s * SAME_LEVEL < flow->most_bytes_per_s, has_queued = false;

	for (enum hop hop = 0; hop < HOPS; hop++) {
		struct link *link = flow->links[hop];

		if (!link)
			continue;
		if (link->spare / link->waiting <= bytes_per_s * SAME_LEVEL) {
			if (is_actual && is_held_back)
				flow->shared_hops |= 1U << hop;
			if (is_held_back && hop == HOP_CPUS)
				flow->cpu_wait[0] = flow->cpu_wait[1] =
					(1 - bytes_per_s / flow->most_bytes_per_s) / 2;
			if (!has_queued)
				link->queued_bytes += (double)(flow->run.window * flow->size);
			has_queued = true;
		}
		link->spare = MAX(link->spare - bytes_per_s, 0);
		link->waiting--;
	}
	flow->bytes_per_s = bytes_per_s;
	flow->has_share = true;
}

/* All rates rise together, and each stops when a link on its way is full. */
static void fill_links(const struct fabric *fabric, bool is_actual)
{
	list_for_each(flow, fabric->running) {
		hop_for_each(link, *flow) {
			(*link)->spare = (*link)->capacity;
			(*link)->waiting = (*link)->users;
		}
	}
	for (;;) {
		double level = INFINITY;

		list_for_each(flow, fabric->running)
			if (!(*flow)->has_share)
				level = fmin(level, fair_share(*flow));
		if (!is_known(level))
			return;
		list_for_each(flow, fabric->running)
			if (!(*flow)->has_share && fair_share(*flow) <= level * SAME_LEVEL)
				grant(*flow, level, is_actual);
	}
}

static double quiet_round_trip_s(const struct flow *flow)
{
	double switches = flow->links[HOP_UP] ? 3 : 1;

	return 2 * (HOST_LATENCY_S + switches * SWITCH_LATENCY_S +
		    (double)flow->size / flow->links[HOP_PORT_OUT]->healthy);
}

/* A window is in flight until it is acknowledged, so full links both ways hold one between them. */
static double queueing_s(const struct flow *flow)
{
	double forth_s = 0, back_s = 0;

	hop_for_each(link, flow) {
		forth_s += (*link)->queued_bytes / (*link)->capacity;
		back_s += way_back(*link)->queued_bytes / way_back(*link)->capacity;
	}
	return MAX(forth_s, back_s);
}

static double messages_per_s(const struct flow *flow)
{
	return flow->is_ping ? 1 / (quiet_round_trip_s(flow) * flow->lateness + queueing_s(flow))
			     : flow->bytes_per_s / bytes_in_message(flow);
}

static double messages_per_s_alone(const struct flow *flow)
{
	return flow->is_ping ? 1 / (quiet_round_trip_s(flow) * flow->lateness)
			     : flow->most_bytes_per_s / bytes_in_message(flow);
}

static void share_links(struct fabric *fabric, bool has_faults, bool is_actual)
{
	fabric->sharings++;
	list_for_each(flow, fabric->running)
		enter_flow(fabric, *flow);
	list_for_each(flow, fabric->running)
		if (has_faults)
			meet_faults(fabric, *flow);
	fill_links(fabric, is_actual);
	list_for_each(each, fabric->running) {
		struct flow *flow = *each;

		flow->per_s.actual = messages_per_s(flow);
		flow->per_s.alone = messages_per_s_alone(flow);
		if (!has_faults) {
			flow->per_s.sound = flow->per_s.actual;
			flow->per_s.ideal = flow->per_s.alone;
		}
	}
}

/* When it will have this many messages, at its present rate. */
static double arrival_ns(const struct fabric *fabric, const struct flow *flow, uint64_t messages)
{
	double missing = (double)messages / flow->luck - flow->messages.actual;

	return (double)fabric->now_ns + 1e9 * missing / flow->per_s.actual;
}

static uint64_t flow_change_ns(const struct fabric *fabric, const struct flow *flow)
{
	if (flow->goal == NEVER || !(flow->per_s.actual > 0))
		return flow->until_ns;
	uint64_t at_ns = nearest_count(arrival_ns(fabric, flow, flow->goal));

	return round_up(MAX(at_ns, fabric->now_ns) + 1, TICK_NS);
}

uint64_t fabric_next_change_ns(struct fabric *fabric)
{
	bool has_faults = false;

	if (!fabric->is_stale)
		return fabric->change_ns;
	list_for_each(flow, fabric->running)
		has_faults |= (*flow)->obstacles.count > 0;
	share_links(fabric, false, !has_faults);
	if (has_faults)
		share_links(fabric, true, true);
	fabric->change_ns = NEVER;
	list_for_each(fault, fabric->faults) {
		uint64_t at_ns = fault_next_change_ns(fault, fabric->now_ns);

		fabric->change_ns = MIN(fabric->change_ns, at_ns);
	}
	list_for_each(flow, fabric->running) {
		uint64_t at_ns = flow_change_ns(fabric, *flow);

		fabric->change_ns = MIN(fabric->change_ns, at_ns);
	}
	fabric->is_stale = false;
	return fabric->change_ns;
}

static void move(struct fabric *fabric, struct flow *flow, uint64_t span_ns)
{
	double seconds = (double)span_ns / 1e9;
	double reach = flow->luck * (flow->messages.actual + flow->per_s.actual * seconds);
	uint64_t confirmed = MIN((uint64_t)reach, flow->goal);

	if (confirmed > flow->confirmed)
		flow->last_ns = nearest_count(arrival_ns(fabric, flow, confirmed));
	flow->confirmed = confirmed;
	flow->messages.actual += flow->per_s.actual * seconds;
	flow->messages.sound += flow->per_s.sound * seconds;
	flow->messages.alone += flow->per_s.alone * seconds;
	flow->messages.ideal += flow->per_s.ideal * seconds;
	for (size_t end = 0; end < COUNT_OF(flow->waited_ns); end++)
		flow->waited_ns[end] += flow->cpu_wait[end] * (double)span_ns;
	flow->stall_ns = flow->per_s.actual > 0 ? 0 : flow->stall_ns + span_ns;
	flow->stalled_ns += flow->per_s.actual > 0 ? 0 : span_ns;
	if (flow->stall_ns &&
	    fabric->now_ns + span_ns - flow->stall_ns < flow->start_ns + OUTSET_NS)
		flow->delay_ns = flow->stall_ns;
	flow->longest_stall_ns = MAX(flow->longest_stall_ns, flow->stall_ns);
	if (fabric->now_ns + span_ns >= flow->until_ns)
		fabric_drain(fabric, flow);
	flow->has_finished = confirmed == flow->goal;
	flow->is_running = !flow->has_finished;
	fabric->is_stale |= flow->has_finished;
}

void fabric_advance(struct fabric *fabric, uint64_t to_ns)
{
	while (fabric->now_ns < to_ns) {
		uint64_t change_ns = fabric_next_change_ns(fabric), end_ns = MIN(change_ns, to_ns);

		list_for_each(flow, fabric->running)
			move(fabric, *flow, end_ns - fabric->now_ns);
		forget_stopped(fabric);
		fabric->is_stale |= end_ns == change_ns;
		fabric->now_ns = end_ns;
	}
}
