#include "generator.h"

#include <stdlib.h>
#include <string.h>

#include "base/list.h"
#include "plan/schedule.h"
#include "scenario.h"
#include "spec/hostlist.h"

#define STEP_S 0.12 /* about what one test takes one way, with its warm-up */
#define SCREEN_STEP_S 0.015
#define FLOWS_MAX 4000 /* in a cycle of a small fleet, unless it is let off */
#define FAULTS_MAX 3

struct draft {
	FILE *file;
	uint64_t random;

	unsigned nodes, rails, leaf_nodes, leaves, spines;
	double link_mbits;
	bool is_tapered, has_narrow_bus;
	bool gives_no_duration, keeps_rails_apart;
	unsigned unlucky_host; /* faults gather there, since one can hide another */

	const char *size;
	bool has_pairs, has_ping, verifies, uses_gpus, is_heavy;
	double seconds;	   /* about what a run takes */
	char options[128]; /* of every cluster command */
};

static unsigned below(struct draft *draft, unsigned count)
{
	return (unsigned)(random_next(&draft->random) % count);
}

static bool chance(struct draft *draft, unsigned percent)
{
	return below(draft, 100) < percent;
}

static double between(struct draft *draft, double least, double most)
{
	return least + (most - least) * below(draft, 1001) / 1000;
}

#define PICK(draft, type, ...)                                                                     \
	((type[]){ __VA_ARGS__ })[below(draft, COUNT_OF(((type[]){ __VA_ARGS__ })))]
#define PICK_WORD(draft, ...) PICK(draft, const char *, __VA_ARGS__)
#define SAY(draft, ...) fprintf((draft)->file, __VA_ARGS__)

/* Each doubling of the size is as likely as any other. */
static unsigned draw_nodes(struct draft *draft, bool is_large)
{
	unsigned least = is_large ? 64U << below(draft, 6) : 2U << below(draft, 5);

	return least + is_large + below(draft, least + !is_large);
}

/* An uplink is never narrower than a host's link, so that a flow alone is not held back. */
static void draw_leaves(struct draft *draft)
{
	draft->leaf_nodes = draft->nodes;
	draft->leaves = draft->spines = 1;
	if (draft->nodes < 4 || chance(draft, 45))
		return;
	draft->leaf_nodes = 2 + below(draft, MIN(draft->nodes / 2, 32) - 1);
	draft->leaves = (draft->nodes - 1) / draft->leaf_nodes + 1;
	draft->spines = PICK(draft, unsigned, 1, 1, 1, 2, 4);
	draft->is_tapered = chance(draft, 35);
	SAY(draft, " leaf=%u", draft->leaf_nodes);
	if (draft->spines > 1)
		SAY(draft, " spines=%u", draft->spines);
	if (draft->is_tapered)
		SAY(draft, " uplink=%.0fMbit/s",
		    draft->link_mbits *
			    between(draft, 1.1, MAX(1.2, 0.6 * draft->leaf_nodes / draft->spines)));
}

static void draw_fabric(struct draft *draft, uint64_t seed)
{
	draft->nodes = draw_nodes(draft, seed >= FIRST_LARGE_SEED);
	draft->rails = draft->nodes > 256 ? 1 : PICK(draft, unsigned, 1, 1, 1, 1, 2, 2, 4);
	draft->unlucky_host = below(draft, draft->nodes);
	draft->link_mbits = PICK(draft, double, 100, 25000, 400000);
	SAY(draft, "fabric nodes=%u link=%.0fMbit/s", draft->nodes, draft->link_mbits);
	if (draft->rails > 1)
		SAY(draft, " rails=%u", draft->rails);
	if (draft->rails > 1 && draft->has_narrow_bus)
		SAY(draft, " bus=%.0fMbit/s", 0.55 * draft->link_mbits * draft->rails);
	draw_leaves(draft);
	if (draft->nodes >= 6 && draft->nodes <= 32 && !draft->is_tapered && chance(draft, 3))
		SAY(draft, " cpus=%.0fMbit/s", draft->link_mbits * between(draft, 1, 2));
	if (draft->nodes <= 8 && chance(draft, 10))
		SAY(draft, " no-shortcut");
	SAY(draft, " noise=%s seed=%u\n", PICK_WORD(draft, "0.1%", "0.2%", "0.5%"),
	    below(draft, 1000));
}

static void draw_least_bandwidth(struct draft *draft)
{
	double percent = PICK(draft, double, 70, 80, 85);

	if (chance(draft, 50))
		SAY(draft, " min-bandwidth=%.0f%%", percent);
	else
		SAY(draft, " min-bandwidth=%.0fMbit/s", percent / 100 * draft->link_mbits);
}

static void draw_pair_tests(struct draft *draft, bool has_limits)
{
	if (draft->has_ping)
		SAY(draft, "test ping test=lat size=8%s%s\n",
		    draft->gives_no_duration ? "" : " duration=50ms",
		    has_limits && chance(draft, 50) ? " max-p50=6us" : "");
	SAY(draft, "test stream test=bw size=%s", draft->size);
	if (draft->nodes <= 8 && chance(draft, 8)) {
		SAY(draft, " duration=1s interval=250ms%s", has_limits ? " min-sustained=50%" : "");
		draft->seconds *= 5;
	} else if (chance(draft, 8)) {
		SAY(draft, " iterations=%.0f",
		    draft->link_mbits > 100 ? draft->link_mbits / 100 : 20);
	} else if (!draft->gives_no_duration) {
		SAY(draft, " duration=100ms");
	}
	SAY(draft, "%s", draft->keeps_rails_apart ? " rails=apart" : "");
	SAY(draft, "%s", PICK_WORD(draft, "", "", "", "", " op=read", " op=write"));
	SAY(draft, "%s", draft->uses_gpus ? " memory=cuda" : "");
	if (has_limits)
		draw_least_bandwidth(draft);
	SAY(draft, "%s\n", has_limits && chance(draft, 20) ? " max-link-errors=0" : "");
}

/* A taper holds a pattern back by design, so there it has no limit on its speed. */
static void draw_pattern_test(struct draft *draft, bool has_limits)
{
	bool is_together = draft->rails > 1 && chance(draft, 50) && !draft->has_narrow_bus;
	const char *pattern = draft->nodes > 2 && draft->nodes <= 16 && chance(draft, 40)
				      ? PICK_WORD(draft, "incast", "alltoall")
				      : PICK_WORD(draft, "bisection", "ring");

	if (draft->nodes >= 4 && draft->nodes <= 8 && chance(draft, 20)) {
		SAY(draft, "test loaded test=lat size=8 duration=50ms load=%s\n",
		    PICK_WORD(draft, "bisection", "ring", "alltoall"));
		draft->seconds += 3 * draft->rails;
		draft->is_heavy = true;
		return;
	}
	SAY(draft, "test flows test=bw size=%s duration=200ms pattern=%s%s", draft->size, pattern,
	    is_together ? " rails=together" : "");
	if (has_limits && !draft->is_tapered && chance(draft, 70))
		SAY(draft, " min-node-total=%.0fMbit/s",
		    0.7 * draft->link_mbits * (is_together ? draft->rails : 1));
	SAY(draft, "%s\n", has_limits && chance(draft, 25) ? " max-link-errors=0" : "");
	draft->seconds += 0.5 * draft->rails;
}

/* Most larger fleets take a sample of the pairs, so that many more of them can be tried. */
static void draw_pairing(struct draft *draft, unsigned cycles)
{
	unsigned flows_a_round = draft->nodes * draft->rails * 3 / 2 * cycles;
	bool can_meet_all = flows_a_round * draft->nodes <= FLOWS_MAX ||
			    (draft->nodes <= 64 && draft->rails * cycles == 1 && chance(draft, 10));
	unsigned rounds = draft->nodes - 1;

	if (draft->has_pairs && chance(draft, 8)) {
		TEXT_APPEND(draft->options, " --pairs=bisection");
		rounds = 1;
	} else if (draft->has_pairs && !can_meet_all) {
		rounds = CLAMP(FLOWS_MAX / flows_a_round, 3, 8);
		TEXT_APPEND(draft->options, " --pairs=%u", rounds);
	}
	draft->seconds = draft->has_pairs * (draft->gives_no_duration ? SCREEN_STEP_S : STEP_S) *
			 (2 + draft->has_ping) * rounds *
			 (draft->keeps_rails_apart ? draft->rails : 1);
}

static void draw_tests(struct draft *draft, unsigned cycles)
{
	bool has_limits = chance(draft, 55);

	draft->size = draft->link_mbits > 100 ? PICK_WORD(draft, "64k", "1M") : "64k";
	draft->has_pairs = chance(draft, 80);
	draft->has_ping = draft->has_pairs && chance(draft, 60);
	draft->uses_gpus = draft->has_pairs && chance(draft, 12);
	draft->verifies = chance(draft, draft->uses_gpus ? 70 : 30);
	draft->gives_no_duration &= cycles == 1 && !draft->verifies; /* neither is ever screened */
	SAY(draft, "test defaults timeout=%s%s%s%s\n", PICK_WORD(draft, "2s", "3s", "10s"),
	    draft->gives_no_duration ? "" : " warmup=10ms", draft->verifies ? " verify=yes" : "",
	    chance(draft, 30) ? " wait=block" : "");
	draw_pairing(draft, cycles);
	if (draft->leaves > 1 && chance(draft, 50))
		TEXT_APPEND(draft->options, " --topology=topology.conf");
	if (draft->has_pairs)
		draw_pair_tests(draft, has_limits);
	if (!draft->has_pairs || chance(draft, 25))
		draw_pattern_test(draft, has_limits);
}

static void say_hosts(struct draft *draft, const char *key, unsigned count)
{
	uint32_t *order = random_sequence(draft->nodes, &draft->random);
	struct strings names = { 0 };

	if (count == 1 && chance(draft, 50))
		order[0] = draft->unlucky_host;
	for (unsigned i = 0; i < count; i++)
		strings_add(&names, "%s", host_name(order[i]).s);

	const char *list = hostlist_compress(&names);

	SAY(draft, " %s=%s", key, list);
	string_free(list);
	strings_free(&names);
	free(order);
}

/* Only a fault that slows is put on a large share of the fleet: the others would end every test. */
static void draw_component(struct draft *draft, bool is_mild)
{
	unsigned kind = below(draft, 100);

	if (draft->leaves > 1 && kind < 30) {
		bool has_spine = draft->spines > 1 && chance(draft, 60);

		if (!has_spine || chance(draft, 70))
			SAY(draft, " %s=leaf%u", has_spine || kind < 22 ? "uplinks" : "leaf",
			    1 + below(draft, draft->leaves));
		if (has_spine)
			SAY(draft, " spine=spine%u", 1 + below(draft, draft->spines));
	} else if (kind >= 88) {
		say_hosts(draft, "pair", 2);
	} else if (kind >= 78 && draft->rails > 1) {
		say_hosts(draft, "bus", 1);
		return;
	} else {
		say_hosts(draft, "host",
			  is_mild && chance(draft, 25) ? 1 + below(draft, draft->nodes) : 1);
	}
	if (draft->rails > 1 && chance(draft, 60))
		SAY(draft, " rail=eth%u", below(draft, draft->rails));
}

/* Always, from some time on, for a while, or again and again. */
static void draw_times(struct draft *draft, unsigned steady_percent)
{
	double for_s = PICK(draft, double, 1.5, 5, 1.5 * draft->seconds) * between(draft, 0.1, 1);
	bool begins_later = chance(draft, 70);

	if (chance(draft, steady_percent))
		return;
	if (begins_later)
		SAY(draft, " from=%.0fms", 1e3 * between(draft, 0.05, 1.3) * draft->seconds);
	if (begins_later && chance(draft, 25))
		return;
	SAY(draft, " for=%.0fms", 1e3 * for_s);
	if (chance(draft, 45))
		SAY(draft, " every=%.0fms", 1e3 * for_s * between(draft, 2, 8));
}

static void draw_rank_fault(struct draft *draft)
{
	const char *effect = PICK_WORD(draft, "busy=40%", "frozen", "cut", "killed");

	SAY(draft, " %s", effect);
	say_hosts(draft, "host", 1);
	if (*effect == 'k')
		SAY(draft, " from=%.0fms", 1e3 * between(draft, 0.05, 0.8) * draft->seconds);
	else
		draw_times(draft, *effect == 'b' ? 50 : 5);
}

static void draw_link_fault(struct draft *draft)
{
	unsigned kind = below(draft, 100);
	bool is_mild = kind < 70;

	if (draft->verifies && chance(draft, 35)) {
		SAY(draft, " corrupt");
		is_mild = false;
	} else if (!is_mild) {
		SAY(draft, " %s", PICK_WORD(draft, "dead", "down"));
	} else if (kind < 8 && draft->has_ping) {
		SAY(draft, " late=%.0f", between(draft, 3, 10));
	} else if (kind < 18) {
		SAY(draft, " lossy=%s", PICK_WORD(draft, "0.001%", "0.5%", "2%"));
	} else {
		SAY(draft, " slow=%.0f%%", between(draft, 10, 80));
	}
	draw_component(draft, is_mild);
	if (is_mild && chance(draft, 30))
		SAY(draft, " way=%s", PICK_WORD(draft, "out", "in"));
	if (draft->has_ping && kind < 85 && chance(draft, 12))
		SAY(draft, " size=%s", draft->size);
	if (draft->uses_gpus && is_mild && chance(draft, 50))
		SAY(draft, " gpu");
	draw_times(draft, is_mild ? 55 : 35);
}

/* It begins about when the sweep is over, so that only a retest can meet it. */
static void draw_late_fault(struct draft *draft)
{
	SAY(draft, " %s", draft->verifies ? "corrupt" : PICK_WORD(draft, "dead", "slow=50%"));
	SAY(draft, " host=%s", host_name(draft->unlucky_host).s);
	SAY(draft, " from=%.0fms", 1e3 * (draft->seconds + between(draft, 0, 1.5)));
}

static void draw_fault(struct draft *draft, bool is_first)
{
	SAY(draft, "fault");
	if (!is_first && chance(draft, 25))
		draw_late_fault(draft);
	else if (chance(draft, 12))
		draw_rank_fault(draft);
	else
		draw_link_fault(draft);
	SAY(draft, "\n");
}

/* `seeds` gets what it takes to draw each fault again. Gives how many there are. */
static unsigned draw_faults(struct draft *draft, uint64_t seeds[FAULTS_MAX])
{
	unsigned count = PICK(draft, unsigned, 0, 0, 1, 1, 1, 1, 1, 2, 2, FAULTS_MAX);

	for (unsigned i = 0; i < count; i++) {
		seeds[i] = draft->random;
		draw_fault(draft, !i);
	}
	return count;
}

/* Some of the faults are mended, and the others are there for the retest too. */
static void draw_retest(struct draft *draft, const uint64_t *seeds, unsigned count)
{
	SAY(draft, "mend\n");
	for (unsigned i = 0; i < count; i++) {
		struct draft again = *draft;

		again.random = seeds[i];
		if (chance(draft, 40))
			draw_fault(&again, !i);
	}
	SAY(draft, "cluster --retest=1.json%s\n",
	    strstr(draft->options, "--topology") ? " --topology=topology.conf" : "");
}

/* A fault that is too small for any other bound is what a baseline is for. */
static void draw_baseline(struct draft *draft, uint64_t *seeds)
{
	SAY(draft, "cluster%s%s\n", draft->options,
	    !draft->has_ping && chance(draft, 30) ? " --size=16k" : "");
	if (chance(draft, 40)) {
		SAY(draft, "fault slow=%s", PICK_WORD(draft, "92%", "92%", "30%"));
		say_hosts(draft, "host", chance(draft, 60) ? 1 : draft->nodes);
		SAY(draft, "\n");
	} else {
		draw_faults(draft, seeds);
	}
	if (chance(draft, 60))
		SAY(draft, "cluster%s --baseline=1.json\n", draft->options);
	else
		SAY(draft, "cluster%s\nreport 2.json --baseline=1.json\n", draft->options);
}

static void draw_runs(struct draft *draft, unsigned cycles)
{
	uint64_t seeds[FAULTS_MAX];

	if (cycles == 1 && chance(draft, 16)) {
		draw_baseline(draft, seeds);
		return;
	}
	cycles = draft->is_heavy ? MIN(cycles, 3) : cycles;
	draft->seconds *= cycles;

	unsigned count = draw_faults(draft, seeds);

	SAY(draft, "cluster%s", draft->options);
	if (cycles > 1)
		SAY(draft, " --burn-in=%.0fs", ceil(draft->seconds));
	SAY(draft, "\n");
	if (chance(draft, count ? 25 : 5))
		draw_retest(draft, seeds, count);
	else if (chance(draft, 10))
		SAY(draft, "report 1.json\n");
}

/* These come from a sequence of their own, so that the rest of a seed does not depend on them. */
static void draw_habits(struct draft *draft, uint64_t seed)
{
	struct draft own = { .random = ~seed };

	draft->gives_no_duration = chance(&own, 60);
	draft->keeps_rails_apart = chance(&own, 15);
	draft->has_narrow_bus = chance(&own, 10);
}

char *generator_draw(uint64_t seed)
{
	char *text = NULL;
	size_t length = 0;
	struct draft draft = { open_memstream(&text, &length), .random = seed };

	if (!draft.file)
		out_of_memory();
	draw_habits(&draft, seed);
	draw_fabric(&draft, seed);

	unsigned most_cycles = CLAMP(160 / (draft.nodes * draft.rails), 2, 20);
	unsigned cycles = chance(&draft, 22) ? 2 + below(&draft, most_cycles - 1) : 1;

	draw_tests(&draft, cycles);
	draw_runs(&draft, cycles);
	fclose(draft.file);
	return text;
}
