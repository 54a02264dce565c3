/* What the provider is: itself, or cxi or opx as their source has them in a libfabric version. */
#include <ctype.h>

#include "strict.h"

#define RELIABLE_CAPS (PRIMARY_CAPS | MESSAGE_DIRECTIONS | MEMORY_DIRECTIONS | FI_LOCAL_COMM)
#define ATOMIC_ORDERS                                                                              \
	(FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)
#define OPX_DEFAULT_KEY "00112233445566778899aabbccddeeff"

/* FI_MR_SCALABLE, which later headers lack. */
enum { MR_SCALABLE = 1 << 1 };

struct mode mode;
static uint32_t version;

static bool before(unsigned major, unsigned minor)
{
	return version < FI_VERSION(major, minor);
}

static const char *variable(const char *name, const char *otherwise)
{
	const char *value = getenv(name);

	return value ? value : otherwise;
}

static struct mode describe_strict(void)
{
	return (struct mode){
		.fabric = "strict",
		.has_datagrams = true,
		.caps = RELIABLE_CAPS | FI_HMEM,
		.mode_bits = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA,
		.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
			   FI_MR_ENDPOINT | FI_MR_RAW | FI_MR_HMEM,
		.max_bytes = 65536,
		.inject_bytes = 8,
		.cq_data_bytes = 4,
		.tx_depth = 4,
		.rx_depth = 8,
	};
}

/* The node has no default service, so only a launcher's will do. Its first VNI is the step's. */
static int cxi_job_key(const char *domain)
{
	if (!getenv("SLINGSHOT_VNIS") || !getenv("SLINGSHOT_SVC_IDS") ||
	    !strstr(variable("SLINGSHOT_DEVICES", ""), domain))
		return -FI_ENOSYS;
	return (uint16_t)strtoul(variable("SLINGSHOT_VNIS", ""), NULL, 10);
}

static struct mode describe_cxi(void)
{
	bool writedata = !before(2, 5) && !strcmp(variable("FI_CXI_ENABLE_WRITEDATA", ""), "1");

	return (struct mode){
		.fabric = "cxi",
		.adapters = { .class = "/sys/class/cxi",
			      .name_format = "cxi%u",
			      .domain_format = "cxi%u",
			      .network_type = "HPC Ethernet",
			      .mtu = 2112,
			      .sent_file = "device/telemetry/hni_sts_tx_ok_octets",
			      .received_file = "device/telemetry/hni_sts_rx_ok_octets",
			      .counter_unit_bytes = 1,
			      .counter_suffix = "@1700000000.000000000" },
		.nic = NIC_DESCRIBED,
		.protocol = FI_PROTO_CXI,
		.address_format = FI_ADDR_CXI,
		.caps = RELIABLE_CAPS | FI_REMOTE_COMM | FI_HMEM,
		.mr_mode = FI_MR_PROV_KEY | FI_MR_ALLOCATED | FI_MR_ENDPOINT,
		.orders = FI_ORDER_SAS | FI_ORDER_WAW | FI_ORDER_RMA_WAW | FI_ORDER_RMA_RAR |
			  ATOMIC_ORDERS,
		.max_bytes = UINT32_MAX,
		.inject_bytes = 192,
		.cq_data_bytes = 8,
		.tx_depth = 1024,
		.rx_depth = 1024,
		.writedata = writedata ? CALL_WORKS : CALL_NOT_IMPLEMENTED,
		.inject_writedata = writedata ? CALL_WORKS : CALL_NOT_IMPLEMENTED,
		.writemsg_data = CALL_REFUSES_FLAG,
		.regions_hold_endpoint = true,
		.places_out_of_order = true,
		.job_key = cxi_job_key,
		.other_job_error = FI_ENOTCONN,
	};
}

static int opx_job_key(const char *domain)
{
	const char *job = before(1, 18) ? NULL : getenv("SLURM_JOB_ID");
	const char *text = variable("FI_OPX_UUID", job ? job : OPX_DEFAULT_KEY);
	uint16_t key = 0;

	if (strlen(text) > strlen(OPX_DEFAULT_KEY) || text[strspn(text, "0123456789abcdefABCDEF")])
		text = OPX_DEFAULT_KEY;
	while (*text)
		key = (uint16_t)(key * 31 + tolower((unsigned char)*text++));
	return key;
}

/* Whatever its domain, an endpoint is on the unit of FI_OPX_HFI_SELECT, or else on the first. */
static int opx_unit(void)
{
	const char *text = variable("FI_OPX_HFI_SELECT", "default");
	size_t digits;

	if (!strcmp(text, "default"))
		return 0;
	if (!strncmp(text, "fixed:", strlen("fixed:")))
		text += strlen("fixed:");
	digits = strspn(text, "0123456789");
	return digits && !text[digits] ? (int)strtol(text, NULL, 10) : -FI_EINVAL;
}

static struct mode describe_opx(void)
{
	const char *numbered = before(2, 6) ? "ib%u" : "hfi1_%u";

	return (struct mode){
		.fabric = before(2, 6) ? "OPX-100" : "OPX",
		.adapters = { .class = "/sys/class/infiniband",
			      .name_format = "hfi1_%u",
			      .domain_format = before(1, 18) ? "hfi1" : numbered,
			      .network_type = "OmniPath",
			      .mtu = 10240,
			      .sent_file = "ports/1/counters/port_xmit_data",
			      .received_file = "ports/1/counters/port_rcv_data",
			      .counter_unit_bytes = 4,
			      .counter_suffix = "" },
		.nic = before(1, 18) ? NIC_NONE : (before(2, 6) ? NIC_EMPTY : NIC_DESCRIBED),
		.ignores_hints = true,
		.lists_auto_progress = before(2, 2),
		.protocol = FI_PROTO_OPX,
		.address_format = FI_ADDR_OPX,
		.caps = RELIABLE_CAPS | FI_REMOTE_COMM,
		.mode_bits = FI_ASYNC_IOV | (before(2, 0) ? FI_CONTEXT2 : 0),
		.mr_mode = before(2, 6) ? MR_SCALABLE | (before(2, 1) ? 0 : FI_MR_VIRT_ADDR) : 0,
		.orders = ATOMIC_ORDERS,
		.max_bytes = SIZE_MAX,
		.inject_bytes = 16,
		.cq_data_bytes = 4,
		.tx_depth = SIZE_MAX,
		.rx_depth = SIZE_MAX,
		.writedata = before(2, 1) ? CALL_NOT_IMPLEMENTED : CALL_WORKS,
		.inject_writedata = CALL_IS_NULL,
		.writemsg_data = before(2, 1) ? CALL_IGNORES_FLAG : CALL_WORKS,
		.rma_needs_completion_flag = true,
		.implies_completion_flag = !before(2, 1),
		.places_out_of_order = true,
		.job_key = opx_job_key,
		.choose_unit = opx_unit,
	};
}

static uint32_t read_version(void)
{
	const char *text = getenv("FI_STRICT_VERSION");
	char *dot;

	if (!text)
		return fi_version();
	uint32_t major = (uint32_t)strtoul(text, &dot, 10);

	if (*dot != '.')
		breach("FI_STRICT_VERSION is '%s', and must be like 2.0", text);
	return FI_VERSION(major, (uint32_t)strtoul(dot + 1, NULL, 10));
}

static struct mode describe_efa(void)
{
	struct mode efa = describe_strict();

	efa.fabric = "efa";
	return efa;
}

void mode_choose(void)
{
	static const struct {
		const char *name;
		struct mode (*describe)(void);
	} modes[] = { { "strict", describe_strict },
		      { "cxi", describe_cxi },
		      { "opx", describe_opx },
		      { "efa", describe_efa } };
	const char *name = variable("FI_STRICT_MODE", "strict");

	version = read_version();
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(name, modes[i].name) != 0)
			continue;
		mode = modes[i].describe();
		mode.name = modes[i].name;
		mode.version = FI_VERSION(FI_MAJOR(version) * 100 + FI_MINOR(version), 0);
		return;
	}
	breach("FI_STRICT_MODE is '%s', and must be strict, cxi, opx or efa", name);
}
