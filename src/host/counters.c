#include "host/counters.h"

#include <errno.h>
#include <linux/if.h>
#include <linux/rtnetlink.h>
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
	{ "rx_icrc_encapsulated", .kind = COUNTER_ERRORS },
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
	[2] = { "rx_errors", .kind = COUNTER_ERRORS },
	[3] = { "rx_dropped", .kind = COUNTER_CONGESTION },
	[8] = { "tx_bytes", .kind = COUNTER_BYTES_SENT },
	[9] = { "tx_packets", .kind = COUNTER_PACKETS_SENT },
	[10] = { "tx_errors", .kind = COUNTER_ERRORS },
	[11] = { "tx_dropped", .kind = COUNTER_CONGESTION },
};

static const struct counter_type carrier_downs = { "carrier_down_count", COUNTER_ERRORS,
						   .cause = CAUSE_LINK_DOWN };

/* The kernel counts these for the host, and not for each interface. */
static const struct counter_type tcp_retransmits = { "tcp_retransmits",
						     .kind = COUNTER_RETRANSMITS };

/* A difference of two counters, which are not read at once, may dip without a reset. */
static void take_value(struct counters *counters, const struct counter_type *type, uint64_t value)
{
	for (struct counter *own = counters->each; own < counters->each + counters->count; own++) {
		if (own->type != type)
			continue;
		bool was_reset = value < own->value && !type->harmless;

		own->total += (int64_t)(was_reset ? value : value - own->value);
		own->resets += was_reset;
		own->value = value;
		return;
	}
	if (counters->count < COUNTERS_MAX)
		counters->each[counters->count++] = (struct counter){ type, .value = value };
}

/* False if there is no such file, or it holds words such as "N/A (no PMA)". */
static bool read_value(const char *folder, const char *name, uint64_t *value)
{
	struct text line = system_read("%s/%s", folder, name);
	char *end;

	*value = strtoull(line.s, &end, 10);
	return end != line.s;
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
		if (!(kinds >> type->kind & 1) || !read_value(folder, type->name, &value))
			continue;
		if (type->harmless && read_value(folder, type->harmless, &harmless))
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

/* A Slingshot NIC's link is its interface's. */
static void read_port_link(const struct device *device, struct counters *counters)
{
	struct text net =
		text_format("/sys/class/cxi/%s/device/net/%s", device->name, device->interface);
	uint64_t value;

	counters->is_up = strstr(system_read("%s/state", port_folder(device).s).s, "ACTIVE") ||
			  (read_value(net.s, "carrier", &value) && value);
	if (read_value(net.s, carrier_downs.name, &value))
		take_value(counters, &carrier_downs, value);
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

static void take_link(struct nlmsghdr *reply, struct counters *counters)
{
	struct ifinfomsg *link = NLMSG_DATA(reply);
	int length = (int)IFLA_PAYLOAD(reply);

	if (reply->nlmsg_type == NLMSG_ERROR &&
	    ((struct nlmsgerr *)NLMSG_DATA(reply))->error == -ENODEV)
		counters->is_up = false;
	if (reply->nlmsg_type != RTM_NEWLINK)
		return;
	counters->is_up = link->ifi_flags & IFF_LOWER_UP;
	for (struct rtattr *each = IFLA_RTA(link); RTA_OK(each, length);
	     each = RTA_NEXT(each, length))
		if (each->rta_type == IFLA_CARRIER_DOWN_COUNT)
			take_value(counters, &carrier_downs, *(uint32_t *)RTA_DATA(each));
}

/* By netlink: /sys may be another network namespace's, and ioctl's flags lag by up to a second. */
static void read_interface_link(const struct device *device, struct counters *counters)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
		struct rtattr attribute;
		char name[IFNAMSIZ];
	} request = {
		{ sizeof(request), RTM_GETLINK, .nlmsg_flags = NLM_F_REQUEST },
		.attribute = { RTA_LENGTH(IFNAMSIZ), IFLA_IFNAME },
	};
	struct nlmsghdr reply[1024];
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (fd < 0)
		return;
	TEXT_COPY(request.name, device->name);
	send(fd, &request, sizeof(request), 0);

	ssize_t length =
		recv(fd, reply, sizeof(reply), MSG_DONTWAIT); /* the send has answered it */

	if (length > 0 && NLMSG_OK(reply, (size_t)length))
		take_link(reply, counters);
	close(fd);
}

static void read_interface(const struct device *device, struct counters *counters)
{
	FILE *table = fopen("/proc/self/net/dev", "re");

	if (*read_interface_line(table, device->name, counters).s)
		read_tcp_retransmits(counters);
	if (table)
		fclose(table);
	read_interface_link(device, counters);
}

void counters_update(struct counters *counters, const struct device *device)
{
	if (device->port) {
		read_port(device, ALL_KINDS, counters);
		read_port_link(device, counters);
	} else if (*device->name) {
		read_interface(device, counters);
	}
}

uint64_t counters_lifespan_ns(const struct device *device)
{
	struct text folder = text_format("%s/hw_counters", port_folder(device).s);
	uint64_t ms;

	if (!device->port || !read_value(folder.s, "lifespan", &ms))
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

struct device_traffics traffic_of_ports(const struct rdma_ports *ports)
{
	struct device_traffics traffics = { 0 };
	struct counters counters = { 0 };

	for (const struct device *port = ports->each; port < ports->each + ports->count; port++) {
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
