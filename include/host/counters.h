/* A device's traffic and trouble counters, sorted into the kinds that a result reports. */
#pragma once

#include "base/list.h"
#include "host/device.h"

enum { COUNTERS_MAX = 64 };

/* What a result calls the count of links that went down, whatever the device does. */
#define LINK_DOWNS "link_downed"

/* The reason that errors are uncounted where a device never sees its link. It is no warning. */
#define LINK_IS_HIDDEN                                                                             \
	"no counter of the link itself can be read, as in a container, on a bridge or on a "       \
	"virtual function"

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

/* What a counter of errors tells of. */
enum error_cause {
	CAUSE_LINK,
	CAUSE_LINK_DOWN,
	CAUSE_RETRAINING,
	CAUSE_CHECKSUM, /* a packet arrived damaged, but not in a way that its last link counts */
	CAUSE_PATH,	/* an operation failed, which a fault anywhere on its way can bring about */
};

struct counter_type {
	const char *name;
	enum counter_kind kind;
	enum error_cause cause;
	uint64_t most;	      /* where it stops, or 0 */
	bool counts_words;    /* of 4 bytes */
	const char *harmless; /* a counter of those of its events that are no trouble */
};

/* All zeros is a device that has not been read. A counter keeps its place from then on. */
struct counters {
	bool is_up;	    /* its link */
	bool sees_link;	    /* a counter of the link's own errors was read */
	bool lacks_ethtool; /* the driver tells ethtool of neither FEC nor pause frames */
	size_t count;
	struct counter {
		const struct counter_type *type;
		uint64_t value;
		int64_t total; /* since the first reading, whatever resets there were */
		unsigned resets;
	} each[COUNTERS_MAX];
};

/* A device on one link gets that link's errors too. A bond's members each have their own. */
void counters_update(struct counters *counters, const struct device *device);
void counters_update_member(struct counters *counters, const char *member);

/* How long the kernel may answer from a copy of a driver's counters, by CLOCK_MONOTONIC_COARSE. */
uint64_t counters_lifespan_ns(const struct device *device);

/* How far one has moved since `before`, which is an earlier copy of `now`. */
static inline uint64_t counter_change(const struct counters *now, const struct counters *before,
				      size_t index)
{
	return (uint64_t)MAX(now->each[index].total - before->each[index].total, 0);
}

static inline bool counter_is_stuck(const struct counter *counter)
{
	return counter->type->most && counter->value == counter->type->most;
}

/* The traffic of several devices. Free `each`. */
struct device_traffics {
	struct device_traffic {
		struct text name;
		double of_kind[COUNTER_ERRORS];
	} * each;
	size_t count;
};

struct device_traffics traffic_of_ports(const struct devices *ports);
struct device_traffics traffic_of_interfaces(void);
