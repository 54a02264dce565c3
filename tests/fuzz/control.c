/* A control message, through every reader that either end applies to one. */
#include <stdlib.h>

#include "agent/worker.h"
#include "spec/offer.h"
#include "spec/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	static struct offer_list offers;
	struct endpoint_name name;
	struct agreement agreement;
	struct layout layout;
	struct error err;
	struct spec spec;
	struct run run;
	json_t *message = message_parse((const char *)bytes, length, &err);

	if (!message)
		return 0;
	message_to_error(message, &err);
	endpoint_name_from_json(&name, json_array_get(json_at(message, "names"), 0));
	if (!layout_from_json(&layout, json_at(message, "layout"), &err) &&
	    !run_from_json(&run, &layout, json_at(message, "pass"), &err) &&
	    (run.size > layout.max_size || !run.window))
		abort();
	if (!spec_from_json(&spec, json_at(message, "spec"), &err)) {
		if (spec_endpoints(&spec) > LANES_MAX || spec_threads(&spec) > THREADS_MAX ||
		    spec.mapped_path)
			abort();
		offer_list_from_json(&offers, json_at(message, "list"));
		offers_agree(&spec, &offers, &offers, (struct circumstances){ 0 }, &agreement,
			     &err);
	}
	json_decref(message);
	return 0;
}
