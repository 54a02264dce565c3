/* The parts of the HTML page. Each writes its own <section>, or nothing if it has no matter. */
#pragma once

#include "report/formats.h"

format_writer html_comparison, html_checks, html_charts, html_figures, html_setup;
format_writer html_events, html_departures, html_over_time;

extern const char html_style[];
