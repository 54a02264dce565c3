#include "model/pairs.h"

#include <string.h>

#include "base/units.h"

enum { RAIL, A, B, STATUS, FIRST_FIGURE };

const char *const pair_status_names[] = { "ok",	    "inherited",   "crowded",  "recovered", "bad",
					  "broken", "unconfirmed", "untested", NULL };

json_t *pair_row_new(const struct pair_row *row)
{
	return json_pack("[IIIs]", (json_int_t)row->rail, (json_int_t)row->a, (json_int_t)row->b,
			 pair_status_names[row->status]);
}

static size_t index_at(const json_t *row, size_t place)
{
	const json_t *index = json_array_get(row, place);

	return json_is_integer(index) ? (size_t)json_integer_value(index) : SIZE_MAX;
}

bool pair_row_read(struct pair_row *row, const json_t *document, const json_t *json)
{
	const char *word = json_string_value(json_array_get(json, STATUS));
	size_t nodes = json_array_size(json_object_get(document, "nodes"));
	int status = word ? text_index(pair_status_names, word) : -1;

	*row = (struct pair_row){ index_at(json, RAIL), index_at(json, A), index_at(json, B),
				  (enum pair_status)MAX(status, 0), json };
	return status >= 0 && row->rail < json_array_size(json_object_get(document, "rails")) &&
	       row->a < nodes && row->b < nodes && row->a != row->b;
}

double pair_row_figure(const struct pair_row *row, size_t column)
{
	return MAX(json_number_value(json_array_get(row->json, FIRST_FIGURE + column)), 0);
}

struct text column_text(const json_t *column, double value)
{
	int unit = text_index(unit_names, json_text_at(column, "unit"));

	return value > 0 ? unit_text((enum unit)MAX(unit, 0), value) : text_format("-");
}

double column_share(const json_t *column, double value)
{
	double usual = json_number_at(column, "usual");

	if (usual <= 0 || value <= 0)
		return 0;
	return strcmp(json_text_at(column, "test"), "lat") ? value / usual : usual / value;
}

struct text column_name(const json_t *column)
{
	return text_format("[%.60s] %s", json_text_at(column, "section"),
			   size_text(json_count_at(column, "size")).s);
}
