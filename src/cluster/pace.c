#include "cluster/pace.h"

#include "cluster/section.h"
#include "spec/plan.h"

#define STEP_OVERHEAD_NS                                                                           \
	(12 * NS_PER_MS) /* meeting the partner, and waiting for fresh counters                    \
			  */
#define STEP_NS_FOR_EACH_RANK (100 * NS_PER_US) /* rank 0's work: see bench/cluster_overhead.py */

static double step_ns(const struct section *section, bool is_screen, size_t ranks)
{
	struct spec spec = section->spec;

	spec.is_screen = is_screen;

	struct run run = plan_rough_run(&spec), warmup;

	plan_warmup(&spec, &run, &warmup);
	return (double)(STEP_OVERHEAD_NS + ranks * STEP_NS_FOR_EACH_RANK + warmup.duration_ns +
			run.duration_ns);
}

static size_t count_sizes(const struct section *section)
{
	struct size_list sizes;

	plan_sizes(&section->spec, &sizes);
	return sizes.count;
}

static double pair_step_ns(const struct cluster *cluster, const struct section *section,
			   const struct pairing *pairing)
{
	size_t ranks = pairing->concurrency ? MIN(pairing->nodes, 2 * pairing->concurrency)
					    : pairing->nodes;

	return step_ns(section, cluster_screens(cluster, section), ranks) * (double)section->repeat;
}

/* Rank 0's work grows with the flows. A turn under load is a quiet run and a loaded one. */
static double pattern_step_ns(const struct section *section, const struct pairing *pairing)
{
	const struct pattern pattern = { section_pattern(section), NULL, pairing->nodes, *pairing };
	size_t senders = pattern.kind == PATTERN_INCAST && section->spec.test == TEST_BW ? 1
			 : pattern_is_of_pairs(pattern.kind) ? pairing->nodes / 2
							     : pairing->nodes;

	return (step_ns(section, false, 2 * senders * pattern_partners(&pattern)) +
		(section->spec.test == TEST_LAT ? step_ns(section, false, 0) : 0)) *
	       (double)section->repeat;
}

double cluster_round_ns(const struct cluster *cluster, const struct pairing *pairing, size_t rails)
{
	const struct acceptance *acceptance = cluster->acceptance;
	size_t at_once = rails;
	double total = 0;

	for (size_t i = 0; i < acceptance->count; i++) {
		const struct section *section = &acceptance->sections[i];

		if (section_is_pattern(section))
			continue;
		at_once = MIN(at_once, section_rails_at_once(section, pairing));
		total += pair_step_ns(cluster, section, pairing) *
			 (double)(count_sizes(section) * section_ways(section));
	}
	return total * ceil((double)rails / (double)at_once);
}

double cluster_pattern_ns(const struct section *section, const struct pairing *pairing)
{
	return pattern_step_ns(section, pairing) *
	       (double)(section_pattern_steps(section, pairing) * count_sizes(section) *
			section_pattern_ways(section));
}

void pace_begin_step(struct cluster_run *run, struct test_case *test)
{
	run->stepping = test;
	run->step_began_ns = clock_now_ns();
}

void pace_end_step(struct cluster_run *run)
{
	run->stepping->pace.spent_ns += clock_now_ns() - run->step_began_ns;
	run->stepping->pace.done++;
	run->stepping = NULL;
	run->steps_done++;
}

static double planned_step_ns(const struct cluster_run *run, const struct test_case *test)
{
	return section_is_pattern(test->section)
		       ? pattern_step_ns(test->section, &run->pairing)
		       : pair_step_ns(run->cluster, test->section, &run->pairing);
}

/*
 * Each test goes on at its own pace, which a step in progress slows as soon as it is overdue. A
 * test that has not begun is taken to overrun its plan as the others have.
 */
uint64_t pace_time_left_ns(const struct cluster_run *run)
{
	double left_ns = 0, unbegun_ns = 0, spent_ns = 0, planned_ns = 0;

	list_for_each(test, run->tests) {
		const struct pace *pace = &test->pace;
		double plan_ns = planned_step_ns(run, test), done = (double)pace->done;
		double steps = fmax((double)pace->steps - done, 0), own_ns = (double)pace->spent_ns;
		double now_ns =
			test == run->stepping ? (double)(clock_now_ns() - run->step_began_ns) : 0;

		if (now_ns > (pace->done ? own_ns / done : plan_ns)) {
			own_ns += now_ns;
			done++;
		}
		spent_ns += own_ns;
		planned_ns += done * plan_ns;
		if (done > 0)
			left_ns += fmax(steps * own_ns / done - now_ns, 0);
		else
			unbegun_ns += steps * plan_ns;
	}
	return nearest_count(left_ns + unbegun_ns * (planned_ns > 0 ? spent_ns / planned_ns : 1));
}
