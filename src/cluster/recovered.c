#include "cluster/recovered.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/system.h"
#include "cluster/locations.h"
#include "cluster/suspects.h"
#include "judge/intermittent.h"
#include "spec/hostlist.h"

enum { TIMES_TOLD = 6, FAILURES_TOLD = 3 };

/* The first group is the one that the streams had in common, and the second is all the others. */
static void add_groups(const struct cluster_run *run, const struct rail *rail,
		       const struct contention *found, struct fleet_contention *added)
{
	struct host_group groups[2] = { 0 };

	for (uint32_t rank = 0; rank < rail->matrix.nodes; rank++)
		if (found->is_member[rank] || !rail->matrix.is_out[rank])
			strings_add(&groups[!found->is_member[rank]].hosts, "%s",
				    run->coordinator.nodes[rank].name.s);
	*LIST_ADD(added->groups) = groups[0];
	*LIST_ADD(added->groups) = groups[1];
	added->hostlist = hostlist_compress(&groups[0].hosts);
}

static void tell_contention(const struct cluster_run *run, const struct rail *rail,
			    const struct contention *found, struct fleet_contention *added)
{
	enum membership *memberships = locate_members(&rail->matrix, &rail->explanation, NOBODY);
	char reason[REASON_MAX] = "";
	size_t inferred = 0;

	for (const struct pair *pair = rail->matrix.pairs;
	     pair < rail->matrix.pairs + rail->matrix.count; pair++)
		inferred += pair->is_contended && !pair->retests && contention_parts(found, pair);
	TEXT_APPEND(reason,
		    "%zu pairs %s these hosts gave %s each when they ran at once, and %s alone, in "
		    "[%s] at %s: %.1f to 1; if that is not by design, ",
		    found->pairs, found->group_sends ? "from" : "to",
		    unit_text(UNIT_BYTES_PER_S, found->loaded).s,
		    unit_text(UNIT_BYTES_PER_S, found->alone).s, added->section,
		    size_text(added->size).s, added->oversubscription);
	for (uint32_t rank = 0; rank < rail->matrix.nodes; rank++)
		memberships[rank] = found->is_member[rank] ? IN_GROUP : memberships[rank];
	locations_tell_uplinks(run, rail, memberships, false, &added->switch_name, reason);
	free(memberships);
	if (inferred)
		TEXT_APPEND(reason, "; %s more slow pairs across were not retested alone",
			    count_text(inferred).s);
	string_set(&added->reason, reason);
}

void recovered_add_contention(const struct cluster_run *run, const struct rail *rail)
{
	list_for_each(found, rail->matrix.contentions) {
		const struct test_case *test_case = &rail->cases.each[found->case_index];
		struct fleet_contention *added =
			RECORD_ADD(run->cluster->document->fleet.contention, fleet_contention);

		add_groups(run, rail, found, added);
		added->rail = cluster_rail_number(run, rail);
		string_set(&added->section, test_case->section->name);
		added->size = test_case->size;
		added->pairs = (double)found->pairs;
		added->alone_bytes_per_s = found->alone;
		added->loaded_bytes_per_s = found->loaded;
		added->oversubscription = found->alone / found->loaded;
		tell_contention(run, rail, found, added);
	}
}

/* The worst of a pair's first bad figures. */
static struct text first_bad_text(const struct pair_matrix *matrix, uint32_t index)
{
	struct text text = text_format("no figure");
	double worst = INFINITY;

	for (size_t i = 0; i < matrix->case_count * WAYS; i++) {
		const struct case_stats *stats = &matrix->cases[i / WAYS];
		const struct figure *figure = matrix_figure(matrix, index, i / WAYS, i % WAYS);
		struct first_bad first = figure->first_bad;
		double share = metric_share(stats->metric, first.value, figure->usual);

		if (first.marks && share < worst) {
			worst = share;
			text = unit_text(stats->metric->unit, first.value);
		}
	}
	return text;
}

static void tell_intermittent(const struct cluster_run *run, const struct rail *rail,
			      const struct intermittent *found, struct fleet_intermittent *added)
{
	char reason[REASON_MAX] = "";

	TEXT_APPEND(reason, "%s with %zu of its %zu partners, and good when retested:",
		    found->missed_limit ? "short of its limits" : "bad", found->pairs.count,
		    found->measured);
	for (size_t i = 0; i < found->pairs.count; i++) {
		uint32_t index = (uint32_t)found->pairs.each[i];
		const struct pair *pair = &rail->matrix.pairs[index];

		strings_add(
			&added->times, "%s",
			system_time_ago_text((double)clock_now_ns() / 1e9 - pair->first_bad_at_s)
				.s);
		strings_add(&added->partners, "%s",
			    run->coordinator.nodes[pair_partner(pair, found->node)].name.s);
		if (i < TIMES_TOLD)
			TEXT_APPEND(reason, "%s %s with %s at %s", i ? "," : "",
				    first_bad_text(&rail->matrix, index).s, added->partners.each[i],
				    added->times.each[i]);
	}
	if (found->pairs.count > TIMES_TOLD)
		TEXT_APPEND(reason, ", and %zu more", found->pairs.count - TIMES_TOLD);
	string_set(&added->reason, reason);
}

void recovered_add_intermittent(const struct cluster_run *run, const struct rail *rail)
{
	struct intermittents all = intermittents_find(&rail->matrix, &rail->explanation);

	list_for_each(found, all) {
		struct fleet_intermittent *added =
			RECORD_ADD(run->cluster->document->fleet.intermittent, fleet_intermittent);
		const char *domain = rail->ranks[found->node].setup.domain;

		string_set(&added->host, run->coordinator.nodes[found->node].name.s);
		string_set(&added->domain, *domain ? domain : rail->domain.s);
		added->node = found->node;
		added->rail = cluster_rail_number(run, rail);
		added->missed_limit = found->missed_limit;
		tell_intermittent(run, rail, found, added);
	}
	intermittents_free(&all);
}

void recovered_warn_of_failures(struct cluster_run *run, const struct rail *rail)
{
	const struct node *nodes = run->coordinator.nodes;
	size_t count = 0;

	if (run->burn_in) /* which has them among its episodes */
		return;
	for (uint32_t i = 0; i < rail->matrix.count; i++) {
		const struct pair *pair = &rail->matrix.pairs[i];

		if (!pair->was_broken || pair->flaws & FLAW_BROKEN)
			continue;
		if (++count <= FAILURES_TOLD)
			cluster_warn(run, "%s with %s worked over %s only after this failure: %s",
				     nodes[pair->a].name.s, nodes[pair->b].name.s,
				     rail_name(rail).s, rail_failure(rail, i)->result.reason);
	}
	if (count > FAILURES_TOLD)
		cluster_warn(run, "%zu more pair%s worked over %s only after a failure",
			     count - FAILURES_TOLD, plural(count - FAILURES_TOLD),
			     rail_name(rail).s);
}
