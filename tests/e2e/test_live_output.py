"""What can be read of a run while it goes: ndjson, and a Prometheus file."""

import itertools
import json
import os
import re
import signal
import subprocess

import pytest

from fleet import NO_OUTLIERS, RATE, Fleet
from harness import ROOT, load_document, wait_until

pytestmark = pytest.mark.once

STREAM = "bw -p tcp -e msg -S 1k --rate 1000msg/s --wait block --warmup 0 --interval 100ms"
SECTIONS = """
[defaults]
provider = tcp
endpoint = msg
wait = block
size = 1k
warmup = 0

[first]
test = lat
iterations = 10
{limit}

[second]
test = bw
rate = 1000msg/s
interval = 100ms
duration = 1h
repeat = 2
"""


def lines(text, kind=None):
    """Only whole lines: the last may be on its way."""
    found = [json.loads(line) for line in text.split("\n")[:-1]]
    return [line for line in found if kind in (None, line["type"])]


def read(path):
    return path.read_text() if path.exists() else ""


def gauges(path, name):
    """The values by their labels."""
    return {labels: float(value) for labels, value
            in re.findall(rf"^fabperf_{name}{{(.*)}} (\S+)$", read(path), re.M)}


def test_each_period_has_a_line_as_it_ends_and_the_lines_hold_the_whole_document(local, tmp_path):
    path = tmp_path / "r.ndjson"
    run = local.start(f"{STREAM} --forever --format ndjson -o {path} -o {tmp_path}/r.json")
    wait_until(lambda: len(lines(run.out, "period")) >= 2 <= len(lines(read(path), "period")),
               "two periods have lines")
    with path.open() as follower:
        run.signal(signal.SIGINT)
        run.expect(130)
        start, *periods, result, verdict = lines(follower.read())
    assert [line["type"] for line in lines(run.out)] == [
        "start", *["period"] * len(periods), "result", "verdict"]

    document = load_document((tmp_path / "r.json").read_text())
    (saved,) = document.pop("results")
    for line, row in zip(periods, saved.pop("intervals"), strict=True):
        assert line.items() >= {**row, "test": "bw", "size": 1024}.items()
        assert start["started"] <= line["time"]
    assert result == {"type": "result", **saved}
    assert verdict == {"type": "verdict", **document}
    assert sum(row["periods"] for row in result["timeline"]) == len(periods)


@pytest.mark.parametrize("limit, verdicts", [
    ("", {"fail": 0, "incomplete": 1}),
    ("max-p50 = 1ns", {"pass": 0, "fail": 1, "incomplete": 0})])
def test_check_shows_its_finished_and_its_running_section(local, need, tmp_path, limit, verdicts):
    need("promtool")
    (tmp_path / "t.ini").write_text(SECTIONS.format(limit=limit))
    log, prom = tmp_path / "r.ndjson", tmp_path / "r.prom"
    run = local.start(f"check {tmp_path}/t.ini -o {log} -o {prom}")
    wait_until(lambda: gauges(prom, "bandwidth_bytes_per_second").keys()
               & gauges(prom, "worst_period_bytes_per_second").keys(), "a period is a gauge")
    subprocess.run(["promtool", "check", "metrics"], input=read(prom), text=True, check=True)
    assert [line["section"] for line in lines(read(log), "result")] == ["first"]
    assert {line["section"] for line in lines(read(log), "period")} == {"second"}
    assert ['section="first"' in labels for labels in gauges(prom, "test_ok")] == [True]
    assert [*gauges(prom, "running").values()] == [1]
    assert {labels.split('"')[-2]: value
            for labels, value in gauges(prom, "verdict").items()} == verdicts

    with prom.open() as held:  # so that its inode is not used again
        wait_until(lambda: prom.stat().st_ino != os.fstat(held.fileno()).st_ino, "it is replaced")
    run.signal(signal.SIGINT)
    run.expect(130)
    assert [*gauges(prom, "running").values()] == [0] and len(gauges(prom, "verdict")) == 3


def test_a_saved_run_converts_with_its_periods(local):
    path = ROOT / "tests" / "results" / "0.1" / "lat-periods.json"
    (saved,) = json.loads(path.read_text())["results"]
    found = lines(local.run("report --format ndjson", path).out, "period")
    assert [line["latency_us"] for line in found] == [
        row["latency_us"] for row in saved["intervals"]]


def test_a_full_disk_ends_no_run_but_fails_it(local, tmp_path):
    (tmp_path / "r.ndjson").symlink_to("/dev/full")
    run = local.measure(f"{STREAM} -D 0.3 -o {tmp_path}/r.ndjson", status=3)
    assert run.result["status"] == "ok" and run.err.count("No space left") == 1


def test_a_dry_run_leaves_an_earlier_file_alone(local, tmp_path):
    (tmp_path / "t.ini").write_text(SECTIONS.format(limit=""))
    (tmp_path / "r.ndjson").write_text("last night\n")
    local.start(f"check {tmp_path}/t.ini --dry-run -o {tmp_path}/r.ndjson").expect()
    assert read(tmp_path / "r.ndjson") == "last night\n"


def test_a_cluster_has_a_line_for_each_pair_and_period_before_its_verdict(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3, options=NO_OUTLIERS)
    path = tmp_path / "r.ndjson"
    run = fleet.start(f"-o {path} --interval 1s --format ndjson", timeout="30s").expect(0)
    found = lines(read(path))
    assert [line["type"] for line in lines(run.out)] == [line["type"] for line in found]
    assert (found[0]["type"], found[-1]["verdict"]) == ("start", "pass")
    assert [line["section"] for line in found if line["type"] == "result"] == ["ping", "stream"]
    for kind in "period", "run":
        streams = [line for line in found if line["type"] == kind and line["section"] == "stream"]
        assert all(0 < line["bytes_per_s"] < 1.2 * RATE for line in streams)
        assert {(line["client"]["host"], line["server"]["host"]) for line in streams} == {
            *itertools.permutations(["n1", "n2", "n3"], 2)}


def test_a_burn_in_s_checkpoints_replace_the_gauges_and_leave_the_lines(local, tmp_path):
    (tmp_path / "t.ini").write_text(SECTIONS.format(limit="").replace("1h", "200ms"))
    log, prom = tmp_path / "r.ndjson", tmp_path / "r.prom"
    run = local.start(f"check {tmp_path}/t.ini --burn-in 1h -o {log} -o {prom}")
    wait_until(log.exists, "the first line is written")
    with log.open() as follower:
        wait_until(lambda: [*gauges(prom, "running").values()] == [1] and lines(read(log), "run"),
                   "a checkpoint is saved")
        run.signal(signal.SIGINT)
        run.expect(130)
        assert follower.read() == read(log) and len(lines(read(log), "verdict")) == 1


def test_an_event_has_its_line_while_the_run_goes_on(pair):
    client, server = pair
    server.serve("--timeout 60")
    run = client.start(f"{STREAM} --forever --timeout 60 --format ndjson 10.0.1.2")
    run.wait_for('"period"')
    server.sh("ip link set eth0 down; ip link set eth0 up")

    def downs():
        return [line for line in lines(run.out, "event")
                if (line["kind"], line["host"], line["device"]) == ("down", "node2", "eth0")]
    wait_until(downs, "the event has a line")
    assert run.status is None and not lines(run.out, "verdict")
