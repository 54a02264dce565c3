/* Any bytes, as a result file: it is refused, or every format can write it. */
#include "result/saved.h"

#include "report/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	FILE *in = fmemopen((void *)bytes, length, "r"), *out = fopen("/dev/null", "we");
	struct error err;
	struct document document = { 0 };
	bool is_read = in && out && !saved_parse(&document, in, "fuzz.json", &err);

	for (enum format format = FORMAT_TABLE; is_read && format_names[format]; format++)
		format_writer_of(format)(out, &document);
	document_clear(&document);
	if (in)
		fclose(in);
	if (out)
		fclose(out);
	return 0;
}
