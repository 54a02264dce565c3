/* What really happened in a run, which only the fabric knows and the oracle judges by. */
#pragma once

#include "agents.h"

/* One flow's outcome in one step. */
struct entry {
	uint32_t from, to, rail;
	uint64_t size;
	const struct scenario_test *test; /* NULL for one of the default tests */
	uint64_t step_ns;		  /* when its step began */
	uint64_t last_ns, end_ns;	  /* its last message, and its result */
	bool is_ping, is_whole, is_corrupt;
	bool is_of_overlap, is_load;
	bool is_only_flow;    /* no host of its step had another that its figure depends on */
	bool is_beside_rails; /* it has a figure of its own, though its pair ran other rails too */
	bool is_echo;	      /* one of those met the same fault, and fared no better */

	double bytes_per_s, latency_us; /* as measured; each is ABSENT for the other kind */
	double screen_luck; /* the share of its speed that noise left a screen; else 1 */
	double share;	    /* of what it would have had with no fault */
	double share_alone; /* the same, had it run alone */
	double joint_share; /* the same as `share`, of the figure that it is a part of */
	bool is_contended;  /* others held it well back, at a link between switches */
	bool is_starved;    /* it waited for a CPU, for long enough to explain its share */
	uint64_t stall_ns;
	bool starts_late; /* it stalled only before an overlap's count began */
	uint64_t
		culprit; /* the place in the ledger's faults of the worst that it met, or NOT_SET */
};

struct ledger {
	const struct scenario *scenario;
	LIST(struct entry) entries;
	uint64_t timeout_ns; /* for a silent rank */

	/* Once the run has ended. */
	LIST(struct fault) faults; /* with the times at which requests set them off */
	struct ledger_host {
		bool has_rank;
		uint64_t given_up_ns; /* see struct rank */
	} * hosts;
	uint64_t end_ns;
};

void ledger_note(struct ledger *ledger, const struct fabric *fabric,
		 const struct connection *connection, const struct result *result,
		 uint64_t step_ns);
void ledger_finish(struct ledger *ledger, const struct agents *agents, const struct fabric *fabric);
void ledger_close(struct ledger *ledger);
