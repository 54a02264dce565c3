/* Messages over a stream socket: a 32-bit big-endian length, then a JSON object with a "type". */
#pragma once

#include "base/json.h"

enum { MESSAGE_MAX = 4 << 20, MESSAGE_NESTING_MAX = 16 };

/* The last message that any of several channels sent, so that a broadcast is encoded once. */
struct encoding {
	json_t *message; /* which must not change once it has been sent */
	char *text;
};

void encoding_clear(struct encoding *encoding);

struct channel {
	int fd, write_fd;	 /* the same, unless it is a pair of pipes */
	size_t limit;		 /* on one message's bytes */
	uint64_t patience_ns;	 /* for a peer that does not read */
	bool is_garbled;	 /* what came was not a message */
	bool skips_text;	 /* between messages, each of which begins with a zero byte */
	struct encoding *shared; /* or NULL */

	uint8_t header[4];
	size_t have; /* of the header and the body */
	char *body;

	char *backlog; /* bytes that the peer has yet to take */
	size_t backlog_bytes;
};

struct channel channel_on(int fd, uint64_t patience_ns);
void channel_close(struct channel *channel);

/* Takes over `message`. Errors here and below read as what the peer did: "closed the ...". */
int channel_send(struct channel *channel, json_t *message, struct error *err);

/* The same in two halves that never wait. Flushing gives whether nothing is left to write. */
int channel_queue(struct channel *channel, json_t *message, struct error *err);
bool channel_flush(struct channel *channel);

/* Gives 1 with a message, 0 if no whole one has come yet, or -1. It does not wait. */
int channel_receive(struct channel *channel, json_t **message, struct error *err);

/* The same, but 0 comes only at `until_ns`, and a signal gives -1. */
int channel_await(struct channel *channel, int signals, uint64_t until_ns, json_t **message,
		  struct error *err);

/* Every string in the message is safe to print, whatever the peer sent. */
json_t *message_parse(const char *bytes, size_t length, struct error *err);

json_t *message_new(const char *type);
bool message_is(const json_t *message, const char *type);

/* A message of the type "error", and back. */
json_t *message_from_error(const struct error *err);
void message_to_error(const json_t *message, struct error *err);
