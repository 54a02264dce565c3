/*
 * A listening socket and its pending connections. One is handed on only when its first message can
 * be read without waiting, so those that say nothing hold nobody up.
 */
#pragma once

#include "base/address.h"
#include "base/error.h"

enum { PENDING_MAX = 256 };

struct listener {
	int socket;
	int events; /* readable when listener_next has something to do */
	int timer;
	uint64_t timeout_ns; /* for a connection's first message */
	void (*on_timeout)(const struct address *from, const struct error *why); /* or NULL */
	size_t count;
	struct pending_connection {
		int fd;
		uint64_t due_ns;
	} pending[PENDING_MAX]; /* oldest first, and the oldest makes room */
};

/* Takes over the socket, also if it fails. */
int listener_open(struct listener *listener, int socket, uint64_t timeout_ns, struct error *err);
void listener_close(struct listener *listener);

/* Gives a connection, or -1 if none is ready. It does not wait. */
int listener_next(struct listener *listener);
