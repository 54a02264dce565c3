#include "compat/compat.h"

#include <string.h>

const struct stock_tool stock_tools[] = {
	{ "fi_pingpong", pingpong_main },   { "ib_send_bw", perftest_main },
	{ "ib_write_bw", perftest_main },   { "ib_read_bw", perftest_main },
	{ "ib_atomic_bw", perftest_main },  { "ib_send_lat", perftest_main },
	{ "ib_write_lat", perftest_main },  { "ib_read_lat", perftest_main },
	{ "ib_atomic_lat", perftest_main }, { NULL, NULL },
};

/* Sites install builds under such names as ib_write_bw_nongdr. */
front_end *front_end_named(const char *name)
{
	for (const struct stock_tool *tool = stock_tools; tool->name; tool++)
		if (!strncmp(tool->name, name, strlen(tool->name)))
			return tool->main;
	return NULL;
}
