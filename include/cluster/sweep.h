/* Running a rail's pairs: first its schedule, then its retests. Both stop short after a signal. */
#pragma once

#include "cluster/run.h"

void campaign_sweep(struct campaign *campaign, struct rail *rail);
int campaign_inquire(struct campaign *campaign, struct rail *rail, struct error *err);
