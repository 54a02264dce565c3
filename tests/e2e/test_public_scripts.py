"""What vendors' and sites' public scripts run, and how they read the answer.

The commands are theirs, but for smaller figures. tcp, on an interface that is made to look
like a RoCE port, stands in for verbs. With GPUs it is the strict provider, on stand-in runtimes.
"""

import json
import os
import re
import sys

import pytest

from harness import FABPERF
from pcie import stand_in
from sysfs import ETHERNET_100, Sysfs, put
from test_perftest import TOOLS, rows

pytest_plugins = ["efa"]
pytestmark = pytest.mark.once


class Script:
    """Runs lines with a shell, which finds fabperf under the stock tools' names."""

    def __init__(self, hosts, folder, provider):
        self.hosts, self.folder = hosts, folder
        self.for_busy_cores = "--timeout 60" + (" -e" if provider == "tcp" else "")
        self.env = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "FI_PROVIDER": provider}
        (folder / "bin").mkdir()
        for name in [*TOOLS, "ib_write_bw_nongdr"]:
            (folder / "bin" / name).symlink_to(FABPERF)

    def start(self, host, line, **env):
        return host.spawn("sh", "-c", f"{line} {self.for_busy_cores} 2>&1", cwd=self.folder,
                          env={**self.env, **env})

    def start_both(self, line, server_flags="", **env):
        client, server = self.hosts
        return [self.start(client, f"{line} {server.address}", **env),
                self.start(server, f"{line} {server_flags}", **env)]

    def run(self, line, server_flags="", **env):
        """Gives all that the client printed, and all that the server did."""
        return [end.expect(0).out for end in self.start_both(line, server_flags, **env)]


@pytest.fixture
def script(pair, tmp_path):
    for host in pair:
        sysfs = Sysfs(host, tmp_path)
        sysfs.add_port("mlx5_0", ETHERNET_100, "Ethernet", interface="eth0")
        put(sysfs.root / "net" / "eth0", mtu=1500, operstate="up", carrier=1, type=1)
        gid = f"0000:0000:0000:0000:0000:ffff:0a00:010{host.address[-1]}"
        put(sysfs.port("mlx5_0") / "gids", **{"0": gid, "3": gid})
    return Script(pair, tmp_path, "tcp")


@pytest.fixture
def gpu_script(local, tmp_path):
    return Script((local, local), tmp_path, "strict")


def nvidia_reads(path, key):
    return [float(re.split("[:,]", line)[1]) for line in path.read_text().splitlines()
            if key in line]


@pytest.mark.parametrize("line, key, output", [
    ("ib_write_bw -s 65536 -D 1 --report_gbit -b -q 2 --post_list=4", "BW_average", "bandwidth"),
    ("ib_send_lat -n 20", "t_avg", "latency")])
def test_nvidia_finds_one_number_in_the_lines_of_the_json(script, tmp_path, line, key, output):
    script.run(f"{line} -d mlx5_0 -F --out_json --out_json_file=client.json",
               f"--output={output} --out_json_file=server.json")
    for path in tmp_path / "client.json", tmp_path / "server.json":
        saved = json.loads(path.read_text())
        assert nvidia_reads(path, key) == [saved["results"][key]] == [saved["all_results"][0][key]]
        assert saved["results"][key] > 0


def test_nvidia_finds_it_with_a_gpu_too(gpu_script, tmp_path):
    gpu_script.run("ib_write_bw -s 65536 -n 10 -F --report_gbit -b -q 2 --use_cuda=0 --out_json",
                   "--output=bandwidth --out_json_file=server.json", **stand_in("cuda"))
    (figure,) = nvidia_reads(tmp_path / "perftest_out.json", "BW_average")
    assert figure > 0


def azure_reads(text, size):
    return float(next(line for line in text.splitlines() if size in line).split()[3])


def test_azure_runs_a_renamed_program_against_its_own_host(script):
    script.hosts = [script.hosts[0]] * 2
    text, _ = script.run("ib_write_bw_nongdr -s 1048576 -D 1 -x 0 -F --report_gbits "
                         "--perform_warm_up -d mlx5_0 -q 2")
    assert azure_reads(text, "1048576") == rows(text)[0][3] > 0


def test_azure_runs_several_at_once_with_gpus(gpu_script):
    line = "ib_write_bw -s 65536 -n 5 -F --report_gbits -q 2 --use_cuda={0} -p 1860{0}"
    tests = [gpu_script.start_both(line.format(gpu), **stand_in(
        "cuda", STAND_IN_GPUS="ffff:10,ffff:2b")) for gpu in (0, 1)]
    for client, server in tests:
        assert azure_reads(client.expect(0).out, "65536") == rows(server.expect(0).out)[0][3] > 0


def test_amd_finds_its_words_and_no_word_of_failure(gpu_script):
    for text in gpu_script.run("ib_write_bw --use_rocm=0 --report_gbits -b -F -D 1 -s 4096 -q 2",
                               **stand_in("rocm")):
        assert "bytes of GPU buffer" in text and not re.search("(?i)error|fail", text)


def imbue_reads(text):
    return [float(word) for word in re.split("-+", text)[-2].splitlines()[-1].split()]


def test_imbue_finds_the_row_before_the_last_hyphens(gpu_script):
    for line in ("ib_write_bw -b --use_cuda 0 --iters 20 --report_gbits", "ib_write_lat -n 20"):
        for text in gpu_script.run(line, **stand_in("cuda")):
            assert [imbue_reads(text)] == rows(text)


def test_imbue_finds_it_after_a_warning_that_names_a_flag(script):
    for text in script.run("ib_read_bw -d mlx5_0 --iters 20 -Q 2"):
        assert "warning: \u2010Q" in text and [imbue_reads(text)] == rows(text)


def test_oracle_finds_the_peak_by_the_size_and_both_queue_pairs_count(script):
    text, _ = script.run("ib_write_bw -F -q 2 -x 3 --report_gbits -d mlx5_0")
    (line,) = [line for line in text.splitlines() if "65536      10000" in line]
    assert float(line.split()[2]) >= float(line.split()[3]) > 0


def test_stackhpc_finds_a_peak_for_each_size(script):
    table = rows(script.run("ib_read_bw -a -F --report_gbits -R -q 2 -n 5")[0])
    assert len(table) == 23 and all(row[2] >= row[3] for row in table)
    assert max(row[2] for row in table) > 0


KEEP_BOUND = """
import socket, subprocess, sys
held = socket.socket()
held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
held.bind(("127.0.0.1", 18600))
sys.exit(subprocess.call(sys.argv[1:]))
"""


def test_superbench_runs_both_ends_on_a_port_that_it_keeps_bound(script, tmp_path, need):
    need("run_perftest_loopback")
    (tmp_path / "hold.py").write_text(KEEP_BOUND)
    first, second = sorted(os.sched_getaffinity(0))[:2]
    text = script.start(script.hosts[0], f"{sys.executable} hold.py run_perftest_loopback {first} "
                        f"{second} ib_write_bw -a -F --iters=5 -d mlx5_0 -p 18600 -x 0 "
                        "--report_gbits").expect(0).out
    found = [words for words in map(str.split, text.splitlines())
             if len(words) == 5 and words[0].isdigit()]
    assert sorted(int(words[0]) for words in found) == sorted([2**n for n in range(1, 24)] * 2)


@pytest.mark.parametrize("mtu", ["", "--mtu 1024"])
def test_lnst_finds_one_number_at_each_end(script, mtu):
    client, server = script.hosts
    line = f"ib_send_bw --output bandwidth --rdma_cm --ib-dev mlx5_0 --size 65536 {mtu}"
    for end in [host.start(f"{line} {peer} -e --timeout 60", env=script.env)
                for host, peer in ((server, ""), (client, server.address))]:
        (number,) = end.expect(0).out.splitlines()
        assert float(number) > 0


def test_aws_pings_its_own_host_through_the_adapter(efa):
    (node,) = efa(1)
    line, env = "fi_pingpong -e rdm -p efa", {"FI_EFA_ENABLE_SHM_TRANSFER": "0"}
    server = node.start(line, env=env)
    node.wait_for_port(47592)
    node.start(line, "localhost", env=env).expect(0)
    assert server.expect(0).out and sum(node.bytes_sent()) > 20 << 20
