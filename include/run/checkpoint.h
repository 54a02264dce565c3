/* A scheduler may kill without warning, so now and then a copy of the process saves the run. */
#pragma once

#include "base/child.h"

struct checkpoint {
	uint64_t period_ns, due_ns;
	struct child saver;
};

/* What the copy gives as the cause of the run's end. */
extern const struct error checkpoint_cause;

struct checkpoint checkpoint_schedule(bool is_burn_in);

/* If one is due, fork. Gives true in the copy, which must save what it has and call _exit. */
bool checkpoint_fork(struct checkpoint *checkpoint);

/* After this no copy can overwrite the final files. */
void checkpoint_close(struct checkpoint *checkpoint);
