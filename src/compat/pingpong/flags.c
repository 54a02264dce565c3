#include "compat/pingpong.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_ITERATIONS = 10, TIMEOUT_FLAG = 256 };

#define LARGEST_OF_ALL (6 * MIB)

void pingpong_help(void)
{
	puts("fi_pingpong [options]         the server, which runs one test and exits\n"
	     "fi_pingpong [options] HOST    the client\n"
	     "\n"
	     "This is fabperf. The peer may be the stock tool. Give both the same options.\n"
	     "\n"
	     "  -p PROVIDER     such as verbs, tcp, shm or udp\n"
	     "  -e TYPE         msg, rdm or dgram (default: dgram, if the provider has it)\n"
	     "  -d DOMAIN       the device\n"
	     "  -f FABRIC       libfabric's name for the network\n"
	     "  -s ADDRESS      the address to use on that device\n"
	     "  -I COUNT        round trips for each size (default: 10)\n"
	     "  -S BYTES|all    one size, or 0 to 6 MiB (default: six sizes, 64 B to 1 MiB)\n"
	     "  -m msg|tagged   the kind of message (default: msg)\n"
	     "  -c              check every payload\n"
	     "  -B PORT         this end's control port (the server's default: 47592)\n"
	     "  -P PORT         the port that the client connects to (default: 47592)\n"
	     "  -6              use IPv6 for the control connection\n"
	     "  -v              say on standard error what was really used\n"
	     "  -o FILE         also write a result file, with percentiles, such as FILE.json\n"
	     "  --timeout TIME  give up after this long without progress (default: 10 s)\n"
	     "  -h              show this help");
}

static void add_size(struct size_list *sizes, uint64_t bytes, bool swept)
{
	sizes->each[sizes->count++] = (struct size_entry){ bytes, swept };
}

static void list_all_sizes(struct size_list *sizes)
{
	add_size(sizes, 0, true);
	add_size(sizes, 1, true);
	for (uint64_t power = 2; power < LARGEST_OF_ALL; power *= 2) {
		add_size(sizes, power, true);
		add_size(sizes, power + power / 2, true);
	}
}

/* No suffixes: the stock tool at the other end would not read them. */
static int parse_plain(const char *text, uint64_t least, uint64_t most, uint64_t *value,
		       struct error *err)
{
	if (!*text || text[strspn(text, "0123456789")])
		return error_usage(err, "expected a plain whole number, such as 4096");
	*value = strtoull(text, NULL, 10);
	if (*value < least || *value > most)
		return error_usage(err, "must be from %llu to %llu", (unsigned long long)least,
				   (unsigned long long)most);
	return 0;
}

static int parse_sizes(const char *text, struct size_list *sizes, struct error *err)
{
	uint64_t bytes;

	sizes->count = 0;
	if (!strcasecmp(text, "all"))
		list_all_sizes(sizes);
	else if (!parse_plain(text, 0, INT_MAX, &bytes, err))
		add_size(sizes, bytes, false);
	return sizes->count ? 0 : -1;
}

static int parse_mode(const char *text, struct spec *spec, struct error *err)
{
	static const char *const modes[] = { "msg", "tagged", NULL };
	int mode = text_index(modes, text);

	spec->op = mode > 0 ? OP_TAGGED : OP_SEND;
	return mode < 0 ? error_usage(err, "expected msg or tagged") : 0;
}

static int apply(struct pingpong_flags *flags, int letter, const char *value, struct error *err)
{
	static const char *const native[] = {
		['p'] = "provider", ['e'] = "endpoint", ['d'] = "domain",
		['f'] = "fabric",   ['s'] = "source",	['c'] = "verify",
		['o'] = "output",   ['h'] = "help",	[TIMEOUT_FLAG] = "timeout",
	};
	struct options *options = &flags->options;

	switch (letter) {
	case 'I':
		return parse_plain(value, 1, INT_MAX, &options->spec.iterations, err);
	case 'S':
		return parse_sizes(value, &options->spec.sizes, err);
	case 'm':
		return parse_mode(value, &options->spec, err);
	case 'B':
		return parse_plain(value, 0, UINT16_MAX, &flags->own_port, err);
	case 'P':
		return parse_plain(value, 1, UINT16_MAX, &options->contact.port, err);
	case '6':
		options->contact.family = AF_INET6;
		return 0;
	case 'v':
		flags->is_verbose = true;
		return 0;
	default:
		return option_set(options, option_find(native[letter]), value ? value : "yes", err);
	}
}

static int parse_flags(struct pingpong_flags *flags, int count, char *const *arguments,
		       struct error *err)
{
	static const struct option long_flags[] = {
		{ "timeout", required_argument, NULL, TIMEOUT_FLAG },
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char **host = &flags->options.contact.host;
	int letter;

	optind = 0;
	while ((letter = getopt_long(count, arguments, "-:p:e:d:f:s:I:S:m:B:P:o:c6vh", long_flags,
				     NULL)) != -1) {
		int named = letter == '?' || letter == ':' ? optopt : letter;
		struct text flag = named == TIMEOUT_FLAG ? text_format("--timeout")
				   : named		 ? text_format("-%c", named)
							 : text_format("%s", arguments[optind - 1]);

		if (letter == '?')
			return error_usage(err, "unknown option %s; see fi_pingpong -h", flag.s);
		if (letter == ':')
			return error_usage(err, "%s needs a value", flag.s);
		if (letter == 1 && (*host || !*optarg))
			return error_usage(err, "unexpected argument '%s'; give one host", optarg);
		if (letter == 1) {
			*host = optarg;
		} else if (apply(flags, letter, optarg, err)) {
			error_prefix(err, "%s '%.80s': ", flag.s, optarg);
			return -1;
		}
	}
	if (optind < count && !*host) /* after "--" */
		*host = arguments[optind++];
	return optind < count ? error_usage(err, "unexpected argument '%s'", arguments[optind]) : 0;
}

int pingpong_parse(struct pingpong_flags *flags, char *const *arguments, struct error *err)
{
	static const uint64_t usual[] = { 64, 256, KIB, 4 * KIB, 64 * KIB, MIB };
	struct options *options = &flags->options;
	int count = 0;

	*flags = (struct pingpong_flags){ 0 };
	options_init(options, TEST_LAT);
	options->contact.port = PINGPONG_PORT;
	options->contact.family = AF_INET;
	options->contact.server_command = "fi_pingpong";
	options->spec.iterations = DEFAULT_ITERATIONS;
	options->spec.warmup.given = true; /* the protocol has no room for one */
	for (size_t i = 0; i < COUNT_OF(usual); i++)
		add_size(&options->spec.sizes, usual[i], true);
	while (arguments[count])
		count++;
	if (parse_flags(flags, count, arguments, err))
		return -1;
	if (!spec_takes_one_device(&options->spec))
		return error_usage(err, "-d takes one device");
	return spec_validate(&options->spec, err);
}
