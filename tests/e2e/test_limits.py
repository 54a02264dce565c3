"""Limits, repeats and baselines on lat and bw."""

import signal

import pytest

from harness import load_document, wait_until

pytestmark = pytest.mark.any_libfabric

SHAPED = "bw -p tcp -S 64k -D 0.5 --window 4 --wait block"
PAYLOAD_MBIT = 100 * 1448 / 1514  # of TCP, on a 100 Mbit/s link with an MTU of 1500


def verdicts(result):
    return [(check["name"], check.get("where"), check["verdict"]) for check in result["checks"]]


@pytest.mark.paced
@pytest.mark.parametrize("share, status, verdict", [(0.95, 0, "pass"), (1.03, 1, "fail")])
def test_a_shaped_link_passes_just_under_its_rate_and_fails_just_over(pair, share, status, verdict):
    client, server = pair
    client.shape("eth0", "100mbit")
    server.serve()
    # This window keeps the link busy while a host is held up for some tens of milliseconds.
    run = client.measure(f"{SHAPED} --window 32 --repeat 3 "
                         f"--min-bandwidth {share * PAYLOAD_MBIT}Mbit/s",
                         server.address, status=status)
    assert run.document["verdict"] == verdict
    assert run.result["bytes_per_s"] == sorted(run.result["repeats"]["values"])[1]
    assert ("min-bandwidth missed" in run.err) == (verdict == "fail")


def test_a_slow_device_fails_though_the_sum_is_enough(network, pair):
    client, server = pair
    network.link(client, server, "eth1")
    client.shape("eth0", "100mbit")
    client.shape("eth1", "20mbit")
    server.serve()
    result = client.measure(f"{SHAPED} -d eth0,eth1 --min-bandwidth 30Mbit/s", server.address,
                            status=1).result
    assert verdicts(result) == [("min-bandwidth", "eth0", "pass"),
                                ("min-bandwidth", "eth1", "fail")]


@pytest.mark.paced
def test_ports_are_held_to_their_rate_and_mtu_and_the_worst_period_to_its_floor(pair):
    client, server = pair
    client.shape("eth0", "100mbit")  # which is 1% of what a veth says of itself
    server.serve()
    result = client.measure(
        f"{SHAPED} --interval 100ms --min-bandwidth 0.5% --min-sustained 2% --max-link-errors 0 "
        "--expect-link-rate 20Gbit/s --expect-mtu 1500", server.address, status=1).result
    assert verdicts(result) == [
        ("min-bandwidth", None, "pass"), ("min-sustained", None, "fail")] + [
        (name, f"{end} eth0", verdict) for name, verdict in [
            ("max-link-errors", "pass"), ("expect-link-rate", "fail"), ("expect-mtu", "pass")]
        for end in ("client", "server")]


@pytest.mark.once
@pytest.mark.parametrize("faulty", ["client", "server"])
def test_link_errors_fail_at_the_end_that_counts_them_during_the_test(pair, faulty):
    ends = dict(zip(("client", "server"), pair))
    for number, (host, peer) in enumerate((pair, pair[::-1]), 1):
        host.sh(f"ip link add vx0 up type vxlan id 1 dstport 4789 remote {peer.address} nolearning;"
                f"ip addr add 10.5.0.{number}/24 dev vx0")
    ends["server"].serve()
    line = "lat -p tcp -e msg -S 8 -I 100 --wait block 10.5.0.2 --max-link-errors"

    # The tunnel copies each frame to a second remote, and counts an error as there is no route.
    second_remote = "00:00:00:00:00:00 dev vx0 dst 10.6.0.1"
    ends[faulty].sh(f"bridge fdb append {second_remote}")
    run = ends["client"].measure(f"{line} 99", status=1)
    assert verdicts(run.result) == [
        ("max-link-errors", f"{end} vx0", "fail" if end == faulty else "pass") for end in ends]
    counted = max(check["measured"] for check in run.result["checks"])
    assert 100 <= counted < ends[faulty].counters("vx0")["tx"]["errors"]
    assert f"vx0 at the {faulty} counted link errors" in run.err
    ends["client"].measure(f"{line} 1000")

    ends[faulty].sh(f"bridge fdb delete {second_remote}")
    ends["client"].measure(f"{line} 0")


@pytest.mark.quick
def test_a_share_of_an_unknown_rate_never_passes(local):
    run = local.measure("bw -S 1k -I 100 --min-bandwidth 0.001%", status=3)
    assert run.document["verdict"] == "incomplete"
    assert "rate is unknown" in run.err and "add --expect-link-rate" in run.err


@pytest.mark.once
@pytest.mark.parametrize("arguments, verdict", [
    ("lat -I 999 --max-p99.9 1s", "unmeasured"), ("lat -I 99 --max-p99 1s", "unmeasured"),
    ("lat -I 100 --max-p99 1s", "pass"),
    ("bw -D 50ms --interval 1s --min-sustained 1Mbit/s", "unmeasured")])
def test_a_run_too_short_to_have_the_figure_does_not_pass(local, arguments, verdict):
    run = local.measure(f"{arguments} -S 1k", status=0 if verdict == "pass" else 3)
    assert [check["verdict"] for check in run.result["checks"]] == [verdict]


def test_what_was_not_measured_outranks_a_miss_in_the_status_but_not_in_the_verdict(local):
    run = local.measure("bw -S 1k -I 100 --min-rate 1e12msg/s --expect-mtu 1500", status=3)
    assert run.document["verdict"] == "fail"


@pytest.mark.parametrize("repeat", [1, 2])
def test_a_size_that_a_sweep_cannot_carry_does_not_pass(local, repeat):
    run = local.measure(f"lat -p udp -S 1k..2k -I 10 --max-p50 1s --repeat {repeat}", status=3)
    assert [(result["size"], result["status"]) for result in run.results] == [
        (1024, "ok"), (2048, "unsupported")]


@pytest.mark.quick
@pytest.mark.parametrize("arguments, words", [
    ("bw --min-bandwidth 100", "needs a unit"),
    ("bw --min-bandwidth 100gb/s", "bits or bytes"),
    ("bw --min-bandwidth 5msg/s", "min-rate"),
    ("bw --min-sustained 1Gbit/s", "add --interval"),
    ("bw --max-p99 1us", "does not apply to bw"),
    ("lat --max-p99 5", "needs a unit"),
    ("lat --max-p99 5m", "5 min"),
    ("lat --max-loss 1", "percentage"),
    ("lat -S 8 --forever --max-p50 1us", "no verdict"),
    ("lat --tolerance 5%", "needs --baseline"),
    ("lat --baseline /dev/null", "is empty"),
])
def test_a_limit_that_could_mislead_is_refused(local, arguments, words):
    run = local.start(arguments).expect(2)
    assert words in run.err and not run.out


@pytest.mark.paced
def test_a_link_that_has_slowed_fails_its_baseline_and_the_change_is_named(pair, tmp_path):
    client, server = pair
    client.shape("eth0", "100mbit")
    server.serve()
    old = tmp_path / "old.json"
    client.start(f"{SHAPED} -o {old}", server.address).expect()
    for host in pair:
        host.sh("ip link set eth0 mtu 1400")
    client.shape("eth0", "50mbit")
    run = client.measure(f"{SHAPED} --baseline {old}", server.address, status=1)
    assert "the client's MTU was 1500, and is 1400" in run.document["baseline"]["changes"]
    client.measure(f"{SHAPED} --baseline {old} --tolerance 70%", server.address)


@pytest.mark.parametrize("repeat", [1, 2])
def test_an_interrupted_run_is_saved_and_does_not_pass(local, tmp_path, repeat):
    run = local.start(f"lat -p tcp -e msg -S 1k -D 1h --warmup 0 --wait block --repeat {repeat} "
                      f"--max-p50 1s -o {tmp_path}/r.json")
    wait_until(lambda: local.counters("lo")["rx"]["bytes"] > 2_000_000, "it measures")
    run.signal(signal.SIGINT)
    run.expect(128 + signal.SIGINT)
    document = load_document((tmp_path / "r.json").read_text())
    (result,) = document["results"]
    assert (document["verdict"], result["status"]) == ("incomplete", "interrupted")
    assert verdicts(result) == [("max-p50", None, "unmeasured")]
    carried = local.counters("lo")["rx"]["bytes"]  # with headers and control messages
    assert 0.8 * carried < 2 * 1024 * result["iterations"] < carried
    assert 0 < result["latency_us"]["min"] <= result["latency_us"]["p50"] < result["seconds"] * 1e6


@pytest.mark.once
def test_an_interrupted_repeat_keeps_the_runs_that_were_whole(local):
    run = local.start("bw -p tcp -e msg -S 4k -I 250 --rate 1000msg/s --warmup 0 --wait block "
                      "--repeat 1000 --format json")
    wait_until(lambda: local.counters("lo")["rx"]["bytes"] > 2.7e6, "the third run is under way")
    run.signal(signal.SIGINT)
    result = run.expect(128 + signal.SIGINT).results[0]
    assert (result["status"], result["iterations"]) == ("interrupted", 250)
    assert result["repeats"]["count"] >= 2
    assert result["reason"].startswith(f"only {result['repeats']['count']} of 1000 runs")
