/* IP addresses, subnets and the interfaces that hold them. */
#pragma once

#include "base/text.h"

#include <sys/socket.h>

/* An address of family AF_UNSPEC is "none". IPv4 mapped into IPv6 counts as IPv4. */
struct address {
	sa_family_t family;
	unsigned prefix; /* the bits that name its subnet */
	uint8_t bytes[16];
};

struct address address_from_socket(const void *socket_address);

/* "10.0.0.1", "fd00::1" or "10.0.0.0/24". Anything else gives "none". */
struct address address_parse(const char *text);

struct text address_text(const struct address *address);
struct text address_subnet_text(const struct address *address); /* "10.0.0.0/24" */
bool address_equal(const struct address *a, const struct address *b);
bool address_in_subnet(const struct address *address, const struct address *subnet);
bool address_is_loopback(const struct address *address);
bool address_is_link_local(const struct address *address);

/* The name of the local interface that holds the address, whose prefix this fills in. */
struct text address_interface(struct address *address);

/* An interface's best address: IPv4, else global IPv6, else link-local. */
struct address address_of_interface(const char *interface);
