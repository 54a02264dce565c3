/*
 * The writers are processes, not threads. A worker that is forked from a process with threads pays
 * for atomic operations in the C library's locks and system calls, and so would its figures.
 */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/units.h"

#define STALL_NS NS_PER_S

enum { TICK_MS = 10, CHUNK_BYTES = 64 << 10 };

/* Shared with the writer process, which alone changes it. */
struct progress {
	_Atomic size_t queued;
	_Atomic bool has_overflowed;
	_Atomic uint64_t written_at_ns;
};

struct writer {
	struct child child; /* its pid is 0 once it has ended */
	struct progress *progress;
	struct stat file;
	int error;
};

struct stream {
	struct writer *writer; /* its own, or that of a standard stream to the same file */
	struct writer own;
	bool is_unconfirmed; /* its last write was accepted, so a later fault has to be reported */
	struct stream *next;
	char name[];
};

/* Global, as the standard streams are. */
static struct {
	struct stream *streams; /* newest first, so standard error is last */
	struct stream *out, *errors;
	FILE *plain_stdout, *plain_stderr;
	int signal;
	uint64_t signal_at_ns;
} output;

/* The writer process. */

struct queue {
	char *ring;
	size_t start, length;
	uint64_t dropped;
};

/* Once it is full it takes nothing until it is empty, which leaves one gap and not many. */
static void queue_add(struct queue *queue, const char *bytes, size_t size)
{
	size_t end = (queue->start + queue->length) % OUTPUT_QUEUE_BYTES;
	size_t first = MIN(size, OUTPUT_QUEUE_BYTES - end);

	if (queue->dropped || queue->length + size > OUTPUT_QUEUE_BYTES) {
		queue->dropped += size;
		return;
	}
	memcpy(queue->ring + end, bytes, first);
	memcpy(queue->ring, bytes + first, size - first);
	queue->length += size;
}

static void queue_remove(struct queue *queue, size_t size, bool has_messages)
{
	queue->length -= size;
	queue->start = queue->length ? (queue->start + size) % OUTPUT_QUEUE_BYTES : 0;
	if (queue->length || !queue->dropped || !has_messages)
		return;
	queue->length = (size_t)sprintf(queue->ring,
					"\nfabperf: %s of output was dropped: nobody was reading\n",
					memory_text(queue->dropped).s);
	queue->dropped = 0;
}

static void on_alarm(int number)
{
	(void)number;
}

/* It stays through the signals that stop its parent, whose last lines are still to come. */
static void take_only_alarms(void)
{
	sigset_t others;

	sigfillset(&others);
	sigdelset(&others, SIGALRM);
	sigprocmask(SIG_SETMASK, &others, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
}

/* Other programs share a descriptor's O_NONBLOCK, so an alarm cuts these calls short instead. */
static ssize_t write_briefly(int *to, const char *path, const struct queue *queue)
{
	size_t size = MIN(MIN(queue->length, OUTPUT_QUEUE_BYTES - queue->start), PIPE_BUF);

	ualarm(TICK_MS * 1000, TICK_MS * 1000);
	if (*to < 0)
		*to = open(path, O_WRONLY | O_NOCTTY);

	ssize_t written = *to < 0 ? -1 : write(*to, queue->ring + queue->start, size);

	ualarm(0, 0);
	return written < 0 && (errno == EINTR || errno == EAGAIN) ? 0 : written;
}

/* Gives 0 or an errno value. `fd` is a standard descriptor, or names a file that is not open yet.
 */
static int run_writer(int from, int fd, struct progress *progress)
{
	struct queue queue = { .ring = malloc(OUTPUT_QUEUE_BYTES) };
	struct text path = text_format("/proc/self/fd/%d", fd);
	int to = fcntl(fd, F_GETFL) & O_PATH ? -1 : fd;
	char chunk[CHUNK_BYTES];

	while (queue.ring && (from >= 0 || queue.length)) {
		struct pollfd waits[] = { { from, POLLIN, 0 },
					  { queue.length ? to : -1, POLLOUT, 0 } };
		bool must_open = to < 0 && queue.length;
		ssize_t size;

		poll(waits, COUNT_OF(waits), must_open ? 0 : -1);
		if (waits[0].revents && (size = read(from, chunk, sizeof(chunk))) > 0)
			queue_add(&queue, chunk, (size_t)size);
		else if (waits[0].revents)
			from = -1;
		progress->has_overflowed |= queue.dropped > 0;
		if (waits[1].revents || must_open) {
			if ((size = write_briefly(&to, path.s, &queue)) < 0)
				_exit(errno);
			if (size)
				progress->written_at_ns = clock_now_ns();
			queue_remove(&queue, (size_t)size, fd == STDERR_FILENO);
		}
		progress->queued = queue.length;
	}
	return queue.ring ? 0 : ENOMEM;
}

/* The program's side of a writer. */

static int writer_start(struct writer *writer, int fd)
{
	struct error ignored;

	writer->progress = mmap(NULL, sizeof(*writer->progress), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (writer->progress == MAP_FAILED || child_start(&writer->child, SIGKILL, fd, &ignored))
		return -1;
	if (!writer->child.pid) {
		take_only_alarms();
		prctl(PR_SET_NAME, "fabperf-writer");
		_exit(run_writer(writer->child.fd, fd, writer->progress));
	}
	setsockopt(writer->child.fd, SOL_SOCKET, SO_SNDBUF, &(int){ CHUNK_BYTES }, sizeof(int));
	fcntl(writer->child.fd, F_SETFL, 0); /* children expect a standard error that blocks */
	return 0;
}

void output_interrupt(int number)
{
	if (output.signal)
		return;
	output.signal = number;
	output.signal_at_ns = clock_now_ns();
}

static bool must_give_up(const struct writer *writer)
{
	static const int stopping[] = { SIGHUP, SIGINT, SIGTERM };
	uint64_t written_at_ns = writer->progress->written_at_ns;
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < COUNT_OF(stopping); i++)
		if (sigismember(&pending, stopping[i]))
			output_interrupt(stopping[i]);
	return output.signal && clock_now_ns() - MAX(output.signal_at_ns, written_at_ns) > STALL_NS;
}

/* Wait a tick at most for `events`, and note whether the writer has ended. */
static void writer_wait(struct writer *writer, short events)
{
	struct pollfd wait = { writer->child.fd, events, 0 };

	poll(&wait, 1, TICK_MS);
	if (wait.revents & POLLHUP) {
		int status = child_end(writer->child.pid, STALL_NS);

		writer->error = WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
		writer->child.pid = 0;
	} else if (must_give_up(writer)) {
		child_end(writer->child.pid, 0);
		writer->error = ECANCELED;
		writer->child.pid = 0;
	}
}

/* Gives 0 or an errno value. */
static int writer_send(struct writer *writer, const char *bytes, size_t size, bool may_wait)
{
	while (size && writer->child.pid) {
		bool waits = may_wait && writer->progress->queued > OUTPUT_QUEUE_BYTES / 2;
		ssize_t sent =
			waits ? 0
			      : send(writer->child.fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent <= 0) {
			writer_wait(writer, waits ? 0 : POLLOUT);
			continue;
		}
		bytes += sent;
		size -= (size_t)sent;
	}
	return writer->error;
}

/* Streams. */

static int stream_error(const struct stream *stream)
{
	return stream->writer->progress->has_overflowed ? ENOBUFS : stream->writer->error;
}

/* stdio passes on a full buffer only in the midst of a long text. A test's rows are flushed. */
static ssize_t write_results(void *cookie, const char *bytes, size_t size)
{
	struct stream *stream = cookie;
	int cause = stream_error(stream);

	if (!cause)
		cause = writer_send(stream->writer, bytes, size, size >= BUFSIZ);
	stream->is_unconfirmed = !cause;
	errno = cause;
	return cause ? 0 : (ssize_t)size;
}

static ssize_t write_messages(void *cookie, const char *bytes, size_t size)
{
	const struct stream *stream = cookie;

	if (output.out && output.out->writer == stream->writer)
		fflush(stdout);
	return writer_send(stream->writer, bytes, size, false) ? 0 : (ssize_t)size;
}

static int stream_close(void *cookie)
{
	const struct stream *stream = cookie;

	return stream->own.child.pid ? shutdown(stream->own.child.fd, SHUT_WR) : 0;
}

static bool leads_to(const struct stream *stream, const struct stat *file)
{
	return stream && stream->writer->file.st_dev == file->st_dev &&
	       stream->writer->file.st_ino == file->st_ino;
}

/* Streams to one file share a writer, which keeps their order. /dev/tty is another file's alias. */
static struct writer *find_writer(int fd, const struct stat *file)
{
	if (leads_to(output.out, file))
		return output.out->writer;
	if (leads_to(output.errors, file) ||
	    (output.errors && tcgetsid(fd) > 0 && tcgetsid(STDERR_FILENO) > 0))
		return output.errors->writer;
	return NULL;
}

static FILE *stream_open(int fd, const char *name, cookie_write_function_t *write_function)
{
	struct stream *stream = calloc(1, sizeof(*stream) + strlen(name) + 1);

	if (!stream || fstat(fd, &stream->own.file) ||
	    (!(stream->writer = find_writer(fd, &stream->own.file)) &&
	     writer_start(stream->writer = &stream->own, fd))) {
		free(stream);
		return NULL;
	}
	memcpy(stream->name, name, strlen(name) + 1);
	stream->next = output.streams;
	output.streams = stream;
	return fopencookie(
		stream, "w",
		(cookie_io_functions_t){ .write = write_function, .close = stream_close });
}

FILE *output_open(const char *path)
{
	int fd = open(path, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	FILE *file = stream_open(fd, path, write_results);

	close(fd);
	return file;
}

/* Wait until all is written. Gives the exit status that the outcome calls for. */
static int stream_finish(struct stream *stream)
{
	struct writer *writer = stream->writer;

	shutdown(writer->child.fd, SHUT_WR);
	while (writer->child.pid)
		writer_wait(writer, 0);

	int cause = stream->is_unconfirmed ? stream_error(stream) : 0;

	if (cause == ECANCELED)
		complain("%s was not being read, so the rest of it is lost", stream->name);
	else if (cause)
		complain("cannot write %s%s: %s", stream == output.out ? "to " : "", stream->name,
			 strerror(cause));
	if (writer->error == ECANCELED)
		return STATUS_SIGNAL + output.signal;
	return cause ? STATUS_ERROR : STATUS_OK;
}

static void finish(int status, void *unused)
{
	int worst = status;

	(void)unused;
	fflush(NULL);
	for (struct stream *stream = output.streams; stream; stream = stream->next)
		worst = status_worse(worst, stream_finish(stream));
	if (worst != status)
		_exit(worst);
}

/* A child writes to the writer's socket as to any standard error, so its lines outlive it. */
static void enter_child(void)
{
	if (output.errors)
		dup2(output.errors->writer->child.fd, STDERR_FILENO);
	stdout = output.plain_stdout;
	stderr = output.plain_stderr;
	output.streams = output.out = output.errors = NULL;
}

/* Where no writer can be started, the stream is left as it is. */
static struct stream *replace(FILE **standard, const char *name,
			      cookie_write_function_t *write_function)
{
	int fd = fileno(*standard);
	struct stat file;

	if (fstat(fd, &file) ||
	    !(S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode)))
		return NULL;

	FILE *queued = stream_open(fd, name, write_function);

	if (!queued)
		return NULL;
	*standard = queued;
	return output.streams;
}

void output_start(void)
{
	output.plain_stdout = stdout;
	output.plain_stderr = stderr;
	output.errors = replace(&stderr, "standard error", write_messages);
	setvbuf(stderr, NULL, _IONBF, 0);
	output.out = replace(&stdout, "standard output", write_results);
	pthread_atfork(NULL, NULL, enter_child);
	on_exit(finish, NULL);
}
