/* An endpoint's name, as control messages carry it. */
#include "agent/worker.h"

json_t *endpoint_name_to_json(const struct endpoint_name *name)
{
	return json_pack("{sI so}", "format", (json_int_t)name->format, "bytes",
			 json_hex(name->bytes, name->length));
}

bool endpoint_name_from_json(struct endpoint_name *name, const json_t *json)
{
	*name = (struct endpoint_name){ NAME_BYTES_MAX,
					.format = (uint32_t)json_count_at(json, "format") };
	return json_read_hex(json_at(json, "bytes"), name->bytes, &name->length);
}
