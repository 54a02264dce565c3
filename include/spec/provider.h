/* The provider table: all that fabperf knows of a provider beyond what libfabric reports. */
#pragma once

#include "host/device.h"
#include "spec/spec.h"

enum medium { MEDIUM_ADAPTER, MEDIUM_SOCKETS, MEDIUM_MEMORY };

/* As libfabric's FI_VERSION, whose header this layer does not use. */
#define LIBFABRIC(major, minor) ((uint32_t)(major) << 16 | (minor))
#define NOT_MENDED UINT32_MAX

enum provider_fault {
	FAULT_ATOMIC_OPERANDS, /* on msg endpoints, an operand's address is sent for its value */
	FAULT_TWO_ATOMICS,     /* it crashes with two atomics in flight */
	FAULT_NO_WRITEDATA,    /* fi_writedata is missing, although cq_data_size is set */
	FAULT_NO_INJECT_WRITEDATA, /* fi_inject_writedata is a null pointer */
	FAULT_NO_WRITEMSG_DATA,	   /* fi_writemsg refuses CQ data */
	FAULT_ANY_TYPE,	     /* it lists whatever endpoint type is asked for, and has only rdm */
	FAULT_NO_COMPLETION, /* one-sided calls complete only with FI_COMPLETION in op_flags */
	FAULT_OWN_TAGS,	     /* its tagged messages have a form that no other version reads */
	FAULT_NO_DMABUF,     /* it takes the description of a dma-buf for an address and a length */
	FAULT_UNREAD_CLOSE,  /* it can crash if a connection closes on an unread message */
	FAULT_NO_GID,	     /* it lists addresses of format FI_SOCKADDR_IB, and fails on them */
	FAULTS,
};

/* What to tell a user who has run into something. */
enum advice {
	ADVICE_OPEN,	  /* its domain does not open */
	ADVICE_BLOCK,	  /* it has no file to sleep on */
	ADVICE_WRITEDATA, /* FAULT_NO_WRITEDATA */
	ADVICE_KEYS,	  /* the ends have, or may have, different keys */
	ADVICES,
};

/* A variable that is set before libfabric's first call, unless the user has set it. */
struct setting {
	const char *name, *value;
	enum {
		SET_ALWAYS,
		SET_FOR_ON_DEMAND,
		SET_FOR_XRC,
		SET_FOR_FABPERF, /* not with a stock tool, whose end would then differ */
	} when;
};

/* Zero is a provider that does just what its attributes say, on an adapter of its own. */
struct provider {
	const char *name; /* a core, such as "tcp", or a core and a layer: "tcp;ofi_rxm" */
	enum medium medium;

	/* Choosing it. */
	unsigned rank;	    /* among those that need not be named, from 1 for the best */
	bool is_expected;   /* "info" says why it is missing */
	bool is_emulation;  /* slow, so it counts only when it is named in full */
	bool is_datagram;   /* without -e, sends use its dgram endpoint */
	const char *fabric; /* the default, where it has several on each device */

	/* Its devices. */
	const char *driver;	   /* how their kernel driver's name starts */
	const char *unit_prefix;   /* domains that end in N are the device with this name and N */
	const char *unit_variable; /* this, and not the domain, chooses the device */
	bool is_verbs;		   /* it takes any RDMA port, and has XRC and on-demand paging */
	bool is_srd;		   /* its rdm endpoints use the transport that perftest calls SRD */
	bool needs_ip;		   /* all but its datagrams connect through rdma_cm */

	/* Its settings. */
	struct setting settings[4];
	const char *must_match[3];  /* variables in which the ends may not differ */
	uint32_t eager_version;	    /* the one libfabric in which its eager limit can be raised */
	bool unifies_progress;	    /* it is known to run well with FI_PROGRESS_CONTROL_UNIFIED */
	const char *shm_variable;   /* unless 0, rdm on its default fabric has a path by shm */
	struct setting common_tags; /* mends FAULT_OWN_TAGS, and breaks a peer that has it */
	const char *writedata_variable; /* from libfabric 2.5, this mends FAULT_NO_WRITEDATA */

	/* Ends can talk only if they have the same key, which the first of these variables gives.
	 */
	const char *key_variables[4];
	const char *common_key; /* one that any two processes may take, if there is such */

	/* Its limits. */
	bool ignores_batches;
	bool signals_every_send;
	bool ignores_traffic_class;
	bool ignores_source; /* it connects from whichever address the route gives */
	bool spins_when_blocked;
	bool directs_only_tagged;  /* despite FI_DIRECTED_RECV, fi_recv takes any peer's message */
	bool loops_by_shm;	   /* traffic from an adapter to itself never reaches it */
	bool copies;		   /* rxm over an adapter, which would move the data by itself */
	bool scatters_writes;	   /* a write's last byte may be placed before the rest */
	bool delivery_is_slow;	   /* and without it, a completion shows arrival at the adapter */
	bool closes_regions_first; /* an endpoint cannot be closed while one is bound to it */
	bool drops_peers;	   /* it closes its connection to a peer whose address is removed */
	bool names_are_files;	   /* it opens whatever file an endpoint's name stands for */

	/* GPU data up to these sizes may pass through host memory. rxm's follow from `copies`. */
	uint64_t staged_send_bytes, staged_rma_bytes;
	bool can_require_p2p; /* else it would stage all, where the adapter cannot reach the GPU */
	bool gdrcopy_needs_address; /* its small sends are slow from a dma-buf */

	uint32_t mended_in[FAULTS];  /* the first libfabric without each fault */
	uint32_t sends_prefix_since; /* on its default fabric, FI_MSG_PREFIX is sent as data */
	const char *advice[ADVICES];
};

/* It ends with a row that has no name. */
extern const struct provider provider_table[];

/* The row of that name, else that of its core, else one that is all zero. */
const struct provider *provider_of(const char *name);

/* "tcp;ofi_rxm" has the core "tcp". */
struct text provider_core(const char *name);

/* How tables name it: by its fabric, where that is not the provider's default one. */
struct text provider_label(const char *name, const char *fabric);

/* The provider that was made for an RDMA port. */
const struct provider *provider_for_port(const struct device *port);

/* Whether it can run on an RDMA port, if only through the port's IP interface. */
bool provider_drives(const char *name, const struct device *port);

/* What the user chose with --provider, or FI_PROVIDER, where it may be a list. Else empty. */
const char *provider_named(const struct spec *spec);

static inline bool provider_is_named(const struct spec *spec)
{
	return *provider_named(spec);
}

/* Whether it works only between processes of one host. */
static inline bool provider_is_local(const char *name)
{
	return provider_of(name)->medium == MEDIUM_MEMORY;
}

/* Whether it drives an adapter of its own, and not the kernel's sockets or shared memory. */
static inline bool provider_has_adapter(const char *name)
{
	return provider_of(name)->medium == MEDIUM_ADAPTER;
}
