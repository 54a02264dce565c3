"""Hosts with emulated EFA adapters. A test module gets the fixture by naming this in
`pytest_plugins`."""

import pytest

from conftest import unavailable
from harness import BUILD, ROOT, Host, Process, descendants


class EfaHost(Host):
    """The hosts of one fabric are node0, node1 ... They share loopback, and so its ports."""

    adapters = ["rdmap79s0", "rdmap80s0"]  # unless SOFT_EFA_DEVICES asks for more

    def __init__(self, number, enter_fabric, env):
        self.name, self.address, self.processes = f"node{number}", "127.0.0.1", []
        self._holder = Process([*enter_fabric, ROOT / "tests" / "soft-efa" / "run",
                                "env; echo up; exec sleep 7200"],
                               {"FABPERF_BUILD": str(BUILD), **env}).wait_for("\nup\n")
        self.pid = descendants(self._holder.pid)[-1]
        variables = [line for line in self._holder.out.splitlines()
                     if line.startswith(("SOFT_EFA_", "LD_PRELOAD=", "ASAN_OPTIONS="))]
        self.enter = ["nsenter", "--target", str(self.pid), "--net", "--uts", "--mount", "--pid",
                      "--wd", "env", *variables]

    def bytes_sent(self):
        """By each adapter, as the adapter itself counted them."""
        return [int(self.sh(f"cat /sys/class/infiniband/{name}/ports/1/hw_counters/tx_bytes"))
                for name in self.adapters]


@pytest.fixture
def efa(network):
    """efa(2, SOFT_EFA_REORDER="1"): two hosts on a fabric. tests/soft-efa/run has the variables."""
    if not (BUILD / "tests" / "soft-efa" / "soft-efa.so").exists():
        unavailable("soft-efa was not built: it needs libibverbs-dev")

    def make(count, **env):
        hosts = []
        for number in range(count):
            hosts.append(EfaHost(number, hosts[0].enter if hosts else [], env))
            network.hosts.append(hosts[-1])
        return hosts
    return make
