"""Slingshot and Omni-Path, on the strict provider's modes for cxi and opx."""

import csv

import pytest

from fleet import NO_OUTLIERS, Job
from harness import load_document
from sysfs import Sysfs

BRIEF = "-I 20 --warmup 0"
STEP = {"SLINGSHOT_VNIS": "10,5", "SLINGSHOT_SVC_IDS": "2,2,2,2",
        "SLINGSHOT_DEVICES": "cxi0,cxi1,cxi2,cxi3"}
ANOTHER_STEP = {"SLINGSHOT_VNIS": "11,5"}  # of the same job, whose own VNI is 5


class Node:
    """A host with the adapters of one fabric. A breach during teardown shows only on stderr."""

    def __init__(self, host, sysfs, env):
        self.host, self.sysfs, self.env = host, sysfs, env

    def start(self, line, **env):
        return self.host.start(line, env={**self.env, **env})

    def serve(self, **env):
        return self.start("serve", **env).wait_for("listening")

    def measure(self, line, status=0, **env):
        run = self.start(f"{line} -p {self.env['FI_STRICT_MODE']} --format json", **env)
        assert "breach" not in run.expect(status).err
        return run


@pytest.fixture
def cxi(local, strict, tmp_path):
    return Node(local, Sysfs(local, tmp_path).add_slingshot(),
                {**strict, "FI_STRICT_MODE": "cxi", **STEP})


@pytest.fixture(params=["earlier", "later"])
def opx(request, local, strict, tmp_path, libfabric_version):
    """Two versions whose faults are the running library's, since fabperf goes by that."""
    versions = ["1.17", "2.0"] if libfabric_version < (2, 1) else ["2.1", "2.6"]
    return Node(local, Sysfs(local, tmp_path).add_omni_path(), {
        **strict, "FI_STRICT_MODE": "opx", "FI_STRICT_VERSION": versions[request.param == "later"]})


def check_operations(node, folder, ops, options):
    """Both tests of each operation, at sizes that are injected, and placed out of order."""
    sizes = {op: "8" if op in ("fadd", "cswap") else "8,4k,128k" for op in ops.split()}
    (folder / "ops.ini").write_text("".join(
        f"[{test} {op}]\ntest = {test}\nop = {op}\nsize = {sizes[op]}\n"
        for test in ("lat", "bw") for op in sizes))
    results = node.measure(f"check {folder}/ops.ini {BRIEF} {options}").results
    assert {(each["op"], each["iterations"]) for each in results} == {(op, 20) for op in sizes}


def write_method(node, **env):
    """Of the write latency of lat, and of perftest's front end."""
    path = node.sysfs.root / "perftest.json"
    line = f"ib_write_lat -n 20 -s 4096 --provider {node.env['FI_STRICT_MODE']}"
    passive = node.start(line, **env)
    node.host.wait_for_port(18515)
    node.start(f"{line} 127.0.0.1 --result-file {path}", **env).expect()
    passive.expect()
    results = load_document(path.read_text())["results"]
    results += node.measure(f"lat --op write -S 8,4k -c {BRIEF}", **env).results
    (method,) = {result["settings"]["write_method"] for result in results}
    return method


@pytest.mark.parametrize("options", ["", "--verify"])
def test_cxi_runs_each_operation_and_closes_its_regions_first(cxi, tmp_path, options):
    check_operations(cxi, tmp_path, "send tagged write read fadd cswap", options)


@pytest.mark.parametrize("options", ["", "--verify"])
def test_opx_runs_each_operation_and_gets_its_completions(opx, tmp_path, libfabric_version,
                                                          options):
    writedata = "writedata" if libfabric_version >= (2, 1) else ""
    check_operations(opx, tmp_path, f"send tagged write read fadd cswap {writedata}", options)


def test_cxi_times_a_write_to_its_delivery_unless_writedata_is_enabled(cxi, libfabric_version):
    assert write_method(cxi) == "delivery"
    assert write_method(cxi, FI_CXI_ENABLE_WRITEDATA="1") == (
        "cq_data" if libfabric_version >= (2, 5) else "delivery")


def test_opx_times_a_write_to_its_delivery_before_2_1(opx, libfabric_version):
    assert write_method(opx) == ("cq_data" if libfabric_version >= (2, 1) else "delivery")


@pytest.mark.once
def test_a_latency_of_the_whole_write_says_so_in_a_comparison_and_in_csv(cxi, tmp_path):
    table = cxi.start("compare -p cxi,shm --op write -S 8 -D 1ms --warmup 0 --repeat 2 "
                      f"-o {tmp_path}/run.csv").expect().out
    assert "warning (cxi rdm): latency is of the whole write" in table
    rows = csv.DictReader((tmp_path / "run.csv").read_text().splitlines())
    assert {row["provider"]: row["write_method"] for row in rows if row["test"] == "lat"} == {
        "cxi": "delivery", "shm": "cq_data"}


@pytest.mark.once
def test_writedata_on_cxi_is_refused_with_the_way_to_enable_it(cxi):
    refused = cxi.measure("bw --op writedata -S 8", status=3).result
    assert refused["status"] == "unsupported" and "FI_CXI_ENABLE_WRITEDATA=1" in refused["reason"]


@pytest.mark.once
def test_memory_is_not_polled_for_a_write_whose_end_may_arrive_first(cxi):
    refused = cxi.measure(f"lat --op write --poll-memory -S 4k {BRIEF}", status=3).result
    assert refused["status"] == "unsupported" and "before the rest" in refused["reason"]


@pytest.mark.once
@pytest.mark.parametrize("test, asks", [("bw", False), ("lat", True)])
def test_cxi_is_asked_for_delivery_only_where_the_figure_needs_it(cxi, tmp_path, test, asks):
    cxi.measure(f"{test} --op write -S 4k {BRIEF}", FI_STRICT_TRACE=str(tmp_path / "trace"))
    transfers = (tmp_path / "trace").read_text().splitlines()
    assert transfers.count("write,4096," + "delivery-complete" * asks) >= 19


@pytest.mark.once
def test_cxi_reports_the_bytes_that_its_nic_counted(cxi):
    (device,) = cxi.measure(f"bw -d cxi2 -S 64k {BRIEF}").result["client"]["devices"]
    counted = (cxi.sysfs.telemetry("cxi2") / "hni_sts_tx_ok_octets").read_text().partition("@")[0]
    assert 20 * 65536 <= device["counters"]["bytes_sent"] <= int(counted)


@pytest.mark.any_libfabric
def test_two_job_steps_are_told_of_their_vnis_and_the_way_round_works(cxi):
    serving = cxi.serve(**ANOTHER_STEP)
    reason = cxi.measure(f"lat -S 8 {BRIEF} 127.0.0.1", status=3).result["reason"]
    assert "SLINGSHOT_VNIS=${SLINGSHOT_VNIS#*,}" in reason
    serving.end()
    cxi.serve(SLINGSHOT_VNIS="5")
    assert cxi.measure(f"lat -S 8 {BRIEF} 127.0.0.1", SLINGSHOT_VNIS="5").result["iterations"] == 20


@pytest.mark.once
def test_cxi_outside_a_job_step_says_what_it_lacks(cxi):
    cxi.env = {name: value for name, value in cxi.env.items() if name not in STEP}
    assert "VNI" in cxi.measure("lat -S 8", status=3).result["reason"]


@pytest.mark.once
def test_a_slingshot_cluster_passes_on_every_nic(cxi):
    line = f"cluster --rendezvous 127.0.0.1 -S 4k {BRIEF} {NO_OUTLIERS} --format json"
    job = Job([cxi.start(line, RANK=str(rank), WORLD_SIZE="3") for rank in range(3)])
    assert [row[3] for row in job.expect(0).document["pairs"]] == ["ok"] * 3 * 4


def bytes_sent_by_each_hfi(node):
    return [4 * int((node.sysfs.port(name) / "counters" / "port_xmit_data").read_text())
            for name in ("hfi1_0", "hfi1_1")]


def test_the_adapters_that_d_names_carry_opxs_traffic(opx):
    opx.measure(f"bw -d hfi1_1 -S 64k {BRIEF}")
    first, second = bytes_sent_by_each_hfi(opx)
    assert first == 0 and second >= 20 * 65536
    opx.measure(f"bw -d all --threads 1 -S 64k {BRIEF}")
    assert all(now - before >= 20 * 65536
               for now, before in zip(bytes_sent_by_each_hfi(opx), (first, second)))


@pytest.mark.once
def test_opx_is_said_to_go_through_memory_from_an_adapter_to_itself(opx):
    warnings = opx.measure(f"bw -d all --threads 1 -S 8 {BRIEF}").result["warnings"]
    assert any("goes through shared memory and not the adapter" in each for each in warnings)


@pytest.mark.once
def test_a_unit_that_opx_is_told_to_take_and_lacks_is_named(opx):
    refused = opx.measure("lat -S 8", status=3, FI_OPX_HFI_SELECT="7").result
    assert "FI_OPX_HFI_SELECT=7" in refused["reason"]


def test_opx_talks_between_two_jobs(opx):
    opx.serve(SLURM_JOB_ID="1001")
    result = opx.measure(f"lat -S 8 {BRIEF} 127.0.0.1", SLURM_JOB_ID="1002").result
    assert result["iterations"] == 20


def test_opx_is_compared_only_on_the_endpoint_type_that_it_has(opx):
    rows = opx.measure("compare -S 8 -D 1ms --warmup 0 --repeat 2").document["comparison"]
    assert [(row["provider"], row["endpoint"]) for row in rows] == [("opx", "rdm")]
