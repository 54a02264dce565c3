/* What a document amounts to, in words that every format shares. */
#pragma once

#include "base/text.h"
#include "model/json.h"

enum { TITLE_MAX = 1024 };

struct title {
	char s[TITLE_MAX];
};

/* What tells one curve from another: "[streaming] tcp rdm, write, 4 lanes (old.json)". */
struct title result_path_title(const json_t *result);

/* What tells one result from another: "bw of 1 MiB: [streaming] tcp rdm, write". */
struct title result_title(const json_t *result);

struct score {
	size_t passed, missed, unjudged; /* checks */
	size_t whole, broken, corrupt;	 /* results; one that is excused is none of these */
	size_t on_one_host;		 /* of the whole ones */
};

struct score summary_score(const json_t *document);

/* Whether a verdict was asked for, with limits, a baseline or an acceptance file. */
bool summary_is_judged(const json_t *document);

/* "5 of 7 checks met, 2 missed" */
struct title summary_text(const json_t *document);

/* Write the document's "notes" afresh: what whoever reads its verdict must also know. */
void summary_put_notes(json_t *document);
