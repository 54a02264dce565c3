/* The pairs that --pairs-file lists: two hosts a line. */
#pragma once

#include "base/set.h"
#include "plan/schedule.h"
#include "spec/text_file.h"

enum { GIVEN_PAIRS_MAX = 1 << 19 };

struct pairs_file {
	struct set hosts, index; /* the latter is a host index of their places */
	struct schedule pairs;	 /* of places in `hosts`, each pair once, and with no rounds */
};

/* Closing is safe whatever this gives. */
int pairs_file_parse(struct pairs_file *pairs, struct text_file *file, struct error *err);
void pairs_file_close(struct pairs_file *pairs);
