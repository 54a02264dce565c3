"""What happens to a link is recorded, and what differs among nodes is shown."""

import contextlib
import copy
import csv
import os
import signal
import time

import pytest

from fleet import NO_OUTLIERS, Fleet, blamed
from guest import ADDRESS
from harness import PORT, load_document, wait_until
from sysfs import Sysfs, put

pytestmark = pytest.mark.once

STREAM = "bw -p tcp --wait block -S 16k --window 4 --interval 0.25"


def of_kind(document, kind):
    return [event for event in document["events"] if event["kind"] == kind]


def saved(folder):
    return load_document((folder / "run.json").read_text())


def hold(host, device, seconds):
    """Take a link down for so long."""
    host.sh(f"ip link set {device} down")
    time.sleep(seconds)
    host.sh(f"ip link set {device} up")


@contextlib.contextmanager
def paused(run):
    """The run cannot end while a worker is stopped. Its supervisor goes on watching."""
    worker = run.workers()[0]
    os.kill(worker, signal.SIGSTOP)
    yield
    os.kill(worker, signal.SIGCONT)


def interrupt_once_it_moves(run, host, device):
    sent = host.counters(device)["tx"]["bytes"]
    wait_until(lambda: host.counters(device)["tx"]["bytes"] > sent + 2_000_000, "data moves again")
    run.signal(signal.SIGINT)
    run.expect(130)


@pytest.fixture
def shaped(pair):
    pair[0].shape("eth0", "50mbit")
    pair[1].serve("--timeout 60")
    return pair


def test_a_link_that_went_down_is_a_link_error_in_every_format(shaped, tmp_path, need):
    need("promtool")
    client, server = shaped
    files = " ".join(f"-o {tmp_path}/run.{kind}" for kind in "json csv xml prom html".split())
    run = client.start(f"{STREAM} -I 1500 --max-link-errors 0 --timeout 60 {files} 10.0.1.2")
    run.wait_for(" s ")
    with paused(run):
        hold(server, "eth0", 1)
    assert "node2 eth0 was down for" in run.expect(1).out
    document = saved(tmp_path)
    assert [check["measured"] for check in document["results"][0]["checks"]] == [1, 1]
    assert sorted((event["host"], event["device"], event["count"])
                  for event in of_kind(document, "down")) == [
                      ("node1", "eth0", 1), ("node2", "eth0", 1)]

    for kind in ("xml", "html"):
        assert "node2 eth0 was down for" in (tmp_path / f"run.{kind}").read_text()
    row = next(csv.DictReader((tmp_path / "run.csv").open()))
    assert "node2 eth0 was down for" in row["events"]
    client.sh(f"promtool check metrics < {tmp_path}/run.prom")
    assert 'node="node2",device="eth0",kind="down"} 1\n' in (tmp_path / "run.prom").read_text()
    assert "node2 eth0 was down for" in client.run(f"report {tmp_path}/run.json").expect(1).out


@pytest.mark.paced
def test_a_stall_is_an_outage_of_its_length(shaped, tmp_path, need):
    need("nft")
    client, server = shaped
    run = client.start(f"{STREAM} --forever --timeout 60 -o {tmp_path}/run.json 10.0.1.2")
    run.wait_for(" s ")
    start = time.monotonic()
    server.drop("iifname eth0")
    time.sleep(1.2)
    server.drop_nothing()
    interrupt_once_it_moves(run, client, "eth0")
    (event,) = saved(tmp_path)["events"]
    assert (event["kind"], event["host"], event["peer"]) == ("outage", "node1", "node2")
    assert 0.9 < event["seconds"] < time.monotonic() - start + 0.3


@pytest.mark.paced
def test_a_stall_within_the_first_message_is_an_outage_too(pair, need):
    need("nft")
    client, server = pair
    client.shape("eth0", "8mbit", burst="16kb")
    server.serve()
    run = client.start("bw -p tcp --wait block -S 2M -I 1 --warmup 0 --timeout 60 --format json "
                       "10.0.1.2")
    wait_until(lambda: client.counters("eth0")["tx"]["bytes"] > 500_000, "the message has begun")
    server.drop("iifname eth0")
    time.sleep(1.5)
    server.drop_nothing()
    assert [event["kind"] for event in run.expect().document["events"]] == ["outage"]


@pytest.mark.paced
@pytest.mark.parametrize("test", ["-S 8 -I 2 --rate 0.7msg/s", "-S 256k -I 2 --op write"])
def test_a_paced_test_or_a_slow_link_is_no_outage(pair, test):
    pair[0].shape("eth0", "1500kbit", burst="4kb")
    pair[1].serve()
    run = pair[0].measure(f"bw -p tcp --wait block --window 1 --warmup 0 {test} 10.0.1.2")
    assert run.result["seconds"] > 1.3 and run.document["events"] == []


@pytest.fixture
def port(local, tmp_path):
    tree = Sysfs(local, tmp_path)
    tree.add_port("mlx5_0")
    put(tree.port("mlx5_0") / "counters", symbol_error=7, link_error_recovery=0, link_downed=0)
    return tree.port("mlx5_0")


def measure_on_port(local, strict, folder, change, status):
    """`change` is called during the test."""
    run = local.start("bw -p strict -S 8 -I 200 --rate 100msg/s --interval 0.2 --warmup 0 "
                      f"--max-link-errors 0 --timeout 60 -o {folder}/run.json",
                      env={**strict, "FI_STRICT_DEVICES": "mlx5_0"}).wait_for(" s ")
    with paused(run):
        change()
    run.expect(status)
    return saved(folder)


@pytest.mark.parametrize("value, words", [(65535, "is stuck at its maximum"), (0, "was reset")])
def test_a_counter_that_cannot_count_is_not_measured(local, port, strict, tmp_path, value, words):
    put(port / "counters", symbol_error=value or 7)
    document = measure_on_port(local, strict, tmp_path,
                               lambda: put(port / "counters", symbol_error=value), status=3)
    for check in document["results"][0]["checks"]:
        assert check["verdict"] == "unmeasured" and f"symbol_error {words}" in check["reason"]
        assert "perfquery -R -C mlx5_0 -P 1" in check["reason"]


def test_errors_retraining_and_a_flap_between_two_looks_are_events(local, port, strict, tmp_path):
    document = measure_on_port(local, strict, tmp_path, lambda: put(
        port / "counters", symbol_error=12, link_error_recovery=2, link_downed=1), status=1)
    assert {(event["kind"], event["device"], event["count"]) for event in document["events"]
            if event["kind"] != "outage"} == {
                ("errors", "mlx5_0", 5), ("retrained", "mlx5_0", 2), ("down", "mlx5_0", 1)}
    assert [check["measured"] for check in document["results"][0]["checks"]] == [8, 8]


@pytest.fixture
def fleet(network, tmp_path, need):
    need("nft")
    return Fleet(network, tmp_path, 4, rails=2, options=NO_OUTLIERS)


@contextlib.contextmanager
def held_up(fleet, arguments, **file):
    """A run that cannot get past the first stream to n2 until the block ends."""
    fleet["n2"].filter(f"tcp sport != {PORT} meta length gt 1000 counter drop")
    job = fleet.start(f"{arguments} -o {fleet.folder}/run.json", timeout="60s", **file)
    wait_until(fleet["n2"].packets_counted, "a stream to n2 has begun")
    yield job
    fleet["n2"].drop_nothing()


def flap(fleet, port):
    hold(fleet.switch, port, 0)
    wait_until(lambda: "disabled" not in fleet.switch.sh("bridge link"), "the switch forwards")


def test_a_rail_is_watched_before_its_turn(fleet, tmp_path):
    with held_up(fleet, "-d eth0,eth1") as job:
        flap(fleet, "n2-1")
    job.expect(1)
    assert [(each["hosts"], each["domains"]) for each in saved(tmp_path)["suspects"]] == [
        (["n2"], ["eth1"])]


def test_an_error_that_the_kernel_counts_at_a_node_is_a_link_error(fleet, tmp_path):
    for number, host in enumerate(fleet.hosts, 1):
        host.sh(f"ip link add vx0 up type vxlan id 1 dstport 4789 group 239.1.1.1 dev eth0;"
                f"ip addr add 10.5.0.{number}/24 dev vx0")

    # The tunnel counts an error for a frame to a remote that there is no route to.
    with held_up(fleet, "-d vx0", limit="max-link-errors = 0") as job:
        fleet["n3"].sh("bridge fdb add 02:00:00:00:00:09 dev vx0 dst 10.6.0.1 via lo;"
                       "ip neigh add 10.5.0.9 lladdr 02:00:00:00:00:09 dev vx0;"
                       "bash -c 'echo >/dev/udp/10.5.0.9/9'")
    job.expect(1)
    document = saved(tmp_path)
    assert [(event["host"], event["count"]) for event in of_kind(document, "errors")] == [("n3", 1)]
    assert blamed(document) == [("node", "n3")]


def test_what_differs_is_listed_and_fails_nothing(network, tmp_path, need):
    need("nft")
    fleet = Fleet(network, tmp_path, 4, options=NO_OUTLIERS)
    document = fleet.measure()
    assert "departures" not in document["rails"][0] and document["events"] == []

    fleet["n2"].sh("ip link set eth0 mtu 1400")
    for _ in range(3):
        flap(fleet, "n4-0")
    for host in fleet.hosts:
        host.sh("ip link set eth0 gso_max_segs 1")  # so that a packet is a segment
    fleet["n3"].drop("meta length gt 1000 numgen inc mod 200 == 0")
    run = fleet.start(f"-D 250ms -o {tmp_path}/run.html -o {tmp_path}/run.json").expect(0)
    mtu, retransmits, losses = sorted(saved(tmp_path)["rails"][0]["departures"])
    assert mtu == "n2: MTU 1400, where most have 1500"
    assert retransmits.startswith("n3: ") and "retransmits by its partners" in retransmits
    assert losses.startswith("n4: ") and "link losses since boot" in losses
    assert mtu in run.out and mtu in (tmp_path / "run.html").read_text()


def test_counters_since_boot_that_stand_out_are_listed(local, tmp_path, strict):
    ranks = []
    for rank, discards in enumerate((3, 4000, 0)):
        host = copy.copy(local)
        host.name = f"n{rank}"
        tree = Sysfs(host, tmp_path)
        tree.add_port("mlx5_0")
        put(tree.port("mlx5_0") / "counters", port_xmit_discards=discards, port_xmit_wait=900)
        ranks.append(host.start(
            f"cluster --rendezvous 127.0.0.1 -p strict -S 8 -I 4 {NO_OUTLIERS} --format json",
            env={**strict, "FI_STRICT_DEVICES": "mlx5_0", "RANK": str(rank), "WORLD_SIZE": "3"}))
    assert ranks[0].expect().document["rails"][0]["departures"] == [
        "alone: 4000 port_xmit_discards since boot, where the median is 3"]


def test_a_soft_roce_port_that_goes_down_is_an_event_and_a_link_error(guest):
    run = guest.sh(
        ': >rows; "$FABPERF" bw -p verbs -e dgram -d rxe0 -S 1k --rate 20msg/s --forever '
        "--interval 0.5 --timeout 60 -o run.json >rows & client=$!\n"
        "await_rows 1; ip link set rdma0 down; await_rows 3; ip link set rdma0 up; await_rows 2\n"
        f"kill -TERM $client; wait $client; renew_device 0 {ADDRESS}; cat run.json")
    assert {(event["device"], event["count"]) for event in of_kind(run.document, "down")} == {
        ("rxe0", 1)}, run
    assert run.result["client"]["devices"][0]["counters"]["by_name"]["link_downed"] == 1
