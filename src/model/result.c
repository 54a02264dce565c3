#include "model/result.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/system.h"
#include "model/checks.h"
#include "model/provider.h"

const char *const end_names[ENDS] = { "client", "server" };

void reading_add(struct reading *total, const struct reading *lane)
{
	if (!lane->sent)
		return;
	total->start_ns = total->sent ? MIN(total->start_ns, lane->start_ns) : lane->start_ns;
	total->last_ns = MAX(total->last_ns, lane->last_ns);
	total->sent += lane->sent;
	total->confirmed += lane->confirmed;
	total->lost += lane->lost;
}

struct reading reading_since(const struct reading *reading, const struct reading *earlier)
{
	return (struct reading){
		.start_ns = earlier->sent ? earlier->last_ns : reading->start_ns,
		.last_ns = reading->last_ns,
		.sent = reading->sent - earlier->sent,
		.confirmed = reading->confirmed - earlier->confirmed,
		.lost = reading->lost - MIN(earlier->lost, reading->lost), /* stragglers came */
	};
}

json_t *reading_to_json(const struct reading *reading)
{
	json_t *json = json_object();

	json_put_count(json, "start_ns", reading->start_ns);
	json_put_count(json, "last_ns", reading->last_ns);
	json_put_count(json, "sent", reading->sent);
	json_put_count(json, "confirmed", reading->confirmed);
	json_put_count(json, "lost", reading->lost);
	return json;
}

struct reading reading_from_json(const json_t *json)
{
	return (struct reading){ json_count_at(json, "start_ns"), json_count_at(json, "last_ns"),
				 json_count_at(json, "sent"), json_count_at(json, "confirmed"),
				 json_count_at(json, "lost") };
}

json_t *result_new(const struct spec *spec, const char *provider, enum endpoint endpoint,
		   uint64_t size)
{
	json_t *result = json_pack("{ss}", "test", test_names[spec->test]);

	json_put_text(result, "provider", provider);
	if (endpoint != ENDPOINT_ANY)
		json_put_text(result, "endpoint", endpoint_names[endpoint]);
	json_put_text(result, "op", op_names[spec->op]);
	if (size != NOT_SET)
		json_put_count(result, "size", size);
	json_put_text(result, "direction", spec_direction(spec));
	json_put_count(result, "lanes", spec_total_lanes(spec));
	json_put_text(result, "status", "ok");
	return result;
}

void result_fail(json_t *result, const struct error *err)
{
	const char *status = "error";

	if (err->status >= STATUS_SIGNAL)
		status = "interrupted";
	else if (err->status == STATUS_UNSUPPORTED)
		status = "unsupported";
	else if (err->status == STATUS_CORRUPT || err->status == STATUS_MISSED)
		status = "failed";
	json_put_text(result, "status", status);
	json_put_text(result, "reason", err->text);
	if (err->status == STATUS_CORRUPT)
		json_put_count(result, "corrupt", 1); /* a pass ends at the first */
}

void result_warn(json_t *result, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	json_append_at(result, "warnings", json_safe_string(text));
}

static double seconds_of(const struct reading *reading)
{
	return reading->last_ns > reading->start_ns
		       ? (double)(reading->last_ns - reading->start_ns) / 1e9
		       : 0;
}

static double rate_of(const struct reading *reading)
{
	return seconds_of(reading) > 0 ? (double)reading->confirmed / seconds_of(reading) : 0;
}

static void put_sum(json_t *json, double messages_each, uint64_t size, const struct reading *a,
		    const struct reading *b)
{
	double messages_per_s = messages_each * (rate_of(a) + rate_of(b));

	if (!a->sent && !b->sent)
		return;
	json_put_count(json, "iterations", a->sent + b->sent);
	json_put_number(json, "seconds", MAX(seconds_of(a), seconds_of(b)));
	if (a->confirmed || b->confirmed) {
		json_put_number(json, "bytes_per_s", messages_per_s * (double)size);
		json_put_number(json, "messages_per_s", messages_per_s);
	}
	json_put_count(json, "lost", a->lost + b->lost);
}

static double messages_in_round_trip(const struct spec *spec)
{
	return spec_times_completion(spec) ? 1 : 2;
}

void result_put_traffic(json_t *result, const struct spec *spec, uint64_t size,
			const struct reading *client, const struct reading *server)
{
	const struct reading none = { 0 };

	put_sum(result, spec->test == TEST_LAT ? messages_in_round_trip(spec) : 1, size, client,
		server);
	if (!spec->bidirectional || (!client->sent && !server->sent))
		return;
	json_object_set_new(result, "forward", json_object());
	json_object_set_new(result, "reverse", json_object());
	put_sum(json_at(result, "forward"), 1, size, client, &none);
	put_sum(json_at(result, "reverse"), 1, size, server, &none);
}

static double microseconds(const struct spec *spec, const struct clock *clock,
			   double round_trip_ticks)
{
	return round_trip_ticks * clock_ns_per_tick(clock) / 1e3 / messages_in_round_trip(spec);
}

void result_put_latency(json_t *result, const struct spec *spec, const struct histogram *histogram,
			const struct clock *clock)
{
	if (!histogram->count)
		return;
	const struct {
		const char *key;
		double ticks;
	} figures[] = {
		{ "min", (double)histogram_min(histogram) },
		{ "mean", histogram_mean(histogram) },
		{ "stdev", histogram_stdev(histogram) },
		{ "p50", histogram_percentile(histogram, 50) },
		{ "p99", histogram_percentile(histogram, 99) },
		{ "p99_9", histogram_percentile(histogram, 99.9) },
		{ "max", (double)histogram->max },
	};
	json_t *latency = json_object();

	for (size_t i = 0; i < COUNT_OF(figures); i++)
		json_put_number(latency, figures[i].key,
				microseconds(spec, clock, figures[i].ticks));
	json_object_set_new(result, "latency_us", latency);
}

void result_put_ladder(json_t *result, const struct spec *spec, const struct histogram *histogram,
		       const struct clock *clock)
{
	static const double rungs[] = { 0,    1,     5,	    10,	   20,	   30,	    40, 50,   60,
					70,   80,    85,    90,	   95,	   98,	    99, 99.5, 99.8,
					99.9, 99.95, 99.98, 99.99, 99.999, 99.9999, 100 };

	for (size_t i = 0; histogram->count && i < COUNT_OF(rungs); i++)
		json_append_at(result, "percentiles",
			       json_pack("{sf sf}", "percent", rungs[i], "latency_us",
					 microseconds(spec, clock,
						      histogram_percentile(histogram, rungs[i]))));
}

struct text result_path_name(const json_t *result)
{
	struct text label =
		provider_label(json_text_at(result, "provider"), json_text_at(result, "fabric"));

	return text_format("%s %s", label.s, json_text_at(result, "endpoint"));
}

bool result_times_completion(const json_t *result)
{
	int op = text_index(op_names, json_text_at(result, "op"));

	return !strcmp(json_text_at(result, "test"), "lat") &&
	       ((op >= 0 && op_fetches((enum op)op)) ||
		!strcmp(json_text_at(result, "settings.write_method"), "delivery"));
}

bool result_is_whole(const json_t *result)
{
	return json_flag_at(result, "whole") || !strcmp(json_text_at(result, "status"), "ok");
}

bool result_is_excused(const json_t *result)
{
	return json_flag_at(result, "optional") && !result_is_whole(result) &&
	       !json_count_at(result, "corrupt");
}

int result_exit_status(const json_t *result)
{
	const char *status = json_text_at(result, "status");

	if (!strcmp(status, "ok"))
		return STATUS_OK;
	if (json_count_at(result, "corrupt"))
		return STATUS_CORRUPT;
	return strcmp(status, "failed") != 0 || checks_count(result, "unmeasured") ? STATUS_ERROR
										   : STATUS_MISSED;
}

json_t *document_new(char *const *argv)
{
	json_t *document = json_pack("{si ss s[]}", "format", RESULT_FORMAT, "version",
				     PACKAGE_VERSION, "command");

	for (; *argv; argv++)
		json_append_at(document, "command", json_safe_string(*argv));
	json_put_text(document, "started", system_time_text().s);
	json_put_text(document, "verdict", "incomplete"); /* until something is measured */
	json_object_set_new(document, "results", json_array());
	return document;
}

static bool has_result_that_counts(const json_t *document)
{
	const json_t *results = json_at(document, "results");

	/* From the end, which keeps the adding of many results linear. */
	for (size_t i = json_array_size(results); i--;)
		if (!result_is_excused(json_array_get(results, i)))
			return true;
	return false;
}

static void withhold_pass(json_t *document)
{
	if (!strcmp(json_text_at(document, "verdict"), "pass"))
		json_put_text(document, "verdict", "incomplete");
}

/* A failure is certain, whatever else could not be measured. */
static void update_verdict(json_t *document, const char *status)
{
	if (!strcmp(status, "failed"))
		json_put_text(document, "verdict", "fail");
	else if (strcmp(status, "ok") != 0)
		withhold_pass(document);
	else if (!has_result_that_counts(document) && !json_at(document, "reason"))
		json_put_text(document, "verdict", "pass");
}

void document_add(json_t *document, json_t *result)
{
	if (!result_is_excused(result))
		update_verdict(document, json_text_at(result, "status"));
	json_append_at(document, "results", json_incref(result));
}

void document_fall_short(json_t *document, const char *reason)
{
	if (!json_at(document, "reason"))
		json_put_text(document, "reason", reason);
	withhold_pass(document);
}

int document_exit_status(const json_t *document)
{
	const json_t *results = json_at(document, "results"), *result;
	bool fell_short = json_at(document, "reason") || !has_result_that_counts(document);
	int status = fell_short ? STATUS_ERROR : STATUS_OK;
	size_t i;

	json_array_foreach(results, i, result)
		if (!result_is_excused(result))
			status = status_worse(status, result_exit_status(result));
	return status;
}
