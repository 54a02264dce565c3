"""The commands that are run both by a release and by today's build, and their hosts."""

import dataclasses
import os

from harness import BUILD

SERVER = "10.0.1.2"
TCP = "-p tcp --wait block"
STAND_INS = {
    "FI_PROVIDER_PATH": "providers",  # results record it, so it is a link in the working directory
    "LD_LIBRARY_PATH": f"{BUILD}/tests/cuda:{os.environ.get('LD_LIBRARY_PATH', '')}".strip(":")}


def acceptance_file(defaults, sections):
    """Each test is a line of `key=value` words."""
    return "".join(f"[{name}]\n" + "".join(f"{word}\n" for word in words.split())
                   for name, words in {"defaults": defaults, **sections}.items())


# One `check` runs many tests for the cost of starting one process at each end.
COUNTED = "provider=tcp wait=block iterations=20 warmup=2 size=4k"
FILES = {
    "token": "a secret",
    "wrong-token": "another",
    "buffers": "\0" * (1 << 20),
    "operations.ini": acceptance_file(f"{COUNTED} verify=yes", {
        f"{test} {op}": f"test={test} op={op} size={8 if op in ('fadd', 'cswap') else '8,100k'}"
        + (" window=4" if test == "bw" and op != "cswap" else "")
        for op in ("send", "tagged", "write", "writedata", "read", "fadd", "cswap")
        for test in ("lat", "bw")}),
    "shapes.ini": acceptance_file(f"{COUNTED} endpoint=msg window=4", {
        "reverse": "test=bw op=write reverse=yes verify=yes",
        "both": "test=bw op=read bidirectional=yes region-per-lane=yes lanes=2 threads=2",
        "devices": "test=lat domain=eth0,eth1 lanes=2 max-p50=1s",
        "shared": "test=bw lanes=2 shared-receive=yes receive-depth=32 verify=yes",
        "posting": "test=bw inject-limit=0 footprint=64k pages=small",
        "paced": "test=bw rate=5000msg/s burst=2 cpu=0 peer-cpu=0",
        "gap": "test=lat gap=100us source=10.0.1.1 peer-source=10.0.1.2",
        "file": "test=bw mmap=buffers mmap-offset=64k"}),
    "datagrams.ini": acceptance_file(f"{COUNTED} window=4", {
        "ping": "test=lat provider=udp size=64 verify=yes",
        "stream": "test=bw provider=udp size=1k max-loss=100%",
        "group": "test=bw provider=udp size=1k multicast=239.1.1.1"}),
    "limits.ini": acceptance_file(f"{COUNTED} endpoint=msg window=4", {
        "met": "test=lat iterations=100 max-mean=1s max-p50=1s max-p99=2s max-link-errors=0",
        "missed": "test=bw min-bandwidth=100Tbit/s min-rate=1msg/s",
        "ports": "test=bw min-bandwidth=0.001% expect-link-rate=10Gbit/s expect-mtu=9000",
        "too few": "test=lat max-p99.9=1s",
        "no provider": "test=lat provider=none max-p50=1s",
        "after": "test=lat"}),
    "memory.ini": acceptance_file("provider=strict iterations=4 warmup=0 size=4k window=2", {
        "gpu": "test=bw op=write cuda=0 peer-cuda=0"}),
}


@dataclasses.dataclass
class Run:
    client: str
    status: int = 0
    server: str = ""  # the options of `serve`
    env: dict = dataclasses.field(default_factory=dict)
    seconds: float = 0  # of each test, where time and not a count ends it

    def start(self, program, hosts, folder, output):
        """Gives the client's process and the server's. The stand-ins work on one host only."""
        host, address = (hosts[0], "127.0.0.1") if self.env else (hosts[1], SERVER)
        serve = program.start(host, folder, f"serve {self.server}", self.env)
        return program.start(hosts[0], folder, f"{self.client} {address} {output}", self.env), serve


PERIODS = f"{TCP} -e msg -S 1k -D 400ms --interval 100ms --warmup 2"
RUNS = {
    "lat-repeats": Run(f"lat {TCP} -S 8,4k -I 50 --warmup 5 --repeat 3 --max-p50 1s"),
    "lat-periods": Run(f"lat {PERIODS} --gap 1ms", seconds=0.4),
    "lat-polling": Run("lat -p tcp -e msg -S 8 -I 4 --warmup 0"),
    "lat-poll-memory": Run("lat -p tcp -e msg --op write --poll-memory -S 8 -I 4 --warmup 0"),
    "bw-periods": Run(f"bw {PERIODS} --window 4 --rate 8Mbit/s --min-sustained 100Tbit/s",
                      status=1, seconds=0.4),
    "bw-devices": Run(f"bw {PERIODS} --window 4 --rate 2000msg/s -b -d eth0,eth1 --lanes 2 "
                      "--min-bandwidth 1kbit/s", seconds=0.4),
    "bw-sweep": Run("bw -p udp --wait block -S 1k..4k -I 20 --warmup 0 --window 4"),
    "bw-corrupt": Run("bw -p strict -S 4k -I 4 --warmup 0 --window 1 -c", status=4, env={
        **STAND_INS, "FI_STRICT_FAULT": "corrupt:2", "FI_STRICT_FAULT_MIN_SIZE": "100"}),
    "check-operations": Run("check operations.ini"),
    "check-shapes": Run("check shapes.ini"),
    "check-datagrams": Run("check datagrams.ini"),
    "check-limits": Run("check limits.ini", status=3),
    "check-gpu": Run("check memory.ini", server="--allow cuda", env=STAND_INS),
    "compare-two": Run("compare -p tcp,udp,none --wait block -S 8,1k -D 10ms --warmup 2 --repeat 3",
                       status=3, seconds=0.01),
    "token": Run(f"lat {TCP} -e msg -S 8 -I 9 --warmup 0 --token-file token",
                 server="--token-file token"),
    "token-wrong": Run(f"lat {TCP} -S 8 --token-file wrong-token", status=3,
                       server="--token-file token"),
    "refused": Run(f"bw {TCP} -e msg -S 8M", status=3, server="--max-memory 1M"),
}


def two_hosts(network):
    """node1 and node2, joined by eth0 and eth1."""
    hosts = network.host("node1"), network.host("node2")
    for device in "eth0", "eth1":
        network.link(*hosts, device)
    for host in hosts:
        host.sh("ip route add 224.0.0.0/4 dev eth0")
    return hosts


def write_files(folder):
    folder.mkdir(exist_ok=True)
    (folder / "providers").symlink_to(BUILD / "tests" / "providers")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


# A fleet's links carry 100 Mbit/s. Only one that was slowed on purpose comes near this limit.
FILES["fleet.ini"] = acceptance_file("provider=tcp wait=block warmup=2", {
    "ping": "test=lat size=8 iterations=20",
    "stream": "test=bw size=16k iterations=8 window=4 min-bandwidth=5Mbit/s"})
FILES["topology.conf"] = """SwitchName=left Nodes=n[1-3]
SwitchName=right Nodes=n[4-6]
SwitchName=top Switches=left,right
"""
SLOW = "2mbit"
CLUSTER = "cluster fleet.ini --rendezvous 10.0.0.1 --outlier-latency 1000"


def start_job(program, hosts, folder, line):
    """A rank on each host, but where that is None. Gives rank 0."""
    return [host and program.start(host, folder, line,
                                   {"RANK": str(rank), "WORLD_SIZE": str(len(hosts))})
            for rank, host in enumerate(hosts)][0]
