#!/usr/bin/python3
"""How long fabperf cluster takes on two shaped rails, against one.

Each node is a network namespace on this machine, and each link carries 100 Mbit/s over tcp. The
tests are the default ones, and the time is the whole job's. The two kinds of run take turns.
Figures are medians of the runs, with their range. Other options go to fabperf. Exits 1 if two rails
take over 1.3 times as long.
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

TARGET = 1.3


def seconds_of(fleet: Any, build: str, devices: str, options: list[str]) -> float:
    started = time.monotonic()
    command = [f"{build}/fabperf", "cluster", "-p", "tcp", "--wait", "block", "-d", devices,
               "--outlier-latency", "1000000", "--rendezvous", "10.0.0.1", *options]
    ranks = [host.spawn(*command, env={"RANK": str(rank), "WORLD_SIZE": str(len(fleet.hosts))})
             for rank, host in enumerate(fleet.hosts)]
    for rank in ranks:
        rank.expect(0, 600)
    return time.monotonic() - started


def time_fleet(build: str, nodes: int, runs: int, options: list[str]) -> bool:
    network = importlib.import_module("harness").Network()
    with tempfile.TemporaryDirectory() as folder:
        try:
            fleet = importlib.import_module("fleet").Fleet(network, pathlib.Path(folder), nodes, 2)
            ones, twos = zip(*([seconds_of(fleet, build, devices, options)
                                for devices in ("eth0", "eth0,eth1")] for _ in range(runs)))
        finally:
            network.close()
    ratios: list[float] = [two / one for one, two in zip(ones, twos)]
    print(f"{nodes:5} {spread(ones, 2):>20} {spread(twos, 2):>20} {spread(ratios, 2):>20}",
          flush=True)
    return statistics.median(ratios) <= TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", help="the build folder")
    parser.add_argument("--nodes", type=int, nargs="+", default=[4, 8])
    parser.add_argument("--runs", type=int, default=5)
    arguments, options = parser.parse_known_args()
    build = os.environ["FABPERF_BUILD"] = os.path.abspath(arguments.build)
    sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "tests" / "e2e"))

    print(f"{len(os.sched_getaffinity(0))} CPUs; {arguments.runs} runs")
    print("nodes          one rail, s         two rails, s                ratio")
    met = [time_fleet(build, nodes, arguments.runs, options) for nodes in arguments.nodes]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
