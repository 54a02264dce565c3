/* A scenario: a fabric, its faults, and the commands to run on it. See docs/simulator.md. */
#pragma once

#include "base/error.h"
#include "base/list.h"
#include "fault.h"

/* Rates are of one direction, in bytes a second on the wire. */
struct blueprint {
	uint64_t nodes, rails, leaf_nodes, machine_nodes, spines;
	double link, uplink, bus;
	double cpus; /* what the CPUs can move in all, where every rank shares them; or 0 */
	double noise;
	uint64_t opening_ns, meeting_ns; /* of each rail of a path */
	uint64_t metering_ns;		 /* of each step */
	uint64_t seed;
	bool has_no_shortcut;
};

/* A section of the acceptance file, and the limits of it that the oracle knows. */
struct scenario_test {
	struct strings words; /* its name, and then its keys */
	double least_bytes_per_s, least_node_bytes_per_s, most_us;
	bool allows_no_errors, has_rails_together;
};

struct scenario_command {
	struct strings words;
	size_t first_fault, fault_count; /* those that are there while it runs */
};

struct scenario {
	struct blueprint blueprint;
	LIST(struct scenario_test) tests;
	LIST(struct fault) faults;
	LIST(struct scenario_command) commands;
};

/* Closing is safe whatever this gives. */
int scenario_parse(struct scenario *scenario, const char *text, struct error *err);
void scenario_close(struct scenario *scenario);

/* The value of the command's option, as "--name=VALUE" or "--name VALUE" gives it; or NULL. */
const char *scenario_option(const struct scenario_command *command, const char *name);

/* Hosts are n1, n2 and so on, and rails eth0, eth1 and so on. Another name gives NOT_SET. */
uint64_t blueprint_host(const struct blueprint *blueprint, const char *name);
uint64_t blueprint_rail(const struct blueprint *blueprint, const char *name);

static inline struct text host_name(uint64_t host)
{
	return text_format("n%zu", (size_t)host + 1);
}

static inline struct text rail_device(uint64_t rail)
{
	return text_format("eth%zu", (size_t)rail);
}

static inline uint64_t blueprint_leaf(const struct blueprint *blueprint, uint64_t host)
{
	return host / blueprint->leaf_nodes;
}

static inline uint64_t blueprint_leaves(const struct blueprint *blueprint)
{
	return blueprint_leaf(blueprint, blueprint->nodes - 1) + 1;
}
