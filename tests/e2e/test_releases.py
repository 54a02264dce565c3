"""Each release against today's build, in both roles. See docs/releases.md."""

import json
import re
import signal
import time

import pytest

from fleet import NO_OUTLIERS, Fleet
from harness import Network, load_document
from release_figures import broken_relations, expected_of, with_one_period
from release_outputs import Any, assert_kept, differences, format_differences
from release_runs import CLUSTER, RUNS, SERVER, SLOW, TCP, start_job, two_hosts, write_files
from releases import COMMITS, TODAY, every_format, released

# These two run on the second libfabric and under the sanitizers too.
REPEATED = ["check-operations", "bw-devices"]


@pytest.fixture(scope="module", params=COMMITS)
def release(request):
    return released(request.param)


@pytest.fixture(scope="module")
def four_pairs():
    networks = [Network() for _ in range(4)]  # so that each has the same addresses
    yield [two_hosts(network) for network in networks]
    for network in networks:
        network.close()


class Pairing:
    """A client's program and a server's, with hosts and a folder of their own."""

    def __init__(self, client, server, hosts, parent):
        self.client, self.server, self.hosts = client, server, hosts
        self.name = f"{client.name}-to-{server.name}"
        self.folder = write_files(parent / self.name)

    def start_client(self, line):
        return self.client.start(self.hosts[0], self.folder, f"{line} {SERVER}")

    def start_server(self, line):
        return self.server.start(self.hosts[1], self.folder, line)


@pytest.fixture
def pairings(release, four_pairs, tmp_path):
    """The first is the release with itself. They run at once, since each mostly waits."""
    roles = [(client, server) for client in (release, TODAY) for server in (release, TODAY)]
    yield [Pairing(*role, hosts, tmp_path) for role, hosts in zip(roles, four_pairs)]
    for hosts in four_pairs:
        for host in hosts:
            while host.processes:
                host.processes.pop().end()


def read(path):
    return load_document(path.read_text())


def document_differences(old, new, started, least_seconds=0):
    """Relations are looked at only once the keys that they need are known to be there."""
    return list(differences(expected_of(old, least_seconds > 0), with_one_period(new))) or (
        broken_relations(new, least_seconds, time.monotonic() - started))


def live_format_differences(release, host, folder):
    """Today's formats must hold all that the release's `report` makes of today's JSON."""
    report = release.report(host, folder, "run.json").wait()
    return [f"report: {report.err}"] if report.status == 2 else format_differences(
        folder, release.name, "run")


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[] if name in REPEATED else pytest.mark.once) for name in RUNS])
def test_a_command_gives_the_same_results_with_either_program_at_either_end(release, pairings,
                                                                            name):
    run, started = RUNS[name], time.monotonic()
    ends = [run.start(each.client, each.server, each.hosts, each.folder, every_format("run"))
            for each in pairings]
    statuses = [client.wait().status for client, _ in ends]
    assert statuses[0] == run.status, ends[0]
    old = read(pairings[0].folder / "run.json")
    for each, (client, server) in zip(pairings, ends):
        print(each.name, client, server)
        new = json.loads((each.folder / "run.json").read_text())
        assert_kept(release.name, f"{name} {each.name}", [
            *differences(run.status, client.status, "status"),
            *differences(None, server.status, "status of serve"),
            *document_differences(old, new, started, run.seconds)])
    last = pairings[-1]
    assert_kept(release.name, name, live_format_differences(release, last.hosts[0], last.folder))


@pytest.mark.once
@pytest.mark.parametrize("limit, status", [("1s", 0), ("1ns", 1)])
def test_a_server_for_one_client_exits_with_that_client_s_status(pairings, limit, status):
    ends = [end for each in pairings[1:3] for end in (
        each.start_server("serve --once"),
        each.start_client(f"lat {TCP} -e msg -S 8 -I 9 --warmup 0 --max-p50 {limit}"))]
    assert [end.wait().status for end in ends] == [status] * 4, ends


@pytest.mark.once
@pytest.mark.parametrize("flow", ["", "--op read", "--op read --reverse"])
def test_large_messages_are_verified_with_a_peer_that_keeps_spare_buffers(pairings, flow):
    ends = [end for each in pairings[1:3] for end in (
        each.start_server("serve --once"),
        each.start_client(f"bw {TCP} -e msg -S 16M -I 7 --warmup 0 -c {flow}"))]
    assert [end.wait().status for end in ends] == [0] * 4, ends


@pytest.mark.once
def test_a_client_waits_its_turn_and_the_server_outlives_an_interrupted_one(pairings):
    line = f"bw {TCP} -e msg -S 8 --warmup 0 --rate 100msg/s"
    mixed = pairings[1:3]
    for each in mixed:
        each.start_server("serve")
    firsts = [each.start_client(f"{line} --forever --interval 50ms") for each in mixed]
    seconds = [first.wait_for(" s ") and each.start_client(f"{line} -I 2")
               for each, first in zip(mixed, firsts)]
    for first, second in zip(firsts, seconds):
        second.wait_for("busy")
        first.signal(signal.SIGINT)
    assert [end.wait().status for end in firsts + seconds] == [130, 130, 0, 0], firsts + seconds


@pytest.mark.once
def test_info_tells_the_same_of_a_server_of_either_program(release, pairings):
    for each in pairings:
        each.start_server("serve")
    clients = [each.start_client("info --format json") for each in pairings]
    documents = [json.loads(client.expect().out) for client in clients]
    for missing in documents[0]["missing"]:
        missing["reason"] = Any(missing["reason"])
    for each, document in zip(pairings[1:], documents[1:]):
        assert_kept(release.name, f"info {each.name}", differences(documents[0], document))


PERFTEST = {
    "write": ("ib_write_bw -b -q 2 -n 50 -s 4096 -l 2 -Q 2 --report-both --report_gbits", 0),
    "limit": ("ib_read_bw -n 50 -s 4096 -t 4 -w 100000000 -y 0.000001 --cpu_util", 1),
    "send": ("ib_send_lat -n 20 -s 64 --token-file token", 0),
    "atomic": ("ib_atomic_lat -n 20 -A CMP_AND_SWAP", 0),
}


def table_of(text):
    """The titles of a stock tool's table, and each row's size, count and number of columns."""
    lines = [line.split() for line in text.splitlines()]
    return [words if words[0].endswith("bytes") else [*words[:2], len(words)] for words in lines
            if words and (words[0].endswith("bytes") or words[0].isdigit())]


def stock_json(folder, is_expected=False):
    def walk(value):
        if isinstance(value, dict):
            return {key: Any(inner) if key == "reason" else walk(inner)
                    for key, inner in value.items()}
        if isinstance(value, list):
            return [walk(inner) for inner in value]
        return Any(value) if isinstance(value, float) else value
    document = json.loads((folder / "perftest_out.json").read_text())
    return walk(document) if is_expected else document


@pytest.mark.once
@pytest.mark.parametrize("name", PERFTEST)
def test_a_perftest_command_runs_with_either_program_at_either_end(release, pairings, name):
    (line, status), started = PERFTEST[name], time.monotonic()
    line += " -e --provider tcp"
    ends = [(each.start_client(f"{line} --out_json --result-file run.json"),
             each.start_server(line)) for each in pairings]
    seen = [{side: {"status": end.wait().status, "table": table_of(end.out)}
             for side, end in zip(("client", "server"), both)} for both in ends]
    assert seen[0]["client"]["status"] == status and len(seen[0]["server"]["table"]) > 1, ends[0]
    old = pairings[0].folder
    for each, outcome, both in zip(pairings, seen, ends):
        print(each.name, *both)
        assert_kept(release.name, f"perftest-{name} {each.name}", [
            *differences(seen[0], outcome),
            *differences(stock_json(old, is_expected=True), stock_json(each.folder), "stock"),
            *document_differences(read(old / "run.json"), read(each.folder / "run.json"), started)])


@pytest.mark.once
def test_an_endless_perftest_run_shows_its_periods_at_a_server_of_either_program(pairings):
    line = "ib_send_bw -s 64 --run_infinitely -D 1 --rate_limit 99 --rate_units p -e --provider tcp"
    ends = [(each.start_client(line), each.start_server(line)) for each in pairings[1:3]]
    for client, server in ends:
        server.wait_for("\n 64 ")
        client.signal(signal.SIGINT)
        assert table_of(client.expect(130).out)[:2] == table_of(server.wait().out)[:2]


@pytest.mark.once
def test_fi_pingpong_runs_with_either_program_at_either_end(release, pairings):
    line = "fi_pingpong -p tcp -e msg -S 64 -I 4 -c"
    ends = [(each.start_client(f"{line} -o run.json"), each.start_server(line))
            for each in pairings]
    tables = [[table_of(end.expect().out) for end in both] for both in ends]
    old = expected_of(read(pairings[0].folder / "run.json"))
    for each, table in zip(pairings, tables):
        assert_kept(release.name, f"fi_pingpong {each.name}", [
            *differences(tables[0], table), *differences(old, read(each.folder / "run.json"))])


JOBS = {  # nodes, rails, options and status
    "rails": (2, 2, "-d eth0,eth1 --expect-hosts n[1-3] --expect-devices 2", 3),
    "bisection": (4, 1, "--pairs bisection", 0),
    "suspect": (4, 1, "", 1),
}


@pytest.mark.once
@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_run_gives_the_same_results(release, network, tmp_path, name):
    """The ranks of one job are of one program."""
    nodes, rails, options, status = JOBS[name]
    line, started = f"{CLUSTER} {NO_OUTLIERS} {options}", time.monotonic()
    folders, leaders = [write_files(tmp_path / name) for name in ("old", "new")], []
    for program, folder in zip((release, TODAY), folders):
        fleet = Fleet(network, folder, nodes, rails)
        if name == "suspect":
            fleet.slow_sending("n3", SLOW)
            fleet["n3"].sh("ip link set eth0 mtu 1400")
        leaders.append(start_job(program, fleet.hosts, folder, f"{line} {every_format('run')}"))
    leaders[0].expect(status)
    print(leaders[1].wait())
    old, new = (read(folder / "run.json") for folder in folders)
    assert_kept(release.name, f"cluster-{name} {release.name}",
                broken_relations(old, 0, time.monotonic() - started))
    assert_kept(release.name, f"cluster-{name} today", [
        *differences(status, leaders[1].status, "status"), *document_differences(old, new, started),
        *live_format_differences(release, fleet.hosts[0], folders[1])])


# For each word that --help shows as an option's argument. A flag's own entry comes first.
ARGUMENTS = {
    "N": "2", "NAME": "tcp", "TYPE": "msg", "LIST": "1", "ADDR": "10.0.1.1", "GROUP": "239.1.1.1",
    "OP": "cswap", "TIME": "1.5s", "N|TIME": "10ms", "RATE": "180Gbit/s", "SIZE": "4k", "DSCP": "8",
    "HOW": "block", "KIND": "small", "FILE": "run.json", "PERCENT": "0.1%", "PCT": "80%",
    "WHICH": "bisection", "HOST": "n1:4000", "WHAT": "cuda", "--min-rate": "5Mmsg/s",
    "--format": "json", "BYTES": "64", "SECONDS": "2", "USEC": "2", "MPPS": "1.5", "g|M|p": "M",
    "SW": "SW", "DEVICE": "eth0", "ADDRESS": "10.0.1.1", "msg|rdm": "rdm", "--rate_limit=": "1.5",
    "--connection=": "RC", "--force-link=": "IB", "--atomic_type=": "CMP_AND_SWAP",
    "--output=": "bandwidth", "PROVIDER": "tcp", "DOMAIN": "eth0", "FABRIC": "10.0.1.0/24",
    "COUNT": "2", "BYTES|all": "all", "msg|tagged": "tagged", "PORT": "4000"}


def flags_of(usage):
    """Each spelling of each option in a help text, with an argument, but for --help itself."""
    for letter, name, sign, argument in re.findall(
            r"^  (?:(-\w)(?:, )?| {4}|(?=--))(--[\w.-]+)?(?:([ =])([A-Z]\S*|\S+\|\S+|SW))?\s",
            usage, re.M):
        value = ARGUMENTS.get(name + sign.strip()) or ARGUMENTS[argument] if argument else ""
        if letter not in ("-h", "-V"):
            yield from (f"{flag} {value}" for flag in (letter, name) if flag)


@pytest.mark.once
def test_every_flag_of_every_command_still_parses(release, local, tmp_path):
    """--help stops a command after the flags before it are read. The unknown one shows that."""
    def start(program, line):
        return program.start(local, tmp_path, f"{line} -h")

    overview = start(release, "").expect().out.partition("Commands:")[2]
    commands = re.findall(r"^  ([a-z]+) ", overview, re.M) + re.findall(r"\w+_\w+", overview)
    usages = {command: start(release, command) for command in commands}
    flags = {command: [*flags_of(usage.expect().out)] for command, usage in usages.items()}
    assert len(flags) >= 17 and all(len(each) > 3 for each in flags.values())
    for command in "check", "cluster":  # which take the options of the tests too
        flags[command] += flags["lat"] + flags["bw"]
    runs = {command: [start(program, f"{command} {' '.join(each)} {last}") for program, last in (
        (release, ""), (TODAY, ""), (TODAY, "--no-such-flag"))] for command, each in flags.items()}
    for command, (old, new, unknown) in runs.items():
        old.expect()
        unknown.expect(2)
        assert_kept(release.name, f"flags {command}", [new.err] if new.wait().status else [])


REFUSED = ["", "measure", "lat --no-such-flag", "lat -I 5 -D 1s", "lat --window 4", "bw -S 1,5k,x",
           "bw --min-bandwidth 180", "bw --tolerance 5%", "lat -o run.pdf", "check", "report",
           "check absent.ini", "report absent.json", "cluster", "ib_write_bw -c DC",
           "lat -p none", "lat 127.0.0.1 --timeout 100ms", "check limits.ini --dry-run",
           "cluster fleet.ini --dry-run --nodes 8", "--version"]


@pytest.mark.once
def test_a_command_that_measures_nothing_has_the_same_status(release, local, tmp_path):
    write_files(tmp_path)
    runs = {line: [program.start(local, tmp_path, line) for program in (release, TODAY)]
            for line in REFUSED}
    assert_kept(release.name, "status", [
        difference for line, (old, new) in runs.items()
        for difference in differences(old.wait().status, new.wait().status, f"'{line}'")])
