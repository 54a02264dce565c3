/* How much an entry injects, and how much its provider copies with the CPU. */
#include <stdlib.h>
#include <string.h>

#include "fabric/discover.h"
#include "fabric/entry.h"

/* rxm's defaults. Past so many of its buffers, the receiver reads a message for itself. */
enum { RXM_BUFFER_BYTES = 16384, RXM_SEGMENTS = 8 };

/* What the adapter under rxm takes inline. rxm injects more, by copying it. */
static size_t inline_bytes(const struct fi_info *info)
{
	struct fi_info *entries = discover_entries(provider_core(info->fabric_attr->prov_name).s,
						   ENDPOINT_MSG, OP_WRITE);
	size_t bytes = 0;

	for (const struct fi_info *core = entries; core; core = core->next)
		if (!strcmp(core->domain_attr->name, info->domain_attr->name))
			bytes = core->tx_attr->inject_size;
	fi_freeinfo(entries);
	return bytes;
}

static bool is_write(enum op op)
{
	return op == OP_WRITE || op == OP_WRITEDATA;
}

size_t entry_inject_limit(const struct spec *spec, const struct fi_info *info)
{
	bool would_copy = entry_provider(info)->copies && is_write(spec->op);

	if (spec_is_on_gpu(spec) || entry_cannot_inject(spec, info))
		return 0;
	return MIN(would_copy && spec->inject_limit == NOT_SET ? inline_bytes(info)
							       : spec->inject_limit,
		   info->tx_attr->inject_size);
}

static size_t size_variable(const char *name, size_t otherwise)
{
	const char *value = getenv(name);

	return value ? strtoull(value, NULL, 0) : otherwise;
}

/* A send goes through the receiver's bounce buffers, whole or in segments. */
static size_t copied_send_bytes(void)
{
	size_t buffer = size_variable("FI_OFI_RXM_BUFFER_SIZE", RXM_BUFFER_BYTES);
	size_t segmented = size_variable("FI_OFI_RXM_SAR_LIMIT", RXM_SEGMENTS * buffer);

	return buffer > UINT16_MAX ? buffer : MAX(buffer, segmented);
}

size_t entry_copied_bytes(const struct spec *spec, const struct fi_info *info)
{
	if (!entry_provider(info)->copies || spec->op == OP_READ)
		return 0;
	if (op_is_atomic(spec->op))
		return ATOMIC_BYTES;
	if (is_write(spec->op))
		return spec->inject_limit != NOT_SET && spec->inject_limit > inline_bytes(info)
			       ? spec->inject_limit
			       : 0;
	return copied_send_bytes();
}

uint64_t entry_staged_bytes(const struct spec *spec, const struct fi_info *info)
{
	const struct provider *row = entry_provider(info);

	if (!spec_is_on_gpu(spec) ||
	    (row->fabric && strcmp(info->fabric_attr->name, row->fabric) != 0))
		return 0;
	if (row->copies)
		return entry_copied_bytes(spec, info);
	return op_is_message(spec->op) ? row->staged_send_bytes : row->staged_rma_bytes;
}
