/* perftest's table. Scripts split it at white space or cut it by column, so both are stock's. */
#include "compat/perftest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define SMALL_GBITS 0.1 /* below this, stock shows more digits */

double perftest_bandwidth_unit(const struct flags *flags)
{
	return flag_given(flags, FLAG_GBITS) ? 1e9 / 8 : (double)MIB;
}

static double time_units_per_us(const struct perftest *perftest)
{
	return flag_given(&perftest->flags, FLAG_CYCLES)
		       ? (double)clock_ticks_in(&perftest->clock, NS_PER_S) / 1e6
		       : 1;
}

/* DIRECTION_BOTH is the total. */
static const struct traffic *traffic_in(const struct figures *figures, enum direction direction)
{
	if (direction == DIRECTION_BOTH)
		return &figures->total;
	return direction == DIRECTION_FORWARD ? &figures->forward : &figures->reverse;
}

/* Stock's columns have no way to be empty. */
static void put_cell(json_t *row, const char *key, double value)
{
	json_put_number(row, key, known_or(value, 0));
}

/*
 * An end that is held up counts late, and its next period would then seem faster than the link.
 * So a period is taken without what can have been in flight at its start, or with all before it.
 */
static double find_peak(const struct flags *flags, const struct result *result,
			enum direction direction)
{
	double ways = direction == DIRECTION_BOTH && result->direction == DIRECTION_BOTH ? 2 : 1;
	double in_flight = ways * result->settings.window * result->lanes;
	double peak = traffic_in(&result->figures, direction)->bytes_per_s, bytes = 0, seconds = 0;
	bool has_all = result->interval_count <= (double)result->intervals.count;

	if (!is_known(result->settings.interval_seconds) || flag_given(flags, FLAG_INFINITELY))
		return ABSENT;
	list_for_each(period, result->intervals) {
		const struct traffic *each = traffic_in(&period->figures, direction);
		double length = known_or(each->seconds, period->to_seconds - period->from_seconds);

		bytes += known_or(each->bytes_per_s, 0) * length;
		seconds += length;
		if (has_all && seconds > 0)
			peak = fmax(peak, bytes / seconds);
		if (each->iterations > in_flight)
			peak = fmax(peak, each->bytes_per_s * (1 - in_flight / each->iterations));
	}
	return peak;
}

static void put_rates(const struct flags *flags, const char *bandwidth_key, const char *rate_key,
		      const struct traffic *traffic, json_t *row)
{
	put_cell(row, bandwidth_key,
		 traffic ? traffic->bytes_per_s / perftest_bandwidth_unit(flags) : ABSENT);
	put_cell(row, rate_key, traffic ? traffic->messages_per_s / 1e6 : ABSENT);
}

static void put_bandwidth(const struct flags *flags, const struct result *result,
			  const struct figures *figures, enum direction direction, json_t *row)
{
	size_t ports = figures == &result->figures ? result->devices.count : 0;

	put_cell(row, "BW_peak",
		 find_peak(flags, result, direction) / perftest_bandwidth_unit(flags));
	put_rates(flags, "BW_average", "MsgRate", traffic_in(figures, direction), row);
	for (size_t i = 0; flag_given(flags, FLAG_PER_PORT) && i < 2; i++)
		put_rates(flags, i ? "BW_port2" : "BW_port1", i ? "MsgRate_port2" : "MsgRate_port1",
			  i < ports ? traffic_in(&result->devices.each[i].figures, direction)
				    : NULL,
			  row);
}

static void put_latency(const struct perftest *perftest, const struct figures *figures, json_t *row)
{
	const struct latency *latency = &figures->latency_us;
	const struct traffic *total = &figures->total;
	double scale = time_units_per_us(perftest);

	put_cell(row, "t_min", scale * latency->min);
	put_cell(row, "t_max", scale * latency->max);
	put_cell(row, "t_typical", scale * latency->p50);
	put_cell(row, "t_avg", scale * latency->mean);
	put_cell(row, "t_stdev", scale * latency->stdev);
	put_cell(row, "percentile_99", scale * latency->p99);
	put_cell(row, "percentile_99.9", scale * latency->p99_9);
	if (flag_given(&perftest->flags, FLAG_DURATION))
		put_cell(row, "tps_average", (total->iterations - total->lost) / total->seconds);
}

json_t *perftest_row(const struct perftest *perftest, const struct result *result,
		     const struct part *period, enum direction direction)
{
	const struct figures *figures = period ? &period->figures : &result->figures;
	bool is_client = perftest_is_client(perftest);
	double count = traffic_in(figures, direction)->iterations;
	json_t *row = json_object();

	if (direction == DIRECTION_BOTH) /* when both ends send, each counts its own */
		count = known_or((is_client ? figures->forward : figures->reverse).iterations,
				 count);
	json_put_count(row, "MsgSize", result->size);
	json_put_count(row, "n_iterations", nearest_count(count));
	if (perftest->flags.tool & BW_TOOLS)
		put_bandwidth(&perftest->flags, result, figures, direction, row);
	else
		put_latency(perftest, figures, row);
	if (flag_given(&perftest->flags, FLAG_CPU_UTIL))
		put_cell(row, "CPU_util",
			 result->ends[is_client ? CLIENT : SERVER].cpu_percent /
				 (double)sysconf(_SC_NPROCESSORS_ONLN));
	return row;
}

void perftest_print_rule(void)
{
	puts("-------------------------------------------"
	     "--------------------------------------------");
}

void perftest_print_titles(const struct flags *flags)
{
	const char *unit = flag_given(flags, FLAG_GBITS) ? "Gb/sec" : "MiB/sec";

	if (flags->tool & BW_TOOLS)
		printf(" #bytes     #iterations    BW peak[%s]    BW average[%s]   MsgRate[Mpps]",
		       unit, unit);
	else if (flag_given(flags, FLAG_DURATION))
		printf(" #bytes        #iterations       t_avg[usec]    tps average");
	else
		printf(" #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    "
		       "t_avg[usec]    t_stdev[usec]   99%% percentile[usec]   "
		       "99.9%% percentile[usec] ");
	for (int port = 1; flag_given(flags, FLAG_PER_PORT) && port <= 2; port++)
		printf("   BW Port%d[%s]   MsgRate Port%d[Mpps]", port, unit, port);
	puts(flag_given(flags, FLAG_CPU_UTIL) ? "    CPU_Util[%]" : "");
}

/* One key holds a dot, so this is not json_number_at. */
static double cell(const json_t *row, const char *key)
{
	return json_number_value(json_object_get(row, key));
}

static void print_bandwidth(const struct flags *flags, uint64_t size, uint64_t count,
			    const json_t *row)
{
	double peak = cell(row, "BW_peak"), average = cell(row, "BW_average");
	double rate = cell(row, "MsgRate");

	if (flag_given(flags, FLAG_PER_PORT))
		printf(" %-7" PRIu64 "    %-10" PRIu64 "     %-7.2f            %-7.2f\t\t   %-7.6f"
		       "        %-7.2f            %-7.6f              %-7.2f            %-7.6f",
		       size, count, peak, average, rate, cell(row, "BW_port1"),
		       cell(row, "MsgRate_port1"), cell(row, "BW_port2"),
		       cell(row, "MsgRate_port2"));
	else if (flag_given(flags, FLAG_GBITS) && average < SMALL_GBITS)
		printf(" %-7" PRIu64 "    %" PRIu64
		       "           %-7.6f            %-7.6f            %-7.6f",
		       size, count, peak, average, rate);
	else
		printf(" %-7" PRIu64 "    %-10" PRIu64
		       "       %-7.2f            %-7.2f\t\t   %-7.6f",
		       size, count, peak, average, rate);
}

static void print_latency(const struct flags *flags, uint64_t size, uint64_t count,
			  const json_t *row)
{
	if (flag_given(flags, FLAG_DURATION))
		printf(" %-7" PRIu64 "       %" PRIu64 "            %-7.2f        %-7.2f", size,
		       count, cell(row, "t_avg"), cell(row, "tps_average"));
	else
		printf(" %-7" PRIu64 " %" PRIu64 "          %-7.2f        %-7.2f      %-7.2f  \t"
		       "       %-7.2f     \t%-7.2f\t\t%-7.2f \t\t%-7.2f",
		       size, count, cell(row, "t_min"), cell(row, "t_max"), cell(row, "t_typical"),
		       cell(row, "t_avg"), cell(row, "t_stdev"), cell(row, "percentile_99"),
		       cell(row, "percentile_99.9"));
}

void perftest_print_row(const struct flags *flags, const json_t *row)
{
	uint64_t size = json_count_at(row, "MsgSize"), count = json_count_at(row, "n_iterations");

	if (flag_given(flags, FLAG_OUTPUT)) {
		printf("%f\n", cell(row, perftest_only_key(flags)));
		return;
	}
	(flags->tool & BW_TOOLS ? print_bandwidth : print_latency)(flags, size, count, row);
	if (flag_given(flags, FLAG_CPU_UTIL))
		printf("\t    %-3.2f", cell(row, "CPU_util"));
	putchar('\n');
}

const char *perftest_only_key(const struct flags *flags)
{
	static const char *const keys[] = { "BW_average", "MsgRate", "t_avg" };

	return keys[flag_count(flags, FLAG_OUTPUT)];
}

void perftest_print_direction(const struct perftest *perftest, bool is_local)
{
	enum direction direction =
		is_local == perftest_is_client(perftest) ? DIRECTION_FORWARD : DIRECTION_REVERSE;

	printf("\n %s results: \n", is_local ? "Local" : "Remote");
	perftest_print_rule();
	perftest_print_titles(&perftest->flags);
	list_for_each(result, perftest->results) {
		if (!perftest_has_row(result))
			continue;
		json_t *row = perftest_row(perftest, result, NULL, direction);

		perftest_print_row(&perftest->flags, row);
		json_decref(row);
	}
	perftest_print_rule();
}

static int compare_samples(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

static void list_samples(const struct perftest *perftest, bool is_whole, const uint64_t *samples,
			 size_t count)
{
	double scale = time_units_per_us(perftest) / (is_whole ? 1e3 : 2e3);

	printf("#, %s\n", flag_given(&perftest->flags, FLAG_CYCLES) ? "cycles" : "usec");
	for (size_t i = 0; i < count; i++)
		printf("%zu, %g\n", i + 1, (double)samples[i] * scale);
}

void perftest_print_samples(const struct perftest *perftest, const struct result *result)
{
	bool is_whole = result_times_completion(result);
	struct shared_stats *stats = session_node(&perftest->session, CLIENT)->agent->stats;
	size_t count = MIN(stats->histograms[0].count, SAMPLES_MAX);

	if (flag_given(&perftest->flags, FLAG_UNSORTED))
		list_samples(perftest, is_whole, stats->samples, count);
	if (flag_given(&perftest->flags, FLAG_SORTED)) {
		qsort(stats->samples, count, sizeof(*stats->samples), compare_samples);
		list_samples(perftest, is_whole, stats->samples, count);
	}
	if (!flag_given(&perftest->flags, FLAG_OUTPUT)) {
		perftest_print_rule();
		perftest_print_titles(&perftest->flags);
	}
}

bool perftest_has_row(const struct result *result)
{
	bool broke_off =
		result_exit_status(result) >= STATUS_ERROR && result->status != RESULT_INTERRUPTED;

	return !broke_off && is_known(result->figures.total.messages_per_s);
}
