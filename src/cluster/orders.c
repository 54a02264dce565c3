/* What a member does when it is ordered to: say what it could test, or test with a partner. */
#include "cluster/member.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/match.h"
#include "judge/limits.h"
#include "judge/repeats.h"
#include "model/offer.h"
#include "result/result.h"
#include "session/measure.h"

json_t *test_to_json(const struct variables *options)
{
	json_t *test = json_object();

	list_for_each(option, *options)
		json_put_text(test, option->name, option->value);
	return test;
}

static int test_from_json(struct section *section, const json_t *test, struct error *err)
{
	struct options options;

	options_init(&options, strcmp(json_text_at(test, "test"), "lat") ? TEST_BW : TEST_LAT);
	for (const struct option_def *option = option_table; option->name; option++) {
		const char *value = json_string_value(json_object_get(test, option->name));

		if (value && option_shapes_a_test(option) &&
		    option_set(&options, option, value, err))
			return -1;
	}
	return section_from_options(section, &options, err);
}

static void open_session(struct session *session, struct member *member, const char *host,
			 uint64_t port)
{
	const struct contact contact = { host, port, member->timeout_ns,
					 .server_command = "its rank" };
	struct error impossible; /* there is no token file to read */

	session_init(session, &contact, member->signals, &impossible);
	session->token = member->token;
	session->agent = member->agent;
}

static void close_session(struct session *session, struct member *member)
{
	if (session->cause.status >= STATUS_SIGNAL)
		member->cause = session->cause;
	session_close(session, STATUS_OK, NULL);
}

static int list_offers(struct member *member, const struct spec *spec, struct offer_list *offers,
		       struct error *err)
{
	struct session session;

	open_session(&session, member, NULL, 0);
	TEXT_COPY(session.stall, "libfabric is stuck listing its providers; try fi_info there");

	int rc = session_call(&session, AT_CLIENT, request_offers(spec, &member->near), err);

	if (rc)
		session_recover(&session);
	else
		offer_list_from_json(offers,
				     json_at(session_reply(&session, CLIENT, "offers"), "list"));
	close_session(&session, member);
	return rc;
}

static void add_name(json_t *reply, const char *key, const char *name)
{
	if (!json_at(reply, key))
		json_object_set_new(reply, key, json_object());
	json_object_set_new(json_at(reply, key), name, json_true());
}

/* Over sockets the rail is the control connection's network, unless devices were named. */
static void list_rails(const struct spec *spec, const struct offer_list *offers,
		       const char *provider, json_t *reply)
{
	for (const struct offer *offer = offers->each; offer < offers->each + offers->count;
	     offer++)
		if (!strcmp(offer->provider, provider) &&
		    (provider_has_adapter(provider) || *spec->domain))
			add_name(reply, "rails", *offer->port ? offer->port : offer->domain);
}

/*
 * The ports that should be rails. The offers of an adapter's provider are then sought on any
 * device, so that a port that it cannot use does not keep the others from being tested.
 */
static int list_ports(struct spec *spec, json_t *reply, struct error *err)
{
	struct rdma_ports ports;
	struct text name;

	rdma_ports_read(&ports);
	if (!spec_takes_all_ports(spec)) {
		for (size_t i = 0; i < ports.count; i++)
			if (ports.each[i].active)
				add_name(reply, "ports", device_port_name(&ports.each[i]).s);
		return 0;
	}
	if (match_all_ports(spec, &ports, err))
		return -1;
	for (const char *cursor = spec->domain; text_list_next(&cursor, &name);)
		add_name(reply, "ports", name.s);
	if (provider_has_adapter(provider_named(spec)))
		*spec->domain = '\0';
	return 0;
}

/* What this host would choose with a peer just like it. */
static int choose(const struct spec *spec, const struct offer_list *offers, json_t *reply,
		  struct error *err)
{
	const struct circumstances twin = { .same_host = true,
					    .provider_named = provider_is_named(spec) };
	struct agreement agreement;

	if (offers->has_fabric_hardware && !twin.provider_named)
		json_object_set_new(reply, "needs_fabric", json_true());
	if (offers_agree(spec, offers, offers, twin, &agreement, err))
		return *offers->fabric_trouble
			       ? error_unsupported(err, "%s; mend that, or ask for TCP with -p tcp",
						   offers->fabric_trouble)
			       : -1;
	const struct offer *chosen = &offers->each[agreement.client[0]];

	json_put_text(reply, "provider", provider_core(chosen->provider).s);
	json_put_count(reply, "max_size", chosen->max_size);
	list_rails(spec, offers, chosen->provider, reply);
	return 0;
}

void member_offer(struct member *member, const json_t *order, json_t *reply)
{
	struct offer_list *offers = calloc(1, sizeof(*offers));
	struct section section;
	struct error err;
	int rc = offers ? test_from_json(&section, json_at(order, "test"), &err)
			: error_no_memory(&err);

	if (rc || list_ports(&section.spec, reply, &err) ||
	    list_offers(member, &section.spec, offers, &err) ||
	    choose(&section.spec, offers, reply, &err))
		json_put_text(reply, "reason", err.text);
	free(offers);
}

static int keep_result(void *runs, struct result *result, struct error *err)
{
	(void)err;
	results_add(runs, result);
	return 0;
}

/* The test has one size, so each run gives one result. */
static json_t *run_test(struct session *session, const struct section *section)
{
	struct results runs = { 0 };
	const struct observer observer = { keep_result, .context = &runs };
	struct result result;

	do
		session_measure(session, &section->spec, &observer);
	while (result_is_whole(&runs.each[runs.count - 1]) && runs.count < section->repeat);
	if (section->repeat > 1)
		repeats_merge(&result, &runs, 0, NULL);
	else
		record_copy(&result_record, &result, runs.each);
	results_free(&runs);
	limits_judge(&section->limits, &result);

	json_t *json = record_to_json(&result_record, &result);

	result_clear(&result);
	return json;
}

/* Rank 0 reads a result from every pair in every round, so it gets only what it asks for. */
static void trim(json_t *result, const json_t *order)
{
	static const char *const bulky[] = { "client", "server", "settings", "percentiles" };

	json_object_del(result, "intervals");
	for (size_t i = 0; !json_flag_at(order, "in_full") && i < COUNT_OF(bulky); i++)
		json_object_del(result, bulky[i]);
}

void member_measure(struct member *member, const json_t *order, json_t *reply)
{
	struct address address = address_parse(json_text_at(order, "address"));
	struct section section;
	struct session session;
	struct error err;

	if (test_from_json(&section, json_at(order, "test"), &err)) {
		json_put_text(reply, "reason", err.text);
		return;
	}
	/* A partner that rank 0 reaches over loopback is wherever rank 0 is. */
	struct text host =
		address_text(address_is_loopback(&address) ? &member->rank_zero : &address);

	open_session(&session, member, host.s, json_count_at(order, "port"));
	session.is_brisk = !json_flag_at(order, "is_retest");
	session.peer = text_format("%s", json_text_at(order, "host"));
	json_object_set_new(reply, "result", run_test(&session, &section));
	close_session(&session, member);
	trim(json_at(reply, "result"), order);
}
