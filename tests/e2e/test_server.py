"""A server that is safe to leave running: turns, limits, the token, and what clients may not do."""

import hmac
import signal
import socket
import struct

import pytest

from harness import FABPERF, load_document
from protocol import Peer, connect, listen, socket_on

QUICK = "lat -p tcp -e msg -S 8 -I 10 --warmup 0 127.0.0.1"
LONG = "bw -p tcp -e msg -S 8 --forever --interval 50ms --rate 100msg/s --wait block 127.0.0.1"
LAYOUT = {"max_size": 1024, "window": 4, "receive_depth": 8}
PASS = {"size": 1024, "count": 100000, "window": 4, "credit": 1, "first": 1 << 40}


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text("open sesame\n")
    return tmp_path / "token"


@pytest.mark.any_libfabric
def test_each_client_gets_one_log_line(local):
    server = local.serve("--bind 127.0.0.1")
    local.measure(QUICK)
    local.measure("lat -p tcp -e dgram 127.0.0.1", status=3)
    start, first, second = server.wait_for("no dgram").err.splitlines()
    assert "listening on 127.0.0.1 port 14759" in start
    assert "127.0.0.1 (alone): 1 result over tcp" in first and first.endswith(": ok")


@pytest.mark.any_libfabric
def test_an_open_server_says_that_it_is(local, token):
    assert "there is no token" in local.serve().wait_for("--token-file").err
    guarded = local.serve(f"-P 7000 --token-file {token}")
    local.measure(f"{QUICK} -P 7000 --token-file {token}")
    assert "no token" not in guarded.err


@pytest.mark.any_libfabric
def test_bind_keeps_other_addresses_closed(pair):
    client, server = pair
    server.serve("--bind 127.0.0.1")
    assert "nothing listens" in client.measure("lat --timeout 0.2 10.0.1.2", status=3).err


@pytest.mark.any_libfabric
@pytest.mark.paced
def test_a_second_client_waits_its_turn(local):
    local.serve()
    first = local.start(LONG).wait_for(" s ")
    second = local.start(f"{QUICK} --timeout 0.5").wait_for("is busy")
    first.wait_for_period(2)  # long past the second's timeout
    assert second.status is None and second.out == ""
    first.signal(signal.SIGINT)
    second.expect(0)


@pytest.mark.any_libfabric
def test_max_clients_lets_several_run_at_once(local):
    local.serve("--max-clients 2")
    local.start(LONG).wait_for(" s ")
    assert "busy" not in local.measure(QUICK).err


@pytest.mark.once
def test_a_full_queue_is_a_quick_refusal_that_names_the_limit(local):
    local.serve("--timeout 1h")
    peers = []
    for _ in range(129):
        peers.append(Peer(connect(local)))
        peers[-1].hello(timeout_ns=3600 * 10**9 if len(peers) == 1 else 10**8)
    assert "128 clients are waiting already" in local.measure(QUICK, status=3).err


def test_limits_on_memory_and_duration_are_named(local):
    local.serve("--max-memory 8M --max-duration 2s")
    assert "--max-memory is 8 MiB" in local.measure("bw -S 4M 127.0.0.1", status=3).err
    assert "--max-memory" in local.measure("bw -p tcp -e msg -S 8 --lanes 50 127.0.0.1",
                                           status=3).err
    assert "--max-duration of 2 s" in local.measure("lat -p udp -D 1h 127.0.0.1", status=3).err
    assert "--max-duration of 2 s has passed" in local.run(LONG).expect(3).err


@pytest.mark.any_libfabric
@pytest.mark.parametrize("frame, words", [
    (struct.pack("!I", 5 << 20), "the limit is 4 MiB"),
    (struct.pack("!I", 500) + b"[" * 500, "nested deeper than the limit of 16")])
def test_limits_on_control_messages_are_named(local, frame, words):
    local.serve()
    peer = Peer(connect(local))
    peer.hello()
    peer.socket.sendall(frame)
    assert words in peer.receive()["reason"]
    local.measure(QUICK)


def open_lane(host, spec, **members):
    peer = Peer(connect(host))
    peer.hello()
    offers = peer.ask("offers", spec={"provider": "udp", **spec})["list"]["offers"]
    index = [offer["near"] for offer in offers].index(True)
    return peer, peer.ask("open", layout=LAYOUT, offers=[index], **members)


def test_no_bulk_traffic_goes_to_an_address_that_has_not_answered_the_nonce(local):
    local.serve()
    peer, opened = open_lane(local, {"test": "bw", "reverse": "yes"})
    (name,) = opened["names"]
    with socket_on(local, socket.SOCK_DGRAM) as bystander:
        bystander.bind(("127.0.0.1", 7000))
        raw = bytes.fromhex(name["bytes"])
        theirs = raw[:2] + struct.pack("!H", 7000) + raw[4:]
        peer.send("meet", names=[{**name, "bytes": theirs.hex()}])
        _, source = bystander.recvfrom(2048)
        bystander.sendto(b"x" * 24, source)
        assert peer.receive()["type"] == "meet"
        refusal = peer.ask("go", heard=["ff" * 24], **{"pass": PASS})
        assert "did not echo the nonce" in refusal["reason"]
        assert "out of turn" in peer.ask("go", **{"pass": PASS})["reason"]
        bystander.settimeout(0.3)
        with pytest.raises(TimeoutError):
            for _ in range(101):
                assert len(bystander.recv(2048)) == 24  # the nonce again, at most


def test_an_address_that_refuses_is_tried_seldom_and_not_for_ever(pair):
    client, server = pair
    client.filter("tcp flags == syn counter reject with tcp reset")
    server.drop("tcp flags == syn tcp dport != 14759")
    server.serve("--timeout 1")
    assert "data path" in client.measure("lat -p tcp --timeout 1h 10.0.1.2", status=3).err
    assert client.packets_counted() < 100


def test_a_client_cannot_name_a_file_or_raise_a_limit(local, tmp_path):
    secret = tmp_path / "secret"
    secret.write_bytes(bytes(1 << 20))
    local.serve("--max-memory 8M")
    peer, opened = open_lane(local, {"test": "bw", "wants-mapped": "yes"},
                             mapped_path=bytes(secret).hex())
    assert opened["setup"]["memory"] == "host" and not any(secret.read_bytes())
    for name, value in ("mmap", str(secret)), ("FI_PROVIDER_PATH", "/tmp"), ("output", "x.json"):
        assert f"no --{name}" in peer.ask("offers", spec={"test": "bw", name: value})["reason"]
    assert "at most 1024" in peer.ask("offers", spec={"test": "bw", "lanes": "9999"})["reason"]
    peer.close()
    _, opened = open_lane(local, {"test": "bw", "lanes": "100"}, max_memory=1 << 40)
    assert "--max-memory is 8 MiB" in opened["reason"]


@pytest.mark.any_libfabric
def test_the_token_must_match_at_both_ends(local, token, tmp_path):
    (tmp_path / "wrong").write_text("open barley")
    (tmp_path / "saved-on-windows").write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    server = local.serve(f"--token-file {token}")
    local.serve("-P 7000")
    assert "needs a token" in local.measure(QUICK, status=3).err
    assert "token is wrong" in local.measure(f"{QUICK} --token-file {tmp_path}/wrong", status=3).err
    assert "does not have the token" in local.measure(f"{QUICK} -P 7000 --token-file {token}",
                                                      status=3).err
    run = local.measure(QUICK, "--token-file", tmp_path / "saved-on-windows")
    assert "sesame" not in run.out + run.err + server.err


@pytest.mark.any_libfabric
def test_the_token_is_proved_by_hmac_before_any_spec_is_read(local, token):
    local.serve(f"--token-file {token}")
    eager = Peer(connect(local))
    assert eager.hello(nonce="00")["type"] == "challenge"
    assert "token is wrong" in eager.ask("offers", spec={"test": "lat"})["reason"]

    def proof(role, nonce):
        return hmac.new(b"open sesame", f"fabperf {role} 00 {nonce}".encode(), "sha256").hexdigest()
    peer = Peer(connect(local))
    nonce = peer.hello(nonce="00")["nonce"]
    assert peer.ask("answer", proof=proof("client", nonce))["proof"] == proof("server", nonce)

    replayer = Peer(connect(local))
    replayer.hello(nonce="00")
    assert replayer.ask("answer", proof=proof("client", nonce))["type"] == "error"


@pytest.mark.any_libfabric
def test_an_empty_or_missing_token_file_is_refused(local, tmp_path):
    (tmp_path / "empty").write_text("\n")
    assert "is empty" in local.run(f"serve --token-file {tmp_path}/empty").expect(2).err
    assert "No such file" in local.run(f"lat --token-file {tmp_path}/none x").expect(2).err


@pytest.mark.any_libfabric
def test_a_peer_s_text_never_reaches_a_terminal_unescaped(local, tmp_path):
    hostile = "\x1b[2J\x9b\nfake"
    server = local.serve()
    peer = Peer(connect(local))
    peer.hello(host=hostile)
    peer.send("bye", status=3, reason=hostile)
    with listen(local, 7000) as listener:
        client = local.start(f"lat -P 7000 -o {tmp_path}/r.json 127.0.0.1")
        Peer(listener.accept()[0]).send("error", reason=hostile)
        client.expect(3)
    reason = load_document((tmp_path / "r.json").read_text())["results"][0]["reason"]
    for text in server.wait_for("reports").err, client.err, reason:
        assert "\\x1b[2J" in text and not {"\x1b", "\x9b"} & set(text) and "\nfake" not in text


def test_the_server_runs_without_privileges(local):
    local.spawn("setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs", FABPERF,
                "serve").wait_for("listening")
    local.measure(QUICK)
