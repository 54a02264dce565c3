"""Today's build runs each command once, and is compared with each release. See docs/releases.md."""

import json
import re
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


@pytest.fixture(scope="module")
def releases():
    return [released(name) for name in COMMITS]


@pytest.fixture(scope="module")
def pairs_of_hosts():
    networks = [Network() for _ in range(len(COMMITS) + 1)]  # so that each has the same addresses
    yield [two_hosts(network) for network in networks]
    for network in networks:
        network.close()


class Site:
    """A program, with two hosts and a folder of its own."""

    def __init__(self, program, hosts, parent):
        self.program, self.name, self.hosts = program, program.name, hosts
        self.folder = write_files(parent / self.name)

    def start_client(self, line):
        return self.program.start(self.hosts[0], self.folder, f"{line} {SERVER}")

    def start_server(self, line):
        return self.program.start(self.hosts[1], self.folder, line)


@pytest.fixture
def sites(releases, pairs_of_hosts, tmp_path):
    """Each release's, and then today's. They run at once, since each mostly waits."""
    yield [Site(*each, tmp_path) for each in zip([*releases, TODAY], pairs_of_hosts)]
    for hosts in pairs_of_hosts:
        for host in hosts:
            while host.processes:
                host.processes.pop().end()


def read(path):
    return load_document(path.read_text())


def compare_runs(what, releases, folder, started, least_seconds=0):
    """Each program has left a run.json in the folder of its name."""
    seconds, new = time.monotonic() - started, read(folder / TODAY.name / "run.json")
    for release in releases:
        old = read(folder / release.name / "run.json")
        assert_kept(release.name, f"{what} by {release.name}",
                    broken_relations(old, least_seconds, seconds))
        assert_kept(release.name, what, differences(expected_of(old, least_seconds > 0),
                                                    with_one_period(new)))
    assert not broken_relations(new, least_seconds, seconds)  # whose keys are now known to be there


def compare_formats(what, releases, host, folder):
    """Today's formats must hold all that each release's `report` makes of today's JSON."""
    reports = [release.report(host, folder, "run.json") for release in releases]
    for release, report in zip(releases, reports):
        assert report.wait().status != 2, report
        assert_kept(release.name, what, format_differences(folder, release.name, "run"))


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[] if name in REPEATED else pytest.mark.once) for name in RUNS])
def test_a_command_gives_the_same_results(releases, sites, tmp_path, name):
    run, started = RUNS[name], time.monotonic()
    ends = [run.start(site.program, site.hosts, site.folder, every_format("run")) for site in sites]
    for client, server in ends:
        client.expect(run.status)
        assert server.status is None, server
    compare_runs(name, releases, tmp_path, started, run.seconds)
    compare_formats(name, releases, sites[-1].hosts[0], sites[-1].folder)


@pytest.mark.once
def test_a_server_for_one_client_exits_with_that_client_s_status(sites):
    ends = [end for site in sites for end in (
        site.start_server("serve --once"),
        site.start_client(f"lat {TCP} -e msg -S 8 -I 9 --warmup 0 --max-p50 1ns"))]
    assert {end.wait().status for end in ends} == {1}, ends


@pytest.mark.once
def test_info_tells_the_same_of_a_server(releases, sites):
    for site in sites:
        site.start_server("serve")
    clients = [site.start_client("info --format json") for site in sites]
    *olds, new = [json.loads(client.expect().out) for client in clients]
    for release, old in zip(releases, olds):
        for missing in old["missing"]:
            missing["reason"] = Any(missing["reason"])
        assert_kept(release.name, "info", differences(old, new))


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
def test_a_perftest_command_gives_the_same_results(releases, sites, tmp_path, name):
    (line, status), started = PERFTEST[name], time.monotonic()
    line += " -e --provider tcp"
    ends = [(site.start_client(f"{line} --out_json --result-file run.json"),
             site.start_server(line)) for site in sites]
    *olds, new = [{side: {"status": end.wait().status, "table": table_of(end.out)}
                   for side, end in zip(("client", "server"), both)} for both in ends]
    print(*ends[-1])
    for site, old, both in zip(sites, olds, ends):
        assert old["client"]["status"] == status and len(old["server"]["table"]) > 1, both
        assert_kept(site.name, f"perftest-{name}", [*differences(old, new), *differences(
            stock_json(site.folder, is_expected=True), stock_json(sites[-1].folder), "stock")])
    compare_runs(f"perftest-{name}", releases, tmp_path, started)


@pytest.mark.once
def test_fi_pingpong_gives_the_same_results(sites):
    line = "fi_pingpong -p tcp -e msg -S 64 -I 4 -c"
    ends = [(site.start_client(f"{line} -o run.json"), site.start_server(line)) for site in sites]
    *olds, new = [[table_of(end.expect().out) for end in both] for both in ends]
    for site, old in zip(sites, olds):
        assert_kept(site.name, "fi_pingpong", [*differences(old, new), *differences(
            expected_of(read(site.folder / "run.json")), read(sites[-1].folder / "run.json"))])


JOBS = {  # nodes, rails, options and status
    "rails": (2, 2, "-d eth0,eth1 --expect-hosts n[1-3] --expect-devices 2", 3),
    "bisection": (4, 1, "--pairs bisection", 0),
    "suspect": (4, 1, "", 1),
}


@pytest.mark.once
@pytest.mark.parametrize("name", JOBS)
def test_a_cluster_run_gives_the_same_results(releases, network, tmp_path, name):
    nodes, rails, options, status = JOBS[name]
    line, started = f"{CLUSTER} {NO_OUTLIERS} {options} {every_format('run')}", time.monotonic()
    leaders = []
    for program in *releases, TODAY:
        fleet = Fleet(network, write_files(tmp_path / program.name), nodes, rails)
        if name == "suspect":
            fleet.slow_sending("n3", SLOW)
            fleet["n3"].sh("ip link set eth0 mtu 1400")
        leaders.append(start_job(program, fleet.hosts, fleet.folder, line))
    for leader in leaders:
        leader.expect(status)
    compare_runs(f"cluster-{name}", releases, tmp_path, started)
    compare_formats(f"cluster-{name}", releases, fleet.hosts[0], tmp_path / TODAY.name)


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
    "COUNT": "2", "BYTES|all": "all", "msg|tagged": "tagged", "PORT": "4000", "CMD": "ssh",
    "PATH": "fabperf", "--pattern": "ring", "--load": "ring", "--rails": "apart",
    "ID": "0000:3b:00.0", "KIND[:N]": "cuda:1"}


def flags_of(usage):
    """Each spelling of each option in a help text, with an argument, but for --help itself."""
    for letter, name, sign, argument in re.findall(
            r"^  (?:(-\w)(?:, )?| {4}|(?=--))(--[\w.-]+)?(?:([ =])([A-Z]\S*|\S+\|\S+|SW))?\s",
            usage, re.M):
        value = ARGUMENTS.get(name + sign.strip()) or ARGUMENTS[argument] if argument else ""
        if letter not in ("-h", "-V") and name != "--help-all":
            yield from (f"{flag} {value}" for flag in (letter, name) if flag)


@pytest.mark.once
def test_every_flag_of_every_command_still_parses(releases, local, tmp_path):
    """--help stops a command after the flags before it are read. The unknown one shows that."""
    def start(program, line, flag="-h"):
        return program.start(local, tmp_path, f"{line} {flag}")

    flags = {}
    for release in releases:
        overview = start(release, "").expect().out.partition("Commands:")[2]
        commands = re.findall(r"^  ([a-z]+) ", overview, re.M) + re.findall(r"\w+_\w+", overview)
        has_help_all = release.name != "0.1"
        usages = {command: start(release, command,
                                 "--help-all" if has_help_all and "_" not in command else "-h")
                  for command in commands}
        for command, usage in usages.items():
            flags.setdefault(command, []).extend(flags_of(usage.expect().out))
    assert len(flags) >= 17 and all(len(each) > 3 for each in flags.values())
    for command in "check", "cluster":  # which take the options of the tests too
        flags[command] += flags["lat"] + flags["bw"]
    runs = [[start(TODAY, f"{command} {' '.join(dict.fromkeys(each))} {last}")
             for last in ("", "--no-such-flag")] for command, each in flags.items()]
    for known, unknown in runs:
        known.expect()
        unknown.expect(2)


REFUSED = ["", "measure", "lat --no-such-flag", "lat -I 5 -D 1s", "lat --window 4", "bw -S 1,5k,x",
           "bw --min-bandwidth 180", "bw --tolerance 5%", "lat -o run.pdf", "check", "report",
           "check absent.ini", "report absent.json", "cluster", "ib_write_bw -c DC",
           "lat -p none", "lat 127.0.0.1 --timeout 100ms", "check limits.ini --dry-run",
           "cluster fleet.ini --dry-run --nodes 8", "--version"]


@pytest.mark.once
def test_a_command_that_measures_nothing_has_the_same_status(releases, local, tmp_path):
    write_files(tmp_path)
    for line in REFUSED:
        *olds, new = [program.start(local, tmp_path, line) for program in (*releases, TODAY)]
        for release, old in zip(releases, olds):
            assert_kept(release.name, "status",
                        differences(old.wait().status, new.wait().status, f"'{line}'"))
