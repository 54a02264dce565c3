#include "control/net.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/units.h"
#include "control/signals.h"

#define RETRY_NS (50 * NS_PER_MS)
#define TELL_AFTER_NS NS_PER_S
#define TURN_NS NS_PER_S /* for each of a name's several addresses */

enum { ADDRESSES_MAX = 16, BACKLOG = 1024 };

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct resolution {
	int code; /* getaddrinfo's */
	size_t count;
	union socket_address each[ADDRESSES_MAX];
};

static socklen_t length_of(const union socket_address *address)
{
	return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

static struct resolution look_up(const char *host, int family, unsigned port, int flags)
{
	struct addrinfo hints = { flags, family, .ai_socktype = SOCK_STREAM }, *list;
	size_t length = host ? strlen(host) : 0;
	struct resolution found = { 0 };
	char bare[NI_MAXHOST];

	if (length > 2 && host[0] == '[' && host[length - 1] == ']') {
		text_copy_prefix(bare, sizeof(bare), host + 1, length - 2);
		host = bare;
	}
	found.code = getaddrinfo(host, text_format("%u", port).s, &hints, &list);
	if (found.code)
		return found;
	for (const struct addrinfo *at = list; at && found.count < ADDRESSES_MAX; at = at->ai_next)
		memcpy(&found.each[found.count++], at->ai_addr,
		       MIN(at->ai_addrlen, sizeof(found.each[0])));
	freeaddrinfo(list);
	return found;
}

/* The resolver has no deadline of ours, so it runs where it can be killed. */
static int look_up_name(const struct dialling *dialling, uint64_t deadline,
			struct resolution *found, struct error *err)
{
	struct child child;

	if (child_start(&child, SIGKILL, -1, err))
		return -1;
	if (!child.pid) {
		*found = look_up(dialling->host, dialling->family, dialling->port, 0);
		_exit(write(child.fd, found, sizeof(*found)) < 0);
	}
	int rc = signals_wait(dialling->signals, child.fd, POLLIN, deadline, err);

	if (rc <= 0 || read(child.fd, found, sizeof(*found)) != sizeof(*found))
		found->code = EAI_AGAIN;
	close(child.fd);
	child_end(child.pid, 0);
	return rc < 0 ? -1 : 0;
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static int open_socket(int family)
{
	int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd >= 0) {
		set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
		set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1); /* accepted sockets inherit it */
	}
	return fd;
}

/* With nobody listening on an ephemeral port, TCP can connect a socket to itself. */
static bool is_looped(int fd)
{
	union socket_address here = { 0 }, there = { 0 };
	socklen_t length = sizeof(here);

	return !getsockname(fd, &here.any, &length) && !getpeername(fd, &there.any, &length) &&
	       !memcmp(&here, &there, length);
}

/* Gives 0, an errno value, or -1 for a signal. */
static int attempt(const struct dialling *dialling, int fd, const union socket_address *address,
		   uint64_t until_ns, struct error *err)
{
	union socket_address source = { .v6 = { .sin6_family = address->any.sa_family,
						.sin6_port = htons(dialling->source_port) } };
	socklen_t length = sizeof(int);
	int cause = 0;

	if (dialling->source_port && bind(fd, &source.any, length_of(address)))
		return errno;
	if (connect(fd, &address->any, length_of(address)) && errno != EINPROGRESS)
		return errno;
	int rc = signals_wait(dialling->signals, fd, POLLOUT, until_ns, err);

	if (rc <= 0)
		return rc ? -1 : ETIMEDOUT;
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &length);
	return !cause && is_looped(fd) ? ECONNREFUSED : cause;
}

static int explain_failure(const struct dialling *dialling, int cause, struct error *err)
{
	if (cause == ECONNREFUSED)
		return error_set(err,
				 "nothing listens on %s port %u (tried for %s); start %s there, "
				 "or check the port",
				 dialling->host, dialling->port, time_text(dialling->timeout_ns).s,
				 dialling->server_command);
	if (cause == EADDRINUSE)
		return error_set(err, "cannot connect from port %u: it is in use; choose another",
				 dialling->source_port);
	return error_set(
		err,
		"cannot reach %s port %u: %s; check the address, the route and any "
		"firewall",
		dialling->host, dialling->port,
		cause == ETIMEDOUT
			? text_format("no answer in %s", time_text(dialling->timeout_ns).s).s
			: strerror(cause));
}

static int dial(const struct dialling *dialling, const struct resolution *found, uint64_t deadline,
		struct error *err)
{
	uint64_t tell_at = clock_now_ns() + TELL_AFTER_NS;
	uint64_t turn = found->count > 1 ? MIN(TURN_NS, dialling->timeout_ns / found->count)
					 : dialling->timeout_ns;
	int cause = 0;

	for (size_t tries = 1;; tries++) {
		const union socket_address *address = &found->each[(tries - 1) % found->count];
		int fd = open_socket(address->any.sa_family);
		int rc = fd < 0 ? errno
				: attempt(dialling, fd, address,
					  MIN(deadline, clock_now_ns() + turn), err);

		if (!rc)
			return fd;
		if (fd >= 0)
			close(fd);
		if (rc < 0)
			return -1;
		cause = cause == ECONNREFUSED ? cause : rc; /* the most telling */
		if (tries % found->count)
			continue;
		uint64_t now = clock_now_ns();

		if (now + RETRY_NS >= deadline || cause == ENETUNREACH || cause == EADDRINUSE ||
		    cause == EINVAL || cause == EACCES)
			return explain_failure(dialling, cause, err);
		if (now >= tell_at && deadline - now > TELL_AFTER_NS) {
			complain("waiting for a server on %s port %u", dialling->host,
				 dialling->port);
			tell_at = UINT64_MAX;
		}
		if (signals_wait(dialling->signals, -1, 0, now + RETRY_NS, err))
			return -1;
	}
}

/* No name has a colon, and this is no address. */
static int refuse_port(const char *host, struct error *err)
{
	const char *colon = strrchr(host, ':');
	struct text flag = wording_flag("port");

	if (!colon || colon == host || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return 0;
	int brackets = *host == '[' && colon[-1] == ']';

	if (!brackets && colon != strchr(host, ':'))
		return 0;
	return error_set(err, "the host '%s' has a port in it; give %.*s, and the port with %s",
			 host, (int)(colon - host) - 2 * brackets, host + brackets,
			 *flag.s ? flag.s : "its own flag");
}

int net_connect(const struct dialling *dialling, struct error *err)
{
	uint64_t deadline = clock_now_ns() + dialling->timeout_ns;
	struct resolution found =
		look_up(dialling->host, dialling->family, dialling->port, AI_NUMERICHOST);

	if (found.code && refuse_port(dialling->host, err))
		return -1;
	if (found.code && look_up_name(dialling, deadline, &found, err))
		return -1;
	if (found.code || !found.count)
		return error_set(err, "cannot find the host '%s': %s; check the name",
				 dialling->host, gai_strerror(found.code));
	return dial(dialling, &found, deadline, err);
}

static int listen_on(const union socket_address *address)
{
	int fd = open_socket(address->any.sa_family);

	if (fd < 0)
		return -1;
	if (address->any.sa_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	if (!bind(fd, &address->any, length_of(address)) && !listen(fd, BACKLOG))
		return fd;
	int cause = errno;

	close(fd);
	errno = cause;
	return -1;
}

int net_listen(const char *host, int family, unsigned port, struct error *err)
{
	bool both = !host && family == AF_UNSPEC;
	struct resolution found = look_up(host, both ? AF_INET6 : family, port, AI_PASSIVE);

	if (found.code)
		return error_usage(err, "cannot listen on '%s': %s", host ? host : "any address",
				   gai_strerror(found.code));
	int fd = listen_on(found.each);

	if (fd < 0 && both && errno == EAFNOSUPPORT)
		fd = listen_on(look_up(NULL, AF_INET, port, AI_PASSIVE).each);
	if (fd >= 0)
		return fd;
	if (errno == EADDRINUSE)
		return error_set(err,
				 "port %u is in use; stop what listens there (ss -ltnp shows it), "
				 "or choose another port at both ends",
				 port);
	if (errno == EADDRNOTAVAIL && host)
		return error_set(err, "cannot listen on %s: it is not an address of this host",
				 host);
	return error_set(err, "cannot listen on port %u: %s; choose another", port,
			 strerror(errno));
}

int net_accept(int listener)
{
	return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int net_write(int fd, const void *bytes, size_t length, uint64_t until_ns)
{
	for (const char *at = bytes, *end = at + length; at < end;) {
		ssize_t written = write(fd, at, (size_t)(end - at));

		if (written < 0 && errno != EAGAIN && errno != EINTR)
			return -1;
		if (written < 0 && !signals_wait(-1, fd, POLLOUT, until_ns, NULL)) {
			errno = ETIMEDOUT;
			return -1;
		}
		at += MAX(written, 0);
	}
	return 0;
}

struct address net_local_address(int fd)
{
	union socket_address address = { 0 };
	socklen_t length = sizeof(address);

	getsockname(fd, &address.any, &length);
	return address_from_socket(&address);
}

struct address net_peer_address(int fd)
{
	union socket_address address = { 0 };
	socklen_t length = sizeof(address);

	getpeername(fd, &address.any, &length);
	return address_from_socket(&address);
}

int net_local_port(int fd)
{
	union socket_address address = { 0 };
	socklen_t length = sizeof(address);

	getsockname(fd, &address.any, &length);
	return ntohs(address.v4.sin_port); /* which is where IPv6 has it too */
}
