#include "simulation.h"

#include <math.h>
#include <stdlib.h>

enum { LATENCY, BANDWIDTH, PROBES };

static const struct standards standards = { .least_bandwidth = 0.9, .most_latency = 2 };

static double uniform(struct simulation *simulation)
{
	return ((double)(random_next(&simulation->random) >> 11) + 0.5) * 0x1p-53;
}

static struct figure noisy(struct simulation *simulation, double value)
{
	double normal = sqrt(-2 * log(uniform(simulation))) * cos(2 * M_PI * uniform(simulation));

	return (struct figure){ .value = (float)(value * (1 + simulation->noise * normal)) };
}

static int measure(void *context, uint32_t index, uint32_t doubt, size_t retests_left)
{
	struct simulation *simulation = context;
	struct pair *pair = &simulation->logbook.pairs[index];
	const double truth[WAYS] = { simulation->model(simulation, pair->a, pair->b),
				     simulation->model(simulation, pair->b, pair->a) };
	struct figure figure = noisy(simulation, 1);

	simulation->retests += retests_left > 0;
	pair->state = truth[FORTH] > 0 && truth[BACK] > 0 ? PAIR_MEASURED : PAIR_BROKEN;
	if (pair->state == PAIR_BROKEN)
		return 0;
	judge_take(&simulation->logbook, index, LATENCY, FORTH, &figure, doubt);
	for (enum way way = FORTH; way < WAYS; way++) {
		figure = noisy(simulation, truth[way]);
		figure.marks = figure.value < simulation->limit ? MARK_LIMIT : 0;
		judge_take(&simulation->logbook, index, BANDWIDTH, way, &figure, doubt);
	}
	return 0;
}

void simulation_run(struct simulation *simulation)
{
	struct logbook *logbook = &simulation->logbook;
	struct schedule schedule;

	simulation->random = ~simulation->draw.seed;
	if (schedule_draw(&schedule, &simulation->draw) ||
	    logbook_open(logbook, simulation->draw.nodes, PROBES))
		abort();
	logbook->probes[LATENCY].metric = &metrics[METRIC_P50];
	logbook->probes[BANDWIDTH].metric = &metrics[METRIC_BANDWIDTH];
	logbook->probes[BANDWIDTH].is_directed = true;
	for (size_t i = 0; i < schedule.count; i++)
		measure(simulation,
			logbook_enter(logbook, schedule.matches[i].a, schedule.matches[i].b),
			NO_PAIR, 0);
	schedule_close(&schedule);
	simulation->is_alone = true;
	if (inquire(logbook, &standards, measure, simulation, &simulation->explanation))
		abort();
}

void simulation_close(struct simulation *simulation)
{
	explanation_close(&simulation->explanation);
	logbook_close(&simulation->logbook);
}
