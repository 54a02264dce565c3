#!/usr/bin/python3
"""What a round of fabperf cluster costs beyond its measuring, by the number of ranks.

All ranks run on this machine, over loopback. A round is the default one, shortened and without
warm-up: latency, then bandwidth each way. Its overhead is its wall time less the time that its
pairs spent measuring. The first round, which opens the endpoints, is shown apart. Exits 1 if a
later round's mean passes 50 ms with 4 ranks, or that budget in proportion with more.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys

BUDGET_MS_AT_4_RANKS = 50


def overheads_ms(fabperf: str, ranks: int, options: list[str]) -> list[float]:
    command = [fabperf, "cluster", "--rendezvous", "127.0.0.1", "--format", "json",
               "--provider", "tcp", "--wait", "block", "--pairs", "7",
               "--duration", "10ms", "--warmup", "0",
               # Ranks that share cores differ widely, and retests are not what is timed here.
               "--outlier-bandwidth", "0%", "--outlier-latency", "1000000", *options]
    job = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            env={**os.environ, "RANK": str(rank), "WORLD_SIZE": str(ranks)})
           for rank in range(ranks)]
    outputs = [process.communicate() for process in job]
    if job[0].returncode:
        sys.exit(f"fabperf failed with {ranks} ranks: {outputs[0][1].decode()}")
    return [1e3 * (each["seconds"] - each["measuring_seconds"])
            for each in json.loads(outputs[0][0])["cluster"]["rounds"]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fabperf", default="build/fabperf")
    parser.add_argument("--ranks", type=int, nargs="+", default=[4, 8, 16, 32, 64])
    parser.add_argument("--runs", type=int, default=3)
    arguments, options = parser.parse_known_args()

    print(f"{len(os.sched_getaffinity(0))} CPUs; the median of {arguments.runs} runs\n"
          "ranks  first round, ms  later rounds, ms  for each rank  budget")
    misses = 0
    for ranks in arguments.ranks:
        runs = [overheads_ms(arguments.fabperf, ranks, options) for _ in range(arguments.runs)]
        first = statistics.median(run[0] for run in runs)
        later = statistics.median(statistics.mean(run[1:]) for run in runs)
        budget = BUDGET_MS_AT_4_RANKS * max(ranks, 4) / 4
        misses += later >= budget
        print(f"{ranks:5} {first:16.1f} {later:17.1f} {later / ranks:14.1f} {budget:7.0f}",
              flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
