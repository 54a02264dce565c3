"""The command line, and what is printed."""

import csv
import io
import json
import os
import pty
import re
import subprocess

import pytest

from harness import FABPERF, ROOT, load_document


def fabperf(line):
    return subprocess.run([FABPERF, *line.split()], capture_output=True, text=True, timeout=60)


@pytest.mark.quick
@pytest.mark.once
@pytest.mark.parametrize("line, words", [
    ("lat -S abc", "-S 'abc'"), ("lat -S -1", "-S '-1'"), ("lat -P 70000 h", "at most 65535"),
    ("lat -I 0", "at least 1"), ("bw -I 99999999999999999999", "-I '9"),
    ("lat -S", "needs a value"),
    ("lat -S 1,024", "commas separate sizes"), ("lat --sise 8", "did you mean --size?"),
    ("latency", "did you mean lat?"), ("bandwidth", "did you mean bw?"),
    ("version", "did you mean --version?"), ("lat -s 8", "did you mean -S?"),
    ("lat --json", "did you mean --format json?"), ("bw --write", "did you mean --op write?"),
    ("bw --min-bw 1", "did you mean --min-bandwidth?"),
    ("lta", "did you mean lat?"), ("lat --window 4", "does not apply to lat"),
    ("serve -S 8", "give it to the client"), ("lat a b", "unexpected argument 'b'"),
    ("bw --rate 100", "--rate '100'"), ("bw --rate 1gb/s", "--rate '1gb/s'"),
    ("lat -I 5 -D 1", "only one of"), ("lat -o out.xyz", "extension"), ("lat -e rc", "msg, rdm or"),
    ("lat -P 7000", "needs a HOST"), ("bw --cuda 0 --on-demand", "GPU"),
    ("bw --multicast 10.0.0.1", "group's address"), ("", "a command is needed")])
def test_a_bad_command_line_gets_one_line_and_status_2(line, words):
    run = fabperf(line)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1), run.stderr
    assert words in run.stderr


@pytest.mark.any_libfabric
def test_quantities_mean_what_they_look_like(local):
    results = local.measure("bw --size=4k,1.5M,3KiB..12KB -I1e2 --warmup 0").results
    assert [(result["size"], result["iterations"]) for result in results] == [
        (size, 100) for size in (4096, 1572864, 3072, 6144, 12288)]


@pytest.mark.any_libfabric
def test_options_may_follow_the_host(local):
    local.serve()
    assert local.measure("lat 127.0.0.1 -S 16 -I 3").result["size"] == 16


def test_version_names_the_library_that_was_loaded():
    text = fabperf("--version").stdout
    found = re.fullmatch(r"fabperf [\d.]+\nlibfabric \d+\.\d+ \((.*)\)\n", text)
    assert found[1] in subprocess.check_output(["ldd", FABPERF], text=True)


@pytest.mark.once
@pytest.mark.parametrize("command", [
    "lat", "bw", "serve", "compare", "check", "cluster", "report", "info"])
def test_help_starts_with_examples_fits_a_screen_and_names_every_option(command):
    short, whole = (fabperf(f"{command} {flag}").stdout for flag in ("--help", "--help-all"))
    assert short.splitlines()[2].startswith(f"  fabperf {command}")
    assert len(short.splitlines()) <= 60 and max(map(len, (short + whole).splitlines())) <= 80
    described = re.findall(r"(?m)^  (?:-\w,|   ) (--\S+)", whole)
    assert "--format" in described or command == "serve"
    assert set(described) <= set(short.split())


@pytest.mark.once
@pytest.mark.parametrize("command", ["help", "fi_pingpong --help", "ib_write_bw --help",
                                     "ib_send_lat --help", "ib_atomic_bw --help"])
def test_the_other_help_texts_fit_80_columns(command):
    assert 40 < max(map(len, fabperf(command).stdout.splitlines())) <= 80


@pytest.mark.once
@pytest.mark.parametrize("command", ["check", "cluster"])
def test_the_help_of_a_command_with_tests_has_their_sizes_and_limits(command):
    words = fabperf(f"{command} --help").stdout.split()
    assert {"-S,", "--min-bandwidth", "--max-p99", "--max-loss", "--expect-mtu"} <= set(words)
    assert command == "check" or "--ssh" not in words


@pytest.mark.any_libfabric
@pytest.mark.quick
def test_table_json_and_csv_give_the_same_figures(local, tmp_path):
    run = local.run(f"lat -p tcp -S 8,4k -I 100 -o {tmp_path}/r.json -o {tmp_path}/r.csv").expect()
    results = load_document((tmp_path / "r.json").read_text())["results"]
    rows = list(csv.DictReader(io.StringIO((tmp_path / "r.csv").read_text())))
    lines = [line.split() for line in run.out.splitlines() if re.match(r" +\d+ \w*B ", line)]
    assert "Latency of send over tcp" in run.out and "lo (127.0.0.1" in run.out
    assert len(results) == len(rows) == len(lines) == 2
    for result, row, line in zip(results, rows, lines):
        assert float(row["p50_us"]) == pytest.approx(result["latency_us"]["p50"])
        assert float(line[6]) == pytest.approx(result["latency_us"]["p50"], rel=0.005)


@pytest.mark.any_libfabric
def test_rows_appear_as_they_are_measured(local):
    process = local.start("lat -S 8,16 -I 4 --gap 0.4 --warmup 0").wait_for("8 B")
    assert "16 B" not in process.out


@pytest.mark.any_libfabric
def test_progress_shows_only_on_a_terminal(local):
    assert "measuring" not in local.run("lat -S 8 -D 0.3").err
    ours, theirs = pty.openpty()
    local.spawn("sh", "-c", f'exec "$0" lat -S 8 -D 0.5 2>{os.ttyname(theirs)}', FABPERF).expect()
    assert re.search(rb"measuring 8 B: \d+%", os.read(ours, 4096))
    os.close(ours)
    os.close(theirs)


@pytest.mark.any_libfabric
def test_a_result_file_keeps_its_mode_and_its_link(local, tmp_path):
    (tmp_path / "real.json").touch(mode=0o640)
    (tmp_path / "latest.json").symlink_to("real.json")
    local.run(f"lat -S 8 -I 1 -o {tmp_path}/latest.json").expect()
    assert (tmp_path / "latest.json").is_symlink()
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o640
    assert load_document((tmp_path / "real.json").read_text())["verdict"] == "pass"


def test_info_lists_what_works_and_says_why_not_the_rest(pair):
    client, server = pair
    server.serve()
    survey = json.loads(client.measure("info 10.0.1.2").out)
    ops = {(row["provider"], row["endpoint"]): row["ops"] for row in survey["providers"]}
    assert survey["host"] == "node2" and "fadd" in ops["shm", "rdm"]
    assert "write" in ops["tcp", "msg"] and "fadd" not in ops["tcp", "msg"]
    table = client.run("info").expect().out
    assert re.search(r"eth0 +Ethernet +up +10 Gbit/s +1500 +10\.0\.1\.1", table)
    assert "no provider of that name" in client.run("info -p nonesuch").expect(3).out


def test_a_missing_provider_or_device_is_explained(pair):
    client, _ = pair
    client.sh("ip link add spare type veth peer spare1")
    assert "(available: " in client.measure("lat -p nonesuch", status=3).err
    assert "device 'eth9'; it has eth0" in client.measure("lat -p tcp -d eth9", status=3).err
    assert "spare is down" in client.measure("lat -p tcp -d spare", status=3).err


def test_without_an_rdma_device_verbs_is_explained(local):
    script = 'mount -t tmpfs tmpfs /sys/class; exec "$0" lat -p verbs'
    run = local.spawn("unshare", "--mount", "sh", "-ec", script, FABPERF)
    assert "this host has no RDMA device" in run.expect(3).err


@pytest.mark.once
def test_the_manual_lists_every_option():
    run = subprocess.run([ROOT / "scripts" / "update-manual", "--check", FABPERF], text=True,
                         capture_output=True, timeout=60)
    assert run.returncode == 0, run.stdout


@pytest.mark.once
@pytest.mark.parametrize("words, expected", [
    ("comp", ["compare"]), ("ib_write", ["ib_write_bw", "ib_write_lat"]),
    ("bw --wind", ["--window"]), ("lat --wind", []), ("lat -e r", ["rdm"]),
    ("bw --op = write", ["write", "writedata"]), ("check --max-p5", ["--max-p50"]),
    ("help ch", ["check"]), ("--v", ["--version"]), ("ib_write_bw -p t", []),
    ("ib_send_bw -c X", ["XRC"]), ("report --format p", ["prometheus"])])
def test_bash_completes_commands_options_and_values(words, expected):
    script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
              '_fabperf "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"')
    command = ["bash", "-c", script, ROOT / "packaging/completion/fabperf", FABPERF, *words.split()]
    assert subprocess.check_output(command, text=True, timeout=60).split() == expected
