/*
 * The coordinator's hold on its agents: their connections, their latest replies and their
 * heartbeats. Nothing here waits for any one of them.
 */
#pragma once

#include <poll.h>

#include "agent/agent.h"
#include "control/heartbeat.h"
#include "control/ssh.h"
#include "result/event.h"
#include "run/paths.h"

enum presence { NODE_ABSENT, NODE_PRESENT, NODE_LOST };

enum loss {
	LOSS_CLOSED,	/* the detail is what it did to the connection */
	LOSS_LEFT,	/* the reason that it gave */
	LOSS_SILENT,	/* for how long */
	LOSS_REFUSED,	/* why it may not take part */
	LOSS_UNSTARTED, /* why ssh could not start it */
};

/* One agent. */
struct node {
	struct text name;	/* in messages: "the server node2" */
	struct text host, boot; /* the latter is equal under one kernel */
	struct text own_name;	/* what the host calls itself, which a list for ssh need not */
	struct text network;	/* its network namespace */
	size_t machine; /* in a cluster, the first rank on its host: see cluster/identity.h */
	enum presence presence;
	enum loss loss;
	char loss_detail[512];
	bool was_signalled; /* so it may only have been interrupted, along with the whole job */
	bool is_excused;    /* it was lost because the coordinator was silent, or interrupted */

	struct agent *agent; /* if it is in this process; else it has a channel */
	struct channel channel;
	struct address address, facing; /* the connection's ends: its own, and the coordinator's */
	struct address near;   /* on the other nodes' network, if it was reached on another */
	struct address caller; /* the coordinator's as a server sees it, which NAT changes */

	json_t *replies; /* the latest of each type */
	struct kept_paths kept;
	uint64_t heard_at_ns, moved_at_ns;
	uint64_t progressed_at_ns;	     /* when a heartbeat last showed that data had moved */
	uint64_t lost_at_ns, returned_at_ns; /* the last word before a loss, and the reset after */
	uint64_t progress, messages;	     /* as its last heartbeat had them */
	bool is_frozen;			     /* its worker */
	bool has_news, has_backlog;
	LIST(struct test *) tests[ENDS]; /* that it takes part in, by its end in them */
	bool owes_sample, owes_reset;	 /* so that several tests ask only once */
	size_t held;			 /* how many of its tests have made the next request */

	struct events events;
	double clock_offset_s, clock_read_at_s; /* from its agent's clock to an event's seconds */
	double counter_lag_s; /* the most that its devices' counters were seen to lag */
};

struct coordinator {
	struct node *nodes;
	size_t count, present;
	struct node *own;  /* the one whose agent is in this process, or NULL */
	LIST(size_t) news; /* nodes that have replied or were lost, for the caller to empty */

	int signals, events;
	uint64_t timeout_ns;
	struct heartbeat heartbeat;
	struct encoding encoding;
	uint64_t meetings;
	uint64_t starting_ns; /* how long it takes to start one test of a step */
	uint64_t started_ns, awake_at_ns;
	uint64_t paused_at_ns;		   /* when it last stood still for about a second or more */
	uint64_t listening_since_ns;	   /* when its own latest pause ended */
	uint64_t silence_due_ns;	   /* no node can have been silent too long before this */
	uint64_t frozen_ns, resumed_at_ns; /* its own latest long silence */
	struct error cause;		   /* why no more can be run; else its status is 0 */

	/* The caller may set these. */
	bool needs_every_node;	   /* so losing one is such a cause */
	bool loses_silent;	   /* a silent node is lost, even if no test waits for it */
	bool keeps_silent;	   /* a silent node keeps its connection, so it can return */
	uint64_t least_silence_ns; /* less says more about a scheduler than about a node */
	struct pollfd watched;	   /* one more descriptor that ends a turn, or -1 */
	struct ssh *ssh;	   /* which starts the agents, and is closed with this */
	void (*on_watched)(void *context);
	void (*on_turn)(void *context); /* a few times a second, at least */
	void *context;

	/* An event has ended, or has grown by a neighbour that has. */
	void (*on_event)(void *context, const struct event *event);

	/* A period or a test of any step has ended. Giving -1 ends the run. */
	int (*on_period)(void *context, const struct result *result, const struct part *period,
			 struct error *err);
	int (*on_test)(void *context, const struct result *result, struct error *err);
	void *event_context; /* of these three */
};

/* Every node starts absent. One that is all zeros, or failed to open, can be closed. */
int coordinator_open(struct coordinator *coordinator, size_t count, uint64_t timeout_ns,
		     int signals, struct error *err);
void coordinator_close(struct coordinator *coordinator);

/* How long a node may say nothing at all. */
static inline uint64_t coordinator_silence_limit_ns(const struct coordinator *coordinator)
{
	return MAX(coordinator->timeout_ns, coordinator->least_silence_ns);
}

/* A pause of the coordinator's counts against no node, as the whole job may have been suspended. */
static inline uint64_t node_silent_since_ns(const struct coordinator *coordinator,
					    const struct node *node)
{
	return MAX(node->heard_at_ns, coordinator->listening_since_ns);
}

/* Make a node present: with an agent in this process, or with the one that sent this hello. */
int coordinator_start_own(struct coordinator *coordinator, struct node *node, struct error *err);
void coordinator_attach(struct coordinator *coordinator, struct node *node, struct channel channel,
			const json_t *hello);

/* `host` is empty if it is not known. */
static inline void node_name_rank(struct node *node, size_t rank, const char *host)
{
	node->host = node->own_name = text_format("%s", host);
	node->name = *host ? node->host : text_format("rank %zu", rank);
}

/* Before any test: close the nodes whose `machine` is another's, and renumber the rest. */
void coordinator_drop_repeats(struct coordinator *coordinator);

/* For a node that ssh started, whose channel has no addresses. Call it after attaching. */
static inline void node_take_addresses(struct node *node, const struct ssh_host *host)
{
	node->address = host->address;
	node->facing = node->caller = host->facing;
}

/* Takes over `request`, and forgets the last reply to it. A failure shows as a loss. */
void coordinator_ask(struct coordinator *coordinator, struct node *node, json_t *request);

/* Sleep until something happens, or until `until_ns`, and take what came. */
void coordinator_turn(struct coordinator *coordinator, uint64_t until_ns);

/* Take turns for this long, or until there is a cause to stop. */
void coordinator_pause(struct coordinator *coordinator, uint64_t pause_ns);

void coordinator_lose(struct coordinator *coordinator, struct node *node, enum loss loss,
		      const char *detail);

/* Between steps: make present again the nodes that were silent, and have answered since. */
void coordinator_readmit(struct coordinator *coordinator);
void node_describe_loss(const struct node *node, struct error *err);

/* Tell every agent that there is no more to do, and how it went. `reason` may be NULL. */
void coordinator_dismiss(struct coordinator *coordinator, int status, const char *reason);
