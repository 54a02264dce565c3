/* Stand-ins for the ranks' agents, which answer the coordinator as docs/protocol.md says. */
#pragma once

#include <assert.h>

#include "host.h"

/* Of the coordinator's time, for a request and its reply, as bench/cluster_overhead.py finds it. */
static inline uint64_t exchange_ns(uint64_t rails)
{
	return (34 + 4 * rails) * NS_PER_US;
}

/* What the shortcut remembers of a path, so that it can charge for opening it and for meetings. */
struct charged_path {
	uint64_t label;
	const struct node *partner;
};

struct stand_in_path {
	const char *stage;    /* the latest request that it took, or NULL if it is not open */
	struct layout layout; /* that it was opened for */
	json_t *spec;
	const struct node *partner; /* at its latest meeting */
};

struct rank {
	struct host host;
	json_t *inbox, *outbox; /* arrays of messages */
	uint64_t requests;	/* that it has been sent, not counting heartbeats */
	bool is_connected;
	uint64_t given_up_ns; /* when the coordinator first stopped waiting for its silence */

	/* Its worker. */
	struct stand_in_path loose, kept[KEPT_PATHS_MAX], *path; /* the last is in use, or NULL */
	size_t opened;						 /* how many it has kept */
	bool wants_keeping;
	struct charged_path charged[KEPT_PATHS_MAX]; /* the latest comes first */
	bool is_proving, is_running, has_said_finished;
	json_t *beat; /* its latest without events, which serves while nothing moves */
	uint64_t progress;
};

struct agents {
	struct fabric *fabric;
	LIST(struct rank) ranks;
	uint64_t beat_ns, beat_due_ns;
	uint64_t unpaid; /* exchanges whose time has yet to pass */
};

/* There is a rank on each of these hosts. */
int agents_open(struct agents *agents, struct fabric *fabric, const struct strings *hosts,
		struct error *err);
void agents_close(struct agents *agents);

/* The coordinator has welcomed the rank, or has closed its channel. */
void agents_connect(struct agents *agents, struct rank *rank, const json_t *welcome);
void rank_disconnect(struct rank *rank);

/* Takes over the message. */
void agents_post(struct agents *agents, struct rank *rank, json_t *message);

/* Let time pass until some rank has news, which this tells, or until that time. */
bool agents_await(struct agents *agents, uint64_t until_ns);

static inline struct rank *agents_rank(const struct agents *agents, const struct step *step,
				       const struct node *node)
{
	assert(agents->ranks.each);
	return &agents->ranks.each[node - step->coordinator->nodes];
}

/* The simulated host on which one of the coordinator's nodes runs. */
static inline struct host *agents_host(const struct agents *agents, const struct step *step,
				       const struct node *node)
{
	return &agents_rank(agents, step, node)->host;
}

/* Whether a read of its channel would not wait. */
bool rank_has_news(const struct rank *rank);
bool rank_is_dead(const struct rank *rank);

/* The provider that a host chooses for this spec. */
static inline const char *agents_provider(const struct spec *spec)
{
	return *spec->provider ? spec->provider : "verbs";
}
