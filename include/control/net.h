/* TCP sockets for control connections. All are non-blocking. */
#pragma once

#include "base/address.h"
#include "base/error.h"

struct dialling {
	const char *host;
	unsigned port;
	int family;	      /* or AF_UNSPEC */
	unsigned source_port; /* or 0 */
	uint64_t timeout_ns;
	int signals;
	const char *server_command; /* what should be running there */
};

/* Keeps trying until the timeout, since the server may be about to start. Gives the socket. */
int net_connect(const struct dialling *dialling, struct error *err);

/* `host` is NULL for every address of `family`, which AF_UNSPEC makes both IPv4 and IPv6. */
int net_listen(const char *host, int family, unsigned port, struct error *err);

/* Gives -1 if nobody is waiting after all. */
int net_accept(int listener);

/* Write it all by `until_ns`. On failure errno says why. */
int net_write(int fd, const void *bytes, size_t length, uint64_t until_ns);

struct address net_local_address(int fd);
struct address net_peer_address(int fd);
int net_local_port(int fd);
