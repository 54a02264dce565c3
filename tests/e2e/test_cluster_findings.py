"""Figures that are not the fabric's, limits that cannot be applied, and the table's median."""

import json
import os
import re

import pytest

from fleet import NO_OUTLIERS, Fleet
from harness import FABPERF, ROOT

pytestmark = pytest.mark.once

STORED = ROOT / "tests" / "results" / "0.1"


@pytest.mark.idle
def test_a_rank_without_its_cpu_is_told_so_and_neither_passes_nor_is_blamed(network, tmp_path):
    fleet = Fleet(network, tmp_path, 2)
    path = tmp_path / "site.ini"
    path.write_text("[stream]\ntest = bw\nprovider = tcp\nsize = 4k\nwindow = 2\nduration = 200ms\n"
                    "min-bandwidth = 60Mbit/s\n")
    free, busy = map(str, sorted(os.sched_getaffinity(0))[:2])
    for _ in range(3):
        fleet["n2"].spawn("taskset", "-c", busy, "timeout", "60", "sh", "-c", "while :; do :; done")
    leader, _ = [host.spawn("taskset", "-c", cpu, FABPERF, "cluster", path, "--format", "json",
                            "--rendezvous", "10.0.0.1", env={"RANK": str(rank), "WORLD_SIZE": "2"})
                 for rank, (host, cpu) in enumerate(zip(fleet.hosts, (free, busy)))]
    document = leader.expect(3).document
    assert re.search(r"the measuring thread did not get its CPU on (n2|n\[1-2]),", leader.err)
    assert document["verdict"] == "incomplete" and not document["suspects"]
    assert document["nodes"][1]["status"] == "untested"


@pytest.mark.parametrize("name, limit, reason", [
    ("min-bandwidth", "90%", "the link's rate is unknown"),
    ("max-oversubscription", "2", "it takes two pairs")])
def test_a_limit_that_cannot_be_applied_is_not_measured(local, name, limit, reason):
    line = f"cluster --rendezvous 127.0.0.1 -p tcp --wait block -S 4k -I 20 {NO_OUTLIERS}"
    leader, _ = [local.start(f"{line} --{name} {limit} --format json",
                             env={"RANK": rank, "WORLD_SIZE": "2"}) for rank in "01"]
    document = leader.expect(3).document
    assert document["verdict"] == "incomplete" and not document["suspects"]
    assert {check["name"]: check["verdict"] for check in document["results"][1]["checks"]} == {
        name: "unmeasured", "bad-pairs": "pass"}
    assert re.search(rf"{name} was not measured in \[bandwidth].*: {reason}", leader.err)


def test_the_median_lies_between_best_and_worst_whatever_the_retests_gave(local, tmp_path):
    document = json.loads((STORED / "cluster-healthy.json").read_text())
    for number, row in enumerate(document["pairs"]):
        row[5:] = [1e9 + number * 1e8] * 2
    (tmp_path / "run.json").write_text(json.dumps(document))
    table = local.start(f"report {tmp_path}/run.json").expect(0).out
    assert re.search(r"\[stream\] .* 12 Gbit/s +10 Gbit/s +8 Gbit/s", table)
