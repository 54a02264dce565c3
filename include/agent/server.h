/* The listening server: a process for each connection, and a queue for their turns. */
#pragma once

#include "agent/relay.h"

enum {
	WAITING_MAX = 128,     /* clients in the queue */
	UNIDENTIFIED_MAX = 64, /* connections that have not finished their handshake */
};

/*
 * Serve on `listener` until a signal comes or, under the policy's `once`, one client has left.
 * Gives the exit status. Each connection gets one line on standard error.
 */
int server_run(const struct service *service, int listener, int signals);
