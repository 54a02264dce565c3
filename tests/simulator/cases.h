/* A case is what the oracle gives one ruling on: a seed, or a file of one or many scenarios. */
#pragma once

#include "oracle.h"

struct ruling {
	struct breaches breaches;
	const char *scenarios[BREACHES]; /* the first that showed each, or NULL */
	size_t trials;
};

/*
 * Try each scenario that the text stands for. "{a,b}" stands for one with a and one with b, and
 * "request=each" for one with each request that the fault's host gets.
 */
void case_try(const char *text, struct ruling *ruling);
void ruling_close(struct ruling *ruling);
