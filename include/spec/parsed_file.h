/* An acceptance file as it was written: each value is good, but the layers are still apart. */
#pragma once

#include "spec/acceptance.h"

struct entry {
	const char *value; /* NULL if the key is not there */
	unsigned line;	   /* 0 on the command line */
};

struct layer {
	const char *name;
	unsigned line;
	struct entry test;
	struct entry entries[OPTIONS_MAX]; /* in the option table's order */
};

struct parsed_file {
	struct layer defaults;
	size_t count;
	struct layer *sections; /* which the caller frees, also after a failure */
};

/* Cuts up the decoded text, and points into it. After a failure `*line` says where. */
int parsed_file_read(struct parsed_file *parsed, char *text, unsigned command, unsigned *line,
		     struct error *err);
