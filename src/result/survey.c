#include "result/survey.h"

#include <string.h>

static const struct field surveyed_path_fields[] = {
	TEXT(surveyed_path, provider),
	WORD(surveyed_path, endpoint, enum endpoint, endpoint_names, 0),
	TEXT(surveyed_path, fabric),
	COUNT(surveyed_path, max_size),
	WHOLE(surveyed_path, inject_size),
	TEXTS(surveyed_path, ops, 0),
	TEXTS(surveyed_path, domains, 0),
	UNKNOWN_MEMBERS(surveyed_path),
};
const struct record surveyed_path_record = RECORD_OF(surveyed_path);

static const struct field missing_provider_fields[] = {
	TEXT(missing_provider, provider),
	TEXT(missing_provider, reason),
};
static const struct record missing_provider_record = RECORD_OF(missing_provider);

static const struct field survey_fields[] = {
	RECORDS(survey, devices, port, REQUIRED),
	RECORDS(survey, providers, surveyed_path, REQUIRED),
	RECORDS(survey, missing, missing_provider, REQUIRED),
	RECORDS(survey, gpus, gpu_facts, 0),
	TEXT(survey, host),
	TEXT(survey, libfabric),
	TEXT(survey, library),
	WHOLE(survey, locked_memory_bytes),
	UNKNOWN_MEMBERS(survey),
};
const struct record survey_record = RECORD_OF(survey);

struct surveyed_path *survey_find(const struct survey *survey, const char *provider,
				  const char *fabric, enum endpoint endpoint)
{
	list_for_each(path, survey->providers)
		if (!strcmp(path->provider, provider) && path->endpoint == endpoint &&
		    !strcmp(provider_label(provider, path->fabric).s,
			    provider_label(provider, fabric).s))
			return path;
	return NULL;
}
