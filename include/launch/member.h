/* A process that serves another's job: a rank that calls rank 0, or an agent that ssh started. */
#pragma once

#include "launch/launch.h"

/* Less silence than this says more about a scheduler than about a rank. */
#define LEAST_SILENCE_NS (2 * NS_PER_S)

/*
 * A rank of this protocol accepts no hello of another, and then waits out --startup-timeout. So it
 * is greeted in its own protocol before it is refused.
 */
enum { FIRST_PROTOCOL = 1 };

/* Reach rank 0, and take its requests until it has no more. Closes the launch. */
int member_join(struct launch *launch, int signals, struct error *err);

/* Serve the host that ran ssh, on the standard streams. Gives the exit status. */
int member_serve_ssh(int signals);
