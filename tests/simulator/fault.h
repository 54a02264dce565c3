/* A planted fault: what it does, to which component, and when. */
#pragma once

#include "base/util.h"

#define NEVER UINT64_MAX

enum effect {
	EFFECT_SLOW,  /* it carries only a share of its rate */
	EFFECT_LATE,  /* latency through it is so many times longer */
	EFFECT_LOSSY, /* it loses a share of the packets, which a host's port counts as errors */
	EFFECT_BUSY,  /* the measuring thread gets only a share of its CPU */

	/* From here on, a test that meets the fault may stall or fail. */
	EFFECT_CORRUPT,
	EFFECT_DEAD, /* it drops everything in silence */
	EFFECT_DOWN, /* the same, and a host's port shows it */

	/* From here on, the rank goes silent too. */
	EFFECT_CUT, /* all its links are down, the control connection's too */
	EFFECT_FROZEN,
	EFFECT_KILLED,
};

enum component {
	COMPONENT_HOST,	   /* its ports */
	COMPONENT_BUS,	   /* the PCIe link that its ports share */
	COMPONENT_PAIR,	   /* only the traffic between two hosts */
	COMPONENT_LEAF,	   /* the switch itself, and so the ports of all its hosts */
	COMPONENT_UPLINKS, /* of a leaf */
	COMPONENT_SPINE,
};

enum { WAY_OUT = 1, WAY_IN = 2, WAY_BOTH = WAY_OUT | WAY_IN };

struct fault {
	enum effect effect;
	double amount;

	enum component component;
	bool *hosts;	      /* for each: whether it is the component, or is behind it */
	uint64_t rail, spine; /* NOT_SET for all */
	unsigned ways;	      /* seen from those hosts; of a pair, from the first */
	uint64_t size;	      /* of the only messages that it harms, or NOT_SET */
	bool needs_gpu;	      /* it harms only buffers in GPU memory */

	/* It begins at `from_ns` of the run, or else when its host gets its `request`th request. */
	uint64_t from_ns, request;
	uint64_t for_ns, every_ns; /* NEVER if it does not end, or does not come again */
};

bool fault_is_on(const struct fault *fault, uint64_t at_ns);

/* When it next begins or ends after that time, or NEVER. */
uint64_t fault_next_change_ns(const struct fault *fault, uint64_t after_ns);

static inline bool fault_overlaps(const struct fault *fault, uint64_t from_ns, uint64_t to_ns)
{
	return fault_is_on(fault, from_ns) || fault_next_change_ns(fault, from_ns) <= to_ns;
}

static inline bool fault_is_steady(const struct fault *fault)
{
	return !fault->from_ns && fault->for_ns == NEVER;
}

static inline bool fault_disrupts(const struct fault *fault)
{
	return fault->effect >= EFFECT_CORRUPT;
}

static inline bool fault_blocks(const struct fault *fault)
{
	return fault->effect >= EFFECT_DEAD;
}

static inline bool fault_silences(const struct fault *fault)
{
	return fault->effect >= EFFECT_CUT;
}

static inline bool fault_is_on_rail(const struct fault *fault, uint64_t rail)
{
	return fault->rail == NOT_SET || fault->rail == rail;
}

/* Whether its component is in its hosts' own ports, or between those and their memory. */
static inline bool fault_is_at_hosts(const struct fault *fault)
{
	return fault->component != COMPONENT_PAIR && fault->component < COMPONENT_UPLINKS;
}
