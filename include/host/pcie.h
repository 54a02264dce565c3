/* The PCIe tree: how two functions reach each other, and the settings that slow that down. */
#pragma once

#include "base/text.h"

/* From the farthest to the nearest. */
enum pcie_path { PCIE_UNKNOWN, PCIE_ACROSS_SOCKETS, PCIE_SAME_SOCKET, PCIE_SAME_SWITCH };
extern const char *const pcie_path_names[]; /* the first is empty */

/* A function's address, as the kernel writes it: "0000:3b:00.0". Empty if it is not known. */
struct bus_id {
	char s[20];
};

struct bus_id bus_id_of(unsigned domain, unsigned bus, unsigned device, unsigned function);

/* In either letter case, with a domain of any width or with none. Empty if it is malformed. */
struct bus_id bus_id_parse(const char *text);

/* NULL without hwloc. That is a tree too, on which every path is unknown. */
struct pcie_tree *pcie_tree_open(void);
void pcie_tree_close(struct pcie_tree *tree);

struct pcie_route {
	enum pcie_path path;
	unsigned depth; /* of the place where the two meet; the deeper, the nearer */
};

struct pcie_route pcie_route(struct pcie_tree *tree, struct bus_id a, struct bus_id b);

/*
 * Whether the switch between two functions sends their traffic up to the CPU: "on" or "off". Only
 * root can read that. Others get "on at boot" or "off at boot", by the kernel's IOMMU groups.
 * Empty if neither tells, or if they share no switch.
 */
const char *pcie_acs(struct pcie_tree *tree, struct bus_id a, struct bus_id b);

/* "on", "passthrough" or "off"; or empty. */
const char *pcie_iommu(struct bus_id function);

/* "16.0 GT/s PCIe x16", for a function's folder under /sys; or empty. */
struct text pcie_link(const char *folder);
struct text pcie_folder(struct bus_id function);
