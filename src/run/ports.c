/* A test's devices against the hosts' RDMA ports: taking them all, and naming those left out. */
#include "run/test.h"

#include <stdlib.h>

#include "fabric/match.h"

enum { NAMES_MAX = 400 };

int ports_name_all(struct test *test)
{
	struct error *err = &test->error;

	if (!spec_takes_all_ports(test->spec))
		return 0;
	struct spec named = *test->spec;
	struct devices ports = devices_read_ports();
	int rc = match_all_ports(&named, &ports, err);

	free(ports.each);
	if (rc)
		return -1;
	if (spec_validate(&named, err))
		return error_unsupported(err, "-d all is %zu devices here, and %s",
					 spec_rails(&named), err->text);
	*test_fit_spec(test) = named;
	test->takes_all_ports = true;
	return 0;
}

/* A port that is down at the client must not pass, just as one that is down at the server. */
static int check_all_used(struct test *test, enum end end, struct error *err)
{
	const json_t *reply = test_reply(test, end, "open"), *port;
	char usable[NAMES_MAX] = "", others[NAMES_MAX] = "", internal[NAMES_MAX] = "";
	size_t i;

	json_array_foreach(json_at(reply, "unused_ports"), i, port)
		text_list_add(json_flag_at(port, "is_usable") ? usable : others, NAMES_MAX,
			      json_text_at(port, "name"));
	if (*usable)
		return error_unsupported(
			err,
			"-d all: the %s has active ports that the other end lacks: "
			"%s; check fabperf info at both, or leave one out with -d all,^NAME",
			end_names[end], usable);
	if (*others && end == CLIENT)
		strings_add(&test->warnings, "-d all leaves out %s, which %s does not drive",
			    others, test->provider);
	json_array_foreach(json_at(reply, "internal_ports"), i, port)
		text_list_add(internal, NAMES_MAX, json_text_at(port, "name"));
	if (*internal && end == CLIENT)
		strings_add(&test->warnings,
			    "-d all leaves out %s, which cannot reach another node", internal);
	return 0;
}

/* Gives whether there was a warning. */
static bool warn_of_faster(struct test *test, enum end end)
{
	const json_t *reply = test_reply(test, end, "open"), *port;
	struct port device = setup_device(&test->setups[end], 0);
	double rate = known_or(device.link_bytes_per_s, 0), fastest = 0;
	char names[NAMES_MAX] = "";
	size_t i;

	json_array_foreach(json_at(reply, "unused_ports"), i, port) {
		fastest = MAX(fastest, json_number_at(port, "link_bytes_per_s"));
		if (json_number_at(port, "link_bytes_per_s") > rate)
			text_list_add(names, sizeof(names), json_text_at(port, "name"));
	}
	if (!*names || !is_known(device.port) || rate <= 0)
		return false;
	strings_add(&test->warnings,
		    "the %s used %s, at %s, and left out faster ports, at up "
		    "to %s: %s; %s",
		    end_names[end], device.name, bit_rate_text(rate).s, bit_rate_text(fastest).s,
		    names, wording->remedies[ERROR_SLOWER_PORT]);
	return true;
}

int ports_check_unused(struct test *test)
{
	struct error *err = &test->error;
	const struct spec *spec = test->spec;

	if (test->takes_all_ports) {
		uint64_t matched = json_count_at(test_reply(test, CLIENT, "open"), "exclusions") |
				   json_count_at(test_reply(test, SERVER, "open"), "exclusions");

		if (spec_check_exclusions(spec, matched, err) || check_all_used(test, CLIENT, err))
			return -1;
		return check_all_used(test, SERVER, err);
	}
	if (!*spec->domain && !*spec->source && !warn_of_faster(test, CLIENT) &&
	    !*spec->peer_domain && !*spec->peer_source)
		warn_of_faster(test, SERVER);
	return 0;
}
