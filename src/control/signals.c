#include "control/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/output.h"

/* The handlers of libinfinipath and libpsm2 exit with status 1, and may leave a backtrace file. */
static const int taken_over[] = { SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGILL, SIGABRT };

static sigset_t taken_over_set(void)
{
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(taken_over); i++)
		sigaddset(&set, taken_over[i]);
	return set;
}

void signals_hold(void)
{
	sigset_t set = taken_over_set();

	sigprocmask(SIG_BLOCK, &set, NULL);
}

void signals_reset(void)
{
	sigset_t faults = taken_over_set();

	for (size_t i = 0; i < COUNT_OF(taken_over); i++)
		signal(taken_over[i], SIG_DFL);
	sigdelset(&faults, SIGINT);
	sigdelset(&faults, SIGTERM);
	sigprocmask(SIG_UNBLOCK, &faults, NULL);
	signal(SIGCHLD, SIG_DFL); /* if it was ignored, no child could be waited for */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

int signals_open(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP); /* unless under nohup */
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

int signals_check(int signals, struct error *err)
{
	struct signalfd_siginfo info;

	if (signals < 0 || read(signals, &info, sizeof(info)) != sizeof(info))
		return 0;
	output_interrupt((int)info.ssi_signo);
	return error_with(err, STATUS_SIGNAL + (int)info.ssi_signo, "interrupted by %s",
			  info.ssi_signo == SIGINT    ? "SIGINT"
			  : info.ssi_signo == SIGTERM ? "SIGTERM"
						      : "SIGHUP");
}

int poll_timeout(uint64_t until_ns)
{
	uint64_t now = clock_now_ns();

	return until_ns > now ? (int)MIN((until_ns - now - 1) / NS_PER_MS + 1, 60000) : 0;
}

int signals_wait(int signals, int fd, short events, uint64_t until_ns, struct error *err)
{
	struct pollfd waits[] = { { signals, POLLIN, 0 }, { fd, events, 0 } };

	do {
		poll(waits, COUNT_OF(waits), poll_timeout(until_ns));
		if (waits[0].revents && signals_check(signals, err))
			return -1;
	} while (!waits[1].revents && clock_now_ns() < until_ns);
	return waits[1].revents != 0;
}
