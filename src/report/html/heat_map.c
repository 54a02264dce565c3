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
};

#define SQUARE 420.0

/* Darker is worse, so it prints in black and white. */
enum level { UNTESTED, GOOD, FAIR, BAD, WORSE, WORST, BROKEN, LEVELS };

struct cell {
	enum level level;
	float share, value;
	uint32_t column;
};

struct map {
	const json_t *document, *columns;
	size_t rail;
	bool is_latency;
	size_t nodes, block, side; /* a cell is `block` nodes each way */
	double margin, step;	   /* in the picture */
	struct cell cells[SIDE_MAX][SIDE_MAX];
};

static bool is_latency(const json_t *column)
{
	return !strcmp(json_text_at(column, "test"), "lat");
}

/* The least share of what is usual that a level has. */
static double level_floor(const json_t *document, bool of_latency, enum level level)
{
	double outlier = of_latency
				 ? 1 / MAX(json_number_at(document, "cluster.outlier_latency"), 1)
				 : json_number_at(document, "cluster.outlier_bandwidth");
	const double floors[LEVELS] = { [GOOD] = of_latency ? 2 / (1 + 1 / outlier)
							    : (1 + outlier) / 2,
					[FAIR] = outlier,
					[BAD] = outlier * 2 / 3,
					[WORSE] = outlier / 3 };

	return floors[level];
}

static void darken(struct map *map, size_t from, size_t to, struct cell cell)
{
	struct cell *old = &map->cells[from / map->block][to / map->block];

	if (cell.level > old->level || (cell.level == old->level && cell.share < old->share))
		*old = cell;
}

/* What is looked up once for each column, and not for each of half a million pairs. */
struct scale {
	bool is_shown, is_latency, goes_forth, goes_back;
	double usual, floors[LEVELS];
};

static struct scale scale_of(const struct map *map, const json_t *column)
{
	const char *direction = json_text_at(column, "direction");
	struct scale scale = { is_latency(column) == map->is_latency, is_latency(column),
			       strcmp(direction, "reverse") != 0, strcmp(direction, "forward") != 0,
			       .usual = json_number_at(column, "usual") };

	for (enum level level = GOOD; level < WORST; level++)
		scale.floors[level] = level_floor(map->document, scale.is_latency, level);
	return scale;
}

static struct cell cell_of(const struct scale *scale, const struct pair_row *row, size_t column)
{
	double value = pair_row_figure(row, column);
	double share = scale->usual <= 0 ? 1 : value / scale->usual;
	struct cell cell = { GOOD, (float)(scale->is_latency ? 1 / share : share), (float)value,
			     (uint32_t)column };

	if (value <= 0 || row->status == STATUS_PAIR_UNTESTED)
		return (struct cell){ row->status == STATUS_PAIR_UNTESTED ? UNTESTED : BROKEN,
				      .share = 0 };
	while (cell.level < WORST && cell.share < scale->floors[cell.level])
		cell.level++;
	return cell;
}

static void add_pair(struct map *map, const struct scale *scales, const struct pair_row *row)
{
	size_t count = json_array_size(map->columns);
	bool stands_out = false;

	for (size_t i = 0; i < count; i++)
		stands_out |= cell_of(&scales[i], row, i).level >= BAD;
	for (size_t i = 0; i < count; i++) {
		struct cell cell = cell_of(&scales[i], row, i);

		if (row->status == STATUS_PAIR_BROKEN)
			cell = (struct cell){ BROKEN, .share = 0 };
		else if (row->status == STATUS_PAIR_BAD && !stands_out) /* it missed a limit */
			cell.level = BAD;
		else if (pair_status_is_good(row->status)) /* or within one host, and not judged */
			cell.level = MIN(cell.level, FAIR);
		if (scales[i].is_shown && scales[i].goes_forth)
			darken(map, row->a, row->b, cell);
		if (scales[i].is_shown && scales[i].goes_back)
			darken(map, row->b, row->a, cell);
	}
}

/* Gives whether the rail has a test of this kind. */
static bool fill(struct map *map)
{
	struct scale *scales = calloc(json_array_size(map->columns) + 1, sizeof(*scales));
	bool has_test = false;
	struct pair_row row;
	const json_t *json;
	size_t i;

	json_array_foreach(scales ? map->columns : NULL, i, json) {
		scales[i] = scale_of(map, json);
		has_test |= scales[i].is_shown;
	}
	json_array_foreach(has_test ? json_object_get(map->document, "pairs") : NULL, i, json)
		if (pair_row_read(&row, map->document, json) && row.rail == map->rail)
			add_pair(map, scales, &row);
	free(scales);
	return has_test;
}

static void draw_cell(FILE *file, const struct map *map, size_t from, size_t to)
{
	const struct cell *cell = &map->cells[from][to];
	const json_t *column = json_array_get(map->columns, cell->column);
	double x = map->margin + (double)to * map->step, y = map->margin + (double)from * map->step;

	markup(file,
	       "<rect class=h%d x=%.1f y=%.1f width=%.1f height=%.1f><title>%s to %s: "
	       "%s</title></rect>\n",
	       (int)cell->level, x, y, map->step, map->step, fleet_node_name(map->document, from).s,
	       fleet_node_name(map->document, to).s,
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
static struct text label_of(const json_t *document, size_t node)
{
	struct text name = fleet_node_name(document, node);
	size_t length = strcspn(name.s, ".");

	if (length <= LABEL_CHARACTERS)
		return text_format("%.*s", (int)length, name.s);
	return text_format("..%.*s", LABEL_CHARACTERS - 2,
			   name.s + length - (LABEL_CHARACTERS - 2));
}

static bool is_suspect(const struct map *map, size_t node)
{
	const json_t *number =
		json_at(json_array_get(json_at(map->document, "nodes"), node), "suspect");

	return number != NULL;
}

static void draw_labels(FILE *file, const struct map *map)
{
	size_t every = MAX(round_up(map->side, LABELS_MAX) / LABELS_MAX * map->block, 1);

	for (size_t node = 0; node < map->nodes; node++) {
		size_t cell = node / map->block;
		double at = map->margin + ((double)cell + 0.5) * map->step;
		const char *style = every == 1 && is_suspect(map, node) ? " named" : "";

		if (every > 1 && is_suspect(map, node))
			markup(file,
			       "<path class=named d=\"M%.1f %.1fl-6 -3v6zM%.1f %.1fl-3 -6h6z\"/>\n",
			       map->margin - 1, at, at, map->margin - 1);
		if (node % every)
			continue;
		markup(file,
		       "<text class=\"end%s\" x=%.1f y=%.1f>%s</text><text class=\"top%s\" "
		       "transform=\"translate(%.1f %.1f) rotate(-90)\">%s</text>\n",
		       style, map->margin - 9, at + 3.5, label_of(map->document, node).s, style,
		       at + 3.5, map->margin - 9, label_of(map->document, node).s);
	}
}

static void draw_key(FILE *file, const struct map *map)
{
	markup(file, "<ul class=\"legend key\">");
	for (enum level level = UNTESTED; level < LEVELS; level++) {
		double bound = level_floor(map->document, map->is_latency, MIN(level, WORSE));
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
	       map->is_latency ? "" : "; rows send, columns receive", size, size, map->margin,
	       map->margin, SQUARE, SQUARE);
	for (enum level level = GOOD; map->side > DETAILED_SIDE_MAX && level < LEVELS; level++)
		draw_runs(file, map, level);
	for (size_t i = 0; map->side <= DETAILED_SIDE_MAX && i < map->side * map->side; i++)
		if (map->cells[i / map->side][i % map->side].level)
			draw_cell(file, map, i / map->side, i % map->side);
	draw_labels(file, map);
	markup(file, "</svg>");
	draw_key(file, map);
	markup(file, "</figure>\n");
}

static void lay_out(struct map *map)
{
	size_t longest = 0;

	map->nodes = json_array_size(json_at(map->document, "nodes"));
	map->block = MAX(round_up(map->nodes, SIDE_MAX) / SIDE_MAX, 1);
	map->side = MAX(round_up(map->nodes, map->block) / map->block, 1);
	map->step = SQUARE / (double)map->side;
	for (size_t node = 0; node < map->nodes; node++)
		longest = MAX(longest, strlen(label_of(map->document, node).s));
	map->margin = 12 + 6.5 * (double)longest;
}

void html_heat_maps(FILE *file, const json_t *document)
{
	struct map *map = malloc(sizeof(*map));
	const json_t *rail;
	size_t i;

	json_array_foreach(map ? json_at(document, "rails") : NULL, i, rail) {
		for (int of_latency = 0; of_latency <= 1; of_latency++) {
			*map = (struct map){ document, json_at(rail, "columns"), i,
					     .is_latency = of_latency };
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
	free(map);
}
