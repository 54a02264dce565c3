#include "run/checkpoint.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define LONGEST_PERIOD_NS (30 * NS_PER_S)
#define SHORTEST_PERIOD_NS (2 * NS_PER_S)

const struct error checkpoint_cause = {
	STATUS_SIGNAL, .text = "this is a checkpoint: the run was still going, or was killed"
};

/* A burn-in's first ones come sooner, so that even an early kill leaves a report. */
struct checkpoint checkpoint_schedule(bool is_burn_in)
{
	uint64_t period_ns = is_burn_in ? SHORTEST_PERIOD_NS : LONGEST_PERIOD_NS;

	return (struct checkpoint){ period_ns, .due_ns = clock_now_ns() + period_ns };
}

static void end_saver(struct checkpoint *checkpoint, uint64_t patience_ns)
{
	if (checkpoint->saver.pid)
		child_end(checkpoint->saver.pid, patience_ns);
	checkpoint->saver.pid = 0;
}

bool checkpoint_fork(struct checkpoint *checkpoint)
{
	struct error ignored; /* the run itself can still end well */

	if (clock_now_ns() < checkpoint->due_ns)
		return false;
	checkpoint->period_ns = MIN(checkpoint->period_ns * 5 / 4, LONGEST_PERIOD_NS);
	checkpoint->due_ns = clock_now_ns() + checkpoint->period_ns;
	if (checkpoint->period_ns < LONGEST_PERIOD_NS && checkpoint->saver.pid &&
	    !waitpid(checkpoint->saver.pid, NULL, WNOHANG))
		return false; /* the last one is not late yet */
	end_saver(checkpoint, 0);
	if (child_start(&checkpoint->saver, SIGKILL, -1, &ignored))
		return false;
	close(checkpoint->saver.fd);
	return !checkpoint->saver.pid;
}

void checkpoint_close(struct checkpoint *checkpoint)
{
	end_saver(checkpoint, NS_PER_S);
}
