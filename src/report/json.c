#include "report/formats.h"

void json_write(FILE *file, const json_t *document)
{
	json_dumpf(document, file, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
	fputc('\n', file);
}
