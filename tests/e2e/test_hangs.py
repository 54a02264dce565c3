"""A rank that is frozen, killed or cut off, at each request of each kind of step.

tests/strike places the fault by the request. The suite has each request and each kind of step
with every fault, and FABPERF_ALL_HANGS=1 runs every request of every kind.
"""

import itertools
import json
import os
import signal
import time
from typing import NamedTuple

import pytest

from conftest import unavailable
from fleet import NO_OUTLIERS, Fleet, blamed, statuses
from harness import BUILD, PATIENCE, read_proc, wait_until
from sshd import Site

pytestmark = pytest.mark.once

TIMEOUT = 2  # seconds, the least that a rank is given
VICTIM = "n3"
FAULTS = ["freeze", "kill", "cut"]
SILENT = f"said nothing for {TIMEOUT} s"

DEFAULTS = f"[defaults]\nprovider = tcp\nwait = block\nwarmup = 0\ntimeout = {TIMEOUT}s\n"
PING = "test=lat size=8 iterations=10"
STREAM = "test=bw size=16k window=2"
BRIEF = f"{STREAM} duration=50ms"
RING = {"ping": PING, "ring": f"{BRIEF} pattern=ring"}
LOAD = {"ping": PING, "load": "test=lat size=8 iterations=100 load=ring load-size=16k"}

# What the victim waits for within its step. A reset follows the death of its worker. A pattern's
# first two samples find that the flows have begun, and the third is a count.
REQUESTS = {"offers": "offers", "open": "open", "meet": "meet", "go": "go", "sample": "sample",
            "third-sample": "sample sample sample", "drain": "drain", "stop": "stop",
            "reset": "go:kill-worker reset"}
OF_A_PATTERN = list(REQUESTS)
OF_A_PAIR = ["offers", "open", "meet", "go", "stop", "reset"]
OF_A_KEPT_PATH = OF_A_PAIR[2:]


class Kind(NamedTuple):
    sections: dict
    before: str  # the victim's requests that lead up to the step
    kept: int  # how many of the victim's pairs are wholly measured by then
    requests: list
    options: str = ""
    nodes: int = 4


def steps(count):
    return "stop " * count


KINDS = {
    "first": Kind({"ping": PING}, steps(0), 0, OF_A_PAIR),
    "latency": Kind({"ping": PING}, steps(1), 1, OF_A_KEPT_PATH),
    "bandwidth": Kind({"stream": BRIEF}, steps(2), 1, OF_A_KEPT_PATH),
    "halves": Kind({"stream": BRIEF}, steps(0), 0, OF_A_PATTERN, "--pairs bisection"),
    "periods": Kind({"stream": f"{STREAM} duration=200ms interval=20ms"}, steps(2), 1,
                    [*OF_A_KEPT_PATH, "sample"]),
    "retest": Kind({"ping": PING}, f"go:kill-worker {steps(2)}", 2, OF_A_PAIR),
    **{name: Kind({"ping": PING, name: f"{BRIEF} pattern={name}"}, steps(3), 3, OF_A_PATTERN)
       for name in ("ring", "bisection", "incast", "alltoall")},
    # Of five nodes, the victim measures in the first turn, quiet and loaded, and then streams.
    "under-load": Kind(LOAD, steps(5), 4, OF_A_PAIR, nodes=5),
    "load": Kind(LOAD, steps(6), 4, OF_A_PATTERN, nodes=5),
    "burn-in": Kind(RING, steps(3), 3, OF_A_PATTERN, f"--burn-in {TIMEOUT + 1}s"),
    "ssh": Kind(RING, steps(3), 3, OF_A_PATTERN),
}

COVERING = [("latency", "rails"), ("latency", "meet"), ("bandwidth", "reset"),
            ("halves", "stop"), ("periods", "sample"), ("retest", "open"), ("ring", "third-sample"),
            ("bisection", "drain"), ("incast", "meet"), ("alltoall", "open"),
            ("under-load", "go"), ("load", "offers"), ("burn-in", "sample"), ("ssh", "sample")]
EVERY = [(name, request) for name, kind in KINDS.items() for request in ["rails", *kind.requests]]
RUNS_EVERY = bool(os.environ.get("FABPERF_ALL_HANGS"))


def write_sections(folder, sections):
    path = folder / "site.ini"
    path.write_text(DEFAULTS + "".join(f"[{name}]\n" + "".join(f"{key}\n" for key in keys.split())
                                       for name, keys in sections.items()))
    return path


class SectionFleet(Fleet):
    def file(self, **sections):
        return write_sections(self.folder, sections)


class Run:
    """A job on hosts of its own, in which one rank follows a plan of tests/strike."""

    def __init__(self, network, folder, kind, plan, struck=VICTIM):
        folder.mkdir(exist_ok=True)
        self.log, self.struck = folder / "requests", struck
        self.log.touch()
        self.start(network, folder, kind, {
            "LD_PRELOAD": str(BUILD / "tests" / "strike" / "strike.so"), "STRIKE_AT": plan,
            "STRIKE_LOG": str(self.log)})

    def start(self, network, folder, kind, env):
        fleet = SectionFleet(network, folder, kind.nodes, options=f"{NO_OUTLIERS} --format json")
        job = fleet.start(kind.options, env={self.struck: {**env, "STRIKE_LINK": "eth0"}},
                          **kind.sections)
        self.leader = job.leader
        self.ranks = {host.name: rank for host, rank in zip(fleet.hosts, job.ranks)}

    def time_of(self, word):
        """Waits until the struck rank has had this request or fault."""
        def times():
            return [float(line.split()[0]) for line in self.log.read_text().splitlines()
                    if line.endswith(f" {word}")]
        wait_until(lambda: times() or self.leader.status is not None, f"the rank gets to {word}")
        assert times(), (self.log.read_text(), self.leader)
        return times()[0]

    def wait_after(self, fault):
        """Only a hang outlasts this wait. Busy cores would upset a bound of twice the timeout."""
        return self.leader.wait(self.time_of(fault) + PATIENCE - time.monotonic())

    def healthy_members(self):
        return [rank for host, rank in self.ranks.items() if host not in ("n1", self.struck)]

    def thaw_after_an_outage(self):
        time.sleep(2 * TIMEOUT + 0.5)
        self.ranks[VICTIM].signal_all(signal.SIGCONT)


class SshRun(Run):
    """The link by which ssh reaches a host is also the one that is measured."""

    def start(self, network, folder, kind, env):
        site = Site(network, folder, kind.nodes)
        names = [name for name in site.hosts if name != "head"]
        for name in names:
            site.hosts[name].shape("mgmt", "100mbit")
        site.serve(*(name for name in names if name != self.struck))
        site.serve(self.struck, profile="".join(f"export {name}='{value}'\n" for name, value in
                                                {**env, "STRIKE_LINK": "mgmt"}.items()))
        self.leader = site.start(f"cluster {NO_OUTLIERS} --format json --hosts {','.join(names)}",
                                 write_sections(folder, kind.sections))
        self.ranks = {}


@pytest.fixture
def each_fault(network, tmp_path, need):
    """each_fault(kind's name, plan, check) runs the faults side by side, since they mostly wait."""
    def run_all(name, plan, check):
        if name == "ssh":
            need("ssh", "sshd", "ssh-keygen")
            if "4294967295" not in read_proc("self", "uid_map"):
                unavailable("sshd needs real root")
        runs = {fault: (SshRun if name == "ssh" else Run)(network, tmp_path / fault, KINDS[name],
                                                          f"{plan}:{fault}") for fault in FAULTS}
        failures = []
        for fault, run in runs.items():
            try:
                run.wait_after(fault)
                check(run, fault)
                for rank in run.healthy_members():
                    rank.expect(0)
            except AssertionError as failure:
                failures.append(f"after the {fault}: {failure}")
        if failures:
            pytest.fail("\n".join(failures))
    return run_all


def measured_pairs(document):
    return {pair for pair, status in statuses(document).items() if status in ("ok", "recovered")}


def check_only_the_victim_fails(leader, reason=SILENT):
    document = leader.expect(3).document
    assert blamed(document) == [("node", VICTIM)], document["suspects"]
    assert reason in document["suspects"][0]["reason"] and document["verdict"] != "pass"


def check_the_rest_is_measured(document, kind, kept):
    rest = [f"n{number}" for number in range(1, kind.nodes + 1) if f"n{number}" != VICTIM]
    pairs = measured_pairs(document)
    among_the_rest = {("n2", "n4")} if "bisection" in kind.options else set(
        itertools.combinations(rest, 2))
    assert pairs >= among_the_rest, statuses(document)
    assert sum(VICTIM in pair for pair in pairs) >= kept, statuses(document)
    summaries = [result for result in document["results"] if "section" in result]
    if "kill-worker" in kind.before:  # no retest clears the flow that this broke
        assert [result["reason"] for result in summaries] == [
            "at 8 B, bad-pairs missed: 1 is over 0"]
    else:
        assert {result["section"] for result in summaries if result["status"] == "ok"} == set(
            kind.sections), [(result["section"], result.get("reason")) for result in summaries]


@pytest.mark.parametrize("name, request_name", EVERY if RUNS_EVERY else COVERING)
def test_a_rank_that_is_lost_at_a_request_is_named_and_the_rest_are_measured(
        each_fault, name, request_name):
    kind, is_first = KINDS[name], request_name == "rails"

    def check(run, fault):
        check_only_the_victim_fails(run.leader, "died" if fault == "kill" else SILENT)
        check_the_rest_is_measured(run.leader.document, kind, 0 if is_first else kind.kept)
    each_fault(name, "rails" if is_first else f"{kind.before} {REQUESTS[request_name]}", check)


@pytest.mark.parametrize("name", KINDS if RUNS_EVERY else ["ssh"])
def test_a_rank_that_is_lost_at_the_bye_neither_holds_up_nor_fails_the_run(each_fault, name):
    def check(run, _fault):
        assert run.leader.status == 0 and run.leader.document["suspects"] == [], run.leader
    each_fault(name, "bye", check)


def test_a_rank_that_thaws_in_a_pattern_after_the_timeout_has_had_an_outage(network, tmp_path):
    kind = Kind({"ring": f"{STREAM} duration={3 * TIMEOUT}s pattern=ring"}, "", 0, [], nodes=3)
    run = Run(network, tmp_path, kind, "sample:freeze")
    run.time_of("freeze")
    run.thaw_after_an_outage()
    check_only_the_victim_fails(run.leader)


def test_a_rank_that_thaws_while_idle_after_the_timeout_has_had_an_outage(network, tmp_path):
    """The victim sits out the first round, which outlasts the freeze."""
    (tmp_path / "pairs").write_text(f"n1 n2\nn1 {VICTIM}\n")
    kind = Kind({"ping": f"test=lat size=8 duration={3 * TIMEOUT}s gap=50ms"}, "", 0, [],
                f"--pairs-file {tmp_path}/pairs", nodes=3)
    run = Run(network, tmp_path, kind, "", struck="n2")
    run.time_of("go")
    assert run.ranks[VICTIM].status is None
    run.ranks[VICTIM].signal_all(signal.SIGSTOP)
    run.thaw_after_an_outage()
    check_only_the_victim_fails(run.leader)
    assert ("n1", "n2") in measured_pairs(run.leader.document)


def test_a_rank_that_thaws_in_a_burn_in_rejoins_and_its_outage_is_recorded(network, tmp_path):
    path = tmp_path / "night.json"
    kind = KINDS["burn-in"]._replace(options=f"--burn-in 1h -o {path}")
    run = Run(network, tmp_path, kind, f"{kind.before} sample:freeze")
    run.time_of("freeze")
    run.thaw_after_an_outage()

    def has_rejoined():
        saved = json.loads(path.read_text()) if path.exists() else {}
        nodes = saved.get("burn_in", {}).get("nodes", [])
        return any("Xo" in node["map"].replace(".", "") for node in nodes)
    wait_until(has_rejoined, "a checkpoint shows that it is measured again")
    run.leader.signal(signal.SIGINT)

    document = run.leader.expect(128 + signal.SIGINT).document
    assert blamed(document) == [("node", VICTIM)] and document["verdict"] == "fail"
    assert not document["suspects"][0].get("absent")
    (outage,) = [event for event in document["events"] if event["kind"] == "outage"]
    assert outage["host"] == VICTIM and outage["seconds"] >= TIMEOUT


def test_ranks_that_stream_to_each_other_exit_when_rank_0_is_frozen_or_cut_off(network, tmp_path):
    kind = Kind({"halves": f"{STREAM} duration=1h pattern=bisection"}, "", 0, [])
    runs = {fault: Run(network, tmp_path / fault, kind, f"sample sample:{fault}", struck="n1")
            for fault in ("freeze", "cut")}
    for fault, run in runs.items():
        run.time_of(fault)
        for rank in run.healthy_members():
            assert "rank 0 has not answered" in rank.expect(3).err
            assert not rank.family()
