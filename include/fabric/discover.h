/* Asking libfabric what this host can open for a spec, and why not if nothing. */
#pragma once

#include "fabric/match.h"
#include "result/survey.h"
#include "spec/offer.h"

/* The offers, and libfabric's entry for each. */
struct catalog {
	struct offer_list offers;
	struct fi_info *entries[OFFERS_MAX];
	struct devices ports;
};

/* `near` is the local address of the control connection. */
int catalog_open(struct catalog *catalog, const struct spec *spec, const struct address *near,
		 struct error *err);
void catalog_close(struct catalog *catalog);

/* libfabric's entries, to be freed with fi_freeinfo. "" is any provider. */
struct fi_info *discover_for_spec(const struct spec *spec, enum endpoint endpoint);
struct fi_info *discover_entries(const char *provider, enum endpoint endpoint, enum op op);

/* Why the spec has no offer. */
void explain_no_offer(const struct spec *spec, const struct devices *ports, struct error *err);

/* Why a provider is not listed at all, or verbs has no connected endpoints. */
void explain_provider(const char *provider, const struct devices *ports, char *why,
		      size_t capacity);

/* All that this host can measure, as the "info" command shows it. "" is every provider. */
void survey_take(struct survey *survey, const char *provider, unsigned gpu_kinds);
