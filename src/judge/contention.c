/* Testing a guess at contention: streams across the group run at once, and then each alone. */
#include "judge/contention.h"

#include <stdlib.h>
#include <string.h>

#include "judge/cpu_wait.h"

#define CONTENDED_SHARE 0.9 /* of a stream's rate alone */
#define UNFAIR_SHARE 0.5    /* of the mean, which the slowest stream of a full link may get */

enum { LOADED_RUNS = 3, ALONE_RUNS_MAX = 8, BRANCHES_TRIED_MAX = 8, TURNED_MAX = 8 };

/* What one stream gave. */
struct outcome {
	double alone, loaded;
	double cpu_wait, loaded_cpu_wait;
	bool was_good; /* in some run with the others */
};

struct search {
	const struct crowding *crowding;
	const struct tester *tester;
	bool is_cut_short;

	/* No node is in two streams. The group is their senders, or else their receivers. */
	struct stream *streams;
	size_t count, most;
	bool *is_busy;
	bool group_sends;
};

static void add_stream(struct search *search, uint32_t from, uint32_t to)
{
	if (search->count == search->most)
		return;
	search->streams[search->count++] = (struct stream){ from, to, ABSENT, 0 };
	search->is_busy[from] = search->is_busy[to] = true;
}

static void turn_round(struct stream *streams, size_t count)
{
	for (struct stream *stream = streams; stream < streams + count; stream++)
		*stream = (struct stream){ stream->to, stream->from, ABSENT, 0 };
}

static void run(struct search *search, struct stream *streams, size_t count)
{
	const struct tester *tester = search->tester;

	search->is_cut_short =
		search->is_cut_short ||
		tester->run_together(tester->context, search->crowding->case_index, streams, count);
	for (size_t i = 0; search->is_cut_short && i < count; i++)
		streams[i].bytes_per_s = ABSENT;
}

static bool is_slow(const struct stream *stream, double alone)
{
	return stream->bytes_per_s < CONTENDED_SHARE * alone;
}

/* Whether a rate is slow, but by no more than this much of a wait for the CPU can have cost. */
static bool is_starved(double rate, double alone, double cpu_wait)
{
	double share = rate / (CONTENDED_SHARE * alone);

	return share < 1 && cpu_wait_explains(cpu_wait, share);
}

static size_t count_slow(const struct search *search, size_t count)
{
	size_t slow = 0;

	for (size_t i = 0; i < count; i++)
		slow += is_slow(&search->streams[i], search->crowding->alone);
	return slow;
}

static double mean_rate(const struct search *search)
{
	double sum = 0, known = 0;

	for (size_t i = 0; i < search->count; i++) {
		sum += known_or(search->streams[i].bytes_per_s, 0);
		known += is_known(search->streams[i].bytes_per_s);
	}
	return sum / known;
}

/* The nodes that are in no stream, in order. Free it. */
static struct counts idle_nodes(const struct search *search)
{
	struct counts idle = { 0 };

	for (size_t place = 0; place < search->crowding->matrix->nodes; place++) {
		uint32_t node = placement_node_at(search->crowding->matrix->placement, place);

		if (!search->is_busy[node] && crowding_admits(search->crowding, node))
			*LIST_ADD(idle) = node;
	}
	return idle;
}

/* The lower half of them sends to the upper. Nodes on one switch are close in order. */
static void add_idle_nodes(struct search *search)
{
	struct counts idle = idle_nodes(search);

	for (size_t i = 0; i < idle.count / 2; i++)
		add_stream(search, (uint32_t)idle.each[i], (uint32_t)idle.each[i + idle.count / 2]);
	free(idle.each);
}

/* One outside the group that is still idle, and for choice one that it was slow with. */
static uint32_t find_partner(const struct search *search, const bool *is_member, uint32_t node)
{
	const struct pair_matrix *matrix = search->crowding->matrix;

	for (uint32_t i = matrix->first[node]; i != NO_PAIR; i = matrix_next(matrix, node, i)) {
		uint32_t partner = pair_partner(&matrix->pairs[i], node);

		if (search->crowding->weights[i] > 0 && !is_member[partner] &&
		    !search->is_busy[partner])
			return partner;
	}
	for (uint32_t partner = 0; partner < matrix->nodes; partner++)
		if (crowding_admits(search->crowding, partner) && !is_member[partner] &&
		    !search->is_busy[partner])
			return partner;
	return NOBODY;
}

static void add_group(struct search *search, const bool *is_member)
{
	for (uint32_t node = 0; node < search->crowding->matrix->nodes; node++) {
		uint32_t partner = is_member[node] ? find_partner(search, is_member, node) : NOBODY;

		if (partner != NOBODY)
			add_stream(search, node, partner);
	}
}

/*
 * A few pairs can leave it open which end of each is on which side. Links are full duplex, so the
 * streams are slowest when they all go the same way.
 */
static void align_streams(struct search *search)
{
	struct stream before[TURNED_MAX];

	run(search, search->streams, search->count);
	for (size_t i = 0; i < search->count; i++) {
		double rate = mean_rate(search);

		memcpy(before, search->streams, search->count * sizeof(*before));
		turn_round(&search->streams[i], 1);
		run(search, search->streams, search->count);
		if (!(mean_rate(search) < rate))
			memcpy(search->streams, before, search->count * sizeof(*before));
	}
}

/* Leave the streams going the slower way, with what they gave. */
static void choose_direction(struct search *search)
{
	size_t bytes = search->count * sizeof(struct stream);

	run(search, search->streams, search->count);

	struct stream *out = memcpy(allocate(1, bytes), search->streams, bytes);
	double out_rate = mean_rate(search);

	turn_round(search->streams, search->count);
	run(search, search->streams, search->count);
	search->group_sends = !(mean_rate(search) < out_rate);
	if (search->group_sends)
		memcpy(search->streams, out, bytes);
	free(out);
}

static void keep_slow_streams(struct search *search)
{
	size_t count = search->count;

	search->count = 0;
	for (size_t i = 0; i < count; i++) {
		const struct stream stream = search->streams[i];

		search->is_busy[stream.from] = search->is_busy[stream.to] = false;
		if (is_slow(&stream, search->crowding->alone))
			add_stream(search, stream.from, stream.to);
	}
}

/* The sweep may have missed members. Each is in a further stream that is slower one way. */
static void add_missed_members(struct search *search)
{
	size_t first = search->count;

	add_idle_nodes(search);

	size_t count = search->count - first;
	struct stream *extra = search->streams + first, *forth = allocate(count, sizeof(*forth));

	if (count) {
		run(search, search->streams, search->count);
		memcpy(forth, extra, count * sizeof(*forth));
		turn_round(extra, count);
		run(search, search->streams, search->count);
	}
	search->count = first;
	for (size_t i = 0; i < count; i++) {
		bool is_slow_forth = forth[i].bytes_per_s < extra[i].bytes_per_s;
		double faster = fmax(forth[i].bytes_per_s, extra[i].bytes_per_s);
		const struct stream slower = is_slow_forth ? forth[i] : extra[i];

		search->is_busy[slower.from] = search->is_busy[slower.to] = false;
		if (is_slow(&slower, fmin(faster, search->crowding->alone)))
			add_stream(search, slower.from, slower.to);
	}
	free(forth);
}

/* If the group is not slow with new partners, it was the partners who shared the bottleneck. */
static void choose_side(struct search *search)
{
	struct counts idle = idle_nodes(search);
	size_t changed = MIN(idle.count, search->count);
	struct search other = *search;

	other.streams = allocate(search->count, sizeof(struct stream));
	memcpy(other.streams, search->streams, search->count * sizeof(struct stream));
	for (size_t i = 0; i < changed; i++)
		*(search->group_sends ? &other.streams[i].to : &other.streams[i].from) =
			(uint32_t)idle.each[i * idle.count / changed];
	if (changed)
		run(&other, other.streams, other.count);
	search->is_cut_short = other.is_cut_short;
	search->group_sends ^= 2 * count_slow(&other, changed) < changed;
	free(other.streams);
	free(idle.each);
}

/* Of many streams only some are run, and the others are taken to be like those. */
static void measure_alone(struct search *search, struct outcome *outcomes)
{
	double usual = search->crowding->matrix->cases[search->crowding->case_index].median;
	double rates[ALONE_RUNS_MAX], waits[ALONE_RUNS_MAX];
	size_t runs = MIN(search->count, ALONE_RUNS_MAX);

	for (size_t i = 0; i < runs; i++) {
		size_t at = i * search->count / runs;
		struct stream *stream = &search->streams[at];

		run(search, stream, 1);
		rates[i] = is_starved(stream->bytes_per_s, usual, stream->cpu_wait)
				   ? ABSENT
				   : stream->bytes_per_s;
		waits[i] = stream->cpu_wait;
		outcomes[at] = (struct outcome){ rates[i], .cpu_wait = waits[i] };
	}
	const struct outcome typical = { median_of(rates, runs),
					 .cpu_wait = median_of(waits, runs) };

	for (size_t i = 0; i < search->count; i++)
		outcomes[i] = outcomes[i].alone > 0 ? outcomes[i] : typical;
}

/* Ranks that share CPUs can slow each other too, which shows as a longer wait than alone. */
static void measure_loaded(struct search *search, struct outcome *outcomes)
{
	for (int repeat = 0; repeat < LOADED_RUNS; repeat++) {
		run(search, search->streams, search->count);
		for (size_t i = 0; i < search->count; i++) {
			const struct stream *stream = &search->streams[i];
			struct outcome *outcome = &outcomes[i];

			outcome->loaded += stream->bytes_per_s / LOADED_RUNS;
			outcome->loaded_cpu_wait += stream->cpu_wait / LOADED_RUNS;
			outcome->was_good |= !is_slow(stream, outcome->alone);
		}
	}
	for (struct outcome *each = outcomes; each < outcomes + search->count; each++)
		if (is_starved(each->loaded, each->alone, each->loaded_cpu_wait - each->cpu_wait))
			*each = (struct outcome){ each->alone, ABSENT, .was_good = true };
}

/* Of the streams that were slow every time, or of all. */
static struct contention sum_up(const struct search *search, const struct outcome *outcomes,
				bool only_slow)
{
	struct contention sum = { search->crowding->case_index,
				  .group_sends = search->group_sends };

	for (const struct outcome *each = outcomes; each < outcomes + search->count; each++) {
		if ((only_slow && each->was_good) || !is_known(each->alone + each->loaded))
			continue;
		sum.pairs++;
		sum.alone += each->alone;
		sum.loaded += each->loaded;
	}
	sum.alone /= (double)sum.pairs;
	sum.loaded /= (double)sum.pairs;
	return sum;
}

/* A second finding for one test must be clearly worse than the first. */
static void conclude(struct search *search, struct pair_matrix *matrix)
{
	struct case_stats *stats = &matrix->cases[search->crowding->case_index];
	struct outcome *outcomes = allocate(search->count, sizeof(*outcomes));

	measure_alone(search, outcomes);
	measure_loaded(search, outcomes);

	struct contention found = sum_up(search, outcomes, true);

	if (found.pairs < 2) {
		found = sum_up(search, outcomes, false);
	} else if (CONTENDED_SHARE * found.alone / found.loaded > stats->oversubscription) {
		found.is_member = allocate(matrix->nodes, sizeof(bool));
		for (size_t i = 0; i < search->count; i++)
			found.is_member[found.group_sends ? search->streams[i].from
							  : search->streams[i].to] =
				!outcomes[i].was_good;
		*LIST_ADD(matrix->contentions) = found;
	}
	if (found.is_member || 2 * found.pairs > search->count)
		stats->oversubscription = fmax(stats->oversubscription, found.alone / found.loaded);
	free(outcomes);
}

static struct search search_open(const struct crowding *crowding, const struct tester *tester)
{
	size_t nodes = crowding->matrix->nodes;

	return (struct search){ crowding, tester,
				.streams = allocate(nodes / 2, sizeof(struct stream)),
				.most = tester->concurrency ? tester->concurrency : nodes / 2,
				.is_busy = allocate(nodes, sizeof(bool)) };
}

static void search_close(struct search *search)
{
	free(search->streams);
	free(search->is_busy);
}

/* Test one guess at a group. */
static void contention_try(struct pair_matrix *matrix, const struct crowding *crowding,
			   const struct tester *tester, const bool *is_member)
{
	struct search search = search_open(crowding, tester);

	add_group(&search, is_member);
	if (search.count > 1 && search.count <= TURNED_MAX)
		align_streams(&search);
	if (search.count > 1) {
		choose_direction(&search);
		keep_slow_streams(&search);
	}
	if (search.count > 1) {
		add_missed_members(&search);
		choose_side(&search);
		conclude(&search, matrix);
	}
	search_close(&search);
}

/* The topology's branches come first, for as long as each bears out. It may be wrong. */
static void try_groups(struct pair_matrix *matrix, struct crowding *crowding,
		       const struct tester *tester)
{
	bool *is_member = allocate(matrix->nodes, sizeof(bool));
	size_t before = matrix->contentions.count;

	for (size_t tried = 0;
	     tried < BRANCHES_TRIED_MAX && matrix->contentions.count == before + tried &&
	     crowding_take_branch(crowding, is_member);
	     tried++)
		contention_try(matrix, crowding, tester, is_member);
	if (matrix->contentions.count == before) {
		crowding_close(crowding);
		crowding_open(crowding, matrix, crowding->explanation, crowding->case_index);
		memset(is_member, 0, matrix->nodes * sizeof(bool));
		crowding_find_group(crowding, is_member);
		contention_try(matrix, crowding, tester, is_member);
	}
	free(is_member);
}

/* Where every pair of the sweep was slowed alike, none stood out. */
static void try_halves(struct pair_matrix *matrix, const struct crowding *crowding,
		       const struct tester *tester)
{
	struct search search = search_open(crowding, tester);

	add_idle_nodes(&search);
	if (search.count > 1) {
		choose_direction(&search);
		conclude(&search, matrix);
	}
	search_close(&search);
}

/* From the last test, since sizes rise. Without a limit, one finding is enough. */
void contention_search(struct pair_matrix *matrix, const struct explanation *explanation,
		       const struct tester *tester)
{
	for (size_t i = matrix->case_count; i--;) {
		const struct case_stats *stats = &matrix->cases[i];
		struct crowding crowding;

		if (stats->metric != &metrics[METRIC_BANDWIDTH] || matrix->is_closed ||
		    (matrix->contentions.count && !stats->needs_oversubscription))
			continue;
		crowding_open(&crowding, matrix, explanation, i);
		if (is_known(crowding.alone))
			try_groups(matrix, &crowding, tester);
		if (stats->needs_oversubscription)
			try_halves(matrix, &crowding, tester);
		crowding_close(&crowding);
	}
}

static bool has_good_pair(const struct pair_matrix *matrix, uint32_t node)
{
	for (uint32_t i = matrix->first[node]; i != NO_PAIR; i = matrix_next(matrix, node, i)) {
		const struct pair *pair = &matrix->pairs[i];

		if (pair->state == PAIR_MEASURED && !pair->flaws && !pair->is_local)
			return true;
	}
	return false;
}

bool contention_can_slow(const struct contention *contention, const struct pair *pair, double share)
{
	return contention_parts(contention, pair) &&
	       share >= UNFAIR_SHARE * contention->loaded / contention->alone;
}

static bool explains(const struct pair_matrix *matrix, const struct contention *contention,
		     uint32_t index)
{
	const struct pair *pair = &matrix->pairs[index];

	for (size_t i = 0; i < matrix->case_count; i++)
		if (matrix->cases[i].metric->bound != BOUND_MIN &&
		    figure_is_bad(matrix_figure(matrix, index, i, FORTH)))
			return false;
	return contention_can_slow(contention, pair, pair->share) &&
	       has_good_pair(matrix, pair->a) && has_good_pair(matrix, pair->b);
}

size_t contention_explain_pairs(struct pair_matrix *matrix)
{
	size_t count = 0;

	for (uint32_t i = 0; i < matrix->count; i++) {
		struct pair *pair = &matrix->pairs[i];

		if (!pair->flaws || pair->retests)
			continue;
		list_for_each(contention, matrix->contentions)
			pair->is_contended |= explains(matrix, contention, i);
		count += pair->is_contended;
	}
	return count;
}
