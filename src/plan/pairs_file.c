#include "plan/pairs_file.h"

#include <string.h>

#include "spec/host_index.h"
#include "spec/hostlist.h"

/* A host may be spelled in several ways, and keeps the first. */
static uint32_t add_host(struct pairs_file *pairs, const char *login)
{
	const char *host = host_of_login(login);
	size_t place = host_index_find(&pairs->index, host);

	if (place == NOT_SET) {
		place = set_add(&pairs->hosts, host)->index;
		host_index_add(&pairs->index, host, place);
	}
	return (uint32_t)place;
}

static int add_pair(struct pairs_file *pairs, const struct strings *hosts, struct error *err)
{
	uint32_t a = add_host(pairs, hosts->each[0]);
	uint32_t b = add_host(pairs, hosts->each[hosts->count - 1]);

	if (hosts->count > 2 || a == b)
		return error_usage(err, "expected two different hosts, as in n1 n2, and found %zu",
				   hosts->count > 2 ? hosts->count : 1);
	if (pairs->pairs.count == GIVEN_PAIRS_MAX)
		return error_usage(err, "there are more than %d pairs", GIVEN_PAIRS_MAX);
	if (pairs->hosts.count > NODES_MAX)
		return error_usage(err, "there are more than %d hosts", NODES_MAX);
	schedule_add(&pairs->pairs, a, b);
	return 0;
}

/* Words such as "client" and "node1" are also hosts' names, so they make no header. */
static bool is_header(const struct strings *words)
{
	static const char *const firsts[] = { "from", "src", "source", "sender", NULL };
	static const char *const seconds[] = { "to",	 "dst",	     "dest", "destination",
					       "target", "receiver", NULL };

	return words->count == 2 && text_index(firsts, words->each[0]) >= 0 &&
	       text_index(seconds, words->each[1]) >= 0;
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

	int rc = hostlist_expand(&hosts, line, err);

	if (!rc && (pairs->pairs.count || !is_header(&hosts)))
		rc = add_pair(pairs, &hosts, err);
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
	set_free(&pairs->index);
	schedule_close(&pairs->pairs);
}
