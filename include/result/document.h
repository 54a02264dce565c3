/* A document: all that one command measured, and its verdict. A result file holds one. */
#pragma once

#include "result/burn_in.h"
#include "result/event.h"
#include "result/fleet.h"

enum { RESULT_FORMAT = 1, RANKED_METRICS = 3 };

enum verdict { VERDICT_INCOMPLETE, VERDICT_PASS, VERDICT_FAIL };
enum place { PLACE_BEHIND, PLACE_BEST, PLACE_TIE };

/* Indexed by enum verdict, and NULL-terminated. */
extern const char *const verdict_names[];

/* The acceptance file, as it was read. Its path is empty if there was none. */
struct file_copy {
	const char *path;
	struct strings lines;
};

/* One run of fabperf. */
struct origin {
	const char *name; /* its file, where several were overlaid */
	const char *version, *started;
	struct strings command;
	enum verdict verdict;
	const char *reason; /* why it is incomplete as a whole */
	struct file_copy acceptance;
};

/* Its path is empty if there was no baseline. */
struct baseline_summary {
	const char *path, *started;
	double tolerance, compared;
	struct strings changes, missing, added;
};

/* How one provider did at one metric. Its median is ABSENT if it was not measured. */
struct standing {
	uint64_t size;
	enum unit unit;
	double median, min, max, spread, ratio;
	enum place standing;
};

struct ranked_path {
	const char *provider, *fabric, *domain, *reason;
	enum endpoint endpoint;
	struct standing standings[RANKED_METRICS];
	struct json_t *unknown;
};

struct document {
	uint64_t format;
	struct origin origin;
	const char *target;
	struct results results;
	struct events events;
	struct strings notes;
	struct baseline_summary baseline;
	LIST(struct ranked_path) comparison; /* open only in a comparison */
	LIST(struct origin) sources;
	struct fleet fleet;
	struct burn_in burn_in;
	struct json_t *unknown;
};

extern const struct record document_record, origin_record, ranked_path_record;
extern const struct record baseline_summary_record;

void document_init(struct document *document, char *const *argv);
void document_clear(struct document *document);

/* Adds a copy, which it gives, and keeps the verdict up to date. */
struct result *document_add(struct document *document, const struct result *result);

/* Bring the verdict up to date after the results' checks have changed. */
void document_judge_again(struct document *document);

/* The run as a whole did not do all that was asked, whatever its results say. */
void document_fall_short(struct document *document, const char *reason);
int document_exit_status(const struct document *document);

/* Add a saved document's results, each with `name` as its source. */
void document_overlay(struct document *document, const struct document *saved, const char *name);

static inline bool document_is_cluster(const struct document *document)
{
	return document->fleet.nodes.each;
}

static inline bool document_is_burn_in(const struct document *document)
{
	return document->burn_in.nodes.each;
}
