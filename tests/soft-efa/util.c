/* Helpers that keep no state. */
#include <signal.h>
#include <stdarg.h>

#include "soft_efa.h"

void complain(const char *format, ...)
{
	char what[256];
	va_list args;

	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	fprintf(stderr, "soft-efa: %s\n", what);
}

void *refuse(int error)
{
	errno = error;
	return NULL;
}

void *zeroed(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		DIE("out of memory");
	return memory;
}

bool is_alive(pid_t pid)
{
	return pid && !kill(pid, 0);
}

unsigned power_of_two(unsigned least)
{
	return least < 2 ? 1 : 2U << (31 - __builtin_clz(least - 1));
}

union ibv_gid gid_of(unsigned node)
{
	return (union ibv_gid){ .raw = { 0xfe, 0x80, [12] = 0x0e, 0xfa, node >> 8, node & 0xff } };
}
