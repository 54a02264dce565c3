#include "cluster/gpu_suspects.h"

#include <stdlib.h>

#include "cluster/suspects.h"
#include "judge/cpu_wait.h"
#include "judge/limits.h"
#include "judge/outliers.h"
#include "run/measure.h"

static int keep(void *context, size_t index, struct result *result, struct error *err)
{
	(void)index, (void)err;
	results_add(context, result);
	return 0;
}

static void measure_in_host_memory(struct coordinator *coordinator, const struct pair *pair,
				   const struct test_case *test_case, enum way way,
				   struct results *results)
{
	uint32_t client = test_case_client(test_case, pair, way);
	struct spec *spec = allocate(1, sizeof(*spec));
	struct step step;

	*spec = *test_case->spec;
	spec->memory = spec->peer_memory = (struct memory_choice){ .kind = MEMORY_HOST };
	step_open(&step, coordinator, 1);
	step_add(&step, &coordinator->nodes[client],
		 &coordinator->nodes[pair_partner(pair, client)], spec);
	step_measure(&step, &(struct observer){ keep, .context = results });
	step_close(&step);
	free(spec);
}

static void tell_fact(char *text, const char *name, const char *value)
{
	text_append(text, REASON_MAX, ", %s %s", name, *value ? value : "unknown");
}

static void tell_gpu(const struct setup *end, char *text)
{
	struct gpu_facts gpu = setup_device(end, 0).gpu;

	if (!*gpu.kind)
		return;
	text_append(text, REASON_MAX, "; %s has %s", end->host, gpu_title(&gpu).s);
	tell_fact(text, "PCIe link", gpu.pcie);
	tell_fact(text, "ACS", gpu.acs);
	tell_fact(text, "IOMMU", gpu.iommu);
}

/* Host memory is good if its figure would have passed where the GPU's did not. */
static void tell_finding(const struct cluster_run *run, const struct rail *rail,
			 const struct symptom *symptom, struct result *host, char *text)
{
	const struct case_stats *stats = &rail->matrix.cases[symptom->case_index];
	struct figure figure = { (float)result_headline_value(host),
				 .baseline = symptom->figure->baseline,
				 .cpu_wait = (float)cpu_wait_of(host) };
	struct text value = unit_text(stats->metric->unit, figure.value);

	limits_judge(&rail->cases.each[symptom->case_index].section->limits, host);
	judge_mark_figure(stats, &figure, &run->cluster->standards);
	if (figure.marks & MARK_STARVED || cpu_wait_explains_misses(host))
		return;
	if (figure.marks || result_exit_status(host)) {
		text_append(text, REASON_MAX, "; host memory is slow too, at %s", value.s);
		return;
	}
	text_append(text, REASON_MAX, "; GPU memory is slow and host memory is not, at %s",
		    value.s);
	for (enum end end = CLIENT; end < ENDS; end++)
		tell_gpu(&symptom->result->ends[end], text);
}

static struct text key_of(uint32_t index)
{
	return text_format("%u", index);
}

static void retest(struct cluster_run *run, struct rail *rail, uint32_t index)
{
	const struct pair *pair = &rail->matrix.pairs[index];
	struct symptom symptom = rail_symptom(rail, index);
	const struct test_case *test_case = &rail->cases.each[symptom.case_index];
	struct results results = { 0 };
	char finding[REASON_MAX] = "";

	if (!symptom.figure || !symptom.result || !spec_uses_gpus(test_case->spec) ||
	    rail->matrix.is_out[pair->a] || rail->matrix.is_out[pair->b])
		return;
	run->activity = text_format("%s: retesting in host memory", rail_name(rail).s);
	measure_in_host_memory(&run->coordinator, pair, test_case, symptom.way, &results);
	if (results.count && result_is_whole(results.each))
		tell_finding(run, rail, &symptom, results.each, finding);
	variables_set(&rail->gpu_findings, key_of(index).s, finding);
	results_free(&results);
}

void gpu_suspects_retest(struct cluster_run *run, struct rail *rail)
{
	variables_free(&rail->gpu_findings); /* of a burn-in's last cycle */
	for (size_t i = 0; i < rail->explanation.count && !run->coordinator.cause.status; i++)
		if (rail->explanation.suspects[i].is_confirmed)
			retest(run, rail, rail->explanation.suspects[i].witness);
}

const char *gpu_suspects_finding(const struct rail *rail, uint32_t index)
{
	return variables_get(&rail->gpu_findings, key_of(index).s);
}
