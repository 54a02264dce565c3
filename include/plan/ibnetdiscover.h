/* The output of ibnetdiscover, in its usual form or that of --ports. */
#pragma once

#include "plan/topology.h"
#include "spec/text_file.h"

/* Whether the text starts as a line of that output does. */
bool ibnetdiscover_prints(const char *text);

/* The output for several subnets may be in one file. */
int ibnetdiscover_parse(struct topology *topology, struct text_file *file, struct error *err);
