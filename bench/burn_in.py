#!/usr/bin/python3
"""Memory and file sizes of a long burn-in of a large cluster, in simulated time.

The real command runs, with simulated_fleet.c in place of the agents and the clock. Other options
go to fabperf.
"""

import argparse
import json
import os
import pathlib
import subprocess
import tempfile

FORMATS = ["html", "json", "csv", "xml", "prom"]


def simulate(build: str, nodes: int, days: int, options: list[str]) -> None:
    """Prints a row."""
    with tempfile.TemporaryDirectory() as folder:
        files = [pathlib.Path(folder, f"night.{extension}") for extension in FORMATS]
        run = subprocess.Popen(
            [f"{build}/bench/simulated_fleet", "cluster", "--burn-in", f"{24 * days}h",
             "--rendezvous", "127.0.0.1", "--pairs", "3", "--duration", "90s", *options,
             *(f"--output={file}" for file in files)],
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            env={**os.environ, "RANK": "0", "WORLD_SIZE": str(nodes)})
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
