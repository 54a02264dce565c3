"""Steps in which a host has flows to or from many peers, on the coordinator's own code."""

import json
import signal

import pytest

from fleet import Fleet
from harness import BUILD, NEVER, PROMPTLY, wait_until
from protocol import Peer, connect

PROVIDERS = ["tcp --wait block", "shm"]
COORDINATOR = BUILD / "tests" / "flows" / "coordinator"
INCAST, OUTCAST, RING, ALL_TO_ALL = "21 31 41", "12 13 14", "12 23 31", "12 13 21 23 31 32"


def start(host, flows, options, env=None, serve=""):
    """A flow is two digits: the hosts that it goes from and to. 0 is the coordinator's own."""
    servers = {number: host.serve(f"-P 1000{number} {serve}", env=env)
               for number in sorted(set(flows) - set("0 "))}
    return coordinate(host, flows, options, env), servers


def coordinate(host, flows, options, env=None, prefix="127.0.0.1:1000"):
    operands = [",".join("self" if end == "0" else prefix + end for end in flow)
                for flow in flows.split()]
    return host.spawn(COORDINATOR, *options.split(), *operands, env=env)


def results(coordinator, **patience):
    return [json.loads(line) for line in coordinator.expect(0, **patience).out.splitlines()]


def check_counts(host, flows, options, env=None):
    coordinator, _ = start(host, flows, f"-S 8,64k -I 301 --warmup 7 {options}", env)
    assert [(each["flow"], each.get("size"), each["status"], each.get("iterations"))
            for each in results(coordinator)] \
        == [(flow, size, "ok", 301) for size in (8, 65536) for flow in range(len(flows.split()))], \
        coordinator


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("flows", [INCAST, OUTCAST, ALL_TO_ALL])
def test_each_flow_carries_what_was_asked(local, provider, flows):
    check_counts(local, flows, f"-p {provider} --verify")


@pytest.mark.parametrize("provider", PROVIDERS + ["tcp --wait block --op tagged"])
def test_the_same_holds_on_the_second_libfabric(local, second_libfabric, provider):
    check_counts(local, ALL_TO_ALL, f"-p {provider} --verify", second_libfabric)


@pytest.mark.parametrize("flows, options", [
    (RING, "-p shm"), ("10 20 01", "-p tcp --wait block"), ("21 31", "-p shm --op tagged"),
    ("21 31", "-p tcp --op write --verify --wait block"),
    ("21 31", "-p tcp --op read --verify --wait block")])
def test_other_shapes_and_operations_count_as_exactly(local, flows, options):
    check_counts(local, flows, options)


def test_a_receiver_has_one_endpoint_for_all_its_senders(local):
    _, servers = start(local, INCAST, "-p tcp -S 8 --forever --wait block --rate 100msg/s")
    (worker,) = wait_until(servers["1"].workers, "the receiver has a worker")

    def sockets(state):
        return local.sh(f"ss -Htnp state {state}").count(f"pid={worker},")
    wait_until(lambda: sockets("established") == 3, "all three have connected")
    assert sockets("listening") == 1


def test_each_flow_is_credited_with_its_own_messages(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3)
    fleet.slow_sending("n2", "4mbit")
    for host in fleet.hosts:
        host.serve()
    slow, fast = results(coordinate(
        fleet["n1"], "21 31", "-p tcp -S 16k --window 4 -D 500ms --interval 200ms --warmup 0 "
        "--wait block", prefix="10.0.0."))
    for name, result in ("n2", slow), ("n3", fast):
        assert result["status"] == "ok", result
        counted = result["iterations"] * result["size"]
        assert counted < fleet[name].counters("eth0")["tx"]["bytes"] < 1.2 * counted + 50000
        assert 0 < sum(row.get("iterations", 0) for row in result["intervals"]) \
            <= result["iterations"]
    assert fast["iterations"] > 2 * slow["iterations"]


def test_each_flow_has_a_lane_on_each_device(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3, rails=2)
    for host in fleet.hosts:
        host.serve()
    done = results(coordinate(fleet["n1"], "21 31 12", "-p tcp -d eth0,eth1 -S 1k -I 50 --verify "
                              "--warmup 0 --wait block", prefix="10.0.0."))
    assert [[device["iterations"] for device in each["devices"]] for each in done] == [[50, 50]] * 3


def test_a_sender_that_dies_ends_every_flow_and_is_named(local):
    coordinator, servers = start(
        local, INCAST, f"-p tcp -S 8 --forever --wait block --rate 100msg/s --timeout {NEVER}")
    wait_until(lambda: local.sh("ss -Htnp state established").count("fabperf-worker") == 6,
               "all have connected")
    servers["3"].signal_all(signal.SIGKILL)
    failed = results(coordinator, seconds=PROMPTLY)
    assert [each["status"] for each in failed] == ["error"] * 3
    assert all("127.0.0.1:10003" in each["reason"] for each in failed), failed


@pytest.mark.parametrize("flows, options, serve, reason", [
    ("21 31", "-p tcp -e msg", "", "need rdm endpoints"),
    ("21 31", "-p tcp --op writedata", "", "are for --op send, tagged, write or read"),
    ("21 31", "-p tcp --lanes 2", "", "leave out --lanes"),
    ("21 31", "-p strict", "", "cannot do flows to many peers (FI_DIRECTED_RECV)"),
    ("21 21", "-p tcp", "", "two flows lead to the same endpoint"),
    ("21 31", "-p shm --window 1000", "", "a window of 1000 needs 1002 receives"),
    ("21 31", "-p tcp -S 16M", "--max-memory 90M", "at 127.0.0.1:10001: the test needs"),
    ("12 21", "-p tcp --peer-domain lo", "", "must be alike, but differ in their 'spec'")])
def test_what_cannot_be_done_is_refused_by_name(local, strict, flows, options, serve, reason):
    refused = results(start(local, flows, f"{options} --timeout {NEVER}", strict, serve)[0])
    assert len(refused) == 2 and all(reason in each["reason"] for each in refused), refused


def test_a_server_checks_the_flows_that_it_is_asked_for(local):
    local.serve()
    peer = Peer(connect(local))
    peer.hello()
    spec = {"test": "bw", "provider": "shm", "flows-in": "1024"}
    assert "too many flows" in peer.ask("offers", spec={**spec, "flows-out": "1"})["reason"]
    assert peer.ask("offers", spec={**spec, "flows-in": "9"})["type"] == "offers"
    layout = {"max_size": 8, "window": 1000, "receive_depth": 1000}
    assert "9 flows need more than" in peer.ask("open", offers=[0], layout=layout)["reason"]
    peer.close()
