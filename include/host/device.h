/* Network devices as the kernel describes them: RDMA ports and IP interfaces. */
#pragma once

#include "base/address.h"
#include "base/list.h"
#include "host/link.h"
#include "host/pcie.h"

enum { DEVICE_NAME_MAX = 64 };

/* What the system does not tell is empty, or 0. */
struct device {
	char name[DEVICE_NAME_MAX];
	unsigned port;	   /* from 1 on an RDMA device, and 0 on an IP interface */
	bool has_siblings; /* its device has other ports */
	bool active;
	bool is_internal; /* it cannot reach another node, like a port that manages NVSwitches */
	char interface[DEVICE_NAME_MAX];
	struct links links; /* of an IP interface, or of a port on Ethernet */
	char state[32];
	char link_layer[32];
	double bytes_per_s;	 /* nominal, as the port reports it */
	double data_bytes_per_s; /* what the line code leaves of that, where it is less */
	unsigned mtu;
	char driver[32];
	char firmware[64];
	char guid[32];
	struct bus_id bus_id;
	char pcie[64];
	char pcie_switch[20];  /* the address of the nearest one above it */
	unsigned numa_node;    /* its number plus 1 */
	char local_cpus[2048]; /* a list such as "0-15,32-47", or "0,2,4,6" */
};

/* As --domain names it: "mlx5_0", or "mlx4_0:2" on a device with several ports. */
struct text device_port_name(const struct device *device);

/* Whether a device is this RDMA port, or the port's IP interface. */
bool device_is_on(const struct device *device, const struct device *port);

bool device_is_infiniband(const struct device *device);
bool device_is_roce(const struct device *device);

static inline bool device_can_be_rail(const struct device *port)
{
	return port->active && !port->is_internal;
}

/* Free `each`. */
struct devices {
	struct device *each;
	size_t count;
};

struct devices devices_read_interfaces(void);

/*
 * Every port of every RDMA device, up or down, with mlx5_2 before mlx5_10. A Slingshot NIC counts
 * as a device with one port.
 */
struct devices devices_read_ports(void);

struct device device_of_interface(const char *interface);

/* The GID that stands for an address on an RDMA port. Its index is -1 if there is none. */
struct gid {
	int index;
	struct text text;
};

struct gid device_gid(const struct device *device, const struct address *address);
struct gid device_gid_at(const struct device *device, int index);
