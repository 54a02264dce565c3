/*
 * The confirming loop. It asks for the experiments that tell whose fault a test's bad figures are,
 * the likeliest question first, and makes findings of the answers. It measures nothing itself.
 */
#pragma once

#include "judge/finding.h"

/* Whoever measures for the judge. */
struct tester {
	/* Appends to the log. Gives -1 once the run is being cut short. */
	int (*run)(void *context, const struct experiment *experiment);
	bool (*is_out)(void *context, size_t test, uint32_t node);
	bool (*may_meet)(void *context, struct flow flow);
	void *context;
	size_t concurrency; /* the most flows at once, or 0 for any number */
};

/* A joint test's inquiry comes before those of its members. */
void judge_inquire(struct judge *judge, size_t test_index, const struct tester *tester);

/* The rest is what the questions share. */

struct inquiry {
	struct judge *judge;
	struct test_log *test;
	const struct tester *tester;

	/* The nodes that can be measured and are not blamed, leaf by leaf. */
	LIST(uint32_t) order;
	uint32_t *places; /* each node's in that order, or NOBODY */

	size_t steps;	     /* experiments so far */
	double spare_steps;  /* that are left for questions that the verdict can do without */
	bool can_retest_all; /* it is a sweep, and so small that no excuse need stand untested */
	bool is_over;

	/* What the questions remember from one pass to the next. */
	bool has_contention;
	size_t searches, width, dead_ends, good_margins;
	struct flow_map settled; /* flows of which no more can be learned */
	uint8_t *starved;	 /* for each node: how often it lacked its CPU when alone */
};

/* Bring `order` and `places` up to date with the findings. */
void inquiry_list_nodes(struct inquiry *inquiry);

/* Returns the node that is so many places further in the order, or NOBODY. */
uint32_t inquiry_neighbour(const struct inquiry *inquiry, uint32_t node, int offset);
bool inquiry_may_run(const struct inquiry *inquiry, struct flow flow);

/* Whether any of the test's bad figures has no cause yet. */
bool inquiry_has_doubts(const struct inquiry *inquiry);

/* Hold each of the test's figures to the usual one, and lay the bad ones to known findings. */
void inquiry_mark_all(struct inquiry *inquiry);

/* These return marked observations, which are valid until the next experiment. */
struct observations inquiry_run(struct inquiry *inquiry, struct experiment experiment);
struct observations inquiry_run_together(struct inquiry *inquiry, struct flows flows);

/* The same, but only as long as the test's planned figures are. */
struct observations inquiry_screen(struct inquiry *inquiry, struct flows flows);

/* Run the first of these flows, with as many of the next as can run beside it and do no harm. */
struct observations inquiry_run_batch(struct inquiry *inquiry, const struct observations *pending,
				      bool may_screen);

/* NULL if the flow could not be measured. */
const struct observation *inquiry_run_alone(struct inquiry *inquiry, struct flow flow);

/* Run a flow that ought to be good alone, and a second time if noise may have spoiled it. */
const struct observation *inquiry_run_control(struct inquiry *inquiry, struct flow flow);

/* Run each flow once, side by side where they share no node, and free them. Counts the good. */
size_t inquiry_run_each(struct inquiry *inquiry, struct flows flows);

/*
 * NULL is neither good nor open. A figure counts as good if it is bad only through a fault of the
 * whole fleet.
 */
bool inquiry_is_good(const struct inquiry *inquiry, const struct observation *observation);

static inline bool inquiry_is_open(const struct observation *observation)
{
	return observation && observation_is_open(observation);
}

static inline size_t inquiry_test_index(const struct inquiry *inquiry)
{
	return (size_t)(inquiry->test - inquiry->judge->log.tests.each);
}

/* Maps each flow's key to the place in the log of its latest observation. Free the map. */
struct flow_map inquiry_map_latest(const struct inquiry *inquiry, uint32_t since_experiment);

/* The questions. Those that return a flag give true if they have learned something new. */
bool ask_about_usual(struct inquiry *inquiry);
bool ask_about_fleet(struct inquiry *inquiry);
void ask_about_nodes(struct inquiry *inquiry);
void ask_about_totals(struct inquiry *inquiry);
void ask_about_contention(struct inquiry *inquiry);
void ask_about_oversubscription(struct inquiry *inquiry);
void ask_about_other_links(struct inquiry *inquiry);
bool ask_about_flows(struct inquiry *inquiry);
void ask_about_scattered(struct inquiry *inquiry);
bool ask_about_margins(struct inquiry *inquiry);
void ask_about_undecided(struct inquiry *inquiry);
bool ask_about_groups(struct inquiry *inquiry, uint32_t since_experiment);
void ask_about_conditions(struct inquiry *inquiry, struct finding *finding);
