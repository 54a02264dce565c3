"""Figures against links whose rate is known, because a token bucket sets it."""

import os
import signal
import time

import pytest

from fleet import Fleet, rates
from harness import load_document, wait_until

pytestmark = pytest.mark.once

# The shaper counts whole Ethernet frames. Of each, this much is payload.
TCP_SHARE, UDP_SHARE = 1448 / 1514, 1400 / 1442


def payload_rate(megabits, share=TCP_SHARE):
    return pytest.approx(megabits * 1e6 / 8 * share, rel=0.02)


@pytest.fixture
def shaped(pair):
    client, server = pair
    client.shape("eth0", "100mbit", burst="128kb")
    server.shape("eth0", "40mbit", burst="64kb")
    server.serve()
    return client


@pytest.mark.idle
@pytest.mark.parametrize("path", ["-e rdm", "-e msg", "-e msg --op write", "--op writedata"])
def test_bandwidth_is_the_link_s_payload_rate(shaped, path):
    result = shaped.measure(f"bw -p tcp {path} -S 64k -D 1.5 10.0.1.2").result
    assert result["bytes_per_s"] == payload_rate(100)
    assert result["link_share"] == pytest.approx(result["bytes_per_s"] * 8 / 10e9)  # veth's rate


@pytest.mark.idle
def test_datagram_bandwidth_is_the_link_s_payload_rate(shaped):
    result = shaped.measure("bw -p udp -S 1400 -D 1.5 10.0.1.2").result
    assert result["bytes_per_s"] == payload_rate(100, UDP_SHARE)


@pytest.mark.paced
@pytest.mark.parametrize("op", ["send", "write"])
def test_a_run_that_fits_in_the_socket_buffers_is_timed_to_its_arrival(pair, op):
    client, server = pair
    client.shape("eth0", "8mbit", burst="16kb")
    client.sh("echo 4194304 4194304 4194304 >/proc/sys/net/ipv4/tcp_wmem")
    server.serve()
    result = client.measure(f"bw -e msg --op {op} -S 16k -I 64 --warmup 0 10.0.1.2").result
    assert result["bytes_per_s"] == pytest.approx(1e6 * TCP_SHARE, rel=0.05)


@pytest.mark.idle
@pytest.mark.parametrize("arguments", ["--reverse", "--op read"])
def test_data_that_flows_back_gets_the_other_direction_s_rate(shaped, arguments):
    result = shaped.measure(f"bw {arguments} -S 64k -D 1.5 10.0.1.2").result
    assert result["bytes_per_s"] == payload_rate(40)


@pytest.mark.idle
@pytest.mark.parametrize("path", ["-e rdm", "-e msg --op write"])
def test_both_directions_are_reported_apart_and_summed(shaped, path):
    result = shaped.measure(f"bw -b {path} -S 64k -D 2 10.0.1.2").result
    forward, reverse = (result[way]["bytes_per_s"] for way in ("forward", "reverse"))
    # TCP's acknowledgements queue behind the other direction's data and take up to 11% of its
    # rate, so neither is quite full. If one paced the other, both would be near 40.
    for found, link in (forward, 100), (reverse, 40):
        assert 0.6 * link < found * 8 / 1e6 / TCP_SHARE < 1.02 * link
    assert result["bytes_per_s"] == pytest.approx(forward + reverse)


@pytest.mark.paced
def test_two_devices_are_reported_apart_and_summed(network, pair, shaped):
    network.link(*pair, "eth1")
    shaped.shape("eth1", "30mbit", burst="64kb")
    result = shaped.measure("bw -d eth0,10.0.2.0/24 -S 64k -D 2 --wait block 10.0.1.2").result
    assert [(device["domain"], device["bytes_per_s"]) for device in result["devices"]] == [
        ("eth0", payload_rate(100)), ("eth1", payload_rate(30))]
    assert result["bytes_per_s"] == payload_rate(130)


def test_counters_prove_which_device_carried_the_data(network, pair):
    client, server = pair
    network.link(client, server, "eth1")
    server.sh("ip link set eth1 down; ip link set eth1 name fast0 up")
    wait_until(lambda: all("state UP" in host.sh(f"ip link show {name}")
                           for host, name in zip(pair, ("eth1", "fast0"))), "the link is up")
    server.serve()
    result = client.measure("bw -d eth1 --peer-domain fast0 -S 64k -I 100 10.0.1.2").result
    (ours,), (theirs,) = result["client"]["devices"], result["server"]["devices"]
    assert (ours["name"], theirs["name"], ours["mtu"]) == ("eth1", "fast0", 1500)
    most = 1.1 * (100 << 16) + 1514 * ours["counters"]["retransmits"]  # busy cores cause some
    assert 100 << 16 < ours["counters"]["bytes_sent"] < most
    assert 100 << 16 < theirs["counters"]["bytes_received"] < most
    assert client.counters("eth0")["tx"]["bytes"] < 100_000


@pytest.mark.parametrize("path", ["udp", "tcp", "tcp -e msg"])
@pytest.mark.parametrize("choice", ["--source 10.0.1.77", "-d 10.0.1.77 --peer-domain eth0",
                                    "-d eth0:1 --peer-domain eth0"])
def test_only_the_chosen_one_of_a_device_s_addresses_is_used(pair, path, choice):
    client, server = pair
    client.sh("ip addr add 10.0.1.77/24 dev eth0" + " label eth0:1" * ("eth0:1" in choice))
    server.filter("tcp dport 14759 accept", "ip saddr 10.0.1.1 drop")
    server.serve()
    result = client.measure(f"lat -p {path} -S 8 -I 10 --warmup 0 {choice} 10.0.1.2").result
    assert result["client"]["devices"][0]["address"] == "10.0.1.77"


@pytest.mark.parametrize("choice, words", [
    ("-p tcp -d eth", "no usable device 'eth'"), ("-p tcp -d eth0:0", "no usable device 'eth0:0'"),
    ("-p tcp --source 10.0.1.9", "no device with the address 10.0.1.9"),
    ("-p tcp -d lo --source 10.0.1.1", "no device lo with the address 10.0.1.1"),
    ("-p shm -d eth0", "no usable device 'eth0'"),
    ("-p sockets --source 10.0.1.1", "does not send from a chosen address"),
    ("-p sockets -d 10.0.1.1", "does not send from a chosen address")])
def test_a_choice_that_cannot_be_used_exactly_is_refused(pair, choice, words):
    assert words in pair[0].start(f"lat -S 8 -I 1 {choice}").expect(3).err


@pytest.mark.once
def test_a_device_that_a_later_one_replaces_is_not_dropped_in_silence(pair):
    run = pair[0].measure("lat -p tcp -e msg -S 8 -I 1 --wait block -d eth0 -d lo")
    assert run.result["client"]["domain"] == "lo" and "-d is given twice" in run.err


@pytest.mark.idle
def test_intervals_show_a_link_that_slows_down(shaped):
    process = shaped.start("bw -S 16k --window 16 -D 3 --interval 0.5 10.0.1.2")
    process.wait_for_period(1)
    shaped.sh("tc qdisc change dev eth0 root tbf rate 20mbit burst 128kb limit 16mb")
    rows = {line[:16].strip(): line[16:].split() for line in process.expect().out.splitlines()}
    assert float(rows["best period"][2]) == pytest.approx(12.5 * TCP_SHARE, rel=0.1)
    assert float(rows["worst period"][2]) == pytest.approx(2.5 * TCP_SHARE, rel=0.1)
    assert sum(label.endswith(" s") for label in rows) == 6


def test_a_slow_link_that_makes_progress_is_not_a_fault(pair):
    client, server = pair
    client.shape("eth0", "2mbit", burst="4kb")
    server.serve()
    result = client.measure("bw -S 768k -I 1 --warmup 0 --timeout 1 10.0.1.2").result
    assert result["seconds"] > 3


@pytest.mark.paced
@pytest.mark.parametrize("options", ["", "--op write", "--op read", "--interval 1",
                                     "--warmup 10ms"])
def test_the_default_window_holds_only_what_a_slow_link_drains_in_time(pair, options):
    """The link carries two messages in the time, and the whole window is 128."""
    for host in pair:
        host.shape("eth0", "10mbit", burst="4kb")
    pair[1].serve()
    result = pair[0].measure(f"bw -S 64k -D 0.1 --wait block {options} 10.0.1.2").result
    assert result["settings"]["window"] <= 4 and result["iterations"] <= 4


def test_a_link_that_dies_in_a_test_is_not_taken_for_one_that_cannot_carry_the_size(pair):
    client, server = pair
    client.shape("eth0", "100mbit")
    server.serve()
    process = client.start("bw -p tcp -S 64k -D 60 --wait block --timeout 2 10.0.1.2")
    wait_until(lambda: client.counters("eth0")["tx"]["bytes"] > 4 << 20, "it has warmed up")
    server.filter("tcp dport 14759 accept", "ip saddr 10.0.1.1 drop")
    assert "the data path over tcp" in process.expect(3).err


@pytest.mark.paced
def test_the_flows_of_a_pattern_on_slow_links_get_a_narrower_window(network, tmp_path):
    """The default for a ring is 4 MiB, which these links take a third of a second to drain."""
    document = Fleet(network, tmp_path, 3).measure(
        "--pattern ring", stream="test=bw size=64k duration=100ms warmup=20ms")
    assert document["results"][0]["settings"]["window"] <= 32


@pytest.mark.idle
@pytest.mark.parametrize("megabits, burst, size", [
    (100, "32kb", "1M"), (100, "1mb", "4k"), (1000, "128kb", "1M"), (1000, "16mb", "1M")])
def test_a_screen_reads_the_link_s_payload_rate_whatever_its_burst(network, tmp_path, megabits,
                                                                   burst, size):
    fleet = Fleet(network, tmp_path, 2)
    for host in fleet.hosts:
        host.shape("eth0", f"{megabits}mbit", burst)
    (tmp_path / "screen.ini").write_text(
        f"[stream]\nprovider=tcp\nwait=block\ntest=bw\nsize={size}")
    fleet.file = lambda: tmp_path / "screen.ini"
    assert list(rates(fleet.measure()).values()) == pytest.approx([megabits * TCP_SHARE] * 2,
                                                                  rel=0.03)


@pytest.mark.paced
def test_a_period_that_ends_in_a_stall_has_the_rate_of_its_whole_length(pair, tmp_path):
    client, server = pair
    client.shape("eth0", "100mbit", burst="128kb")
    standing = server.serve()
    process = client.start("bw -S 64k --window 4 -D 4 --interval 1 --min-sustained 50Mbit/s "
                           f"-o {tmp_path}/r.json 10.0.1.2").wait_for(" s ")
    for number, pause in (signal.SIGSTOP, 1.1), (signal.SIGCONT, 0):
        os.kill(standing.workers()[0], number)
        time.sleep(pause)
    process.expect(1)
    for row in load_document((tmp_path / "r.json").read_text())["results"][0]["intervals"]:
        moved = row["bytes_per_s"] * (row["to_seconds"] - row["from_seconds"])
        assert moved == pytest.approx(row.get("iterations", 0) << 16, rel=0.1)


@pytest.mark.paced
def test_a_sum_of_rates_that_did_not_overlap_has_a_warning(shaped):
    """A smaller window would tie the fast direction to credits that queue on the slow link."""
    run = shaped.measure("bw -b -S 64k -I 40 --window 64 --wait block 10.0.1.2")
    assert "sum may overstate" in run.err
