#include "cluster/section.h"

#include "spec/plan.h"

#define DEFAULT_LOAD_SIZE (64 * KIB)
#define LOAD_DURATION_NS NS_PER_MS /* it lasts as long as the latency test beside it */

/* Messages in flight at a node: at the default size, 20 us of a 400 Gbit/s link. */
enum { LOAD_MESSAGES = 16, LEAST_LOAD_WINDOW = 2 };

bool section_is_pattern(const struct section *section)
{
	struct limits of_all = limits_of_all(&section->limits);

	return section_pattern(section) != PATTERN_PAIRS ||
	       section->pattern.rails == RAILS_TOGETHER || limits_any(&of_all);
}

bool section_can_be_brief(const struct section *section)
{
	struct spec screen = section->spec;

	screen.is_screen = true;
	return plan_rough_run(&screen).duration_ns < plan_rough_run(&section->spec).duration_ns;
}

bool section_seeks_rare_faults(const struct section *section)
{
	const struct limit *limits = section->limits.each;

	return section->spec.verify || limits[LIMIT_P99].unit || limits[LIMIT_P99_9].unit ||
	       limits[LIMIT_LOSS].unit || limits[LIMIT_LINK_ERRORS].unit;
}

/*
 * Threads, CPUs, a pace and periods are given for a whole test, and would mean something else on
 * several devices. A bisection's total is of one rail.
 */
size_t section_rails_at_once(const struct section *section, const struct pairing *pairing)
{
	const struct spec *spec = &section->spec;
	size_t lanes = MAX(spec->lanes, 1);

	if (section->pattern.rails == RAILS_APART || pairing->kind == PAIRING_BISECTION ||
	    spec->threads || spec->cpus.count || spec->peer_cpus.count || spec_is_paced(spec) ||
	    spec->interval_ns || *spec->multicast)
		return 1;
	return CLAMP((spec->test == TEST_LAT ? THREADS_MAX : LANES_MAX / 2) / lanes, 1, RAILS_MAX);
}

size_t section_pattern_ways(const struct section *section)
{
	const struct spec *spec = &section->spec;
	bool has_way_back = spec->test == TEST_BW && !spec->bidirectional &&
			    pattern_is_of_pairs(section->pattern.kind);

	return has_way_back ? 2 : 1;
}

size_t section_pattern_steps(const struct section *section, const struct pairing *pairing)
{
	const struct pattern pattern = { section->pattern.kind, NULL, pairing->nodes, *pairing };

	return section->spec.test == TEST_LAT ? load_turns(pairing->nodes)
					      : pattern_steps(&pattern);
}

struct spec section_load_spec(const struct section *section, const struct spec *latency,
			      size_t partners)
{
	uint64_t size = section->pattern.load_size ? section->pattern.load_size : DEFAULT_LOAD_SIZE;
	struct spec spec = *latency;

	spec.test = TEST_BW;
	spec.op = OP_SEND;
	spec.sizes = (struct size_list){ 1, { { size, false } } };
	spec.window = MAX(LOAD_MESSAGES / partners, LEAST_LOAD_WINDOW);
	spec.duration_ns = LOAD_DURATION_NS;
	spec.warmup = (struct warmup){ .given = true };
	spec.rate = (struct rate){ 0 };
	spec.iterations = spec.gap_ns = spec.lanes = spec.threads = 0;
	spec.receive_depth = spec.footprint = 0;
	spec.traffic_class = NOT_SET; /* so that a class can be shown to escape the load */
	spec.poll_memory = spec.await_delivery = false;
	return spec;
}

struct spec section_flows_spec(const struct section *section, const struct spec *spec)
{
	struct spec flows = spec->test == TEST_LAT ? section_load_spec(section, spec, 1) : *spec;

	flows.reverse = false;
	flows.flows_out = flows.flows_in = !pattern_is_of_pairs(section_pattern(section));
	return flows;
}

static const char *pattern_key(const struct section *section)
{
	return section->spec.test == TEST_LAT ? "load" : "pattern";
}

static const char *find_misuse(const struct section *section)
{
	const struct spec *spec = &section->spec;

	if (section->pattern.load == PATTERN_PAIRS && section->limits.each[LIMIT_IMPACT].unit)
		return "max-impact compares with latency under load: add load = alltoall";
	if (section->pattern.load == PATTERN_PAIRS && section->pattern.load_size)
		return "load-size needs a load: add load = alltoall";
	if ((section_is_pattern(section) || section->pattern.load != PATTERN_PAIRS) &&
	    (spec->memory.is_for_one_end || spec->peer_memory.is_given))
		return "a pattern's nodes all have one kind of memory: give memory, and leave out "
		       "cuda, peer-cuda and peer-memory";
	if (!section_is_pattern(section))
		return NULL;
	if (section->limits.each[LIMIT_OVERSUBSCRIPTION].unit)
		return "max-oversubscription is for a test of pairs: give it in a section with no "
		       "pattern";
	if (spec->interval_ns)
		return "a pattern is counted over one time for all its flows: leave out interval";
	if (*spec->multicast)
		return "a pattern's flows each have one receiver: leave out multicast";
	for (size_t i = 0; spec->test == TEST_BW && i < spec->sizes.count; i++)
		if (!spec->sizes.each[i].bytes)
			return "a size of 0 moves no bytes, so it has no total";
	return NULL;
}

int section_check_pattern(const struct section *section, struct error *err)
{
	const char *misuse = find_misuse(section);

	if (misuse)
		return error_usage(err, "[%s]: %s", section->name, misuse);
	if (!section_is_pattern(section))
		return 0;
	struct spec flows = section_flows_spec(section, &section->spec);

	if (!spec_validate(&flows, err))
		return 0;
	error_prefix(err, "[%s]: %s = %s: ", section->name, pattern_key(section),
		     pattern_names[section_pattern(section)]);
	return -1;
}

int section_check_nodes(const struct section *section, size_t nodes, struct error *err)
{
	enum pattern_kind kind = section_pattern(section);
	size_t least =
		section->spec.test == TEST_LAT ? load_least_nodes(kind) : pattern_least_nodes(kind);

	if (!section_is_pattern(section) || nodes >= least)
		return 0;
	return error_usage(err, "[%s]: %s = %s needs %zu nodes or more, and the job has %zu",
			   section->name, pattern_key(section), pattern_names[kind], least, nodes);
}

int sections_check_nodes(const struct acceptance *acceptance, size_t nodes, struct error *err)
{
	for (size_t i = 0; i < acceptance->count; i++)
		if (section_check_nodes(&acceptance->sections[i], nodes, err))
			return -1;
	return 0;
}

bool sections_take_seed(const struct acceptance *acceptance)
{
	for (size_t i = 0; i < acceptance->count; i++) {
		enum pattern_kind kind = section_pattern(&acceptance->sections[i]);

		if (kind != PATTERN_PAIRS && kind != PATTERN_RING)
			return true;
	}
	return false;
}
