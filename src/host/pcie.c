#include "host/pcie.h"

#include <endian.h>
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"

#ifdef HAVE_HWLOC
#include <hwloc.h>
#endif

const char *const pcie_path_names[] = { "", "across sockets", "same socket", "same switch" };

struct bus_id bus_id_of(unsigned domain, unsigned bus, unsigned device, unsigned function)
{
	struct bus_id id = { "" };

	TEXT_APPEND(id.s, "%04x:%02x:%02x.%x", domain, bus, device, function);
	return id;
}

struct bus_id bus_id_parse(const char *text)
{
	static const struct {
		unsigned long most;
		char end;
	} fields[] = { { UINT32_MAX, ':' }, { 0xff, ':' }, { 0x1f, '.' }, { 7, '\0' } };
	bool has_domain = strchr(text, ':') != strrchr(text, ':');
	unsigned values[COUNT_OF(fields)] = { 0 };

	for (size_t i = !has_domain; i < COUNT_OF(fields); i++) {
		size_t digits = strspn(text, "0123456789abcdefABCDEF");
		unsigned long value = strtoul(text, NULL, 16);

		if (!digits || text[digits] != fields[i].end || value > fields[i].most)
			return (struct bus_id){ "" };
		values[i] = (unsigned)value;
		text += digits + 1;
	}
	return bus_id_of(values[0], values[1], values[2], values[3]);
}

struct text pcie_folder(struct bus_id function)
{
	return text_format("/sys/bus/pci/devices/%s", function.s);
}

struct text pcie_link(const char *folder)
{
	struct text link = system_read("%s/current_link_speed", folder);

	if (*link.s)
		TEXT_APPEND(link.s, " x%s", system_read("%s/current_link_width", folder).s);
	return link;
}

static struct text iommu_group(struct bus_id function)
{
	return system_link_name("%s/iommu_group", pcie_folder(function).s);
}

const char *pcie_iommu(struct bus_id function)
{
	struct text type = system_read("%s/iommu_group/type", pcie_folder(function).s);

	if (!*function.s || access(pcie_folder(function).s, F_OK))
		return "";
	if (!*iommu_group(function).s)
		return "off";
	if (!strcmp(type.s, "identity"))
		return "passthrough";
	return *type.s ? "on" : "";
}

#ifdef HAVE_HWLOC
struct pcie_tree *pcie_tree_open(void)
{
	hwloc_topology_t topology;

	if (hwloc_topology_init(&topology))
		return NULL;
	/* A job's CPUs may all be on one socket, and its devices on the other. */
	hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM);
	hwloc_topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
	hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
	if (!hwloc_topology_load(topology))
		return (struct pcie_tree *)topology;
	hwloc_topology_destroy(topology);
	return NULL;
}

void pcie_tree_close(struct pcie_tree *tree)
{
	if (tree)
		hwloc_topology_destroy((hwloc_topology_t)tree);
}

static hwloc_obj_t find(struct pcie_tree *tree, struct bus_id id)
{
	return tree && *id.s ? hwloc_get_pcidev_by_busidstring((hwloc_topology_t)tree, id.s) : NULL;
}

/* hwloc's own function for this does not take I/O objects. NULL if either is. */
static hwloc_obj_t common_ancestor(hwloc_obj_t a, hwloc_obj_t b)
{
	for (; a; a = a->parent)
		for (hwloc_obj_t above = b; above; above = above->parent)
			if (above == a)
				return a;
	return NULL;
}

/* NULL if the firmware does not say which, as in many virtual machines. */
static hwloc_obj_t socket_of(hwloc_topology_t topology, hwloc_obj_t function)
{
	hwloc_const_cpuset_t near = hwloc_get_non_io_ancestor_obj(topology, function)->cpuset;
	hwloc_obj_t socket = NULL;

	while ((socket = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PACKAGE, socket)))
		if (hwloc_bitmap_isincluded(near, socket->cpuset) && !hwloc_bitmap_iszero(near))
			break;
	return socket;
}

struct pcie_route pcie_route(struct pcie_tree *tree, struct bus_id a, struct bus_id b)
{
	hwloc_obj_t ends[] = { find(tree, a), find(tree, b) };
	hwloc_obj_t top = common_ancestor(ends[0], ends[1]);
	struct pcie_route route = { PCIE_UNKNOWN, 0 };

	if (!top)
		return route;
	hwloc_obj_t first = socket_of((hwloc_topology_t)tree, ends[0]);
	hwloc_obj_t second = socket_of((hwloc_topology_t)tree, ends[1]);

	if (top->type == HWLOC_OBJ_BRIDGE &&
	    top->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI)
		route.path = PCIE_SAME_SWITCH;
	else if (first && second)
		route.path = first == second ? PCIE_SAME_SOCKET : PCIE_ACROSS_SOCKETS;
	while ((top = top->parent))
		route.depth++;
	return route;
}

/* A bridge's ACS control register: 0 if it has none, and -1 if that cannot be read. */
static int acs_control(const struct hwloc_pcidev_attr_s *bridge)
{
	struct text folder =
		pcie_folder(bus_id_of(bridge->domain, bridge->bus, bridge->dev, bridge->func));
	int fd = open(text_format("%s/config", folder.s).s, O_RDONLY | O_CLOEXEC), control = -1;
	off_t at = PCI_CFG_SPACE_SIZE;
	uint32_t words[2]; /* the header, and then ACS's capability and control registers */

	if (fd < 0)
		return -1;
	/* The count ends a list that runs in a circle. */
	for (int left = PCI_CFG_SPACE_EXP_SIZE / sizeof(words); left && control < 0; left--) {
		if (pread(fd, words, sizeof(words), at) != sizeof(words))
			break;
		at = PCI_EXT_CAP_NEXT(le32toh(words[0]));
		if (PCI_EXT_CAP_ID(le32toh(words[0])) == PCI_EXT_CAP_ID_ACS)
			control = (int)(le32toh(words[1]) >> 16);
		else if (at < PCI_CFG_SPACE_SIZE)
			control = 0;
	}
	close(fd);
	return control;
}

const char *pcie_acs(struct pcie_tree *tree, struct bus_id a, struct bus_id b)
{
	hwloc_obj_t ends[] = { find(tree, a), find(tree, b) };
	hwloc_obj_t top = common_ancestor(ends[0], ends[1]);
	bool has_read_all = true;

	if (!ends[0] || !ends[1] || pcie_route(tree, a, b).path != PCIE_SAME_SWITCH)
		return "";
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		for (hwloc_obj_t bridge = ends[i]->parent; bridge && bridge != top;
		     bridge = bridge->parent) {
			int control = acs_control(&bridge->attr->bridge.upstream.pci);

			if (control > 0 && control & (PCI_ACS_RR | PCI_ACS_CR))
				return "on";
			has_read_all &= control >= 0;
		}
	}
	if (has_read_all)
		return "off";
	if (!*iommu_group(a).s || !*iommu_group(b).s)
		return "";
	return strcmp(iommu_group(a).s, iommu_group(b).s) ? "on at boot" : "off at boot";
}
#else
struct pcie_tree *pcie_tree_open(void)
{
	return NULL;
}

void pcie_tree_close(struct pcie_tree *tree)
{
	(void)tree;
}

struct pcie_route pcie_route(struct pcie_tree *tree, struct bus_id a, struct bus_id b)
{
	(void)tree, (void)a, (void)b;
	return (struct pcie_route){ PCIE_UNKNOWN, 0 };
}

const char *pcie_acs(struct pcie_tree *tree, struct bus_id a, struct bus_id b)
{
	(void)tree, (void)a, (void)b;
	return "";
}
#endif
