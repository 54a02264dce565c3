"""Load shapes, each seen from outside: sockets, threads, packets and CPU time."""

import os
import signal
import time

import pytest

from harness import cpu_seconds, load_document, read_proc, resident_kib, wait_until

RUNNING = "--forever --interval 50ms"


def running(host, arguments, **options):
    return host.start(f"{arguments} {RUNNING}", **options).wait_for(" s ")


@pytest.mark.parametrize("lanes", [3, 256])
def test_each_msg_lane_is_a_connection_that_carries_data(local, lanes):
    running(local, f"bw -p tcp -e msg -S 1k --window 4 --lanes {lanes} --warmup 10")
    report = local.sh("ss -Htni state established")
    assert report.count("bytes_received") == 2 * lanes


def test_memory_is_linear_in_the_number_of_lanes(local):
    def held(lanes):
        process = running(local, f"bw -p tcp -e msg -S 1k --lanes {lanes} --warmup 0 --pages small")
        kib = sum(resident_kib(pid) for pid in process.workers())
        process.signal_all(signal.SIGKILL)
        return kib
    few, some, many = held(1), held(64), held(256)
    assert (many - few) / 255 < 1.5 * (some - few) / 63


def test_threads_each_get_a_cpu_and_a_share_of_the_lanes(local):
    process = running(local, "bw -p tcp -e msg -S 1k --lanes 4 --threads 2 --wait block")
    for worker in process.workers():
        cpus = [os.sched_getaffinity(int(task)) for task in os.listdir(f"/proc/{worker}/task")]
        assert [len(each) for each in cpus] == [1, 1] and cpus[0] != cpus[1]


def test_latency_lanes_merge_into_one_histogram(local):
    result = local.measure("lat -p tcp -e msg -S 8 -I 500 --lanes 2 --wait block").result
    assert (result["iterations"], result["settings"]["threads"]) == (1000, 2)


@pytest.mark.parametrize("shape", ["--shared-receive --lanes 4", "--region-per-lane --lanes 4",
                                   "--region-per-lane --lanes 4 --op write"])
def test_lanes_that_share_or_split_their_resources_deliver_everything(local, shape):
    result = local.measure(f"bw -p tcp -e msg -S 1k -I 2000 -c {shape}").result
    assert (result["iterations"], result["corrupt"]) == (8000, 0)
    assert result["settings"][shape.split()[0][2:].replace("-", "_")]


def test_the_window_bounds_what_is_in_flight(pair):
    client, server = pair
    server.serve()
    process = running(client, "bw -p udp -S 1000 --window 5 10.0.1.2")
    server.filter("udp length < 100 drop", "udp length 1008 counter drop")
    process.wait_for(" 0.000 ")
    assert server.packets_counted() <= 5


def test_the_inject_limit_decides_which_sizes_are_injected(local):
    def injected(limit):
        results = local.measure(f"bw -S 8,64,65 -I 100 --inject-limit {limit}").results
        return [result["settings"]["inject"] for result in results]
    assert injected(64) == [True, True, False] and injected(0) == [False] * 3


def test_the_receive_depth_bounds_the_window(local):
    settings = local.measure("bw -S 8 -I 100 --receive-depth 10").result["settings"]
    assert (settings["receive_depth"], settings["window"]) == (10, 8)


@pytest.mark.parametrize("path", ["-p tcp -e msg", "-p tcp -e msg --op write", "-p tcp", "-p shm"])
def test_moderated_completions_still_count_every_message(local, path):
    result = local.measure(f"bw {path} -S 8k -I 1001 --signal-every 16").result
    assert result["iterations"] == 1001


@pytest.mark.idle
@pytest.mark.parametrize("path", ["-p tcp", "-p udp", "-p tcp --op write --wait block"])
@pytest.mark.parametrize("rate", ["2000msg/s", pytest.param("16Mbit/s", marks=pytest.mark.once)])
def test_a_rate_is_kept_within_one_percent(pair, path, rate):
    client, server = pair
    server.serve()
    result = client.measure(f"bw {path} -S 1000 -D 1 --warmup 1 --rate {rate} 10.0.1.2").result
    assert result["messages_per_s"] == pytest.approx(2000, rel=0.01) and result["rate_reached"]
    assert 2e6 < server.counters("eth0")["rx"]["bytes"] < 2.6e6


@pytest.mark.once
def test_bursts_leave_together(local):
    """One at a time, they would take an hour."""
    local.filter("udp length 1008 counter")
    local.start("bw -p udp -S 1000 --forever --rate 0.01msg/s --burst 40 --warmup 0 --wait block")
    wait_until(lambda: local.packets_counted() == 40, "the first burst has arrived")


def test_a_rate_that_was_not_reached_is_flagged(pair):
    client, server = pair
    client.shape("eth0", "10mbit")
    server.serve()
    run = client.measure("bw -S 1000 -D 0.1 --rate 50Mbit/s 10.0.1.2")
    assert not run.result["rate_reached"] and "--rate was not reached" in run.err


@pytest.mark.idle
def test_a_gap_spaces_the_pings_and_is_not_part_of_their_latency(local):
    result = local.measure("lat -S 8 -I 21 --gap 10ms --warmup 0").result
    assert result["seconds"] >= 0.2 and result["latency_us"]["p50"] < 2500


def test_paced_latency_counts_from_when_the_message_was_due(local, tmp_path):
    process = running(local, f"lat -p tcp -S 8 --rate 1000msg/s -o {tmp_path}/r.json")
    for number, pause in (signal.SIGSTOP, 0.4), (signal.SIGCONT, 0.3):
        os.kill(process.workers()[0], number)
        time.sleep(pause)
    process.signal(signal.SIGINT)
    process.expect(130)
    (result,) = load_document((tmp_path / "r.json").read_text())["results"]
    assert result["latency_us"]["p99"] > 200_000  # hundreds of pings were late, not just one


@pytest.mark.idle
@pytest.mark.parametrize("arguments", ["lat -p tcp", "lat -p udp", "bw -p tcp -e msg"])
def test_blocking_sleeps_where_polling_spins(local, arguments):
    def spent(wait):
        process = running(local, f"{arguments} -S 8 --rate 100msg/s --wait {wait}")
        before = [cpu_seconds(pid) for pid in process.workers()]
        time.sleep(0.7)
        after = [cpu_seconds(pid) for pid in process.workers()]
        process.signal_all(signal.SIGKILL)
        return [late - early for early, late in zip(before, after)]
    assert 3 * max(spent("block")) < min(spent("poll"))


@pytest.mark.idle
def test_cpu_use_is_reported_for_both_ends(local):
    polling, blocking = (local.measure(f"lat -p tcp -S 8 --rate 100msg/s --wait {wait}").result
                         for wait in ("poll", "block"))
    for end in "client", "server":
        assert 3 * blocking[end]["cpu_percent"] < polling[end]["cpu_percent"] < 105


@pytest.mark.idle
@pytest.mark.parametrize("test", ["lat", "bw", "bw --reverse"])
def test_intervals_add_up_to_the_whole(local, test):
    result = local.measure(f"{test} -p tcp -S 8 -D 0.35 --interval 0.1").result
    rows = result["intervals"]
    assert result["interval_count"] == len(rows) >= 3
    assert 0.7 < sum(row.get("iterations", 0) for row in rows) / result["iterations"] <= 1
    assert result["peak_interval"] in rows and result["worst_interval"] in rows


@pytest.mark.idle
@pytest.mark.parametrize("test", ["lat", "bw", "bw --lanes 3"])
def test_multicast_reaches_each_lane_through_the_group(pair, test):
    client, server = pair
    server.sh("ip route add 224.0.0.0/4 dev eth0")
    server.drop("ip daddr 10.0.1.2 meta l4proto udp")
    server.serve()
    result = client.measure(f"{test} --multicast 239.1.2.3 -S 500 -I 200 -c 10.0.1.2").result
    assert result["iterations"] - result["lost"] == 200 * result["lanes"]


def test_multicast_without_a_route_says_which_to_add(pair):
    client, server = pair
    server.serve()
    run = client.measure("bw --multicast 239.1.2.3 10.0.1.2", status=3)
    assert "ip route add 239.1.2.3 dev eth0" in run.err


@pytest.mark.parametrize("arguments, words", [
    ("bw -p tcp --batch 4", "--batch: tcp"), ("bw -p udp --signal-every 4", "--signal-every"),
    ("bw -p tcp --traffic-class 10", "--traffic-class"), ("lat -p shm --wait block", "only spins"),
    ("bw -p tcp --multicast 239.1.2.3", "tcp has no dgram"), ("bw -p shm --on-demand", "verbs"),
    ("bw -p shm --inject-limit 1M", "injects at most"), ("bw -p udp --footprint 1M", "dgram"),
    ("bw -p tcp -e msg --op fadd", "it can with -e rdm"), ("bw -p shm -e msg", "it has rdm"),
    ("bw -p shm --window 16384", "has room for"), ("bw -S 1M --footprint 1M", "at least 4 MiB")])
def test_what_the_provider_cannot_do_is_refused_by_name(local, arguments, words):
    result = local.measure(arguments, status=3).result
    assert result["status"] == "unsupported" and words in result["reason"]
    assert "iterations" not in result


def test_the_footprint_is_really_walked(local):
    process = running(local, "bw -p shm -S 64k --footprint 64M --pages small")
    for worker in process.workers():
        with open(f"/proc/{worker}/clear_refs", "w") as file:
            file.write("1")
    process.wait_for_period(1)
    touched = [int(read_proc(worker, "smaps_rollup").partition("Referenced:")[2].split()[0])
               for worker in process.workers()]
    assert max(touched) > 30 * 1024  # half of it is for each direction


def test_a_small_size_walks_the_footprint_of_a_sweep_with_a_large_one(local, tmp_path):
    path = tmp_path / "buffers"
    path.write_bytes(bytes(8 << 20))
    other = tmp_path / "other"
    other.write_bytes(bytes(8 << 20))
    local.serve(f"--mmap {other}")
    process = local.start(f"bw -p tcp -e msg -S 4k,1M --footprint 4M --mmap {path} -D 10min "
                          "--interval 50ms 127.0.0.1").wait_for(" s ")
    with path.open("r+b") as file:
        file.write(b"\1" * (2 << 20))
    wait_until(lambda: other.read_bytes().count(1) >= 2 << 20, "all of it has been sent")
    assert process.status is None


def test_a_gap_does_not_outlast_the_duration(local):
    for provider in "tcp", "udp":
        assert local.measure(f"lat -p {provider} -S 8 --gap 1h -D 0.1").result["iterations"] == 1


def test_the_window_that_is_recorded_is_the_one_in_use(local):
    result = local.measure("bw -p tcp -S 8 -I 500 --op write -c --window 64").result
    assert (result["settings"]["window"], result["corrupt"]) == (64, 0)
