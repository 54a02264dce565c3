/*
 * What the stand-in GPU runtimes share. A file defines MAKER_HEADER where it has included its
 * maker's. It is then compiled against that, and so is each of fabperf's own declarations.
 */
#pragma once

#include <rdma/fi_domain.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef MAKER_HEADER
#define API_TYPE(name, ...)                                                                        \
	typedef __VA_ARGS__ our_##name;                                                            \
	_Static_assert(sizeof(our_##name) == sizeof(name) &&                                       \
			       _Alignof(our_##name) == _Alignof(name),                             \
		       #name " differs from the maker's")
#define API_CONSTANT(name, value)                                                                  \
	_Static_assert((name) == (value), #name " differs from the maker's")
#define SAME_MEMBER(type, member)                                                                  \
	_Static_assert(offsetof(our_##type, member) == offsetof(type, member) &&                   \
			       sizeof(((our_##type *)0)->member) == sizeof(((type *)0)->member),   \
		       #type "." #member " differs from the maker's")
#define SAME_CALL(name, ...)                                                                       \
	_Static_assert(__builtin_types_compatible_p(typeof(name), RESULT(__VA_ARGS__)),            \
		       #name " differs from the maker's");
#else
#define SAME_MEMBER(type, member) _Static_assert(true, "")
#define SAME_CALL DECLARE_CALL
#endif
#define DECLARE_CALL(name, ...) RESULT name(__VA_ARGS__);

enum { STAND_IN_GPUS_MAX = 16, STAND_IN_PAGE_BYTES = 4096 };

struct stand_in_gpu {
	unsigned domain, bus;
	char name[32];
};

/* Those of STAND_IN_GPUS that `variable` leaves visible, in its order. */
extern struct stand_in_gpu stand_in_gpus[STAND_IN_GPUS_MAX];
extern unsigned stand_in_count;

void stand_in_start(enum fi_hmem_iface iface, const char *variable);

/* NULL if the memory has run out. */
void *stand_in_allocate(unsigned gpu, size_t bytes);

/* These are false unless all that is not the host's lies within one allocation. */
bool stand_in_free(const void *address);
bool stand_in_copy(void *to, const void *from, size_t bytes);

/* A file that holds the address for which its offset 0 stands; or -1. */
int stand_in_export(const void *address, size_t bytes, size_t offset);

/* For the strict provider, which looks these up by name. */
struct stand_in_owner {
	enum fi_hmem_iface iface;
	int gpu;
};

struct stand_in_owner stand_in_owner(const void *address);
void *stand_in_reach(const void *address);
