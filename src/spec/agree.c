/* Choosing the provider and the devices from what both ends offer. */
#include "spec/offer.h"

#include <limits.h>
#include <string.h>

struct talks {
	const struct spec *spec;
	const struct offer_list *client, *server;
	struct circumstances circumstances;
};

static bool must_use_fabric(const struct talks *talks)
{
	return !talks->circumstances.own_peer && !talks->circumstances.provider_named &&
	       (talks->client->has_fabric_hardware || talks->server->has_fabric_hardware);
}

/* Lower is better, and -1 is not to be used. */
static int rank(const struct talks *talks, const struct offer *offer)
{
	const struct provider *row = provider_of(offer->provider);

	if (row->medium == MEDIUM_MEMORY && !talks->circumstances.same_host)
		return -1;
	if (talks->circumstances.provider_named)
		return row->rank ? (int)row->rank : INT_MAX;
	if (row->medium == MEDIUM_MEMORY && !talks->circumstances.own_peer)
		return -1;
	if (row->medium == MEDIUM_SOCKETS && must_use_fabric(talks))
		return -1;
	return row->rank ? (int)row->rank : -1;
}

static bool same_kind(const struct offer *a, const struct offer *b)
{
	return !strcmp(a->provider, b->provider) && a->endpoint == b->endpoint &&
	       a->protocol == b->protocol && a->protocol_version == b->protocol_version;
}

static bool can_pair(const struct talks *talks, const struct offer *a, const struct offer *b)
{
	bool a_loops = address_is_loopback(&a->address), b_loops = address_is_loopback(&b->address);
	bool is_chosen = *talks->spec->domain || *talks->spec->source;

	if (!same_kind(a, b) || a->address_format != b->address_format || a_loops != b_loops)
		return false;
	/* One kernel can hold many networks, each with a loopback of its own. */
	if (a_loops && !(talks->circumstances.same_host && (b->is_near || is_chosen)))
		return false;
	/* Shared memory's layout changes between releases, though its protocol version does not. */
	return !provider_is_local(a->provider) ||
	       !strcmp(talks->client->libfabric, talks->server->libfabric);
}

static int merit(const struct offer *a, const struct offer *b)
{
	bool routable = !address_is_link_local(&a->address) && !address_is_loopback(&a->address);
	bool has_addresses = a->address.family && b->address.family; /* else verbs goes by GID */
	bool neighbours = routable && address_in_subnet(&a->address, &b->address);

	/* An end that was reached on another network may still have a device on its peer's. */
	int near_ends = a->is_near + b->is_near;
	bool is_usual = near_ends + neighbours >= 2;

	return 128 * is_usual + 64 * neighbours + 16 * near_ends + 8 * has_addresses +
	       4 * !strcmp(a->domain, b->domain) + 2 * address_equal(&a->address, &b->address) +
	       (a->address.family == AF_INET);
}

static bool pair_rail(const struct talks *talks, const struct offer *kind, size_t rail,
		      struct agreement *agreement)
{
	int best = -1;

	for (size_t i = 0; i < talks->client->count; i++) {
		const struct offer *a = &talks->client->each[i];

		if (!(a->rails >> rail & 1) || !same_kind(a, kind))
			continue;
		for (size_t j = 0; j < talks->server->count; j++) {
			const struct offer *b = &talks->server->each[j];

			if (b->rails >> rail & 1 && can_pair(talks, a, b) && merit(a, b) > best) {
				best = merit(a, b);
				agreement->client[rail] = i;
				agreement->server[rail] = j;
			}
		}
	}
	return best >= 0;
}

static bool pair_rails(const struct talks *talks, const struct offer *kind,
		       struct agreement *agreement)
{
	agreement->rails = spec_rails(talks->spec);
	for (size_t rail = 0; rail < agreement->rails; rail++)
		if (!pair_rail(talks, kind, rail, agreement))
			return false;
	return true;
}

static void list_kinds(const struct offer_list *list, char *kinds, size_t capacity)
{
	*kinds = '\0';
	for (size_t i = 0; i < list->count; i++)
		text_list_add(kinds, capacity,
			      text_format("%s %s", list->each[i].provider,
					  endpoint_names[list->each[i].endpoint])
				      .s);
}

static const char *fabric_trouble(const struct offer_list *list)
{
	if (!list->has_fabric_hardware)
		return "no RDMA device";
	return *list->fabric_trouble ? list->fabric_trouble : "ready";
}

/* One that could be chosen, and that both ends have on some device; or NULL. */
static const struct offer *shared_kind(const struct talks *talks)
{
	for (size_t i = 0; i < talks->client->count; i++) {
		const struct offer *kind = &talks->client->each[i];

		if (provider_is_local(kind->provider) || rank(talks, kind) < 0)
			continue;
		for (size_t j = 0; j < talks->server->count; j++)
			if (same_kind(kind, &talks->server->each[j]))
				return kind;
	}
	return NULL;
}

static void list_devices(const struct offer_list *list, const struct offer *kind, char *devices,
			 size_t capacity)
{
	*devices = '\0';
	for (size_t i = 0; i < list->count; i++)
		if (same_kind(kind, &list->each[i]))
			text_list_add(devices, capacity,
				      text_format("%s %s", list->each[i].domain,
						  address_text(&list->each[i].address).s)
					      .s);
}

static int explain_devices(const struct talks *talks, const struct offer *kind, struct error *err)
{
	char here[200], there[200];

	list_devices(talks->client, kind, here, sizeof(here));
	list_devices(talks->server, kind, there, sizeof(there));
	return error_unsupported(err,
				 "both ends have %s, but on no devices that can reach each other "
				 "(client: %s; server: %s); check that the link is up, and -d",
				 kind->provider, here, there);
}

static int explain(const struct talks *talks, struct error *err)
{
	const struct offer_list *client = talks->client, *server = talks->server;
	const struct offer *shared = shared_kind(talks);
	const char *named = talks->spec->provider;
	char here[200], there[200];

	if (provider_is_local(named) && !talks->circumstances.same_host)
		return error_unsupported(err,
					 "%s works within one host, and the server is on another; "
					 "leave out the host, or choose another provider",
					 named);
	if (must_use_fabric(talks))
		return error_unsupported(err,
					 "there is RDMA hardware, but no RDMA path that both ends "
					 "have (client: %s; server: %s); mend that, or ask for TCP "
					 "by name with -p tcp",
					 fabric_trouble(client), fabric_trouble(server));
	if (shared)
		return explain_devices(talks, shared, err);
	list_kinds(client, here, sizeof(here));
	list_kinds(server, there, sizeof(there));
	return error_unsupported(err,
				 "no provider works between the two ends: the client, with "
				 "libfabric %s, has %s; the server, with libfabric %s, has %s; "
				 "name one with --provider, or use the same libfabric at both ends",
				 client->libfabric, here, server->libfabric, there);
}

int offers_agree(const struct spec *spec, const struct offer_list *client,
		 const struct offer_list *server, struct circumstances circumstances,
		 struct agreement *agreement, struct error *err)
{
	const struct talks talks = { spec, client, server, circumstances };
	int best = -1;

	for (size_t i = 0; i < client->count; i++) {
		const struct offer *kind = &client->each[i];
		int place = rank(&talks, kind);
		struct agreement candidate;

		if (place >= 0 && (best < 0 || place < best) &&
		    pair_rails(&talks, kind, &candidate)) {
			best = place;
			*agreement = candidate;
		}
	}
	return best < 0 ? explain(&talks, err) : 0;
}
