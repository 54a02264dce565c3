/* perftest's table. Scripts split it at white space or cut it by column, so both are stock's. */
#include "compat/perftest.h"
#include "model/result.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define SMALL_GBITS 0.1 /* below this, stock shows more digits */

double perftest_bandwidth_unit(const struct flags *flags)
{
	return flag_given(flags, FLAG_GBITS) ? 1e9 / 8 : (double)MIB;
}

static double in_bandwidth_unit(const struct flags *flags, const json_t *figures)
{
	return json_number_at(figures, "bytes_per_s") / perftest_bandwidth_unit(flags);
}

static double time_units_per_us(const struct perftest *run)
{
	return flag_given(&run->flags, FLAG_CYCLES)
		       ? (double)clock_ticks_in(&run->clock, NS_PER_S) / 1e6
		       : 1;
}

static const char *own_direction(const struct perftest *run)
{
	return perftest_is_client(run) ? "forward" : "reverse";
}

static const json_t *part_of(const json_t *figures, const char *direction)
{
	return direction ? json_at(figures, direction) : figures;
}

/* A period that holds only two confirmations in quick succession would show any rate at all. */
static double find_peak(const struct flags *flags, const json_t *whole, const char *direction)
{
	double shortest_s = json_number_at(whole, "settings.interval_seconds") / 2;
	double peak = in_bandwidth_unit(flags, part_of(whole, direction));
	const json_t *period;
	size_t i;

	json_array_foreach(json_at(whole, "intervals"), i, period)
		if (json_number_at(part_of(period, direction), "seconds") >= shortest_s)
			peak = MAX(peak, in_bandwidth_unit(flags, part_of(period, direction)));
	return shortest_s > 0 && !flag_given(flags, FLAG_INFINITELY) ? peak : 0;
}

static void put_bandwidth(const struct flags *flags, const json_t *whole, const char *direction,
			  json_t *row)
{
	const json_t *figures = part_of(whole, direction);

	json_put_number(row, "BW_peak", find_peak(flags, whole, direction));
	json_put_number(row, "BW_average", in_bandwidth_unit(flags, figures));
	json_put_number(row, "MsgRate", json_number_at(figures, "messages_per_s") / 1e6);
	for (size_t i = 0; flag_given(flags, FLAG_PER_PORT) && i < 2; i++) {
		const json_t *port =
			part_of(json_array_get(json_at(whole, "devices"), i), direction);

		json_put_number(row, i ? "BW_port2" : "BW_port1", in_bandwidth_unit(flags, port));
		json_put_number(row, i ? "MsgRate_port2" : "MsgRate_port1",
				json_number_at(port, "messages_per_s") / 1e6);
	}
}

static void put_latency(const struct perftest *run, const json_t *figures, json_t *row)
{
	static const char *const keys[][2] = {
		{ "t_min", "min" },
		{ "t_max", "max" },
		{ "t_typical", "p50" },
		{ "t_avg", "mean" },
		{ "t_stdev", "stdev" },
		{ "percentile_99", "p99" },
		{ "percentile_99.9", "p99_9" },
	};
	const json_t *latency = json_at(figures, "latency_us");

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		json_put_number(row, keys[i][0],
				json_number_at(latency, keys[i][1]) * time_units_per_us(run));
	if (flag_given(&run->flags, FLAG_DURATION))
		json_put_number(
			row, "tps_average",
			(json_number_at(figures, "iterations") - json_number_at(figures, "lost")) /
				json_number_at(figures, "seconds"));
}

json_t *perftest_row(const struct perftest *run, uint64_t size, const json_t *whole,
		     const char *direction)
{
	const json_t *figures = part_of(whole, direction);
	const json_t *own = json_at(figures, own_direction(run));
	const json_t *end = json_at(whole, perftest_is_client(run) ? "client" : "server");
	json_t *row = json_object();

	json_put_count(row, "MsgSize", size);
	json_put_count(row, "n_iterations", json_count_at(own ? own : figures, "iterations"));
	if (run->flags.tool & BW_TOOLS)
		put_bandwidth(&run->flags, whole, direction, row);
	else
		put_latency(run, figures, row);
	if (flag_given(&run->flags, FLAG_CPU_UTIL))
		json_put_number(row, "CPU_util",
				json_number_at(end, "cpu_percent") /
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
	const char *unit = flag_given(flags, FLAG_GBITS) ? "Gb/sec" : "MB/sec";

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

void perftest_print_direction(const struct perftest *run, bool is_local)
{
	const char *key = is_local == perftest_is_client(run) ? "forward" : "reverse";
	const json_t *result;
	size_t i;

	printf("\n %s results: \n", is_local ? "Local" : "Remote");
	perftest_print_rule();
	perftest_print_titles(&run->flags);
	json_array_foreach(run->results, i, result) {
		if (!perftest_has_row(result))
			continue;
		json_t *row = perftest_row(run, json_count_at(result, "size"), result, key);

		perftest_print_row(&run->flags, row);
		json_decref(row);
	}
	perftest_print_rule();
}

static int compare_samples(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

static void list_samples(const struct perftest *run, bool is_whole, const uint64_t *samples,
			 size_t count)
{
	double scale = time_units_per_us(run) / (is_whole ? 1e3 : 2e3);

	printf("#, %s\n", flag_given(&run->flags, FLAG_CYCLES) ? "cycles" : "usec");
	for (size_t i = 0; i < count; i++)
		printf("%zu, %g\n", i + 1, (double)samples[i] * scale);
}

void perftest_print_samples(const struct perftest *run, const json_t *result)
{
	bool is_whole = result_times_completion(result);
	struct board *board = run->session.agent->board;
	size_t count = MIN(board->histograms[0].count, SAMPLES_MAX);

	if (flag_given(&run->flags, FLAG_UNSORTED))
		list_samples(run, is_whole, board->samples, count);
	if (flag_given(&run->flags, FLAG_SORTED)) {
		qsort(board->samples, count, sizeof(*board->samples), compare_samples);
		list_samples(run, is_whole, board->samples, count);
	}
	if (!flag_given(&run->flags, FLAG_OUTPUT)) {
		perftest_print_rule();
		perftest_print_titles(&run->flags);
	}
}
