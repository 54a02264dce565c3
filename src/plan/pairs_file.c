#include "plan/pairs_file.h"

#include <string.h>

#include "spec/hostlist.h"

static int add_pair(struct pairs_file *pairs, const struct strings *hosts, struct error *err)
{
	struct schedule *list = &pairs->pairs;

	if (hosts->count != 2 || host_is(hosts->each[0], hosts->each[1]))
		return error_usage(err, "expected two different hosts, as in n1 n2, and found %zu",
				   hosts->count == 2 ? 1 : hosts->count);
	if (list->count == GIVEN_PAIRS_MAX)
		return error_usage(err, "there are more than %d pairs", GIVEN_PAIRS_MAX);

	uint32_t a = (uint32_t)set_add(&pairs->hosts, hosts->each[0])->index;

	schedule_add(list, a, (uint32_t)set_add(&pairs->hosts, hosts->each[1])->index);
	if (pairs->hosts.count > NODES_MAX)
		return error_usage(err, "there are more than %d hosts", NODES_MAX);
	return 0;
}

/* A spreadsheet may quote the names, and put a semicolon between them. */
static int parse_line(struct pairs_file *pairs, char *line, struct error *err)
{
	struct strings hosts = { 0 };

	line[strcspn(line, "#")] = '\0';
	for (char *c = line; (c = strpbrk(c, "\";"));)
		*c = ' ';
	if (!line[strspn(line, " ,")])
		return 0;

	int rc = hostlist_expand(&hosts, line, err) ? -1 : add_pair(pairs, &hosts, err);

	strings_free(&hosts);
	return rc;
}

int pairs_file_parse(struct pairs_file *pairs, struct text_file *file, struct error *err)
{
	*pairs = (struct pairs_file){ 0 };
	for (char *line; (line = text_file_line(file));)
		if (parse_line(pairs, line, err))
			return text_file_locate(file, err);
	schedule_drop_repeats(&pairs->pairs);
	return pairs->pairs.count ? 0 : error_usage(err, "%s: lists no pair", file->path);
}

void pairs_file_close(struct pairs_file *pairs)
{
	set_free(&pairs->hosts);
	schedule_close(&pairs->pairs);
}
