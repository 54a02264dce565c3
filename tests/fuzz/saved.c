/* Any bytes, as a result file: it is refused, or every format can write it. */
#include "model/saved.h"

#include "report/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	FILE *in = fmemopen((void *)bytes, length, "r"), *out = fopen("/dev/null", "we");
	struct error err;
	json_t *document = in && out ? saved_parse(in, "fuzz.json", &err) : NULL;

	for (enum format format = FORMAT_TABLE; document && format_names[format]; format++)
		format_writer_of(format)(out, document);
	json_decref(document);
	if (in)
		fclose(in);
	if (out)
		fclose(out);
	return 0;
}
