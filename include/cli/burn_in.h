/* The burn-in of the check command. */
#pragma once

#include "cli/job.h"

/* Run the file again and again until the time is up, and report the worst of each test. */
void job_burn_in(struct job *job, const struct acceptance *acceptance, uint64_t planned_ns);
