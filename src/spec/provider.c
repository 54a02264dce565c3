#include "spec/provider.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What a core has in common with the layers over it, and a layer with itself on another core. */
#define STAGES_ALL .staged_send_bytes = MESSAGE_BYTES_MAX, .staged_rma_bytes = MESSAGE_BYTES_MAX
#define MEMORY                                                                                     \
	.medium = MEDIUM_MEMORY, .ignores_batches = true, .ignores_traffic_class = true,           \
	.spins_when_blocked = true, STAGES_ALL
#define SOCKETS                                                                                    \
	.medium = MEDIUM_SOCKETS, .ignores_batches = true, .ignores_traffic_class = true, STAGES_ALL
#define VERBS .rank = 6, .is_verbs = true, .ignores_batches = true, .signals_every_send = true
#define TCP SOCKETS, .rank = 7
#define UDP SOCKETS, .rank = 8, .signals_every_send = true, .is_datagram = true
#define RXM                                                                                        \
	.drops_peers = true, .must_match = { "FI_OFI_RXM_EAGER_LIMIT", "FI_OFI_RXM_BUFFER_SIZE" }
#define PSM .ignores_traffic_class = true, STAGES_ALL, .mended_in[FAULT_NO_DMABUF] = NOT_MENDED
#define RXD .mended_in[FAULT_TWO_ATOMICS] = LIBFABRIC(2, 5)

const struct provider provider_table[] = {
	{ "verbs", VERBS, .is_expected = true, .needs_ip = true,
	  .settings = {
		  /* Names travel over the control channel, so nothing else need listen. */
		  { "FI_VERBS_DGRAM_USE_NAME_SERVER", "0", SET_ALWAYS },
		  { "FI_VERBS_USE_ODP", "1", SET_FOR_ON_DEMAND },
		  { "FI_VERBS_PREFER_XRC", "1", SET_FOR_XRC },
	  },
	  .mended_in[FAULT_ATOMIC_OPERANDS] = LIBFABRIC(2, 2) },
	{ "verbs;ofi_rxm", VERBS, RXM, .needs_ip = true, .copies = true,
	  .settings = {
		  /* rxm sizes its queues for 1024 peers, which is past some devices' limits. */
		  { "FI_UNIVERSE_SIZE", "16", SET_ALWAYS },
		  /* It would keep the connection to each past peer, with 2 MiB of buffers. */
		  { "FI_AV_REMOVE_CLEANUP", "1", SET_ALWAYS },
	  },
	  .mended_in = { [FAULT_UNREAD_CLOSE] = NOT_MENDED, [FAULT_NO_GID] = LIBFABRIC(2, 3) } },
	/* It would otherwise stand in for rxm wherever an address is missing. */
	{ "verbs;ofi_rxd", VERBS, RXD, STAGES_ALL, .is_emulation = true },

	{ "efa", .rank = 3, .is_expected = true, .fabric = "efa", .driver = "efa", .is_srd = true,
	  .settings = {
		  /* Within a host, the figure would be that of memory and not of the adapters. */
		  { "FI_EFA_ENABLE_SHM_TRANSFER", "0", SET_FOR_FABPERF },
	  },
	  .shm_variable = "FI_EFA_ENABLE_SHM_TRANSFER",
	  .ignores_traffic_class = true, .scatters_writes = true,
	  .staged_send_bytes = 300 * KIB, .can_require_p2p = true, .gdrcopy_needs_address = true,
	  .sends_prefix_since = LIBFABRIC(2, 6),
	  .advice[ADVICE_BLOCK] =
		  "it can sleep only from libfabric 2.5 (2.3 on the fabric efa-direct), and not with FI_EFA_ENABLE_SHM_TRANSFER=1; poll instead" },

	{ "cxi", .rank = 2, .is_expected = true, .driver = "cxi",
	  .writedata_variable = "FI_CXI_ENABLE_WRITEDATA",
	  .key_variables = { "SLINGSHOT_VNIS" },
	  .ignores_traffic_class = true, .scatters_writes = true, .delivery_is_slow = true,
	  .closes_regions_first = true, .staged_send_bytes = 192, .staged_rma_bytes = 224,
	  .mended_in = { [FAULT_NO_DMABUF] = LIBFABRIC(2, 5),
			 [FAULT_NO_WRITEDATA] = NOT_MENDED,
			 [FAULT_NO_WRITEMSG_DATA] = NOT_MENDED },
	  .advice = {
		  [ADVICE_OPEN] =
			  "it needs a CXI service and a VNI, which the launcher gives to a job "
			  "step; on one node, try srun --network=single_node_vni",
		  [ADVICE_WRITEDATA] =
			  " without libfabric 2.5 or later and FI_CXI_ENABLE_WRITEDATA=1 at both ends",
		  [ADVICE_KEYS] =
			  "each job step has a VNI of its own: run both ends in one step, as "
			  "fabperf cluster does, or start both steps with "
			  "srun --network=single_node_vni,job_vni and in each set "
			  "SLINGSHOT_VNIS=${SLINGSHOT_VNIS#*,}",
	  } },

	{ "opx", .rank = 4, .is_expected = true, .driver = "hfi1", .unit_prefix = "hfi1_",
	  .unit_variable = "FI_OPX_HFI_SELECT",
	  .key_variables = { "FI_OPX_UUID", "SLURM_JOB_ID", "I_MPI_HYDRA_UUID" },
	  .common_key = "00112233445566778899aabbccddeeff", /* its own default */
	  .ignores_traffic_class = true, .scatters_writes = true, .loops_by_shm = true, STAGES_ALL,
	  .mended_in = { [FAULT_NO_DMABUF] = LIBFABRIC(2, 6),
			 [FAULT_NO_WRITEDATA] = LIBFABRIC(2, 1),
			 [FAULT_NO_INJECT_WRITEDATA] = NOT_MENDED,
			 [FAULT_ANY_TYPE] = NOT_MENDED,
			 [FAULT_NO_COMPLETION] = LIBFABRIC(2, 1) },
	  .advice = {
		  [ADVICE_WRITEDATA] = " before libfabric 2.1",
		  [ADVICE_KEYS] = "both ends need one job key: give them the same FI_OPX_UUID",
	  } },
	{ "psm2", .rank = 5, .driver = "hfi1", PSM },
	{ "psm3", PSM },

	{ "shm", MEMORY, .rank = 1, .is_expected = true, .names_are_files = true,
	  .unifies_progress = true },
	{ "sm2", MEMORY },

	{ "tcp", TCP, .is_expected = true, .directs_only_tagged = true,
	  .settings = {
		  /* It would clear 16 MiB for messages that come before their receives. None do. */
		  { "FI_TCP_MAX_RX_SIZE", "128", SET_FOR_FABPERF },
	  } },
	{ "tcp;ofi_rxm", TCP, RXM, .eager_version = LIBFABRIC(1, 17),
	  .mended_in[FAULT_OWN_TAGS] = LIBFABRIC(1, 18),
	  .common_tags = { .name = "FI_OFI_RXM_ENABLE_DYN_RBUF", .value = "0" },
	  .settings = {
		  /* Each lane would otherwise take 68 MiB. */
		  { "FI_OFI_RXM_MSG_RX_SIZE", "128", SET_ALWAYS },
	  } },
	{ "udp", UDP, .is_expected = true },
	{ "udp;ofi_rxd", UDP, RXD },
	{ "net", SOCKETS, .directs_only_tagged = true },
	{ "net;ofi_rxm", SOCKETS, RXM },
	{ "sockets", SOCKETS, .ignores_source = true },
	{ 0 },
};

static const struct provider *find(const char *name)
{
	const struct provider *row = provider_table;

	while (row->name && strcasecmp(row->name, name) != 0)
		row++;
	return row;
}

const struct provider *provider_of(const char *name)
{
	const struct provider *row = find(name);

	return row->name ? row : find(provider_core(name).s);
}

struct text provider_core(const char *name)
{
	return text_format("%.*s", (int)strcspn(name, ";"), name);
}

struct text provider_label(const char *name, const char *fabric)
{
	bool by_fabric = provider_of(name)->fabric && *fabric;

	return text_format("%s%s", by_fabric ? fabric : provider_core(name).s,
			   name + strcspn(name, ";"));
}

static bool has_driver(const struct provider *row, const struct device *port)
{
	return row->driver && !strncmp(port->driver, row->driver, strlen(row->driver));
}

const struct provider *provider_for_port(const struct device *port)
{
	for (const struct provider *row = provider_table; row->name; row++)
		if (has_driver(row, port))
			return row;
	return provider_of("verbs");
}

bool provider_drives(const char *name, const struct device *port)
{
	const struct provider *row = provider_of(name);

	if (row->medium != MEDIUM_ADAPTER)
		return row->medium == MEDIUM_SOCKETS && *port->interface;
	if (row->driver)
		return has_driver(row, port);
	return device_is_infiniband(port) || device_is_roce(port);
}

const char *provider_named(const struct spec *spec)
{
	const char *filter = getenv("FI_PROVIDER");

	return !*spec->provider && filter && *filter != '^' ? filter : spec->provider;
}
