/* The engine's messages name native options, some of whose letters mean other things here. */
#include "compat/perftest.h"

#include <ctype.h>
#include <string.h>

static const char *const phrases[][2] = {
	{ "or choose them with --cpu and --peer-cpu", "with taskset or numactl" },
	{ "choose with -e", "choose with -c" },
	{ "use -e rdm", "use --endpoint rdm" },
	{ "with -e ", "with --endpoint " },
	{ "add -e msg", "leave out --endpoint" },
	{ "with -p", "with --provider" },
	{ "--op ", "" },
	{ "--batch", "-l" },
	{ "--signal-every", "-Q" },
	{ "--window", "-t" },
	{ "--receive-depth", "-r" },
	{ "--shared-receive", "--use-srq" },
	{ "--inject-limit", "-I" },
	{ "--lanes", "-q" },
	{ "--wait block", "-e" },
	{ "--traffic-class", "-T or --tclass" },
	{ "--multicast", "-g" },
	{ "--rate", "--rate_limit" },
	{ "--pages huge", "--use_hugepages" },
	{ "--pages", "--use_hugepages" },
	{ "--on-demand", "--odp" },
	{ "--cuda", "--use_cuda" },
	{ "--peer-cuda", "--use_cuda" },
	{ "--poll-memory", "polling a write's last byte" },
	{ "leave out --verify and --poll-memory", "add --write_with_imm" },
	{ "use another --op", "use another command" },
	{ "GPU memory: use -e rdm", "GPU memory: use -c RC" },
};

/* The phrase must end where a word does, so that rewording twice changes nothing. */
static bool opens_with(const char *text, const char *phrase)
{
	size_t length = strlen(phrase);

	if (strncmp(text, phrase, length) != 0)
		return false;
	return phrase[length - 1] == ' ' || !(isalnum((unsigned char)text[length]) ||
					      text[length] == '_' || text[length] == '-');
}

void perftest_reword(char *message, size_t capacity)
{
	char reworded[1024] = "";

	for (const char *at = message; *at;) {
		size_t i = 0;

		while (i < COUNT_OF(phrases) && !opens_with(at, phrases[i][0]))
			i++;
		if (i < COUNT_OF(phrases)) {
			TEXT_APPEND(reworded, "%s", phrases[i][1]);
			at += strlen(phrases[i][0]);
		} else {
			TEXT_APPEND(reworded, "%c", *at++);
		}
	}
	text_copy(message, capacity, reworded);
}
