#include "host/link.h"

#include <errno.h>
#include <glob.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/genetlink.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>

#include "base/system.h"

static bool has(const char *folder, const char *name)
{
	return !access(text_format("%s/%s", folder, name).s, F_OK);
}

static bool is_backup(const char *folder)
{
	return !strcmp(system_read("%s/bonding_slave/state", folder).s, "backup");
}

static bool is_in_bond_of(const char *folder, const char *mode)
{
	return strstr(system_read("%s/master/bonding/mode", folder).s, mode);
}

/*
 * The carrier of an interface that is turned off cannot be read. A member that LACP has dropped
 * keeps its carrier, and is a backup.
 */
static bool is_down(const char *folder)
{
	return *system_read("%s/carrier", folder).s == '0' ||
	       !strcmp(system_read("%s/operstate", folder).s, "down") ||
	       (is_backup(folder) && is_in_bond_of(folder, "802.3ad"));
}

/* Inside a virtual machine a function has no physfn, so ConnectX's are known by their models. */
static bool is_virtual_function(const char *folder)
{
	static const char *const models[] = { "0x1014", "0x1016", "0x1018", "0x101a",
					      "0x101c", "0x101e", NULL };

	return has(folder, "device/physfn") ||
	       (!strcmp(system_read("%s/device/vendor", folder).s, "0x15b3") &&
		text_index(models, system_read("%s/device/device", folder).s) >= 0);
}

static void add_link(struct links *links, const char *name, const char *folder)
{
	links->count++;
	text_list_add(links->names, sizeof(links->names), name);
	links->are_blind |= has(folder, "bridge") || is_virtual_function(folder);
	links->are_stacked |= strcmp(system_read("%s/iflink", folder).s,
				     system_read("%s/ifindex", folder).s) != 0;
	if (is_down(folder)) {
		text_list_add(links->down, sizeof(links->down), name);
	} else if (!is_backup(folder)) {
		double rate = MAX(strtod(system_read("%s/speed", folder).s, NULL), 0) * 1e6 / 8;

		/* Only a round-robin bond spreads one connection over its members. */
		links->bytes_per_s += rate;
		links->connection_bytes_per_s =
			links->count > 1 && is_in_bond_of(folder, "balance-rr")
				? links->bytes_per_s
				: MAX(links->connection_bytes_per_s, rate);
	}
}

/* A bond that the adapter does not do itself leaves each member with its own RDMA device. */
static bool is_of_another(const char *folder, const char *adapter)
{
	struct text pattern = text_format("%s/device/infiniband/*", folder);
	glob_t found;

	if (!*adapter || glob(pattern.s, 0, NULL, &found))
		return false;
	globfree(&found);
	return !has(folder, text_format("device/infiniband/%s", adapter).s);
}

/* A bridge's ports come and go with its guests, so they are not taken for its links. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth_left` bounds it */
static void descend(struct links *links, const char *name, const char *adapter, int depth_left)
{
	struct text folder = link_folder(name);
	glob_t found;

	if (!depth_left || has(folder.s, "bridge") ||
	    glob(text_format("%s/lower_*", folder.s).s, 0, NULL, &found)) {
		if (!is_of_another(folder.s, adapter))
			add_link(links, name, folder.s);
		return;
	}
	for (size_t i = 0; i < found.gl_pathc; i++)
		descend(links, basename(found.gl_pathv[i]) + strlen("lower_"), adapter,
			depth_left - 1);
	globfree(&found);
}

struct links links_under(const char *interface, const char *adapter)
{
	enum { NESTING_MAX = 8 }; /* the kernel's */
	struct links links = { 0 };

	if (*interface && (has(link_folder(interface).s, ".") || if_nametoindex(interface)))
		descend(&links, interface, adapter, NESTING_MAX);
	return links;
}

/* The bytes of a netlink message or attribute that follow its header. Empty if there is none. */
struct payload {
	const char *bytes;
	size_t length;
};

static struct payload attribute_in(struct payload all, unsigned type)
{
	int left = (int)all.length;

	for (const struct rtattr *each = (const void *)all.bytes; RTA_OK(each, left);
	     each = RTA_NEXT(each, left))
		if ((each->rta_type & NLA_TYPE_MASK) == type)
			return (struct payload){ RTA_DATA(each), RTA_PAYLOAD(each) };
	return (struct payload){ 0 };
}

/* It leaves `value` as it is if the payload is too short. */
static void take(struct payload payload, size_t offset, void *value, size_t size)
{
	if (payload.length >= offset + size)
		memcpy(value, payload.bytes + offset, size);
}

struct reply {
	struct nlmsghdr header[1024];
};

/* Returns the reply's attributes, which follow `skip` bytes of header. A refusal sets errno. */
static struct payload ask(int protocol, const struct nlmsghdr *request, size_t skip,
			  struct reply *reply)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);

	if (fd < 0)
		return (struct payload){ 0 };
	send(fd, request, request->nlmsg_len, 0);

	ssize_t length = recv(fd, reply, sizeof(*reply), MSG_DONTWAIT); /* the send has answered */

	close(fd);
	if (length < (ssize_t)NLMSG_SPACE(skip))
		return (struct payload){ 0 };
	if (reply->header->nlmsg_type != NLMSG_ERROR)
		return (struct payload){ (char *)reply + NLMSG_SPACE(skip),
					 (size_t)length - NLMSG_SPACE(skip) };
	errno = -((struct nlmsgerr *)NLMSG_DATA(reply->header))->error;
	return (struct payload){ 0 };
}

struct named {
	struct rtattr header;
	char name[IFNAMSIZ];
};

static struct named named(unsigned short type, const char *name)
{
	struct named attribute = { { sizeof(attribute), type }, "" };

	TEXT_COPY(attribute.name, name);
	return attribute;
}

/* Returns whether the link is up. It asks by netlink, since ioctl's flags lag by a second. */
static bool ask_route(const char *name, uint64_t counts[LINK_COUNTS])
{
	const struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
		struct named name;
	} request = { { sizeof(request), RTM_GETLINK, .nlmsg_flags = NLM_F_REQUEST },
		      .name = named(IFLA_IFNAME, name) };
	struct reply reply;
	struct payload link = ask(NETLINK_ROUTE, &request.header, sizeof(request.link), &reply);
	struct payload stats = attribute_in(link, IFLA_STATS64);
	uint32_t downs = 0;

	if (!link.length)
		return errno != ENODEV;
	take(stats, offsetof(struct rtnl_link_stats64, rx_crc_errors), &counts[LINK_CRC_ERRORS], 8);
	take(stats, offsetof(struct rtnl_link_stats64, rx_errors), &counts[LINK_RX_ERRORS], 8);
	take(stats, offsetof(struct rtnl_link_stats64, tx_errors), &counts[LINK_TX_ERRORS], 8);
	take(attribute_in(link, IFLA_CARRIER_DOWN_COUNT), 0, &downs, sizeof(downs));
	counts[LINK_CARRIER_DOWNS] = downs;
	return ((struct ifinfomsg *)NLMSG_DATA(reply.header))->ifi_flags & IFF_LOWER_UP;
}

/* From linux/ethtool_netlink.h of Linux 5.13, which older systems lack. */
enum { ETHTOOL_HEADER = 1, HEADER_NAME = 2, HEADER_FLAGS = 3, FLAG_STATS = 1 << 2 };
enum { PAUSE_GET = 21, PAUSE_STATS = 5, PAUSE_SENT = 2, PAUSE_RECEIVED = 3 };
enum { FEC_GET = 29, FEC_STATS = 5, FEC_UNCORRECTED = 3 };

/* Returns 0 if the kernel has no such family. */
static uint16_t ethtool_family(struct reply *reply)
{
	const struct {
		struct nlmsghdr header;
		struct genlmsghdr command;
		struct named name;
	} request = { { sizeof(request), GENL_ID_CTRL, .nlmsg_flags = NLM_F_REQUEST },
		      { CTRL_CMD_GETFAMILY, .version = 1 },
		      named(CTRL_ATTR_FAMILY_NAME, "ethtool") };
	struct payload found = ask(NETLINK_GENERIC, &request.header, GENL_HDRLEN, reply);
	uint16_t family = 0;

	take(attribute_in(found, CTRL_ATTR_FAMILY_ID), 0, &family, sizeof(family));
	return family;
}

bool link_ask_ethtool(const char *name, uint64_t counts[LINK_COUNTS])
{
	struct reply reply;
	struct {
		struct nlmsghdr header;
		struct genlmsghdr command;
		struct rtattr nest;
		struct named name;
		struct rtattr flags_header;
		uint32_t flags;
	} request = {
		{ sizeof(request), ethtool_family(&reply), .nlmsg_flags = NLM_F_REQUEST },
		{ PAUSE_GET, .version = 1 },
		{ sizeof(request) - NLMSG_SPACE(GENL_HDRLEN), NLA_F_NESTED | ETHTOOL_HEADER },
		named(HEADER_NAME, name),
		{ RTA_LENGTH(sizeof(request.flags)), HEADER_FLAGS },
		FLAG_STATS,
	};
	struct payload stats;

	stats = attribute_in(ask(NETLINK_GENERIC, &request.header, GENL_HDRLEN, &reply),
			     PAUSE_STATS);
	take(attribute_in(stats, PAUSE_SENT), 0, &counts[LINK_PAUSES_SENT], 8);
	take(attribute_in(stats, PAUSE_RECEIVED), 0, &counts[LINK_PAUSES_RECEIVED], 8);

	/* The first of FEC's counts is the total, and the others are of each lane. */
	request.command.cmd = FEC_GET;
	stats = attribute_in(ask(NETLINK_GENERIC, &request.header, GENL_HDRLEN, &reply), FEC_STATS);
	take(attribute_in(stats, FEC_UNCORRECTED), 0, &counts[LINK_FEC_UNCORRECTED], 8);
	return counts[LINK_FEC_UNCORRECTED] != NOT_SET || counts[LINK_PAUSES_RECEIVED] != NOT_SET;
}

bool link_read(const char *name, const char *folder, uint64_t counts[LINK_COUNTS])
{
	static const char *const files[LINK_COUNTS] = { "statistics/rx_crc_errors",
							"statistics/rx_errors",
							"statistics/tx_errors",
							"carrier_down_count" };
	bool has_folder = *folder && has(folder, ".");

	for (enum link_count count = 0; count < LINK_COUNTS; count++)
		if (!has_folder || !files[count] ||
		    !system_read_count(folder, files[count], &counts[count]))
			counts[count] = NOT_SET;
	return has_folder ? !is_down(folder) : ask_route(name, counts);
}
