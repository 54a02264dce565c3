/* Host files as MPI, pdsh and PBS have them: "n1 slots=4", "n2:4", "n[3-9]", repeats, comments. */
#pragma once

#include "base/list.h"
#include "spec/text_file.h"

/* Fill an empty list with each host's first login, in order. A failure leaves it empty. */
int hostfile_read(struct strings *logins, struct text_file *file, struct error *err);
