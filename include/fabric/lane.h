/*
 * A lane: one endpoint with its queue and its buffers, tied to one endpoint at the peer. Lanes to
 * many peers share an endpoint, and each keeps its own buffers and completions.
 */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>

#include "spec/plan.h"

enum {
	NAME_BYTES_MAX = 1024,
	KEY_BYTES_MAX = 256,
	PAGE_ALIGNMENT = 4096,
	SCRATCH_BYTES = 64, /* room for a control message, a path probe or an atomic's operands */
	LANE_TAG = 1234,    /* every tagged message's; fi_pingpong expects this one */
};

/* Registered memory, divided into cells of `lane->cell_bytes`. */
struct area {
	char *base;
	size_t bytes;
	void *descriptor;
};

/* One outstanding operation. Its address is the operation's context. */
struct slot {
	struct fi_context2 context; /* the provider's to use */
	struct slot *next;
	bool receives;
	uint32_t confirms; /* how many messages its completion proves to have arrived */
	uint64_t sequence;
	char *buffer;
	void *descriptor;
	char *scratch;
	struct lane *lane;
	size_t length; /* that it completed with, while it waits in its lane's `sorted` */
};

/* The parts of one lane's memory, and how many slots it has. */
struct shape {
	size_t prefix;	    /* bytes that the provider wants in front of a receive */
	size_t send_prefix; /* the same or, as on verbs, 0 */
	size_t largest;	    /* message */
	size_t cell_bytes, scratch_bytes;
	size_t transmit_slots, receive_slots;
	size_t cells;	       /* in each of `out` and `in`. With 1, every slot shares it */
	size_t receive_stride; /* between receive buffers */
	size_t area_bytes, control_bytes;
	size_t lead_bytes;  /* in front of a domain's first area */
	size_t area_stride; /* from one area to the next; unlike their size, each end's own affair
			     */
};

struct domain;

struct lane {
	struct fid_ep *endpoint;
	struct fid_ep *receiver; /* the endpoint, or a shared receive context */
	struct fid_cq *queue;
	fi_addr_t peer;
	fi_addr_t source;      /* of what it receives: the peer on a shared endpoint, else any */
	struct slot *free;     /* transmit slots */
	struct slot *unposted; /* receive slots */
	size_t receive_bytes;  /* the length that every receive is posted with */
	size_t inject_below;   /* shorter messages are injected */
	bool tagged;
	bool is_selective;	   /* only a post with flags can ask for a completion */
	bool writes_take_receives; /* FI_RX_CQ_DATA */

	struct area out; /* sends and writes come from here, and the peer reads it */
	struct area in;	 /* receives, the peer's writes and our reads land here */
	void *scratch_descriptor;
	uint64_t fence_flags; /* the completion level that shows a write to have arrived */
	struct {
		uint64_t out, in, key;
		bool key_is_mapped;
	} remote;

	struct shape shape;
	struct domain *domain;
	const struct fi_info *info;
	struct fid_av *addresses;
	struct fid_mc *group;
	struct fid_mr *regions[2]; /* its own, where it does not share the domain's */
	struct fid_mr *payload_region;
	uint64_t region_offset; /* of `out`, in that region */
	struct slot *slots;
	int wait_fd;
	bool has_peer;	    /* in its address vector */
	json_t *past_peers; /* those that have stayed there: each one's address, by its name */
	char *stage; /* under --verify on a GPU, a cell in which the CPU fills and checks; else NULL
		      */

	struct lane
		*owner; /* the lane that opens the endpoint and its queue: itself, unless shared */
	struct fid_cq *provider_queue; /* the same as `queue`, unless shared */
	struct {
		struct fid_cq queue;
		struct slot *first, *last;
	} sorted; /* its own completions, of those that have been read from a shared queue */
};

struct endpoint_name {
	size_t length;
	uint32_t format;
	_Alignas(8) uint8_t bytes[NAME_BYTES_MAX + 8]; /* zeros follow it, for string names */
};

/* What a peer needs to read or write a lane's memory. */
struct lane_access {
	uint64_t out, in, key;
	size_t raw_length; /* of the raw key, which replaces `key` under FI_MR_RAW */
	uint64_t raw_base;
	uint8_t raw[KEY_BYTES_MAX];
};

struct shape lane_shape(const struct spec *spec, const struct layout *layout,
			const struct fi_info *info);

/* Take the domain's next share of memory. The endpoint comes with `lane_start`. */
int lane_open(struct lane *lane, struct domain *domain, struct error *err);

/* Open the endpoint that `info` describes, register memory and post the receives. */
int lane_start(struct lane *lane, struct fi_info *info, struct error *err);

/* The same for a lane that receives multicast. Its name is then the group's, with its own port. */
int lane_start_in_group(struct lane *lane, struct error *err);
void lane_close(struct lane *lane);

/* Let the provider read what has arrived since the last run, before a connection closes. */
void lane_settle(struct lane *lane);

/* Copy into or out of its areas, which may be on a GPU. */
int lane_copy(const struct lane *lane, void *to, const void *from, size_t bytes, struct error *err);

/* Take the owner's endpoint, with a `queue` that gives only this lane's completions. */
void lane_share(struct lane *lane);

int lane_name(const struct lane *lane, struct endpoint_name *name, struct error *err);

/*
 * Connected lanes dial the peer, or answer. Connectionless ones learn its name, and can take
 * another peer in its place later.
 */
int lane_connect(struct lane *lane, const struct endpoint_name *peer, struct error *err);

int lane_grant_access(const struct lane *lane, struct lane_access *access, struct error *err);
int lane_adopt_access(struct lane *lane, struct lane_access *access, struct error *err);
