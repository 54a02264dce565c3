#include "cluster/split.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static void narrow_setup(struct setup *setup, size_t device, size_t devices)
{
	if (setup->devices.count != devices)
		return;
	setup->devices.each += device;
	setup->devices.count = 1;
	setup->domain = setup->devices.each->domain;
	if (setup->cpus.count == devices)
		setup->cpus = (struct counts){ setup->cpus.each + device, 1 };
}

static bool has_word(const char *text, const char *word)
{
	for (const char *at = text; *word && (at = strstr(at, word)); at++)
		if ((at == text || at[-1] == ' ') && !isalnum((unsigned char)at[strlen(word)]))
			return true;
	return false;
}

static bool names_device(const char *warning, const struct result *result)
{
	for (enum end end = CLIENT; end < ENDS; end++)
		list_for_each(port, result->ends[end].devices)
			if (has_word(warning, port->name))
				return true;
	return false;
}

/* The result names each fabric once, so only a list with one for each device can be split. */
static const char *own_fabric(const char *fabrics, size_t device, size_t devices)
{
	const char *own = no_string;
	struct text name;
	size_t count = 0;

	for (const char *cursor = fabrics; *fabrics && text_list_next(&cursor, &name);)
		if (count++ == device)
			string_set(&own, name.s);
	if (count != devices)
		string_set(&own, fabrics);
	return own;
}

void split_open(struct result *part, const struct result *whole, size_t device)
{
	size_t devices = whole->devices.count;

	*part = *whole;
	part->figures = whole->devices.each[device].figures;
	part->lanes /= (double)devices;
	part->settings.threads /= (double)devices;
	part->repeats = (struct repeats){ ABSENT, no_string, { 0 }, ABSENT, ABSENT, ABSENT };
	part->percentiles = (struct percentiles){ 0 };
	memset(&part->devices, 0, sizeof(part->devices));
	for (enum end end = CLIENT; end < ENDS; end++)
		narrow_setup(&part->ends[end], device, devices);

	/* These are its own. */
	part->fabric = own_fabric(whole->fabric, device, devices);
	part->reason = no_string;
	part->warnings = (struct strings){ 0 };
	memset(&part->checks, 0, sizeof(part->checks));
	list_for_each(warning, whole->warnings)
		if (names_device(*warning, part) || !names_device(*warning, whole))
			*LIST_ADD(part->warnings) = string_new(*warning);
}

void split_close(struct result *part)
{
	string_free(part->fabric);
	string_free(part->reason);
	strings_free(&part->warnings);
	records_free(&check_record, &part->checks);
}
