/* The worker's answer to a cluster's coordinator: the provider and the rails that it would take. */
#include "agent/worker.h"

#include <stdlib.h>
#include <string.h>

#include "result/rail_offer.h"
#include "spec/options.h"

/*
 * The ports that should be rails. The offers of an adapter's provider are then sought on any
 * device, so that a port that it cannot use does not keep the others from being tested.
 */
static int list_ports(struct spec *spec, struct strings *names, struct error *err)
{
	struct rdma_ports ports;
	struct text name;

	rdma_ports_read(&ports);
	if (!spec_takes_all_ports(spec)) {
		for (size_t i = 0; i < ports.count; i++)
			if (ports.each[i].active)
				strings_add_once(names, device_port_name(&ports.each[i]).s);
		return 0;
	}
	if (match_all_ports(spec, &ports, err))
		return -1;
	for (const char *cursor = spec->domain; text_list_next(&cursor, &name);)
		strings_add_once(names, name.s);
	if (provider_has_adapter(provider_named(spec)))
		*spec->domain = '\0';
	return 0;
}

/* Over sockets the rail is the control connection's network, unless devices were named. */
static void list_rails(const struct spec *spec, const struct offer_list *offers,
		       const char *provider, struct strings *rails)
{
	for (const struct offer *offer = offers->each; offer < offers->each + offers->count;
	     offer++)
		if (!strcmp(offer->provider, provider) &&
		    (provider_has_adapter(provider) || *spec->domain))
			strings_add_once(rails, *offer->port ? offer->port : offer->domain);
}

/* `name` is the port's, or its interface's. */
static void identify_port(const char *name, struct rail_offer *own)
{
	struct rdma_ports ports;

	rdma_ports_read(&ports);
	list_for_each(port, ports) {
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
	list_rails(spec, offers, chosen->provider, &own->rails);
	identify_port(*chosen->port ? chosen->port : chosen->domain, own);
	return 0;
}

int worker_rails(struct worker *worker, json_t *request, json_t *reply, struct error *err)
{
	struct address near = address_parse(json_text_at(request, "near"));
	struct rail_offer own;

	cache_store(worker);
	cache_clear(worker);
	if (spec_from_json(&worker->spec, json_at(request, "spec"), err))
		return -1;
	record_init(&rail_offer_record, &own);
	if (list_ports(&worker->spec, &own.ports, err) ||
	    catalog_open(&worker->catalog, &worker->spec, &near, err) ||
	    choose(&worker->spec, &worker->catalog.offers, &own, err))
		string_set(&own.reason, err->text);
	if (*own.reason) /* a port that is down has no offer, and its place matters most */
		identify_port(worker->spec.domain, &own);
	string_set(&own.topology_address, getenv("SLURM_TOPOLOGY_ADDR"));
	string_set(&own.topology_pattern, getenv("SLURM_TOPOLOGY_ADDR_PATTERN"));
	json_object_set_new(reply, "offer", record_to_json(&rail_offer_record, &own));
	record_clear(&rail_offer_record, &own);
	return 0;
}
