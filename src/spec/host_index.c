/* The keys are in lower case. "n1." stands for every host whose name starts so. */
#include "spec/host_index.h"

#include <string.h>

#include "base/text.h"

static struct text key_of(const char *host)
{
	struct text key = text_format("%s", host);

	text_lower(key.s);
	return key;
}

void host_index_add(struct set *index, const char *host, size_t value)
{
	struct text key = key_of(host);
	struct set_entry *entry = set_add(index, key.s);
	char *dot = strchr(key.s, '.');

	if (entry->count > 1)
		return;
	entry->value = value;
	if (dot && dot[1]) {
		dot[1] = '\0';
		entry = set_add(index, key.s);
		entry->value = entry->count > 1 && entry->value != value ? NOT_SET : value;
	}
}

size_t host_index_find(const struct set *index, const char *host)
{
	struct text key = key_of(host);
	const struct set_entry *entry =
		set_find(index, key.s) ?: set_find(index, text_format("%s.", key.s).s);

	for (char *dot; !entry && (dot = strrchr(key.s, '.'));) {
		*dot = '\0';
		entry = set_find(index, key.s);
	}
	return entry ? entry->value : NOT_SET;
}
