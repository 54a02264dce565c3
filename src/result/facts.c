#include "result/facts.h"

#define OF_END(member, style) false, offsetof(struct setup, member), style
#define OF_DEVICE(member, style) true, offsetof(struct port, member), style

enum { AGAINST_BOTH = AGAINST_BASELINE | AGAINST_FLEET };

const struct fact facts[] = {
	{ "Host", "host", AGAINST_BASELINE, OF_END(host, FACT_TEXT) },
	{ "libfabric", "libfabric", AGAINST_BOTH, OF_END(libfabric, FACT_TEXT) },
	{ "Library", "library", 0, OF_END(library, FACT_TEXT) },
	{ "Kernel", "kernel", AGAINST_BOTH, OF_END(kernel, FACT_TEXT) },
	{ NULL, "device", AGAINST_BASELINE, OF_END(domain, FACT_TEXT) },
	{ NULL, "memory", AGAINST_BASELINE, OF_END(memory, FACT_TEXT) },
	{ "GPU", "GPU", 0, OF_END(gpu, FACT_TEXT) },
	{ "Locked-memory limit", "locked-memory limit", 0,
	  OF_END(locked_memory_bytes, FACT_BYTES) },
	{ "Device", "device", 0, OF_DEVICE(name, FACT_TEXT) },
	{ "Port", "port", 0, OF_DEVICE(port, FACT_NUMBER) },
	{ "Link", "link layer", 0, OF_DEVICE(link_layer, FACT_TEXT) },
	{ "State", "state", 0, OF_DEVICE(state, FACT_TEXT) },
	{ "MTU", "MTU", AGAINST_BOTH, OF_DEVICE(mtu, FACT_NUMBER) },
	{ "Link rate", "link rate", AGAINST_BOTH, OF_DEVICE(link_bytes_per_s, FACT_RATE) },
	{ "Bond's members", "bond's members", 0, OF_DEVICE(members, FACT_TEXT) },
	{ "Address", "address", 0, OF_DEVICE(address, FACT_TEXT) },
	{ "GID", "GID", 0, OF_DEVICE(gid, FACT_TEXT) },
	{ "GUID", "GUID", 0, OF_DEVICE(guid, FACT_TEXT) },
	{ "Driver", "driver", AGAINST_BOTH, OF_DEVICE(driver, FACT_TEXT) },
	{ "Firmware", "firmware", AGAINST_BOTH, OF_DEVICE(firmware, FACT_TEXT) },
	{ "PCIe link", "PCIe link", AGAINST_BOTH, OF_DEVICE(pcie, FACT_TEXT) },
	{ "GPU's PCI address", "GPU's PCI address", 0, OF_DEVICE(gpu.bus_id, FACT_TEXT) },
	{ "Path to the GPU", "path to the GPU", AGAINST_BOTH, OF_DEVICE(gpu.path, FACT_TEXT) },
	{ "GPU's PCIe link", "GPU's PCIe link", AGAINST_BOTH, OF_DEVICE(gpu.pcie, FACT_TEXT) },
	{ "ACS", "ACS", AGAINST_FLEET, OF_DEVICE(gpu.acs, FACT_TEXT) },
	{ "IOMMU", "IOMMU", AGAINST_BOTH, OF_DEVICE(gpu.iommu, FACT_TEXT) },
	{ "GPU registration", "GPU registration", AGAINST_BOTH,
	  OF_DEVICE(gpu.registration, FACT_TEXT) },
	{ 0 },
};

struct text fact_text(const struct fact *fact, const struct setup *setup, size_t device)
{
	const struct port port = setup_device(setup, device);
	const void *owner = fact->is_of_device ? (const void *)&port : setup;
	const void *member = (const char *)owner + fact->offset;

	if (fact->style == FACT_TEXT)
		return text_format("%s", *(const char *const *)member);
	double value = *(const double *)member;

	if (fact->style == FACT_BYTES && is_known(value))
		return memory_text(nearest_count(value));
	return unit_text(fact->style == FACT_RATE ? UNIT_BYTES_PER_S : UNIT_COUNT, value);
}
