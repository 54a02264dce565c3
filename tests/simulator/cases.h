/* A case is what the oracle gives one result on: a seed, or a file of one or many scenarios. */
#pragma once

#include "oracle.h"

struct case_result {
	struct breaches breaches;
	const char *scenarios[BREACHES]; /* the first that showed each, or NULL */
	size_t trials;
};

/*
 * Try each scenario that the text stands for. "{a,b}" stands for one with a and one with b, and
 * "request=each" for one with each request that the fault's host gets.
 */
void case_try(const char *text, struct case_result *result);
void case_result_close(struct case_result *result);
