"""--burn-in: the plan is repeated through outages, and the verdict is of the whole time."""

import json
import signal

import pytest

from fleet import NO_OUTLIERS, Fleet
from harness import load_document, wait_until

pytestmark = pytest.mark.once

STREAM = """
[stream]
test = bw
provider = tcp
endpoint = msg
wait = block
size = 4k
rate = 1000msg/s
warmup = 0
duration = 200ms
"""


@pytest.fixture
def stream(tmp_path):
    (tmp_path / "stream.ini").write_text(STREAM)
    return tmp_path / "stream.ini"


def saved(path):
    """What the latest checkpoint says of the burn-in."""
    return json.loads(path.read_text()).get("burn_in", {}) if path.exists() else {}


def has_rejoined(path, node=0):
    return "Xo" in saved(path).get("nodes", [{}] * (node + 1))[node].get("map", "").replace(".", "")


def test_a_check_repeats_its_file_until_the_time_is_up(local, stream):
    document = local.measure(f"check {stream} --burn-in 2s --min-rate 1msg/s").document
    (result,), burn_in = document["results"], document["burn_in"]
    assert document["verdict"] == "pass" and burn_in["seconds"] >= 2
    assert len(result["timeline"]) == burn_in["cycles"]
    assert result["bytes_per_s"] == min(row["bytes_per_s"] for row in result["timeline"])
    assert result["checks"][0]["measured"] == result["messages_per_s"]


def test_a_check_outlasts_an_outage_and_a_kill_leaves_the_time_so_far(pair, stream, tmp_path):
    client, server = pair
    server.serve("--timeout 2s")
    path = tmp_path / "night.json"
    run = client.start(f"check {stream} {server.address} --burn-in 1h --timeout 2s -o {path}")
    wait_until(lambda: saved(path), "a checkpoint has measured something")
    server.drop("iif eth0")
    wait_until(lambda: saved(path)["nodes"][0]["down"]["count"], "the outage is saved")
    server.drop_nothing()
    wait_until(lambda: has_rejoined(path), "it measures again")
    run.signal(signal.SIGKILL)
    run.wait()

    document = load_document(path.read_text())
    assert document["verdict"] == "fail" and "checkpoint" in document["reason"]
    assert document["burn_in"]["nodes"][0]["down"]["seconds"] >= 2
    assert any(event["kind"] == "outage" and event["seconds"] >= 2 for event in document["events"])


def test_a_check_that_reaches_no_server_ends_at_once(local, stream):
    document = local.measure(f"check {stream} 127.0.0.1 --burn-in 1h --timeout 1s",
                             status=3).document
    assert "burn_in" not in document and document["results"][0]["status"] == "error"


def test_a_dry_run_counts_the_cycles(local, stream):
    assert "about 18,000 times" in local.run(f"check {stream} --burn-in 1h --dry-run").expect().out
    short = local.run("cluster --nodes 256 --burn-in 1min --dry-run").expect().out
    assert "run that once and overrun" in short


def test_a_node_that_is_cut_off_from_rank_0_too_rejoins(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3, options=NO_OUTLIERS)
    path = tmp_path / "night.json"
    job = fleet.start(f"--burn-in 1h -o {path}", timeout="3s")
    wait_until(lambda: saved(path).get("cycles", 0) > 1, "a cycle is over")
    fleet["n3"].drop("iif eth0")
    wait_until(lambda: saved(path)["nodes"][2]["down"]["count"], "the outage is saved")
    fleet["n3"].drop_nothing()
    wait_until(lambda: has_rejoined(path, 2), "it is measured again")
    job.leader.signal(signal.SIGTERM)
    job.expect(128 + signal.SIGTERM)

    document = load_document(path.read_text())
    (suspect,) = document["suspects"]
    assert suspect["hosts"] == ["n3"] and not suspect.get("absent")
    assert suspect["reason"].startswith("was down for") and document["verdict"] == "fail"
    assert any((event["kind"], event["host"]) == ("outage", "n3") and event["seconds"] >= 3
               for event in document["events"])
