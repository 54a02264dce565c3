/* Choosing a CPU for each polling thread, and pinning it there. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum { CPU_LIST_MAX = 256, CPU_NUMBER_MAX = 8191 };

struct cpu_list {
	size_t count;
	unsigned each[CPU_LIST_MAX];
};

/* "2", "0,2" or "4-7", kept in the order given. */
int cpu_list_parse(const char *text, struct cpu_list *list, struct error *err);

/* Let this process, and those that it starts, run only on a list's CPUs or on a NUMA node's. */
int cpu_confine(const char *list, struct error *err);
int cpu_confine_to_node(unsigned node, struct error *err);

/* The CPUs that this process may use, and how they share cores. */
struct cpu_map;

struct cpu_map *cpu_map_open(void);
void cpu_map_close(struct cpu_map *map);

/* Tell other fabperf processes on this host to keep off a CPU, until the map is closed. */
bool cpu_claim(const struct cpu_map *map, unsigned cpu);

/*
 * Claim the best allowed CPU: one that is not `taken`, nor claimed, on a core with none that is,
 * among `near` (the kernel's list for a device, or empty), and away from CPU 0, which serves most
 * interrupts. Each wish gives way to those before it.
 */
unsigned cpu_choose(const struct cpu_map *map, const char *near, const struct cpu_list *taken);

/* Whether a CPU is missing from a list of `near` ones. An empty list tells nothing. */
bool cpu_is_far(const char *near, unsigned cpu);

/* Pin the calling thread. Fails for a CPU outside the allowed set. */
int cpu_pin(const struct cpu_map *map, unsigned cpu, struct error *err);

/* Let the calling thread run on any allowed CPU again. */
void cpu_unpin(const struct cpu_map *map);
