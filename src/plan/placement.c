#include "plan/placement.h"

#include <stdlib.h>
#include <string.h>

static struct attachment attachment_of(const struct topology *topology, uint32_t cable)
{
	for (size_t end = 0; cable != NO_CABLE && end < 2; end++) {
		const struct cable *own = &topology->cables.each[cable];

		if (topology->vertices.each[own->ends[end]].is_switch)
			return (struct attachment){ own->ends[end], .port = own->ports[end] };
	}
	return (struct attachment){ .leaf = NO_VERTEX };
}

static int by_name(const void *left, const void *right, void *vertices)
{
	const struct vertex *each = vertices;

	return strverscmp(each[*(const uint32_t *)left].name, each[*(const uint32_t *)right].name);
}

/* The rows are in the order of their leaves' names. */
static void number_leaves(struct placement *placement)
{
	const struct topology *topology = placement->topology;
	uint32_t *rows = allocate(topology->vertices.count, sizeof(*rows));

	placement->leaf_of_row = allocate(placement->nodes, sizeof(uint32_t));
	for (size_t node = 0; node < placement->nodes; node++) {
		uint32_t leaf = placement->each[node].leaf;

		if (leaf != NO_VERTEX && !rows[leaf]++)
			placement->leaf_of_row[placement->leaves++] = leaf;
	}
	qsort_r(placement->leaf_of_row, placement->leaves, sizeof(uint32_t), by_name,
		topology->vertices.each);
	for (uint32_t row = 0; row < placement->leaves; row++)
		rows[placement->leaf_of_row[row]] = row;
	for (struct attachment *own = placement->each; own < placement->each + placement->nodes;
	     own++)
		own->row = own->leaf == NO_VERTEX ? (uint32_t)placement->leaves : rows[own->leaf];
	free(rows);
}

static void find_distances(struct placement *placement)
{
	size_t vertices = placement->topology->vertices.count, leaves = placement->leaves;
	uint32_t *queue = allocate(vertices, sizeof(*queue));
	unsigned *hops = allocate(vertices, sizeof(*hops));

	placement->distances = allocate(leaves, leaves);
	for (size_t from = 0; from < leaves; from++) {
		*queue = placement->leaf_of_row[from];
		topology_count_hops(placement->topology, queue, 1, hops);
		for (size_t to = 0; to < leaves; to++) {
			unsigned count = hops[placement->leaf_of_row[to]];

			placement->distances[from * leaves + to] =
				count ? (uint8_t)MIN(count, DISTANCE_NO_PATH - 1)
				      : DISTANCE_NO_PATH;
		}
	}
	free(queue);
	free(hops);
}

/*
 * Gives each row's turn, from 1, in a tour that always goes on to the nearest leaf that is left.
 * In a tree that finishes each branch before it starts another.
 */
static size_t *tour_leaves(const struct placement *placement)
{
	size_t leaves = placement->leaves, *turns = allocate(leaves + 1, sizeof(*turns));

	for (size_t turn = 1, at = 0; turn <= leaves + 1; turn++) {
		const uint8_t *distances = &placement->distances[at * leaves];

		turns[at] = turn;
		at = leaves;
		for (size_t row = 0; row < leaves; row++)
			if (!turns[row] && (at == leaves || distances[row] < distances[at]))
				at = row;
	}
	return turns;
}

static int by_key(const void *left, const void *right, void *keys)
{
	uint64_t a = ((uint64_t *)keys)[*(const uint32_t *)left];
	uint64_t b = ((uint64_t *)keys)[*(const uint32_t *)right];

	return (a > b) - (a < b);
}

static void order_nodes(struct placement *placement)
{
	size_t *turns = tour_leaves(placement);
	uint64_t *keys = allocate(placement->nodes, sizeof(*keys));

	placement->order = allocate(placement->nodes, sizeof(uint32_t));
	for (uint32_t node = 0; node < placement->nodes; node++) {
		const struct attachment *own = &placement->each[node];

		keys[node] = (uint64_t)turns[own->row] << 40 | (uint64_t)own->port << 32 | node;
		placement->order[node] = node;
	}
	qsort_r(placement->order, placement->nodes, sizeof(uint32_t), by_key, keys);
	for (uint32_t place = 0; place < placement->nodes; place++)
		placement->each[placement->order[place]].place = place;
	free(turns);
	free(keys);
}

void placement_open(struct placement *placement, const struct topology *topology,
		    const uint32_t *cables, size_t nodes)
{
	*placement = (struct placement){ topology, nodes,
					 .each = allocate(nodes, sizeof(struct attachment)) };
	for (size_t node = 0; node < nodes; node++)
		placement->each[node] = attachment_of(topology, cables[node]);
	number_leaves(placement);
	if (!placement->leaves) {
		placement_close(placement);
		return;
	}
	find_distances(placement);
	order_nodes(placement);
}

void placement_close(struct placement *placement)
{
	free(placement->each);
	free(placement->leaf_of_row);
	free(placement->distances);
	free(placement->order);
	*placement = (struct placement){ 0 };
}

unsigned placement_distance(const struct placement *placement, uint32_t a, uint32_t b)
{
	if (placement_leaf(placement, a) == NO_VERTEX || placement_leaf(placement, b) == NO_VERTEX)
		return DISTANCE_UNKNOWN;
	return placement
		->distances[placement->each[a].row * placement->leaves + placement->each[b].row];
}
