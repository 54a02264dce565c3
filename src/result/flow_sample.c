#include "result/flow_sample.h"

static void add_arrivals(struct flow_sample *total, const struct flow_sample *lane)
{
	total->ready_ns = total->arrived ? MIN(total->ready_ns, lane->ready_ns) : lane->ready_ns;
	total->arrived_ns = MAX(total->arrived_ns, lane->arrived_ns);
	total->arrived += lane->arrived;
}

void flow_sample_add(struct flow_sample *total, const struct flow_sample *lane)
{
	if (lane->arrived)
		add_arrivals(total, lane);
	total->uncounted += lane->uncounted;
	total->warmup_ns = MAX(total->warmup_ns, lane->warmup_ns);
	total->window = MAX(total->window, lane->window);
	if (!lane->sent)
		return;
	total->start_ns = total->sent ? MIN(total->start_ns, lane->start_ns) : lane->start_ns;
	total->last_ns = MAX(total->last_ns, lane->last_ns);
	total->sent += lane->sent;
	total->confirmed += lane->confirmed;
	total->lost += lane->lost;
}

struct flow_sample flow_sample_since(const struct flow_sample *reading,
				     const struct flow_sample *earlier)
{
	uint64_t confirmed = reading->confirmed - earlier->confirmed;
	uint64_t lost = reading->lost - MIN(earlier->lost, reading->lost); /* stragglers came */

	return (struct flow_sample){
		.start_ns = earlier->sent ? earlier->last_ns : reading->start_ns,
		.last_ns = reading->last_ns,
		.sent = confirmed + lost,
		.confirmed = confirmed,
		.lost = lost,
	};
}

static double seconds_between(uint64_t from_ns, uint64_t to_ns)
{
	return to_ns > from_ns ? (double)(to_ns - from_ns) / 1e9 : 0;
}

static double beyond_normal(const struct stall_watch *watch, double seconds)
{
	return fmax(seconds - watch->bunch * watch->seconds_per_message - watch->pause_seconds, 0);
}

double stall_watch_overdue_seconds(const struct stall_watch *watch)
{
	return beyond_normal(watch, watch->quiet_seconds);
}

double stall_watch_longest_seconds(const struct stall_watch *watch)
{
	return beyond_normal(watch, watch->longest_seconds);
}

/* The length of the quiet time that ended before this reading. */
static double ended_quiet_seconds(const struct stall_watch *watch,
				  const struct flow_sample *reading)
{
	double most = seconds_between(watch->since_ns, reading->last_ns);
	double overdue = stall_watch_overdue_seconds(watch);
	double moving =
		(double)(reading->confirmed - watch->confirmed) * watch->seconds_per_message;

	if (overdue < STALL_DOUBT_SECONDS)
		return watch->quiet_seconds;
	return fmax(fmin(most, watch->quiet_seconds + STALL_DOUBT_SECONDS),
		    overdue < STALL_SECONDS ? 0 : most - moving);
}

void stall_watch_add(struct stall_watch *watch, const struct flow_sample *reading, uint64_t now_ns)
{
	if (reading->confirmed > watch->confirmed) {
		watch->longest_seconds =
			fmax(watch->longest_seconds, ended_quiet_seconds(watch, reading));
		watch->confirmed = reading->confirmed;
		watch->since_ns = reading->last_ns;
	}
	if (now_ns == NOT_SET || !reading->sent)
		return;
	if (!watch->since_ns) /* before the first reading, the peer may not have begun */
		watch->since_ns = now_ns;
	watch->quiet_seconds = seconds_between(watch->since_ns, now_ns);
	watch->longest_seconds = fmax(watch->longest_seconds, watch->quiet_seconds);
	if (watch->confirmed)
		watch->seconds_per_message =
			(seconds_between(reading->start_ns, now_ns) - watch->longest_seconds) /
			(double)watch->confirmed;
}

double flow_sample_seconds(const struct flow_sample *reading)
{
	return seconds_between(reading->start_ns, reading->last_ns);
}

static double rate_of(const struct flow_sample *reading)
{
	return flow_sample_seconds(reading) > 0
		       ? (double)reading->confirmed / flow_sample_seconds(reading)
		       : 0;
}

static struct traffic traffic_of(double messages_each, uint64_t size, const struct flow_sample *a,
				 const struct flow_sample *b)
{
	double messages_per_s =
		a->confirmed || b->confirmed ? messages_each * (rate_of(a) + rate_of(b)) : ABSENT;

	if (!a->sent && !b->sent)
		return (struct traffic){ ABSENT, ABSENT, ABSENT, ABSENT, ABSENT };
	return (struct traffic){ .iterations = (double)(a->sent + b->sent),
				 .seconds = MAX(flow_sample_seconds(a), flow_sample_seconds(b)),
				 .bytes_per_s = messages_per_s * (double)size,
				 .messages_per_s = messages_per_s,
				 .lost = (double)(a->lost + b->lost) };
}

static double messages_in_round_trip(const struct spec *spec)
{
	return spec_times_completion(spec) ? 1 : 2;
}

void figures_set_traffic(struct figures *figures, const struct spec *spec, uint64_t size,
			 const struct flow_sample sent[ENDS])
{
	const struct flow_sample none = { 0 };

	figures->total = traffic_of(spec->test == TEST_LAT ? messages_in_round_trip(spec) : 1, size,
				    &sent[CLIENT], &sent[SERVER]);
	if (!spec->bidirectional)
		return;
	figures->forward = traffic_of(1, size, &sent[CLIENT], &none);
	figures->reverse = traffic_of(1, size, &sent[SERVER], &none);
}

static double us_per_tick(const struct spec *spec, const struct clock *clock)
{
	return clock_ns_per_tick(clock) / 1e3 / messages_in_round_trip(spec);
}

struct latency latency_of(const struct spec *spec, const struct histogram *histogram,
			  const struct clock *clock)
{
	double scale = us_per_tick(spec, clock);

	if (!histogram->count)
		return (struct latency){ ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT };
	return (struct latency){ .min = scale * (double)histogram_min(histogram),
				 .mean = scale * histogram_mean(histogram),
				 .stdev = scale * histogram_stdev(histogram),
				 .p50 = scale * histogram_percentile(histogram, 50),
				 .p99 = scale * histogram_percentile(histogram, 99),
				 .p99_9 = scale * histogram_percentile(histogram, 99.9),
				 .max = scale * (double)histogram->max };
}

void percentiles_of(struct percentiles *percentiles, const struct spec *spec,
		    const struct histogram *histogram, const struct clock *clock)
{
	static const double percents[] = { 0,	  1,	  5,	   10,	 20,   30,    40,
					   50,	  60,	  70,	   80,	 85,   90,    95,
					   98,	  99,	  99.5,	   99.8, 99.9, 99.95, 99.98,
					   99.99, 99.999, 99.9999, 100 };

	for (size_t i = 0; histogram->count && i < COUNT_OF(percents); i++)
		*LIST_ADD(*percentiles) =
			(struct percentile){ percents[i],
					     us_per_tick(spec, clock) *
						     histogram_percentile(histogram, percents[i]) };
}
