"""The fi_pingpong front end, against the stock tool and against faults."""

import os
import signal
import struct

import pytest

from harness import FABPERF, NEVER, PATIENCE, PROMPTLY, cpu_seconds, load_document, wait_until
from protocol import connect, listen

PORT = 47592
OURS, STOCK = [FABPERF, "fi_pingpong"], ["fi_pingpong"]
PATHS = ["-p tcp -e msg", "-p tcp -e rdm", "-p shm -e rdm", "-p udp -e dgram", "-p udp -e rdm"]
LINES = PATHS + [f"{path} -c -S all -I 3" for path in PATHS] + [
    "-p tcp -e rdm -m tagged -c", "-p shm -e rdm -m tagged -S 100 -I 1500", "-p tcp -e msg -6",
    "-p udp -6", "-p tcp -e rdm -6 -S 64"]


def serve(host, tool, line, **options):
    server = host.spawn(*tool, *line.split(), **options)
    host.wait_for_port(PORT)
    return server


def without_times(table):
    header, *rows = table.splitlines()
    for row in rows:
        assert row[41] == "s" and len(row) == 74 and len(row[42:].split()) == 3, row
    return [header] + [row[:33] for row in rows]


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("server_tool, client_tool", [(OURS, STOCK), (STOCK, OURS)],
                         ids=["as server", "as client"])
def test_it_pairs_with_the_stock_tool(local, need, server_tool, client_tool, line):
    need("fi_pingpong")
    server = serve(local, server_tool, line)
    client = local.spawn(*client_tool, *line.split(), "::1" if "-6" in line else "127.0.0.1")
    assert without_times(client.expect().out) == without_times(server.expect().out)
    assert client.out.count("\n") > 1


@pytest.mark.parametrize("ours", ["server", "client"])
def test_a_stock_peer_gets_the_acknowledgements_that_were_lost(pair, need, ours):
    """It waits for one after a size's last message, and after its farewell."""
    need("fi_pingpong", "nft")
    client, server = pair
    server_tool, client_tool = (OURS, STOCK) if ours == "server" else (STOCK, OURS)
    stock = client if ours == "server" else server
    stock.filter("udp length 40 limit rate over 25/second burst 1 packets counter drop")  # rxd's
    line = "-p udp -e rdm -S 4096 -I 1"
    passive = serve(server, server_tool, line)
    client.spawn(*client_tool, *line.split(), "10.0.1.2").expect()
    passive.expect()
    assert stock.packets_counted()


@pytest.mark.quick
def test_it_answers_to_the_stock_name_and_leaves_percentiles(pair, tmp_path):
    client, server = pair
    (tmp_path / "fi_pingpong").symlink_to(FABPERF)
    tool, line = [tmp_path / "fi_pingpong"], "-p tcp -e rdm -S 64 -I 5000 -v"
    passive = serve(server, tool, f"{line} -o {tmp_path}/server.json")
    active = client.spawn(*tool, "10.0.1.2", *line.split(), "-o", tmp_path / "client.json").expect()
    assert "eth0 (10.0.1.2" in passive.expect().err
    cpus = []
    for end, run in ("client", active), ("server", passive):
        (result,) = load_document((tmp_path / f"{end}.json").read_text())["results"]
        megabytes, microseconds = map(float, run.out.splitlines()[1].split()[5:7])
        assert microseconds == pytest.approx(result["latency_us"]["mean"], rel=0.01)
        assert megabytes == pytest.approx(64 / microseconds, rel=0.01, abs=0.01)
        cpus.append(result[end]["cpus"])
    assert cpus[0] != cpus[1]


def test_ports_can_be_chosen(local):
    server = local.spawn(*OURS, "-p", "udp", "-B", "7000")
    local.drop("tcp dport 7000 tcp sport != 7001")
    local.spawn(*OURS, *"-p udp -P 7000 -B 7001 127.0.0.1".split()).expect()
    server.expect()


@pytest.mark.once
@pytest.mark.parametrize("line, words", [
    ("-S 4k", "-S '4k'"), ("-I 0", "-I '0'"), ("-e rc", "-e 'rc'"), ("-m rma", "-m 'rma'"),
    ("-P 70000 h", "-P '70000'"), ("-z", "unknown option -z"), ("-I", "-I needs a value"),
    ("--timeout soon", "--timeout 'soon'"), ("a b", "'b'"), ("--frob", "--frob")])
def test_a_bad_value_stops_it_at_once(local, line, words):
    assert words in local.run(f"fi_pingpong {line}").expect(2).err


def test_an_endpoint_that_does_not_fit_is_explained(local):
    assert "shm has no msg endpoint; it has rdm" in local.run("fi_pingpong -p shm -e msg").err
    assert "at most 1472 B" in local.run("fi_pingpong -p udp -S 2000").expect(3).err


def test_without_e_it_picks_a_type_that_the_provider_has(local):
    server = serve(local, OURS, "-p shm")
    assert "uses -e rdm" in local.run("fi_pingpong -p shm 127.0.0.1").expect().err
    server.expect()


def test_a_client_that_starts_first_waits(local, need):
    need("fi_pingpong")
    client = local.start("fi_pingpong -p udp --timeout 60 127.0.0.1").wait_for("waiting")
    server = local.spawn(*STOCK, "-p", "udp")
    client.expect()
    server.expect()


@pytest.mark.parametrize("path", ["-p tcp -e msg", "-p udp"])
def test_stray_connections_do_not_end_the_server(pair, need, path):
    need("fi_pingpong")
    client, server = pair
    passive = serve(server, OURS, path)
    for count, words in enumerate([b"GET / HTTP/1.1\r\n\r\n", struct.pack("!II", 1 << 20, 2)], 1):
        with connect(server, PORT) as stray:
            stray.sendall(words)
            wait_until(lambda: passive.err.count("no valid endpoint name") == count, "it refuses")
    with connect(client, PORT, "10.0.1.2"):  # and says nothing
        client.spawn(*STOCK, *path.split(), "10.0.1.2").expect()
    passive.expect()


def test_a_name_of_absurd_length_from_the_server_is_refused(local):
    with listen(local, PORT) as listener:
        client = local.start("fi_pingpong -p udp 127.0.0.1")
        with listener.accept()[0] as connection:
            connection.sendall(struct.pack("!II", 1025, 2) + bytes(1025))
            assert "did not send a valid endpoint name" in client.expect(3).err


def test_a_corrupted_payload_fails(local, strict):
    line = "-p strict -e rdm -S 100 -c"
    server = serve(local, OURS, line, env=strict)
    client = local.start(f"fi_pingpong {line} 127.0.0.1",
                         env={**strict, "FI_STRICT_FAULT": "corrupt:4"})
    assert "in message 4, byte 99" in server.expect(4).err
    client.expect(3)


def test_a_stock_peer_without_c_is_caught_by_its_payload(local, need):
    need("fi_pingpong")
    serve(local, STOCK, "-p tcp -e msg")
    assert "both ends have -c" in local.run("fi_pingpong -p tcp -e msg -c 127.0.0.1").expect(4).err


@pytest.mark.parametrize("theirs, ours", [
    ("-p tcp -e rdm", "-p tcp -e msg"), ("-p tcp -e msg", "-p tcp -e rdm"),
    ("-p shm -e rdm", "-p udp"), ("-p udp", "-p tcp -e rdm"), ("-p udp -I 20", "-p udp -I 10"),
    ("-p udp -I 10", "-p udp -I 20"), ("-p tcp -e msg -S 64", "-p tcp -e msg -S 6400"),
    ("-p shm -e rdm -S 64", "-p shm -e rdm"), ("-p shm -e rdm -m tagged", "-p shm -e rdm")])
def test_ends_with_different_options_say_what_to_check(local, theirs, ours):
    server = serve(local, OURS, f"{theirs} --timeout 1")
    client = local.run(f"fi_pingpong {ours} --timeout 1 127.0.0.1")
    assert "same" in client.expect(3).err
    assert "same" in server.wait().err or server.status == 0  # it finished all of its own sizes


def test_a_stock_client_of_another_type_is_noted_within_the_timeout(local, need):
    need("fi_pingpong")
    server = serve(local, OURS, "-p tcp -e rdm --timeout 1")
    local.spawn(*STOCK, *"-p tcp -e msg 127.0.0.1".split())
    server.wait_for("same -p, -e and -d")


def test_a_lost_datagram_ends_both_ends(pair):
    client, server = pair
    server.drop("udp length 264 numgen inc mod 10 == 5")
    passive = serve(server, OURS, "-p udp --timeout 5")
    active = client.run("fi_pingpong -p udp --timeout 1 10.0.1.2").expect(3)
    assert "a datagram was lost" in active.err and active.out.splitlines()[1].startswith("64 ")
    passive.expect(3)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("victim", [0, 1], ids=["server", "client"])
@pytest.mark.parametrize("number, timeout, patience", [
    (signal.SIGKILL, NEVER, PROMPTLY), (signal.SIGSTOP, 1, PATIENCE)], ids=["killed", "frozen"])
def test_a_dead_peer_ends_the_other_end(local, path, victim, number, timeout, patience):
    line = f"{path} -S 64 -I 2000000000 --timeout {timeout}"
    ends = [serve(local, OURS, line), local.start(f"fi_pingpong {line} 127.0.0.1")]
    wait_until(lambda: all(cpu_seconds(pid) > 0.3 for end in ends for pid in end.workers() or [0]),
               "both ends poll")
    ends[victim].signal_all(number)
    assert "127.0.0.1" in ends[1 - victim].expect(3, patience).err
    assert number == signal.SIGSTOP or os.listdir("/dev/shm") == []
