/* The worker's answer to a cluster's coordinator: the provider and the rails that it would take. */
#include "agent/worker.h"

#include <stdlib.h>
#include <string.h>

#include "result/rail_offer.h"

/*
 * The ports that should be rails. The offers of an adapter's provider are then sought on any
 * device, so that a port that it cannot use does not keep the others from being tested.
 */
static int list_ports(struct spec *spec, const struct devices *ports, struct rail_offer *own,
		      struct error *err)
{
	struct text name;

	own->exclusions = 0;
	list_for_each(port, *ports) {
		own->exclusions |= match_exclusions(spec, port);
		if (port->active && port->is_internal)
			strings_add_once(&own->internal_ports, device_port_name(port).s);
		else if (port->active && !spec_takes_all_ports(spec))
			strings_add_once(&own->ports, device_port_name(port).s);
	}
	if (!spec_takes_all_ports(spec))
		return 0;
	if (match_all_ports(spec, ports, err))
		return -1;
	for (const char *cursor = spec->domain; text_list_next(&cursor, &name);)
		strings_add_once(&own->ports, name.s);
	if (provider_has_adapter(provider_named(spec)))
		*spec->domain = '\0';
	return 0;
}

/* Over sockets the rail is the control connection's network, unless devices were named. */
static void list_rails(const struct spec *spec, const struct offer_list *offers,
		       struct rail_offer *own)
{
	list_for_each(offer, *offers) {
		const char *name = *offer->port ? offer->port : offer->domain;
		bool is_excluded = *spec->excluded && !strings_have(&own->ports, name);

		if (!strcmp(provider_core(offer->provider).s, own->provider) && !is_excluded &&
		    (provider_has_adapter(own->provider) || *spec->domain))
			strings_add_once(&own->rails, name);
	}
}

/* `name` is the port's, or its interface's. */
static void identify_port(const char *name, const struct devices *ports, struct rail_offer *own)
{
	list_for_each(port, *ports) {
		if (!*name || (strcmp(name, device_port_name(port).s) != 0 &&
			       strcmp(name, port->interface) != 0))
			continue;
		string_set(&own->guid, port->guid);
		string_set(&own->gid, device_gid_at(port, 0).text.s);
		own->port = port->port;
	}
}

static int choose(const struct spec *spec, const struct offer_list *offers, struct rail_offer *own,
		  struct error *err)
{
	const struct circumstances twin = { .same_host = true,
					    .provider_named = provider_is_named(spec) };
	struct agreement agreement;

	own->needs_fabric = offers->has_fabric_hardware && !twin.provider_named;
	if (offers_agree(spec, offers, offers, twin, &agreement, err))
		return *offers->fabric_trouble
			       ? error_unsupported(err, "%s; mend that, or ask for TCP with -p tcp",
						   offers->fabric_trouble)
			       : -1;
	const struct offer *chosen = &offers->each[agreement.client[0]];

	string_set(&own->provider, provider_core(chosen->provider).s);
	own->max_size = chosen->max_size;
	string_set(&own->device, *chosen->port ? chosen->port : chosen->domain);
	string_set(&own->address, address_text(&chosen->address).s);
	list_for_each(offer, *offers)
		if (!strcmp(offer->domain, chosen->domain) && !strcmp(offer->port, chosen->port) &&
		    offer->address.family && !address_is_link_local(&offer->address) &&
		    !address_is_loopback(&offer->address))
			strings_add_once(&own->subnets, address_subnet_text(&offer->address).s);
	list_rails(spec, offers, own);
	return 0;
}

int worker_rails(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	struct address near = address_parse(json_text_at(request, "near"));
	struct rail_offer own;

	if (cache_begin(worker, request, err))
		return -1;
	struct held_path *held = worker->held;
	struct devices ports = devices_read_ports();

	record_init(&rail_offer_record, &own);
	if (list_ports(&held->spec, &ports, &own, err) ||
	    catalog_open(&held->catalog, &held->spec, &near, err) ||
	    choose(&held->spec, &held->catalog.offers, &own, err))
		string_set(&own.reason, err->text);

	/* A port that is down has no offer, and its place matters most. */
	identify_port(*own.reason ? held->spec.domain : own.device, &ports, &own);
	free(ports.each);
	string_set(&own.topology_address, getenv("SLURM_TOPOLOGY_ADDR"));
	string_set(&own.topology_pattern, getenv("SLURM_TOPOLOGY_ADDR_PATTERN"));
	json_object_set_new(reply, "offer", record_to_json(&rail_offer_record, &own));
	record_clear(&rail_offer_record, &own);
	cache_clear(worker);
	return 0;
}
