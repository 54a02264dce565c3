"""libfabric's real efa provider, on the emulated adapters of tests/soft-efa."""

import csv
import re

import pytest

from fleet import NO_OUTLIERS, SMALL_PATTERNS, VERIFIED_STREAM, Job, check_verified
from harness import FABPERF, PORT, load_document

pytest_plugins = ["efa"]
pytestmark = pytest.mark.permuted

OPS = ["send", "tagged", "write", "writedata", "read", "fadd", "cswap"]
MIB = 1 << 20
PACKET = 8928  # the most that an adapter sends as one message
SIZES = [8, 4096, 20000, MIB]  # inline, one packet, several, and by RDMA where there is any
BRIEF = "-I 10 --warmup 0"

ADAPTER_KINDS = pytest.mark.parametrize(
    "adapters", [{}, {"SOFT_EFA_REORDER": "1"}, {"SOFT_EFA_GENERATION": "0"}],
    ids=["as on a p5", "reordering", "without RDMA"])


def sizes_of(op):
    return [8] if op in ("fadd", "cswap") else SIZES


def run_every_operation(hosts, folder, options="", status=0):
    """Each operation in both tests, under --verify. Gives the run."""
    client, server = hosts
    (folder / "matrix.ini").write_text("".join(
        f"[{test} {op}]\ntest = {test}\nop = {op}\nsize = {','.join(map(str, sizes_of(op)))}\n"
        for test in ("lat", "bw") for op in OPS))
    serving = server.serve()
    run = client.measure(f"check {folder}/matrix.ini -p efa -c {BRIEF} {options}", server.address,
                         status=status)
    assert "soft-efa:" not in run.err + serving.err
    return run


@ADAPTER_KINDS
def test_every_operation_arrives_intact(efa, tmp_path, adapters):
    results = run_every_operation(efa(2, **adapters), tmp_path).results
    assert [(each["test"], each["op"], each["size"]) for each in results] == [
        (test, op, size) for test in ("lat", "bw") for op in OPS for size in sizes_of(op)]
    assert {(each["fabric"], each["iterations"], each["corrupt"]) for each in results} == {
        ("efa", 10, 0)}


@ADAPTER_KINDS
def test_efa_direct_does_what_the_adapter_can_and_names_what_it_cannot(efa, tmp_path, adapters,
                                                                       libfabric_version):
    run = run_every_operation(efa(2, **adapters), tmp_path, "--fabric efa-direct", status=3)
    if libfabric_version < (2, 1):
        assert all("has no fabric 'efa-direct'" in each["reason"] for each in run.results)
        return
    able = ["send"] + ([] if "SOFT_EFA_GENERATION" in adapters else ["write", "writedata", "read"])
    for each in run.results:
        if each["op"] not in able:
            assert each["status"] == "unsupported" and "has no fabric" not in each["reason"]
            assert "efa-direct" in each["reason"] and each["op"] in each["reason"]
        elif each["op"] == "send" and each["size"] > PACKET:
            assert each["status"] == "unsupported" and f"at most {PACKET} B" in each["reason"]
        else:
            assert (each["fabric"], each["iterations"], each["corrupt"]) == ("efa-direct", 10, 0)


@pytest.mark.parametrize("test", ["lat", "bw"])
def test_with_no_options_every_default_size_crosses_the_adapters(efa, test):
    client, server = efa(2)
    server.serve()
    results = client.measure(f"{test} {BRIEF}", server.address).results
    assert [(each["provider"], each["size"]) for each in results] == [
        ("efa", size) for size in (8, 256, 4096, 65536, MIB)]
    assert client.bytes_sent()[0] >= 10 * sum(each["size"] for each in results)


def test_all_tests_each_adapter_of_a_node_and_not_its_shared_memory(efa):
    (node,) = efa(1)
    result = node.measure(f"bw -d all --threads 1 -S 64k {BRIEF}").result
    assert [device["name"] for device in result["client"]["devices"]] == node.adapters
    assert min(node.bytes_sent()) >= 10 * 65536


@pytest.mark.parametrize("options, shm, by_memory", [
    ("", "1", True), ("", "no", False), ("-e dgram", "1", False)])
def test_a_figure_is_said_to_be_of_efas_shared_memory_only_if_it_is(efa, options, shm, by_memory):
    (node,) = efa(1)
    result = node.measure(f"lat -p efa -S 4k {BRIEF} {options}",
                          env={"FI_EFA_ENABLE_SHM_TRANSFER": shm}).result
    assert (sum(node.bytes_sent()) < 10 * 4096) == by_memory
    assert any("through shared memory" in warning for warning in result["warnings"]) == by_memory


def test_the_fi_pingpong_front_end_says_when_it_went_through_shared_memory(efa):
    (node,) = efa(1)
    line = "fi_pingpong -p efa -f efa -e rdm -S 4096 -I 10"
    passive = node.start(line)
    node.wait_for_port(47592)
    active = node.start(line, node.address)
    assert all("through shared memory" in end.expect().err for end in (active, passive))
    assert sum(node.bytes_sent()) < 10 * 4096


def test_shared_memory_at_one_end_only_is_not_used_or_is_named_as_the_fault(efa,
                                                                            libfabric_version):
    (node,) = efa(1)
    node.serve()
    is_dead = libfabric_version >= (2, 0)
    result = node.measure(f"lat -p efa -S 4k {BRIEF} --timeout {3 if is_dead else 30}",
                          node.address, status=3 if is_dead else 0,
                          env={"FI_EFA_ENABLE_SHM_TRANSFER": "1"}).result
    if is_dead:
        assert "give both ends the same FI_EFA_ENABLE_SHM_TRANSFER" in result["reason"]
    else:
        assert sum(node.bytes_sent()) >= 10 * 4096
        assert not any("through shared memory" in warning for warning in result["warnings"])


def test_a_fabric_that_is_given_as_a_provider_is_pointed_to_its_option(efa, libfabric_version):
    (node,) = efa(1)
    reason = node.measure("lat -p efa-direct", status=3).result["reason"]
    assert ("-p efa --fabric efa-direct" in reason) == (libfabric_version >= (2, 1))


def test_an_option_that_efa_cannot_honour_is_refused_with_the_reason(efa, libfabric_version):
    (node,) = efa(1)
    line = f"lat -p efa -S 8 {BRIEF}"
    assert "--traffic-class" in node.measure(f"{line} --traffic-class 4", status=3).result["reason"]
    refused = node.measure(f"{line} --wait block", status=3,
                           env={"FI_EFA_ENABLE_SHM_TRANSFER": "1"})
    assert "FI_EFA_ENABLE_SHM_TRANSFER" in refused.result["reason"]
    node.measure(f"{line} --wait block", status=0 if libfabric_version >= (2, 5) else 3)


def test_compare_has_a_row_for_each_fabric_at_the_size_that_it_carries(efa, tmp_path,
                                                                       libfabric_version):
    client, server = efa(2)
    server.serve()
    run = client.measure("compare -p efa -e rdm -D 2ms --warmup 0 --repeat 2 "
                         f"-o {tmp_path}/run.csv -o {tmp_path}/run.prom", server.address)
    direct = {"efa-direct": PACKET} if libfabric_version >= (2, 1) else {}
    assert {row["fabric"]: row["bandwidth"]["size"] for row in run.document["comparison"]} == {
        "efa": MIB, **direct}
    fabrics = [result["fabric"] for result in run.results]
    rows = csv.DictReader((tmp_path / "run.csv").read_text().splitlines())
    assert [row["fabric"] for row in rows] == fabrics
    assert re.findall(r'^fabperf_test_ok.*fabric="(.*?)"', (tmp_path / "run.prom").read_text(),
                      re.MULTILINE) == fabrics


def start_cluster(nodes, options):
    line = f"cluster --rendezvous 127.0.0.1:{PORT} {BRIEF} {NO_OUTLIERS} {options}"
    return Job([node.start(line, env={"RANK": str(rank), "WORLD_SIZE": str(len(nodes))})
                for rank, node in enumerate(nodes)])


def test_a_cluster_on_efa_direct_names_it_and_passes_at_its_largest_size(efa, libfabric_version):
    job = start_cluster(efa(2, SOFT_EFA_DEVICES="1"), "--fabric efa-direct")
    if libfabric_version < (2, 1):
        assert "has no fabric 'efa-direct'" in " ".join(job.expect(3).out.split())
    else:
        table = job.expect(0).out
        assert "efa-direct on rdmap79s0" in table and f"[bandwidth] {PACKET} B" in table


def test_a_healthy_cluster_of_three_passes_on_every_rail(efa):
    nodes = efa(3)
    document = start_cluster(nodes, "--format json").expect(0).document
    assert [row[3] for row in document["pairs"]] == ["ok"] * 3 * len(nodes[0].adapters)
    assert min(sent for node in nodes for sent in node.bytes_sent()) >= 2 * 10 * MIB


@pytest.mark.permuted
@pytest.mark.parametrize("pattern, op, count, flows", SMALL_PATTERNS)
def test_each_pattern_runs_verified(efa, tmp_path, pattern, op, count, flows):
    """The ring has two rails together."""
    rails = 2 if pattern == "ring" else 1
    nodes = efa(count, SOFT_EFA_REORDER="1", SOFT_EFA_DEVICES=str(rails))
    (tmp_path / "site.ini").write_text(VERIFIED_STREAM)
    document = start_cluster(nodes, f"{tmp_path}/site.ini --pattern {pattern} --op {op} "
                             "--rails together --timeout 30 --format json").expect(0).document
    check_verified(document, pattern, flows)
    assert document["results"][0]["domain"] == ",".join(nodes[0].adapters[:rails])


@pytest.mark.parametrize("ours_serves", [True, False], ids=["as server", "as client"])
def test_the_front_end_pairs_with_stock_fi_pingpong(efa, need, ours_serves):
    need("fi_pingpong")
    client, server = efa(2)
    ours, stock, line = [FABPERF, "fi_pingpong"], ["fi_pingpong"], "-e rdm -p efa -c -I 3".split()
    passive = server.spawn(*(ours if ours_serves else stock), *line)
    server.wait_for_port(47592)
    active = client.spawn(*(stock if ours_serves else ours), *line, server.address)
    tables = [[row[:33] for row in end.expect().out.splitlines()] for end in (active, passive)]
    assert tables[0] == tables[1] and len(tables[0]) > 4


def test_where_libfabric_breaks_the_stock_tools_prefix_the_front_end_says_so(efa, need,
                                                                             libfabric_version):
    need("fi_pingpong")
    client, server = efa(2)
    line = "-e rdm -p efa -m tagged -c -S 64 -I 3"
    server.spawn("fi_pingpong", *line.split())
    server.wait_for_port(47592)
    run = client.start(f"fi_pingpong {line}", server.address).wait()
    is_broken = libfabric_version >= (2, 6)
    assert (run.status != 0, "FI_MSG_PREFIX" in run.err) == (is_broken, is_broken), run


@pytest.mark.parametrize("tool", ["ib_write_bw", "ib_write_lat"])
def test_perftests_write_tools_run_under_fi_provider(efa, tmp_path, tool):
    client, server = efa(2)
    passive = server.start(f"{tool} -n 20", env={"FI_PROVIDER": "efa"})
    server.wait_for_port(18515)
    client.start(f"{tool} -n 20 {server.address} --result-file {tmp_path}/own.json",
                 env={"FI_PROVIDER": "efa"}).expect()
    passive.expect()
    (result,) = load_document((tmp_path / "own.json").read_text())["results"]
    assert (result["provider"], result["op"], result["iterations"]) == ("efa", "write", 20)
    assert client.bytes_sent()[0] >= 20 * result["size"]
