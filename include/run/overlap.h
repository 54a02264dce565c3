/*
 * The overlap of a step: a time in which all of its flows ran. Rates over that time can be added
 * up. The runs have no end of their own. They are counted from a sample that is asked for once all
 * have begun, to one that is given before any is told to end, so no two clocks need agree.
 */
#pragma once

#include "run/step.h"

/*
 * After the warm-up: narrow default windows that would take long to drain. Flows share a queue as
 * their windows do, so they all get the same.
 */
void overlap_fit_windows(struct step *step);

/* The run to start in place of one that ends by itself. */
struct run overlap_run(const struct spec *spec, struct run run);

/*
 * Let the step's runs go on for the spec's time or iterations, and longer if they have too few
 * messages to count by then. Then tell them to end. Gives what overlap_apply takes.
 */
struct overlap *overlap_measure(struct step *step);

/*
 * Once the runs have ended: put the overlap's counts in place of theirs, set each test's
 * `stall_seconds`, and free it. No stall is seen while the step's `meanwhile` runs.
 */
void overlap_apply(struct step *step, struct overlap *all);
