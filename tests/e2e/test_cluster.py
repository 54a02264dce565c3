"""fabperf cluster on real processes: ranks that start, stall, die or lack something."""

import os
import signal
import xml.etree.ElementTree as xml

import pytest

from fleet import MBIT, NO_OUTLIERS, RATE, Fleet, blamed, statuses
from harness import NEVER, PORT, PROMPTLY, load_document, wait_until

FOUR = ["n1", "n2", "n3", "n4"]


@pytest.fixture
def fleet(network, tmp_path):
    """Four hosts, of which none is blamed for its speed, so that the cores may be busy."""
    return Fleet(network, tmp_path, 4, options=NO_OUTLIERS)


def has_streamed(host):
    return host.counters("eth0")["tx"]["bytes"] > 500_000


@pytest.mark.slow
@pytest.mark.idle
@pytest.mark.once
def test_a_healthy_fleet_has_no_suspect_in_20_runs_of_20(network, tmp_path):
    """The outlier bounds are the default ones. Short tests are noisier, and so no easier."""
    eight = Fleet(network, tmp_path, 8)
    for _ in range(20):
        document = eight.measure(ping="test=lat size=8 warmup=5ms duration=10ms",
                                 stream="test=bw size=32k window=4 warmup=5ms duration=50ms")
        assert document["verdict"] == "pass" and document["suspects"] == []
        assert not any(document.get(key) for key in ("contention", "events"))


@pytest.mark.once
def test_a_dead_rank_is_named_and_the_others_finish(fleet):
    job = fleet.start(timeout=NEVER)
    wait_until(lambda: has_streamed(fleet["n3"]), "n3 is measuring")
    job.ranks[2].signal_all(signal.SIGKILL)
    run = job.expect(3, but=[2])
    assert run.out.endswith("\nsuspects: n3\n") and "died during the run" in run.out
    assert "INCOMPLETE: 1 suspect" in run.out


def test_a_frozen_rank_is_named_and_the_others_finish(fleet):
    job = fleet.start("--format json")
    wait_until(lambda: has_streamed(fleet["n2"]), "n2 is measuring")
    job.ranks[1].signal_all(signal.SIGSTOP)
    document = job.expect(3, but=[1]).document
    assert blamed(document) == [("node", "n2")] and "frozen" in document["suspects"][0]["reason"]
    assert "untested" not in [status for pair, status in statuses(document).items()
                              if "n2" not in pair]


@pytest.mark.any_libfabric
def test_a_pair_that_failed_and_then_worked_fails_the_run_with_its_error(fleet, tmp_path):
    job = fleet.start(f"--format json -o {tmp_path}/run.xml")
    wait_until(lambda: has_streamed(fleet["n2"]), "n2 is measuring")
    os.kill(job.ranks[1].workers()[0], signal.SIGSTOP)  # which also fails a step yet to start
    document = job.expect(1).document
    (pair,) = [pair for pair, status in statuses(document).items() if status != "ok"]
    reason = document["rails"][0]["reason"]
    assert "n2" in pair and not document["suspects"] and not document["cluster"].get("warnings")
    assert reason.startswith("1 flow over tcp failed or stalled") and "at n2 is frozen" in reason
    assert all(host in reason for host in pair) and reason in job.leader.err
    assert reason in xml.parse(tmp_path / "run.xml").findtext("testsuite/system-out")


@pytest.mark.any_libfabric
def test_a_rank_that_never_arrives_is_named_by_the_host_that_was_expected(fleet):
    document = fleet.measure("--startup-timeout 4s --expect-hosts n[1-4]", status=3, leave_out=[2])
    assert blamed(document) == [("node", "n3")] and document["suspects"][0]["ranks"] == [2]
    assert document["verdict"] == "incomplete" and document["cluster"]["nodes_tested"] == 3


@pytest.mark.any_libfabric
def test_the_ranks_give_up_on_a_rank_0_that_is_killed(fleet):
    job = fleet.start(timeout=NEVER)
    wait_until(lambda: has_streamed(fleet["n2"]), "n2 is measuring")
    job.leader.signal(signal.SIGKILL)
    for rank in job.ranks[1:]:
        assert "rank 0" in rank.expect(3, PROMPTLY).err
    wait_until(lambda: not job.leader.family(), "rank 0's children are gone")


@pytest.mark.once
def test_a_size_that_no_node_carries_is_not_measured_and_condemns_nobody(fleet):
    document = fleet.measure(f"-p udp {NO_OUTLIERS}", status=3, hosts=FOUR[:2])
    assert (document["verdict"], list(statuses(document).values())) == ("incomplete", ["ok"])
    (refused,) = [result for result in document["results"] if result["status"] != "ok"]
    assert "no node can run [stream]: udp carries at most 1472 B" in refused["reason"]


def test_a_rank_that_lacks_the_provider_is_a_suspect_and_uses_no_other(fleet):
    document = fleet.measure(status=3, env={"n3": {"FI_PROVIDER": "udp"}})
    assert blamed(document) == [("node", "n3")]
    assert "cannot use tcp" in document["suspects"][0]["reason"]
    assert all(status == "untested" for pair, status in statuses(document).items() if "n3" in pair)


@pytest.mark.any_libfabric
def test_an_interrupted_run_keeps_what_it_measured_and_a_retest_runs_the_rest(fleet, tmp_path):
    job = fleet.start(f"--concurrency 1 -o {tmp_path}/part.json")
    wait_until(lambda: all(map(has_streamed, fleet.hosts)), "the second pair is measuring")
    for rank in reversed(job.ranks):
        rank.signal_all(signal.SIGTERM)
    assert "INCOMPLETE: no suspect" in job.leader.expect(128 + signal.SIGTERM).out
    part = load_document((tmp_path / "part.json").read_text())
    before = statuses(part)
    assert {"ok", "untested"} <= set(before.values())
    latency, *rates = next(row[4:] for row in part["pairs"] if row[3] == "ok")
    assert latency > 0 and [0 < rate < 1.2 * RATE for rate in rates] == [True, True]

    after = statuses(fleet.measure(f"--retest {tmp_path}/part.json"))
    assert all((after[pair] == "inherited") == (before[pair] == "ok") for pair in before)


@pytest.mark.once
def test_a_run_that_is_killed_leaves_its_last_checkpoint(fleet, tmp_path):
    """The first one is due after 30 s, so the stream is paced to take little CPU time."""
    job = fleet.start(f"--concurrency 1 -o {tmp_path}/run.json",
                      stream="test=bw size=64k rate=4Mbit/s duration=3500ms")
    wait_until((tmp_path / "run.json").exists, "a checkpoint is saved")
    job.leader.signal_all(signal.SIGKILL)
    document = load_document((tmp_path / "run.json").read_text())
    assert document["verdict"] == "incomplete"
    assert document["pairs"][0][4:] == pytest.approx([4 * MBIT] * 2, rel=0.2)
    assert "round 2 of 6, about" in job.leader.err and "s left" in job.leader.err


@pytest.mark.any_libfabric
def test_two_ranks_on_one_host_get_a_warning_and_are_no_suspects(fleet):
    document = fleet.measure(hosts=["n1", "n2", "n2", "n3"])
    assert not document["suspects"]
    assert "several ranks have the host name n2" in document["cluster"]["warnings"][0]


@pytest.mark.once
@pytest.mark.parametrize("has_machines", [True, False])
def test_clones_with_one_name_are_named_by_their_addresses(fleet, tmp_path, has_machines):
    for name in FOUR[:3]:
        fleet[name].sh("hostname clone")
        if has_machines:
            fleet[name].run_on(name, tmp_path)
    document = fleet.measure()
    assert [node["host"] for node in document["nodes"]] == [
        "10.0.0.1", "10.0.0.2", "10.0.0.3", "n4"]
    assert document["cluster"]["warnings"] == [
        "several hosts call themselves clone, so each is named by its address or rank"]


@pytest.mark.once
def test_clones_that_call_from_one_address_are_named_by_their_ranks(fleet):
    for name in "n2", "n3":
        fleet[name].sh("hostname clone")
    fleet["n1"].sh("nft 'add table ip nat;"
                   "add chain ip nat input { type nat hook input priority 100; };"
                   f"add rule ip nat input tcp dport {PORT} snat to 10.0.0.9'")
    document = fleet.measure("-d eth0", hosts=FOUR[:3])
    assert [node["host"] for node in document["nodes"]] == ["n1", "clone-rank1", "clone-rank2"]


@pytest.mark.once
def test_the_boot_id_tells_which_pods_share_a_host(fleet, tmp_path):
    for name, machine in zip(FOUR, "abbc"):
        fleet[name].run_on(machine, tmp_path)
    (warning,) = fleet.measure()["cluster"]["warnings"]
    assert "several ranks share a host, among n[2-3], so the speed between them is not" in warning


@pytest.mark.once
def test_pods_that_were_paired_only_within_their_host_leave_the_run_incomplete(fleet, tmp_path):
    for name, machine in zip(FOUR, "abbc"):
        fleet[name].run_on(machine, tmp_path)
    (tmp_path / "pairs").write_text("n1 n4\nn2 n3\n")
    run = fleet.start(f"--pairs-file {tmp_path}/pairs --format json").expect(3)
    assert "n[2-3] over tcp never left their own host" in run.err


@pytest.mark.parametrize("message, status", [(5, 4), (5000, 0)])
def test_corrupt_data_is_status_4_and_only_intact_data_is_called_so(local, strict, tmp_path,
                                                                    message, status):
    line = f"cluster --rendezvous 127.0.0.1 -p strict -c -S 4k -I 50 --warmup 0 {NO_OUTLIERS}"
    job = [local.start(line, "-o", tmp_path / "r.json",
                       env={**strict, "RANK": str(rank), "WORLD_SIZE": "2",
                            "FI_STRICT_FAULT": f"corrupt:{message}",
                            "FI_STRICT_FAULT_MIN_SIZE": "100"})
           for rank in range(2)]
    out = job[0].expect(status).out
    assert ("\nFAIL: " in out, "was intact" in out) == (status == 4, status == 0)
    verdict = load_document((tmp_path / "r.json").read_text())["verdict"]
    assert verdict == ("fail" if status else "pass")


@pytest.mark.any_libfabric
def test_a_wrong_token_keeps_a_rank_out_and_a_silent_caller_holds_nobody_up(fleet, tmp_path):
    for name in ("right", "wrong"):
        (tmp_path / name).write_text(name)
    job = fleet.start(f"--token-file {tmp_path}/right --format json", leave_out=[3])
    fleet["n1"].wait_for_port(14759)
    fleet["n4"].spawn("bash", "-c", "exec 3<>/dev/tcp/10.0.0.1/14759; echo in; sleep 60")\
        .wait_for("in")
    for name, status in (("wrong", 3), ("right", 0)):
        rank = fleet["n4"].start(f"cluster --rendezvous 10.0.0.1 --token-file {tmp_path}/{name}",
                                 env={"RANK": "3", "WORLD_SIZE": "4"}).expect(status)
        assert ("the token is wrong" in rank.err) == (name == "wrong")
    assert job.expect(0).document["cluster"]["nodes_tested"] == 4


@pytest.mark.any_libfabric
def test_a_bad_file_is_told_once_and_sends_the_other_ranks_home(fleet):
    run = fleet.start(limit="min-bandwith = 1Gbit/s").expect(2)
    assert "did you mean min-bandwidth" in run.err and len(run.err.splitlines()) == 1


@pytest.mark.any_libfabric
@pytest.mark.quick
@pytest.mark.parametrize("rank, size", [("SLURM_PROCID", "SLURM_NTASKS"), ("PMI_RANK", "PMI_SIZE"),
                                        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")])
def test_each_launchers_variables_give_the_rank_at_a_rendezvous(local, rank, size):
    job = [local.start("cluster --rendezvous [::1]:4000 -D 5ms --repeat 2 --format json",
                       "--outlier-bandwidth=0%", env={rank: str(number), size: "2"})
           for number in (1, 0)]
    assert job[0].expect().out == ""
    assert [(each["test"], each["size"]) for each in job[1].expect().results] == [
        ("lat", 8), ("bw", 1 << 20)]


@pytest.mark.any_libfabric
def test_every_rdma_device_is_a_rail_and_tcp_is_not_used(guest):
    run = guest.sh("""
        start() { RANK=$1 WORLD_SIZE=3 fabperf cluster --rendezvous 127.0.0.1 -S 4k -I 20 \\
                  --expect-devices 2 --outlier-bandwidth 0% --outlier-latency 1000 \\
                  --timeout 30s --format json; }
        start 1 & start 2 & start 0""").expect()
    assert [(rail["provider"], rail["domain"]) for rail in run.document["rails"]] == [
        ("verbs", "rxe0"), ("verbs", "rxe1")]
    assert [row[3] for row in run.document["pairs"]] == ["ok"] * 6


@pytest.mark.any_libfabric
@pytest.mark.once
def test_the_rails_of_a_latency_test_can_be_kept_apart_but_not_added_up(local, tmp_path):
    (tmp_path / "ping.ini").write_text("[ping]\ntest = lat\nsize = 8\n")
    line = f"cluster {tmp_path}/ping.ini --dry-run --nodes 256 -d a,b --rails"
    assert "about 10 s a rail, and 21 s for 2" in local.start(f"{line} apart").expect().out
    assert "--rails is for test = bw" in local.start(f"{line} together").expect(2).err


@pytest.mark.quick
def test_a_dry_run_counts_the_rounds_and_their_time(local):
    def plan(options=""):
        return local.start(f"cluster --dry-run --nodes 256 -d a,b {options}").expect().out

    # 255 rounds of three screens, with 21 ms of traffic between them, and the overhead.
    assert "32,640 pairs in 255 rounds" in plan() and "about 34 s a rail, and 34 s for 2" in plan()
    assert "about 34 s a rail, and 68 s for 2" in plan("--rails apart")
    # The same with three tests of a second, each after 50 ms of warm-up: 803 s and the overhead.
    assert "about 14 min a rail, and 14 min for 2" in plan("-D 1s")
    assert "16,384 pairs in 8 rounds" in local.start("cluster --dry-run --nodes 4096").expect().out


@pytest.mark.quick
@pytest.mark.once
@pytest.mark.parametrize("arguments, env, cause", [
    ("", {}, "srun --mpi=pmix"),
    ("--rendezvous n1", {}, "RANK and WORLD_SIZE"),
    ("--rendezvous n1", {"RANK": "0", "WORLD_SIZE": "1"}, "two ranks or more"),
    ("--rendezvous n1", {"RANK": "4", "WORLD_SIZE": "4"}, "ranks count from 0"),
    ("--rendezvous n1", {"RANK": "x", "WORLD_SIZE": "4"}, "RANK is 'x'"),
    ("--rendezvous n1:0", {}, "at least 1"),
    ("--dry-run", {}, "--nodes"),
    *((f"--dry-run --nodes 4 {arguments}", {}, cause) for arguments, cause in [
        ("--pairs some", "all, bisection, or a number"),
        ("--pairs bisection --concurrency 2", "leave out --concurrency"),
        ("--pairs all --seed 3", "--seed is for random"),
        ("--outlier-latency 0.5", "above 1"),
        ("--expect-hosts n[1-", "not closed"),
        ("--tolerance 5%", "--baseline"),
        (f"--baseline {os.devnull}", "is empty"),
        ("-d a --peer-domain b", "subnet"),
        ("--forever", "forever")])])
def test_a_start_that_cannot_work_is_refused_in_one_line(local, arguments, env, cause):
    run = local.start(f"cluster {arguments}", env=env).expect(2)
    assert cause in run.err and len(run.err.splitlines()) == 1 and not run.out
