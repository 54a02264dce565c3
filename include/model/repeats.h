/* Several runs of one test, made into one result: the median of each figure, and the spread. */
#pragma once

#include "model/json.h"

/* `rounds` is an object that collects an array of runs for each test and size, in order. */
void repeats_add(json_t *rounds, json_t *result);

/*
 * A new result from one such array. If a run failed, it is that run. If there are fewer than
 * `wanted`, it has their figures, but fails with the status of `why_fewer`.
 */
json_t *repeats_merge(const json_t *runs, size_t wanted, const struct error *why_fewer);
