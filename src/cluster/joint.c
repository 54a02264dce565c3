#include "cluster/joint.h"

#include <string.h>

#include "cluster/section.h"
#include "judge/turns.h"
#include "spec/hostlist.h"

/* All pairs are the same pairs in any order, so there the leader's order will do. */
static bool has_same_pairs(const struct cluster_run *run, const struct rail *a,
			   const struct rail *b)
{
	const struct schedule *ours = &a->schedule, *theirs = &b->schedule;

	if (run->pairing.kind == PAIRING_ALL && !run->cluster->options->fleet.retest)
		return true;
	return ours->count && ours->count == theirs->count &&
	       !memcmp(ours->matches, theirs->matches, ours->count * sizeof(*ours->matches));
}

static bool can_join(const struct cluster_run *run, const struct rail *leader,
		     const struct rail *rail)
{
	if (!leader->swept.count || !*leader->domain.s || !*rail->domain.s ||
	    strcmp(leader->provider.s, rail->provider.s) != 0 ||
	    leader->tests.count != rail->tests.count || !has_same_pairs(run, leader, rail))
		return false;
	for (size_t i = 0; i < rail->tests.count; i++) {
		const struct test_case *ours = &run->tests.each[leader->tests.each[i]];
		const struct test_case *theirs = &run->tests.each[rail->tests.each[i]];

		if (ours->section != theirs->section ||
		    ours->spec->sizes.each->bytes != theirs->spec->sizes.each->bytes ||
		    leader->swept.count >= section_rails_at_once(ours->section, &run->pairing))
			return false;
	}
	return rail->tests.count;
}

/* Returns the place of a test that runs each rail's test of this number. */
static size_t add_joint_test(struct cluster_run *run, const struct rail *leader, size_t number)
{
	struct test_case *test = LIST_ADD(run->tests);
	struct test_log *logged = LIST_ADD(run->judge.log.tests);
	const struct test_case *first = &run->tests.each[leader->tests.each[number]];
	const struct test_log *like = test_log_of(run, first);

	*test = (struct test_case){ first->section, .spec = allocate(1, sizeof(struct spec)) };
	*test->spec = *first->spec;
	*test->spec->domain = '\0';
	*logged = (struct test_log){ like->metric, .placement = like->placement,
				     .is_directed = like->is_directed, .screens = like->screens };
	list_for_each(each, leader->swept) {
		const struct rail *rail = &run->rails.each[*each];

		*LIST_ADD(logged->rails) = *each;
		*LIST_ADD(logged->members) = rail->tests.each[number];
		TEXT_APPEND(test->spec->domain, "%s%s", rail == leader ? "" : ",", rail->domain.s);
	}
	return run->tests.count - 1;
}

void joint_plan(struct cluster_run *run)
{
	list_for_each(rail, run->rails) {
		struct rail *leader = run->rails.each;

		while (leader < rail && !can_join(run, leader, rail))
			leader++;
		*LIST_ADD(leader->swept) = cluster_rail_number(run, rail);
	}
	list_for_each(rail, run->rails) {
		for (size_t i = 0; rail->swept.count && i < rail->tests.count; i++) {
			size_t test = rail->swept.count > 1 ? add_joint_test(run, rail, i)
							    : rail->tests.each[i];

			*LIST_ADD(rail->steps) = test;
		}
	}
}

static void warn_of_turns(struct cluster_run *run, const struct test_case *test,
			  const struct strings *hosts, const struct turn_record *worst)
{
	enum unit unit = test_log_of(run, test)->metric->unit;
	const char *list = hostlist_compress(hosts);
	struct text why = worst->together > 0
				  ? text_format("one gave %s beside others, and %s alone",
						unit_text(unit, worst->together).s,
						unit_text(unit, worst->alone).s)
				  : text_format("they failed as one test, and worked one by one");

	cluster_warn(run, "the rails of %s took %u turns in [%s] at %s, as they %s: %s", list,
		     worst->turns, test->section->name, size_text(test->spec->sizes.each->bytes).s,
		     worst->lacked_cpus	   ? "lack the CPUs to run at once"
		     : worst->together > 0 ? "slow each other, as ports behind one PCIe link do"
					   : "cannot run at once",
		     why.s);
	string_free(list);
}

void joint_describe(struct cluster_run *run, struct fleet *fleet)
{
	list_for_each(test, run->tests) {
		const struct test_log *logged = test_log_of(run, test);
		const struct turn_record *worst = NULL;
		struct strings hosts = { 0 };

		fleet->cluster.rails_at_once = fmax(fleet->cluster.rails_at_once,
						    if_positive((double)logged->members.count));
		for (uint32_t rank = 0; rank < run->hosts.count; rank++) {
			const struct turn_record *own = turns_of_node(logged, rank);
			double *most = &fleet->nodes.each[rank].rail_turns;

			if (!own)
				continue;
			*most = fmax(*most, own->turns);
			worst = !worst || own->turns > worst->turns ? own : worst;
			strings_add(&hosts, "%s", rank_name(run, rank));
		}
		if (worst)
			warn_of_turns(run, test, &hosts, worst);
		strings_free(&hosts);
	}
}
