/* Tying a lane to its peer: names, connections and memory keys. */
#include "fabric/lane.h"

#include <arpa/inet.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "fabric/domain.h"
#include "fabric/entry.h"
#include "fabric/library.h"
#include "fabric/match.h"
#include "fabric/post.h"

int lane_name(const struct lane *lane, struct endpoint_name *name, struct error *err)
{
	const struct domain *domain = lane->domain;

	*name = (struct endpoint_name){ .format = lane->info->addr_format };
	if (domain_is_connected(domain) && domain->is_client)
		return 0; /* it dials, so nobody needs its name */
	name->length = NAME_BYTES_MAX;
	int rc = fi_getname(domain->listener ? &domain->listener->fid : &lane->endpoint->fid,
			    name->bytes, &name->length);

	return rc ? library_fail(err, lane->info, "name its endpoint", rc) : 0;
}

/* shm opens the file that a name stands for, so only an endpoint's name will do. */
static bool is_shm_name(const char *name)
{
	const char *colon = strstr(name, "://");

	return colon && colon[3] && !colon[3 + strspn(colon + 3, "0123456789:")];
}

static bool is_plausible(const struct fi_info *info, const struct endpoint_name *name)
{
	sa_family_t family = ((const struct sockaddr *)name->bytes)->sa_family;

	if (!name->length || name->format != info->addr_format)
		return false;
	if (name->format == FI_SOCKADDR_IN)
		return family == AF_INET && name->length >= sizeof(struct sockaddr_in);
	if (name->format == FI_SOCKADDR_IB)
		return family == AF_IB && name->length >= sizeof(struct gid_address);
	if (name->format == FI_SOCKADDR_IN6)
		return family == AF_INET6 && name->length >= sizeof(struct sockaddr_in6);
	return !entry_provider(info)->names_are_files || is_shm_name((const char *)name->bytes);
}

/* The supervisor's deadline bounds this wait, as it does every other. */
static int await_event(struct lane *lane, uint32_t wanted, struct fi_eq_cm_entry *entry)
{
	for (;;) {
		struct fi_eq_err_entry failure = { 0 };
		uint32_t event;
		ssize_t rc =
			fi_eq_sread(lane->domain->events, &event, entry, sizeof(*entry), 100, 0);

		if (rc == -FI_EAVAIL && fi_eq_readerr(lane->domain->events, &failure, 0) > 0)
			return -abs(failure.err);
		if (rc < 0 && rc != -FI_EAGAIN && rc != -FI_ETIMEDOUT && rc != -FI_EINTR)
			return (int)rc;
		if (rc >= 0)
			return event == wanted ? 0 : -FI_ECONNABORTED;
	}
}

static int connection_failed(const struct lane *lane, int rc, struct error *err)
{
	if (rc == -FI_ENOMEM)
		return library_fail(err, lane->info, "connect", rc);
	return error_about(err, STATUS_ERROR, ERROR_DEAD_PATH, "",
			   "the control connection works, but %s cannot connect over %s: %s; check "
			   "firewalls and routes on that network, or choose another with -d",
			   lane->info->fabric_attr->prov_name, lane->info->domain_attr->name,
			   fi_strerror(-rc));
}

static int dial(struct lane *lane, const struct endpoint_name *peer, struct error *err)
{
	struct fi_info *info = fi_dupinfo(lane->info);
	struct fi_eq_cm_entry entry;
	void *destination = malloc(peer->length);

	if (!info || !destination) {
		free(destination);
		fi_freeinfo(info);
		return error_no_memory(err);
	}
	free(info->dest_addr);
	info->dest_addr = memcpy(destination, peer->bytes, peer->length);
	info->dest_addrlen = peer->length;

	int rc = lane_start(lane, info, err);

	fi_freeinfo(info);
	if (rc)
		return -1;
	rc = fi_connect(lane->endpoint, peer->bytes, NULL, 0);
	rc = rc ? rc : await_event(lane, FI_CONNECTED, &entry);
	return rc ? connection_failed(lane, rc, err) : 0;
}

static int answer(struct lane *lane, struct error *err)
{
	struct fi_eq_cm_entry entry;
	int rc = await_event(lane, FI_CONNREQ, &entry);

	if (rc)
		return connection_failed(lane, rc, err);
	rc = lane_start(lane, entry.info, err);
	fi_freeinfo(entry.info);
	if (rc)
		return -1;
	rc = fi_accept(lane->endpoint, NULL, 0);
	rc = rc ? rc : await_event(lane, FI_CONNECTED, &entry);
	return rc ? connection_failed(lane, rc, err) : 0;
}

static int insert_peer(struct lane *lane, const struct endpoint_name *name, struct error *err)
{
	int rc = fi_av_insert(lane->owner->addresses, name->bytes, 1, &lane->peer, 0, NULL);

	lane->has_peer = rc == 1;
	return rc == 1 ? 0 : connection_failed(lane, rc < 0 ? rc : -FI_EADDRNOTAVAIL, err);
}

static int remove_peer(struct lane *lane, struct error *err)
{
	lane_settle(lane);
	lane->has_peer = false;

	int rc = fi_av_remove(lane->addresses, &lane->peer, 1, 0);

	return rc ? library_fail(err, lane->info, "let go of its last peer", rc) : 0;
}

/*
 * Past peers stay in the address vector, as they do under MPI, so that both ends keep their count
 * of each other's packets. They are removed only where that frees a connection.
 */
static int take_peer(struct lane *lane, const struct endpoint_name *name, struct error *err)
{
	if (entry_provider(lane->info)->drops_peers)
		return lane->has_peer && remove_peer(lane, err) ? -1 : insert_peer(lane, name, err);

	json_t *key = json_hex(name->bytes, name->length);
	const json_t *known = json_object_get(lane->past_peers, json_string_value(key));
	int rc = known ? 0 : insert_peer(lane, name, err);

	if (!lane->past_peers)
		lane->past_peers = json_object();
	if (known)
		lane->peer = (fi_addr_t)json_integer_value(known);
	else if (!rc)
		json_object_set_new(lane->past_peers, json_string_value(key),
				    json_integer((json_int_t)lane->peer));
	json_decref(key);
	return rc;
}

int lane_connect(struct lane *lane, const struct endpoint_name *peer, struct error *err)
{
	const struct sockaddr_in6 *source = lane->info->src_addr;
	struct endpoint_name name = *peer;

	if (lane->domain->listener)
		return answer(lane, err);
	if (!is_plausible(lane->info, &name))
		return error_set(err, "the peer's endpoint name is not one of %s's",
				 lane->info->fabric_attr->prov_name);
	/*
	 * A link-local address comes with the number of the peer's interface, not ours. rdma_cm
	 * needs none and reports none, and rxm tells who has connected by comparing whole
	 * addresses.
	 */
	if (name.format == FI_SOCKADDR_IN6 && source)
		((struct sockaddr_in6 *)name.bytes)->sin6_scope_id =
			entry_connects_by_cm(lane->info) && !domain_is_connected(lane->domain)
				? 0
				: source->sin6_scope_id;
	if (domain_is_connected(lane->domain))
		return dial(lane, &name, err);
	if (take_peer(lane, &name, err))
		return -1;
	if (!spec_has_many_peers(lane->domain->spec))
		return 0;
	lane->source = lane->peer;
	return lane_replenish(lane, lane->tagged, err);
}

static int join_group(struct lane *lane, const struct sockaddr_in *group)
{
	struct fi_eq_err_entry outcome = { 0 };
	uint32_t event;
	ssize_t rc = fi_join(lane->endpoint, group, 0, &lane->group, NULL);

	/* udp reports a failure as an ordinary event that is as long as an error's. */
	rc = rc ? rc : fi_eq_sread(lane->domain->events, &event, &outcome, sizeof(outcome), -1, 0);
	if (rc == -FI_EAVAIL)
		rc = fi_eq_readerr(lane->domain->events, &outcome, 0);
	return rc < 0 ? (int)rc : -abs(outcome.err);
}

int lane_start_in_group(struct lane *lane, struct error *err)
{
	const char *name = lane->domain->spec->multicast;
	struct sockaddr_in group = { .sin_family = AF_INET };
	struct fi_info *info = fi_dupinfo(lane->info);

	if (!info)
		return error_no_memory(err);
	inet_pton(AF_INET, name, &group.sin_addr);
	memcpy(info->src_addr, &group, MIN(sizeof(group), info->src_addrlen));

	int rc = lane_start(lane, info, err);

	fi_freeinfo(info);
	if (rc)
		return -1;
	rc = join_group(lane, &group);
	if (rc == -FI_ENODEV)
		return error_set(
			err,
			"cannot join the group %s, since no route leads to it; add one with "
			"ip route add %s dev %s",
			name, name, lane->info->domain_attr->name);
	return rc ? library_fail(err, lane->info, "join the multicast group", rc) : 0;
}

int lane_grant_access(const struct lane *lane, struct lane_access *access, struct error *err)
{
	bool by_address = domain_demands(lane->domain, FI_MR_VIRT_ADDR);
	uint64_t out = by_address ? (uintptr_t)lane->out.base : lane->region_offset;

	*access = (struct lane_access){ .out = out, .in = out + lane->shape.area_stride };
	if (!domain_demands(lane->domain, FI_MR_RAW)) {
		access->key = fi_mr_key(lane->payload_region);
		return 0;
	}
	access->raw_length = sizeof(access->raw);
	int rc = fi_mr_raw_attr(lane->payload_region, &access->raw_base, access->raw,
				&access->raw_length, 0);

	return rc ? library_fail(err, lane->info, "export a memory key", rc) : 0;
}

int lane_adopt_access(struct lane *lane, struct lane_access *access, struct error *err)
{
	if (lane->remote.key_is_mapped)
		fi_mr_unmap_key(lane->domain->handle, lane->remote.key);
	lane->remote.out = access->out;
	lane->remote.in = access->in;
	lane->remote.key = access->key;
	if (!domain_demands(lane->domain, FI_MR_RAW))
		return 0;
	int rc = fi_mr_map_raw(lane->domain->handle, access->raw_base, access->raw,
			       access->raw_length, &lane->remote.key, 0);

	lane->remote.key_is_mapped = !rc;
	return rc ? library_fail(err, lane->info, "import the peer's memory key", rc) : 0;
}
