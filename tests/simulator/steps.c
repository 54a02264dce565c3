/* Around each step that the cluster measures: its flows are laid, and their fate is noted. */
#include "simulation.h"

#include <stdlib.h>

#include "shortcut.h"

/* No step takes this much longer than it asks for, on any link that a scenario has. */
#define HANG_NS (600 * NS_PER_S)

struct watched_step {
	struct step *step;
	struct connection *connections;
	const struct observer *observer; /* the cluster's */
	uint64_t start_ns;
};

static void connect_all(const struct watched_step *watched)
{
	struct step *step = watched->step;

	for (size_t i = 0; i < step->count; i++)
		connection_open(&watched->connections[i], &simulation->fabric, &step->each[i]);
	for (enum end end = CLIENT; end < ENDS; end++)
		for (size_t i = 0; i < step->count; i++)
			*LIST_ADD(agents_host(&simulation->agents, step, step->each[i].ends[end])
					  ->ends) =
				(struct host_end){ &watched->connections[i], end };
}

static void disconnect_all(const struct watched_step *watched)
{
	struct step *step = watched->step;

	for (size_t i = 0; i < step->count; i++) {
		connection_close(&watched->connections[i], &simulation->fabric);
		for (enum end end = CLIENT; end < ENDS; end++)
			agents_host(&simulation->agents, step, step->each[i].ends[end])
				->ends.count = 0;
	}
}

static int note_result(void *context, size_t index, struct result *result, struct error *err)
{
	const struct watched_step *watched = context;

	if (simulation->ledger)
		ledger_note(simulation->ledger, &simulation->fabric, &watched->connections[index],
			    result, watched->start_ns);
	return watched->observer->result(watched->observer->context, index, result, err);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): these are the linker's names */
typeof(step_measure) __real_step_measure, __wrap_step_measure;

/* A step within another leaves the coordinator the outer one to attend to, so it has no shortcut.
 */
void __wrap_step_measure(struct step *step, const struct observer *observer)
{
	struct fabric *fabric = &simulation->fabric;
	uint64_t random = fabric->random, outer_deadline_ns = simulation->deadline_ns;

	if (!step->count)
		return;
	struct watched_step watched = { step, allocate(step->count, sizeof(struct connection)),
					observer, fabric->now_ns };
	const struct observer noting = { note_result, .context = &watched };
	bool tries_shortcut = !simulation->open_steps++ && !fabric->blueprint->has_no_shortcut;

	simulation->deadline_ns = fabric->now_ns + step->each->spec->duration_ns + HANG_NS;
	connect_all(&watched);
	if (!tries_shortcut ||
	    !shortcut_measure(&simulation->agents, step, watched.connections, &noting)) {
		disconnect_all(&watched);
		fabric->random = random;
		connect_all(&watched);
		__real_step_measure(step, &noting);
	}
	disconnect_all(&watched);
	free(watched.connections);
	simulation->deadline_ns = outer_deadline_ns;
	simulation->open_steps--;
}
/* NOLINTEND(bugprone-reserved-identifier) */
