/*
 * Each end asks its own libfabric before it meets the other, so that a dead adapter is named at
 * once, and so that perftest's defaults can be fitted to a provider that they were not made for.
 */
#include "compat/perftest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "spec/offer.h"
#include "spec/options.h"

enum { VERBS_QUEUE = 384 }; /* the verbs provider's, unless its environment says otherwise */

static int probe(struct perftest *perftest, enum endpoint endpoint, enum op op,
		 struct offer_list *offers, struct error *err)
{
	const struct spec *full = &perftest->options.spec;
	struct session *session = &perftest->session;
	struct spec spec;

	spec_init(&spec, TEST_BW);
	TEXT_COPY(spec.provider, full->provider);
	TEXT_COPY(spec.domain, full->domain);
	TEXT_COPY(spec.source, full->source);
	spec.endpoint = endpoint;
	spec.op = op;
	spec.xrc = full->xrc && endpoint != ENDPOINT_DGRAM;

	struct test *test = session_begin(session, full);

	TEXT_COPY(test->stall, "libfabric is stuck listing its providers; try fi_info");

	int rc = test_call(test, AT_CLIENT,
			   request_offers(spec_to_json(&spec), &(struct address){ 0 }), err);

	if (!rc)
		offer_list_from_json(offers, json_at(test_reply(test, CLIENT, "offers"), "list"));
	test_recover(test); /* the test's worker may need other FI_* settings */
	return rc;
}

static int choose_endpoint(struct perftest *perftest, struct offer_list *offers, struct error *err)
{
	struct spec *spec = &perftest->options.spec;
	enum op op = spec_posted_op(spec);

	if (spec->endpoint == ENDPOINT_ANY) {
		spec->endpoint = ENDPOINT_MSG;
		if (!probe(perftest, ENDPOINT_MSG, op, offers, err))
			return 0;
		if (err->status != STATUS_UNSUPPORTED)
			return -1;
		spec->endpoint = ENDPOINT_RDM;
	}
	return probe(perftest, spec->endpoint, op, offers, err);
}

static void deepen_verbs_queues(const struct flags *flags)
{
	uint64_t sends = flag_count(flags, FLAG_TX_DEPTH) + SPARE_RECEIVES;
	uint64_t receives =
		flag_given(flags, FLAG_RX_DEPTH) ? flag_count(flags, FLAG_RX_DEPTH) : sends;

	if (sends > VERBS_QUEUE)
		setenv("FI_VERBS_TX_SIZE", text_format("%" PRIu64, sends).s, false);
	if (receives > VERBS_QUEUE)
		setenv("FI_VERBS_RX_SIZE", text_format("%" PRIu64, receives).s, false);
}

static uint64_t largest_size(const struct spec *spec)
{
	return spec->sizes.each[spec->sizes.count - 1].bytes; /* one size, or a rising sweep */
}

/* -t and -o are upper bounds, as a receive queue is. The heading shows what came of them. */
static void fit_window(const struct flags *flags, const struct offer *least, struct spec *spec)
{
	uint64_t room = spec->receive_depth ? spec->receive_depth : least->receive_queue;
	uint64_t window = flag_count(flags, FLAG_TX_DEPTH);

	if (!flag_given(flags, FLAG_TX_DEPTH) && spec->verify)
		window = MIN(window, plan_verified_window(largest_size(spec), 1));
	if (!flag_given(flags, FLAG_TX_DEPTH))
		window = MAX(window, MAX(spec->batch, spec->signal_every));
	if (flag_given(flags, FLAG_OUTS))
		window = MIN(window, flag_count(flags, FLAG_OUTS));
	if (spec->iterations)
		window = MIN(window, spec->iterations);
	if (op_is_seen(spec->op) && room > SPARE_RECEIVES)
		window = MIN(window, room - SPARE_RECEIVES);
	if (spec->endpoint == ENDPOINT_DGRAM && spec->sizes.each[0].bytes == 1)
		window = MIN(window, ONE_BYTE_WINDOW_MAX);
	spec->window = least->one_at_a_time ? 1 : window;
	spec->batch = MIN(spec->batch, spec->window);
	spec->signal_every = MIN(spec->signal_every, spec->window);
}

static void fit_spec(const struct flags *flags, const struct offer_list *offers, struct spec *spec)
{
	struct offer least = { .max_size = UINT64_MAX, .receive_queue = UINT64_MAX };
	uint64_t *size = &spec->sizes.each[0].bytes;

	for (const struct offer *offer = offers->each; offer < offers->each + offers->count;
	     offer++) {
		least.max_size = MIN(least.max_size, offer->max_size);
		least.receive_queue = MIN(least.receive_queue, offer->receive_queue);
		least.one_at_a_time |= offer->one_at_a_time;
	}
	if (spec->endpoint == ENDPOINT_DGRAM && !flag_given(flags, FLAG_SIZE))
		*size = MIN(*size, least.max_size);
	if (spec->test == TEST_BW)
		fit_window(flags, &least, spec);
}

static int check_link(const struct flags *flags, const struct offer_list *offers, struct error *err)
{
	const char *layer = flag_count(flags, FLAG_LINK) ? "Ethernet" : "IPoIB";

	for (size_t i = 0; flag_given(flags, FLAG_LINK) && i < offers->count; i++) {
		struct address address = offers->each[i].address;
		struct device device = device_of_interface(address_interface(&address).s);

		if (strcmp(device.link_layer, layer) != 0)
			return error_usage(err,
					   "--force-link %s is refused: %s is not of that type",
					   flags->each[FLAG_LINK].text, offers->each[i].domain);
	}
	return 0;
}

/* A verbs port's MTU is its largest datagram. Stock too uses that under -R, or for a larger -m. */
static int check_mtu(struct perftest *perftest, struct offer_list *offers, struct error *err)
{
	bool is_verbs = provider_of(perftest->options.spec.provider)->is_verbs;
	struct flags *flags = &perftest->flags;
	uint64_t asked = flag_count(flags, FLAG_MTU);

	if (asked && is_verbs && probe(perftest, ENDPOINT_DGRAM, OP_SEND, offers, err))
		return -1;
	for (size_t i = 0; asked && i < offers->count; i++) {
		struct offer *offer = &offers->each[i];
		uint64_t mtu =
			is_verbs ? offer->max_size
				 : device_of_interface(address_interface(&offer->address).s).mtu;

		if (mtu != asked && (asked > mtu || flag_given(flags, FLAG_RDMA_CM)))
			text_list_add(flags->ignored, sizeof(flags->ignored),
				      "-m (the port's own MTU is used)");
		else if (mtu != asked)
			return error_usage(err,
					   "-m %" PRIu64
					   " is refused: libfabric uses the port's own "
					   "MTU, which on %s is %" PRIu64 "; change that, or -d",
					   asked, offer->domain, mtu);
	}
	return 0;
}

int perftest_fit(struct perftest *perftest, struct error *err)
{
	struct offer_list *offers = malloc(sizeof(*offers));
	struct spec *spec = &perftest->options.spec;
	int rc = offers ? perftest_place(&perftest->flags, spec, err) : error_no_memory(err);

	if (provider_of(spec->provider)->is_verbs)
		deepen_verbs_queues(&perftest->flags);
	rc = rc ? rc : session_start_alone(&perftest->session, NULL, err);
	rc = rc ? rc : choose_endpoint(perftest, offers, err);
	if (!rc)
		fit_spec(&perftest->flags, offers, spec);
	rc = rc ? rc : check_link(&perftest->flags, offers, err);
	rc = rc ? rc : check_mtu(perftest, offers, err);
	free(offers);
	return rc;
}
