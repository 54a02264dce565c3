/* The outputs that are written as a run goes: ndjson grows, and Prometheus files are replaced. */
#pragma once

#include "report/ndjson.h"
#include "spec/options.h"

struct live {
	const struct document *document;
	const struct output_list *outputs;
	struct {
		struct live_stream {
			const char *path; /* NULL for standard output */
			struct ndjson ndjson;
			bool has_failed;
		} each[OUTPUTS_MAX + 1];
		size_t count;
	} streams;
	bool has_gauges, has_news;
	uint64_t gauges_at_ns;
};

/* No file is touched until there is something to write. */
void live_open(struct live *live, const struct options *options, const struct document *document);

/* See ndjson_add. */
void live_add(struct live *live, const struct result *result, const struct part *period);
void live_add_event(struct live *live, const struct event *event);

/* Bring each output up to date. `running` is the result that is being measured, or NULL. */
void live_refresh(struct live *live, const struct result *running);

/* End each stream with the verdict. Gives -1 if a file was not written in full, which it said. */
int live_close(struct live *live);
