#include "harm.h"

#include <stdlib.h>

#define SEVERE_SHARE 0.85
#define GOOD_SHARE 0.97
#define UNEVEN_SHARE 0.5
#define MARGIN 0.025	    /* between a bound and a figure that is clearly past it */
#define LATENCY_MARGIN 1.25 /* the same, as a factor */
#define STALL_NS NS_PER_S
#define NOTICE_NS (500 * NS_PER_MS) /* in which a heartbeat tells what a host has seen */

/* The flows of a run that are alike. */
struct cohort {
	const struct entry *like;
	size_t good;
	double least_contended; /* the lowest rate that contention alone left one, or ABSENT */
	bool is_in_baseline;	/* which was taken on a sound fabric */
};

struct cohorts {
	struct cohort *each;
	size_t count;
};

bool entries_are_alike(const struct entry *a, const struct entry *b)
{
	return a->test == b->test && a->size == b->size && a->rail == b->rail &&
	       a->is_ping == b->is_ping;
}

static bool misses_limit(const struct entry *entry, double luck)
{
	const struct scenario_test *test = entry->test;

	return test && !entry->is_load &&
	       (entry->bytes_per_s / luck < (1 - MARGIN) * test->least_bytes_per_s ||
		(test->most_us > 0 && entry->latency_us * luck > (1 + MARGIN) * test->most_us));
}

bool entry_misses_limit(const struct entry *entry)
{
	return misses_limit(entry, 1);
}

static bool is_broken(const struct entry *entry)
{
	return !entry->is_whole || entry->stall_ns >= STALL_NS;
}

bool entry_is_harmed(const struct entry *entry)
{
	return entry->culprit != NOT_SET && (is_broken(entry) || entry->share < GOOD_SHARE);
}

static bool baseline_has(const struct outcome *baseline, const struct entry *like)
{
	if (!baseline || baseline->ledger.faults.count)
		return false;
	list_for_each(entry, baseline->ledger.entries)
		if (entries_are_alike(entry, like))
			return true;
	return false;
}

static struct cohort *cohort_of(struct cohorts *cohorts, const struct outcome *outcome,
				const struct entry *entry)
{
	list_for_each(cohort, *cohorts)
		if (entries_are_alike(cohort->like, entry))
			return cohort;
	struct cohort *added = LIST_ADD(*cohorts);

	*added = (struct cohort){ entry, .least_contended = ABSENT,
				  .is_in_baseline = baseline_has(outcome->baseline, entry) };
	return added;
}

/* The share of its speed under which a flow must stand out, by the run's own standards too. */
static double severe_share(const struct outcome *outcome, const struct entry *entry)
{
	if (entry->is_ping)
		return 1 / (LATENCY_MARGIN *
			    json_number_at(outcome->document, "cluster.outlier_latency"));
	return MIN(SEVERE_SHARE,
		   json_number_at(outcome->document, "cluster.outlier_bandwidth") - 2 * MARGIN);
}

/* A pattern is held to a baseline by its total, and not flow by flow. */
static bool misses_baseline(const struct outcome *outcome, const struct cohort *cohort,
			    const struct entry *entry)
{
	double tolerance = json_number_at(outcome->document, "cluster.tolerance");
	double least = entry->is_of_overlap ? 0.5 : 1 - tolerance - MARGIN;

	return cohort->is_in_baseline && entry->share <= least && entry->share_alone <= least;
}

/*
 * Where the run has shown contention, a figure that is like those of contention could be told from
 * them only by a retest. That finds a fault only if it is still there, and on the path that is
 * taken.
 */
static bool hides_in_contention(const struct outcome *outcome, const struct cohort *cohort,
				const struct entry *entry, const struct fault *fault)
{
	bool has_contention = false;

	list_for_each(group, outcome->contention)
		has_contention |= group->rails >> entry->rail & 1;
	return has_contention && (fault->for_ns != NEVER || fault->spine != NOT_SET) &&
	       entry->bytes_per_s >= UNEVEN_SHARE * cohort->least_contended;
}

static void note_partner(struct harm *harm, const struct entry *entry)
{
	uint32_t partner = entry->from == harm->host ? entry->to : entry->from;

	for (size_t i = 0; i < harm->partner_count; i++)
		if (harm->partners[i] == partner)
			return;
	if (harm->partner_count < TELLING && entry->is_only_flow)
		harm->partners[harm->partner_count++] = partner;
}

/* What is slow only beside other flows, and between switches, may be put down to contention. */
static void count(const struct outcome *outcome, const struct cohort *cohort,
		  const struct entry *entry, struct harm *harm)
{
	double severe = severe_share(outcome, entry);
	bool misses =
		misses_limit(entry, entry->screen_luck) || misses_baseline(outcome, cohort, entry);
	bool stands_out = entry->joint_share <= severe && cohort->good >= TELLING;
	bool is_bad_alone = entry->share_alone <= MAX(severe, entry->share + MARGIN);

	harm->first = harm->first ? harm->first : entry;
	harm->is_of_one_pair &=
		MIN(entry->from, entry->to) == MIN(harm->first->from, harm->first->to) &&
		MAX(entry->from, entry->to) == MAX(harm->first->from, harm->first->to);
	if (entry->is_whole && harm->fault->effect == EFFECT_FROZEN)
		return; /* a rank that pauses for less than the timeout is waiting for its CPU */
	if (entry->is_echo)
		return;
	if ((is_broken(entry) || misses) && !entry->is_contended)
		note_partner(harm, entry);
	harm->breaks += is_broken(entry);
	if (is_broken(entry) || entry->is_load || entry->is_starved ||
	    (entry->is_ping && entry->stall_ns) || entry->starts_late ||
	    hides_in_contention(outcome, cohort, entry, harm->fault) ||
	    (!is_bad_alone &&
	     (outcome_blames_contention(outcome, entry) || outcome_blames_rails(outcome, entry))))
		return;
	harm->misses += misses;
	harm->outliers += stands_out;
	harm->bad_alone += (misses || stands_out) && is_bad_alone;
}

static bool was_used(const struct ledger *ledger, const struct fault *fault)
{
	list_for_each(entry, ledger->entries)
		if (fault_is_on_rail(fault, entry->rail))
			return true;
	return false;
}

static bool limits_errors(const struct scenario *scenario)
{
	list_for_each(test, scenario->tests)
		if (test->allows_no_errors)
			return true;
	return false;
}

static bool shows_at_hosts(const struct ledger *ledger, const struct fault *fault)
{
	/* A host that stays cut off cannot tell of its port either. */
	bool is_only_silent = fault->effect == EFFECT_FROZEN ||
			      (fault->effect == EFFECT_CUT && fault_is_on(fault, ledger->end_ns));
	uint64_t silence_ns = is_only_silent ? ledger->timeout_ns + NS_PER_MS : 0;
	uint64_t last_ns = ledger->end_ns - MIN(ledger->end_ns, NOTICE_NS + silence_ns);

	if (fault->component == COMPONENT_BUS || !fault_is_at_hosts(fault) ||
	    fault->from_ns >= last_ns || fault->for_ns <= silence_ns || !was_used(ledger, fault))
		return false;
	if (fault->effect == EFFECT_LOSSY)
		return limits_errors(ledger->scenario) && fault_overlaps(fault, NOTICE_NS, last_ns);
	return fault->effect >= EFFECT_DOWN &&
	       (fault->from_ns > NOTICE_NS || fault->for_ns == NEVER);
}

/* `places` gets the place of each fault's harm at each host, counted from 1. */
static struct harms list_harms(const struct ledger *ledger, size_t *places)
{
	size_t nodes = ledger->scenario->blueprint.nodes;
	struct harms harms = { 0 };

	list_for_each(fault, ledger->faults) {
		bool is_at_hosts = fault_is_at_hosts(fault), shows = shows_at_hosts(ledger, fault);

		for (size_t host = 0; host < nodes; host++, places++) {
			if (!fault_overlaps(fault, 0, ledger->end_ns) ||
			    (is_at_hosts ? !fault->hosts[host] || !ledger->hosts[host].has_rank
					 : host > 0))
				continue;
			*LIST_ADD(harms) =
				(struct harm){ fault, is_at_hosts ? host : NOT_SET,
					       .shows_at_host = shows, .is_of_one_pair = true };
			*places = harms.count;
		}
	}
	return harms;
}

struct harms harms_find(const struct outcome *outcome)
{
	const struct ledger *ledger = &outcome->ledger;
	size_t nodes = outcome_blueprint(outcome)->nodes;
	size_t *places = allocate(ledger->faults.count * nodes + 1, sizeof(*places));
	struct harms harms = list_harms(ledger, places);
	struct cohorts cohorts = { 0 };

	list_for_each(entry, ledger->entries) {
		struct cohort *cohort = cohort_of(&cohorts, outcome, entry);

		cohort->good += entry->share >= GOOD_SHARE && entry->share_alone >= GOOD_SHARE;
		if (entry->is_contended && entry->share >= GOOD_SHARE)
			cohort->least_contended = fmin(cohort->least_contended, entry->bytes_per_s);
	}
	list_for_each(entry, ledger->entries) {
		if (!entry_is_harmed(entry))
			continue;
		bool is_at_hosts = fault_is_at_hosts(&ledger->faults.each[entry->culprit]);
		const size_t *own = &places[entry->culprit * nodes];
		size_t at[] = { own[is_at_hosts ? entry->from : 0],
				is_at_hosts ? own[entry->to] : 0 };

		for (size_t i = 0; i < COUNT_OF(at); i++)
			if (at[i])
				count(outcome, cohort_of(&cohorts, outcome, entry), entry,
				      &harms.each[at[i] - 1]);
	}
	free(cohorts.each);
	free(places);
	return harms;
}

struct text harm_title(const struct outcome *outcome, const struct harm *harm)
{
	size_t number = outcome->command->first_fault +
			(size_t)(harm->fault - outcome->ledger.faults.each) + 1;

	return harm->host == NOT_SET
		       ? text_format("fault %zu", number)
		       : text_format("fault %zu, at %s,", number, host_name(harm->host).s);
}
