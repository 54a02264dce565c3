"""A cluster's ranks open each path once, and take it from partner to partner."""

import collections

import pytest

from fleet import NO_OUTLIERS, Fleet, statuses
from harness import BUILD

STREAM = "test=bw size=16k iterations=20 verify=yes"
PING = "test=lat size=8 iterations=20"


def count_requests(network, folder, nodes, options="", **sections):
    """Runs a healthy fleet. Gives how many requests of each type its last rank had."""
    fleet, log = Fleet(network, folder, nodes, options=NO_OUTLIERS), folder / "requests"
    log.touch()
    document = fleet.measure(options, **sections, env={f"n{nodes}": {
        "LD_PRELOAD": str(BUILD / "tests" / "strike" / "strike.so"), "STRIKE_AT": "",
        "STRIKE_LOG": str(log)}})
    assert set(statuses(document).values()) == {"ok"}
    return collections.Counter(line.split()[1] for line in log.read_text().splitlines())


@pytest.mark.once
def test_a_round_meets_once_for_each_test_and_runs_once_for_each_step(network, tmp_path):
    counts = count_requests(network, tmp_path, 4, "--warmup 2ms",
                            ping="test=lat size=8 duration=5ms",
                            stream="test=bw size=16k duration=10ms")
    del counts["beat"], counts["rails"], counts["hello"], counts["bye"]
    assert counts == {"offers": 2, "open": 2, "meet": 3 * 2, "go": 3 * 3, "stop": 3 * 3}


@pytest.mark.once
@pytest.mark.parametrize("options", [
    "--op tagged", "--op write", "--op writedata", "--op read", "--lanes 2", "-b",
    "-p udp;ofi_rxd", "-p udp;ofi_rxd --op write"])
def test_every_operation_keeps_its_path_and_its_data_whole(network, tmp_path, options):
    options += " --wait poll --timeout 30" if "rxd" in options else ""
    counts = count_requests(network, tmp_path, 4, options, stream=STREAM)
    assert (counts["open"], counts["meet"]) == (1, 3)


@pytest.mark.once
@pytest.mark.parametrize("options", ["-e msg", "-p udp"])
def test_a_path_that_cannot_change_its_peer_is_opened_for_each(network, tmp_path, options):
    counts = count_requests(network, tmp_path, 4, options, ping=PING)
    assert (counts["open"], counts["meet"]) == (3, 3)


@pytest.mark.once
def test_more_tests_than_a_rank_can_keep_are_all_run(network, tmp_path):
    counts = count_requests(network, tmp_path, 4, ping="test=lat size=1..1k iterations=20")
    assert counts["go"] == 3 * 11


@pytest.mark.once
def test_a_rank_that_its_partner_left_and_came_back_to_starts_afresh(network, tmp_path):
    """n3 sits out the round in which n1 meets n2, and then meets n1 again in the next cycle."""
    (tmp_path / "pairs").write_text("n1 n3\nn1 n2\n")
    counts = count_requests(network, tmp_path, 3, f"--pairs-file {tmp_path}/pairs --burn-in 2s",
                            ping=PING)
    assert counts["open"] == counts["meet"] > 1
