"""A host that runs short of something is told what, how much it has, and the cure."""

import json
import os

import pytest

from harness import FABPERF

pytestmark = pytest.mark.once

BRIEF = "-S 64k -D 20ms --warmup 0"
LANES = f"bw -p tcp -e msg --lanes 64 --wait block {BRIEF}"


def with_shm(host, size, arguments):
    return host.spawn("unshare", "--mount", "sh", "-c",
                      f"mount -t tmpfs -o size={size} tmpfs /dev/shm; exec {FABPERF} {arguments}")


def with_limit(host, limit, arguments):
    return host.spawn("sh", "-c", f"ulimit {limit}; exec {FABPERF} {arguments}")


def test_a_dev_shm_that_is_too_small_to_start_is_named_wherever_shm_is_missed(local):
    lack = "/dev/shm has 8 MiB free of 8 MiB"
    assert lack in with_shm(local, "8m", f"bw -p shm {BRIEF}").expect(3).err
    assert lack in with_shm(local, "8m", "info").expect().out
    warnings = with_shm(local, "8m", f"bw {BRIEF} --format json").expect().result["warnings"]
    assert any(text.startswith(f"shm was passed over: {lack}") for text in warnings)


def test_a_dev_shm_that_fills_is_named_and_not_the_crash(local):
    size = 16 * (os.cpu_count() + 2)
    run = with_shm(local, f"{size}m", f"bw -p shm --lanes 256 {BRIEF}").expect(3)
    assert f"free of {size} MiB" in run.err and "--shm-size" in run.err


@pytest.mark.parametrize("end", ["client", "server"])
def test_the_limit_on_open_files_is_named_at_the_end_that_has_it(local, end):
    limits = {"client": "-n 1024", "server": "-n 1024", end: "-n 64"}
    with_limit(local, limits["server"], "serve").wait_for("listening")
    run = with_limit(local, limits["client"], f"{LANES} 127.0.0.1").expect(3)
    where = "this end" if end == "client" else "the server 127.0.0.1"
    assert f"at {where}: the limit of 64 open files is reached" in run.err


def test_the_symptom_of_a_shortage_keeps_a_layered_provider_s_name_whole(local):
    run = with_limit(local, "-n 64", f"{LANES} -e rdm --lanes 20 --timeout 2s").expect(3)
    assert "the limit of 64 open files" in run.err and "showed as: tcp)" not in run.err


def test_a_dev_shm_that_cannot_be_written_is_named(local):
    assert "write in /dev/shm" in with_shm(local, "256m,ro", f"bw -p shm {BRIEF}").expect(3).err


def test_too_few_files_to_start_a_worker_names_the_limit(local):
    assert "ulimit -n is 6" in with_limit(local, "-n 6", LANES).expect(3).err


def test_a_file_that_is_too_large_for_memory_is_not_called_damaged(local, tmp_path):
    document = local.measure(f"lat -p tcp -e msg --wait block {BRIEF}").document
    (tmp_path / "large.json").write_text(json.dumps({**document, "padding": [[]] * 2_000_000}))
    run = with_limit(local, "-v 131072", f"report {tmp_path}/large.json").expect(3)
    assert "out of memory" in run.err and "ulimit -v is 128 MiB" in run.err


def test_ends_with_a_dev_shm_each_are_not_sent_to_a_firewall(local):
    with_shm(local, "90%", "serve").wait_for("listening")
    run = local.run(f"lat -p shm {BRIEF} --timeout 5s 127.0.0.1").expect(3)
    assert "same /dev/shm" in run.err and "firewall" not in run.err


@pytest.mark.parametrize("host, name", [("node2:14759", "node2"), ("[::1]:14759", "::1")])
def test_a_host_with_a_port_is_pointed_to_the_option(local, host, name):
    assert f"give {name}, and the port with --port" in local.run("lat", host).expect(3).err
