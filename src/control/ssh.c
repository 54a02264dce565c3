#include "control/ssh.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/system.h"
#include "base/units.h"
#include "control/askpass.h"
#include "spec/hostlist.h"

#define DEFAULT_COMMAND "ssh -T -x -o BatchMode=yes -o ConnectTimeout=10"
#define LOGIN_MARK "fabperf-login"
#define OUTPUT_MARK "fabperf agent: ready "
#define ERRORS_MARK "fabperf agent: started"
#define LOGIN_SLOT_NS (10 * NS_PER_S)	/* after which a stuck login holds no other back */
#define SSHD_PATIENCE_NS (5 * NS_PER_S) /* for a host that is up to start its sshd */
#define EXIT_PATIENCE_NS (3 * NS_PER_S)
#define CARD_PATIENCE_NS (120 * NS_PER_S)

enum {
	DEFAULT_FANOUT = 10, /* past its MaxStartups of 10, a jump host's sshd drops connections */
	COMMAND_BYTES = 8 * PATH_MAX + 64, /* the program twice, if each byte of it is a quote */
	EVENTS_AT_ONCE = 64,
	READ_BYTES = 64 << 10, /* all that a pipe holds */
};

static bool is_host_name(const char *name)
{
	for (const char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && !strchr(LOGIN_PUNCTUATION, *c))
			return false;
	return *name != '-' && *host_of_login(name) != '-';
}

int ssh_check(const struct contact *contact, const struct strings *names, struct error *err)
{
	const struct ssh_options *ssh = &contact->ssh;

	if (!names->count && (ssh->is_wanted || ssh->command || ssh->program || ssh->fanout))
		return error_usage(err,
				   "--%s needs hosts to start: --ssh with a HOST, or for a cluster "
				   "--hosts or --hostfile",
				   ssh->is_wanted ? "ssh"
				   : ssh->command ? "ssh-command"
				   : ssh->program ? "remote-program"
						  : "ssh-fanout");
	if (names->count && contact->port != DEFAULT_PORT)
		return error_usage(err, "--port is a server's, and through ssh there is none; give "
					"sshd's port in ~/.ssh/config, or in --ssh-command");
	if (ssh->program && strlen(ssh->program) >= PATH_MAX)
		return error_usage(err, "--remote-program is longer than a path can be");
	list_for_each(name, *names)
		if (!is_host_name(*name))
			return error_usage(err, "'%.80s' is not a host's name", *name);
	return 0;
}

/* Its first line sets apart what the profile has printed. Every release can tell its version. */
static char *remote_command(const char *named)
{
	char own[PATH_MAX] = "", *command = allocate(COMMAND_BYTES, 1);
	const char *program = named;

	if (!program)
		program = readlink("/proc/self/exe", own, sizeof(own) - 1) > 0 ? own : "fabperf";
	text_append(command, COMMAND_BYTES, "echo " LOGIN_MARK " &&");
	text_append_word(command, COMMAND_BYTES, program);
	text_append(command, COMMAND_BYTES, " --version && exec");
	text_append_word(command, COMMAND_BYTES, program);
	text_append(command, COMMAND_BYTES, " " SSH_AGENT_FLAG);
	return command;
}

struct ssh *ssh_open(const struct ssh_options *options, const struct strings *names,
		     uint64_t timeout_ns, const char *timeout_flag)
{
	struct ssh *ssh = allocate(1, sizeof(*ssh) + names->count * sizeof(*ssh->hosts));

	*ssh = (struct ssh){ .events = epoll_create1(EPOLL_CLOEXEC),
			     .remote_command = remote_command(options->program),
			     .fanout = options->fanout ? options->fanout : DEFAULT_FANOUT,
			     .timeout_ns = timeout_ns,
			     .timeout_flag = timeout_flag,
			     .count = names->count };
	if (asprintf(&ssh->local_command, "exec %s \"$@\"",
		     options->command ? options->command : DEFAULT_COMMAND) < 0)
		out_of_memory();
	for (size_t i = 0; i < names->count; i++)
		ssh->hosts[i] = (struct ssh_host){ string_new(names->each[i]), .out.fd = -1,
						   .errors.fd = -1 };
	return ssh;
}

static int watch(const struct ssh *ssh, const struct ssh_host *host, int operation, int fd)
{
	struct epoll_event event = { EPOLLIN, { .u64 = (uint64_t)(host - ssh->hosts) } };

	return epoll_ctl(ssh->events, operation, fd, &event);
}

static void close_stream(const struct ssh *ssh, const struct ssh_host *host,
			 struct ssh_stream *stream)
{
	if (stream->fd < 0)
		return;
	watch(ssh, host, EPOLL_CTL_DEL, stream->fd);
	close(stream->fd);
	stream->fd = -1;
}

static void settle(struct ssh *ssh, struct ssh_host *host)
{
	watch(ssh, host, EPOLL_CTL_DEL, host->out.fd);
	host->state = SSH_SETTLED;
	*LIST_ADD(ssh->settled) = (size_t)(host - ssh->hosts);
}

/* What ssh adds when a jump host or sshd has given the real cause in the line before. */
static bool is_consequence(const char *line)
{
	return strstr(line, "Connection closed by") || strstr(line, "stdio forwarding failed");
}

static void take_error(struct ssh_host *host, const char *line)
{
	if (host->errors.is_agents)
		complain("%s: %s", host_of_login(host->name), line);
	else if (strstr(line, ERRORS_MARK))
		host->errors.is_agents = true;
	else if (*host->last_error && is_consequence(line))
		TEXT_APPEND(host->last_error, "; %s", line);
	else
		TEXT_COPY(host->last_error, line);
}

/* The mark has the locked-memory limit, and then sshd's SSH_CONNECTION, if there is one. */
static void take_output(struct ssh_host *host, const char *line)
{
	char facing[64] = "", address[64] = "", *rest;

	TEXT_COPY(host->last_output, line);
	if (host->has_run_command && !fnmatch("fabperf [0-9]*", line, 0))
		TEXT_COPY(host->version, strchr(line, ' ') + 1);
	if (strstr(line, LOGIN_MARK)) {
		host->has_run_command = true;
		*host->last_output = '\0';
	}
	if (strncmp(line, OUTPUT_MARK, strlen(OUTPUT_MARK)) != 0)
		return;
	host->out.is_agents = true;
	host->locked_memory_bytes = strtoull(line + strlen(OUTPUT_MARK), &rest, 10);
	sscanf(rest, "%63s %*s %63s", facing, address);
	host->facing = address_parse(facing);
	host->address = address_parse(address);
}

/* Gives how many bytes came, or -1 at the end of the stream. A long line counts as several. */
static ssize_t read_lines(struct ssh_host *host, struct ssh_stream *stream,
			  void (*take)(struct ssh_host *host, const char *line))
{
	char bytes[READ_BYTES];
	ssize_t got = read(stream->fd, bytes, sizeof(bytes));

	for (ssize_t i = 0; i < got; i++) {
		bool ends_line = bytes[i] == '\n' || bytes[i] == '\r' || !bytes[i];

		if (!ends_line)
			stream->line[stream->length++] = bytes[i];
		if (stream->length && (ends_line || stream->length == sizeof(stream->line) - 1)) {
			stream->line[stream->length] = '\0';
			stream->length = 0;
			take(host, stream->line);
		}
	}
	return got > 0 ? got : got && errno == EAGAIN ? 0 : -1;
}

/* Each is a process group, with any proxy that it has started. Gives its wait status. */
static int end_client(struct ssh_host *host, uint64_t patience_ns)
{
	pid_t pid = host->pid;

	if (!pid)
		return 0;
	host->pid = 0;

	int status = child_end(pid, patience_ns);

	if (WIFSIGNALED(status))
		kill(-pid, SIGTERM);
	return status;
}

static void fail(struct ssh *ssh, struct ssh_host *host, const struct error *why)
{
	TEXT_COPY(host->failure, why->text);
	settle(ssh, host);
	close_stream(ssh, host, &host->out);
	close_stream(ssh, host, &host->errors);
	end_client(host, 0);
}

/* A jump host tells only its resolver's words, as glibc or musl has them. */
static bool is_unknown_name(const char *line)
{
	return !fnmatch("*@(Could not resolve host|service not known|in name resolution|"
			"No address associated|Name does not resolve|failed: Try again)*",
			line, FNM_EXTMATCH);
}

/* A pod's name, and then its sshd, come a while after it starts. No other failure is tried again.
 */
static bool pause_if_starting(const struct ssh *ssh, struct ssh_host *host)
{
	uint64_t now = clock_now_ns(), waited_ns = now - host->first_try_ns;
	bool is_unknown = is_unknown_name(host->last_error), was_unknown = host->was_unknown;
	uint64_t patience_ns = is_unknown || was_unknown ? ssh->timeout_ns
							 : MIN(ssh->timeout_ns, SSHD_PATIENCE_NS);

	if (!ssh->tries_again || host->state != SSH_LOGGING_IN || waited_ns >= patience_ns ||
	    (!is_unknown && !strstr(host->last_error, ": Connection refused")))
		return false;
	if (host->try_ns == host->first_try_ns || is_unknown > was_unknown)
		complain("%s: %s; trying again for up to %s", host_of_login(host->name),
			 is_unknown ? "its name does not resolve" : "its sshd does not listen",
			 time_text(patience_ns).s);
	close_stream(ssh, host, &host->out);
	close_stream(ssh, host, &host->errors);
	host->state = SSH_PAUSED;
	host->was_unknown |= is_unknown;
	host->try_ns = now + MIN(patience_ns - waited_ns, waited_ns / 8 + NS_PER_S / 4);
	*host->last_error = '\0';
	return true;
}

/* ssh has one exit status for all its failures, so its last line has to tell them apart. */
static void explain_exit(struct ssh_host *host, struct error *why)
{
	int status = end_client(host, NS_PER_S);

	read_lines(host, &host->errors, take_error);
	if (!*host->last_error)
		TEXT_COPY(host->last_error, host->last_output);
	if (!*host->last_error)
		TEXT_APPEND(host->last_error, "%s %d", WIFEXITED(status) ? "exit status" : "signal",
			    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
	if (host->has_run_command)
		error_describe(why, STATUS_ERROR,
			       "the program is missing there, or does not run (%s); install it, "
			       "or give its path with --remote-program",
			       host->last_error);
	else if (host->state == SSH_LOGGED_IN)
		error_describe(why, STATUS_ERROR,
			       "ssh got in, but the account runs no command (%s); check its shell, "
			       "its profile and any forced command",
			       host->last_output);
	else if (strstr(host->last_error, "Permission denied ("))
		error_describe(why, STATUS_ERROR,
			       "it asks for a password, or refuses the key (%s); set up a key that "
			       "needs no typing",
			       host->last_error);
	else if (is_unknown_name(host->last_error))
		error_describe(why, STATUS_ERROR,
			       "its name does not resolve (%s); check its spelling",
			       host->last_error);
	else
		error_describe(why, STATUS_ERROR,
			       "ssh did not get in (%s); check that the host is up, and that "
			       "ssh %s asks nothing",
			       host->last_error, host->name);
}

static void read_host(struct ssh *ssh, struct ssh_host *host)
{
	struct error why;

	if (read_lines(host, &host->errors, take_error) < 0)
		close_stream(ssh, host, &host->errors);
	if (host->state >= SSH_PAUSED)
		return;

	ssize_t got = read_lines(host, &host->out, take_output);

	if (got > 0)
		host->state = SSH_LOGGED_IN;
	if (got >= 0 && !host->out.is_agents)
		return;
	if (*host->version && strcmp(host->version, PACKAGE_VERSION) != 0) {
		error_describe(&why, STATUS_ERROR,
			       "it has fabperf %s, and this host has " PACKAGE_VERSION
			       "; install the same version, or give its path with --remote-program",
			       host->version);
		fail(ssh, host, &why);
	} else if (got < 0) {
		explain_exit(host, &why);
		if (!pause_if_starting(ssh, host))
			fail(ssh, host, &why);
	} else {
		settle(ssh, host);
	}
}

void ssh_read(struct ssh *ssh)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	int count = epoll_wait(ssh->events, events, EVENTS_AT_ONCE, 0);

	for (int i = 0; i < count; i++)
		read_host(ssh, &ssh->hosts[events[i].data.u64]);
}

/* With no terminal, it cannot ask for a password, and Ctrl-C reaches only the coordinator. */
static _Noreturn void run_client(const struct ssh *ssh, const char *host, int fd, int errors)
{
	sigset_t none;

	setsid();
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	unsetenv("SSH_CONNECTION");
	askpass_arrange();
	fcntl(fd, F_SETFL, 0);
	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	execl("/bin/sh", "sh", "-c", ssh->local_command, "sh", host, ssh->remote_command, NULL);
	_exit(STATUS_ERROR);
}

static int start_client(struct ssh *ssh, struct ssh_host *host, struct error *err)
{
	struct child child;
	int errors[2];

	host->state = SSH_LOGGING_IN;
	host->try_ns = clock_now_ns();
	host->first_try_ns = host->first_try_ns ?: host->try_ns;
	if (pipe2(errors, O_CLOEXEC))
		return error_set(err, "cannot start ssh: %s", error_cause(errno).s);
	host->errors.fd = errors[0];
	fcntl(errors[0], F_SETFL, O_NONBLOCK);

	int rc = child_start(&child, SIGTERM, errors[1], err);

	if (!rc && !child.pid)
		run_client(ssh, host->name, child.fd, errors[1]);
	close(errors[1]);
	if (rc)
		return -1;
	host->pid = child.pid;
	host->out.fd = child.fd;
	if (watch(ssh, host, EPOLL_CTL_ADD, child.fd) || watch(ssh, host, EPOLL_CTL_ADD, errors[0]))
		return error_set(err, "cannot wait for ssh: %s", error_cause(errno).s);
	return 0;
}

/* Fail those whose time is up. Gives how many logins are under way. */
static size_t keep_time(struct ssh *ssh)
{
	uint64_t now = clock_now_ns();
	size_t logins = 0;
	struct error why;

	while (ssh->oldest < ssh->started && ssh->hosts[ssh->oldest].state == SSH_SETTLED)
		ssh->oldest++;
	for (struct ssh_host *host = ssh->hosts + ssh->oldest; host < ssh->hosts + ssh->started;
	     host++) {
		logins += host->state == SSH_LOGGING_IN && now - host->try_ns < LOGIN_SLOT_NS;
		if (host->state >= SSH_PAUSED || now - host->try_ns < ssh->timeout_ns)
			continue;
		error_describe(
			&why, STATUS_ERROR,
			"%s within %s; check that the host is up, and that its shell profile "
			"and file systems do not hang (or raise %s)",
			host->state == SSH_LOGGED_IN ? "ssh got in, but the program did not start"
						     : "ssh got no answer",
			time_text(ssh->timeout_ns).s, ssh->timeout_flag);
		fail(ssh, host, &why);
	}
	return logins;
}

struct ssh_host *ssh_next(struct ssh *ssh)
{
	struct error why;

	/* Each host has its first try before any has another. */
	for (size_t logins = keep_time(ssh), i = ssh->oldest;
	     logins < ssh->fanout && i < ssh->count;) {
		struct ssh_host *host =
			&ssh->hosts[ssh->started < ssh->count ? ssh->started++ : i++];

		if (host->try_ns && (host->state != SSH_PAUSED || host->try_ns > clock_now_ns()))
			continue;
		logins++;
		if (start_client(ssh, host, &why))
			fail(ssh, host, &why);
	}
	return ssh->settled.count ? &ssh->hosts[ssh->settled.each[--ssh->settled.count]] : NULL;
}

void ssh_close(struct ssh *ssh)
{
	uint64_t until_ns = clock_now_ns() + EXIT_PATIENCE_NS;

	if (!ssh)
		return;
	for (struct ssh_host *host = ssh->hosts; host < ssh->hosts + ssh->started; host++) {
		bool has_agent = host->out.fd < 0;

		close_stream(ssh, host, &host->out);
		end_client(host, has_agent ? until_ns - MIN(until_ns, clock_now_ns()) : 0);
		read_lines(host, &host->errors, take_error);
		close_stream(ssh, host, &host->errors);
	}
	for (size_t i = 0; i < ssh->count; i++)
		string_free(ssh->hosts[i].name);
	close(ssh->events);
	free(ssh->settled.each);
	free(ssh->local_command);
	free(ssh->remote_command);
	free(ssh);
}

struct channel ssh_connect(struct ssh_host *host, json_t *card, const struct token *token,
			   uint64_t patience_ns)
{
	struct channel channel = channel_on(host->out.fd, patience_ns);
	struct error ignored; /* the next read tells of a failure */

	channel.skips_text = true; /* from what a profile has left running */
	host->out.fd = -1;
	json_put_text(card, "type", "card");
	json_put_count(card, "timeout_ns", patience_ns);
	json_put_text(card, "near", address_text(&host->address).s);
	json_object_set_new(card, "token", token_to_json(token));
	for (char **variable = environ; *variable; variable++)
		if (!strncmp(*variable, "FI_", 3))
			json_append_at(card, "environment", json_hex(*variable, strlen(*variable)));
	channel_send(&channel, card, &ignored);
	return channel;
}

static int take_stream(int standard)
{
	int fd = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	fcntl(fd, F_SETFL, O_NONBLOCK);
	dup2(STDERR_FILENO, standard);
	return fd;
}

static void adopt_environment(const json_t *variables)
{
	for (size_t i = 0; i < json_array_size(variables); i++) {
		size_t length = json_string_length(json_array_get(variables, i));
		char *name = allocate(length + 1, 1), *value = name;

		if (json_read_hex(json_array_get(variables, i), name, &length) &&
		    strsep(&value, "=") && value)
			setenv(name, value, true);
		free(name);
	}
}

json_t *ssh_answer(struct channel *channel, struct token *token, int signals, struct error *err)
{
	const char *connection = getenv("SSH_CONNECTION");
	json_t *card;

	system_lift_limit(RLIMIT_MEMLOCK);
	dprintf(STDERR_FILENO, "\n" ERRORS_MARK "\n");
	dprintf(STDOUT_FILENO, "\n" OUTPUT_MARK "%" PRIu64 " %s\n", system_locked_memory_limit(),
		connection ? connection : "");

	/* A provider that prints must not reach the channel, nor a worker hold it open. */
	*channel = channel_on(take_stream(STDIN_FILENO), 0);
	channel->write_fd = take_stream(STDOUT_FILENO);
	if (channel_await(channel, signals, clock_now_ns() + CARD_PATIENCE_NS, &card, err) <= 0) {
		error_describe(err, STATUS_USAGE,
			       SSH_AGENT_FLAG " is what --hosts and --ssh run, and no job came");
		return NULL;
	}
	token_adopt(token, json_at(card, "token"));
	adopt_environment(json_at(card, "environment"));
	return card;
}
