/* What each end could open for a spec, and how the two agree on one path. */
#pragma once

#include <jansson.h>

#include "host/device.h"
#include "spec/provider.h"

enum { OFFERS_MAX = 512 };

#define NO_KEY "default"

/* One provider and endpoint type, on one address of one device. */
struct offer {
	char provider[64]; /* as resolved, such as "tcp;ofi_rxm" */
	char fabric[64];
	enum endpoint endpoint;
	uint32_t protocol, protocol_version, address_format;
	char domain[DEVICE_NAME_MAX];
	char port[DEVICE_NAME_MAX]; /* its RDMA port, as --domain names it, if it has one */
	struct address address;	    /* the device's, also where the provider does not use IP */
	bool is_near;		    /* it holds the control connection's address */
	uint32_t rails;		    /* a bit for each item of --domain that it matches */
	uint64_t max_size, receive_queue;
	bool one_at_a_time; /* it cannot have two of the operation in flight */
	bool lacks_writedata;
	char key[40]; /* its VNI or job key, NO_KEY, or empty if the provider has no such thing */
	bool can_be_eager; /* it takes a layout's `eager_bytes` */
	bool has_own_tags; /* FAULT_OWN_TAGS, which it mends if a layout says so */
};

/* In libfabric's order of preference. */
struct offer_list {
	char libfabric[16];
	bool has_fabric_hardware;
	char fabric_trouble[512]; /* why that hardware offers nothing, if it does not */
	size_t count;
	struct offer each[OFFERS_MAX];
};

json_t *offer_list_to_json(const struct offer_list *list);
void offer_list_from_json(struct offer_list *list, const json_t *json);

struct circumstances {
	bool own_peer;	     /* no HOST was given */
	bool same_host;	     /* with or without a HOST */
	bool provider_named; /* by --provider or FI_PROVIDER */
};

/* For each device of the test, an index into each end's list. */
struct agreement {
	size_t rails;
	size_t client[RAILS_MAX], server[RAILS_MAX];
};

int offers_agree(const struct spec *spec, const struct offer_list *client,
		 const struct offer_list *server, struct circumstances circumstances,
		 struct agreement *agreement, struct error *err);
