/* The queue's limit and order. Each test prints from a process of its own, as the program does. */
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output.h"

enum { ROW_BYTES = 1000, ROWS_QUEUED = OUTPUT_QUEUE_BYTES / ROW_BYTES, PATIENCE_S = 60 };

struct printer {
	pid_t pid;
	FILE *output;
	int done; /* readable once it has printed everything */
};

static struct printer start_on(int reader, int writer, int (*print)(void))
{
	int done[2];

	assert_int_equal(pipe(done), 0);
	fflush(NULL);

	pid_t pid = fork();

	if (!pid) {
		alarm(PATIENCE_S);
		dup2(writer, STDOUT_FILENO);
		dup2(writer, STDERR_FILENO);
		output_start();

		int status = print();

		close(done[1]);
		exit(status);
	}
	close(writer);
	close(done[1]);
	return (struct printer){ pid, fdopen(reader, "r"), done[0] };
}

static struct printer start(int (*print)(void))
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	return start_on(ends[0], ends[1], print);
}

static bool is_done_within(const struct printer *printer, int ms)
{
	return poll(&(struct pollfd){ printer->done, POLLIN, 0 }, 1, ms);
}

static void expect_status(const struct printer *printer, int expected)
{
	int status;

	waitpid(printer->pid, &status, 0);
	fclose(printer->output);
	close(printer->done);
	assert_int_equal(status, W_EXITCODE(expected, 0));
}

static void print_row(FILE *file, long number)
{
	fprintf(file, "%-*ld\n", ROW_BYTES - 1, number);
}

/* Gives the number of whole rows that count up from 0. */
static long read_rows(const struct printer *printer)
{
	char row[ROW_BYTES + 1];
	long count = 0;

	while (fgets(row, sizeof(row), printer->output) && strlen(row) == ROW_BYTES)
		assert_int_equal(strtol(row, NULL, 10), count++);
	return count;
}

static int print_flushed_rows(void)
{
	for (long i = 0; i < 2L * ROWS_QUEUED; i++) {
		print_row(stdout, i);
		if (fflush(stdout))
			return errno == ENOBUFS ? STATUS_MISSED : STATUS_USAGE;
	}
	return STATUS_OK;
}

TEST(rows_that_nobody_reads_fail_at_the_limit_and_the_earlier_ones_arrive)
{
	struct printer printer = start(print_flushed_rows);

	assert_true(is_done_within(&printer, PATIENCE_S * 1000));
	assert_in_range(read_rows(&printer), ROWS_QUEUED - 100, ROWS_QUEUED + 1100);
	expect_status(&printer, STATUS_MISSED);
}

static int print_long_text(void)
{
	for (long i = 0; i < 2L * ROWS_QUEUED; i++)
		print_row(stdout, i);
	return fflush(stdout) || ferror(stdout) ? STATUS_ERROR : STATUS_OK;
}

TEST(a_text_longer_than_the_limit_waits_for_its_reader_and_arrives_whole)
{
	struct printer printer = start(print_long_text);

	assert_false(is_done_within(&printer, 300));
	assert_int_equal(read_rows(&printer), 2 * ROWS_QUEUED);
	expect_status(&printer, STATUS_OK);
}

static int print_long_text_after_a_signal(void)
{
	output_interrupt(SIGTERM);
	return print_long_text();
}

TEST(after_a_signal_a_long_text_that_nobody_reads_is_given_up)
{
	struct printer printer = start(print_long_text_after_a_signal);

	expect_status(&printer, STATUS_SIGNAL + SIGTERM);
}

static int print_messages(void)
{
	for (long i = 0; i < 2L * ROWS_QUEUED; i++)
		print_row(stderr, i);
	return STATUS_OK;
}

TEST(messages_past_the_limit_are_dropped_and_the_reader_is_told)
{
	struct printer printer = start(print_messages);
	char line[ROW_BYTES + 1];

	assert_true(is_done_within(&printer, PATIENCE_S * 1000));
	assert_in_range(read_rows(&printer), ROWS_QUEUED - 100, ROWS_QUEUED + 1100);
	assert_non_null(fgets(line, sizeof(line), printer.output));
	assert_contains(line, "MiB of output was dropped");
	expect_status(&printer, STATUS_OK);
}

static int print_in_turn(void)
{
	for (long i = 0; i < 60; i += 3) {
		print_row(stdout, i);
		print_row(stderr, i + 1);
		if (!fork()) {
			print_row(stderr, i + 2);
			_exit(0);
		}
		wait(NULL);
	}
	return STATUS_OK;
}

TEST(a_stopped_terminal_gets_the_lines_of_both_streams_and_of_children_in_order)
{
	int ours = posix_openpt(O_RDWR | O_NOCTTY);
	int theirs = unlockpt(ours) ? -1 : open(ptsname(ours), O_RDWR | O_NOCTTY);
	struct termios settings;

	assert_int_equal(tcgetattr(theirs, &settings), 0);
	cfmakeraw(&settings);
	tcsetattr(theirs, TCSANOW, &settings);
	tcflow(theirs, TCOOFF);

	struct printer printer = start_on(ours, dup(theirs), print_in_turn);

	assert_true(is_done_within(&printer, PATIENCE_S * 1000));
	tcflow(theirs, TCOON);
	close(theirs);
	assert_int_equal(read_rows(&printer), 60);
	expect_status(&printer, STATUS_OK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			rows_that_nobody_reads_fail_at_the_limit_and_the_earlier_ones_arrive),
		cmocka_unit_test(
			a_text_longer_than_the_limit_waits_for_its_reader_and_arrives_whole),
		cmocka_unit_test(after_a_signal_a_long_text_that_nobody_reads_is_given_up),
		cmocka_unit_test(messages_past_the_limit_are_dropped_and_the_reader_is_told),
		cmocka_unit_test(
			a_stopped_terminal_gets_the_lines_of_both_streams_and_of_children_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
