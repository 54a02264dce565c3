/* A survey: all that one host can measure, and why not the rest. "fabperf info" shows it. */
#pragma once

#include "result/result.h"

/* One provider, fabric and endpoint type. */
struct surveyed_path {
	const char *provider, *fabric;
	enum endpoint endpoint;
	uint64_t max_size; /* NOT_SET if any size will do */
	double inject_size;
	struct strings ops, domains;
	struct json_t *unknown;
};

struct missing_provider {
	const char *provider, *reason;
};

struct survey {
	const char *host, *libfabric, *library;
	double locked_memory_bytes;
	LIST(struct port) devices;
	LIST(struct gpu_facts) gpus;
	LIST(struct surveyed_path) providers;
	LIST(struct missing_provider) missing;
	struct json_t *unknown;
};

extern const struct record survey_record, surveyed_path_record;

/* The row for this path, or NULL. */
struct surveyed_path *survey_find(const struct survey *survey, const char *provider,
				  const char *fabric, enum endpoint endpoint);
