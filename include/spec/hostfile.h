/* Host files as MPI, pdsh and PBS have them: "n1 slots=4", "n2:4", "n[3-9]", repeats, comments. */
#pragma once

#include "base/list.h"
#include "spec/text_file.h"

/* Add the hosts, in order and without repeats. */
int hostfile_read(struct strings *names, struct text_file *file, struct error *err);
