"""How cluster reads --pairs-file, --topology and SLURM_TOPOLOGY_ADDR."""

import re

import pytest

from fleet import NO_OUTLIERS, Fleet, statuses
from sysfs import Sysfs, put

pytestmark = pytest.mark.once

# For ibsim. n2's cable came up narrow, and leaf2 lacks an uplink.
CABLES = [("leaf1", 1, "n1", 1, ""), ("leaf1", 2, "n2", 1, "w=1"), ("leaf2", 7, "n3", 1, ""),
          ("leaf1", 5, "spine", 1, ""), ("leaf1", 6, "spine", 2, ""), ("leaf2", 5, "spine", 3, "")]
CABLING = ["the leaf leaf2 has 1 uplink, where most have 2",
           "the cable from n2 port 1 to leaf1 port 2 is at 1x SDR, "
           "where most like it are at 4x SDR"]


@pytest.fixture
def fleet(network, tmp_path):
    return Fleet(network, tmp_path, 4, options=NO_OUTLIERS)


@pytest.fixture
def ibnetdiscover(network, need, tmp_path):
    """Gives a function that runs the real tool on a simulated subnet, and saves its output."""
    need("ibsim", "ibsim-run", "ibnetdiscover")
    records = {}
    for a, a_port, b, b_port, width in CABLES:
        records.setdefault(a, []).append(f'[{a_port}] "{b}"[{b_port}] {width}\n')
        records.setdefault(b, []).append(f'[{b_port}] "{a}"[{a_port}] {width}\n')
    subnet = "\n".join(f'{"Hca 1" if name[0] == "n" else "Switch 8"} "{name}"\n{"".join(ports)}'
                       for name, ports in records.items())

    def discover(*words, silent=None):
        put(tmp_path, subnet=subnet + (f'\ndo Error "{silent}" 100\n' if silent else ""))
        host = network.host("subnet")
        host.spawn("stdbuf", "-oL", "ibsim", "-s", "-n", tmp_path / "subnet").wait_for("ready")
        host.sh(f"cd {tmp_path}; ibsim-run ibnetdiscover >cabling {' '.join(words)}")
        return tmp_path / "cabling"
    return discover


def places(document):
    return {node["host"]: (node["rails"][0].get("switch"), node["rails"][0].get("port"))
            for node in document["nodes"]}


def test_a_dry_run_counts_the_given_pairs(local, tmp_path):
    put(tmp_path, pairs="n1 n2\nn2 n1")
    out = local.run(f"cluster --dry-run --pairs-file {tmp_path}/pairs").expect().out
    assert "2 nodes: 1 pair in 1 round " in out


@pytest.mark.parametrize("arguments, cause", [
    ("--pairs-file {}/bad", "bad:2: a host's name has no '='"),
    ("--pairs-file {}/bad --pairs 2", "leave out --pairs"),
    ("--topology {}/bad", "bad:2: Nodes: names more than 65536 hosts"),
    ("--topology {}/none", "No such file"),
    ("--topology {}/huge", "is larger than 64 MiB")])
def test_a_bad_file_is_refused_with_its_cause(local, tmp_path, arguments, cause):
    put(tmp_path, bad="#\nSwitchName=s Nodes=n[1-999999999]")
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate((64 << 20) + 1)
    assert cause in local.run(
        f"cluster --dry-run {arguments.format(tmp_path)}").expect(2).err


def test_slurms_addresses_set_leaf_against_leaf_and_a_copied_one_is_not_trusted(fleet):
    addresses = {"n1": "top.a.n1", "n2": "top.b.n2", "n3": "top.a.n3", "n4": "top.a.n1"}
    document = fleet.measure("--pairs bisection", env={
        host: {"SLURM_TOPOLOGY_ADDR": address, "SLURM_TOPOLOGY_ADDR_PATTERN": "switch.switch.node"}
        for host, address in addresses.items()})
    assert [leaf for leaf, _ in places(document).values()] == ["a", "b", "a", None]
    assert set(statuses(document)) == {("n1", "n2"), ("n3", "n4")}
    assert "the topology of SLURM_TOPOLOGY_ADDR lacks n4" in document["cluster"]["warnings"]


def test_each_form_of_the_real_ibnetdiscover_gives_the_same_cabling(local, ibnetdiscover):
    for flags in ([], ["--grouping"], ["--full"], ["--ports"]):
        cabling = ibnetdiscover(*flags)
        out = local.run(f"cluster --dry-run --topology {cabling}").expect().out
        assert "switches 3, leaves 2, adapters 3, cables 6\n" in out
        assert re.findall("^note: (.*)", out, re.M) == CABLING


def test_a_discovery_that_warned_is_read_and_said_to_be_perhaps_short(local, ibnetdiscover):
    cabling = ibnetdiscover("2>&1", silent="n3")
    assert "bad status 110" in cabling.read_text()
    out = local.run(f"cluster --dry-run --topology {cabling}").expect().out
    assert "adapters 2, cables 5\n" in out
    assert re.search(r"^note: ibnetdiscover gave \d warnings?, .* may have missed", out, re.M)


def test_all_nodes_are_not_counted_as_one_host(fleet, local, tmp_path):
    put(tmp_path, tree="SwitchName=top Nodes=ALL")
    assert "hosts all\n" in local.run(f"cluster --dry-run --topology {tmp_path}/tree").expect().out
    document = fleet.measure(f"--topology {tmp_path}/tree --pairs 1")
    assert set(places(document).values()) == {("top", None)}
    assert "hosts" not in document["cluster"]["topology"]


def test_ports_are_joined_to_ranks_by_guid_and_not_by_description(fleet, ibnetdiscover, tmp_path):
    cabling = ibnetdiscover()
    guids = {name: guid for guid, name in re.findall(r'Ca\s1 "H-(\w+)"\s+# "(\w+)"',
                                                     cabling.read_text())}
    for host, adapter in zip(fleet.hosts, ["n3", "n1", "n2", "replaced"]):
        sysfs = Sysfs(host, tmp_path)
        sysfs.add_port("mlx5_0", interface="eth0")
        put(sysfs.root / "infiniband" / "mlx5_0",
            node_guid=":".join(re.findall("....", guids.get(adapter, "f" * 16))))
    document = fleet.measure(f"--topology {cabling} --pairs 1")
    assert places(document) == {"n1": ("leaf2", 7), "n2": ("leaf1", 1), "n3": ("leaf1", 2),
                                "n4": (None, None)}
    assert document["cluster"]["topology"]["cabling"] == CABLING
    assert any(each.endswith("uses on n4") for each in document["cluster"]["warnings"])
