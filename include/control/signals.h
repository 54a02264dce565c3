/* The signals that ask a supervisor to stop. They arrive through a descriptor, not a handler. */
#pragma once

#include "base/error.h"

/* Block the signals for which libfabric's dependencies install handlers. Call it before they do. */
void signals_hold(void);

/* Undo those handlers. SIGINT and SIGTERM stay blocked, for signals_open. Call this first in main.
 */
void signals_reset(void);

/* Block the signals, and give a descriptor that is readable when one is pending. */
int signals_open(void);

/* Gives -1, with the interruption described, if a signal is pending. */
int signals_check(int signals, struct error *err);

/*
 * Sleep until `fd` has one of `events` (1), the time is `until_ns` (0) or a signal comes (-1).
 * Either descriptor may be -1.
 */
int signals_wait(int signals, int fd, short events, uint64_t until_ns, struct error *err);

/* The time left until `until_ns`, as poll takes it. */
int poll_timeout(uint64_t until_ns);
