#include "spec/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "spec/unicode.h"

#define BYTES_MAX (TEXT_FILE_MIB_MAX * MIB)

int text_file_decode(struct text_file *file, const char *path, const void *bytes, size_t length,
		     struct error *err)
{
	*file = (struct text_file){ .path = path };
	if (length > BYTES_MAX)
		return error_usage(err, "%s: is larger than %d MiB", path, TEXT_FILE_MIB_MAX);
	file->text = file->rest = unicode_decode_plain(bytes, length, err);
	return file->text ? 0 : text_file_locate(file, err);
}

int text_file_open(struct text_file *file, const char *path, struct error *err)
{
	char *bytes = allocate(BYTES_MAX + 1, 1);
	FILE *stream = fopen(path, "re");
	size_t length = stream ? fread(bytes, 1, BYTES_MAX + 1, stream) : 0;

	*file = (struct text_file){ 0 };

	int rc = !stream || ferror(stream)
			 ? error_usage(err, "cannot read %s: %s", path, strerror(errno))
			 : text_file_decode(file, path, bytes, length, err);

	if (stream)
		fclose(stream);
	free(bytes);
	return rc;
}

void text_file_close(struct text_file *file)
{
	free(file->text);
	*file = (struct text_file){ 0 };
}

char *text_file_line(struct text_file *file)
{
	char *line = strsep(&file->rest, "\n");

	file->line += line != NULL;
	return line ? line + strspn(line, " ") : NULL;
}

int text_file_locate(const struct text_file *file, struct error *err)
{
	error_prefix(err, "%s%s: ", file->path, file->line ? text_format(":%u", file->line).s : "");
	return -1;
}
