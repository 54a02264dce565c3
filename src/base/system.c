#include "base/system.h"

#include <limits.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

struct text system_read(const char *path_format, ...)
{
	struct text line = { "" };
	char path[PATH_MAX];
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	FILE *file = fopen(path, "re");

	if (!file)
		return line;
	if (!fgets(line.s, sizeof(line.s), file))
		line.s[0] = '\0';
	fclose(file);
	line.s[strcspn(line.s, "\n")] = '\0';
	return line;
}

bool system_read_count(const char *folder, const char *name, uint64_t *count)
{
	struct text line = system_read("%s/%s", folder, name);
	char *end;

	*count = strtoull(line.s, &end, 10);
	return end != line.s;
}

size_t system_read_bytes(const char *folder, const char *name, char *bytes, size_t capacity)
{
	FILE *file = fopen(text_format("%s/%s", folder, name).s, "re");
	size_t length = file ? fread(bytes, 1, capacity - 1, file) : 0;

	if (file)
		fclose(file);
	bytes[length] = '\0';
	return length;
}

struct text system_link_name(const char *path_format, ...)
{
	char path[PATH_MAX], target[PATH_MAX];
	va_list args;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);

	ssize_t length = readlink(path, target, sizeof(target) - 1);

	target[MAX(length, 0)] = '\0';
	return text_format("%s", basename(target));
}

struct text system_host_name(void)
{
	struct utsname names;

	return text_safe(uname(&names) ? "" : names.nodename);
}

struct text system_kernel(void)
{
	struct utsname names;

	return text_safe(uname(&names) ? "" : names.release);
}

static struct text utc_text(time_t time, const char *ending)
{
	struct text text;
	struct tm utc;

	strftime(text.s, sizeof(text.s), "%Y-%m-%dT%H:%M:%S", gmtime_r(&time, &utc));
	TEXT_APPEND(text.s, "%s", ending);
	return text;
}

struct text system_time_text(void)
{
	return utc_text(time(NULL), "Z");
}

struct text system_time_ago_text(double seconds)
{
	uint64_t ms = nearest_count((double)clock_read_ns(CLOCK_REALTIME) / 1e6 - seconds * 1e3);

	return utc_text((time_t)(ms / 1000), text_format(".%03uZ", (unsigned)(ms % 1000)).s);
}

struct text system_boot_id(void)
{
	struct text id = system_read("/proc/sys/kernel/random/boot_id");

	return *id.s ? id : system_host_name();
}

/* The tightest value that `limit_at` finds in this process's control group and its parents. */
static double cgroup_limit(double (*limit_at)(const char *folder))
{
	char line[PATH_MAX], folder[PATH_MAX] = "/sys/fs/cgroup";
	size_t root = strlen(folder);
	FILE *groups = fopen("/proc/self/cgroup", "re");
	double tightest = 0;

	while (groups && fgets(line, sizeof(line), groups))
		if (!strncmp(line, "0::/", 4))
			TEXT_APPEND(folder, "%.*s", (int)strcspn(line + 3, "\n"), line + 3);
	if (groups)
		fclose(groups);
	for (;;) {
		double limit = limit_at(folder);

		if (limit > 0 && (tightest == 0 || limit < tightest))
			tightest = limit;
		if (strlen(folder) <= root)
			return tightest;
		*strrchr(folder, '/') = '\0';
	}
}

static double memory_limit_at(const char *folder)
{
	double limit = strtod(system_read("%s/memory.max", folder).s, NULL);

	return limit > 0 ? limit
			 : strtod(system_read("%s/memory/memory.limit_in_bytes", folder).s, NULL);
}

uint64_t system_memory_bytes(void)
{
	double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
	double limit = cgroup_limit(memory_limit_at);

	return (uint64_t)(limit > 0 ? MIN(limit, physical) : physical);
}

static double cpu_quota_at(const char *folder)
{
	struct text line = system_read("%s/cpu.max", folder);
	char *rest;

	if (!*line.s) /* the first version of control groups has two files */
		line = text_format("%s %s", system_read("%s/cpu/cpu.cfs_quota_us", folder).s,
				   system_read("%s/cpu/cpu.cfs_period_us", folder).s);
	double quota = strtod(line.s, &rest), period = strtod(rest, NULL);

	return quota > 0 && period > 0 ? quota / period : 0;
}

double system_cpu_quota(void)
{
	return cgroup_limit(cpu_quota_at);
}

void system_lift_limit(int resource)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit))
		setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/* Root in a container often lacks the right, or has it only within its own user namespace. */
static bool may_lock_any_amount(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct text users = system_read("/proc/self/uid_map");

	return !syscall(SYS_capget, &header, rights) &&
	       rights->effective & CAP_TO_MASK(CAP_IPC_LOCK) &&
	       (!*users.s || strstr(users.s, " 4294967295"));
}

uint64_t system_locked_memory_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY ||
	    may_lock_any_amount())
		return UINT64_MAX;
	return limit.rlim_cur;
}

bool system_has_transparent_pages(void)
{
	struct text mode = system_read("/sys/kernel/mm/transparent_hugepage/enabled");

	return *mode.s && !strstr(mode.s, "[never]");
}

void system_random(void *bytes, size_t length)
{
	/* Up to 256 bytes come whole, on any kernel that can run libfabric. */
	if (getrandom(bytes, length, 0) != (ssize_t)length)
		abort();
}
