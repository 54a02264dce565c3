#include "control/listener.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "control/handshake.h"
#include "control/net.h"

#define ACCEPT_PAUSE_NS (10 * NS_PER_MS)

static int watch(const struct listener *listener, int fd)
{
	struct epoll_event event = { EPOLLIN | EPOLLRDHUP, { .fd = fd } };

	return epoll_ctl(listener->events, EPOLL_CTL_ADD, fd, &event);
}

int listener_open(struct listener *listener, int socket, uint64_t timeout_ns, struct error *err)
{
	*listener = (struct listener){ socket, epoll_create1(EPOLL_CLOEXEC),
				       timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
				       .timeout_ns = timeout_ns };
	if (!watch(listener, socket) && !watch(listener, listener->timer))
		return 0;
	error_describe(err, STATUS_ERROR, "cannot wait for connections: %s; check ulimit -n",
		       strerror(errno));
	listener_close(listener);
	return -1;
}

void listener_close(struct listener *listener)
{
	while (listener->count)
		close(listener->pending[--listener->count].fd);
	close(listener->timer);
	close(listener->events);
	close(listener->socket);
	listener->events = listener->timer = listener->socket = -1;
}

static void wake_at(int fd, int bytes)
{
	setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof(bytes));
}

static int release(struct listener *listener, int fd)
{
	size_t kept = 0;

	for (size_t i = 0; i < listener->count; i++)
		if (listener->pending[i].fd != fd)
			listener->pending[kept++] = listener->pending[i];
	listener->count = kept;
	epoll_ctl(listener->events, EPOLL_CTL_DEL, fd, NULL);
	wake_at(fd, 1);
	return fd;
}

static void accept_one(struct listener *listener)
{
	int fd = net_accept(listener->socket);

	if (listener->count == PENDING_MAX || (fd < 0 && errno == EMFILE && listener->count))
		close(release(listener, listener->pending[0].fd));
	if (fd < 0) {
		clock_sleep(ACCEPT_PAUSE_NS); /* descriptors may have run out */
		return;
	}
	wake_at(fd, sizeof(uint32_t));
	listener->pending[listener->count++] =
		(struct pending_connection){ fd, clock_now_ns() + listener->timeout_ns };
	watch(listener, fd);
}

static void drop_oldest(struct listener *listener)
{
	struct channel channel = channel_on(release(listener, listener->pending[0].fd), 0);
	const struct address from = net_peer_address(channel.fd);
	struct error why, ignored;

	error_describe(&why, STATUS_ERROR, "the client said nothing for %s",
		       time_text(listener->timeout_ns).s);
	channel_send(&channel, message_from_error(&why), &ignored);
	channel_close(&channel);
	if (listener->on_timeout)
		listener->on_timeout(&from, &why);
}

/* Drop those whose time is up, and set the timer for the next. */
static void drop_overdue(struct listener *listener)
{
	uint64_t now = clock_now_ns();

	while (listener->count && listener->pending[0].due_ns <= now)
		drop_oldest(listener);
	uint64_t left_ns = listener->count ? listener->pending[0].due_ns - now : 0;
	const struct itimerspec once = { .it_value = clock_timespec(left_ns) };

	timerfd_settime(listener->timer, 0, &once, NULL);
}

/* Whether its first message is whole, or reading it would fail at once. */
static bool is_ready(const struct epoll_event *event)
{
	int fd = event->data.fd, have = 0;
	uint32_t header;

	if (recv(fd, &header, sizeof(header), MSG_PEEK) != sizeof(header) ||
	    event->events != EPOLLIN || be32toh(header) > HELLO_MAX)
		return true;
	int whole = (int)(sizeof(header) + be32toh(header));

	wake_at(fd, whole);
	return ioctl(fd, FIONREAD, &have) || have >= whole;
}

int listener_next(struct listener *listener)
{
	struct epoll_event events[PENDING_MAX + 2];
	int count = epoll_wait(listener->events, events, COUNT_OF(events), 0);
	bool has_caller = false;

	for (int i = 0; i < count; i++) {
		if (events[i].data.fd == listener->socket)
			has_caller = true;
		else if (events[i].data.fd != listener->timer && is_ready(&events[i]))
			return release(listener, events[i].data.fd);
	}
	if (has_caller)
		accept_one(listener);
	drop_overdue(listener);
	return -1;
}
