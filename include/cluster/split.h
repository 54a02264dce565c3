/* One device's part of a result of several, as if that device had been tested by itself. */
#pragma once

#include "result/result.h"

/* The part borrows nearly all that it has from `whole`, so only split_close may free it. */
void split_open(struct result *part, const struct result *whole, size_t device);
void split_close(struct result *part);
