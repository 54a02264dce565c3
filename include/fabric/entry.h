/* What one of libfabric's entries can do: its attributes, corrected by the provider table. */
#pragma once

#include <rdma/fabric.h>

#include "spec/provider.h"

static inline const struct provider *entry_provider(const struct fi_info *info)
{
	return provider_of(info->fabric_attr->prov_name);
}

/* Whether its endpoints connect through rdma_cm. */
static inline bool entry_connects_by_cm(const struct fi_info *info)
{
	return entry_provider(info)->needs_ip && info->ep_attr->type != FI_EP_DGRAM;
}

/* Whether a variable is set to one of libfabric's words for yes. It may be NULL. */
bool variable_is_on(const char *variable);

/* Whether its provider has this fault in the libfabric that was loaded. */
bool entry_has_fault(const struct fi_info *info, enum provider_fault fault);

/* The kernel's name for its device, where the entry tells it; else the domain's. */
struct text entry_device_name(const struct fi_info *info);

/* The VNI or job key that it would take, as an offer gives it. */
struct text entry_key(const struct fi_info *info);

/* Whether the user has chosen another of its provider's devices, through the environment. */
bool entry_is_deselected(const struct fi_info *info);

/* Whether it has FAULT_OWN_TAGS, and the user has left the setting that mends it alone. */
bool entry_has_own_tags(const struct fi_info *info);

/* Make the next endpoints use its device, and perhaps its provider's common key. */
void entry_select(const struct fi_info *info, bool takes_common_key);

/* Correct a list from fi_getinfo, by what the table knows. */
void entries_correct(struct fi_info **entries);

/* Whether it is told that one thread does all its work, so that reading its queue takes no lock. */
bool entry_unifies_progress(const struct fi_info *info);

/* Whether its provider fails when this operation is injected. */
bool entry_cannot_inject(const struct spec *spec, const struct fi_info *info);

/* The most that it injects for this operation: by default, only what needs no copy for a write. */
size_t entry_inject_limit(const struct spec *spec, const struct fi_info *info);

/* The largest transfer that the CPU copies, where an adapter would need no copy; or 0. */
size_t entry_copied_bytes(const struct spec *spec, const struct fi_info *info);

/* The largest transfer of GPU data that may pass through host memory; or 0. */
uint64_t entry_staged_bytes(const struct spec *spec, const struct fi_info *info);

/* Refuse, by name, an option that it would take and then ignore. */
int entry_check(const struct spec *spec, const struct fi_info *info, struct error *err);

/* The same for --batch and --signal-every, which a front end may pass on as hints. */
int entry_check_posting(const struct spec *spec, const struct fi_info *info, struct error *err);

/* Whether a write's delivery proves that of the writes before it. */
bool entry_orders_writes(const struct fi_info *info, uint64_t size);

/* A known cause of wrong results from atomics, or NULL. */
const char *entry_atomic_fault(const struct fi_info *info);

/* A known cause of failure against stock fi_pingpong, or NULL. */
const char *entry_stock_fault(const struct fi_info *info);
