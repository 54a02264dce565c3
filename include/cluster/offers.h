/* Asking every node how it would run a test, and counting the answers. */
#pragma once

#include "base/set.h"
#include "result/rail_offer.h"
#include "run/coordinator.h"

/* Returns an offer for each rank, or none once the run has been interrupted. */
struct rail_offers offers_gather(struct coordinator *coordinator, const struct spec *spec);

/* `common` gains the ports that most of the `present` nodes have active. */
void offers_add_common_ports(const struct rail_offers *offers, size_t present, struct set *common);

/*
 * Find the nodes whose device is not on the subnet of most, while another of theirs is. Such a node
 * takes that other one if the spec names no device. Otherwise its offer gets the reason.
 */
void offers_mind_subnets(struct coordinator *coordinator, const struct spec *spec,
			 struct rail_offers *offers);

/* What the nodes made of a test, taken together. */
struct choice {
	struct text provider; /* empty if none will do */
	size_t supporters;    /* the nodes that chose that provider */
	uint64_t max_size, exclusions;
	struct size_list sizes;	   /* those that are to be run, which the planner fills in */
	struct set rails;	   /* the devices that the supporters have */
	struct set internal_ports; /* their active ports that cannot reach another node */
	struct set reasons;	   /* why the other nodes cannot run the test */
};

struct choice choice_of(const struct rail_offers *offers);
void choice_free(struct choice *choice);
