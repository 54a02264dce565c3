/* Knowing the stock perftest at the other end, with which no test can run. */
#include "compat/perftest.h"

#include <ctype.h>

/* It opens with its version, "6.06", or under --dont_xchg_versions with a LID, "001f". */
bool perftest_is_stock(const uint8_t *bytes)
{
	bool is_version = bytes[1] == '.' && isdigit(bytes[0]) && isdigit(bytes[2]);

	return is_version || (isxdigit(bytes[0]) && isxdigit(bytes[1]) && isxdigit(bytes[2]) &&
			      isxdigit(bytes[3]));
}

void perftest_describe_stock(const char *peer, struct error *err)
{
	error_describe(err, STATUS_ERROR,
		       "%s is the stock perftest, which trades queue-pair numbers that libfabric "
		       "does not expose; run fabperf at both ends",
		       peer);
}
