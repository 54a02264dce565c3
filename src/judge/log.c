#include "judge/log.h"

#include <stdlib.h>

/* One node's flows in an experiment. */
struct node_load {
	uint8_t flows[SIDES];
	float totals[SIDES];
};

void log_open(struct log *log, size_t nodes)
{
	*log = (struct log){ nodes, .figures_at = allocate(nodes, sizeof(*log->figures_at)) };
}

void log_close(struct log *log)
{
	list_for_each(observation, log->observations)
		observation_clear(observation);
	list_for_each(test, log->tests) {
		free(test->rails.each);
		free(test->members.each);
		free(test->turns);
		free(test->observations.each);
	}
	free(log->observations.each);
	free(log->tests.each);
	free(log->figures_at);
}

static void describe_ends(struct observation *observation, const struct node_load *loads)
{
	for (enum side side = SENDER; side < SIDES; side++) {
		const struct node_load *load = &loads[flow_end(observation->flow, side)];

		observation->width = MAX(observation->width, load->flows[side]);
		observation->totals[side] = load->flows[side] > 1 ? load->totals[side] : 0;
	}
}

/* `firsts` has the place in the log, from 1, of each sender's first figure in this step. */
static void count_figure(struct log *log, struct observation *observation, size_t *firsts)
{
	size_t *first = &firsts[observation->flow.from];
	const struct observation *twin = *first && observation->rails_at_once > 1
						 ? &log->observations.each[*first - 1]
						 : NULL;

	*first = log->observations.count + 1;
	observation->ordinal = twin ? twin->ordinal : log->figures++;
	for (enum side side = SENDER; side < SIDES; side++)
		observation->ordinal_at[side] =
			twin ? twin->ordinal_at[side]
			     : log->figures_at[flow_end(observation->flow, side)]++;
}

static void append_experiment(struct log *log, struct observations experiment, size_t *firsts)
{
	struct node_load *loads = allocate(log->nodes, sizeof(*loads));
	bool is_tied = false;

	list_for_each(observation, experiment) {
		for (enum side side = SENDER; side < SIDES; side++) {
			struct node_load *load = &loads[flow_end(observation->flow, side)];

			is_tied |= load->flows[SENDER] || load->flows[RECEIVER];
			load->flows[side]++;
			load->totals[side] += observation->value;
		}
	}
	log->experiments++;
	list_for_each(observation, experiment) {
		observation->experiment = log->experiments;
		observation->is_tied = is_tied;
		observation->reading = (struct reading){ .share = 1, .cause = NOBODY };
		describe_ends(observation, loads);
		count_figure(log, observation, firsts);
		*LIST_ADD(log->tests.each[observation->test].observations) =
			(uint32_t)log->observations.count;
		*LIST_ADD(log->observations) = *observation;
	}
	free(loads);
}

void log_append(struct log *log, struct observations step)
{
	size_t *firsts = allocate(log->nodes, sizeof(*firsts));

	for (size_t first = 0, end = 0; first < step.count; first = end) {
		while (end < step.count && step.each[end].test == step.each[first].test)
			end++;
		append_experiment(log, (struct observations){ step.each + first, end - first },
				  firsts);
	}
	free(firsts);
}

void log_trim(struct log *log, const bool *is_kept)
{
	struct observations kept = { 0 };

	list_for_each(observation, log->observations) {
		if (*is_kept++)
			*LIST_ADD(kept) = *observation;
		else
			observation_clear(observation);
	}
	list_for_each(test, log->tests) {
		test->earlier_figures += test->observations.count;
		test->observations.count = 0;
		test->is_uncontended = false;
	}
	free(log->observations.each);
	log->observations = kept;
	log->carried = kept.count;
}

struct observations log_experiment(const struct log *log, const struct observation *member)
{
	struct observation *all = log->observations.each;
	size_t first = (size_t)(member - all), end = first;

	while (first && all[first - 1].experiment == member->experiment)
		first--;
	while (end < log->observations.count && all[end].experiment == member->experiment)
		end++;
	return (struct observations){ all + first, end - first };
}

struct observation observation_copy(const struct observation *observation)
{
	struct observation copy = *observation;

	if (copy.result)
		copy.result = record_copy(&result_record, allocate(1, sizeof(struct result)),
					  observation->result);
	return copy;
}

void observation_clear(struct observation *observation)
{
	if (observation->result)
		result_clear(observation->result);
	free(observation->result);
	observation->result = NULL;
}
