/* A trial: one spec, run over one session. Its steps are shared by measure.c and its helpers. */
#pragma once

#include "model/offer.h"
#include "result/sample.h"
#include "session/session.h"

struct trial {
	struct session *session;
	const struct spec *spec;
	struct spec fitted; /* where `spec` points, once -d all or the path has changed it */
	bool takes_all_ports;

	/* Known once the ends have agreed. */
	char provider[64], fabric[RAILS_MAX * 64];
	enum endpoint endpoint;
	struct path_limits limits;
	struct layout layout;
	bool keys_may_differ;

	uint64_t largest_worked; /* the largest size that is known to get through */
	struct strings warnings; /* for every result */
	struct setup setups[ENDS];
	struct sample samples[ENDS]; /* the latest */
};

void trial_init(struct trial *trial, struct session *session, const struct spec *spec);
void trial_close(struct trial *trial);

/* Read each end's latest "open" or "sample". */
void trial_take_setups(struct trial *trial);
void trial_take_samples(struct trial *trial);

/* Agree on a path, open it at both ends, and prove that it works. */
int trial_open(struct trial *trial, struct error *err);

/* Under -d all, name this host's ports in the trial's spec. */
int ports_name_all(struct trial *trial, struct error *err);

/* Once both ends are open: warn of the active ports that are left out, or fail under -d all. */
int ports_check_unused(struct trial *trial, struct error *err);

/* A pass goes through these in order. Awaiting gives 1 when it is done, and 0 at `until_ns`. */
void trial_start(struct trial *trial, struct pass *pass);
int trial_await(struct trial *trial, uint64_t until_ns, struct error *err);
int trial_finish(struct trial *trial, const struct pass *pass, struct error *err);

/* All that comes before a measured pass, and is not counted. It may narrow the pass's window. */
int trial_prepare(struct trial *trial, struct pass *pass, struct error *err);

/* What an end had sent at its last sample, on one device or on ALL_RAILS. */
struct reading trial_reading(const struct trial *trial, enum end end, size_t rail);

/* A result that says what is being measured, where, and how. `pass` may be NULL. */
void account_begin(const struct trial *trial, const struct pass *pass, struct result *result);

/* Add the figures of the last sample. */
void account_finish(const struct trial *trial, const struct pass *pass, struct result *result);

/* Add a warning for each thing that may have spoiled the figures. */
void caveats_add(const struct trial *trial, struct result *result);

/* The periods of a pass under --interval. */
struct intervals {
	uint64_t started_ns, closed_at_ns;
	struct reading readings[ENDS];
};

/* End a period at the last sample, and add it to the result. */
const struct part *intervals_close(struct intervals *intervals, const struct trial *trial,
				   struct result *result);
