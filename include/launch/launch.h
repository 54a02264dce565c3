/* What the launcher tells a rank: who it is, and how to find rank 0. */
#pragma once

#include "base/child.h"
#include "base/list.h"
#include "control/token.h"
#include "spec/options.h"

struct launch {
	size_t rank, size;
	struct token token; /* which admits a rank; none, at a rendezvous without a token file */

	/* Rank 0's: where it listens, and each rank's host, if the launcher says. */
	int listener;
	struct strings hosts;

	/* The others': the names and addresses at which rank 0 may be, and its port. */
	struct strings ways_in;
	unsigned port;

	struct child pmix;
	uint64_t deadline_ns; /* for the whole start-up */
};

/* Whether the environment says that this is a rank other than 0, which should not print. */
bool launch_is_bystander(const struct options *options);

/* Refuses a start that can never find its peers. It needs no peer to tell. */
int launch_check(const struct options *options, struct error *err);

int launch_open(struct launch *launch, const struct options *options, int signals,
		struct error *err);

/* Let go of the launcher. Rank 0 does so only when nobody can still be asking for it. */
void launch_close(struct launch *launch);

/* This host as the scheduler names it. */
struct text launch_host_name(void);

/*
 * A conversation with PMIx, in a process of its own: the library starts threads, and its calls
 * have no deadline. It sends a "job" with the size and the hosts. Rank 0 then gives it a "card"
 * to publish, and the others get that card. It ends when the channel closes.
 */
int pmix_start(struct child *child, struct error *err);
