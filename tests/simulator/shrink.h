/* Making a scenario that breaks a rule as small as it can be, and still break it. */
#pragma once

#include "oracle.h"

/* The caller frees the text. */
char *shrink(const char *text, enum breach breach);
