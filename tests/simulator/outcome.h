/* A command that has run: what it said, in its released forms, beside what really happened. */
#pragma once

#include "ledger.h"

/* A suspect, an intermittent node, a repair, or the first group of a contention. */
struct claim {
	const json_t *json;
	const char *kind;
	bool *hosts; /* for each of the fabric's */
	size_t host_count;
	uint32_t ends[2]; /* its first two hosts */
	uint64_t rails;	  /* a bit for each */
};

struct claims {
	struct claim *each;
	size_t count;
};

struct outcome {
	const struct scenario_command *command;
	struct ledger ledger;
	int status;
	json_t *document;
	const char *verdict_line; /* of the table */
	struct claims suspects, intermittent, contention, repairs;
	bool *takes_turns; /* for each host: it says that its rails slow each other */

	/* The outcomes whose files it was given, or NULL. */
	const struct outcome *earlier, *baseline;
};

/* Read the saved result and the table. Closing is safe whatever this gives. */
int outcome_read(struct outcome *outcome, const char *json_path, const char *table_path,
		 struct error *err);
void outcome_close(struct outcome *outcome);

static inline const struct blueprint *outcome_blueprint(const struct outcome *outcome)
{
	return &outcome->ledger.scenario->blueprint;
}

bool outcome_is(const struct outcome *outcome, const char *verdict);

/* The fabric's numbers for a place in the document's `rails` or `nodes`. */
uint32_t outcome_rail(const struct outcome *outcome, size_t place);
uint32_t outcome_host(const struct outcome *outcome, size_t place);

/* Whether a finding of contention has one end of the flow in its group, and not the other. */
bool outcome_blames_contention(const struct outcome *outcome, const struct entry *entry);

/* Whether the flow ran beside other rails, at a host whose rails are said to slow each other. */
static inline bool outcome_blames_rails(const struct outcome *outcome, const struct entry *entry)
{
	return entry->is_beside_rails &&
	       (outcome->takes_turns[entry->from] || outcome->takes_turns[entry->to]);
}

/* "node n3" */
struct text claim_title(const struct claim *claim);
