#include "spec/fleet.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "spec/value.h"

const char *const pattern_names[] = { "pairs", "bisection", "ring", "incast", "alltoall", NULL };
const char *const load_names[] = { "none", "bisection", "ring", "incast", "alltoall", NULL };
const char *const rails_names[] = { "apart", "together", NULL };

/* "node1", "node1:5000", "fd00::1" or "[fd00::1]:5000". */
static int parse_rendezvous(const struct option_def *option, const char *text, void *field,
			    struct error *err)
{
	static const struct option_def port = { .min = 1, .max = UINT16_MAX };
	struct rendezvous *place = field;
	const char *colon = strrchr(text, ':');
	bool has_port = colon && (colon == strchr(text, ':') || (*text == '[' && colon[-1] == ']'));
	size_t length = has_port ? (size_t)(colon - text) : strlen(text);

	(void)option;
	*place = (struct rendezvous){ 0 };
	if (!length || length >= sizeof(place->host) || strcspn(text, ", ") < length)
		return error_usage(err, "expected rank 0's host, as in node1 or node1:14759");
	text_copy_prefix(place->host, sizeof(place->host), text, length);
	if (strcmp(place->host, text_safe(place->host).s) != 0)
		return error_usage(err, "is not a host's name");
	return has_port ? value_count.parse(&port, colon + 1, &place->port, err) : 0;
}

static int parse_pairs(const struct option_def *option, const char *text, void *field,
		       struct error *err)
{
	struct pairs *pairs = field;

	(void)option;
	*pairs = (struct pairs){ .kind = PAIRING_RANDOM };
	if (!strcasecmp(text, "all"))
		pairs->kind = PAIRING_ALL;
	else if (!strcasecmp(text, "bisection"))
		pairs->kind = PAIRING_BISECTION;
	else if (parse_count(text, &pairs->partners, err) || !pairs->partners ||
		 pairs->partners > NODES_MAX)
		return error_usage(err, "expected all, bisection, or a number of partners");
	return 0;
}

static int parse_factor(const struct option_def *option, const char *text, void *field,
			struct error *err)
{
	size_t length = strspn(text, "0123456789.");
	char *end;
	double factor = strtod(text, &end);

	(void)option;
	if (end != text + length || (*end && strcasecmp(end, "x") != 0) || factor <= 1)
		return error_usage(err, "expected a factor above 1, such as 2 or 1.5x");
	*(double *)field = factor;
	return 0;
}

static int parse_factor_limit(const struct option_def *option, const char *text, void *field,
			      struct error *err)
{
	struct limit *limit = field;

	limit->unit = UNIT_COUNT;
	return parse_factor(option, text, &limit->value, err);
}

const struct value_kind limit_factor = { parse_factor_limit, NULL };
const struct value_kind value_rendezvous = { parse_rendezvous, NULL };
const struct value_kind value_pairs = { parse_pairs, NULL };
const struct value_kind value_factor = { parse_factor, NULL };
