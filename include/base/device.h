/* Network devices as the kernel describes them: RDMA ports and IP interfaces. */
#pragma once

#include "base/address.h"

enum { DEVICE_NAME_MAX = 64, DEVICES_MAX = 128, COUNTERS_MAX = 48 };

/* What the system does not tell is empty, or 0. */
struct device {
	char name[DEVICE_NAME_MAX];
	unsigned port; /* from 1 on an RDMA device, and 0 on an IP interface */
	bool active;
	char interface[DEVICE_NAME_MAX];
	char state[32];
	char link_layer[32];
	double bytes_per_s;
	unsigned mtu;
	char driver[32];
	char firmware[64];
	char guid[32];
	char pcie[64];
	char local_cpus[128]; /* a list such as "0-15,32-47" */
};

/* Every port of every RDMA device, up or down. Returns how many. */
size_t device_list_rdma(struct device *devices, size_t capacity);

/* Every IP interface. Returns how many. */
size_t device_list_interfaces(struct device *devices, size_t capacity);

struct device device_of_interface(const char *interface);

/* Whether there is fabric hardware that is not an RDMA device to the kernel (Slingshot). */
bool device_has_other_fabric(void);

/* The GID that stands for an address on an RDMA port. Its index is -1 if there is none. */
struct gid {
	int index;
	struct text text;
};

struct gid device_gid(const struct device *device, const struct address *address);
struct gid device_gid_at(const struct device *device, int index);

enum counter_kind {
	COUNTER_BYTES_SENT,
	COUNTER_BYTES_RECEIVED,
	COUNTER_PACKETS_SENT,
	COUNTER_PACKETS_RECEIVED,
	COUNTER_ERRORS,
	COUNTER_RETRANSMITS,
	COUNTER_CONGESTION,
	COUNTER_KINDS,
};

extern const char *const counter_kind_names[COUNTER_KINDS];

/* One device always lists the same counters in the same order. */
struct counters {
	size_t count;
	struct counter {
		const char *name;
		enum counter_kind kind;
		uint64_t value;
	} each[COUNTERS_MAX];
};

void device_read_counters(const struct device *device, struct counters *counters);
