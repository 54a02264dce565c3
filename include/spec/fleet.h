/* The options that only the cluster command has. */
#pragma once

#include "base/list.h"
#include "spec/limits.h"

enum pairing_kind {
	PAIRING_DEFAULT,
	PAIRING_ALL,
	PAIRING_RANDOM,
	PAIRING_BISECTION,
	PAIRING_GIVEN
};
enum { NODES_MAX = 65536 };

enum pattern_kind {
	PATTERN_PAIRS,
	PATTERN_BISECTION,
	PATTERN_RING,
	PATTERN_INCAST,
	PATTERN_ALLTOALL,
};
enum rails_use { RAILS_DEFAULT = -1, RAILS_APART, RAILS_TOGETHER };

/* Indexed by the enums above, and NULL-terminated. As a load, PATTERN_PAIRS is "none". */
extern const char *const pattern_names[], *const load_names[], *const rails_names[];

/* Those that each section has for itself. */
struct pattern_options {
	enum pattern_kind kind, load;
	enum rails_use rails;
	uint64_t load_size; /* or 0 */
};

struct fleet_options {
	struct rendezvous {
		char host[256]; /* empty: use PMIx */
		uint64_t port;	/* or 0 */
	} rendezvous;
	const char *hosts, *hostfile;
	struct strings ssh_hosts;    /* read from either, with their users */
	uint64_t startup_timeout_ns; /* or 0 */

	struct pairs {
		enum pairing_kind kind;
		uint64_t partners;
	} pairs;
	const char *pairs_file, *topology;
	uint64_t seed, concurrency;

	struct limit least_bandwidth; /* a share of the fleet's median */
	double most_latency;	      /* a multiple of it, or 0 */
	const char *expected_hosts;
	uint64_t expected_devices;
	const char *retest;
	uint64_t nodes; /* for --dry-run */
};

struct value_kind;

extern const struct value_kind value_rendezvous; /* struct rendezvous */
extern const struct value_kind value_pairs;	 /* struct pairs */
extern const struct value_kind value_factor;	 /* a double above 1 */
