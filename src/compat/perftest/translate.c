/* From flags to a spec: all that can be decided without looking at this host. */
#include "compat/perftest.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_PERIOD_S 5
/* Each period wakes both supervisors, which slows the test on a host with no spare CPU. */
#define PEAK_PERIOD_NS (200 * NS_PER_MS)
#define PEAK_ITERATIONS_MAX 20000 /* as in stock */

uint64_t perftest_margin_ns(const struct flags *flags)
{
	if (flag_given(flags, FLAG_INFINITELY))
		return 0;
	return NS_PER_S * (flag_given(flags, FLAG_MARGIN) ? flag_count(flags, FLAG_MARGIN)
							  : flag_count(flags, FLAG_DURATION) / 4);
}

static const char *refusal_of_values(const struct flags *flags, const struct provider *provider)
{
	uint64_t connection = flag_count(flags, FLAG_CONNECTION);
	bool is_multicast = flag_given(flags, FLAG_MULTICAST);
	const char *bus_id = flags->each[FLAG_CUDA_BUS_ID].text;

	if (connection == CONNECTION_UC)
		return "-c UC is refused: libfabric cannot reach that transport; use RC or UD";
	if (connection == CONNECTION_DC)
		return "-c DC is refused: libfabric cannot reach that transport; use RC or XRC";
	if (connection == CONNECTION_SRD && !provider->is_srd)
		return "-c SRD is refused: it is efa's transport; add --provider efa";
	if (connection == CONNECTION_XRC && !provider->is_verbs)
		return "-c XRC is refused: only the verbs provider has it";
	if (connection == CONNECTION_UD && !(flags->tool & SEND_TOOLS))
		return "-c UD is refused: datagrams carry only sends";
	if (is_multicast && provider->is_verbs)
		return "-g is refused: libfabric has no verbs multicast; use --provider udp";
	if (is_multicast && flag_given(flags, FLAG_CONNECTION) && connection != CONNECTION_UD)
		return "-g needs -c UD";
	if (flag_given(flags, FLAG_ENDPOINT) && (connection != CONNECTION_RC || is_multicast))
		return "--endpoint is for -c RC";
	if (flag_given(flags, FLAG_SRQ) && (connection != CONNECTION_RC || is_multicast))
		return "--use-srq is refused: libfabric shares a receive queue only under -c RC";
	if (flag_given(flags, FLAG_CUDA_DMABUF) && !flag_given(flags, FLAG_CUDA) && !bus_id)
		return "--use_cuda_dmabuf needs --use_cuda or --use_cuda_bus_id";
	if (bus_id && !*bus_id_parse(bus_id).s)
		return "--use_cuda_bus_id must be a PCI address, such as 0000:3b:00.0";
	if (flag_count(flags, FLAG_RATE_TYPE))
		return "--rate_limit_type is refused: libfabric cannot reach the adapter's rate "
		       "limits; use SW";
	if (flag_given(flags, FLAG_TOS) && flag_given(flags, FLAG_TCLASS) &&
	    flag_count(flags, FLAG_TOS) != flag_count(flags, FLAG_TCLASS))
		return "-T and --tclass set the same byte, and differ";
	if (flag_given(flags, FLAG_MARGIN) &&
	    2 * flag_count(flags, FLAG_MARGIN) >= flag_count(flags, FLAG_DURATION))
		return "-f must be less than half of -D, or nothing is left to count";
	if (flag_given(flags, FLAG_OUTPUT) &&
	    (flag_count(flags, FLAG_OUTPUT) == ONLY_LATENCY) != !!(flags->tool & LAT_TOOLS))
		return flags->tool & LAT_TOOLS ? "--output must be latency here"
					       : "--output must be bandwidth or message_rate here";
	return NULL;
}

/* FI_PROVIDER may be a list, and libfabric would fall back from one to the next. We take one. */
static struct text provider_of_environment(void)
{
	const char *list = getenv("FI_PROVIDER");
	struct text chosen = { "" }, item;

	if (!list || !*list || *list == '^')
		list = "verbs";
	while (text_list_next(&list, &item))
		if (!strcmp(item.s, "verbs") || (!*chosen.s && strncmp(item.s, "ofi_", 4) != 0))
			chosen = item;
	return *chosen.s ? chosen : text_format("verbs");
}

/* The flags that are native options under another name. */
static int pass_on(const struct flags *flags, struct options *options, struct error *err)
{
	static const char *const twins[FLAGS] = {
		[FLAG_PROVIDER] = "provider", [FLAG_TIMEOUT] = "timeout",
		[FLAG_TOKEN] = "token-file",  [FLAG_RESULT_FILE] = "output",
		[FLAG_SOURCE] = "source",     [FLAG_BIND_SOURCE] = "source",
		[FLAG_DEVICE] = "domain",     [FLAG_MMAP] = "mmap",
		[FLAG_ENDPOINT] = "endpoint",
	};

	TEXT_COPY(options->spec.provider, provider_of_environment().s);
	for (enum flag flag = 0; flag < FLAGS; flag++) {
		const char *text = flags->each[flag].text;

		if (text && twins[flag] &&
		    option_set(options, option_find(twins[flag]), text, err)) {
			error_prefix(err, "%s '%.80s': ", flag_name(flag).s, text);
			return -1;
		}
	}
	return 0;
}

static enum op choose_op(const struct flags *flags)
{
	if (flags->tool & ATOMIC_TOOLS)
		return flag_count(flags, FLAG_ATOMIC_TYPE) == ATOMIC_SWAP ? OP_CSWAP : OP_FADD;
	if (flags->tool & WRITE_TOOLS)
		return flag_given(flags, FLAG_WITH_IMM) ? OP_WRITEDATA : OP_WRITE;
	return flags->tool & READ_TOOLS ? OP_READ : OP_SEND;
}

static void set_traffic(const struct flags *flags, struct spec *spec)
{
	double rate = flags->each[FLAG_RATE].number;
	uint64_t units = flag_count(flags, FLAG_RATE_UNITS);
	struct size_list *sizes = &spec->sizes;

	spec->op = choose_op(flags);
	for (uint64_t bytes = 2; flag_given(flags, FLAG_ALL) && bytes <= 8 * MIB; bytes *= 2)
		sizes->each[sizes->count++] = (struct size_entry){ bytes, true };
	if (!sizes->count)
		sizes->each[sizes->count++] =
			(struct size_entry){ flag_count(flags, FLAG_SIZE), false };
	spec->verify = flag_given(flags, FLAG_VALIDATION);
	spec->bidirectional = flag_given(flags, FLAG_BIDIRECTIONAL);
	spec->reverse = flag_given(flags, FLAG_REVERSED) && !spec->bidirectional;
	if (units == UNITS_PACKETS)
		spec->rate.messages_per_s = rate;
	else
		spec->rate.bytes_per_s = rate * (units == UNITS_MIBS ? (double)MIB : 1e9 / 8);
	spec->burst = flag_count(flags, FLAG_BURST);
	spec->gap_ns = flag_count(flags, FLAG_GAP) * NS_PER_US;
	spec->keeps_samples = flag_given(flags, FLAG_SORTED) || flag_given(flags, FLAG_UNSORTED);
}

static void set_time(const struct flags *flags, struct spec *spec)
{
	uint64_t duration_ns = flag_count(flags, FLAG_DURATION) * NS_PER_S;
	uint64_t margin_ns = perftest_margin_ns(flags);

	/* Stock hides a cold start's round trips by dropping the slowest. We warm up instead. */
	spec->warmup.given =
		margin_ns || (spec->test == TEST_BW && !flag_given(flags, FLAG_WARM_UP));
	spec->warmup.ns = margin_ns;
	spec->forever = flag_given(flags, FLAG_INFINITELY);
	if (spec->forever)
		spec->interval_ns = duration_ns ? duration_ns : DEFAULT_PERIOD_S * NS_PER_S;
	else if (duration_ns)
		spec->duration_ns = duration_ns - 2 * margin_ns;
	else
		spec->iterations = flag_count(flags, FLAG_ITERS);
	spec->wants_only_peak = spec->test == TEST_BW && spec->iterations &&
				spec->iterations <= PEAK_ITERATIONS_MAX &&
				!flag_given(flags, FLAG_NO_PEAK);
	if (spec->wants_only_peak)
		spec->interval_ns = PEAK_PERIOD_NS;
}

static void set_path(const struct flags *flags, struct spec *spec)
{
	uint64_t connection = flag_count(flags, FLAG_CONNECTION);
	uint64_t port = flag_count(flags, FLAG_PORT);

	/* Tests that run side by side have different ports, and so get different groups. */
	if (flag_given(flags, FLAG_MULTICAST))
		TEXT_APPEND(spec->multicast, "239.255.%u.%u", (unsigned)port >> 8,
			    (unsigned)port & 0xff);
	spec->xrc = connection == CONNECTION_XRC;
	spec->shared_receive = flag_given(flags, FLAG_SRQ);
	if (connection == CONNECTION_UD || *spec->multicast)
		spec->endpoint = ENDPOINT_DGRAM;
	else if (connection == CONNECTION_SRD || spec->xrc)
		spec->endpoint = ENDPOINT_RDM;
	else if (spec->endpoint == ENDPOINT_ANY && spec->shared_receive)
		spec->endpoint = ENDPOINT_MSG;
}

/* A class of 0 is what every other provider has, and on verbs it overrules the site's. */
static void set_class(const struct flags *flags, bool is_verbs, struct spec *spec)
{
	uint64_t byte = MAX(flag_count(flags, FLAG_TOS), flag_count(flags, FLAG_TCLASS));
	bool is_given = flag_given(flags, FLAG_TOS) || flag_given(flags, FLAG_TCLASS);

	if (byte >> ECN_BITS || (is_given && is_verbs))
		spec->traffic_class = byte >> ECN_BITS;
	spec->ecn = byte % (1 << ECN_BITS);
}

/* The window is settled later, when the provider's queues are known. */
static void set_posting(const struct flags *flags, bool is_verbs, struct spec *spec)
{
	spec->lanes = flag_count(flags, FLAG_QPS);
	spec->receive_depth = flag_count(flags, FLAG_RX_DEPTH);
	spec->posting_is_hint = true;
	if (flag_count(flags, FLAG_POST_LIST) > 1 && !op_is_atomic(spec->op))
		spec->batch = flag_count(flags, FLAG_POST_LIST);
	if (flag_count(flags, FLAG_CQ_MOD) > 1 && !op_fetches(spec->op))
		spec->signal_every = flag_count(flags, FLAG_CQ_MOD);
	if (flag_given(flags, FLAG_EVENTS))
		spec->wait = WAIT_BLOCK;

	/* Over verbs, as in stock, a stream is not inlined and a write is seen by its last byte. */
	if (flag_given(flags, FLAG_INLINE) || (is_verbs && spec->test == TEST_BW))
		spec->inject_limit = flag_count(flags, FLAG_INLINE);
	spec->poll_memory = is_verbs && spec->test == TEST_LAT && spec->op == OP_WRITE &&
			    spec->wait == WAIT_POLL && !spec_is_on_gpu(spec);
}

static struct memory_choice choose_memory(const struct flags *flags)
{
	const char *bus_id = flags->each[FLAG_CUDA_BUS_ID].text;
	enum flag flag = flag_given(flags, FLAG_ROCM) ? FLAG_ROCM : FLAG_CUDA;

	if (!flag_given(flags, flag) && !bus_id)
		return (struct memory_choice){ .kind = MEMORY_HOST };
	return (struct memory_choice){ .kind = flag == FLAG_ROCM ? MEMORY_ROCM : MEMORY_CUDA,
				       .is_for_one_end = true,
				       .has_number = !bus_id,
				       .number = (unsigned)flag_count(flags, flag),
				       .bus_id = bus_id_parse(bus_id ? bus_id : "") };
}

static void set_memory(const struct flags *flags, struct spec *spec)
{
	spec->region_per_lane = flag_given(flags, FLAG_MR_PER_QP);
	spec->on_demand = flag_given(flags, FLAG_ODP);
	if (flag_given(flags, FLAG_STRICT_ORDERING))
		spec->relaxed_ordering = RELAXED_NO;
	spec->mapped_offset = flag_count(flags, FLAG_MMAP_OFFSET);
	if (flag_given(flags, FLAG_HUGEPAGES))
		spec->pages = PAGES_HUGE;
	spec->memory = choose_memory(flags);
	spec->needs_dmabuf =
		flag_given(flags, FLAG_CUDA_DMABUF) || flag_given(flags, FLAG_ROCM_DMABUF);
}

int perftest_translate(struct flags *flags, struct options *options, struct error *err)
{
	struct spec *spec = &options->spec;

	options_init(options, flags->tool & BW_TOOLS ? TEST_BW : TEST_LAT);
	if (flags_check_pairs(flags, err) || pass_on(flags, options, err))
		return -1;
	const struct provider *provider = provider_of(spec->provider);
	const char *refusal = refusal_of_values(flags, provider);

	if (refusal)
		return error_usage(err, "%s", refusal);
	set_traffic(flags, spec);
	set_time(flags, spec);
	set_path(flags, spec);
	set_memory(flags, spec);
	set_class(flags, provider->is_verbs, spec);
	set_posting(flags, provider->is_verbs, spec);
	options->contact.host = flags->host;
	options->contact.port = flag_count(flags, FLAG_PORT);
	options->contact.server_command = flags->name;
	if (flag_given(flags, FLAG_IPV6_CONTROL))
		options->contact.family = AF_INET6;
	return spec_validate(spec, err);
}
