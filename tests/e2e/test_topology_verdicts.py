"""The verdict of cluster under --pairs-file and --topology, on simulated fleets."""

import re
import xml.etree.ElementTree as xml

import pytest

from fleet import MBIT, blamed, statuses
from simulated import SimulatedFleet, payload
from sysfs import put

pytestmark = pytest.mark.any_libfabric

SHUFFLED = ["n2", "n6", "n4", "n1", "n5", "n3"]


@pytest.fixture
def four(tmp_path):
    return SimulatedFleet(tmp_path, 4)


@pytest.fixture
def six(tmp_path):
    put(tmp_path, switches="SwitchName=left Nodes=n[1-3]\nSwitchName=right Nodes=n[4-6]\n"
        "SwitchName=top Switches=left,right")
    return SimulatedFleet(tmp_path, 6, options="--topology switches")


def test_only_the_given_pairs_are_tested_and_the_other_nodes_are_skipped(four, tmp_path):
    (tmp_path / "pairs").write_bytes(b"# recabled\r\nn4 n2\r\n\r\nN1,n2 # rack 1\r\nn2\tn4")
    document = four.measure("--pairs-file pairs -o run.xml")
    assert statuses(document) == {("n1", "n2"): "ok", ("n2", "n4"): "ok"}
    cases = xml.parse(tmp_path / "run.xml").findall(".//testcase[skipped]")
    assert [case.get("name") for case in cases] == ["n3"]


def test_a_given_host_that_has_no_rank_is_named_and_the_run_is_no_pass(four, tmp_path):
    put(tmp_path, pairs="n1 n2\nn2 n9")
    document = four.measure("--pairs-file pairs", status=3, hosts=["n1", "n2"])
    (suspect,) = document["suspects"]
    assert suspect["hosts"] == ["n9"] and "is in --pairs-file" in suspect["reason"]
    assert set(statuses(document)) == {("n1", "n2")}


def test_retests_keep_to_the_given_pairs(four, tmp_path):
    four.slow_node("n4")
    put(tmp_path, pairs="n1 n2\nn3 n4")
    document = four.measure("--pairs-file pairs", status=1)
    assert statuses(document) == {("n1", "n2"): "ok", ("n3", "n4"): "bad"}
    assert blamed(document) == [("link", "n3", "n4")]
    assert "no other given pair tells" in document["suspects"][0]["reason"]


def test_the_fast_pairs_within_two_hosts_of_two_pods_make_no_suspect_of_the_rest(tmp_path):
    pods = SimulatedFleet(tmp_path, 4, fabric="machine=2")
    pods.slow_uplink("20mbit")
    document = pods.measure("--concurrency 1")
    assert document["suspects"] == [] and not document.get("contention")
    assert document["results"][-1]["bytes_per_s"] / MBIT == payload(20)
    assert not any(result.get("warnings") for result in document["results"])


def test_pods_that_contend_for_their_host_s_link_put_no_blame_on_a_switch(tmp_path):
    pods = SimulatedFleet(tmp_path, 8, fabric="machine=2 leaf=2 uplink=200Mbit/s")
    pods.fault("slow=50% uplinks=leaf2")
    out = " ".join(pods.run().out.split())
    assert "check the adapter of the host that they share" in out and "uplink" not in out


def test_a_slow_link_between_two_switches_is_one_suspect_that_names_the_leaf(six, tmp_path):
    six.slow_uplink("50mbit")
    (suspect,) = six.measure("-o run.html", status=1, hosts=SHUFFLED)["suspects"]
    assert (suspect["kind"], suspect["hostlist"], suspect["switch"]) == ("group", "n[4-6]", "right")
    assert "check the uplinks of switch right, or those of left" in suspect["reason"]
    page = (tmp_path / "run.html").read_text()
    assert re.findall(r'<text class="end[^>]*>(n\d)', page)[:6] == "n2 n1 n3 n6 n4 n5".split()
    assert page.count("<path class=leaf") == 2


def test_a_bisection_of_shuffled_ranks_fills_the_uplink_and_contention_names_the_leaf(six):
    six.slow_uplink("120mbit")
    document = six.measure("--pairs bisection", status=1, hosts=SHUFFLED,
                           limit="min-bandwidth = 80Mbit/s")
    assert [(column["total_of"], column["total"] / MBIT)
            for column in document["rails"][0]["columns"][1:]] == [(3, payload(120))] * 2
    (contention,) = document["contention"]
    assert (contention["switch"], contention["hostlist"]) in [("left", "n[1-3]"),
                                                              ("right", "n[4-6]")]


def test_a_leaf_whose_nodes_are_all_slow_is_one_suspect_and_a_lone_node_has_its_switch(six):
    six.slow_node("n[4-6]", "25mbit")
    (suspect,) = six.measure(status=1, hosts=SHUFFLED,
                             limit="min-bandwidth = 60Mbit/s")["suspects"]
    assert (suspect["kind"], suspect["hostlist"], suspect["switch"]) == ("group", "n[4-6]", "right")
    assert "check that switch itself" in suspect["reason"]
    run = six.run(status=1, hosts=["n1", "n2", "n3", "n5"])
    assert "SUSPECT node n5 on eth0, at right\n" in run.out


def test_a_wrong_topology_changes_no_suspect_and_is_said_to_disagree(four, tmp_path):
    four.slow_uplink("50mbit")
    put(tmp_path, stale="SwitchName=a Nodes=n1\nSwitchName=b Nodes=n[2-4]")
    document = four.measure("--topology stale", status=1)
    assert blamed(document) == [("group", "n3", "n4")] and "switch" not in document["suspects"][0]
    assert "the topology disagrees, as b also has n2" in document["suspects"][0]["reason"]
