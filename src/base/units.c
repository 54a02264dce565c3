#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const long double LARGEST = 0x1p62L;
static const char DIGITS[] = "0123456789";

struct quantity {
	long double number;
	char unit[16];
};

/* The length of the decimal number at text. strtold alone would take hex, inf and nan too. */
static size_t number_length(const char *text)
{
	size_t at = strspn(text, DIGITS), digits = at;

	if (text[at] == '.' && text[at + 1] != '.') {
		digits += strspn(text + at + 1, DIGITS);
		at = digits + 1;
	}
	if (!digits)
		return 0;
	if (text[at] == 'e' || text[at] == 'E') {
		size_t sign = text[at + 1] == '+' || text[at + 1] == '-';
		size_t exponent = strspn(text + at + 1 + sign, DIGITS);

		at += exponent ? 1 + sign + exponent : 0;
	}
	return at;
}

static int split(const char *text, const char *example, struct quantity *out, struct error *err)
{
	char number[64];

	text += strspn(text, " \t");
	if (text[0] == '-' && number_length(text + 1))
		return error_usage(err, "must not be negative");
	size_t length = number_length(text);

	if (!length || length >= sizeof(number))
		return error_usage(err, "expected %s", example);
	if (text[length] == ',' && isdigit((unsigned char)text[length + 1]))
		return error_usage(err, "a comma in a number is ambiguous: write 1500 or 1.5");
	text_copy_prefix(number, sizeof(number), text, length);
	out->number = strtold(number, NULL);

	const char *unit = text + length + strspn(text + length, " \t");

	length = strlen(unit);
	while (length && isspace((unsigned char)unit[length - 1]))
		length--;
	if (length >= sizeof(out->unit))
		return error_usage(err, "expected %s", example);
	text_copy_prefix(out->unit, sizeof(out->unit), unit, length);
	return 0;
}

/* Consume k, M, G or T, and a following i, which makes it binary. Returns the factor. */
static long double take_prefix(const char **unit, long double base)
{
	static const char prefixes[] = "kmgt";
	const char *found = **unit ? strchr(prefixes, tolower((unsigned char)**unit)) : NULL;

	if (!found)
		return 1;
	if (tolower((unsigned char)*++*unit) == 'i') {
		base = 1024;
		++*unit;
	}
	return powl(base, (long double)(found - prefixes + 1));
}

static int whole(long double value, const char *of, uint64_t *out, struct error *err)
{
	if (value > LARGEST)
		return error_usage(err, "is too large");
	if (fabsl(value - roundl(value)) > 1e-6L || (value > 0 && value < 0.5L))
		return error_usage(err, "is not a whole number%s", of);
	*out = (uint64_t)roundl(value);
	return 0;
}

int parse_count(const char *text, uint64_t *count, struct error *err)
{
	static const char example[] = "a number, such as 100, 5k or 1e6";
	struct quantity quantity;
	const char *unit = quantity.unit;

	if (split(text, example, &quantity, err))
		return -1;
	long double value = quantity.number * take_prefix(&unit, 1000);

	return *unit ? error_usage(err, "expected %s", example) : whole(value, "", count, err);
}

int parse_size(const char *text, uint64_t *bytes, struct error *err)
{
	static const char example[] = "a size, such as 8, 4k or 1.5M";
	static const char *const units[] = { "", "b", "byte", "bytes", NULL };
	struct quantity quantity;
	const char *unit = quantity.unit;

	if (split(text, example, &quantity, err))
		return -1;
	long double value = quantity.number * take_prefix(&unit, 1024);

	if (text_index(units, unit) < 0)
		return error_usage(err, "expected %s", example);
	return whole(value, " of bytes", bytes, err);
}

int parse_time(const char *text, bool demand_unit, uint64_t *ns, struct error *err)
{
	static const struct {
		const char *names[7];
		long double ns;
	} units[] = {
		{ { "ns", "nsec" }, 1 },
		{ { "us", "usec", "\u00b5s", "\u03bcs" }, 1e3L }, /* the micro sign, and mu */
		{ { "ms", "msec" }, 1e6L },
		{ { "", "s", "sec", "secs", "second", "seconds" }, 1e9L },
		{ { "m", "min", "minute", "minutes" }, 60e9L },
		{ { "h", "hour", "hours" }, 3600e9L },
		{ { "d", "day", "days" }, 86400e9L },
	};
	static const char example[] = "a time, such as 2us, 500ms, 10s or 5min";
	struct quantity quantity;

	if (split(text, example, &quantity, err))
		return -1;
	if (demand_unit && !*quantity.unit)
		return error_usage(err, "needs a unit, such as us or ms");
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (text_index(units[i].names, quantity.unit) >= 0)
			return whole(roundl(quantity.number * units[i].ns), "", ns, err);
	return error_usage(err, "expected %s", example);
}

/* "Gb/s" is bits and "GB/s" is bytes, but whoever typed "gb/s" or "GBPS" may have meant either. */
static double bytes_per_unit(const char *unit, bool case_is_deliberate)
{
	static const char *const bits[] = { "bit/s", "bits/s", "bit/sec", "bit", NULL };
	static const char *const bytes[] = { "byte/s", "bytes/s", "bytes/sec", NULL };

	if (text_index(bits, unit) >= 0 || !strcmp(unit, "bps"))
		return 0.125;
	if (text_index(bytes, unit) >= 0 || !strcmp(unit, "B/s") || !strcmp(unit, "B/sec"))
		return 1;
	if (case_is_deliberate && (!strcmp(unit, "b/s") || !strcmp(unit, "b/sec")))
		return 0.125;
	return 0;
}

int parse_rate(const char *text, struct rate *rate, struct error *err)
{
	static const char *const messages[] = { "msg/s", "msgs/s", "msg/sec", "pps", "/s", NULL };
	static const char example[] = "a rate, such as 100Gbit/s, 12GB/s or 5000msg/s";
	struct quantity quantity;
	const char *unit = quantity.unit;

	if (split(text, example, &quantity, err))
		return -1;
	if (text_index(messages, unit) < 0)
		quantity.number *= take_prefix(&unit, 1000);
	unit += strspn(unit, " ");
	if (!*unit)
		return error_usage(err, "needs a unit: Gbit/s, GB/s or msg/s");
	if (quantity.number > LARGEST)
		return error_usage(err, "is too large");
	if (quantity.number < 1e-6L)
		return error_usage(err, "must be more than zero");

	double bytes = bytes_per_unit(unit, strchr("MGTKk", *quantity.unit) != NULL);

	if (bytes > 0)
		*rate = (struct rate){ .bytes_per_s = (double)quantity.number * bytes };
	else if (text_index(messages, unit) >= 0)
		*rate = (struct rate){ .messages_per_s = (double)quantity.number };
	else if (tolower((unsigned char)*unit) == 'b')
		return error_usage(err, "could be bits or bytes: write Gbit/s or GB/s");
	else
		return error_usage(err, "expected %s", example);
	return 0;
}

int parse_percent(const char *text, double *fraction, struct error *err)
{
	static const char example[] = "a percentage, such as 5%";
	struct quantity quantity;

	if (split(text, example, &quantity, err))
		return -1;
	if (strcmp(quantity.unit, "%") != 0 && (*quantity.unit || quantity.number > 0))
		return error_usage(err, "expected %s", example);
	if (quantity.number > 100)
		return error_usage(err, "must be at most 100%%");
	*fraction = (double)(quantity.number / 100);
	return 0;
}

static const char *const BINARY_UNITS[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };

static unsigned binary_power(uint64_t bytes)
{
	return bytes ? (63 - (unsigned)__builtin_clzll(bytes)) / 10 : 0;
}

struct text size_text(uint64_t bytes)
{
	unsigned power = binary_power(bytes);

	while (power && bytes % (UINT64_C(1) << (10 * power - 2))) /* whole quarters only */
		power--;
	return text_format("%.15g %s", ldexp((double)bytes, -10 * (int)power), BINARY_UNITS[power]);
}

struct text memory_text(uint64_t bytes)
{
	unsigned power = binary_power(bytes);
	double value = ldexp((double)bytes, -10 * (int)power);

	return text_format("%.*g %s", value < 999.5 ? 3 : 4, value, BINARY_UNITS[power]);
}

struct text time_text(uint64_t ns)
{
	static const struct {
		const char *name;
		uint64_t ns, from;
	} units[] = {
		{ "days", 86400 * NS_PER_S, 2 }, { "h", 3600 * NS_PER_S, 2 },
		{ "min", 60 * NS_PER_S, 2 },	 { "s", NS_PER_S, 1 },
		{ "ms", NS_PER_MS, 1 },		 { "us", NS_PER_US, 1 },
	};

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (ns >= units[i].ns * units[i].from)
			return text_format("%.4g %s", (double)ns / (double)units[i].ns,
					   units[i].name);
	return text_format("%" PRIu64 " ns", ns);
}

struct text rough_time_text(uint64_t ns)
{
	uint64_t seconds = MAX((ns + NS_PER_S / 2) / NS_PER_S, 1), minutes = (seconds + 30) / 60;

	if (seconds < 120)
		return text_format("%" PRIu64 " s", seconds);
	if (minutes < 120)
		return text_format("%" PRIu64 " min", minutes);
	return text_format("%" PRIu64 " h %" PRIu64 " min", minutes / 60, minutes % 60);
}

struct text count_text(uint64_t count)
{
	struct text digits = text_format("%" PRIu64, count), grouped = { "" };
	size_t length = strlen(digits.s);

	for (size_t i = 0; i < length; i++)
		TEXT_APPEND(grouped.s, "%s%c", i && (length - i) % 3 == 0 ? "," : "", digits.s[i]);
	return grouped;
}

struct text bit_rate_text(double bytes_per_s)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T" };
	double value = bytes_per_s * 8;
	size_t power = 0;

	for (; value >= 1000 && power + 1 < COUNT_OF(prefixes); power++)
		value /= 1000;
	return text_format("%.4g %sbit/s", value, prefixes[power]);
}

struct text decimal_text(double value)
{
	double size = fabs(value);
	int places = size >= 1000 ? 0 : size >= 100 ? 1 : size >= 10 ? 2 : 3;

	if (size > 0 && size < 0.1) /* keep three digits that count */
		places = MIN(2 - (int)floor(log10(size)), 9);
	return text_format("%.*f", places, value);
}

const char *const unit_names[] = {
	"", "bytes_per_s", "messages_per_s", "us", "share", "count", NULL
};

struct text unit_text(enum unit unit, double value)
{
	if (!is_known(value))
		return text_format("%s", "");
	switch (unit) {
	case UNIT_BYTES_PER_S:
		return bit_rate_text(value);
	case UNIT_MESSAGES_PER_S:
		if (value < 1000)
			return text_format("%.4g msg/s", value);
		return text_format("%s msg/s", count_text(nearest_count(value)).s);
	case UNIT_US:
		if (value < 9999.5)
			return text_format("%.4g us", value);
		return time_text((uint64_t)MIN(value * 1e3, 0x1p63));
	case UNIT_SHARE:
		return text_format("%.4g%%", 100 * value);
	default: /* a count, or a factor */
		return text_format(value < 100 ? "%.3g" : "%.0f", value);
	}
}
