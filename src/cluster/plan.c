#include "cluster/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cluster/burn_in.h"
#include "cluster/joint.h"
#include "cluster/locations.h"
#include "cluster/offers.h"
#include "cluster/retest.h"
#include "cluster/section.h"
#include "spec/host_index.h"
#include "spec/offer.h"
#include "spec/plan.h"

/* A section on one provider and device. Both directions are run by changing roles. */
static struct variables options_on(const struct section *section, const char *provider,
				   const char *domain)
{
	struct variables options = { 0 };

	variables_set(&options, "test", test_names[section->spec.test]);
	for (size_t i = 0; option_table[i].name; i++)
		if (option_shapes_a_test(&option_table[i]))
			variables_set(&options, option_table[i].name, section->given[i]);
	variables_set(&options, "reverse", NULL);
	if (*provider)
		variables_set(&options, "provider", provider);
	if (*domain)
		variables_set(&options, "domain", domain);
	return options;
}

/* The same as a spec. Free it. */
static struct spec *spec_on(const struct section *section, const char *provider, const char *domain)
{
	struct spec *spec = allocate(1, sizeof(*spec));

	*spec = section->spec;
	spec->reverse = false;
	if (*provider)
		TEXT_COPY(spec->provider, provider);
	if (*domain)
		TEXT_COPY(spec->domain, domain);
	return spec;
}

static struct rail *rail_for(struct cluster_run *run, const char *provider, const char *domain)
{
	list_for_each(rail, run->rails)
		if (!strcmp(rail->provider.s, provider) && !strcmp(rail->domain.s, domain))
			return rail;
	struct rail *added = LIST_ADD(run->rails);

	added->provider = text_format("%s", provider);
	added->domain = text_format("%s", domain);
	return added;
}

/* As --size takes it. */
static struct text size_word(uint64_t bytes)
{
	if (!bytes || bytes % KIB)
		return text_format("%" PRIu64, bytes);
	return bytes % MIB ? text_format("%" PRIu64 "k", bytes / KIB)
			   : text_format("%" PRIu64 "M", bytes / MIB);
}

/* Under --rails together, a section's tests on its other rails gain this one. */
static bool join_rail(struct cluster_run *run, const struct section *section,
		      const struct rail *rail, uint64_t size)
{
	bool has_joined = false;

	list_for_each(test, run->tests) {
		if (test->section != section ||
		    strcmp(test->spec->provider, rail->provider.s) != 0 ||
		    test->spec->sizes.each->bytes != size ||
		    section->pattern.rails != RAILS_TOGETHER)
			continue;
		TEXT_APPEND(test->spec->domain, ",%s", rail->domain.s);
		variables_set(&test->options, "domain", test->spec->domain);
		counts_insert(&test_log_of(run, test)->rails, cluster_rail_number(run, rail));
		has_joined = true;
	}
	return has_joined;
}

static void add_test(struct cluster_run *run, const struct section *section, struct rail *rail,
		     uint64_t size)
{
	const struct limits *limits = &section->limits;
	struct test_log *logged = LIST_ADD(run->judge.log.tests);
	struct test_case *test = LIST_ADD(run->tests);

	*test = (struct test_case){ section, spec_on(section, rail->provider.s, rail->domain.s),
				    .options =
					    options_on(section, rail->provider.s, rail->domain.s) };
	test->spec->sizes = (struct size_list){ 1, { { size, false } } };
	variables_set(&test->options, "size", size_word(size).s);
	*logged = (struct test_log){
		metric_headline(section->spec.test, size),
		.is_directed = section_ways(section) > 1,
		.is_pattern = section_is_pattern(section),
		.uses_gpus = spec_uses_gpus(test->spec),
		.least_total = limits->each[LIMIT_NODE_TOTAL].value,
		.needs_oversubscription = limits->each[LIMIT_OVERSUBSCRIPTION].unit,
		.screens = cluster_screens(run->cluster, section),
	};
	*LIST_ADD(logged->rails) = cluster_rail_number(run, rail);
	if (logged->is_pattern)
		test->pace.steps = section_pattern_steps(section, &run->pairing) *
				   section_pattern_ways(section);
	else
		*LIST_ADD(rail->tests) = run->tests.count - 1;
}

static void add_cases(struct cluster_run *run, const struct section *section,
		      const struct choice *choice, const char *domain)
{
	const char *named = section->spec.provider;
	struct rail *rail = rail_for(run, *named ? named : choice->provider.s, domain);

	if (!rail->first_section)
		rail->first_section = section;
	list_for_each(size, choice->sizes)
		if (!join_rail(run, section, rail, size->bytes))
			add_test(run, section, rail, size->bytes);
}

/* A device that most nodes lack is theirs alone, and no rail. */
static void add_rails(struct cluster_run *run, const struct section *section,
		      const struct choice *choice)
{
	size_t most = set_commonest(&choice->rails)->count;
	char internal[400] = "";

	set_for_each(port, choice->internal_ports)
		text_list_add(internal, sizeof(internal), port->text);
	if (*internal)
		cluster_warn(run, "ports that cannot reach another node are left out: %s",
			     internal);
	set_for_each(device, choice->rails) {
		if (2 * device->count < choice->supporters && device->count < most)
			cluster_warn(run,
				     "%s is not tested: only %zu of %zu nodes have it up; name it "
				     "with -d if it is a rail",
				     device->text, device->count, choice->supporters);
		else
			add_cases(run, section, choice, device->text);
	}
}

static struct result *add_refusal(struct cluster_run *run, const struct section *section,
				  const struct error *why)
{
	struct result *refusal = LIST_ADD(run->refusals);

	result_init(refusal, &section->spec, "", ENDPOINT_ANY, NOT_SET);
	result_fail(refusal, why);
	return refusal;
}

static void refuse(struct cluster_run *run, const struct section *section, const char *reason)
{
	struct error err;

	error_describe(&err, STATUS_UNSUPPORTED, "no node can run [%s]: %s", section->name,
		       *reason ? reason : "none is left");
	string_set(&add_refusal(run, section, &err)->section, section->name);
}

/* A size that no node carries says nothing of the fleet, so it must not be run and fail. */
static void choose_sizes(struct cluster_run *run, const struct section *section,
			 struct choice *choice)
{
	const struct cluster *cluster = run->cluster;
	bool is_default =
		cluster_has_default_tests(cluster) && !option_was_given(cluster->options, "size");
	struct text limit = text_format("%s carries at most %s",
					provider_label(choice->provider.s, section->spec.fabric).s,
					size_text(choice->max_size).s);
	struct size_list asked, *sizes = &choice->sizes;
	bool is_refused = false;

	plan_sizes(&section->spec, &asked);
	list_for_each(size, asked) {
		if (size->bytes <= choice->max_size) {
			sizes->each[sizes->count++] = *size;
		} else if (is_default) {
			sizes->each[sizes->count++].bytes = choice->max_size;
			cluster_warn(run, "[%s] is not at %s, as %s", section->name,
				     size_text(size->bytes).s, limit.s);
		} else if (size->swept && sizes->count) {
			cluster_warn(run, "[%s] leaves out the larger sizes, as %s", section->name,
				     limit.s);
		} else {
			is_refused = true;
		}
	}
	if (is_refused)
		refuse(run, section, text_format("%s; use smaller sizes", limit.s).s);
}

/* Any section's rail will do, since each provider's ports may have a section of their own. */
static void refuse_untested_ports(struct cluster_run *run, const struct set *ports)
{
	char names[400] = "";
	struct error err;

	set_for_each(port, *ports) {
		bool is_rail = false;

		list_for_each(rail, run->rails)
			is_rail |= !strcmp(rail->domain.s, port->text);
		if (!is_rail)
			text_list_add(names, sizeof(names), port->text);
	}
	error_describe(
		&err, STATUS_UNSUPPORTED,
		"ports that are active on most nodes could not be tested: %s; fabperf lat -d "
		"PORT on a node says why, or choose the rails with -d",
		names);
	if (*names)
		add_refusal(run, run->cluster->acceptance->sections, &err);
}

/* `ports` gains those that should be rails. */
static void plan_device(struct cluster_run *run, const struct section *section, const char *domain,
			struct set *ports)
{
	bool is_chosen = *domain && !spec_takes_all_ports(&section->spec);
	struct spec *spec = spec_on(section, "", domain);
	struct rail_offers offers = offers_gather(&run->coordinator, spec);
	struct choice choice = choice_of(&offers);
	struct error err;

	locations_learn(run, &offers);
	if (offers.count && spec_check_exclusions(spec, choice.exclusions, &err))
		refuse(run, section, err.text);
	else if (choice.supporters)
		choose_sizes(run, section, &choice);
	else if (offers.count)
		refuse(run, section, set_commonest(&choice.reasons)->text);
	if (choice.sizes.count && (is_chosen || !choice.rails.count)) {
		add_cases(run, section, &choice, domain);
	} else if (choice.sizes.count) {
		add_rails(run, section, &choice);
		offers_add_common_ports(&offers, run->coordinator.present, ports);
	}
	free(spec);
	records_free(&rail_offer_record, &offers);
	choice_free(&choice);
}

/* A pair with a host that has no rank is left out. That host is named as missing. */
static void translate_given_pairs(struct cluster_run *run)
{
	const struct pairs_file *file = &run->cluster->pairs_file;
	size_t *ranks = allocate(file->hosts.count, sizeof(*ranks));

	set_for_each(host, file->hosts)
		if ((ranks[host->index] = host_index_find(&run->ranks, host->text)) == NOT_SET)
			strings_add_once(&run->missing_hosts, host->text);
	for (size_t i = 0; i < file->pairs.count; i++) {
		size_t a = ranks[file->pairs.matches[i].a], b = ranks[file->pairs.matches[i].b];

		if (a == NOT_SET || b == NOT_SET || a == b)
			continue;
		schedule_add(&run->given, (uint32_t)a, (uint32_t)b);
		flow_map_put(&run->given_pairs,
			     flow_pair((struct flow){ (uint32_t)a, (uint32_t)b }), 0);
	}
	schedule_drop_repeats(&run->given);
	run->pairing.given = &run->given;
	free(ranks);
}

static void place_ranks(struct cluster_run *run, struct rail *rail)
{
	struct spec *spec = spec_on(rail->first_section, rail->provider.s, rail->domain.s);
	struct rail_offers offers = { 0 };

	if (run->cluster->topology.has_cabling)
		offers = offers_gather(&run->coordinator, spec);
	locations_place(run, rail, &offers);
	records_free(&rail_offer_record, &offers);
	free(spec);
	rail->pairing = run->pairing;
	rail->pairing.order = rail->placement.order;
}

static void plan_pairs(struct cluster_run *run, struct rail *rail)
{
	rail->pairing.seed = run->pairing.seed;
	if (!rail->tests.count)
		return;
	if (run->cluster->options->fleet.retest)
		retest_plan(run, rail);
	else
		schedule_make(&rail->schedule, &rail->pairing);
}

static void open_rail(struct cluster_run *run, struct rail *rail)
{
	const struct cluster *cluster = run->cluster;

	place_ranks(run, rail);
	rail->ports = allocate(run->hosts.count, sizeof(*rail->ports));
	for (struct rail_port *port = rail->ports; port < rail->ports + run->hosts.count; port++) {
		record_init(&setup_record, &port->setup);
		port->traffic = TRAFFIC_UNCHECKED;
	}
	past_open(&rail->baseline, &cluster->baseline.fleet, &run->hosts, rail->provider.s,
		  rail->domain.s);
	past_open(&rail->earlier, &cluster->earlier.fleet, &run->hosts, rail->provider.s,
		  rail->domain.s);
	list_for_each(index, rail->tests) {
		struct fleet_column like = test_case_column(&run->tests.each[*index], FORTH);

		run->tests.each[*index].baseline = past_column(&rail->baseline, &like);
	}
	plan_pairs(run, rail);
}

void cluster_plan_again(struct cluster_run *run)
{
	run->pairing.seed++;
	list_for_each(rail, run->rails)
		plan_pairs(run, rail);
}

/* One that no node can run ends the run at once, and not hours into it. */
static void check_pattern(struct cluster_run *run, const struct test_case *own)
{
	struct spec spec = section_flows_spec(own->section, own->spec);

	TEXT_COPY(spec.domain, run->rails.each[*test_log_of(run, own)->rails.each].domain.s);

	struct rail_offers offers = offers_gather(&run->coordinator, &spec);
	struct choice choice = choice_of(&offers);

	if (offers.count && !choice.supporters)
		error_describe(&run->coordinator.cause, STATUS_UNSUPPORTED,
			       "nothing was run, as no node can run the %s of [%s]: %s",
			       pattern_names[section_pattern(own->section)], own->section->name,
			       set_commonest(&choice.reasons)->text);
	records_free(&rail_offer_record, &offers);
	choice_free(&choice);
}

void cluster_plan(struct cluster_run *run)
{
	const struct acceptance *acceptance = run->cluster->acceptance;
	struct set ports = { 0 };
	struct text domain;

	if (sections_check_nodes(acceptance, run->coordinator.count, &run->coordinator.cause))
		return;
	for (size_t i = 0; i < acceptance->count; i++)
		for (const char *domains = acceptance->sections[i].spec.domain;
		     text_list_next(&domains, &domain);)
			plan_device(run, &acceptance->sections[i], domain.s, &ports);
	refuse_untested_ports(run, &ports);
	set_free(&ports);
	translate_given_pairs(run);
	list_for_each(rail, run->rails)
		open_rail(run, rail);
	list_for_each(test, run->tests) {
		struct test_log *logged = test_log_of(run, test);

		logged->placement = &run->rails.each[*logged->rails.each].placement;
		if (logged->is_pattern &&
		    (test == run->tests.each || test->section != test[-1].section))
			check_pattern(run, test);
	}
	joint_plan(run);
	list_for_each(rail, run->rails)
		list_for_each(step, rail->steps)
			run->tests.each[*step].pace.steps =
				rail->schedule.rounds *
				section_ways(run->tests.each[*step].section);
}

static bool is_lacked(const struct cluster_run *run, const struct rail *rail)
{
	for (size_t rank = 0; rank < run->hosts.count; rank++)
		if (rail->ports[rank].lack)
			return true;
	return false;
}

void cluster_check_rail(struct cluster_run *run, struct rail *rail)
{
	if (burn_in_is_repeating(run) && !is_lacked(run, rail))
		return;
	struct spec *spec = spec_on(rail->first_section, rail->provider.s, rail->domain.s);
	struct rail_offers offers = offers_gather(&run->coordinator, spec);

	offers_mind_subnets(&run->coordinator, spec, &offers);
	for (size_t rank = 0; rank < offers.count; rank++) {
		const char *reason = offers.each[rank].reason, **lack = &rail->ports[rank].lack;

		if (burn_in_is_repeating(run) && !*lack)
			continue;
		string_free(*lack);
		*lack = *reason ? string_new(reason) : NULL;
	}
	records_free(&rail_offer_record, &offers);
	free(spec);
}
