#include "control/channel.h"

#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "control/net.h"
#include "control/signals.h"

enum { BACKLOG_MAX = 4 * MESSAGE_MAX, SKIPPED_AT_ONCE = 4096 };

struct channel channel_on(int fd, uint64_t patience_ns)
{
	return (struct channel){ fd, fd, .limit = MESSAGE_MAX, .patience_ns = patience_ns };
}

void channel_close(struct channel *channel)
{
	char unread[4096];

	/* Closing with bytes unread resets the connection, and may take our last words with it. */
	for (int i = 0; channel->fd >= 0 && i < 16; i++)
		if (read(channel->fd, unread, sizeof(unread)) <= 0)
			break;
	if (channel->fd >= 0)
		close(channel->fd);
	if (channel->fd >= 0 && channel->write_fd != channel->fd)
		close(channel->write_fd);
	free(channel->body);
	free(channel->backlog);
	*channel = channel_on(-1, 0);
}

static int broken(int cause, struct error *err)
{
	if (cause == ETIMEDOUT)
		return error_set(err, "stopped reading the control connection");
	if (cause && cause != EPIPE && cause != ECONNRESET)
		return error_set(err, "can no longer be reached (%s)", strerror(cause));
	return error_set(err, "closed the control connection");
}

void encoding_clear(struct encoding *encoding)
{
	json_decref(encoding->message);
	free(encoding->text);
	*encoding = (struct encoding){ 0 };
}

static const char *encode(struct encoding *encoding, json_t *message)
{
	if (encoding->message != message) {
		encoding_clear(encoding);
		encoding->message = json_incref(message);
		encoding->text = json_dumps(message, JSON_COMPACT);
	}
	return encoding->text;
}

int channel_queue(struct channel *channel, json_t *message, struct error *err)
{
	struct encoding own = { 0 };
	const char *text = encode(channel->shared ? channel->shared : &own, message);
	size_t length = text ? strlen(text) : 0, at = channel->backlog_bytes;
	uint32_t header = htobe32((uint32_t)length);
	char *backlog = text && at <= BACKLOG_MAX
				? realloc(channel->backlog, at + sizeof(header) + length)
				: NULL;

	if (backlog) {
		mempcpy(mempcpy(backlog + at, &header, sizeof(header)), text, length);
		channel->backlog = backlog;
		channel->backlog_bytes += sizeof(header) + length;
	}
	encoding_clear(&own);
	json_decref(message);
	return backlog ? 0 : broken(at > BACKLOG_MAX ? ETIMEDOUT : ENOMEM, err);
}

/* After a failure nothing is left either. The next read tells, after the peer's last words. */
bool channel_flush(struct channel *channel)
{
	ssize_t written = write(channel->write_fd, channel->backlog, channel->backlog_bytes);

	if (written < 0 && (errno == EAGAIN || errno == EINTR))
		return false;
	channel->backlog_bytes = written < 0 ? 0 : channel->backlog_bytes - (size_t)written;
	if (channel->backlog_bytes)
		memmove(channel->backlog, channel->backlog + written, channel->backlog_bytes);
	return !channel->backlog_bytes;
}

int channel_send(struct channel *channel, json_t *message, struct error *err)
{
	if (channel_queue(channel, message, err))
		return -1;
	int rc = net_write(channel->write_fd, channel->backlog, channel->backlog_bytes,
			   clock_now_ns() + channel->patience_ns);

	channel->backlog_bytes = 0;
	return rc ? broken(errno, err) : 0;
}

/* Gives 1 once `channel->have` has reached `goal`. `to` is where byte `first` belongs. */
static int fill(struct channel *channel, void *to, size_t first, size_t goal, struct error *err)
{
	while (channel->have < goal) {
		ssize_t got = read(channel->fd, (char *)to + (channel->have - first),
				   goal - channel->have);

		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			return 0;
		if (got <= 0)
			return broken(got ? errno : 0, err);
		channel->have += (size_t)got;
	}
	return 1;
}

static int refuse_length(struct channel *channel, uint32_t length, struct error *err)
{
	channel->is_garbled = true;
	if (channel->header[0]) /* text, most likely */
		return error_set(err, "does not speak fabperf's protocol");
	return error_set(err, "sent a control message of %s, and the limit is %s",
			 size_text(length).s, size_text(channel->limit).s);
}

static int fill_header(struct channel *channel, struct error *err)
{
	for (size_t skipped = 0; channel->skips_text && !channel->have; skipped++) {
		int rc = skipped < SKIPPED_AT_ONCE ? fill(channel, channel->header, 0, 1, err) : 0;

		if (rc <= 0)
			return rc;
		channel->have = !*channel->header;
	}
	return fill(channel, channel->header, 0, sizeof(channel->header), err);
}

int channel_receive(struct channel *channel, json_t **message, struct error *err)
{
	const size_t header_bytes = sizeof(channel->header);
	int rc = fill_header(channel, err);
	uint32_t length;

	*message = NULL;
	if (rc <= 0)
		return rc;
	memcpy(&length, channel->header, sizeof(length));
	length = be32toh(length);
	if (length > channel->limit)
		return refuse_length(channel, length, err);
	if (!channel->body)
		channel->body = malloc((size_t)length + 1);
	if (!channel->body)
		return broken(ENOMEM, err);
	rc = fill(channel, channel->body, header_bytes, header_bytes + length, err);
	if (rc <= 0)
		return rc;
	*message = message_parse(channel->body, length, err);
	free(channel->body);
	channel->body = NULL;
	channel->have = 0;
	channel->is_garbled = !*message;
	return *message ? 1 : -1;
}

int channel_await(struct channel *channel, int signals, uint64_t until_ns, json_t **message,
		  struct error *err)
{
	for (;;) {
		int rc = channel_receive(channel, message, err);

		if (rc || clock_now_ns() >= until_ns)
			return rc;
		if (signals_wait(signals, channel->fd, POLLIN, until_ns, err) < 0)
			return -1;
	}
}
