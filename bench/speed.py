#!/usr/bin/python3
"""fabperf's speed beside its yardsticks: interleaved rounds, and ratios with their spread."""

import argparse
import contextlib
import dataclasses
import json
import math
import os
import pathlib
import random
import statistics
import subprocess
import tempfile
import time
from typing import Callable, Iterator, Optional

PATIENCE = 60
CLIENT_CPU, SERVER_CPU = (str(cpu) for cpu in sorted(os.sched_getaffinity(0))[1::-1])


@dataclasses.dataclass(frozen=True)
class Cell:
    build: pathlib.Path
    provider: str
    test: str
    size: int
    seconds: float
    earlier_build: Optional[pathlib.Path] = None
    current: Optional[pathlib.Path] = None  # the prefix of the current UCX
    count: int = 0  # round trips or messages that take about that long


def output(command: list[str], env: Optional[dict[str, str]] = None) -> str:
    return subprocess.check_output(command, text=True, timeout=PATIENCE, env=env,
                                   stderr=subprocess.DEVNULL)


def pair(command: list[str], port: int, env: Optional[dict[str, str]] = None) -> str:
    """Run a two-ended tool, pinned as the others are. Gives what the client printed."""
    with subprocess.Popen(["taskset", "-c", SERVER_CPU, *command], env=env,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not output(["ss", "-Hltn", f"sport = :{port}"]):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not listen")
                time.sleep(0.02)
            printed = output(["taskset", "-c", CLIENT_CPU, *command, "127.0.0.1"], env)
            server.wait(PATIENCE)
            return printed
        finally:
            server.kill()


@contextlib.contextmanager
def cpus_kept_awake() -> Iterator[None]:
    """A virtual CPU that idles may wake on another core, and a cell's figure then doubles or
    halves. These loops prevent that, and give way at once to any other work."""
    spin = f"while kill -0 {os.getpid()}; do :; done"
    loops = [subprocess.Popen(["chrt", "--idle", "0", "taskset", "-c", cpu, "sh", "-c", spin])
             for cpu in (CLIENT_CPU, SERVER_CPU)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


# Each contender gives one-way microseconds for lat, and messages a second for bw.

def floor(cell: Cell) -> float:
    return float(output([f"{cell.build}/bench/floor", cell.provider, cell.test, str(cell.size),
                         str(1.5 * cell.seconds)]))  # it times from a half to all of that


def fabperf(cell: Cell, *options: str) -> float:
    (result,) = json.loads(output([
        f"{cell.build}/fabperf", cell.test, "-p", cell.provider, "-S", str(cell.size), "-D",
        str(cell.seconds), "--cpu", CLIENT_CPU, "--peer-cpu", SERVER_CPU, "--format", "json",
        *options]))["results"]
    return float(result["latency_us"]["mean"] if cell.test == "lat" else result["messages_per_s"])


def earlier(cell: Cell) -> float:
    assert cell.earlier_build
    return fabperf(dataclasses.replace(cell, build=cell.earlier_build))


def pingpong(tool: list[str], cell: Cell) -> float:
    line = f"-p {cell.provider} -e rdm -S {cell.size} -I {cell.count}".split()
    return float(pair(tool + line, 47592).split()[-2])


def stock_pingpong(cell: Cell) -> float:
    return pingpong(["fi_pingpong"], cell)


def front_end(cell: Cell) -> float:
    return pingpong([f"{cell.build}/fabperf", "fi_pingpong"], cell)


def ucx(cell: Cell, program: str = "ucx_perftest") -> float:
    env = {**os.environ, "UCX_TLS": "sm" if cell.provider == "shm" else "tcp"}
    env.pop("LD_LIBRARY_PATH", None)
    line = f"-t tag_{cell.test} -s {cell.size} -n {cell.count} -w {cell.count // 10} -f"
    figures = pair([program, *line.split()], 13337, env).splitlines()[-1].split()
    return float(figures[3] if cell.test == "lat" else figures[-1])  # the overall ones


def current_ucx(cell: Cell) -> float:
    return ucx(cell, f"{cell.current}/bin/ucx_perftest")


CONTENDERS: dict[str, Callable[[Cell], float]] = {
    "floor": floor, "fabperf": fabperf, "ucx": ucx, "stock": stock_pingpong, "front": front_end,
    "earlier": earlier, "current": current_ucx}
RATIOS = {"vs floor": ("fabperf", "floor"), "vs the system's UCX": ("fabperf", "ucx"),
          "vs current UCX": ("fabperf", "current"), "floor vs current UCX": ("floor", "current"),
          "vs fi_pingpong": ("fabperf", "stock"), "front end vs stock": ("front", "stock"),
          "vs the earlier build": ("fabperf", "earlier")}


def median_interval(values: list[float]) -> tuple[float, float]:
    """Where the true median lies with 95% confidence, by the sign test. Under 6 values, that is
    more than they can give, and this is their range."""
    count = len(values)
    outside = sum(2 * sum(math.comb(count, below) for below in range(rank + 1)) <= 0.05 * 2**count
                  for rank in range(1, count // 2))
    return sorted(values)[outside], sorted(values)[-1 - outside]


def speed_ratio(cell: Cell, ours: list[float], theirs: list[float]) -> str:
    ratios = [b / a if cell.test == "lat" else a / b for a, b in zip(ours, theirs)]
    low, high = median_interval(ratios)
    return f"{statistics.median(ratios):.2f} ({low:.2f}-{high:.2f})"


def take_turns(cell: Cell, contenders: dict[str, Callable[[Cell], float]],
               rounds: int) -> dict[str, list[float]]:
    figures: dict[str, list[float]] = {name: [] for name in contenders}
    chance = random.Random(1)
    with cpus_kept_awake():
        for _ in range(rounds):
            for name in chance.sample(list(contenders), len(contenders)):
                figures[name].append(contenders[name](cell))
    return figures


def ratios_among(names: list[str]) -> dict[str, tuple[str, str]]:
    return {title: both for title, both in RATIOS.items() if set(both) <= set(names)}


def compare(cell: Cell, names: list[str], rounds: int) -> str:
    ratios = ratios_among(names)
    figure = fabperf(cell)
    count = cell.seconds * (1e6 / 2 / figure if cell.test == "lat" else figure)
    cell = dataclasses.replace(cell, count=max(int(count), 10))
    names = [name for name in names if cell.test == "lat" or name not in ("stock", "front")]
    figures = take_turns(cell, {name: CONTENDERS[name] for name in names}, rounds)
    median = statistics.median(figures["fabperf"])
    return " | ".join([
        f"| {cell.provider} {cell.test} {'1 MiB' if cell.size == 1 << 20 else f'{cell.size} B'}",
        f"{median:.3g} µs" if cell.test == "lat" else f"{median:,.0f} msg/s",
        *(speed_ratio(cell, figures[a], figures[b]) if a in names and b in names else ""
          for a, b in ratios.values())]) + " |"


def compare_verified(cell: Cell, rounds: int) -> str:
    """Checked messages cannot share a buffer, so the yardstick goes through as much memory."""
    figures = take_turns(cell, {"checked": lambda cell: fabperf(cell, "--verify"),
                                "unchecked": lambda cell: fabperf(cell, "--footprint", "24M")},
                         rounds)
    return (f"shm bw {cell.size >> 10} KiB, --verify over --footprint 24M: "
            + speed_ratio(cell, figures["checked"], figures["unchecked"]))


def own_instructions(build: pathlib.Path, role: str, messages: int) -> int:
    with tempfile.NamedTemporaryFile("r") as profile:
        output(["valgrind", "--tool=callgrind",
                "--toggle-collect=engine_drive", "--toggle-collect=engine_serve",
                "--toggle-collect=null_*", f"--callgrind-out-file={profile.name}",
                f"{build}/bench/cost", role, str(messages)])
        return int(profile.read().rpartition("totals:")[2])


def print_cost(build: pathlib.Path) -> None:
    print("\nfabperf's own instructions, over a provider that does nothing (callgrind):")
    for role, meaning in [("lat", "a round trip, timed and recorded"), ("send", "a message sent"),
                          ("receive", "a message received")]:
        few, many = (own_instructions(build, role, count) for count in (102400, 204800))
        print(f"{(many - few) / 102400:6.1f} {meaning}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path)
    parser.add_argument("--rounds", type=int, default=31, help="0 for the cost alone")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each measurement")
    parser.add_argument("--only", default="", help="cells whose name holds this, such as 'shm lat'")
    parser.add_argument("--against", default="floor,ucx,stock,front")
    parser.add_argument("--earlier", type=pathlib.Path, metavar="BUILD",
                        help="also take turns with the fabperf in this folder")
    parser.add_argument("--current", type=pathlib.Path, metavar="PREFIX",
                        help="also take turns with the ucx_perftest installed under this prefix")
    options = parser.parse_args()
    names = ["fabperf", *filter(None, options.against.split(",")),
             *(name for name in ("earlier", "current") if getattr(options, name))]
    titles = ratios_among(names)

    print(output([f"{options.build}/fabperf", "--version"]).splitlines()[1].split(" (")[0])
    print("Speed ratios: above 1, fabperf is faster. Median of the rounds (95% interval).\n")
    print("| cell | fabperf |", " | ".join(titles), "|\n" + "|---" * (len(titles) + 2) + "|")
    for cell in [Cell(options.build, provider, test, size, options.seconds, options.earlier,
                      options.current)
                 for provider in ("shm", "tcp") for test in ("lat", "bw") for size in (8, 1 << 20)]:
        if options.rounds and options.only in f"{cell.provider} {cell.test} {cell.size}":
            print(compare(cell, names, options.rounds), flush=True)
    for cell in [Cell(options.build, "shm", "bw", size, options.seconds)
                 for size in (64 << 10, 1 << 20)]:
        if options.rounds and options.only in f"verify {cell.size}":
            print("\n" + compare_verified(cell, options.rounds), flush=True)
    if not options.only:
        print_cost(options.build)


if __name__ == "__main__":
    main()
