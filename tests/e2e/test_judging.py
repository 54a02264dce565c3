"""Which figure each check judges, against what, and by how much it passes or fails."""

import copy
import json
import statistics

import pytest

from fleet import NO_OUTLIERS, Fleet
from harness import ROOT

pytestmark = pytest.mark.once

ROUNDED = 1e-3  # the figures in a cluster run's rows
SAVED = json.loads((ROOT / "tests" / "results" / "0.1" / "lat.json").read_text())
STREAM = {"test": "bw", "provider": "tcp", "endpoint": "rdm", "op": "send", "size": 1024,
          "direction": "forward", "lanes": 1, "status": "ok", "iterations": 1, "seconds": 1,
          "bytes_per_s": 1e9}


@pytest.fixture
def compare(local, tmp_path):
    """Judge one made-up result against another as its baseline."""
    def run(old, new, status):
        for name, result in ("old", old), ("new", new):
            (tmp_path / name).write_text(json.dumps({**SAVED, "results": [result]}))
        return local.measure("report", tmp_path / "new", "--baseline", tmp_path / "old",
                             status=status)
    return run


@pytest.mark.parametrize("rate, status", [(1900e6, 0), (950e6, 0), (949.999e6, 1), (475e6, 1)])
def test_a_figure_passes_at_its_limit_and_the_margin_is_a_share_of_that(compare, rate, status):
    (check,) = compare(STREAM, {**STREAM, "bytes_per_s": rate}, status).result["checks"]
    assert (check["baseline"], check["limit"], check["measured"]) == pytest.approx(
        (1e9, 950e6, rate))
    assert check["margin"] == pytest.approx(rate / 950e6 - 1)


def test_the_margin_of_a_latency_is_positive_below_its_limit(compare):
    old, new = copy.deepcopy(SAVED["results"][0]), copy.deepcopy(SAVED["results"][0])
    old["latency_us"]["p50"], new["latency_us"]["p50"] = 100, 21
    assert compare(old, new, 0).result["checks"][0]["margin"] == pytest.approx(0.8)


@pytest.mark.parametrize("key, value", [
    ("provider", "shm"), ("endpoint", "msg"), ("op", "write"), ("size", 2048),
    ("direction", "both"), ("lanes", 2), ("section", "other")])
def test_a_baseline_of_another_test_judges_nothing(compare, key, value):
    run = compare(STREAM, {**STREAM, key: value}, 3)
    assert run.document["baseline"]["compared"] == 0 and "checks" not in run.result


def test_a_device_that_slowed_fails_its_baseline_though_the_sum_held(compare):
    def on_two(*rates):
        return {**STREAM, "lanes": 2, "devices": [
            {"domain": f"eth{rail}", "bytes_per_s": rate} for rail, rate in enumerate(rates)]}
    checks = compare(on_two(5e8, 5e8), on_two(6e8, 4e8), 1).result["checks"]
    assert [(check.get("where"), check["verdict"]) for check in checks] == [
        (None, "pass"), ("eth0", "pass"), ("eth1", "fail")]


def test_each_latency_limit_judges_its_own_figure(local):
    keys = {"max-mean": "mean", "max-p50": "p50", "max-p99": "p99", "max-p99.9": "p99_9"}
    result = local.measure("lat -p tcp -e msg -S 8 -I 1000 --wait block",
                           *(f"--{name}=9000ms" for name in keys)).result
    assert {check["name"]: check["measured"] for check in result["checks"]} == {
        name: result["latency_us"][key] for name, key in keys.items()}


def test_the_summary_counts_what_was_met_missed_and_not_measured(local):
    run = local.start("lat -p tcp -e msg -S 8 -I 10 --wait block --max-mean 9000ms --max-p50 1ns "
                      "--max-p99 9000ms --max-p99.9 9000ms").expect(3)
    assert "1 of 4 checks met, 1 missed, 2 not measured" in run.out


@pytest.mark.parametrize("expected, verdicts", [(1400, ["fail", "pass"]), (1500, ["pass", "fail"])])
def test_an_mtu_above_or_below_the_expected_one_fails_at_its_own_end(pair, expected, verdicts):
    client, server = pair
    server.sh("ip link set eth0 mtu 1400")
    server.serve()
    result = client.measure(f"lat -p tcp -e msg -S 8 -I 1 --wait block --expect-mtu {expected}",
                            server.address, status=1).result
    assert [(check["where"], check["verdict"]) for check in result["checks"]] == list(
        zip(["client eth0", "server eth0"], verdicts))


@pytest.mark.parametrize("limit, status", [("10%", 0), ("9.99%", 1)])
def test_loss_is_a_share_of_what_was_sent(local, strict, limit, status):
    local.measure(f"bw -p strict -e dgram -S 200 -I 30 --warmup 0 --max-loss {limit}",
                  status=status, env={**strict, "FI_STRICT_FAULT": "drop:%10",
                                      "FI_STRICT_FAULT_MIN_SIZE": "100"})


def test_an_even_number_of_repeats_is_judged_between_the_middle_two(local):
    result = local.measure("bw -p tcp -e msg -S 8 -I 50 --warmup 0 --wait block --repeat 4 "
                           "--min-bandwidth 1bit/s").result
    assert result["checks"][0]["measured"] == pytest.approx(
        statistics.median(result["repeats"]["values"]))


def test_a_repeat_that_is_corrupted_is_not_hidden_by_the_good_ones(pair, need):
    need("nft")
    client, server = pair
    # The payload differs from run to run, so only inverting a byte is sure to change it.
    server.filter("udp length 208 numgen inc mod 1000 == 25 udp checksum set 0 "
                  "@th,800,16 set @th,800,16 ^ 0xffff")
    server.serve()
    run = client.measure("bw -p udp -S 200 -I 10 --warmup 0 --wait block --verify --repeat 3",
                         server.address, status=4)
    assert "in message 6, byte 92 " in run.result["reason"]


def test_a_fleet_s_summaries_are_the_medians_of_its_pairs(network, tmp_path):
    """The slow sender has the last rank, so it is the second end of each of its pairs."""
    fleet = Fleet(network, tmp_path, 3, options=NO_OUTLIERS)
    fleet.slow_sending("n3", "10mbit")
    document = fleet.measure(status=1, limit="min-bandwidth = 15Mbit/s", timeout="10s")
    rates = {ends: rate for _, a, b, _, _, *both in document["pairs"]
             for ends, rate in zip([(a, b), (b, a)], both)}

    stream = document["results"][1]
    assert stream["bytes_per_s"] == pytest.approx(statistics.median(rates.values()), rel=ROUNDED)
    assert stream["messages_per_s"] == pytest.approx(stream["bytes_per_s"] / 65536)
    assert document["nodes"][2]["rails"][0]["medians"][1:] == pytest.approx(
        [(rates[2, 0] + rates[2, 1]) / 2, (rates[0, 2] + rates[1, 2]) / 2], rel=ROUNDED)
    (suspect,) = document["suspects"]
    assert "[stream] from n3 to n" in suspect["reason"]


def test_pairs_that_were_not_tested_are_a_result_of_their_own(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3, options=NO_OUTLIERS)
    document = fleet.measure(status=3, env={"n3": {"FI_PROVIDER": "udp"}})
    assert [result["reason"][:12] for result in document["results"]
            if result.get("reason", "").endswith("were not tested")] == ["2 of 3 pairs"]
