/* A device's traffic and trouble counters, sorted into the kinds that a result reports. */
#include "base/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"

const char *const counter_kind_names[COUNTER_KINDS] = {
	"bytes_sent", "bytes_received", "packets_sent", "packets_received",
	"errors",     "retransmits",	"congestion",
};

/* The standard InfiniBand counters, then those of particular drivers (mlx5, rxe, efa). */
static const struct {
	const char *file;
	enum counter_kind kind;
	unsigned scale;
} rdma_counters[] = {
	{ "counters/port_xmit_data", COUNTER_BYTES_SENT, 4 },
	{ "counters/port_rcv_data", COUNTER_BYTES_RECEIVED, 4 },
	{ "counters/port_xmit_packets", COUNTER_PACKETS_SENT, 1 },
	{ "counters/port_rcv_packets", COUNTER_PACKETS_RECEIVED, 1 },
	{ "counters/symbol_error", COUNTER_ERRORS, 1 },
	{ "counters/link_error_recovery", COUNTER_ERRORS, 1 },
	{ "counters/link_downed", COUNTER_ERRORS, 1 },
	{ "counters/port_rcv_errors", COUNTER_ERRORS, 1 },
	{ "counters/port_rcv_remote_physical_errors", COUNTER_ERRORS, 1 },
	{ "counters/port_xmit_discards", COUNTER_ERRORS, 1 },
	{ "counters/local_link_integrity_errors", COUNTER_ERRORS, 1 },
	{ "counters/excessive_buffer_overrun_errors", COUNTER_ERRORS, 1 },
	{ "counters/port_xmit_wait", COUNTER_CONGESTION, 1 },
	{ "hw_counters/tx_bytes", COUNTER_BYTES_SENT, 1 },
	{ "hw_counters/rx_bytes", COUNTER_BYTES_RECEIVED, 1 },
	{ "hw_counters/sent_pkts", COUNTER_PACKETS_SENT, 1 },
	{ "hw_counters/rcvd_pkts", COUNTER_PACKETS_RECEIVED, 1 },
	{ "hw_counters/tx_pkts", COUNTER_PACKETS_SENT, 1 },
	{ "hw_counters/rx_pkts", COUNTER_PACKETS_RECEIVED, 1 },
	{ "hw_counters/rx_drops", COUNTER_ERRORS, 1 },
	{ "hw_counters/rx_icrc_encapsulated", COUNTER_ERRORS, 1 },
	{ "hw_counters/link_downed", COUNTER_ERRORS, 1 },
	{ "hw_counters/send_err", COUNTER_ERRORS, 1 },
	{ "hw_counters/retry_exceeded_err", COUNTER_ERRORS, 1 },
	{ "hw_counters/local_ack_timeout_err", COUNTER_RETRANSMITS, 1 },
	{ "hw_counters/packet_seq_err", COUNTER_RETRANSMITS, 1 },
	{ "hw_counters/rnr_nak_retry_err", COUNTER_RETRANSMITS, 1 },
	{ "hw_counters/roce_adp_retrans", COUNTER_RETRANSMITS, 1 },
	{ "hw_counters/completer_retry_err", COUNTER_RETRANSMITS, 1 },
	{ "hw_counters/rcvd_rnr_err", COUNTER_RETRANSMITS, 1 },
	{ "hw_counters/retrans_pkts", COUNTER_RETRANSMITS, 1 },
	{ "hw_counters/np_cnp_sent", COUNTER_CONGESTION, 1 },
	{ "hw_counters/rp_cnp_handled", COUNTER_CONGESTION, 1 },
	{ "hw_counters/np_ecn_marked_roce_packets", COUNTER_CONGESTION, 1 },
};

_Static_assert(COUNT_OF(rdma_counters) <= COUNTERS_MAX, "room for every counter");

static bool has_kind(const struct counters *counters, enum counter_kind kind)
{
	for (size_t i = 0; i < counters->count; i++)
		if (counters->each[i].kind == kind)
			return true;
	return false;
}

static void read_rdma(const struct device *device, struct counters *counters)
{
	for (size_t i = 0; i < COUNT_OF(rdma_counters); i++) {
		enum counter_kind kind = rdma_counters[i].kind;

		if (kind < COUNTER_ERRORS && has_kind(counters, kind))
			continue; /* the same traffic under a second name */
		struct text line = system_read("/sys/class/infiniband/%s/ports/%u/%s", device->name,
					       device->port, rdma_counters[i].file);
		char *end;
		uint64_t value = strtoull(line.s, &end, 10) * rdma_counters[i].scale;

		if (end != line.s)
			counters->each[counters->count++] =
				(struct counter){ basename(rdma_counters[i].file), kind, value };
	}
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
