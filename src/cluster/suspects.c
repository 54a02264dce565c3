#include "cluster/suspects.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/absences.h"
#include "cluster/departures.h"
#include "cluster/locations.h"
#include "cluster/reasons.h"
#include "result/summary.h"
#include "spec/hostlist.h"

static struct fleet *fleet_of(const struct cluster_run *run)
{
	return &run->cluster->document->fleet;
}

static void add_contention(const struct cluster_run *run, const struct finding *finding)
{
	struct fleet_contention *added = RECORD_ADD(fleet_of(run)->contention, fleet_contention);
	const struct test_case *test = &run->tests.each[finding->contention.test];
	struct host_group groups[2] = { 0 };

	for (uint32_t rank = 0; rank < run->hosts.count; rank++)
		if (counts_have(&finding->nodes, rank) ||
		    !cluster_is_out(run, &finding->rails, rank))
			strings_add(&groups[!counts_have(&finding->nodes, rank)].hosts, "%s",
				    rank_name(run, rank));
	*LIST_ADD(added->groups) = groups[0];
	*LIST_ADD(added->groups) = groups[1];
	added->hostlist = hostlist_compress(&groups[0].hosts);
	added->rail = finding->rails.count == 1 ? *finding->rails.each : NOT_SET;
	string_set(&added->section, test->section->name);
	added->size = test->spec->sizes.each->bytes;
	added->pairs = (double)finding->contention.flows;
	added->alone_bytes_per_s = finding->contention.alone;
	added->loaded_bytes_per_s = finding->contention.loaded;
	added->oversubscription = finding->contention.alone / finding->contention.loaded;
	reasons_tell(run, finding, &added->switch_name, &added->reason);
}

static struct fleet_intermittent *intermittent_on(const struct cluster_run *run, uint64_t node,
						  uint64_t rail)
{
	const char *used = run->rails.each[rail].ports[node].setup.domain;

	list_for_each(known, fleet_of(run)->intermittent)
		if (known->node == node && known->rail == rail)
			return known;

	struct fleet_intermittent *added =
		RECORD_ADD(fleet_of(run)->intermittent, fleet_intermittent);

	added->node = node;
	added->rail = rail;
	string_set(&added->host, rank_name(run, node));
	string_set(&added->domain, *used ? used : run->rails.each[rail].domain.s);
	return added;
}

/* An entry is of one rail, so figures of several rails together are only in the suspect. */
static void add_intermittent(const struct cluster_run *run, const struct finding *finding,
			     const char *reason)
{
	list_for_each(proof, finding->proofs) {
		const struct counts *rails = &run->judge.log.tests.each[proof->test].rails;

		if (rails->count > 1)
			continue;

		struct fleet_intermittent *entry =
			intermittent_on(run, *finding->nodes.each, *rails->each);

		strings_add(&entry->times, "%s", reasons_time(run, proof).s);
		strings_add(&entry->partners, "%s",
			    rank_name(run, partner_in(proof, (uint32_t)entry->node)));
		entry->missed_limit |= proof->reading.marks & MARK_LIMIT;
		string_set(&entry->reason, reason);
	}
}

/* A verdict is made of results, so a fault that failed none gets one of its own. */
static void add_result(const struct cluster_run *run, const struct finding *finding,
		       const char *reason)
{
	bool is_absent = finding->symptom == SYMPTOM_ABSENT && absence_lasts(run, finding);
	int status = is_absent ? STATUS_ERROR : STATUS_MISSED;

	if (!is_absent && run->cluster->document->origin.verdict == VERDICT_FAIL)
		return;
	if (finding->nodes.count) {
		cluster_add_error(run, status, "%s%s %s",
				  fleet_node_name(fleet_of(run), *finding->nodes.each).s,
				  is_absent ? "" : ":", reason)
			->node = *finding->nodes.each;
		return;
	}
	test_case_label(&run->tests.each[finding->proofs.each->test], finding->proofs.each->flow,
			cluster_add_error(run, status, "%s", reason));
}

static void add_to_rails(const struct cluster_run *run, const struct finding *finding)
{
	list_for_each(rail, finding->rails) {
		const char **reason = &fleet_of(run)->rails.each[*rail].reason;

		string_append(reason, "%s", **reason ? "; also, " : "");
		reasons_tell(run, finding, NULL, reason);
		add_result(run, finding, *reason);
	}
}

/* Findings of one component make one suspect, unless each is of a rail of its own. */
struct dossier {
	LIST(const struct finding *) findings;
	struct counts rails;
	bool is_of_host; /* and so of no rail */
};

static bool is_of_suspect(const struct finding *finding)
{
	return finding_is_fault(finding) && finding->nodes.count && !finding->is_absorbed;
}

static bool belongs(const struct dossier *dossier, const struct finding *finding)
{
	const struct counts *nodes = &(*dossier->findings.each)->nodes;

	return is_of_suspect(finding) && finding->nodes.count == nodes->count &&
	       !memcmp(finding->nodes.each, nodes->each, nodes->count * sizeof(*nodes->each)) &&
	       (dossier->is_of_host || dossier->rails.count > 1 || finding->rails.count > 1 ||
		rails_overlap(&finding->rails, &dossier->rails));
}

/* Each finding may add rails, so that one which was passed over now belongs. */
static struct dossier gather(struct cluster_run *run, struct finding *next)
{
	struct dossier dossier = { 0 };

	while (next) {
		/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
		*LIST_ADD(dossier.findings) = next;
		dossier.is_of_host |= !next->rails.count;
		list_for_each(rail, next->rails)
			counts_insert(&dossier.rails, *rail);
		next->is_absorbed = true;
		next = NULL;
		list_for_each(finding, run->judge.findings)
			if (!next && belongs(&dossier, finding))
				next = finding;
	}
	return dossier;
}

static void name_culprit(const struct cluster_run *run, const struct dossier *dossier,
			 struct fleet_suspect *suspect)
{
	static const enum suspect_kind kinds[] = { [COMPONENT_NODE] = SUSPECT_NODE,
						   [COMPONENT_LINK] = SUSPECT_LINK,
						   [COMPONENT_GROUP] = SUSPECT_GROUP,
						   [COMPONENT_SWITCH] = SUSPECT_GROUP };
	const struct finding *first = *dossier->findings.each;
	struct culprit *culprit = &suspect->culprit;

	culprit->kind = kinds[first->component];
	suspect->rail =
		dossier->rails.count == 1 && !dossier->is_of_host ? *dossier->rails.each : NOT_SET;
	list_for_each(node, first->nodes) {
		*LIST_ADD(suspect->nodes) = *node;
		if (*node < run->hosts.count)
			*LIST_ADD(culprit->ranks) = *node;
		if (*fleet_of(run)->nodes.each[*node].host)
			strings_add(&culprit->hosts, "%s", fleet_of(run)->nodes.each[*node].host);
		for (size_t i = 0; !dossier->is_of_host && i < dossier->rails.count; i++) {
			const struct rail *rail = &run->rails.each[dossier->rails.each[i]];
			const char *used = rail->ports[*node].setup.domain;

			if (*used || *rail->domain.s)
				strings_add_once(&culprit->domains, *used ? used : rail->domain.s);
		}
	}
	culprit->hostlist = hostlist_compress(&culprit->hosts);
}

static void take_finding(const struct cluster_run *run, const struct finding *finding,
			 struct fleet_suspect *suspect)
{
	const char *direction = reasons_direction(finding), *reason = no_string;

	reasons_tell(run, finding, &suspect->culprit.switch_name, &reason);
	string_append(&suspect->reason, "%s%s", *suspect->reason ? "; also, " : "", reason);
	add_result(run, finding, reason);
	suspect->absent |= finding->symptom == SYMPTOM_ABSENT && absence_lasts(run, finding);
	if (finding->shows == SHOWS_SOMETIMES && finding->nodes.count == 1)
		add_intermittent(run, finding, reason);
	string_free(reason);
	suspect->intermittent |= finding->shows == SHOWS_SOMETIMES;
	if (finding->shows != SHOWS_ALWAYS || !finding->proofs.count)
		return;
	string_set(&suspect->direction,
		   *suspect->direction && strcmp(suspect->direction, direction) != 0 ? "both"
										     : direction);
	if (!suspect->reproduce.count && finding->proofs.each->width == 1)
		reproduce_add(run, finding->proofs.each, suspect);
}

/* A node keeps the first reason that it gets. */
static void mark_nodes(const struct cluster_run *run, const struct fleet_suspect *suspect)
{
	list_for_each(index, suspect->nodes) {
		struct fleet_node *node = &fleet_of(run)->nodes.each[*index];
		bool is_present = *index < run->hosts.count &&
				  run->coordinator.nodes[*index].presence == NODE_PRESENT;

		if (node->suspect != NOT_SET)
			continue;
		node->status = suspect->absent && !is_present ? NODE_MISSING : NODE_SUSPECT;
		string_set(&node->reason, suspect->reason);
		node->suspect = (uint64_t)(suspect - fleet_of(run)->suspects.each);
	}
}

static void add_suspect(struct cluster_run *run, struct finding *first)
{
	struct fleet_suspect *suspect = RECORD_ADD(fleet_of(run)->suspects, fleet_suspect);
	const struct burn_in *burn_in = &run->cluster->document->burn_in;
	struct dossier dossier = gather(run, first);
	char history[TITLE_MAX] = "";

	name_culprit(run, &dossier, suspect);
	if (first->nodes.count == 1 && *first->nodes.each < burn_in->nodes.count)
		node_history_describe(&burn_in->nodes.each[*first->nodes.each], history,
				      sizeof(history));
	string_set(&suspect->reason, history);
	list_for_each(finding, dossier.findings)
		take_finding(run, *finding, suspect);
	for (size_t i = 0; !suspect->absent && i < dossier.rails.count; i++)
		departures_add(run, &run->rails.each[dossier.rails.each[i]], suspect);
	locations_add_to_suspect(run, fleet_of(run), suspect);
	mark_nodes(run, suspect);
	free(dossier.findings.each);
	free(dossier.rails.each);
}

/* A pair may have failed again and again while one of its ends was at fault. */
static void absorb_links(struct judge *judge)
{
	list_for_each(link, judge->findings) {
		if (link->component != COMPONENT_LINK)
			continue;

		bool *is_blamed = findings_flag_nodes(judge, &link->rails);

		link->is_absorbed =
			is_blamed[link->nodes.each[0]] || is_blamed[link->nodes.each[1]];
		free(is_blamed);
	}
}

/* Nodes come before links and groups, and each kind is in the order of the ranks. */
static int in_order(const void *left, const void *right, void *findings)
{
	const struct finding *a = (struct finding *)findings + *(const uint32_t *)left;
	const struct finding *b = (struct finding *)findings + *(const uint32_t *)right;

	if (a->component != b->component)
		return (int)a->component - (int)b->component;
	if (a->nodes.count && b->nodes.count && *a->nodes.each != *b->nodes.each)
		return *a->nodes.each < *b->nodes.each ? -1 : 1;
	return a < b ? -1 : 1;
}

void suspects_add(struct cluster_run *run)
{
	absorb_links(&run->judge);
	list_for_each(rail, run->rails)
		if (rail->placement.leaves)
			locate_slow_leaves(&run->judge, &rail->placement,
					   cluster_rail_number(run, rail));

	uint32_t *order = random_sequence(run->judge.findings.count, NULL);

	qsort_r(order, run->judge.findings.count, sizeof(*order), in_order,
		run->judge.findings.each);
	for (size_t i = 0; i < run->judge.findings.count; i++) {
		struct finding *finding = &run->judge.findings.each[order[i]];

		if (!finding_is_fault(finding))
			add_contention(run, finding);
		else if (finding->component == COMPONENT_FABRIC)
			add_to_rails(run, finding);
		else if (is_of_suspect(finding))
			add_suspect(run, finding);
	}
	free(order);
	fleet_list_excluded(fleet_of(run));
}
