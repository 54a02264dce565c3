/*
 * What the coordinator knows of a path at one end. An agent tells this once, when it opens the
 * path. If it keeps the path, later tests of the same spec begin at their meeting.
 */
#pragma once

#include "agent/kept.h"
#include "result/result.h"
#include "spec/offer.h"
#include "spec/plan.h"

/* What a path was opened for. The size is not in the spec that travels. */
struct path_label {
	json_t *spec;
	uint64_t size;
	struct address near;
};

struct known_path {
	size_t users; /* its tests, and its node while it is kept */
	struct path_label label;
	struct offer_list *offers; /* or NULL; it has room only for those that it holds */
	uint64_t pid;

	/* Once it is open. */
	json_t *opened; /* the reply, but for the set-up */
	struct setup setup;
	struct layout layout;
	size_t choices[RAILS_MAX];
	uint64_t place; /* among those that its agent keeps, or NOT_SET */

	/* Its latest meeting. */
	json_t *met; /* the reply, or NULL */
	const struct node *partner;
	uint64_t meeting; /* a number that only the two ends have */
	size_t meetings;
	bool has_run;
};

/* A node's, by their places. */
struct kept_paths {
	struct known_path *each[KEPT_PATHS_MAX];
};

/* These two give a path for the caller to release. The second gives NULL if none fits. */
struct known_path *paths_new(const struct path_label *label);
struct known_path *paths_find(const struct kept_paths *kept, const struct path_label *label);

/* Leaves `*path` NULL, which it may be already. */
void paths_release(struct known_path **path);

/* Read the replies to "offers" and to "open". Either may be NULL. */
void paths_take_offers(struct known_path *path, const json_t *reply);
void paths_take_opened(struct known_path *path, json_t *reply, struct kept_paths *kept);

/* Forget all but those whose places have a bit in `places`. */
void paths_keep_only(struct kept_paths *kept, uint64_t places);
