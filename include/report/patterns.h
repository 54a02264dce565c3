/* A cluster run's patterns and its latency under load, in words that every format shares. */
#pragma once

#include "report/formats.h"

/* Lines that each have a name, such as "total", and a sentence. Free them. */
struct variables pattern_facts(const struct result *result);

format_writer patterns_print, html_patterns;
