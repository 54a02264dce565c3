/* Rule 3: no healthy component is named, and none twice. And a steady fault is named exactly. */
#include "rules.h"

#include <string.h>

static bool is_kind(const struct claim *claim, const char *kind)
{
	return !strcmp(claim->kind, kind);
}

static bool is_on_rails(const struct fault *fault, const struct claim *claim)
{
	return fault->effect != EFFECT_BUSY &&
	       (fault->rail == NOT_SET || claim->rails >> fault->rail & 1);
}

/* Nothing tells the uplinks of one of two leaves from those of the other. */
static bool is_behind(const struct blueprint *blueprint, const struct fault *fault, uint32_t host)
{
	return fault->component >= COMPONENT_UPLINKS &&
	       (fault->hosts[host] || blueprint_leaves(blueprint) == 2);
}

/* A host with a fault of its own cannot show that the others of its leaf are sound. */
static bool is_witness(const struct ledger *ledger, size_t host)
{
	list_for_each(fault, ledger->faults)
		if (fault_is_at_hosts(fault) && fault->hosts[host])
			return false;
	return ledger->hosts[host].has_rank;
}

static bool is_alone_on_leaf(const struct review *review, uint32_t host)
{
	const struct blueprint *blueprint = outcome_blueprint(review->outcome);
	size_t first = blueprint_leaf(blueprint, host) * blueprint->leaf_nodes, count = 0;

	for (size_t each = first; each < MIN(first + blueprint->leaf_nodes, blueprint->nodes);
	     each++)
		count += each != host && is_witness(review->ledger, each);
	return !count;
}

/* A fault between switches may be laid to a group behind it, which can be one host. */
static bool may_be_named(const struct review *review, const struct claim *claim, uint32_t host)
{
	const struct blueprint *blueprint = outcome_blueprint(review->outcome);

	list_for_each(fault, review->ledger->faults)
		if (is_on_rails(fault, claim) && fault_overlaps(fault, 0, review->ledger->end_ns) &&
		    ((fault_is_at_hosts(fault) && fault->hosts[host]) ||
		     (is_behind(blueprint, fault, host) &&
		      (!is_kind(claim, "node") || is_alone_on_leaf(review, host)))))
			return true;
	return false;
}

/* Any fault that only this pair has met may be laid to its link. */
static bool link_may_be_named(const struct review *review, const struct claim *claim)
{
	list_for_each(harm, review->harms)
		if (harm->first && harm->is_of_one_pair && is_on_rails(harm->fault, claim) &&
		    claim->hosts[harm->first->from] && claim->hosts[harm->first->to])
			return true;
	return false;
}

static bool is_fair(const struct review *review, const struct claim *claim)
{
	if (is_kind(claim, "link"))
		return link_may_be_named(review, claim);
	for (uint32_t host = 0; host < outcome_blueprint(review->outcome)->nodes; host++)
		if (claim->hosts[host] && !may_be_named(review, claim, host))
			return false;
	return true;
}

static bool has_narrow_bus(const struct review *review)
{
	const struct blueprint *blueprint = outcome_blueprint(review->outcome);

	list_for_each(fault, review->ledger->faults)
		if (fault->component == COMPONENT_BUS)
			return true;
	return blueprint->bus < blueprint->link * (double)blueprint->rails;
}

static void check_claims(const struct review *review, const struct claims *claims)
{
	size_t nodes = outcome_blueprint(review->outcome)->nodes;

	list_for_each(claim, *claims) {
		const char *reason = json_text_at(claim->json, "reason");

		if (!is_fair(review, claim))
			breaches_add(review->breaches, BREACH_INNOCENT, "%s is named: %s",
				     claim_title(claim).s, reason);
		if (strstr(reason, "good apart") && !has_narrow_bus(review))
			breaches_add(review->breaches, BREACH_WRONG_CAUSE,
				     "the rails of %s share nothing narrow: %s",
				     claim_title(claim).s, reason);
		for (const struct claim *other = claims->each; other < claim; other++)
			if (other->rails & claim->rails && other->ends[0] == claim->ends[0] &&
			    !memcmp(other->hosts, claim->hosts, nodes))
				breaches_add(review->breaches, BREACH_TWICE,
					     "%s is named twice on one rail", claim_title(claim).s);
	}
}

/* A group may lack a member of its leaf, but then it has none of another leaf. */
static bool mixes_leaves(const struct review *review, const struct claim *group)
{
	const struct blueprint *blueprint = outcome_blueprint(review->outcome);
	size_t leaves = 0, split_leaves = 0;

	for (size_t first = 0; first < blueprint->nodes; first += blueprint->leaf_nodes) {
		bool has_member = false, has_other = false;

		for (size_t host = first;
		     host < MIN(first + blueprint->leaf_nodes, blueprint->nodes); host++) {
			has_member |= group->hosts[host];
			has_other |= !group->hosts[host] && review->ledger->hosts[host].has_rank &&
				     !may_be_named(review, group, (uint32_t)host);
		}
		leaves += has_member;
		split_leaves += has_member && has_other;
	}
	return leaves > 1 && split_leaves;
}

static bool had_contention(const struct ledger *ledger)
{
	list_for_each(entry, ledger->entries)
		if (entry->is_contended)
			return true;
	return false;
}

static void check_contention(const struct review *review)
{
	list_for_each(group, review->outcome->contention) {
		if (!had_contention(review->ledger))
			breaches_add(review->breaches, BREACH_WRONG_CAUSE,
				     "no uplink was full, and yet there is %s",
				     claim_title(group).s);
		else if (mixes_leaves(review, group))
			breaches_add(review->breaches, BREACH_INNOCENT,
				     "the group of %s mixes the hosts of several leaves",
				     claim_title(group).s);
	}
}

static void check_turns(const struct review *review)
{
	const struct blueprint *blueprint = outcome_blueprint(review->outcome);

	for (uint32_t host = 0; host < blueprint->nodes; host++)
		if (review->outcome->takes_turns[host] && !has_narrow_bus(review) &&
		    !(blueprint->cpus > 0))
			breaches_add(review->breaches, BREACH_WRONG_CAUSE,
				     "the rails of %s share nothing narrow, and yet took turns",
				     host_name(host).s);
}

/* Limits that hold under load are missed by a taper as they are by a fault. */
static bool misses_limit_under_load(const struct review *review)
{
	list_for_each(entry, review->ledger->entries)
		if (entry->is_contended &&
		    (entry->is_of_overlap || review_is_of(review, "--pairs")) &&
		    entry_misses_limit(entry))
			return true;
	return false;
}

/* Other runs' files and shared CPUs can leave a healthy fleet's run incomplete, with reason. */
static void check_healthy_fleet_passes(const struct review *review)
{
	const struct outcome *outcome = review->outcome;
	bool may_be_incomplete =
		outcome->earlier || outcome->baseline || outcome_blueprint(outcome)->cpus > 0;

	if (review->harms.count || outcome_is(outcome, "pass") ||
	    (may_be_incomplete && !outcome_is(outcome, "fail")) || misses_limit_under_load(review))
		return;
	breaches_add(review->breaches, BREACH_FALSE_ALARM, "nothing is wrong, and it says %s",
		     outcome->verdict_line);
}

/* With a fifth of the hosts at fault, two thirds of the pairs are sound. */
static void check_median_is_not_blamed(const struct review *review)
{
	const json_t *result, *check;
	size_t i, j;

	list_for_each(fault, review->ledger->faults)
		if (!fault_is_at_hosts(fault))
			return;
	if (5 * review_faulty_hosts(review) > outcome_blueprint(review->outcome)->nodes ||
	    had_contention(review->ledger) || outcome_blueprint(review->outcome)->cpus > 0)
		return;
	json_array_foreach(json_at(review->outcome->document, "results"), i, result)
		json_array_foreach(json_at(result, "checks"), j, check)
			if (json_count_at(result, "pairs") >= TELLING &&
			    !strcmp(json_text_at(check, "name"), "min-bandwidth") &&
			    !strcmp(json_text_at(check, "verdict"), "fail"))
				breaches_add(
					review->breaches, BREACH_WRONG_CAUSE,
					"most pairs are sound, and yet the fleet's median misses "
					"min-bandwidth");
}

/* Whether the suspects together have exactly the fault's hosts, or exactly the others. */
static bool suspects_are(const struct review *review, const struct fault *fault, bool its_hosts)
{
	for (size_t host = 0; host < outcome_blueprint(review->outcome)->nodes; host++) {
		bool is_named = false;

		list_for_each(suspect, review->outcome->suspects)
			is_named |= suspect->hosts[host];
		if (review->ledger->hosts[host].has_rank &&
		    is_named != (fault->hosts[host] == its_hosts))
			return false;
	}
	return true;
}

/* This is asked only of a lone fault, which most hosts are clear of, in a run of its own. */
static void check_steady_fault_is_named(const struct review *review)
{
	const struct blueprint *blueprint = outcome_blueprint(review->outcome);
	const struct fault *fault = review_sole_fault(review);

	if (!fault || !fault_is_steady(fault) || review->outcome->earlier || blueprint->cpus > 0 ||
	    fault->component == COMPONENT_SPINE || fault->spine != NOT_SET ||
	    blueprint->nodes < 4 || 2 * review_faulty_hosts(review) >= blueprint->nodes)
		return;
	list_for_each(harm, review->harms)
		if (!harm->shows_at_host && harm->breaks + harm->bad_alone < TELLING)
			return;
	if (suspects_are(review, fault, true) ||
	    (fault->component == COMPONENT_UPLINKS && blueprint_leaves(blueprint) == 2 &&
	     suspects_are(review, fault, false)))
		return;
	breaches_add(review->breaches, BREACH_INEXACT, "the one steady fault is named as '%s'",
		     json_text_at(review->outcome->document, "cluster.exclude"));
}

void check_blame(const struct review *review)
{
	check_claims(review, &review->outcome->suspects);
	check_claims(review, &review->outcome->intermittent);
	check_contention(review);
	check_turns(review);
	check_healthy_fleet_passes(review);
	check_median_is_not_blamed(review);
	check_steady_fault_is_named(review);
}
