/* A failure is described once, where its cause is known, and printed once, at the top. */
#pragma once

#include "base/util.h"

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

struct error {
	int status;
	char text[768];
};

void error_describe(struct error *err, int status, const char *format, ...) PRINTF(3);

/* Each of these yields -1, so that a caller can return it. */
#define error_with(err, status, ...) (error_describe(err, status, __VA_ARGS__), -1)
#define error_set(err, ...) error_with(err, STATUS_ERROR, __VA_ARGS__)
#define error_usage(err, ...) error_with(err, STATUS_USAGE, __VA_ARGS__)
#define error_unsupported(err, ...) error_with(err, STATUS_UNSUPPORTED, __VA_ARGS__)
#define error_no_memory(err) error_set(err, "out of memory")

/* Put text in front of the description, which keeps its status. */
void error_prefix(struct error *err, const char *format, ...) PRINTF(2);

/* The exit status that covers both: a signal, then corruption, then an error, then a limit. */
int status_worse(int a, int b);

/* Print the error, and give its exit status. */
int error_report(const struct error *err);

/* Write "fabperf: ..." to standard error, with control characters escaped. */
void complain(const char *format, ...) PRINTF(1);
