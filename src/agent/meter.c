#include "agent/meter.h"

#include "base/clock.h"

/* Well above what heartbeats and retransmissions into a black hole amount to. */
#define TRICKLE_BYTES_PER_S 8000.0
#define TRICKLE_BYTES_LEAST 6000.0

enum { PACKET_BYTES = 1024 }; /* for a device that counts only packets */

void meter_attach(struct meter *meter, pid_t worker, const struct setup *setup)
{
	meter->worker = worker;
	meter->started_ns = 0;
	meter->rails = setup ? MIN(setup->devices.count, RAILS_MAX) : 0;
	for (size_t rail = 0; rail < meter->rails; rail++) {
		TEXT_COPY(meter->devices[rail].name, setup->devices.each[rail].name);
		meter->devices[rail].port = (unsigned)nearest_count(setup->devices.each[rail].port);
	}
}

static uint64_t cpu_time_ns(pid_t pid)
{
	clockid_t source;
	struct timespec spent;

	if (clock_getcpuclockid(pid, &source) || clock_gettime(source, &spent))
		return 0;
	return (uint64_t)spent.tv_sec * NS_PER_S + (uint64_t)spent.tv_nsec;
}

void meter_start(struct meter *meter, const struct run *run, size_t lanes)
{
	for (size_t rail = 0; rail < meter->rails; rail++)
		device_read_counters(&meter->devices[rail], &meter->at_start[rail]);
	meter->in_flight_bytes = (double)run->size * (double)run->window * (double)lanes;
	meter->looked_at_ns = 0;
	meter->cpu_at_start_ns = cpu_time_ns(meter->worker);
	meter->started_ns = clock_now_ns();
}

static void take_changes(struct counter_changes *changes, const struct counters *before,
			 const struct counters *after)
{
	for (size_t i = 0; after->count == before->count && i < after->count; i++) {
		const struct counter *counter = &after->each[i];
		double change =
			(double)(counter->value - MIN(before->each[i].value, counter->value));

		changes->of_kind[counter->kind] =
			known_or(changes->of_kind[counter->kind], 0) + change;
		if (change > 0 && counter->kind >= COUNTER_ERRORS)
			*LIST_ADD(changes->by_name) =
				(struct named_count){ string_new(counter->name), change };
	}
}

void meter_report(const struct meter *meter, struct sample *sample)
{
	uint64_t cpu_ns = cpu_time_ns(meter->worker), wall_ns = clock_now_ns() - meter->started_ns;
	struct counters now;

	if (!meter->started_ns)
		return;
	if (cpu_ns && cpu_ns >= meter->cpu_at_start_ns)
		sample->cpu_percent =
			100 * (double)(cpu_ns - meter->cpu_at_start_ns) / (double)wall_ns;
	for (size_t rail = 0; rail < meter->rails; rail++) {
		device_read_counters(&meter->devices[rail], &now);
		take_changes(RECORD_ADD(sample->counters, counter_changes), &meter->at_start[rail],
			     &now);
	}
}

static uint64_t bytes_received(const struct meter *meter)
{
	struct counters now;
	uint64_t total = 0;

	for (size_t rail = 0; rail < meter->rails; rail++) {
		uint64_t sums[COUNTER_KINDS] = { 0 };

		device_read_counters(&meter->devices[rail], &now);
		for (size_t i = 0; i < now.count; i++)
			sums[now.each[i].kind] += now.each[i].value;
		total += sums[COUNTER_BYTES_RECEIVED]
				 ? sums[COUNTER_BYTES_RECEIVED]
				 : sums[COUNTER_PACKETS_RECEIVED] * PACKET_BYTES;
	}
	return total;
}

bool meter_sees_trickle(struct meter *meter, bool completed)
{
	if (completed || !meter->started_ns) {
		meter->looked_at_ns = 0;
		return false;
	}
	uint64_t now = clock_now_ns(), received = bytes_received(meter);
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
