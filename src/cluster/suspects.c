#include "cluster/suspects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/departures.h"
#include "cluster/gpu_suspects.h"
#include "cluster/locations.h"
#include "cluster/pattern_case.h"
#include "cluster/ports.h"
#include "spec/hostlist.h"

static const char *const direction_words[] = { "both", "sending", "receiving", "both" };

static struct fleet_suspect *add_suspect(const struct cluster_run *run, enum suspect_kind kind)
{
	struct fleet_suspect *suspect =
		RECORD_ADD(run->cluster->document->fleet.suspects, fleet_suspect);

	suspect->culprit.kind = kind;
	return suspect;
}

static void add_member(const struct cluster_run *run, struct fleet_suspect *suspect, size_t index)
{
	const char *host = run->cluster->document->fleet.nodes.each[index].host;

	*LIST_ADD(suspect->nodes) = index;
	if (index < run->coordinator.count)
		*LIST_ADD(suspect->culprit.ranks) = index;
	if (*host)
		strings_add(&suspect->culprit.hosts, "%s", host);
}

void suspects_finish(const struct cluster_run *run, struct fleet_suspect *suspect,
		     enum node_status status, const char *reason)
{
	struct fleet *fleet = &run->cluster->document->fleet;

	string_set(&suspect->reason, reason);
	string_free(suspect->culprit.hostlist);
	suspect->culprit.hostlist = hostlist_compress(&suspect->culprit.hosts);
	list_for_each(index, suspect->nodes) {
		struct fleet_node *node = &fleet->nodes.each[*index];

		if (node->suspect != NOT_SET)
			continue;
		node->status = status;
		string_set(&node->reason, reason);
		node->suspect = (uint64_t)(suspect - fleet->suspects.each);
	}
}

/* What is absent was not measured, so it also gets a result that says so. */
static void add_absence(const struct cluster_run *run, size_t index, const struct rail *rail,
			const char *reason)
{
	struct fleet_suspect *suspect = add_suspect(run, SUSPECT_NODE);
	bool is_present = index < run->coordinator.count &&
			  run->coordinator.nodes[index].presence == NODE_PRESENT;

	add_member(run, suspect, index);
	suspect->absent = true;
	if (rail)
		suspect->rail = cluster_rail_number(run, rail);
	if (rail && *rail->domain.s)
		strings_add(&suspect->culprit.domains, "%s", rail->domain.s);
	suspects_finish(run, suspect, is_present ? NODE_SUSPECT : NODE_MISSING, reason);
	cluster_add_shortfall(run, "%s %s",
			      fleet_node_name(&run->cluster->document->fleet, index).s, reason)
		->node = index;
}

static void check_devices(const struct cluster_run *run, size_t rank)
{
	uint64_t expected = run->cluster->options->fleet.expected_devices;
	struct set domains = { 0 };
	char reason[REASON_MAX];

	list_for_each(rail, run->rails) {
		set_add(&domains, rail->domain.s);
		if (!rail->ranks[rank].lack)
			continue;
		snprintf(reason, sizeof(reason), "cannot use %s: %s", rail_name(rail).s,
			 rail->ranks[rank].lack);
		add_absence(run, rank, rail, reason);
	}
	/* A rail that only this node lacks has been named. These are lacking nearly everywhere. */
	if (domains.count < expected && !run->coordinator.cause.status) {
		snprintf(reason, sizeof(reason),
			 "was tested on %zu of the %zu devices that --expect-devices asks for",
			 domains.count, (size_t)expected);
		add_absence(run, rank, NULL, reason);
	}
	set_free(&domains);
}

static void tell_fate(const struct coordinator *coordinator, size_t rank, char *text)
{
	const struct node *node = &coordinator->nodes[rank];

	if (node->presence == NODE_ABSENT)
		snprintf(text, REASON_MAX,
			 "never arrived: rank %zu did not reach rank 0 %s; check that it started, "
			 "and the route",
			 rank,
			 coordinator->cause.status ? "before the interruption"
						   : "within --startup-timeout");
	else if (node->loss == LOSS_UNSTARTED)
		snprintf(text, REASON_MAX, "could not be started: %s", node->loss_detail);
	else if (node->loss == LOSS_CLOSED)
		snprintf(text, REASON_MAX, "died during the run: its rank %s; see that node's log",
			 node->loss_detail);
	else if (node->loss == LOSS_SILENT)
		snprintf(text, REASON_MAX,
			 "said nothing for %s: it is frozen, or the network to it is down",
			 node->loss_detail);
	else
		snprintf(text, REASON_MAX, "%s: %s",
			 node->loss == LOSS_LEFT ? "left during the run" : "was refused",
			 node->loss_detail);
}

static void add_absences(const struct cluster_run *run)
{
	const struct coordinator *coordinator = &run->coordinator;
	char fate[REASON_MAX];

	for (size_t rank = 0; rank < coordinator->count; rank++) {
		const struct node *node = &coordinator->nodes[rank];

		if (node->presence == NODE_PRESENT) {
			check_devices(run, rank);
		} else if (!coordinator->cause.status ||
			   !(node->was_signalled || node->is_excused)) {
			tell_fate(coordinator, rank, fate);
			add_absence(run, rank, NULL, fate);
		}
	}
	for (size_t i = 0; i < run->missing_hosts.count; i++) {
		snprintf(fate, sizeof(fate), "is in %s, but no rank of this job runs there",
			 set_find(&run->cluster->pairs_file.hosts, run->missing_hosts.each[i])
				 ? "--pairs-file"
				 : "--expect-hosts");
		add_absence(run, coordinator->count + i, NULL, fate);
	}
}

static void tell_figure(const struct rail *rail, const struct symptom *symptom, char *text)
{
	const struct case_stats *stats = &rail->matrix.cases[symptom->case_index];
	const struct figure *figure = symptom->figure;
	enum unit unit = stats->metric->unit;
	double usual = figure->marks & MARK_OUTLIER ? figure->usual : figure->baseline;
	double ratio = figure->value / usual;

	if (!(figure->marks & (MARK_OUTLIER | MARK_DRIFT))) {
		text_append(text, REASON_MAX, "%s", symptom->result ? symptom->result->reason : "");
		return;
	}
	text_append(text, REASON_MAX, "%s at %s, which is %s the %s %s",
		    unit_text(unit, figure->value).s,
		    size_text(rail->cases.each[symptom->case_index].size).s,
		    (unit == UNIT_US ? text_format("%.1f times", ratio)
				     : text_format("%.0f%% of", 100 * ratio))
			    .s,
		    figure->marks & MARK_OUTLIER ? "fleet's" : "baseline's",
		    unit_text(unit, usual).s);
}

void suspects_tell_witness(const struct cluster_run *run, const struct rail *rail, uint32_t index,
			   char *text)
{
	const struct pair *pair = &rail->matrix.pairs[index];
	struct symptom symptom = rail_symptom(rail, index);
	bool is_directed = symptom.figure && rail->matrix.cases[symptom.case_index].is_directed;
	uint32_t from = symptom.way == FORTH ? pair->a : pair->b;

	text_append(text, REASON_MAX, "; alone, [%s] %s %s %s %s %s: ",
		    rail->cases.each[symptom.case_index].section->name,
		    is_directed ? "from" : "between", run->coordinator.nodes[from].name.s,
		    is_directed ? "to" : "and",
		    run->coordinator.nodes[pair_partner(pair, from)].name.s,
		    symptom.figure ? "gave" : "failed");
	if (symptom.figure)
		tell_figure(rail, &symptom, text);
	else
		text_append(text, REASON_MAX, "%s", symptom.result ? symptom.result->reason : "");
}

static bool has_good_pair(const struct rail *rail, uint32_t rank)
{
	for (uint32_t i = rail->matrix.first[rank]; i != NO_PAIR;
	     i = matrix_next(&rail->matrix, rank, i))
		if (pair_status_is_good(rail_pair_status(rail, i)))
			return true;
	return false;
}

static void tell_uplinks(const struct cluster_run *run, const struct rail *rail,
			 const struct suspect *group, struct culprit *culprit, char *text)
{
	enum membership *memberships = locate_members(
		&rail->matrix, &rail->explanation, (uint32_t)(group - rail->explanation.suspects));

	locations_tell_uplinks(run, rail, memberships, true, &culprit->switch_name, text);
	free(memberships);
}

static void tell_suspect(const struct cluster_run *run, const struct rail *rail,
			 const struct suspect *suspect, struct culprit *culprit, char *text)
{
	static const char *const directions[] = { "", " sending", " receiving", " both ways" };
	const struct pair *pair = &rail->matrix.pairs[suspect->witness];
	const struct figure *figure = rail_symptom(rail, suspect->witness).figure;
	bool is_slow = figure && figure->marks & (MARK_OUTLIER | MARK_DRIFT);
	bool is_one_way = suspect->directions != (SENDING | RECEIVING);

	text_append(text, REASON_MAX, "%s",
		    is_slow	       ? "slow"
		    : figure	       ? "short of its limits"
		    : pair->is_corrupt ? "corrupts data"
				       : "cannot be measured");
	if (suspect->kind == SUSPECT_LINK)
		text_append(text, REASON_MAX, "%s, %s", is_one_way ? " one way" : "",
			    !rail->matrix.is_closed || (has_good_pair(rail, pair->a) &&
							has_good_pair(rail, pair->b))
				    ? "though both ends are good with others"
				    : "and no other given pair tells if an end is at fault");
	else
		text_append(text, REASON_MAX, "%s, in %zu of %s %zu pairs with %s",
			    is_slow || is_one_way ? directions[suspect->directions] : "",
			    suspect->bad, suspect->kind == SUSPECT_GROUP ? "their" : "its",
			    suspect->measured,
			    suspect->kind == SUSPECT_GROUP ? "the rest, but good with each other: "
							   : "other nodes");
	if (suspect->kind == SUSPECT_GROUP)
		tell_uplinks(run, rail, suspect, culprit, text);
	suspects_tell_witness(run, rail, suspect->witness, text);
}

static void add_members(const struct cluster_run *run, const struct rail *rail,
			const struct suspect *blamed, struct fleet_suspect *suspect)
{
	const struct pair *link = &rail->matrix.pairs[blamed->witness];
	uint32_t number = (uint32_t)(blamed - rail->explanation.suspects);

	for (uint32_t rank = 0; rank < rail->matrix.nodes; rank++) {
		const char *own = rail->ranks[rank].setup.domain;

		if (blamed->kind == SUSPECT_LINK ? rank != link->a && rank != link->b
						 : rail->explanation.suspect_of[rank] != number)
			continue;
		add_member(run, suspect, rank);
		if (*own || *rail->domain.s)
			strings_add_once(&suspect->culprit.domains, *own ? own : rail->domain.s);
	}
}

/* A pair may have failed again and again while the link of one end was down. */
static bool is_due_to_a_port(const struct cluster_run *run, const struct rail *rail,
			     const struct suspect *blamed)
{
	const struct pair *link = &rail->matrix.pairs[blamed->witness];

	return blamed->kind == SUSPECT_LINK &&
	       (ports_have_trouble(run, rail, link->a) || ports_have_trouble(run, rail, link->b));
}

static bool is_named_node(const struct suspect *suspect)
{
	return suspect->is_confirmed && suspect->kind == SUSPECT_NODE;
}

/* Make one group of a leaf's suspects, of which `blamed` is the first. */
static void add_leaf(const struct cluster_run *run, const struct rail *rail,
		     const struct suspect *blamed, struct fleet_suspect *suspect, char *text)
{
	const struct placement *placement = &rail->placement;
	const struct explanation *explanation = &rail->explanation;
	uint32_t leaf = placement_leaf(placement, blamed->node);

	for (const struct suspect *other = blamed + 1;
	     other < explanation->suspects + explanation->count; other++)
		if (is_named_node(other) && placement_leaf(placement, other->node) == leaf)
			add_members(run, rail, other, suspect);
	suspect->culprit.kind = SUSPECT_GROUP;
	string_set(&suspect->culprit.switch_name, placement->topology->vertices.each[leaf].name);
	text_append(text, REASON_MAX,
		    "%zu nodes of %s %s are each bad, also with each other: check that %s itself. "
		    "For one, %s: ",
		    suspect->nodes.count, placement->topology->noun, suspect->culprit.switch_name,
		    placement->topology->noun, run->coordinator.nodes[blamed->node].name.s);
}

static void add_blamed(const struct cluster_run *run, const struct rail *rail,
		       const struct suspect *blamed, bool is_of_slow_leaf)
{
	struct fleet_suspect *suspect = add_suspect(run, blamed->kind);
	char reason[REASON_MAX] = "";

	add_members(run, rail, blamed, suspect);
	if (is_of_slow_leaf)
		add_leaf(run, rail, blamed, suspect, reason);
	suspect->rail = cluster_rail_number(run, rail);
	string_set(&suspect->direction, direction_words[blamed->directions]);
	reproduce_add(run, rail, blamed->witness, suspect);
	departures_add(run, rail, suspect);
	tell_suspect(run, rail, blamed, &suspect->culprit, reason);
	TEXT_APPEND(reason, "%s", gpu_suspects_finding(rail, blamed->witness));
	suspects_finish(run, suspect, NODE_SUSPECT, reason);
}

static void add_all_blamed(const struct cluster_run *run, const struct rail *rail)
{
	bool *is_slow = locate_slow_leaves(&rail->matrix, &rail->explanation);
	bool *is_told = allocate(rail->placement.leaves + 1, sizeof(bool));

	for (size_t i = 0; i < rail->explanation.count; i++) {
		const struct suspect *blamed = &rail->explanation.suspects[i];
		size_t row = is_named_node(blamed) && rail->placement.leaves
				     ? rail->placement.each[blamed->node].row
				     : rail->placement.leaves;

		if (blamed->is_confirmed && !is_told[row] && !is_due_to_a_port(run, rail, blamed))
			add_blamed(run, rail, blamed, is_slow[row]);
		is_told[row] = is_slow[row];
	}
	free(is_slow);
	free(is_told);
}

/* One that was good when retested, so that no command reproduces its fault. */
static struct fleet_suspect *add_node(const struct cluster_run *run, const struct rail *rail,
				      size_t rank, const char *reason)
{
	struct fleet_suspect *suspect = add_suspect(run, SUSPECT_NODE);
	const char *own = rail->ranks[rank].setup.domain;

	add_member(run, suspect, rank);
	suspect->rail = cluster_rail_number(run, rail);
	if (*own || *rail->domain.s)
		strings_add(&suspect->culprit.domains, "%s", *own ? own : rail->domain.s);
	departures_add(run, rail, suspect);
	suspects_finish(run, suspect, NODE_SUSPECT, reason);
	return suspect;
}

static void add_intermittent(const struct cluster_run *run, const struct fleet_intermittent *found)
{
	char reason[REASON_MAX];

	snprintf(reason, sizeof(reason), "intermittent: %s", found->reason);
	add_node(run, &run->rails.each[found->rail], found->node, reason)->intermittent = true;
}

/* The suspect that is this node alone, on this rail's device or on none. NULL if there is none. */
static struct fleet_suspect *find_suspect(const struct cluster_run *run, const struct rail *rail,
					  uint32_t rank)
{
	list_for_each(suspect, run->cluster->document->fleet.suspects)
		if (suspect->culprit.kind == SUSPECT_NODE && *suspect->nodes.each == rank &&
		    (suspect->rail == NOT_SET ||
		     !strcmp(run->rails.each[suspect->rail].domain.s, rail->domain.s)))
			return suspect;
	return NULL;
}

/* Whatever the figures say. A node that is a suspect already gains this reason. */
static void add_troubled(const struct cluster_run *run, const struct rail *rail, uint32_t rank)
{
	struct fleet_suspect *suspect = find_suspect(run, rail, rank);
	char reason[REASON_MAX] = "";
	struct error why;

	ports_tell_trouble(run, rail, rank, reason);
	if (suspect && strstr(suspect->reason, reason))
		return;
	error_describe(&why, STATUS_MISSED, "%s: %s", run->coordinator.nodes[rank].name.s, reason);
	cluster_add_error(run, &why)->node = rank;
	if (suspect) {
		TEXT_APPEND(reason, "; also %s", suspect->reason);
		string_set(&suspect->reason, reason);
	} else {
		add_node(run, rail, rank, reason);
	}
}

/* A node that is named already is not named again for each pattern that it slows. */
static void add_pattern_suspect(const struct cluster_run *run, const struct pattern_case *own,
				const struct pattern_suspect *blamed)
{
	struct fleet *fleet = &run->cluster->document->fleet;
	uint64_t rail = own->rails.count == 1 ? *own->rails.each : NOT_SET;
	uint64_t known = fleet->nodes.each[blamed->rank].suspect;

	if (known != NOT_SET && (fleet->suspects.each[known].rail == rail || rail == NOT_SET)) {
		struct fleet_suspect *named = &fleet->suspects.each[known];

		if (named->culprit.kind == SUSPECT_NODE && *named->direction &&
		    strcmp(named->direction, direction_words[blamed->directions]) != 0)
			string_set(&named->direction, "both");
		return;
	}
	struct fleet_suspect *suspect = add_suspect(run, SUSPECT_NODE);

	add_member(run, suspect, blamed->rank);
	suspect->rail = rail;
	string_set(&suspect->direction, direction_words[blamed->directions]);
	list_for_each(number, own->rails) {
		const struct rail *each = &run->rails.each[*number];
		const char *used = each->ranks[blamed->rank].setup.domain;

		if (*used || *each->domain.s)
			strings_add_once(&suspect->culprit.domains, *used ? used : each->domain.s);
		departures_add(run, each, suspect);
	}
	suspects_finish(run, suspect, NODE_SUSPECT, blamed->reason);
}

void suspects_add(const struct cluster_run *run)
{
	struct fleet *fleet = &run->cluster->document->fleet;

	add_absences(run);
	list_for_each(rail, run->rails)
		add_all_blamed(run, rail);
	list_for_each(found, fleet->intermittent)
		if (found->missed_limit)
			add_intermittent(run, found);
	list_for_each(own, run->patterns)
		list_for_each(blamed, own->suspects)
			add_pattern_suspect(run, own, blamed);
	list_for_each(rail, run->rails)
		for (uint32_t rank = 0; rank < rail->matrix.nodes; rank++)
			if (ports_have_trouble(run, rail, rank))
				add_troubled(run, rail, rank);
	suspects_list_hosts(fleet);
}

void suspects_list_hosts(struct fleet *fleet)
{
	struct strings hosts = { 0 };

	list_for_each(suspect, fleet->suspects)
		strings_extend(&hosts, &suspect->culprit.hosts);
	string_free(fleet->cluster.exclude);
	fleet->cluster.exclude = hostlist_compress(&hosts);
	strings_free(&hosts);
}
