"""cluster with --pairs-file, --topology and SLURM_TOPOLOGY_ADDR."""

import re
import xml.etree.ElementTree as xml

import pytest

from fleet import NO_OUTLIERS, RATE, WIDE, Fleet, blamed, statuses
from sysfs import Sysfs, put

pytestmark = pytest.mark.once

# For ibsim. n2's cable came up narrow, and leaf2 lacks an uplink.
CABLES = [("leaf1", 1, "n1", 1, ""), ("leaf1", 2, "n2", 1, "w=1"), ("leaf2", 7, "n3", 1, ""),
          ("leaf1", 5, "spine", 1, ""), ("leaf1", 6, "spine", 2, ""), ("leaf2", 5, "spine", 3, "")]
CABLING = ["the leaf leaf2 has 1 uplink, where most have 2",
           "the cable from n2 port 1 to leaf1 port 2 is at 1x SDR, "
           "where most like it are at 4x SDR"]

SHUFFLED = ["n2", "n6", "n4", "n1", "n5", "n3"]


@pytest.fixture
def six(network, tmp_path):
    put(tmp_path, **{"topology.conf": "SwitchName=left Nodes=n[1-3]\nSwitchName=right Nodes=n[4-6]"
                     "\nSwitchName=top Switches=left,right"})
    return Fleet(network, tmp_path, 6, options=f"{WIDE} --topology {tmp_path}/topology.conf")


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
    put(tmp_path, subnet="\n".join(
        f'{"Hca 1" if name[0] == "n" else "Switch 8"} "{name}"\n{"".join(ports)}'
        for name, ports in records.items()))
    host = network.host("subnet")
    host.spawn("stdbuf", "-oL", "ibsim", "-s", "-n", tmp_path / "subnet").wait_for("ready")

    def discover(*flags):
        put(tmp_path, cabling=host.spawn("ibsim-run", "ibnetdiscover", *flags,
                                         cwd=tmp_path).expect().out)
        return tmp_path / "cabling"
    return discover


def places(document):
    return {node["host"]: (node["rails"][0].get("switch"), node["rails"][0].get("port"))
            for node in document["nodes"]}


def test_only_the_given_pairs_are_tested_and_the_other_nodes_are_skipped(fleet, tmp_path):
    (tmp_path / "pairs").write_bytes(b"# recabled\r\nn4 n2\r\n\r\nN1,n2 # rack 1\r\nn2\tn4")
    document = fleet.measure(f"--pairs-file {tmp_path}/pairs -o {tmp_path}/run.xml")
    assert set(statuses(document)) == {("n1", "n2"), ("n2", "n4")}
    cases = xml.parse(tmp_path / "run.xml").findall(".//testcase[skipped]")
    assert [case.get("name") for case in cases] == ["n3"]


def test_a_given_host_that_has_no_rank_is_named_and_the_run_is_no_pass(fleet, tmp_path):
    put(tmp_path, pairs="n1 n2\nn2 n9")
    document = fleet.measure(f"--pairs-file {tmp_path}/pairs", status=3, hosts=["n1", "n2"])
    (suspect,) = document["suspects"]
    assert suspect["hosts"] == ["n9"] and "is in --pairs-file" in suspect["reason"]
    assert set(statuses(document)) == {("n1", "n2")}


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


@pytest.mark.idle
def test_a_slow_link_between_two_bridges_is_one_suspect_that_names_the_leaf(six, tmp_path):
    six.slow_uplink("50mbit")
    document = six.measure(f"-o {tmp_path}/run.html", status=1, hosts=SHUFFLED)
    (suspect,) = document["suspects"]
    assert (suspect["kind"], suspect["hostlist"], suspect["switch"]) == ("group", "n[4-6]", "right")
    assert "check the uplinks of switch right, or those of left" in suspect["reason"]
    page = (tmp_path / "run.html").read_text()
    assert re.findall(r'<text class="end[^>]*>(n\d)', page)[:6] == "n2 n1 n3 n6 n4 n5".split()
    assert page.count("<path class=leaf") == 2


@pytest.mark.idle
def test_a_bisection_of_shuffled_ranks_fills_the_uplink_and_contention_names_the_leaf(six):
    six.slow_uplink("120mbit")
    document = six.measure("--pairs bisection", status=1, hosts=SHUFFLED,
                           limit="min-bandwidth = 80Mbit/s")
    for column in document["rails"][0]["columns"][1:]:
        assert column["total_of"] == 3 and column["total"] < 1.7 * RATE  # mixed ways give 2.1
    (contention,) = document["contention"]
    assert (contention["switch"], contention["hostlist"]) in [("left", "n[1-3]"),
                                                              ("right", "n[4-6]")]


@pytest.mark.idle
def test_a_leaf_whose_nodes_are_all_slow_is_one_suspect_and_a_lone_node_has_its_switch(six):
    for name in ("n4", "n5", "n6"):
        six.slow_node(name, "25mbit")
    (suspect,) = six.measure(status=1, hosts=SHUFFLED,
                             limit="min-bandwidth = 60Mbit/s")["suspects"]
    assert (suspect["kind"], suspect["hostlist"], suspect["switch"]) == ("group", "n[4-6]", "right")
    assert "check that switch itself" in suspect["reason"]
    run = six.start(hosts=["n1", "n2", "n3", "n5"]).expect(1)
    assert "SUSPECT node n5 on eth0, at right\n" in run.out


@pytest.mark.idle
def test_a_wrong_topology_changes_no_suspect_and_is_said_to_disagree(network, tmp_path):
    fleet = Fleet(network, tmp_path, 4, options=WIDE)
    fleet.slow_uplink("50mbit")
    put(tmp_path, stale="SwitchName=a Nodes=n1\nSwitchName=b Nodes=n[2-4]")
    document = fleet.measure(f"--topology {tmp_path}/stale", status=1)
    assert blamed(document) == [("group", "n3", "n4")] and "switch" not in document["suspects"][0]
    assert "the topology disagrees, as b also has n2" in document["suspects"][0]["reason"]


@pytest.mark.idle
def test_retests_keep_to_the_given_pairs(network, tmp_path):
    fleet = Fleet(network, tmp_path, 4, options=WIDE)
    fleet.slow_node("n4")
    put(tmp_path, pairs="n1 n2\nn3 n4")
    document = fleet.measure(f"--pairs-file {tmp_path}/pairs", status=1)
    assert statuses(document) == {("n1", "n2"): "ok", ("n3", "n4"): "bad"}
    assert blamed(document) == [("link", "n3", "n4")]
    assert "no other given pair tells" in document["suspects"][0]["reason"]
