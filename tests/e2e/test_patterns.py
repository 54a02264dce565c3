"""Patterns, rails together and latency under load, on links shaped to 100 Mbit/s."""

import csv
import json
import re
import signal
import xml.etree.ElementTree as xml

import pytest

from fleet import NO_OUTLIERS, WIDE, Fleet, Job, blamed
from harness import ROOT, load_document, wait_until
from protocol import Peer, connect
from sysfs import Sysfs

MBIT = 1e6 / 8
DEFAULTS = "[defaults]\nprovider = tcp\nwait = block\nwarmup = 0\n"
STREAM = "test=bw size=32k window=8"
BRIEF = "test=bw size=16k window=2 iterations=3"
TCP = "-p tcp --wait block"
SHARING = ["ring", "incast", "alltoall"]


class Site(Fleet):
    """A fleet whose acceptance file is given as sections: name="key=value ..."."""

    def file(self, **sections):
        path = self.folder / "site.ini"
        path.write_text(DEFAULTS + "".join(
            f"[{name}]\n" + "".join(f"{key}\n" for key in keys.split())
            for name, keys in sections.items()))
        return path


@pytest.fixture
def four(network, tmp_path):
    site = Site(network, tmp_path, 4)
    for host in site.hosts:
        site.slow_receiving(host.name, "100mbit")
    return site


def mbits(results, key="total_bytes_per_s"):
    return [result[key] / MBIT for result in results]


def failed_checks(result):
    return [check["name"] for check in result["checks"] if check["verdict"] != "pass"]


def each_of(patterns, keys):
    return {pattern: f"{keys} pattern={pattern}" for pattern in patterns}


@pytest.mark.idle
@pytest.mark.once
def test_a_bisection_totals_what_the_link_between_the_halves_carries(network, tmp_path):
    eight = Site(network, tmp_path, 8, options=NO_OUTLIERS)
    eight.slow_uplink("120mbit")
    stream = "test=bw size=64k window=4 duration=1s"
    document = eight.measure("--pairs bisection", status=1, pairs=stream,
                             halves=f"{stream} pattern=bisection min-total=150Mbit/s")
    halves = [result for result in document["results"] if "pattern" in result]
    assert [(each["direction"], each["flows"]) for each in halves] == [("forward", 4),
                                                                       ("reverse", 4)]
    for total in mbits(halves) + mbits(document["rails"][0]["columns"], "total"):
        assert 105 < total < 120
    for result, senders in zip(halves, ("n1 n2 n3 n4", "n5 n6 n7 n8")):
        sent = {share["host"]: share["sent_bytes_per_s"] for share in result["shares"]
                if "sent_bytes_per_s" in share}
        assert sorted(sent) == senders.split()
        assert sum(sent.values()) == pytest.approx(result["total_bytes_per_s"])
        assert result["slowest_flow"]["from"] == min(sent, key=sent.get)
        assert failed_checks(result) == ["min-total"]


@pytest.mark.idle
@pytest.mark.once
def test_a_healthy_fleet_fills_its_links_under_each_pattern_and_has_no_suspect(four):
    document = four.measure(**each_of(SHARING, f"{STREAM} duration=1s min-node-total=60Mbit/s"))
    ring, incast, alltoall = mbits(document["results"])
    assert 340 < ring < 400 and 88 < incast < 100 and 320 < alltoall < 400
    assert [(each["flows"], each["steps"]) for each in document["results"]] == [
        (4, 1), (3, 4), (12, 1)]
    assert [node["status"] for node in document["nodes"]] == ["ok"] * 4


@pytest.mark.idle
@pytest.mark.once
@pytest.mark.parametrize("pattern, direction", [("ring", "sending"), ("incast", "receiving")])
def test_a_slow_node_is_named_and_not_the_partners_that_it_slows(four, pattern, direction):
    getattr(four, f"slow_{direction}")("n3", "40mbit")
    run = four.start("--format json", **each_of([pattern], f"{STREAM} duration=200ms")).leader
    document = run.wait().document
    assert (run.status, blamed(document)) == (1, [("node", "n3")]), run.result.get("warnings")
    assert document["suspects"][0]["direction"] == direction


@pytest.mark.idle
@pytest.mark.once
def test_nodes_behind_a_slow_uplink_miss_their_limit_and_none_is_blamed(four):
    four.slow_uplink("50mbit")
    document = four.measure(status=1, ring=f"{STREAM} pattern=ring min-node-total=75Mbit/s")
    assert failed_checks(document["results"][0]) == ["min-node-total"]
    assert not document["suspects"]


def join_rails(host, rate):
    """All that the host sends goes through one queue, as behind one narrow PCIe link."""
    host.sh("ip link add bus up type ifb")
    host.shape("bus", rate)
    for device in "eth0", "eth1":
        host.sh(f"tc qdisc add dev {device} clsact; tc filter add dev {device} egress "
                "u32 match u32 0 0 action mirred egress redirect dev bus")


@pytest.mark.idle
@pytest.mark.once
def test_rails_together_add_up_and_a_node_that_is_slow_only_together_is_named(network, tmp_path):
    site = Site(network, tmp_path, 4, rails=2, options=WIDE)
    join_rails(site["n2"], "120mbit")
    sysfs = Sysfs(site["n2"], tmp_path)
    for port, name in enumerate(["eth0", "eth1"]):
        sysfs.add_interface(name, f"0000:10:01.0/0000:11:00.0/0000:12:0{port}.0/0000:2{port}:00.0")
    document = site.measure("-d eth0,eth1", status=1, ring=f"{STREAM} pattern=ring rails=together")
    (suspect,), (result,) = document["suspects"], document["results"]
    assert (suspect["hosts"], suspect["domains"]) == (["n2"], ["eth0", "eth1"])
    assert "good apart" in suspect["reason"]
    assert "eth0, eth1 share the PCIe switch 0000:11:00.0" in suspect["reason"]
    _, joined, *apart_from_it = mbits(result["shares"], "sent_bytes_per_s")
    assert 90 < joined < 120 and all(170 < rate < 200 for rate in apart_from_it)


@pytest.mark.idle
@pytest.mark.once
def test_min_total_holds_the_sum_of_two_hosts_devices(network, tmp_path):
    two = Fleet(network, tmp_path, 2, rails=2)
    two["n2"].serve()
    line = "bw 10.0.0.2 -p tcp -d eth0,eth1 -S 32k --window 4 -D 300ms --wait block --min-total"
    (check,) = two["n1"].measure(f"{line} 150Mbit/s").result["checks"]
    assert check["name"] == "min-total" and 170 < check["measured"] / MBIT < 200
    two["n1"].measure(f"{line} 250Mbit/s", status=1)


@pytest.mark.idle
@pytest.mark.once
def test_latency_under_load_shows_the_queue_of_a_slow_uplink(four):
    """The load's 16 messages of 4 KiB each way are a queue of up to 9 ms at 60 Mbit/s."""
    four.slow_uplink("60mbit")
    (result,) = four.measure(status=1, loaded="test=lat size=8 duration=20ms load=alltoall "
                             "load-size=4k max-impact=2")["results"]
    assert failed_checks(result) == ["max-impact"] and result["iterations"] >= 2 * 100
    assert result["quiet_latency_us"]["p50"] < 500 and 1500 < result["latency_us"]["p50"] < 20000
    assert result["impact"]["mean"] > 3
    assert 90 < result["load_bytes_per_s"] / MBIT < 120
    assert sorted(share["host"] for share in result["shares"]) == ["n1", "n2", "n3", "n4"]


@pytest.mark.once
def test_every_format_has_the_figures_and_the_checks(network, tmp_path):
    files = {kind: tmp_path / f"run.{kind}" for kind in ("json", "csv", "xml", "prom", "html")}
    site = Site(network, tmp_path, 4, options=NO_OUTLIERS)
    table = site.start(" ".join(f"-o {path}" for path in files.values()) + " --pairs 2",
                       all=f"{BRIEF} pattern=alltoall min-total=1Tbit/s repeat=2",
                       loaded="test=lat size=8 iterations=100 load=ring load-size=1k "
                       "max-impact=1000000").expect(1).out
    saved = {kind: path.read_text() for kind, path in files.items()}
    pattern, loaded = load_document(saved["json"])["results"]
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
    again = site["n1"].start(f"report {files['json']}").wait().out
    for text in table, again, saved["xml"], saved["html"]:
        for words in ("in 8 flows at once", "2 random partners for each node (seed 0)",
                      "times at the mean", "min-total", "max-impact"):
            assert words in text


def run_on_one_host(host, ranks, options, env=None):
    line = f"cluster --rendezvous 127.0.0.1 {NO_OUTLIERS} {options}"
    return Job([host.start(line, env={"RANK": str(rank), "WORLD_SIZE": str(ranks), **(env or {})})
                for rank in range(ranks)])


@pytest.mark.parametrize("options", [
    "-p shm --pattern alltoall", f"{TCP} --pattern alltoall", f"{TCP} --pattern ring --op tagged",
    f"{TCP} --pattern incast --op write", f"{TCP} --pattern ring --op read",
    f"{TCP} -e msg --pattern bisection -b"])
def test_each_operation_runs_verified_in_a_pattern(local, tmp_path, options):
    (tmp_path / "bw.ini").write_text("[bw]\ntest=bw\nsize=8,64k\niterations=20\nwindow=4\n")
    document = run_on_one_host(local, 3, f"{tmp_path}/bw.ini --verify {options} "
                               "--warmup 0 --format json").expect(0).document
    assert [(result["size"], result["corrupt"]) for result in document["results"]] == [
        (8, 0), (65536, 0)]
    for result in document["results"]:
        assert result["iterations"] >= 20 * result["flows"] * result["steps"]


@pytest.mark.once
def test_a_node_has_one_endpoint_each_way_for_all_its_partners(network, tmp_path):
    site = Site(network, tmp_path, 4)
    site.start(all="test=bw size=8 duration=1h rate=100msg/s pattern=alltoall")

    def sockets(state):
        return site["n2"].sh(f"ss -Htnp state {state}").count("fabperf-worker")
    wait_until(lambda: sockets("established") == 6, "all its flows have connected")
    assert sockets("listening") == 2


@pytest.mark.once
def test_each_flow_is_credited_with_its_own_messages(network, tmp_path):
    site = Site(network, tmp_path, 3, options=NO_OUTLIERS)
    site.slow_sending("n2", "4mbit")
    (result,) = site.measure(all="test=bw size=4k window=4 duration=300ms pattern=alltoall")[
        "results"]
    assert mbits(result["shares"], "sent_bytes_per_s")[1] < 6


@pytest.mark.once
def test_a_server_checks_the_flows_that_it_is_asked_for(local):
    local.serve()
    peer = Peer(connect(local))
    peer.hello()
    spec = {"test": "bw", "provider": "shm", "flows-in": "1024"}
    assert "too many flows" in peer.ask("offers", spec={**spec, "flows-out": "1"})["reason"]
    assert peer.ask("offers", spec={**spec, "flows-in": "9"})["type"] == "offers"
    layout = {"max_size": 8, "window": 1000, "receive_depth": 1000}
    assert "9 flows need more than" in peer.ask("open", offers=[0], layout=layout)["reason"]
    peer.close()


@pytest.mark.once
def test_a_node_that_gets_through_to_nobody_is_named_and_the_rest_are_measured(network, tmp_path):
    site = Site(network, tmp_path, 4, rails=2, options=NO_OUTLIERS)
    site.switch.sh("ip link set n3-1 nomaster")
    document = site.measure("-d eth1 --timeout 3", status=3, all=f"{BRIEF} pattern=alltoall")
    assert blamed(document) == [("node", "n3")]
    assert [share["host"] for share in document["results"][0]["shares"]] == ["n1", "n2", "n4"]


@pytest.mark.once
def test_a_pattern_whose_traffic_takes_another_device_is_not_measured(network, tmp_path):
    site = Site(network, tmp_path, 2, rails=2, options=NO_OUTLIERS)
    for host, other in ("n1", 2), ("n2", 1):
        site[host].sh(f"ip route add 10.1.0.{other} via 10.0.0.{other}")
    document = site.measure("-d eth1", status=3, ring=f"{STREAM} pattern=ring min-total=1Mbit/s")
    assert "the traffic took another device" in document["results"][0]["reason"]


@pytest.mark.once
def test_a_baseline_holds_a_patterns_total(network, tmp_path):
    site, ring = Site(network, tmp_path, 2, options=NO_OUTLIERS), f"{BRIEF} pattern=ring"
    earlier = site.measure(ring=ring)
    earlier["results"][0]["total_bytes_per_s"] = 1e12
    (tmp_path / "fast.json").write_text(json.dumps(earlier))
    (result,) = site.measure(f"--baseline {tmp_path}/fast.json", status=1, ring=ring)["results"]
    assert failed_checks(result) == ["baseline"]
    check = next(each for each in result["checks"] if each["name"] == "baseline")
    assert (check["baseline"], check["measured"]) == (1e12, result["total_bytes_per_s"])


@pytest.mark.once
def test_a_rank_that_dies_in_a_pattern_is_named_and_the_rest_are_measured(network, tmp_path):
    site = Site(network, tmp_path, 4, options=NO_OUTLIERS)
    job = site.start("--format json", all="test=bw size=16k duration=4s rate=8Mbit/s "
                     "pattern=alltoall")
    wait_until(lambda: site["n3"].counters("eth0")["tx"]["bytes"] > 200_000, "n3 streams")
    job.ranks[2].signal_all(signal.SIGKILL)
    document = job.expect(3, but=[2]).document
    assert blamed(document) == [("node", "n3")] and document["results"][0]["flows"] == 6


@pytest.mark.once
def test_a_pattern_that_no_node_can_run_is_refused_before_anything_is_measured(local, strict):
    for ranks, options, status, cause in [
            (2, "-p strict --pattern ring", 3, "no node can run the ring of [bandwidth]"),
            (3, "-p tcp --load alltoall", 2, "needs 4 nodes or more, and the job has 3")]:
        job = run_on_one_host(local, ranks, f"{options} --format json", strict)
        (result,) = job.leader.expect(status).results
        assert cause in result["reason"]


@pytest.mark.once
@pytest.mark.parametrize("options, cause", [
    ("--nodes 2 --pattern incast", "needs 3 nodes or more"),
    ("--nodes 4 --load incast", "needs 5 nodes or more"),
    ("--nodes 4 --pattern ring -e msg", "pattern = ring: flows to many peers need rdm"),
    ("--nodes 4 --load alltoall -e dgram", "load = alltoall: flows to many peers need rdm"),
    ("--nodes 4 --pattern ring --op writedata", "are for --op send, tagged, write or read"),
    ("--nodes 4 --pattern alltoall --lanes 2", "leave out --lanes"),
    ("--nodes 4 --pattern ring --interval 1s", "leave out interval"),
    ("--nodes 4 --pattern ring -S 0", "has no total"),
    ("--nodes 4 --max-impact 2", "add load = alltoall"),
    ("--nodes 4 --load ring --max-impact 1", "above 1"),
    ("--nodes 4 --pattern star", "bisection, ring")])
def test_a_pattern_that_cannot_work_is_refused_in_one_line(local, options, cause):
    run = local.start(f"cluster --dry-run {options}").expect(2)
    assert cause in run.err and len(run.err.splitlines()) == 1 and not run.out


@pytest.mark.once
def test_the_example_is_valid_and_its_time_is_estimated_section_by_section(local):
    example = ROOT / "examples" / "cluster-acceptance.ini"
    plan = local.start("cluster --dry-run --nodes 64", example).expect().out
    assert re.search(r"\[incast\].* 64 steps.* 16 random partners", plan)
    assert re.search(r"\[under load\].* 5 turns", plan)
    assert "is for fabperf cluster" in local.start("check --dry-run", example).expect(2).err
