/* The agenda: which rails there are, what runs on each, and who has it. */
#include "cluster/campaign.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/history.h"
#include "cluster/member.h"
#include "cluster/votes.h"
#include "model/offer.h"
#include "model/result.h"

/* A section on one provider and device. Both directions are run by changing roles. */
static json_t *test_on(const struct section *section, const char *provider, const char *domain)
{
	json_t *test = test_to_json(section);

	json_object_del(test, "reverse");
	json_put_text(test, "provider", provider);
	json_put_text(test, "domain", domain);
	return test;
}

static int ask_for_offers(struct roster *roster, json_t *test)
{
	for (size_t rank = 0; rank < roster->ranks; rank++)
		roster_ask(roster, rank, json_pack("{ss sO}", "type", "offer", "test", test));
	return roster_await(roster);
}

static struct rail *rail_for(struct campaign *campaign, const char *provider, const char *domain)
{
	struct rail *rails = campaign->rails;

	for (size_t i = 0; i < campaign->rail_count; i++)
		if (!strcmp(rails[i].provider.s, provider) && !strcmp(rails[i].domain.s, domain))
			return &rails[i];
	rails = reallocarray(rails, campaign->rail_count + 1, sizeof(*rails));
	if (!rails)
		return NULL;
	campaign->rails = rails;
	rails[campaign->rail_count] =
		(struct rail){ text_format("%s", provider), text_format("%s", domain),
			       .evidence = json_object() };
	return &rails[campaign->rail_count++];
}

/* What the members made of a test, taken together. */
struct election {
	struct text provider; /* empty if none will do */
	size_t voters;	      /* for it */
	uint64_t max_size;
	json_t *rails;	 /* votes for the devices that those voters have */
	json_t *reasons; /* votes on why the others cannot run it */
};

/* As between two hosts, one node with RDMA hardware rules out TCP unless it is named. */
static void count_votes(const struct roster *roster, struct election *election)
{
	json_t *providers = json_object();
	bool needs_fabric = false;

	for (size_t rank = 0; rank < roster->ranks; rank++)
		needs_fabric |= json_flag_at(roster->nodes[rank].reply, "needs_fabric");
	for (size_t rank = 0; rank < roster->ranks; rank++) {
		const json_t *reply = roster->nodes[rank].reply;

		if (!needs_fabric || json_flag_at(reply, "needs_fabric"))
			votes_add(providers, json_text_at(reply, "provider"));
		votes_add(election->reasons, json_text_at(reply, "reason"));
	}
	election->provider = text_format("%s", votes_winner(providers));
	election->voters = votes_for(providers, election->provider.s);
	json_decref(providers);
}

static void count_rails(const struct roster *roster, struct election *election)
{
	const json_t *ignored;
	const char *name;

	for (size_t rank = 0; election->voters && rank < roster->ranks; rank++) {
		const json_t *reply = roster->nodes[rank].reply;

		if (strcmp(json_text_at(reply, "provider"), election->provider.s) != 0)
			continue;
		election->max_size = MAX(election->max_size, json_count_at(reply, "max_size"));
		json_object_foreach(json_at(reply, "rails"), name, ignored)
			votes_add(election->rails, name);
	}
}

/* As --size takes it. */
static struct text size_word(uint64_t bytes)
{
	if (!bytes || bytes % KIB)
		return text_format("%" PRIu64, bytes);
	return bytes % MIB ? text_format("%" PRIu64 "k", bytes / KIB)
			   : text_format("%" PRIu64 "M", bytes / MIB);
}

static int add_exercises(struct campaign *campaign, const struct section *section,
			 const struct election *election, const char *domain)
{
	const char *named = section->spec.provider;
	struct rail *rail = rail_for(campaign, *named ? named : election->provider.s, domain);
	struct size_list sizes;

	plan_sizes(&section->spec, &sizes);

	struct exercise *exercises =
		rail ? reallocarray(rail->exercises, rail->exercise_count + sizes.count,
				    sizeof(*exercises))
		     : NULL;

	if (!exercises)
		return -1;
	rail->exercises = exercises;
	for (const struct size_entry *size = sizes.each; size < sizes.each + sizes.count; size++) {
		if (size > sizes.each && size->swept && size->bytes > election->max_size) {
			campaign_warn(campaign,
				      "[%s] leaves out the sizes over %s, the most that %s "
				      "carries",
				      section->name, size_text(election->max_size).s,
				      rail->provider.s);
			continue;
		}
		json_t *test = test_on(section, rail->provider.s, domain);

		json_put_text(test, "size", size_word(size->bytes).s);
		exercises[rail->exercise_count++] =
			(struct exercise){ section, size->bytes, test, .warnings = json_object() };
	}
	return 0;
}

/* A device that most nodes lack is theirs alone, and no rail. */
static int add_rails(struct campaign *campaign, const struct section *section,
		     const struct election *election)
{
	size_t most = votes_for(election->rails, votes_winner(election->rails));
	const json_t *ignored;
	const char *name;

	json_object_foreach(election->rails, name, ignored) {
		size_t votes = votes_for(election->rails, name);

		if (2 * votes < election->voters && votes < most)
			campaign_warn(campaign,
				      "%s is not tested: only %zu of %zu nodes have it up; name it "
				      "with -d if it is a rail",
				      name, votes, election->voters);
		else if (add_exercises(campaign, section, election, name))
			return -1;
	}
	return 0;
}

static void refuse(struct campaign *campaign, const struct section *section, const char *reason)
{
	struct error err;

	error_describe(&err, STATUS_UNSUPPORTED, "no node can run [%s]: %s", section->name,
		       *reason ? reason : "none is left");
	json_array_append_new(campaign->refusals, trouble_new(section, &err));
}

/* Adds the ports that most nodes have active to the keys of `common`. */
static void count_ports(const struct roster *roster, json_t *common)
{
	json_t *votes = json_object();
	const json_t *ignored;
	const char *name;

	for (size_t rank = 0; rank < roster->ranks; rank++)
		json_object_foreach(json_at(roster->nodes[rank].reply, "ports"), name, ignored)
			votes_add(votes, name);
	json_object_foreach(votes, name, ignored)
		if (2 * votes_for(votes, name) > roster->present)
			json_object_set_new(common, name, json_true());
	json_decref(votes);
}

/* Any section's rail will do, since each provider's ports may have a section of their own. */
static void refuse_untested_ports(struct campaign *campaign, json_t *ports)
{
	const json_t *ignored;
	char names[400] = "";
	const char *name;
	struct error err;

	for (size_t i = 0; i < campaign->rail_count; i++)
		json_object_del(ports, campaign->rails[i].domain.s);
	json_object_foreach(ports, name, ignored)
		text_list_add(names, sizeof(names), name);
	if (!*names)
		return;
	error_describe(
		&err, STATUS_UNSUPPORTED,
		"ports that are active on most nodes could not be tested: %s; fabperf lat -d "
		"PORT on a node says why, or choose the rails with -d",
		names);

	json_t *result = trouble_new(campaign->cluster->acceptance->sections, &err);

	json_object_del(result, "section");
	json_array_append_new(campaign->refusals, result);
}

/* `ports` gains those that should be rails, as keys. */
static int plan_device(struct campaign *campaign, const struct section *section, const char *domain,
		       json_t *ports)
{
	bool is_chosen = *domain && !spec_takes_all_ports(&section->spec);
	struct election election = { .rails = json_object(), .reasons = json_object() };
	json_t *test = test_on(section, "", domain);
	int rc = 0;

	if (!ask_for_offers(&campaign->roster, test)) {
		count_votes(&campaign->roster, &election);
		count_rails(&campaign->roster, &election);
		if (!election.voters)
			refuse(campaign, section, votes_winner(election.reasons));
		else if (is_chosen || !json_object_size(election.rails))
			rc = add_exercises(campaign, section, &election, domain);
		else
			rc = add_rails(campaign, section, &election);
		if (!is_chosen && json_object_size(election.rails))
			count_ports(&campaign->roster, ports);
	}
	json_decref(test);
	json_decref(election.rails);
	json_decref(election.reasons);
	return rc;
}

uint32_t rail_enter(const struct campaign *campaign, struct rail *rail, uint32_t a, uint32_t b)
{
	const struct node *nodes = campaign->roster.nodes;
	uint32_t index = logbook_enter(&rail->logbook, a, b);

	if (index != NO_PAIR)
		rail->logbook.pairs[index].is_local = !campaign->is_one_host && *nodes[a].host.s &&
						      !strcmp(nodes[a].host.s, nodes[b].host.s);
	return index;
}

static int plan_pairs(struct campaign *campaign, struct rail *rail)
{
	const struct cluster *cluster = campaign->cluster;
	struct schedule *schedule = &rail->schedule;

	rail->berths = calloc(campaign->roster.ranks, sizeof(*rail->berths));
	if (!rail->berths ||
	    logbook_open(&rail->logbook, campaign->roster.ranks, rail->exercise_count))
		return -1;
	for (size_t i = 0; i < rail->exercise_count; i++) {
		rail->logbook.probes[i].is_latency =
			rail->exercises[i].section->spec.test == TEST_LAT;
		rail->logbook.probes[i].is_directed = section_ways(rail->exercises[i].section) > 1;
	}
	if (cluster->baseline && history_set_baseline(campaign, rail))
		return -1;
	if (cluster->earlier ? history_plan_retest(campaign, rail)
			     : schedule_draw(schedule, &campaign->draw))
		return -1;
	for (size_t i = 0; i < schedule->count; i++)
		if (rail_enter(campaign, rail, schedule->matches[i].a, schedule->matches[i].b) ==
		    NO_PAIR)
			return -1;
	campaign->steps += schedule->rounds * rail_steps(rail);
	return 0;
}

int campaign_plan(struct campaign *campaign, struct error *err)
{
	const struct acceptance *acceptance = campaign->cluster->acceptance;
	json_t *ports = json_object();
	struct text domain;
	int rc = 0;

	for (size_t i = 0; !rc && i < acceptance->count; i++) {
		const char *domains = acceptance->sections[i].spec.domain;

		while (!rc && text_list_next(&domains, &domain))
			rc = plan_device(campaign, &acceptance->sections[i], domain.s, ports);
	}
	refuse_untested_ports(campaign, ports);
	json_decref(ports);
	for (size_t i = 0; !rc && i < campaign->rail_count; i++)
		rc = plan_pairs(campaign, &campaign->rails[i]);
	return rc ? error_no_memory(err) : 0;
}

void campaign_call_roll(struct campaign *campaign, struct rail *rail)
{
	struct roster *roster = &campaign->roster;

	if (ask_for_offers(roster, rail->exercises->test))
		return;
	for (size_t rank = 0; rank < roster->ranks; rank++)
		rail->berths[rank].lack = json_incref(json_at(roster->nodes[rank].reply, "reason"));
	rail->was_called = true;
}

void rail_close(struct rail *rail)
{
	for (size_t i = 0; i < rail->exercise_count; i++) {
		json_decref(rail->exercises[i].test);
		json_decref(rail->exercises[i].sample);
		json_decref(rail->exercises[i].warnings);
	}
	for (size_t rank = 0; rail->berths && rank < rail->logbook.nodes; rank++) {
		json_decref(rail->berths[rank].setup);
		json_decref(rail->berths[rank].lack);
	}
	free(rail->exercises);
	free(rail->berths);
	json_decref(rail->evidence);
	past_close(rail->baseline);
	schedule_close(&rail->schedule);
	explanation_close(&rail->explanation);
	logbook_close(&rail->logbook);
}
