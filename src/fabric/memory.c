#include "fabric/memory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"

/* The value of a line such as "Hugepagesize: 2048 kB". */
static size_t read_kib(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	size_t bytes = 0;
	char line[128];

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			bytes = strtoull(line + strlen(key), NULL, 10) * KIB;
	fclose(file);
	return bytes;
}

static size_t transparent_bytes_held(void)
{
	return read_kib("/proc/self/smaps_rollup", "AnonHugePages:");
}

static size_t page_bytes_for(enum pages pages)
{
	size_t bytes = 0;

	if (pages == PAGES_HUGE)
		bytes = read_kib("/proc/meminfo", "Hugepagesize:");
	if (pages == PAGES_TRANSPARENT && system_has_transparent_pages())
		bytes = strtoull(
			system_read("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size").s, NULL,
			10);
	return MAX(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

static int map(struct memory *memory, size_t whole_pages, enum pages pages, struct error *err)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | (pages == PAGES_HUGE ? MAP_HUGETLB : 0);
	size_t bytes = whole_pages + (pages == PAGES_TRANSPARENT ? memory->page_bytes : 0);
	void *mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (mapping == MAP_FAILED && pages == PAGES_HUGE)
		return error_unsupported(
			err,
			"--pages huge needs %zu free pages of %s; reserve them with "
			"sysctl vm.nr_hugepages",
			bytes / memory->page_bytes, size_text(memory->page_bytes).s);
	if (mapping == MAP_FAILED)
		return error_set(err, "cannot allocate %s of buffers: %s; use smaller sizes",
				 memory_text(bytes).s, strerror(errno));
	memory->mapping = mapping;
	memory->mapping_bytes = bytes;
	memory->base = (char *)mapping + -(uintptr_t)mapping % memory->page_bytes;
	if (pages != PAGES_HUGE)
		madvise(memory->base, whole_pages,
			pages == PAGES_SMALL ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
	return 0;
}

int memory_open(struct memory *memory, size_t bytes, enum pages pages, _Atomic uint64_t *progress,
		struct error *err)
{
	*memory = (struct memory){ .bytes = bytes, .page_bytes = page_bytes_for(pages) };

	size_t whole_pages = round_up(bytes, memory->page_bytes);
	size_t held_before = pages == PAGES_TRANSPARENT ? transparent_bytes_held() : 0;

	if (map(memory, whole_pages, pages, err))
		return -1;
	for (size_t at = 0; at < bytes; at += 16 * MIB, ++*progress)
		memset(memory->base + at, 0x5a, MIN(16 * MIB, bytes - at));
	if (pages == PAGES_TRANSPARENT && transparent_bytes_held() < held_before + whole_pages / 2)
		memory->page_bytes = page_bytes_for(PAGES_SMALL);
	return 0;
}

void memory_close(struct memory *memory)
{
	if (memory->mapping)
		munmap(memory->mapping, memory->mapping_bytes);
	*memory = (struct memory){ 0 };
}
