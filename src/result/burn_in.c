#include "result/burn_in.h"

enum { NOTES_MAX = 12 };

const char *const health_names[] = { "unknown", "good", "slow", "down", NULL };

static const struct field episode_fields[] = {
	WORD(episode, state, enum health, health_names, REQUIRED),
	NUMBER(episode, from_seconds, REQUIRED),
	NUMBER(episode, seconds, REQUIRED),
	TEXT(episode, device),
	TEXT(episode, reason),
};
const struct record episode_record = RECORD_OF(episode);

static const struct field episode_totals_fields[] = {
	WHOLE(episode_totals, count),
	NUMBER(episode_totals, seconds),
};
static const struct record episode_totals_record = RECORD_OF(episode_totals);

static const struct field node_history_fields[] = {
	TEXT(node_history, host),
	TEXT(node_history, map),
	NESTED(node_history, slow, episode_totals, 0),
	NESTED(node_history, down, episode_totals, 0),
	RECORDS(node_history, episodes, episode, CHECKED),
	UNKNOWN_MEMBERS(node_history),
};
const struct record node_history_record = RECORD_OF(node_history);

static const struct field drift_fields[] = {
	TEXT(drift, test),	WORD(drift, unit, enum unit, unit_names, REQUIRED),
	NUMBER(drift, first),	NUMBER(drift, last),
	ANSWER(drift, drifted),
};
const struct record drift_record = RECORD_OF(drift);

static const struct field burn_in_fields[] = {
	NUMBER(burn_in, planned_seconds),
	NUMBER(burn_in, seconds),
	WHOLE(burn_in, cycles),
	WHOLE(burn_in, shown_cycle),
	NUMBER(burn_in, cell_seconds),
	RECORDS(burn_in, nodes, node_history, CHECKED),
	RECORDS(burn_in, drift, drift, CHECKED),
	UNKNOWN_MEMBERS(burn_in),
};
const struct record burn_in_record = RECORD_OF(burn_in);

/* "7:04:09.5" */
static struct text elapsed_text(double seconds)
{
	size_t tenths = nearest_count(10 * seconds);

	return text_format("%zu:%02zu:%02zu.%zu", tenths / 36000, tenths / 600 % 60,
			   tenths / 10 % 60, tenths % 10);
}

static struct text length_text(double seconds)
{
	return seconds < 100 ? text_format("%.1f s", seconds)
			     : rough_time_text(nearest_count(seconds * 1e9));
}

static void describe_state(const struct node_history *node, enum health state, char *text,
			   size_t capacity)
{
	const struct episode_totals *totals = state == HEALTH_DOWN ? &node->down : &node->slow;
	size_t count = nearest_count(totals->count), listed = 0;

	if (!count)
		return;
	text_append(text, capacity, "%swas %s for %s", *text ? "; " : "", health_names[state],
		    length_text(totals->seconds).s);
	if (count > 1)
		text_append(text, capacity, " in all, %s times", count_text(count).s);
	list_for_each(episode, node->episodes) {
		if (episode->state != state)
			continue;
		if (count > 1)
			text_append(text, capacity, "%s %s", listed ? "," : ":",
				    length_text(episode->seconds).s);
		text_append(text, capacity, " from %s", elapsed_text(episode->from_seconds).s);
		listed++;
	}
	if (listed < count)
		text_append(text, capacity, " ...");
}

void node_history_describe(const struct node_history *node, char *text, size_t capacity)
{
	*text = '\0';
	describe_state(node, HEALTH_DOWN, text, capacity);
	describe_state(node, HEALTH_SLOW, text, capacity);
}

static void note_drift(const struct burn_in *burn_in, struct strings *notes)
{
	size_t judged = 0, drifted = 0;

	list_for_each(drift, burn_in->drift) {
		judged += drift->drifted != UNKNOWN;
		if (drift->drifted == YES && drifted++ < NOTES_MAX)
			strings_add(notes,
				    "drift: %s went from %s in the first quarter of the time to %s "
				    "in the last (%+.1f%%)",
				    drift->test, unit_text(drift->unit, drift->first).s,
				    unit_text(drift->unit, drift->last).s,
				    100 * (drift->last / drift->first - 1));
	}
	if (!drifted)
		strings_add(notes, "%s",
			    judged ? "no test drifted between the first and the last quarter"
				   : "there were too few cycles to tell a drift");
}

void burn_in_add_notes(const struct burn_in *burn_in, struct strings *notes)
{
	size_t cycles = nearest_count(burn_in->cycles), troubled = 0;
	char text[1024] = "";

	if (is_known(burn_in->shown_cycle))
		TEXT_APPEND(text, ", and the pairs are those of cycle %.0f", burn_in->shown_cycle);
	strings_add(notes, "burn-in of %s, in %s cycle%s; each test's result is its worst%s",
		    rough_time_text(nearest_count(burn_in->seconds * 1e9)).s, count_text(cycles).s,
		    plural(cycles), text);
	list_for_each(node, burn_in->nodes) {
		node_history_describe(node, text, sizeof(text));
		if (*text && troubled++ < NOTES_MAX)
			strings_add(notes, "%s %s", node->host, text);
	}
	if (troubled > NOTES_MAX)
		strings_add(notes, "%zu more nodes were slow or down, which the JSON lists",
			    troubled - NOTES_MAX);
	note_drift(burn_in, notes);
}
