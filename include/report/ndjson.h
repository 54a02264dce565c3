/* Newline-delimited JSON: an object on each line, whose "type" says what it is. */
#pragma once

#include <stdio.h>

#include "result/document.h"

/* A file that follows a document as it grows. All zeros but `file` is one that has no line yet. */
struct ndjson {
	FILE *file;
	bool has_start, has_periods, has_events;
	size_t results; /* how many of the document's it has */
};

/* Add a line for whatever the document has gained. */
void ndjson_follow(struct ndjson *ndjson, const struct document *document);

/* A line for what no document holds yet: a period, or with NULL one run of many. */
void ndjson_add(struct ndjson *ndjson, const struct result *result, const struct part *period);

void ndjson_add_event(struct ndjson *ndjson, const struct event *event);

/* The events that have no line yet, and then the verdict with the rest of the document. */
void ndjson_end(struct ndjson *ndjson, const struct document *document);
