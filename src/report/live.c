/* A file that cannot be written does not end the run, whose other outputs may still be good. */
#include "report/live.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "report/formats.h"

#define GAUGES_PERIOD_NS NS_PER_S

void live_open(struct live *live, const struct options *options, const struct document *document)
{
	*live = (struct live){ document, &options->outputs, .gauges_at_ns = clock_now_ns() };
	if (options->format == FORMAT_NDJSON)
		live->streams.each[live->streams.count++].ndjson.file = stdout;
	for (size_t i = 0; i < options->outputs.count; i++) {
		const struct output_file *output = &options->outputs.each[i];

		if (output->format == FORMAT_NDJSON)
			live->streams.each[live->streams.count++].path = output->path;
		live->has_gauges |= output->format == FORMAT_PROMETHEUS;
	}
}

static void fail(struct live_stream *stream)
{
	if (!stream->has_failed && stream->path) /* standard output is the caller's to check */
		complain("cannot write %s: %s", stream->path, strerror(errno));
	stream->has_failed = true;
}

/* Gives whether it can take more. */
static bool catch_up(struct live_stream *stream, const struct document *document)
{
	if (!stream->ndjson.file && !stream->has_failed &&
	    !(stream->ndjson.file = file_open(stream->path)))
		fail(stream);
	if (!stream->has_failed)
		ndjson_follow(&stream->ndjson, document);
	return !stream->has_failed;
}

static void flush(struct live_stream *stream)
{
	if (fflush(stream->ndjson.file) || ferror(stream->ndjson.file))
		fail(stream);
}

void live_add(struct live *live, const struct result *result, const struct part *period)
{
	list_for_each(stream, live->streams) {
		if (!catch_up(stream, live->document))
			continue;
		ndjson_add(&stream->ndjson, result, period);
		flush(stream);
	}
}

void live_add_event(struct live *live, const struct event *event)
{
	list_for_each(stream, live->streams) {
		if (!catch_up(stream, live->document))
			continue;
		ndjson_add_event(&stream->ndjson, event);
		flush(stream);
	}
}

void live_refresh(struct live *live, const struct result *running)
{
	list_for_each(stream, live->streams)
		if (catch_up(stream, live->document))
			flush(stream);
	if (!live->has_news || clock_now_ns() - live->gauges_at_ns < GAUGES_PERIOD_NS)
		return;
	file_save_gauges(live->outputs, live->document, running);
	live->gauges_at_ns = clock_now_ns();
	live->has_news = false;
}

int live_close(struct live *live)
{
	int rc = 0;

	list_for_each(stream, live->streams) {
		if (catch_up(stream, live->document)) {
			ndjson_end(&stream->ndjson, live->document);
			flush(stream);
		}
		if (stream->path && stream->ndjson.file && fclose(stream->ndjson.file))
			fail(stream);
		if (stream->path && stream->has_failed)
			rc = -1;
	}
	return rc;
}
