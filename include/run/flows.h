/*
 * Nodes that are in several tests of a step, as when many send to one. Each test is then one flow,
 * from its client to its server. A node's agent runs all its flows as one test, so their requests
 * are joined into one, and each is given its own part of the reply. The tests must be of one spec,
 * take the same stages, and tell no server their results. With one test at each node, messages pass
 * as they are.
 */
#pragma once

#include "run/step.h"

void flows_join(struct test *test, enum end end);
void flows_leave(struct test *test, enum end end);

/* Takes over `request`. As a rule it is sent once each of the node's tests has made it. */
void flows_ask(struct test *test, enum end end, json_t *request);

/* Hand what the node has sent to its tests. */
void flows_deliver(struct node *node);

/* The test's workers are about to be replaced, which ends the flows that share them. */
void flows_fail(struct test *test);
