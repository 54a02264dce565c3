/* How a job starts: what a launcher tells a rank, or the hosts on which ssh is to start them. */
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

	/* Or this is a head node, which starts every rank through ssh and is none of them. */
	const struct ssh_options *ssh;

	bool keeps_silent; /* ranks wait out a loss of the control network, as in a burn-in */
	struct child pmix;
	uint64_t timeout_ns;
	uint64_t deadline_ns; /* for the whole start-up */
};

/* Whether the environment says that this is a rank other than 0, which should not print. */
bool launch_is_bystander(const struct options *options);

static inline bool launch_is_by_ssh(const struct options *options)
{
	return options->fleet.hosts || options->fleet.hostfile;
}

/* Fill in `options->fleet.ssh_hosts`, which the caller frees, from --hosts or --hostfile. */
int launch_read_hosts(struct options *options, struct error *err);

/* Refuses a start that can never find its peers. It needs no peer to tell. */
int launch_check(const struct options *options, struct error *err);

/* Whether a launcher has started other ranks, which will be waiting for this one. */
bool launch_has_other_ranks(const struct options *options);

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
