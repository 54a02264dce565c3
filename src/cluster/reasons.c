#include "cluster/reasons.h"

#include <string.h>

#include "base/system.h"
#include "base/units.h"
#include "cluster/locations.h"
#include "cluster/ports.h"

#define RAIL_SHARE 0.9 /* of what the fleet has on each rail, which a sound one carries */

enum { TIMES_TOLD = 6 };

const char *reasons_direction(const struct finding *finding)
{
	if (finding->is_one_way)
		return counts_have(&finding->nodes, finding->proofs.each->flow.from) ? "sending"
										     : "receiving";
	/* A direction counts if it has a fair part of the figures that have one. */
	if (3 * finding->bad_at[RECEIVER] < finding->bad_at[SENDER])
		return "sending";
	return 3 * finding->bad_at[SENDER] < finding->bad_at[RECEIVER] ? "receiving" : "both";
}

struct text reasons_time(const struct cluster_run *run, const struct observation *observation)
{
	return system_time_ago_text(cluster_now_s(run) - observation->from_s);
}

static struct text figure_text(const struct cluster_run *run, const struct observation *observation,
			       double value)
{
	return unit_text(run->judge.log.tests.each[observation->test].metric->unit, value);
}

static void tell_outcome(const struct cluster_run *run, const struct observation *proof,
			 const char **text)
{
	const struct spec *spec = run->tests.each[proof->test].spec;
	bool is_outlier = proof->reading.marks & MARK_OUTLIER;
	double usual = is_outlier ? proof->reading.usual : proof->baseline,
	       ratio = proof->value / usual;
	const char *reason = proof->result ? proof->result->reason : "";

	if (proof->value <= 0)
		string_append(text, "failed%s%s", *reason ? ": " : "", reason);
	else if (proof->has_stalled)
		string_append(text, "stood still for a second or more");
	else if (proof->reading.marks & (MARK_OUTLIER | MARK_DRIFT))
		string_append(text, "gave %s at %s, which is %s the %s %s",
			      figure_text(run, proof, proof->value).s,
			      size_text(spec->sizes.each->bytes).s,
			      (spec->test == TEST_LAT ? text_format("%.1f times", ratio)
						      : text_format("%.0f%% of", 100 * ratio))
				      .s,
			      is_outlier ? "fleet's" : "baseline's",
			      figure_text(run, proof, usual).s);
	else if (*reason)
		string_append(text, "gave this: %s", reason);
	else
		string_append(text, "gave %s, which misses a limit",
			      figure_text(run, proof, proof->value).s);
}

/* "alone, [stream] from n3 to n5 gave ..." */
static void tell_proof(const struct cluster_run *run, const struct observation *proof,
		       const char **text)
{
	bool is_directed = run->judge.log.tests.each[proof->test].is_directed && proof->value > 0;

	string_append(text, "%s[%s] %s %s %s %s ",
		      proof->rails_at_once > 1 ? "beside their other rails, "
		      : proof->company == 1    ? "alone, "
					       : "",
		      run->tests.each[proof->test].section->name, is_directed ? "from" : "between",
		      rank_name(run, proof->flow.from), is_directed ? "to" : "and",
		      rank_name(run, proof->flow.to));
	if (proof->width > 1)
		string_append(text, "as one of %u flows ", proof->width);
	tell_outcome(run, proof, text);
}

static void tell_symptom(const struct finding *finding, const char **text)
{
	const char *direction = reasons_direction(finding);
	bool is_slow = finding->proofs.each->reading.marks & (MARK_OUTLIER | MARK_DRIFT);

	if (finding->symptom != SYMPTOM_SLOW)
		string_append(text, finding->symptom == SYMPTOM_CORRUPT ? "corrupts data"
									: "cannot be measured");
	else
		string_append(text, "%s %s", is_slow ? "slow" : "short of its limits",
			      !strcmp(direction, "both")	     ? "both ways"
			      : finding->component == COMPONENT_LINK ? "one way"
								     : direction);
	if (finding->bad && finding->component != COMPONENT_LINK)
		string_append(text, ", in %s of %s %s figures", count_text(finding->bad).s,
			      finding->nodes.count > 1 ? "their" : "its",
			      count_text(finding->figures).s);
}

static struct text switch_of(struct port port)
{
	return text_format("%s%s", *port.pcie_switch ? "the PCIe switch " : "", port.pcie_switch);
}

static struct text numa_node_of(struct port port)
{
	return is_known(port.numa_node) ? text_format("NUMA node %.0f", port.numa_node)
					: text_format("%s", "");
}

static struct port port_on(const struct cluster_run *run, uint64_t rail,
			   const struct finding *finding)
{
	return setup_device(&run->rails.each[rail].ports[*finding->nodes.each].setup, 0);
}

/* Returns whether any two of the node's rails have the same of this part. */
static bool tell_shared(const struct cluster_run *run, const struct finding *finding,
			struct text (*part_of)(struct port), const char **text)
{
	struct set parts = { 0 };
	bool is_shared = false;

	list_for_each(rail, finding->rails)
		set_add(&parts, part_of(port_on(run, *rail, finding)).s);
	set_for_each(part, parts) {
		const char *lead = "; ";

		if (!*part->text || part->count < 2)
			continue;
		list_for_each(rail, finding->rails) {
			if (strcmp(part->text, part_of(port_on(run, *rail, finding)).s) != 0)
				continue;
			string_append(text, "%s%s", lead, port_on(run, *rail, finding).domain);
			lead = ", ";
		}
		string_append(text, " share %s", part->text);
		is_shared = true;
	}
	set_free(&parts);
	return is_shared;
}

static void tell_rails_apart(const struct cluster_run *run, const struct finding *finding,
			     const char **text)
{
	const struct observations *apart = &finding->on_each_rail;
	const char *figures = no_string;
	double sum = 0;

	for (size_t i = 0; i < apart->count; i++) {
		sum += apart->each[i].value;
		string_append(&figures, "%s%s %s", i ? ", " : "",
			      port_on(run, finding->rails.each[i], finding).domain,
			      figure_text(run, apart->each, apart->each[i].value).s);
	}
	if (sum < RAIL_SHARE * finding->proofs.each->reading.usual ||
	    RAIL_SHARE * sum < finding->proofs.each->value) {
		string_append(text, "; one rail at a time it gave %s", figures);
	} else {
		string_append(text, "; its rails are good apart (%s) and slow together", figures);
		if (!tell_shared(run, finding, switch_of, text) &&
		    !tell_shared(run, finding, numa_node_of, text))
			string_append(
				text,
				"; the system names no PCIe switch or NUMA node that they share");
	}
	string_free(figures);
}

static void tell_gpu(const struct setup *end, const char **text)
{
	struct gpu_facts gpu = setup_device(end, 0).gpu;

	if (*gpu.kind)
		string_append(text, "; %s has %s, PCIe link %s, ACS %s, IOMMU %s", end->host,
			      gpu_title(&gpu).s, *gpu.pcie ? gpu.pcie : "unknown",
			      *gpu.acs ? gpu.acs : "unknown", *gpu.iommu ? gpu.iommu : "unknown");
}

static void tell_conditions(const struct cluster_run *run, const struct finding *finding,
			    const char **text)
{
	const struct result *on_gpu = finding->proofs.each->result;

	if (finding->on_each_rail.count && finding->component == COMPONENT_NODE)
		tell_rails_apart(run, finding, text);
	list_for_each(host, finding->in_host_memory) {
		if (host->reading.marks & MARK_STARVED)
			continue;
		string_append(text, "; %s, at %s",
			      host->reading.marks ? "host memory is slow too"
						  : "GPU memory is slow and host memory is not",
			      figure_text(run, host, host->value).s);
		for (enum end end = CLIENT; on_gpu && !host->reading.marks && end < ENDS; end++)
			tell_gpu(&on_gpu->ends[end], text);
	}
}

static struct text rails_text(const struct cluster_run *run, const struct finding *finding)
{
	return finding->rails.count > 1 ? text_format("%zu rails together", finding->rails.count)
					: rail_name(&run->rails.each[*finding->rails.each]);
}

static void tell_steady(const struct cluster_run *run, const struct finding *finding,
			const char **switch_name, const char **text)
{
	if (finding->component == COMPONENT_FABRIC)
		string_append(text, "the fleet as a whole is bad over %s",
			      rails_text(run, finding).s);
	else if (finding->component == COMPONENT_SWITCH)
		locations_tell_switch(run, finding, switch_name, text);
	else
		tell_symptom(finding, text);
	if (finding->component == COMPONENT_LINK)
		string_append(text,
			      run->hosts.count == 2
				      ? "; with no third node, it may be either end or the link"
			      : run->pairing.kind == PAIRING_GIVEN
				      ? ", and no other given pair tells if an end is at fault"
				      : ", though both ends are good with others");
	if (finding->component == COMPONENT_GROUP) {
		string_append(text, ", with the rest, but good with each other: ");
		locations_tell_uplinks(run, finding, switch_name, text);
	}
	string_append(text, "; ");
	tell_proof(run, finding->proofs.each, text);
	tell_conditions(run, finding, text);
}

static void tell_passing(const struct cluster_run *run, const struct finding *finding,
			 const char **text)
{
	const struct observation *worst = finding_worst_proof(finding);
	size_t count = MAX(finding->bad, finding->proofs.count), told = 0;

	if (*finding->detail) {
		string_append(text, "%s", finding->detail);
		return;
	}
	if (finding->component == COMPONENT_FABRIC)
		string_append(
			text, "%s flow%s over %s %s, and no retest showed which part was at fault",
			count_text(count).s, plural(count), rails_text(run, finding).s,
			finding->symptom == SYMPTOM_SLOW      ? "were bad, which is more than noise"
			: finding->symptom == SYMPTOM_CORRUPT ? "corrupted data"
							      : "failed or stalled");
	else
		string_append(text, "intermittent: %s in %s figures, and good at other times",
			      finding->nodes.count > 1 ? "these nodes were bad at the same times,"
						       : "bad",
			      count_text(count).s);
	string_append(text, "; the worst was at %s: ", reasons_time(run, worst).s);
	tell_proof(run, worst, text);
	list_for_each(proof, finding->proofs)
		if (proof != worst && ++told < TIMES_TOLD)
			string_append(text, "%s %s - %s at %s", told > 1 ? "," : "; also",
				      rank_name(run, proof->flow.from),
				      rank_name(run, proof->flow.to), reasons_time(run, proof).s);
	if (count > TIMES_TOLD)
		string_append(text, "; and %s more", count_text(count - TIMES_TOLD).s);
}

static void tell_contention(const struct cluster_run *run, const struct finding *finding,
			    const char **switch_name, const char **text)
{
	const struct contention *found = &finding->contention;
	const struct test_case *test = &run->tests.each[found->test];
	enum unit unit = test_log_of(run, test)->metric->unit;

	string_append(
		text,
		"%zu flows%s gave %s each when they ran at once, and %s alone, in [%s] at %s: "
		"%.1f to 1; if that is not by design, ",
		found->flows,
		!finding->nodes.count ? ""
		: found->group_sends  ? " from these hosts"
				      : " to these hosts",
		unit_text(unit, found->loaded).s, unit_text(unit, found->alone).s,
		test->section->name, size_text(test->spec->sizes.each->bytes).s,
		found->alone / found->loaded);
	if (finding->nodes.count)
		locations_tell_uplinks(run, finding, switch_name, text);
	else
		string_append(text, "check the links between switches%s",
			      found->is_random ? ", and how connections are spread over them" : "");
}

void reasons_tell(const struct cluster_run *run, const struct finding *finding,
		  const char **switch_name, const char **text)
{
	if (finding->symptom == SYMPTOM_ABSENT)
		string_append(text, "%s", finding->detail);
	else if (finding->symptom >= SYMPTOM_DOWN)
		ports_tell_trouble(run, finding, text);
	else if (finding->shows == SHOWS_TOGETHER)
		tell_contention(run, finding, switch_name, text);
	else if (finding->shows == SHOWS_SOMETIMES)
		tell_passing(run, finding, text);
	else
		tell_steady(run, finding, switch_name, text);
}
