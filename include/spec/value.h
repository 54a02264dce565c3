/* The kinds of value that an option can take: how each is read, and written for the wire. */
#pragma once

#include "spec/options.h"

struct value_kind {
	int (*parse)(const struct option_def *option, const char *text, void *field,
		     struct error *err);
	/* Text that `parse` reads back. NULL for a kind that never crosses the wire. */
	json_t *(*format)(const struct option_def *option, const void *field);
};

extern const struct value_kind value_flag;    /* bool */
extern const struct value_kind value_choice;  /* an enum that indexes `choices` */
extern const struct value_kind value_count;   /* uint64_t, from `min` to `max` */
extern const struct value_kind value_size;    /* the same, in bytes */
extern const struct value_kind value_time;    /* the same, in nanoseconds */
extern const struct value_kind value_name;    /* char[max] */
extern const struct value_kind value_names;   /* the same, as a list without repeats */
extern const struct value_kind value_devices; /* a spec's `domain`, and with it `excluded` */
extern const struct value_kind value_address; /* the same, as an IP address */
extern const struct value_kind value_path;    /* const char * */
extern const struct value_kind value_sizes;   /* struct size_list */
extern const struct value_kind value_cpus;    /* struct cpu_list */
extern const struct value_kind value_rate;    /* struct rate */
extern const struct value_kind value_warmup;  /* struct warmup */
extern const struct value_kind value_output;  /* struct output_list, which it adds to */

/* These fill in a struct limit. */
extern const struct value_kind limit_bandwidth; /* a rate, or a share of the link's */
extern const struct value_kind limit_link_rate, limit_message_rate, limit_latency;
extern const struct value_kind limit_share, limit_count, limit_size, limit_factor, limit_total;
