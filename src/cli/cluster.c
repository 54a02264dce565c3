/* The cluster command. Every rank runs it, and only rank 0 prints. */
#include "cluster/cluster.h"

#include <string.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cluster/locations.h"
#include "cluster/section.h"
#include "launch/launch.h"
#include "report/fleet.h"
#include "report/report.h"
#include "run/coordinator.h"

#define LOG_PERIOD_NS (10 * NS_PER_S)
#define RANK_ZERO_HEAD_START_NS NS_PER_S

struct display {
	struct options options; /* the report's: it has no baseline, since pairs have their own */
	struct report report;
	uint64_t logged_at_ns;
	int status;
};

/* Under a launcher standard error is never a terminal, so a long run logs a line now and then. */
static void show_progress(void *context, const char *line)
{
	struct display *display = context;

	live_refresh(&display->report.live, NULL);
	if (display->report.shows_progress) {
		report_status(&display->report, text_safe(line).s);
	} else if (clock_now_ns() - display->logged_at_ns >= LOG_PERIOD_NS) {
		display->logged_at_ns = clock_now_ns();
		complain("%s", line);
	}
}

static void save_checkpoint(void *context)
{
	struct display *display = context;

	file_save_checkpoint(&display->options.outputs, &display->report.document);
}

static void follow(void *context, struct coordinator *coordinator)
{
	struct display *display = context;

	coordinator->on_test = report_run;
	coordinator->on_period = report_period;
	coordinator->on_event = report_event;
	coordinator->event_context = &display->report;
}

static void conclude(void *context)
{
	struct display *display = context;

	display->status = report_close(&display->report);
}

static void show_topology(const struct cluster *cluster)
{
	struct topology_summary summary;

	record_init(&topology_summary_record, &summary);
	string_set(&summary.source, cluster->options->fleet.topology);
	locations_summarise(&cluster->topology, &summary);
	fleet_print_topology(stdout, &summary);
	list_for_each(fault, summary.cabling)
		printf("note: %s\n", *fault);
	record_clear(&topology_summary_record, &summary);
}

static struct text estimate_text(double ns)
{
	return rough_time_text((uint64_t)MIN(ns, 0x1p62));
}

/* Returns the number of rounds. */
static double show_pairs(const struct cluster *cluster, const struct pairing *pairing)
{
	struct schedule schedule = schedule_size(pairing);
	uint64_t round_ns = nearest_count(cluster_round_ns(cluster, pairing, 1));

	printf("%s nodes", count_text(pairing->nodes).s);
	if (round_ns)
		printf(": %s pair%s in %s round%s of %s", count_text(schedule.count).s,
		       plural(schedule.count), count_text(schedule.rounds).s,
		       plural(schedule.rounds), time_text(round_ns).s);
	putchar('\n');
	return (double)schedule.rounds;
}

/* Returns the time that the pattern takes. */
static double show_pattern(const struct section *section, const struct pairing *pairing)
{
	const struct pattern pattern = { section_pattern(section), NULL, pairing->nodes, *pairing };
	size_t steps = section_pattern_steps(section, pairing) * section_pattern_ways(section);
	bool is_load = section->spec.test == TEST_LAT;
	double ns = cluster_pattern_ns(section, pairing);

	printf("[%s] %s%s%s: %s %s%s", text_safe(section->name).s, is_load ? "under " : "",
	       pattern_names[pattern.kind],
	       section->pattern.rails == RAILS_TOGETHER ? " on all rails together" : "",
	       count_text(steps).s, is_load ? "turn" : "step", plural(steps));
	if (pattern_is_sampled(&pattern))
		printf(", with %zu random partners each", pattern_partners(&pattern));
	printf(", about %s\n", estimate_text(ns).s);
	return ns;
}

static int show_estimate(const struct cluster *cluster)
{
	const struct options *options = cluster->options;
	struct pairing pairing = cluster_pairing(
		cluster, MAX(options->fleet.nodes, cluster->pairs_file.hosts.count));
	double rounds = show_pairs(cluster, &pairing), each_rail_ns = 0, together_ns = 0;
	size_t rails = MAX(options->fleet.expected_devices, 1);
	bool has_counts = false, has_screens = false;

	for (size_t i = 0; i < cluster->acceptance->count; i++) {
		const struct section *section = &cluster->acceptance->sections[i];

		rails = MAX(rails, spec_rails(&section->spec));
		has_counts |= section->spec.iterations > 0;
		has_screens |= cluster_screens(cluster, section);
		if (section_is_pattern(section))
			*(section->pattern.rails == RAILS_TOGETHER ? &together_ns
								   : &each_rail_ns) +=
				show_pattern(section, &pairing);
	}
	double one_ns =
		rounds * cluster_round_ns(cluster, &pairing, 1) + each_rail_ns + together_ns;
	double all_ns = rounds * cluster_round_ns(cluster, &pairing, rails) +
			each_rail_ns * (double)rails + together_ns;

	printf("about %s a rail", estimate_text(one_ns).s);
	if (rails > 1)
		printf(", and %s for %zu rails", estimate_text(all_ns).s, rails);
	puts(has_counts ? ", besides the time that the counted iterations take" : "");
	if (has_screens)
		puts("Pairs are screened, which takes longer on links of under 100 Gbit/s.");
	puts("A slow node adds about 5 steps of retests. This is an estimate: nothing was run.");
	cli_show_burn_in(options, all_ns, has_counts);
	return cli_finish(STATUS_OK);
}

static int read_tests(const struct invocation *invocation, struct options *options,
		      const struct operands *operands, struct acceptance *acceptance,
		      struct error *err)
{
	if (operands->count)
		return cli_read_acceptance(invocation, options, operands, acceptance, err);
	return acceptance_parse(acceptance, CLUSTER_DEFAULT_TESTS_NAME, cluster_default_tests,
				strlen(cluster_default_tests), options, FOR_TESTS, err);
}

static int open_cluster(struct cluster *cluster, const struct options *options,
			const struct acceptance *acceptance, struct error *err)
{
	sigset_t held = cli_admit_signals(); /* a topology may be a pipe from ibnetdiscover */
	int rc = cluster_open(cluster, options, acceptance, err);

	cli_hold_signals(&held);
	return rc;
}

static int open_display(struct display *display, const struct invocation *invocation,
			struct cluster *cluster, struct error *err)
{
	*display = (struct display){ *cluster->options, .logged_at_ns = clock_now_ns() };
	display->options.baseline = NULL;
	display->options.tolerance.unit = UNIT_NONE;
	if (report_open(&display->report, &display->options, invocation->argv, err))
		return -1;
	report_defer(&display->report);
	display->report.has_checkpoints = true;
	cluster->document = &display->report.document;
	cluster->watcher =
		(struct watcher){ show_progress, save_checkpoint, conclude, display, follow };
	return 0;
}

/* The hosts may be named in the acceptance file, so this comes after reading it. */
static int check_start(const struct options *as_typed, struct options *options, struct error *err)
{
	struct fleet_options *fleet = &options->fleet;
	sigset_t held = cli_admit_signals(); /* a host file may be a pipe */
	int rc = launch_read_hosts(options, err);

	cli_hold_signals(&held);
	if (rc)
		return -1;
	if (launch_is_by_ssh(options) && !options->dry_run && launch_has_other_ranks(as_typed))
		return error_usage(err, "a launcher has started this job, so the file must name no "
					"hosts; --expect-hosts checks the launcher's");
	if (!options->dry_run)
		return launch_check(options, err);
	if (!fleet->nodes)
		fleet->nodes = fleet->ssh_hosts.count;
	return fleet->nodes || fleet->pairs_file || fleet->topology
		       ? 0
		       : error_usage(err, "--dry-run needs the cluster's size: add --nodes N");
}

static int coordinate(const struct invocation *invocation, struct options *options,
		      const struct operands *operands)
{
	const struct options as_typed = *options; /* which is all that the other ranks know */
	struct acceptance acceptance = { 0 };
	struct cluster cluster = { 0 };
	struct display display;
	struct error err;
	int status;

	if (read_tests(invocation, options, operands, &acceptance, &err) ||
	    check_start(&as_typed, options, &err) ||
	    open_cluster(&cluster, options, &acceptance, &err) ||
	    open_display(&display, invocation, &cluster, &err)) {
		status = error_report(&err);
		if (!options->dry_run && launch_has_other_ranks(&as_typed))
			cluster_cancel(&as_typed, invocation->signals);
	} else if (options->dry_run) {
		report_abandon(&display.report);
		show_topology(&cluster);
		status = options->fleet.nodes || options->fleet.pairs_file ? show_estimate(&cluster)
									   : cli_finish(STATUS_OK);
	} else {
		if (operands->count)
			report_set_acceptance(&display.report, &acceptance);
		status = cluster_coordinate(&cluster, invocation->signals);
		if (status != STATUS_USAGE) /* the job was too small for a pattern */
			status = status_worse(status, display.status);
	}
	cluster_close(&cluster);
	acceptance_close(&acceptance);
	strings_free(&options->fleet.ssh_hosts);
	return status;
}

/* Rank 0 has the same to say. A launcher may kill it once another rank has failed. */
static int refuse(const struct options *options, const struct error *err)
{
	if (!launch_is_bystander(options))
		return error_report(err);
	clock_sleep(RANK_ZERO_HEAD_START_NS);
	return STATUS_USAGE;
}

int run_cluster(const struct invocation *invocation)
{
	struct options options;
	struct operands operands;
	struct error err;

	options_init(&options, TEST_LAT);
	if (cli_parse(invocation, &options, &operands, 1, &err))
		return refuse(&options, &err);
	if (!launch_is_bystander(&options))
		return coordinate(invocation, &options, &operands);
	if (options.dry_run)
		return STATUS_OK;
	if (launch_is_by_ssh(&options)) {
		complain("--hosts and --hostfile start the ranks themselves, and the environment "
			 "says that this is one; run it once, without a launcher");
		return STATUS_USAGE;
	}
	if (launch_check(&options, &err))
		return refuse(&options, &err);
	if (!cluster_join(&options, invocation->signals, &err))
		return STATUS_OK;
	return err.status >= STATUS_SIGNAL ? err.status : error_report(&err);
}
