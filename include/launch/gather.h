/* Start-up at the coordinator: admitting the ranks, and naming those that do not come. */
#pragma once

#include "launch/launch.h"
#include "run/coordinator.h"

/*
 * Open a coordinator with a node for each rank, and admit them until all have come, the launch's
 * deadline passes or a signal comes. `on_turn` and `context` become the coordinator's.
 */
int gather_ranks(struct coordinator *coordinator, struct launch *launch, uint64_t timeout_ns,
		 int signals, void (*on_turn)(void *context), void *context, struct error *err);

/* Tell the ranks that there is no more to do. They stay until the coordinator closes. */
void gather_dismiss(struct coordinator *coordinator);
