"""Many runs against one server, most of them killed at a random moment. scripts/soak sets more."""

import os
import random
import signal
import time

import pytest

from harness import resident_kib, wait_until

RUNS, SEED = int(os.environ.get("SOAK_RUNS", 30)), int(os.environ.get("SOAK_SEED", 1))
PATHS = ["-p shm", "-p tcp", "-p tcp -e msg", "-p udp", "-p udp -e rdm", "-p shm --op write"]


def kill_worker(process):
    for pid in process.workers():
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass


@pytest.mark.once
def test_a_server_outlives_its_clients_and_does_not_grow(local):
    chance, server = random.Random(SEED), local.serve()

    def footprint():
        wait_until(lambda: server.family() == [server.pid], "the server is idle")
        wait_until(lambda: len(os.listdir(f"/proc/{server.pid}/fd")) == descriptors,
                   "the server has closed its descriptors")
        return resident_kib(server.pid), os.listdir("/dev/shm")

    descriptors = len(os.listdir(f"/proc/{server.pid}/fd"))
    local.measure("lat -S 8 -I 1 127.0.0.1")
    memory_before, _ = footprint()
    for run in range(RUNS):
        client = local.start(f"{chance.choice(['lat', 'bw'])} {chance.choice(PATHS)} -S 8,1k "
                             "-D 0.1 --timeout 1h 127.0.0.1")
        time.sleep(chance.uniform(0, 0.6))
        chance.choice([lambda: client.signal_all(signal.SIGKILL),
                       lambda: client.signal_all(signal.SIGINT),
                       lambda: client.signal(signal.SIGKILL),
                       lambda: kill_worker(client), lambda: kill_worker(server), lambda: None])()
        assert client.wait().status in (0, 1, 3, 130, -signal.SIGINT, -signal.SIGKILL), client
        wait_until(lambda: not client.family(), f"run {run} has left no process")
        memory, files = footprint()
        assert files == [] and memory - memory_before < 256, f"run {run}"
        local.processes.remove(client)
        client.end()
    local.measure("lat -S 8 -I 1 127.0.0.1")
