/* The acceptance file: named tests, each with its limits, all validated before any runs. */
#pragma once

#include "base/list.h"
#include "spec/options.h"

enum { ACCEPTANCE_BYTES_MAX = 1 << 20, SECTIONS_MAX = 1000, SECTION_NAME_MAX = 200 };

/* One test, with [defaults] beneath it and the command line on top. */
struct section {
	const char *name; /* NULL for a test that comes from no file */
	struct spec spec;
	struct limits limits;
	uint64_t repeat; /* at least 1 */
	struct pattern_options pattern;
	const char *given[OPTIONS_MAX]; /* as in struct options, once the layers are merged */
};

struct acceptance {
	size_t count; /* at least 1 */
	struct section *sections;
	const char *path;
	struct strings lines; /* as a report shows them */
	char *text;	      /* which names and paths point into */
};

/*
 * `options` is what options_parse made of the command line, and `command` its FOR_ bits. It also
 * receives what [defaults] says about the whole run, such as the timeout. An error names the file
 * and the line.
 */
int acceptance_read(struct acceptance *acceptance, const char *path, struct options *options,
		    unsigned command, struct error *err);

/* The same for a file's bytes. `path` only names them. */
int acceptance_parse(struct acceptance *acceptance, const char *path, const void *bytes,
		     size_t length, struct options *options, unsigned command, struct error *err);

/* Safe after a failed read. */
void acceptance_close(struct acceptance *acceptance);

/* The test that these options describe, validated. */
int section_from_options(struct section *section, const struct options *options, struct error *err);
