#include "base/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

static unsigned bits_in(const struct address *address)
{
	return address->family == AF_INET ? 32 : 128;
}

static struct address make(sa_family_t family, const void *bytes)
{
	static const uint8_t mapped[12] = { [10] = 0xff, [11] = 0xff };
	struct address address = { .family = family };

	if (family == AF_INET6 && !memcmp(bytes, mapped, sizeof(mapped))) {
		address.family = AF_INET;
		bytes = (const uint8_t *)bytes + sizeof(mapped);
	}
	address.prefix = bits_in(&address);
	memcpy(address.bytes, bytes, address.prefix / 8);
	return address;
}

struct address address_from_socket(const void *socket_address)
{
	const struct sockaddr *generic = socket_address;

	if (generic && generic->sa_family == AF_INET)
		return make(AF_INET, &((const struct sockaddr_in *)socket_address)->sin_addr);
	if (generic && generic->sa_family == AF_INET6)
		return make(AF_INET6, &((const struct sockaddr_in6 *)socket_address)->sin6_addr);
	return (struct address){ 0 };
}

struct address address_parse(const char *text)
{
	const struct address none = { 0 };
	size_t length = strcspn(text, "/");
	struct text host = text_format("%.*s", (int)length, text);
	sa_family_t family = strchr(host.s, ':') ? AF_INET6 : AF_INET;
	uint8_t bytes[16];
	char *end;

	if (inet_pton(family, host.s, bytes) != 1)
		return none;
	struct address address = make(family, bytes);

	if (!text[length])
		return address;
	unsigned long prefix = strtoul(text + length + 1, &end, 10);

	if (*end || end == text + length + 1 || prefix > address.prefix)
		return none;
	address.prefix = (unsigned)prefix;
	return address;
}

struct text address_text(const struct address *address)
{
	struct text text = { "" };

	if (address->family)
		inet_ntop(address->family, address->bytes, text.s, sizeof(text.s));
	return text;
}

struct text address_subnet_text(const struct address *address)
{
	struct address subnet = *address;

	for (unsigned bit = subnet.prefix; bit < 8 * sizeof(subnet.bytes); bit++)
		subnet.bytes[bit / 8] &= (uint8_t) ~(0x80 >> bit % 8);
	return text_format("%s/%u", address_text(&subnet).s, subnet.prefix);
}

static bool share_bits(const struct address *a, const struct address *b, unsigned bits)
{
	unsigned whole = bits / 8, rest = bits % 8;

	if (!a->family || a->family != b->family || memcmp(a->bytes, b->bytes, whole) != 0)
		return false;
	return !rest || (a->bytes[whole] ^ b->bytes[whole]) >> (8 - rest) == 0;
}

bool address_equal(const struct address *a, const struct address *b)
{
	return share_bits(a, b, bits_in(a));
}

bool address_in_subnet(const struct address *address, const struct address *subnet)
{
	return share_bits(address, subnet, subnet->prefix);
}

bool address_is_loopback(const struct address *address)
{
	if (address->family == AF_INET6)
		return !memcmp(address->bytes, &in6addr_loopback, sizeof(in6addr_loopback));
	return address->family == AF_INET && address->bytes[0] == IN_LOOPBACKNET;
}

bool address_is_link_local(const struct address *address)
{
	return address->family == AF_INET6 && address->bytes[0] == 0xfe &&
	       (address->bytes[1] & 0xc0) == 0x80;
}

static struct address held_by(const struct ifaddrs *entry)
{
	struct address address = address_from_socket(entry->ifa_addr);
	struct address mask = address_from_socket(entry->ifa_netmask);

	address.prefix = 0;
	for (size_t i = 0; i < sizeof(mask.bytes); i++)
		address.prefix += (unsigned)__builtin_popcount(mask.bytes[i]);
	return address;
}

struct text address_interface(struct address *address)
{
	struct text name = { "" };
	struct ifaddrs *list;

	if (!address->family || getifaddrs(&list))
		return name;
	for (const struct ifaddrs *entry = list; entry && !*name.s; entry = entry->ifa_next) {
		struct address held = held_by(entry);

		if (address_equal(&held, address)) {
			*address = held;
			/* "eth0:1" is a second address of eth0. */
			name = text_format("%.*s", (int)strcspn(entry->ifa_name, ":"),
					   entry->ifa_name);
		}
	}
	freeifaddrs(list);
	return name;
}

static int merit(const struct address *address)
{
	if (address->family == AF_INET6)
		return address_is_link_local(address) ? 1 : 2;
	return address->family == AF_INET ? 3 : 0;
}

struct address address_of_interface(const char *interface)
{
	struct address best = { 0 };
	struct ifaddrs *list;

	if (!*interface || getifaddrs(&list))
		return best;
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
		struct address held = held_by(entry);

		if (!strcmp(entry->ifa_name, interface) && merit(&held) > merit(&best))
			best = held;
	}
	freeifaddrs(list);
	return best;
}
