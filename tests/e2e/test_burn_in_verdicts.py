"""The verdict of a cluster's burn-in is of the whole time, on simulated fleets."""

import json

import pytest

from fleet import blamed, failed_checks
from simulated import SimulatedFleet, seconds_in, sweep_seconds

pytestmark = pytest.mark.any_libfabric


def test_a_cluster_runs_its_time_through_a_link_that_is_down_for_6_s(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4, rails=2)
    fleet.fault("down host=n3 rail=eth1 from=4s for=6s")
    run = fleet.run("-d eth1 --burn-in 30s -o night.prom -o night.csv", status=1)
    assert run.out.endswith("\nsuspects: n3\n")

    document = run.document
    assert blamed(document) == [("node", "n3")] and 30 <= document["burn_in"]["seconds"] < 31
    (event,) = [event for event in document["events"] if event["kind"] == "down"]
    assert (event["host"], event["device"]) == ("n3", "eth1")
    assert (seconds_in(event["time"]), event["seconds"]) == pytest.approx((4, 6), abs=0.01)

    nodes = document["burn_in"]["nodes"]
    assert [node["down"]["count"] for node in nodes] == [0, 0, 1, 0]
    assert nodes[2]["down"]["seconds"] == pytest.approx(6, abs=0.01)
    assert "Xo" in nodes[2]["map"].replace(".", "")
    assert [node["status"] for node in document["nodes"]] == ["ok", "ok", "suspect", "ok"]
    labels = 'command="cluster",file="tests.ini",output="night.prom",node="n1",rank="0"'
    assert f"fabperf_node_down_seconds{{{labels}}} 0\n" in (
        tmp_path / "night.prom").read_text()
    assert "n3 was down for" in (tmp_path / "night.csv").read_text()


def test_a_node_that_was_slow_for_a_while_fails_the_night_though_it_ends_well(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4)
    fleet.fault("slow=30% host=n2 for=5s")
    document = fleet.measure("--burn-in 20s", status=1)
    assert blamed(document) == [("node", "n2")] and document["verdict"] == "fail"
    nodes = document["burn_in"]["nodes"]
    assert [node["host"] for node in nodes if node["slow"]["count"]] == ["n2"]
    assert nodes[1]["map"].rstrip(".").endswith("oooo")


def test_each_cycle_has_new_partners_and_runs_the_patterns(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4, fabric="noise=0.1%")
    document = fleet.measure("--pairs 1 --burn-in 10s -o night.ndjson",
                             limit="[ring]\ntest = bw\nsize = 64k\npattern = ring")
    runs = [line for line in map(json.loads, (tmp_path / "night.ndjson").read_text().splitlines())
            if line["type"] == "run" and line["section"] == "ping" and line["status"] == "ok"]
    assert len({frozenset((run["client"]["host"], run["server"]["host"])) for run in runs}) == 6
    (ring,) = [each for each in document["results"] if each.get("pattern")]
    totals = [row["bytes_per_s"] for row in ring["timeline"]]
    assert 3 <= document["burn_in"]["cycles"] - 1 <= len(totals)  # the last cycle may be cut short
    assert ring["total_bytes_per_s"] == min(totals) < max(totals)


def test_a_flow_that_failed_in_a_test_for_contention_is_told_once_and_later_cycles_judge(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4)
    fleet.fault("dead pair=n[1,3] from=1200ms for=2500ms")
    run = fleet.run("--timeout 2s --burn-in 30s -o night.ndjson", status=1,
                    stream="test=bw size=64k duration=100ms warmup=50ms max-oversubscription=2")
    assert sweep_seconds(run.document) < 1.2 and run.document["burn_in"]["cycles"] > 5
    assert run.document["rails"][0]["reason"].startswith("1 flow over tcp failed or stalled")
    assert run.saved.count("no progress") == 1
    assert failed_checks(*run.results) == ["bad-pairs"]
    lines = map(json.loads, (tmp_path / "night.ndjson").read_text().splitlines())
    assert sum(line["type"] == "run" and line["status"] != "ok" for line in lines) == 1


@pytest.mark.once
@pytest.mark.parametrize("nodes", [2, 8])
def test_a_healthy_fleet_passes_a_day_whose_noise_gives_bad_figures(tmp_path, nodes):
    fleet = SimulatedFleet(tmp_path, nodes, fabric="noise=0.5%")
    document = fleet.measure("--burn-in 24h", stream="test=bw size=64k duration=900ms")
    assert document["burn_in"]["seconds"] >= 24 * 3600 and document["cluster"]["left_over"] > 0
    assert not any(document[key] for key in ("suspects", "intermittent", "contention"))


def test_a_former_suspect_is_not_charged_with_the_episodes_of_its_partners(tmp_path):
    fleet, starts = SimulatedFleet(tmp_path, 8), {"n2": 5, "n6": 25, "n7": 45}
    for host, start in starts.items():
        fleet.fault(f"slow=30% host={host} from={start}s for=3s")
    nodes = fleet.measure("--burn-in 60s", status=1)["burn_in"]["nodes"]
    episodes = {node["host"]: node["episodes"] for node in nodes if node.get("episodes")}
    assert episodes.keys() == starts.keys()
    for host, own in episodes.items():
        assert all(abs(each["from_seconds"] - starts[host]) < 4 for each in own)


def test_an_outage_that_could_not_be_placed_hides_no_later_one(tmp_path):
    """The first is over after one partner. The second has a few, and ends before the retests."""
    fleet = SimulatedFleet(tmp_path, 16)
    fleet.fault("dead host=n4 from=1s for=2.5s")
    fleet.fault("dead host=n9 from=40s for=5s")
    document = fleet.measure("--burn-in 2m --timeout 2s", status=1,
                             stream="test=bw size=64k duration=900ms")
    assert blamed(document) == [("node", "n9")] and document["rails"][0]["reason"]
