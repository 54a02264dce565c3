#!/usr/bin/python3
"""How long fabperf cluster --hosts takes to start its agents, by the number of hosts.

Every host is a network namespace on this machine, with the real sshd. The time is the whole
command's, for a provider that no host has: each agent is started, joins, is asked for its devices
and is dismissed, and nothing is measured. Beside it is plain `ssh HOST true`, ten at a time.

Figures are medians of the runs, with their range. Exits 1 if the time for each host is over a
quarter more at the largest size than at the smallest.
"""

import argparse
import importlib
import os
import pathlib
import statistics
import sys
import tempfile
import time
from typing import Any

from cluster_overhead import spread


def seconds_of(site: Any, status: int, line: str, *arguments: str,
               **options: str) -> tuple[float, Any]:
    started = time.monotonic()
    run = site.start(line, *arguments, **options).expect(status, 600)
    return time.monotonic() - started, run


def time_fabperf(site: Any, hosts: int) -> float:
    seconds, run = seconds_of(site, 3, f"cluster --hosts n[1-{hosts}] -p absent --format json")
    if run.document["suspects"]:
        sys.exit(f"not every host was started: {run.document['suspects'][0]}")
    return seconds


def time_ssh(site: Any, hosts: int) -> float:
    script = f"seq {hosts} | xargs -P 10 -I @ ssh -T -x -o BatchMode=yes n@ true"
    return seconds_of(site, 0, "-c", script, program="sh")[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", help="the build folder")
    parser.add_argument("--hosts", type=int, nargs="+", default=[8, 64], choices=range(2, 100),
                        metavar="N")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    os.environ["FABPERF_BUILD"] = arguments.build
    sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "tests" / "e2e"))
    network, each = importlib.import_module("harness").Network(), []

    print(f"{len(os.sched_getaffinity(0))} CPUs; {arguments.runs} runs")
    print("hosts           fabperf, s  for each host, ms         plain ssh, s")
    with tempfile.TemporaryDirectory() as folder:
        try:
            site = importlib.import_module("sshd").Site(network, pathlib.Path(folder),
                                                        max(arguments.hosts))
            site.serve(*site.hosts)
            for hosts in sorted(arguments.hosts):
                ours, plain = zip(*((time_fabperf(site, hosts), time_ssh(site, hosts))
                                    for _ in range(arguments.runs)))
                each.append(1e3 * statistics.median(ours) / hosts)
                print(f"{hosts:5} {spread(ours, 2):>20} {each[-1]:18.0f} {spread(plain, 2):>20}",
                      flush=True)
        finally:
            network.close()
    return int(each[-1] > 1.25 * each[0])


if __name__ == "__main__":
    sys.exit(main())
