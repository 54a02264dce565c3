#include "run/paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"

struct known_path *paths_new(const struct path_label *label)
{
	struct known_path *path = allocate(1, sizeof(*path));

	path->users = 1;
	path->label = *label;
	path->place = NOT_SET;
	json_incref(label->spec);
	record_init(&setup_record, &path->setup);
	return path;
}

static bool is_for(const struct known_path *path, const struct path_label *label)
{
	const struct path_label *own = &path->label;

	return own->size == label->size && own->near.family == label->near.family &&
	       (!own->near.family || address_equal(&own->near, &label->near)) &&
	       json_equal(own->spec, label->spec);
}

struct known_path *paths_find(const struct kept_paths *kept, const struct path_label *label)
{
	for (size_t place = 0; place < KEPT_PATHS_MAX; place++) {
		struct known_path *path = kept->each[place];

		if (path && is_for(path, label)) {
			path->users++;
			return path;
		}
	}
	return NULL;
}

void paths_release(struct known_path **path)
{
	struct known_path *own = *path;

	*path = NULL;
	if (!own || --own->users)
		return;
	json_decref(own->label.spec);
	json_decref(own->opened);
	json_decref(own->met);
	record_clear(&setup_record, &own->setup);
	free(own->offers);
	free(own);
}

void paths_take_offers(struct known_path *path, const json_t *reply)
{
	size_t count = MIN(json_array_size(json_at(reply, "list.offers")), OFFERS_MAX);

	path->offers =
		allocate(1, offsetof(struct offer_list, each) + count * sizeof(struct offer));
	offer_list_from_json(path->offers, json_at(reply, "list"));
	path->pid = json_count_at(reply, "pid");
}

void paths_take_opened(struct known_path *path, json_t *reply, struct kept_paths *kept)
{
	uint64_t place = json_count_at(reply, "place");
	struct error ignored; /* what cannot be read is absent */

	if (!reply || path->opened)
		return;
	path->opened = json_incref(reply);
	record_from_json(&setup_record, &path->setup, json_at(reply, "setup"), &ignored);
	json_object_del(reply, "setup");
	if (!kept || !json_at(reply, "place") || place >= KEPT_PATHS_MAX)
		return;
	paths_release(&kept->each[place]);
	kept->each[place] = path;
	path->place = place;
	path->users++;
}

void paths_keep_only(struct kept_paths *kept, uint64_t places)
{
	for (size_t place = 0; place < KEPT_PATHS_MAX; place++)
		if (!(places >> place & 1))
			paths_release(&kept->each[place]);
}
