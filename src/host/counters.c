#include "host/counters.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

#define LIFESPAN_MAX_MS 100 /* root can set 10 s, which would hold up the heartbeats */

/* InfiniBand's error counters have these many bits, and do not wrap. */
#define ERRORS_OF(bits) .kind = COUNTER_ERRORS, .most = (1U << (bits)) - 1
#define FAILED_OPERATIONS .kind = COUNTER_ERRORS, .cause = CAUSE_PATH

static const struct counter_type infiniband_files[] = {
	{ "port_xmit_data", .kind = COUNTER_BYTES_SENT, .counts_words = true },
	{ "port_rcv_data", .kind = COUNTER_BYTES_RECEIVED, .counts_words = true },
	{ "port_xmit_packets", .kind = COUNTER_PACKETS_SENT },
	{ "port_rcv_packets", .kind = COUNTER_PACKETS_RECEIVED },
	{ "symbol_error", ERRORS_OF(16) },
	{ "link_error_recovery", ERRORS_OF(8), .cause = CAUSE_RETRAINING },
	{ "link_downed", ERRORS_OF(8), .cause = CAUSE_LINK_DOWN },
	{ "port_rcv_errors", ERRORS_OF(16) },
	{ "port_rcv_remote_physical_errors", ERRORS_OF(16), .cause = CAUSE_PATH },
	{ "port_xmit_discards", ERRORS_OF(16) },
	{ "local_link_integrity_errors", ERRORS_OF(4) },
	{ "excessive_buffer_overrun_errors", ERRORS_OF(4) },
	{ "port_xmit_wait", .kind = COUNTER_CONGESTION },
	{ 0 },
};

/* Drivers share some names, and each name is under the first driver that has it. */
static const struct counter_type driver_files[] = {
	/* mlx5. Closing a queue pair flushes its receives, and each counts as a failed completion.
	 */
	{ "rx_icrc_encapsulated", .kind = COUNTER_ERRORS, .cause = CAUSE_CHECKSUM },
	{ "req_cqe_error", FAILED_OPERATIONS, .harmless = "req_cqe_flush_error" },
	{ "resp_cqe_error", FAILED_OPERATIONS, .harmless = "resp_cqe_flush_error" },
	{ "local_ack_timeout_err", .kind = COUNTER_RETRANSMITS },
	{ "packet_seq_err", .kind = COUNTER_RETRANSMITS },
	{ "implied_nak_seq_err", .kind = COUNTER_RETRANSMITS },
	{ "out_of_sequence", .kind = COUNTER_RETRANSMITS },
	{ "duplicate_request", .kind = COUNTER_RETRANSMITS },
	{ "rnr_nak_retry_err", .kind = COUNTER_RETRANSMITS },
	{ "roce_adp_retrans", .kind = COUNTER_RETRANSMITS },
	{ "out_of_buffer", .kind = COUNTER_CONGESTION },
	{ "np_cnp_sent", .kind = COUNTER_CONGESTION },
	{ "rp_cnp_handled", .kind = COUNTER_CONGESTION },
	{ "np_ecn_marked_roce_packets", .kind = COUNTER_CONGESTION },
	/* efa */
	{ "tx_bytes", .kind = COUNTER_BYTES_SENT },
	{ "rx_bytes", .kind = COUNTER_BYTES_RECEIVED },
	{ "tx_pkts", .kind = COUNTER_PACKETS_SENT },
	{ "rx_pkts", .kind = COUNTER_PACKETS_RECEIVED },
	{ "rx_drops", .kind = COUNTER_ERRORS },
	{ "rdma_read_wr_err", FAILED_OPERATIONS },
	{ "rdma_write_wr_err", FAILED_OPERATIONS },
	{ "retrans_pkts", .kind = COUNTER_RETRANSMITS },
	{ "retrans_timeout_events", .kind = COUNTER_RETRANSMITS },
	{ "unresponsive_remote_events", .kind = COUNTER_RETRANSMITS },
	{ "impaired_remote_conn_events", .kind = COUNTER_CONGESTION },
	/* bnxt_re. Later kernels give its retransmit and congestion counters mlx5's names. */
	{ "rx_roce_errors", .kind = COUNTER_ERRORS },
	{ "tx_roce_errors", .kind = COUNTER_ERRORS },
	{ "max_retry_exceeded", FAILED_OPERATIONS },
	{ "to_retransmits", .kind = COUNTER_RETRANSMITS },
	{ "seq_err_naks_rcvd", .kind = COUNTER_RETRANSMITS },
	{ "rnr_naks_rcvd", .kind = COUNTER_RETRANSMITS },
	{ "oos_drop_count", .kind = COUNTER_RETRANSMITS },
	{ "rx_roce_discards", .kind = COUNTER_CONGESTION },
	{ "tx_roce_discards", .kind = COUNTER_CONGESTION },
	{ "rx_out_of_buffer", .kind = COUNTER_CONGESTION },
	{ "rx_cnp_pkts", .kind = COUNTER_CONGESTION },
	{ "tx_cnp_pkts", .kind = COUNTER_CONGESTION },
	{ "rx_ecn_marked_pkts", .kind = COUNTER_CONGESTION },
	/* irdma. Later kernels drop the prefix "tcp". */
	{ "ip4OutOctets", .kind = COUNTER_BYTES_SENT },
	{ "ip6OutOctets", .kind = COUNTER_BYTES_SENT },
	{ "ip4InOctets", .kind = COUNTER_BYTES_RECEIVED },
	{ "ip6InOctets", .kind = COUNTER_BYTES_RECEIVED },
	{ "ip4OutPkts", .kind = COUNTER_PACKETS_SENT },
	{ "ip6OutPkts", .kind = COUNTER_PACKETS_SENT },
	{ "ip4InPkts", .kind = COUNTER_PACKETS_RECEIVED },
	{ "ip6InPkts", .kind = COUNTER_PACKETS_RECEIVED },
	{ "tcpInProtoErrors", .kind = COUNTER_ERRORS },
	{ "InProtoErrors", .kind = COUNTER_ERRORS },
	{ "tcpRetransSegs", .kind = COUNTER_RETRANSMITS },
	{ "RetransSegs", .kind = COUNTER_RETRANSMITS },
	{ "ip4InDiscards", .kind = COUNTER_CONGESTION },
	{ "ip6InDiscards", .kind = COUNTER_CONGESTION },
	{ "cnpSent", .kind = COUNTER_CONGESTION },
	{ "cnpHandled", .kind = COUNTER_CONGESTION },
	{ "RxECNMrkd", .kind = COUNTER_CONGESTION },
	/* ionic */
	{ "tx_rdma_ucast_bytes", .kind = COUNTER_BYTES_SENT },
	{ "rx_rdma_ucast_bytes", .kind = COUNTER_BYTES_RECEIVED },
	{ "tx_rdma_ucast_pkts", .kind = COUNTER_PACKETS_SENT },
	{ "rx_rdma_ucast_pkts", .kind = COUNTER_PACKETS_RECEIVED },
	{ "req_tx_retry_excd_err", FAILED_OPERATIONS },
	{ "tx_rdma_retx_pkts", .kind = COUNTER_RETRANSMITS },
	{ "tx_rdma_ack_timeout", .kind = COUNTER_RETRANSMITS },
	{ "req_rx_pkt_seq_err", .kind = COUNTER_RETRANSMITS },
	{ "resp_rx_outof_buf", .kind = COUNTER_CONGESTION },
	{ "rx_rdma_cnp_pkts", .kind = COUNTER_CONGESTION },
	{ "tx_rdma_cnp_pkts", .kind = COUNTER_CONGESTION },
	{ "rx_rdma_ecn_pkts", .kind = COUNTER_CONGESTION },
	/* rxe */
	{ "sent_pkts", .kind = COUNTER_PACKETS_SENT },
	{ "rcvd_pkts", .kind = COUNTER_PACKETS_RECEIVED },
	{ "link_downed", .kind = COUNTER_ERRORS, .cause = CAUSE_LINK_DOWN },
	{ "send_err", FAILED_OPERATIONS },
	{ "retry_exceeded_err", FAILED_OPERATIONS },
	{ "completer_retry_err", .kind = COUNTER_RETRANSMITS },
	{ "rcvd_rnr_err", .kind = COUNTER_RETRANSMITS },
	{ 0 },
};

/* Each holds "VALUE@TIME". Packets are counted for each of eight traffic classes. */
static const struct counter_type slingshot_files[] = {
	{ "hni_sts_tx_ok_octets", .kind = COUNTER_BYTES_SENT },
	{ "hni_sts_rx_ok_octets", .kind = COUNTER_BYTES_RECEIVED },
	{ "hni_pkts_sent_by_tc_0", .kind = COUNTER_PACKETS_SENT },
	{ "hni_pkts_sent_by_tc_1", .kind = COUNTER_PACKETS_SENT },
	{ "hni_pkts_sent_by_tc_2", .kind = COUNTER_PACKETS_SENT },
	{ "hni_pkts_sent_by_tc_3", .kind = COUNTER_PACKETS_SENT },
	{ "hni_pkts_sent_by_tc_4", .kind = COUNTER_PACKETS_SENT },
	{ "hni_pkts_sent_by_tc_5", .kind = COUNTER_PACKETS_SENT },
	{ "hni_pkts_sent_by_tc_6", .kind = COUNTER_PACKETS_SENT },
	{ "hni_pkts_sent_by_tc_7", .kind = COUNTER_PACKETS_SENT },
	{ "hni_pkts_recv_by_tc_0", .kind = COUNTER_PACKETS_RECEIVED },
	{ "hni_pkts_recv_by_tc_1", .kind = COUNTER_PACKETS_RECEIVED },
	{ "hni_pkts_recv_by_tc_2", .kind = COUNTER_PACKETS_RECEIVED },
	{ "hni_pkts_recv_by_tc_3", .kind = COUNTER_PACKETS_RECEIVED },
	{ "hni_pkts_recv_by_tc_4", .kind = COUNTER_PACKETS_RECEIVED },
	{ "hni_pkts_recv_by_tc_5", .kind = COUNTER_PACKETS_RECEIVED },
	{ "hni_pkts_recv_by_tc_6", .kind = COUNTER_PACKETS_RECEIVED },
	{ "hni_pkts_recv_by_tc_7", .kind = COUNTER_PACKETS_RECEIVED },
	{ "hni_pcs_uncorrected_cw", .kind = COUNTER_ERRORS },
	{ "hni_llr_tx_replay_event", .kind = COUNTER_RETRANSMITS },
	{ "hni_llr_rx_replay_event", .kind = COUNTER_RETRANSMITS },
	{ "pct_retry_srb_requests", .kind = COUNTER_RETRANSMITS },
	{ "pct_spt_timeouts", .kind = COUNTER_RETRANSMITS },
	{ 0 },
};

/* The columns of /proc/net/dev. */
static const struct counter_type interface_columns[] = {
	[0] = { "rx_bytes", .kind = COUNTER_BYTES_RECEIVED },
	[1] = { "rx_packets", .kind = COUNTER_PACKETS_RECEIVED },
	[3] = { "rx_dropped", .kind = COUNTER_CONGESTION },
	[8] = { "tx_bytes", .kind = COUNTER_BYTES_SENT },
	[9] = { "tx_packets", .kind = COUNTER_PACKETS_SENT },
	[11] = { "tx_dropped", .kind = COUNTER_CONGESTION },
};

/* A healthy fast link corrects codewords all the time, so only the uncorrected ones are read. */
static const struct counter_type link_types[LINK_COUNTS] = {
	[LINK_CRC_ERRORS] = { "rx_crc_errors", .kind = COUNTER_ERRORS },
	[LINK_RX_ERRORS] = { "rx_errors", .kind = COUNTER_ERRORS },
	[LINK_TX_ERRORS] = { "tx_errors", .kind = COUNTER_ERRORS },
	[LINK_CARRIER_DOWNS] = { "carrier_down_count", COUNTER_ERRORS, .cause = CAUSE_LINK_DOWN },
	[LINK_FEC_UNCORRECTED] = { "fec_uncorrected", .kind = COUNTER_ERRORS },
	[LINK_PAUSES_SENT] = { "tx_pause_frames", .kind = COUNTER_CONGESTION },
	[LINK_PAUSES_RECEIVED] = { "rx_pause_frames", .kind = COUNTER_CONGESTION },
};

/* The kernel counts these for the host, and not for each interface. */
static const struct counter_type tcp_retransmits = { "tcp_retransmits",
						     .kind = COUNTER_RETRANSMITS };

/*
 * Returns how far the counter moved, less what another has `already` counted of that. A difference
 * of two counters, which are not read at once, may dip without a reset.
 */
static int64_t take_rest(struct counters *counters, const struct counter_type *type, uint64_t value,
			 int64_t already)
{
	for (struct counter *own = counters->each; own < counters->each + counters->count; own++) {
		if (own->type != type)
			continue;
		bool was_reset = value < own->value && !type->harmless;
		int64_t change = (int64_t)(was_reset ? value : value - own->value);

		change -= CLAMP(change, 0, already);
		own->total += change;
		own->resets += was_reset;
		own->value = value;
		return change;
	}
	if (counters->count < COUNTERS_MAX)
		counters->each[counters->count++] = (struct counter){ type, .value = value };
	return 0;
}

static void take_value(struct counters *counters, const struct counter_type *type, uint64_t value)
{
	take_rest(counters, type, value, 0);
}

/* `kinds` has a bit for each that is wanted. Gives those for which there was a counter. */
static unsigned read_folder(const char *folder, const struct counter_type *types, unsigned kinds,
			    struct counters *counters)
{
	uint64_t value, harmless;
	unsigned found = 0;

	if (access(folder, X_OK))
		return 0;
	for (const struct counter_type *type = types; type->name; type++) {
		if (!(kinds >> type->kind & 1) || !system_read_count(folder, type->name, &value))
			continue;
		if (type->harmless && system_read_count(folder, type->harmless, &harmless))
			value -= MIN(harmless, value);
		take_value(counters, type, type->counts_words ? 4 * value : value);
		found |= 1U << type->kind;
	}
	return found;
}

enum { TRAFFIC_KINDS = (1 << COUNTER_ERRORS) - 1, ALL_KINDS = (1 << COUNTER_KINDS) - 1 };

static struct text port_folder(const struct device *device)
{
	return text_format("/sys/class/infiniband/%s/ports/%u", device->name, device->port);
}

/* A driver's folder may count the same traffic again. */
static void read_port(const struct device *device, unsigned kinds, struct counters *counters)
{
	struct text port = port_folder(device);

	kinds &= ~(TRAFFIC_KINDS & read_folder(text_format("%s/counters", port.s).s,
					       infiniband_files, kinds, counters));
	read_folder(text_format("%s/hw_counters", port.s).s, driver_files, kinds, counters);
	read_folder(text_format("/sys/class/cxi/%s/device/telemetry", device->name).s,
		    slingshot_files, kinds, counters);
}

/* Returns whether the link is up. */
static bool read_link(const char *name, const char *folder, struct counters *counters)
{
	uint64_t counts[LINK_COUNTS];
	bool is_up = link_read(name, folder, counts);
	int64_t change = 0;

	/* A driver that is silent at the first look, with its link up, is not asked again. */
	if (!counters->lacks_ethtool && !link_ask_ethtool(name, counts))
		counters->lacks_ethtool = is_up && !counters->sees_link;
	for (enum link_count count = 0; count < LINK_COUNTS; count++)
		if (counts[count] != NOT_SET)
			change = take_rest(counters, &link_types[count], counts[count],
					   count == LINK_RX_ERRORS ? change : 0);
	counters->sees_link |= counts[LINK_CRC_ERRORS] != NOT_SET;
	return is_up;
}

/* A Slingshot NIC's link is its interface's. On Ethernet, no counter of the port sees the cable. */
static void read_port_link(const struct device *device, struct counters *counters)
{
	struct text net =
		text_format("/sys/class/cxi/%s/device/net/%s", device->name, device->interface);

	counters->is_up = strstr(system_read("%s/state", port_folder(device).s).s, "ACTIVE") ||
			  (*device->interface && !access(net.s, F_OK) &&
			   read_link(device->interface, net.s, counters));
	list_for_each(counter, *counters)
		counters->sees_link |= !device_is_roce(device) &&
				       counter->type->kind == COUNTER_ERRORS &&
				       counter->type->cause == CAUSE_LINK;
}

/* Take the next interface's line of /proc/net/dev. Gives its name, or an empty one at the end. */
static struct text read_interface_line(FILE *table, const char *only, struct counters *counters)
{
	char line[512];

	while (table && fgets(line, sizeof(line), table)) {
		char *name = line + strspn(line, " "), *cursor = strchr(name, ':');

		if (!cursor)
			continue;
		*cursor++ = '\0';
		if (only && strcmp(name, only) != 0)
			continue;
		for (size_t i = 0; i < COUNT_OF(interface_columns); i++) {
			uint64_t value = strtoull(cursor, &cursor, 10);

			if (interface_columns[i].name)
				take_value(counters, &interface_columns[i], value);
		}
		return text_format("%s", name);
	}
	return (struct text){ "" };
}

static void read_tcp_retransmits(struct counters *counters)
{
	enum { RETRANS_SEGS = 12 }; /* its place in the second line that begins with "Tcp:" */
	FILE *table = fopen("/proc/self/net/snmp", "re");
	char line[1024];

	if (!table)
		return;
	while (fgets(line, sizeof(line), table)) {
		char *cursor = line + strlen("Tcp:");
		uint64_t value = 0;

		if (strncmp(line, "Tcp:", strlen("Tcp:")) != 0 || strstr(line, "RetransSegs"))
			continue;
		for (int i = 0; i < RETRANS_SEGS; i++)
			value = strtoull(cursor, &cursor, 10);
		take_value(counters, &tcp_retransmits, value);
	}
	fclose(table);
}

static void read_interface(const struct device *device, struct counters *counters)
{
	FILE *table = fopen("/proc/self/net/dev", "re");

	if (*read_interface_line(table, device->name, counters).s)
		read_tcp_retransmits(counters);
	if (table)
		fclose(table);
}

/* The errors of a bond or a VLAN are those of the links under it, so only its state is its own. */
static void read_interface_link(const struct device *device, struct counters *counters)
{
	uint64_t counts[LINK_COUNTS];

	counters->is_up = device->links.count && strcmp(device->name, device->links.names) != 0
				  ? link_read(device->name, "", counts)
				  : read_link(device->name, "", counters);
}

void counters_update(struct counters *counters, const struct device *device)
{
	const char *link = device->links.names;

	if (device->port) {
		read_port(device, ALL_KINDS, counters);
		read_port_link(device, counters);
	} else if (*device->name) {
		read_interface(device, counters);
		read_interface_link(device, counters);
	}
	if (device->links.count == 1 && (device->port || strcmp(link, device->name) != 0))
		counters->is_up &= read_link(link, link_folder(link).s, counters);
}

void counters_update_member(struct counters *counters, const char *member)
{
	counters->is_up = read_link(member, link_folder(member).s, counters);
}

uint64_t counters_lifespan_ns(const struct device *device)
{
	struct text folder = text_format("%s/hw_counters", port_folder(device).s);
	uint64_t ms;

	if (!device->port || !system_read_count(folder.s, "lifespan", &ms))
		return 0;
	/* It is whole ticks, and a copy is still served in the last of them. */
	return MIN(ms, LIFESPAN_MAX_MS) * NS_PER_MS + NS_PER_MS / 2;
}

/* Leaves `counters` as if it had not been read. */
static void add_traffic(struct device_traffics *traffics, struct text name,
			struct counters *counters)
{
	struct device_traffic *added = LIST_ADD(*traffics);

	added->name = name;
	list_for_each(counter, *counters)
		if (counter->type->kind < COUNTER_ERRORS)
			added->of_kind[counter->type->kind] += (double)counter->value;
	counters->count = 0;
}

struct device_traffics traffic_of_ports(const struct devices *ports)
{
	struct device_traffics traffics = { 0 };
	struct counters counters = { 0 };

	list_for_each(port, *ports) {
		if (!port->active)
			continue;
		read_port(port, TRAFFIC_KINDS, &counters);
		add_traffic(&traffics, device_port_name(port), &counters);
	}
	return traffics;
}

struct device_traffics traffic_of_interfaces(void)
{
	FILE *table = fopen("/proc/self/net/dev", "re");
	struct device_traffics traffics = { 0 };
	struct counters counters = { 0 };

	for (struct text name; name = read_interface_line(table, NULL, &counters), *name.s;)
		add_traffic(&traffics, name, &counters);
	if (table)
		fclose(table);
	return traffics;
}
