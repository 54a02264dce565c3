/* The values of limits. One that could pass anything by a slip of the pen is refused. */
#include "spec/value.h"

#include <string.h>

static int store(void *field, enum unit unit, double value)
{
	*(struct limit *)field = (struct limit){ unit, value };
	return 0;
}

static int parse_link_rate(const struct option_def *option, const char *text, void *field,
			   struct error *err)
{
	struct rate rate;

	(void)option;
	if (parse_rate(text, &rate, err))
		return -1;
	if (rate.messages_per_s > 0)
		return error_usage(err, "expected Gbit/s or GB/s; messages are for min-rate");
	return store(field, UNIT_BYTES_PER_S, rate.bytes_per_s);
}

static int parse_share(const struct option_def *option, const char *text, void *field,
		       struct error *err)
{
	double share;

	(void)option;
	return parse_percent(text, &share, err) ? -1 : store(field, UNIT_SHARE, share);
}

static int parse_bandwidth(const struct option_def *option, const char *text, void *field,
			   struct error *err)
{
	return (strchr(text, '%') ? parse_share : parse_link_rate)(option, text, field, err);
}

static int parse_message_rate(const struct option_def *option, const char *text, void *field,
			      struct error *err)
{
	struct rate rate;
	uint64_t count;

	(void)option;
	if (!parse_count(text, &count, err) && count)
		return store(field, UNIT_MESSAGES_PER_S, (double)count);
	if (parse_rate(text, &rate, err))
		return -1;
	if (rate.bytes_per_s > 0)
		return error_usage(err, "expected msg/s; bits and bytes are for min-bandwidth");
	return store(field, UNIT_MESSAGES_PER_S, rate.messages_per_s);
}

static int parse_latency(const struct option_def *option, const char *text, void *field,
			 struct error *err)
{
	uint64_t ns;

	(void)option;
	if (parse_time(text, true, &ns, err))
		return -1;
	if (ns >= 60 * NS_PER_S) /* "2m" is two minutes */
		return error_usage(err, "that is %s; write the unit as us or ms", time_text(ns).s);
	return store(field, UNIT_US, (double)ns / 1e3);
}

static int parse_number(const struct option_def *option, const char *text, void *field,
			struct error *err)
{
	uint64_t count;

	if (value_count.parse(option, text, &count, err))
		return -1;
	return store(field, UNIT_COUNT, (double)count);
}

static int parse_bytes(const struct option_def *option, const char *text, void *field,
		       struct error *err)
{
	uint64_t bytes;

	if (value_size.parse(option, text, &bytes, err))
		return -1;
	return store(field, UNIT_COUNT, (double)bytes);
}

const struct value_kind limit_bandwidth = { parse_bandwidth, NULL };
const struct value_kind limit_link_rate = { parse_link_rate, NULL };
const struct value_kind limit_total = { parse_link_rate, NULL };
const struct value_kind limit_message_rate = { parse_message_rate, NULL };
const struct value_kind limit_latency = { parse_latency, NULL };
const struct value_kind limit_share = { parse_share, NULL };
const struct value_kind limit_count = { parse_number, NULL };
const struct value_kind limit_size = { parse_bytes, NULL };
