#include "connection.h"

#include <stdlib.h>

/* A read's data flows to the end that starts it. */
static void add_flows(struct connection *connection, enum end end)
{
	const struct spec *spec = connection->test->spec;
	enum end source = spec->test == TEST_BW && spec->op == OP_READ ? !end : end;
	uint64_t size = spec->sizes.each->bytes;

	for (size_t i = 0; i < connection->rail_count; i++)
		*LIST_ADD(connection->flows) = (struct flow){
			connection->hosts[source],
			connection->hosts[!source],
			connection->rails[i],
			size,
			.is_ping = spec->test == TEST_LAT,
			.is_on_gpu = spec_uses_gpus(spec),
			.paced_per_s = plan_lane_rate(spec, size) * (double)spec_total_lanes(spec) /
				       (double)connection->rail_count,
			.run.verify = spec->verify,
		};
}

/* A test that names no device takes the control connection's, which is the first. */
void connection_open(struct connection *connection, struct fabric *fabric, struct test *test)
{
	struct text name;

	*connection = (struct connection){ .test = test };
	for (enum end end = CLIENT; end < ENDS; end++)
		connection->hosts[end] =
			(uint32_t)blueprint_host(fabric->blueprint, test->ends[end]->host.s);
	for (const char *names = test->spec->domain; text_list_next(&names, &name);)
		connection->rails[connection->rail_count++] =
			*name.s ? (uint32_t)blueprint_rail(fabric->blueprint, name.s) : 0;
	for (enum end end = CLIENT; end < ENDS; end++)
		if (spec_initiates(test->spec, end == CLIENT))
			add_flows(connection, end);
	list_for_each(flow, connection->flows)
		fabric_connect(fabric, flow);
}

void connection_close(struct connection *connection, struct fabric *fabric)
{
	list_for_each(flow, connection->flows)
		fabric_disconnect(fabric, flow);
	free(connection->flows.each);
}

struct flow *connection_flow(const struct connection *connection, enum end end, size_t index)
{
	if (!spec_initiates(connection->test->spec, end == CLIENT))
		return NULL;
	return &connection->flows.each[index + (end == SERVER ? connection->flows.count -
									connection->rail_count
							      : 0)];
}

struct flow_sample connection_reading(const struct connection *connection, enum end end,
				      size_t index)
{
	const struct flow *own = connection_flow(connection, end, index);
	const struct flow *peers = connection_flow(connection, !end, index);
	struct flow_sample reading = { 0 };

	if (own)
		reading = (struct flow_sample){ own->start_ns, own->last_ns,
						own->confirmed + own->is_running,
						.confirmed = own->confirmed };
	if (peers && !peers->is_ping && op_is_seen(connection->test->spec->op)) {
		reading.ready_ns = peers->start_ns;
		reading.arrived_ns = peers->last_ns;
		reading.arrived = peers->confirmed;
	}
	return reading;
}

/* A stall is one long round trip, which moves the mean and not the median. */
struct latency connection_latency(const struct connection *connection, size_t index)
{
	const struct flow *flow = connection_flow(connection, CLIENT, index);
	double halves = spec_times_completion(connection->test->spec) ? 1 : 2;
	double span_us = (double)(flow->last_ns - flow->start_ns) / 1e3;
	double stalled_us = (double)(flow->stalled_ns - flow->stall_ns) / 1e3;
	double mean = span_us / halves / if_positive((double)flow->confirmed);
	double usual = mean * (1 - stalled_us / span_us);

	return (struct latency){ 0.9 * usual,
				 mean,
				 0.1 * usual,
				 usual,
				 1.5 * usual,
				 2 * usual,
				 3 * usual + stalled_us / halves };
}

double connection_cpu_wait(const struct connection *connection, enum end end)
{
	double most = 0;

	list_for_each(flow, connection->flows)
		if (flow->confirmed)
			most = fmax(most, flow->waited_ns[flow->to == connection->hosts[end]] /
						  (double)(flow->last_ns - flow->start_ns));
	return fmin(most, 1);
}
