/*
 * A provider for the timed loops, made of libfabric's tables of operations. It promises no more
 * than the manual does, and misbehaves as a script says. Time is simulated, so a seed is a run.
 */
#pragma once

#include <rdma/fabric.h>

#include "base/util.h"

enum fault {
	FAULT_NONE,
	FAULT_STOP,	  /* the stop flag is set */
	FAULT_STALL,	  /* neither this transfer nor any later one arrives */
	FAULT_POST,	  /* the post gives -FI_ECONNRESET */
	FAULT_COMPLETION, /* it does not arrive, and completes with FI_ETIMEDOUT */
	FAULT_CORRUPT,	  /* a bit of its last byte is flipped */
	FAULT_TRUNCATE,	  /* its last byte is missing */
	FAULT_IGNORE,	  /* an atomic fetches, and changes nothing; a read brings nothing */
	FAULT_DROP,	  /* a datagram is lost */
	FAULT_DELAY,	  /* it takes LATE_NS longer */
};

enum {
	DELAY_NS = 10000, /* one way */
	LATE_NS = 10000000,
	POLL_NS = 500, /* what a read of a completion queue takes */
	INJECT_BYTES = 16,
};

/* All zeros is a reliable provider that keeps everything in order. */
struct script {
	uint64_t seed;
	bool datagrams;
	bool needs_prefix;	   /* FI_MSG_PREFIX */
	bool writes_take_receives; /* FI_RX_CQ_DATA */
	bool real_time;		   /* the loops read the cycle counter, as the fastest ones must */

	bool reorders_transfers; /* and promises no order of writes */
	bool reorders_completions;
	bool completes_late; /* else a send or a write completes at once, long before it arrives */
	bool short_reads;
	unsigned busy_percent, busy_receive_percent; /* of posts, which give -FI_EAGAIN */
	unsigned loss_percent, repeat_percent;	     /* of datagrams */

	enum fault fault;
	uint64_t fault_at; /* which of the client's data transfers, from 1 */

	/* A token bucket for each end's data, which its lanes share. */
	uint64_t ns_per_message, burst_messages;
	uint64_t more_delay_ns; /* one way */

	bool is_screen, has_default_warmup;
	uint64_t first_window; /* as for messages that are larger than this provider's */
	bool drops_spares;     /* the lanes are as for large messages under --verify */
};

/* What an endpoint really sent in a run. All but the last two count only the test's data. */
struct scripted_traffic {
	uint64_t posted, arrived, lost;
	uint64_t injected, signalled, delivery_complete, with_more;
	uint64_t most_in_flight;
	uint64_t last_arrival_ns;
	uint64_t control_messages;
	uint64_t unexpected; /* messages that found no receive posted */
};

extern uint64_t scripted_now_ns;

/* Forgets all endpoints. The entry lasts until the next call. */
struct fi_info *scripted_open(const struct script *script);

/* `data` is the memory that holds the test's messages, as opposed to control messages. */
void scripted_connect(struct fid_ep *fid, struct fid_ep *peer, bool is_client, struct iovec data);
struct scripted_traffic *scripted_traffic(struct fid_ep *fid);

/* Lets all that is under way arrive, and starts the counts afresh. */
void scripted_end_run(void);

/* The provider's user supplies these. `scripted_yield` comes before each read of a queue. */
void scripted_yield(void);
void scripted_stop(void);
_Noreturn void scripted_breach(const char *what);
