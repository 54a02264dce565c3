/* Resources that a host can run short of. Each text names one, its value and the cure, or is empty.
 */
#pragma once

#include <sys/types.h>

struct shortage {
	char s[256];
};

/* If the process has all but used up its file descriptors. */
struct shortage shortage_of_files(pid_t pid);

/* If /dev/shm has no room for this many of shm's endpoints, or with 0 is full. */
struct shortage shortage_of_shm(size_t endpoints);

/* If it has less room than shm asks for before it offers anything. */
struct shortage shortage_of_shm_to_start(void);
