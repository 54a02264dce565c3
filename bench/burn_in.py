#!/usr/bin/python3
"""Memory and file sizes of a long burn-in of a large cluster, in simulated time.

The real command runs in the simulator, whose own memory is in the figure. Other options go to
fabperf.
"""

import argparse
import json
import os
import pathlib
import random
import subprocess
import tempfile

FORMATS = ["html", "json", "csv", "xml", "prom"]


def scenario(nodes: int, days: int, options: list[str]) -> str:
    """Every hour a node is slow for five minutes, and every two and a half one is dead as long."""
    draw = random.Random(1)
    faults = [f"fault {effect} host=n{draw.randint(1, nodes)} from={minute - 5}min for=5min"
              for effect, period in (("slow=50%", 60), ("dead", 150))
              for minute in range(period, days * 24 * 60 + 1, period)]
    command = ["cluster", "--burn-in", f"{24 * days}h", "--pairs", "3", "--duration", "90s",
               *options, *(f"--output=night.{extension}" for extension in FORMATS)]
    return "\n".join([f"fabric nodes={nodes} link=200Gbit/s noise=0.1%", *faults,
                      " ".join(command)])


def simulate(build: str, nodes: int, days: int, options: list[str]) -> None:
    """Prints a row."""
    with tempfile.TemporaryDirectory() as folder:
        files = [pathlib.Path(folder, f"night.{extension}") for extension in FORMATS]
        pathlib.Path(folder, "scenario").write_text(scenario(nodes, days, options))
        run = subprocess.Popen(
            [os.path.abspath(f"{build}/tests/simulator/simulator"), "run", "scenario"], cwd=folder,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        usage = os.wait4(run.pid, 0)[2]
        document = json.loads(files[1].read_text())
        sizes = [file.stat().st_size / 1024 for file in files]
    print(f"{days:4} {document['burn_in']['cycles']:7} {len(document['suspects']):8} "
          f"{usage.ru_utime + usage.ru_stime:6.0f} {usage.ru_maxrss / 1024:11.1f}",
          *(f"{size:9.0f}" for size in sizes), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("build", help="the build folder")
    parser.add_argument("--size", type=int, default=1024, help="nodes")
    parser.add_argument("--days", type=int, nargs="+", default=[1, 10])
    arguments, options = parser.parse_known_args()
    print("days  cycles suspects  CPU s  memory MiB", *(f"{name + ' KiB':>9}" for name in FORMATS))
    for days in arguments.days:
        simulate(arguments.build, arguments.size, days, options)


if __name__ == "__main__":
    main()
