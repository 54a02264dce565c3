#include "control/askpass.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

/* The path starts with "/.", which tells a question from any other start of the program. */
void askpass_arrange(void)
{
	char path[PATH_MAX] = "/.";

	if (!strcmp(getenv("SSH_ASKPASS_REQUIRE") ?: "", "force") ||
	    readlink("/proc/self/exe", path + 2, PATH_MAX - 3) < 0)
		return;
	unsetenv("SSH_ASKPASS_REQUIRE");
	setenv("SSH_ASKPASS", path, true);
	setenv("DISPLAY", "none", false); /* without one, ssh runs no such program */
}

/*
 * ssh takes no answer for an empty one, so it must be ended where that would go to the server. It
 * is the parent for as long as the two share a session.
 */
void askpass_answer(int argc, char *const *argv)
{
	pid_t ssh = getppid();

	if (argc != 2 || strcmp(argv[0], getenv("SSH_ASKPASS") ?: " ") != 0)
		return;
	if (!getenv("SSH_ASKPASS_PROMPT") && !strstr(argv[1], "Enter passphrase for") &&
	    !strstr(argv[1], "Enter PIN for") && !strstr(argv[1], "(yes/no") &&
	    getsid(ssh) == getsid(0)) {
		dprintf(STDERR_FILENO, "Permission denied (no answer to \"%s\")\n",
			text_safe(argv[1]).s);
		kill(ssh, SIGKILL);
	}
	_exit(STATUS_ERROR);
}
