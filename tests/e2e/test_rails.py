"""Which ports become rails, under -d all and in a cluster, on made-up trees of real machines."""

import json

import pytest

from adapters import (DGX_PORTS, SHORT, add_bond, driving, rails_of, run_cluster, troubles, twin,
                      used, warnings_about)
from harness import wait_until
from sysfs import DGX_RAILS, NVSWITCH_PORTS, Sysfs, put

UP, DOWN = "4: ACTIVE", "1: DOWN"


def test_all_is_every_active_port_of_a_dgx_each_with_its_own_checks(local, dgx, strict):
    result = local.measure(f"bw -p strict -d all --threads 1 {SHORT} --expect-link-rate 400Gbit/s",
                           env=driving(strict, *DGX_PORTS), status=1).result
    assert used(result) == used(result, "server") == DGX_PORTS
    assert [device["iterations"] for device in result["devices"]] == [4] * 9
    assert [check["where"] for check in result["checks"] if check["verdict"] == "fail"] == [
        "client mlx5_bond_0", "server mlx5_bond_0"]


@pytest.mark.once
def test_all_fails_for_an_active_port_that_libfabric_lacks(local, dgx, strict):
    run = local.measure(f"bw -p strict -d all {SHORT}", env=driving(strict, *DGX_PORTS[1:]),
                        status=3)
    assert "mlx5_0" in run.result["reason"]


@pytest.mark.parametrize("down_at, words", [("client", "the other end lacks: mlx5_1;"),
                                            ("server", "mlx5_1 port 1 is down")])
def test_all_fails_for_a_port_that_is_down_at_one_end(local, tmp_path, strict, down_at, words):
    ends = {name: twin(local, name) for name in ("client", "server")}
    for name, host in ends.items():
        tree = Sysfs(host, tmp_path)
        tree.add_port("mlx5_0")
        tree.add_port("mlx5_1", state="1: DOWN" if name == down_at else "4: ACTIVE")
    env = driving(strict, "mlx5_0", "mlx5_1")
    ends["server"].serve(env=env)
    run = ends["client"].measure(f"bw -p strict -d all {SHORT} 127.0.0.1", env=env, status=3)
    assert words in run.result["reason"]


@pytest.mark.once
@pytest.mark.parametrize("command", ["lat", "bw -p tcp", "compare -p shm"])
def test_all_without_an_active_port_is_not_a_pass(local, tmp_path, command):
    Sysfs(local, tmp_path).add_port("mlx5_0", state="1: DOWN")
    assert "no active RDMA port" in local.measure(f"{command} -d all", status=3).out


@pytest.mark.once
@pytest.mark.parametrize("line, words", [
    ("bw -d all,mlx5_0", "all stands alone"), ("bw -d ^mlx5_0", "as in all,^mlx5_1"),
    ("bw -d all,^", "as in all,^mlx5_1"), ("bw -d all,mlx5_0,^mlx5_1", "as in all,^mlx5_1"),
    ("bw -d all --interval 1s --min-sustained 1Gbit/s", "one device"),
    ("bw -d all --source 10.0.0.1", "one device"),
    ("fi_pingpong -d all", "one device"), ("ib_write_bw -d all", "one device")])
def test_all_is_refused_where_one_device_is_meant(local, line, words):
    run = local.run(line)
    assert run.status and words in run.err, run


@pytest.fixture
def two_port_pair(network, tmp_path):
    """A client and a server, with an adapter whose two ports have the interfaces ib0 and ib1."""
    hosts = network.host("node1"), network.host("node2")
    for device in ("eth0", "ib0", "ib1"):
        network.link(*hosts, device)
    for host in hosts:
        tree = Sysfs(host, tmp_path)
        for number in (1, 2):
            tree.add_port("mlx4_0", interface=f"ib{number - 1}", number=number)
    hosts[1].serve()
    return hosts


def test_all_over_tcp_is_the_interface_of_each_port(two_port_pair, tmp_path):
    (tmp_path / "site.ini").write_text(
        "[a]\ntest = bw\nprovider = tcp\ndomain = all\nlanes = 2\nthreads = 3\nwait = block\n")
    result = two_port_pair[0].measure(f"check {tmp_path}/site.ini {SHORT} 10.0.1.2").result
    assert used(result) == used(result, "server") == ["ib0", "ib1"]


@pytest.mark.once
def test_the_one_port_that_carries_nothing_is_named(two_port_pair, need):
    need("nft")
    client, server = two_port_pair
    server.drop("iifname ib1")
    run = client.measure(f"bw -p tcp -d all --wait block {SHORT} --timeout 3 10.0.1.2", status=3)
    assert run.result["reason"].startswith("on ib1: ")


@pytest.mark.once
def test_a_cluster_s_rail_is_a_port_where_a_device_has_two(local, tmp_path, strict):
    add_bond(local)
    tree = Sysfs(local, tmp_path)
    tree.add_port("mlx4_0", state="1: DOWN")
    tree.add_port("mlx4_0", number=2)
    document = run_cluster([local] * 2, "-p strict", [driving(strict, "mlx4_0")] * 2, status=0)
    assert rails_of(document) == ["mlx4_0:2"]


@pytest.mark.parametrize("option", ["", "-d all"])
def test_a_cluster_of_dgxs_is_incomplete_with_only_the_bond_tested(local, dgx, strict, option):
    document = run_cluster([local] * 2, f"-p strict {option}",
                           [driving(strict, "mlx5_bond_0")] * 2, status=3)
    assert (document["verdict"], rails_of(document)) == ("incomplete", ["mlx5_bond_0"])
    (trouble,) = troubles(document)
    assert ", ".join(DGX_RAILS) in trouble and not document["suspects"]


@pytest.mark.once
@pytest.mark.parametrize("line", ["-p strict -d mlx5_bond_0", "-p tcp --wait block"])
def test_a_cluster_passes_on_the_rails_that_were_chosen(local, dgx, strict, line):
    run_cluster([local] * 2, line, [driving(strict, "mlx5_bond_0")] * 2, status=0)


@pytest.mark.slow
def test_a_cluster_of_dgxs_has_a_rail_for_each_active_port(local, dgx, strict):
    document = run_cluster([local] * 2, "-p strict", [driving(strict, *DGX_PORTS)] * 2, status=0)
    assert rails_of(document) == DGX_PORTS


@pytest.mark.once
def test_a_cluster_over_tcp_takes_all_to_be_the_ports_interfaces(two_port_pair):
    document = run_cluster(two_port_pair, "-p tcp -d all --wait block", [{}] * 2, status=0,
                           rank_zero="10.0.1.1")
    assert sorted(rails_of(document)) == ["ib0", "ib1"]


def make_nodes(local, folder, *states):
    """Each node has mlx5_0 active, and the next ports in the states that its list gives."""
    add_bond(local)
    hosts = [twin(local, f"n{number}") for number in range(len(states))]
    for host, others in zip(hosts, states):
        tree = Sysfs(host, folder)
        for number, state in enumerate([UP, *others]):
            tree.add_port(f"mlx5_{number}", state=state)
    return hosts


@pytest.mark.once
def test_a_port_that_few_nodes_have_up_leaves_a_cluster_complete(local, tmp_path, strict):
    hosts = make_nodes(local, tmp_path, [UP], [DOWN], [DOWN])
    document = run_cluster(hosts, "-p strict -d all", [driving(strict, "mlx5_0")] * 3, status=0)
    assert rails_of(document) == ["mlx5_0"]


@pytest.mark.once
def test_all_finds_the_uplinks_among_a_switchdev_node_s_260_ports(local, tmp_path, strict):
    Sysfs(local, tmp_path).add_switchdev()
    names = [f"mlx5_{card}" for card in range(4)]
    run = local.measure(f"bw -p strict -d all --threads 1 {SHORT}", env=driving(strict, *names))
    assert used(run.result) == names
    assert len(json.loads(local.measure("info -p shm").out)["devices"]) == 260 + 1  # and lo


@pytest.mark.once
def test_a_b300_has_32_rails_and_names_the_ports_that_stay_within_it(local, tmp_path):
    tree = Sysfs(local, tmp_path).add_b300()
    rails = [f"ib{card}p{number}" for card in range(8) for number in (1, 4, 7, 10)]
    for index, name in enumerate(rails):
        put(tree.root / f"infiniband/mlx5_{index // 4}/device/net" / name, dev_port=index % 4 * 3)
    local.sh(";".join(f"ip link add {name} up type veth peer x{name}; ip link set x{name} up;"
                      f"ip addr add 10.8.{index}.1/24 dev {name}"
                      for index, name in enumerate(rails)))
    wait_until(lambda: "state UP" in local.sh(f"ip link show {rails[-1]}"), "the links are up")
    result = local.measure(f"bw -p tcp -e msg -d all --threads 1 --wait block {SHORT}").result
    assert used(result) == rails
    (warning,) = warnings_about("cannot reach another node", result)
    assert ", ".join(NVSWITCH_PORTS) in warning and "smi0:1" in warning and "smi7:4" in warning
    table = local.run("info -p shm").expect().out
    assert table.count("(cannot reach another node)") == 4 + 8 * 4


@pytest.fixture
def b200(local, tmp_path):
    """Two of its rails. The bridge to the NVSwitches has the first names."""
    add_bond(local)
    tree = Sysfs(local, tmp_path)
    tree.add_card(5, "mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3")
    for number in range(6):
        tree.add_port(f"mlx5_{number}", *["100 Gb/sec (4X EDR)"] * (number < 4))
    return [f"mlx5_{number}" for number in range(6)]


@pytest.mark.once
def test_a_port_that_stays_within_its_node_is_used_only_by_name(local, b200, strict):
    env = driving(strict, *b200)
    assert used(local.measure(f"bw -p strict {SHORT}", env=env).result) == ["mlx5_4"]
    assert used(local.measure(f"bw -p strict -d mlx5_1 {SHORT}", env=env).result) == ["mlx5_1"]
    document = run_cluster([local] * 2, "-p strict", [env] * 2, status=0)
    assert rails_of(document) == b200[4:]
    assert warnings_about(f"another node are left out: {', '.join(b200[:4])}", document["cluster"])


@pytest.mark.once
@pytest.mark.parametrize("product_data, rails", [("SMDL=SW_MNG", 2), ("PN=MCX755106AS", 4)])
def test_a_card_of_two_functions_is_a_bridge_only_if_its_product_data_says_so(
        local, tmp_path, strict, product_data, rails):
    tree, names = Sysfs(local, tmp_path), [f"mlx5_{number}" for number in range(4)]
    tree.add_card(5, *names[:2])
    tree.add_card(6, *names[2:])
    for name in names:
        tree.add_port(name, "100 Gb/sec (4X EDR)")
    for name in names[:2]:
        put(tree.root / "infiniband" / name / "device", vpd=f"\x82\0\n{product_data}")
    run = local.measure(f"bw -p strict -d all --threads 1 {SHORT}", env=driving(strict, *names))
    assert used(run.result) == names[-rails:]


@pytest.mark.once
def test_all_leaves_out_what_follows_a_caret_by_any_of_its_names(local, dgx, strict, tmp_path):
    env, line = driving(strict, *DGX_PORTS), f"bw -p strict --threads 1 {SHORT}"
    result = local.measure(f"{line} -d all,^bond0,^mlx5_0:1,^mlx5_3", env=env).result
    assert used(result) == used(result, "server") == DGX_PORTS[2:-1]
    refused = local.measure(f"{line} -d all,^mlx5_0,^mlx5_33", env=env, status=3).result
    assert "^mlx5_33: there is no such RDMA port" in refused["reason"]

    (tmp_path / "site.ini").write_text(
        f"[a]\ntest = lat\ndomain = all, ^{', ^'.join(DGX_PORTS[2:])}\n")
    document = run_cluster([local] * 2, f"{tmp_path}/site.ini -p strict", [env] * 2, status=0)
    assert rails_of(document) == DGX_PORTS[:2]


@pytest.mark.once
def test_a_caret_for_one_node_s_port_leaves_the_choice_of_rails_to_all(local, tmp_path, strict):
    hosts = make_nodes(local, tmp_path, [UP], [DOWN, UP], [UP])
    envs = [driving(strict, "mlx5_0", "mlx5_1")] * 3
    assert rails_of(run_cluster(hosts, "-p strict -d all,^mlx5_2", envs, status=3)) == [
        "mlx5_0", "mlx5_1"]
    refused = run_cluster(hosts, "-p strict -d all,^mlx5_3", envs, status=3)
    assert "^mlx5_3: there is no such RDMA port" in str(troubles(refused))


@pytest.mark.once
def test_a_caret_can_leave_out_a_port_that_only_the_server_has(local, tmp_path, strict):
    client, server = twin(local, "client"), twin(local, "server")
    Sysfs(client, tmp_path).add_port("mlx5_0")
    tree = Sysfs(server, tmp_path)
    tree.add_port("mlx5_0")
    tree.add_port("mlx5_1")
    env = driving(strict, "mlx5_0", "mlx5_1")
    server.serve(env=env)
    run = client.measure(f"bw -p strict -d all,^mlx5_1 {SHORT} 127.0.0.1", env=env)
    assert used(run.result, "server") == ["mlx5_0"]
