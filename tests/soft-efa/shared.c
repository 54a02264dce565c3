/* The file that all processes of a fabric share, and the adapters' counters in sysfs. */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

#include "soft_efa.h"

struct shared *shared;

static void *map_file(int fd, size_t size)
{
	void *map = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, (off_t)size))
		map = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (map == MAP_FAILED)
		DIE("cannot map a file in " STATE ": %m");
	return map;
}

void shared_open(void)
{
	int fd = open(STATE "/shared", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	pthread_mutexattr_t attr;

	shared = map_file(fd, sizeof(*shared));
	flock(fd, LOCK_EX);
	if (!shared->serial) {
		pthread_mutexattr_init(&attr);
		pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
		pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
		pthread_mutex_init(&shared->lock, &attr);
		shared->serial = 1;
	}
	flock(fd, LOCK_UN);
	close(fd);
}

void shared_lock(void)
{
	if (pthread_mutex_lock(&shared->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&shared->lock);
}

void shared_unlock(void)
{
	pthread_mutex_unlock(&shared->lock);
}

/* The first slot with no live owner, or -1. The caller fills the slot in. */
int shared_claim(const void *table, size_t size, int slots)
{
	pid_t alive = getpid();

	for (int i = 0; i < slots; i++) {
		pid_t owner = *(const pid_t *)((const char *)table + i * size);

		if (owner != alive && !is_alive(owner))
			return i;
		alive = owner;
	}
	return -1;
}

void shared_count(unsigned node, int counter, uint64_t amount)
{
	static const char *names[] = { "tx_bytes", "tx_pkts", "rx_bytes", "rx_pkts", "rx_drops" };
	static char *files[NODES][COUNTERS];
	char text[64];

	if (!files[node][counter]) {
		snprintf(text, sizeof(text), STATE "/counters/%u/%s", node, names[counter]);
		int fd = open(text, O_RDWR | O_CLOEXEC);

		files[node][counter] = map_file(fd, 16);
		close(fd);
	}
	snprintf(text, sizeof(text), "%-15ju\n",
		 (uintmax_t)(shared->counters[node][counter] += amount));
	memcpy(files[node][counter], text, 16);
}

void shared_count_traffic(unsigned from, unsigned to, uint64_t bytes)
{
	shared_count(from, TX_BYTES, bytes);
	shared_count(from, TX_PKTS, MAX(howmany(bytes, MTU), 1));
	shared_count(to, RX_BYTES, bytes);
	shared_count(to, RX_PKTS, MAX(howmany(bytes, MTU), 1));
}
