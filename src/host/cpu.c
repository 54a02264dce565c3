#include "host/cpu.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/list.h"
#include "base/system.h"

/* Larger than one cpu_set_t, which stops at 1024 CPUs. */
struct cpu_mask {
	cpu_set_t sets[(CPU_NUMBER_MAX + 1) / CPU_SETSIZE];
};

/*
 * A chosen CPU is claimed with a lock on one byte of /dev/null. Every user may take such a lock,
 * it ends with its process, and it leaves nothing behind.
 */
#define CLAIMS_OFFSET 0x66616200

enum { CLAIM_TRIES = 8 };

struct cpu_map {
	int claims;
	struct cpu_mask allowed;
	unsigned core[CPU_NUMBER_MAX + 1]; /* equal for hardware threads of one core */
};

static bool mask_has(const struct cpu_mask *mask, unsigned cpu)
{
	return CPU_ISSET_S(cpu, sizeof(*mask), mask->sets);
}

static bool parse_range(const char *text, unsigned long *first, unsigned long *last)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	*first = *last = strtoul(text, &end, 10);
	if (end[0] == '-' && isdigit((unsigned char)end[1]))
		*last = strtoul(end + 1, &end, 10);
	return !*end && *first <= *last && *last <= CPU_NUMBER_MAX;
}

int cpu_list_parse(const char *text, struct cpu_list *list, struct error *err)
{
	unsigned long first, last;
	struct text item;

	list->count = 0;
	while (text_list_next(&text, &item)) {
		if (!parse_range(item.s, &first, &last))
			return error_usage(err, "expected CPU numbers, such as 2, 0,2 or 4-7");
		if (list->count + last - first >= CPU_LIST_MAX)
			return error_usage(err, "names more than %d CPUs", CPU_LIST_MAX);
		while (first <= last)
			list->each[list->count++] = (unsigned)first++;
	}
	return 0;
}

static int confine(const struct cpu_mask *mask, struct error *err)
{
	if (!sched_setaffinity(0, sizeof(*mask), mask->sets))
		return 0;
	return error_usage(err, "has no CPU that this process may use; see lscpu");
}

int cpu_confine(const char *list, struct error *err)
{
	struct cpu_mask mask = { 0 };
	struct cpu_list cpus;

	if (cpu_list_parse(list, &cpus, err))
		return -1;
	for (size_t i = 0; i < cpus.count; i++)
		CPU_SET_S(cpus.each[i], sizeof(mask), mask.sets);
	return confine(&mask, err);
}

int cpu_confine_to_node(unsigned node, struct error *err)
{
	struct cpu_mask mask = { 0 };

	for (unsigned cpu = 0; cpu <= CPU_NUMBER_MAX; cpu++)
		if (!access(text_format("/sys/devices/system/node/node%u/cpu%u", node, cpu).s,
			    F_OK))
			CPU_SET_S(cpu, sizeof(mask), mask.sets);
	return confine(&mask, err);
}

/* A core goes by its first hardware thread. If the kernel does not say, each is its own core. */
static void group_cores(struct cpu_map *map)
{
	for (unsigned cpu = 0; cpu <= CPU_NUMBER_MAX; cpu++)
		map->core[cpu] = cpu;
	for (unsigned cpu = 0; cpu <= CPU_NUMBER_MAX; cpu++) {
		if (!mask_has(&map->allowed, cpu) || map->core[cpu] != cpu)
			continue;
		struct text text = system_read(
			"/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list", cpu);
		struct cpu_list siblings;

		if (!cpu_list_parse(text.s, &siblings, &(struct error){ 0 }))
			list_for_each(sibling, siblings)
				map->core[*sibling] = siblings.each[0];
	}
}

struct cpu_map *cpu_map_open(void)
{
	struct cpu_map *map = calloc(1, sizeof(*map));

	if (!map)
		return NULL;
	sched_getaffinity(0, sizeof(map->allowed), map->allowed.sets);
	group_cores(map);
	map->claims = open("/dev/null", O_RDWR | O_CLOEXEC);
	return map;
}

void cpu_map_close(struct cpu_map *map)
{
	if (map && map->claims >= 0)
		close(map->claims);
	free(map);
}

bool cpu_is_far(const char *near, unsigned cpu)
{
	unsigned long first, last;
	struct text item;

	for (const char *cursor = near; text_list_next(&cursor, &item);)
		if (parse_range(item.s, &first, &last) && cpu >= first && cpu <= last)
			return false;
	return *near;
}

static struct flock claim_on(unsigned cpu)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = CLAIMS_OFFSET + cpu, .l_len = 1 };
}

bool cpu_claim(const struct cpu_map *map, unsigned cpu)
{
	struct flock claim = claim_on(cpu);

	return !fcntl(map->claims, F_OFD_SETLK, &claim);
}

static void list_claimed(const struct cpu_map *map, struct cpu_list *claimed)
{
	claimed->count = 0;
	for (unsigned cpu = 0; cpu <= CPU_NUMBER_MAX && claimed->count < CPU_LIST_MAX; cpu++) {
		struct flock claim = claim_on(cpu);

		if (mask_has(&map->allowed, cpu) && !fcntl(map->claims, F_OFD_GETLK, &claim) &&
		    claim.l_type != F_UNLCK)
			claimed->each[claimed->count++] = cpu;
	}
}

static unsigned count_on(const struct cpu_list *list, unsigned cpu)
{
	unsigned count = 0;

	for (size_t i = 0; i < list->count; i++)
		count += list->each[i] == cpu;
	return count;
}

static bool shares_core(const struct cpu_map *map, const struct cpu_list *list, unsigned cpu)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->each[i] <= CPU_NUMBER_MAX && map->core[list->each[i]] == map->core[cpu])
			return true;
	return false;
}

static unsigned best_cpu(const struct cpu_map *map, const char *near, const struct cpu_list *taken,
			 const struct cpu_list *claimed)
{
	unsigned best = 0, fewest = UINT_MAX;

	for (unsigned cpu = 0; cpu <= CPU_NUMBER_MAX; cpu++) {
		if (!mask_has(&map->allowed, cpu))
			continue;
		bool has_neighbour = shares_core(map, taken, cpu) || shares_core(map, claimed, cpu);
		unsigned drawbacks = count_on(taken, cpu) << 4 | count_on(claimed, cpu) << 3 |
				     (unsigned)has_neighbour << 2 |
				     (unsigned)cpu_is_far(near, cpu) << 1 | !map->core[cpu];

		if (drawbacks < fewest) {
			fewest = drawbacks;
			best = cpu;
		}
	}
	return best;
}

unsigned cpu_choose(const struct cpu_map *map, const char *near, const struct cpu_list *taken)
{
	struct cpu_list claimed;

	/* Another process may claim the same one at the same moment. */
	for (int tries = 1;; tries++) {
		list_claimed(map, &claimed);

		unsigned cpu = best_cpu(map, near, taken, &claimed);

		if (cpu_claim(map, cpu) || count_on(&claimed, cpu) || tries == CLAIM_TRIES)
			return cpu;
	}
}

static struct text mask_text(const struct cpu_mask *mask)
{
	struct text text = { "" };

	for (unsigned first = 0; first <= CPU_NUMBER_MAX; first++) {
		unsigned last = first;

		if (!mask_has(mask, first))
			continue;
		while (mask_has(mask, last + 1))
			last++;
		TEXT_APPEND(text.s, "%s%u", *text.s ? "," : "", first);
		if (last > first)
			TEXT_APPEND(text.s, "-%u", last);
		first = last;
	}
	return text;
}

int cpu_pin(const struct cpu_map *map, unsigned cpu, struct error *err)
{
	struct cpu_mask one = { 0 };

	if (!mask_has(&map->allowed, cpu))
		return error_set(err, "cannot run on CPU %u: this process may use %s", cpu,
				 mask_text(&map->allowed).s);
	CPU_SET_S(cpu, sizeof(one), one.sets);
	if (sched_setaffinity(0, sizeof(one), one.sets))
		return error_set(err, "cannot run on CPU %u: %s", cpu, strerror(errno));
	return 0;
}

void cpu_unpin(const struct cpu_map *map)
{
	sched_setaffinity(0, sizeof(map->allowed), map->allowed.sets);
}
