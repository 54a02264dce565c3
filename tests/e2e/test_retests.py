"""cluster with --retest and --baseline, on simulated fleets."""

import json
import re

import pytest

from fleet import blamed, failed_checks, statuses
from simulated import SimulatedFleet

pytestmark = pytest.mark.any_libfabric

FOUR = ["n1", "n2", "n3", "n4"]


@pytest.fixture
def four(tmp_path):
    return SimulatedFleet(tmp_path, 4)


def test_a_retest_runs_only_the_suspects_and_tells_fixed_from_still_bad(tmp_path):
    fleet = SimulatedFleet(tmp_path, 6)
    fleet.slow_node("n[2,5]")
    fleet.run("-o old.json", status=1)
    fleet.mend()
    fleet.slow_node("n5")

    turned = ["n6", "n5", "n4", "n3", "n2", "n1"]  # nodes match on their names, not their ranks
    document = fleet.measure("--retest old.json", status=1, hosts=turned)
    assert blamed(document) == [("node", "n5")]
    assert [(each["hostlist"], each["state"]) for each in document["repairs"]] == [
        ("n2", "fixed"), ("n5", "still bad")]
    assert all((status == "inherited") == (not {"n2", "n5"} & set(pair))
               for pair, status in statuses(document).items())

    run = fleet.run("--retest old.json", status=3, hosts=FOUR)
    assert "fixed: node n2 on eth0\nnot retested: node n5 on eth0\n" in run.out


def test_a_retest_tells_if_a_link_flaps_again(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4, rails=2, options="-d eth0,eth1")
    fleet.fault("down host=n2 rail=eth1 from=100ms for=10ms")
    fleet.run("-o old.json", status=1)
    assert "still bad: node n2 on eth1" in fleet.run("--retest old.json", status=1).out
    fleet.mend()
    assert "fixed: node n2 on eth1" in fleet.run("--retest old.json").out


def test_a_retest_passes_nothing_that_was_not_measured(four):
    four.run("-o old.json")
    stricter = four.measure("--retest old.json -o strict.json", status=1,
                            limit="min-bandwidth = 1Gbit/s")
    assert set(statuses(stricter).values()) == {"bad"}

    run = four.run("--retest strict.json", status=3, hosts=FOUR[:3])
    assert "3 pairs that the earlier run left untested or bad" in run.out
    assert "failed under other tests or limits" in four.run("--retest strict.json", status=3).out


def test_a_retest_that_is_laxer_than_the_earlier_run_is_refused(four):
    four.run("-o base.json")
    stricter = "--expect-devices 2 --outlier-bandwidth 90.5% --outlier-latency 1.99 --tolerance 4%"
    options = f"{stricter} --baseline base.json"
    four.run(f"{options} -o old.json", status=3)
    assert f"; add {stricter} --baseline " in four.run("--retest old.json", status=2).err
    document = four.measure(f"{options} --retest old.json", status=3)
    assert [each["state"] for each in document["repairs"]] == ["still bad"] * 4


def test_a_fleet_that_drifted_as_a_whole_is_cleared_only_against_the_same_baseline(four, tmp_path):
    (tmp_path / "base.json").write_text(json.dumps({**four.measure(),
                                                    "started": "2020-02-02T00:00:00Z"}))
    four.slow_node("n[1-4]", "90mbit")
    four.run("--baseline base.json -o old.json", status=1)
    four.mend()
    for other in "", "--baseline old.json":
        assert "--baseline with the run of 2020-02-02" in four.run(f"--retest old.json {other}",
                                                                   status=2).err
    four.run("--retest old.json --baseline base.json")


def test_a_baseline_catches_drift_that_is_no_outlier(four):
    four.run("-o old.json")
    four.slow_sending("n3", "93mbit")
    four.run()
    four.run("--baseline old.json --tolerance 8%")
    document = four.measure("--baseline old.json", status=1, hosts=FOUR[::-1])
    assert blamed(document) == [("node", "n3")]
    assert document["suspects"][0]["direction"] == "sending"
    assert "93% of the baseline's" in document["suspects"][0]["reason"]


def test_report_fails_a_node_that_is_8_percent_down_as_the_run_would(tmp_path):
    fleet = SimulatedFleet(tmp_path, 6)
    fleet.run("-o old.json")
    fleet.slow_node("n2", "92mbit")
    fleet.run("-o today.json")
    for run in (fleet.run("--baseline old.json", status=1),
                fleet.report("today.json --baseline old.json", status=1)):
        assert "\nFAIL: 1 suspect;" in run.out and run.out.endswith("\nsuspects: n2\n")


def test_a_retest_with_one_node_still_bad_does_not_blame_the_fleets_median(tmp_path):
    fleet, limit = SimulatedFleet(tmp_path, 8), "min-bandwidth = 80Mbit/s"
    fleet.slow_node("n2")
    fleet.run("-o old.json", status=1, limit=limit)
    run = fleet.run("--retest old.json", status=1, limit=limit)
    assert blamed(run.document) == [("node", "n2")] and "still bad: node n2" in run.out
    assert "median misses" not in run.out
    assert [failed_checks(result) for result in run.results if "pairs" in result] == [
        [], ["bad-pairs"]]


@pytest.mark.parametrize("seed", range(8))
def test_a_retest_does_not_take_noise_for_an_intermittent_node(tmp_path, seed):
    """Noise makes about one figure in 20 an outlier, and the mended node is in every pair."""
    fleet = SimulatedFleet(tmp_path, 24, fabric=f"noise=3% seed={seed}")
    stream = "test=bw size=64k duration=100ms"
    fleet.slow_node("n2", "20mbit")
    fleet.run("-o old.json", status=1, stream=stream)
    fleet.mend()
    document = fleet.measure("--retest old.json", stream=stream)
    assert [(each["hostlist"], each["state"]) for each in document["repairs"]] == [("n2", "fixed")]
    assert not document["intermittent"]


def test_report_says_when_a_baseline_matches_nothing_and_forgets_that_under_another(tmp_path):
    fleet = SimulatedFleet(tmp_path, 4)
    fleet.run("-o today.json")
    fleet.run("-o same.json")
    fleet.run("-o other.json", stream="test=bw size=16k duration=100ms")
    run = fleet.report("today.json --baseline other.json -o judged.json", status=3)
    assert re.search(r"^fault: .*baseline", run.out, re.M)
    fleet.report("judged.json --baseline same.json --tolerance 6%", status=0)


def test_report_fails_one_link_of_many_that_has_slowed_both_ways_and_cites_it(tmp_path):
    fleet = SimulatedFleet(tmp_path, 24)
    fleet.run("-o old.json")
    fleet.fault("slow=70% pair=n2,n9")
    fleet.run("--outlier-bandwidth 0% -o today.json")
    run = fleet.report("today.json --baseline old.json", status=1)
    assert re.search(r"between (n2 and n9|n9 and n2) gave", " ".join(run.out.split()))


def test_a_short_retest_does_not_clear_a_fault_that_came_back_in_a_burn_in(tmp_path):
    fleet = SimulatedFleet(tmp_path, 8)
    fleet.fault("slow=30% host=n3 from=20s for=3s every=30s")
    fleet.run("--burn-in 2m -o night.json", status=1)
    run = fleet.run("--retest night.json", status=3)
    assert "not retested: node n3" in run.out and "fixed:" not in run.out
    assert "only another burn-in can clear" in " ".join(run.out.split())

    fleet.slow_node("n3")
    assert "still bad: node n3" in fleet.run("--retest night.json", status=1).out


def test_a_short_retest_clears_a_steady_fault_of_a_burn_in_and_says_that_it_is_short(tmp_path):
    fleet = SimulatedFleet(tmp_path, 8)
    fleet.slow_node("n3")
    fleet.run("--burn-in 2m -o night.json", status=1)
    fleet.mend()
    document = fleet.measure("--retest night.json")
    assert [(each["hostlist"], each["state"]) for each in document["repairs"]] == [("n3", "fixed")]
    (warning,) = document["cluster"]["warnings"]
    assert "run a burn-in" in warning
