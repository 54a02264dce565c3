/* A domain: one thread's hold on one device, with the memory of the lanes on it. */
#pragma once

#include <rdma/fi_domain.h>

#include "fabric/lane.h"
#include "fabric/memory.h"

enum region_kind { REGION_PAYLOAD, REGION_CONTROL, REGION_KINDS };

struct domain {
	/* The caller fills these in. */
	const struct spec *spec;
	struct fi_info *info;
	struct shape shape;
	struct memory_source *source; /* of the payload */
	size_t lanes;
	size_t peers; /* how many each lane may take, one after another */
	bool is_client;

	struct fid_fabric *fabric;
	struct fid_domain *handle;
	struct fid_eq *events;	  /* for connections and multicast */
	struct fid_pep *listener; /* msg, at the server */
	struct fid_ep *shared_receiver;
	struct lane
		*owners[2]; /* with many peers: of the endpoints for flows in, and for flows out */
	struct memory memory[REGION_KINDS];
	struct fid_mr *regions[REGION_KINDS]; /* NULL where each lane has its own */
	const char *registration;	      /* how GPU memory was registered */
	char *stage;			      /* under --verify, the CPU's copy of a GPU's cell */
	size_t inject_limit;
	size_t lanes_opened;
	uint64_t next_key;
};

int domain_open(struct domain *domain, _Atomic uint64_t *progress, struct error *err);
void domain_close(struct domain *domain);

/* Register memory. `endpoint` is the one to bind it to, where the provider demands that. */
int domain_register(struct domain *domain, enum region_kind kind, void *base, size_t bytes,
		    struct fid_ep *endpoint, struct fid_mr **region, struct error *err);

static inline bool domain_demands(const struct domain *domain, int memory_mode)
{
	return domain->info->domain_attr->mr_mode & memory_mode;
}

static inline bool domain_is_connected(const struct domain *domain)
{
	return domain->info->ep_attr->type == FI_EP_MSG;
}

static inline bool domain_joins_group(const struct domain *domain)
{
	return *domain->spec->multicast && !domain->is_client;
}

/* Close any libfabric object that may not have been opened. */
#define CLOSE_OBJECT(object)                                                                       \
	do {                                                                                       \
		if (object)                                                                        \
			fi_close(&(object)->fid);                                                  \
		(object) = NULL;                                                                   \
	} while (0)
