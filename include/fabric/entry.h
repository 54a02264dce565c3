/* What one of libfabric's entries can do: its attributes, corrected by the provider table. */
#pragma once

#include <rdma/fabric.h>

#include "model/provider.h"

static inline const struct provider *entry_provider(const struct fi_info *info)
{
	return provider_of(info->fabric_attr->prov_name);
}

/* Whether its provider has this fault in the libfabric that was loaded. */
bool entry_has_fault(const struct fi_info *info, enum fault fault);

/* The kernel's name for its device, where the entry tells it; else the domain's. */
struct text entry_device_name(const struct fi_info *info);

/* Refuse, by name, an option that it would take and then ignore. */
int entry_check(const struct spec *spec, const struct fi_info *info, struct error *err);

/* The same for --batch and --signal-every, which a front end may pass on as hints. */
int entry_check_posting(const struct spec *spec, const struct fi_info *info, struct error *err);

/* Whether a write's delivery proves that of the writes before it. */
bool entry_orders_writes(const struct fi_info *info, uint64_t size);

/* A known cause of wrong results from atomics, or NULL. */
const char *entry_atomic_fault(const struct fi_info *info);
