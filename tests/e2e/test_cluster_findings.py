"""Faults that a retest alone does not show, and slow figures that are not the fabric's."""

import json
import os
import re
import time
from datetime import datetime

import pytest

from fleet import ANY_LATENCY, NO_OUTLIERS, RATE, Fleet, blamed
from harness import FABPERF, PATIENCE, ROOT, load_document, wait_until

pytestmark = pytest.mark.once

UPLINK = 120e6 / 8
STORED = ROOT / "tests" / "results" / "0.1"


@pytest.mark.idle
def test_two_switches_with_a_narrow_link_are_contention_in_every_format(network, need, tmp_path):
    need("promtool")
    fleet = Fleet(network, tmp_path, 6, options=ANY_LATENCY)
    fleet.slow_uplink("120mbit")
    outputs = " ".join(f"-o {tmp_path}/run.{kind}" for kind in "json html csv xml prom".split())
    run = fleet.start(outputs, hosts=["n1", "n4", "n2", "n5", "n3", "n6"]).leader
    run.expect(0, seconds=3 * PATIENCE)  # it has some thirty steps, one after another
    document = load_document((tmp_path / "run.json").read_text())
    (contention,) = document["contention"]
    assert sorted(contention["groups"]) == [["n1", "n2", "n3"], ["n4", "n5", "n6"]]
    assert contention["alone_bytes_per_s"] == pytest.approx(0.96 * RATE, rel=0.1)
    assert contention["loaded_bytes_per_s"] == pytest.approx(0.96 * UPLINK / 3, rel=0.2)
    assert contention["oversubscription"] == pytest.approx(3 * RATE / UPLINK, rel=0.2)
    assert not document["suspects"] and not document["intermittent"]

    alone = {tuple(row[:3]): min(row[5:]) for row in document["pairs"]}
    worst = min(document["replaced_pairs"], key=lambda row: min(row[5:]))
    assert min(worst[5:]) < 0.8 * RATE < alone[tuple(worst[:3])]

    assert re.search(r"^PASS: no suspect; contention of \d\.\d to 1;", run.out, re.M)
    for kind in "html", "csv", "xml":
        assert f"contention between {contention['hostlist']} and the rest" in (
            tmp_path / f"run.{kind}").read_text()
    fleet["n1"].sh(f"promtool check metrics < {tmp_path}/run.prom")
    ratio = re.search(r"\nfabperf_contention_ratio\S+ (.*)", (tmp_path / "run.prom").read_text())
    assert float(ratio[1]) == pytest.approx(contention["oversubscription"])


@pytest.mark.idle
def test_a_taper_that_slows_every_pair_alike_fails_max_oversubscription(network, tmp_path):
    fleet = Fleet(network, tmp_path, 4, options=f"--pairs bisection {ANY_LATENCY}")
    fleet.slow_uplink("120mbit")
    run = fleet.start("--format json", limit="max-oversubscription = 1.2").expect(1)
    (check,) = [each for each in run.results[1]["checks"] if each["verdict"] != "pass"]
    assert check["name"] == "max-oversubscription" and check["name"] in run.err
    assert check["measured"] == pytest.approx(2 * RATE / UPLINK, rel=0.2)
    assert not run.document["suspects"]


@pytest.mark.idle
@pytest.mark.parametrize("limit, status", [("", 0), ("min-bandwidth = 40Mbit/s", 1)])
def test_a_node_that_was_slow_for_a_while_is_intermittent_and_fails_only_a_limit(network, tmp_path,
                                                                                 limit, status):
    fleet, began = Fleet(network, tmp_path, 8), time.time()
    fleet.slow_sending("n3", "15mbit")
    job = fleet.start(f"--outlier-bandwidth 40% {ANY_LATENCY} --format json", limit=limit)
    wait_until(lambda: fleet["n3"].sh("ip -4 neigh").count("lladdr") >= 5,
               "n3 has met its fourth partner")
    fleet.slow_sending("n3", "100mbit")
    run = job.expect(status)
    (found,) = run.document["intermittent"]
    assert found["host"] == "n3" and len(found["times"]) >= 3 and "intermittent" in run.err
    assert all(began - 1 <= datetime.fromisoformat(each).timestamp() <= time.time()
               for each in found["times"])
    assert blamed(run.document) == [("node", "n3")] * status and not run.document["contention"]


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
