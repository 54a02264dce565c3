/*
 * Where connections wait until they show what they are. Looking before reading lets the server
 * know a stock client, and keeps one that says nothing from holding up the real one.
 */
#include "compat/perftest.h"

#include <ctype.h>
#include <endian.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "session/handshake.h"
#include "session/net.h"
#include "session/server.h"
#include "session/signals.h"

#define ACCEPT_PAUSE_NS (10 * NS_PER_MS)

enum { SIGNALS, LISTENER, FIRST_CALLER, HEADER_BYTES = 4 };

struct doorway {
	size_t count;
	struct pollfd waits[FIRST_CALLER + STRANGERS_MAX]; /* the callers oldest first */
};

/* It opens with its version, "6.06", or under --dont_xchg_versions with a LID, "001f". */
bool perftest_is_stock(const uint8_t *bytes)
{
	bool is_version = bytes[1] == '.' && isdigit(bytes[0]) && isdigit(bytes[2]);

	return is_version || (isxdigit(bytes[0]) && isxdigit(bytes[1]) && isxdigit(bytes[2]) &&
			      isxdigit(bytes[3]));
}

void perftest_describe_stock(const char *peer, struct error *err)
{
	error_describe(err, STATUS_ERROR,
		       "%s is the stock perftest, which trades queue-pair numbers that libfabric "
		       "does not expose; run fabperf at both ends",
		       peer);
}

struct doorway *doorway_open(int listener, int signals)
{
	struct doorway *doorway = malloc(sizeof(*doorway));

	if (doorway)
		*doorway = (struct doorway){ FIRST_CALLER,
					     { { signals, POLLIN, 0 }, { listener, POLLIN, 0 } } };
	return doorway;
}

void doorway_close(struct doorway *doorway)
{
	for (size_t i = LISTENER; doorway && i < doorway->count; i++)
		close(doorway->waits[i].fd);
	free(doorway);
}

static void wake_at(int fd, int bytes)
{
	setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof(bytes));
}

static int let_go(struct doorway *doorway, size_t index)
{
	int fd = doorway->waits[index].fd;

	memmove(&doorway->waits[index], &doorway->waits[index + 1],
		(--doorway->count - index) * sizeof(*doorway->waits));
	wake_at(fd, 1);
	return fd;
}

static void admit(struct doorway *doorway)
{
	int fd = net_accept(doorway->waits[LISTENER].fd);

	if (fd < 0) {
		clock_sleep(ACCEPT_PAUSE_NS); /* descriptors may have run out */
		return;
	}
	if (doorway->count == COUNT_OF(doorway->waits))
		close(let_go(doorway, FIRST_CALLER));
	wake_at(fd, HEADER_BYTES);
	doorway->waits[doorway->count++] = (struct pollfd){ fd, POLLIN | POLLRDHUP, 0 };
}

/* Gives 1 if reading its first message would not have to wait, else 0, or -1 for a stock client. */
static int look_at(const struct pollfd *caller, struct error *err)
{
	const struct address from = net_peer_address(caller->fd);
	uint32_t header;
	int have = 0;

	if (recv(caller->fd, &header, sizeof(header), MSG_PEEK) != sizeof(header))
		return 1;
	if (perftest_is_stock((const uint8_t *)&header)) {
		perftest_describe_stock(text_format("the client %s", address_text(&from).s).s, err);
		return -1;
	}
	if (caller->revents != POLLIN || be32toh(header) > HELLO_MAX)
		return 1;
	int whole = HEADER_BYTES + (int)be32toh(header);

	wake_at(caller->fd, whole);
	return ioctl(caller->fd, FIONREAD, &have) || have >= whole;
}

int doorway_next(struct doorway *doorway, struct error *err)
{
	for (;;) {
		poll(doorway->waits, doorway->count, -1);
		if (signals_check(doorway->waits[SIGNALS].fd, err))
			return -1;
		for (size_t i = FIRST_CALLER; i < doorway->count; i++) {
			int rc = doorway->waits[i].revents ? look_at(&doorway->waits[i], err) : 0;

			if (rc)
				return rc < 0 ? -1 : let_go(doorway, i);
		}
		if (doorway->waits[LISTENER].revents)
			admit(doorway);
	}
}
