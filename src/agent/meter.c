#include "agent/meter.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/system.h"

/* Well above what heartbeats and retransmissions into a black hole amount to. */
#define TRICKLE_BYTES_PER_S 8000.0
#define TRICKLE_BYTES_LEAST 6000.0

/* An adapter's counters are slow to read, so those at the end of one run can start the next. */
#define FRESH_NS (100 * NS_PER_MS)

#define STALL_SHARE 0.05 /* of the device's rate so far; less is taken for other traffic */

enum { PACKET_BYTES = 1024 }; /* for a device that counts only packets */

static struct watched *watched_at(const struct meter *meter, size_t rail)
{
	return &meter->watch.devices.each[meter->devices[rail].watched];
}

void meter_close(struct meter *meter)
{
	watch_close(&meter->watch);
	free(meter->traffic.each);
}

void meter_attach(struct meter *meter, pid_t worker, const struct setup *setup)
{
	meter->worker = worker;
	meter->started_ns = 0;
	meter->rails = setup ? MIN(setup->devices.count, RAILS_MAX) : 0;
	for (size_t rail = 0; rail < meter->rails; rail++)
		meter->devices[rail].watched =
			watch_add(&meter->watch, setup->devices.each[rail].name,
				  (unsigned)nearest_count(setup->devices.each[rail].port));
}

static uint64_t cpu_time_ns(pid_t pid)
{
	clockid_t source;
	struct timespec spent;

	if (clock_getcpuclockid(pid, &source) || clock_gettime(source, &spent))
		return 0;
	return (uint64_t)spent.tv_sec * NS_PER_S + (uint64_t)spent.tv_nsec;
}

/* Of the devices that the traffic could take instead: RDMA ports, or else IP interfaces. */
static struct device_traffics read_traffic(struct meter *meter)
{
	if (!meter->rails || !*watched_at(meter, 0)->device.name)
		return (struct device_traffics){ 0 };
	meter->traffic_is_of_ports = watched_at(meter, 0)->device.port;
	return meter->traffic_is_of_ports ? traffic_of_ports(watch_ports(&meter->watch))
					  : traffic_of_interfaces();
}

void meter_start(struct meter *meter, const struct run *run, size_t lanes)
{
	bool is_fresh = meter->reported_ns && clock_now_ns() - meter->reported_ns < FRESH_NS;

	if (!is_fresh || !meter->traffic.count ||
	    meter->traffic_is_of_ports != (meter->rails && watched_at(meter, 0)->device.port)) {
		free(meter->traffic.each);
		meter->traffic = read_traffic(meter);
	}
	for (size_t rail = 0; rail < meter->rails; rail++) {
		struct watched *watched = watched_at(meter, rail);

		if (!is_fresh || watched->looked_at_ns < meter->reported_ns)
			watch_look(&meter->watch, watched);
		list_for_each(link, watched->links)
			link->at_start = link->counters;
		meter->devices[rail] = (struct metered){ meter->devices[rail].watched,
							 .looked_at_ns = clock_now_ns() };
	}
	meter->in_flight_bytes = (double)run->size * (double)run->window * (double)lanes;
	meter->looked_at_ns = meter->reported_ns = 0;
	meter->cpu_at_start_ns = cpu_time_ns(meter->worker);
	meter->started_ns = clock_now_ns();
}

/* A bond's members have counters of the same names. */
static double *count_named(struct named_counts *counts, const char *name)
{
	list_for_each(count, *counts)
		if (!strcmp(count->name, name))
			return &count->value;
	struct named_count *added = LIST_ADD(*counts);

	added->name = string_new(name);
	return &added->value;
}

static void add_change(struct counter_changes *changes, enum counter_kind kind, const char *name,
		       uint64_t change)
{
	changes->of_kind[kind] = known_or(changes->of_kind[kind], 0) + (double)change;
	if (change && kind >= COUNTER_ERRORS)
		*count_named(&changes->by_name, name) += (double)change;
}

static void check_can_count(struct counter_changes *changes, const struct device *device,
			    const struct counter *now, const struct counter *before)
{
	struct text command = text_format("perfquery -R -C %s -P %u", device->name, device->port);
	char why[400] = "";

	if (counter_is_stuck(now))
		TEXT_APPEND(why, "%s is stuck at its maximum; clear it on %s with %s",
			    now->type->name, system_host_name().s, command.s);
	else if (now->resets != before->resets && now->type->most)
		TEXT_APPEND(why, "%s was reset on %s during the test, as %s does; run again",
			    now->type->name, system_host_name().s, command.s);
	else if (now->resets != before->resets)
		TEXT_APPEND(why, "%s was reset on %s during the test; run again", now->type->name,
			    system_host_name().s);
	if (*why)
		string_set(&changes->uncounted, why);
}

/* A link that went down counts also if that was in the warm-up, or since the last result. */
static void take_link_changes(struct counter_changes *changes, const struct device *device,
			      struct watched_link *link)
{
	const struct counters *before = &link->at_start;

	for (size_t i = 0; i < before->count; i++) {
		const struct counter *counter = &link->counters.each[i];
		const struct counter_type *type = counter->type;
		bool is_of_downs = type->cause == CAUSE_LINK_DOWN;

		add_change(changes, type->kind, type->name,
			   is_of_downs ? 0 : counter_change(&link->counters, before, i));
		if (type->kind >= COUNTER_ERRORS && counter->value) {
			double *most = count_named(&changes->since_boot,
						   is_of_downs ? LINK_DOWNS : type->name);

			*most = MAX(*most, (double)counter->value);
		}
		if (type->kind == COUNTER_ERRORS)
			check_can_count(changes, device, counter, &before->each[i]);
	}
	if (link->downs || link->is_down)
		add_change(changes, COUNTER_ERRORS, LINK_DOWNS, MAX(link->downs, 1));
	link->downs = 0;
}

static void take_changes(struct counter_changes *changes, struct watched *watched)
{
	const struct device *device = &watched->device;
	bool sees_links = !device->links.are_blind;

	list_for_each(link, watched->links) {
		take_link_changes(changes, device, link);
		if (*link->member.s || watched->links.count == 1)
			sees_links &= link->counters.sees_link;
	}
	if (!sees_links && is_known(changes->of_kind[COUNTER_ERRORS]))
		string_set(&changes->uncounted, LINK_IS_HIDDEN);
	if (*changes->uncounted && !(changes->of_kind[COUNTER_ERRORS] > 0))
		changes->of_kind[COUNTER_ERRORS] = ABSENT;
}

static bool is_metered(const struct meter *meter, const char *name)
{
	for (size_t rail = 0; rail < meter->rails; rail++)
		if (!strcmp(device_port_name(&watched_at(meter, rail)->device).s, name))
			return true;
	return false;
}

static void add_other(struct sample *sample, const struct device_traffic *now,
		      const struct device_traffic *before)
{
	double change[COUNTER_ERRORS];

	for (enum counter_kind kind = 0; kind < COUNTER_ERRORS; kind++)
		change[kind] = if_positive(now->of_kind[kind] - before->of_kind[kind]);
	if (!is_known(fmax(fmax(change[COUNTER_BYTES_SENT], change[COUNTER_BYTES_RECEIVED]),
			   fmax(change[COUNTER_PACKETS_SENT], change[COUNTER_PACKETS_RECEIVED]))))
		return;
	struct port *other = RECORD_ADD(sample->other_devices, port);

	string_set(&other->name, now->name.s);
	memcpy(other->counters.of_kind, change, sizeof(change));
}

static void report_others(struct meter *meter, struct sample *sample)
{
	struct device_traffics traffic = read_traffic(meter);

	list_for_each(now, traffic)
		list_for_each(before, meter->traffic)
			if (!strcmp(now->name.s, before->name.s) && !is_metered(meter, now->name.s))
				add_other(sample, now, before);
	free(meter->traffic.each);
	meter->traffic = traffic;
}

/* Any reader may have made the kernel's copy before the run's end. */
static void await_fresh_counters(const struct meter *meter)
{
	uint64_t now = clock_read_ns(CLOCK_MONOTONIC_COARSE), until = now;

	for (size_t rail = 0; rail < meter->rails; rail++)
		until = MAX(until, now + counters_lifespan_ns(&watched_at(meter, rail)->device));
	while (clock_read_ns(CLOCK_MONOTONIC_COARSE) < until)
		clock_sleep(NS_PER_MS);
}

void meter_report(struct meter *meter, struct sample *sample)
{
	uint64_t cpu_ns = cpu_time_ns(meter->worker), wall_ns = clock_now_ns() - meter->started_ns;

	if (!meter->started_ns)
		return;
	if (cpu_ns && cpu_ns >= meter->cpu_at_start_ns)
		sample->cpu_percent =
			100 * (double)(cpu_ns - meter->cpu_at_start_ns) / (double)wall_ns;
	await_fresh_counters(meter);
	meter->reported_ns = clock_now_ns();
	for (size_t rail = 0; rail < meter->rails; rail++) {
		watch_look(&meter->watch, watched_at(meter, rail));
		take_changes(RECORD_ADD(sample->counters, counter_changes),
			     watched_at(meter, rail));
	}
	report_others(meter, sample);
}

/* Since the start. `bytes` and `packets` are the kinds of one direction. */
static double bytes_moved(const struct meter *meter, size_t rail, enum counter_kind bytes,
			  enum counter_kind packets)
{
	const struct watched_link *own = watched_at(meter, rail)->links.each;
	const struct counters *before = &own->at_start;
	uint64_t sums[COUNTER_KINDS] = { 0 };

	for (size_t i = 0; i < before->count; i++)
		sums[before->each[i].type->kind] += counter_change(&own->counters, before, i);
	return (double)(sums[bytes] ? sums[bytes] : sums[packets] * PACKET_BYTES);
}

static double bytes_received(const struct meter *meter, size_t rail)
{
	return bytes_moved(meter, rail, COUNTER_BYTES_RECEIVED, COUNTER_PACKETS_RECEIVED);
}

static void end_stall(struct meter *meter, size_t rail, bool is_event, uint64_t more_ns)
{
	struct metered *own = &meter->devices[rail];

	if (is_event && own->still_to_ns && *watched_at(meter, rail)->device.name)
		watch_note(&meter->watch, watched_at(meter, rail), EVENT_OUTAGE, own->still_from_ns,
			   own->still_to_ns + more_ns);
	own->still_from_ns = own->still_to_ns = 0;
}

/* A stall is taken to begin and end halfway between two looks. */
void meter_look_for_stall(struct meter *meter, size_t rail, uint64_t progress, bool has_finished)
{
	struct metered *own = &meter->devices[rail];
	uint64_t now = clock_now_ns(), since_ns = now - own->looked_at_ns;
	double bytes = bytes_received(meter, rail) +
		       bytes_moved(meter, rail, COUNTER_BYTES_SENT, COUNTER_PACKETS_SENT);
	double least_per_s = MAX(STALL_SHARE * bytes / ((double)(now - meter->started_ns) / 1e9),
				 TRICKLE_BYTES_PER_S);

	if (progress != own->progress || has_finished) {
		end_stall(meter, rail, own->progress, since_ns / 2); /* a peer may start late */
	} else if (bytes - own->bytes < least_per_s * (double)since_ns / 1e9) {
		if (!own->still_to_ns)
			own->still_from_ns = own->looked_at_ns - own->between_looks_ns / 2;
		own->still_to_ns = now;
	} else if (own->still_to_ns - own->still_from_ns < NS_PER_S) {
		end_stall(meter, rail, false, 0);
	}
	own->progress = progress;
	own->bytes = bytes;
	own->looked_at_ns = now;
	own->between_looks_ns = since_ns;
}

void meter_stop(struct meter *meter, bool broke_off)
{
	for (size_t rail = 0; rail < meter->rails; rail++)
		end_stall(meter, rail, broke_off, 0);
}

bool meter_sees_trickle(struct meter *meter, bool completed)
{
	if (completed || !meter->started_ns) {
		meter->looked_at_ns = 0;
		return false;
	}
	uint64_t now = clock_now_ns(), received = 0;

	for (size_t rail = 0; rail < meter->rails; rail++)
		received += (uint64_t)bytes_received(meter, rail);

	double bytes = (double)(received - meter->received);
	double seconds = (double)(now - meter->looked_at_ns) / 1e9;
	bool is_first_look = !meter->looked_at_ns;

	if (!is_first_look && bytes < TRICKLE_BYTES_LEAST)
		return false;
	meter->unexplained_bytes =
		is_first_look ? -2 * meter->in_flight_bytes : meter->unexplained_bytes + bytes;
	meter->received = received;
	meter->looked_at_ns = now;
	return !is_first_look && bytes >= TRICKLE_BYTES_PER_S * seconds &&
	       meter->unexplained_bytes < 0;
}
