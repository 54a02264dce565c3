"""GPU memory: each kind on its stand-in runtime, and CUDA on a real driver where there is one."""

import json
import re
import shlex
import subprocess

import pytest

from conftest import unavailable
from fleet import NO_OUTLIERS, Job
from harness import BUILD, FABPERF, ROOT
from pcie import ACS_REDIRECTS, KINDS, VISIBLE, Tree, dgx_h100, stand_in
from sysfs import DGX_RAILS, Sysfs, put

CHECK = BUILD / "tests" / "gpu" / "check"
OPS = ["send", "tagged", "write", "writedata", "read"]
SHORT = "-p strict -I 12 --warmup 0"
TWO_GPUS = "ffff:10,ffff:2b"


def gpus(result, end="client"):
    return [device["gpu"] for device in result[end]["devices"]]


def write_sections(path, sections):
    path.write_text("".join(f"[{name}]\n" + "\n".join(keys.split()) + "\n"
                            for name, keys in sections.items()))
    return path


@pytest.mark.once
def test_the_cuda_kind_lists_allocates_copies_and_exports_on_a_real_driver(local):
    run = local.spawn(CHECK, "cuda").wait(600)
    if run.status == 77:
        pytest.skip(run.out.strip())  # the one test that may skip in CI, which has no GPU
    assert "copied" in run.expect(0).out


@pytest.mark.any_libfabric
@pytest.mark.parametrize("kind", KINDS)
def test_the_gpu_check_passes_on_each_stand_in(local, kind):
    out = local.spawn(CHECK, kind, env=stand_in(kind, STAND_IN_GPUS=TWO_GPUS)).expect(0).out
    assert "GPU 1: Stand-in GPU 1 at ffff:2b:00.0" in out and out.count("exported") == 4


@pytest.mark.once
def test_the_gpu_check_skips_without_a_gpu_and_fails_on_a_driver_that_does_not_start(local):
    local.spawn(CHECK, "cuda", env=stand_in("cuda", CUDA_VISIBLE_DEVICES="7")).expect(77)
    out = local.spawn(CHECK, "cuda", env=stand_in("cuda", STAND_IN_NOT_READY="1")).expect(1).out
    assert re.search("CUDA cannot start: system not yet initialized; .*nvidia-fabricmanager", out)


@pytest.mark.once
@pytest.mark.parametrize("kind, header, maker, mistakes", [
    ("rocm", "hsa_api.h", "hsa/hsa_ext_amd.h", {
        "0xa006": "0xa007", "uint32_t flags": "uint64_t flags", "uint64_t handle": "int handle"}),
    ("ze", "ze_api.h", "level_zero/ze_api.h", {
        "0x1a": "0x19", "size_t alignment,": "", "rest[96], name[256]": "name[256], rest[96]"})])
def test_a_declaration_that_differs_from_the_maker_s_does_not_compile(
        tmp_path, kind, header, maker, mistakes):
    def compile_with(text):
        put(tmp_path / "fabric", **{header: text})
        return subprocess.run(["cc", "-fsyntax-only", "-include", maker, f"-I{tmp_path}",
                               f"-I{ROOT}/include", ROOT / "tests" / "gpu" / f"{kind}.c"],
                              capture_output=True, text=True).stderr

    right = (ROOT / "include" / "fabric" / header).read_text()
    complaints = compile_with(right)
    if f"{maker}: No such file" in complaints:
        unavailable(f"{maker} is not installed")
    assert not complaints
    for old, new in mistakes.items():
        assert "differs from the maker" in compile_with(right.replace(old, new)), old


@pytest.mark.parametrize("kind", [
    "cuda", *(pytest.param(kind, marks=pytest.mark.permuted) for kind in KINDS[1:])])
def test_every_operation_runs_verified_and_the_cpu_never_touches_the_memory(
        local, tmp_path, libfabric_version, kind):
    sections = {f"{test}-{op}": f"test={test} op={op}" for test in ("lat", "bw") for op in OPS}
    sections.update(both="test=bw op=write bidirectional=yes", threads="test=bw threads=2",
                    delivery="test=lat op=write await-delivery=yes",
                    plain="test=bw op=read verify=no", short="test=bw size=3")
    file = write_sections(tmp_path / "ops.ini", {
        "defaults": f"memory={kind}:1 verify=yes size=5000 iterations=4", **sections})
    results = local.measure(f"check {file} -p strict --warmup 0",
                            env=stand_in(kind, STAND_IN_GPUS=TWO_GPUS)).results
    assert [result["section"] for result in results] == [*sections]
    for result in results:
        assert result["settings"]["verify"] == (result["section"] != "plain")
        for end in "client", "server":
            (gpu,) = gpus(result, end)
            assert (result[end]["memory"], result[end]["gpu"], gpu["number"], gpu["bus_id"]) == (
                kind, "Stand-in GPU 1", 1, "ffff:2b:00.0")
            assert gpu["registration"] == ("dma-buf" if libfabric_version >= (1, 20) else "address")


@pytest.mark.once
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("test, op", [("lat", "send"), ("bw", "write"), ("bw", "read")])
def test_corruption_in_gpu_memory_names_the_message_and_the_byte(local, kind, test, op):
    env = stand_in(kind, FI_STRICT_FAULT="corrupt:5", FI_STRICT_FAULT_MIN_SIZE="100",
                   FI_STRICT_FAULT_OFFSET="77")
    run = local.measure(f"{test} {SHORT} --op {op} -c -S 200 --memory {kind}", status=4, env=env)
    assert re.search(r"(message|read) 5, byte 77 ", run.err), run


@pytest.mark.any_libfabric
@pytest.mark.parametrize("line", [
    "bw --peer-memory host", "lat --peer-memory host", "bw --op read --peer-memory host",
    "bw --op write --reverse --peer-memory host", "bw --op read --reverse --peer-memory host"])
def test_a_copy_that_fails_is_not_taken_for_corruption(local, line):
    run = local.measure(f"{line} {SHORT} -c -S 200 --memory cuda", status=3,
                        env=stand_in("cuda", STAND_IN_FAILED_COPY="4"))
    assert "CUDA cannot copy" in run.result["reason"]


@pytest.mark.once
@pytest.mark.parametrize("arguments, client, server", [
    ("--cuda 1", 1, None), ("--peer-cuda 1", None, 1), ("--memory cuda:1 --peer-cuda 0", 1, 0),
    ("--memory CUDA:FFFF:2B:00.0 --peer-memory host", 1, None), ("--peer-memory cuda", None, 0)])
def test_each_end_takes_the_memory_that_it_was_given(local, arguments, client, server):
    result = local.measure(f"bw {SHORT} -S 8 {arguments}",
                           env=stand_in("cuda", STAND_IN_GPUS=TWO_GPUS)).result
    assert [result[end]["devices"][0].get("gpu", {}).get("number")
            for end in ("client", "server")] == [client, server]


@pytest.mark.once
def test_the_command_line_s_memory_overrules_the_file_s_cuda(local, tmp_path):
    file = write_sections(tmp_path / "old.ini", {"old": "test=bw size=8 cuda=0"})
    result = local.measure(f"check {file} {SHORT} --memory ze", env=stand_in("ze")).result
    assert (result["client"]["memory"], result["server"]["memory"]) == ("ze", "ze")


@pytest.mark.once
def test_the_heading_names_the_gpu_in_place_of_a_page_size(local):
    out = local.run(f"bw {SHORT} -S 4k --cuda 0", env=stand_in("cuda")).expect(0).out
    client, server = out.splitlines()[1:3]
    assert "memory of Stand-in GPU 0: GPU 0 (ffff:00:00.0)" in client
    assert "pages" not in client and "pages" in server


@pytest.mark.once
def test_bad_choices_of_memory_are_refused(local):
    refusals = {"bw --memory hip": "host, cuda, rocm or ze", "bw --memory host:0": "no number",
                "bw --memory rocm:": "number or PCI", "bw --memory ze:00:20.0": "number or PCI",
                "bw --memory cuda:1024": "number or PCI", "bw --memory ze --cuda 0": "only one",
                "bw --peer-cuda 0 --peer-memory ze": "only one",
                "bw --memory ze -e dgram": "datagram", "lat --memory rocm --op fadd": "atomics",
                "serve --allow cuda,host": "cuda, rocm"}
    for run, words in [(local.start(line), words) for line, words in refusals.items()]:
        assert words in run.expect(2).err


@pytest.mark.once
@pytest.mark.parametrize("kind, title, option, cure", [
    ("cuda", "CUDA", "--with-cuda", "nvidia-peermem"), ("rocm", "ROCm", "--with-rocr", "amdgpu"),
    ("ze", "Level Zero", "--with-ze", "CONFIG_PCI_P2PDMA")])
def test_each_failure_has_its_cause_and_its_cure(local, tmp_path, kind, title, option, cure):
    put(tmp_path, **{library.name: "" for library in (BUILD / "tests" / kind).glob("lib*")})
    failures = [
        ("", {"LD_LIBRARY_PATH": str(tmp_path)}, "runtime cannot be loaded .*; install"),
        ("", {VISIBLE[kind]: "7"}, f"{title} finds no GPU under {VISIBLE[kind]}=7; check"),
        (":1", {}, f"{title} has no GPU 1 among the 1 "),
        (":01:00.0", {}, f"{title} has no GPU 0000:01:00.0 among"),
        (" --footprint 512M", {}, f"GPU 0: {title} cannot allocate .*: out of memory"),
        ("", {"FI_STRICT_GPU": "unbuilt"}, f"built without {title}.* configured {option}"),
        ("", {"FI_STRICT_GPU": "none"}, rf"dma-buf \(.+\) or through peer memory \(.+\); .*{cure}"),
        (" -p udp", {}, r"udp cannot do GPU memory \(FI_HMEM\)")]
    for more, env, words in failures:
        run = local.measure(f"bw {SHORT} -S 8 --memory {kind}{more}", status=3,
                            env={**stand_in(kind), **env})
        assert re.search(words, run.result["reason"]), run


def test_a_real_libfabric_that_was_built_without_the_kind_is_named(local):
    run = local.measure("bw -p shm -S 8 --memory cuda", env=stand_in("cuda"), status=3)
    assert "built without CUDA" in run.result["reason"]


@pytest.mark.once
def test_with_no_provider_named_the_cause_is_that_of_the_device_s_own(local, tmp_path):
    Sysfs(local, tmp_path).add_omni_path()
    run = local.measure("bw -d hfi1_1 -S 8 --memory cuda", status=3,
                        env=stand_in("cuda", FI_STRICT_MODE="opx"))
    assert re.search("opx cannot do GPU memory .* built without CUDA", run.err), run


@pytest.mark.once
def test_verbs_names_a_device_that_it_offers_no_gpu_memory_on(guest):
    run = guest.sh(f"LD_LIBRARY_PATH={stand_in('cuda')['LD_LIBRARY_PATH']} "
                   "fabperf bw -p verbs -d rxe0 --memory cuda --timeout 60").expect(3)
    assert re.search("whose name holds mlx.*, and rxe0 does not", run.err), run


@pytest.mark.permuted
@pytest.mark.parametrize("env", [{"STAND_IN_NO_DMABUF": "1"}, {"FI_STRICT_GPU": "address"}])
def test_where_a_dma_buf_cannot_be_had_or_used_memory_is_registered_by_address(local, env):
    result = local.measure(f"bw {SHORT} -S 8 -c --memory rocm", env=stand_in("rocm", **env)).result
    assert gpus(result)[0]["registration"] == "address"


@pytest.mark.once
@pytest.mark.parametrize("op", ["send", "read"])
@pytest.mark.parametrize("preset", [{}, {"MLX5_SCATTER_TO_CQE": "1"}])
def test_mlx5_is_kept_from_copying_small_payloads_to_a_gpu_with_the_cpu(local, op, preset):
    local.measure(f"lat {SHORT} --op {op} -S 8 -c --memory cuda",
                  env=stand_in("cuda", FI_STRICT_DEVICES="mlx5_0", **preset))


@pytest.mark.once
@pytest.mark.parametrize("gpu", [{}, {"STAND_IN_GB200": "1"}])
def test_a_dma_buf_has_the_pcie_mapping_where_the_gpu_takes_it(local, gpu):
    out = local.spawn(CHECK, "cuda", env=stand_in("cuda", **gpu)).expect().out
    assert out.count("exported as a dma-buf") == 2


@pytest.mark.parametrize("op", ["send", "write"])
def test_efa_s_sends_keep_gdrcopy_which_a_dma_buf_would_lose(local, libfabric_version, op):
    result = local.measure(f"bw -p efa -I 4 --warmup 0 -S 8 --op {op} --memory cuda",
                           env=stand_in("cuda", FI_STRICT_MODE="efa")).result
    by_dmabuf = op == "write" and libfabric_version >= (1, 20)
    assert gpus(result)[0]["registration"] == ("dma-buf" if by_dmabuf else "address")


@pytest.mark.once
def test_a_server_grants_each_kind_by_name(local):
    env = stand_in("rocm")
    for port, allowed in enumerate(["", "--allow cuda,ze", "--allow rocm --allow ze"], 7000):
        local.serve(f"-P {port} {allowed}", env=env)
        is_granted = "rocm" in allowed
        run = local.measure(f"bw {SHORT} -S 8 --peer-memory rocm -P {port} 127.0.0.1", env=env,
                            status=0 if is_granted else 3)
        assert run.result["server"]["memory"] == "rocm" if is_granted else "--allow rocm" in run.err
        assert ("gpus" in json.loads(local.measure(f"info -P {port} 127.0.0.1").out)) == is_granted
    assert "--allow cuda" in local.measure(f"bw {SHORT} --peer-cuda 0 -P 7002 127.0.0.1", env=env,
                                           status=3).err


def pairing(host, env):
    """The number of each adapter's GPU and the path to it, as info has them."""
    survey = json.loads(host.measure("info -p strict", env=env).out)
    return {row.get("device"): (row["number"], row.get("path")) for row in survey["gpus"]}


@pytest.mark.any_libfabric
def test_on_a_dgx_each_rail_takes_the_gpu_on_its_switch(local, tmp_path):
    env = dgx_h100(local, tmp_path).env()
    paired = pairing(local, env)
    assert [paired[rail] for rail in DGX_RAILS] == [(gpu, "same switch") for gpu in range(8)]
    assert paired["mlx5_7"] == (4, "same socket")
    assert re.search(r"mlx5_9 +cuda:5 +\S+:a1:00\.0 +same switch +32.0 GT/s PCIe x16 .* GPU 5\n",
                     local.run("info -p strict", env=env).expect(0).out)

    result = local.measure(f"bw {SHORT} -S 64 -c -d mlx5_9,mlx5_3 --threads 1 --memory cuda",
                           env=env).result
    assert [(gpu["number"], gpu["path"]) for gpu in gpus(result, "server")] == [
        (5, "same switch"), (1, "same switch")]
    assert "another socket" not in str(result.get("warnings"))


@pytest.mark.once
@pytest.mark.parametrize("kind", KINDS)
def test_gpus_are_matched_by_address_when_their_numbers_change(local, tmp_path, kind):
    paired = pairing(local, dgx_h100(local, tmp_path).env(kind, **{VISIBLE[kind]: "6,1"}))
    assert (paired["mlx5_10"], paired["mlx5_3"], paired["mlx5_0"]) == (
        (0, "same switch"), (1, "same switch"), (1, "same socket"))


@pytest.mark.once
def test_on_a_p5_four_adapters_share_each_gpu(local, tmp_path):
    switches = [[*(f"rdmap{79 + 17 * gpu + i}s0" for i in range(4)), gpu] for gpu in range(8)]
    tree = Tree(local, tmp_path, [switches[:4], switches[4:]])
    assert pairing(local, tree.add_adapters(driver="efa", link_layer="Unknown").env()) == {
        name: (gpu, "same switch") for *names, gpu in switches for name in names}


@pytest.mark.once
def test_adapters_on_a_socket_without_gpus_take_those_that_are_left_and_say_so(local, tmp_path):
    tree = Tree(local, tmp_path, [["mlx5_0", "mlx5_1"], [["mlx5_2", 0, 1], ["mlx5_3", 2, 3]]])
    env = tree.add_adapters().env()
    assert pairing(local, env) == {"mlx5_0": (1, "across sockets"), "mlx5_1": (3, "across sockets"),
                                   "mlx5_2": (0, "same switch"), "mlx5_3": (2, "same switch")}
    run = local.measure(f"bw {SHORT} -S 8 -d mlx5_1 --memory cuda", env=env)
    assert gpus(run.result)[0]["number"] == 3
    assert "mlx5_1 at the client has its GPU on another socket" in run.err


@pytest.mark.once
def test_where_no_tree_is_known_the_gpus_are_shared_out_in_turn(local):
    env = stand_in("cuda", STAND_IN_GPUS=TWO_GPUS, FI_STRICT_DEVICES="a,b,c")
    result = local.measure(f"bw {SHORT} -S 8 -d a,b,c --threads 1 --memory cuda", env=env).result
    assert [(gpu["number"], gpu.get("path")) for gpu in gpus(result)] == [
        (0, None), (1, None), (0, None)]


@pytest.mark.once
def test_acs_is_read_from_the_switch_or_else_from_the_iommu_s_groups(local, tmp_path):
    tree = Tree(local, tmp_path, [[[f"mlx5_{i}", i] for i in range(5)]]).add_adapters()
    for name, control in {"mlx5_0": 0, 0: ACS_REDIRECTS, "mlx5_1": 0, 1: 1}.items():
        tree.set_acs(name, control)
    for name, group, kind in [("mlx5_1", 1, "DMA"), (1, 2, "DMA"), ("mlx5_2", 3, "DMA-FQ"),
                              (2, 4, "DMA-FQ"), ("mlx5_3", 5, "identity"), (3, 5, "identity")]:
        tree.set_iommu(name, group, kind)
    rows = json.loads(local.measure("info -p strict", env=tree.env()).out)["gpus"]
    assert [(row.get("acs"), row["iommu"]) for row in rows] == [
        ("on", "off"), ("off", "on"), ("on at boot", "on"), ("off at boot", "passthrough"),
        (None, "off")]


@pytest.mark.once
def test_a_size_that_the_provider_may_copy_through_the_host_gets_a_warning(local, tmp_path):
    Tree(local, tmp_path, [[0]]).sysfs.add_slingshot()
    env = stand_in("rocm", FI_STRICT_MODE="cxi", SLINGSHOT_VNIS="7", SLINGSHOT_SVC_IDS="5",
                   SLINGSHOT_DEVICES="cxi0")
    results = local.measure("bw -p cxi -d cxi0 -I 12 --warmup 0 -S 192,193 --memory rocm",
                            env=env).results
    assert ["through host memory at sizes up to 192 B" in str(result["warnings"])
            for result in results] == [True, False]


def start_ranks(host, arguments, envs):
    """Hosts n0, n1 ... share a network namespace, since strict reaches no further."""
    return Job([host.spawn(
        "unshare", "--uts", "sh", "-ec", f'hostname n{rank}; exec "$@"', "sh", FABPERF, "cluster",
        *f"{arguments} --rendezvous 127.0.0.1 --format json".split(),
        env={"RANK": str(rank), "WORLD_SIZE": str(len(envs)), **env})
        for rank, env in enumerate(envs)])


@pytest.mark.once
@pytest.mark.parametrize("kind", KINDS)
def test_a_cluster_run_tests_each_rail_with_its_own_gpu(local, tmp_path, kind):
    tree = Tree(local, tmp_path, [[["mlx5_0", 1]], [["mlx5_1", 0]]]).add_adapters()
    file = write_sections(tmp_path / "site.ini", {"gpu": "test=bw op=write size=4k verify=yes"})
    document = start_ranks(local, f"{file} {SHORT} -d all --memory {kind} {NO_OUTLIERS}",
                           [tree.env(kind)] * 2).expect(0).document
    for node in document["nodes"]:
        assert [(rail["setup"]["domain"], rail["setup"]["memory"], gpus(rail, "setup")[0]["number"])
                for rail in node["rails"]] == [("mlx5_0", kind, 1), ("mlx5_1", kind, 0)]


@pytest.mark.once
@pytest.mark.idle
def test_a_pattern_takes_one_kind_of_memory_and_does_not_blame_it_for_another_lack(local, tmp_path):
    file = write_sections(tmp_path / "site.ini", {"gpu": "test=bw size=4k duration=200ms"})
    line, envs = f"{file} -p strict {NO_OUTLIERS} --pattern", [stand_in("ze")] * 2
    nodes = start_ranks(local, f"{line} bisection --memory ze", envs).expect(0).document["nodes"]
    assert [node["rails"][0]["setup"]["memory"] for node in nodes] == ["ze", "ze"]
    assert "FI_DIRECTED_RECV" in start_ranks(local, f"{line} ring --memory ze", envs).expect(3).err
    refusal = local.run(f"cluster {line} ring --cuda 0 --dry-run --nodes 4").expect(2)
    assert "one kind of memory" in refusal.err


@pytest.mark.once
def test_a_suspect_s_commands_work_as_printed(local, tmp_path):
    env = stand_in("cuda")
    corrupting = {**env, "FI_STRICT_FAULT": "corrupt:2", "FI_STRICT_FAULT_MIN_SIZE": "100"}
    file = write_sections(tmp_path / "site.ini", {"gpu": "test=bw size=4k verify=yes memory=cuda"})
    document = start_ranks(local, f"{file} {SHORT} {NO_OUTLIERS}",
                           [env, env, corrupting]).expect(4).document
    (suspect,) = document["suspects"]
    serve, test = (shlex.split(each["command"])[1:] for each in suspect["reproduce"])
    server = local.start(*serve, env=env).wait_for("listening")
    result = local.measure(*test[:-1], "127.0.0.1", env=env).result
    assert (result["client"]["memory"], result["server"]["memory"]) == ("cuda", "cuda")
    server.expect(0)


@pytest.mark.once
@pytest.mark.idle
@pytest.mark.parametrize("slow, words", [
    ("gpu", "GPU memory is slow and host memory is not, .*; n2 has GPU 0 .0001:a1:00.0, "
            "same switch., PCIe link 32.0 GT/s PCIe x4, ACS on, IOMMU on"),
    ("all", "host memory is slow too, at [^;]*$")], ids=["gpu", "all"])
def test_a_suspect_says_whether_host_memory_is_slow_too(local, tmp_path, slow, words):
    tree = Tree(local, tmp_path, [[["mlx5_0", 0]]]).add_adapters()
    tree.set_acs(0, ACS_REDIRECTS)
    tree.set_iommu(0, 1, "DMA")
    put(tree.functions / tree.addresses[0], current_link_width=4)
    envs = [tree.env(), tree.env(), tree.env(FI_STRICT_SLOW_READS=slow)]  # at most 218 kB/s
    file = write_sections(tmp_path / "site.ini", {  # paced, so that no busy CPU can excuse it
        "gpu": "test=bw op=read size=64k iterations=1 rate=1GB/s memory=cuda "
               "min-bandwidth=250kB/s"})
    (suspect,) = start_ranks(local, f"{file} -p strict --warmup 0 {NO_OUTLIERS}",
                             envs).expect(1).document["suspects"]
    assert suspect["hosts"] == ["n2"] and re.search(words, suspect["reason"]), suspect["reason"]


def run_perftest(host, flags, env, status=0):
    line = f"ib_write_bw --provider strict -s 4096 -n 12 {flags}"
    server = host.start(line, env=env)
    return [end.expect(status) for end in (host.start(f"{line} 127.0.0.1", env=env), server)]


@pytest.mark.once
@pytest.mark.parametrize("kind, flag", [
    ("cuda", "--use_cuda=1"), ("cuda", "--use_cuda_bus_id 0000FFFF:2B:00.0"),
    ("rocm", "--use_rocm=1")])
def test_perftest_s_flags_choose_the_gpu_and_print_what_scripts_look_for(local, kind, flag):
    for end in run_perftest(local, flag, stand_in(kind, STAND_IN_GPUS=TWO_GPUS)):
        assert "GPU 1 (ffff:2b:00.0)" in end.out and "bytes of GPU buffer" in end.out
        assert not re.search("(?i)error|fail", end.out + end.err)
        assert len(next(line for line in end.out.splitlines() if "4096" in line).split()) == 5


@pytest.mark.permuted
@pytest.mark.parametrize("kind", ["cuda", "rocm"])
def test_perftest_s_dmabuf_flags_allow_no_other_way(local, libfabric_version, kind):
    flags = f"--use_{kind}=0 --use_{kind}_dmabuf"
    client, _ = run_perftest(local, flags, stand_in(kind, STAND_IN_NO_DMABUF="1"), status=3)
    assert "as a dma-buf" in client.err
    if libfabric_version >= (1, 20):
        assert all("registered by dma-buf" in end.out
                   for end in run_perftest(local, flags, stand_in(kind)))
