"""A sweep with no duration screens its pairs, and gives the long test to what is doubtful."""

import re

import pytest

from fleet import blamed, rates, statuses
from simulated import SimulatedFleet, sweep_seconds

pytestmark = pytest.mark.any_libfabric

LONG_ROUND_S = 0.6  # 100 ms of latency, and 250 ms of bandwidth each way


def fast_fleet(folder, count, fabric=""):
    return SimulatedFleet(folder, count, fabric=f"link=400Gbit/s {fabric}")


def screened(document):
    return [column.get("screened", False) for column in document["rails"][0]["columns"]]


def measuring_seconds(document):
    return document["cluster"]["rounds"][0]["measuring_seconds"]


def test_the_default_tests_take_milliseconds_for_each_pair(tmp_path):
    document = fast_fleet(tmp_path, 8).run_defaults().document
    assert screened(document) == [True] * 3
    assert measuring_seconds(document) < LONG_ROUND_S / 20
    assert list(rates(document).values()) == [pytest.approx(384_000, rel=0.001)] * 56
    assert document["cluster"]["retests"] == 0


@pytest.mark.parametrize("option, seconds", [
    ("-D 40ms", 0.12), ("--verify", LONG_ROUND_S), ("--burn-in 1s", LONG_ROUND_S),
    ("--max-p99.9 1ms", 0.1), ("--max-link-errors 0", LONG_ROUND_S)])
def test_a_given_duration_and_a_search_for_rare_faults_are_not_screened(tmp_path, option, seconds):
    document = fast_fleet(tmp_path, 4).run_defaults(option).document
    assert not screened(document)[0]
    assert measuring_seconds(document) == pytest.approx(seconds, abs=0.02)


def test_a_slow_node_is_named_by_the_long_test_and_reproduced_with_it(tmp_path):
    fleet = fast_fleet(tmp_path, 8)
    fleet.fault("slow=80% host=n3 way=out")
    document = fleet.run_defaults(status=1).document
    assert blamed(document) == [("node", "n3")]
    assert "-D 250ms" in document["suspects"][0]["reproduce"][1]["command"]
    assert max(each["seconds"] for each in document["results"] if "nodes" in each) == (
        pytest.approx(0.25, abs=0.01))


def test_a_pause_that_spoils_a_whole_step_of_screens_is_counted_and_fails_nothing(tmp_path):
    fleet = fast_fleet(tmp_path, 16)
    round_s = sweep_seconds(fleet.run_defaults().document) / 15
    fleet.fault(f"slow=1% host=n[1-16] from={4.9e3 * round_s:.0f}ms for=2ms")
    run = fleet.run_defaults()
    assert "8 bad figures left over" in run.out
    assert list(statuses(run.document).values()).count("recovered") == 8
    assert min(rates(run.document).values()) == pytest.approx(384_000, rel=0.001)
    assert run.document["cluster"]["seconds"] < sweep_seconds(run.document) + 2 * LONG_ROUND_S


def test_a_screen_that_only_just_meets_a_limit_gets_the_long_test(tmp_path):
    fleet = fast_fleet(tmp_path, 8)
    fleet.fault("slow=95% pair=n[2,5] way=out")
    assert fleet.run_defaults("--min-bandwidth 330Gbit/s").document["cluster"]["retests"] == 0
    assert fleet.run_defaults("--min-bandwidth 360Gbit/s").document["cluster"]["retests"] == 1


def test_a_fleet_that_is_all_close_to_its_limit_is_not_all_retested(tmp_path):
    document = fast_fleet(tmp_path, 64).run_defaults("--min-bandwidth 380Gbit/s").document
    assert 64 <= document["cluster"]["retests"] <= 8 * 32


def test_a_noisy_fleet_passes_against_its_own_screens_and_a_drifting_node_does_not(tmp_path):
    fleet = fast_fleet(tmp_path, 16, "noise=0.2%")
    (tmp_path / "old.json").write_text(fleet.run_defaults().saved)
    fleet.fabric += " seed=1"
    fleet.run_defaults("--baseline old.json")
    fleet.fault("slow=92% host=n5")
    assert blamed(fleet.run_defaults("--baseline old.json", 1).document) == [("node", "n5")]


def test_the_time_left_follows_the_real_pace(tmp_path):
    # The plan allows nothing for a count, and each of these steps takes 17.5 s.
    fleet = SimulatedFleet(tmp_path, 4, fabric="no-shortcut")
    run = fleet.run(stream="test=bw size=1M iterations=200")
    told = [float(number) * (60 if unit == "min" else 1)
            for number, unit in re.findall(r"about (\d+) (s|min) left", run.err)]
    total = run.document["cluster"]["seconds"]
    assert len(told) >= 5
    assert told[0] > total / 3
    assert told[-1] <= 20
