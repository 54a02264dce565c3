#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "agent/server.h"
#include "cli/cli.h"
#include "control/net.h"

static void announce(const struct options *options, const struct token *token, int listener)
{
	struct address bound = net_local_address(listener);

	complain("listening on %s port %u",
		 options->policy.bind ? address_text(&bound).s : "every address,",
		 (unsigned)options->contact.port);
	if (!token->length && !address_is_loopback(&bound))
		complain("there is no token, so anyone who can reach this port can load this host "
			 "and its network; see --token-file and --bind");
}

int run_serve(const struct invocation *invocation)
{
	struct options options;
	struct operands operands;
	struct token token;
	struct error err;

	options_init(&options, TEST_LAT);
	if (cli_parse(invocation, &options, &operands, 0, &err) ||
	    token_read(&token, options.contact.token_file, &err))
		return error_report(&err);
	if (options.policy.once && options.policy.max_clients > 1) {
		complain("give only one of --once and --max-clients");
		return STATUS_USAGE;
	}
	if (spec_validate(&options.spec, &err))
		return error_report(&err);
	if (options.spec.mapped_path && access(options.spec.mapped_path, R_OK | W_OK)) {
		complain("--mmap: cannot open %s: %s", options.spec.mapped_path, strerror(errno));
		return STATUS_USAGE;
	}
	options.policy.mapped_path = options.spec.mapped_path;
	options.policy.mapped_offset = options.spec.mapped_offset;

	int listener =
		net_listen(options.policy.bind, AF_UNSPEC, (unsigned)options.contact.port, &err);
	const struct service service = { options.policy, &token,
					 .timeout_ns = options.contact.timeout_ns };

	if (listener < 0)
		return error_report(&err);
	announce(&options, &token, listener);
	return server_run(&service, listener, invocation->signals);
}
