#!/usr/bin/python3
"""How long fabperf cluster takes to sweep all pairs, against a bare MPI program (mpi_floor.c).

Open MPI's mpirun starts both, with every rank on this machine and all traffic on loopback tcp. Each
rank sends the same messages to every other, and the time includes the launch. The programs run in
a shuffled order in each round. A ratio is of speeds within a round: above 1, fabperf is faster.
Other options go to fabperf. Exits 1 if fabperf is the slower.
"""

import argparse
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile
import time

from speed import median_interval

PATIENCE_S = 600
MPIRUN = ("mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 "
          "--mca btl tcp,self --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo").split()


def seconds_of(ranks: int, command: list[str]) -> float:
    started = time.monotonic()
    done = subprocess.run([*MPIRUN, "-n", str(ranks), *command], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=PATIENCE_S)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return time.monotonic() - started


def compare(ranks: int, commands: dict[str, list[str]], rounds: int) -> bool:
    """Prints a row of the table. Gives whether the first is at least as fast as MPI."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    chance = random.Random(1)
    for _ in range(rounds):
        for name in chance.sample(list(commands), len(commands)):
            times[name].append(seconds_of(ranks, commands[name]))
    ratios = {name: [floor / own for own, floor in zip(times[name], times["MPI"])]
              for name in commands if name != "MPI"}
    cells = [f"{statistics.median(times['MPI']):.2f} s"]
    for name, each in ratios.items():
        low, high = median_interval(each)
        cells += [f"{statistics.median(times[name]):.2f} s",
                  f"{statistics.median(each):.2f} ({low:.2f}-{high:.2f})"]
    print(f"| {ranks} | {' | '.join(cells)} |", flush=True)
    return statistics.median(ratios["fabperf"]) >= 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", help="the build folder")
    parser.add_argument("--ranks", type=int, nargs="+", default=[32])
    parser.add_argument("--size", type=int, default=64 << 10, help="of a message, in bytes")
    parser.add_argument("--count", type=int, default=16, help="of messages for each ordered pair")
    parser.add_argument("--earlier", metavar="FABPERF", help="another program to time in turn")
    parser.add_argument("--rounds", type=int, default=15)
    arguments, options = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as folder:
        floor, tests = f"{folder}/mpi_floor", pathlib.Path(folder, "sweep.ini")
        subprocess.run(["mpicc", "-O2", pathlib.Path(__file__).with_name("mpi_floor.c"),
                        "-o", floor], check=True)
        tests.write_text(f"[sweep]\ntest = bw\nprovider = tcp\nsize = {arguments.size}\n"
                         f"iterations = {arguments.count}\nwarmup = 0\nwait = block\n")
        # Ranks that share cores differ widely, and retests are not what is timed here.
        line = ["cluster", str(tests), "--outlier-bandwidth", "0%", *options]
        commands = {"MPI": [floor, str(arguments.size), str(arguments.count)],
                    "fabperf": [f"{arguments.build}/fabperf", *line]}
        if arguments.earlier:
            commands["earlier"] = [arguments.earlier, *line]
        print("| ranks | MPI |", *(f"{name} | its speed |" for name in list(commands)[1:]))
        met = [compare(ranks, commands, arguments.rounds) for ranks in arguments.ranks]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
