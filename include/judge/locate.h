/* Which switch accounts for what was measured. It names suspects, and never makes one. Pure. */
#pragma once

#include "judge/finding.h"
#include "plan/placement.h"

/* A node's part in a group. One that is out, or has a fault of its own, says nothing of it. */
enum membership { OUTSIDE_GROUP, IN_GROUP, DISREGARDED };

/* The part of a topology that comes nearest to holding a group's nodes, and no others. */
struct branch {
	/*
	 * Its leaf, or the switches of its top level. There are none if the topology cannot tell.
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

/*
 * A switch that is slow itself makes each of its nodes a finding. Where that is so of nearly all
 * the nodes of a leaf, and of three at least, one finding of the switch takes their place.
 */
void locate_slow_leaves(struct judge *judge, const struct placement *placement, uint64_t rail);
