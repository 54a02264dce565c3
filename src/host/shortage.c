#include "host/shortage.h"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/units.h"

#define SHM_REGION_BYTES (16 * MIB) /* of one endpoint */

enum { SPARE_FILES = 4 }; /* a call that fails gives back those that it had opened */

struct shortage shortage_of_files(pid_t pid)
{
	DIR *files = opendir(text_format("/proc/%d/fd", pid).s);
	struct shortage shortage = { "" };
	struct rlimit limit;
	rlim_t count = 0;

	if (!files)
		return shortage;
	for (const struct dirent *entry; (entry = readdir(files));)
		count += *entry->d_name != '.';
	closedir(files);
	if (!prlimit(pid, RLIMIT_NOFILE, NULL, &limit) && count + SPARE_FILES >= limit.rlim_cur)
		TEXT_APPEND(shortage.s,
			    "the limit of %zu open files is reached; raise it with ulimit -n "
			    "(LimitNOFILE under systemd), or use fewer lanes",
			    (size_t)limit.rlim_cur);
	return shortage;
}

struct shortage shortage_of_shm(size_t endpoints)
{
	uint64_t needed_bytes = MAX(endpoints * SHM_REGION_BYTES, MIB);
	struct shortage shortage = { "" };
	struct statvfs space;

	/* A tmpfs with no limit has no blocks. */
	if (statvfs("/dev/shm", &space) || !space.f_blocks ||
	    space.f_bavail * space.f_frsize >= needed_bytes)
		return shortage;
	TEXT_APPEND(shortage.s,
		    "/dev/shm has %s free of %s, which is too little; enlarge it (mount -o "
		    "remount,size=, or a container's --shm-size), or clear it",
		    memory_text(space.f_bavail * space.f_frsize).s,
		    memory_text(space.f_blocks * space.f_frsize).s);
	return shortage;
}

struct shortage shortage_of_shm_to_start(void)
{
	return shortage_of_shm((size_t)sysconf(_SC_NPROCESSORS_ONLN));
}
