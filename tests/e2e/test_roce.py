"""RoCE: the Ethernet link under a port, bonds, the traffic class and relaxed ordering."""

import signal

import pytest

from adapters import SHORT
from guest import SECOND_ADDRESS
from harness import BUILD, load_document
from sysfs import Sysfs, put

PRELOAD = BUILD / "tests" / "preload"


@pytest.fixture
def tree(local, tmp_path):
    """A Broadcom port on eth5. Its driver has no counter of the link."""
    tree = Sysfs(local, tmp_path)
    tree.add_port("bnxt_re0", link_layer="Ethernet", driver="bnxt_en", interface="eth5")
    put(tree.port("bnxt_re0") / "hw_counters", rx_roce_errors=0)
    return tree


@pytest.fixture
def env(strict):
    return {**strict, "FI_STRICT_DEVICES": "bnxt_re0"}


def during_a_run(host, folder, env, change):
    """The document of a test in which `change` is called."""
    run = host.start(f"bw -p strict -S 8 --forever --interval 20ms --rate 1000msg/s "
                     f"-o {folder}/run.json", env=env).wait_for(" s ")
    change(run)
    run.signal(signal.SIGINT)
    run.expect(130)
    return load_document((folder / "run.json").read_text())


def device_of(result):
    (device,) = result["client"]["devices"]
    return device


def link_events(document):
    return {(event["kind"], event["device"], event.get("member"), event["count"])
            for event in document["events"] if event["kind"] != "outage"}


@pytest.mark.once
@pytest.mark.parametrize("rx_errors, more", [(0, {}), (5000, {}), (5002, {"rx_errors": 2})])
def test_the_interface_s_errors_are_the_port_s_and_each_counts_once(local, tree, env, tmp_path,
                                                                    rx_errors, more):
    """mlx5 counts a CRC error in rx_errors too, and bnxt_en does not."""
    def change(run):
        run.signal_all(signal.SIGSTOP)
        put(tree.netdev("eth5") / "statistics", rx_crc_errors=5000, rx_errors=rx_errors)
        put(tree.netdev("eth5"), carrier_down_count=4)
        run.signal_all(signal.SIGCONT)
    tree.add_netdev("eth5")
    document = during_a_run(local, tmp_path, env, change)
    counters = device_of(document["results"][0])["counters"]
    assert counters["by_name"] == {"rx_crc_errors": 5000, "link_downed": 3, **more}
    assert counters["errors"] == 5003 + sum(more.values())
    assert ("down", "bnxt_re0", None, 3) in link_events(document)


@pytest.mark.once
@pytest.mark.parametrize("link, verdict", [("physical", "pass"), ("hidden", "unmeasured"),
                                           ("virtual function", "unmeasured"),
                                           ("guest's function", "unmeasured"),
                                           ("macvlan", "unmeasured")])
def test_link_errors_are_measured_only_where_the_link_s_counters_are_read(local, tmp_path, env,
                                                                          link, verdict):
    tree = Sysfs(local, tmp_path)
    tree.add_card(5, "bnxt_re0")
    tree.add_port("bnxt_re0", link_layer="Ethernet", interface="eth5")
    put(tree.port("bnxt_re0") / "hw_counters", rx_roce_errors=0)
    put(tree.port("bnxt_re0") / "counters", symbol_error=0, link_downed=0)
    if link != "hidden":
        tree.add_netdev("eth5", iflink=2 if link == "macvlan" else 7)
    if link == "virtual function":
        put(tree.netdev("eth5") / "device" / "physfn")
    if link == "guest's function":
        put(tree.netdev("eth5") / "device", vendor="0x15b3", device="0x101e")
    result = local.measure(f"bw -p strict {SHORT} --max-link-errors 0", env=env,
                           status=0 if verdict == "pass" else 3).result
    assert [check["verdict"] for check in result["checks"]] == [verdict] * 2
    assert verdict == "pass" or "no counter of the link itself" in result["reason"]


@pytest.mark.once
@pytest.mark.parametrize("mark", ["bridge", "device/physfn"])
def test_link_errors_over_tcp_are_not_measured_on_a_bridge_or_a_virtual_function(pair, tmp_path,
                                                                                 mark):
    put(Sysfs(pair[0], tmp_path).netdev("eth0") / mark)
    pair[1].serve()
    result = pair[0].measure(f"bw -p tcp {SHORT} --max-link-errors 0 10.0.1.2", status=3).result
    assert [check["verdict"] for check in result["checks"]] == ["unmeasured", "pass"]


@pytest.mark.once
def test_an_infiniband_function_with_no_link_counter_is_not_measured(local, tmp_path, env):
    tree = Sysfs(local, tmp_path)
    tree.add_port("bnxt_re0")
    put(tree.port("bnxt_re0") / "counters", symbol_error="N/A (no PMA)")
    put(tree.port("bnxt_re0") / "hw_counters", rx_icrc_encapsulated=0, req_cqe_error=0)
    local.measure(f"bw -p strict {SHORT} --max-link-errors 0", env=env, status=3)


@pytest.mark.once
@pytest.mark.parametrize("case", ["a pod's veth of the same name", "a bond with another card"])
def test_a_port_s_rate_is_never_that_of_another_device_s_link(local, tmp_path, env, case):
    tree = Sysfs(local, tmp_path)
    tree.add_card(5, "bnxt_re0")
    tree.add_port("bnxt_re0", link_layer="Ethernet", interface="eth0")
    if "veth" in case:
        tree.add_netdev("eth0", gbits=10, iflink=31)
    else:
        tree.add_netdev("eth0", lowers=["eth2", "eth3"])
        for name, device in ("eth2", "bnxt_re0"), ("eth3", "bnxt_re1"):
            tree.add_netdev(name)
            put(tree.netdev(name) / "device" / "infiniband" / device)
    local.measure(f"bw -p strict {SHORT} --expect-link-rate 400Gbit/s", env=env)


@pytest.mark.once
def test_pause_frames_are_congestion_and_only_uncorrected_codewords_are_errors(
        local, tree, env, tmp_path):
    local.sh("ip link add eth5 up type veth peer eth6; ip link set eth6 up")
    counts = tmp_path / "ethtool"
    put(counts, tx_pause=10, rx_pause=20, corrected=30, uncorrected=40)
    env.update(LD_PRELOAD=str(PRELOAD / "ethtool.so"), ETHTOOL_COUNTS=str(counts))
    document = during_a_run(local, tmp_path, env, lambda run: put(
        counts, tx_pause=11, rx_pause=22, corrected=9000, uncorrected=44))
    counters = device_of(document["results"][0])["counters"]
    assert counters["by_name"] == {"tx_pause_frames": 1, "rx_pause_frames": 2, "fec_uncorrected": 4}
    assert (counters["congestion"], counters["errors"]) == (3, 4)


@pytest.mark.once
def test_the_rate_is_the_interface_s_where_the_port_understates_it(local, tmp_path, env):
    tree = Sysfs(local, tmp_path)
    tree.add_port("bnxt_re0", "40 Gb/sec (4X QDR)", "Ethernet", interface="eth5")
    tree.add_netdev("eth5", gbits=800)
    local.measure(f"bw -p strict {SHORT} --expect-link-rate 800Gbit/s", env=env)


@pytest.mark.once
def test_a_share_above_the_link_s_rate_is_not_measured_unless_the_port_is_looped(
        network, pair, tmp_path, env):
    client, server = pair
    for host in pair:
        tree = Sysfs(host, tmp_path)
        tree.add_port("bnxt_re0", "0.000001 Gb/sec (1X SDR)", "Ethernet", interface="eth0")
    line = "bw -p strict -S 32k -I 20 --warmup 0 --min-bandwidth 90%"
    assert client.measure(line, env=env).result["link_share"] > 2

    client.spawn("unshare", "--uts", "sh", "-ec", 'hostname other; exec "$@"', "sh",
                 BUILD / "fabperf", "serve", env=env).wait_for("listening")
    result = client.measure(f"{line} 127.0.0.1", env=env, status=3).result
    assert "above the rate that the link reports" in result["reason"]


@pytest.fixture
def bond(tree):
    """The port is on a VLAN of a bond of two links."""
    tree.add_netdev("eth5", lowers=["bond0"])
    tree.add_netdev("bond0", lowers=["eth2", "eth3"])
    tree.add_netdev("eth2", gbits=100)
    tree.add_netdev("eth3", gbits=100)
    return tree


@pytest.mark.once
def test_a_bond_s_rate_is_that_of_the_members_that_carry_traffic(local, bond, env):
    def measure():
        result = local.measure(f"bw -p strict {SHORT}", env=env).result
        assert device_of(result)["members"] == "eth2, eth3"
        return device_of(result)["link_bytes_per_s"] * 8 / 1e9, str(result.get("warnings"))
    rate, warnings = measure()
    assert rate == 200 and "bond" not in warnings

    put(bond.netdev("eth3") / "bonding_slave", state="backup")
    rate, warnings = measure()
    assert rate == 100 and "bond" not in warnings
    put(bond.netdev("eth3") / "master" / "bonding", mode="802.3ad 4")
    assert "with a member down (eth3)" in measure()[1]
    put(bond.netdev("eth3") / "bonding_slave", state="active")
    put(bond.netdev("eth3"), carrier=0)
    rate, warnings = measure()
    assert rate == 100 and "with a member down (eth3)" in warnings


@pytest.mark.once
@pytest.mark.parametrize("mode, lanes, gbits", [
    ("802.3ad 4", 1, 100), ("802.3ad 4", 2, 200), ("802.3ad 4", 3, 200), ("balance-rr 0", 1, 200)])
def test_a_share_of_a_bond_is_of_the_members_that_the_lanes_can_take(local, bond, env, mode, lanes,
                                                                     gbits):
    for member in "eth2", "eth3":
        put(bond.netdev(member) / "master" / "bonding", mode=mode)
    result = local.measure(f"bw -p strict {SHORT} --lanes {lanes}", env=env).result
    assert result["link_share"] == pytest.approx(result["bytes_per_s"] * 8 / gbits / 1e9, rel=1e-4)


@pytest.mark.once
def test_a_packet_with_a_bad_end_to_end_checksum_is_an_event(local, tree, env, tmp_path):
    counters = tree.port("bnxt_re0") / "hw_counters"
    put(counters, rx_icrc_encapsulated=0)
    document = during_a_run(local, tmp_path, env, lambda run: put(counters, rx_icrc_encapsulated=2))
    assert link_events(document) == {("errors", "bnxt_re0", None, 2)}


@pytest.mark.once
def test_the_errors_of_a_bond_s_members_are_summed_and_each_event_names_its_member(
        local, bond, env, tmp_path):
    def change(run):
        put(bond.netdev("eth2") / "statistics", rx_crc_errors=5)
        put(bond.netdev("eth3") / "statistics", rx_crc_errors=7)
        put(bond.netdev("bond0") / "statistics", rx_crc_errors=12)
    document = during_a_run(local, tmp_path, env, change)
    assert device_of(document["results"][0])["counters"]["by_name"] == {"rx_crc_errors": 12}
    assert link_events(document) == {("errors", "bnxt_re0", "eth2", 5),
                                     ("errors", "bnxt_re0", "eth3", 7)}


# Its members are veths, whose far ends stand for the switch's ports.
MAKE_BOND = """
trap 'rdma link delete rxe2; for name in lag m0 m1; do ip link delete $name; done' EXIT
ip -batch - <<END || exit
link add lag type bond mode balance-xor miimon 100
link add m0 master lag type veth peer name far0
link add m1 master lag type veth peer name far1
link add vlan7 link lag type vlan id 7
addr add 203.0.113.1/25 dev lag
addr add 203.0.113.129/25 dev vlan7
link set far0 up
link set far1 up
link set lag up
link set vlan7 up
END
rdma link add rxe2 type rxe netdev lag
until [ "$(cat /sys/class/net/{vlan7,m0,m1}/operstate | uniq)" = up ]; do sleep 0.2; done
"""


@pytest.mark.once
@pytest.mark.parametrize("provider, device", [("verbs", "rxe2"), ("tcp", "vlan7")])
def test_a_real_bond_s_member_that_goes_down_for_a_second_is_a_link_error(guest, provider, device):
    line = (f'"$FABPERF" bw -p {provider} -d {device} -e msg -S 1k --rate 20msg/s --warmup 0 '
            "--wait block --timeout 60 -o run.json")
    healthy = guest.sh(f"{MAKE_BOND}{line} -I 5 --expect-link-rate 20Gbit/s --max-link-errors 0 "
                       ">rows && cat run.json").expect().result
    assert (device_of(healthy)["members"], len(healthy["checks"])) == ("m0, m1", 4)

    run = guest.sh(
        f"{MAKE_BOND}: >rows; {line} --forever --interval 0.5 >rows & client=$!\n"
        "await_rows 1; ip link set far1 down; await_rows 3; ip link set far1 up; await_rows 2\n"
        "kill -TERM $client; wait $client; cat run.json")
    assert link_events(run.document) == {("down", device, "m1", 1)}, run
    assert device_of(run.result)["counters"]["errors"] == 1


def spied(guest, line, variables="", status=0):
    """The result, and what rdma-core was really asked for at the two ends."""
    log = guest.folder / "spy.log"
    log.write_text("")
    run = guest.sh(f"{variables} SPY_LOG={log} LD_PRELOAD={PRELOAD}/verbs_spy.so \"$FABPERF\" "
                   f"{line} -p verbs -S 1k -I 4 --warmup 0 --timeout 60 --format json")
    return run.expect(status).result, sorted(set(log.read_text().split()))


@pytest.mark.parametrize("endpoint", ["msg", "rdm"])
def test_the_queue_pairs_get_the_class_and_a_stream_s_memory_relaxed_ordering(guest, endpoint):
    result, seen = spied(guest, f"bw -e {endpoint} --traffic-class 26 --op write -c",
                         "NCCL_IB_TC=8")
    assert seen == ["class=104", "relaxed=1"]
    assert result["settings"]["traffic_class"] == 26 and result["settings"]["relaxed_ordering"]
    assert "traffic_class_variable" not in result["settings"]


@pytest.mark.once
@pytest.mark.parametrize("line, relaxed", [
    ("bw --relaxed-ordering no", 0), ("lat --op write --poll-memory", 0),
    ("lat --relaxed-ordering yes", 1)])
def test_relaxed_ordering_is_as_asked_and_off_for_latency(guest, line, relaxed):
    result, seen = spied(guest, f"{line} -e msg")
    assert seen == ["class=0", f"relaxed={relaxed}"]
    assert (result["settings"]["traffic_class"], result["settings"]["relaxed_ordering"]) == (
        0, relaxed)


@pytest.mark.once
@pytest.mark.parametrize("variables, name", [
    ("NCCL_IB_TC=106 UCX_IB_TRAFFIC_CLASS=8", "NCCL_IB_TC"),
    ("NCCL_IB_TC=-1 UCX_IB_TRAFFIC_CLASS=106", "UCX_IB_TRAFFIC_CLASS")])
def test_the_default_class_is_that_of_the_site_s_jobs(guest, variables, name):
    result, seen = spied(guest, "lat -e msg", variables)
    assert "class=106" in seen and "class=0" not in seen
    assert (result["settings"]["traffic_class"], result["settings"]["traffic_class_variable"]) == (
        26, name)


@pytest.mark.once
@pytest.mark.parametrize("flags, seen, words", [
    ("-T 106", ["class=106", "relaxed=1"], "26"), ("", ["class=8", "relaxed=1"], "NCCL_IB_TC"),
    ("--tclass 0 --disable_pcie_relaxed", ["class=0", "relaxed=0"], None)])
def test_perftest_s_flags_set_the_class_and_the_ordering(guest, flags, seen, words):
    log = guest.folder / "spy.log"
    log.write_text("")
    line = f'"$FABPERF" ib_write_bw -d rxe0 -s 1024 -n 10 --timeout 60 {flags}'
    run = guest.sh(f"export NCCL_IB_TC=8 SPY_LOG={log} LD_PRELOAD={PRELOAD}/verbs_spy.so\n"
                   f"{line} >table & wait_for_port 18515; {line} 127.0.0.1 && wait $!").expect()
    assert sorted(set(log.read_text().split())) == seen
    lines = [line for line in run.out.splitlines() if line.startswith(" Traffic class")]
    assert [words in line for line in lines] == [True] * bool(words)


@pytest.mark.once
def test_a_cluster_takes_rank_0_s_class_and_says_so(guest):
    line = ('WORLD_SIZE=2 "$FABPERF" cluster -p verbs -d rxe0 --rendezvous 127.0.0.1 -S 1k -I 4 '
            "--warmup 0 --wait block --timeout 60 --outlier-bandwidth 0% --outlier-latency 1000000")
    run = guest.sh(f"RANK=1 {line} & NCCL_IB_TC=106 RANK=0 {line} -o $VG_OUT/run.json").expect()
    assert "NCCL_IB_TC" in run.out + run.err
    results = load_document((guest.folder / "run.json").read_text())["results"]
    assert [(each["settings"]["traffic_class"], each["settings"]["relaxed_ordering"])
            for each in results] == [(26, each["test"] == "bw") for each in results]


@pytest.mark.once
@pytest.mark.parametrize("line, variables, words", [
    ("-e msg --traffic-class 26", "SPY_FORCED_CLASS=32", "26 did not take: the queue pair has 8"),
    ("-e msg --traffic-class 32", "SPY_FORCED_CLASS=32", "32 did not take: the queue pair has 8"),
    ("-e msg", "SPY_FORCED_CLASS=32 NCCL_IB_TC=0", "0 did not take: the queue pair has 8"),
    ("-e dgram --traffic-class 26", "", "--traffic-class: verbs does not mark its datagrams"),
    ("-e msg", "NCCL_IB_TC=high", "NCCL_IB_TC=high is not a traffic class")])
def test_a_class_that_cannot_be_had_is_refused(guest, line, variables, words):
    assert words in spied(guest, f"lat {line}", variables, status=3)[0]["reason"]


@pytest.mark.once
def test_options_that_are_for_verbs_are_refused_elsewhere_and_the_site_s_class_is_not(local):
    result = local.measure(f"bw -p tcp {SHORT}", env={"NCCL_IB_TC": "106"}).result
    assert not {"traffic_class", "relaxed_ordering"} & set(result["settings"])
    assert "--relaxed-ordering: it is for verbs" in local.measure(
        "bw -p tcp --relaxed-ordering yes", status=3).result["reason"]
    assert "--poll-memory" in local.run(
        "lat --op write --poll-memory --relaxed-ordering yes").expect(2).err


@pytest.mark.once
def test_a_second_port_has_its_own_mtu(guest):
    """rxe1's one port is shown as the second of two."""
    ports = "/sys/class/infiniband/rxe1/ports"
    run = guest.sh(
        f"rm -rf ports; mkdir -p ports/{{1,2}}/gid_attrs/ndevs\n"
        f"for n in 1 2; do cp {ports}/1/{{state,link_layer,rate}} ports/$n; done\n"
        "echo rdma0 >ports/1/gid_attrs/ndevs/0; echo rdma1 >ports/2/gid_attrs/ndevs/0\n"
        f"unshare --mount sh -ec 'mount --bind ports {ports}; exec \"$@\"' sh "
        f"env LD_PRELOAD={PRELOAD}/verbs_spy.so \"$FABPERF\" lat -p verbs -e msg "
        f"-d {SECOND_ADDRESS} {SHORT} --timeout 60 --format json")
    device = device_of(run.expect().result)
    assert (device["port"], device["mtu"]) == (2, 4096)
