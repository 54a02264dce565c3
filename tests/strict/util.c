/* Helpers that end the process where others would return an error. */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/random.h>

#include "../gpu/stand_in.h"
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
	typeof(stand_in_reach) *translate = dlsym(RTLD_DEFAULT, "stand_in_reach");

	return translate ? translate(address) : (void *)address;
}

void land(const struct endpoint *endpoint, void *buffer, const void *payload, size_t bytes)
{
	enum { CQE_PAYLOAD_BYTES = 64 };

	memcpy(endpoint->scatters_to_cqe && bytes <= CQE_PAYLOAD_BYTES ? buffer : reach(buffer),
	       payload, bytes);
}

struct stand_in_owner owner_of(const void *address)
{
	typeof(stand_in_owner) *find = dlsym(RTLD_DEFAULT, "stand_in_owner");

	return find ? find(address) : (struct stand_in_owner){ FI_HMEM_SYSTEM, 0 };
}
