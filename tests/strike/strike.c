/*
 * Preloaded into a rank, this strikes it as a chosen request arrives, before the rank acts on it.
 *
 * STRIKE_AT lists the requests to wait for, in order, such as "offers go go:freeze". A word may
 * end in a colon and a fault: freeze, kill, kill-worker, or cut, which takes STRIKE_LINK down.
 * STRIKE_LOG names a file that gets a line for each request and each fault, after the time on the
 * monotonic clock. In rank 0, the messages that count are those of the first rank to join.
 */
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const char *plan;
static pid_t rank_pid; /* its workers inherit the library, and are passed the same requests */
static int control_fd = -1;

__attribute__((constructor)) static void read_plan(void)
{
	plan = getenv("STRIKE_AT");
	rank_pid = getpid();
}

static void note(const char *word)
{
	const char *path = getenv("STRIKE_LOG");
	FILE *log = path ? fopen(path, "a") : NULL;
	struct timespec now;

	if (!log)
		abort();
	clock_gettime(CLOCK_MONOTONIC, &now);
	fprintf(log, "%lld.%09ld %s\n", (long long)now.tv_sec, now.tv_nsec, word);
	fclose(log);
}

static void signal_workers(int number)
{
	FILE *children = fopen("/proc/thread-self/children", "r");
	char pid[16];

	if (!children)
		abort();
	while (fscanf(children, "%15s", pid) == 1)
		kill((pid_t)strtol(pid, NULL, 10), number);
	fclose(children);
}

static void signal_rank(int number)
{
	signal_workers(number);
	kill(rank_pid, number);
}

static void take_link_down(void)
{
	const char *name = getenv("STRIKE_LINK");
	struct ifreq link = { 0 }; /* with no flags, and so without IFF_UP */
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	snprintf(link.ifr_name, sizeof(link.ifr_name), "%s", name ? name : "");
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &link))
		abort();
	close(fd);
}

static void strike(const char *fault)
{
	note(fault);
	if (!strcmp(fault, "freeze"))
		signal_rank(SIGSTOP);
	else if (!strcmp(fault, "kill"))
		signal_rank(SIGKILL);
	else if (!strcmp(fault, "kill-worker"))
		signal_workers(SIGKILL);
	else if (!strcmp(fault, "cut"))
		take_link_down();
	else
		abort();
}

static void take_request(const char *type)
{
	char word[64];
	int length = 0;

	if (strcmp(type, "beat") != 0)
		note(type);
	if (sscanf(plan, "%63s%n", word, &length) != 1)
		return;
	char *fault = word;

	if (strcmp(strsep(&fault, ":"), type) != 0)
		return;
	plan += length;
	if (fault)
		strike(fault);
}

/* A message's body is read by itself. The control connection is the first to bring a hello. */
static void inspect(int fd, const char *bytes, size_t length)
{
	static const char key[] = "\"type\":\"";
	const char *at = memmem(bytes, length, key, strlen(key));
	char type[32] = "";

	if (!at)
		return;
	at += strlen(key);
	for (size_t i = 0; i + 1 < sizeof(type) && at < bytes + length && *at != '"'; i++)
		type[i] = *at++;
	if (control_fd < 0 && !strcmp(type, "hello"))
		control_fd = fd;
	else if (fd == control_fd)
		take_request(type);
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
	ssize_t got = syscall(SYS_read, fd, buf, nbytes);

	if (got > 0 && plan && getpid() == rank_pid)
		inspect(fd, buf, (size_t)got);
	return got;
}
