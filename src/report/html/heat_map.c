/*
 * Every pair at a glance: a row for each sender, and a column for each receiver. In a large fleet
 * a cell stands for a block of nodes and shows its worst pair, so the page's size has a bound.
 */
#include "report/fleet.h"

#include <stdlib.h>
#include <string.h>

#include "report/markup.h"

enum {
	SIDE_MAX = 128,
	DETAILED_SIDE_MAX = 32, /* up to here, each cell has a name and a tooltip */
	NUMBERED_SIDE_MAX = 12,
	LABELS_MAX = 32,
	LABEL_CHARACTERS = 12,
	RULED_LEAVES_MAX = 64,
	NAMED_LEAVES_MAX = 16,
};

#define SQUARE 420.0
#define CHARACTER_WIDTH 6.5

/* Darker is worse, so it prints in black and white. */
enum level { UNTESTED, GOOD, FAIR, BAD, WORSE, WORST, BROKEN, LEVELS };

struct cell {
	enum level level;
	float share, value;
	uint32_t column;
};

struct map {
	const struct fleet *fleet;
	const struct fleet_rail *rail;
	bool is_latency;
	size_t nodes, block, side; /* a cell is `block` nodes each way */
	size_t *order, *places;	   /* the nodes leaf by leaf, and each one's place in that */
	double margin, step;	   /* in the picture */
	struct cell cells[SIDE_MAX][SIDE_MAX];
};

/* The least share of what is usual that a level has. */
static double level_floor(const struct fleet *fleet, bool of_latency, enum level level)
{
	double outlier = of_latency ? 1 / fmax(fleet->cluster.outlier_latency, 1)
				    : known_or(fleet->cluster.outlier_bandwidth, 0);
	const double floors[LEVELS] = { [GOOD] = of_latency ? 2 / (1 + 1 / outlier)
							    : (1 + outlier) / 2,
					[FAIR] = outlier,
					[BAD] = outlier * 2 / 3,
					[WORSE] = outlier / 3 };

	return floors[level];
}

static void darken(struct map *map, size_t from, size_t to, struct cell cell)
{
	struct cell *old =
		&map->cells[map->places[from] / map->block][map->places[to] / map->block];

	if (cell.level > old->level || (cell.level == old->level && cell.share < old->share))
		*old = cell;
}

static struct cell cell_of(const struct map *map, const struct fleet_pair *pair, size_t index)
{
	const struct fleet_column *column = &map->rail->columns.each[index];
	double value = column_value(&pair->values, index);
	struct cell cell = { GOOD, (float)known_or(column_share(column, value), 1), (float)value,
			     (uint32_t)index };

	if (pair->status == STATUS_PAIR_UNTESTED)
		return (struct cell){ UNTESTED, .share = 0 };
	if (!is_known(value))
		return (struct cell){ BROKEN, .share = 0 };
	while (cell.level < WORST &&
	       cell.share < level_floor(map->fleet, column->test == TEST_LAT, cell.level))
		cell.level++;
	return cell;
}

static bool shows(const struct map *map, const struct fleet_column *column)
{
	return (column->test == TEST_LAT) == map->is_latency;
}

static void add_pair(struct map *map, const struct fleet_pair *pair)
{
	bool stands_out = false;

	for (size_t i = 0; i < map->rail->columns.count; i++)
		stands_out |= cell_of(map, pair, i).level >= BAD;
	for (size_t i = 0; i < map->rail->columns.count; i++) {
		const struct fleet_column *column = &map->rail->columns.each[i];
		struct cell cell = cell_of(map, pair, i);

		if (pair->status == STATUS_PAIR_BROKEN)
			cell = (struct cell){ BROKEN, .share = 0 };
		else if (pair->status == STATUS_PAIR_BAD && !stands_out) /* it missed a limit */
			cell.level = BAD;
		else if (pair_status_is_good(pair->status)) /* or within one host, and not judged */
			cell.level = MIN(cell.level, FAIR);
		if (shows(map, column) && column->direction != DIRECTION_REVERSE)
			darken(map, pair->a, pair->b, cell);
		if (shows(map, column) && column->direction != DIRECTION_FORWARD)
			darken(map, pair->b, pair->a, cell);
	}
}

/* Gives whether the rail has a test of this kind. */
static bool fill(struct map *map)
{
	bool has_test = false;

	list_for_each(column, map->rail->columns)
		has_test |= shows(map, column);
	list_for_each(pair, map->fleet->pairs)
		if (has_test && &map->fleet->rails.each[pair->rail] == map->rail)
			add_pair(map, pair);
	return has_test;
}

static void draw_cell(FILE *file, const struct map *map, size_t from, size_t to)
{
	const struct cell *cell = &map->cells[from][to];
	const struct fleet_column *column = &map->rail->columns.each[cell->column];
	double x = map->margin + (double)to * map->step, y = map->margin + (double)from * map->step;

	markup(file,
	       "<rect class=h%d x=%.1f y=%.1f width=%.1f height=%.1f><title>%s to %s: "
	       "%s</title></rect>\n",
	       (int)cell->level, x, y, map->step, map->step,
	       fleet_node_name(map->fleet, map->order[from]).s,
	       fleet_node_name(map->fleet, map->order[to]).s,
	       cell->level == BROKEN ? "failed" : column_text(column, cell->value).s);
	if (map->side <= NUMBERED_SIDE_MAX)
		markup(file, "<text class=\"mid %s\" x=%.1f y=%.1f>%s</text>\n",
		       cell->level >= WORSE ? "deep" : "cell", x + map->step / 2,
		       y + map->step / 2 + 3.5,
		       cell->level == BROKEN ? "failed"
		       : map->is_latency     ? text_format("%.1fx", 1 / cell->share).s
					     : text_format("%.0f%%", 100 * cell->share).s);
}

/* One path for each level, of runs along the rows. */
static void draw_runs(FILE *file, const struct map *map, enum level level)
{
	markup(file, "<path class=h%d transform=\"translate(%.1f %.1f) scale(%.4f)\" d=\"",
	       (int)level, map->margin, map->margin, map->step);
	for (size_t from = 0; from < map->side; from++) {
		for (size_t to = 0, end; to < map->side; to = end + 1) {
			for (end = to; end < map->side && map->cells[from][end].level == level;)
				end++;
			if (end > to)
				markup(file, "M%zu %zuh%zuv1H%zuz", to, from, end - to, to);
		}
	}
	markup(file, "\"/>\n");
}

/* The end of a long name is what tells it from its neighbours. */
static struct text name_end(const char *name, size_t characters)
{
	size_t length = strlen(name);

	if (length <= characters)
		return text_format("%s", name);
	return text_format("..%s", name + length - (MAX(characters, 2) - 2));
}

static struct text label_of(const struct fleet *fleet, size_t node)
{
	struct text name = fleet_node_name(fleet, node);

	name.s[strcspn(name.s, ".")] = '\0';
	return name_end(name.s, LABEL_CHARACTERS);
}

static bool is_suspect(const struct map *map, size_t node)
{
	return map->fleet->nodes.each[node].suspect != NOT_SET;
}

static void draw_labels(FILE *file, const struct map *map)
{
	size_t every = MAX(round_up(map->side, LABELS_MAX) / LABELS_MAX * map->block, 1);

	for (size_t place = 0; place < map->nodes; place++) {
		size_t node = map->order[place], cell = place / map->block;
		double at = map->margin + ((double)cell + 0.5) * map->step;
		const char *style = every == 1 && is_suspect(map, node) ? " named" : "";

		if (every > 1 && is_suspect(map, node))
			markup(file,
			       "<path class=named d=\"M%.1f %.1fl-6 -3v6zM%.1f %.1fl-3 -6h6z\"/>\n",
			       map->margin - 1, at, at, map->margin - 1);
		if (place % every)
			continue;
		markup(file,
		       "<text class=\"end%s\" x=%.1f y=%.1f>%s</text><text class=\"top%s\" "
		       "transform=\"translate(%.1f %.1f) rotate(-90)\">%s</text>\n",
		       style, map->margin - 9, at + 3.5, label_of(map->fleet, node).s, style,
		       at + 3.5, map->margin - 9, label_of(map->fleet, node).s);
	}
}

static const struct node_rail *node_rail_of(const struct map *map, size_t node)
{
	static const struct node_rail none = { .switch_name = "", .place = NOT_SET };

	return fleet_node_rail(map->fleet, node, (size_t)(map->rail - map->fleet->rails.each))
		       ?: &none;
}

static const char *leaf_at(const struct map *map, size_t place)
{
	return node_rail_of(map, map->order[place])->switch_name;
}

/* The place after the last node of the leaf that has `place`. */
static size_t leaf_end(const struct map *map, size_t place)
{
	const char *leaf = leaf_at(map, place);

	while (place < map->nodes && !strcmp(leaf_at(map, place), leaf))
		place++;
	return place;
}

/* Of many leaves only every so many is ruled off, or the rules would hide the cells. */
static void draw_leaves(FILE *file, const struct map *map)
{
	double scale = map->step / (double)map->block;
	size_t leaves = 0, number = 0;

	for (size_t place = 0; place < map->nodes; place = leaf_end(map, place))
		leaves++;
	for (size_t place = 0, end; place < map->nodes; place = end, number++) {
		double at = map->margin + (double)place * scale;

		end = leaf_end(map, place);
		if (place && number % (round_up(leaves, RULED_LEAVES_MAX) / RULED_LEAVES_MAX) == 0)
			markup(file, "<path class=leaf d=\"M%.1f %.1fh%.0fM%.1f %.1fv%.0f\"/>\n",
			       map->margin, at, SQUARE, at, map->margin, SQUARE);
		if (leaves <= NAMED_LEAVES_MAX && *leaf_at(map, place))
			markup(file, "<text class=mid x=%.1f y=%.1f>%s<title>%s</title></text>\n",
			       at + (double)(end - place) * scale / 2, map->margin + SQUARE + 12,
			       name_end(leaf_at(map, place),
					(size_t)((double)(end - place) * scale / CHARACTER_WIDTH))
				       .s,
			       leaf_at(map, place));
	}
}

static void draw_key(FILE *file, const struct map *map)
{
	markup(file, "<ul class=\"legend key\">");
	for (enum level level = UNTESTED; level < LEVELS; level++) {
		double bound = level_floor(map->fleet, map->is_latency, MIN(level, WORSE));
		struct text words =
			map->is_latency
				? text_format("%s %.2gx", level == WORST ? "over" : "to", 1 / bound)
				: text_format("%s %.0f%%", level == WORST ? "under" : "from",
					      100 * bound);

		markup(file, "<li><svg><rect class=h%d width=11 height=11 /></svg>%s</li>",
		       (int)level,
		       level == UNTESTED ? "not tested"
		       : level == BROKEN ? "failed"
					 : words.s);
	}
	markup(file, "</ul>");
}

static void draw(FILE *file, const struct map *map)
{
	double size = map->margin + SQUARE + 1;

	markup(file,
	       "<figure><figcaption>%s <small>against the median%s</small></figcaption>\n"
	       "<svg class=heat role=img viewBox=\"0 0 %.0f %.0f\">\n"
	       "<rect class=frame x=%.1f y=%.1f width=%.0f height=%.0f />\n",
	       map->is_latency ? "Latency" : "Bandwidth",
	       map->is_latency ? "" : "; rows send, columns receive", size,
	       size + (*map->fleet->cluster.topology.source ? 16 : 0), map->margin, map->margin,
	       SQUARE, SQUARE);
	for (enum level level = GOOD; map->side > DETAILED_SIDE_MAX && level < LEVELS; level++)
		draw_runs(file, map, level);
	for (size_t i = 0; map->side <= DETAILED_SIDE_MAX && i < map->side * map->side; i++)
		if (map->cells[i / map->side][i % map->side].level)
			draw_cell(file, map, i / map->side, i % map->side);
	draw_labels(file, map);
	draw_leaves(file, map);
	markup(file, "</svg>");
	draw_key(file, map);
	markup(file, "</figure>\n");
}

static int by_place(const void *left, const void *right, void *map)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	uint64_t a_place = node_rail_of(map, a)->place, b_place = node_rail_of(map, b)->place;

	return a_place != b_place ? (a_place > b_place) - (a_place < b_place) : (a > b) - (a < b);
}

static void order_by_leaf(struct map *map)
{
	for (size_t node = 0; node < map->nodes; node++)
		map->order[node] = node;
	qsort_r(map->order, map->nodes, sizeof(size_t), by_place, map);
	for (size_t place = 0; place < map->nodes; place++)
		map->places[map->order[place]] = place;
}

static void lay_out(struct map *map)
{
	size_t longest = 0;

	map->nodes = map->fleet->nodes.count;
	order_by_leaf(map);
	map->block = MAX(round_up(map->nodes, SIDE_MAX) / SIDE_MAX, 1);
	map->side = MAX(round_up(map->nodes, map->block) / map->block, 1);
	map->step = SQUARE / (double)map->side;
	for (size_t node = 0; node < map->nodes; node++)
		longest = MAX(longest, strlen(label_of(map->fleet, node).s));
	map->margin = 12 + CHARACTER_WIDTH * (double)longest;
}

void html_heat_maps(FILE *file, const struct document *document)
{
	struct map *map = allocate(1, sizeof(*map));
	size_t *order = allocate(document->fleet.nodes.count, sizeof(*order));
	size_t *places = allocate(document->fleet.nodes.count, sizeof(*places));

	list_for_each(rail, document->fleet.rails) {
		if (!rail->columns.count)
			continue;
		for (int of_latency = 0; of_latency <= 1; of_latency++) {
			*map = (struct map){ &document->fleet, rail, of_latency, .order = order,
					     .places = places };
			lay_out(map);
			if (!of_latency)
				markup(file,
				       "<section class=pairs><h2>Pairs <small>%s%s</small></h2>"
				       "<div class=charts>\n",
				       fleet_rail_name(rail).s,
				       map->block > 1
					       ? text_format("; a cell is the worst pair of %zu "
							     "by %zu nodes",
							     map->block, map->block)
							 .s
					       : "");
			if (fill(map))
				draw(file, map);
		}
		markup(file, "</div></section>\n");
	}
	free(order);
	free(places);
	free(map);
}
