/* A text file of one record a line, in any encoding and with any line ends. */
#pragma once

#include "base/error.h"

enum { TEXT_FILE_MIB_MAX = 64 };

struct text_file {
	const char *path; /* the caller's */
	char *text, *rest;
	unsigned line; /* the number of the latest */
};

/* Closing is safe whatever these give. Tabs become blanks: see unicode_decode_plain. */
int text_file_open(struct text_file *file, const char *path, struct error *err);
int text_file_decode(struct text_file *file, const char *path, const void *bytes, size_t length,
		     struct error *err);
void text_file_close(struct text_file *file);

/* The next line, without its leading blanks, which the caller may cut up. NULL at the end. */
char *text_file_line(struct text_file *file);

/* Put "PATH:LINE: " before the error. Gives -1. */
int text_file_locate(const struct text_file *file, struct error *err);
