/* The heading above the table, which is also "test_info" in the JSON. It shows what was used. */
#include "compat/perftest.h"

#include <string.h>

static const char *on_off(bool on)
{
	return on ? "ON" : "OFF";
}

static struct text name_test(const struct flags *flags)
{
	struct text name = { "" };

	if (flags->tool & ATOMIC_TOOLS)
		TEXT_APPEND(
			name.s, "Atomic %s",
			flag_table[FLAG_ATOMIC_TYPE].choices[flag_count(flags, FLAG_ATOMIC_TYPE)]);
	else if (flags->tool & WRITE_TOOLS)
		TEXT_APPEND(name.s, "RDMA_Write%s", flag_given(flags, FLAG_WITH_IMM) ? "_imm" : "");
	else
		TEXT_COPY(name.s, flags->tool & READ_TOOLS ? "RDMA_Read" : "Send");
	TEXT_APPEND(name.s, "%s%s %s%s Test",
		    flag_given(flags, FLAG_BIDIRECTIONAL) ? " Bidirectional" : "",
		    flag_count(flags, FLAG_POST_LIST) > 1 ? " Post List" : "",
		    flags->tool & BW_TOOLS ? "BW" : "Latency",
		    flag_given(flags, FLAG_MULTICAST) ? " Multicast" : "");
	return name;
}

static void put_posting(const struct perftest *perftest, const struct result *result, json_t *info)
{
	const struct flags *flags = &perftest->flags;
	const struct spec *spec = &perftest->options.spec;
	bool is_client = perftest_is_client(perftest);

	if (spec_initiates(spec, is_client))
		json_put_count(info, "TX_depth", nearest_count(result->settings.window));
	if (flag_count(flags, FLAG_POST_LIST) > 1)
		json_put_count(info, "Post_List", flag_count(flags, FLAG_POST_LIST));
	if (flag_count(flags, FLAG_RECV_POST_LIST) > 1)
		json_put_count(info, "Recv_Post_List", flag_count(flags, FLAG_RECV_POST_LIST));
	if (op_is_seen(spec->op) && spec_initiates(spec, !is_client))
		json_put_count(info, "RX_depth", nearest_count(result->settings.receive_depth));
	if (spec->test == TEST_BW)
		json_put_count(info, "CQ_Moderation",
			       MAX(nearest_count(result->settings.signal_every), 1));
}

static void put_link(struct port device, json_t *info)
{
	const char *layer = device.link_layer;
	struct address gid = address_parse(device.gid);
	struct device port = perftest_rdma_port(device.name, (unsigned)nearest_count(device.port));

	json_put_count(info, "Mtu", nearest_count(device.mtu));
	json_put_text(info, "Link_type",
		      !strcmp(layer, "InfiniBand") ? "IB"
		      : *layer			   ? layer
						   : "Unknown");
	if (port.port && device_gid(&port, &gid).index >= 0)
		json_put_count(info, "GID_index", (uint64_t)device_gid(&port, &gid).index);
}

static struct text name_end(const struct setup *end)
{
	struct port device = setup_device(end, 0);

	return text_format("%.40s %.40s %.45s", end->host, end->domain, device.address);
}

static const char *name_method(const struct result *result)
{
	if (result->settings.poll_memory)
		return ", polling the last byte";
	if (result->op == OP_WRITE && result_times_completion(result))
		return ", the whole write until its delivery is confirmed";
	return is_known(result->ends[CLIENT].copied_bytes) ? ", with rxm's copies" : "";
}

/* Scripts look for the words "bytes of GPU buffer". */
static void put_gpu(struct gpu_facts gpu, json_t *info)
{
	if (!*gpu.kind)
		return;
	json_put_text(info, "GPU", text_format("%.60s, %.60s", gpu.name, gpu_title(&gpu).s).s);
	json_put_text(info, "GPU_buffer",
		      text_format("allocated %.0f bytes of GPU buffer, registered by %.20s",
				  gpu.buffer_bytes, gpu.registration)
			      .s);
}

json_t *perftest_info(const struct perftest *perftest, const struct result *result)
{
	const struct flags *flags = &perftest->flags;
	const struct spec *spec = &perftest->options.spec;
	const struct setup *end = &result->ends[perftest_is_client(perftest) ? CLIENT : SERVER];
	const struct setup *peer = &result->ends[perftest_is_client(perftest) ? SERVER : CLIENT];
	struct port device = setup_device(end, 0);
	struct text core = provider_core(result->provider);
	bool is_verbs = provider_of(core.s)->is_verbs;
	bool is_datagram = spec->endpoint == ENDPOINT_DGRAM;
	uint64_t connection = is_datagram ? CONNECTION_UD : flag_count(flags, FLAG_CONNECTION);
	struct text name = name_test(flags);
	json_t *info = json_object();

	for (char *space; (space = strchr(name.s, ' '));)
		*space = '_';
	json_put_text(info, "test", name.s);
	json_put_text(info, "Dual_port", on_off(flag_given(flags, FLAG_DUAL_PORT)));
	json_put_text(info, "Device", *device.name ? device.name : device.domain);
	json_put_count(info, "Number_of_qps", nearest_count(result->lanes));
	json_put_text(info, "Transport_type", is_verbs ? "IB" : core.s);
	json_put_text(info, "Connection_type", flag_table[FLAG_CONNECTION].choices[connection]);
	json_put_text(info, "Using_SRQ", on_off(spec->shared_receive));
	json_put_text(info, "PCIe_relax_order",
		      is_verbs ? on_off(result->settings.relaxed_ordering == YES) : "Unknown");
	json_put_text(info, "ibv_wr_API", is_verbs ? "OFF" : "Unknown");
	put_posting(perftest, result, info);
	put_link(device, info);
	if (*settings_class_text(&result->settings).s)
		json_put_text(info, "Traffic_class", settings_class_text(&result->settings).s);
	if (op_fetches(spec->op))
		json_put_count(info, "Outstand_reads", nearest_count(result->settings.window));
	else
		json_put_count(info, "Max_inline_data", nearest_count(end->inject_bytes));
	json_put_text(info, "rdma_cm_QPs", on_off(is_verbs && !is_datagram));
	json_put_text(info, "Data_ex_method", "Ethernet");
	json_put_text(info, "Provider",
		      text_format("%.60s%s", result_path_name(result).s, name_method(result)).s);
	put_gpu(device.gpu, info);
	json_put_text(info, "Local_address", name_end(end).s);
	json_put_text(info, "Remote_address", name_end(peer).s);
	return info;
}

void perftest_print_info(const struct flags *flags, const json_t *info)
{
	static const struct {
		const char *label, *key, *after;
	} lines[] = {
		{ " Dual-port       : ", "Dual_port", "\t\t" },
		{ "Device         : ", "Device", "\n" },
		{ " Number of qps   : ", "Number_of_qps", "\t\t" },
		{ "Transport type : ", "Transport_type", "\n" },
		{ " Connection type : ", "Connection_type", "\t\t" },
		{ "Using SRQ      : ", "Using_SRQ", "\n" },
		{ " PCIe relax order: ", "PCIe_relax_order", "\n" },
		{ " ibv_wr* API     : ", "ibv_wr_API", "\n" },
		{ " TX depth        : ", "TX_depth", "\n" },
		{ " Post List       : ", "Post_List", "\n" },
		{ " Recv Post List  : ", "Recv_Post_List", "\n" },
		{ " RX depth        : ", "RX_depth", "\n" },
		{ " CQ Moderation   : ", "CQ_Moderation", "\n" },
		{ " Mtu             : ", "Mtu", "[B]\n" },
		{ " Link type       : ", "Link_type", "\n" },
		{ " GID index       : ", "GID_index", "\n" },
		{ " Traffic class   : ", "Traffic_class", "\n" },
		{ " Max inline data : ", "Max_inline_data", "[B]\n" },
		{ " Outstand reads  : ", "Outstand_reads", "\n" },
		{ " rdma_cm QPs\t : ", "rdma_cm_QPs", "\n" },
		{ " Data ex. method : ", "Data_ex_method", "\n" },
		{ " Provider        : ", "Provider", " (fabperf)\n" },
		{ " GPU             : ", "GPU", "\n" },
		{ " GPU memory      : ", "GPU_buffer", "\n" },
	};

	perftest_print_rule();
	printf("%20s%s\n", "", name_test(flags).s);
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		const json_t *value = json_at(info, lines[i].key);

		if (json_is_string(value))
			printf("%s%s%s", lines[i].label, json_string_value(value), lines[i].after);
		else if (value)
			printf("%s%lld%s", lines[i].label, json_integer_value(value),
			       lines[i].after);
	}
	perftest_print_rule();
	printf(" local address: %s\n remote address: %s\n", json_text_at(info, "Local_address"),
	       json_text_at(info, "Remote_address"));
	perftest_print_rule();
}
