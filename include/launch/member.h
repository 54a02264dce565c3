/* A process that serves another's job: a rank that calls rank 0, or an agent that ssh started. */
#pragma once

#include "launch/launch.h"

/* Less silence than this says more about a scheduler than about a rank. */
#define LEAST_SILENCE_NS (2 * NS_PER_S)

/* Reach rank 0, and take its requests until it has no more. Closes the launch. */
int member_join(struct launch *launch, int signals, struct error *err);

/* Serve the host that ran ssh, on the standard streams. Gives the exit status. */
int member_serve_ssh(int signals);

/* The ranks of one job must be of one version. `hello` is the peer's. */
int member_check_version(const json_t *hello, const char *self, const char *peer,
			 struct error *err);
