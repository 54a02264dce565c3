/* Finding what most nodes say. Votes are a JSON object of counts. */
#pragma once

#include "model/json.h"

static inline size_t votes_for(const json_t *votes, const char *word)
{
	return (size_t)json_integer_value(json_object_get(votes, word));
}

/* An empty word abstains. */
static inline void votes_add(json_t *votes, const char *word)
{
	if (*word)
		json_put_count(votes, word, votes_for(votes, word) + 1);
}

/* The earliest wins a tie. Empty if nobody voted. */
static inline const char *votes_winner(json_t *votes)
{
	const char *winner = "", *word;
	const json_t *ignored;

	json_object_foreach(votes, word, ignored)
		if (votes_for(votes, word) > votes_for(votes, winner))
			winner = word;
	return winner;
}
