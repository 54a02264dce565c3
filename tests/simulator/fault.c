#include "fault.h"

/* How long ago it last began. */
static uint64_t age_ns(const struct fault *fault, uint64_t at_ns)
{
	return (at_ns - fault->from_ns) % fault->every_ns;
}

bool fault_is_on(const struct fault *fault, uint64_t at_ns)
{
	return at_ns >= fault->from_ns && age_ns(fault, at_ns) < fault->for_ns;
}

uint64_t fault_next_change_ns(const struct fault *fault, uint64_t after_ns)
{
	if (after_ns < fault->from_ns)
		return fault->from_ns;
	uint64_t span_ns = fault_is_on(fault, after_ns) ? fault->for_ns : fault->every_ns;

	return span_ns == NEVER ? NEVER : after_ns - age_ns(fault, after_ns) + span_ns;
}
