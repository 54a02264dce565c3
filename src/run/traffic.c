/*
 * Holding a result against the counters of the devices that it names. Counters are the whole
 * device's, so they can only fall short of what the node's flows moved. Some are refreshed only
 * now and then, so that alone proves nothing: another device must have carried what is missing.
 */
#include "run/test.h"

#include <string.h>

#define CONFIRMING_SHARE 0.9
#define LAG_MAX_S 2.5	     /* some drivers fetch their counters every 2 s */
#define MESSAGE_OVERHEAD 256 /* bytes of headers and acknowledgements, at most */

/* Less cannot be told from the control connection's traffic. */
#define CONFIRMING_BYTES (8 * KIB)
#define TELLING_BYTES (64 * KIB)
#define TELLING_ROUND_TRIPS 100

enum way { SENT, RECEIVED, WAYS };

/* One direction at one end. */
struct side {
	const struct test *test;
	enum end end;
	enum way way;
};

/* How many of a test's messages are known to have come from `source`. */
static double messages_from(const struct test *test, enum end source, size_t rail)
{
	if (test->spec->test == TEST_LAT && !spec_times_completion(test->spec))
		source = CLIENT; /* each round trip is one each way */
	else if (test->spec->op == OP_READ)
		source = !source;

	const struct flow_sample sent = test_flow_sample(test, source, rail);

	return (double)(sent.uncounted + sent.confirmed); /* a device counts the warm-up too */
}

/* Those of all the node's flows. */
static double messages_due(const struct side *side, size_t rail)
{
	const struct node *node = side->test->ends[side->end];
	double messages = 0;

	for (enum end end = CLIENT; end < ENDS; end++)
		list_for_each(flow, node->tests[end])
			messages += messages_from(*flow, side->way == SENT ? end : !end, rail);
	return messages;
}

static double bytes_due(const struct side *side, size_t rail)
{
	return messages_due(side, rail) * (double)side->test->run.size;
}

/* The most payload that a device can have carried. ABSENT if it does not count. */
static double bytes_carried(const struct side *side, const struct counter_changes *counters)
{
	double mtu = known_or(setup_device(&side->test->setups[side->end], 0).mtu, 4096);

	return known_or(counters->of_kind[COUNTER_BYTES_SENT + side->way],
			counters->of_kind[COUNTER_PACKETS_SENT + side->way] *
				MIN(mtu, (double)side->test->run.size));
}

/* Negative where the device carried more. */
static double bytes_missing(const struct side *side, size_t rail)
{
	const struct sample *sample = &side->test->samples[side->end];

	return rail < sample->counters.count
		       ? bytes_due(side, rail) - bytes_carried(side, &sample->counters.each[rail])
		       : ABSENT;
}

/* The device that carried the most beyond its own part of the test. */
struct carrier {
	const char *name;
	double bytes, packets;
};

static struct carrier find_carrier(const struct side *side)
{
	const struct sample *sample = &side->test->samples[side->end];
	const struct setup *setup = &side->test->setups[side->end];
	enum counter_kind packets = COUNTER_PACKETS_SENT + side->way;
	struct carrier best = { "", 0, 0 };

	list_for_each(other, sample->other_devices)
		if (bytes_carried(side, &other->counters) > best.bytes)
			best = (struct carrier){ other->name, bytes_carried(side, &other->counters),
						 other->counters.of_kind[packets] };
	for (size_t rail = 0; rail < setup->devices.count; rail++)
		if (-bytes_missing(side, rail) > best.bytes)
			best = (struct carrier){ setup->devices.each[rail].name,
						 -bytes_missing(side, rail),
						 sample->counters.each[rail].of_kind[packets] };
	return best;
}

/* Whether it carried about as much as the test's devices lack, and not some other job's load. */
static bool makes_up_for(const struct side *side, const struct carrier *carrier)
{
	double most = TELLING_BYTES + MESSAGE_OVERHEAD * messages_due(side, ALL_RAILS);

	for (size_t rail = 0; rail < spec_rails(side->test->spec); rail++)
		most += 2 * fmax(bytes_missing(side, rail), 0);
	return carrier->bytes <= most;
}

static bool is_telling(const struct side *side, size_t rail, const struct carrier *carrier)
{
	double messages = messages_due(side, rail);

	return bytes_missing(side, rail) >= TELLING_BYTES ||
	       (side->test->spec->test == TEST_LAT && messages >= TELLING_ROUND_TRIPS &&
		carrier->packets >= CONFIRMING_SHARE * messages);
}

/* A host that routes may keep its address on an interface that is not meant to carry anything. */
static bool only_holds_address(const struct port *port)
{
	return !strcmp(port->link_layer, "loopback") || !strcmp(port->driver, "dummy");
}

static bool is_looped(const struct test *test, size_t rail)
{
	struct port ours = setup_device(&test->setups[CLIENT], rail);
	struct port theirs = setup_device(&test->setups[SERVER], rail);

	return test->same_host && !strcmp(test->setups[CLIENT].host, test->setups[SERVER].host) &&
	       ours.port == theirs.port && !strcmp(ours.name, theirs.name);
}

static bool has_shm_path(const struct test *test, size_t rail)
{
	return (provider_of(test->provider)->loops_by_shm && is_looped(test, rail)) ||
	       (test->same_host && test_may_use_shm(test, CLIENT) &&
		test_may_use_shm(test, SERVER));
}

/* For a device whose counters fall short: what carried the traffic instead, or NULL. */
static const char *what_carried(const struct side *side, size_t rail, const struct port *port,
				double seconds)
{
	const struct test *test = side->test;
	double missing_s = seconds * bytes_missing(side, rail) / bytes_due(side, rail);
	double *lag_s = &test->ends[side->end]->counter_lag_s;
	struct carrier carrier = find_carrier(side);

	if (has_shm_path(test, rail))
		return "shared memory";
	if (carrier.bytes < bytes_missing(side, rail) / 2) {
		*lag_s = fmax(*lag_s, missing_s); /* it may show up in a later run */
		return NULL;
	}
	if (!is_telling(side, rail, &carrier))
		return NULL;
	if (test->same_host && !strcmp(carrier.name, "lo"))
		return carrier.name;
	if (only_holds_address(port))
		return NULL;

	/* An adapter need not count what it turns round. */
	bool is_beyond_lag = missing_s > LAG_MAX_S && !is_looped(test, rail);

	return is_beyond_lag || (missing_s > 4 * *lag_s && makes_up_for(side, &carrier))
		       ? carrier.name
		       : NULL;
}

static enum traffic_path check_port(const struct test *test, enum end end, size_t rail,
				    struct port *port, double seconds)
{
	double least = strcmp(port->name, "lo") ? CONFIRMING_BYTES : 0; /* no other way is open */
	enum traffic_path path = TRAFFIC_UNCHECKED;

	for (enum way way = SENT; way < WAYS && !*port->carried_by; way++) {
		const struct side side = { test, end, way };
		double due = bytes_due(&side, rail), share = 1 - bytes_missing(&side, rail) / due;

		if (!(due > 0))
			continue;
		if (share < CONFIRMING_SHARE)
			string_set(&port->carried_by, what_carried(&side, rail, port, seconds));
		path = MAX(path, due >= least && share >= CONFIRMING_SHARE ? TRAFFIC_CONFIRMED
									   : TRAFFIC_UNCONFIRMED);
	}
	if (*port->carried_by)
		return TRAFFIC_ELSEWHERE;
	return path == TRAFFIC_UNCHECKED ? TRAFFIC_UNCONFIRMED : path;
}

const char *traffic_likely_cause(const struct result *result, enum end end, size_t rail)
{
	const struct port *port = &result->ends[end].devices.each[rail];
	struct address subnet = address_parse(port->subnet);
	struct address peer = address_parse(setup_device(&result->ends[!end], rail).address);

	if (!strcmp(port->carried_by, "shared memory"))
		return "the provider does that within a host; use two hosts";
	if (!strcmp(port->carried_by, "lo"))
		return "a host sends to its own addresses over loopback; use two hosts";
	if (is_known(port->port) && strcmp(port->link_layer, "Ethernet") != 0)
		return "the provider may have chosen another adapter; check its variables";
	if (subnet.family && peer.family && !address_in_subnet(&peer, &subnet))
		return "the other end's device is on another subnet, so routes choose the "
		       "interface; check the cables and the devices' names, or set source routes";
	return "the two are probably on one subnet, where routes and ARP choose the interface; "
	       "give each its own subnet, or set source routes and arp_ignore";
}

static void check_link_share(const struct figures *figures, const char *device,
			     struct result *result)
{
	if (figures->link_share > LINK_SHARE_MAX)
		strings_add(&result->warnings,
			    "a figure is above the link's rate of %s, so the link did not carry it "
			    "all, or reports a wrong rate",
			    device);
}

static void check_link_shares(struct result *result)
{
	if (!result->devices.count)
		check_link_share(&result->figures, result->ends[CLIENT].domain, result);
	list_for_each(device, result->devices)
		check_link_share(&device->figures, device->domain, result);
	if (result->traffic != TRAFFIC_ELSEWHERE)
		return;
	result->figures.link_share = ABSENT;
	list_for_each(device, result->devices)
		device->figures.link_share = ABSENT;
}

void traffic_check(const struct test *test, struct result *result)
{
	if (provider_is_local(test->provider) || !is_known(result->figures.total.messages_per_s))
		return;
	for (enum end end = CLIENT; end < ENDS; end++) {
		list_for_each(port, result->ends[end].devices) {
			size_t rail = (size_t)(port - result->ends[end].devices.each);
			enum traffic_path path =
				check_port(test, end, rail, port, result->figures.total.seconds);

			result->traffic = MAX(result->traffic, path);
			result->looped |= path != TRAFFIC_ELSEWHERE && is_looped(test, rail) &&
					  !has_shm_path(test, rail);
			if (path == TRAFFIC_ELSEWHERE)
				strings_add(&result->warnings,
					    "%s at the %s did not carry the traffic, %s did: %s",
					    port->name, end_names[end], port->carried_by,
					    traffic_likely_cause(result, end, rail));
		}
	}
	check_link_shares(result);
}
