/* What is left unread when a lane lets go of its peer, on a provider that reads as rxm does. */
#include "fabric/lane.h"

#include "fabric/domain.h"
#include "unit.h"

#pragma GCC diagnostic ignored "-Wunused-parameter" /* libfabric sets the signatures */

enum { BATCH = 32, FULL_QUEUES = 2 * 128 };

static char calls[64];
static size_t unread, reads, inserts;

static ssize_t read_queue(struct fid_cq *fid, void *entries, size_t room)
{
	unread -= MIN(unread, BATCH);
	reads++;
	return -FI_EAGAIN;
}

static int insert_peer(struct fid_av *fid, const void *names, size_t count, fi_addr_t *peers,
		       uint64_t flags, void *context)
{
	*peers = inserts++;
	unread = FULL_QUEUES;
	return 1;
}

static int remove_peer(struct fid_av *fid, fi_addr_t *peers, size_t count, uint64_t flags)
{
	TEXT_APPEND(calls, "remove on %zu, ", unread);
	return 0;
}

static int close_object(struct fid *fid)
{
	if (fid->fclass == FI_CLASS_EP)
		TEXT_APPEND(calls, "close on %zu", unread);
	return 0;
}

/* Each letter of `steps` names a peer to connect to. The lane is then closed. */
static const char *calls_of(char *provider, const char *steps)
{
	struct fi_ops ops = { .close = close_object };
	struct fi_ops_av av_ops = { .insert = insert_peer, .remove = remove_peer };
	struct fid_ep endpoint = { .fid = { FI_CLASS_EP, .ops = &ops } };
	struct fid_cq queue = { { .ops = &ops }, &(struct fi_ops_cq){ .read = read_queue } };
	struct fid_av addresses = { { .ops = &ops }, &av_ops };
	struct fi_info info = { .ep_attr = &(struct fi_ep_attr){ .type = FI_EP_RDM },
				.fabric_attr = &(struct fi_fabric_attr){ .prov_name = provider } };
	struct domain domain = { .info = &info, .spec = &(struct spec){ 0 } };
	struct lane lane = { &endpoint,	    .queue = &queue,	     .provider_queue = &queue,
			     .info = &info, .addresses = &addresses, .domain = &domain,
			     .owner = &lane };
	struct error err;

	*calls = '\0';
	unread = reads = inserts = 0;
	for (; *steps; steps++)
		assert_false(lane_connect(
			&lane, &(struct endpoint_name){ 1, .bytes = { (uint8_t)*steps } }, &err));
	lane_close(&lane);
	return calls;
}

TEST(rxm_on_verbs_reads_its_queue_before_any_connection_closes)
{
	assert_string_equal(calls_of("verbs;ofi_rxm", "c"), "close on 0");
	assert_string_equal(calls_of("verbs;ofi_rxm", "ab"), "remove on 0, close on 0");
}

/* Its endpoint may have failed to open, and then cannot make progress. */
TEST(a_lane_without_a_peer_is_just_closed)
{
	assert_string_equal(calls_of("verbs;ofi_rxm", ""), "close on 0");
	assert_int_equal(reads, 0);
}

TEST(other_providers_are_left_alone)
{
	assert_string_equal(calls_of("tcp;ofi_rxm", "ab"), "remove on 256, close on 256");
}

TEST(a_provider_without_connections_keeps_its_past_peers)
{
	assert_string_equal(calls_of("efa", "abab"), "close on 256");
	assert_int_equal(inserts, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rxm_on_verbs_reads_its_queue_before_any_connection_closes),
		cmocka_unit_test(a_provider_without_connections_keeps_its_past_peers),
		cmocka_unit_test(a_lane_without_a_peer_is_just_closed),
		cmocka_unit_test(other_providers_are_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
