#include "spec/ini.h"

#include <string.h>

static char *skip_spaces(char *text)
{
	return text + strspn(text, " ");
}

static char *trim(char *text)
{
	for (size_t end = strlen(text); end && text[end - 1] == ' ';)
		text[--end] = '\0';
	return skip_spaces(text);
}

static bool is_blank(const char *text)
{
	text += strspn(text, " ");
	return !*text || *text == '#' || *text == ';';
}

static int read_section(struct ini *ini, char *line, struct error *err)
{
	char *close = strchr(line, ']');

	if (!close)
		return error_usage(err, "the section's name lacks its closing ]");
	if (!is_blank(close + 1))
		return error_usage(err, "'%.40s' follows the section's name; give it its own line",
				   skip_spaces(close + 1));
	*close = '\0';
	ini->section = trim(line + 1);
	return *ini->section ? 1 : error_usage(err, "the section needs a name, as in [latency]");
}

static int read_quoted(struct ini *ini, char *value, struct error *err)
{
	char *close = strchr(value + 1, *value);

	if (!close)
		return error_usage(err, "the value lacks its closing quote");
	if (!is_blank(close + 1))
		return error_usage(err,
				   "'%.40s' follows the quoted value; put it inside the quotes",
				   skip_spaces(close + 1));
	*close = '\0';
	ini->value = trim(value + 1);
	return 1;
}

/* A comment follows a space, since a value may hold its mark: tcp;ofi_rxm. */
static int read_value(struct ini *ini, char *value, struct error *err)
{
	char *end = value;

	if (*value == '"' || *value == '\'')
		return read_quoted(ini, value, err);
	while (*end && !((*end == '#' || *end == ';') && (end == value || end[-1] == ' ')))
		end++;
	*end = '\0';
	ini->value = trim(value);
	return 1;
}

static int read_pair(struct ini *ini, char *line, struct error *err)
{
	char *sign = line + strcspn(line, "=:#;");

	if (sign == line || (*sign != '=' && *sign != ':'))
		return error_usage(err, "expected key = value, [section] or # comment, not '%.40s'",
				   line);
	*sign = '\0';
	ini->key = trim(line);
	return read_value(ini, skip_spaces(sign + 1), err);
}

int ini_next(struct ini *ini, struct error *err)
{
	ini->section = ini->key = ini->value = NULL;
	while (ini->rest) {
		char *line = skip_spaces(strsep(&ini->rest, "\n"));

		ini->line++;
		if (!is_blank(line))
			return *line == '[' ? read_section(ini, line, err)
					    : read_pair(ini, line, err);
	}
	return 0;
}
