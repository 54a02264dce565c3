/* What a document amounts to, in words that every format shares. */
#pragma once

#include "result/document.h"

enum { TITLE_MAX = 1024 };

struct title {
	char s[TITLE_MAX];
};

/* What tells one curve from another: "[streaming] tcp rdm, write, 4 lanes (old.json)". */
struct title result_path_title(const struct result *result);

/* What tells one result from another: "bw of 1 MiB: [streaming] tcp rdm, write". */
struct title result_title(const struct result *result);

static inline const char *test_title(enum test_kind test)
{
	return test == TEST_LAT ? "Latency" : "Bandwidth";
}

/* "1 MiB", or "-" for a test that did not get as far as a size. */
struct text result_size_text(const struct result *result);

struct score {
	size_t passed, missed, unjudged; /* checks */
	size_t whole, broken, corrupt;	 /* results; one that is excused is none of these */
	size_t on_one_host;		 /* of the whole ones */
};

struct score summary_score(const struct document *document);

/* Whether a verdict was asked for, with limits, a baseline or an acceptance file. */
bool summary_is_judged(const struct document *document);

/* "5 of 7 checks met, 2 missed" */
struct title summary_text(const struct document *document);

/* Write the document's "notes" afresh: what whoever reads its verdict must also know. */
void summary_put_notes(struct document *document);

/* Those of the notes that say what is known of the traffic's way. They matter with no verdict too.
 */
void summary_note_traffic(const struct document *document, struct strings *notes);
