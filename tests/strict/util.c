/* Helpers that end the process where others would return an error. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/random.h>

#include "strict.h"

void breach(const char *format, ...)
{
	char what[256];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	fprintf(stderr, "strict: breach: %s\n", what);
	abort();
}

void *allocate(size_t bytes)
{
	void *memory = calloc(1, bytes);

	if (!memory) {
		perror("strict: calloc");
		abort();
	}
	return memory;
}

uint64_t random_id(void)
{
	uint64_t id;

	if (getrandom(&id, sizeof(id), 0) != sizeof(id)) {
		perror("strict: getrandom");
		abort();
	}
	return id;
}

void *reach(const void *address)
{
	void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void *(*translate)(const void *) = driver ? dlsym(driver, "stand_in_reach") : NULL;

	return translate ? translate(address) : (void *)address;
}

bool is_on_gpu(const void *address)
{
	return reach(address) != address;
}
