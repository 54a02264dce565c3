/*
 * What libfabric's verbs provider cannot be asked for: a traffic class, relaxed ordering, and the
 * MTU of a second port. The program defines a few of rdma-core's functions itself, so that
 * libfabric calls those, and passes each call on. verbs.list exports them.
 */
#pragma once

#include "host/device.h"

struct verbs_tuning {
	/* The caller fills these in. All zeros changes nothing. */
	bool sets_class;
	uint8_t class_byte; /* IP's: a DSCP, and then two bits for ECN */
	bool may_tell_dscp; /* newer bnxt_re drivers tell the DSCP in place of the byte */
	bool relaxes_ordering;

	/* What has come of that. */
	bool has_relaxed, has_connected;
	bool class_is_told; /* irdma, for one, does not tell a queue pair's class */
	uint8_t told_dscp;  /* of the first connection with a wrong class, or else of the last */
};

/* The connections and registrations from now on follow `tuning`, and are recorded in it. */
void verbs_follow(struct verbs_tuning *tuning);
void verbs_forget(const struct verbs_tuning *tuning); /* before it is freed */

/* Returns 0 if it is not known. */
unsigned verbs_port_mtu(const struct device *port);
