#include "report/formats.h"

#include <stdlib.h>
#include <string.h>

enum { STYLE = JSON_INDENT(2) | JSON_REAL_PRECISION(10), ROW_STYLE = JSON_REAL_PRECISION(6) };

/* A cluster's pairs come last, and take one line each. */
static void write_with_pairs(FILE *file, const json_t *document, const json_t *pairs)
{
	json_t *rest = json_copy((json_t *)document), *row;
	size_t i;

	json_object_del(rest, "pairs");

	char *text = json_dumps(rest, STYLE);

	if (text)
		fprintf(file, "%.*s,\n  \"pairs\": [", (int)(strlen(text) - strlen("\n}")), text);
	json_array_foreach(pairs, i, row) {
		fputs(i ? ",\n    " : "\n    ", file);
		json_dumpf(row, file, ROW_STYLE | JSON_ENCODE_ANY);
	}
	fputs("\n  ]\n}", file);
	free(text);
	json_decref(rest);
}

void json_write(FILE *file, const json_t *document)
{
	const json_t *pairs = json_object_get(document, "pairs");

	if (json_array_size(pairs))
		write_with_pairs(file, document, pairs);
	else
		json_dumpf(document, file, STYLE);
	fputc('\n', file);
}
