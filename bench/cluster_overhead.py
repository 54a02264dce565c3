#!/usr/bin/python3
"""What a round of fabperf cluster costs beyond its measuring, by the number of ranks.

Everything runs on this machine, over loopback. A round is the default one: latency, then bandwidth
each way. Real ranks run it shortened and without warm-up, and its overhead is its wall time less
the time that its pairs spent measuring. The first round, which opens the endpoints, is shown apart.

Stand-ins (agents.c) answer at once with what a real rank answered, so all of their round is the
coordinator's overhead. They run the default tests.

Figures are medians of the runs, with their range. Other options go to fabperf. Exits 1 if a target
is missed.
"""

import argparse
import copy
import json
import os
import resource
import select
import socket
import statistics
import struct
import subprocess
import sys
import time
from typing import Any, Sequence

LEAST_TARGET_MS, TARGET_MS_FOR_EACH_RANK = 10, 2
STAND_INS_TARGET_S, STAND_INS_TARGET_MIB = 0.5, 1024
PORT = 14759
ROUNDS = 7
SHORT = ["--duration", "10ms", "--warmup", "0"]
REQUESTS = {"finished": "go", "go": "stop"}  # of the replies that have another type


def start_rank(fabperf: str, rank: int, ranks: int, options: list[str], port: int = PORT,
               **env: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [fabperf, "cluster", "--rendezvous", f"127.0.0.1:{port}", "--format", "json",
         "--provider", "tcp", "--wait", "block", "--pairs", str(ROUNDS),
         # Ranks that share cores differ widely, and retests are not what is timed here.
         "--outlier-bandwidth", "0%", "--outlier-latency", "1000000", *options],
        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        env={**os.environ, "RANK": str(rank), "WORLD_SIZE": str(ranks), **env})


def spread(values: Sequence[float], digits: int = 1) -> str:
    return (f"{statistics.median(values):.{digits}f} "
            f"({min(values):.{digits}f}-{max(values):.{digits}f})")


def overheads_ms(fabperf: str, ranks: int, options: list[str]) -> tuple[float, float]:
    """The first round's, and the mean of the later ones."""
    job = [start_rank(fabperf, rank, ranks, SHORT + options) for rank in range(ranks)]
    outputs = [process.communicate() for process in job]
    if job[0].returncode:
        sys.exit(f"fabperf failed with {ranks} ranks: {outputs[0][1].decode()}")
    first, *later = [1e3 * (each["seconds"] - each["measuring_seconds"])
                     for each in json.loads(outputs[0][0])["cluster"]["rounds"]]
    if not later:
        sys.exit("there was only one round; give more --ranks or --pairs")
    return first, statistics.mean(later)


def time_real_ranks(programs: list[str], ranks: int, runs: int, options: list[str]) -> bool:
    """The programs take turns. Gives whether the first met its target."""
    turns = [[overheads_ms(program, ranks, options) for program in programs] for _ in range(runs)]
    later = [turn[0][1] for turn in turns]
    target = max(LEAST_TARGET_MS, TARGET_MS_FOR_EACH_RANK * ranks)
    ratios = [turn[0][1] / other[1] for turn in turns for other in turn[1:]]
    print(f"{ranks:5} {statistics.median(turn[0][0] for turn in turns):16.0f} {spread(later):>24} "
          f"{statistics.median(later) / ranks:14.1f} {target:7}",
          f"{spread(ratios, 2):>19}" if ratios else "", flush=True)
    return statistics.median(later) <= target


def receive(connection: socket.socket) -> bytes:
    header = connection.recv(4, socket.MSG_WAITALL)
    return header and connection.recv(struct.unpack("!I", header)[0], socket.MSG_WAITALL)


def connect_to_rank_zero() -> socket.socket:
    for _ in range(1000):
        try:
            return socket.create_connection(("127.0.0.1", PORT))
        except ConnectionRefusedError:
            time.sleep(0.01)
    sys.exit("rank 0 does not listen")


def overhear_rank(fabperf: str, options: list[str]) -> list[tuple[bool, Any]]:
    """What passes between rank 0 and rank 1 of three, and whether each message is rank 1's."""
    messages = []
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)
        job = [start_rank(fabperf, rank, 3, options, port)
               for rank, port in enumerate([PORT, listener.getsockname()[1], PORT])]
        with listener.accept()[0] as member, connect_to_rank_zero() as leader:
            while body := receive(source := select.select([member, leader], [], [])[0][0]):
                (leader if source is member else member).sendall(
                    struct.pack("!I", len(body)) + body)

                # Two hosts would not agree on loopback addresses. Nothing is ever sent to these.
                body = body.replace(b'"127.0.0.1', b'"192.0.2.1').replace(b'"::1', b'"2001:db8::1')
                messages.append((source is member, json.loads(body)))
    for process in job:
        process.communicate()
    return messages


def on_rails(reply: Any, rails: int) -> Any:
    """The reply that a rank would give with this many rails, each like the one that it has."""
    reply, names = copy.deepcopy(reply), [f"r{rail}" for rail in range(rails)]
    if "list" in reply:
        reply["list"]["offers"] = [{**offer, "domain": name, "rails": 1 << rail}
                                   for rail, name in enumerate(names)
                                   for offer in reply["list"]["offers"]]
    if setup := reply.get("setup"):
        setup["devices"] = [{**setup["devices"][0], "name": name, "domain": name} for name in names]
        setup.update(domain=",".join(names), cpus=list(range(rails)))
    sample = reply.get("sample", {})
    if "latency" in sample:
        sample["device_latencies"] = [sample["latency"]]
    for part, key in [(reply, "names"), (reply, "heard"), (sample, "readings"),
                      (sample, "counters"), (sample, "device_latencies")]:
        if key in part:
            part[key] *= rails
    return reply


def record_replies(fabperf: str, rails: int, options: list[str]) -> tuple[str, str]:
    """Gives the version, and the input of agents.c: a rank's last reply of each kind."""
    messages = overhear_rank(fabperf, options)
    test, end, replies = "lat", "client", {}
    for is_reply, message in messages:
        kind = message["type"]
        message.pop("clock_ns", None)  # which the stand-ins tell themselves
        if not is_reply and kind == "offers":
            test = message["spec"]["test"]
        elif not is_reply and "place" in message:
            test = ["lat", "bw"][message["place"]]
            end = "client" if message.get("is_client") else "server"
        elif is_reply and kind in REQUESTS:
            replies[f"{test} {end} {REQUESTS[kind]}"] = message
        elif is_reply:
            replies[f"{test} any {kind}"] = message
    for key, reply in list(replies.items()) if rails > 1 else []:
        replies[key] = on_rails(reply, rails)
        replies[key.replace(" ", "1 ", 1)] = {**reply, "kept": 3}
        replies[key.replace(" ", "1 ", 1)].pop("place", None)
    return messages[0][1]["version"], "".join(
        f"{key} {json.dumps(reply, separators=(',', ':'))}\n" for key, reply in replies.items())


def run_stand_ins(build: str, count: int, recording: tuple[str, str],
                  options: list[str]) -> tuple[float, ...]:
    """The median round's seconds; the whole job's seconds, CPU seconds and MiB at rank 0; and the
    percentage of runs that started together."""
    started = time.monotonic()

    # Rank 0's own agent is real and has no partner to measure with, so it is denied the provider.
    leader = start_rank(f"{build}/fabperf", 0, count + 1, options, FI_PROVIDER="udp")
    connect_to_rank_zero().close()
    agents = subprocess.Popen([f"{build}/bench/agents", str(PORT), str(count), recording[0]],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert agents.stdin and agents.stdout and leader.stdout
    with agents.stdin:
        agents.stdin.write(recording[1])
    output = leader.stdout.read()
    usage, seconds = os.wait4(leader.pid, 0)[2], time.monotonic() - started
    document = json.loads(output)
    if agents.wait() or any(row[3] != "ok" for row in document["pairs"] if 0 not in row[1:3]):
        sys.exit("not every pair of stand-ins was measured")
    return (statistics.median(each["seconds"] for each in document["cluster"]["rounds"]), seconds,
            usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024,
            100 * float(agents.stdout.read()))


def time_stand_ins(build: str, count: int, rails: int, runs: int, options: list[str]) -> bool:
    recording = record_replies(f"{build}/fabperf", rails, options)
    if rails > 1:
        options = [*options, "-d", ",".join(f"r{rail}" for rail in range(rails))]
    rounds, wholes, cpus, sizes, punctual = zip(*(
        run_stand_ins(build, count, recording, options) for _ in range(runs)))
    print(f"{count:9} {spread(rounds, 2):>18} {spread(wholes):>18} {spread(cpus):>18} "
          f"{max(sizes):5.0f} {statistics.median(punctual):11.0f}", flush=True)
    return bool(statistics.median(rounds) < STAND_INS_TARGET_S
                and max(sizes) < STAND_INS_TARGET_MIB)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", help="the build folder")
    parser.add_argument("--ranks", type=int, nargs="*", default=[4, 8, 16, 32, 64])
    parser.add_argument("--stand-ins", type=int, nargs="*", default=[4096])
    parser.add_argument("--stand-in-rails", type=int, default=1)
    parser.add_argument("--against", metavar="FABPERF",
                        help="another program, whose real ranks run in turn with ours")
    parser.add_argument("--runs", type=int, default=3)
    arguments, options = parser.parse_known_args()
    programs = [f"{arguments.build}/fabperf", *filter(None, [arguments.against])]
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)

    print(f"{len(os.sched_getaffinity(0))} CPUs; {arguments.runs} runs")
    if arguments.ranks:
        print("ranks  first round, ms         later rounds, ms  for each rank  target",
              "  ours over theirs" if arguments.against else "")
    met = [time_real_ranks(programs, ranks, arguments.runs, options) for ranks in arguments.ranks]
    if arguments.stand_ins:
        print("stand-ins         a round, s       whole job, s    rank 0's CPU, s   MiB",
              "together, %")
    met += [time_stand_ins(arguments.build, count, arguments.stand_in_rails, arguments.runs,
                           options)
            for count in arguments.stand_ins]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
