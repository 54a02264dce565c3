#include "base/set.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct set_entry *)a)->text, ((const struct set_entry *)b)->text);
}

struct set_entry *set_find(const struct set *set, const char *text)
{
	struct set_entry **found = tfind(&(struct set_entry){ .text = text }, &set->tree, compare);

	return found ? *found : NULL;
}

struct set_entry *set_add(struct set *set, const char *text)
{
	struct set_entry *entry = set_find(set, text);

	if (!entry) {
		size_t bytes = strlen(text) + 1;

		entry = allocate(1, sizeof(*entry) + bytes);
		entry->text = memcpy(entry + 1, text, bytes);
		entry->index = set->count++;
		*(set->last ? &set->last->next : &set->first) = entry;
		set->last = entry;
		if (!tsearch(entry, &set->tree, compare))
			out_of_memory();
	}
	entry->count++;
	return entry;
}

const struct set_entry *set_commonest(const struct set *set)
{
	static const struct set_entry none = { .text = "" };
	const struct set_entry *commonest = &none;

	set_for_each(entry, *set)
		if (entry->count > commonest->count)
			commonest = entry;
	return commonest;
}

void set_free(struct set *set)
{
	tdestroy(set->tree, free);
	*set = (struct set){ 0 };
}
