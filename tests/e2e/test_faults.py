"""Faults are this tool's ordinary input: both ends finish, say why, and leave nothing behind."""

import contextlib
import os
import re
import resource
import signal

import pytest

from harness import FABPERF, NEVER, PORT, PROMPTLY, load_document, read_proc, wait_until
from protocol import VERSION, Peer, connect, listen

NETWORK_PATHS = ["-p tcp -e rdm", "-p tcp -e msg", "-p udp -e dgram", "-p udp -e rdm"]
PATHS = NETWORK_PATHS + ["-p shm"]
TESTS = ["lat", "bw"]


class Scene:
    """A standing server, and a client in the middle of a long test."""

    def __init__(self, pair, tmp_path, line, timeout, server_options=""):
        self.here, self.there = pair
        self.file = tmp_path / "result.json"
        self.server = self.there.serve(f"--timeout {NEVER} {server_options}")
        self.client = self.here.start(f"{line} -S 1k -D 10min --interval 50ms --timeout {timeout} "
                                      f"-o {self.file} 10.0.1.2").wait_for(" s ")
        # On busy cores the first periods may be empty.
        wait_until(lambda: re.search(r"\d s +[1-9][\d,]* ", self.client.out), "messages arrive")

    def result(self):
        document = load_document(self.file.read_text())
        assert document["verdict"] == "incomplete"
        (result,) = document["results"]
        assert result["iterations"] > 0  # what was measured until then is kept
        return result

    def check_nothing_is_left(self):
        standing = [self.server.pid] if self.server.status is None else []
        wait_until(lambda: self.client.family() + self.server.family() == standing,
                   "every process has gone")
        assert os.listdir("/dev/shm") == []

    def check_server_takes_next_client(self):
        self.check_nothing_is_left()
        self.here.measure("lat -S 8 -I 10 --warmup 0 10.0.1.2")


@pytest.fixture
def scene(pair, tmp_path):
    return lambda *arguments, **options: Scene(pair, tmp_path, *arguments, **options)


@pytest.mark.once
@pytest.mark.idle
@pytest.mark.parametrize("path", ["-p tcp", "-p udp", "-p shm"])
@pytest.mark.parametrize("victim, survivor", [("server", "client"), ("client", "server")])
def test_a_dead_peer_ends_a_run_within_2_s(scene, path, victim, survivor):
    it = scene(f"bw {path}", timeout=NEVER, server_options="--once")
    getattr(it, victim).signal_all(signal.SIGKILL)
    getattr(it, survivor).expect(3, seconds=2)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("path", PATHS)
def test_a_killed_server_ends_the_client(scene, test, path):
    it = scene(f"{test} {path}", timeout=NEVER)
    it.server.signal_all(signal.SIGKILL)
    it.client.expect(3, PROMPTLY)
    assert "the server 10.0.1.2" in it.result()["reason"] and "killed" in it.client.err
    it.check_nothing_is_left()


def test_killing_only_the_listening_process_ends_its_clients_too(scene):
    it = scene("bw -p shm", timeout=NEVER)
    it.server.signal(signal.SIGKILL)
    assert "killed" in it.client.expect(3, PROMPTLY).err
    it.check_nothing_is_left()


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("path", PATHS)
def test_a_killed_client_frees_the_server(scene, test, path):
    it = scene(f"{test} {path}", timeout=NEVER)
    it.client.signal(signal.SIGKILL)
    it.server.wait_for("10.0.1.1 (node1): the client closed the control connection", PROMPTLY)
    it.check_server_takes_next_client()


def test_a_server_for_one_client_exits_3_when_that_is_killed(scene):
    it = scene("bw --op write", timeout=NEVER, server_options="--once")
    it.client.signal_all(signal.SIGKILL)
    it.server.expect(3, PROMPTLY)


@pytest.mark.parametrize("path", PATHS)
def test_a_killed_worker_is_named(scene, path):
    it = scene(f"bw {path}", timeout=NEVER)
    os.kill(it.server.workers()[0], signal.SIGKILL)
    it.client.expect(3, PROMPTLY)
    assert "at the server 10.0.1.2: the worker process was killed" in it.client.err
    it.check_server_takes_next_client()


@pytest.mark.any_libfabric
@pytest.mark.parametrize("path", PATHS)
def test_a_frozen_server_is_given_up_on(scene, path):
    it = scene(f"bw {path}", timeout=1)
    it.server.signal_all(signal.SIGSTOP)
    assert "the server 10.0.1.2 has not answered for 1 s" in it.client.expect(3).err
    it.server.signal_all(signal.SIGCONT)
    it.check_server_takes_next_client()


@pytest.mark.once
def test_data_that_moves_does_not_put_off_the_deadline_for_a_sample(scene):
    it = scene("bw -p tcp -e msg", timeout=1)
    (worker,) = it.server.workers()
    supervisor = int(read_proc(worker, "status").partition("PPid:")[2].split()[0])
    os.kill(supervisor, signal.SIGSTOP)
    assert "the server 10.0.1.2 has not answered for 1 s" in it.client.expect(3, PROMPTLY).err


@pytest.mark.any_libfabric
@pytest.mark.parametrize("path", PATHS)
def test_a_frozen_client_is_given_up_on(scene, path):
    it = scene(f"bw {path}", timeout=1)
    it.client.signal_all(signal.SIGSTOP)
    it.server.wait_for("the client has not answered for 1 s")
    it.client.signal_all(signal.SIGCONT)
    it.client.expect(3)
    it.check_server_takes_next_client()


@pytest.mark.once
@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL] * 5)
def test_a_shm_peer_that_stops_while_it_may_hold_the_lock_cannot_hang_the_other(scene, number):
    timeout, fate = (1, "frozen") if number == signal.SIGSTOP else (NEVER, "killed")
    it = scene("bw -b -p shm", timeout)
    os.kill(it.server.workers()[0], number)
    assert fate in it.client.expect(3, PROMPTLY).err
    it.check_nothing_is_left()


@pytest.mark.any_libfabric
@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("path", NETWORK_PATHS)
def test_a_black_hole_ends_both_ends(scene, test, path):
    it = scene(f"{test} {path}", timeout=1)
    for host in it.here, it.there:
        host.drop("iif eth0")
    assert "the network to it is down" in it.client.expect(3).err
    assert it.result()["status"] == "error"
    it.server.wait_for("the client has not answered")
    for host in it.here, it.there:
        host.drop_nothing()
    it.check_server_takes_next_client()


@pytest.mark.parametrize("path", NETWORK_PATHS)
def test_a_data_path_that_dies_midway_is_told_from_a_dead_peer(scene, path):
    it = scene(f"bw {path}", timeout=1)
    it.there.drop(f"meta l4proto {{ tcp, udp }} th dport != {PORT}")
    assert "the data path over" in it.client.expect(3).err
    it.check_nothing_is_left()


def test_pings_that_arrive_but_are_never_answered_are_no_progress(scene):
    it = scene("lat -p udp", timeout=1)
    it.here.drop("meta l4proto udp")
    assert "no progress" in it.client.expect(3).err
    assert any("no ping was answered" in warning for warning in it.result()["warnings"])


def test_other_traffic_on_the_device_does_not_put_off_the_deadline(scene):
    it = scene("lat -p udp", timeout=1)
    it.there.serve("-P 7000")
    it.here.start("bw -p tcp -S 64k --forever --rate 50Mbit/s --wait block --interval 50ms -P 7000 "
                  "10.0.1.2").wait_for(" s ")
    it.there.drop("meta l4proto udp")
    assert "no progress" in it.client.expect(3).err


@pytest.mark.parametrize("path", NETWORK_PATHS)
def test_a_blocked_data_path_is_named(pair, path):
    client, server = pair
    server.drop(f"meta l4proto {{ tcp, udp }} th dport != {PORT}")
    standing = server.serve()
    error = client.measure(f"lat {path} --timeout 1 10.0.1.2", status=3).err
    assert "the data path is dead" in error and "eth0 (10.0.1.2)" in error and "firewall" in error
    standing.wait_for("the data path is dead")


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("path", NETWORK_PATHS)
def test_an_mtu_mismatch_gives_the_largest_size_that_worked(pair, test, path):
    client, server = pair
    server.drop(f"meta length > 1300 th dport != {PORT}")
    server.serve()
    size = "1450" if "dgram" in path else "64k"
    error = client.measure(f"{test} {path} -S {size} -D 50ms --timeout 1 10.0.1.2", status=3).err
    assert "the largest size that worked was 1 KiB" in error and "MTU" in error


@pytest.mark.idle
@pytest.mark.parametrize("test", TESTS)
def test_lost_datagrams_are_counted_and_do_not_spoil_the_rest(pair, test):
    client, server = pair
    server.drop("udp length 508 numgen inc mod 100 == 50")
    server.serve()
    result = client.measure(f"{test} -p udp -S 500 -I 5000 --warmup 0 10.0.1.2").result
    assert (result["iterations"], result["lost"]) == (5000, 50)
    if test == "lat":
        # The waits for the 50 lost pings, of 2 ms or more each, are in no sample, or the p99 would
        # be one of them. The samples' sum shows nothing: those that a stall delays overlap.
        assert result["seconds"] > 50 * 0.002 and result["latency_us"]["p99"] < 2000 / 2


@pytest.mark.any_libfabric
def test_another_protocol_version_is_named_at_both_ends(local):
    server = local.serve()
    assert "protocol version 99" in Peer(connect(local)).hello(protocol=99)["reason"]
    server.wait_for("upgrade the older one")

    with listen(local, 7000) as listener:
        client = local.start("lat -P 7000 127.0.0.1")
        impostor = Peer(listener.accept()[0])
        impostor.receive()
        impostor.send("hello", protocol=99, version="9.9")
        assert "protocol version 99 (fabperf 9.9)" in client.expect(3).err


@pytest.mark.any_libfabric
def test_a_feature_that_the_server_lacks_is_refused_by_name(local):
    local.serve()
    peer = Peer(connect(local))
    assert peer.hello(from_the_future=True)["type"] == "hello"
    assert "no --warp" in peer.ask("offers", spec={"test": "bw", "warp": "9"})["reason"]


def test_ends_with_different_providers_agree_or_say_that_they_cannot(pair):
    client, server = pair
    server.serve(env={"FI_PROVIDER": "udp"})
    assert client.measure("lat -S 8 -I 10 10.0.1.2").result["provider"] == "udp"
    error = client.measure("lat -p tcp 10.0.1.2", status=3).err
    assert "at the server 10.0.1.2" in error and "FI_PROVIDER=udp hides it" in error


@pytest.mark.once
def test_ends_with_different_libfabrics_find_what_works_between_them(pair, second_libfabric):
    client, server = pair
    server.serve(env=second_libfabric)
    for path in "", "-p tcp -e msg", "-p udp":
        result = client.measure(f"bw {path} -c -S 1k -I 500 10.0.1.2").result
        assert result["client"]["libfabric"] != result["server"]["libfabric"]
    assert "use the same libfabric" in client.measure("lat -p shm 10.0.1.2", status=3).err


@pytest.mark.any_libfabric
def test_a_client_that_starts_first_waits_for_its_server(pair):
    client, server = pair
    early = client.start("lat -S 8 -I 10 --timeout 60 10.0.1.2").wait_for("waiting for a server")
    once = server.serve("--once")
    early.expect(0)
    once.expect(0)


@pytest.mark.any_libfabric
def test_client_names_the_port_when_nothing_listens(local):
    run = local.measure("lat --timeout 0.3 -P 7000 127.0.0.1", status=3)
    assert "nothing listens on 127.0.0.1 port 7000" in run.result["reason"]


@pytest.mark.any_libfabric
def test_a_host_that_cannot_be_found_or_reached_is_named(local):
    assert "cannot find the host" in local.measure("lat --timeout 1 nowhere.invalid", status=3).err
    assert "cannot reach 10.0.1.2" in local.measure("lat 10.0.1.2", status=3).err


@pytest.mark.any_libfabric
def test_stray_connections_neither_end_nor_block_a_server(local):
    server = local.serve("--once --timeout 1h")
    silent = [connect(local) for _ in range(80)]
    with connect(local) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        server.wait_for("does not speak fabperf's protocol")
    local.measure("lat -S 8 -I 10 127.0.0.1")
    server.expect(0)
    for connection in silent:
        connection.close()


@pytest.mark.any_libfabric
def test_a_silent_connection_is_dropped(local):
    server = local.serve("--timeout 0.3")
    assert "said nothing" in Peer(connect(local)).receive()["reason"]
    server.wait_for("said nothing for 300 ms")


@pytest.mark.any_libfabric
def test_a_server_that_sends_one_unknown_message_after_another_is_left(local):
    with listen(local) as listener:
        client = local.start("lat --timeout 1h 127.0.0.1")
        with listener.accept()[0] as connection:
            server = Peer(connection)
            server.receive()
            server.send("hello", protocol=VERSION, timeout_ns=10**12)
            with contextlib.suppress(OSError):
                for number in range(100):
                    server.send(f"unknown{number}")
            assert "nothing asked for" in client.expect(3).err


@pytest.mark.any_libfabric
@pytest.mark.parametrize("banner", [b"SSH-2.0-Example\r\n", b"", b"\0\0\0\2[]"])
def test_a_port_where_something_else_listens_is_called_that(local, banner):
    with listen(local) as listener:
        client = local.start("lat --timeout 0.5 127.0.0.1")
        with listener.accept()[0] as connection:
            connection.sendall(banner)
            assert "not another program" in client.expect(3).err


def test_sizes_that_cannot_be_carried_are_named(local):
    run = local.measure("bw -p udp -S 1k..8k -I 10")
    assert run.result["left_out"] == [2048, 4096, 8192] and "2 KiB, 4 KiB, 8 KiB" in run.err
    run = local.measure("bw -p udp -S 8k,1k -I 10", status=3)
    assert [result["status"] for result in run.results] == ["unsupported", "ok"]
    assert "half of this host's" in local.measure("bw -S 1000G", status=3).err


@pytest.mark.quick
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("test", ["lat", "bw --reverse"])
def test_a_signal_leaves_partial_results_marked_as_such(scene, test, number):
    it = scene(f"{test} -p tcp", timeout=NEVER)
    it.client.signal_all(number)  # as a terminal does
    assert "interrupted" in it.client.expect(128 + number).out
    assert it.result()["status"] == "interrupted"
    it.check_server_takes_next_client()


def test_a_server_that_is_told_to_stop_tells_its_client(scene):
    it = scene("lat -p shm", timeout=NEVER)
    it.server.signal(signal.SIGTERM)
    it.server.expect(143, PROMPTLY)
    assert "told to stop" in it.client.expect(3, PROMPTLY).err
    it.check_nothing_is_left()


@pytest.mark.parametrize("files", [1, 2, 4, 8, 12, 16])
def test_a_client_killed_during_set_up_leaves_no_file(local, files):
    """The files have names only until the path is proved, so on busy cores the kill can be late."""
    process = local.start("bw -p shm --lanes 8 -D 1h --interval 50ms")
    wait_until(lambda: len(os.listdir("/dev/shm")) >= files or " s " in process.out,
               "lanes are opened", pause=0.001)
    process.signal(signal.SIGKILL)
    wait_until(lambda: not process.family(), "every process has gone")
    assert os.listdir("/dev/shm") == []


@pytest.mark.any_libfabric
def test_a_port_in_use_is_named_and_can_be_reused_at_once(local):
    first = local.serve("--once")
    assert f"port {PORT} is in use" in local.run("serve").expect(3).err
    for server in first, None:
        server = server or local.serve("--once")
        local.measure("lat -S 8 -I 10 127.0.0.1")
        server.expect(0)


@pytest.mark.any_libfabric
def test_a_bad_output_path_is_found_before_the_run(local, tmp_path):
    (tmp_path / "folder.json").mkdir()
    for name in "missing/r.json", "folder.json":
        run = local.run(f"lat -S 8 --forever -o {tmp_path}/{name}").expect(2)
        assert name in run.err and run.out == ""


@pytest.mark.any_libfabric
def test_a_result_file_is_replaced_only_by_a_whole_one(local, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))
    old = tmp_path / "r.json"
    old.write_text("precious")
    run = local.run(f"lat -p tcp -S 8 -I 10 -o {old}", preexec_fn=limit_file_size).expect(3)
    assert "cannot write" in run.err and "8 B" in run.out
    assert old.read_text() == "precious" and os.listdir(tmp_path) == ["r.json"]


@pytest.mark.any_libfabric
def test_standard_output_that_fails_ends_the_run_and_spares_the_files(local, tmp_path):
    with open("/dev/full", "w") as full:
        run = local.run(f"lat -S 8 --forever --interval 20ms -o {tmp_path}/r.json", stdout=full)
    assert "cannot write to standard output" in run.expect(3).err
    assert load_document((tmp_path / "r.json").read_text())["results"][0]["iterations"] > 0


@pytest.mark.parametrize("path", NETWORK_PATHS)
def test_the_interface_that_reaches_the_peer_is_chosen_among_many(network, path):
    client, server, elsewhere = (network.host(name) for name in ("node1", "node2", "other"))
    network.link(client, elsewhere, "dead0")
    network.link(server, elsewhere, "dead1")
    network.link(client, server, "good")
    network.link(client, elsewhere, "dead2")
    server.serve()
    result = client.measure(f"lat {path} -S 8 -I 10 10.0.3.2").result
    assert result["client"]["domain"] == result["server"]["domain"] == "good"


def test_a_spoiled_set_up_comes_with_a_warning(local, tmp_path):
    cpu = min(os.sched_getaffinity(0))
    for arguments, env, words in [(f"--cpu {cpu} --peer-cpu {cpu}", {}, "both ends share CPU"),
                                  ("", {"FI_HOOK": "noop"}, "FI_HOOK=noop")]:
        run = local.run(f"lat -p tcp -e msg -S 8 -I 3 --warmup 0 -o {tmp_path}/r.json {arguments}",
                        env=env)
        (result,) = load_document((tmp_path / "r.json").read_text())["results"]
        assert words in run.expect(0).out and any(words in each for each in result["warnings"])


@pytest.mark.any_libfabric
def test_a_cpu_quota_comes_with_a_warning(local):
    script = ('mount -t tmpfs tmpfs /sys/fs/cgroup; echo "50000 100000" >/sys/fs/cgroup/cpu.max;'
              'exec "$0" lat -S 8 -I 10 --format json')
    run = local.spawn("unshare", "--mount", "sh", "-ec", script, FABPERF).expect(0)
    assert "CPU quota of 0.5" in run.result["warnings"][0]
