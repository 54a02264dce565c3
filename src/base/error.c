#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void error_describe(struct error *err, int status, const char *format, ...)
{
	struct error fresh = { .status = status }; /* an argument may be err's own text */
	va_list args;

	va_start(args, format);
	vsnprintf(fresh.text, sizeof(fresh.text), format, args);
	va_end(args);
	*err = fresh;
}

void error_prefix(struct error *err, const char *format, ...)
{
	char prefix[sizeof(err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(prefix, sizeof(prefix), format, args);
	va_end(args);
	error_describe(err, err->status, "%s%s", prefix, err->text);
}

static int exit_status(int status)
{
	return status == STATUS_UNSUPPORTED ? STATUS_ERROR : status;
}

int status_worse(int a, int b)
{
	return MAX(exit_status(a), exit_status(b));
}

int error_report(const struct error *err)
{
	complain("%s", err->text);
	return exit_status(err->status);
}

void complain(const char *format, ...)
{
	char raw[2048], safe[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	fprintf(stderr, "fabperf: %s\n", text_escape(safe, sizeof(safe), raw));
}
