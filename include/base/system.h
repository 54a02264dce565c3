/* What the operating system says about this host and this process. */
#pragma once

#include "base/text.h"

/* The first line of a file under /sys or /proc. Empty if it cannot be read. */
struct text system_read(const char *path_format, ...) PRINTF(1);

/* False if there is no such file, or it holds words such as "N/A (no PMA)". */
bool system_read_count(const char *folder, const char *name, uint64_t *count);

/* The start of a file that may be long or binary, with a zero after it. Returns its length. */
size_t system_read_bytes(const char *folder, const char *name, char *bytes, size_t capacity);

/* The last component of a symbolic link's target. Empty if there is none. */
struct text system_link_name(const char *path_format, ...) PRINTF(1);

struct text system_host_name(void);
struct text system_kernel(void);

/* Now, as "2026-01-31T10:00:00Z". */
struct text system_time_text(void);

/* This long before now, as "2026-01-31T10:00:00.250Z". */
struct text system_time_ago_text(double seconds);

/* Equal for two processes exactly when they run under one kernel, and so share its CPUs. */
struct text system_boot_id(void);

/* Under one kernel, equal for two processes exactly when they share a network namespace. */
static inline struct text system_network_id(void)
{
	return system_link_name("/proc/self/ns/net");
}

/* Physical memory, or the control group's limit if that is lower. */
uint64_t system_memory_bytes(void);

/* The control group's CPU quota, in CPUs. 0 if there is none. */
double system_cpu_quota(void);

/* Raise a soft limit, such as RLIMIT_NOFILE, to the hard one. */
void system_lift_limit(int resource);

/* How much memory this process may lock. UINT64_MAX if there is no limit. */
uint64_t system_locked_memory_limit(void);

/* Whether the kernel gives transparent huge pages to a process that asks. */
bool system_has_transparent_pages(void);

void system_random(void *bytes, size_t length);
