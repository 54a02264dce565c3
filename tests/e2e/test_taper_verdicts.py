"""One slow node among leaves with narrow uplinks, on simulated fleets: its name and its cost."""

import json

import pytest

from fleet import blamed
from simulated import SimulatedFleet, sweep_seconds

pytestmark = pytest.mark.any_libfabric

STREAM = "test=bw size=64k duration=100ms warmup=50ms"

with_and_without_topology = pytest.mark.parametrize("options", ["", "--topology topology.conf"],
                                                    ids=["blind", "topology"])


def three_leaves_of_three(folder, slow, options):
    """An uplink is a little wider than one link, so that any two flows through it contend."""
    fleet = SimulatedFleet(folder, 9, fabric="leaf=3 link=50Mbit/s uplink=60Mbit/s noise=0.2%")
    fleet.fault(f"slow=40% host={slow}")
    return fleet.measure(options, status=1, stream=f"{STREAM} min-bandwidth=40Mbit/s")


@with_and_without_topology
@pytest.mark.parametrize("slow", ["n1", "n5", "n7", "n9"])
def test_only_the_slow_node_is_named_within_four_times_the_sweep(tmp_path, slow, options):
    document = three_leaves_of_three(tmp_path, slow, options)
    assert blamed(document) == [("node", slow)] and not document["intermittent"]
    assert document["cluster"]["seconds"] <= 4 * sweep_seconds(document)


@with_and_without_topology
@pytest.mark.parametrize("slow", ["n1", "n5", "n7", "n9"])
def test_each_of_three_leaves_is_found_though_one_has_a_slow_node(tmp_path, slow, options):
    document = three_leaves_of_three(tmp_path, slow, options)
    assert sorted(each.get("hostlist", "") for each in document["contention"]) == [
        "n[1-3]", "n[4-6]", "n[7-9]"]
    assert "reason" not in document["rails"][0]


@pytest.mark.once
@with_and_without_topology
def test_only_the_slow_node_of_4096_is_named_within_30_s(tmp_path, options):
    fleet = SimulatedFleet(tmp_path, 4096,
                           fabric="leaf=32 link=50Gbit/s uplink=640Gbit/s noise=0.2%")
    fleet.fault("slow=30% host=n77")
    run = fleet.run(options, status=1, stream=f"{STREAM} min-bandwidth=40Gbit/s")
    document = json.loads(run.saved)  # which would take long to hold against the schema
    assert blamed(document) == [("node", "n77")] and not document["intermittent"]
    assert document["contention"] and "reason" not in document["rails"][0]
    assert document["cluster"]["seconds"] <= 30


def four_leaves_of_four(folder):
    return SimulatedFleet(folder, 16, fabric="leaf=4 uplink=150Mbit/s noise=0.2%")


@with_and_without_topology
@pytest.mark.parametrize("a, b, share", [("n1", "n9", "40%"), ("n6", "n15", "60%")])
def test_contention_hides_no_slow_link_in_a_small_fleet(tmp_path, a, b, share, options):
    fleet = four_leaves_of_four(tmp_path)
    fleet.fault(f"slow={share} pair={a},{b}")
    document = fleet.measure(options, status=1, stream=f"{STREAM} min-bandwidth=80Mbit/s")
    assert blamed(document) == [("link", a, b)]


def test_four_like_leaves_are_four_groups_and_every_pair_is_also_measured_without_them(tmp_path):
    document = four_leaves_of_four(tmp_path).measure("", status=0, stream=STREAM)
    assert sorted(each["groups"][0] for each in document["contention"]) == sorted(
        [f"n{leaf + i}" for i in range(4)] for leaf in (1, 5, 9, 13))
    assert "only_contended" not in document["cluster"]


def test_the_pairs_of_a_large_fleet_that_ran_only_under_contention_are_counted(tmp_path):
    fleet = SimulatedFleet(tmp_path, 64, fabric="leaf=16 uplink=400Mbit/s")
    document = fleet.measure("", status=0, stream=STREAM)
    across = 64 * 48 // 2
    assert across // 2 < document["cluster"]["only_contended"] <= across
