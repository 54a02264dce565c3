#include "simulation.h"

#include <math.h>
#include <stdlib.h>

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

/* 0 for a stream that stays on its side, 1 for one that leaves the leaf, and 2 for one to it. */
static int uplink_way(const struct simulation *simulation, const struct stream *stream)
{
	const bool *is_on_leaf = simulation->is_on_leaf;

	if (!is_on_leaf || is_on_leaf[stream->from] == is_on_leaf[stream->to])
		return 0;
	return is_on_leaf[stream->from] ? 1 : 2;
}

/* The uplinks are full duplex, so only streams that go the same way share them. */
static void carry(struct simulation *simulation, struct stream *streams, size_t count)
{
	double crossing[3] = { 0 };

	for (size_t i = 0; i < count; i++)
		crossing[uplink_way(simulation, &streams[i])]++;
	for (struct stream *stream = streams; stream < streams + count; stream++) {
		int way = uplink_way(simulation, stream);
		double rate = fmin(simulation->model(simulation, stream->from, stream->to),
				   way ? simulation->uplinks / crossing[way] : INFINITY);

		stream->bytes_per_s = noisy(simulation, rate).value;
		stream->cpu_wait =
			simulation->cpu_wait
				? simulation->cpu_wait(simulation, stream->from, stream->to)
				: 0;
	}
}

static int run_together(void *context, size_t case_index, struct stream *streams, size_t count)
{
	struct simulation *simulation = context;

	(void)case_index;
	simulation->round++;
	carry(simulation, streams, count);
	return 0;
}

static void enter(struct simulation *simulation, const struct stream *stream, bool is_first,
		  uint32_t doubt)
{
	struct pair_matrix *matrix = &simulation->matrix;
	uint32_t index = matrix_add(matrix, stream->from, stream->to);
	struct pair *pair = &matrix->pairs[index];
	struct figure latency =
		noisy(simulation,
		      simulation->latency ? simulation->latency(simulation, pair->a, pair->b) : 1);
	struct figure rate = { (float)stream->bytes_per_s, .cpu_wait = (float)stream->cpu_wait,
			       .waiters = END_A | END_B,
			       .marks = stream->bytes_per_s < simulation->limit ? MARK_LIMIT : 0 };

	pair->round = simulation->is_alone ? pair->round : (uint32_t)simulation->round;
	pair->ran_with_others |= !simulation->is_alone;
	pair->measured_at_s = (double)simulation->round;
	if (is_first || pair->state != PAIR_BROKEN)
		pair->state = rate.value > 0 ? PAIR_MEASURED : PAIR_BROKEN;
	if (pair->state == PAIR_BROKEN)
		return;
	if (is_first)
		judge_take(matrix, index, LATENCY, FORTH, &latency, doubt);
	judge_take(matrix, index, BANDWIDTH, pair_way_from(pair, stream->from), &rate, doubt);
}

static void run_round(struct simulation *simulation, const struct match *matches, size_t count,
		      uint32_t doubt)
{
	struct stream *streams = allocate(count, sizeof(*streams));

	simulation->round++;
	for (enum way way = FORTH; way < WAYS; way++) {
		for (size_t i = 0; i < count; i++) {
			const struct pair pair = { .a = matches[i].a, .b = matches[i].b };

			streams[i].from = way == matrix_first_way(&simulation->matrix, &pair)
						  ? pair.a
						  : pair.b;
			streams[i].to = pair_partner(&pair, streams[i].from);
		}
		carry(simulation, streams, count);
		for (size_t i = 0; i < count; i++)
			enter(simulation, &streams[i], way == FORTH, doubt);
	}
	free(streams);
}

static int retest(void *context, uint32_t index, uint32_t doubt, size_t retests_left)
{
	struct simulation *simulation = context;
	const struct pair *pair = &simulation->matrix.pairs[index];

	simulation->retests += retests_left > 0;
	run_round(simulation, &(struct match){ pair->a, pair->b, 0 }, 1, doubt);
	return 0;
}

void simulation_run(struct simulation *simulation)
{
	const struct tester tester = { retest, run_together, .context = simulation };
	struct pair_matrix *matrix = &simulation->matrix;
	struct schedule schedule;

	simulation->random = ~simulation->pairing.seed;
	simulation->pairing.order = simulation->placement.order;
	schedule_make(&schedule, &simulation->pairing);
	matrix_open(matrix, simulation->pairing.nodes, CASES);
	matrix->placement = &simulation->placement;
	matrix->is_closed = simulation->pairing.kind == PAIRING_GIVEN;
	matrix->cases[LATENCY].metric = &metrics[METRIC_P50];
	matrix->cases[BANDWIDTH].metric = &metrics[METRIC_BANDWIDTH];
	matrix->cases[BANDWIDTH].is_directed = true;
	matrix->cases[BANDWIDTH].needs_oversubscription = simulation->needs_oversubscription;
	for (size_t first = 0, end = 0; first < schedule.count; first = end) {
		while (end < schedule.count &&
		       schedule.matches[end].round == schedule.matches[first].round)
			end++;
		run_round(simulation, &schedule.matches[first], end - first, NO_PAIR);
	}
	schedule_close(&schedule);
	simulation->is_alone = true;
	blame_with_retests(matrix, &standards, &tester, &simulation->explanation);
}

void simulation_close(struct simulation *simulation)
{
	explanation_close(&simulation->explanation);
	matrix_close(&simulation->matrix);
	placement_close(&simulation->placement);
}
