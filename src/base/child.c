#include "base/child.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* A process stuck in a driver ignores even SIGKILL. It is left to the kernel after this long. */
#define KILL_PATIENCE_NS (2 * NS_PER_S)

static void close_others(int one, int another)
{
	DIR *open_files = opendir("/proc/self/fd");

	if (!open_files)
		return;
	for (const struct dirent *entry; (entry = readdir(open_files));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && fd != one && fd != another && fd != dirfd(open_files))
			close(fd);
	}
	closedir(open_files);
}

int child_start(struct child *child, int death_signal, int keep, struct error *err)
{
	pid_t parent = getpid();
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair))
		return error_set(err, "cannot start a process: %s", error_cause(errno).s);
	fflush(NULL);
	pid_t pid = fork();

	if (pid < 0) {
		error_describe(err, STATUS_ERROR, "cannot start a process: %s",
			       error_cause(errno).s);
		close(pair[0]);
		close(pair[1]);
		return -1;
	}
	*child = (struct child){ pid, pair[!pid] };
	close(pair[!!pid]);
	if (pid)
		return 0;
	prctl(PR_SET_PDEATHSIG, death_signal);
	if (getppid() != parent)
		_exit(STATUS_ERROR);
	close_others(child->fd, keep);
	return 0;
}

static bool reap_within(pid_t pid, uint64_t patience_ns, int *status)
{
	uint64_t deadline = clock_now_ns() + patience_ns;

	while (!waitpid(pid, status, WNOHANG)) {
		if (clock_now_ns() >= deadline)
			return false;
		clock_sleep(NS_PER_MS / 2);
	}
	return true;
}

int child_end(pid_t pid, uint64_t patience_ns)
{
	int status = SIGKILL;

	if (!reap_within(pid, child_is_frozen(pid) ? 0 : patience_ns, &status)) {
		kill(pid, SIGKILL);
		reap_within(pid, KILL_PATIENCE_NS, &status);
	}
	return status;
}

bool child_is_frozen(pid_t pid)
{
	siginfo_t info = { 0 };

	return !waitid(P_PID, (id_t)pid, &info, WSTOPPED | WNOHANG | WNOWAIT) && info.si_pid;
}
