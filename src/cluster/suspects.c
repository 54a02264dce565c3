#include "cluster/suspects.h"

#include <stdio.h>

#include "base/hostlist.h"

static struct fleet_suspect *add_suspect(const struct campaign *campaign, enum suspect_kind kind)
{
	struct fleet_suspect *suspect =
		RECORD_ADD(campaign->cluster->document->fleet.suspects, fleet_suspect);

	suspect->culprit.kind = kind;
	return suspect;
}

static void add_member(const struct campaign *campaign, struct fleet_suspect *suspect, size_t index)
{
	const char *host = campaign->cluster->document->fleet.nodes.each[index].host;

	*LIST_ADD(suspect->nodes) = index;
	if (index < campaign->coordinator.count)
		*LIST_ADD(suspect->culprit.ranks) = index;
	if (*host)
		strings_add(&suspect->culprit.hosts, "%s", host);
}

/* Give the suspect its reason, and mark its nodes. A node keeps the first reason that it gets. */
static void finish_suspect(const struct campaign *campaign, struct fleet_suspect *suspect,
			   enum node_status status, const char *reason)
{
	struct fleet *fleet = &campaign->cluster->document->fleet;

	string_set(&suspect->reason, reason);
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
static void add_absence(const struct campaign *campaign, size_t index, const struct rail *rail,
			const char *reason)
{
	struct fleet_suspect *suspect = add_suspect(campaign, SUSPECT_NODE);
	bool is_present = index < campaign->coordinator.count &&
			  campaign->coordinator.nodes[index].presence == NODE_PRESENT;

	add_member(campaign, suspect, index);
	suspect->absent = true;
	if (rail)
		suspect->rail = campaign_rail_number(campaign, rail);
	if (rail && *rail->domain.s)
		strings_add(&suspect->culprit.domains, "%s", rail->domain.s);
	finish_suspect(campaign, suspect, is_present ? NODE_SUSPECT : NODE_MISSING, reason);
	campaign_fall_short(campaign, "%s %s",
			    fleet_node_name(&campaign->cluster->document->fleet, index).s, reason)
		->node = index;
}

static void check_devices(const struct campaign *campaign, size_t rank)
{
	uint64_t expected = campaign->cluster->options->fleet.expected_devices;
	struct set domains = { 0 };
	char reason[REASON_MAX];

	list_for_each(rail, campaign->rails) {
		set_add(&domains, rail->domain.s);
		if (!rail->berths[rank].lack)
			continue;
		snprintf(reason, sizeof(reason), "cannot use %s: %s", rail_name(rail).s,
			 rail->berths[rank].lack);
		add_absence(campaign, rank, rail, reason);
	}
	/* A rail that only this node lacks has been named. These are lacking nearly everywhere. */
	if (domains.count < expected && !campaign->coordinator.cause.status) {
		snprintf(reason, sizeof(reason),
			 "was tested on %zu of the %zu devices that --expect-devices asks for",
			 domains.count, (size_t)expected);
		add_absence(campaign, rank, NULL, reason);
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

static void add_absences(const struct campaign *campaign)
{
	const struct coordinator *coordinator = &campaign->coordinator;
	char fate[REASON_MAX];

	for (size_t rank = 0; rank < coordinator->count; rank++) {
		const struct node *node = &coordinator->nodes[rank];

		if (node->presence == NODE_PRESENT) {
			check_devices(campaign, rank);
		} else if (!node->was_signalled || !coordinator->cause.status) {
			tell_fate(coordinator, rank, fate);
			add_absence(campaign, rank, NULL, fate);
		}
	}
	for (size_t i = 0; i < campaign->missing_hosts.count; i++)
		add_absence(campaign, coordinator->count + i, NULL,
			    "is in --expect-hosts, but no rank of this job runs there");
}

static void tell_figure(const struct rail *rail, const struct symptom *symptom, char *text)
{
	const struct probe *probe = &rail->logbook.probes[symptom->probe];
	const struct figure *figure = symptom->figure;
	enum unit unit = probe->metric->unit;
	double usual = figure->marks & MARK_OUTLIER ? probe->median : figure->baseline;
	double ratio = figure->value / usual;

	if (!(figure->marks & (MARK_OUTLIER | MARK_DRIFT))) {
		text_append(text, REASON_MAX, "%s", symptom->result ? symptom->result->reason : "");
		return;
	}
	text_append(text, REASON_MAX, "%s at %s, which is %s the %s %s",
		    unit_text(unit, figure->value).s,
		    size_text(rail->exercises.each[symptom->probe].size).s,
		    (unit == UNIT_US ? text_format("%.1f times", ratio)
				     : text_format("%.0f%% of", 100 * ratio))
			    .s,
		    figure->marks & MARK_OUTLIER ? "fleet's" : "baseline's",
		    unit_text(unit, usual).s);
}

void suspects_tell_witness(const struct campaign *campaign, const struct rail *rail, uint32_t index,
			   char *text)
{
	const struct pair *pair = &rail->logbook.pairs[index];
	struct symptom symptom = rail_symptom(rail, index);
	bool is_directed = symptom.figure && rail->logbook.probes[symptom.probe].is_directed;
	uint32_t from = symptom.way == FORTH ? pair->a : pair->b;

	text_append(text, REASON_MAX, "; alone, [%s] %s %s %s %s %s: ",
		    rail->exercises.each[symptom.probe].section->name,
		    is_directed ? "from" : "between", campaign->coordinator.nodes[from].name.s,
		    is_directed ? "to" : "and",
		    campaign->coordinator.nodes[pair_partner(pair, from)].name.s,
		    symptom.figure ? "gave" : "failed");
	if (symptom.figure)
		tell_figure(rail, &symptom, text);
	else
		text_append(text, REASON_MAX, "%s", symptom.result ? symptom.result->reason : "");
}

static void tell_suspect(const struct campaign *campaign, const struct rail *rail,
			 const struct suspect *suspect, char *text)
{
	static const char *const directions[] = { "", " sending", " receiving", " both ways" };
	const struct pair *pair = &rail->logbook.pairs[suspect->witness];
	const struct figure *figure = rail_symptom(rail, suspect->witness).figure;
	bool is_slow = figure && figure->marks & (MARK_OUTLIER | MARK_DRIFT);
	bool is_one_way = suspect->directions != (SENDING | RECEIVING);

	text_copy(text, REASON_MAX,
		  is_slow	     ? "slow"
		  : figure	     ? "short of its limits"
		  : pair->is_corrupt ? "corrupts data"
				     : "cannot be measured");
	if (suspect->kind == SUSPECT_LINK)
		text_append(text, REASON_MAX, "%s, though both ends are good with others",
			    is_one_way ? " one way" : "");
	else
		text_append(text, REASON_MAX, "%s, in %zu of %s %zu pairs with %s",
			    is_slow || is_one_way ? directions[suspect->directions] : "",
			    suspect->bad, suspect->kind == SUSPECT_GROUP ? "their" : "its",
			    suspect->measured,
			    suspect->kind == SUSPECT_GROUP
				    ? "the rest, but good with each other: check the switch uplink"
				    : "other nodes");
	suspects_tell_witness(campaign, rail, suspect->witness, text);
}

static void add_members(const struct campaign *campaign, const struct rail *rail,
			const struct suspect *blamed, struct fleet_suspect *suspect)
{
	const struct pair *link = &rail->logbook.pairs[blamed->witness];
	uint32_t number = (uint32_t)(blamed - rail->explanation.suspects);

	for (uint32_t rank = 0; rank < rail->logbook.nodes; rank++) {
		const char *own = rail->berths[rank].setup.domain;

		if (blamed->kind == SUSPECT_LINK ? rank != link->a && rank != link->b
						 : rail->explanation.suspect_of[rank] != number)
			continue;
		add_member(campaign, suspect, rank);
		if (*own || *rail->domain.s)
			strings_add_once(&suspect->culprit.domains, *own ? own : rail->domain.s);
	}
}

static void add_blamed(const struct campaign *campaign, const struct rail *rail,
		       const struct suspect *blamed)
{
	static const char *const directions[] = { "both", "sending", "receiving", "both" };
	struct fleet_suspect *suspect = add_suspect(campaign, blamed->kind);
	char reason[REASON_MAX];

	add_members(campaign, rail, blamed, suspect);
	suspect->rail = campaign_rail_number(campaign, rail);
	string_set(&suspect->direction, directions[blamed->directions]);
	reproduce_add(campaign, rail, blamed->witness, suspect);
	departures_add(campaign, rail, suspect);
	tell_suspect(campaign, rail, blamed, reason);
	finish_suspect(campaign, suspect, NODE_SUSPECT, reason);
}

void suspects_add(const struct campaign *campaign)
{
	struct fleet *fleet = &campaign->cluster->document->fleet;
	struct strings hosts = { 0 };

	add_absences(campaign);
	list_for_each(rail, campaign->rails)
		for (size_t i = 0; i < rail->explanation.count; i++)
			if (rail->explanation.suspects[i].is_confirmed)
				add_blamed(campaign, rail, &rail->explanation.suspects[i]);
	list_for_each(suspect, fleet->suspects)
		strings_extend(&hosts, &suspect->culprit.hosts);
	fleet->cluster.exclude = hostlist_compress(&hosts);
	strings_free(&hosts);
}
