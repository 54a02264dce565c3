"""The released programs, and how a release or today's build is started. See docs/releases.md."""

import functools
import os
import pathlib
import shlex
import subprocess

import pytest

from harness import FABPERF, ROOT

COMMITS = dict(line.split() for line in (ROOT / "tests" / "releases").read_text().splitlines()
               if not line.startswith("#"))
STORED = ROOT / "tests" / "results"
EXTENSIONS = ["json", "csv", "prom", "xml", "txt", "html"]


class Program:
    """It is started as plain `fabperf`, so that a result's `command` holds no path."""

    def __init__(self, name, path):
        self.name, self.path = name, pathlib.Path(path)

    @functools.cached_property
    def version(self):
        return subprocess.check_output([self.path, "--version"], text=True).split()[1]

    def start(self, host, folder, line, env=None):
        path = f"{self.path.parent}:{os.environ['PATH']}"
        return host.spawn("fabperf", *shlex.split(line), cwd=folder,
                          env={"PATH": path, **(env or {})})

    def report(self, host, folder, line):
        """Write each format, as NAME.EXTENSION."""
        return self.start(host, folder, f"report {line} {every_format(self.name)}")


TODAY = Program("today", FABPERF)


def every_format(stem):
    return " ".join(f"-o {stem}.{extension}" for extension in EXTENSIONS)


@functools.cache
def released(name):
    """A release's program, which is built at the first call."""
    build = subprocess.run([ROOT / "scripts" / "build-releases"], text=True,
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if build.returncode == 77:
        pytest.skip(build.stdout.removeprefix("skipped: ").strip())
    assert build.returncode == 0, build.stdout
    return Program(name, ROOT / "build-releases" / COMMITS[name] / "fabperf")
