/* Holding a saved cluster run to a baseline, by the rules that the run itself would have had. */
#pragma once

#include "result/document.h"

/* What misses the baseline is added to the document. What it had found before stays. */
void saved_run_judge(struct document *run, const struct document *baseline, const char *path,
		     double tolerance);
