/* Results. They are kept as the JSON that is written out, so saved and fresh ones are alike. */
#pragma once

#include "base/clock.h"
#include "base/histogram.h"
#include "model/json.h"
#include "model/plan.h"

enum { RESULT_FORMAT = 1 };

enum end { CLIENT, SERVER, ENDS };

/* Also the keys under which a result has each end's set-up. */
extern const char *const end_names[ENDS];

/* What one or more lanes of one end have sent. Times are on that end's clock. */
struct reading {
	uint64_t start_ns, last_ns;
	uint64_t sent, confirmed, lost;
};

/* Lanes that ran side by side span from the first start to the last confirmation. */
void reading_add(struct reading *total, const struct reading *lane);

/* What happened after `earlier`, a reading of the same lanes. */
struct reading reading_since(const struct reading *reading, const struct reading *earlier);

json_t *reading_to_json(const struct reading *reading);
struct reading reading_from_json(const json_t *json);

/* A result with its identity, and the status "ok". A `size` of NOT_SET is left out. */
json_t *result_new(const struct spec *spec, const char *provider, enum endpoint endpoint,
		   uint64_t size);

/* Give it the status that fits the error, and the reason. */
void result_fail(json_t *result, const struct error *err);
void result_warn(json_t *result, const char *format, ...) PRINTF(2);

/* Counts and rates, from what each end sent. With both sending, also each direction's. */
void result_put_traffic(json_t *result, const struct spec *spec, uint64_t size,
			const struct reading *client, const struct reading *server);

/* From round trips in ticks, which are halved unless they are whole operations. */
void result_put_latency(json_t *result, const struct spec *spec, const struct histogram *histogram,
			const struct clock *clock);
void result_put_ladder(json_t *result, const struct spec *spec, const struct histogram *histogram,
		       const struct clock *clock);

/* "efa-direct rdm". A row of a comparison will do too. */
struct text result_path_name(const json_t *result);

/* spec_times_completion, for a result. */
bool result_times_completion(const json_t *result);

/* Whether it ran to its end, whatever its checks then made of the figures. */
bool result_is_whole(const json_t *result);

/* A path that "compare" tried unasked, and that did not work, counts against no verdict. */
bool result_is_excused(const json_t *result);

/* The exit status that a result calls for. An interruption's is the caller's to know. */
int result_exit_status(const json_t *result);

/* The document that holds a command's results. Adding one keeps the verdict up to date. */
json_t *document_new(char *const *argv);
void document_add(json_t *document, json_t *result);

/* The run as a whole did not do all that was asked, whatever its results say. */
void document_fall_short(json_t *document, const char *reason);
int document_exit_status(const json_t *document);
