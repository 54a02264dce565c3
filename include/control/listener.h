/*
 * A listening socket and its pending connections. One is handed on only when its first message can
 * be read without waiting, so those that say nothing hold nobody up.
 */
#pragma once

#include "base/error.h"

enum { PENDING_MAX = 256 };

struct listener {
	int socket;
	int events; /* readable when listener_next has something to do */
	size_t count;
	int pending[PENDING_MAX]; /* oldest first, and the oldest makes room */
};

/* Takes over the socket, also if it fails. */
int listener_open(struct listener *listener, int socket, struct error *err);
void listener_close(struct listener *listener);

/* Gives a connection, or -1 if none is ready. It does not wait. */
int listener_next(struct listener *listener);
