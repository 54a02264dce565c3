"""Acceptance files: how they are read, and the verdict."""

import pytest

from harness import ROOT

pytestmark = pytest.mark.any_libfabric

CLEAN = """[defaults]
provider = tcp
iterations = 1000

[small]
test = lat
size = 8
max-p99.9 = 900000us

[large]
test = bw
size = 64KiB
min-bandwidth = 1Mbit/s
"""


@pytest.fixture
def check(local, tmp_path):
    def run(content, *arguments):
        path = tmp_path / "site.ini"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return local.run("check", path, *arguments)
    return run


@pytest.mark.quick
def test_each_section_is_judged_and_one_host_is_said_to_test_no_cable(check):
    run = check(CLEAN.replace("1Mbit", "100Tbit")).expect(1)
    rows = [line.split() for line in run.out.splitlines() if " max-" in line or " min-" in line]
    assert [(row[2], row[-4:-2], row[-2][0], row[-1]) for row in rows] == [
        ("max-p99.9", ["900", "ms"], "+", "pass"),
        ("min-bandwidth", ["100", "Tbit/s"], "-", "FAIL")]
    assert run.out.endswith("no cable was tested\nFAIL: 1 of 2 checks met, 1 missed\n")


def test_a_section_that_cannot_run_does_not_pass_or_stop_the_rest(check):
    run = check(CLEAN.replace("test = lat", "test = lat\nprovider = none"), "--format", "json")
    assert run.expect(3).document["verdict"] == "incomplete"
    assert [(each["section"], each["status"]) for each in run.results] == [
        ("small", "unsupported"), ("large", "ok")]


def test_without_a_server_every_section_is_reported_as_not_measured(check):
    run = check(CLEAN, "127.0.0.1", "--timeout", "0.2", "--format", "json").expect(3)
    assert [each["checks"][0]["verdict"] for each in run.results] == ["unmeasured"] * 2


SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("us", "\u00b5s").encode("utf-16"),
    "utf-16 big, unmarked": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.replace("us", "\u00a0\u00b5s").encode("cp1252"),
    "indented": CLEAN.replace("\n", "\n \t"),
    "upper case": CLEAN.upper().replace("SMALL", "small").replace("LARGE", "large"),
    "underscores": CLEAN.replace("-", "_").replace("99.9", "99_9"),
    "quoted": CLEAN.replace("tcp", '"tcp"').replace("1Mbit/s", "\u201c1 Mbit/s\u201d"),
    "comments": CLEAN.replace("\n", " ; size = 1\n").replace("= 8 ;", "= 8#"),
    "long comment": "# " + "size = 1 " * 50000 + "\n" + CLEAN.strip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(check, form):
    plan = check(SAVED_AS[form], "--dry-run").expect().out
    assert plan == check(CLEAN, "--dry-run").out
    assert "max-p99.9 900 ms" in plan and "min-bandwidth 1 Mbit/s" in plan


@pytest.mark.parametrize("old, new, line, words", [
    ("min-bandwidth", "min-bandwith", 13, "did you mean min-bandwidth?"),
    ("size = 8", "size = 8\nSize = 9", 8, "already set on line 7"),
    ("[large]", "[Small]", 10, "already on line 5"),
    ("[large]", "[none]\n[large]", 10, "[none] is empty"),
    ("[large]", "[large", 10, "closing ]"),
    ("[defaults]\n", "", 1, "before any section"),
    ("[defaults]", "[default]", 1, "did you mean [defaults]?"),
    ("1Mbit/s", "1,5Gbit/s", 13, "write 1500 or 1.5"),
    ("1Mbit/s", "12.500 MB/s", 13, "write 12500, or 12.5000"),
    ("1Mbit/s", "180", 13, "needs a unit"),
    ("1Mbit/s", "", 13, "needs a value"),
    ("64KiB", "65,536", 12, "write 65536"),
    ("size = 64KiB\n", "", 10, "add size"),
    ("size = 64KiB", "size 64KiB", 12, "expected key = value"),
    ("min-bandwidth = 1Mbit/s", "max-p50 = 1us", 13, "is for test = lat"),
    ("size = 8", "size = 8\ntimeout = 1s", 8, "move it to [defaults]"),
])
def test_a_fault_anywhere_is_named_by_its_line_before_anything_runs(check, old, new, line, words):
    run = check(CLEAN.replace(old, new)).expect(2)
    assert f"site.ini:{line}: " in run.err and words in run.err and not run.out


@pytest.mark.parametrize("content, words", [
    ("", "has no test"), ("# nothing\n[defaults]\nsize = 8\n", "has no test"),
    ("[defaults]\nmin-rate = 1\n[a]\ntest = lat\nsize = 8\n", "applies to nothing"),
    (CLEAN + "\0\0", "not a text file"), (CLEAN + "#" * 2**20, "at most 1 MiB"),
], ids=["empty", "no test", "idle limit", "binary", "too long"])
def test_a_file_that_asks_for_nothing_or_is_no_such_file_is_refused(check, content, words):
    assert words in check(content).expect(2).err


def test_the_examples_are_valid_and_a_healthy_node_passes_its_own(local):
    local.start("check --dry-run", ROOT / "examples" / "site-acceptance.ini").expect()
    assert len(local.measure("check", ROOT / "examples" / "node-health.ini").results) == 3
