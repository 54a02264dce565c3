"""fabperf cluster on shaped hosts: each planted fault must be blamed exactly."""

import json
import os
import shlex
import signal
import xml.etree.ElementTree as xml

import pytest

from fleet import ANY_LATENCY, NO_OUTLIERS, RATE, WIDE, Fleet, blamed, statuses
from harness import FABPERF, NEVER, PROMPTLY, load_document, wait_until

FOUR = ["n1", "n2", "n3", "n4"]


@pytest.fixture
def eight(network, tmp_path):
    return Fleet(network, tmp_path, 8, options=WIDE)


@pytest.fixture
def four(network, tmp_path):
    return Fleet(network, tmp_path, 4, options=WIDE)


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
    eight = Fleet(network, tmp_path, 8)
    for _ in range(20):
        document = eight.measure()
        assert document["verdict"] == "pass" and document["suspects"] == []
        assert not any(document.get(key) for key in ("contention", "events"))


@pytest.mark.idle
def test_every_pair_is_measured_both_ways_at_the_links_rate(four):
    document = four.measure(limit="min-bandwidth = 80Mbit/s")
    (rail,) = document["rails"]
    assert [(column["test"], column["direction"]) for column in rail["columns"]] == [
        ("lat", "both"), ("bw", "forward"), ("bw", "reverse")]
    assert sorted(statuses(document)) == [(a, b) for a in FOUR for b in FOUR if a < b]
    assert all(0.8 * RATE < figure < 1.02 * RATE for row in document["pairs"] for figure in row[5:])
    assert [result["pairs"] for result in document["results"]] == [6, 6]
    assert [node["rails"][0]["setup"]["host"] for node in document["nodes"]] == FOUR
    assert not document["cluster"]["relative"]


@pytest.mark.idle
@pytest.mark.once
def test_a_slow_node_is_named_with_its_set_up_and_a_command_that_reproduces_it(eight):
    eight.slow_node("n3")
    eight["n3"].sh("ip link set eth0 mtu 1400")
    document = eight.measure(status=1)
    (suspect,) = document["suspects"]
    assert blamed(document) == [("node", "n3")] and document["verdict"] == "fail"
    assert (suspect["ranks"], suspect["domains"], suspect["direction"]) == ([2], ["eth0"], "both")
    assert suspect["departures"] == ["n3: MTU 1400, where most have 1500"]
    assert [node["host"] for node in document["nodes"] if node["status"] != "ok"] == ["n3"]

    server, client = [eight[step["host"]].spawn(FABPERF, *shlex.split(step["command"])[1:], *more)
                      for step, more in zip(suspect["reproduce"], ([], ["--format", "json"]))]
    assert client.expect().result["bytes_per_s"] < 0.35 * RATE
    server.expect()


@pytest.mark.idle
@pytest.mark.once
@pytest.mark.parametrize("direction", ["sending", "receiving"])
def test_a_node_that_is_slow_one_way_is_named_with_that_way(eight, direction):
    getattr(eight, f"slow_{direction}")("n6")
    document = eight.measure(status=1)
    assert blamed(document) == [("node", "n6")]
    assert document["suspects"][0]["direction"] == direction


@pytest.mark.any_libfabric
@pytest.mark.idle
def test_the_direction_of_a_read_is_that_of_its_data(four):
    four.slow_sending("n2")
    (suspect,) = four.measure("--op read", status=1)["suspects"]
    assert (suspect["hosts"], suspect["direction"]) == (["n2"], "sending")


@pytest.mark.idle
@pytest.mark.once
def test_one_blocked_pair_is_a_link_and_the_table_ends_with_its_hosts(eight, need, tmp_path):
    need("nft")
    eight["n6"].drop("ip saddr 10.0.0.3")
    run = eight.start(f"-o {tmp_path}/run.json").expect(3)
    document = load_document((tmp_path / "run.json").read_text())
    assert blamed(document) == [("link", "n3", "n6")]
    assert [pair for pair, status in statuses(document).items() if status == "broken"] == [
        ("n3", "n6")]
    assert "covered 8 of 8 nodes, 1 rail and 28 of 28 pairs" in run.out
    assert run.out.endswith("\nsuspects: n[3,6]\n")


@pytest.mark.idle
@pytest.mark.once
def test_a_slow_uplink_is_one_group_against_the_rest(eight):
    eight.slow_uplink("50mbit")
    assert blamed(eight.measure(status=1)) == [("group", "n5", "n6", "n7", "n8")]


@pytest.mark.idle
@pytest.mark.once
def test_an_oversubscribed_uplink_blames_nobody_and_shows_in_the_bisection(network, tmp_path):
    four = Fleet(network, tmp_path, 4, options=ANY_LATENCY)
    four.slow_uplink("120mbit")
    document = four.measure()
    assert statuses(document)["n1", "n3"] == "crowded" and not document["suspects"]

    document = four.measure("--pairs bisection", status=1, limit="min-bandwidth = 80Mbit/s")
    assert not document["suspects"]
    for column in document["rails"][0]["columns"][1:]:
        assert column["total_of"] == 2 and 1.0 * RATE < column["total"] < 1.45 * RATE
    rounds = four.measure("--concurrency 1")["cluster"]["rounds"]
    assert [each["pairs"] for each in rounds] == [1] * 6


@pytest.mark.any_libfabric
@pytest.mark.idle
def test_a_fleet_that_is_uniformly_slow_fails_on_its_limit_with_no_suspect(four):
    run = four.start(limit="min-bandwidth = 150Mbit/s").expect(1)
    assert "the fleet's median misses min-bandwidth" in run.out and "FAIL: no suspect" in run.out
    assert "only relative" not in run.out and "only relative" in four.start().expect(0).out


@pytest.mark.once
def test_a_dead_rank_is_named_and_the_others_finish(eight):
    job = eight.start(NO_OUTLIERS, timeout=NEVER)
    wait_until(lambda: has_streamed(eight["n5"]), "n5 is measuring")
    job.ranks[4].signal_all(signal.SIGKILL)
    run = job.expect(3, but=[4])
    assert run.out.endswith("\nsuspects: n5\n") and "died during the run" in run.out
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
def test_a_pair_that_failed_and_then_worked_keeps_its_error_in_a_warning(fleet, tmp_path):
    job = fleet.start(f"--format json -o {tmp_path}/run.xml")
    wait_until(lambda: has_streamed(fleet["n2"]), "n2 is measuring")
    os.kill(job.ranks[1].workers()[0], signal.SIGSTOP)  # which also fails a step yet to start
    document = job.expect(0).document
    (pair,) = [pair for pair, status in statuses(document).items() if status == "recovered"]
    (warning,) = [text for text in document["cluster"]["warnings"] if "only after" in text]
    story, error = warning.split(": ", 1)
    assert story == f"{' with '.join(pair)} worked over tcp only after this failure"
    assert "n2" in pair and "at n2 is frozen" in error and warning in job.leader.err
    assert warning in xml.parse(tmp_path / "run.xml").findtext("testsuite/system-out")


@pytest.mark.any_libfabric
def test_a_rank_that_never_arrives_is_named_by_the_host_that_was_expected(fleet):
    document = fleet.measure("--startup-timeout 4s --expect-hosts n[1-4]", status=3, leave_out=[2])
    assert blamed(document) == [("node", "n3")] and document["suspects"][0]["ranks"] == [2]
    assert document["verdict"] == "incomplete" and document["cluster"]["nodes_tested"] == 3


@pytest.mark.any_libfabric
def test_an_expected_host_or_device_that_is_missing_is_no_pass(fleet):
    assert blamed(fleet.measure("--expect-hosts n[1-3]", status=3, hosts=FOUR[:2])) == [
        ("node", "n3")]
    document = fleet.measure("--expect-devices 2", status=3, hosts=FOUR[:2])
    assert blamed(document) == [("node", "n1"), ("node", "n2")]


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


@pytest.mark.idle
@pytest.mark.once
def test_each_rail_is_blamed_on_its_own(network, tmp_path):
    fleet = Fleet(network, tmp_path, 4, rails=2, options=WIDE)
    fleet.slow_node("n2", rail=1)
    document = fleet.measure("-d eth0,eth1 --expect-devices 2", status=1)
    assert [(each["hosts"], each["domains"]) for each in document["suspects"]] == [
        (["n2"], ["eth1"])]
    assert [rail["domain"] for rail in document["rails"]] == ["eth0", "eth1"]


@pytest.mark.once
def test_a_node_with_a_dead_data_path_costs_a_few_timeouts_and_not_one_a_round(network, need,
                                                                               tmp_path):
    need("nft")
    fleet = Fleet(network, tmp_path, 8, rails=2, options=NO_OUTLIERS)
    fleet["n4"].drop("iifname eth1")
    document = fleet.measure("-d eth1", status=3, timeout="1s")
    assert blamed(document) == [("node", "n4")]
    assert "data path is dead" in document["suspects"][0]["reason"]
    assert "untested" in statuses(document).values()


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
def test_a_retest_passes_nothing_that_was_not_measured(fleet, tmp_path):
    old = tmp_path / "old.json"
    fleet.start(f"-o {old}").expect(0)
    stricter = fleet.measure(f"--retest {old}", status=1, limit="min-bandwidth = 1Gbit/s")
    assert set(statuses(stricter).values()) == {"bad"}

    old.write_text(json.dumps(stricter))
    run = fleet.start(f"--retest {old}", hosts=FOUR[:3]).expect(3)
    assert "3 pairs that the earlier run left untested or bad" in run.out
    assert "failed under other tests or limits" in fleet.start(f"--retest {old}").expect(3).out


@pytest.mark.once
def test_a_retest_that_is_laxer_than_the_earlier_run_is_refused(four, tmp_path):
    base, old = tmp_path / "base.json", tmp_path / "old.json"
    four.start(f"{NO_OUTLIERS} -o {base}").expect(0)
    stricter = "--expect-devices 2 --outlier-bandwidth 90.5% --outlier-latency 1.99 --tolerance 4%"
    options = f"{stricter} --baseline {base}"
    four.start(f"{options} -o {old}").expect(3)
    assert f"; add {stricter} --baseline " in four.start(f"--retest {old}").expect(2).err
    document = four.measure(f"{options} --retest {old}", status=3)
    assert {each["state"] for each in document["repairs"] if each["kind"] == "node"} == {
        "still bad"}


@pytest.mark.once
def test_a_fleet_that_drifted_as_a_whole_is_cleared_only_against_the_same_baseline(fleet, tmp_path):
    base, old = tmp_path / "base.json", tmp_path / "old.json"
    fast = {**fleet.measure(), "started": "2020-02-02T00:00:00Z"}
    for row in fast["pairs"]:
        row[5:] = [10 * rate for rate in row[5:]]
    base.write_text(json.dumps(fast))
    fleet.start(f"--baseline {base} -o {old}").expect(1)
    for other in "", f"--baseline {old}":
        assert "--baseline with the run of 2020-02-02" in fleet.start(
            f"--retest {old} {other}").expect(2).err


@pytest.mark.idle
@pytest.mark.once
def test_a_run_that_is_killed_leaves_its_last_checkpoint(four, tmp_path):
    job = four.start(f"-D 2s --concurrency 1 -o {tmp_path}/run.json")
    wait_until((tmp_path / "run.json").exists, "a checkpoint is saved")
    job.leader.signal_all(signal.SIGKILL)
    document = load_document((tmp_path / "run.json").read_text())
    assert document["verdict"] == "incomplete" and document["pairs"][0][5] > 0.8 * RATE
    assert "round 2 of 6, about" in job.leader.err and "s left" in job.leader.err


@pytest.mark.idle
@pytest.mark.once
def test_a_retest_runs_only_the_suspects_and_tells_fixed_from_still_bad(network, tmp_path):
    fleet = Fleet(network, tmp_path, 6, options=WIDE)
    fleet.slow_node("n2")
    fleet.slow_node("n5")
    fleet.start(f"-o {tmp_path}/old.json").expect(1)
    fleet.slow_node("n2", "100mbit")

    turned = ["n6", "n5", "n4", "n3", "n2", "n1"]  # nodes match on their names, not their ranks
    document = fleet.measure(f"--retest {tmp_path}/old.json", status=1, hosts=turned)
    assert blamed(document) == [("node", "n5")]
    assert [(each["hostlist"], each["state"]) for each in document["repairs"]] == [
        ("n2", "fixed"), ("n5", "still bad")]
    assert all((status == "inherited") == (not {"n2", "n5"} & set(pair))
               for pair, status in statuses(document).items())

    run = fleet.start(f"--retest {tmp_path}/old.json", hosts=FOUR).expect(3)
    assert "fixed: node n2 on eth0\nnot retested: node n5 on eth0\n" in run.out


@pytest.mark.idle
@pytest.mark.once
def test_a_baseline_catches_drift_that_is_no_outlier(four, tmp_path):
    four.start(f"-o {tmp_path}/old.json").expect(0)
    old = load_document((tmp_path / "old.json").read_text())
    for row in old["pairs"]:
        row[4] *= 10  # latency among ranks that share two cores drifts by itself
    (tmp_path / "old.json").write_text(json.dumps(old))
    four.slow_sending("n3", "60mbit")
    wide = "--outlier-bandwidth 40%"
    four.measure(wide)
    document = four.measure(f"{wide} --baseline {tmp_path}/old.json --tolerance 20%", status=1,
                            hosts=FOUR[::-1])
    assert blamed(document) == [("node", "n3")]
    assert document["suspects"][0]["direction"] == "sending"
    assert "of the baseline's" in document["suspects"][0]["reason"]


@pytest.mark.any_libfabric
def test_two_ranks_on_one_host_get_a_warning_and_are_no_suspects(fleet):
    document = fleet.measure(hosts=["n1", "n2", "n2", "n3"])
    assert not document["suspects"]
    assert "several ranks have the host name n2" in document["cluster"]["warnings"][0]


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


@pytest.mark.idle
@pytest.mark.once
def test_junit_and_prometheus_carry_a_result_for_each_node(four, need, tmp_path):
    need("promtool")
    four.slow_node("n2")
    four.start(f"-d eth0 -o {tmp_path}/run.json -o {tmp_path}/run.xml").expect(1)
    suite = xml.parse(tmp_path / "run.xml").find("testsuite")
    assert {case.get("name"): case.find("failure") is not None
            for case in suite.iterfind("testcase[@classname='fabperf.node']")} == {
                name: name == "n2" for name in FOUR}
    assert int(suite.get("tests")) == len(suite.findall("testcase"))
    assert suite.find("testcase").get("name").count(" on eth0") == 1

    four["n1"].start(f"report {tmp_path}/run.json -o {tmp_path}/run.prom").expect(1)
    four["n1"].sh(f"promtool check metrics < {tmp_path}/run.prom")
    metrics = (tmp_path / "run.prom").read_text()
    assert 'fabperf_node_ok{node="n2",rank="1"} 0\nfabperf_node_ok{node="n3",rank="2"} 1' in metrics
    assert metrics.count("\nfabperf_node_bandwidth_bytes_per_second{") == 8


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
@pytest.mark.quick
def test_a_dry_run_counts_the_rounds_and_their_time(local):
    # 255 rounds of 100 ms and twice 250 ms, each after 50 ms of warm-up: 191 s and the overhead.
    out = local.start("cluster --dry-run --nodes 256 -d a,b").expect().out
    assert "32,640 pairs in 255 rounds" in out and "about 6 min a rail, and 11 min for 2" in out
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
