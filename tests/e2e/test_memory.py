"""Where the buffers live: page sizes and mapped files."""

import os
import pathlib
import random
import re
import signal

import pytest

from harness import load_document, read_proc, wait_until


@pytest.mark.parametrize("pages", ["transparent", "small"])
def test_the_reported_pages_are_those_that_the_kernel_gave(local, pages):
    process = local.start(f"bw -S 8M --pages {pages} --forever --interval 50ms").wait_for(" s ")
    huge_kib = [int(read_proc(pid, "smaps_rollup").partition("AnonHugePages:")[2].split()[0])
                for pid in process.workers()]
    assert ("MiB pages" in process.out) == (max(huge_kib) >= 16384)
    assert pages == "transparent" or "MiB pages" not in process.out


def test_explicit_huge_pages_are_used_or_refused(local):
    meminfo = pathlib.Path("/proc/meminfo").read_text()
    if int(meminfo.partition("HugePages_Free:")[2].split()[0]) >= 2:
        assert local.measure("bw -S 8 -I 9 --pages huge").result["client"]["page_bytes"] >= 1 << 21
    else:
        assert "vm.nr_hugepages" in local.measure("bw -S 8 --pages huge", status=3).err


def test_data_lands_in_the_server_s_mapped_file_only_when_asked(local, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    for path in ours, theirs:
        path.write_bytes(bytes(1 << 20))
    local.serve(f"--mmap {theirs} --mmap-offset 64k")
    line = "bw -S 4k -I 1 --warmup 0 -c --window 1 127.0.0.1"
    assert local.measure(line).result["server"]["memory"] == "host"
    assert not any(theirs.read_bytes())

    result = local.measure(f"{line} --mmap {ours}").result
    assert (result["client"]["memory"], result["server"]["memory"]) == ("file", "file")
    assert theirs.read_bytes().find(ours.read_bytes()[:4096]) >= 65536


def find_in_memory(pid, wanted):
    """Where these bytes lie in a process's private memory, and the rest of that mapping."""
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for span in re.findall(r"(?m)^(\w+)-(\w+) rw-p 0+ 00:00 0 *$", read_proc(pid, "maps")):
            start, end = (int(address, 16) for address in span)
            content = os.pread(memory.fileno(), end - start, start)
            if (at := content.find(wanted)) >= 0:
                return start + at, content[at:]


@pytest.mark.once
@pytest.mark.parametrize("flow, lands_in_file", [
    ("--op write", False), ("--op read --reverse", False),
    ("--op read", True), ("--op write --reverse", True)])
def test_a_footprint_stays_within_a_peer_with_another_layout(local, tmp_path, flow, lands_in_file):
    """A file's areas start on a page, and the server's do not. Each way has half the footprint."""
    half, page, path = 32 << 10, 4096, tmp_path / "buffers"
    path.write_bytes(bytes(1 << 20))
    server = local.serve()
    client = local.start(f"bw -p tcp -e msg -S 64 {flow} --footprint 64k --mmap {path} --forever "
                         f"--pages small --interval 50ms --wait block -o {tmp_path}/r.json "
                         "127.0.0.1").wait_for(" s ")
    ours = random.Random(1).randbytes(1 << 20)
    with path.open("r+b") as file:
        file.write(ours)
    carried = local.counters("lo")["rx"]["bytes"]
    wait_until(lambda: local.counters("lo")["rx"]["bytes"] > carried + (1 << 20), "it has wrapped")
    found = find_in_memory(*server.workers(), ours[:half])
    client.signal(signal.SIGINT)
    client.expect(130)

    now = path.read_bytes()
    changed = [at for at in range(0, len(ours), 64) if now[at:at + 64] != ours[at:at + 64]]
    if lands_in_file:
        start, length = changed[0], 64 * len(changed)
        assert start >= half and changed[-1] == start + length - 64
    else:
        assert found and not changed
        start, length = found[0], len(os.path.commonprefix([found[1], ours]))
    (result,) = load_document((tmp_path / "r.json").read_text())["results"]
    offsets = [result[end]["receive_offset_bytes"] for end in ("client", "server")]
    assert offsets == [0, 3072] and start % page == offsets[not lands_in_file]
    assert half <= length <= half + page


def test_two_tests_never_share_a_file(local, tmp_path):
    path = tmp_path / "buffers"
    path.write_bytes(bytes(1 << 20))
    local.start(f"bw -S 8 --mmap {path} --forever --interval 50ms").wait_for(" s ")
    assert "another test is using" in local.measure(f"bw -S 8 --mmap {path}", status=3).err


def test_a_file_that_is_missing_or_too_small_is_left_as_it_is(local, tmp_path):
    path = tmp_path / "buffers"
    assert "No such file" in local.measure(f"bw --mmap {path}", status=3).err
    assert "No such file" in local.run(f"serve --mmap {path}").expect(2).err
    path.write_text("precious")
    assert "enlarge it" in local.measure(f"bw --mmap {path}", status=3).err
    assert path.read_text() == "precious"


@pytest.mark.parametrize("test", [
    "lat", "bw", *(pytest.param(f"bw --op {op}", marks=pytest.mark.once)
                   for op in ("write", "writedata", "read", "read --reverse"))])
def test_a_large_message_is_verified_in_four_times_its_size(local, test):
    """The server refuses what needs more than its limit, of which 3 MiB go to the endpoint."""
    local.serve("--max-memory 68M")
    results = local.measure(f"{test} -p tcp -e msg -S 8,16M -I 5 --warmup 1 --wait block --verify "
                            "127.0.0.1").results
    assert [(each["iterations"], each["corrupt"]) for each in results] == [(5, 0)] * 2
