"""A result is held against the counters of the devices that it names."""

import signal

import pytest

from fleet import NO_OUTLIERS, Fleet, blamed, statuses
from harness import FABPERF, load_document, wait_until
from sysfs import Sysfs, put

pytestmark = pytest.mark.once

TCP = "-p tcp --wait block --warmup 0"
STREAM = f"bw {TCP} -S 64k -I 40"


def carriers(result):
    return [device.get("carried_by") for end in ("client", "server")
            for device in result[end]["devices"]]


@pytest.fixture
def two_links(network, pair):
    """eth0 carries 200 Mbit/s, and eth1 40."""
    network.link(*pair, "eth1")
    for host in pair:
        host.shape("eth0", "200mbit")
        host.shape("eth1", "40mbit")
    return pair


@pytest.fixture
def one_subnet(two_links):
    for number, host in enumerate(two_links, 11):
        host.sh(f"ip addr flush dev eth1; ip addr add 10.0.1.{number}/24 dev eth1")
    two_links[1].serve()
    return two_links[0]


@pytest.mark.parametrize("test", [
    f"{STREAM} --min-bandwidth 1Mbit/s", f"{STREAM} --op read --repeat 2 --min-bandwidth 1Mbit/s",
    f"{STREAM} -b --max-link-errors 0", f"lat {TCP} -S 8 -I 200 --max-p50 1s"])
def test_no_limit_passes_on_an_interface_that_another_stood_in_for(one_subnet, test):
    run = one_subnet.measure(f"{test} -d eth1 10.0.1.2", status=3)
    assert one_subnet.counters("eth1")["tx"]["bytes"] < 5000
    assert (run.result["traffic"], carriers(run.result)) == ("elsewhere", ["eth0", "eth0"])
    assert {check["verdict"] for check in run.result["checks"]} == {"unmeasured"}
    assert "eth1 at the client did not carry the traffic, eth0 did" in run.err
    assert "one subnet" in run.err and "link_share" not in run.result


def test_of_two_devices_the_one_that_carried_nothing_is_named(one_subnet):
    result = one_subnet.measure(f"{STREAM} -d eth0,eth1 10.0.1.2").result
    assert carriers(result) == [None, "eth0", None, "eth0"]


def test_traffic_between_one_host_s_interfaces_is_loopback_s(two_links):
    run = two_links[0].run(f"{STREAM} -d eth0 --peer-domain eth1 --min-bandwidth 300Mbit/s")
    assert "eth0 at the client did not carry the traffic, lo did" in run.expect(3).out
    assert "INCOMPLETE: 0 of 1 check met, 1 not measured" in run.out


@pytest.mark.parametrize("shape", [
    "", "-b", "--reverse --op write", "--op read", "--interval 100ms", "--lanes 3"])
def test_the_right_device_is_confirmed_beside_other_traffic(two_links, shape):
    client, server = two_links
    server.serve()
    server.serve("--port 4000")
    client.start(f"bw {TCP} -S 64k --forever -d eth0 --port 4000 --interval 0.2 10.0.1.2"
                 ).wait_for(" s ")
    run = client.measure(f"bw {TCP} -S 64k -I 10 -d eth1 {shape} --min-rate 1msg/s 10.0.1.2")
    assert run.result["traffic"] == "confirmed"


@pytest.fixture
def adapters(local, tmp_path, strict):
    """Two ports whose counters move only when a test moves them."""
    tree = Sysfs(local, tmp_path)
    for name in ("mlx5_0", "mlx5_1"):
        tree.add_port(name, rate="0.001 Gb/sec (4X NDR)")
        put(tree.port(name) / "counters", port_xmit_data=0, port_rcv_data=0)
    return tree, {**strict, "FI_STRICT_DEVICES": "mlx5_0,mlx5_1"}


def test_counters_that_stand_still_confirm_nothing_and_fail_nothing(local, adapters):
    run = local.run("bw -p strict -d mlx5_0 -S 64k -I 40 --min-rate 1msg/s", env=adapters[1])
    assert "way through mlx5_0 is not confirmed" in run.expect().out
    assert "looped to itself" in run.out and "above the link's rate" in run.out


def test_another_job_s_load_on_another_port_is_not_taken_for_the_test_s(local, adapters, tmp_path):
    tree, env = adapters
    run = local.start("bw -p strict -d mlx5_0 -S 64k --rate 100msg/s --wait poll --forever "
                      f"--interval 0.1 -o {tmp_path}/run.json", env=env).wait_for(" s ")
    put(tree.port("mlx5_1") / "counters", port_xmit_data=10**12, port_rcv_data=10**12)
    run.signal(signal.SIGINT)
    run.expect(130)
    (result,) = load_document((tmp_path / "run.json").read_text())["results"]
    assert result["traffic"] == "not confirmed"


def test_the_wait_for_fresh_counters_is_no_part_of_the_last_period(local, adapters):
    tree, env = adapters
    put(tree.port("mlx5_0") / "hw_counters", lifespan=100)
    results = local.measure("bw -p strict -d mlx5_0 -S 8,64,1k,4k -I 10 --interval 1s",
                            env=env).results
    assert min(result["intervals"][-1]["to_seconds"] for result in results) < 0.09


def test_a_cluster_s_rail_that_carried_nothing_was_not_measured(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3, rails=2, options=NO_OUTLIERS)
    document = fleet.measure("-d eth1")
    assert document["rails"][0]["traffic"] == "confirmed"
    incast = "pattern = incast\nmin-total = 1Mbit/s"
    assert [result["traffic"] for result in fleet.measure("-d eth1", limit=incast)["results"]
            if "pattern" in result] == ["confirmed"]

    for number, host in enumerate(fleet.hosts, 11):
        host.sh(f"ip addr flush dev eth1; ip addr add 10.0.0.{number}/24 dev eth1")
    document = fleet.measure("-d eth1", status=3)
    assert set(statuses(document).values()) == {"untested"} and not document["suspects"]
    assert any("eth1 was not measured at n[1-3]: eth1 did not carry the traffic, eth0 did"
               in result.get("reason", "") for result in document["results"])


@pytest.mark.parametrize("test", ["bw -e msg --op read -S 64k -I 20", "bw -e dgram -S 1k -I 200",
                                  "lat -e msg -S 1k -I 20"])
def test_a_soft_roce_port_looped_to_itself_passes_as_that(guest, test):
    run = guest.measure(f"{test} -p verbs -d rxe1 --warmup 0 --max-link-errors 0")
    assert (run.result["traffic"], run.result["looped"]) == ("confirmed", True)
    assert any("looped to itself" in note for note in run.document["notes"])


def test_a_run_that_is_shorter_than_the_kernel_keeps_counters_is_counted_whole(guest):
    run = guest.sh("lifespan=/sys/class/infiniband/rxe1/ports/1/hw_counters/lifespan\n"
                   "trap \"echo $(<$lifespan) >$lifespan\" EXIT; echo 100 >$lifespan\n"
                   "fabperf lat -p verbs -e msg -d rxe1 -S 1k -I 20 --warmup 0 --timeout 60 "
                   "--format json").expect()
    for end in ("client", "server"):
        assert run.result[end]["devices"][0]["counters"]["packets_sent"] >= 40


@pytest.fixture
def two_rails(network, tmp_path):
    return Fleet(network, tmp_path, 4, rails=2, options=NO_OUTLIERS)


def swap_names(host):
    host.sh("ip link set eth0 down; ip link set eth1 down; ip link set eth0 name spare;"
            "ip link set eth1 name eth0; ip link set spare name eth1;"
            "ip link set eth0 up; ip link set eth1 up")
    wait_until(lambda: host.sh("ip link").count("state UP") == 2, "the links are up")


def test_only_the_host_whose_adapters_names_are_swapped_is_named(two_rails):
    swap_names(two_rails["n3"])
    document = two_rails.measure("-d eth0,eth1", status=3)
    assert {suspect[1:] for suspect in blamed(document)} == {("n3",)}
    assert "its eth0 is on 10.1.0.0/24, where most are on 10.0.0.0/24" in str(document["suspects"])
    assert "did not carry" not in str(document)


def test_two_subnets_are_not_called_one(two_rails):
    swap_names(two_rails["n2"])
    two_rails["n2"].serve()
    result = two_rails["n1"].measure(f"{STREAM} -d eth0 10.0.0.2").result
    warnings = [each for each in result["warnings"] if "did not carry" in each]
    assert warnings and all("is on another subnet" in each for each in warnings)


def test_a_host_that_was_reached_on_its_second_adapter_is_tested_on_the_others_network(two_rails):
    two_rails.slow_node("n3", "10mbit", rail=1)
    file = two_rails.file()
    ranks = [host.spawn(FABPERF, "cluster", file, *NO_OUTLIERS.split(), "--format", "json",
                        "--rendezvous", "10.1.0.1" if host.name == "n3" else "10.0.0.1",
                        env={"RANK": str(rank), "WORLD_SIZE": "4"})
             for rank, host in enumerate(two_rails.hosts)]
    document = ranks[0].expect(0).document
    assert [(rail["interface"], rail["traffic"]) for rail in document["rails"]] == [
        ("eth0", "confirmed")]
