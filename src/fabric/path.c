#include "fabric/path.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "fabric/entry.h"
#include "fabric/gpu.h"
#include "fabric/library.h"

/* What a provider takes for an endpoint's own queues: shm 16 MiB, rxm about 18, tcp msg 0.6. */
#define RDM_LANE_BYTES (20 * MIB)
#define OTHER_LANE_BYTES MIB
#define DOMAIN_BYTES (2 * MIB) /* its buffers are rounded up to a huge page */

#define SCATTER_TO_CQE "MLX5_SCATTER_TO_CQE"

static int check_memory(struct path *path, uint64_t max_memory, struct error *err)
{
	struct shape shape = lane_shape(path->spec, &path->layout, path->entries[0]);
	bool is_rdm = path->entries[0]->ep_attr->type == FI_EP_RDM;
	bool shares = spec_has_many_peers(path->spec);
	double each = 2 * (double)shape.area_stride + (double)shape.control_bytes +
		      (double)(is_rdm && !shares ? RDM_LANE_BYTES : OTHER_LANE_BYTES);
	uint64_t domain_bytes = DOMAIN_BYTES + (shares ? 2 * RDM_LANE_BYTES : 0);
	double needed =
		(double)path->lane_count * each + (double)(path->domain_count * domain_bytes);
	uint64_t least_footprint = 4 * shape.cell_bytes * path->lane_count;
	uint64_t allowed = max_memory ? max_memory : system_memory_bytes() / 2;

	if (path->spec->footprint && path->spec->footprint < least_footprint)
		return error_unsupported(err,
					 "--footprint must be at least %s, to hold two messages "
					 "each way on each lane",
					 size_text(least_footprint).s);
	path->bytes = (uint64_t)MIN(needed, 0x1p63);
	if (path->bytes <= allowed)
		return 0;
	return error_unsupported(err,
				 "the test needs %s of memory, and %s is %s; use smaller sizes, "
				 "fewer lanes or a smaller window",
				 memory_text(path->bytes).s,
				 max_memory ? "--max-memory" : "half of this host's",
				 memory_text(allowed).s);
}

static void choose_cpus(struct path *path, struct cpu_list taken)
{
	path->cpus.count = path->threads;
	for (size_t thread = 0; thread < path->threads; thread++) {
		const char *near = path->devices[thread % path->rails].local_cpus;
		unsigned cpu = path->spec->cpus.count ? path->spec->cpus.each[thread]
						      : cpu_choose(path->cpu_map, near, &taken);

		cpu_claim(path->cpu_map, cpu);
		path->cpus.each[thread] = cpu;
		if (taken.count < CPU_LIST_MAX)
			taken.each[taken.count++] = cpu;
	}
}

void path_keep_off(struct path *path, const struct cpu_list *taken)
{
	bool is_in_the_way = false;

	list_for_each(cpu, *taken)
		list_for_each(own, path->cpus)
			is_in_the_way |= *own == *cpu;
	if (is_in_the_way)
		choose_cpus(path, *taken);
}

static int choose_gpus(struct path *path, const struct devices *ports, struct error *err)
{
	path->tree = pcie_tree_open();
	return gpu_choose(&path->spec->memory, path->tree, ports, path->devices, path->rails,
			  path->gpus, err);
}

/* mlx5 puts a small payload into its completion, from where the CPU would copy it to the GPU. */
static void keep_cpu_off_payloads(struct path *path)
{
	if (!spec_is_on_gpu(path->spec))
		return;
	path->scatter_before = no_string;
	string_set(&path->scatter_before, getenv(SCATTER_TO_CQE));
	setenv(SCATTER_TO_CQE, "0", true);
}

static int tune_verbs(struct path *path, struct error *err)
{
	const struct spec *spec = path->spec;
	struct verbs_tuning *tuning = &path->tuning;
	bool is_given = spec->traffic_class != NOT_SET, has_roce = false;

	verbs_follow(tuning);
	if (!entry_provider(path->entries[0])->is_verbs)
		return 0;
	for (const struct device *port = path->devices; port < path->devices + path->rails;
	     port++) {
		has_roce |= device_is_roce(port);
		tuning->may_tell_dscp |= !strncmp(port->driver, "bnxt", 4);
	}
	if (is_given && spec->traffic_class && !has_roce)
		return error_unfit(
			err, "traffic-class",
			"it is for RoCE; on InfiniBand the subnet manager sets priorities");
	tuning->sets_class = has_roce && entry_connects_by_cm(path->entries[0]) &&
			     (is_given || path->layout.has_usual_class);
	tuning->class_byte = (uint8_t)(is_given ? spec->traffic_class << ECN_BITS | spec->ecn
						: path->layout.usual_class);
	tuning->relaxes_ordering =
		spec->relaxed_ordering == RELAXED_YES ||
		(spec->relaxed_ordering == RELAXED_DEFAULT && spec->test == TEST_BW);
	return 0;
}

int path_check_tuning(const struct path *path, struct error *err)
{
	const struct verbs_tuning *tuning = &path->tuning;
	unsigned asked = tuning->class_byte >> ECN_BITS;

	if (tuning->sets_class && tuning->class_is_told && tuning->told_dscp != asked)
		return error_unsupported(
			err,
			"the traffic class %u did not take: the queue pair has %u; "
			"the adapter may be set to force that one, or the other end "
			"may have asked for it",
			asked, tuning->told_dscp);
	if ((tuning->sets_class && !tuning->has_connected) ||
	    (path->spec->relaxed_ordering == RELAXED_YES && !tuning->has_relaxed))
		return error_unsupported(
			err,
			"the traffic class and relaxed ordering cannot be set, as "
			"libfabric (%s) does not call a shared rdma-core of version 28 or later",
			library_path());
	return 0;
}

/* A domain for each pairing of a thread and a device that some lane has. */
static size_t count_domains(const struct path *path)
{
	size_t count = path->threads;

	while (count % path->rails && count < path->lane_count)
		count += path->threads;
	return MIN(count, path->lane_count);
}

/* On its thread's CPU, so that its memory is near that CPU. */
static int open_domain(struct path *path, size_t index, struct error *err)
{
	struct domain *domain = &path->domains[index];
	struct fi_info *info = path->entries[index % path->rails];

	*domain = (struct domain){
		.spec = path->spec,
		.info = info,
		.source = &path->source,
		.shape = lane_shape(path->spec, &path->layout, info),
		.lanes = (path->lane_count - index - 1) / path->domain_count + 1,
		.peers = path->peers,
		.is_client = path->is_client,
	};
	path->source.gpu = &path->gpus[index % path->rails];
	entry_select(info, path->layout.takes_common_key);
	if (cpu_pin(path->cpu_map, path->cpus.each[index % path->threads], err) ||
	    domain_open(domain, path->progress, err))
		return -1;
	for (size_t i = index; i < path->lane_count; i += path->domain_count, ++*path->progress) {
		if (lane_open(&path->lanes[i], domain, err))
			return -1;
		if (domain_is_connected(domain))
			continue;
		if (domain_joins_group(domain) ? lane_start_in_group(&path->lanes[i], err)
					       : lane_start(&path->lanes[i], info, err))
			return -1;
	}
	return 0;
}

/* What the ends have agreed on is set for this path only, as the next may have another peer. */
static int open_domains(struct path *path, struct error *err)
{
	const struct setting *tags = &entry_provider(path->entries[0])->common_tags;
	bool mends_tags = path->layout.takes_common_tags && entry_has_own_tags(path->entries[0]);
	bool is_eager = path->layout.eager_bytes && library_can_be_eager(path->entries[0]);
	int rc = 0;

	if (is_eager)
		library_set_eager(path->layout.eager_bytes);
	if (mends_tags)
		setenv(tags->name, tags->value, true);
	for (size_t i = 0; !rc && i < path->domain_count; i++) {
		rc = open_domain(path, i, err);
		if (rc && path->rails > 1)
			error_prefix(err, "on %s: ", path->domains[i].info->domain_attr->name);
	}
	if (mends_tags)
		unsetenv(tags->name);
	if (is_eager)
		library_set_eager(0);
	return rc;
}

int path_open(struct path *path, const struct devices *ports, const struct cpu_list *taken,
	      uint64_t max_memory, struct error *err)
{
	path->rails = spec_rails(path->spec);
	assert(path->rails); /* an empty list names the default device */
	path->threads = spec_threads(path->spec);
	path->lane_count = spec_endpoints(path->spec);
	path->domain_count = count_domains(path);
	for (size_t rail = 0; rail < path->rails; rail++) {
		struct device *device = &path->devices[rail];

		*device = match_device(path->entries[rail], ports, &path->addresses[rail]);
		if (device->port)
			device->mtu = match_port_mtu(path->entries[rail], ports, device);
		if (entry_check(path->spec, path->entries[rail], err))
			return -1;
	}
	if (check_memory(path, max_memory, err) || tune_verbs(path, err))
		return -1;

	path->domains = calloc(path->domain_count, sizeof(*path->domains));
	path->lanes = calloc(path->lane_count, sizeof(*path->lanes));
	if (!path->domains || !path->lanes)
		return error_no_memory(err);
	path->source = (struct memory_source){ path->spec->memory.kind, NULL, path->spec->pages,
					       path->spec->mapped_path, path->spec->mapped_offset };
	if (spec_is_on_gpu(path->spec) && choose_gpus(path, ports, err))
		return -1;
	keep_cpu_off_payloads(path);
	choose_cpus(path, *taken);
	return open_domains(path, err) ? -1 : path_enter(path, 0, err);
}

int path_enter(const struct path *path, size_t thread, struct error *err)
{
	memory_enter(&path->domains[thread].memory[REGION_PAYLOAD]);
	return cpu_pin(path->cpu_map, path->cpus.each[thread], err);
}

void path_suspend(struct path *path)
{
	if (path->scatter_before) {
		setenv(SCATTER_TO_CQE, path->scatter_before, true); /* mlx5 reads "" as unset */
		string_free(path->scatter_before);
		path->scatter_before = NULL;
	}
	if (path->cpu_map)
		cpu_unpin(path->cpu_map);
}

int path_resume(struct path *path, struct error *err)
{
	keep_cpu_off_payloads(path);
	verbs_follow(&path->tuning);
	return path_enter(path, 0, err);
}

void path_close(struct path *path)
{
	/* Some providers want regions closed before their endpoint, which lanes may share. */
	for (size_t i = 0; path->lanes && i < path->lane_count; i++)
		if (path->lanes[i].info &&
		    entry_provider(path->lanes[i].info)->closes_regions_first)
			for (enum region_kind kind = 0; kind < REGION_KINDS; kind++)
				CLOSE_OBJECT(path->lanes[i].regions[kind]);
	/* A shared receive context holds the lanes' slots, yet must outlast their endpoints. */
	for (size_t i = 0; path->lanes && path->spec->shared_receive && i < path->lane_count; i++)
		CLOSE_OBJECT(path->lanes[i].endpoint);
	for (size_t i = 0; path->domains && i < path->domain_count; i++)
		CLOSE_OBJECT(path->domains[i].shared_receiver);
	for (size_t i = 0; path->lanes && i < path->lane_count; i++)
		lane_close(&path->lanes[i]);
	for (size_t i = 0; path->domains && i < path->domain_count; i++)
		domain_close(&path->domains[i]);
	path_suspend(path);
	verbs_forget(&path->tuning);
	pcie_tree_close(path->tree);
	free(path->lanes);
	free(path->domains);
	memset(path, 0, sizeof(*path));
}

/* A datagram endpoint's name starts with the GID that it really has. */
static void describe_gid(const struct path *path, size_t rail, struct port *port)
{
	const struct device *device = &path->devices[rail];
	struct address gid = address_parse(device_gid(device, &path->addresses[rail]).text.s);
	struct sockaddr_in6 named = { .sin6_family = AF_INET6 };
	struct endpoint_name name;
	struct error ignored;

	if (path->entries[rail]->addr_format == FI_ADDR_IB_UD &&
	    !lane_name(&path->lanes[rail], &name, &ignored)) {
		memcpy(&named.sin6_addr, name.bytes, sizeof(named.sin6_addr));
		gid = address_from_socket(&named);
		if (strcmp(device->link_layer, "InfiniBand") != 0)
			string_set(&port->address, address_text(&gid).s);
	}
	string_set(&port->gid,
		   text_format("%s%s", gid.family == AF_INET ? "::ffff:" : "", address_text(&gid).s)
			   .s);
}

static void describe_gpu(const struct path *path, size_t rail, struct gpu_facts *facts)
{
	gpu_describe(facts, path->source.kind, &path->gpus[rail], path->tree,
		     path->devices[rail].bus_id);
	string_set(&facts->registration, path->domains[rail].registration);
	facts->buffer_bytes = 0;
	for (size_t i = rail; i < path->domain_count; i += path->rails)
		facts->buffer_bytes += (double)path->domains[i].memory[REGION_PAYLOAD].bytes;
}

static bool is_polled_from_afar(const struct path *path, size_t rail)
{
	for (size_t thread = 0; thread < path->threads; thread++)
		for (size_t i = thread; i < path->domain_count; i += path->threads)
			if (i % path->rails == rail &&
			    cpu_is_far(path->devices[rail].local_cpus, path->cpus.each[thread]))
				return true;
	return false;
}

static void describe_device(const struct path *path, size_t rail, struct port *port)
{
	port_describe(port, &path->devices[rail]);
	string_set(&port->domain, path->entries[rail]->domain_attr->name);
	string_set(&port->address, address_text(&path->addresses[rail]).s);
	if (path->addresses[rail].family)
		string_set(&port->subnet, address_subnet_text(&path->addresses[rail]).s);
	if (is_polled_from_afar(path, rail))
		string_set(&port->near_cpus, text_shortened(path->devices[rail].local_cpus, 60).s);
	if (path->devices[rail].port)
		describe_gid(path, rail, port);
	if (spec_is_on_gpu(path->spec))
		describe_gpu(path, rail, &port->gpu);
}

static uint64_t place_in_page(const struct area *area)
{
	return (uintptr_t)area->base % PAGE_ALIGNMENT;
}

void path_describe(const struct path *path, struct setup *setup)
{
	uint64_t locked_limit = path->devices[0].port ? system_locked_memory_limit() : UINT64_MAX;
	size_t copied_bytes = entry_copied_bytes(path->spec, path->entries[0]);
	char domains[RAILS_MAX * DEVICE_NAME_MAX] = "";

	record_init(&setup_record, setup);
	string_set(&setup->host, system_host_name().s);
	for (size_t rail = 0; rail < path->rails; rail++)
		TEXT_APPEND(domains, "%s%s", rail ? "," : "",
			    path->entries[rail]->domain_attr->name);
	string_set(&setup->domain, domains);
	for (size_t thread = 0; thread < path->threads; thread++)
		*LIST_ADD(setup->cpus) = path->cpus.each[thread];
	string_set(&setup->libfabric, library_version().s);
	string_set(&setup->library, library_path());
	string_set(&setup->kernel, system_kernel().s);
	string_set(&setup->memory, path->source.path ? "file" : memory_names[path->source.kind]);
	string_set(&setup->gpu, path->gpus[0].name);
	setup->page_bytes = if_positive((double)path->domains[0].memory[REGION_PAYLOAD].page_bytes);
	setup->staged_bytes = if_positive((double)entry_staged_bytes(path->spec, path->entries[0]));
	setup->send_offset_bytes = (double)place_in_page(&path->lanes[0].out);
	setup->receive_offset_bytes = (double)place_in_page(&path->lanes[0].in);
	setup->unified_progress = entry_unifies_progress(path->entries[0]);
	setup->inject_bytes = (double)(MAX(path->lanes[0].inject_below, 1) - 1);
	setup->copied_bytes = if_positive((double)copied_bytes);
	setup->receive_depth = (double)path->lanes[0].shape.receive_slots;
	setup->cpu_quota = if_positive(system_cpu_quota());
	if (locked_limit != UINT64_MAX)
		setup->locked_memory_bytes = (double)locked_limit;
	library_environment(&setup->environment);
	for (size_t rail = 0; rail < path->rails; rail++)
		describe_device(path, rail, RECORD_ADD(setup->devices, port));
}
