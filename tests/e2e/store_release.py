"""Has the newest release write its files in tests/results. Files that exist are left alone.

    scripts/pytest tests/e2e/store_release.py
"""

import json
import re
import shlex
import signal

import pytest

from fleet import Fleet, blamed, statuses
from harness import ROOT, load_document, wait_until
from release_runs import (CLUSTER, RUNS, SERVER, SLOW, TCP, Run, acceptance_file, start_job,
                          two_hosts, write_files)
from releases import COMMITS, STORED, released

NAME = list(COMMITS)[-1]
FOLDER = STORED / NAME


@pytest.fixture
def program():
    return released(NAME)


@pytest.fixture
def folder(tmp_path):
    """The working directory, with the files that are stored so far."""
    for path in FOLDER.glob("*.json"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    return write_files(tmp_path)


@pytest.fixture
def file(request, folder):
    """The name of the file to write, which comes from the test's. `keep` stores it."""
    name = request.node.name.removeprefix("test_").partition("[")
    name = (name[2].rstrip("]") or name[0].replace("_", "-")) + ".json"
    if (FOLDER / name).exists():
        pytest.skip(f"{name} is stored")
    return folder / name


def keep(file):
    """With the ndjson file of the same name, if the run wrote one."""
    FOLDER.mkdir(exist_ok=True)
    for path in file.parent.glob(f"{file.stem}.*json"):
        assert not re.search(f"{ROOT}|{file.parent}", path.read_text()), "it holds a local path"
        (FOLDER / path.name).write_bytes(path.read_bytes())


def read(file):
    return load_document(file.read_text())


@pytest.fixture
def hosts(network):
    return two_hosts(network)


@pytest.fixture
def start(program, hosts, file):
    def start(line):
        return Run(line).start(program, hosts, file.parent, f"-o {file.name}")
    return start


@pytest.mark.parametrize("name", [name for name in RUNS if name not in (
    "check-operations", "lat-polling", "token")])  # which are long, or add no key
def test_run(program, hosts, file, name):
    client, _ = RUNS[name].start(program, hosts, file.parent, f"-o {file.name}")
    client.expect(RUNS[name].status)
    keep(file)


def test_bw_interrupted(start, file):
    client, _ = start(f"bw {TCP} -S 4k --rate 10Mbit/s --forever --interval 200ms "
                      f"-o {file.stem}.ndjson")
    client.wait_for(" s ").signal(signal.SIGINT)
    client.expect(128 + signal.SIGINT)
    keep(file)


def test_bw_dead_peer(start, file):
    client, server = start(f"bw {TCP} -S 4k --rate 10Mbit/s -D 60s --interval 200ms --max-loss 0%")
    client.wait_for(" s ")
    server.signal_all(signal.SIGKILL)
    client.expect(3)
    keep(file)


def test_bw_loss(start, hosts, file):
    hosts[1].drop("meta l4proto udp meta length gt 1000 numgen inc mod 10 0")
    start("bw -p udp --wait block -S 1k -I 1000 --warmup 0 --max-loss 1%")[0].expect(1)
    keep(file)


def test_bw_polling(start, file):
    start("bw -p tcp -S 8,64k -D 50ms")[0].expect()
    keep(file)


def test_bw_baseline(start, hosts, file):
    """Against a run with other sizes, and a faster link with another MTU."""
    line = f"bw {TCP} -e msg -I 50 --window 4 -d eth0,eth1"
    hosts[0].shape("eth0", "100mbit")
    client, server = start(f"{line} -S 4k,16k -o before.json")
    client.expect()
    server.signal_all(signal.SIGKILL)
    hosts[0].shape("eth0", "20mbit")
    for host in hosts:
        host.sh("ip link set eth0 mtu 1400")
    start(f"{line} -S 16k,32k --baseline before.json --tolerance 10%")[0].expect(1)
    keep(file)


def test_perftest(program, hosts, file):
    line = "ib_write_bw --provider tcp -n 100 -q 2 -l 2 -Q 2 -w 0.001 --report_gbits"
    program.start(hosts[1], file.parent, line)
    program.start(hosts[0], file.parent, f"{line} {SERVER} --result-file {file.name}").expect()
    keep(file)


def test_pingpong(program, hosts, file):
    """The server's, which counts the round trips."""
    line = "fi_pingpong -p tcp -e msg -S 64"
    program.start(hosts[0], file.parent, f"{line} {SERVER}")
    program.start(hosts[1], file.parent, f"{line} -o {file.name}").expect()
    keep(file)


def test_overlay(program, local, file):
    """With a run that has an acceptance file, and one that has a reason."""
    program.start(local, file.parent, "report token-wrong.json --baseline bw-sweep.json "
                  "-o unmatched.json").expect(3)
    program.start(local, file.parent, f"report check-gpu.json unmatched.json -o {file.name}")\
        .expect(3)
    keep(file)


def test_verbs(program, guest, file):
    run = guest.sh(f"""
        unset -f fabperf; PATH={shlex.quote(str(program.path.parent))}:$PATH; ulimit -l 1000000
        fabperf bw -p verbs -e msg --op write -d rxe0,rxe1 -S 4k -I 50 --warmup 0 --timeout 60 \\
                --max-link-errors 0 --format json""")
    file.write_text(run.expect().out)
    keep(file)


PLAIN = """[defaults]
provider = tcp
endpoint = msg
wait = block
iterations = 100
warmup = 2

[Größe 8]
test = lat
size = 8
max-p99 = 9000000us

[streaming]
test = bw
op = write
size = 1k,4KiB
window = 4
verify = yes
bidirectional = no
min-bandwidth = 1.5kB/s
min-rate = 1msg/s
max-loss = 0.5%
"""
MICRO = PLAIN.replace("0us", "0\u00b5s")


def each_pair(form):
    return re.sub(r"(?m)^(\S+) = (.*)$", lambda match: form(*match.groups()), PLAIN)


# Each encoding and spelling that docs/acceptance.md promises.
SPELLINGS = {
    "plain": PLAIN,
    "utf-8-marked": MICRO.encode("utf-8-sig"),
    "utf-16-little": ("\ufeff" + MICRO.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-big": ("\ufeff" + MICRO).encode("utf-16-be"),
    "utf-16-little-unmarked": MICRO.encode("utf-16-le"),
    "utf-16-big-unmarked": MICRO.encode("utf-16-be"),
    "windows-1252": MICRO.replace("0\u00b5", "0\u00a0\u00b5").replace("tcp", "\u201ctcp\u201d")
    .replace("max-", "max\u2013").encode("cp1252"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r").strip(),
    "indented": " " + PLAIN.replace("\n", "\n \t"),
    "upper-case": each_pair(lambda key, value: f"{key.upper()} = "
                            f"{value.upper() if value.isalpha() else value}")
    .replace("defaults", "DEFAULTS"),
    "underscores": PLAIN.replace("-", "_"),
    "colons": PLAIN.replace(" = ", ": "),
    "quotes": each_pair(lambda key, value: f"{key} = " + (
        f"'{value}'" if value.isalpha() else f'"{value}"')),
    "comments": "# size = 1\n; size = 2\n" + PLAIN.replace("\n", " ; size = 3\n", 6)
    .replace("4\n", "4 # size = 4\n"),
    "spaced-units": re.sub(r"(?m)(\d)(us|kB/s|msg/s|KiB|%)$", r"\1 \2", PLAIN).replace(",", ", "),
    "greek-mu": PLAIN.replace("0us", "0\u03bcs"),
}


def test_check_acceptance(program, local, file):
    """The release reads each spelling as the same plan. The result is the plain one's."""
    (FOLDER / "acceptance").mkdir(parents=True, exist_ok=True)
    plans = set()
    for name, content in reversed(SPELLINGS.items()):
        content = content if isinstance(content, bytes) else content.encode()
        (file.parent / "site.ini").write_bytes(content)
        plans.add(program.start(local, file.parent, "check site.ini --dry-run").expect().out)
        assert len(plans) == 1, name
        (FOLDER / "acceptance" / f"{name}.ini").write_bytes(content)
    program.start(local, file.parent, f"check site.ini -o {file.name}").expect()
    keep(file)


@pytest.fixture
def fleet(network, folder):
    return Fleet(network, folder, 4)


@pytest.fixture
def cluster(program, file):
    def cluster(hosts, options="", **sections):
        """The sections take the place of the usual tests."""
        if sections:
            (file.parent / "fleet.ini").write_text(
                acceptance_file("provider=tcp wait=block warmup=2", sections))
        return start_job(program, hosts, file.parent,
                         f"{CLUSTER} --outlier-bandwidth 5% {options} -o {file.name}")
    return cluster


def test_cluster_healthy(cluster, fleet, file):
    cluster(fleet.hosts).expect()
    keep(file)


def test_cluster_node(cluster, fleet, file):
    fleet.slow_sending("n3", SLOW)
    fleet["n3"].sh("ip link set eth0 mtu 1400")
    cluster(fleet.hosts).expect(1)
    assert blamed(read(file)) == [("node", "n3")]
    keep(file)


def test_cluster_link(cluster, fleet, file):
    fleet["n4"].drop("ip saddr 10.0.0.2")
    cluster(fleet.hosts, "--timeout 2s").expect(3)
    assert blamed(read(file)) == [("link", "n2", "n4")]
    keep(file)


def test_cluster_group(cluster, network, file):
    fleet = Fleet(network, file.parent, 6)
    fleet.slow_uplink(SLOW)
    cluster(fleet.hosts).expect(1)
    assert blamed(read(file)) == [("group", "n4", "n5", "n6")]
    keep(file)


def test_cluster_absent(cluster, fleet, file):
    cluster([*fleet.hosts[:3], None], "--expect-hosts n[1-4] --startup-timeout 5s").expect(3)
    assert blamed(read(file)) == [("node", "n4")]
    keep(file)


def test_cluster_rails(cluster, network, file):
    fleet = Fleet(network, file.parent, 4, rails=2)
    fleet.slow_receiving("n2", SLOW, rail=1)
    cluster(fleet.hosts, "-d eth0,eth1 --expect-devices 2").expect(1)
    assert blamed(read(file)) == [("node", "n2")]
    keep(file)


def test_cluster_bisection(cluster, fleet, file):
    cluster(fleet.hosts, "--pairs bisection").expect()
    keep(file)


def test_cluster_random(cluster, fleet, file):
    cluster(fleet.hosts, "--pairs 2 --seed 7").expect()
    keep(file)


def test_cluster_interrupted(cluster, fleet, file):
    leader = cluster(fleet.hosts, "--concurrency 1 --rate 6Mbit/s --min-bandwidth 1Mbit/s")
    wait_until(lambda: all(host.counters("eth0")["tx"]["bytes"] > 50_000 for host in fleet.hosts),
               "the second pair is measuring")
    leader.signal(signal.SIGTERM)
    leader.expect(128 + signal.SIGTERM)
    assert {"ok", "untested"} <= set(statuses(read(file)).values())
    keep(file)


def test_cluster_retest(cluster, network, file):
    fleet = Fleet(network, file.parent, 6)
    for name in "n2", "n5":
        fleet.slow_sending(name, SLOW)
    cluster(fleet.hosts, "-o before.json").expect(1)
    fleet.slow_sending("n2", "100mbit")
    cluster(fleet.hosts, "--retest before.json").expect(1)
    assert [repair["state"] for repair in read(file)["repairs"]] == ["fixed", "still bad"]
    keep(file)


def test_cluster_baseline(cluster, fleet, file):
    """A fleet that has slowed as a whole."""
    for host in fleet.hosts:
        fleet.slow_sending(host.name, "10mbit")
    cluster(fleet.hosts, "--baseline cluster-healthy.json --tolerance 50%").expect(1)
    assert read(file)["rails"][0]["reason"]
    keep(file)


STREAM = "test=bw size=16k iterations=8 window=4"


def test_cluster_topology(cluster, network, file):
    fleet = Fleet(network, file.parent, 6)
    fleet.slow_uplink(SLOW)
    cluster(fleet.hosts, "--topology topology.conf").expect(1)
    assert {node["rails"][0]["switch"] for node in read(file)["nodes"]} == {"left", "right"}
    keep(file)


def test_cluster_contention(cluster, network, file):
    fleet = Fleet(network, file.parent, 4)
    fleet.slow_uplink("100mbit")
    cluster(fleet.hosts, "--pairs bisection", stream="test=bw size=64k window=4 duration=200ms "
            "max-oversubscription=1.2").expect(1)
    assert read(file)["contention"]
    keep(file)


def test_cluster_intermittent(cluster, network, file):
    fleet = Fleet(network, file.parent, 6)
    fleet.slow_sending("n3", SLOW)
    leader = cluster(fleet.hosts)
    wait_until(lambda: fleet["n3"].sh("ip -4 neigh").count("lladdr") >= 5,
               "n3 has met its last partner")
    fleet.slow_sending("n3", "100mbit")
    leader.expect(1)
    assert [each["host"] for each in read(file)["intermittent"]] == ["n3"]
    keep(file)


def test_patterns(cluster, fleet, file):
    """Each pattern, and latency under load."""
    cluster(fleet.hosts, f"-o {file.stem}.ndjson", **{
        pattern: f"{STREAM} pattern={pattern} min-total=1Mbit/s"
        for pattern in ("pairs", "bisection", "ring", "incast", "alltoall")},
        loaded="test=lat size=8 iterations=100 load=ring load-size=1k max-impact=1000000").expect()
    keep(file)


def test_patterns_node(cluster, fleet, file):
    fleet.slow_sending("n3", SLOW)
    cluster(fleet.hosts, ring=f"{STREAM} pattern=ring min-bandwidth=5Mbit/s").expect(1)
    assert blamed(read(file)) == [("node", "n3")]
    keep(file)


def wait_for_cycle(file, cycle):
    """A burn-in saves its file as it goes."""
    wait_until(lambda: file.exists() and json.loads(file.read_text()).get(
        "burn_in", {}).get("cycles", 0) >= cycle, f"cycle {cycle} has begun")


def test_burn_in_cluster(cluster, network, file):
    """n2 is slow throughout, and the data link of n3 goes down for a second."""
    fleet = Fleet(network, file.parent, 4, rails=2)
    fleet.slow_sending("n2", SLOW, rail=1)
    leader = cluster(fleet.hosts, f"-d eth1 --burn-in 12s -o {file.stem}.ndjson")
    wait_for_cycle(file, 2)
    fleet["n3"].sh("ip link set eth1 down; sleep 1; ip link set eth1 up")
    leader.expect(1)
    assert sorted(blamed(read(file))) == [("node", "n2"), ("node", "n3")] and read(file)["events"]
    keep(file)


def test_burn_in_check(start, hosts, file):
    (file.parent / "night.ini").write_text(acceptance_file("provider=tcp wait=block warmup=2", {
        "ping": "test=lat size=8 duration=200ms gap=1ms max-p50=1s",
        "stream": "test=bw size=4k duration=400ms rate=1000msg/s interval=200ms min-rate=1msg/s"}))
    start(f"check night.ini --burn-in 2s -o {file.stem}.ndjson")[0].expect()
    keep(file)


def test_bw_events(start, hosts, file):
    client, _ = start(f"bw {TCP} -d eth1 -S 4k --rate 10Mbit/s -D 3s --interval 500ms "
                      "--max-link-errors 0")
    client.wait_for(" s ")
    hosts[1].sh("ip link set eth1 down; sleep 1; ip link set eth1 up")
    client.expect(1)
    assert read(file)["events"]
    keep(file)
