/* A set of texts, which counts each and keeps them in the order in which they first came. */
#pragma once

#include "base/list.h"

struct set_entry {
	const char *text;
	size_t count; /* how often it was added */
	size_t index; /* its place in the order */
	size_t value; /* the caller's */
	struct set_entry *next;
};

/* All zeros is an empty set. */
struct set {
	size_t count;
	struct set_entry *first, *last;
	void *tree;
};

struct set_entry *set_add(struct set *set, const char *text);

/* NULL if it is not there. */
struct set_entry *set_find(const struct set *set, const char *text);

/* The earliest wins a tie. An empty set gives an empty text, with a count of 0. */
const struct set_entry *set_commonest(const struct set *set);

/* Leaves it empty. */
void set_free(struct set *set);

#define set_for_each(entry, set)                                                                   \
	for (struct set_entry * (entry) = (set).first; (entry); (entry) = (entry)->next)
