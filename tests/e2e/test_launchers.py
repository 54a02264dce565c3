"""fabperf cluster under a real Slurm of three nodes, and under Open MPI's mpirun."""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import pytest

from conftest import unavailable
from harness import (FABPERF, NEVER, ROOT, Process, descendants, load_document, read_proc,
                     wait_until)

pytestmark = [pytest.mark.once, pytest.mark.xdist_group("launchers")]

# The ranks share one host, so their traffic goes over lo, and nothing is an outlier: limits decide.
QUICK = "-p tcp -d lo --wait block -D 20ms --outlier-bandwidth 0% --outlier-latency 1000".split()
TOO_FAST = ["--min-bandwidth", "9000Gbit/s"]

CONFIGURATION = """
ClusterName=test
SlurmctldHost=head(10.9.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/spool-%n
TmpFS={folder}/tmp-%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
KillOnBadExit=1
KillWait=2
NodeName=n[1-3] NodeHostname=head NodeAddr=10.9.0.1 Port=[17001-17003] CPUs=2 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES State=UP
"""

# As the first process of its namespace, this takes all the daemons with it when it ends.
DAEMONS = """
hostname head; ip link set lo up; mount --bind /dev/null /proc/kallsyms
ip link add eth0 type veth peer eth1; ip addr add 10.9.0.1/24 dev eth0
ip link set eth0 up; ip link set eth1 up
mkdir state tmp-n1 tmp-n2 tmp-n3
(umask 077; head -c 64 /dev/urandom >munge.key)
munged --force --key-file $PWD/munge.key --socket $PWD/munge.socket --pid-file $PWD/munge.pid \\
    --log-file $PWD/munge.log --seed-file $PWD/munge.seed
slurmctld -D & for node in n1 n2 n3; do slurmd -D -N $node & done
until [ "$(sinfo -h -t idle -o %D)" = 3 ]; do sleep 0.2; done
echo "all idle"; wait
"""


class Slurm:
    def __init__(self, folder):
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        self.env = {"SLURM_CONF": str(folder / "slurm.conf"), "FABPERF": FABPERF}
        self.processes = [Process(["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc",
                                   "--kill-child", "sh", "-ec", DAEMONS], self.env, cwd=folder)]
        self.init = descendants(self.processes[0].wait_for("all idle").pid)[0]

    def start(self, *command):
        self.processes.append(Process(["nsenter", "--target", self.init, "--net", "--uts", "--pid",
                                       "--mount", *command], self.env))
        return self.processes[-1]

    def srun(self, flags, *arguments):
        return self.start("srun", "-N3", "--ntasks-per-node=1", *flags.split(),
                          FABPERF, "cluster", *QUICK, *arguments)

    def exit_status(self, job):
        """sbatch --wait would do, but looks only after 2, 10 and 42 s."""
        def ended():
            text = self.start("scontrol", "show", "job", job).expect().out
            return re.search(r"JobState=(?:COMPLETED|FAILED).* ExitCode=(\d+):0", text, re.S)
        return int(wait_until(ended, f"job {job} ends", pause=0.25)[1])

    def rank(self, number):
        """The processes of a rank, once it is measuring."""
        def find():
            pids = [pid for pid in descendants(self.init)
                    if f"\0SLURM_PROCID={number}\0" in read_proc(pid, "environ")
                    and read_proc(pid, "comm").startswith("fabperf")]
            return any("worker" in read_proc(pid, "comm") for pid in pids) and pids
        return wait_until(find, f"rank {number} has a worker")

    def close(self):
        for process in self.processes:
            process.end()


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "srun"))):
        unavailable("munge, slurmctld, slurmd and slurm-client are needed")
    if read_proc("self", "uid_map").split()[2] == "1":
        unavailable("Slurm's daemons need the real root")
    slurm = Slurm(tmp_path_factory.mktemp("slurm"))
    yield slurm
    slurm.close()


@pytest.fixture
def pmix():
    if "libpmix" not in subprocess.check_output(["ldd", FABPERF], text=True):
        unavailable("fabperf was built without PMIx")


def hosts_of(document):
    return [node["host"] for node in document["nodes"]]


def test_one_srun_finds_its_ranks_through_pmix_and_gives_the_verdict(slurm, pmix):
    document = slurm.srun("--mpi=pmix", "--format", "json").expect(0).document
    assert hosts_of(document) == ["n1", "n2", "n3"] and len(document["pairs"]) == 3
    assert slurm.srun("--mpi=pmix", *TOO_FAST).expect(1).out.count("FAIL: ") == 1


def test_the_documented_srun_lines_give_a_rank_all_of_its_node_s_cpus(slurm):
    pages = " ".join(page.read_text() for pattern in ("README.md", "docs/*.md", "examples/*.ini")
                     for page in ROOT.glob(pattern))
    lines = re.findall(r"(?:salloc|srun) -[^`\n]*--mpi=pmix", pages)
    (line,) = {re.sub(r"-N \d+", "-N 3", line) for line in lines}
    run = slurm.start(*line.split(), "printenv", "SLURM_CPUS_ON_NODE").expect()
    assert run.out.split() == ["2"] * 3


def test_slurm_without_pmix_is_told_once_to_use_a_rendezvous_which_works(slurm):
    # srun gives the highest status, and that of a rank which it ends while it is starting is 143.
    refused = slurm.srun("--mpi=none").wait()
    assert refused.status in (2, 143) and "Exited with exit code 2" in refused.err
    assert refused.err.count("--rendezvous") == 1
    run = slurm.srun("--mpi=none", "--rendezvous", "10.9.0.1", "--format", "json").expect(0)
    assert hosts_of(run.document) == ["n1", "n2", "n3"]


def test_under_pmix_a_rank_that_never_starts_is_named_and_holds_nobody_up(slurm, pmix):
    run = slurm.start("srun", "-N3", "--mpi=pmix", "sh", "-c", '[ $SLURM_PROCID = 1 ] || exec "$@"',
                      "sh", FABPERF, "cluster", *QUICK, "--startup-timeout", "4s").expect(3)
    assert "never arrived" in run.out and "1 of 3 pairs" in run.out


def test_scontrol_takes_the_list_of_suspects(slurm, pmix):
    run = slurm.srun("--mpi=pmix", "--expect-hosts", "n[1-3,9-11],gpu[01-02]").expect(3)
    suspects = run.out.splitlines()[-1].removeprefix("suspects: ")
    assert slurm.start("scontrol", "show", "hostnames", suspects).expect().out.split() == [
        "gpu01", "gpu02", "n9", "n10", "n11"]


@pytest.mark.parametrize("fate", [None, signal.SIGKILL, signal.SIGSTOP])
def test_the_sbatch_script_outlives_a_dead_or_frozen_rank(slurm, pmix, fate, tmp_path):
    job = slurm.start("sbatch", "--parsable", "-N3", "-o", tmp_path / "log",
                      ROOT / "examples" / "cluster.sbatch", *QUICK, "-D", "300ms",
                      "--timeout", "5s" if fate == signal.SIGSTOP else NEVER,
                      "-o", tmp_path / "run.json").expect().out.strip()
    for pid in slurm.rank(1) if fate else []:
        with contextlib.suppress(ProcessLookupError):  # the others die with the first
            os.kill(pid, fate)
    assert slurm.exit_status(job) == (3 if fate else 0), (tmp_path / "log").read_text()
    document = load_document((tmp_path / "run.json").read_text())
    assert document["cluster"]["exclude"] == ("n2" if fate else "")
    assert [row[3] for row in document["pairs"] if 1 not in row[1:3]] == ["ok"]


@pytest.fixture
def mpirun(pair, need, pmix, tmp_path):
    """Starts mpirun on the first host. Its folder in /tmp would be the same for every user."""
    need("mpirun")
    return lambda *arguments: pair[0].spawn(
        "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *arguments,
        env={"TMPDIR": str(tmp_path)})


def test_mpirun_runs_a_cluster_and_gives_the_verdict(mpirun):
    job = "-n", "4", FABPERF, "cluster", *QUICK
    document = mpirun(*job, "--format", "json").expect(0).document
    assert hosts_of(document) == ["node1"] * 4 and len(document["pairs"]) == 6
    assert mpirun(*job, *TOO_FAST).expect(1).out.count("FAIL: ") == 1
    assert mpirun(*job, "--paris", "4").expect(2).err.count("did you mean --pairs") == 1


def test_a_rank_started_through_pmix_serves_nobody_without_the_jobs_token(pair, mpirun):
    host, stranger = pair
    mpirun("-n", "1", FABPERF, "cluster", "--port", "4000", ":", "-n", "1", "sleep", "60")
    host.wait_for_port(4000)
    run = stranger.start(f"cluster --rendezvous {host.address}:4000",
                         env={"RANK": "1", "WORLD_SIZE": "2"}).expect(3)
    assert "needs a token" in run.err
