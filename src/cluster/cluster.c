/* What a cluster run is asked to do, before any rank has met another. */
#include "cluster/cluster.h"

#include <string.h>

#include "cluster/run.h"
#include "cluster/section.h"
#include "judge/baseline.h"
#include "launch/member.h"
#include "plan/topology_file.h"
#include "result/saved.h"
#include "spec/host_index.h"
#include "spec/hostlist.h"

#define DEFAULT_LEAST_BANDWIDTH 0.9
#define DEFAULT_MOST_LATENCY 2.0
#define SAVED_PRECISION 1e-7

/* The durations are those of the long tests. */
const char cluster_default_tests[] = "[latency]\n"
				     "test = lat\n"
				     "size = 8\n"
				     "duration = 100ms\n"
				     "[bandwidth]\n"
				     "test = bw\n"
				     "size = 1MiB\n"
				     "duration = 250ms\n";

static int check_options(const struct options *options, const struct acceptance *acceptance,
			 struct error *err)
{
	const struct fleet_options *fleet = &options->fleet;
	enum pairing_kind pairing = fleet->pairs.kind;

	if (fleet->nodes && !options->dry_run)
		return error_usage(err, "--nodes is for --dry-run; a real run has the launcher's");
	if (fleet->concurrency && pairing == PAIRING_BISECTION)
		return error_usage(err,
				   "--pairs bisection runs all at once: leave out --concurrency");
	if (option_was_given(options, "seed") && !sections_take_seed(acceptance) &&
	    (pairing == PAIRING_ALL || pairing == PAIRING_BISECTION))
		return error_usage(err, "--seed is for random partners: give --pairs a number");
	if (fleet->retest && (pairing != PAIRING_DEFAULT || options->dry_run))
		return error_usage(err,
				   "--retest takes its pairs from the earlier run: leave out %s",
				   options->dry_run ? "--dry-run" : "--pairs");
	if (fleet->pairs_file && (pairing || fleet->retest || option_was_given(options, "seed")))
		return error_usage(err, "--pairs-file names the pairs: leave out %s",
				   pairing	   ? "--pairs"
				   : fleet->retest ? "--retest"
						   : "--seed");
	for (size_t i = 0; fleet->pairs_file && i < acceptance->count; i++)
		if (section_pattern(&acceptance->sections[i]) != PATTERN_PAIRS)
			return error_usage(err, "[%s] has a pattern, which --pairs-file rules out",
					   acceptance->sections[i].name);
	if (fleet->retest && options->burn_in_ns)
		return error_usage(err, "--retest runs the earlier run's suspects once, and "
					"--burn-in the whole fleet; give one of them");
	if (fleet->rendezvous.port && option_was_given(options, "port"))
		return error_usage(err, "give the port once, in --rendezvous or in --port");
	return 0;
}

static int check_section(const struct section *section, const struct fleet_options *fleet,
			 struct error *err)
{
	const struct spec *spec = &section->spec;

	if (*spec->peer_domain || *spec->source || *spec->peer_source)
		return error_usage(
			err,
			"[%s]: %s is for two hosts; for devices that differ among nodes, "
			"give --domain their subnet",
			section->name, *spec->peer_domain ? "peer-domain" : "a source");
	if (spec->mapped_path)
		return error_usage(err, "[%s]: mmap is for two hosts, and not for a cluster",
				   section->name);
	if (section->limits.each[LIMIT_OVERSUBSCRIPTION].unit &&
	    (fleet->concurrency || fleet->pairs_file))
		return error_usage(
			err,
			"[%s]: max-oversubscription runs half the nodes against the rest "
			"at once: leave out %s",
			section->name, fleet->pairs_file ? "--pairs-file" : "--concurrency");
	return section_check_pattern(section, err);
}

static int set_standards(struct standards *standards, const struct options *options,
			 struct error *err)
{
	const struct fleet_options *fleet = &options->fleet;

	standards->least_bandwidth = fleet->least_bandwidth.unit ? fleet->least_bandwidth.value
								 : DEFAULT_LEAST_BANDWIDTH;
	standards->most_latency =
		fleet->most_latency > 0 ? fleet->most_latency : DEFAULT_MOST_LATENCY;
	return baseline_tolerance(options, &standards->tolerance, err);
}

/* A retest under a laxer standard would call a suspect fixed though nothing had changed. */
static int check_retest(const struct cluster *cluster, struct error *err)
{
	const struct fleet_run *earlier = &cluster->earlier.fleet.cluster;
	const struct standards *now = &cluster->standards;
	const char *baseline = earlier->baseline_started;
	char missing[256] = "";

	if (!cluster->earlier.fleet.suspects.count &&
	    cluster->earlier.origin.verdict != VERDICT_FAIL)
		return 0;
	if ((double)cluster->options->fleet.expected_devices < earlier->expected_devices)
		TEXT_APPEND(missing, " --expect-devices %.0f", earlier->expected_devices);
	if (now->least_bandwidth < earlier->outlier_bandwidth - SAVED_PRECISION)
		TEXT_APPEND(missing, " --outlier-bandwidth %.8g%%",
			    100 * earlier->outlier_bandwidth);
	if (now->most_latency > earlier->outlier_latency * (1 + SAVED_PRECISION))
		TEXT_APPEND(missing, " --outlier-latency %.8g", earlier->outlier_latency);
	if (now->tolerance > earlier->tolerance + SAVED_PRECISION)
		TEXT_APPEND(missing, " --tolerance %.8g%%", 100 * earlier->tolerance);
	if (*baseline && strcmp(baseline, cluster->baseline.origin.started) != 0)
		TEXT_APPEND(missing, " --baseline with the run of %.20s", baseline);
	if (*earlier->topology.source && !cluster->options->fleet.topology &&
	    strcmp(earlier->topology.source, SLURM_ADDRESS_SOURCE) != 0)
		TEXT_APPEND(missing, " --topology %.100s", earlier->topology.source);
	if (!*missing)
		return 0;
	return error_usage(
		err,
		"--retest: the earlier run was stricter, so this one could not clear it; add%s",
		missing);
}

static int read_topology(struct topology *topology, const char *path, struct error *err)
{
	struct text_file file;
	int rc = text_file_open(&file, path, err)
			 ?: topology_parse(topology, &file, text_file_open, err);

	if (rc)
		error_prefix(err, "--topology: ");
	text_file_close(&file);
	return rc;
}

/* A host that is in a pair must have a rank. */
static int read_pairs(struct cluster *cluster, const char *path, struct error *err)
{
	struct set expected = { 0 };
	struct text_file file;
	int rc = text_file_open(&file, path, err)
			 ?: pairs_file_parse(&cluster->pairs_file, &file, err);

	if (rc)
		error_prefix(err, "--pairs-file: ");
	list_for_each(host, cluster->expected_hosts)
		host_index_add(&expected, host_of_login(*host), 0);
	set_for_each(host, cluster->pairs_file.hosts)
		if (host_index_find(&expected, host->text) == NOT_SET)
			strings_add(&cluster->expected_hosts, "%s", host->text);
	set_free(&expected);
	text_file_close(&file);
	return rc;
}

int cluster_open(struct cluster *cluster, const struct options *options,
		 const struct acceptance *acceptance, struct error *err)
{
	const struct fleet_options *fleet = &options->fleet;

	*cluster = (struct cluster){ .options = options, .acceptance = acceptance };
	if (check_options(options, acceptance, err) ||
	    set_standards(&cluster->standards, options, err))
		return -1;
	for (size_t i = 0; i < acceptance->count; i++)
		if (check_section(&acceptance->sections[i], &options->fleet, err))
			return -1;
	if (fleet->nodes && sections_check_nodes(acceptance, fleet->nodes, err))
		return -1;
	if (fleet->expected_hosts &&
	    hostlist_expand(&cluster->expected_hosts, fleet->expected_hosts, err)) {
		error_prefix(err, "--expect-hosts '%.80s': ", fleet->expected_hosts);
		return -1;
	}
	if ((fleet->topology && read_topology(&cluster->topology, fleet->topology, err)) ||
	    (fleet->pairs_file && read_pairs(cluster, fleet->pairs_file, err)))
		return -1;
	if (saved_read_cluster(&cluster->baseline, "--baseline", options->baseline, err) ||
	    saved_read_cluster(&cluster->earlier, "--retest", fleet->retest, err))
		return -1;
	return check_retest(cluster, err);
}

void cluster_close(struct cluster *cluster)
{
	strings_free(&cluster->expected_hosts);
	pairs_file_close(&cluster->pairs_file);
	topology_close(&cluster->topology);
	document_clear(&cluster->baseline);
	document_clear(&cluster->earlier);
}

struct pairing cluster_pairing(const struct cluster *cluster, size_t nodes)
{
	const struct fleet_options *fleet = &cluster->options->fleet;
	struct pairing pairing = { fleet->pairs.kind,	  nodes,
				   fleet->pairs.partners, fleet->seed,
				   fleet->concurrency,	  .given = &cluster->pairs_file.pairs };

	if (fleet->pairs_file) {
		pairing.kind = PAIRING_GIVEN;
	} else if (pairing.kind == PAIRING_DEFAULT) {
		pairing.kind = nodes <= ALL_PAIRS_UP_TO ? PAIRING_ALL : PAIRING_RANDOM;
		pairing.partners = DEFAULT_PARTNERS;
	}
	return pairing;
}

/* A burn-in must see a stall of a second, so its traffic is on for most of the time. */
bool cluster_screens(const struct cluster *cluster, const struct section *section)
{
	const struct options *options = cluster->options;
	bool has_own_length = cluster_has_default_tests(cluster)
				      ? option_was_given(options, "duration")
				      : section->spec.duration_ns;

	return !has_own_length && !options->burn_in_ns &&
	       options->fleet.pairs.kind != PAIRING_BISECTION && !section_is_pattern(section) &&
	       section_can_be_brief(section) && !section_seeks_rare_faults(section);
}

bool cluster_has_default_tests(const struct cluster *cluster)
{
	return !strcmp(cluster->acceptance->path, CLUSTER_DEFAULT_TESTS_NAME);
}

int cluster_join(const struct options *options, int signals, struct error *err)
{
	struct launch launch;

	if (!launch_open(&launch, options, signals, err))
		return member_join(&launch, signals, err);
	launch_close(&launch);
	return -1;
}
