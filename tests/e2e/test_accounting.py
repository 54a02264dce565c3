"""How a result's figures follow from its counts. None of these depends on the machine's speed."""

import pytest

pytestmark = pytest.mark.once

SLEEPING = "-p tcp --warmup 0 --wait block"
VETH_BYTES_PER_S = 10e9 / 8


@pytest.mark.parametrize("op, messages", [("send", 2), ("write", 2), ("read", 1), ("fadd", 1),
                                          ("cswap", 1)])
def test_only_a_round_trip_of_two_messages_is_halved(local, op, messages):
    result = local.measure(f"lat {SLEEPING} --op {op} -S 8 -I 20").result
    assert result["messages_per_s"] == pytest.approx(messages * 20 / result["seconds"])
    assert messages * 20 * result["latency_us"]["mean"] / 1e6 <= result["seconds"] * 1.001


def test_every_lane_s_losses_count_and_only_what_arrived_has_a_rate(local, strict):
    result = local.measure("bw -p strict -e dgram -S 200 -I 30 --lanes 3 --warmup 0", env={
        **strict, "FI_STRICT_FAULT": "drop:%10", "FI_STRICT_FAULT_MIN_SIZE": "100"}).result
    assert (result["iterations"], result["lost"]) == (90, 9)
    assert result["bytes_per_s"] == pytest.approx(81 * 200 / result["seconds"])


def test_a_share_is_of_both_directions_of_every_device(network, pair):
    client, server = pair
    network.link(client, server, "eth1")
    server.serve()
    result = client.measure(f"bw {SLEEPING} -e msg -b -d eth0,eth1 -S 1k -I 50 10.0.1.2").result
    rates = [device["bytes_per_s"] for device in result["devices"]]
    assert result["bytes_per_s"] == pytest.approx(sum(rates))
    assert result["link_share"] == pytest.approx(sum(rates) / (4 * VETH_BYTES_PER_S))
    assert [device["link_share"] for device in result["devices"]] == pytest.approx(
        [rate / (2 * VETH_BYTES_PER_S) for rate in rates])


def test_there_is_no_share_unless_both_ports_tell_their_rate(pair):
    client, server = pair
    server.sh("ip link add plain up type ifb; ip addr add 10.0.1.3/24 dev plain;"
              "ip route del 10.0.1.0/24 dev plain")
    server.serve()
    result = client.measure(f"bw {SLEEPING} -e msg --peer-domain plain -S 1k -I 10 10.0.1.2").result
    assert [result[end]["devices"][0].get("link_bytes_per_s") for end in ("client", "server")] == [
        VETH_BYTES_PER_S, None]
    assert "link_share" not in result


def test_the_worst_period_of_a_latency_test_is_its_slowest(local):
    result = local.measure(f"lat {SLEEPING} -e msg -S 8 -D 0.45 --interval 0.1").result
    by_latency = sorted(result["intervals"],
                        key=lambda row: row.get("latency_us", {}).get("mean", float("inf")))
    assert result["peak_interval"] == by_latency[0]
    assert result["worst_interval"].get("latency_us") == by_latency[-1].get("latency_us")


def test_a_rate_that_is_missed_by_a_tenth_is_not_reached(pair):
    client, server = pair
    client.shape("eth0", "10mbit", burst="4kb")
    server.serve()
    run = client.measure(f"bw {SLEEPING} -e msg -S 8k -D 0.3 --rate 10.6Mbit/s 10.0.1.2")
    assert run.result["rate_reached"] is False
