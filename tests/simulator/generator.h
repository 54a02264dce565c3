/* The scenario that a seed stands for: its fabric, its faults and its commands. */
#pragma once

#include <stdint.h>

/* Seeds below this have from 2 to 64 nodes, and the others from 65 to 4,096. */
#define FIRST_LARGE_SEED 1000000000

/* The caller frees the text. */
char *generator_draw(uint64_t seed);
