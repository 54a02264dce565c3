"""cluster with --retest and --baseline, on simulated fleets."""

import json

import pytest

from fleet import blamed, statuses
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
