/* What providers do that libfabric's attributes do not reveal. */
#pragma once

#include <rdma/fabric.h>

#include "model/spec.h"

/* A provider that is not known is taken at its word. */
struct quirks {
	const char *core;
	bool locks_memory;
	bool ignores_batches;
	bool signals_every_send;
	bool ignores_traffic_class;
	bool spins_when_blocked;
};

const struct quirks *quirks_of(const char *provider);

/* Refuse, by name, an option that this entry would take and then ignore. */
int quirks_check(const struct spec *spec, const struct fi_info *info, struct error *err);

/* The same for --batch and --signal-every, which a front end may pass on as hints. */
int quirks_check_posting(const struct spec *spec, const char *provider, struct error *err);

/* Whether a write's delivery proves that of the writes before it. */
bool quirks_writes_are_ordered(const struct fi_info *info, uint64_t size);

/* Whether two of this operation in flight would crash the provider. */
bool quirks_one_at_a_time(const struct fi_info *info, enum op op);

/* A known cause of wrong results from atomics, or NULL. */
const char *quirks_atomic_fault(const struct fi_info *info);
