#include "fabric/discover.h"

#include <rdma/fi_endpoint.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/entry.h"
#include "fabric/library.h"
#include "fabric/memory.h"

/* Leaves out the layers, types and fabrics that a user who did not name them would not expect. */
static bool is_wanted(const struct spec *spec, const struct fi_info *info, enum endpoint endpoint)
{
	const struct provider *row = entry_provider(info);
	const char *fabric = *spec->fabric	    ? spec->fabric
			     : spec->has_stock_peer ? NULL
						    : row->fabric;
	bool named_in_full = strchr(spec->provider, ';') || !strncmp(spec->provider, "ofi_", 4);

	if (fabric && strcmp(fabric, info->fabric_attr->name) != 0)
		return false;
	if (!*spec->domain && entry_is_deselected(info))
		return false;
	if (row->directs_only_tagged && spec_has_many_peers(spec) && spec->op != OP_TAGGED)
		return false;
	if (row->is_emulation)
		return named_in_full;
	if (spec->endpoint != ENDPOINT_ANY)
		return true;
	if (endpoint == ENDPOINT_MSG)
		return row->is_verbs && !(op_is_atomic(spec->op) && entry_atomic_fault(info));
	if (endpoint == ENDPOINT_DGRAM)
		return row->is_datagram;
	return !row->is_datagram || named_in_full || spec->op != OP_SEND;
}

static bool has_source(const struct spec *spec, const struct fi_info *info,
		       const struct device *device, const struct address *address)
{
	struct address source = address_parse(spec->source);

	if (!source.family)
		return true;
	if (info->addr_format != FI_ADDR_IB_UD)
		return address_equal(&source, address);

	/* A datagram's address is a GID, which on InfiniBand is the same for all of a port's. */
	struct address gid = address_parse(device_gid_at(device, library_datagram_gid()).text.s);

	return address_equal(&source, &gid) ||
	       (device_is_infiniband(device) && *device->interface &&
		!strcmp(address_interface(&source).s, device->interface));
}

static bool suits(const struct spec *spec, const struct offer *offer)
{
	bool is_xrc = strstr(offer->domain, "-xrc");

	if (*spec->multicast && offer->address.family != AF_INET)
		return false;
	if (spec_is_on_gpu(spec) && offer->endpoint == ENDPOINT_DGRAM)
		return false;
	/* Only rxm can connect XRC endpoints. */
	return is_xrc == spec->xrc && (!is_xrc || offer->endpoint == ENDPOINT_RDM);
}

static void consider(struct catalog *catalog, const struct spec *spec, const struct address *near,
		     const struct fi_info *info, enum endpoint endpoint)
{
	struct offer offer = {
		.endpoint = endpoint,
		.protocol = info->ep_attr->protocol,
		.protocol_version = info->ep_attr->protocol_version,
		.address_format = info->addr_format,
		.max_size = MIN(info->ep_attr->max_msg_size, MESSAGE_BYTES_MAX),
		.receive_queue = info->rx_attr->size,
		.one_at_a_time = op_is_atomic(spec->op) && entry_has_fault(info, FAULT_TWO_ATOMICS),
		.lacks_writedata = entry_has_fault(info, FAULT_NO_WRITEDATA),
		.has_own_tags = entry_has_own_tags(info),
		.can_be_eager = library_can_be_eager(info),
	};

	TEXT_COPY(offer.provider, info->fabric_attr->prov_name);
	TEXT_COPY(offer.fabric, info->fabric_attr->name);
	TEXT_COPY(offer.key, entry_key(info).s);
	TEXT_COPY(offer.domain, info->domain_attr->name);
	if (!is_wanted(spec, info, endpoint))
		return;
	struct device device = match_device(info, &catalog->ports, &offer.address);

	if (!suits(spec, &offer))
		return;
	if (device.port)
		TEXT_COPY(offer.port, device_port_name(&device).s);
	offer.is_near = address_equal(&offer.address, near);
	offer.rails = match_rails(spec->domain, offer.domain, &device, &offer.address);
	if (!offer.rails || !match_is_usable(spec, info, &device) ||
	    !has_source(spec, info, &device, &offer.address))
		return;

	/* On a host with hundreds of interfaces, keep room for those that will be chosen. */
	if (catalog->offers.count >= (offer.is_near || device.port ? OFFERS_MAX : OFFERS_MAX / 2))
		return;
	catalog->entries[catalog->offers.count] = fi_dupinfo(info);
	if (catalog->entries[catalog->offers.count])
		catalog->offers.each[catalog->offers.count++] = offer;
}

static void gather(struct catalog *catalog, const struct spec *spec, const struct address *near,
		   enum endpoint endpoint)
{
	if (endpoint == ENDPOINT_DGRAM && !op_is_message(spec->op))
		return;
	struct fi_info *entries = discover_for_spec(spec, endpoint);

	for (const struct fi_info *info = entries; info; info = info->next)
		consider(catalog, spec, near, info, endpoint);
	fi_freeinfo(entries);
}

static bool covers_every_rail(const struct offer_list *offers, const struct spec *spec)
{
	uint32_t rails = 0;

	for (size_t i = 0; i < offers->count; i++)
		rails |= offers->each[i].rails;
	return (size_t)__builtin_popcount(rails) == spec_rails(spec);
}

static void note_hardware(struct catalog *catalog, const struct spec *spec)
{
	struct offer_list *offers = &catalog->offers;
	const struct device *first = NULL;
	struct spec over_fabric = *spec;
	struct error why;

	list_for_each(port, catalog->ports)
		if (!first && !port->is_internal)
			first = port;
	offers->has_fabric_hardware = first;
	if (!first || *spec->provider)
		return;
	for (size_t i = 0; i < offers->count; i++)
		if (*offers->each[i].port && provider_of(offers->each[i].provider)->rank)
			return;
	TEXT_COPY(over_fabric.provider, provider_for_port(first)->name);
	explain_no_offer(&over_fabric, &catalog->ports, &why);
	TEXT_COPY(offers->fabric_trouble, why.text);
}

/* Without IPoIB, rdm may not work at this end or at the other. msg is then the next choice. */
static bool may_need_msg(const struct devices *ports, const struct spec *spec)
{
	list_for_each(port, *ports)
		if (port->active && device_is_infiniband(port))
			return spec->endpoint == ENDPOINT_ANY && !spec_has_many_peers(spec);
	return false;
}

int catalog_open(struct catalog *catalog, const struct spec *spec, const struct address *near,
		 struct error *err)
{
	memset(catalog, 0, sizeof(*catalog));
	catalog->ports = devices_read_ports();
	library_prepare(spec, near, &catalog->ports);
	if (spec_is_on_gpu(spec) && memory_list_gpus(&spec->memory, &(struct gpu_list){ 0 }, err))
		return -1;
	TEXT_COPY(catalog->offers.libfabric, library_version().s);

	gather(catalog, spec, near, spec->endpoint == ENDPOINT_ANY ? ENDPOINT_RDM : spec->endpoint);
	if (may_need_msg(&catalog->ports, spec))
		gather(catalog, spec, near, ENDPOINT_MSG);
	if (spec->endpoint == ENDPOINT_ANY && !spec_has_many_peers(spec))
		gather(catalog, spec, near, ENDPOINT_DGRAM);
	if (!covers_every_rail(&catalog->offers, spec)) {
		explain_no_offer(spec, &catalog->ports, err);
		return -1;
	}
	note_hardware(catalog, spec);
	return 0;
}

void catalog_close(struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->offers.count; i++)
		fi_freeinfo(catalog->entries[i]);
	catalog->offers.count = 0;
	free(catalog->ports.each);
	catalog->ports = (struct devices){ 0 };
}
