"""A pair runs all its rails at once, and each is still judged by itself."""

import pytest

from fleet import NO_OUTLIERS, WIDE, Fleet, blamed, rates, statuses
from simulated import SimulatedFleet, payload, sweep_seconds

pytestmark = pytest.mark.any_libfabric

STREAM = "test=bw size=64k duration=100ms"


def fleet_of(folder, count, rails=1, fabric=""):
    devices = ",".join(f"eth{rail}" for rail in range(rails))
    return SimulatedFleet(folder, count, rails, f"-d {devices}", fabric)


def turns(document):
    return {node["host"]: node["rail_turns"] for node in document["nodes"] if "rail_turns" in node}


def all_rates(document):
    return [rate for rail in range(len(document["rails"]))
            for rate in rates(document, rail).values()]


def test_four_rails_take_as_long_as_one_unless_they_are_asked_for_apart(tmp_path):
    one = sweep_seconds(fleet_of(tmp_path, 8).measure())
    fleet = fleet_of(tmp_path, 8, rails=4)
    at_once, apart = fleet.measure(), fleet.measure("--rails apart")
    assert sweep_seconds(at_once) < 1.1 * one and sweep_seconds(apart) > 3.9 * one
    assert (at_once["cluster"]["rails_at_once"], turns(at_once)) == (4, {})
    assert "rails_at_once" not in apart["cluster"]
    assert all_rates(at_once) == [payload(100)] * 4 * 56
    for key in "domain", "lanes", "pairs", "settings":
        assert [each[key] for each in at_once["results"]] == [
            each[key] for each in apart["results"]]
    assert [[rail["setup"]["devices"] for rail in node["rails"]] for node in at_once["nodes"]] == [
        [rail["setup"]["devices"] for rail in node["rails"]] for node in apart["nodes"]]


def test_a_slow_port_is_confirmed_alone_and_makes_no_rail_take_turns(tmp_path):
    fleet = fleet_of(tmp_path, 6, rails=4)
    fleet.slow_node("n1", rail=2)
    document = fleet.measure(status=1)
    (suspect,) = document["suspects"]
    assert (suspect["hosts"], suspect["domains"], turns(document)) == (["n1"], ["eth2"], {})
    assert "alone, [stream]" in suspect["reason"]


def test_a_dead_port_neither_hides_nor_condemns_the_others(tmp_path):
    fleet = fleet_of(tmp_path, 8, rails=3)
    fleet.fault("dead host=n4 rail=eth1")
    document = fleet.measure(status=3)
    assert [(each["hosts"], each["domains"]) for each in document["suspects"]] == [
        (["n4"], ["eth1"])]
    assert [list(rates(document, rail).values()) for rail in (0, 2)] == [[payload(100)] * 56] * 2
    assert not any("reason" in rail for rail in document["rails"])

    # Only the first of its failures costs a timeout twice.
    apart = fleet.measure("--rails apart", status=3)
    assert sweep_seconds(document) < sweep_seconds(apart) + 2


@pytest.mark.parametrize("bus, needed", [("210Mbit/s", 2), ("110Mbit/s", 4)])
def test_rails_that_share_a_bus_take_as_few_turns_as_will_do(tmp_path, bus, needed):
    fleet = fleet_of(tmp_path, 6, rails=4, fabric=f"bus={bus}")
    run = fleet.run(limit="min-bandwidth = 90Mbit/s")
    assert turns(run.document) == {f"n{number}": needed for number in range(1, 7)}
    assert all_rates(run.document) == [payload(100)] * 4 * 30
    assert set(statuses(run.document).values()) == {"ok"}
    assert f"the rails of n[1-6] took {needed} turns in [stream]" in run.out


def test_a_slow_node_does_not_hide_that_the_others_rails_share_a_bus(tmp_path):
    fleet = fleet_of(tmp_path, 4, rails=2, fabric="bus=110Mbit/s")
    fleet.fault("slow=20% host=n1")
    document = fleet.measure(status=1)
    assert {each for _, each in blamed(document)} == {"n1"}
    assert set(turns(document)) == {"n2", "n3", "n4"}
    assert rates(document)["n2", "n3"] == payload(100)


@pytest.mark.parametrize("way", ["in", "out"])
def test_one_node_with_a_narrow_bus_takes_turns_and_no_cable_is_blamed(tmp_path, way):
    fleet = fleet_of(tmp_path, 8, rails=2)
    fleet.fault(f"slow=55% bus=n3 way={way}")
    document = fleet.measure(limit="min-bandwidth = 90Mbit/s")
    assert turns(document) == {"n3": 2}
    assert all_rates(document) == [payload(100)] * 2 * 56


def test_a_dead_port_does_not_hide_that_its_nodes_other_rails_share_a_bus(tmp_path):
    fleet = fleet_of(tmp_path, 8, rails=4, fabric="bus=220Mbit/s")
    fleet.fault("dead host=n2 rail=eth1")
    document = fleet.measure(status=3, stream=STREAM)
    assert blamed(document) == [("node", "n2")]
    assert not any("reason" in rail for rail in document["rails"])
    assert "left_over" not in document["cluster"]


def test_a_bus_that_narrows_during_the_sweep_is_found_too(tmp_path):
    fleet = fleet_of(tmp_path, 16, rails=2)
    fleet.fault("slow=55% bus=n3 way=out from=1500ms")
    assert turns(fleet.measure()) == {"n3": 2}


def test_the_doubtful_screens_of_all_rails_get_the_long_test_side_by_side(tmp_path):
    document = fleet_of(tmp_path, 32, 8, "link=400Gbit/s noise=0.15%").run_defaults().document
    assert document["cluster"]["retests"] >= 24
    assert document["cluster"]["seconds"] < sweep_seconds(document) + 3


def test_a_taper_is_contention_and_makes_no_rail_take_turns(tmp_path):
    document = fleet_of(tmp_path, 8, rails=2, fabric="uplink=150Mbit/s").measure()
    assert (len(document["contention"]), turns(document)) == (2, {})


@pytest.mark.paced
def test_real_rails_of_two_speeds_each_get_their_own_figures(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3, rails=2, options=f"-d eth0,eth1 {WIDE}")
    for host in fleet.hosts:
        fleet.slow_sending(host.name, "50mbit", rail=1)
    document = fleet.measure(stream=f"{STREAM} window=4 warmup=10ms")
    assert (document["cluster"]["rails_at_once"], len(document["cluster"]["rounds"])) == (2, 3)
    for rail, link in enumerate([100, 50]):
        assert list(rates(document, rail).values()) == [pytest.approx(0.96 * link, rel=0.1)] * 6
    assert [[rail["setup"]["domain"] for rail in node["rails"]] for node in document["nodes"]] == [
        ["eth0", "eth1"]] * 3


@pytest.mark.paced
def test_real_rails_behind_one_queue_take_turns(network, tmp_path):
    fleet = Fleet(network, tmp_path, 4, rails=2, options=f"-d eth0,eth1 {WIDE}")
    fleet.narrow_bus("n2", "105mbit")
    document = fleet.measure(stream=f"{STREAM} window=4 warmup=10ms")
    assert turns(document)["n2"] == 2
    assert all_rates(document) == [pytest.approx(96, rel=0.1)] * 24


@pytest.mark.once
def test_a_rail_that_has_finished_is_not_charged_with_another_s_stall(network, tmp_path):
    fleet = Fleet(network, tmp_path, 2, rails=2, options=f"{NO_OUTLIERS} -d eth0,eth1")
    fleet.switch.sh("ip link set n2-1 mtu 1000")
    document = fleet.measure("--timeout 2s", status=3, stream=STREAM)
    assert {event["device"] for event in document["events"]} == {"eth1"}
