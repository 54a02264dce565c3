#include "cluster/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/history.h"
#include "result/rail_offer.h"
#include "run/step.h"
#include "spec/offer.h"
#include "spec/plan.h"

/* A section on one provider and device. Both directions are run by changing roles. */
static struct variables options_on(const struct section *section, const char *provider,
				   const char *domain)
{
	struct variables options = { 0 };

	variables_set(&options, "test", test_names[section->spec.test]);
	for (size_t i = 0; option_table[i].name; i++)
		if (option_shapes_a_test(&option_table[i]))
			variables_set(&options, option_table[i].name, section->given[i]);
	variables_set(&options, "reverse", NULL);
	if (*provider)
		variables_set(&options, "provider", provider);
	if (*domain)
		variables_set(&options, "domain", domain);
	return options;
}

/* The same as a spec. Free it. */
static struct spec *spec_on(const struct section *section, const char *provider, const char *domain)
{
	struct spec *spec = allocate(1, sizeof(*spec));

	*spec = section->spec;
	spec->reverse = false;
	if (*provider)
		TEXT_COPY(spec->provider, provider);
	if (*domain)
		TEXT_COPY(spec->domain, domain);
	return spec;
}

/* One for each rank. That of a rank that is not present has nothing in it. */
struct rail_offers {
	struct rail_offer *each;
	size_t count;
};

static int ask_for_rails(struct trial *trial)
{
	const struct node *node = trial->ends[CLIENT];
	json_t *request =
		request_offers(trial->spec, node->agent ? &node->address : &(struct address){ 0 });

	json_put_text(request, "type", "rails");
	trial_ask(trial, AT_CLIENT, request);
	TEXT_COPY(trial->stall, "libfabric is stuck listing its providers; try fi_info there");
	return trial_expect(trial, AT_CLIENT, "rails", trial_rest);
}

/* Gives none once the run has been interrupted. */
static struct rail_offers gather_offers(struct coordinator *coordinator, const struct spec *spec)
{
	struct rail_offers offers = { 0 };
	struct error ignored;
	struct step step;

	step_open(&step, coordinator, coordinator->count);
	for (size_t rank = 0; rank < coordinator->count; rank++)
		if (coordinator->nodes[rank].presence == NODE_PRESENT)
			step_add(&step, &coordinator->nodes[rank], NULL, spec);
	step_begin(&step, ask_for_rails);
	step_await(&step, UINT64_MAX);
	for (size_t rank = 0; rank < coordinator->count && !coordinator->cause.status; rank++) {
		struct rail_offer *offer = RECORD_ADD(offers, rail_offer);
		const struct trial *trial = coordinator->nodes[rank].trial;

		if (coordinator->nodes[rank].presence != NODE_PRESENT)
			continue;
		if (trial->error.status)
			string_set(&offer->reason, trial->error.text);
		else
			record_from_json(&rail_offer_record, offer,
					 json_at(trial_reply(trial, CLIENT, "rails"), "offer"),
					 &ignored);
	}
	step_close(&step);
	return offers;
}

static void free_offers(struct rail_offers *offers)
{
	list_for_each(offer, *offers)
		record_clear(&rail_offer_record, offer);
	free(offers->each);
}

static struct rail *rail_for(struct campaign *campaign, const char *provider, const char *domain)
{
	list_for_each(rail, campaign->rails)
		if (!strcmp(rail->provider.s, provider) && !strcmp(rail->domain.s, domain))
			return rail;
	struct rail *added = LIST_ADD(campaign->rails);

	added->provider = text_format("%s", provider);
	added->domain = text_format("%s", domain);
	return added;
}

/* What the nodes made of a test, taken together. */
struct election {
	struct text provider; /* empty if none will do */
	size_t voters;	      /* for it */
	uint64_t max_size;
	struct set rails;   /* the devices that those voters have */
	struct set reasons; /* why the others cannot run it */
};

static void vote(struct set *votes, const char *word)
{
	if (*word)
		set_add(votes, word);
}

/* As between two hosts, one node with RDMA hardware rules out TCP unless it is named. */
static void count_votes(const struct rail_offers *offers, struct election *election)
{
	struct set providers = { 0 };
	bool needs_fabric = false;

	list_for_each(offer, *offers)
		needs_fabric |= offer->needs_fabric;
	list_for_each(offer, *offers) {
		if (!needs_fabric || offer->needs_fabric)
			vote(&providers, offer->provider);
		vote(&election->reasons, offer->reason);
	}
	election->provider = text_format("%s", set_commonest(&providers)->text);
	election->voters = set_commonest(&providers)->count;
	set_free(&providers);
}

static void count_rails(const struct rail_offers *offers, struct election *election)
{
	list_for_each(offer, *offers) {
		if (!election->voters || strcmp(offer->provider, election->provider.s) != 0)
			continue;
		election->max_size = MAX(election->max_size, offer->max_size);
		list_for_each(rail, offer->rails)
			vote(&election->rails, *rail);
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

static void add_exercises(struct campaign *campaign, const struct section *section,
			  const struct election *election, const char *domain)
{
	const char *named = section->spec.provider;
	struct rail *rail = rail_for(campaign, *named ? named : election->provider.s, domain);
	struct size_list sizes;

	plan_sizes(&section->spec, &sizes);
	for (const struct size_entry *size = sizes.each; size < sizes.each + sizes.count; size++) {
		if (size > sizes.each && size->swept && size->bytes > election->max_size) {
			campaign_warn(campaign,
				      "[%s] leaves out the sizes over %s, the most that %s "
				      "carries",
				      section->name, size_text(election->max_size).s,
				      rail->provider.s);
			continue;
		}
		struct exercise *exercise = LIST_ADD(rail->exercises);

		exercise->section = section;
		exercise->size = size->bytes;
		exercise->spec = spec_on(section, rail->provider.s, domain);
		exercise->spec->sizes = (struct size_list){ 1, { { size->bytes, false } } };
		exercise->options = options_on(section, rail->provider.s, domain);
		variables_set(&exercise->options, "size", size_word(size->bytes).s);
	}
}

/* A device that most nodes lack is theirs alone, and no rail. */
static void add_rails(struct campaign *campaign, const struct section *section,
		      const struct election *election)
{
	size_t most = set_commonest(&election->rails)->count;

	set_for_each(device, election->rails) {
		if (2 * device->count < election->voters && device->count < most)
			campaign_warn(campaign,
				      "%s is not tested: only %zu of %zu nodes have it up; name it "
				      "with -d if it is a rail",
				      device->text, device->count, election->voters);
		else
			add_exercises(campaign, section, election, device->text);
	}
}

static struct result *add_refusal(struct campaign *campaign, const struct section *section,
				  const struct error *why)
{
	struct result *refusal = LIST_ADD(campaign->refusals);

	result_init(refusal, &section->spec, "", ENDPOINT_ANY, NOT_SET);
	result_fail(refusal, why);
	return refusal;
}

static void refuse(struct campaign *campaign, const struct section *section, const char *reason)
{
	struct error err;

	error_describe(&err, STATUS_UNSUPPORTED, "no node can run [%s]: %s", section->name,
		       *reason ? reason : "none is left");
	string_set(&add_refusal(campaign, section, &err)->section, section->name);
}

/* Add the ports that most nodes have active. */
static void count_ports(const struct rail_offers *offers, size_t present, struct set *common)
{
	struct set votes = { 0 };

	list_for_each(offer, *offers)
		list_for_each(port, offer->ports)
			vote(&votes, *port);
	set_for_each(port, votes)
		if (2 * port->count > present)
			set_add(common, port->text);
	set_free(&votes);
}

/* Any section's rail will do, since each provider's ports may have a section of their own. */
static void refuse_untested_ports(struct campaign *campaign, const struct set *ports)
{
	char names[400] = "";
	struct error err;

	set_for_each(port, *ports) {
		bool is_rail = false;

		list_for_each(rail, campaign->rails)
			is_rail |= !strcmp(rail->domain.s, port->text);
		if (!is_rail)
			text_list_add(names, sizeof(names), port->text);
	}
	error_describe(
		&err, STATUS_UNSUPPORTED,
		"ports that are active on most nodes could not be tested: %s; fabperf lat -d "
		"PORT on a node says why, or choose the rails with -d",
		names);
	if (*names)
		add_refusal(campaign, campaign->cluster->acceptance->sections, &err);
}

/* `ports` gains those that should be rails. */
static void plan_device(struct campaign *campaign, const struct section *section,
			const char *domain, struct set *ports)
{
	bool is_chosen = *domain && !spec_takes_all_ports(&section->spec);
	struct spec *spec = spec_on(section, "", domain);
	struct rail_offers offers = gather_offers(&campaign->coordinator, spec);
	struct election election = { 0 };

	if (offers.count) {
		count_votes(&offers, &election);
		count_rails(&offers, &election);
		if (!election.voters)
			refuse(campaign, section, set_commonest(&election.reasons)->text);
		else if (is_chosen || !election.rails.count)
			add_exercises(campaign, section, &election, domain);
		else
			add_rails(campaign, section, &election);
		if (!is_chosen && election.rails.count)
			count_ports(&offers, campaign->coordinator.present, ports);
	}
	free(spec);
	free_offers(&offers);
	set_free(&election.rails);
	set_free(&election.reasons);
}

static int plan_pairs(struct campaign *campaign, struct rail *rail)
{
	const struct options *options = campaign->cluster->options;
	struct schedule *schedule = &rail->schedule;

	if (rail_open(rail, campaign->coordinator.count) ||
	    (options->baseline && history_set_baseline(campaign, rail)))
		return -1;
	if (options->fleet.retest ? history_plan_retest(campaign, rail)
				  : schedule_draw(schedule, &campaign->draw))
		return -1;
	for (size_t i = 0; i < schedule->count; i++)
		if (campaign_enter(campaign, rail, schedule->matches[i].a,
				   schedule->matches[i].b) == NO_PAIR)
			return -1;
	campaign->steps += schedule->rounds * rail_steps(rail);
	return 0;
}

int campaign_plan(struct campaign *campaign, struct error *err)
{
	const struct acceptance *acceptance = campaign->cluster->acceptance;
	struct set ports = { 0 };
	struct text domain;

	for (size_t i = 0; i < acceptance->count; i++)
		for (const char *domains = acceptance->sections[i].spec.domain;
		     text_list_next(&domains, &domain);)
			plan_device(campaign, &acceptance->sections[i], domain.s, &ports);
	refuse_untested_ports(campaign, &ports);
	set_free(&ports);
	list_for_each(rail, campaign->rails)
		if (plan_pairs(campaign, rail))
			return error_no_memory(err);
	return 0;
}

void campaign_call_roll(struct campaign *campaign, struct rail *rail)
{
	struct rail_offers offers =
		gather_offers(&campaign->coordinator, rail->exercises.each->spec);

	for (size_t rank = 0; rank < offers.count; rank++)
		if (*offers.each[rank].reason)
			rail->berths[rank].lack = string_new(offers.each[rank].reason);
	free_offers(&offers);
}
