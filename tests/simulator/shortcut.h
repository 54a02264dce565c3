/*
 * A step in which nothing stalls, fails or goes silent does not need the protocol, whose messages
 * are nearly all of a simulation's cost. Its flows go straight into the fabric, and fabperf's own
 * accounting makes the results.
 */
#pragma once

#include "agents.h"
#include "run/measure.h"

/*
 * `connections` has one for each test of the step. If the step needs the protocol, this gives
 * false and puts the time back, and the connections must be opened afresh.
 */
bool shortcut_measure(struct agents *agents, struct step *step, struct connection *connections,
		      const struct observer *observer);
