/* The document's "suspects", each with its reason in words. */
#include "cluster/findings.h"

#include <stdio.h>
#include <string.h>

#include "cluster/hostlist.h"
#include "cluster/votes.h"
#include "model/result.h"

static const char *const kind_names[] = { "node", "link", "group" };

static json_t *suspect_new(enum suspect_kind kind)
{
	return json_pack("{ss s[] s[] s[] s[]}", "kind", kind_names[kind], "nodes", "ranks",
			 "hosts", "domains");
}

static void add_member(const struct campaign *campaign, json_t *suspect, size_t index)
{
	const char *host = campaign->roster.nodes[index].host.s;

	json_append_at(suspect, "nodes", json_integer((json_int_t)index));
	if (index < campaign->roster.ranks)
		json_append_at(suspect, "ranks", json_integer((json_int_t)index));
	if (*host)
		json_append_at(suspect, "hosts", json_string(host));
}

/* Takes over the suspect, and marks its nodes. A node keeps the first reason that it gets. */
static void file_suspect(const struct campaign *campaign, json_t *suspect, const char *status,
			 const char *reason)
{
	json_t *document = campaign->cluster->document, *index;
	size_t i;

	json_put_text(suspect, "reason", reason);
	json_array_foreach(json_at(suspect, "nodes"), i, index) {
		json_t *node = json_array_get(json_at(document, "nodes"),
					      (size_t)json_integer_value(index));

		if (json_at(node, "suspect"))
			continue;
		json_put_text(node, "status", status);
		json_put_text(node, "reason", reason);
		json_put_count(node, "suspect", json_array_size(json_at(document, "suspects")));
	}
	json_append_at(document, "suspects", suspect);
}

/* What is absent was not measured, so it also gets a result that says so. */
static void file_absence(const struct campaign *campaign, size_t index, const struct rail *rail,
			 const char *reason)
{
	json_t *suspect = suspect_new(SUSPECT_NODE);
	bool is_present = campaign->roster.nodes[index].presence == NODE_PRESENT;

	add_member(campaign, suspect, index);
	json_object_set_new(suspect, "absent", json_true());
	if (rail)
		json_put_count(suspect, "rail", (uint64_t)(rail - campaign->rails));
	if (rail && *rail->domain.s)
		json_append_at(suspect, "domains", json_string(rail->domain.s));
	file_suspect(campaign, suspect, is_present ? "suspect" : "absent", reason);
	json_put_count(findings_add_trouble(campaign, "%s %s",
					    roster_name(&campaign->roster, index).s, reason),
		       "node", index);
}

static void check_devices(const struct campaign *campaign, size_t rank)
{
	uint64_t expected = campaign->cluster->options->fleet.expected_devices;
	json_t *domains = json_object();
	char reason[REASON_MAX];

	for (const struct rail *rail = campaign->rails;
	     rail < campaign->rails + campaign->rail_count; rail++) {
		json_object_set_new(domains, rail->domain.s, json_null());
		if (!rail->berths[rank].lack)
			continue;
		snprintf(reason, sizeof(reason), "cannot use %s: %s", rail_name(rail).s,
			 json_string_value(rail->berths[rank].lack));
		file_absence(campaign, rank, rail, reason);
	}
	/* A rail that only this node lacks has been named. These are lacking nearly everywhere. */
	if (json_object_size(domains) < expected && !campaign->roster.cause.status) {
		snprintf(reason, sizeof(reason),
			 "was tested on %zu of the %zu devices that --expect-devices asks for",
			 json_object_size(domains), (size_t)expected);
		file_absence(campaign, rank, NULL, reason);
	}
	json_decref(domains);
}

static void add_absences(const struct campaign *campaign)
{
	const struct roster *roster = &campaign->roster;

	for (size_t index = 0; index < roster->count; index++) {
		const struct node *node = &roster->nodes[index];

		if (node->presence == NODE_PRESENT)
			check_devices(campaign, index);
		else if (!node->was_signalled || !roster->cause.status)
			file_absence(campaign, index, NULL, node->fate);
	}
}

static void tell_figure(const struct rail *rail, const struct symptom *symptom, char *text)
{
	const struct probe *probe = &rail->logbook.probes[symptom->probe];
	const struct figure *figure = symptom->figure;
	enum unit unit = exercise_unit(&rail->exercises[symptom->probe]);
	double usual = figure->marks & MARK_OUTLIER ? probe->median : figure->baseline;
	double ratio = figure->value / usual;

	if (!(figure->marks & (MARK_OUTLIER | MARK_DRIFT))) {
		text_append(text, REASON_MAX, "%s", json_text_at(symptom->result, "reason"));
		return;
	}
	text_append(
		text, REASON_MAX, "%s at %s, which is %s the %s %s",
		unit_text(unit, figure->value).s, size_text(rail->exercises[symptom->probe].size).s,
		(probe->is_latency ? text_format("%.1f times", ratio)
				   : text_format("%.0f%% of", 100 * ratio))
			.s,
		figure->marks & MARK_OUTLIER ? "fleet's" : "baseline's", unit_text(unit, usual).s);
}

void tell_witness(const struct campaign *campaign, const struct rail *rail, uint32_t index,
		  char *text)
{
	const struct pair *pair = &rail->logbook.pairs[index];
	struct symptom symptom = rail_symptom(rail, index);
	bool is_directed = symptom.figure && rail->logbook.probes[symptom.probe].is_directed;
	uint32_t from = symptom.way == FORTH ? pair->a : pair->b;

	text_append(text, REASON_MAX,
		    "; alone, [%s] %s %s %s %s %s: ", rail->exercises[symptom.probe].section->name,
		    is_directed ? "from" : "between", roster_name(&campaign->roster, from).s,
		    is_directed ? "to" : "and",
		    roster_name(&campaign->roster, pair_partner(pair, from)).s,
		    symptom.figure ? "gave" : "failed");
	if (symptom.figure)
		tell_figure(rail, &symptom, text);
	else
		text_append(text, REASON_MAX, "%s", json_text_at(symptom.result, "reason"));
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
	tell_witness(campaign, rail, suspect->witness, text);
}

static void add_members(const struct campaign *campaign, const struct rail *rail,
			const struct suspect *suspect, json_t *json)
{
	const struct pair *link = &rail->logbook.pairs[suspect->witness];
	uint32_t number = (uint32_t)(suspect - rail->explanation.suspects);
	json_t *domains = json_object();

	for (uint32_t rank = 0; rank < rail->logbook.nodes; rank++) {
		const char *domain = json_text_at(rail->berths[rank].setup, "domain");

		if (suspect->kind == SUSPECT_LINK ? rank != link->a && rank != link->b
						  : rail->explanation.suspect_of[rank] != number)
			continue;
		add_member(campaign, json, rank);
		votes_add(domains, *domain ? domain : rail->domain.s);
		if (votes_for(domains, *domain ? domain : rail->domain.s) == 1)
			json_append_at(json, "domains",
				       json_string(*domain ? domain : rail->domain.s));
	}
	json_decref(domains);
}

static void add_suspect(const struct campaign *campaign, const struct rail *rail,
			const struct suspect *suspect)
{
	static const char *const directions[] = { "both", "sending", "receiving", "both" };
	json_t *json = suspect_new(suspect->kind);
	char reason[REASON_MAX];

	add_members(campaign, rail, suspect, json);
	json_put_count(json, "rail", (uint64_t)(rail - campaign->rails));
	json_put_text(json, "direction", directions[suspect->directions]);
	json_object_set_new(json, "reproduce", symptom_commands(campaign, rail, suspect->witness));
	json_object_set_new(json, "departures",
			    rail_departures(campaign, rail, json_at(json, "ranks")));
	tell_suspect(campaign, rail, suspect, reason);
	file_suspect(campaign, json, "suspect", reason);
}

void findings_add_suspects(const struct campaign *campaign)
{
	json_t *document = campaign->cluster->document, *hosts = json_array(), *suspect;
	size_t i;

	add_absences(campaign);
	for (const struct rail *rail = campaign->rails;
	     rail < campaign->rails + campaign->rail_count; rail++)
		for (i = 0; i < rail->explanation.count; i++)
			if (rail->explanation.suspects[i].is_confirmed)
				add_suspect(campaign, rail, &rail->explanation.suspects[i]);
	json_array_foreach(json_at(document, "suspects"), i, suspect) {
		json_object_set_new(suspect, "hostlist",
				    hostlist_compress(json_at(suspect, "hosts")));
		json_array_extend(hosts, json_at(suspect, "hosts"));
	}
	json_object_set_new(json_at(document, "cluster"), "exclude", hostlist_compress(hosts));
	json_decref(hosts);
}
