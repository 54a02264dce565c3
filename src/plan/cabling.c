#include "plan/cabling.h"

#include <stdlib.h>
#include <string.h>

/* Counts the values within each kind of thing, to know the usual one. */
struct census {
	struct set values; /* "KIND VALUE" */
	struct set kinds;  /* the value is how many have the usual one */
	LIST(size_t) usual;
};

/* The commonest is the usual one, and the larger of two that tie. */
static void census_add(struct census *census, struct text kind, size_t value)
{
	size_t count = set_add(&census->values, text_format("%s %zu", kind.s, value).s)->count;
	struct set_entry *entry = set_add(&census->kinds, kind.s);
	size_t *usual = entry->index < census->usual.count ? &census->usual.each[entry->index]
							   : LIST_ADD(census->usual);

	if (count > entry->value || (count == entry->value && value > *usual)) {
		entry->value = count;
		*usual = value;
	}
}

static size_t census_usual(const struct census *census, struct text kind)
{
	const struct set_entry *entry = set_find(&census->kinds, kind.s);

	return entry && entry->index < census->usual.count ? census->usual.each[entry->index] : 0;
}

static void census_close(struct census *census)
{
	set_free(&census->values);
	set_free(&census->kinds);
	free(census->usual.each);
}

static struct text vertex_kind(const struct vertex *vertex)
{
	return text_format("%u:%x", vertex->level, vertex->model);
}

/* Cables are alike if they join the same models at the same levels. */
static struct text cable_kind(const struct topology *topology, const struct cable *cable)
{
	struct text a = vertex_kind(&topology->vertices.each[cable->ends[0]]);
	struct text b = vertex_kind(&topology->vertices.each[cable->ends[1]]);

	return strcmp(a.s, b.s) < 0 ? text_format("%s-%s", a.s, b.s)
				    : text_format("%s-%s", b.s, a.s);
}

static void find_slow_cables(const struct topology *topology, struct strings *faults)
{
	const struct vertex *vertices = topology->vertices.each;
	struct census widths = { 0 }, speeds = { 0 };

	list_for_each(cable, topology->cables) {
		if (!cable->width || !cable->speed)
			continue;
		census_add(&widths, cable_kind(topology, cable), cable->width);
		census_add(&speeds, cable_kind(topology, cable), cable->speed);
	}
	list_for_each(cable, topology->cables) {
		size_t width = census_usual(&widths, cable_kind(topology, cable));
		size_t speed = census_usual(&speeds, cable_kind(topology, cable));
		size_t low = vertices[cable->ends[1]].level < vertices[cable->ends[0]].level;

		if (cable->width && cable->speed && (cable->width < width || cable->speed < speed))
			strings_add(
				faults,
				"the cable from %s port %u to %s port %u is at %ux %s, where most "
				"like it are at %zux %s",
				vertices[cable->ends[low]].name, cable->ports[low],
				vertices[cable->ends[!low]].name, cable->ports[!low], cable->width,
				cable_speed_names[cable->speed], width, cable_speed_names[speed]);
	}
	census_close(&widths);
	census_close(&speeds);
}

static size_t count_uplinks(const struct topology *topology, uint32_t leaf)
{
	size_t count = 0;

	list_for_each(cable, topology->vertices.each[leaf].cables)
		count +=
			topology->vertices.each[cable_far_end(&topology->cables.each[*cable], leaf)]
				.is_switch;
	return count;
}

static void find_short_leaves(const struct topology *topology, struct strings *faults)
{
	const struct vertex *vertices = topology->vertices.each;
	struct census uplinks = { 0 };

	for (uint32_t i = 0; i < topology->vertices.count; i++)
		if (vertices[i].level == LEAF_LEVEL)
			census_add(&uplinks, vertex_kind(&vertices[i]), count_uplinks(topology, i));
	for (uint32_t i = 0; i < topology->vertices.count; i++) {
		size_t own = count_uplinks(topology, i);
		size_t usual = census_usual(&uplinks, vertex_kind(&vertices[i]));

		if (own < usual)
			strings_add(faults, "the leaf %s has %zu uplink%s, where most have %zu",
				    vertices[i].name, own, plural(own), usual);
	}
	census_close(&uplinks);
}

void cabling_find_faults(const struct topology *topology, struct strings *faults)
{
	if (!topology->has_cabling)
		return;
	if (topology->warnings)
		strings_add(faults,
			    "ibnetdiscover gave %u warning%s, from line %u of the topology, so it "
			    "may have missed switches, adapters or cables",
			    topology->warnings, plural(topology->warnings),
			    topology->first_warning_line);
	find_short_leaves(topology, faults);
	find_slow_cables(topology, faults);
}
