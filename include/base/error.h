/* A failure is described once, where its cause is known, and printed once, at the top. */
#pragma once

#include "base/text.h"

/* The first five are the program's exit statuses. */
enum status {
	STATUS_OK = 0,
	STATUS_MISSED = 1,
	STATUS_USAGE = 2,
	STATUS_ERROR = 3,
	STATUS_CORRUPT = 4,
	STATUS_UNSUPPORTED = 5, /* exits as STATUS_ERROR */
	STATUS_SIGNAL = 128,	/* plus the signal's number */
};

/* The causes whose remedy depends on the command line in use. The numbers cross the wire. */
enum error_code {
	ERROR_OTHER,
	ERROR_ENDPOINT_TYPE,
	ERROR_NO_WRITEDATA,
	ERROR_SHARED_CPU,
	ERROR_SLOWER_PORT,
	ERROR_FIRST_BYTE, /* of the first message: the peer may not be sending the pattern */
	ERROR_DEAD_PATH,  /* the peer cannot be reached on the data path */
	ERROR_CODES,
};

struct error {
	int status;
	enum error_code code;
	char option[24]; /* the native name of the one that it concerns, or "" */
	char cause[768]; /* the text without flag and remedy; "" once it has a prefix */
	char text[768];
};

struct spelling {
	const char *option, *flag; /* the native name, and what is typed for it */
};

/* What a command line calls the options, and what its user can do about each cause. */
struct wording {
	const struct spelling *spellings; /* ends with an empty one; natively the rest are --NAME */
	const char *remedies[ERROR_CODES];
};

/* The native one, unless a front end has set its own, which it does before anything else. */
extern const struct wording *wording;

/* "" if the command line has no such flag. */
struct text wording_flag(const char *option);

/* The text is "FLAG: CAUSE; REMEDY", as far as the command line has those. */
void error_make(struct error *err, int status, enum error_code code, const char *option,
		const char *format, ...) PRINTF(5);
#define error_describe(err, status, ...) error_make(err, status, ERROR_OTHER, "", __VA_ARGS__)

/* Each of these yields -1, so that a caller can return it. */
#define error_about(...) (error_make(__VA_ARGS__), -1)
#define error_with(err, status, ...) (error_describe(err, status, __VA_ARGS__), -1)
#define error_set(err, ...) error_with(err, STATUS_ERROR, __VA_ARGS__)
#define error_usage(err, ...) error_with(err, STATUS_USAGE, __VA_ARGS__)
#define error_unsupported(err, ...) error_with(err, STATUS_UNSUPPORTED, __VA_ARGS__)
#define error_unfit(err, ...) error_about(err, STATUS_UNSUPPORTED, ERROR_OTHER, __VA_ARGS__)
#define error_misused(err, ...) error_about(err, STATUS_USAGE, ERROR_OTHER, __VA_ARGS__)
#define error_no_memory(err) error_set(err, "out of memory")

/* Put text in front of the description, which keeps its status and code. */
void error_prefix(struct error *err, const char *format, ...) PRINTF(2);

/* As strerror. Where a limit of this process may be the cause, it adds that and its value. */
struct text error_cause(int number);

/* The exit status that covers both: a signal, then corruption, then an error, then a limit. */
int status_worse(int a, int b);

/* Print the error, and give its exit status. */
int error_report(const struct error *err);

/* Write "fabperf: ..." to standard error, with control characters escaped. */
void complain(const char *format, ...) PRINTF(1);
