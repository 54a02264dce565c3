/*
 * The bad figures that no retest could lay to anything. They pass only while they are as rare as
 * noise and gather on no node. A flow that failed or stalled never passes. Pure.
 */
#pragma once

#include "judge/finding.h"

/* Whether this cycle's open figures of a test are, with the rest, more than noise. */
bool leftovers_exceed_noise(struct judge *judge, size_t test);

/* At the end of a cycle: name the nodes on which they gather. */
void leftovers_judge(struct judge *judge);

/* Before the next cycle: drop all else from the log, and the oldest of these if they are many. */
void leftovers_carry(struct judge *judge);

/* At the end of the run: make a finding of what is more than noise, and count the rest. */
void leftovers_conclude(struct judge *judge);
