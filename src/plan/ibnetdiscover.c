#include "plan/ibnetdiscover.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* SHARP's, which is a part of a switch, and no adapter. */
#define AGGREGATION_NODE "Aggregation Node"

enum { PORT_MAX = 255 };

/* One end of a cable, as a line gives it. */
struct end {
	bool is_switch;
	uint64_t guid, port_guid, port;
	const char *description;
};

/* A place in a line. Once something is not as expected, `expected` says what, and stays. */
struct cursor {
	char *at;
	const char *expected;
};

struct reader {
	struct topology *topology;
	const struct text_file *file;
	struct end record; /* the latest; it has no description before the first */
	unsigned model;
	struct set ports;	     /* that have a cable, which is the value */
	LIST(unsigned) lacks_record; /* for each vertex: the line that led to it, or 0 */
	struct error *err;
};

static bool take(struct cursor *cursor, const char *text)
{
	cursor->at += strspn(cursor->at, " ");

	bool is_there = !strncmp(cursor->at, text, strlen(text));

	cursor->at += is_there ? strlen(text) : 0;
	return is_there;
}

static void expect(struct cursor *cursor, bool is_so, const char *what)
{
	if (!is_so && !cursor->expected)
		cursor->expected = what;
}

static uint64_t take_number(struct cursor *cursor, int base, const char *what)
{
	char *start = cursor->at + strspn(cursor->at, " ");
	uint64_t number = strtoull(start, &cursor->at, base);

	expect(cursor, isxdigit((unsigned char)*start) && cursor->at > start, what);
	return number;
}

static uint64_t take_port_number(struct cursor *cursor)
{
	uint64_t port = take_number(cursor, 10, "a port's number");

	expect(cursor, port <= PORT_MAX, "a port's number, up to 255");
	return port;
}

/* A description may hold any character, so it ends at the last `closing`. */
static const char *take_description(struct cursor *cursor, const char *closing)
{
	char *start = cursor->at + strspn(cursor->at, " "), *end = NULL;

	for (char *next = start; (next = strstr(next, closing)); next++)
		end = next;
	expect(cursor, end, "a description in quotation marks");
	if (!end)
		return "";
	cursor->at = end + strlen(closing);
	while (end > start && end[-1] == ' ')
		end--;
	*end = '\0';
	return start;
}

/* "4xNDR" or "4x NDR". Either half is question marks if the tool does not know it. */
static void take_rate(struct cursor *cursor, struct cable *cable)
{
	if (!take(cursor, "??")) {
		cable->width = (uint8_t)take_number(cursor, 10, "a width, such as 4x");
		expect(cursor, take(cursor, "x"), "a width, such as 4x");
	}
	take(cursor, "");

	size_t length = strcspn(cursor->at, " ");
	int speed = text_index(cable_speed_names, text_format("%.*s", (int)length, cursor->at).s);

	expect(cursor, length, "a speed, such as NDR");
	cable->speed = (unsigned)MAX(speed, 0); /* one that is newer than this program is unknown */
	cursor->at += length;
}

/* "S-0002c9020040f160", with its quotation marks. */
static void take_id(struct cursor *cursor, struct end *end)
{
	const char *what = "a GUID such as \"S-0002c9020040f160\"";

	end->is_switch = take(cursor, "\"S-");
	expect(cursor, end->is_switch || take(cursor, "\"H-") || take(cursor, "\"R-"), what);
	end->guid = take_number(cursor, 16, what);
	expect(cursor, take(cursor, "\""), what);
}

/* [PORT], and then perhaps [ext NUMBER] and (GUID). */
static void take_port(struct cursor *cursor, struct end *end)
{
	expect(cursor, take(cursor, "["), "a port, such as [1]");
	end->port = take_port_number(cursor);
	expect(cursor, take(cursor, "]"), "a port, such as [1]");
	if (take(cursor, "[ext")) {
		take_number(cursor, 10, "a port's number");
		expect(cursor, take(cursor, "]"), "a port, such as [ext 1]");
	}
	if (take(cursor, "(")) {
		end->port_guid = take_number(cursor, 16, "a port's GUID");
		expect(cursor, take(cursor, ")"), "a port's GUID");
	}
}

static const char *take_comment(struct cursor *cursor)
{
	expect(cursor, take(cursor, "#"), "# and a description");
	cursor->at += strcspn(cursor->at, "\"");
	take(cursor, "\"");
	return take_description(cursor, "\"");
}

static int check(const struct cursor *cursor, struct error *err)
{
	if (cursor->expected)
		return error_usage(err, "expected %s, as ibnetdiscover prints it",
				   cursor->expected);
	return 0;
}

/* "MF0;NAME:MODEL/U1" is NAME, and the chip "MF0;NAME:MODEL/L01/U1" of a director is NAME/L01. */
static struct text short_name(const char *description)
{
	const char *name = description + strlen("MF0;"), *colon = strrchr(description, ':');

	if (strncmp(description, "MF0;", strlen("MF0;")) != 0 || !colon)
		return text_format("%.100s", description);
	const char *chip = strchrnul(colon, '/'), *unit = strrchr(colon, '/');

	return text_format("%.*s%.*s", (int)MIN(colon - name, 80), name,
			   unit ? (int)MIN(unit - chip, 20) : 0, chip);
}

/* A far end's description is the better one, since --node-name-map changes only those. */
static uint32_t add_vertex(struct reader *reader, const struct end *end, bool is_far)
{
	struct topology *topology = reader->topology;
	uint32_t vertex = topology_add_vertex(topology, text_format("0x%016" PRIx64, end->guid).s,
					      end->is_switch, reader->err);
	bool is_new = vertex == reader->lacks_record.count;

	if (is_new)
		*LIST_ADD(reader->lacks_record) =
			end->is_switch && reader->record.description ? reader->file->line : 0;
	if (vertex != NO_VERTEX && (is_new || is_far) && *short_name(end->description).s)
		string_set(&topology->vertices.each[vertex].name, short_name(end->description).s);
	return vertex;
}

static void index_port(struct topology *topology, const struct end *end, size_t cable)
{
	const uint64_t guids[] = { end->guid, end->port_guid };

	for (size_t i = 0; i < COUNT_OF(guids) && !end->is_switch; i++)
		if (guids[i])
			set_add(&topology->index,
				topology_port_key(guids[i], (unsigned)end->port).s)
				->value = cable;
}

static bool is_aggregation_node(const struct end *end)
{
	return !end->is_switch && strstr(end->description, AGGREGATION_NODE);
}

/* Each cable is printed from both ends, and is added once. */
static int add_cable(struct reader *reader, const struct end *ends, struct cable cable)
{
	struct set_entry *ports[2];

	for (size_t i = 0; i < 2; i++) {
		if (is_aggregation_node(&ends[i]))
			continue;
		if ((cable.ends[i] = add_vertex(reader, &ends[i], i)) == NO_VERTEX)
			return -1;
		cable.ports[i] = (unsigned)ends[i].port;
	}
	if (is_aggregation_node(&ends[0]) || is_aggregation_node(&ends[1]))
		return 0;
	for (size_t i = 0; i < 2; i++)
		ports[i] =
			set_add(&reader->ports, topology_port_key(cable.ends[i], cable.ports[i]).s);
	if (ports[0]->count == 1 && ports[1]->count == 1)
		ports[0]->value = ports[1]->value =
			topology_add_cable(reader->topology, cable, reader->err);
	else if (ports[0] == ports[1] || ports[0]->count != ports[1]->count ||
		 ports[0]->value != ports[1]->value)
		return error_usage(
			reader->err, "port %u of %s has another cable already",
			cable.ports[ports[0]->count == 1],
			reader->topology->vertices.each[cable.ends[ports[0]->count == 1]].name);
	for (size_t i = 0; i < 2; i++)
		index_port(reader->topology, &ends[i], ports[0]->value);
	return ports[0]->value == NO_CABLE ? -1 : 0;
}

/* Switch 36 "S-GUID" # "DESCRIPTION" enhanced port 0 lid 1 lmc 0 */
static int parse_record(struct reader *reader, struct cursor *cursor)
{
	take_number(cursor, 10, "a number of ports");
	take_id(cursor, &reader->record);
	reader->record.description = take_comment(cursor);
	if (cursor->expected || is_aggregation_node(&reader->record))
		return check(cursor, reader->err);

	uint32_t vertex = add_vertex(reader, &reader->record, false);

	if (vertex == NO_VERTEX)
		return -1;
	reader->lacks_record.each[vertex] = 0;
	reader->topology->vertices.each[vertex].model = reader->model;
	return 0;
}

/* [1](GUID) "S-GUID"[7] # lid 4 lmc 0 "DESCRIPTION" lid 1 4xNDR */
static int parse_cable(struct reader *reader, struct cursor *cursor)
{
	struct end ends[2] = { reader->record };
	struct cable cable = { 0 };

	expect(cursor, reader->record.description, "a Switch or Ca line before its ports");
	take_port(cursor, &ends[0]);
	take_id(cursor, &ends[1]);
	take_port(cursor, &ends[1]);
	ends[1].description = take_comment(cursor);
	expect(cursor, take(cursor, "lid"), "a lid");
	take_number(cursor, 10, "a lid");
	take_rate(cursor, &cable);
	return check(cursor, reader->err) ? -1 : add_cable(reader, ends, cable);
}

/* CA 78 1 0xGUID */
static void take_listed_port(struct cursor *cursor, struct end *end)
{
	end->is_switch = take(cursor, "SW");
	expect(cursor, end->is_switch || take(cursor, "CA") || take(cursor, "RT"), "SW or CA");
	take_number(cursor, 10, "a lid");
	end->port = take_port_number(cursor);
	end->guid = take_number(cursor, 16, "a GUID");
}

/* PORT 4x HDR - PORT ( 'NEAR' - 'FAR' ), or with nothing attached, PORT 4x SDR 'NEAR' */
static int parse_listed_port(struct reader *reader, struct cursor *cursor)
{
	struct end ends[2] = { 0 };
	struct cable cable = { 0 };

	take_listed_port(cursor, &ends[0]);
	take_rate(cursor, &cable);
	if (take(cursor, "'")) {
		ends[0].description = take_description(cursor, "'");
		return check(cursor, reader->err) || add_vertex(reader, ends, false) == NO_VERTEX
			       ? -1
			       : 0;
	}
	expect(cursor, take(cursor, "-"), "- and the far port");
	take_listed_port(cursor, &ends[1]);
	expect(cursor, take(cursor, "(") && take(cursor, "'"), "the two descriptions");
	ends[0].description = take_description(cursor, "' - '");
	ends[1].description = take_description(cursor, "'");
	return check(cursor, reader->err) ? -1 : add_cable(reader, ends, cable);
}

static int parse_model(struct reader *reader, struct cursor *cursor)
{
	reader->model = (unsigned)take_number(cursor, 16, "a device ID");
	return check(cursor, reader->err);
}

/* The tool goes on without what did not answer it. */
static int count_warning(struct reader *reader, struct cursor *cursor)
{
	(void)cursor;
	if (!reader->topology->warnings++)
		reader->topology->first_warning_line = reader->file->line;
	return 0;
}

static int refuse_failure(struct reader *reader, struct cursor *cursor)
{
	return error_usage(reader->err, "ibnetdiscover gave up here: '%.100s'", cursor->at);
}

static const struct line_kind {
	const char *start;
	int (*parse)(struct reader *reader, struct cursor *cursor); /* NULL if it tells nothing */
	bool reads_start;
} line_kinds[] = {
	{ "[", parse_cable, true },
	{ "Switch ", parse_record, false },
	{ "Ca ", parse_record, false },
	{ "Rt ", parse_record, false },
	{ "SW ", parse_listed_port, true },
	{ "CA ", parse_listed_port, true },
	{ "RT ", parse_listed_port, true },
	{ "devid=", parse_model, false },
	{ .start = "vendid=" },
	{ .start = "sysimgguid=" },
	{ .start = "switchguid=" },
	{ .start = "caguid=" },
	{ .start = "rtguid=" },
	{ .start = "Chassis " },
	{ .start = "Hostname:" },
	{ .start = "Non-Chassis Nodes" },
	{ .start = "WARNING failed " }, /* to read the --node-name-map */
	{ "ibwarn:", count_warning, true },
	{ "ibpanic:", refuse_failure, true },
};

/* Two kinds start with a path: "src/query_smp.c:100; ..." and "ibnetdiscover: iberror: ...". */
static const struct line_kind *kind_of(const char *line)
{
	static const struct line_kind warning = { "", count_warning, true },
				      failure = { "", refuse_failure, true };
	const char *rest = line + strcspn(line, ":#= \n");

	for (size_t i = 0; i < COUNT_OF(line_kinds); i++)
		if (!strncmp(line, line_kinds[i].start, strlen(line_kinds[i].start)))
			return &line_kinds[i];
	if (*rest == ':' && rest[1 + strspn(rest + 1, "0123456789")] == ';')
		return &warning;
	return strncmp(rest, ": iberror:", strlen(": iberror:")) ? NULL : &failure;
}

bool ibnetdiscover_prints(const char *text)
{
	return kind_of(text);
}

static int parse_line(struct reader *reader, char *line)
{
	const struct line_kind *kind = kind_of(line);

	if (!kind && *line && *line != '#')
		return error_usage(reader->err, "ibnetdiscover prints no such line: '%.40s'", line);
	if (!kind || !kind->parse)
		return 0;
	return kind->parse(
		reader,
		&(struct cursor){ .at = line + (kind->reads_start ? 0 : strlen(kind->start)) });
}

static int parse_lines(struct reader *reader, struct text_file *file)
{
	for (char *line; (line = text_file_line(file));)
		if (parse_line(reader, line))
			return text_file_locate(file, reader->err);
	for (size_t vertex = 0; vertex < reader->lacks_record.count; vertex++)
		if (reader->lacks_record.each[vertex])
			return error_usage(
				reader->err,
				"%s:%u: the switch %s has no record; is the file cut short?",
				file->path, reader->lacks_record.each[vertex],
				reader->topology->vertices.each[vertex].name);
	return 0;
}

/* A switch's level is its distance from the nearest adapter. */
static void set_levels(struct topology *topology)
{
	uint32_t *queue = allocate(topology->vertices.count, sizeof(*queue));
	unsigned *hops = allocate(topology->vertices.count, sizeof(*hops));
	size_t adapters = 0;

	for (uint32_t vertex = 0; vertex < topology->vertices.count; vertex++)
		if (!topology->vertices.each[vertex].is_switch)
			queue[adapters++] = vertex;
	topology_count_hops(topology, queue, adapters, hops);
	for (size_t vertex = 0; vertex < topology->vertices.count; vertex++)
		topology->vertices.each[vertex].level = hops[vertex];
	free(queue);
	free(hops);
}

/* Unmanaged switches all have one description, so those that share a name get their GUID too. */
static void tell_names_apart(struct topology *topology)
{
	struct set names = { 0 };

	list_for_each(vertex, topology->vertices)
		set_add(&names, vertex->name);
	set_for_each(id, topology->ids) {
		const char **name = &topology->vertices.each[id->index].name;

		if (set_find(&names, *name)->count > 1)
			string_set(name, text_format("%.100s (%s)", *name, id->text + 1).s);
	}
	set_free(&names);
}

int ibnetdiscover_parse(struct topology *topology, struct text_file *file, struct error *err)
{
	struct reader reader = { topology, file, .err = err };
	int rc = parse_lines(&reader, file);

	if (!rc) {
		set_levels(topology);
		tell_names_apart(topology);
	}
	set_free(&reader.ports);
	free(reader.lacks_record.each);
	return rc;
}
