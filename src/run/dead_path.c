/* Why a path that both ends have opened may carry nothing, and what to do about it. */
#include "run/test.h"

#include <stdlib.h>
#include <string.h>

static struct text place_of(const struct setup *setup)
{
	const char *address = setup_device(setup, 0).address;

	if (setup->devices.count == 1 && *address)
		return text_format("%s (%s)", setup->domain, address);
	return text_format("%s", setup->domain);
}

bool test_may_use_shm(const struct test *test, enum end end)
{
	const struct provider *row = provider_of(test->provider);

	if (!row->shm_variable || test->endpoint != ENDPOINT_RDM ||
	    strcmp(test->fabric, row->fabric) != 0)
		return false;
	const char *value = variables_get(&test->setups[end].environment, row->shm_variable);

	return !*value || strtol(value, NULL, 0); /* as libfabric reads it */
}

/* A variable in which the ends differ, so that they ignore each other in silence; or NULL. */
static const char *clashing_variable(const struct test *test)
{
	const struct provider *row = provider_of(test->provider);

	if (test->same_host && test_may_use_shm(test, CLIENT) != test_may_use_shm(test, SERVER))
		return row->shm_variable;
	for (const char *const *name = row->must_match; *name; name++)
		if (strcmp(variables_get(&test->setups[CLIENT].environment, *name),
			   variables_get(&test->setups[SERVER].environment, *name)) != 0)
			return *name;
	return NULL;
}

/*
 * Endpoints are named by their hosts' own addresses, which NAT hides. Only a msg client needs no
 * name. Where NAT explains a dead path, this words the test's `stall` and gives true.
 */
static bool describe_nat(struct test *test)
{
	const struct node *server = test->ends[SERVER];
	struct address caller = server->caller;

	*test->stall = '\0';
	if (!test->ends[CLIENT]->agent || !caller.family || !test->near_socket.family)
		return false;
	if (!address_equal(&test->near_socket, &server->address))
		TEXT_APPEND(test->stall,
			    "the data path is dead, and the server is behind NAT or a proxy: it "
			    "was reached at %s, but its endpoints are at %s; swap the ends and "
			    "give --endpoint msg, or let the client reach that address",
			    address_text(&server->address).s, address_text(&test->near_socket).s);
	else if (test->endpoint != ENDPOINT_MSG && !*address_interface(&caller).s)
		TEXT_APPEND(test->stall,
			    "the data path is dead, and the client is behind NAT or a proxy: the "
			    "server sees it as %s, but %s endpoints must reach its own address; "
			    "give --provider tcp --endpoint msg, where only the client connects",
			    address_text(&caller).s, endpoint_names[test->endpoint]);
	return *test->stall;
}

void test_describe_dead_path(struct test *test)
{
	const char *clash = clashing_variable(test);

	*test->stall = '\0';
	if (provider_is_local(test->provider)) {
		TEXT_APPEND(
			test->stall,
			"the two ends cannot share memory over %s; run them as one user, with "
			"the same /dev/shm (between containers, --ipc), or choose another provider",
			test->provider);
		return;
	}
	if (!describe_nat(test))
		TEXT_APPEND(test->stall,
			    "the control connection works, but the data path is dead: nothing "
			    "passes over %s from %s to %s; check firewalls and routes on that "
			    "network, or choose another with -d",
			    test->provider, place_of(&test->setups[CLIENT]).s,
			    place_of(&test->setups[SERVER]).s);
	if (clash)
		TEXT_APPEND(test->stall, "; but first give both ends the same %s", clash);
	if (*test->spec->multicast)
		TEXT_APPEND(test->stall, "; the server's route to %s must use that device",
			    test->spec->multicast);

	/* Some providers register buffers when they connect, and just retry if that fails. */
	for (enum end end = CLIENT; end < ENDS; end++)
		if (is_known(test->setups[end].locked_memory_bytes))
			TEXT_APPEND(
				test->stall,
				"; or the %s's locked-memory limit of %s is too low (ulimit -l)",
				end_names[end],
				size_text(nearest_count(test->setups[end].locked_memory_bytes)).s);
}

/* Among several devices, say which carried nothing. */
static void name_unproved(struct test *test)
{
	uint64_t unproved = test->samples[CLIENT].unproved_rails;
	const struct setup *setup = &test->setups[CLIENT];
	char names[256] = "";

	for (size_t rail = 0; rail < setup->devices.count; rail++)
		if (unproved >> rail & 1)
			text_list_add(names, sizeof(names), setup->devices.each[rail].domain);
	if (*names && (size_t)__builtin_popcountll(unproved) < setup->devices.count)
		error_prefix(&test->error, "on %s: ", names);
}

void test_explain_failed_open(struct test *test)
{
	if (test->error.status != STATUS_ERROR)
		return;
	if (test->error.code == ERROR_DEAD_PATH && describe_nat(test))
		error_describe(&test->error, STATUS_ERROR, "%s", test->stall);
	name_unproved(test);
	if (test->keys_may_differ)
		TEXT_APPEND(test->error.text, "; but note that %s",
			    provider_of(test->provider)->advice[ADVICE_KEYS]);
}
