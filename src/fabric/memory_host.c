/* The host's memory: mapped, placed on the right pages, and touched. */
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/list.h"
#include "base/system.h"
#include "fabric/memory_ops.h"

struct mapping {
	void *start;
	size_t bytes;
};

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
		return error_unfit(err, "pages",
				   "the test needs %zu free huge pages of %s; reserve them with "
				   "sysctl vm.nr_hugepages",
				   bytes / memory->page_bytes, size_text(memory->page_bytes).s);
	if (mapping == MAP_FAILED)
		return error_set(err, "cannot allocate %s of buffers: %s; use smaller sizes",
				 memory_text(bytes).s, error_cause(errno).s);
	*(struct mapping *)memory->state = (struct mapping){ mapping, bytes };
	memory->base = (char *)mapping + -(uintptr_t)mapping % memory->page_bytes;
	if (pages != PAGES_HUGE)
		madvise(memory->base, whole_pages,
			pages == PAGES_SMALL ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
	return 0;
}

static int map_file(struct memory *memory, int fd, struct memory_source *source, struct error *err)
{
	struct statfs system;
	struct stat file;

	if (fstat(fd, &file) || fstatfs(fd, &system))
		return error_set(err, "--mmap: cannot read %s: %s", source->path, strerror(errno));
	if (system.f_type == HUGETLBFS_MAGIC)
		memory->page_bytes = (size_t)system.f_bsize;
	size_t bytes = round_up(memory->bytes, memory->page_bytes);

	if (source->offset % memory->page_bytes)
		return error_set(err, "--mmap-offset must be a multiple of %s",
				 size_text(memory->page_bytes).s);
	if (S_ISREG(file.st_mode) && (uint64_t)file.st_size < source->offset + bytes)
		return error_set(err, "--mmap: %s holds %s, and the test needs %s; enlarge it",
				 source->path, size_text((uint64_t)file.st_size).s,
				 size_text(source->offset + bytes).s);
	/* The lock lasts as long as the mapping. */
	struct flock range = { .l_type = F_WRLCK,
			       .l_start = (off_t)source->offset,
			       .l_len = (off_t)bytes };

	if (fcntl(fd, F_OFD_SETLK, &range) && errno == EAGAIN)
		return error_set(err, "--mmap: another test is using %s; give each its own file",
				 source->path);

	void *mapping =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)source->offset);

	if (mapping == MAP_FAILED)
		return error_set(err, "--mmap: cannot map %s: %s", source->path, strerror(errno));
	*(struct mapping *)memory->state = (struct mapping){ mapping, bytes };
	memory->base = mapping;
	source->offset += bytes;
	return 0;
}

static int open_file(struct memory *memory, struct memory_source *source, struct error *err)
{
	int fd = open(source->path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, "--mmap: cannot open %s: %s", source->path, strerror(errno));
	int rc = map_file(memory, fd, source, err);

	close(fd);
	return rc;
}

static int host_allocate(struct memory *memory, struct memory_source *source,
			 _Atomic uint64_t *progress, struct error *err)
{
	enum pages pages = source->path ? PAGES_SMALL : source->pages;

	memory->state = allocate(1, sizeof(struct mapping));
	memory->page_bytes = page_bytes_for(pages);

	size_t whole_pages = round_up(memory->bytes, memory->page_bytes);
	size_t held_before = pages == PAGES_TRANSPARENT ? transparent_bytes_held() : 0;

	if (source->path ? open_file(memory, source, err) : map(memory, whole_pages, pages, err))
		return -1;
	for (size_t at = 0; at < memory->bytes; at += 16 * MIB, ++*progress)
		memset(memory->base + at, 0x5a, MIN(16 * MIB, memory->bytes - at));
	if (pages == PAGES_TRANSPARENT && transparent_bytes_held() < held_before + whole_pages / 2)
		memory->page_bytes = page_bytes_for(PAGES_SMALL);
	return 0;
}

static void host_free(struct memory *memory)
{
	const struct mapping *mapping = memory->state;

	if (mapping->start)
		munmap(mapping->start, mapping->bytes);
}

static int host_copy(const struct memory *memory, void *to, const void *from, size_t bytes,
		     struct error *err)
{
	(void)memory, (void)err;
	memcpy(to, from, bytes);
	return 0;
}

const struct memory_ops host_memory = {
	.iface = FI_HMEM_SYSTEM,
	.allocate = host_allocate,
	.free = host_free,
	.copy = host_copy,
};

size_t host_pinned_bytes(void)
{
	return read_kib("/proc/self/status", "VmPin:");
}
