/* A device's traffic and trouble counters, sorted into the kinds that a result reports. */
#include "host/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

const char *const counter_kind_names[COUNTER_KINDS] = {
	"bytes_sent", "bytes_received", "packets_sent", "packets_received",
	"errors",     "retransmits",	"congestion",
};

struct counter_file {
	const char *name;
	enum counter_kind kind;
	bool counts_words;    /* of 4 bytes */
	const char *harmless; /* a counter of those of its events that are no trouble */
};

static const struct counter_file infiniband_files[] = {
	{ "port_xmit_data", .kind = COUNTER_BYTES_SENT, .counts_words = true },
	{ "port_rcv_data", .kind = COUNTER_BYTES_RECEIVED, .counts_words = true },
	{ "port_xmit_packets", .kind = COUNTER_PACKETS_SENT },
	{ "port_rcv_packets", .kind = COUNTER_PACKETS_RECEIVED },
	{ "symbol_error", .kind = COUNTER_ERRORS },
	{ "link_error_recovery", .kind = COUNTER_ERRORS },
	{ "link_downed", .kind = COUNTER_ERRORS },
	{ "port_rcv_errors", .kind = COUNTER_ERRORS },
	{ "port_rcv_remote_physical_errors", .kind = COUNTER_ERRORS },
	{ "port_xmit_discards", .kind = COUNTER_ERRORS },
	{ "local_link_integrity_errors", .kind = COUNTER_ERRORS },
	{ "excessive_buffer_overrun_errors", .kind = COUNTER_ERRORS },
	{ "port_xmit_wait", .kind = COUNTER_CONGESTION },
	{ 0 },
};

/* Drivers share some names, and each name is under the first driver that has it. */
static const struct counter_file driver_files[] = {
	/* mlx5. Closing a queue pair flushes its receives, and each counts as a failed completion.
	 */
	{ "rx_icrc_encapsulated", .kind = COUNTER_ERRORS },
	{ "req_cqe_error", .kind = COUNTER_ERRORS, .harmless = "req_cqe_flush_error" },
	{ "resp_cqe_error", .kind = COUNTER_ERRORS, .harmless = "resp_cqe_flush_error" },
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
	{ "rdma_read_wr_err", .kind = COUNTER_ERRORS },
	{ "rdma_write_wr_err", .kind = COUNTER_ERRORS },
	{ "retrans_pkts", .kind = COUNTER_RETRANSMITS },
	{ "retrans_timeout_events", .kind = COUNTER_RETRANSMITS },
	{ "unresponsive_remote_events", .kind = COUNTER_RETRANSMITS },
	{ "impaired_remote_conn_events", .kind = COUNTER_CONGESTION },
	/* bnxt_re. Later kernels give its retransmit and congestion counters mlx5's names. */
	{ "rx_roce_errors", .kind = COUNTER_ERRORS },
	{ "tx_roce_errors", .kind = COUNTER_ERRORS },
	{ "max_retry_exceeded", .kind = COUNTER_ERRORS },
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
	/* rxe */
	{ "sent_pkts", .kind = COUNTER_PACKETS_SENT },
	{ "rcvd_pkts", .kind = COUNTER_PACKETS_RECEIVED },
	{ "link_downed", .kind = COUNTER_ERRORS },
	{ "send_err", .kind = COUNTER_ERRORS },
	{ "retry_exceeded_err", .kind = COUNTER_ERRORS },
	{ "completer_retry_err", .kind = COUNTER_RETRANSMITS },
	{ "rcvd_rnr_err", .kind = COUNTER_RETRANSMITS },
	{ 0 },
};

/* Each holds "VALUE@TIME". Packets are counted for each of eight traffic classes. */
static const struct counter_file slingshot_files[] = {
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

static bool has_kind(const struct counters *counters, size_t among, enum counter_kind kind)
{
	for (size_t i = 0; i < among; i++)
		if (counters->each[i].kind == kind)
			return true;
	return false;
}

/* False if there is no such file, or it holds words such as "N/A (no PMA)". */
static bool read_value(const char *folder, const char *name, uint64_t *value)
{
	struct text line = system_read("%s/%s", folder, name);
	char *end;

	*value = strtoull(line.s, &end, 10);
	return end != line.s;
}

static void read_folder(const char *folder, const struct counter_file *files,
			struct counters *counters)
{
	size_t earlier = counters->count;
	uint64_t value, harmless;

	for (const struct counter_file *file = files; file->name; file++) {
		if (file->kind < COUNTER_ERRORS && has_kind(counters, earlier, file->kind))
			continue; /* an earlier folder counts the same traffic */
		if (counters->count == COUNTERS_MAX || !read_value(folder, file->name, &value))
			continue;
		if (file->harmless && read_value(folder, file->harmless, &harmless))
			value -= MIN(harmless, value);
		counters->each[counters->count++] =
			(struct counter){ file->name, file->kind,
					  file->counts_words ? 4 * value : value };
	}
}

static void read_rdma(const struct device *device, struct counters *counters)
{
	struct text port =
		text_format("/sys/class/infiniband/%s/ports/%u", device->name, device->port);

	read_folder(text_format("%s/counters", port.s).s, infiniband_files, counters);
	read_folder(text_format("%s/hw_counters", port.s).s, driver_files, counters);
	read_folder(text_format("/sys/class/cxi/%s/device/telemetry", device->name).s,
		    slingshot_files, counters);
}

static void parse_interface_line(char *cursor, struct counters *counters)
{
	static const struct counter columns[] = {
		[0] = { "rx_bytes", COUNTER_BYTES_RECEIVED, 0 },
		[1] = { "rx_packets", COUNTER_PACKETS_RECEIVED, 0 },
		[2] = { "rx_errors", COUNTER_ERRORS, 0 },
		[3] = { "rx_dropped", COUNTER_CONGESTION, 0 },
		[8] = { "tx_bytes", COUNTER_BYTES_SENT, 0 },
		[9] = { "tx_packets", COUNTER_PACKETS_SENT, 0 },
		[10] = { "tx_errors", COUNTER_ERRORS, 0 },
		[11] = { "tx_dropped", COUNTER_CONGESTION, 0 },
	};

	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		uint64_t value = strtoull(cursor, &cursor, 10);

		if (columns[i].name)
			counters->each[counters->count++] =
				(struct counter){ columns[i].name, columns[i].kind, value };
	}
}

static void read_interface(const struct device *device, struct counters *counters)
{
	FILE *table = fopen("/proc/self/net/dev", "re");
	size_t length = strlen(device->name);
	char line[512];

	if (!table)
		return;
	while (!counters->count && fgets(line, sizeof(line), table)) {
		char *name = line + strspn(line, " ");

		if (!strncmp(name, device->name, length) && name[length] == ':')
			parse_interface_line(name + length + 1, counters);
	}
	fclose(table);
}

void device_read_counters(const struct device *device, struct counters *counters)
{
	counters->count = 0;
	if (device->port)
		read_rdma(device, counters);
	else if (*device->name)
		read_interface(device, counters);
}
