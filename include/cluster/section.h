/* What a section asks of a job, as far as that is known before anything runs. */
#pragma once

#include "plan/pattern.h"
#include "spec/acceptance.h"

/* Whether it is measured as a whole. If not, it is part of the sweep of pairs. */
bool section_is_pattern(const struct section *section);

/* The pattern that it measures or, in a latency test, that of its load. */
static inline enum pattern_kind section_pattern(const struct section *section)
{
	return section->spec.test == TEST_LAT ? section->pattern.load : section->pattern.kind;
}

/* Whether a screen of it would be shorter than its own test. */
bool section_can_be_brief(const struct section *section);

/* Whether it looks for something that only much traffic shows, such as a corrupt byte. */
bool section_seeks_rare_faults(const struct section *section);

/* The most rails that a pair may run at once in its sweep. */
size_t section_rails_at_once(const struct section *section, const struct pairing *pairing);

/* It has a result for each way and size, and each takes this many steps. */
size_t section_pattern_ways(const struct section *section);
size_t section_pattern_steps(const struct section *section, const struct pairing *pairing);

/* The stream of its load to each of a node's partners, on the path of `latency`. */
struct spec section_load_spec(const struct section *section, const struct spec *latency,
			      size_t partners);

/* What a node must be able to open for the pattern, on the path of `spec`. */
struct spec section_flows_spec(const struct section *section, const struct spec *spec);

/* These refuse options that the pattern cannot honour, and a job that is too small for it. */
int section_check_pattern(const struct section *section, struct error *err);
int section_check_nodes(const struct section *section, size_t nodes, struct error *err);
int sections_check_nodes(const struct acceptance *acceptance, size_t nodes, struct error *err);

/* Whether any has a pattern whose partners --seed can change. */
bool sections_take_seed(const struct acceptance *acceptance);
