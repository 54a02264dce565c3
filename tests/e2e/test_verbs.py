"""The verbs provider on soft-RoCE, in a virtual machine. Timings there mean nothing."""

import json

import pytest

from fleet import NO_OUTLIERS, SMALL_PATTERNS, VERIFIED_STREAM, check_verified
from guest import ADDRESS, SECOND_ADDRESS
from harness import NEVER

ONE_SIDED = ["write", "writedata", "read", "fadd", "cswap"]
CELLS = ([("rdm", op) for op in ["send", "tagged"] + ONE_SIDED]
         + [("msg", op) for op in ["send"] + ONE_SIDED] + [("dgram", "send")])
WITHOUT_IPC_LOCK = "setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock"
# It keeps only the right to read, since fabperf and libfabric may lie in private folders.
AS_NOBODY = ("setpriv --reuid=65534 --regid=65534 --clear-groups "
             "--inh-caps=+dac_read_search --ambient-caps=+dac_read_search")
SERVE = '"$FABPERF" serve --timeout 1h 2>server.log & server=$!; wait_for_port 14759\n'
SHORT = "-I 20 --warmup 0"


@pytest.mark.parametrize("test", [pytest.param("lat", marks=pytest.mark.once), "bw"])
@pytest.mark.parametrize("endpoint, op", CELLS)
def test_operation_runs_verified(guest, libfabric_version, test, endpoint, op):
    is_atomic = op in ("fadd", "cswap")
    line = f"{test} -p verbs -e {endpoint} --op {op} -c {SHORT} "
    line += "" if is_atomic else "-S 1,1k" if endpoint == "dgram" else "-S 1,1k,300k"
    if is_atomic and endpoint == "msg" and libfabric_version < (2, 2):
        assert "before libfabric 2.2" in guest.measure(line, status=4).err
        return
    for result in guest.measure(line).results:
        assert (result["iterations"], result["lost"], result["corrupt"]) == (20, 0, 0)
        assert result["provider"].startswith("verbs")


def run_cluster(guest, ranks, options, prefix=""):
    """Rank 0 comes last, and gives the script's status."""
    (guest.folder / "stream.ini").write_text(VERIFIED_STREAM)
    line = (f'WORLD_SIZE={ranks} {prefix} "$FABPERF" cluster "$VG_OUT/stream.ini" -p verbs -d rxe0 '
            f"--rendezvous {ADDRESS} --wait block --timeout 60 {NO_OUTLIERS} {SHORT} {options} "
            "--format json")
    return guest.sh(" & ".join(f"RANK={rank} {line}" for rank in reversed(range(ranks))))


@pytest.mark.once
@pytest.mark.parametrize("pattern, op, count, flows", SMALL_PATTERNS)
def test_each_pattern_runs_verified(guest, pattern, op, count, flows):
    run = run_cluster(guest, count, f"--pattern {pattern} --op {op}")
    check_verified(run.expect(0).document, pattern, flows)


@pytest.mark.parametrize("op", ["send", pytest.param("read", marks=pytest.mark.once)])
def test_a_sweep_takes_its_endpoints_from_partner_to_partner(guest, op):
    document = run_cluster(guest, 4, f"--op {op}").expect(0).document
    assert [row[3] for row in document["pairs"]] == ["ok"] * 6


@pytest.mark.parametrize("pattern", ["incast", "alltoall"])
def test_flows_to_many_peers_run_on_a_port_that_has_only_a_link_local_address(guest, pattern):
    guest.sh("ip addr del 198.51.100.1/24 dev rdma1").expect()
    run = run_cluster(guest, 3, f"--pattern {pattern} -d rxe1 --timeout 20")
    guest.sh(f"renew_device 1 {SECOND_ADDRESS}")
    check_verified(run.expect(0).document, pattern, 2 if pattern == "incast" else 6)


@pytest.mark.once
def test_a_pattern_that_is_over_the_locked_memory_limit_is_refused_by_name(guest):
    run = run_cluster(guest, 2, "--pattern ring -S 2M",
                      f"prlimit --memlock={16 << 20} {WITHOUT_IPC_LOCK}")
    assert "the locked-memory limit is 16 MiB" in run.expect(3).results[0]["reason"]


def test_wrong_atomics_are_a_warning_without_verify(guest, libfabric_version):
    run = guest.measure(f"lat -p verbs -e msg --op fadd {SHORT}")
    assert ("operand's address" in run.err) == (libfabric_version < (2, 2))


@pytest.mark.once
@pytest.mark.parametrize("shape", [
    "lat -e msg --op write --poll-memory", "bw -e msg --lanes 3 --shared-receive -c",
    "bw -e msg -b --op write", "lat -e msg --wait block", "bw --op read --region-per-lane"])
def test_load_shapes_run(guest, shape):
    assert guest.measure(f"{shape} -p verbs -S 4k {SHORT}").result["iterations"] >= 20


@pytest.mark.parametrize("option", ["--on-demand", "--signal-every 4"])
def test_what_the_device_would_ignore_is_refused(guest, option):
    run = guest.measure(f"bw -p verbs -e msg -S 4k {option}", status=3)
    assert option.split()[0] in run.result["reason"]


@pytest.mark.once
@pytest.mark.parametrize("endpoint", ["msg", "dgram"])
@pytest.mark.parametrize("device, address", [("rxe0", ADDRESS), ("rxe1", SECOND_ADDRESS)])
def test_the_chosen_device_s_counters_move_and_not_the_other_s(guest, endpoint, device, address):
    count = "cat /sys/class/infiniband/rxe[01]/ports/1/hw_counters/sent_pkts >>$VG_OUT/sent"
    run = guest.sh(f"rm -f $VG_OUT/sent; {count}\n"
                   f"fabperf bw -p verbs -e {endpoint} -d {device} -S 1k -I 200 --warmup 0 "
                   f"--timeout 60 --format json\n{count}")
    before0, before1, after0, after1 = map(int, (guest.folder / "sent").read_text().split())
    moved = {"rxe0": after0 - before0, "rxe1": after1 - before1}
    (used,) = run.result["client"]["devices"]
    assert moved.pop(device) >= used["counters"]["packets_sent"] >= 200
    assert list(moved.values()) == [0]
    assert (used["name"], used["port"], used["state"], used["link_layer"], used["mtu"]) == (
        device, 1, "active", "Ethernet", 1024)
    assert (used["address"], used["gid"]) == (address, f"::ffff:{address}")
    assert run.result["link_share"] > 0


def test_rdma_is_the_default_though_control_goes_another_way(guest):
    run = guest.sh(SERVE + f"fabperf lat -S 8 {SHORT} --timeout 60 --format json 127.0.0.1")
    assert run.expect().result["provider"] == "verbs;ofi_rxm"


@pytest.mark.once
@pytest.mark.parametrize("endpoint", ["msg", "dgram"])
def test_source_picks_the_address_and_its_gid(guest, endpoint):
    run = guest.sh("ip addr add 192.0.2.9/24 dev rdma0; sleep 1\n"
                   f"fabperf lat -p verbs -e {endpoint} -S 8 {SHORT} --source 192.0.2.9 "
                   "--timeout 60 --format json\nip addr del 192.0.2.9/24 dev rdma0")
    assert run.result["client"]["devices"][0]["gid"] == "::ffff:192.0.2.9", run
    assert run.result["status"] == "ok"


def test_ports_that_are_down_are_explained_and_never_replaced_by_tcp(guest):
    run = guest.sh("ip link set rdma0 down; ip link set rdma1 down\n" + SERVE
                   + "fabperf lat --timeout 60 127.0.0.1; echo $? >&2; "
                   "fabperf info --timeout 60 --format json\n"
                   f"renew_device 0 {ADDRESS}; renew_device 1 {SECOND_ADDRESS}")
    assert "rxe0 port 1 is down" in run.err and "-p tcp\n3\n" in run.err, run
    missing = {row["provider"]: row["reason"] for row in json.loads(run.out)["missing"]}
    assert "rxe1 port 1 is down" in missing["verbs"]


def test_a_device_without_an_address_is_explained(guest):
    run = guest.sh("ip addr flush dev rdma1; fabperf lat -p verbs -d rxe1 --timeout 60\n"
                   f"renew_device 1 {SECOND_ADDRESS}")
    assert "rxe1 port 1 has no IP address" in run.err


@pytest.mark.once
def test_a_data_path_that_is_dead_is_told_from_the_control_path(guest):
    run = guest.sh(SERVE + "fabperf lat -e dgram -d rxe0 --peer-domain rxe1 --timeout 6 127.0.0.1")
    assert "the control connection works, but" in run.expect(3).err


@pytest.mark.parametrize("endpoint", ["msg", "rdm"])
def test_a_low_locked_memory_limit_is_named_with_its_remedy(guest, endpoint):
    run = guest.sh(f"chmod a+rw /dev/infiniband/*; ulimit -l 1024; {AS_NOBODY} "
                   f'"$FABPERF" bw -p verbs -e {endpoint} -S 4M --timeout 15')
    assert "the locked-memory limit is 1 MiB; raise it with ulimit -l" in run.expect(3).err


@pytest.mark.once
def test_the_locked_memory_limit_is_recorded_only_where_it_binds(guest):
    line = '"$FABPERF" lat -p verbs -e msg -S 8 -I 2 --warmup 0 --timeout 60 --format json'
    limits = [json.loads(guest.sh(f"ulimit -l 65536; {prefix} {line}").expect().out)
              ["results"][0]["client"].get("locked_memory_bytes")
              for prefix in ("", WITHOUT_IPC_LOCK)]
    assert limits == [None, 64 << 20]


@pytest.mark.parametrize("endpoint", ["msg", "rdm", "dgram"])
@pytest.mark.parametrize("ours", ["server", pytest.param("client", marks=pytest.mark.once)])
def test_fi_pingpong_pairs_with_the_stock_tool(guest, endpoint, ours):
    gid = "$(basename $(grep -l :ffff:c000:0201 /sys/class/infiniband/rxe0/ports/1/gids/?))"
    stock = f"env FI_UNIVERSE_SIZE=16 FI_VERBS_GID_IDX={gid} fi_pingpong"
    tools = ['"$FABPERF" fi_pingpong --timeout 60', stock][::1 if ours == "server" else -1]
    line = f"-p verbs -e {endpoint} -d rxe0{'-dgram' * (endpoint == 'dgram')} -I 5"
    line += " -S 512" if endpoint == "dgram" else " -c"
    run = guest.sh(f"{tools[0]} {line} >table & wait_for_port 47592\n"
                   f"timeout 90 {tools[1]} {line} {ADDRESS} && wait $! && cat table")
    rows = [row[:33] for row in run.expect().out.splitlines()]
    assert len(rows) >= 4 and rows[:len(rows) // 2] == rows[len(rows) // 2:]


FAULTS = {
    "killed server": ("kill -KILL $server", "killed"),
    "frozen server": ("kill -STOP $(pgrep -P $server) $(pgrep -P $(pgrep -P $server))",
                      "has not answered"),
    "black hole": ("ip link set rdma0 down", "data path"),
}


@pytest.mark.once
@pytest.mark.parametrize("endpoint", ["msg", "rdm"])
@pytest.mark.parametrize("fault", [*FAULTS, "killed client"])
def test_a_fault_ends_the_run_with_its_cause(guest, endpoint, fault):
    action, words = FAULTS.get(fault, ("kill -KILL $client", "closed the control connection"))
    timeout = NEVER if "killed" in fault else 8
    run = guest.sh(
        SERVE + f': >rows; "$FABPERF" bw -e {endpoint} -d rxe0 -S 4k --forever --interval 0.5 '
        f"--timeout {timeout} 127.0.0.1 >rows & client=$!\n"
        f"until grep -q ' s ' rows || ! kill -0 $client; do sleep 0.2; done\n{action}\n"
        "wait $client; status=$?; until grep -q 127.0.0.1 server.log || ! kill -0 $server || "
        "[ $((++polls)) -gt 15 ]; do sleep 0.2; done; pkill -KILL -g 0 fabperf\n"
        f"renew_device 0 {ADDRESS}; cat rows server.log; exit $status")
    run.expect(3 if fault in FAULTS else 137)
    assert " s " in run.out and words in run.out + run.err, run
