"""The perftest front ends: their flags, their tables, and the stock tools as the reference."""

import glob
import json
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from guest import ADDRESS
from harness import FABPERF, NEVER, PROMPTLY, ROOT, load_document, wait_until

TOOLS = [f"ib_{op}_{test}" for test in ("bw", "lat") for op in ("send", "write", "read", "atomic")]
PORT = 18515
RULE = "-" * 87


def rows(text):
    return [[float(field) for field in line.split()] for line in text.splitlines()
            if re.fullmatch(r" \d+(\s+[\d.]+)+\s*", line)]


def start(pair, line, server_line=None, provider="tcp", **options):
    """Start both ends, the client's HOST first, as scripts do. Gives the client and the server."""
    here, there = pair
    server = there.start(f"{server_line or line} --provider {provider}", **options)
    tool, _, flags = line.partition(" ")
    return here.start(f"{tool} {there.address} {flags} --provider {provider}", **options), server


def run(pair, line, server_line=None, status=0, **options):
    ends = [end.expect(status) for end in start(pair, line, server_line, **options)]
    for end in ends:
        assert bool(re.search("(?i)error|fail", end.out + end.err)) == bool(status), end
    return ends


def recorded(pair, tmp_path, line, server_line=None, **options):
    """Gives fabperf's own result of the client's run."""
    path = tmp_path / "own.json"
    run(pair, f"{line} --result-file {path}", server_line or line, **options)
    return load_document(path.read_text())["results"][0]


def refusal(*words):
    done = subprocess.run([FABPERF, *words], capture_output=True, text=True, timeout=20)
    assert done.returncode == 2 and not done.stdout and done.stderr.count("\n") == 1, done
    assert "error" in done.stderr
    return done.stderr


def refusals(lines):
    """Several at a time, since there are hundreds."""
    with ThreadPoolExecutor(8) as pool:
        return dict(zip(lines, pool.map(lambda line: refusal(*line.split()), lines)))


@pytest.mark.parametrize("tool, size, count, fields", [
    pytest.param("ib_write_bw", 65536, 5000, 5, marks=pytest.mark.quick),
    ("ib_send_bw", 65536, 1000, 5), ("ib_read_bw", 65536, 1000, 5), ("ib_atomic_bw", 8, 1000, 5),
    ("ib_send_lat", 2, 1000, 9), ("ib_write_lat", 2, 1000, 9), ("ib_read_lat", 2, 1000, 9),
    ("ib_atomic_lat", 8, 1000, 9)])
def test_each_command_has_stocks_defaults_and_one_row_at_both_ends(pair, tool, size, count, fields):
    client, server = run(pair, f"{tool} -F -R")
    (row,) = rows(client.out)
    assert row[:2] == [size, count] and len(row) == fields and row[3] > 0
    assert rows(server.out) == [row] and "* Waiting for client to connect... *" in server.out
    titles, _, closing = client.out.splitlines()[-3:]
    assert titles.startswith(" #bytes") and closing == RULE


@pytest.mark.once
def test_a_link_named_for_a_stock_tool_takes_the_provider_from_the_environment(local, tmp_path):
    (tmp_path / "ib_send_lat").symlink_to(FABPERF)
    ends = [local.spawn(tmp_path / "ib_send_lat", *host, env={"FI_PROVIDER": "shm"})
            for host in (["localhost"], [])]
    assert all("shm rdm" in end.expect().out for end in ends)


@pytest.mark.once
@pytest.mark.parametrize("host", ["", "localhost"])
def test_without_an_rdma_device_it_fails_at_once_and_never_falls_back_to_tcp(local, host):
    if glob.glob("/sys/class/infiniband/*"):
        pytest.skip("this host has an RDMA device")
    end = local.start(f"ib_write_bw {host}").expect(3)
    assert "no RDMA device" in end.err and "fail" in end.err and not end.out


@pytest.mark.paced
@pytest.mark.once
@pytest.mark.parametrize("flags, expected", [("", 200e6 / 8 / 2**20), ("--report_gbits", 0.2)])
def test_bandwidth_is_the_shaped_links_in_perftests_units(pair, flags, expected):
    pair[0].shape("eth0", "200mbit")
    (row,) = rows(run(pair, f"ib_write_bw -n 300 {flags}")[0].out)
    assert 0.85 * expected <= row[3] <= min(row[2], expected * 1.01)
    assert row[4] == pytest.approx(200e6 / 8 / 65536 / 1e6, rel=0.15)


@pytest.mark.idle
@pytest.mark.once
def test_the_peak_is_the_rate_before_the_link_slowed(pair):
    pair[0].shape("eth0", "200mbit")
    client, _ = start(pair, "ib_write_bw -n 400 -t 4 --report_gbits")
    wait_until(lambda: pair[0].counters("eth0")["tx"]["bytes"] > 12e6, "half has been sent")
    pair[0].shape("eth0", "50mbit")
    (row,) = rows(client.expect().out)
    assert row[2] == pytest.approx(0.2, rel=0.15) and row[3] < 0.8 * row[2]


@pytest.mark.any_libfabric
@pytest.mark.idle
def test_each_end_reports_its_own_direction_as_the_local_one(pair):
    pair[0].shape("eth0", "300mbit")
    pair[1].shape("eth0", "100mbit")
    client, server = run(pair, "ib_send_bw -b --report-both -n 100")
    total, local, remote = rows(client.out)
    assert local[3] > 1.2 * remote[3]
    assert total[3] == pytest.approx(local[3] + remote[3], abs=0.02)
    assert rows(server.out) == [total, remote, local] and total[1] == 100


@pytest.mark.once
def test_reversed_makes_the_server_send(pair):
    run(pair, "ib_write_bw --reversed -n 100")
    counters = pair[1].counters("eth0")
    assert counters["tx"]["bytes"] > 100 * 65536 > 10 * counters["rx"]["bytes"]


@pytest.mark.any_libfabric
@pytest.mark.idle
def test_each_port_is_reported_and_each_end_names_its_own_devices(network, pair):
    network.link(*pair, device="eth1")
    pair[0].shape("eth0", "200mbit")
    pair[0].shape("eth1", "50mbit")
    pair[1].sh("ip link set eth1 down; ip link set eth1 name other up")
    for host, device in zip(pair, ("eth1", "other")):
        wait_until(lambda: "state UP" in host.sh(f"ip link show {device}"), "the link is up")
    line = "ib_write_bw -O --report-per-port --report_gbits -n 50 -d"
    (row,) = rows(run(pair, f"{line} eth0,eth1", f"{line} eth0,other")[0].out)
    assert row[5] > 2 * row[7] and row[7] == pytest.approx(0.05, abs=0.011)


@pytest.mark.paced
@pytest.mark.once
def test_the_margins_of_a_timed_run_are_sent_but_not_counted(pair):
    client, _ = run(pair, "ib_write_bw -D 3 -f 1 -s 10000 --rate_limit 1000 --rate_units p")
    (row,) = rows(client.out)
    assert row[1] == pytest.approx(1000, rel=0.1) and row[2] == 0
    assert pair[0].counters("eth0")["tx"]["bytes"] == pytest.approx(3000 * 10000, rel=0.12)


@pytest.mark.parametrize("line, expected", [
    ("ib_send_bw -q 3 -t 16 -r 40 --mr_per_qp -s 4K",
     {"lanes": 3, "size": 4096, "endpoint": "msg", "window": 16, "receive_depth": 40,
      "region_per_lane": True, "warmup_seconds": 0}),
    ("ib_send_bw --use-srq --rate_limit=64 --rate_units=M",
     {"shared_receive": True, "paced_messages_per_s": 1024}),
    ("ib_read_bw -o 4 -e --perform_warm_up", {"window": 4, "wait": "block",
                                              "warmup_seconds": 0.05}),
    ("ib_atomic_lat -A CMP_AND_SWAP --latency_gap=100",
     {"op": "cswap", "endpoint": "rdm", "gap_seconds": 0.0001}),
    ("ib_write_bw --write_with_imm -I 0 -s 8", {"op": "writedata", "inject": False}),
    ("ib_write_bw --rate_limit=0.5 -s 62500 --burst_size=5 --rate_limit_type=SW",
     {"paced_messages_per_s": 1000, "burst": 5}),
    ("ib_write_bw -t 8 -l 4 -Q 100", {"window": 8, "batch": 4, "signal_every": 8}),
    ("ib_write_bw -m 1500 -d eth0 -i 1 -S 0 -T 0 --force-link=Ethernet --endpoint rdm",
     {"endpoint": "rdm"})])
def test_flags_reach_the_engine(pair, tmp_path, line, expected):
    result = recorded(pair, tmp_path, f"{line} -n 50")
    seen = {**result, **result["settings"]}
    assert {key: seen.get(key) for key in expected} == expected


@pytest.mark.parametrize("flags", ["--ipv6", "--ipv6 -d eth0"])
def test_ipv6_moves_the_data_to_an_ipv6_address(pair, tmp_path, flags):
    result = recorded(pair, tmp_path, f"ib_send_lat {flags}")
    assert result["client"]["devices"][0]["address"] == "fd00:1::1"


@pytest.mark.once
def test_source_ip_chooses_among_a_devices_addresses(pair, tmp_path):
    pair[0].sh("ip addr add 10.0.1.77/24 dev eth0")
    result = recorded(pair, tmp_path, "ib_send_lat --source_ip 10.0.1.77", "ib_send_lat")
    assert result["client"]["devices"][0]["address"] == "10.0.1.77"


def test_the_server_maps_its_own_file(pair, tmp_path):
    path = tmp_path / "buffer"
    path.write_bytes(b"\xff" * 2**21)
    run(pair, "ib_write_bw -n 10", f"ib_write_bw -n 10 --mmap={path} --mmap-offset=4096")
    assert set(path.read_bytes()[:4096]) == {0xff} != set(path.read_bytes()[4096:])


@pytest.mark.parametrize("flags", ["-c UD", "-g"])
def test_datagrams_shrink_the_default_size_to_what_fits(pair, flags):
    for host in pair:
        host.sh("ip route add default dev eth0")
    client, _ = run(pair, f"ib_send_bw {flags}", provider="udp")
    assert rows(client.out)[0][0] == 1500 - 28 and "Connection type : UD" in client.out


def test_hints_that_change_nothing_are_named_after_the_table(pair):
    client, _ = run(pair, "ib_read_bw -n 64 -l 4 -Q 2 --recv_post_list=8")
    assert all(f"warning: {flag}:" in client.err for flag in ("-l", "-Q", "--recv_post_list"))


@pytest.mark.any_libfabric
def test_every_time_is_listed_and_none_is_dropped_from_the_row(pair):
    client, _ = run(pair, "ib_send_lat -n 200 -H -U")
    in_order, in_rank = ([float(time) for time in re.findall(r"(?m)^\d+, (.*)", part)]
                         for part in client.out.split("#, usec\n")[1:])
    (row,) = rows(client.out)
    assert len(in_order) == 200 and in_rank == sorted(in_order) != in_order
    assert row[2:4] == pytest.approx([in_rank[0], in_rank[-1]], abs=0.011, rel=1e-5)
    assert row[5] == pytest.approx(sum(in_rank) / 200, abs=0.011, rel=1e-5)


@pytest.mark.once
def test_cycles_are_shown_by_the_end_that_asks_for_them(pair):
    client, server = run(pair, "ib_send_lat -C", "ib_send_lat")
    cycles_per_usec = rows(client.out)[0][5] / rows(server.out)[0][5]
    assert 20 < cycles_per_usec < 7000  # Arm's counter can be as slow as 24 MHz


@pytest.mark.any_libfabric
def test_output_prints_one_number_which_the_json_has_too(pair, tmp_path):
    client, _ = run(pair, "ib_write_bw --output=message_rate --out_json", cwd=tmp_path)
    results = json.loads((tmp_path / "perftest_out.json").read_text())["results"]
    assert float(client.out) == pytest.approx(results["MsgRate"], abs=1e-6)
    assert results["msgRate_avg"] == results["MsgRate"]


@pytest.mark.parametrize("limit", ["-w 20", "-y 0.002"])
def test_a_limit_must_hold_at_every_size_and_the_json_keeps_them_all(pair, tmp_path, limit):
    path = tmp_path / "stock.json"
    client, _ = run(pair, f"ib_write_bw -a -n 5 {limit} --out_json_file={path}", status=1)
    saved = json.loads(path.read_text())
    assert [row["MsgSize"] for row in saved["all_results"]] == [2**n for n in range(1, 24)]
    assert saved["results"] == saved["all_results"][-1] and saved["verdict"] == "fail"
    assert len(rows(client.out)) == 23 and f"below {limit}" in client.err


@pytest.mark.once
def test_a_table_that_cannot_be_written_is_a_failure_but_the_json_is_saved(pair, tmp_path):
    pair[1].start("ib_send_lat --provider tcp")
    with open("/dev/full", "w") as full:
        client = pair[0].start("ib_send_lat --provider tcp --out_json", pair[1].address,
                               stdout=full, cwd=tmp_path).expect(3)
    assert "cannot write to standard output" in client.err
    assert json.loads((tmp_path / "perftest_out.json").read_text())["results"]["t_avg"] > 0


@pytest.mark.once
@pytest.mark.parametrize("gbits, status, verdict", [(0.0001, 0, "pass"), (8000, 1, "fail")])
def test_limits_are_checks_in_the_result_file(pair, tmp_path, gbits, status, verdict):
    line = f"ib_write_bw -n 100 --report_gbits -w {gbits} -y 0.000001"
    result = recorded(pair, tmp_path, line, status=status)
    assert [(check["name"], check["limit"], check["verdict"]) for check in result["checks"]] == [
        ("min-bandwidth", pytest.approx(gbits * 125e6), verdict),
        ("min-rate", pytest.approx(1), "pass")]
    assert result["whole"]


@pytest.mark.any_libfabric
@pytest.mark.parametrize("client_line, server_line, words", [
    ("ib_write_bw -s 64 -b", "ib_write_bw -s 128", ["-s 64, -b", "-s 128, no -b"]),
    ("ib_write_bw", "ib_write_bw -w 100", ["no -w", "-w 100"]),
    ("ib_write_bw -w 100", "ib_write_bw -w 100 --report_gbits", ["no --report_gbits"]),
    ("ib_write_bw --run_infinitely", "ib_write_bw --cpu_util", ["combined with --cpu_util"]),
    ("ib_send_lat", "ib_read_bw", ["ib_send_lat", "ib_read_bw"])])
def test_ends_that_differ_both_say_how(pair, client_line, server_line, words):
    for end in run(pair, client_line, server_line, status=3):
        assert all(word in end.err for word in words) and not rows(end.out)


@pytest.mark.once
@pytest.mark.parametrize("line, words", [
    ("ib_write_bw -T 106", "-T or --tclass: tcp"), ("ib_write_bw --odp", "--odp: "),
    ("ib_send_bw -I 1M", "-I: tcp injects"), ("ib_send_bw -r 60000", "-r: tcp"),
    ("ib_send_bw -c UD", "choose with -c"), ("ib_atomic_bw --endpoint msg", "--endpoint rdm")])
def test_the_engines_refusals_name_perftests_flags(pair, line, words):
    for end in run(pair, line, status=3):
        assert words in end.err


@pytest.mark.once
def test_a_native_servers_refusal_names_perftests_flag(pair):
    here, there = pair
    there.start(f"serve -P {PORT}")
    client = here.start(f"ib_write_bw {there.address} --provider tcp -T 106").expect(3)
    assert re.search("at the server [0-9.]+: -T or --tclass: tcp", client.err)


@pytest.mark.once
def test_a_server_without_the_clients_size_and_count_follows_it(pair):
    _, server = run(pair, "ib_write_bw -s 64 -n 10 --report_gbits -w 1e-6", "ib_write_bw")
    assert rows(server.out)[0][:2] == [64, 10] and "BW average[MiB/sec]" in server.out


@pytest.mark.any_libfabric
def test_strangers_neither_end_the_server_nor_hold_up_its_client(pair):
    here, there = pair
    server = there.start("ib_send_lat --provider tcp --timeout 1h").wait_for("Waiting")
    for words in ("", r"\0\0\1\0{", r"GET / HTTP/1.0\r\n\r\n"):
        here.spawn("bash", "-c", f"exec 3<>/dev/tcp/{there.address}/{PORT};"
                   f"printf '{words}' >&3; echo sent; sleep 60").wait_for("sent")
    assert "this server is ib_send_lat" in here.start(f"lat -P {PORT}", there.address).expect(3).err
    here.start("ib_send_lat --provider tcp", there.address).expect()
    assert rows(server.expect().out)


@pytest.mark.any_libfabric
@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_peer_ends_the_other_with_its_rows_kept(pair, tmp_path, victim):
    ends = start(pair, f"ib_write_bw -a -D 1 --out_json --timeout {NEVER}", cwd=tmp_path)
    survivor = ends[1 - victim]
    wait_until(lambda: all(rows(end.out) for end in ends), "a row is printed")
    ends[victim].signal_all(signal.SIGKILL)
    survivor.expect(3, PROMPTLY)
    saved = json.loads((tmp_path / "perftest_out.json").read_text())
    assert len(saved["all_results"]) == len(rows(survivor.out)) and saved["verdict"] == "incomplete"
    assert "killed" in survivor.err and "fail" in survivor.err


@pytest.mark.once
def test_an_mtu_mismatch_names_the_largest_size_that_worked(pair):
    pair[1].drop("meta length > 1300")
    line = "ib_send_bw --provider tcp --timeout 1"
    server = pair[1].start(line).wait_for("Waiting")  # first, as the client waits only 1 s for it
    client = pair[0].start(line, pair[1].address).expect(3)
    assert "fail" in client.err and "fail" in server.expect(3).err
    assert "largest size that worked was 1 KiB" in client.err and not rows(client.out)


@pytest.mark.any_libfabric
def test_an_interrupt_prints_what_was_measured(pair):
    client, server = start(pair, "ib_send_lat -n 1000000000")
    client.wait_for("#bytes")
    warm = pair[0].counters("eth0")["rx"]["packets"]
    wait_until(lambda: pair[0].counters("eth0")["rx"]["packets"] > warm + 1000, "traffic flows")
    client.signal(signal.SIGINT)
    (row,) = rows(client.expect(130).out)
    assert 100 < row[1] < 1e9 and rows(server.expect(3).out) == [row]
    assert "interrupted" in client.err


@pytest.mark.any_libfabric
@pytest.mark.paced
def test_an_endless_run_prints_a_row_each_period_at_both_ends(pair):
    started = time.monotonic()
    client, server = start(pair, "ib_write_bw --run_infinitely -D 1 --rate_limit 0.1")
    wait_until(lambda: len(rows(server.out)) >= 2, "two rows are printed")
    client.signal(signal.SIGTERM)
    assert rows(client.expect(143).out) == rows(server.expect(3).out)
    assert len(rows(client.out)) <= time.monotonic() - started
    assert rows(client.out)[1][3] == pytest.approx(0.1e9 / 8 / 2**20, rel=0.1)


BAD_LINES = dict([
    ("ib_write_bw -c UC", "-c UC is refused"), ("ib_write_bw -c DC", "-c DC is refused"),
    ("ib_write_bw -c UD", "only sends"), ("ib_send_bw -g", "--provider udp"),
    ("ib_write_bw -S 3", "-S is refused"), ("ib_write_bw -u", "needs a value"),
    ("ib_write_bw --rate_limit=1 --rate_limit_type=HW", "use SW"),
    ("ib_write_bw --use_hl=0", "--use_cuda"), ("ib_write_bw -H", "does not apply"),
    ("ib_atomic_bw -s 64", "-s is refused"), ("ib_write_bw -n 1e99", "-n '1e99'"),
    ("ib_write_bw -s 99999999999999999999", "must be from"), ("ib_write_bw -n -5", "-n '-5'"),
    ("ib_write_bw -w nan", "-w 'nan'"), ("ib_write_bw -D 4 -f 2", "half of -D"),
    ("ib_write_bw --burst_size 5", "needs --rate_limit"), ("ib_write_bw -s", "needs a value"),
    ("ib_write_bw --report", "could mean"), ("ib_write_bw --reportgbits", "--report_gbits"),
    ("ib_write_bw a b", "one host"), ("ib_write_bw --out_json_file=/none/x", "cannot write"),
    ("ib_write_bw --use_cuda=0 --odp", "--odp: "), ("ib_send_bw -b -q 600", "-q: at most"),
    ("ib_write_bw --mmap=f --use_hugepages", "--use_hugepages: "), ("ib_send_bw -d a,all", "-d: "),
    ("ib_send_bw --use-srq --endpoint rdm", "--endpoint: "),
    ("ib_atomic_bw --use_cuda=0", "atomics"), ("ib_read_bw --use_cuda_dmabuf", "needs"),
    ("ib_read_bw --use_cuda_bus_id=3b", "PCI"),
    ("ib_read_bw --use_cuda=0 --use_cuda_pcie_mapping", "needs --use_cuda_dmabuf"),
    ("ib_read_bw --use_cuda=0 --use_rocm=0", "combined"),
    ("ib_send_lat --pin_cores 8191", "has no CPU"), ("ib_send_lat --numa_node 999", "has no CPU"),
    ("ib_write_bw --provider tcp -d lo -m 4096", "on lo is 65536")])


@pytest.mark.once
def test_a_bad_command_line_is_refused_in_one_line():
    for line, said in refusals(BAD_LINES).items():
        assert BAD_LINES[line] in said, line


@pytest.mark.once
def test_a_size_with_white_space_is_refused_here_and_not_by_the_server():
    assert "-s '6" in refusal("ib_write_bw", "-s", "6\t", "localhost")


@pytest.mark.once
@pytest.mark.parametrize("line, ignored", [
    ("ib_write_bw -n 10 -D 1 -e --rate_limit 99 --rate_units p", "-n with -D"),
    ("ib_send_bw -n 10 -f 1 -u 18 --report-both --rate_units M -m 4096 --disable_pcie_relaxed",
     "-u, -f without -D, --rate_units without --rate_limit, --report-both without -b, "
     "-m (the port's own MTU is used)"),
    ("ib_read_lat -n 10 -t 64 -Q 8 --reversed -R -m 1024",
     "-t, -Q, --reversed, -m (the port's own MTU is used)")])
def test_what_stock_runs_is_run_with_a_note_of_what_is_ignored(pair, tmp_path, line, ignored):
    line += " -d eth0"
    for end in run(pair, f"{line} --result-file own.json", line, cwd=tmp_path):
        assert end.err.startswith(f"fabperf: note: ignoring {ignored};") and rows(end.out)
    result = load_document((tmp_path / "own.json").read_text())["results"][0]
    assert result["seconds"] > 0.5 if "-D" in line else result["iterations"] == 10


@pytest.mark.any_libfabric
@pytest.mark.parametrize("tool", ["ib_write_bw -b", "ib_read_bw", "ib_send_bw -Q 4"])
def test_data_validation_passes_good_data(pair, tool):
    for end in run(pair, f"{tool} -n 200 -s 4096 -e --data_validation"):
        assert end.out.endswith("\nVALIDATION: PASSED\n")


@pytest.mark.once
def test_data_validation_of_large_messages_keeps_two_in_flight(pair, tmp_path):
    result = recorded(pair, tmp_path, "ib_write_bw -n 6 -s 16777216 -e --data_validation")
    assert (result["settings"]["window"], result["corrupt"]) == (2, 0)


@pytest.mark.once
def test_data_validation_finds_a_changed_byte(local, strict):
    line = "ib_write_bw --provider strict -n 50 -s 4096 --data_validation"
    env = {**strict, "FI_STRICT_FAULT": "corrupt:5", "FI_STRICT_FAULT_MIN_SIZE": "100"}
    for end in [local.start(f"{line} {host}", env=env) for host in ("", "localhost")]:
        assert "data corrupted" in end.expect(4).err and "PASSED" not in end.out


@pytest.mark.once
def test_each_end_keeps_to_the_cpus_that_it_is_given(pair, tmp_path):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    line = "ib_send_lat -n 10 -e"
    result = recorded(pair, tmp_path, f"{line} --pin_cores={second}", f"{line} --pin_cores={first}")
    assert (result["client"]["cpus"], result["server"]["cpus"]) == ([second], [first])

    (tmp_path / "node" / "node3" / f"cpu{second}").mkdir(parents=True)
    for host in pair:
        host.enter += ["unshare", "--mount", "sh", "-ec",
                       'mount --bind "$0" /sys/devices/system/node; exec "$@"', f"{tmp_path}/node"]
    result = recorded(pair, tmp_path, f"{line} --numa_node=3")
    assert result["client"]["cpus"] == result["server"]["cpus"] == [second]


def stock_flags(tool):
    """Each flag in the stock tool's help, as its letter (or "") and its long name."""
    text = subprocess.run([tool, "--help"], capture_output=True, text=True).stdout
    return re.findall(r"(?m)^\s+(?:(-\w), )?(--[\w-]+)", text)


@pytest.mark.once
@pytest.mark.parametrize("tool", TOOLS)
def test_every_stock_flag_is_offered_or_refused_by_name_and_is_in_the_manual(need, tool):
    need(tool)
    offered = subprocess.check_output([FABPERF, tool, "--help"], text=True)
    manual = (ROOT / "man" / "fabperf-perftest.1").read_text()
    flags = stock_flags(tool)
    refused = [(letter, name) for letter, name in flags
               if not re.search(rf"(?m)^  {letter + ',' if letter else '   '} {name}[= ]", offered)]
    assert len(flags) > 45 and len(refused) < len(flags) / 2
    assert not re.search("(?i)error|fail", offered)
    for _, name in flags:
        assert re.search(rf"Fl {name[1:]}(?![\w-])", manual), name
    ignored = manual.partition(".Ss Ignored")[2].partition(".Ss Refused")[0]
    words = [word for flag in refused for word in flag
             if word and not re.search(rf"Fl {flag[1][1:]}(?![\w-])", ignored)]
    for word, said in zip(words, refusals([f"{tool} {word} 7" for word in words]).values()):
        assert f"{word} is refused: " in said


# Flags of perftest's releases of 2026 that Debian's lacks, with a value if they take one.
NEWER_FLAGS = {
    "--connectionless": "client", "--cpu_id 3": "hints", "--ph 1": "hints", "--tph_mem vm": "hints",
    "--cuda_mem_type 1": "type 0", "--gpu_touch once": "no code", "--sig_offload": "signature",
    "--send_with_imm": "--write_with_imm", "--use_data_direct": "private",
    "--unsolicited_write": "FI_EFA_USE_UNSOLICITED_WRITE_RECV",
    **dict.fromkeys([
        "--opencl_platform_id 0", "--use_opencl 0", "--use_ib_dm_dmabuf mlx5_0", "--use_mlu 0",
        "--use_mlu_dmabuf", "--use_musa 0", "--use_musa_bus_id 3b:00.0", "--use_musa_dmabuf",
        "--use_musa_pcie_mapping"], "--use_rocm")}


@pytest.mark.once
def test_a_newer_flag_is_refused_with_its_reason_and_is_in_the_manual():
    manual = (ROOT / "man" / "fabperf-perftest.1").read_text()
    said = refusals([f"ib_send_bw {words}" for words in NEWER_FLAGS]).values()
    for (words, reason), line in zip(NEWER_FLAGS.items(), said):
        name = words.split()[0]
        assert reason in line.partition(f"{name} is refused: ")[2], line
        assert re.search(rf"Fl {name[1:]}(?![\w-])", manual), name


@pytest.mark.once
def test_a_newer_flag_that_asks_for_what_happens_anyway_is_accepted(pair):
    for end in run(pair, "ib_send_bw -n 10 -e --no_enhanced_reorder --cuda_mem_type 0"):
        assert rows(end.out) and "ignoring" not in end.err
    assert "--use_cuda_pcie_mapping" in subprocess.check_output(
        [FABPERF, "ib_write_bw", "--use_cuda_pcie", "--help"], text=True)


@pytest.mark.once
def test_a_prefix_means_what_it_does_to_the_stock_tool():
    prefixes = "--report_g --bi --dur=5 --comm --com_ --w=0 --out_json_f=x --post 2 --prov tcp"
    assert subprocess.check_output([FABPERF, "ib_write_bw", *prefixes.split(), "--vers"],
                                   text=True).startswith("Version: ")
    assert "--promiscuous is refused" in refusal("ib_write_bw", "--pro")


BOTH_ENDS = f"""
both() {{
    local name=$1; shift
    mkdir -p $VG_OUT/$name && cd $VG_OUT/$name
    $SERVER "$@" -p 18600 --out_json --out_json_file=server.json >server 2>&1 & wait_for_port 18600
    $CLIENT "$@" -p 18600 --out_json --out_json_file=client.json {ADDRESS} >client 2>&1
    echo "status $?" >>client; wait $!; echo "status $?" >>server
}}
"""


def outline(text):
    """The labels of the heading, the lines of titles, and the number of fields in each row."""
    return (set(re.findall(r"(?m)(?:^ |\t\t)([\w*. -]+?)\s*: ", text)) - {"GID", "Provider"},
            re.findall(r"(?m)^ #bytes.*|^ +\w.* Test$|^\*.*|^ \w+ results", text),
            [(row[0], len(row)) for row in rows(text)], text.splitlines()[-1])


@pytest.mark.once
@pytest.mark.parametrize("line", [
    "ib_write_bw -n 20 -d rxe0 -x 1 -m 1024 --report_gbits -q 2",
    "ib_send_bw -n 20 -s 64 -b --report-both", "ib_read_bw -s 64 -D 1 -f 0 --cpu_util",
    "ib_atomic_bw -n 20", "ib_send_lat -n 20 -c UD -x 1 -H", "ib_write_lat -n 20",
    "ib_read_lat -D 1 -f 0", "ib_atomic_lat -n 20 -A CMP_AND_SWAP"])
def test_tables_and_json_keys_are_the_stock_tools(need, guest, line):
    need("ib_write_bw")
    name = line.split()[0]
    guest.sh(f"{BOTH_ENDS}\nboth {name}/stock {line} -F\n"
             f"SERVER=$FABPERF CLIENT=$FABPERF both {name}/ours {line} -F --timeout 60").expect()
    stock, ours = ({file.name: file.read_text() for file in (guest.folder / name / who).iterdir()}
                   for who in ("stock", "ours"))

    # The stock tool times its CPU's clock after the test. If the guest is paused meanwhile, it
    # takes the frequency as 0, and prints latencies that are not numbers.
    table = re.sub(r"(?<=\s)-?(inf|nan)\b", "0", stock["client"])
    table = table.replace("[MB/sec]", "[MiB/sec]")  # as stock has had it since 2024
    assert outline(ours["client"]) == outline(table), (ours, stock)
    assert outline(ours["server"])[0] == outline(stock["server"])[0]
    assert rows(ours["server"]) and ours["server"].endswith("status 0\n")
    saved = json.loads(ours["client.json"])
    keys = set(re.findall(r'(?m)^"?([\w.]+)"? ?:', stock["client.json"]))
    assert len(keys) > 15 and keys <= {*saved, *saved["test_info"], *saved["results"]}
    for key in ("test", "Device", "Mtu", "Link_type", "GID_index", "Connection_type"):
        assert re.search(rf'(?m)^"?{key}"?: "?{saved["test_info"][key]}"?,', stock["client.json"])


@pytest.mark.once
@pytest.mark.parametrize("line, status, words", [
    ("ib_send_bw -n 600 -s 64 -t 512 -r 1024 -e", 0, "TX depth        : 512"),
    ("ib_send_bw -n 20 -q 2 --use-srq -l 2", 0, "warning: \u2010l: verbs"),
    ("ib_write_lat -n 20 --write_with_imm", 0, "verbs msg (fabperf)"),
    ("ib_write_bw -n 20 -O -d rxe0,rxe1 -x 1", 0, "remote address: (none) rxe0,rxe1"),
    ("ib_write_bw -n 20 -d rxe1 -x 1 --provider tcp", 0, "rdma1 198.51.100.1"),
    ("ib_send_bw -n 20 -c UD -s 64 -T 106", 3, "tclass: verbs does not")])
def test_flags_that_depend_on_an_rdma_device(guest, line, status, words):
    guest.sh(f"{BOTH_ENDS}\nSERVER=$FABPERF CLIENT=$FABPERF both own {line} --timeout 60").expect()
    said = (guest.folder / "own" / "client").read_text()
    assert words in said and said.endswith(f"status {status}\n"), said


@pytest.mark.once
@pytest.mark.parametrize("flags, status, words", [
    ("-d rxe0 -m 512", 2, "is 1024"), ("-d rxe0 -x 9", 3, "no GID 9"), ("-i 2", 3, "no port 2"),
    ("-d mlx5_0", 3, "no usable device 'mlx5_0'"), ("-c XRC", 3, "XRC")])
def test_what_the_device_lacks_is_named_before_the_server_waits(guest, flags, status, words):
    done = guest.sh(f"fabperf ib_write_bw {flags} --timeout 60").expect(status)
    assert words in done.err and not done.out


@pytest.mark.once
@pytest.mark.parametrize("role", ["client", "server"])
def test_a_stock_peer_is_named_as_such(need, guest, role):
    need("ib_write_bw")
    guest.sh(f'{BOTH_ENDS}\nours() {{ fabperf "$@" --timeout 60; }}\n'
             f"{role.upper()}=ours both stock-peer ib_write_bw").expect()
    said = (guest.folder / "stock-peer" / role).read_text()
    assert "is the stock perftest" in said and said.endswith("status 3\n"), said
