#include "cluster/offers.h"

#include <string.h>

#include "run/step.h"
#include "spec/offer.h"
#include "spec/options.h"

/* The coordinator's own host is on the network at which the others reach it. */
static struct address own_address(const struct coordinator *coordinator)
{
	for (size_t rank = 0; rank < coordinator->count; rank++)
		if (coordinator->nodes[rank].facing.family &&
		    !address_is_loopback(&coordinator->nodes[rank].facing))
			return coordinator->nodes[rank].facing;
	return coordinator->own->address;
}

static int ask_for_rails(struct test *test)
{
	struct address near = test->ends[CLIENT]->agent ? own_address(test->step->coordinator)
							: (struct address){ 0 };
	json_t *request = request_offers(spec_to_json(test->spec), &near);

	json_put_text(request, "type", "rails");
	test_ask(test, AT_CLIENT, request);
	TEXT_COPY(test->stall, "libfabric is stuck listing its providers; try fi_info there");
	return test_expect(test, AT_CLIENT, "rails", test_done);
}

struct rail_offers offers_gather(struct coordinator *coordinator, const struct spec *spec)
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

		if (coordinator->nodes[rank].presence != NODE_PRESENT)
			continue;
		const struct test *test = *coordinator->nodes[rank].tests[CLIENT].each;

		if (test->error.status)
			string_set(&offer->reason, test->error.text);
		else
			record_from_json(&rail_offer_record, offer,
					 json_at(test_reply(test, CLIENT, "rails"), "offer"),
					 &ignored);
	}
	step_close(&step);
	return offers;
}

static void count_word(struct set *counts, const char *word)
{
	if (*word)
		set_add(counts, word);
}

/* Returns the subnet that more than half of the nodes are on, or an empty text. */
static struct text usual_subnet(const struct rail_offers *offers)
{
	struct set counts = { 0 };
	size_t nodes = 0;

	list_for_each(offer, *offers) {
		nodes += offer->subnets.count > 0;
		list_for_each(subnet, offer->subnets)
			set_add(&counts, *subnet);
	}
	const struct set_entry *most = set_commonest(&counts);
	struct text subnet = text_format("%s", 2 * most->count > nodes ? most->text : "");

	set_free(&counts);
	return subnet;
}

void offers_mind_subnets(struct coordinator *coordinator, const struct spec *spec,
			 struct rail_offers *offers)
{
	struct text subnet = usual_subnet(offers);
	struct rail_offers there = { 0 };
	struct spec on_subnet = *spec;

	TEXT_COPY(on_subnet.domain, subnet.s);
	for (size_t rank = 0; rank < offers->count; rank++) {
		struct rail_offer *own = &offers->each[rank];

		if (!*subnet.s || !own->subnets.count || strings_have(&own->subnets, subnet.s))
			continue;
		if (!there.count)
			there = offers_gather(coordinator, &on_subnet);
		if (rank >= there.count || !*there.each[rank].device)
			continue;
		if (*spec->domain)
			string_append(&own->reason,
				      "its %s is on %s, where most are on %s, and it has %s there "
				      "instead; check "
				      "its cables and the names of its adapters",
				      own->device, *own->subnets.each, subnet.s,
				      there.each[rank].device);
		else
			coordinator->nodes[rank].near = address_parse(there.each[rank].address);
	}
	records_free(&rail_offer_record, &there);
}

/* As between two hosts, one node with RDMA hardware rules out TCP unless it is named. */
static void count_votes(const struct rail_offers *offers, struct choice *choice)
{
	struct set providers = { 0 };
	bool needs_fabric = false;

	list_for_each(offer, *offers)
		needs_fabric |= offer->needs_fabric;
	list_for_each(offer, *offers) {
		if (!needs_fabric || offer->needs_fabric)
			count_word(&providers, offer->provider);
		count_word(&choice->reasons, offer->reason);
		choice->exclusions |= offer->exclusions == NOT_SET ? 0 : offer->exclusions;
	}
	choice->provider = text_format("%s", set_commonest(&providers)->text);
	choice->supporters = set_commonest(&providers)->count;
	set_free(&providers);
}

static void count_rails(const struct rail_offers *offers, struct choice *choice)
{
	list_for_each(offer, *offers) {
		if (!choice->supporters || strcmp(offer->provider, choice->provider.s) != 0)
			continue;
		choice->max_size = MAX(choice->max_size, offer->max_size);
		list_for_each(rail, offer->rails)
			count_word(&choice->rails, *rail);
		list_for_each(port, offer->internal_ports)
			count_word(&choice->internal_ports, *port);
	}
}

struct choice choice_of(const struct rail_offers *offers)
{
	struct choice choice = { 0 };

	count_votes(offers, &choice);
	count_rails(offers, &choice);
	return choice;
}

void choice_free(struct choice *choice)
{
	set_free(&choice->rails);
	set_free(&choice->internal_ports);
	set_free(&choice->reasons);
}

void offers_add_common_ports(const struct rail_offers *offers, size_t present, struct set *common)
{
	struct set counts = { 0 };

	list_for_each(offer, *offers)
		list_for_each(port, offer->ports)
			count_word(&counts, *port);
	set_for_each(port, counts)
		if (2 * port->count > present)
			set_add(common, port->text);
	set_free(&counts);
}
