"""How a rank of fabperf cluster learns its number, joins rank 0 and keeps in touch with it."""

import os
import signal
import time

import pytest

from conftest import unavailable
from fleet import NO_OUTLIERS, Fleet, Job
from harness import BUILD, FABPERF, PATIENCE, descendants, wait_until

pytestmark = pytest.mark.once

CLUSTER = f"cluster -p tcp --wait block -S 8 -I 10 --warmup 0 {NO_OUTLIERS} --format json"
TRAINING_JOB = {"RANK": "0", "WORLD_SIZE": "16"}
OUTER_SLURM_STEP = {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2", "SLURM_NTASKS": "2",
                    "SLURMD_NODENAME": "first", "SLURM_STEP_NODELIST": "first,second"}


@pytest.fixture
def flux_run(pair, tmp_path):
    """Three ranks. PMIx needs an interface other than loopback, which `pair` has."""
    program = BUILD / "tests" / "flux" / "run"
    if not program.exists():
        unavailable("fabperf was built without PMIx")
    return lambda arguments, **env: pair[0].spawn(
        program, 3, FABPERF, *arguments.split(), env={"TMPDIR": str(tmp_path), **env})


def test_under_flux_pmix_finds_rank_0_though_it_cannot_fetch_a_key(flux_run):
    run = flux_run(f"{CLUSTER} --startup-timeout 20s").expect(0)
    assert len(run.document["pairs"]) == 3 and "direct modex" not in run.err


def test_pmix_wins_over_the_rank_and_size_that_a_training_job_left(flux_run):
    run = flux_run(f"{CLUSTER} --startup-timeout 20s", **TRAINING_JOB).expect(0)
    assert run.document["cluster"]["nodes_tested"] == 3
    assert flux_run("cluster --paris 4", **TRAINING_JOB).expect(2).err.count("--pairs") == 1


def test_at_a_rendezvous_fluxs_variables_win_over_those_of_the_slurm_step_around_it(flux_run):
    run = flux_run(f"{CLUSTER} --rendezvous 127.0.0.1", **OUTER_SLURM_STEP).expect(0)
    assert [node["host"] for node in run.document["nodes"]] == ["node1"] * 3


@pytest.mark.parametrize("size", ["PMI_SIZE", "WORLD_SIZE"])
def test_at_a_rendezvous_pals_gives_the_rank_also_within_a_slurm_batch_job(local, size):
    member, leader = [local.start(f"{CLUSTER} --rendezvous 127.0.0.1", env={
        "PALS_RANKID": rank, size: "2", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}) for rank in "10"]
    assert leader.expect(0).document["cluster"]["nodes_tested"] == 2
    assert member.expect(0).out == ""


def test_pals_without_a_size_is_told_once_how_to_give_it(local):
    member, leader = [local.start("cluster --rendezvous n1", env={"PALS_RANKID": rank})
                      for rank in "10"]
    assert "export WORLD_SIZE" in leader.expect(2).err
    assert member.expect(2).err == ""


def test_ranks_that_gave_up_on_a_frozen_rank_0_are_not_suspects(local):
    line = (f"cluster -p tcp --wait block -S 8 -D 1s --gap 10ms {NO_OUTLIERS} --format json "
            "--rendezvous 127.0.0.1 --timeout 2s")
    first, *others = [local.spawn(FABPERF, *line.split(), env={"RANK": rank, "WORLD_SIZE": "3"})
                      for rank in "012"]
    wait_until(lambda: all(rank.workers() for rank in others), "the ranks have joined")
    os.kill(first.pid, signal.SIGSTOP)
    assert [rank.wait().status for rank in others] == [3, 3], others
    os.kill(first.pid, signal.SIGCONT)
    assert first.expect(3).document["suspects"] == []
    assert "rank 0 was frozen" in first.results[-1]["reason"]


def test_a_job_that_was_suspended_as_a_whole_blames_no_node(network, tmp_path):
    fleet = Fleet(network, tmp_path, 3, options=NO_OUTLIERS)
    job = fleet.start("--timeout 2s --format json",
                      ring="test=bw size=16k window=2 duration=4s rate=8Mbit/s pattern=ring")
    wait_until(lambda: all(host.counters("eth0")["tx"]["bytes"] > 200_000 for host in fleet.hosts),
               "the ring runs")
    for rank in job.ranks:
        rank.signal_all(signal.SIGSTOP)
    time.sleep(3)
    for rank in job.ranks:
        rank.signal_all(signal.SIGCONT)
        time.sleep(0.1)  # a scheduler does not resume all hosts at one instant
    assert job.leader.wait().document["suspects"] == []


def test_a_released_rank_that_its_launcher_then_ends_leaves_the_job_rank_0_s_status(local):
    line = "cluster -p tcp --wait block -S 8 -D 1h --gap 10ms --rendezvous 127.0.0.1"
    leader, other = [local.start(line, env={"RANK": rank, "WORLD_SIZE": "2"}) for rank in "01"]
    wait_until(other.workers, "the rank has joined")
    os.kill(other.pid, signal.SIGSTOP)
    leader.signal(signal.SIGINT)
    leader.expect(130)
    os.kill(other.pid, signal.SIGTERM)
    os.kill(other.pid, signal.SIGCONT)
    other.expect(0)


LONG_STEP = """
[defaults]
provider = tcp
wait = block
test = lat
size = 8
warmup = 0

[long]
duration = 75s
gap = 100ms

[next]
iterations = 10
"""


@pytest.mark.slow
def test_the_step_after_one_of_hundreds_of_heartbeats_is_run(local, tmp_path):
    """280 unread ones fill a socket pair, and a request is lost if rank 0 outruns its reader."""
    (tmp_path / "site.ini").write_text(LONG_STEP)
    line = "cluster site.ini --rendezvous 127.0.0.1 --timeout 1s --format json"
    job = Job([local.spawn("taskset", "--cpu-list", cpu, FABPERF, *line.split(), cwd=tmp_path,
                           env={"RANK": rank, "WORLD_SIZE": "2"})
               for rank, cpu in zip("01", os.sched_getaffinity(0))])
    wait_until(job.leader.workers, "rank 0 has a worker")
    for pid in set(descendants(job.leader.pid)) - set(job.leader.workers()):  # any such reader
        os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))
    job.leader.wait(75 + PATIENCE)
    assert [result["section"] for result in job.expect(0).results] == ["long", "next"]
