#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static const struct wording native = {
	(const struct spelling[]){ { "endpoint", "-e" }, { 0 } },
	.remedies = { [ERROR_ENDPOINT_TYPE] = "choose with -e",
		      [ERROR_NO_WRITEDATA] = "use --op write",
		      [ERROR_SHARED_CPU] =
			      "allow more CPUs, or choose them with --cpu and --peer-cpu",
		      [ERROR_SLOWER_PORT] = "choose with -d, or take them with -d all" },
};

const struct wording *wording = &native;

struct text wording_flag(const char *option)
{
	for (const struct spelling *each = wording->spellings; each->option; each++)
		if (!strcmp(each->option, option))
			return text_format("%s", each->flag);
	return *option && wording == &native ? text_format("--%s", option) : (struct text){ "" };
}

void error_make(struct error *err, int status, enum error_code code, const char *option,
		const char *format, ...)
{
	struct error fresh = { .status = status, .code = code }; /* an argument may be err's own */
	const char *remedy = wording->remedies[code];
	struct text flag = wording_flag(option);
	va_list args;

	va_start(args, format);
	text_append_args(fresh.cause, sizeof(fresh.cause), format, args);
	va_end(args);
	TEXT_COPY(fresh.option, option);
	TEXT_APPEND(fresh.text, "%s%s%s%s%s", flag.s, *flag.s ? ": " : "", fresh.cause,
		    remedy ? "; " : "", remedy ? remedy : "");
	*err = fresh;
}

void error_prefix(struct error *err, const char *format, ...)
{
	struct error fresh = { .status = err->status, .code = err->code };
	va_list args;

	va_start(args, format);
	text_append_args(fresh.text, sizeof(fresh.text), format, args);
	va_end(args);
	TEXT_APPEND(fresh.text, "%s", err->text);
	*err = fresh;
}

static int exit_status(int status)
{
	return status == STATUS_UNSUPPORTED ? STATUS_ERROR : status;
}

struct text error_cause(int number)
{
	int resource = number == EMFILE	  ? RLIMIT_NOFILE
		       : number == ENOMEM ? RLIMIT_AS
					  : RLIMIT_NPROC;
	struct text text = text_format("%s", strerror(number));
	struct rlimit limit;

	if (getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return text;
	if (number == ENOMEM)
		TEXT_APPEND(text.s, " (ulimit -v is %zu MiB; raise it)",
			    (size_t)(limit.rlim_cur / MIB));
	else if (number == EMFILE || number == EAGAIN)
		TEXT_APPEND(text.s, " (ulimit -%c is %zu; raise it)", number == EMFILE ? 'n' : 'u',
			    (size_t)limit.rlim_cur);
	return text;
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
	char raw[2048] = "", safe[4096];
	va_list args;

	va_start(args, format);
	text_append_args(raw, sizeof(raw), format, args);
	va_end(args);
	fprintf(stderr, "fabperf: %s\n", text_escape(safe, sizeof(safe), raw));
}
