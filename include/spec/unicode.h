/* Text files, in the encodings that editors save them in. */
#pragma once

#include "base/error.h"

/* UTF-8, UTF-16 or Windows-1252, with any line ends, as UTF-8 with \n. The caller frees it. */
char *unicode_decode(const void *bytes, size_t length, struct error *err);

/* The same, with the spaces, dashes and quotes of word processors made plain. */
char *unicode_decode_plain(const void *bytes, size_t length, struct error *err);
