#include "report/markup.h"

#include <stdarg.h>
#include <string.h>

#include "base/list.h"
#include "base/text.h"

/* A control character or invalid UTF-8 would make an XML file malformed. */
static void put_escaped(FILE *file, const char *raw)
{
	const char *safe = string_new(raw);

	for (const char *text = safe; *text; text++) {
		const char *entity = *text == '&'    ? "&amp;"
				     : *text == '<'  ? "&lt;"
				     : *text == '>'  ? "&gt;"
				     : *text == '"'  ? "&quot;"
				     : *text == '\'' ? "&#39;"
						     : NULL;

		if (entity)
			fputs(entity, file);
		else
			fputc(*text, file);
	}
	string_free(safe);
}

void markup(FILE *file, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	for (const char *sign; (sign = strchr(format, '%'));) {
		const char *kind = sign + 1 + strcspn(sign + 1, "%sdufg");

		fwrite(format, 1, (size_t)(sign - format), file);
		if (*kind == 's')
			put_escaped(file, va_arg(args, const char *));
		else if (*kind == 'd')
			fprintf(file, "%d", va_arg(args, int));
		else if (*kind == 'u')
			fprintf(file, "%zu", va_arg(args, size_t));
		else if (*kind == '%')
			fputc('%', file);
		else
			fprintf(file, text_format("%.*s", (int)(kind + 1 - sign), sign).s,
				va_arg(args, double));
		format = kind + 1;
	}
	fputs(format, file);
	va_end(args);
}

void html_badge(FILE *file, const char *kind, const char *word)
{
	markup(file, "<span class=\"badge %s\">%s</span>", kind, word);
}

void html_open_table(FILE *file, const char *const *titles)
{
	markup(file, "<div class=wide><table><thead><tr>");
	for (; *titles; titles++)
		markup(file, **titles == '>' ? "<th class=n>%s</th>" : "<th>%s</th>",
		       *titles + (**titles == '>'));
	markup(file, "</tr></thead><tbody>\n");
}

void html_close_table(FILE *file)
{
	markup(file, "</tbody></table></div>\n");
}
