#include "plan/slurm_topology.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "spec/host_index.h"
#include "spec/hostlist.h"

/* The first two are Slurm's own limits. */
enum { NAME_CHARACTERS_MAX = 64, LEVELS_MAX = 20, INCLUDES_MAX = 64 };

enum key { SWITCH_NAME, BLOCK_NAME, RING_NAME, TORUS_NAME, NODES, SWITCHES, LEVEL, KEYS_USED };

static const char *const keys[] = { "SwitchName", "BlockName",	   "RingName", "TorusName",
				    "Nodes",	  "Switches",	   "Level",    "AggregatedBlock",
				    "BlockSizes", "PlacementDims", "Anchors",  "BlockIndex",
				    "BlockSize",  "LinkSpeed",	   "RingSize", "Dims",
				    NULL };
static const char *const nouns[] = { "switch", "block", "ring", "torus", NULL };

enum { AGGREGATED_BLOCK = KEYS_USED, BLOCK_SIZES, PLACEMENT_DIMS, KEYS = COUNT_OF(keys) - 1 };

/* What the reader knows of a vertex that is a switch. */
struct mention {
	const char *place; /* "PATH:LINE": of its own line, or else of the first that names it */
	bool is_defined, is_entered, has_level;
};

struct reader {
	struct topology *topology;
	text_file_opener *open_included;
	size_t includes;
	LIST(struct mention) mentions; /* for each vertex */
	struct error *err;
};

/* A line without its comment, and with those that continue it. */
static char *next_line(struct text_file *file)
{
	char *line = text_file_line(file), *end = line;

	for (char *part = line; part; part = text_file_line(file)) {
		char *start = end;

		for (; *part && *part != '#'; part++) {
			part += *part == '\\' && part[1] == '#';
			*end++ = *part;
		}
		while (end > start && end[-1] == ' ')
			end--;
		*end = '\0';
		if (end == start || end[-1] != '\\')
			break;
		*--end = '\0';
	}
	return line;
}

/* Cut the next KEY=VALUE from the line. */
static int take_value(char **line, char **values, struct error *err)
{
	char *key = *line, *key_end = key + strcspn(key, " =");
	char *value = key_end + strspn(key_end, " ");
	bool has_value = *value == '=';

	*key_end = '\0';

	int index = text_index(keys, key);

	if (index < 0 || !has_value)
		return error_usage(err,
				   "expected KEY=VALUE as in topology.conf, such as SwitchName=s1, "
				   "or the output of ibnetdiscover, and found '%.40s'",
				   key);
	if (values[index])
		return error_usage(err, "%s is given twice", keys[index]);
	value += 1 + strspn(value + 1, " ");

	bool is_quoted = *value == '"';

	*line = value + is_quoted;
	values[index] = strsep(line, is_quoted ? "\"" : " ");
	if (is_quoted && !*line)
		return error_usage(err, "a quotation mark is not closed");
	return 0;
}

static uint32_t add_vertex(struct reader *reader, const struct text_file *file, const char *name,
			   bool is_switch, bool is_defined)
{
	uint32_t vertex = topology_add_vertex(reader->topology, name, is_switch, reader->err);
	bool is_new = vertex == reader->mentions.count;
	char place[sizeof(reader->err->text)] = "";

	if (is_new)
		LIST_ADD(reader->mentions)->place = no_string;
	if (vertex == NO_VERTEX || !is_switch || !(is_new || is_defined))
		return vertex;
	struct mention *mention = &reader->mentions.each[vertex];

	if (mention->is_defined) {
		error_describe(reader->err, STATUS_USAGE, "%s was defined before, at %s", name,
			       mention->place);
		return NO_VERTEX;
	}
	TEXT_APPEND(place, "%s:%u", file->path, file->line);
	string_set(&mention->place, place);
	mention->is_defined = is_defined;
	return vertex;
}

static int connect_child(struct topology *topology, uint32_t parent, uint32_t child,
			 struct error *err)
{
	if (child == NO_VERTEX)
		return -1;
	uint32_t cable =
		topology_add_cable(topology, (struct cable){ .ends = { parent, child } }, err);

	if (cable == NO_CABLE)
		return -1;
	if (!topology->vertices.each[child].is_switch)
		host_index_add(&topology->index, topology->vertices.each[child].name, cable);
	return 0;
}

static int add_children(struct reader *reader, const struct text_file *file, uint32_t parent,
			char **values)
{
	enum key key = values[SWITCHES] ? SWITCHES : NODES;
	struct strings names = { 0 };
	int rc = 0;

	if (values[key] && *values[key] && (rc = hostlist_expand(&names, values[key], reader->err)))
		error_prefix(reader->err, "%s: ", keys[key]);
	for (size_t i = 0; i < names.count && !rc; i++)
		rc = connect_child(reader->topology, parent,
				   add_vertex(reader, file, names.each[i], key == SWITCHES, false),
				   reader->err);
	strings_free(&names);
	return rc;
}

/* Only scontrol prints a Level, and it gives an upper switch all the nodes below it too. */
static int add_record(struct reader *reader, const struct text_file *file, char **values)
{
	enum key kind = SWITCH_NAME;

	if (values[PLACEMENT_DIMS]) /* a shape that jobs can take in the torus of the line above */
		return 0;
	while (kind < NODES && !values[kind])
		kind++;
	if (kind == NODES)
		return values[AGGREGATED_BLOCK] || values[BLOCK_SIZES]
			       ? 0
			       : error_usage(reader->err, "there is no SwitchName or BlockName");
	if (!*values[kind] || strlen(values[kind]) > NAME_CHARACTERS_MAX)
		return error_usage(reader->err, "%s must have from 1 to %d characters", keys[kind],
				   NAME_CHARACTERS_MAX);
	if (values[NODES] && values[SWITCHES] && !values[LEVEL])
		return error_usage(reader->err, "a switch has Nodes or Switches, and not both");

	uint32_t parent = add_vertex(reader, file, values[kind], true, true);

	reader->topology->noun = nouns[kind];
	return parent == NO_VERTEX ? -1 : add_children(reader, file, parent, values);
}

static int parse_record(struct reader *reader, const struct text_file *file, char *line)
{
	char *values[KEYS] = { 0 };

	while (line && *(line += strspn(line, " ")))
		if (take_value(&line, values, reader->err))
			return -1;
	return add_record(reader, file, values);
}

static int parse_lines(struct reader *reader, struct text_file *file);

/* A relative path starts at the folder of the file that has it. */
/* NOLINTNEXTLINE(misc-no-recursion): INCLUDES_MAX bounds the depth */
static int include(struct reader *reader, const struct text_file *from, const char *name)
{
	const char *slash = strrchr(from->path, '/');
	struct text_file file = { 0 };
	char path[PATH_MAX] = "";

	if (++reader->includes > INCLUDES_MAX) {
		error_describe(reader->err, STATUS_USAGE,
			       "more than %d files are included; does one include itself?",
			       INCLUDES_MAX);
		return text_file_locate(from, reader->err);
	}
	TEXT_APPEND(path, "%.*s%s", slash && *name != '/' ? (int)(slash + 1 - from->path) : 0,
		    from->path, name);

	int rc = reader->open_included(&file, path, reader->err)
			 ? text_file_locate(from, reader->err)
			 : parse_lines(reader, &file);

	text_file_close(&file);
	return rc;
}

/* NOLINTNEXTLINE(misc-no-recursion): see include */
static int parse_lines(struct reader *reader, struct text_file *file)
{
	const size_t length = strlen("include ");

	for (char *line; (line = next_line(file));) {
		if (!strncasecmp(line, "include ", length)) {
			if (include(reader, file, line + length + strspn(line + length, " ")))
				return -1;
		} else if (*line && parse_record(reader, file, line)) {
			return text_file_locate(file, reader->err);
		}
	}
	return 0;
}

/* One more than that of its highest child. */
/* NOLINTNEXTLINE(misc-no-recursion): LEVELS_MAX bounds the depth */
static int set_level(struct reader *reader, uint32_t number, unsigned depth)
{
	struct vertex *vertices = reader->topology->vertices.each, *vertex = &vertices[number];
	struct mention *mention = &reader->mentions.each[number];

	if (!vertex->is_switch || mention->has_level)
		return 0;
	if (!mention->is_defined)
		return error_usage(reader->err, "%s: the switch %s has no line of its own",
				   mention->place, vertex->name);
	if (mention->is_entered)
		return error_usage(reader->err, "%s: the switch %s is below itself, in a cycle",
				   mention->place, vertex->name);
	mention->is_entered = true;
	list_for_each(index, vertex->cables) {
		const uint32_t *ends = reader->topology->cables.each[*index].ends;

		if (ends[0] != number || depth > LEVELS_MAX)
			continue;
		if (set_level(reader, ends[1], depth + 1))
			return -1;
		vertex->level = MAX(vertex->level, vertices[ends[1]].level + 1);
	}
	if (MAX(depth, vertex->level) > LEVELS_MAX)
		return error_usage(reader->err,
				   "%s: the switch %s is in a cycle, or in more than %d levels",
				   mention->place, vertex->name, LEVELS_MAX);
	mention->has_level = true;
	return 0;
}

int slurm_topology_parse(struct topology *topology, struct text_file *file,
			 text_file_opener *open_included, struct error *err)
{
	struct reader reader = { topology, open_included, .err = err };
	int rc = parse_lines(&reader, file);

	for (uint32_t vertex = 0; vertex < reader.mentions.count && !rc; vertex++)
		rc = set_level(&reader, vertex, 1);
	list_for_each(mention, reader.mentions)
		string_free(mention->place);
	free(reader.mentions.each);
	return rc;
}

static size_t count_dots(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '.';
	return count;
}

/* The switches' part of an address, or NULL. Dots are not escaped, so only a host may have any. */
static char *cut_host(char *address, const char *host, const char *pattern)
{
	char *dot = NULL;

	for (size_t left = count_dots(pattern); left--;)
		if (!(dot = strchr(dot ? dot + 1 : address, '.')))
			return NULL;
	if (!dot || !host_is(dot + 1, host))
		return NULL;
	*dot = '\0';
	return address;
}

static bool has_parent(const struct topology *topology, uint32_t child, uint32_t parent)
{
	list_for_each(cable, topology->vertices.each[child].cables)
		if (topology->cables.each[*cable].ends[0] == parent)
			return true;
	return false;
}

/* Gives the child, or NO_VERTEX past the limits. */
static uint32_t add_below(struct topology *topology, uint32_t parent, const char *name,
			  unsigned level)
{
	struct error ignored; /* the host is then listed as one that the topology lacks */
	uint32_t child = topology_add_vertex(topology, name, level > 0, &ignored);

	if (child == NO_VERTEX)
		return child;
	topology->vertices.each[child].level = level;
	if (parent != NO_VERTEX && parent != child && !has_parent(topology, child, parent))
		connect_child(topology, parent, child, &ignored);
	return child;
}

/* A field is empty where the host has no switch of that level. After a colon comes a position. */
void slurm_topology_add_address(struct topology *topology, const char *host, const char *address,
				const char *pattern)
{
	char *copy = (char *)string_new(address);
	char *fields = cut_host(copy, host, pattern);
	int noun = text_index(nouns, text_format("%.*s", (int)strcspn(pattern, ".:"), pattern).s);
	uint32_t parent = NO_VERTEX;

	for (unsigned level = (unsigned)count_dots(pattern); fields && noun >= 0; level--) {
		char *name = strsep(&fields, ".");

		if (strchr(pattern, ':'))
			name[strcspn(name, ":")] = '\0';
		if (*name && (parent = add_below(topology, parent, name, level)) == NO_VERTEX)
			break;
	}
	if (parent != NO_VERTEX) {
		topology->noun = nouns[noun];
		add_below(topology, parent, host, 0);
	}
	free(copy);
}
