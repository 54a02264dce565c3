"""The totals, verdicts and reports of patterns and of latency under load, on simulated fleets."""

import csv
import re
import xml.etree.ElementTree as xml

import pytest

from fleet import MBIT, blamed, failed_checks, mbits
from simulated import PAYLOAD, SimulatedFleet, payload

pytestmark = pytest.mark.any_libfabric

STREAM = "test=bw size=32k window=8"


@pytest.fixture
def four(tmp_path):
    return SimulatedFleet(tmp_path, 4)


def test_a_bisection_totals_what_the_link_between_the_halves_carries(tmp_path):
    eight = SimulatedFleet(tmp_path, 8)
    eight.slow_uplink("120mbit")
    document = eight.measure("--pairs bisection", status=1, pairs=STREAM,
                             halves=f"{STREAM} pattern=bisection min-total=150Mbit/s")
    halves = [result for result in document["results"] if "pattern" in result]
    assert [(each["direction"], each["flows"]) for each in halves] == [("forward", 4),
                                                                       ("reverse", 4)]
    assert mbits(halves) + mbits(document["rails"][0]["columns"], "total") == [payload(120)] * 4
    for result, senders in zip(halves, ("n1 n2 n3 n4", "n5 n6 n7 n8")):
        assert {share["host"]: share["sent_bytes_per_s"] / MBIT for share in result["shares"]
                if "sent_bytes_per_s" in share} == dict.fromkeys(senders.split(), payload(30))
        assert failed_checks(result) == ["min-total"]


def test_a_patterns_shares_add_up_to_its_total_and_its_slowest_flow_is_named(four):
    four.slow_sending("n2", "95mbit")
    (result,) = four.measure(ring=f"{STREAM} pattern=ring")["results"]
    assert mbits(result["shares"], "sent_bytes_per_s") == list(map(payload, (100, 95, 100, 100)))
    assert mbits([result]) == [payload(395)] and result["slowest_flow"]["from"] == "n2"


def test_a_healthy_fleet_fills_its_links_under_each_pattern_and_has_no_suspect(four):
    document = four.measure(**{pattern: f"{STREAM} min-node-total=95Mbit/s pattern={pattern}"
                               for pattern in ("ring", "incast", "alltoall")})
    assert mbits(document["results"]) == [payload(400), payload(100), payload(400)]
    assert [(each["flows"], each["steps"]) for each in document["results"]] == [
        (4, 1), (3, 4), (12, 1)]
    assert [node["status"] for node in document["nodes"]] == ["ok"] * 4


@pytest.mark.parametrize("pattern, direction", [("ring", "sending"), ("incast", "receiving")])
def test_a_slow_node_is_named_and_not_the_partners_that_it_slows(four, pattern, direction):
    getattr(four, f"slow_{direction}")("n3", "85mbit")
    document = four.measure(status=1, load=f"{STREAM} pattern={pattern}")
    assert blamed(document) == [("node", "n3")]
    assert document["suspects"][0]["direction"] == direction


def test_nodes_behind_a_slow_uplink_miss_their_limit_and_are_named_as_a_group(four):
    four.slow_uplink("50mbit")
    document = four.measure(status=1, ring=f"{STREAM} pattern=ring min-node-total=75Mbit/s")
    assert failed_checks(document["results"][0]) == ["min-node-total"]
    assert mbits(document["results"]) == [payload(300)]
    assert blamed(document) == [("group", "n3", "n4")]


def test_rails_together_add_up_and_a_node_that_is_slow_only_together_is_named(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4, rails=2)
    fleet.narrow_bus("n2", "120mbit")
    document = fleet.measure("-d eth0,eth1", status=1, ring=f"{STREAM} pattern=ring rails=together")
    (suspect,), (result,) = document["suspects"], document["results"]
    assert (suspect["hosts"], suspect["domains"]) == (["n2"], ["eth0", "eth1"])
    assert "good apart" in suspect["reason"]
    assert mbits(result["shares"], "sent_bytes_per_s") == list(map(payload, (200, 120, 200, 200)))


def test_latency_under_load_shows_the_queue_of_a_slow_uplink(four):
    """The load's 16 messages of 4 KiB each way wait at the uplink, once in a round trip."""
    four.slow_uplink("60mbit")
    (result,) = four.measure(status=1, loaded="test=lat size=8 duration=20ms load=alltoall "
                             "load-size=4k max-impact=2")["results"]
    assert failed_checks(result) == ["max-impact"] and result["iterations"] >= 2 * 100
    quiet, loaded = result["quiet_latency_us"], result["latency_us"]
    assert loaded["p50"] - quiet["p50"] == pytest.approx(
        1e6 / 2 * 16 * 4096 / (PAYLOAD * 60 * MBIT), rel=0.01)
    assert result["impact"]["mean"] == pytest.approx(loaded["mean"] / quiet["mean"])
    assert result["load_bytes_per_s"] / MBIT == payload(2 * 60)
    assert sorted(share["host"] for share in result["shares"]) == ["n1", "n2", "n3", "n4"]


def test_every_format_has_the_figures_and_the_checks(four, tmp_path):
    kinds = "json", "csv", "xml", "prom", "html"
    run = four.run(" ".join(f"-o run.{kind}" for kind in kinds) + " --pairs 2", status=1,
                   all=f"{STREAM} iterations=3 pattern=alltoall min-total=1Tbit/s repeat=2",
                   loaded="test=lat size=8 iterations=100 load=ring load-size=1k "
                   "max-impact=1000000")
    saved = {kind: (tmp_path / f"run.{kind}").read_text() for kind in kinds}
    pattern, loaded = run.results
    assert (pattern["partners"], pattern["flows"], loaded["load"]) == (2, 8, "ring")

    first, second = csv.DictReader(saved["csv"].splitlines())
    assert float(first["total_bytes_per_s"]) == pytest.approx(pattern["total_bytes_per_s"])
    assert float(second["impact_p99"]) == pytest.approx(loaded["impact"]["p99"])

    def samples(name):
        return [float(value) for value in re.findall(rf"^fabperf_{name}{{.*}} (.*)", saved["prom"],
                                                     re.MULTILINE)]
    assert samples("total_bytes_per_second") == [pytest.approx(pattern["total_bytes_per_s"])]
    assert sum(samples("node_total_bytes_per_second")) == pytest.approx(sum(
        share["sent_bytes_per_s"] + share["received_bytes_per_s"] for share in pattern["shares"]))
    assert samples("impact_ratio")[0] == pytest.approx(loaded["impact"]["p99"])

    (failure,) = xml.fromstring(saved["xml"]).iter("failure")
    assert "min-total missed" in failure.text
    for text in run.out, four.report("run.json", status=1).out, saved["xml"], saved["html"]:
        for words in ("in 8 flows at once", "2 random partners for each node (seed 0)",
                      "times at the mean", "min-total", "max-impact"):
            assert words in text


def test_a_node_that_gets_through_to_nobody_is_named_and_the_rest_are_measured(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4, rails=2)
    fleet.fault("dead host=n3 rail=eth1")
    document = fleet.measure("-d eth1", status=3, all=f"{STREAM} pattern=alltoall")
    assert blamed(document) == [("node", "n3")]
    assert [share["host"] for share in document["results"][0]["shares"]] == ["n1", "n2", "n4"]
    assert mbits(document["results"][:1]) == [payload(300)]


def test_a_baseline_holds_a_patterns_total(four):
    ring = f"{STREAM} pattern=ring"
    four.run("-o fast.json", ring=ring)
    four.run("--baseline fast.json", ring=ring)
    four.slow_node("n[1-4]", "93mbit")
    (result,) = four.measure("--baseline fast.json", status=1, ring=ring)["results"]
    assert failed_checks(result) == ["baseline"]
    check = next(each for each in result["checks"] if each["name"] == "baseline")
    assert (check["baseline"] / MBIT, check["measured"] / MBIT) == (payload(400), payload(4 * 93))


def test_a_baseline_that_has_none_of_the_patterns_is_no_pass(four):
    four.run("-o old.json", ring="test=bw size=16k pattern=ring")
    four.slow_node("n[1-4]")
    run = four.run("--baseline old.json", status=3, ring=f"{STREAM} pattern=ring")
    assert run.document["verdict"] == "incomplete" and "nothing was compared" in run.out


def test_a_node_that_is_slow_on_two_rails_is_named_once_on_each_though_a_pattern_ran(tmp_path):
    fleet = SimulatedFleet(tmp_path, 6, rails=2)
    fleet.fault("slow=40% host=n2")
    document = fleet.measure("-d eth0,eth1", status=1, pairs=STREAM, ring=f"{STREAM} pattern=ring")
    assert [(each["hosts"], each["domains"]) for each in document["suspects"]] == [
        (["n2"], ["eth0"]), (["n2"], ["eth1"])]


@pytest.mark.parametrize("start_ms, in_the_pattern", [(600, False), (1800, True)])
def test_a_patterns_max_link_errors_names_the_node_whenever_it_counted_them(four, start_ms,
                                                                            in_the_pattern):
    four.fault(f"lossy=0.001% host=n3 from={start_ms}ms for=200ms")
    document = four.measure(status=1, pairs=f"{STREAM} duration=200ms",
                            ring=f"{STREAM} duration=1s pattern=ring max-link-errors=0")
    (ring,) = [result for result in document["results"] if "pattern" in result]
    assert ("max-link-errors" in failed_checks(ring)) == in_the_pattern
    assert blamed(document) == [("node", "n3")]
    assert "max-link-errors" in document["suspects"][0]["reason"]


@pytest.mark.parametrize("lasts_ms", range(600, 3400, 200))
def test_a_rails_fault_that_ends_in_the_retests_is_not_laid_to_the_rails_together(tmp_path,
                                                                                  lasts_ms):
    fleet = SimulatedFleet(tmp_path, 4, rails=2, fabric="link=10Gbit/s")
    fleet.fault(f"slow=40% host=n2 rail=eth1 for={lasts_ms}ms")
    run = fleet.run("-d eth0,eth1", status=1,
                    ring=f"{STREAM} duration=200ms pattern=ring rails=together")
    assert set(blamed(run.document)) <= {("node", "n2")} and "good apart" not in run.saved


@pytest.mark.parametrize("start_ms", range(150, 1050, 100))
def test_data_that_is_corrupted_only_in_a_patterns_retests_gives_status_4(tmp_path, start_ms):
    fleet = SimulatedFleet(tmp_path, 4, fabric="link=10Gbit/s")
    fleet.fault("slow=40% host=n2")
    fleet.fault(f"corrupt host=n[1-4] from={start_ms}ms for=30ms")
    run = fleet.run(status=4, ring=f"{STREAM} duration=100ms pattern=ring verify=yes")
    assert "data corrupted" in run.saved


def test_the_command_that_reproduces_a_patterns_suspect_has_no_option_of_cluster(tmp_path):
    fleet = SimulatedFleet(tmp_path, 6)
    fleet.slow_sending("n2")
    (suspect,) = fleet.measure(
        status=1, ring="test=bw size=64k duration=200ms pattern=ring")["suspects"]
    command = suspect["reproduce"][1]["command"]
    assert command.startswith("fabperf bw ") and "--pattern" not in command
