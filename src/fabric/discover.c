#include "fabric/discover.h"

#include <rdma/fi_endpoint.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/cuda.h"
#include "fabric/entry.h"
#include "fabric/library.h"

/* No more than the operation needs: each extra one hides providers or selects a slower path. */
static uint64_t capabilities(enum op op)
{
	switch (op) {
	case OP_SEND:
		return FI_MSG;
	case OP_TAGGED:
		return FI_TAGGED;
	case OP_WRITE:
	case OP_WRITEDATA:
	case OP_READ:
		return FI_MSG | FI_RMA;
	default:
		return FI_MSG | FI_ATOMIC;
	}
}

static struct fi_info *ask(const struct spec *spec, enum endpoint endpoint)
{
	static const enum fi_ep_type types[] = { FI_EP_MSG, FI_EP_RDM, FI_EP_DGRAM };
	struct fi_info *hints = fi_allocinfo(), *entries = NULL;
	enum op op = spec_posted_op(spec);

	if (!hints)
		return NULL;
	hints->caps = capabilities(op) | (*spec->multicast ? FI_MULTICAST : 0) |
		      (spec->cuda != NOT_SET ? FI_HMEM : 0);
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
	if (endpoint == ENDPOINT_DGRAM)
		hints->mode |= FI_MSG_PREFIX;
	hints->ep_attr->type = types[endpoint];
	if (spec->shared_receive)
		hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	if (spec->traffic_class != NOT_SET)
		hints->tx_attr->tclass = fi_tc_dscp_set((uint8_t)spec->traffic_class);
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED |
				      FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_RAW | FI_MR_HMEM;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL; /* no threads of the provider's */
	hints->domain_attr->cq_data_size = op == OP_WRITEDATA ? sizeof(uint32_t) : 0;
	if (*spec->provider)
		hints->fabric_attr->prov_name = strdup(spec->provider);
	if (fi_getinfo(library_api(), NULL, NULL, 0, hints, &entries))
		entries = NULL;
	fi_freeinfo(hints);
	entries_correct(&entries);
	return entries;
}

struct fi_info *discover_entries(const char *provider, enum endpoint endpoint, enum op op)
{
	struct spec spec;

	spec_init(&spec, TEST_BW);
	TEXT_COPY(spec.provider, provider);
	spec.op = op;
	return endpoint == ENDPOINT_DGRAM && !op_is_message(op) ? NULL : ask(&spec, endpoint);
}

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
	if (row->is_emulation)
		return named_in_full;
	if (spec->endpoint != ENDPOINT_ANY)
		return true;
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
	if (info->addr_format == FI_ADDR_IB_UD) /* its address is a GID, chosen by index */
		return device_gid(device, &source).index >= 0;
	return address_equal(&source, address);
}

static bool suits(const struct spec *spec, const struct offer *offer)
{
	bool is_xrc = strstr(offer->domain, "-xrc");

	if (*spec->multicast && offer->address.family != AF_INET)
		return false;
	if (spec->cuda != NOT_SET && offer->endpoint == ENDPOINT_DGRAM)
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
	if (!offer.rails || !match_is_usable(info, &device) ||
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
	struct fi_info *entries = ask(spec, endpoint);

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
	struct spec over_fabric = *spec;
	struct error why;

	offers->has_fabric_hardware = catalog->ports.count;
	if (!catalog->ports.count || *spec->provider)
		return;
	for (size_t i = 0; i < offers->count; i++)
		if (*offers->each[i].port && provider_of(offers->each[i].provider)->rank)
			return;
	TEXT_COPY(over_fabric.provider, provider_for_port(catalog->ports.each)->name);
	explain_no_offer(&over_fabric, &catalog->ports, &why);
	TEXT_COPY(offers->fabric_trouble, why.text);
}

int catalog_open(struct catalog *catalog, const struct spec *spec, const struct address *near,
		 struct error *err)
{
	memset(catalog, 0, sizeof(*catalog));
	library_prepare(spec, near);
	if (spec->cuda != NOT_SET && cuda_check(spec->cuda, err))
		return -1;
	rdma_ports_read(&catalog->ports);
	TEXT_COPY(catalog->offers.libfabric, library_version().s);

	gather(catalog, spec, near, spec->endpoint == ENDPOINT_ANY ? ENDPOINT_RDM : spec->endpoint);
	if (spec->endpoint == ENDPOINT_ANY)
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
}
