#include "judge/locate.h"

#include <stdlib.h>

/* One node in so many may disagree, since a topology is often a little stale. */
enum { NODES_FOR_EACH_MISMATCH = 8, SLOW_LEAF_NODES_MIN = 3 };

struct headcount {
	size_t of[DISREGARDED + 1];
};

/* A leaf and all the switches above it. */
struct ancestry {
	const struct placement *placement;
	uint32_t *switches;
	size_t count;
	bool *is_listed; /* for each vertex */
};

static void trace(struct ancestry *ancestry, size_t row)
{
	const struct topology *topology = ancestry->placement->topology;
	const struct vertex *vertices = topology->vertices.each;

	while (ancestry->count)
		ancestry->is_listed[ancestry->switches[--ancestry->count]] = false;
	ancestry->switches[ancestry->count++] = ancestry->placement->leaf_of_row[row];
	ancestry->is_listed[*ancestry->switches] = true;
	for (size_t next = 0; next < ancestry->count; next++) {
		uint32_t own = ancestry->switches[next];

		list_for_each(cable, vertices[own].cables) {
			uint32_t far = cable_far_end(&topology->cables.each[*cable], own);

			if (ancestry->is_listed[far] || vertices[far].level <= vertices[own].level)
				continue;
			ancestry->is_listed[far] = true;
			ancestry->switches[ancestry->count++] = far;
		}
	}
}

/* Gives the nodes below each vertex. */
static struct headcount *count_below(struct ancestry *ancestry, const struct headcount *rows)
{
	const struct placement *placement = ancestry->placement;
	struct headcount *below = allocate(placement->topology->vertices.count, sizeof(*below));

	for (size_t row = 0; row < placement->leaves; row++) {
		trace(ancestry, row);
		for (size_t i = 0; i < ancestry->count; i++)
			for (enum membership kind = OUTSIDE_GROUP; kind <= IN_GROUP; kind++)
				below[ancestry->switches[i]].of[kind] += rows[row].of[kind];
	}
	return below;
}

/* The more members and the fewer others, the better. Of two that are as good, the lower is. */
static long compare_fit(const struct vertex *vertices, const struct headcount *below, uint32_t a,
			uint32_t b)
{
	long order = (long)(below[a].of[IN_GROUP] + below[b].of[OUTSIDE_GROUP]) -
		     (long)(below[b].of[IN_GROUP] + below[a].of[OUTSIDE_GROUP]);

	return order ? order : (long)vertices[b].level - (long)vertices[a].level;
}

static void choose_tops(const struct topology *topology, const struct headcount *below,
			struct branch *branch)
{
	const struct vertex *vertices = topology->vertices.each;

	for (uint32_t vertex = 0; vertex < topology->vertices.count; vertex++) {
		if (!below[vertex].of[IN_GROUP])
			continue;
		long order = branch->tops.count
				     ? compare_fit(vertices, below, vertex, *branch->tops.each)
				     : 1;

		if (order > 0)
			branch->tops.count = 0;
		if (order > 0 || (!order && vertices[vertex].level > LEAF_LEVEL))
			*LIST_ADD(branch->tops) = vertex;
	}
}

static void list_mismatches(struct ancestry *ancestry, const enum membership *memberships,
			    struct branch *branch)
{
	const struct placement *placement = ancestry->placement;

	for (size_t place = 0, row = NOT_SET; place < placement->nodes; place++) {
		uint32_t node = placement->order[place];

		if (placement_leaf(placement, node) == NO_VERTEX)
			break;
		if (placement->each[node].row != row)
			trace(ancestry, row = placement->each[node].row);
		if (memberships[node] == IN_GROUP && !ancestry->is_listed[*branch->tops.each])
			*LIST_ADD(branch->elsewhere) = node;
		if (memberships[node] == OUTSIDE_GROUP && ancestry->is_listed[*branch->tops.each])
			*LIST_ADD(branch->healthy) = node;
	}
}

/* Gives the nodes of each row, and after them those that the topology lacks. */
static struct headcount *count_rows(const struct placement *placement,
				    const enum membership *memberships)
{
	struct headcount *rows = allocate(placement->leaves + 1, sizeof(*rows));

	for (size_t node = 0; node < placement->nodes; node++)
		rows[placement->each[node].row].of[memberships[node]]++;
	return rows;
}

void locate_group(const struct placement *placement, const enum membership *memberships,
		  struct branch *branch)
{
	*branch = (struct branch){ 0 };
	if (!placement->leaves)
		return;
	size_t vertices = placement->topology->vertices.count, members = 0, others = 0;
	struct ancestry ancestry = { placement, allocate(vertices, sizeof(uint32_t)),
				     .is_listed = allocate(vertices, sizeof(bool)) };
	struct headcount *rows = count_rows(placement, memberships);
	struct headcount *below = count_below(&ancestry, rows);

	for (size_t row = 0; row < placement->leaves; row++) {
		members += rows[row].of[IN_GROUP];
		others += rows[row].of[OUTSIDE_GROUP];
	}
	if (members > rows[placement->leaves].of[IN_GROUP])
		choose_tops(placement->topology, below, branch);
	if (branch->tops.count)
		list_mismatches(&ancestry, memberships, branch);
	branch->encloses = branch->tops.count && branch->healthy.count < others &&
			   NODES_FOR_EACH_MISMATCH * branch->elsewhere.count <= members;
	branch->fits = branch->encloses && NODES_FOR_EACH_MISMATCH * (branch->elsewhere.count +
								      branch->healthy.count) <=
						   members;
	free(ancestry.switches);
	free(ancestry.is_listed);
	free(rows);
	free(below);
}

void branch_close(struct branch *branch)
{
	free(branch->tops.each);
	free(branch->elsewhere.each);
	free(branch->healthy.each);
	*branch = (struct branch){ 0 };
}

static bool is_lone_node(const struct finding *finding, uint64_t rail)
{
	return finding->component == COMPONENT_NODE && finding->shows == SHOWS_ALWAYS &&
	       finding->symptom < SYMPTOM_DOWN && finding->rails.count == 1 &&
	       *finding->rails.each == rail;
}

static void join_leaf(struct judge *judge, const struct placement *placement, uint64_t rail,
		      size_t row)
{
	size_t leaf = judge->findings.count;

	for (size_t i = 0; i < leaf; i++) {
		struct finding node = judge->findings.each[i];

		if (!is_lone_node(&node, rail) || placement->each[*node.nodes.each].row != row)
			continue;
		node.component = COMPONENT_SWITCH;
		if (leaf == judge->findings.count)
			finding_add_proof(finding_add(judge, node), node.proofs.each);
		counts_insert(&judge->findings.each[leaf].nodes, *node.nodes.each);
		judge->findings.each[i].is_absorbed = true;
	}
}

void locate_slow_leaves(struct judge *judge, const struct placement *placement, uint64_t rail)
{
	enum membership *memberships = allocate(judge->log.nodes, sizeof(*memberships));

	list_for_each(finding, judge->findings)
		if (is_lone_node(finding, rail))
			memberships[*finding->nodes.each] = IN_GROUP;

	struct headcount *rows = count_rows(placement, memberships);

	for (size_t row = 0; row < placement->leaves && placement->leaves > 1; row++)
		if (rows[row].of[IN_GROUP] >=
		    MAX(SLOW_LEAF_NODES_MIN, NODES_FOR_EACH_MISMATCH * rows[row].of[OUTSIDE_GROUP]))
			join_leaf(judge, placement, rail, row);
	free(memberships);
	free(rows);
}
