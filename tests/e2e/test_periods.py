"""The periods of --interval, on links whose rate a token bucket sets."""

import os
import signal
import time

import pytest

from harness import wait_until

pytestmark = pytest.mark.once

TCP_SHARE, UDP_SHARE = 1448 / 1514, 1400 / 1442  # of each frame that the shaper counts
STEADY = "-D 1.2 --interval 0.4 --wait block 10.0.1.2"


@pytest.fixture
def shaped(pair):
    for host in pair:
        host.shape("eth0", "200mbit", burst="128kb")
    return pair


def assert_steady(result, megabits):
    """No period passes the link's rate. A host that is held up makes a true dip, so the floor is
    low here: tests/unit/intervals.c holds it to 2%."""
    rates = [row["bytes_per_s"] for row in result["intervals"]]
    assert max(rates) < 1.06 * megabits * 1e6 / 8, rates
    assert min(rates) > 0.6 * result["bytes_per_s"] and max(rates) > 0.95 * result["bytes_per_s"]


@pytest.mark.paced
@pytest.mark.parametrize("path", [
    "-e rdm", "-e msg --op writedata --reverse", "-e msg --op write", "-e rdm --op write --reverse",
    "--op read", "-e msg --lanes 2"])
def test_a_steady_link_has_steady_periods(shaped, path):
    """A credit covers 2 MiB here, which is a fifth of a period."""
    shaped[1].serve()
    result = shaped[0].measure(f"bw -p tcp {path} -S 64k --window 128 --warmup 0 {STEADY}").result
    assert len(result["intervals"]) >= 3
    assert_steady(result, 200 * TCP_SHARE)
    for row in result["intervals"]:
        assert row["seconds"] == pytest.approx(row["to_seconds"] - row["from_seconds"], abs=0.3)
        assert row["seconds"] * row["messages_per_s"] == pytest.approx(row["iterations"])


@pytest.mark.idle
def test_datagrams_have_steady_periods(shaped):
    shaped[1].serve()
    assert_steady(shaped[0].measure(f"bw -p udp -S 1400 {STEADY}").result, 200 * UDP_SHARE)


@pytest.mark.paced
def test_a_period_too_short_for_its_messages_is_lengthened(shaped):
    shaped[1].serve()
    run = shaped[0].measure("bw -p tcp -S 1M -D 1.5 --interval 30ms --warmup 0 --wait block "
                            "--min-sustained 100Mbit/s 10.0.1.2")
    assert "periods were lengthened" in run.err
    assert 1 <= len(run.result["intervals"]) <= 3
    assert_steady(run.result, 200 * TCP_SHARE)


@pytest.mark.idle
def test_the_pauses_between_bursts_are_no_dips(local):
    result = local.measure("bw -p udp -S 8 -D 1.7 --rate 400msg/s --burst 20 --interval 10ms "
                           "--warmup 0 --wait block").result
    assert [row["messages_per_s"] for row in result["intervals"]] == pytest.approx(
        [400] * len(result["intervals"]), rel=0.25)


def test_no_period_of_slow_pings_is_empty(local):
    result = local.measure("lat -p tcp -S 8 -I 3 --gap 300ms --interval 20ms --warmup 0 "
                           "--wait block").result
    assert all(row["iterations"] and "latency_us" in row for row in result["intervals"])


@pytest.mark.parametrize("held_up_seconds", [0, 0.4])
def test_perftest_s_peak_is_within_the_link_s_rate(shaped, held_up_seconds):
    """While the client is stopped, the link goes on with what it had posted."""
    line = "ib_write_bw -q 2 -n 500 --report_gbits --provider tcp -e"
    shaped[1].start(line)
    shaped[1].wait_for_port(18515)
    run = shaped[0].start(line, "10.0.1.2")
    wait_until(lambda: shaped[0].counters("eth0")["tx"]["bytes"] > 5e6, "data moves")
    for number, pause in (signal.SIGSTOP, held_up_seconds), (signal.SIGCONT, 0):
        for worker in run.workers():
            os.kill(worker, number)
        time.sleep(pause)
    (row,) = [text.split() for text in run.expect().out.splitlines() if text.startswith(" 65536")]
    assert float(row[3]) <= float(row[2]) <= 0.2
