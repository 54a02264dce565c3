/*
 * Output that does not block. What is printed to a pipe, a socket or a device goes to a writer
 * process, which queues it until the reader takes it. A regular file is written directly.
 */
#pragma once

#include <stdio.h>

#include "base/util.h"

/*
 * The most that a writer queues. Past it, standard error drops lines and says so, and other streams
 * fail with ENOBUFS. A long text that is not flushed as it goes waits for its reader instead.
 */
#define OUTPUT_QUEUE_BYTES (16 * MIB)

/*
 * Replace stdout and stderr. Children share standard error, and must not use standard output.
 * From then on, exit waits for the readers, and reports and adds to its status what was not
 * written.
 */
void output_start(void);

/* As fopen for writing, for a FIFO or a device. A fault that comes late is reported by exit. */
FILE *output_open(const char *path);

/* This signal has asked the program to stop, so a reader that takes nothing for 1 s is given up. */
void output_interrupt(int number);
