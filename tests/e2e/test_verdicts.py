"""The verdict of cluster on simulated pairs: each planted fault must be blamed exactly."""

import re
import xml.etree.ElementTree as xml

import pytest

from fleet import MBIT, blamed, rates, statuses
from simulated import SimulatedFleet, payload, seconds_in, sweep_seconds

pytestmark = pytest.mark.any_libfabric

FOUR = ["n1", "n2", "n3", "n4"]


@pytest.fixture
def four(tmp_path):
    return SimulatedFleet(tmp_path, 4)


@pytest.fixture
def eight(tmp_path):
    return SimulatedFleet(tmp_path, 8)


def test_every_pair_is_measured_both_ways_at_the_links_rate(four):
    document = four.measure(limit="min-bandwidth = 95Mbit/s")
    (rail,) = document["rails"]
    assert [(column["test"], column["direction"]) for column in rail["columns"]] == [
        ("lat", "both"), ("bw", "forward"), ("bw", "reverse")]
    assert statuses(document) == {(a, b): "ok" for a in FOUR for b in FOUR if a < b}
    assert list(rates(document).values()) == [payload(100)] * 12
    assert [result["pairs"] for result in document["results"]] == [6, 6]
    assert [node["rails"][0]["setup"]["host"] for node in document["nodes"]] == FOUR
    assert not document["cluster"]["relative"]


def test_a_slow_node_is_named_with_commands_that_reproduce_it(eight):
    eight.slow_node("n3", "85mbit")
    document = eight.measure(status=1)
    (suspect,) = document["suspects"]
    assert blamed(document) == [("node", "n3")] and document["verdict"] == "fail"
    assert (suspect["ranks"], suspect["domains"], suspect["direction"]) == ([2], ["eth0"], "both")
    assert [node["host"] for node in document["nodes"] if node["status"] != "ok"] == ["n3"]
    server, client = suspect["reproduce"]
    assert "n3" in (server["host"], client["host"]) and server["host"] != client["host"]
    assert client["command"].endswith(f" 10.0.0.{server['host'][1:]}")


def test_a_node_within_the_outlier_bound_is_not_named(eight):
    eight.slow_node("n3", "92mbit")
    assert set(statuses(eight.measure()).values()) == {"ok"}


@pytest.mark.parametrize("op", ["send", "read"])
@pytest.mark.parametrize("direction, end", [("sending", 0), ("receiving", 1)])
def test_a_node_that_is_slow_one_way_is_named_with_the_way_of_the_data(eight, op, direction, end):
    getattr(eight, f"slow_{direction}")("n6")
    document = eight.measure(f"--op {op}", status=1)
    assert blamed(document) == [("node", "n6")]
    assert document["suspects"][0]["direction"] == direction
    assert rates(document) == {ends: payload(30 if ends[end] == "n6" else 100)
                               for ends in rates(document)}


def test_a_node_with_a_long_latency_is_named(eight):
    eight.fault("late=4 host=n6")
    assert blamed(eight.measure(status=1)) == [("node", "n6")]


def test_one_blocked_pair_is_a_link_and_the_table_ends_with_its_hosts(eight):
    eight.block("n3", "n6")
    run = eight.run(status=3)
    assert blamed(run.document) == [("link", "n3", "n6")]
    assert {pair: status for pair, status in statuses(run.document).items() if status != "ok"} == {
        ("n3", "n6"): "broken"}
    assert "covered 8 of 8 nodes, 1 rail and 28 of 28 pairs" in run.out
    assert run.out.endswith("\nsuspects: n[3,6]\n")


def test_a_slow_uplink_is_one_group_against_the_rest(eight):
    eight.slow_uplink("50mbit")
    assert blamed(eight.measure(status=1)) == [("group", "n5", "n6", "n7", "n8")]


def test_an_oversubscribed_uplink_blames_nobody_and_shows_in_the_bisection(four):
    four.slow_uplink("120mbit")
    document = four.measure()
    assert statuses(document)["n1", "n3"] == "crowded" and not document["suspects"]

    document = four.measure("--pairs bisection", status=1, limit="min-bandwidth = 80Mbit/s")
    assert not document["suspects"]
    assert [(column["total_of"], column["total"] / MBIT)
            for column in document["rails"][0]["columns"][1:]] == [(2, payload(120))] * 2

    document = four.measure("--concurrency 1")
    assert [each["pairs"] for each in document["cluster"]["rounds"]] == [1] * 6
    assert set(statuses(document).values()) == {"ok"}


def test_a_fleet_that_is_uniformly_slow_fails_on_its_limit_with_no_suspect(four):
    run = four.run(status=1, limit="min-bandwidth = 97Mbit/s")
    assert "the fleet's median misses min-bandwidth" in run.out and "FAIL: no suspect" in run.out
    assert "only relative" not in run.out and "only relative" in four.run().out


def test_an_expected_host_or_device_that_is_missing_is_no_pass(four):
    assert blamed(four.measure("--expect-hosts n[1-3]", status=3, hosts=FOUR[:2])) == [
        ("node", "n3")]
    assert blamed(four.measure("--expect-devices 2", status=3, hosts=FOUR[:2])) == [
        ("node", "n1"), ("node", "n2")]


def test_each_rail_is_blamed_on_its_own(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4, rails=2)
    fleet.slow_node("n2", rail=1)
    document = fleet.measure("-d eth0,eth1 --expect-devices 2", status=1)
    assert [(each["hosts"], each["domains"]) for each in document["suspects"]] == [
        (["n2"], ["eth1"])]
    assert [rail["domain"] for rail in document["rails"]] == ["eth0", "eth1"]
    assert [min(rates(document, rail).values()) for rail in (0, 1)] == [payload(100), payload(30)]


def test_a_node_with_a_dead_data_path_costs_a_few_timeouts_and_not_one_a_round(tmp_path):
    fleet = SimulatedFleet(tmp_path, 16, rails=2)
    fleet.fault("dead host=n4 rail=eth1")
    document = fleet.measure("-d eth1", status=3, timeout="10s")
    assert blamed(document) == [("node", "n4")]
    assert "data path is dead" in document["suspects"][0]["reason"]
    assert "untested" in statuses(document).values()
    assert sum(each["seconds"] >= 10 for each in document["cluster"]["rounds"]) <= 4  # of 15


def test_junit_and_prometheus_carry_a_result_for_each_node(four, local, need, tmp_path):
    need("promtool")
    four.slow_node("n2")
    four.run("-d eth0 -o run.json -o run.xml", status=1)
    suite = xml.parse(tmp_path / "run.xml").find("testsuite")
    assert {case.get("name"): case.find("failure") is not None
            for case in suite.iterfind("testcase[@classname='fabperf.node']")} == {
                name: name == "n2" for name in FOUR}
    assert int(suite.get("tests")) == len(suite.findall("testcase"))
    assert suite.find("testcase").get("name").count(" on eth0") == 1

    four.report("run.json -o run.prom", status=1)
    local.sh(f"promtool check metrics < {tmp_path}/run.prom")
    metrics = (tmp_path / "run.prom").read_text()
    assert re.findall(r'\nfabperf_node_ok{.*,node="(.*)",rank="(.*)"} (.*)', metrics) == [
        ("n1", "0", "1"), ("n2", "1", "0"), ("n3", "2", "1"), ("n4", "3", "1")]
    figures = re.findall(r"\nfabperf_node_bandwidth_bytes_per_second{.*} (.*)", metrics)
    assert sorted(float(each) / MBIT for each in figures) == [payload(30)] * 2 + [payload(100)] * 6


def test_two_switches_with_a_narrow_link_are_contention_in_every_format(local, need, tmp_path):
    need("promtool")
    fleet = SimulatedFleet(tmp_path, 6)
    fleet.slow_uplink("120mbit")
    run = fleet.run("-o run.html -o run.csv -o run.xml -o run.prom",
                    hosts=["n1", "n4", "n2", "n5", "n3", "n6"])
    document = run.document
    (contention,) = document["contention"]
    assert sorted(contention["groups"]) == [["n1", "n2", "n3"], ["n4", "n5", "n6"]]
    assert contention["alone_bytes_per_s"] / MBIT == payload(100)
    assert contention["loaded_bytes_per_s"] / MBIT == payload(120 / 3)
    assert contention["oversubscription"] == pytest.approx(2.5, rel=0.001)
    assert not document["suspects"] and not document["intermittent"]

    alone = {tuple(row[:3]): min(row[5:]) / MBIT for row in document["pairs"]}
    worst = min(document["replaced_pairs"], key=lambda row: min(row[5:]))
    assert min(worst[5:]) / MBIT < 60 and alone[tuple(worst[:3])] == payload(100)

    assert "\nPASS: no suspect; contention of 2.5 to 1;" in run.out
    for kind in "html", "csv", "xml":
        assert f"contention between {contention['hostlist']} and the rest" in (
            tmp_path / f"run.{kind}").read_text()
    local.sh(f"promtool check metrics < {tmp_path}/run.prom")
    ratio = re.search(r"\nfabperf_contention_ratio\S+ (.*)", (tmp_path / "run.prom").read_text())
    assert float(ratio[1]) == pytest.approx(contention["oversubscription"])


def test_a_taper_that_slows_every_pair_alike_fails_max_oversubscription(four):
    four.slow_uplink("120mbit")
    run = four.run("--pairs bisection --format json", status=1, limit="max-oversubscription = 1.6")
    (check,) = [each for each in run.results[1]["checks"] if each["verdict"] != "pass"]
    assert check["name"] == "max-oversubscription" and check["name"] in run.err
    assert check["measured"] == pytest.approx(200 / 120, rel=0.001)
    assert not run.document["suspects"]
    four.run("--pairs bisection", limit="max-oversubscription = 1.7")


@pytest.mark.parametrize("limit", ["", "min-bandwidth = 40Mbit/s"])
def test_a_node_that_was_slow_for_a_while_is_intermittent_and_fails_the_run(eight, limit):
    eight.fault("slow=15% host=n3 way=out for=900ms")
    run = eight.run("--format json", status=1, limit=limit)
    (found,) = run.document["intermittent"]
    assert found["host"] == "n3" and len(found["times"]) >= 3 and "intermittent" in run.err
    assert all(0 <= seconds_in(each) <= 1 for each in found["times"])
    assert blamed(run.document) == [("node", "n3")] and not run.document["contention"]


def test_a_node_whose_link_went_down_is_the_only_suspect_with_the_time(four):
    four.fault("down host=n3 from=100ms for=2s")
    run = four.run(status=1, timeout="30s")
    assert blamed(run.document) == [("node", "n3")] and run.out.endswith("\nsuspects: n3\n")
    (event,) = run.document["events"]
    assert (event["kind"], event["host"], event["device"]) == ("down", "n3", "eth0")
    assert (seconds_in(event["time"]), event["seconds"]) == pytest.approx((0.1, 2), abs=0.01)
    assert "\ntcp on eth0 " in run.out and "domain" not in run.document["rails"][0]


def test_a_rank_without_its_cpu_is_told_so_and_neither_passes_nor_is_blamed(four):
    four.fault("busy=25% host=n2")
    run = four.run("--format json", status=3, limit="min-bandwidth = 60Mbit/s")
    assert "the measuring thread did not get its CPU on n2," in run.err
    assert run.document["verdict"] == "incomplete" and not run.document["suspects"]
    assert run.document["nodes"][1]["status"] == "untested"


@pytest.mark.parametrize("limit, suspects", [("", []), ("max-link-errors = 0", [("node", "n3")])])
def test_a_good_retest_clears_no_link_errors(four, limit, suspects):
    four.fault("lossy=0.01% host=n3 from=100ms for=10ms")
    document = four.measure(status=len(suspects), limit=limit)
    assert [(event["kind"], event["host"], event["count"]) for event in document["events"]] == [
        ("errors", "n3", 1)]
    assert blamed(document) == suspects


@pytest.mark.parametrize("keys", ["iterations=50", "duration=200ms interval=50ms"])
def test_a_bisection_whose_pairs_do_not_end_together_has_no_total(four, keys):
    run = four.run("--pairs bisection", stream=f"test=bw size=64k {keys}")
    assert not any("total" in column for column in run.document["rails"][0]["columns"])
    assert "so they have no total" in " ".join(run.out.split()) and "overstate" not in run.out


def test_half_of_the_nodes_are_named_if_they_are_slow_and_there_is_no_limit(eight):
    eight.slow_node("n[1,3,5,7]", "60mbit")
    assert blamed(eight.measure(status=1)) == [("node", f"n{number}") for number in (1, 3, 5, 7)]


@pytest.mark.parametrize("start_ms", range(650, 1350, 100))
def test_data_that_is_corrupted_only_in_a_gpu_suspects_retests_gives_status_4(tmp_path, start_ms):
    """The sweep ends at 610 ms. The last retests are in host memory."""
    fleet = SimulatedFleet(tmp_path, 4, fabric="link=10Gbit/s")
    fleet.fault("slow=40% host=n2 gpu")
    fleet.fault(f"corrupt host=n[1-4] from={start_ms}ms for=30ms")
    run = fleet.run("-p verbs", status=4,
                    stream="test=bw size=64k duration=100ms verify=yes memory=cuda")
    assert sweep_seconds(run.document) < start_ms / 1000 and "data corrupted" in run.saved


def test_corruption_that_only_a_retest_met_is_told_in_the_table(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4, fabric="link=10Gbit/s")
    fleet.fault("slow=40% host=n2 gpu")
    fleet.fault("corrupt host=n[1-4] from=1150ms for=30ms")
    run = fleet.run(status=4, stream="test=bw size=64k duration=100ms memory=cuda verify=yes")
    assert "data corrupted" in run.out


@pytest.mark.parametrize("name", ["n1", "n2"])
@pytest.mark.parametrize("seed", range(1, 7))
def test_a_pair_that_stays_bad_with_no_cause_found_is_not_left_unconfirmed(tmp_path, name, seed):
    """All are at half speed, but the baseline's own slow node makes some flows look good. Two
    nodes are blamed, which leaves none to try the last pair's ends with."""
    fleet = SimulatedFleet(tmp_path, 4, fabric=f"noise=0.2% seed={seed}")
    stream = "test=bw size=64k duration=100ms"
    fleet.slow_receiving(name, "10mbit")
    (tmp_path / "old.json").write_text(fleet.run(status=1, stream=stream).saved)
    fleet.mend()
    fleet.slow_node("n[1-4]", "50mbit")
    document = fleet.measure("--baseline old.json", status=1, stream=stream)
    assert set(statuses(document).values()) == {"bad"}
