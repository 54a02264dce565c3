"""How a rank of fabperf cluster learns its number: under a stand-in for Flux, or by variables."""

import pytest

from conftest import unavailable
from fleet import NO_OUTLIERS
from harness import BUILD, FABPERF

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
