/* The fi_pingpong front end: its flags, its control protocol and its table. */
#pragma once

#include "fabric/lane.h"
#include "run/session.h"

enum { PINGPONG_PORT = 47592 };

struct pingpong_flags {
	struct options options; /* the contact's port is the one to dial */
	uint64_t own_port;	/* -B, or 0 */
	bool is_verbose;
};

int pingpong_parse(struct pingpong_flags *flags, char *const *arguments, struct error *err);
void pingpong_help(void);

payload_pattern pingpong_pattern;

/* The control connection, with what has been read from it and not yet taken. */
struct wire {
	int fd;
	uint64_t hello_at_ns; /* at the server */
	size_t have;
	uint8_t bytes[NAME_BYTES_MAX + 64];
};

/* Our own addition, sent by an end that fails early: the stock protocol has no way to say so. */
#define WIRE_GIVE_UP "GIVE UP"

/* Read what has come. Gives -1 at the end of the stream, or if no more would fit. */
int wire_fill(struct wire *wire);

/* These take one field (1), need more bytes (0), or find something else there (-1). */
int wire_take_name(struct wire *wire, struct endpoint_name *name);
int wire_take_word(struct wire *wire, const char *word);
int wire_take_count(struct wire *wire, uint64_t *count);

/* A failure to write shows in the next read. */
void wire_put_name(const struct wire *wire, const struct endpoint_name *name);
void wire_put_word(const struct wire *wire, const char *word);
void wire_put_count(const struct wire *wire, uint64_t count);

/* One run of the front end. */
struct pingpong {
	struct pingpong_flags flags;
	struct session session; /* it has one end, CLIENT, whichever role that plays */
	struct test *test;
	struct address near; /* this end's, on the control connection */
	bool is_client;
	struct size_list sizes; /* those that the endpoint can carry */
	struct wire wire;
};

/* Find the peer, and tie a lane to it. */
int pingpong_connect(struct pingpong *pingpong, struct error *err);

/* Wait for more bytes, where a field has given `taken`, which is not 1. `what` names the field. */
int pingpong_read_on(struct pingpong *pingpong, int taken, const char *what, struct error *err);

void pingpong_print_titles(void);
void pingpong_print_row(uint64_t size, uint64_t sent, uint64_t acknowledged, double seconds);
