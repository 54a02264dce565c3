#include "spec/spec.h"

#include <string.h>
#include <strings.h>

#include "base/address.h"

const char *const test_names[] = { "lat", "bw", NULL };
const char *const endpoint_names[] = { "msg", "rdm", "dgram", NULL };
const char *const op_names[] = { "send", "tagged", "write", "writedata",
				 "read", "fadd",   "cswap", NULL };
const char *const wait_names[] = { "poll", "block", NULL };
const char *const pages_names[] = { "transparent", "small", "huge", NULL };

void spec_init(struct spec *spec, enum test_kind test)
{
	memset(spec, 0, sizeof(*spec));
	spec->test = test;
	spec->endpoint = ENDPOINT_ANY;
	spec->inject_limit = NOT_SET;
	spec->traffic_class = NOT_SET;
	spec->relaxed_ordering = RELAXED_DEFAULT;
}

static size_t count_items(const char *list)
{
	struct text item;
	size_t count = 0;

	while (text_list_next(&list, &item))
		count++;
	return count;
}

size_t spec_rails(const struct spec *spec)
{
	size_t count = count_items(spec->domain);

	return MAX(count, 1);
}

bool spec_takes_all_ports(const struct spec *spec)
{
	return !strcmp(spec->domain, "all");
}

int spec_check_exclusions(const struct spec *spec, uint64_t matched, struct error *err)
{
	struct text name;

	for (const char *cursor = spec->excluded; text_list_next(&cursor, &name); matched >>= 1)
		if (*name.s && !(matched & 1))
			return error_unsupported(
				err, "-d all,^%s: there is no such RDMA port; see fabperf info",
				name.s);
	return 0;
}

bool spec_takes_one_device(const struct spec *spec)
{
	return spec_rails(spec) == 1 && !spec_takes_all_ports(spec);
}

size_t spec_total_lanes(const struct spec *spec)
{
	size_t rails = spec_rails(spec);

	/* Threads alone bring a lane each. */
	return spec->lanes ? spec->lanes * rails : round_up(MAX(spec->threads, 1), rails);
}

size_t spec_endpoints(const struct spec *spec)
{
	if (spec_has_many_peers(spec))
		return spec_rails(spec) * (spec->flows_out + spec->flows_in);
	return spec_total_lanes(spec) * (spec->bidirectional ? 2 : 1);
}

size_t spec_threads(const struct spec *spec)
{
	if (spec->threads)
		return spec->threads;
	return spec->test == TEST_LAT ? spec_total_lanes(spec) : spec_rails(spec);
}

bool spec_is_paced(const struct spec *spec)
{
	return spec->rate.bytes_per_s > 0 || spec->rate.messages_per_s > 0;
}

enum op spec_posted_op(const struct spec *spec)
{
	bool signalled = spec->test == TEST_LAT && spec->op == OP_WRITE && !spec->poll_memory &&
			 !spec->await_delivery;

	return signalled ? OP_WRITEDATA : spec->op;
}

bool spec_times_completion(const struct spec *spec)
{
	return op_fetches(spec->op) || spec->await_delivery;
}

bool spec_initiates(const struct spec *spec, bool is_client)
{
	return spec->bidirectional || is_client != spec->reverse;
}

const char *spec_direction(const struct spec *spec)
{
	return spec->bidirectional ? "both" : spec->reverse ? "reverse" : "forward";
}

static struct memory_choice peer_choice(const struct spec *spec)
{
	return spec->peer_memory.is_given || spec->memory.is_for_one_end ? spec->peer_memory
									 : spec->memory;
}

enum memory_kind spec_peer_memory(const struct spec *spec)
{
	return peer_choice(spec).kind;
}

void spec_for_peer(const struct spec *spec, struct spec *peer)
{
	*peer = *spec;
	if (*spec->peer_domain)
		TEXT_COPY(peer->domain, spec->peer_domain);
	TEXT_COPY(peer->source, spec->peer_source);
	peer->cpus = spec->peer_cpus;
	peer->memory = peer_choice(spec);
	peer->needs_dmabuf = false;
	peer->mapped_path = NULL;
	peer->wants_mapped |= spec->mapped_path != NULL;
}

static int add_size(struct size_list *list, uint64_t bytes, bool swept, struct error *err)
{
	if (bytes > MESSAGE_BYTES_MAX)
		return error_usage(err, "must be at most %s", size_text(MESSAGE_BYTES_MAX).s);
	for (size_t i = 0; i < list->count; i++) {
		if (list->each[i].bytes == bytes) {
			list->each[i].swept &= swept;
			return 0;
		}
	}
	if (list->count == SIZES_MAX)
		return error_usage(err, "names more than %d sizes", SIZES_MAX);
	list->each[list->count++] = (struct size_entry){ bytes, swept };
	return 0;
}

static int add_item(struct size_list *list, struct text item, struct error *err)
{
	uint64_t first, last;

	if (!strcasecmp(item.s, "all"))
		item = text_format("1..8M");
	char *dots = strstr(item.s, "..");

	if (!dots)
		return parse_size(item.s, &first, err) ? -1 : add_size(list, first, false, err);
	*dots = '\0';
	if (parse_size(item.s, &first, err) || parse_size(dots + 2, &last, err))
		return -1;
	if (first > last)
		return error_usage(err, "a range goes from the smaller size to the larger");
	for (; first < last; first = MAX(2 * first, 1))
		if (add_size(list, first, true, err))
			return -1;
	return add_size(list, last, true, err);
}

int size_list_parse(const char *text, struct size_list *list, struct error *err)
{
	struct text item;

	list->count = 0;
	while (text_list_next(&text, &item)) {
		if (item.s[0] == '0' && item.s[1] >= '0' && item.s[1] <= '9' && list->count)
			return error_usage(err, "commas separate sizes: write 1024, not 1,024");
		if (add_item(list, item, err))
			return -1;
	}
	return 0;
}

static bool has_size_outside(const struct spec *spec, uint64_t least, uint64_t most)
{
	for (size_t i = 0; i < spec->sizes.count; i++)
		if (spec->sizes.each[i].bytes < least || spec->sizes.each[i].bytes > most)
			return true;
	return false;
}

struct rule {
	bool broken;
	const char *why;
};

static int enforce(const struct rule *rules, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (rules[i].broken)
			return error_usage(err, "%s", rules[i].why);
	return 0;
}

static int validate_traffic(const struct spec *s, struct error *err)
{
	const struct rule rules[] = {
		{ !!s->iterations + !!s->duration_ns + s->forever > 1,
		  "give only one of --iterations, --duration and --forever" },
		{ s->forever && s->sizes.count != 1,
		  "--forever needs one size, given with --size" },
		{ s->bidirectional && s->reverse,
		  "give only one of --bidirectional and --reverse" },
		{ s->poll_memory && (s->op != OP_WRITE || s->test != TEST_LAT),
		  "--poll-memory is for lat with --op write" },
		{ s->await_delivery && (s->op != OP_WRITE || s->test != TEST_LAT),
		  "--await-delivery is for lat with --op write" },
		{ s->await_delivery && s->poll_memory,
		  "give only one of --await-delivery and --poll-memory" },
		{ s->poll_memory && s->wait == WAIT_BLOCK,
		  "--poll-memory cannot be combined with --wait block" },
		{ s->poll_memory && s->footprint,
		  "--poll-memory cannot be combined with --footprint" },
		{ s->poll_memory && has_size_outside(s, 1, UINT64_MAX),
		  "--poll-memory needs a last byte to poll, which --size 0 lacks" },
		{ op_is_atomic(s->op) && has_size_outside(s, ATOMIC_BYTES, ATOMIC_BYTES),
		  "atomics act on 8 bytes: leave out --size" },
		{ s->rate.bytes_per_s > 0 && has_size_outside(s, 1, UINT64_MAX),
		  "--size 0 moves no bytes: give --rate in msg/s" },
		{ s->burst && !spec_is_paced(s), "--burst needs --rate" },
		{ s->gap_ns && spec_is_paced(s), "give only one of --gap and --rate" },
		{ s->verify && s->op == OP_CSWAP && s->window > 1,
		  "--verify checks cswap one at a time: leave out --window" },
		{ s->verify && s->footprint, "--verify cannot be combined with --footprint" },
		{ s->verify && s->signal_every > 1,
		  "--verify needs every completion: leave out --signal-every" },
		{ s->footprint && op_is_atomic(s->op),
		  "atomics act on one word: leave out --footprint" },
		{ s->batch > 1 && op_is_atomic(s->op), "--batch is not for atomics" },
		{ s->signal_every > 1 && op_fetches(s->op),
		  "reads and atomics are counted by their completions: leave out --signal-every" },
		{ s->window && MAX(s->batch, s->signal_every) > s->window,
		  "--batch and --signal-every cannot exceed --window" },
	};

	return enforce(rules, COUNT_OF(rules), err);
}

static bool has_all_among_others(const char *list)
{
	struct text item;

	for (const char *cursor = list; text_list_next(&cursor, &item);)
		if (!strcmp(item.s, "all"))
			return strcmp(list, "all") != 0;
	return false;
}

static int validate_width(const struct spec *s, struct error *err)
{
	size_t lanes = spec_total_lanes(s), threads = spec_threads(s);
	const struct rule rules[] = {
		{ *s->peer_domain && count_items(s->peer_domain) != spec_rails(s),
		  "--peer-domain must name as many devices as --domain" },
		{ threads > lanes, "--threads cannot exceed the number of lanes" },
		{ s->test == TEST_LAT && threads != lanes,
		  "in lat each lane has its own thread: leave out --threads" },
		{ s->cpus.count && s->cpus.count < threads,
		  "--cpu must name a CPU for each thread" },
		{ s->peer_cpus.count && s->peer_cpus.count < threads,
		  "--peer-cpu must name a CPU for each thread" },
	};

	if (spec_rails(s) > RAILS_MAX)
		return error_misused(err, "domain", "it names more than %d devices", RAILS_MAX);
	if (spec_endpoints(s) > LANES_MAX)
		return error_misused(err, "lanes", "at most %d over all devices and directions",
				     LANES_MAX);
	if (threads > THREADS_MAX)
		return error_misused(err, "lanes", "at most %d threads", THREADS_MAX);
	return enforce(rules, COUNT_OF(rules), err);
}

/* A front end can break these too, so each gives its option apart from its words. */
static int validate_path_and_memory(const struct spec *s, struct error *err)
{
	bool on_gpu = spec_uses_gpus(s);
	const char *memory = s->memory.is_for_one_end ? "cuda" : "memory";
	const struct address group = address_parse(s->multicast),
			     groups = address_parse("224.0.0.0/4");
	const struct {
		bool broken;
		const char *option, *why;
	} rules[] = {
		{ has_all_among_others(s->domain), "domain",
		  "all stands alone, or with ports to leave out, as in all,^mlx5_1" },
		{ !strcmp(s->peer_domain, "all"), "peer-domain",
		  "it takes names; -d all by itself is for both ends" },
		{ (*s->source || *s->peer_source) && !spec_takes_one_device(s), "domain",
		  "a source address is for one device; name several by their addresses" },
		{ s->shared_receive && s->endpoint != ENDPOINT_MSG, "endpoint",
		  "a shared receive queue needs a msg endpoint" },
		{ s->mapped_offset && !s->mapped_path, "mmap-offset", "it needs --mmap" },
		{ s->mapped_path && spec_is_on_gpu(s), memory, "a mapped file is in host memory" },
		{ s->mapped_path && s->pages == PAGES_HUGE, "pages",
		  "a mapped file's pages are its file system's" },
		{ s->poll_memory && s->relaxed_ordering == RELAXED_YES, "relaxed-ordering",
		  "it lets the byte that --poll-memory watches arrive before the rest" },
		{ on_gpu && s->poll_memory, "poll-memory", "the CPU cannot read GPU memory" },
		{ on_gpu && op_is_atomic(s->op), memory,
		  "atomics are measured in host memory only" },
		{ on_gpu && (s->endpoint == ENDPOINT_DGRAM || *s->multicast), memory,
		  "the CPU numbers each datagram, so they cannot be in GPU memory" },
		{ on_gpu && s->inject_limit && s->inject_limit != NOT_SET, "inject-limit",
		  "GPU memory is never injected" },
		{ on_gpu && s->on_demand, "on-demand", "it is not for GPU memory" },
		{ *s->multicast && !address_in_subnet(&group, &groups), "multicast",
		  "it needs an IPv4 group's address, such as 239.1.2.3" },
		{ *s->multicast && (s->op != OP_SEND ||
				    (s->endpoint != ENDPOINT_ANY && s->endpoint != ENDPOINT_DGRAM)),
		  "multicast", "it is for sends on dgram endpoints" },
		{ *s->multicast && (s->bidirectional || s->reverse), "multicast",
		  "it goes only from client to server" },
		{ *s->multicast && !spec_takes_one_device(s), "multicast", "it is for one device" },
	};

	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (rules[i].broken)
			return error_misused(err, rules[i].option, "%s", rules[i].why);
	return 0;
}

static int validate_peers(const struct spec *s, struct error *err)
{
	const struct rule rules[] = {
		{ s->test != TEST_BW, "flows to many peers are for bw" },
		{ s->endpoint != ENDPOINT_ANY && s->endpoint != ENDPOINT_RDM,
		  "flows to many peers need rdm endpoints: use -e rdm" },
		{ s->op == OP_WRITEDATA || op_is_atomic(s->op),
		  "flows to many peers are for --op send, tagged, write or read" },
		{ s->lanes > 1 || s->threads || s->bidirectional || s->reverse,
		  "flows to many peers each go one way, on one lane for each device: leave out "
		  "--lanes, --threads, --bidirectional and --reverse" },
		{ spec_endpoints(s) > LANES_MAX, "too many flows at one host: use fewer peers" },
	};

	return spec_has_many_peers(s) ? enforce(rules, COUNT_OF(rules), err) : 0;
}

int spec_validate(const struct spec *spec, struct error *err)
{
	if (validate_peers(spec, err) || validate_traffic(spec, err) ||
	    validate_path_and_memory(spec, err))
		return -1;
	return spec_takes_all_ports(spec) ? 0 : validate_width(spec, err);
}
