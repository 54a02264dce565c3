#include "spec/hostfile.h"

#include <string.h>

#include "base/set.h"
#include "spec/hostlist.h"

#define DIGITS "0123456789"

struct reader {
	struct set hosts;
	struct strings *logins;
	size_t from_ranges; /* with repeats, so that a short file cannot take long */
	struct error *err;
};

/* Drop a comment, and the settings: all from the word before the first '='. */
static void cut_to_hosts(char *line)
{
	char *end = line + strcspn(line, "#=");

	if (*end == '=') {
		while (end > line && end[-1] == ' ')
			end--;
		while (end > line && end[-1] != ' ' && end[-1] != ':')
			end--;
		end -= end > line && end[-1] == ':';
	}
	*end = '\0';
}

/* An address has several colons, so slots can follow one only if it is in brackets. */
static const char *cut_slots(char *word)
{
	char *first = strchr(word, ':'), *last = strrchr(word, ':');

	if (first && last > first + 1 && first + 1 + strspn(first + 1, DIGITS) == last &&
	    !last[1 + strspn(last + 1, DIGITS)]) { /* two counts, which no address can be */
		*last = '\0';
		last = first;
	}
	if (!last ||
	    (first != last && (strchrnul(word, '[') > first || strchr(word, ']') != last - 1)))
		return "";
	*last = '\0';
	return last + 1;
}

static int read_word(struct reader *reader, char *list)
{
	const char *slots = cut_slots(list);
	struct strings names = { 0 };

	if (slots[strspn(slots, DIGITS)])
		return error_usage(reader->err, "expected a number of slots after ':', not '%.40s'",
				   slots);
	if (!list[strspn(list, DIGITS)])
		return error_usage(reader->err, "'%.40s' is not a host's name", list);
	if (hostlist_expand(&names, list, reader->err))
		return -1;
	list_for_each(name, names)
		if (set_add(&reader->hosts, host_of_login(*name))->count == 1)
			strings_add(reader->logins, "%s", *name);
	reader->from_ranges += names.count - 1;
	strings_free(&names);
	if (MAX(reader->hosts.count, reader->from_ranges) > NODES_MAX)
		return error_usage(reader->err, "names more than %d hosts", NODES_MAX);
	return 0;
}

static int read_line(struct reader *reader, char *line)
{
	bool has_settings = line[strcspn(line, "#=")] == '=';

	cut_to_hosts(line);
	if (has_settings && !line[strspn(line, " ")])
		return error_usage(reader->err, "expected a host's name first, as in n1 slots=4");
	for (char *word; (word = strsep(&line, " "));)
		if (*word && read_word(reader, word))
			return -1;
	return 0;
}

int hostfile_read(struct strings *logins, struct text_file *file, struct error *err)
{
	struct reader reader = { .logins = logins, .err = err };
	int rc = 0;

	for (char *line; !rc && (line = text_file_line(file));)
		rc = read_line(&reader, line) ? text_file_locate(file, err) : 0;
	if (!rc && !reader.hosts.count)
		rc = error_usage(err, "%s: names no host", file->path);
	if (rc)
		strings_free(logins);
	set_free(&reader.hosts);
	return rc;
}
