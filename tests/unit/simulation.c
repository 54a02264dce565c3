#include "simulation.h"

#include <math.h>
#include <stdlib.h>

enum { LATENCY, BANDWIDTH, CASES };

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
	struct pair *pair = &simulation->matrix.pairs[index];
	const double truth[WAYS] = { simulation->model(simulation, pair->a, pair->b),
				     simulation->model(simulation, pair->b, pair->a) };
	struct figure figure = noisy(simulation, 1);

	simulation->retests += retests_left > 0;
	pair->state = truth[FORTH] > 0 && truth[BACK] > 0 ? PAIR_MEASURED : PAIR_BROKEN;
	if (pair->state == PAIR_BROKEN)
		return 0;
	judge_take(&simulation->matrix, index, LATENCY, FORTH, &figure, doubt);
	for (enum way way = FORTH; way < WAYS; way++) {
		figure = noisy(simulation, truth[way]);
		figure.marks = figure.value < simulation->limit ? MARK_LIMIT : 0;
		judge_take(&simulation->matrix, index, BANDWIDTH, way, &figure, doubt);
	}
	return 0;
}

void simulation_run(struct simulation *simulation)
{
	struct pair_matrix *matrix = &simulation->matrix;
	struct schedule schedule;

	simulation->random = ~simulation->pairing.seed;
	schedule_make(&schedule, &simulation->pairing);
	matrix_open(matrix, simulation->pairing.nodes, CASES);
	matrix->cases[LATENCY].metric = &metrics[METRIC_P50];
	matrix->cases[BANDWIDTH].metric = &metrics[METRIC_BANDWIDTH];
	matrix->cases[BANDWIDTH].is_directed = true;
	for (size_t i = 0; i < schedule.count; i++)
		measure(simulation,
			matrix_add(matrix, schedule.matches[i].a, schedule.matches[i].b), NO_PAIR,
			0);
	schedule_close(&schedule);
	simulation->is_alone = true;
	blame_with_retests(matrix, &standards, measure, simulation, &simulation->explanation);
}

void simulation_close(struct simulation *simulation)
{
	explanation_close(&simulation->explanation);
	matrix_close(&simulation->matrix);
}
