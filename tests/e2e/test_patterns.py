"""Patterns on real processes: their endpoints, their counts, and what is refused."""

import re
import signal

import pytest

from fleet import MBIT, NO_OUTLIERS, Fleet, Job, blamed, mbits
from harness import ROOT, wait_until
from protocol import Peer, connect

STREAM = "test=bw size=32k window=8"
TCP = "-p tcp --wait block"


@pytest.mark.paced
@pytest.mark.once
def test_min_total_holds_the_sum_of_two_hosts_devices(network, tmp_path):
    two = Fleet(network, tmp_path, 2, rails=2)
    two["n2"].serve()
    line = "bw 10.0.0.2 -p tcp -d eth0,eth1 -S 32k --window 32 --wait block"
    (check,) = two["n1"].measure(f"{line} -D 500ms --min-total 150Mbit/s").result["checks"]
    assert check["name"] == "min-total" and 170 < check["measured"] / MBIT < 200
    two["n1"].measure(f"{line} -D 50ms --min-total 250Mbit/s", status=1)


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
    site = Fleet(network, tmp_path, 4)
    site.start(all="test=bw size=8 duration=1h rate=100msg/s pattern=alltoall")

    def sockets(state):
        return site["n2"].sh(f"ss -Htnp state {state}").count("fabperf-worker")
    wait_until(lambda: sockets("established") == 6, "all its flows have connected")
    assert sockets("listening") == 2


@pytest.mark.once
def test_each_flow_is_credited_with_its_own_messages(network, tmp_path):
    site = Fleet(network, tmp_path, 3, options=NO_OUTLIERS)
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
def test_a_pattern_whose_traffic_takes_another_device_is_not_measured(network, tmp_path):
    site = Fleet(network, tmp_path, 2, rails=2, options=NO_OUTLIERS)
    for host, other in ("n1", 2), ("n2", 1):
        site[host].sh(f"ip route add 10.1.0.{other} via 10.0.0.{other}")
    document = site.measure("-d eth1", status=3, ring=f"{STREAM} pattern=ring min-total=1Mbit/s")
    assert "the traffic took another device" in document["results"][0]["reason"]


@pytest.mark.once
def test_a_rank_that_dies_in_a_pattern_is_named_and_the_rest_are_measured(network, tmp_path):
    site = Fleet(network, tmp_path, 4, options=NO_OUTLIERS)
    job = site.start("--format json", all="test=bw size=16k duration=2s rate=8Mbit/s "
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
