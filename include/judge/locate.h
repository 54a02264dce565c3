/* Which switch accounts for what was measured. It names suspects, and never makes one. Pure. */
#pragma once

#include "judge/blame.h"
#include "plan/placement.h"

/* A node's part in a group. One that is out, or has a fault of its own, says nothing of it. */
enum membership { OUTSIDE_GROUP, IN_GROUP, DISREGARDED };

/* The part of a topology that comes nearest to holding a group's nodes, and no others. */
struct branch {
	/* Its leaf, or the switches of its top level. There are none if the topology cannot tell.
	 */
	LIST(uint32_t) tops;

	/* Where the topology and the measurement disagree. */
	struct counts elsewhere; /* members that are not in the branch */
	struct counts healthy;	 /* nodes of the branch that are no members */
	bool encloses;		 /* nearly all members are in it, and it is not the whole fleet */
	bool fits;		 /* and nearly all its nodes are members */
};

/* `memberships` has each node's. */
void locate_group(const struct placement *placement, const enum membership *memberships,
		  struct branch *branch);
void branch_close(struct branch *branch);

/* Each node's part in a suspect that is a group. Free it. */
enum membership *locate_members(const struct pair_matrix *matrix,
				const struct explanation *explanation, uint32_t suspect);

/*
 * A switch that is slow itself makes each of its nodes a suspect. For each row of the placement,
 * gives whether that is so of nearly all its nodes, and of three at least. Free it.
 */
bool *locate_slow_leaves(const struct pair_matrix *matrix, const struct explanation *explanation);
