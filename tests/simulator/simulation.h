/* One command of a scenario, run by fabperf's own code on the simulated fabric. */
#pragma once

#include "agents.h"
#include "ledger.h"

struct simulation {
	const struct scenario *scenario;
	size_t day; /* each command has one of its own, so that their files differ in their dates */
	struct fabric fabric;
	struct agents agents;
	struct ledger *ledger; /* or NULL */
	size_t open_steps;
	size_t next_heard;    /* the rank that the coordinator hears first */
	uint64_t deadline_ns; /* a run that is still going then has hung */
};

/* The one in progress. The stand-ins for the kernel's calls have no other way to it. */
extern struct simulation *simulation;

/* Write site.ini and topology.conf into the working directory. */
int simulation_write_files(const struct scenario *scenario, struct error *err);

/*
 * Run the scenario's `index`th command, with `extra` (or NULL) as one more argument, and give its
 * exit status. Its result is also saved as `output`. What really happened goes into the `ledger`.
 */
int simulation_run(const struct scenario *scenario, size_t index, const char *extra,
		   const char *output, struct ledger *ledger);

/* The file in which a command's result is saved: 1.json for the first. */
static inline struct text simulation_output(size_t index)
{
	return text_format("%zu.json", index + 1);
}

/* The exit status of a process whose run has hung. */
enum { STATUS_HUNG = 99 };
