/* Result files, read back. Nothing in them is trusted. */
#pragma once

#include <stdio.h>

#include "result/document.h"

/*
 * Refuses a file that is damaged, or of a newer format. The document is new, and needs clearing
 * even then.
 */
int saved_read(struct document *document, const char *path, struct error *err);

/* The same for an open file, which `path` only names. */
int saved_parse(struct document *document, FILE *file, const char *path, struct error *err);

/* The same for a run of cluster that an option names. With no path, the document is empty. */
int saved_read_cluster(struct document *document, const char *option, const char *path,
		       struct error *err);
