/* A test's flows through the simulated fabric, and what each end counts of them. */
#pragma once

#include "fabric.h"
#include "run/step.h"

struct connection {
	struct test *test;
	uint32_t hosts[ENDS];
	size_t rail_count;
	uint32_t rails[RAILS_MAX];

	/* One for each rail, of each end that starts transfers. The client's come first. */
	LIST(struct flow) flows;
	bool is_probing[ENDS], is_running[ENDS];
};

void connection_open(struct connection *connection, struct fabric *fabric, struct test *test);
void connection_close(struct connection *connection, struct fabric *fabric);

/* The flow that this end starts on the test's `index`th rail, or NULL if it starts none. */
struct flow *connection_flow(const struct connection *connection, enum end end, size_t index);

struct flow_sample connection_reading(const struct connection *connection, enum end end,
				      size_t index);

/* The client's round trips on one rail. */
struct latency connection_latency(const struct connection *connection, size_t index);

/* The share of the latest run for which this end waited for its CPU. */
double connection_cpu_wait(const struct connection *connection, enum end end);
