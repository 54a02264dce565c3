/* Writing a campaign into the result document. docs/result.schema.json has the layout. */
#pragma once

#include "cluster/campaign.h"
#include "model/pairs.h"

void findings_write(struct campaign *campaign);

/* For a run that could not be held at all. */
void findings_write_failure(const struct cluster *cluster, const struct error *why);

/* The parts, in the order in which they are written. */
void findings_add_nodes(const struct campaign *campaign);
void findings_add_summaries(struct campaign *campaign, const struct rail *rail);
void findings_add_suspects(const struct campaign *campaign);
void findings_add_bad_pairs(const struct campaign *campaign, const struct rail *rail);
void findings_add_repairs(const struct campaign *campaign);

/* A result that says what kept part of the run from being measured. The document owns it. */
json_t *findings_add_trouble(const struct campaign *campaign, const char *format, ...) PRINTF(2);

enum pair_status rail_pair_status(const struct rail *rail, uint32_t index);

/* How a node came out on one rail, the worst last. */
enum standing { STANDING_OK, STANDING_UNTESTED, STANDING_BAD };
enum standing rail_standing(const struct rail *rail, uint32_t rank);

/* What identifies a column of figures, in this run and in any other. */
json_t *column_new(const struct exercise *exercise, enum way way);
enum unit exercise_unit(const struct exercise *exercise);

/* The figure that shows best what is wrong with a pair. */
struct symptom {
	size_t probe;
	enum way way;
	const struct figure *figure; /* NULL if the pair is broken */
	json_t *result;		     /* its latest, or NULL */
};

struct symptom rail_symptom(const struct rail *rail, uint32_t index);

/* Append what that figure was to a reason, which has room for REASON_MAX bytes. */
enum { REASON_MAX = 1536 };
void tell_witness(const struct campaign *campaign, const struct rail *rail, uint32_t index,
		  char *text);

/* The commands, one for each end, that measure that figure again. */
json_t *symptom_commands(const struct campaign *campaign, const struct rail *rail, uint32_t index);

/* How the set-up of these ranks departs from the majority's, and from the baseline's. */
json_t *rail_departures(const struct campaign *campaign, const struct rail *rail,
			const json_t *ranks);
