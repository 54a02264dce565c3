/* The bounds of the endpoint cache, which an agent and its coordinator both keep to. */
#pragma once

enum {
	KEPT_PATHS_MAX = 8,
	KEPT_MEETINGS_MAX = 256, /* of one path; its address vector has room for this many peers */
};
