/* The physical links under a network interface: which they are, their state, and their errors. */
#pragma once

#include "base/text.h"

enum { LINK_LIST_MAX = 256 };

/* Each list is like "eth2, eth3". */
struct links {
	char names[LINK_LIST_MAX]; /* the interface itself, a VLAN's parent, or a bond's members */
	char down[LINK_LIST_MAX];
	size_t count;	    /* 0 if the interface is hidden, as it may be in a container */
	double bytes_per_s; /* of those neither down nor on standby; 0 if /sys does not tell */
	double connection_bytes_per_s; /* the most of that which one connection can take */
	bool are_blind;	  /* a virtual function or a bridge counts none of a cable's errors */
	bool are_stacked; /* on one of another network namespace, as a macvlan or a veth is */
};

/* Unless `adapter` is empty, a link that has another RDMA device is left out. */
struct links links_under(const char *interface, const char *adapter);

enum link_count {
	LINK_CRC_ERRORS,
	LINK_RX_ERRORS, /* most drivers count the CRC errors here too, but bnxt_en does not */
	LINK_TX_ERRORS,
	LINK_CARRIER_DOWNS,
	LINK_FEC_UNCORRECTED,
	LINK_PAUSES_SENT,
	LINK_PAUSES_RECEIVED,
	LINK_COUNTS,
};

/*
 * Read a link from its `folder` under /sys. If that is empty or missing, ask the kernel about this
 * network namespace. A count that is not told is NOT_SET. Returns false if the link is down or
 * gone.
 */
bool link_read(const char *name, const char *folder, uint64_t counts[LINK_COUNTS]);

/* Add the counts of FEC and of pause frames. Returns false if the driver tells neither. */
bool link_ask_ethtool(const char *name, uint64_t counts[LINK_COUNTS]);

/* Its folder under /sys, which may be that of another network namespace. */
static inline struct text link_folder(const char *name)
{
	return text_format("/sys/class/net/%s", name);
}
