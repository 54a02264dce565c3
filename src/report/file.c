/* Saving a result so that a reader sees the old file or the whole new one. */
#include "report/formats.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "result/summary.h"

struct destination {
	char path[PATH_MAX]; /* with links followed */
	char parsed[PATH_MAX + 32];
	bool is_special; /* a pipe or a device, which is written in place */
	mode_t mode;
};

/* What to write to `path`: text, or else a document. */
struct contents {
	const char *path, *text;
	const struct document *document;
	enum format format;
	bool is_unfinished;
	const struct result *running;
};

format_writer *format_writer_of(enum format format)
{
	static format_writer *const writers[] = {
		[FORMAT_TABLE] = table_write,	[FORMAT_JSON] = json_write,
		[FORMAT_CSV] = csv_write,	[FORMAT_JUNIT] = junit_write,
		[FORMAT_HTML] = html_write,	[FORMAT_PROMETHEUS] = prometheus_write,
		[FORMAT_NDJSON] = ndjson_write,
	};

	return writers[format];
}

static int resolve(const char *path, struct destination *to)
{
	mode_t mask = umask(0);
	struct stat old;

	umask(mask);
	*to = (struct destination){ .mode = 0666 & ~mask };
	if (stat(path, &old)) {
		TEXT_COPY(to->path, path);
		return errno == ENOENT ? 0 : -1;
	}
	if (S_ISDIR(old.st_mode)) {
		errno = EISDIR;
		return -1;
	}
	to->is_special = !S_ISREG(old.st_mode);
	to->mode = old.st_mode & 0777;
	if (to->is_special || !realpath(path, to->path))
		TEXT_COPY(to->path, path);
	return access(path, W_OK);
}

/* Hidden, and without the extension, so that no collector takes it for a result. */
static int open_temporary(struct destination *to)
{
	const char *slash = strrchr(to->path, '/');

	snprintf(to->parsed, sizeof(to->parsed), "%.*s.fabperf-XXXXXX",
		 slash ? (int)(slash + 1 - to->path) : 0, to->path);
	return mkstemp(to->parsed);
}

int file_check(const char *path, struct error *err)
{
	struct destination to;
	int rc = resolve(path, &to);

	if (!rc && !to.is_special) {
		int fd = open_temporary(&to);

		rc = fd < 0 ? -1 : close(fd) | unlink(to.parsed);
	}
	return rc ? error_usage(err, "cannot write %s: %s", path, strerror(errno)) : 0;
}

static bool is_replaceable(const char *path)
{
	struct destination to;

	return !resolve(path, &to) && !to.is_special;
}

/* Gives 0 or an errno value, and closes the file. */
static int write_out(FILE *file, const struct contents *contents, bool sync)
{
	if (!file)
		return errno;
	errno = 0;
	if (contents->text)
		fputs(contents->text, file);
	else if (contents->format == FORMAT_PROMETHEUS)
		prometheus_write_file(file, contents->path, contents->document,
				      contents->is_unfinished, contents->running);
	else
		format_writer_of(contents->format)(file, contents->document);

	bool failed = fflush(file) || ferror(file) || (sync && fsync(fileno(file)));
	int cause = failed && !errno ? EIO : errno;

	if (fclose(file) && !failed)
		return errno;
	return failed ? cause : 0;
}

static int replace(struct destination *to, const struct contents *contents)
{
	int fd = open_temporary(to);

	if (fd < 0)
		return errno;
	fchmod(fd, to->mode);

	int cause = write_out(fdopen(fd, "w"), contents, !contents->is_unfinished);

	if (!cause && rename(to->parsed, to->path))
		cause = errno;
	if (cause)
		unlink(to->parsed);
	return cause;
}

static int save(const struct contents *contents, struct error *err)
{
	const char *path = contents->path;
	struct destination to;
	int cause = resolve(path, &to) ? errno : 0;

	if (!cause)
		cause = to.is_special ? write_out(output_open(to.path), contents, false)
				      : replace(&to, contents);
	return cause ? error_set(err, "cannot write %s: %s", path, strerror(cause)) : 0;
}

int file_save(const char *path, enum format format, const struct document *document,
	      struct error *err)
{
	return save(&(struct contents){ path, .document = document, .format = format }, err);
}

void file_save_gauges(const struct output_list *outputs, const struct document *document,
		      const struct result *running)
{
	struct error ignored; /* the final save reports it */

	for (const struct output_file *to = outputs->each; to < outputs->each + outputs->count;
	     to++)
		if (to->format == FORMAT_PROMETHEUS && is_replaceable(to->path))
			save(&(struct contents){ to->path, NULL, document, to->format,
						 .is_unfinished = true, running },
			     &ignored);
}

void file_save_checkpoint(const struct output_list *outputs, struct document *document)
{
	struct error ignored; /* the final save reports it */

	summary_put_notes(document);
	file_save_gauges(outputs, document, NULL);
	for (const struct output_file *to = outputs->each; to < outputs->each + outputs->count;
	     to++)
		if (to->format != FORMAT_PROMETHEUS && to->format != FORMAT_NDJSON &&
		    is_replaceable(to->path))
			file_save(to->path, to->format, document, &ignored);
}

int file_save_text(const char *path, const char *text, struct error *err)
{
	return save(&(struct contents){ path, .text = text }, err);
}

FILE *file_open(const char *path)
{
	struct destination to;

	if (resolve(path, &to))
		return NULL;
	return to.is_special ? output_open(to.path) : fopen(to.path, "we");
}
