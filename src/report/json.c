#include "report/formats.h"

#include <stdlib.h>
#include <string.h>

enum { STYLE = JSON_INDENT(2) | JSON_REAL_PRECISION(10), ROW_STYLE = JSON_REAL_PRECISION(6) };

static void json_print(FILE *file, const json_t *json)
{
	json_dumpf(json, file, STYLE);
	fputc('\n', file);
}

/* A cluster's pairs come last, and take one line each. */
static void write_with_pairs(FILE *file, const json_t *rest, const struct fleet *fleet)
{
	char *text = json_dumps(rest, STYLE);

	if (!text)
		out_of_memory();
	fprintf(file, "%.*s,\n  \"pairs\": [", (int)(strlen(text) - strlen("\n}")), text);
	list_for_each(pair, fleet->pairs) {
		json_t *row = record_to_json(&fleet_pair_record, pair);

		fputs(pair == fleet->pairs.each ? "\n    " : ",\n    ", file);
		json_dumpf(row, file, ROW_STYLE);
		json_decref(row);
	}
	fputs("\n  ]\n}\n", file);
	free(text);
}

void json_write(FILE *file, const struct document *document)
{
	struct document rest = *document;

	if (document->fleet.pairs.count)
		rest.fleet.pairs.each = NULL;

	json_t *json = record_to_json(&document_record, &rest);

	if (document->fleet.pairs.count)
		write_with_pairs(file, json, &document->fleet);
	else
		json_print(file, json);
	json_decref(json);
}

void survey_write_json(FILE *file, const struct survey *survey)
{
	json_t *json = record_to_json(&survey_record, survey);

	json_print(file, json);
	json_decref(json);
}
