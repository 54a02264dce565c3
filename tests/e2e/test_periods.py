"""The periods of --interval, on links whose rate a token bucket sets."""

import pytest

pytestmark = pytest.mark.once

TCP_SHARE, UDP_SHARE = 1448 / 1514, 1400 / 1442  # of each frame that the shaper counts
STEADY = "-D 1.2 --interval 0.4 --wait block 10.0.1.2"


@pytest.fixture
def shaped(pair):
    for host in pair:
        host.shape("eth0", "200mbit", burst="128kb")
    return pair


def megabits(rows):
    return [row["bytes_per_s"] * 8 / 1e6 for row in rows]


def assert_steady(rows, rate):
    """Nothing can pass the link's rate. A host that is held up for a moment makes a true dip."""
    rates = sorted(megabits(rows))
    assert 0.9 * rate < rates[0] and 0.97 * rate < rates[-1] < 1.04 * rate, rates


@pytest.mark.idle
@pytest.mark.parametrize("path", [
    "-e rdm", "-e msg --op writedata --reverse", "-e msg --op write", "-e rdm --op write --reverse",
    "--op read", "-e msg --lanes 2"])
def test_a_steady_link_has_steady_periods(shaped, path):
    """A credit covers 2 MiB here, which is a fifth of a period."""
    shaped[1].serve()
    result = shaped[0].measure(f"bw -p tcp {path} -S 64k --window 128 --warmup 0 {STEADY}").result
    assert len(result["intervals"]) >= 3 and "lengthened" not in str(result.get("warnings"))
    assert_steady(result["intervals"], 200 * TCP_SHARE)
    for row in result["intervals"]:
        assert row["seconds"] == pytest.approx(row["to_seconds"] - row["from_seconds"], abs=0.1)
        assert row["seconds"] * row["messages_per_s"] == pytest.approx(row["iterations"])


@pytest.mark.idle
def test_datagrams_have_steady_periods(shaped):
    shaped[1].serve()
    assert_steady(shaped[0].measure(f"bw -p udp -S 1400 {STEADY}").result["intervals"],
                  200 * UDP_SHARE)


@pytest.mark.idle
def test_a_period_too_short_for_its_messages_is_lengthened(shaped):
    shaped[1].serve()
    run = shaped[0].measure("bw -p tcp -S 1M -D 1.5 --interval 30ms --warmup 0 --wait block "
                            "--min-sustained 170Mbit/s 10.0.1.2")
    assert "periods were lengthened" in run.err
    assert len(run.result["intervals"]) >= 2
    assert_steady(run.result["intervals"], 200 * TCP_SHARE)


@pytest.mark.idle
def test_the_pauses_between_bursts_are_no_dips(local):
    result = local.measure("bw -p udp -S 8 -D 1 --rate 800msg/s --burst 20 --interval 10ms "
                           "--warmup 0 --wait block").result
    assert [row["messages_per_s"] for row in result["intervals"]] == pytest.approx(
        [800] * len(result["intervals"]), rel=0.1)


def test_no_period_of_slow_pings_is_empty(local):
    result = local.measure("lat -p tcp -S 8 -I 3 --gap 300ms --interval 20ms --warmup 0 "
                           "--wait block").result
    assert all(row["iterations"] and "latency_us" in row for row in result["intervals"])


@pytest.mark.idle
def test_perftest_s_peak_is_the_rate_of_a_steady_link(shaped):
    line = "ib_write_bw -q 2 -n 500 --report_gbits --provider tcp"
    shaped[1].start(line)
    shaped[1].wait_for_port(18515)
    run = shaped[0].start(line, "10.0.1.2").expect()
    (row,) = [text.split() for text in run.out.splitlines() if text.startswith(" 65536")]
    assert float(row[2]) == pytest.approx(0.2 * TCP_SHARE, abs=0.012)
