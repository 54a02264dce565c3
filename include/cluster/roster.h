/* Rank 0's hold on every member: who came, who is still there, and what each has answered. */
#pragma once

#include "base/address.h"
#include "cluster/launch.h"
#include "session/channel.h"

enum presence { NODE_ABSENT, NODE_PRESENT, NODE_LOST };

struct node {
	struct text host; /* empty if it never came, and nobody named it */
	enum presence presence;
	char fate[256];	    /* of one that is not present */
	bool was_signalled; /* so it may only have been interrupted, along with the whole job */

	struct channel channel;
	struct address address;
	unsigned port; /* on which it serves */
	uint64_t heard_at_ns;
	bool is_asked;
	json_t *reply; /* to the last order, or NULL */
};

struct roster {
	size_t ranks, count; /* the nodes past the ranks are hosts that were expected */
	struct node *nodes;
	size_t present, asked;

	int signals, events;
	uint64_t timeout_ns, beat_at_ns;
	struct child own_member;
	struct error cause; /* the signal that came; else its status is 0 */

	/* Called a few times a second while the roster waits. It may be NULL. */
	void (*tick)(void *context);
	void *context;
};

/* Start this rank's own member. A roster that is all zeros, or half open, can be closed. */
int roster_open(struct roster *roster, struct launch *launch, uint64_t timeout_ns, int signals,
		struct error *err);

/* Admit members until all have come, the launch's deadline passes or a signal comes. */
void roster_gather(struct roster *roster, const struct launch *launch);

/* Give each of these hosts that has no rank a node of its own, which is absent. */
int roster_expect(struct roster *roster, const struct strings *hosts, struct error *err);

/* Takes over `order`. Nothing is sent to a node that is not present. */
void roster_ask(struct roster *roster, size_t rank, json_t *order);

/* Wait until each that was asked has replied or is lost. Gives -1 once a signal has come. */
int roster_await(struct roster *roster);

/* Tell the members that there are no more orders. They stay until the roster closes. */
void roster_dismiss(struct roster *roster);
void roster_close(struct roster *roster);

/* Its host, or "rank 5". */
struct text roster_name(const struct roster *roster, size_t index);

/* For gather.c. A turn gives whether the listener or a stranger, if they are watched, is ready. */
bool roster_turn(struct roster *roster, uint64_t until_ns);
void roster_watch(struct roster *roster, int fd, size_t rank);
void roster_seat(struct roster *roster, size_t rank, struct channel channel);

#define ROSTER_DOOR SIZE_MAX
