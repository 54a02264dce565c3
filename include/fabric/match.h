/* Tying libfabric's entries, and the names that users type, to the kernel's devices. */
#pragma once

#include <rdma/fabric.h>

#include "host/device.h"
#include "spec/spec.h"

/* An address of format FI_SOCKADDR_IB. It is struct sockaddr_ib, whose header is librdmacm's. */
struct gid_address {
	uint16_t family, partition;
	uint32_t flow;
	uint8_t gid[16];
	uint64_t service, service_mask, scope;
};

/* The device behind an entry (nameless if it has none), and the entry's address on it. */
struct device match_device(const struct fi_info *info, const struct devices *ports,
			   struct address *address);

/* The MTU of the port that match_device gave for this entry, or 0 if it is not known. */
unsigned match_port_mtu(const struct fi_info *info, const struct devices *ports,
			const struct device *port);

/* Whether the entry addresses an InfiniBand port by its GID, in a libfabric where that fails. */
bool match_lacks_ipoib(const struct fi_info *info, const struct device *device);

/*
 * libfabric also lists ports that are down, and RoCE ones that lack an IP address. A port that
 * cannot reach another node is usable only where the spec names its devices.
 */
bool match_is_usable(const struct spec *spec, const struct fi_info *info,
		     const struct device *device);

/* A bit for each item of a --domain list that names this device. An empty list names any. */
uint32_t match_rails(const char *list, const char *domain, const struct device *device,
		     const struct address *address);

/* A bit for each name after a ^ in --domain that stands for this port. */
uint32_t match_exclusions(const struct spec *spec, const struct device *port);

/*
 * Replace "all" in --domain with the name of each port that can be a rail, is not excluded, and is
 * one that the spec's provider drives.
 */
int match_all_ports(struct spec *spec, const struct devices *ports, struct error *err);
