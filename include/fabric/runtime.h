/*
 * A GPU maker's library, which is loaded only when a test asks for its memory. So the build needs
 * no maker's header: each *_api.h declares the little that is used, with the macros below.
 */
#pragma once

#include "base/error.h"

/* tests/gpu has its own two, which hold each declaration against the maker's header. */
#ifndef API_TYPE
#define API_TYPE(name, ...) typedef __VA_ARGS__ name
#define API_CONSTANT(name, value) enum { name = (value) }
#endif

/* For a list of CALL(name, parameters...). Every call gives 0 or an error's code. */
#define API_POINTER(name, ...) int (*(name))(__VA_ARGS__);
#define API_SYMBOL(name, ...) #name,

struct runtime {
	const char *library;
	const char *remedy;	    /* if it is missing */
	const char *const *symbols; /* ends with NULL */
	const char *newer_symbol;   /* one that may be missing, or NULL */
};

/* `calls` is a struct with a pointer for each symbol, and then one for the newer symbol, if any. */
int runtime_load(const struct runtime *runtime, void *calls, struct error *err);
