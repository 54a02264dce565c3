"""Signals that come before main, while a library's handlers are installed."""

import os
import signal

import pytest

from harness import FABPERF, Process

# As libinfinipath, which Debian's libfabric links. It sends the signal itself, so none is late.
LIBRARY = r"""
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void leave(int number)
{
    creat("backtrace.btr", 0600);
    _exit(1);
}

__attribute__((constructor)) static void take_over(void)
{
    int taken[] = { SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM };

    for (int i = 0; i < 6; i++)
        signal(taken[i], leave);
    kill(getpid(), atoi(getenv("EARLY_SIGNAL")));
}
"""

pytestmark = pytest.mark.once  # the sanitizers' library must be the first that is loaded


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    source = tmp_path_factory.mktemp("library") / "early.c"
    source.write_text(LIBRARY)
    Process(["cc", "-shared", "-fPIC", "-o", source.with_suffix(".so"), source]).expect().end()
    return source.with_suffix(".so")


@pytest.mark.parametrize("name, status", [
    ("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", -signal.SIGHUP), ("SIGSEGV", -signal.SIGSEGV),
    ("SIGBUS", -signal.SIGBUS), ("SIGILL", -signal.SIGILL), ("SIGABRT", -signal.SIGABRT)])
def test_a_signal_before_main_shows_in_the_status_and_leaves_no_file(
        local, library, tmp_path, name, status):
    run = local.spawn("prlimit", "--core=0", "env", f"LD_PRELOAD={library}",
                      f"EARLY_SIGNAL={signal.Signals[name].value}",
                      FABPERF, "lat", "-S", "8", "-I", "1", "-o", "r.json", cwd=tmp_path)
    assert run.expect(status).out == "" and os.listdir(tmp_path) == []
    assert run.err == (f"fabperf: interrupted by {name}\n" if status > 0 else "")
