/* Choosing a path between hosts with hardware that the test machines lack. */
#include "unit.h"

#include "spec/offer.h"

static struct offer_list client, server;
static struct agreement agreement;
static struct spec spec;
static struct error err;

static void offer(struct offer_list *list, const char *provider, const char *domain,
		  const char *address)
{
	struct offer *added = &list->each[list->count++];

	*added = (struct offer){ .endpoint = ENDPOINT_RDM,
				 .address = address_parse(address),
				 .is_near = !strcmp(domain, "eth0"),
				 .rails = 1 };
	TEXT_COPY(added->provider, provider);
	TEXT_COPY(added->domain, domain);
}

static void start_with_tcp(void)
{
	spec_init(&spec, TEST_BW);
	memset(&client, 0, sizeof(client));
	memset(&server, 0, sizeof(server));
	offer(&client, "shm", "shm", "");
	offer(&server, "shm", "shm", "");
	offer(&client, "tcp", "eth0", "10.0.0.1/24");
	offer(&server, "tcp", "eth0", "10.0.0.2/24");
}

static int agree(bool provider_named)
{
	return offers_agree(&spec, &client, &server,
			    (struct circumstances){ .provider_named = provider_named }, &agreement,
			    &err);
}

TEST(shared_memory_is_never_chosen_between_hosts)
{
	start_with_tcp();
	assert_int_equal(agree(false), 0);
	assert_string_equal(client.each[agreement.client[0]].provider, "tcp");
}

TEST(rdma_on_a_shared_subnet_beats_the_control_network)
{
	start_with_tcp();
	offer(&client, "verbs;ofi_rxm", "mlx5_0", "10.1.0.1/24");
	offer(&client, "verbs;ofi_rxm", "mlx5_1", "10.2.0.1/24");
	offer(&server, "verbs;ofi_rxm", "mlx5_0", "10.2.0.2/24");
	assert_int_equal(agree(false), 0);
	assert_string_equal(client.each[agreement.client[0]].domain, "mlx5_1");
	assert_string_equal(server.each[agreement.server[0]].domain, "mlx5_0");
}

TEST(tcp_must_be_named_where_rdma_hardware_is_down)
{
	start_with_tcp();
	server.has_fabric_hardware = true;
	TEXT_COPY(server.fabric_trouble, "mlx5_0 port 1 is down");
	assert_int_equal(agree(false), -1);
	assert_contains(err.text, "server: mlx5_0 port 1 is down");
	assert_contains(err.text, "-p tcp");
	assert_int_equal(agree(true), 0);
}

TEST(layered_and_native_tcp_do_not_pair)
{
	start_with_tcp();
	TEXT_COPY(server.each[1].provider, "tcp;ofi_rxm");
	assert_int_equal(agree(true), -1);
	assert_contains(err.text, "no provider works between the two ends");
}

TEST(a_provider_that_both_have_is_not_blamed_for_its_devices)
{
	start_with_tcp();
	client.count--;
	offer(&client, "tcp", "lo", "127.0.0.1/8");
	assert_int_equal(agree(false), -1);
	assert_contains(err.text, "(client: lo 127.0.0.1; server: eth0 10.0.0.2)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shared_memory_is_never_chosen_between_hosts),
		cmocka_unit_test(rdma_on_a_shared_subnet_beats_the_control_network),
		cmocka_unit_test(tcp_must_be_named_where_rdma_hardware_is_down),
		cmocka_unit_test(layered_and_native_tcp_do_not_pair),
		cmocka_unit_test(a_provider_that_both_have_is_not_blamed_for_its_devices),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
