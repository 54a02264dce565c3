/* A document's keys. */
#include "result/document.h"

const char *const verdict_names[] = { "incomplete", "pass", "fail", NULL };
static const char *const place_names[] = { "behind", "best", "tie", NULL };

static const struct field file_copy_fields[] = {
	TEXT(file_copy, path),
	TEXTS(file_copy, lines, 0),
};
static const struct record file_copy_record = RECORD_OF(file_copy);

static const struct field origin_fields[] = {
	TEXT(origin, name),
	TEXT(origin, version, REQUIRED),
	TEXTS(origin, command, REQUIRED),
	TEXT(origin, started, REQUIRED),
	WORD(origin, verdict, enum verdict, verdict_names, REQUIRED),
	TEXT(origin, reason),
	NESTED(origin, acceptance, file_copy, 0),
};
const struct record origin_record = RECORD_OF(origin);

static const struct field baseline_summary_fields[] = {
	TEXT(baseline_summary, path),	     TEXT(baseline_summary, started),
	NUMBER(baseline_summary, tolerance), WHOLE(baseline_summary, compared),
	TEXTS(baseline_summary, changes, 0), TEXTS(baseline_summary, missing, 0),
	TEXTS(baseline_summary, added, 0),
};
const struct record baseline_summary_record = RECORD_OF(baseline_summary);

static const struct field standing_fields[] = {
	COUNT(standing, size),	  WORD(standing, unit, enum unit, unit_names, 0),
	NUMBER(standing, median), NUMBER(standing, min),
	NUMBER(standing, max),	  NUMBER(standing, spread),
	NUMBER(standing, ratio),  WORD(standing, standing, enum place, place_names, 0),
};
static const struct record standing_record = RECORD_OF(standing);

static const struct field ranked_path_fields[] = {
	TEXT(ranked_path, provider),
	TEXT(ranked_path, fabric),
	WORD(ranked_path, endpoint, enum endpoint, endpoint_names, 0),
	TEXT(ranked_path, domain),
	TEXT(ranked_path, reason),
	NESTED_AS("latency", ranked_path, standings[0], standing, 0),
	NESTED_AS("rate", ranked_path, standings[1], standing, 0),
	NESTED_AS("bandwidth", ranked_path, standings[2], standing, 0),
	UNKNOWN_MEMBERS(ranked_path),
};
const struct record ranked_path_record = RECORD_OF(ranked_path);

static const struct field document_fields[] = {
	COUNT(document, format),
	NESTED_AS(NULL, document, origin, origin, 0),
	TEXT(document, target),
	RECORDS(document, sources, origin, 0),
	RECORDS(document, results, result, REQUIRED),
	RECORDS(document, events, event, CHECKED),
	RECORDS(document, comparison, ranked_path, CHECKED),
	NESTED(document, baseline, baseline_summary, 0),
	TEXTS(document, notes, 0),
	NESTED(document, burn_in, burn_in, CHECKED),
	NESTED_AS(NULL, document, fleet, fleet, 0),
	UNKNOWN_MEMBERS(document),
};
const struct record document_record = RECORD_OF(document);
