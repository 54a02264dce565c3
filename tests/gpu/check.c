/*
 * The GPU check: list, allocate, copy and export on whatever runtime the loader finds.
 * Usage: check cuda|rocm|ze    The status is 77 if that kind has no runtime or no GPU here.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/list.h"
#include "engine/payload.h"
#include "fabric/memory.h"

enum { SKIPPED = 77, BYTES = 3 * MIB + 5, ODD_OFFSET = 4099 };

static void demand(bool holds, const char *what, const struct error *err)
{
	if (holds)
		return;
	printf("not so: %s%s%s\n", what, err ? ": " : "", err ? err->text : "");
	exit(EXIT_FAILURE);
}

static void check_cpu_faults(const struct memory *memory)
{
	int status;

	fflush(stdout);
	if (!fork()) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		signal(SIGSEGV, SIG_DFL);
		_exit(*(volatile char *)memory->base);
	}
	demand(wait(&status) > 0 && WIFSIGNALED(status), "the CPU cannot read it", NULL);
}

/* As the loops do it: on a thread that did not allocate, and at any place in the memory. */
static void *check_copies(void *argument)
{
	const struct memory *memory = argument;
	uint8_t *sent = allocate(1, BYTES), *back = allocate(1, BYTES);
	size_t length = BYTES - ODD_OFFSET;
	struct error err;

	memset(back, 1, BYTES);
	demand(!memory_copy(memory, back, memory->base, BYTES, &err), "it can be read", &err);
	demand(!memcmp(sent, back, BYTES), "it starts as zeros", NULL);
	payload_numbered(sent + ODD_OFFSET, 0, length, 7);
	demand(!memory_copy(memory, memory->base + ODD_OFFSET, sent + ODD_OFFSET, length, &err),
	       "it can be written", &err);
	demand(!memory_copy(memory, back, memory->base, BYTES, &err), "it can be read", &err);
	demand(!memcmp(sent, back, BYTES), "what was written comes back", NULL);
	free(sent);
	free(back);
	return NULL;
}

/* Not every driver can, and fabperf then registers by address. */
static void check_export(struct memory *memory)
{
	struct error err;

	if (memory_export(memory, &err)) {
		printf("  no dma-buf: %s\n", err.text);
		return;
	}
	off_t bytes = lseek(memory->dmabuf.fd, 0, SEEK_END);

	demand(bytes > 0, "the dma-buf is an open file", NULL);
	printf("  exported as a dma-buf of %lld bytes\n", (long long)bytes);
}

static void check_gpu(enum memory_kind kind, const struct gpu *gpu)
{
	struct memory_source source = { kind, .gpu = gpu };
	struct memory first, second;
	_Atomic uint64_t progress = 0;
	struct error err;
	pthread_t thread;

	printf("GPU %u: %s at %s\n", gpu->number, gpu->name, gpu->bus_id.s);
	demand(*gpu->name && *gpu->bus_id.s, "it has a name and a PCI address", NULL);
	demand(memory_open(&first, 1024 * GIB, &source, &progress, &err), "1 TiB is refused", NULL);
	printf("  refused: %s\n", err.text);
	memory_close(&first);
	demand(!memory_open(&first, 1, &source, &progress, &err), "it gives a byte", &err);
	demand(!memory_open(&second, BYTES, &source, &progress, &err), "it gives more", &err);
	check_export(&first);
	memory_close(&first); /* which must leave the other usable */
	check_cpu_faults(&second);
	demand(!pthread_create(&thread, NULL, check_copies, &second) && !pthread_join(thread, NULL),
	       "a thread runs", NULL);
	printf("  copied %d bytes each way\n", BYTES);
	check_export(&second);
	memory_close(&second);
}

int main(int count, char **words)
{
	int kind = count == 2 ? text_index(memory_names, words[1]) : -1;
	struct gpu_list gpus;
	struct error err;

	demand(kind > MEMORY_HOST, "the argument is cuda, rocm or ze", NULL);
	if (memory_list_gpus(&(struct memory_choice){ .kind = (enum memory_kind)kind }, &gpus,
			     &err)) {
		demand(strstr(err.text, "cannot be loaded") || strstr(err.text, "finds no GPU"),
		       "the runtime lists its GPUs", &err);
		puts(err.text);
		return SKIPPED;
	}
	for (size_t i = 0; i < gpus.count; i++)
		check_gpu((enum memory_kind)kind, &gpus.each[i]);
	return EXIT_SUCCESS;
}
